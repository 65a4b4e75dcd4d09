"""Finds the lexicon's words within a small Levenshtein distance of a word."""

from collections.abc import Iterable

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein


class EditDistanceIndex:
    """Prefilters by letter set: an edit adds at most one letter and removes at most one."""

    def __init__(self, words: Iterable[str]) -> None:
        sorted_words = sorted(words, key=len)
        self._words = np.array(sorted_words, dtype=object)
        lengths = np.fromiter(map(len, sorted_words), np.int64, len(sorted_words))
        self._length_offsets = np.searchsorted(lengths, np.arange(256)).tolist()
        char_codes = np.frombuffer("".join(sorted_words).encode("ascii", "replace"), np.uint8)
        self._letter_masks = np.bitwise_or.reduceat(np.uint32(1) << (char_codes & 31), np.cumsum(lengths) - lengths)

    def find_neighbors(self, word: str, max_distance: int) -> list[tuple[str, int]]:
        start = self._length_offsets[max(len(word) - max_distance, 0)]
        candidate_masks = self._letter_masks[start : self._length_offsets[len(word) + max_distance + 1]]
        word_mask = np.uint32(sum({1 << (char_code & 31) for char_code in word.encode("ascii", "replace")}))
        is_candidate = (np.bitwise_count(candidate_masks & ~word_mask) <= max_distance) & (
            np.bitwise_count(word_mask & ~candidate_masks) <= max_distance
        )
        candidates = self._words[start + np.flatnonzero(is_candidate)].tolist()
        matches = process.extract(word, candidates, scorer=Levenshtein.distance, score_cutoff=max_distance, limit=None)
        return [(neighbor, int(edit_count)) for neighbor, edit_count, _ in matches]
