"""Finds every medication, condition and event that one record mentions."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from clinie.search.query_evaluator import TermMention
from clinie.search.searcher import Searcher
from clinie.terminology.catalog import TrustLevel
from clinie.terminology.terms import Term, lookup_concepts, resolve_term

_MIN_STRENGTH = 0.65


def find_record_mentions(searcher: Searcher, record: int, extra_terms: Iterable[Term] = ()) -> list[TermMention]:
    """Return the mentions in chart order. Where concepts overlap, the longest and closest match wins."""
    catalog = searcher.catalog
    entries = catalog.find_concepts_by_stems(set(searcher.index.get_record_stems(record))).values()
    trust_by_concept: dict[str, int] = {}
    for entry in entries:
        # One table's "congestive heart failure" is a more trusted one's "heart failure".
        canonical = next(iter(lookup_concepts(catalog, entry.concept)), entry)
        if entry.category:
            trust_by_concept[canonical.concept] = max(
                entry.trust, canonical.trust, trust_by_concept.get(canonical.concept, 0)
            )
    terms = [
        (trust, resolve_term(catalog, concept, include_narrower=False)) for concept, trust in trust_by_concept.items()
    ]
    candidates_by_sentence: dict[int, list[tuple[int, TermMention]]] = defaultdict(list)
    for trust, term in (*terms, *((TrustLevel.IMPORTED, term) for term in extra_terms)):
        # These names were not typed, so they match as strictly as any alias: `body` is not `body remains`.
        strong_aliases = (
            alias for alias in term.aliases if alias.relation != "narrower" and alias.weight >= _MIN_STRENGTH
        )
        aliases = tuple(alias._replace(relation="alias") if term.concepts else alias for alias in strong_aliases)
        for mention in searcher.find_mentions(replace(term, aliases=aliases), [record], exhaustive=True).get(
            record, ()
        ):
            if mention.strength >= _MIN_STRENGTH:
                candidates_by_sentence[mention.sentence.id].append((trust, TermMention(term, mention)))
    evidence = []
    for _, candidates in sorted(candidates_by_sentence.items()):
        candidates.sort(key=_get_precedence)
        selected: list[TermMention] = []
        for _, item in candidates:
            if not any(item.mention.overlaps(other) for _, other in selected):
                selected.append(item)
        evidence += sorted(selected, key=lambda item: item.mention.start)
    return evidence


def _get_precedence(candidate: tuple[int, TermMention]) -> tuple[object, ...]:
    trust, (term, mention) = candidate
    return mention.start - mention.end, -trust, -mention.strength, term.text
