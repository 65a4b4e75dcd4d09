"""Learning of label-specific phrases from record-level labels.

Each phrase in a record causes the label with some probability, and a record is positive if any phrase does
(noisy-OR). Expectation-maximisation assigns the credit to the phrases that best explain the positives, and none to
words that only co-occur with them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clinie.learning.corpus import MAX_SHORT_RECORD_WORDS, Corpus

_EM_ITERATIONS = 8
_NEGATIVE_PSEUDOCOUNT = 1.5
"""Smoothing: pseudo-records that have the phrase but not the label."""
_MIN_PROBABILITY = 0.04
_MIN_RECORDS = 2
"""A phrase found in only one record could identify that patient, so it is never stored in a model."""
_MAX_PHRASES = 25
_LEAK_PROBABILITY = 0.02

PhraseProbabilities = dict[str, float]


class PhraseMatrix:
    """Binary matrix of records by dictionary unigrams and, for short records, bigrams."""

    def __init__(self, corpus: Corpus, records: Sequence[int]) -> None:
        self._index, self._stems = corpus.index, corpus.searcher.stems
        dictionary_stems = set(self._index.get_words(in_dictionary=True).values())
        cues = corpus.searcher.cues
        dictionary_stems -= {*self._stems.stop_stems, *map(self._stems.__getitem__, cues.function_words)}
        self._allowed_stems = {stem for stem in dictionary_stems if stem.isalpha() and len(stem) > 1}
        self._bigram_first_stems = self._allowed_stems | {self._stems[word] for word in cues.leads_only}
        columns: dict[str, int] = {}
        rows = [
            [columns.setdefault(ngram, len(columns)) for ngram in sorted(self._extract_ngrams(record))]
            for record in records
        ]
        indptr = np.cumsum([0, *map(len, rows)])
        indices = np.fromiter((column for row in rows for column in row), np.int32, indptr[-1])
        matrix = sparse.csr_array((np.ones(len(indices), np.float32), indices, indptr), shape=(len(rows), len(columns)))
        frequent_columns = np.flatnonzero(matrix.sum(axis=0) >= _MIN_RECORDS)
        self._matrix, ngrams = matrix[:, frequent_columns], list(columns)
        self._ngram_by_column = [ngrams[column] for column in frequent_columns]

    def _extract_ngrams(self, record: int) -> set[str]:
        ngrams = self._allowed_stems.intersection(self._index.get_record_stems(record))
        if self._index.records[record].word_count <= MAX_SHORT_RECORD_WORDS:
            for sentence in self._index.iter_sentences(record):
                for clause in sentence.text.split(","):
                    stems = (stem for stem in self._stems.stem_text(clause) if stem not in self._stems.stop_stems)
                    ngrams.update(
                        f"{first} {second}"
                        for first, second in pairwise(stems)
                        if first in self._bigram_first_stems and second in self._allowed_stems
                    )
        return ngrams

    def fit_phrases(
        self,
        positives: sparse.csr_array,
        label_indexes: Sequence[int],
        training_mask: NDArray[np.bool_],
        mention_priors: Mapping[tuple[int, int], float],
    ) -> Iterable[tuple[int, PhraseProbabilities]]:
        """Fit phrases for rows `label_indexes` of `positives` (labels by records), on the records in `training_mask`.

        `mention_priors` maps (label, record) to the probability that a mention already explains the label.
        """
        matrix = sparse.csr_array(self._matrix.multiply(training_mask[:, None]))
        positives = sparse.csr_array(positives[label_indexes].multiply(training_mask[None, :]))
        positives.eliminate_zeros()
        phrases_by_label: dict[int, PhraseProbabilities] = defaultdict(dict)
        frequency, record_count = matrix.sum(axis=0), int(training_mask.sum())
        if not (positives.nnz and matrix.nnz):
            return phrases_by_label.items()
        # Multiple-testing correction: more phrases per record give more spurious associations.
        min_association = np.log(matrix.nnz / record_count + 1)
        pairs, candidates, candidate_labels = [], [], []
        columns: list[int] = []
        prior: list[float] = []
        for label_row, hits, rows in self._count_cooccurrences(positives, matrix):
            label = label_indexes[label_row]
            record_frequency = frequency[hits.indices]
            association = hits.data * np.log(hits.data * record_count / (record_frequency * len(rows)))
            selected_columns = hits.indices[
                (association >= min_association)
                & (record_frequency >= _MIN_RECORDS)
                & (hits.data >= record_frequency * _MIN_PROBABILITY)
            ]
            if len(selected_columns):
                candidate_by_column = np.full(matrix.shape[1], -1)
                candidate_by_column[selected_columns] = np.arange(len(selected_columns)) + len(columns)
                for row in rows:
                    row_candidates = candidate_by_column[matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]]
                    candidates.append(row_candidates := row_candidates[row_candidates >= 0])
                    pairs.append(np.full(len(row_candidates), len(prior)))
                    prior.append(max(_LEAK_PROBABILITY, mention_priors.get((label, row), 0)))
                candidate_labels += [label] * len(selected_columns)
                columns += selected_columns.tolist()
        if not columns:
            return phrases_by_label.items()
        probabilities = _fit_noisy_or(
            np.concatenate(pairs), np.concatenate(candidates), frequency[columns], np.array(prior)
        )
        for index in np.argsort(-probabilities, kind="stable")[: np.count_nonzero(probabilities >= _MIN_PROBABILITY)]:
            if len(phrases_by_label[candidate_labels[index]]) < _MAX_PHRASES:
                words = map(self._index.get_surface_form, self._ngram_by_column[columns[index]].split())
                phrases_by_label[candidate_labels[index]][" ".join(words)] = round(float(probabilities[index]), 3)
        return phrases_by_label.items()

    @staticmethod
    def _count_cooccurrences(
        positives: sparse.csr_array, matrix: sparse.csr_array
    ) -> Iterator[tuple[int, sparse.csr_array, list[int]]]:
        """Yield each label's row, the count of its positives that contain each phrase, and those positives."""
        cooccurrences = sparse.csr_matrix(positives @ matrix)
        for label in np.flatnonzero(np.diff(positives.indptr)):
            rows = positives.indices[positives.indptr[label] : positives.indptr[label + 1]]
            yield int(label), cooccurrences[label], rows.tolist()


def _fit_noisy_or(
    pairs: NDArray[np.int64], phrases: NDArray[np.int64], frequency: NDArray[np.float32], prior: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each phrase's probability. Each index of `pairs` and `phrases` is one phrase in one positive record."""
    probabilities = np.bincount(phrases, minlength=len(frequency)) / (frequency + _NEGATIVE_PSEUDOCOUNT)
    for _ in range(_EM_ITERATIONS):
        negative_probabilities = (1 - prior) * np.exp(np.bincount(pairs, np.log1p(-probabilities[phrases]), len(prior)))
        responsibilities = probabilities[phrases] / (1 - negative_probabilities[pairs])
        probabilities = np.bincount(phrases, responsibilities, len(frequency)) / (frequency + _NEGATIVE_PSEUDOCOUNT)
    return probabilities
