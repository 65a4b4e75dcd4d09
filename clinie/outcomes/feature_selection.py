"""Term weighting and chi² selection of the terms that discriminate cases from controls."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import sparse

from clinie.learning.evaluation.metrics import BoolArray, FloatArray
from clinie.learning.serialization import AnyArray
from clinie.outcomes.notes import Int64Array
from clinie.outcomes.windows import PatientFeatureMatrix

TermWeighting = Literal["counts", "tf-idf", "damped"]
MIN_PATIENTS = 3
"""A term found in fewer patients could identify one of them, so it is never stored in a model."""


def apply_weighting(counts: Any, weighting: TermWeighting, idf: FloatArray) -> Any:
    if weighting == "counts":
        return counts
    if weighting == "damped":
        return counts.log1p() if sparse.issparse(counts) else np.log1p(counts)
    from sklearn.preprocessing import normalize

    return normalize(sparse.csr_array(counts * idf) if sparse.issparse(counts) else counts * idf)


def rank_terms(counts: sparse.csr_array, targets: BoolArray, weighting: TermWeighting) -> tuple[Int64Array, FloatArray]:
    """Return the column indexes by descending chi², and each column's inverse document frequency."""
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.feature_selection import chi2

    if not len(eligible_columns := np.flatnonzero(np.bincount(counts.indices) >= MIN_PATIENTS)):
        return eligible_columns, np.ones(counts.shape[1])
    idf = TfidfTransformer().fit(counts.astype(float)).idf_
    chi2_scores = np.nan_to_num(chi2(apply_weighting(counts, weighting, idf), targets)[0])
    return eligible_columns[np.argsort(-chi2_scores[eligible_columns], kind="stable")], idf


@dataclass(frozen=True)
class TermSelector:
    """The selected terms, stored by name so that they apply to other notes."""

    names: list[str]
    idf: FloatArray
    weighting: TermWeighting

    @classmethod
    def fit(
        cls,
        features: PatientFeatureMatrix,
        rows: Int64Array,
        targets: BoolArray,
        weighting: TermWeighting,
        max_terms: int,
    ) -> TermSelector:
        ranked_columns, idf = rank_terms(features.matrix[rows], targets, weighting)
        if not len(ranked_columns):  # Estimators require at least one column.
            return cls([""], np.ones(1), weighting)
        return cls(
            [features.names[column] for column in ranked_columns[:max_terms]],
            idf[ranked_columns[:max_terms]],
            weighting,
        )

    def transform(self, features: PatientFeatureMatrix, rows: Int64Array) -> FloatArray:
        return np.asarray(apply_weighting(features.select(rows, self.names), self.weighting, self.idf))

    def to_prefixed_arrays(self, prefix: str) -> dict[str, AnyArray]:
        fields = {"names": self.names, "rarity": self.idf, "weighting": self.weighting}
        return {f"{prefix}:{name}": np.array(value) for name, value in fields.items()}

    @classmethod
    def from_prefixed_arrays(cls, arrays: dict[str, AnyArray], prefix: str) -> TermSelector:
        return cls(arrays[f"{prefix}:names"].tolist(), arrays[f"{prefix}:rarity"], arrays[f"{prefix}:weighting"].item())
