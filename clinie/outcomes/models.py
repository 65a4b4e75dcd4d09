"""The interface of outcome models, the registry of their names, and probability calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec
import numpy as np
from scipy.special import expit

from clinie.common.errors import InputError
from clinie.common.extras import require_extra
from clinie.common.messages import format_suggestion
from clinie.learning.evaluation.metrics import BoolArray, FloatArray, compute_pr_auc
from clinie.learning.serialization import AnyArray
from clinie.learning.thresholds import compute_best_f1

if TYPE_CHECKING:
    from clinie.outcomes.notes import Int64Array
    from clinie.outcomes.windows import ObservationWindow

CLASSICAL_MODELS = ("lr", "svm", "rf")
FINE_TUNING_OBJECTIVES = ("bert", "siamese", "triplet")
_METHOD_MODULES = {
    "default": "default",
    **dict.fromkeys(CLASSICAL_MODELS, "classical"),
    "bert": "transformer",
    **{f"{tuning}-{name}": "transformer" for tuning in FINE_TUNING_OBJECTIVES for name in CLASSICAL_MODELS},
}
INNER_FOLD_COUNT = 5


@dataclass(frozen=True)
class OutcomeTrainingConfig:
    model: str = "default"
    seed: int = 0
    candidates: int = 100
    transformer: str | None = None
    epochs: int = 4
    pairs: int = 1200
    pretraining_epochs: int = 0
    jobs: int | None = None


class OutcomeAttributions(NamedTuple):
    """Contributions of words, concepts and sentences to one patient's score."""

    words: Mapping[str, float]
    concepts: Mapping[str, float]
    sentences: Mapping[int, float]


class OutcomeScorer(Protocol):
    def compute_scores(self, window: ObservationWindow, rows: Int64Array) -> FloatArray: ...

    def compute_attributions(self, window: ObservationWindow, row: int) -> OutcomeAttributions: ...

    def save(self, directory: Path) -> None: ...


class OutcomeFitResult(NamedTuple):
    scorer: OutcomeScorer
    held_out_scores: FloatArray
    """Scores of patients that were not used to fit `scorer`, or from equivalent scorers fitted without them."""
    targets: BoolArray


class OutcomeMethod(Protocol):
    def fit(
        self, window: ObservationWindow, rows: Int64Array, targets: BoolArray, config: OutcomeTrainingConfig
    ) -> OutcomeFitResult: ...

    def load(self, directory: Path) -> OutcomeScorer: ...


def load_outcome_method(model: str) -> OutcomeMethod:
    if model not in _METHOD_MODULES:
        raise InputError(
            f'There is no model "{model}".{format_suggestion(model, _METHOD_MODULES)} Choose from '
            f"{', '.join(_METHOD_MODULES)}."
        )
    with require_extra("transformers"):
        method: OutcomeMethod = import_module(f"clinie.outcomes.{_METHOD_MODULES[model]}")
    return method


class PlattCalibration(msgspec.Struct):
    slope: float
    bias: float
    threshold: float
    merit: float
    """Held-out PR-AUC within the training patients. The field name is a stored key."""

    @classmethod
    def from_fit_result(cls, fit_result: OutcomeFitResult) -> PlattCalibration:
        """Fit Platt scaling. The threshold is half the best F1, which is optimal for calibrated probabilities."""
        from sklearn.linear_model import LogisticRegression

        scores, targets = fit_result.held_out_scores, fit_result.targets
        mean, standard_deviation = float(scores.mean()), float(scores.std()) or 1.0
        regression = LogisticRegression().fit((scores[:, None] - mean) / standard_deviation, targets)
        slope, bias = float(regression.coef_[0, 0]) / standard_deviation, float(regression.intercept_[0])
        if slope <= 0:  # Worse than random: predict the base rate, but preserve the ranking.
            slope, bias = 1e-3 / standard_deviation, float(np.log(targets.mean() / (1 - targets.mean())))
        threshold = compute_best_f1(np.asarray(scores, float), targets, int(targets.sum())) / 2
        return cls(slope, bias - slope * mean, threshold, compute_pr_auc(targets, scores).value or 0)

    def to_probabilities(self, scores: FloatArray) -> FloatArray:
        return np.asarray(expit(np.clip(self.slope * scores + self.bias, -30, 30)))


def assign_stratified_folds(targets: BoolArray, fold_count: int, seed: int) -> Int64Array:
    """Return each patient's fold index, stratified by `targets`."""
    shuffled = np.random.RandomState(seed).permutation(len(targets))
    return np.asarray(np.argsort(shuffled[np.argsort(~targets[shuffled], kind="stable")]) % fold_count)


def save_arrays(directory: Path, arrays: Mapping[str, Any]) -> None:
    np.savez_compressed(directory / "arrays.npz", allow_pickle=False, **arrays)


def load_arrays(directory: Path) -> dict[str, AnyArray]:
    with np.load(directory / "arrays.npz", allow_pickle=False) as arrays:
        return dict(arrays)
