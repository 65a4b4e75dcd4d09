"""Selects a correction for each word that has a safe one."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from string import ascii_lowercase
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from clinie.cleaning.lexemes import LOWER, NONE, TITLE, UPPER, Lexeme, LexemeCache
from clinie.cleaning.spelling.lexicon import MAX_WORD_LENGTH
from clinie.cleaning.tokenized_page import TokenizedPage

# Scores are Zipf frequencies minus costs, so a margin of 1 is odds of ten to one.
_MIN_MARGIN = 0.5
"""Minimum score difference between the best candidate and the second best."""
_NOISY_PAGE_RATE = 0.012
"""A page is noisy when OCR confusions explain this fraction of its words, and at least two distinct words."""
_CLEAN_PAGE_CONFUSION_PENALTY, _NOISY_PAGE_TYPO_PENALTY = 1.2, 1.0
_QUANTITY_ROLES = frozenset(("unit", "dose_unit", "amount", "day_word", "digit_word"))
_DICTIONARY_WORD_PENALTY = 0.5
_DECISIVE_MARGIN = 2.5
"""From this score difference up, the neighboring words are not scored."""


class CorrectionCandidates(NamedTuple):
    """A word's scored correction candidates, and its score if left uncorrected."""

    ocr_candidates: list[tuple[str, float]]
    typo_candidates: list[tuple[str, float]]
    literal_score: float


