"""Decision thresholds on predicted probabilities."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clinie.common.messages import format_count
from clinie.labels.label import Label, LabelKey
from clinie.learning.methods import Fitted

_MIN_THRESHOLD, _MAX_THRESHOLD = 0.2, 0.5
_MAX_RARE_POSITIVES = 2
_MIN_POSITIVES = 30
_MIN_EVIDENCE_PROBABILITY = 1e-4
_FALLBACK_THRESHOLD = 0.1


def compute_f1_thresholds(
    probabilities: NDArray[np.float64],
    targets: NDArray[np.bool_],
    label_indexes: NDArray[np.int64],
    positive_counts: NDArray[np.int64],
) -> list[float]:
    """Return a threshold per label from held-out pairs. Rare labels share one threshold, common labels another.

    A pair is grouped by its label's positive count excluding its own record, as in its training folds.
    """
    is_rare = positive_counts[label_indexes] - targets <= _MAX_RARE_POSITIVES
    learnable_counts = positive_counts[positive_counts > 1]
    rare_threshold = compute_best_f1_threshold(
        probabilities[is_rare],
        targets[is_rare],
        int(learnable_counts[learnable_counts <= _MAX_RARE_POSITIVES + 1].sum()),
    )
    common_threshold = compute_best_f1_threshold(
        probabilities[~is_rare],
        targets[~is_rare],
        int(learnable_counts[learnable_counts > _MAX_RARE_POSITIVES + 1].sum()),
    )
    return [
        _MAX_THRESHOLD
        if not positive_count
        else rare_threshold
        if positive_count <= _MAX_RARE_POSITIVES
        else common_threshold
        for positive_count in positive_counts
    ]


def compute_best_f1_threshold(
    probabilities: NDArray[np.float64], targets: NDArray[np.bool_], positive_count: int
) -> float:
    """Return half the best F1: optimal for calibrated probabilities (Lipton et al. 2014), and stabler than a search."""
    if positive_count < _MIN_POSITIVES or not len(targets):
        return _MAX_THRESHOLD
    return round(
        min(_MAX_THRESHOLD, max(_MIN_THRESHOLD, compute_best_f1(probabilities, targets, positive_count) / 2)), 3
    )


def compute_best_f1(probabilities: NDArray[np.float64], targets: NDArray[np.bool_], positive_count: int) -> float:
    """Return the maximum F1 over all thresholds. `positive_count` includes positives that have no probability."""
    from sklearn.metrics import confusion_matrix_at_thresholds

    _, false_positives, _, true_positives, _ = confusion_matrix_at_thresholds(targets, probabilities)
    return float(np.max(2 * true_positives / (true_positives + false_positives + positive_count)))


def count_required_positives(recall: float) -> int:
    return math.ceil(round(recall / (1 - recall), 9))


def compute_recall_threshold(positive_probabilities: Sequence[float], recall: float) -> float | None:
    """Return the threshold for `recall` from out-of-fold `positive_probabilities`, or None if there are too few.

    The rank of a new positive among them is uniform, so on average at most `1 - recall` of new positives fall below
    the result (split conformal prediction).
    """
    allowed_misses = math.floor(round((len(positive_probabilities) + 1) * (1 - recall), 9))
    return sorted(positive_probabilities)[allowed_misses - 1] if allowed_misses else None


def select_thresholds(
    fitted: Fitted, labels: Sequence[Label], recall: float | None
) -> tuple[dict[LabelKey, float], dict[LabelKey, str]]:
    """Return each label's threshold, and the reason for each label where `recall` cannot be guaranteed."""
    if recall is None:
        return fitted.thresholds, {}
    positive_probabilities = {
        label.key: [fitted.held_out[label.key].get(study_code, 0) for study_code in label.positives] for label in labels
    }
    pooled_threshold = compute_recall_threshold(
        [probability for probabilities in positive_probabilities.values() for probability in probabilities], recall
    )
    thresholds, unmet_reasons = {}, {}
    for key, probabilities in positive_probabilities.items():
        if (threshold := compute_recall_threshold(probabilities, recall)) is None:
            threshold = min([_FALLBACK_THRESHOLD if pooled_threshold is None else pooled_threshold, *probabilities])
            unmet_reasons[key] = (
                f"{format_count(len(probabilities), 'positive')}, and it takes {count_required_positives(recall)}"
            )
        elif threshold < _MIN_EVIDENCE_PROBABILITY:
            missed_count = sum(probability < _MIN_EVIDENCE_PROBABILITY for probability in probabilities)
            unmet_reasons[key] = f"{missed_count} of its {len(probabilities)} positives have no evidence in the text"
        thresholds[key] = max(_MIN_EVIDENCE_PROBABILITY, min(fitted.thresholds[key], math.floor(threshold * 1e4) / 1e4))
    return thresholds, unmet_reasons
