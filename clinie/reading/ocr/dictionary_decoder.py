"""Dictionary-based selection among a recognizer's hypotheses, as in Tesseract.

This is not spelling correction: a word that no recognizer proposed is never selected.
"""

import re
from functools import cache, lru_cache

from clinie.common.resources import LEXICON_DIRECTORY
from clinie.languages import PROFILES, Language
from clinie.text.words import RUN_PATTERN

WordHypotheses = dict[str, float]
"""Candidate transcriptions of a word, with their probabilities."""

_NUMBER = re.compile(r"\d+(?:st|nd|rd|th|s|mg|mcg|ml|kg|cm|mm|am|pm|x|g)?", re.IGNORECASE)
_UNUSUAL_PUNCTUATION = re.compile(r"[^\w\s.,:;()/'’%-]|_|(?<=[^\W\d])[.,:;()](?=[^\W\d])|^[.,:;'’]")


def _load_zipf_table(language: Language, name: str) -> dict[str, str]:
    text = (LEXICON_DIRECTORY / language / "spelling" / f"{name}.tsv").read_text("utf-8")
    cells = text[text.index("\n", text.rfind("#")) :].split()
    return dict(zip(cells[::2], cells[1::2], strict=True))


class DictionaryDecoder:
    def __init__(self, language: Language) -> None:
        self._language = language
        self.is_known = lru_cache(50_000)(self._is_known)
        self.compute_prior = lru_cache(50_000)(self._compute_prior)
        self._zipf_frequencies = (
            _load_zipf_table(language, "drugs")
            | _load_zipf_table(language, "general")
            | _load_zipf_table(language, "biomedical")
        )

    def _is_known(self, text: str) -> bool:
        return all(
            token.lower() in self._zipf_frequencies or _NUMBER.fullmatch(token) for token in RUN_PATTERN.findall(text)
        )

    def _compute_prior(self, text: str) -> float:
        """Return the prior weight of `text`: 1 for the most frequent words, a few thousand times less for non-words."""
        cost = 0.7 * len(_UNUSUAL_PUNCTUATION.findall(text))
        for token in RUN_PATTERN.findall(text) or ["0"]:
            if _NUMBER.fullmatch(token):
                cost += 1
            elif zipf := self._zipf_frequencies.get(token.lower()):
                cost += 0.35 * (7.5 - float(zipf))
                cost += token not in "aAI" if len(token) == 1 else 1.5 * (not (token[1:].islower() or token.isupper()))
            else:
                cost += 3.3
        return float(10**-cost)

    def select_hypothesis(self, hypotheses: WordHypotheses) -> tuple[str, float]:
        """Return the best hypothesis and its confidence. Hypotheses that differ only in punctuation are pooled."""
        if len(hypotheses) == 1:
            return next(iter(hypotheses.items()))
        weights = {text: probability * self.compute_prior(text) for text, probability in hypotheses.items()}
        best = max(weights, key=weights.__getitem__)
        best_tokens = RUN_PATTERN.findall(best.lower())
        equivalents = [text for text in hypotheses if RUN_PATTERN.findall(text.lower()) == best_tokens]
        posterior = sum(weights[text] for text in equivalents) / sum(weights.values())
        return best, min(posterior, sum(hypotheses[text] for text in equivalents) ** 0.3)

    def can_follow_pronoun_i(self, word: str) -> bool:
        return PROFILES[self._language].has_pronoun_i and (
            word in _load_words_after_i(self._language) or (word.islower() and word.endswith("ed"))
        )


@cache
def _load_words_after_i(language: Language) -> set[str]:
    return set(re.findall(r"\ni_(\w+)", (LEXICON_DIRECTORY / language / "spelling/pairs.tsv").read_text("utf-8")))


get_dictionary_decoder = cache(DictionaryDecoder)