class WeightedCorrector:
    def __init__(self, lexemes: LexemeCache) -> None:
        self._lexemes, self._lexicon = lexemes, lexemes.lexicon
        self._get_candidates = lru_cache(maxsize=200_000)(self._find_candidates)

    def iter_corrections(self, pages: list[TokenizedPage], counts: Counter[Lexeme]) -> Iterator[dict[int, str]]:
        """Yield, for each page, the lowercase corrections by word index."""
        record_counts: Counter[str] = Counter()
        for word, count in counts.items():
            record_counts[word.norm] += count
        correctable = {
            word
            for word in counts
            if (word.ocr_candidates or not word.in_dictionary) and any(self._get_candidates(word)[:2])
        }
        clean_page_targets = {word for word in correctable if not word.in_dictionary and len(word.norm) > 2}
        ocr_errors = {word for word in counts if word.is_ocr_error and (word.zipf > 3 or word.is_medical)}
        for page in pages:
            is_noisy = len(ocr_errors.intersection(page.words)) >= max(_NOISY_PAGE_RATE * min(len(page.starts), 500), 2)
            targets = correctable if is_noisy else clean_page_targets
            indexes = compress(range(len(page.words)), map(targets.__contains__, page.words))
            yield {
                index: correction
                for index in indexes
                if (correction := self._choose_correction(page, index, is_noisy, record_counts))
            }

    def _find_candidates(self, word: Lexeme) -> CorrectionCandidates:
        lexicon, norm = self._lexicon, word.norm
        no_candidates = CorrectionCandidates([], [], 0)
        if (
            word.case is NONE
            or not 1 < len(norm) <= MAX_WORD_LENGTH
            or norm in lexicon.negations
            or norm in lexicon.site
        ):
            return no_candidates
        if not word.in_dictionary and norm in self._lexemes.gazetteer.eponym_words:
            return no_candidates
        if word.in_dictionary and (word.is_medical or word.case is UPPER or word.roles & _QUANTITY_ROLES):
            return no_candidates
        if not word.text[1:].islower() and word.case is not UPPER and not word.is_ocr_error:
            return no_candidates  # eGFR, McKay
        literal_score = word.literal_zipf + _DICTIONARY_WORD_PENALTY * word.in_dictionary
        ocr_candidates = [(candidate, score) for candidate, score in word.ocr_candidates if score > literal_score - 1]
        if word.in_dictionary:
            # Only a misread word may become a negation or an amount: "nof" may be "not", but "nat" stays.
            ocr_candidates = [
                (candidate, score)
                for candidate, score in ocr_candidates
                if not _is_negation_or_quantity(self._lexemes, candidate)
            ]
            return (
                CorrectionCandidates(ocr_candidates, [], literal_score)
                if any(score > literal_score - 0.5 for _, score in ocr_candidates)
                else no_candidates
            )
        if word.is_ocr_error and word.in_gazetteer and not word.is_ordinary:
            return no_candidates
        costs = {candidate: (lexicon.get_zipf(candidate) or 0) - score for candidate, score in ocr_candidates}
        if self._lexemes.typos.are_conflicting(
            [candidate for candidate, cost in costs.items() if cost < min(costs.values()) + 0.8]
        ):
            return no_candidates
        # "coutusion" is one OCR confusion from "contusion"; the more frequent "confusion", two away, must not win.
        min_medical_cost = min((cost for candidate, cost in costs.items() if candidate in lexicon.medical), default=9)
        ocr_candidates = [
            (candidate, score) for candidate, score in ocr_candidates if costs[candidate] < min_medical_cost + 0.8
        ]
        if (
            not word.has_digits
            and len(norm) > 4
            and any(self._lexemes.typos.has_conflicting_candidate(norm, candidate) for candidate, _ in ocr_candidates)
        ):
            return no_candidates
        if lexicon.is_derived(norm):
            return CorrectionCandidates(
                [(candidate, score) for candidate, score in ocr_candidates if score > literal_score + 2],
                [],
                literal_score + 2,
            )
        if word.has_digits or (word.case is UPPER and len(norm) < 7) or (word.is_capitalized and word.in_gazetteer):
            return CorrectionCandidates(ocr_candidates, [], literal_score)
        typo_candidates = [
            scored_candidate
            for scored_candidate in self._lexemes.typos.find_candidates(norm)
            if not _is_negation_or_quantity(self._lexemes, scored_candidate[0])
        ]
        if word.is_capitalized and not word.is_ordinary:
            typo_candidates = [
                (candidate, score) for candidate, score in typo_candidates if candidate in lexicon.medical
            ]
        return CorrectionCandidates(
            ocr_candidates,
            typo_candidates + self._find_splits(norm),
            literal_score if ocr_candidates else max(literal_score, 0.0),
        )

    def _find_splits(self, norm: str) -> list[tuple[str, float]]:
        """Return scored splits of a run-together word such as `chestpain` or `ofthe`."""
        lexicon, splits = self._lexicon, []
        for offset in range(2, len(norm) - 1) if norm not in lexicon.attested or len(norm) > 4 else ():
            head, tail = norm[:offset], norm[offset:]
            zipfs = lexicon.words.get(head, 0), lexicon.words.get(tail, 0)
            if min(zipfs) < 2.5 or head in lexicon.prefixes or tail in lexicon.suffixes:
                continue
            if any(len(part) < 4 and zipf < 5.5 for part, zipf in zip((head, tail), zipfs, strict=True)):
                continue
            bigram_zipf = float(lexicon.bigrams.get(f"{head}_{tail}", 0))
            has_drug = (head in lexicon.drugs or tail in lexicon.drugs) and max(zipfs) > 4.5
            is_negated = head in lexicon.negations and len(tail) > 4
            if bigram_zipf or has_drug or is_negated:
                splits.append((f"{head} {tail}", max(bigram_zipf, 3) - 2))
        return splits

    def _choose_correction(
        self, page: TokenizedPage, index: int, is_noisy: bool, record_counts: Counter[str]
    ) -> str | None:
        word = page.words[index]
        ocr_candidates, typo_candidates, literal_score = self._get_candidates(word)
        if (
            word.is_capitalized
            and not is_noisy
            and (word.in_gazetteer or (word.case is TITLE and not word.is_ordinary))
        ):
            ocr_candidates = []
            typo_candidates = [
                scored_candidate
                for scored_candidate in typo_candidates
                if " " in scored_candidate[0] and not word.in_gazetteer
            ]
        if page.gaps[index][-1:] in ("'", "’") and page.words[index - 1].norm and len(word.norm) < 4:
            return None
        candidates = {
            candidate: score - _NOISY_PAGE_TYPO_PENALTY * (is_noisy and bool(ocr_candidates))
            for candidate, score in typo_candidates
        }
        if is_noisy or word.norm[:-1].strip(ascii_lowercase):
            candidates |= {
                candidate: max(score, candidates.get(candidate, score)) for candidate, score in ocr_candidates
            }
        else:
            # On a clean page, repeated words are intentional, as are acronyms and tokens such as "alpha5".
            literal_score += math.log10(record_counts[word.norm]) * 2
            if not (word.case is UPPER and len(word.norm) < 7) and not word.norm.endswith("5"):
                candidates = {
                    candidate: score - _CLEAN_PAGE_CONFUSION_PENALTY for candidate, score in ocr_candidates
                } | candidates
        if not candidates:
            return None
        scores = {
            candidate: score + min(math.log10(1 + 3 * record_counts[candidate]), 1)
            for candidate, score in candidates.items()
        }
        scores[word.norm] = literal_score + (min(math.log10(record_counts[word.norm]), 1) if word.in_dictionary else 0)
        best_score, second_score = sorted(scores.values(), reverse=True)[:2]
        if best_score - second_score < _DECISIVE_MARGIN:
            for candidate in scores:
                if candidate != word.norm or word.in_dictionary:
                    scores[candidate] += self._score_context(page, index, candidate)
            best_score, second_score = sorted(scores.values(), reverse=True)[:2]
        best_candidate = max(scores, key=scores.__getitem__)
        return best_candidate if best_candidate != word.norm and best_score - second_score >= _MIN_MARGIN else None

    def _score_context(self, page: TokenizedPage, index: int, candidate: str) -> float:
        """Return the clipped pointwise mutual information of `candidate` and the neighbors of word `index`."""
        bigrams, zipf, total = self._lexicon.bigrams, self._lexicon.words.get(candidate, 0), 0.0
        before, after = page.words[index - 1], page.words[index + 1]
        for neighbor, bigram, gap in (
            (before, f"{before.corrected}_{candidate}", index),
            (after, f"{candidate}_{after.corrected}", index + 1),
        ):
            if bigrams and zipf and neighbor.zipf and page.get_separator(gap) in ("", "-"):
                expected_zipf = zipf + neighbor.zipf - 9
                # An unlisted bigram is at most as frequent as the rarest listed one.
                observed_zipf = float(bigrams.get(bigram, 0)) or min(expected_zipf, 2.5)
                total += max(-1.5, min(observed_zipf - expected_zipf, 2))
        return total


