"""The four class resamplers, with fallbacks for a class that has one example."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from clinie.common.extras import require_extra
from clinie.learning.published.features import FeatureMatrix
from clinie.learning.published.options import ResamplerName

_MAX_NEIGHBOURS = 5


def resample_classes(
    name: ResamplerName, matrix: FeatureMatrix, targets: NDArray[np.bool_], seed: int
) -> tuple[FeatureMatrix, NDArray[np.bool_]]:
    """Return `matrix` and `targets` with approximately balanced classes. Both classes must be present."""
    minority_count = min(int(targets.sum()), int((~targets).sum()))
    if name == "none" or 2 * minority_count == len(targets):
        return matrix, targets
    with require_extra("published"):
        from imblearn import over_sampling, under_sampling
    from sklearn.cluster import KMeans

    neighbour_count, classes = min(_MAX_NEIGHBOURS, minority_count - 1), targets.astype(np.int8)
    if name == "under":
        sampler = under_sampling.RandomUnderSampler(random_state=seed)
    elif name == "centroids":
        kmeans = KMeans(n_init=1, random_state=seed)
        sampler = under_sampling.ClusterCentroids(estimator=kmeans, voting="soft", random_state=seed)
    elif not neighbour_count:  # A single example has no neighbour to interpolate with, so duplicate it.
        sampler = over_sampling.RandomOverSampler(random_state=seed)
    else:
        sampler = over_sampling.SMOTE(k_neighbors=neighbour_count, random_state=seed)
        # ADASYN raises if no example is near the other class; SMOTE's uniform sampling is its limiting case.
        if name == "adasyn":
            with suppress(RuntimeError, ValueError):
                matrix, classes = over_sampling.ADASYN(n_neighbors=neighbour_count, random_state=seed).fit_resample(
                    matrix, classes
                )
                return matrix, classes == 1
    matrix, classes = sampler.fit_resample(matrix, classes)
    return matrix, classes == 1
