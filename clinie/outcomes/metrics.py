"""Metrics of an outcome model, including AUK."""

from typing import NamedTuple

import numpy as np

from clinie.learning.evaluation.metrics import (
    BoolArray,
    ClassificationMetrics,
    FloatArray,
    MetricEstimate,
    compute_metrics,
)

_BOOTSTRAP_SAMPLES = 300


class OutcomeMetrics(NamedTuple):
    prevalence: float
    classification: ClassificationMetrics
    auk: MetricEstimate


def compute_outcome_metrics(targets: BoolArray, predictions: BoolArray, probabilities: FloatArray) -> OutcomeMetrics:
    classification = compute_metrics(
        targets[None], predictions[None], probabilities[None], np.ones((1, len(targets)), bool)
    )
    if targets.all() or not targets.any():
        return OutcomeMetrics(float(targets.mean()), classification, MetricEstimate(None))
    weights = np.random.default_rng(0).exponential(size=(_BOOTSTRAP_SAMPLES, len(targets)))
    low, high = np.quantile(
        [compute_auk(targets, probabilities, sample_weights) for sample_weights in weights], [0.025, 0.975]
    ).tolist()
    return OutcomeMetrics(
        float(targets.mean()),
        classification,
        MetricEstimate(compute_auk(targets, probabilities, np.ones(len(targets))), low, high),
    )


def compute_auk(targets: BoolArray, probabilities: FloatArray, weights: FloatArray) -> float:
    """Return the trapezoidal area under Cohen's kappa against the false-positive rate. A random ranking gives 0."""
    _, level_indexes = np.unique(-probabilities, return_inverse=True)
    normalized_weights = weights / weights.sum()
    tp, fp = (
        np.r_[0, np.bincount(level_indexes, normalized_weights * class_mask).cumsum()]
        for class_mask in (targets, ~targets)
    )
    cases, controls = tp[-1], fp[-1]
    observed_agreement, expected_agreement = tp + controls - fp, (tp + fp) * cases + (1 - tp - fp) * controls
    return float(np.trapezoid((observed_agreement - expected_agreement) / (1 - expected_agreement), fp / controls))
