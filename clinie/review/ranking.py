"""Rank the review queue by evidence, adjusted by a ridge regression on the decisions so far."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from clinie.learning.default.retrieval import LabelMatches
from clinie.search.index import SentenceIndex
from clinie.search.mentions import compute_record_probability

Float64Array = NDArray[np.float64]
_PREFIX_LENGTH = 4
_PSEUDO_LABEL_WEIGHT = 0.3
"""Sample weight of an unreviewed record's evidence score, relative to 1 for a human answer."""
_RIDGE_ALPHA = 1.0
_EVIDENCE_WEIGHT = 0.5
_ALIAS_WEIGHT = 0.5
_MAX_NONZEROS = 400_000
"""Limit on the matrix entries of unreviewed training records, which bounds the latency of a decision."""
_MAX_ITERATIONS = 12


class RecordTermMatrix:
    """Each record's stems and stem prefixes, weighted by inverse document frequency."""

    def __init__(self, index: SentenceIndex) -> None:
        records = sorted(index.records.values(), key=lambda record: (record.digest, record.study_code))
        self.study_codes, self.ids = [record.study_code for record in records], [record.id for record in records]
        self.row_indices = {study_code: row for row, study_code in enumerate(self.study_codes)}
        self._column_indices: dict[str, int] = {}
        rows = [
            np.array(
                [
                    self._column_indices.setdefault(feature, len(self._column_indices))
                    for feature in _extract_features(stems)
                ],
                np.int32,
            )
            for stems in map(index.get_record_stems, self.ids)
        ]
        column_indices, lengths = np.concatenate(rows), np.array(list(map(len, rows)))
        self._idf = np.log((len(rows) + 1) / np.bincount(column_indices, minlength=len(self._column_indices)).clip(1))
        shape, row_pointers = (len(rows), len(self._column_indices)), np.cumsum([0, *lengths])
        self.matrix = sparse.csr_array((self._idf[column_indices], column_indices, row_pointers), shape)
        norms = np.sqrt(self.matrix.power(2).sum(axis=1))
        self.matrix.data /= np.repeat(np.sqrt(norms * norms.mean()).clip(1e-9), lengths)

    def compute_similarity(self, findings: LabelMatches) -> Float64Array:
        """Return each record's bag-of-words similarity to the term's aliases, from 0 to 1."""
        query_weights = np.zeros(len(self._column_indices))
        for alias in findings.term.aliases:
            for feature in filter(self._column_indices.__contains__, _extract_features(alias.stems)):
                query_weights[self._column_indices[feature]] += alias.weight**2 * (
                    3 if alias.relation == "typed" else 1
                )
        similarity = self.matrix @ (np.sqrt(query_weights) * self._idf)
        return np.asarray(similarity / (similarity.max(initial=0) or 1))


def _extract_features(stems: Iterable[str]) -> list[str]:
    return sorted({feature for stem in stems if stem.isalpha() for feature in (stem, f"{stem[:_PREFIX_LENGTH]}-")})


def score_evidence(findings: LabelMatches, record: int) -> float:
    """Score `record`. A negated or related mention is not positive, but ranks above no mention."""
    mentions, partial_match = findings.mentions.get(record, ()), findings.partial_matches.get(record)
    return max(
        compute_record_probability(mentions),
        *(0.4 * mention.strength for mention in mentions),
        *(0.3 * mention.probability for mention in findings.related.get(record, ())),
        0.3 * partial_match[0] if partial_match else 0,
    )


class ReviewRanker:
    def __init__(
        self, term_matrix: RecordTermMatrix, findings: LabelMatches, probabilities: Mapping[str, float] | None = None
    ) -> None:
        """`probabilities` holds a trained model's output by study code."""
        self._term_matrix, self._similarity = term_matrix, term_matrix.compute_similarity(findings)
        self._evidence = np.array([score_evidence(findings, record) for record in term_matrix.ids])
        if probabilities is not None:
            self._evidence = (
                self._evidence
                + 2 * np.array([probabilities.get(study_code, 0) for study_code in term_matrix.study_codes])
            ) / 3
        # Interleave top-scoring and arbitrary records, so that any prefix contains both classes.
        interleaved = np.column_stack(
            [np.argsort(-self._evidence, kind="stable"), np.arange(len(term_matrix.study_codes))]
        ).ravel()
        order = interleaved[np.sort(np.unique(interleaved, return_index=True)[1])]
        self._pseudo_labelled_rows = order[np.cumsum(np.diff(term_matrix.matrix.indptr)[order]) <= _MAX_NONZEROS]

    def rank_records(self, answers: Mapping[str, bool]) -> list[str]:
        """Return all study codes in descending order of score."""
        term_matrix = self._term_matrix
        labelled_rows = [self._term_matrix.row_indices[study_code] for study_code in answers]
        targets, weights = self._evidence.copy(), np.full(len(term_matrix.study_codes), _PSEUDO_LABEL_WEIGHT)
        targets[labelled_rows], weights[labelled_rows] = list(answers.values()), 1
        rows = np.union1d(self._pseudo_labelled_rows, labelled_rows).astype(int)
        ridge_scores = (
            term_matrix.matrix @ _fit_ridge(term_matrix.matrix[rows], targets[rows], weights[rows]) if len(rows) else 0
        )
        scores = ridge_scores + _EVIDENCE_WEIGHT * self._evidence + _ALIAS_WEIGHT * self._similarity
        return [term_matrix.study_codes[row] for row in np.argsort(-scores, kind="stable").tolist()]


def _fit_ridge(matrix: sparse.csr_array, targets: Float64Array, weights: Float64Array) -> Float64Array:
    """Solve weighted ridge regression in the dual form, since there are fewer records than features."""
    transposed, size = matrix.T, len(targets)
    system = LinearOperator(
        (size, size), lambda vector: matrix @ (transposed @ vector) + _RIDGE_ALPHA / weights * vector, dtype=float
    )
    solution, _ = cg(system, targets - np.average(targets, weights=weights), maxiter=_MAX_ITERATIONS, rtol=1e-2)
    return np.asarray(transposed @ solution)
