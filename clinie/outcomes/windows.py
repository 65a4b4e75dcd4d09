"""Each patient's notes in a time window before a cutoff, and their features. Independent of outcomes."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clinie.outcomes.notes import Int64Array, PatientNotes

MIN_CHARACTERS = 50
MAX_BIGRAMS = 15
_HALF_LIVES = {"this week": 7.0, "these months": 60.0, "ever": np.inf}
_RECENT_HALF_LIFE = 21.0


class PatientFeatureMatrix:
    """A sparse matrix of patients by named features."""

    def __init__(self, matrix: sparse.csr_array, names: Sequence[str]) -> None:
        self.matrix, self.names = matrix, names

    @cached_property
    def _column_by_name(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    def select(self, rows: Int64Array, names: Sequence[str]) -> NDArray[np.float64]:
        """Return the dense submatrix for `rows` and `names`. An unknown name gives a column of zeros."""
        columns = np.array([self._column_by_name.get(name, -1) for name in names], np.int64)
        selected = np.zeros((len(rows), len(names)))
        selected[:, columns >= 0] = self.matrix[rows][:, columns[columns >= 0]].toarray()
        return selected


def has_enough_text(notes: PatientNotes, patients: Int64Array, cutoffs: Int64Array) -> NDArray[np.bool_]:
    """Return a mask of the `patients` with at least `MIN_CHARACTERS` of text up to and including their cutoff."""
    ends = _find_page_ends(notes, patients, cutoffs)
    return np.asarray(
        notes.character_starts[ends] - notes.character_starts[notes.page_starts[patients]] >= MIN_CHARACTERS
    )


def _find_page_ends(notes: PatientNotes, patients: Int64Array, days: Int64Array) -> Int64Array:
    page_counts = [
        np.searchsorted(notes.get_note_days(patient), day, "right") for patient, day in zip(patients, days, strict=True)
    ]
    return np.asarray(notes.page_starts[patients] + np.array(page_counts, np.int64))


class ObservationWindow:
    def __init__(self, notes: PatientNotes, patients: Int64Array, cutoffs: Int64Array, days: int | None) -> None:
        """Cover the `days` ending at each patient's last note up to the cutoff, or the full history if None."""
        self.notes, self.patients, self.cutoffs = notes, patients, cutoffs
        self.ends = _find_page_ends(notes, patients, cutoffs)
        self.starts = (
            notes.page_starts[patients]
            if days is None
            else _find_page_ends(notes, patients, notes.days[self.ends - 1] - days)
        )

    def _iter_page_ranges(self) -> Iterator[tuple[int, int, int]]:
        return zip(self.starts.tolist(), self.ends.tolist(), self.cutoffs.tolist(), strict=True)

    def _get_word_ids(self, start: int, end: int) -> NDArray[np.int32]:
        return self.notes.word_ids[self.notes.word_starts[start] : self.notes.word_starts[end]]

    @cached_property
    def words(self) -> PatientFeatureMatrix:
        """Counts of unigrams and of each patient's most frequent bigrams."""
        vocabulary, rows = self.notes.vocabulary, []
        vocabulary_size = len(vocabulary)
        for start, end, _ in self._iter_page_ranges():
            word_ids = self._get_word_ids(start, end).astype(np.int64)
            unigrams, unigram_counts = np.unique(word_ids, return_counts=True)
            bigrams, bigram_counts = np.unique((word_ids[:-1] + 1) * vocabulary_size + word_ids[1:], return_counts=True)
            top_bigrams = np.sort(np.argsort(-bigram_counts, kind="stable")[:MAX_BIGRAMS])
            rows.append((np.r_[unigrams, bigrams[top_bigrams]], np.r_[unigram_counts, bigram_counts[top_bigrams]]))
        matrix, column_keys = _build_sparse_matrix(rows)
        names = [
            f"{vocabulary[key // vocabulary_size - 1]} {vocabulary[key % vocabulary_size]}"
            if key >= vocabulary_size
            else vocabulary[key]
            for key in column_keys
        ]
        return PatientFeatureMatrix(matrix, names)

    @cached_property
    def recent_words(self) -> PatientFeatureMatrix:
        """Word counts with exponential decay by age at the cutoff."""
        notes, rows = self.notes, []
        for start, end, cutoff in self._iter_page_ranges():
            decay = 0.5 ** ((cutoff - notes.days[start:end]) / _RECENT_HALF_LIFE)
            start += int(np.count_nonzero(decay < 0.02))
            weights = np.repeat(decay[decay >= 0.02], np.diff(notes.word_starts[start : end + 1]))
            word_ids, inverse_indexes = np.unique(self._get_word_ids(start, end), return_inverse=True)
            rows.append((word_ids.astype(np.int64), np.bincount(inverse_indexes, weights, len(word_ids))))
        matrix, column_keys = _build_sparse_matrix(rows)
        return PatientFeatureMatrix(matrix, [notes.vocabulary[key] for key in column_keys])

    @cached_property
    def concepts(self) -> PatientFeatureMatrix:
        """Counts of each concept per assertion state, with exponential decay at each of three half-lives."""
        mentions, rows = self.notes.concept_mentions, []
        concept_count = len(mentions.names)
        for start, end, cutoff in self._iter_page_ranges():
            mention_range = slice(*np.searchsorted(mentions.pages, [start, end]))
            columns, inverse_indexes = np.unique(mentions.columns[mention_range], return_inverse=True)
            ages = cutoff - self.notes.days[mentions.pages[mention_range]]
            decayed_counts = [
                np.bincount(inverse_indexes, 0.5 ** (ages / half_life), len(columns))
                for half_life in _HALF_LIVES.values()
            ]
            keys = np.concatenate(
                [columns + half_life_index * concept_count for half_life_index in range(len(decayed_counts))]
            )
            values = np.concatenate(decayed_counts)
            rows.append((keys[values > 0.01], values[values > 0.01]))
        matrix, column_keys = _build_sparse_matrix(rows)
        half_life_names = list(_HALF_LIVES)
        return PatientFeatureMatrix(
            matrix,
            [f"{mentions.names[key % concept_count]}: {half_life_names[key // concept_count]}" for key in column_keys],
        )


def _build_sparse_matrix(rows: Sequence[tuple[Int64Array, NDArray[np.number]]]) -> tuple[sparse.csr_array, list[int]]:
    """Return the matrix built from each row's (keys, values), and the key of each column."""
    keys = np.concatenate([np.zeros(0, np.int64), *(row_array for row_array, _ in rows)])
    column_keys = np.unique(keys)
    values = np.concatenate([np.zeros(0), *(row_array for _, row_array in rows)], dtype=np.float32)
    indptr = np.cumsum([0, *(len(row_array) for row_array, _ in rows)], dtype=np.int32)
    matrix = sparse.csr_array(
        (values, np.searchsorted(column_keys, keys).astype(np.int32), indptr), shape=(len(rows), len(column_keys))
    )
    return matrix, column_keys.tolist()
