"""Aggregation of sentence probabilities into record probabilities."""

import numpy as np
from numpy.typing import NDArray

from clinie.learning.published.options import SentenceAggregation

_MAX_PROBABILITY = 1 - 1e-6


def aggregate_probabilities(
    method: SentenceAggregation, probabilities: NDArray[np.float32], count_threshold: int
) -> NDArray[np.float64]:
    """Reduce `probabilities` (labels by sentences) to one value per label; 0.5 or more is positive."""
    clipped = np.minimum(probabilities.astype(np.float64), _MAX_PROBABILITY)
    max_probabilities: NDArray[np.float64] = clipped.max(axis=1, initial=0)
    if method == "max":
        return max_probabilities
    if method == "noisy-or":
        return np.asarray(-np.expm1(np.log1p(-clipped).sum(axis=1)))
    # More than `count_threshold` sentences must be positive. The maximum probability only breaks ties.
    votes = (clipped >= 0.5).sum(axis=1) + max_probabilities
    return np.asarray(votes / (votes + count_threshold + 1))
