"""Weights of context words, shared by the labels of a category: `started on it for` indicates a condition."""

import math
import sys
from collections.abc import Container, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clinie.learning.default.pairs import LabelRecordPair
from clinie.learning.logistic import create_logistic_regression

_WINDOW_SIZE = 6
_MAX_MENTIONS = 4
_MIN_RECORDS = 5
_MIN_EXAMPLES_PER_CLASS = 20


def extract_context(pair: LabelRecordPair, category: str, allowed_stems: Container[str]) -> list[str]:
    """Return the context features of `pair`. Only `allowed_stems` and punctuation, so no name enters a model."""

    def iter_context_words() -> Iterator[str]:
        for label_mention in pair.mentions[:_MAX_MENTIONS]:
            mention = label_mention.mention
            stems = [
                stem if stem in allowed_stems or (not stem[0].isalnum() and len(stem) == 1) else "?"
                for stem in mention.tokens.stems
            ]
            before, after = stems[: mention.start][::-1] or ["^"], stems[mention.end :] or ["$"]
            yield from (f"<<{before[0]}", f">>{after[0]}")
            yield from (f"<{stem}" for stem in before[:_WINDOW_SIZE])
            yield from (f">{stem}" for stem in after[:_WINDOW_SIZE])
            yield from before + after

    return sorted({sys.intern(f"{category}|{word}") for word in ("", *iter_context_words())}) if pair.mentions else []


def score_context(weights: Mapping[str, float], context: Sequence[str]) -> float:
    return sum(weights.get(word, 0) for word in context) / math.pow(len(context) or 1, 0.25)


class ContextMatrix:
    def __init__(self, contexts: Sequence[Sequence[str]], records: Sequence[int]) -> None:
        records_by_word: dict[str, set[int]] = {}
        for context, record in zip(contexts, records, strict=True):
            for word in context:
                records_by_word.setdefault(word, set()).add(record)
        self._words = sorted(
            word for word, word_records in records_by_word.items() if len(word_records) >= _MIN_RECORDS
        )
        columns = {word: column for column, word in enumerate(self._words)}
        rows = [[columns[word] for word in context if word in columns] for context in contexts]
        lengths = list(map(len, rows))
        values = np.repeat([(len(context) or 1) ** -0.25 for context in contexts], lengths)
        indices = np.array([column for row in rows for column in row], np.int32)
        indptr = np.cumsum([0, *lengths], dtype=np.int32)
        self._matrix = sparse.csr_array((values, indices, indptr), shape=(len(rows), len(columns)))

    def fit_weights(self, training_mask: NDArray[np.bool_], targets: NDArray[np.bool_]) -> dict[str, float]:
        if (
            not self._words
            or min(targets[training_mask].sum(), (~targets[training_mask]).sum()) < _MIN_EXAMPLES_PER_CLASS
        ):
            return {}
        model = create_logistic_regression(0.3, fit_intercept=False)
        weights = model.fit(self._matrix[training_mask], targets[training_mask]).coef_[0]
        return {
            word: round(float(weight), 3)
            for word, weight in zip(self._words, weights, strict=True)
            if abs(weight) > 0.01
        }
