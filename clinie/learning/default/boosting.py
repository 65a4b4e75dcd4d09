"""Gradient-boosted trees that correct the untrained log odds. With few labelled pairs the correction is small."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from clinie.learning.default.lightgbm_loader import import_lightgbm

Float64Array = NDArray[np.float64]
_MIN_LEAF_PAIRS = 15
_LIGHTGBM_PARAMETERS = {
    "objective": "cross_entropy",  # The same loss as "binary", which learns nothing from targets of a single class.
    "learning_rate": 0.1,
    "min_data_in_leaf": _MIN_LEAF_PAIRS,
    "lambda_l2": 2,
    "max_delta_step": 4,
    "feature_fraction_bynode": 0.3,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
_PROBABILITY_CLIP = 0.01


class BoostingParameters(NamedTuple):
    rounds: int
    depth: int


FIRST_STAGE_PARAMETERS = BoostingParameters(rounds=200, depth=5)
"""`depth` is also the upper bound for every other tree."""


class BoostedTree(msgspec.Struct, array_like=True):
    """Parallel arrays indexed by node, with the root first. The children of a leaf are -1."""

    feature: list[int]
    threshold: list[float]
    left: list[int]
    right: list[int]
    value: list[float]

    def find_leaves(self, features: NDArray[np.float32]) -> NDArray[np.intp]:
        feature, threshold = np.array(self.feature), np.array(self.threshold)
        children = np.column_stack([self.left, self.right])
        next_nodes = np.where(children < 0, np.arange(len(children))[:, None], children).ravel()
        flat_features, row_offsets = features.ravel(), np.arange(len(features)) * features.shape[1]
        nodes = np.zeros(len(features), np.intp)
        for _ in range(FIRST_STAGE_PARAMETERS.depth):
            nodes = next_nodes.take(
                2 * nodes + (flat_features.take(row_offsets + feature.take(nodes)) > threshold.take(nodes))
            )
        return nodes


def to_log_odds(probabilities: Float64Array) -> Float64Array:
    probabilities = np.clip(probabilities, _PROBABILITY_CLIP, 1 - _PROBABILITY_CLIP)
    return np.log(probabilities / (1 - probabilities))


def to_probabilities(log_odds: Float64Array) -> Float64Array:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def predict_correction(trees: list[BoostedTree], features: NDArray[np.float32]) -> Float64Array:
    return sum((np.array(tree.value)[tree.find_leaves(features)] for tree in trees), np.zeros(len(features)))


def predict_mean_correction(forests: list[list[BoostedTree]], features: NDArray[np.float32]) -> Float64Array:
    return sum((predict_correction(trees, features) for trees in forests), np.zeros(len(features))) / (
        len(forests) or 1
    )


class BoostingTask(NamedTuple):
    features: NDArray[np.float32]
    initial_log_odds: Float64Array
    targets: NDArray[np.bool_]
    seed: int
    parameters: BoostingParameters


def fit_boosted_trees(task: BoostingTask) -> list[BoostedTree]:
    """Fit with LightGBM, and return the trees as plain arrays so that prediction does not import it."""
    if len(task.targets) < 2 * _MIN_LEAF_PAIRS:
        return []
    lightgbm = import_lightgbm()
    # Successive forests alternate between random split thresholds, which overfit less, and exact ones.
    parameters = {"max_depth": task.parameters.depth, "seed": task.seed, "extra_trees": task.seed % 2 == 0}
    booster = lightgbm.train(
        _LIGHTGBM_PARAMETERS | parameters,
        lightgbm.Dataset(task.features, task.targets, init_score=task.initial_log_odds),
        task.parameters.rounds,
    )
    return [_convert_tree(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]


def _convert_tree(root: dict[str, Any]) -> BoostedTree:
    nodes, rows = [root], []
    for node in nodes:  # Breadth-first: children are appended during the iteration.
        if "leaf_value" in node:
            rows.append((0, 0.0, -1, -1, round(node["leaf_value"], 4)))
        else:
            rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, 0.0))
            nodes += node["left_child"], node["right_child"]
    return BoostedTree(*map(list, zip(*rows, strict=True)))
