"""Resolve a query term against the vocabulary, learned phrases and the semantic index."""

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from clinie.storage.model_store import ModelIndex
from clinie.terminology.catalog import ConceptCatalog
from clinie.terminology.terms import Alias, Term, get_removed_keys, resolve_term

if TYPE_CHECKING:
    from clinie.search.semantic_index import SemanticIndex


class TermResolver:
    def __init__(
        self, catalog: ConceptCatalog, models: ModelIndex, semantic_index: SemanticIndex | None = None
    ) -> None:
        self._catalog, self._semantic_index = catalog, semantic_index
        self._learned_phrases: dict[str, dict[str, float]] = defaultdict(dict)
        for label in models.labels:
            for name in (label.name, *label.spellings) if label.phrases else ():
                self._learned_phrases[catalog.stems.get_phrase_key(name)] |= label.phrases

    def resolve(self, text: str, category: str = "", *, use_learned: bool = True) -> Term:
        """Resolve `text`, adding the phrases learned for a label of that name unless the user removed them."""
        term, stems = resolve_term(self._catalog, text, category), self._catalog.stems
        extra_aliases = [
            Alias(phrase, stems.get_content_stems(phrase), probability, "learned from labels", "learned")
            for phrase, probability in self._learned_phrases.get(stems.get_phrase_key(text), {}).items()
            if use_learned
        ]
        extra_aliases += self._semantic_index.find_aliases(term) if self._semantic_index else []
        if not extra_aliases:
            return term
        removed_stem_keys = get_removed_keys(self._catalog, term)
        retained_aliases = (
            alias for alias in extra_aliases if stems.get_phrase_key(alias.text) not in removed_stem_keys
        )
        return replace(term, aliases=tuple(sorted([*term.aliases, *retained_aliases], key=lambda alias: -alias.weight)))
