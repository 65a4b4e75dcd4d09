"""Classification metrics with 95% intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MAX_BOOTSTRAP_SAMPLES = 1000
_Z_95 = 1.96
_MAX_BOOTSTRAP_CELLS = 5_000_000
BoolArray = NDArray[np.bool_]
FloatArray = NDArray[np.floating]


class MetricEstimate(NamedTuple):
    value: float | None
    """None if undefined, such as PPV with no predicted positives."""
    low: float | None = None
    high: float | None = None


class ClassificationMetrics(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int
    ppv: MetricEstimate
    recall: MetricEstimate
    f1: MetricEstimate
    accuracy: MetricEstimate
    pr_auc: MetricEstimate

    def to_row(self) -> dict[str, object]:
        row: dict[str, object] = {"tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn}
        for name in METRIC_NAMES:
            rounded = (value if value is None else round(value, 4) for value in getattr(self, name))
            row |= zip((name, f"{name}_low", f"{name}_high"), rounded, strict=True)
        return row


METRIC_NAMES = ClassificationMetrics._fields[4:]


def compute_metrics(
    targets: BoolArray, predictions: BoolArray, probabilities: FloatArray, test_mask: BoolArray
) -> ClassificationMetrics:
    """Compute micro-averaged metrics over the cells in `test_mask`. All arguments have shape (labels, records).

    Errors are correlated within a patient, so the intervals resample patients: a Bayesian bootstrap with Jeffreys'
    prior, which stays wide when there are few positives.
    """
    confusion_masks = (targets & predictions, ~targets & predictions, targets & ~predictions, ~targets & ~predictions)
    record_counts = np.stack([(mask & test_mask).sum(axis=0) for mask in confusion_masks], axis=1)
    unique_counts, multiplicities = np.unique(record_counts, axis=0, return_counts=True)
    rng = np.random.default_rng(0)
    sample_count = max(200, min(_MAX_BOOTSTRAP_SAMPLES, _MAX_BOOTSTRAP_CELLS // len(unique_counts)))
    bootstrap_counts = rng.gamma(multiplicities, size=(sample_count, len(unique_counts))) @ unique_counts + rng.gamma(
        0.5, size=(sample_count, 4)
    )
    counts = record_counts.sum(axis=0)
    estimates = []
    for (numerator, denominator), (numerators, denominators) in zip(
        _get_metric_fractions(*counts), _get_metric_fractions(*bootstrap_counts.T), strict=True
    ):
        low, high = np.quantile(numerators / denominators, [0.025, 0.975]).tolist()
        value = float(numerator / denominator) if denominator else None
        estimates.append(
            MetricEstimate(None) if value is None else MetricEstimate(value, min(low, value), max(high, value))
        )
    tp, fp, fn, tn = counts.tolist()
    ppv, recall, f1, accuracy = estimates
    return ClassificationMetrics(
        tp, fp, fn, tn, ppv, recall, f1, accuracy, compute_pr_auc(targets[test_mask], probabilities[test_mask])
    )


def _get_metric_fractions(
    tp: FloatArray, fp: FloatArray, fn: FloatArray, tn: FloatArray
) -> list[tuple[FloatArray, FloatArray]]:
    return [(tp, tp + fp), (tp, tp + fn), (2 * tp, 2 * tp + fp + fn), (tp + tn, tp + fp + fn + tn)]


def compute_pr_auc(targets: BoolArray, probabilities: FloatArray) -> MetricEstimate:
    """Return average precision (baseline: prevalence), with a Wilson interval on the number of positives."""
    from sklearn.metrics import average_precision_score

    if not (positive_count := int(targets.sum())):
        return MetricEstimate(None)
    area = min(1.0, float(average_precision_score(targets, probabilities)))
    half_width = _Z_95 * (area * (1 - area) / positive_count + (_Z_95 / positive_count) ** 2 / 4) ** 0.5
    centre, scale = area + _Z_95**2 / positive_count / 2, 1 + _Z_95**2 / positive_count
    return MetricEstimate(area, max(0, (centre - half_width) / scale), min(1, (centre + half_width) / scale))
