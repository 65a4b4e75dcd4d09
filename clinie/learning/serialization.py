"""Serialization of fitted scikit-learn estimators as plain arrays: no pickle, independent of the library version."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

AnyArray = NDArray[Any]


@dataclass(frozen=True)
class SerializedEstimator:
    """`compute_scores` returns a decision value or log odds, a forest's mean vote, or a regressor's prediction."""

    arrays: Mapping[str, AnyArray]

    @classmethod
    def from_estimator(cls, estimator: Any) -> SerializedEstimator:
        if hasattr(estimator, "estimators_"):
            return cls(_serialize_forest([tree.tree_ for tree in estimator.estimators_]))
        if hasattr(estimator, "feature_log_prob_"):
            weights, priors = estimator.feature_log_prob_, estimator.class_log_prior_
            return cls({"weights": weights[1] - weights[0], "bias": priors[1:] - priors[:1]})
        if getattr(estimator, "kernel", "") == "rbf":
            vectors, weights = to_dense(estimator.support_vectors_), to_dense(estimator.dual_coef_).ravel()
            return cls(
                {
                    "vectors": vectors,
                    "weights": weights,
                    "bias": estimator.intercept_,
                    "gamma": np.array(estimator._gamma),
                }
            )
        return cls({"weights": to_dense(estimator.coef_).ravel(), "bias": np.ravel(estimator.intercept_)})

    def compute_scores(self, features: Any) -> NDArray[np.float64]:
        arrays = self.arrays
        if "roots" in arrays:
            return _predict_forest(arrays, to_dense(features).astype(np.float32))
        if "vectors" in arrays:
            rows, vectors = to_dense(features), arrays["vectors"]
            distances = (rows**2).sum(axis=1)[:, None] - 2 * rows @ vectors.T + (vectors**2).sum(axis=1)
            features = np.exp(-arrays["gamma"] * np.maximum(distances, 0))
        return np.asarray(features @ arrays["weights"] + arrays["bias"], np.float64)

    def to_prefixed_arrays(self, prefix: str) -> dict[str, AnyArray]:
        """Return the arrays keyed by `prefix.name`, to be stored with other arrays by `numpy.savez`."""
        return {f"{prefix}.{name}": array for name, array in self.arrays.items()}

    @classmethod
    def from_prefixed_arrays(cls, arrays: Mapping[str, AnyArray], prefix: str) -> SerializedEstimator:
        return cls({name[len(prefix) + 1 :]: arrays[name] for name in arrays if name.startswith(f"{prefix}.")})


def to_dense(matrix: Any) -> AnyArray:
    return np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix)


def _serialize_forest(trees: list[Any]) -> dict[str, AnyArray]:
    """Concatenate the nodes of all `trees`. A leaf has itself as both children."""
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])
    children = {
        side: np.concatenate(
            [getattr(tree, f"children_{side}") + root for tree, root in zip(trees, roots, strict=False)]
        )
        for side in ("left", "right")
    }
    feature = np.concatenate([tree.feature for tree in trees])
    return {
        "roots": roots[:-1],
        "feature": np.maximum(feature, 0).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value[:, 0, -1] for tree in trees]).astype(np.float32),
        **{
            side: np.where(feature < 0, np.arange(roots[-1]), nodes).astype(np.int32)
            for side, nodes in children.items()
        },
    }


def _predict_forest(forest: Mapping[str, AnyArray], features: AnyArray) -> NDArray[np.float64]:
    feature, threshold, left, right = (forest[name] for name in ("feature", "threshold", "left", "right"))
    nodes, row_indexes = np.tile(forest["roots"], (len(features), 1)), np.arange(len(features))[:, None]
    for _ in range(len(feature)):
        next_nodes = np.where(features[row_indexes, feature[nodes]] <= threshold[nodes], left[nodes], right[nodes])
        if np.array_equal(next_nodes, nodes):
            break
        nodes = next_nodes
    return np.asarray(forest["value"][nodes].mean(axis=1), np.float64)
