"""Resolves a typed term to every alias that indicates it in a chart."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from clinie.common.resources import read_lexicon_lines
from clinie.languages import BASE_LANGUAGE, Language
from clinie.terminology.catalog import CatalogEntry, ConceptCatalog, TrustLevel
from clinie.terminology.concept_tables import (
    MEDICATION,
    NARROWER_PREFIX,
    REMOVED_WEIGHT,
    RESULT_SEPARATOR,
    SYNONYM_WEIGHT,
)
from clinie.text.stemming import get_stemmer
from clinie.text.words import split_words

AliasRelation = Literal["typed", "alias", "narrower", "abbreviation", "related", "learned", "meaning"]

_MAX_DEPTH = 3
_PARAPHRASE_WEIGHT = 0.79
_UNCERTAIN_NARROWER_WEIGHT = 0.45
_SALT = re.compile(r"\w \w+(?:ate|aat|ide|ium)\b", re.IGNORECASE)
_QUALIFIER_SUFFIX = re.compile(r"\s+\([^()]*\)$|,?\s+(?:nos|unspecified)$", re.IGNORECASE)


class Alias(NamedTuple):
    text: str
    stems: tuple[str, ...]
    weight: float
    source: str
    relation: AliasRelation
    exact_case: bool = False
    """True for an abbreviation such as ADD, which is a different word in lower case."""
    results: tuple[str, ...] = ()
    """If nonempty, the alias names a test, and matches only where the test has one of these results."""


@dataclass(frozen=True)
class Term:
    text: str
    category: str
    """Empty if the catalog does not contain the term."""
    concepts: tuple[str, ...]
    aliases: tuple[Alias, ...]
    """In descending order of weight."""

    @property
    def is_drug(self) -> bool:
        return self.category == MEDICATION


def resolve_term(catalog: ConceptCatalog, text: str, category: str = "", *, include_narrower: bool = True) -> Term:
    """Resolve `text` to its concepts and aliases. `category` determines whether an unknown term is a drug.

    Without `include_narrower`, narrower concepts are omitted: SSRI then does not match sertraline.
    """
    stems = catalog.stems
    base_name = strip_qualifier(text)
    entries = (
        lookup_concepts(catalog, text)
        or lookup_concepts(catalog, base_name)
        or _lookup_drug_product(catalog, base_name)
    )
    is_abbreviation = bool(entries) and all(_is_case_sensitive(entry.alias) for entry in entries)
    collector = _AliasCollector(catalog, _MAX_DEPTH if include_narrower else 0)
    aliases_by_key = collector.aliases
    for spelling in base_name, text:
        typed = Alias(spelling, stems.get_content_stems(spelling), 1.0, "as typed", "typed", is_abbreviation)
        aliases_by_key.setdefault((typed.stems, is_abbreviation), typed)
    root_weights = {entry.concept_key: entry.weight for entry in entries} | {stems.get_phrase_key(base_name): 1.0}
    for concept_key, weight in root_weights.items():
        collector.add_concept(concept_key, weight, only_user=concept_key not in _get_concept_keys(entries))
    for alias in list(aliases_by_key.values()):
        for paraphrase in _generate_paraphrases(alias, stems.language):
            aliases_by_key.setdefault((paraphrase.stems, False), paraphrase)
    removed = _find_removed_keys(catalog, root_weights)
    aliases = [
        alias
        for alias in aliases_by_key.values()
        if alias.stems and (alias.relation == "typed" or not removed or stems.get_phrase_key(alias.text) not in removed)
    ]
    return Term(
        text,
        entries[0].category if entries and category != MEDICATION else category,
        tuple(dict.fromkeys(entry.concept for entry in entries)),
        tuple(sorted(aliases, key=lambda alias: (-alias.weight, alias.text))),
    )


def make_phrase_term(catalog: ConceptCatalog, text: str, category: str, weight: float, relation: AliasRelation) -> Term:
    """Return a term whose only alias is `text`, ignoring any aliases in the catalog."""
    return Term(text, category, (), (Alias(text, catalog.stems.get_content_stems(text), weight, relation, relation),))


def get_removed_keys(catalog: ConceptCatalog, term: Term) -> set[str]:
    """Return the keys of the aliases that the user removed from `term`."""
    return _find_removed_keys(catalog, map(catalog.stems.get_phrase_key, (strip_qualifier(term.text), *term.concepts)))


def _find_removed_keys(catalog: ConceptCatalog, concept_keys: Iterable[str]) -> set[str]:
    return {
        entry.key
        for key in concept_keys
        for entry in catalog.get_concept_entries(key)
        if entry.weight == REMOVED_WEIGHT
    }


def strip_qualifier(text: str) -> str:
    """Return `text` without a trailing qualifier such as `(finding)` or `, NOS`."""
    return _QUALIFIER_SUFFIX.sub("", text).strip() or text


def lookup_concepts(catalog: ConceptCatalog, text: str) -> list[CatalogEntry]:
    """Return the entries for the concepts that `text` names, from the most trusted table that contains it."""
    entries = catalog.get_alias_entries(catalog.stems.get_phrase_key(text))
    removed = {entry.concept_key for entry in entries if entry.weight == REMOVED_WEIGHT}
    entries = [entry for entry in entries if entry.weight >= SYNONYM_WEIGHT and entry.concept_key not in removed]
    abbreviations = [entry for entry in entries if _is_case_sensitive(entry.alias)]
    words = [entry for entry in entries if not _is_case_sensitive(entry.alias)]
    entries = (abbreviations or words) if text.isupper() else (words or abbreviations)
    entries = [entry for entry in entries if entry.trust == entries[0].trust]
    return [entry for entry in entries if entry.key == entry.concept_key] or entries


def resolve_drug_name(catalog: ConceptCatalog, text: str) -> str:
    """Return the single drug that the brand or generic name `text` denotes; else "", also for abbreviations."""
    entries = lookup_concepts(catalog, text) or _lookup_drug_product(catalog, text)
    # Open tables list related compounds, such as salts and esters, as synonyms.
    is_trusted = all(entry.trust > TrustLevel.OPEN and not _is_case_sensitive(entry.alias) for entry in entries)
    is_single_drug = len(_get_concept_keys(entries)) == 1 and entries[0].category == MEDICATION
    # Metoprolol succinate and tartrate are prescribed differently.
    is_salt = (
        is_single_drug and bool(_SALT.search(text)) and catalog.stems.get_phrase_key(text) != entries[0].concept_key
    )
    return (
        entries[0].concept
        if is_single_drug and is_trusted and not is_salt and not _is_combination_product(catalog, text)
        else ""
    )


def _is_combination_product(catalog: ConceptCatalog, text: str) -> bool:
    """Return whether the product has a second drug: Tylenol 3, Senokot-S, Co-Diovan, but not Co-Sertraline."""
    first, *rest = split_words(text)
    if rest and len(rest[-1]) == 1 and rest[-1].isalpha():
        return True
    if lookup_concepts(catalog, text):
        return False
    brand = lookup_concepts(catalog, " ".join(rest[:1])) if first.casefold() == "co" else []
    return bool(catalog.get_alias_entries(catalog.stems.get_phrase_key(text))) or any(
        entry.key != entry.concept_key for entry in brand
    )


def _get_concept_keys(entries: list[CatalogEntry]) -> set[str]:
    return {entry.concept_key for entry in entries}


def _is_case_sensitive(alias: str) -> bool:
    return len(alias) <= 5 and sum(map(str.isupper, alias)) >= min(2, len(alias) - 1) and not alias.islower()


def _lookup_drug_product(catalog: ConceptCatalog, text: str) -> list[CatalogEntry]:
    """Look up a drug without its affixes and strength: `Apo-Quetiapine XR 50 mg` is quetiapine."""
    words = split_words(text)
    core_words = [
        word
        for word in words
        if catalog.stems[word] not in _load_drug_affixes(catalog.stems.language) and not word.isdigit()
    ]
    if not core_words or core_words == words:
        return []
    return [entry for entry in lookup_concepts(catalog, " ".join(core_words)) if entry.category == MEDICATION]


@cache
def _load_drug_affixes(language: Language) -> frozenset[str]:
    return frozenset(
        get_stemmer(language).stem_text(" ".join(read_lexicon_lines(BASE_LANGUAGE, "evidence/drug_affixes.txt")))
    )


def _generate_paraphrases(alias: Alias, language: Language) -> Iterator[Alias]:
    """Yield single-word substitutions of `alias`, with the weight capped at `_PARAPHRASE_WEIGHT`."""
    stems, substitutions = get_stemmer(language), _load_substitutions(language)
    if (
        len(alias.stems) < 2
        or alias.results
        or alias.weight <= _UNCERTAIN_NARROWER_WEIGHT
        or substitutions.keys().isdisjoint(alias.stems)
    ):
        return
    words = alias.text.split()
    for index, word in enumerate(words):
        for substitute in substitutions.get(stems[word], ()):
            text = " ".join([*words[:index], substitute, *words[index + 1 :]])
            yield Alias(
                text,
                stems.get_content_stems(text),
                min(alias.weight, _PARAPHRASE_WEIGHT),
                alias.source,
                alias.relation if alias.relation == "narrower" else "alias",
            )


@cache
def _load_substitutions(language: Language) -> dict[str, list[str]]:
    rows = (line.split("\t") for line in read_lexicon_lines(language, "evidence/rewordings.tsv"))
    return {get_stemmer(language)[word]: phrases.split("|") for word, phrases in rows}


class _AliasCollector:
    """Collects the aliases of concepts. The weight of a path of links is its minimum link weight."""

    def __init__(self, catalog: ConceptCatalog, max_depth: int) -> None:
        self.aliases: dict[tuple[tuple[str, ...], bool], Alias] = {}
        self._catalog, self._max_depth = catalog, max_depth
        self._visited_weights: dict[str, float] = {}

    def add_concept(self, concept_key: str, max_weight: float, depth: int = 0, *, only_user: bool = False) -> None:
        if self._visited_weights.get(concept_key, 0) >= max_weight:
            return
        self._visited_weights[concept_key] = max_weight
        entries = [
            entry
            for entry in self._catalog.get_concept_entries(concept_key)
            if entry.trust == TrustLevel.USER or not only_user
        ]
        trust_by_key: dict[str, int] = {}
        for entry in entries:
            if trust_by_key.setdefault(entry.key, entry.trust) > entry.trust or entry.weight == REMOVED_WEIGHT:
                continue
            weight = min(max_weight, entry.weight)
            if not entry.is_narrower:
                self._add_alias(entry, weight, depth)
            elif depth < self._max_depth:
                # MeSH files pulmonary hypertension under hypertension. A written concept lists its own subtypes,
                # and a subtype of a subtype is often a different condition.
                is_uncertain = depth > 0 or entries[0].trust >= TrustLevel.WRITTEN
                if entry.trust == TrustLevel.OPEN and is_uncertain and entry.category != MEDICATION:
                    weight = min(weight, _UNCERTAIN_NARROWER_WEIGHT)
                self.add_concept(entry.key.removeprefix(NARROWER_PREFIX), weight, depth + 1)

    def _add_alias(self, entry: CatalogEntry, weight: float, depth: int) -> None:
        catalog = self._catalog
        if (depth and entry.weight < 0.5) or (
            entry.trust < TrustLevel.WRITTEN and _has_conflicting_concept(catalog, entry)
        ):
            return
        text, _, result = entry.alias.partition(RESULT_SEPARATOR)
        exact_case = _is_case_sensitive(text) and text != entry.concept
        relation: AliasRelation = "narrower" if depth else "alias"
        alias = Alias(text, catalog.stems.get_content_stems(text), weight, entry.source, relation, exact_case)
        existing = self.aliases.get((alias.stems, exact_case))
        if result:
            if existing is None or existing.results:
                existing = existing or alias
                self.aliases[alias.stems, exact_case] = existing._replace(results=(*existing.results, result))
            return
        if existing is None or existing.weight < weight:
            self.aliases[alias.stems, exact_case] = alias
        # An open table may file the same concept under one of its synonyms.
        is_synonym = entry.weight >= SYNONYM_WEIGHT and entry.key != entry.concept_key and not exact_case
        if entry.trust >= TrustLevel.IMPORTED and is_synonym:
            synonym_entries = catalog.get_concept_entries(entry.key)
            if synonym_entries and synonym_entries[0].trust < entry.trust:
                self.add_concept(entry.key, weight, depth)


def _has_conflicting_concept(catalog: ConceptCatalog, entry: CatalogEntry) -> bool:
    """Return whether a written table maps the alias to another concept. Open tables conflate related concepts."""
    return entry.key != entry.concept_key and any(
        other.trust >= TrustLevel.WRITTEN and other.weight >= SYNONYM_WEIGHT and other.concept_key != entry.concept_key
        for other in catalog.get_alias_entries(entry.key)
    )
