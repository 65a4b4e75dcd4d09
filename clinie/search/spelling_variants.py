"""Spelling variants of a word in the project's text: OCR errors that cleaning left, and closed compounds."""

import re
from functools import cache, cached_property

from clinie.annotators.cues import load_cues
from clinie.languages import PROFILES
from clinie.search.index import SentenceIndex
from clinie.terminology.catalog import ConceptCatalog
from clinie.text.stemming import fold_word

_MIN_WORD_LENGTH = 6
_MIN_LENGTH_FOR_TWO_EDITS = 10
_OPPOSITE_PREFIXES = re.compile(r"hyper|hypo|brady|tachy|micro|macro")


class SpellingVariantFinder:
    def __init__(self, index: SentenceIndex, catalog: ConceptCatalog) -> None:
        self._index, self._catalog = index, catalog
        self.get_variant_stems = cache(self._find_variant_stems)

    @cached_property
    def _oov_stems(self) -> dict[str, str]:
        return {
            word: stem
            for word, stem in self._index.get_words(in_dictionary=False).items()
            if len(word) >= _MIN_WORD_LENGTH - 1
        }

    @cached_property
    def _oov_words(self) -> list[str]:
        return list(self._oov_stems)

    @cached_property
    def _names(self) -> list[str]:
        return [fold_word(name) for name in self._catalog.list_common_names() if " " not in name]

    @cached_property
    def _all_words(self) -> dict[str, str]:
        return self._index.get_words(in_dictionary=True) | self._oov_stems

    @cached_property
    def _word_lines(self) -> str:
        return "\n".join(self._all_words)

    def _find_variant_stems(self, word: str) -> frozenset[str]:
        """Return the stems of the variants of `word`. A code has none: CYP2C9 is not a misread CYP2C19."""
        if len(word) < _MIN_WORD_LENGTH or not word.isalpha():
            return frozenset()
        variant_stems = self._find_misspellings(word)
        if PROFILES[self._catalog.stems.language].has_closed_compounds:
            variant_stems |= self._find_compounds(word)
        return frozenset(stem for stem in variant_stems if not self._catalog.get_alias_entries(stem))

    def _find_misspellings(self, word: str) -> set[str]:
        """Return the stems of misspellings that are not in the dictionary or as close to another concept's name."""
        if not self._oov_stems:
            return set()
        from rapidfuzz.distance import OSA
        from rapidfuzz.process import extract

        variant_stems = set()
        stem = self._catalog.stems[word]
        for misspelling, distance, _ in extract(word, self._oov_words, scorer=OSA.distance, score_cutoff=2, limit=None):
            is_near = distance == 1 or len(word) >= _MIN_LENGTH_FOR_TWO_EDITS or misspelling.replace("rn", "m") == word
            if is_near and _OPPOSITE_PREFIXES.findall(misspelling) in ([], _OPPOSITE_PREFIXES.findall(word)):
                competitors = extract(misspelling, self._names, scorer=OSA.distance, score_cutoff=distance, limit=None)
                if all(self._catalog.stems[competitor] == stem for competitor, _, _ in competitors):
                    variant_stems.add(self._oov_stems[misspelling])
        return variant_stems

    def _find_compounds(self, word: str) -> set[str]:
        """Return the stems of compounds: `hoofdpijnklachten` and `spanningshoofdpijn`, but not `hoofdpijnvrij`."""
        pattern = rf"(?m)^(?:(\w{{3,}}){re.escape(word)}|{re.escape(word)}s?(\w{{4,}}))$"
        negating_affixes = load_cues(self._catalog.stems.language).reverses_compound
        matches = re.finditer(pattern, self._word_lines) if word in self._word_lines else ()
        return {self._all_words[match[0]] for match in matches if (match[1] or match[2]) not in negating_affixes}