class MostFrequentCorrector:
    """The published rule: an unknown word becomes the most frequent lexicon entry within two edits."""

    def __init__(self, lexemes: LexemeCache) -> None:
        self._lexemes, self._lexicon = lexemes, lexemes.lexicon
        self._labels = sorted(lexemes.lexicon.labels)
        self._get_correction = lru_cache(maxsize=200_000)(self._find_correction)

    def iter_corrections(self, pages: list[TokenizedPage], counts: Counter[Lexeme]) -> Iterator[dict[int, str]]:
        changes = {
            word: correction for word in counts if not word.in_dictionary and (correction := self._get_correction(word))
        }
        for page in pages:
            yield {index: changes[word] for index, word in enumerate(page.words) if word in changes}

    def _find_correction(self, word: Lexeme) -> str | None:
        lexicon, norm = self._lexicon, word.norm
        if (
            word.case is NONE
            or not 3 < len(norm) <= MAX_WORD_LENGTH
            or lexicon.get_zipf(norm)
            or (word.has_digits and not word.is_ocr_error)
        ):
            return None
        candidates = [candidate for candidate, _ in lexicon.edit_distance_index.find_neighbors(norm, 2)]
        labels = process.extract(norm, self._labels, scorer=Levenshtein.distance, score_cutoff=2, limit=None)
        candidates += [label for label, *_ in labels]
        best = max(candidates, key=lambda candidate: (lexicon.get_zipf(candidate), candidate), default=None)
        typo_model = self._lexemes.typos
        is_safe = (
            best
            and not typo_model.are_conflicting(candidates)
            and typo_model.is_safe(norm, best)
            and not _is_negation_or_quantity(self._lexemes, best)
        )
        return best if is_safe else None


def _is_negation_or_quantity(lexemes: LexemeCache, norm: str) -> bool:
    """Return whether `norm` is a negation, a number or a unit."""
    return norm in lexemes.lexicon.negations or not _QUANTITY_ROLES.isdisjoint(lexemes.gazetteer.roles.get(norm, ()))


def match_case(word: Lexeme, spelling: str) -> str:
    if word.text[-2:-1] in ("'", "’"):
        spelling = spelling[:-1] + word.text[-2] + spelling[-1]
    return spelling if word.case is LOWER else spelling.upper() if word.case is UPPER else spelling.capitalize()
