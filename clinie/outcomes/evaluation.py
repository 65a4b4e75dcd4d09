"""Fitting and evaluation for each prediction horizon and history length."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clinie.common.errors import InputError
from clinie.learning.evaluation.metrics import BoolArray, FloatArray
from clinie.outcomes.cohort import MIN_CLASS_SIZE, OutcomeCohort
from clinie.outcomes.models import (
    OutcomeScorer,
    OutcomeTrainingConfig,
    PlattCalibration,
    assign_stratified_folds,
    load_outcome_method,
)
from clinie.outcomes.notes import Int64Array, PatientNotes
from clinie.outcomes.windows import ObservationWindow, has_enough_text

HORIZONS = (0, 3, 7, 10, 14, 30, 60, 90, 180)
HISTORIES: dict[str, tuple[int | None, ...]] = {"all": (None,), "month": (30,), "auto": (None, 365, 90, 30, 7)}
"""Candidate window lengths in days for each history name; None is the full history."""
_TRAINING_FRACTION = 0.7
_MIN_TRAINING_CLASS_SIZE = 5


class CalibratedOutcomeModel(NamedTuple):
    scorer: OutcomeScorer
    calibration: PlattCalibration
    history_days: int | None


class HorizonEvaluation(NamedTuple):
    horizon: int
    history: str
    model: str
    members: Int64Array
    """Indexes into the cohort."""
    targets: BoolArray
    probabilities: FloatArray
    predictions: BoolArray
    history_days: list[int | None]
    """The window length selected in each fold."""


@dataclass(frozen=True)
class OutcomeSplitStrategy:
    by_time: bool = False
    fold_count: int = 5
    """1 means a single 70/30 split."""

    @property
    def description(self) -> str:
        if self.by_time:
            return "Tested on the latest 30%."
        return f"{self.fold_count} folds by patient." if self.fold_count > 1 else "One split of 70 to 30."


class HorizonDataset:
    """The patients with enough text `days` before their index date. Later notes are inaccessible."""

    def __init__(self, notes: PatientNotes, cohort: OutcomeCohort, days: int, include_same_day: bool) -> None:
        cutoffs = cohort.index_days - (days or int(not include_same_day))
        self.days, self.members = days, np.flatnonzero(has_enough_text(notes, cohort.patients, cutoffs))
        self.targets, self._real_days = cohort.is_case[self.members], cohort.real_days[self.members]
        self._notes, self._patients, self._cutoffs = notes, cohort.patients[self.members], cutoffs[self.members]
        self._windows: dict[int | None, ObservationWindow] = {}

    @property
    def has_enough_patients(self) -> bool:
        return bool(min(self.targets.sum(), (~self.targets).sum()) >= MIN_CLASS_SIZE)

    def get_window(self, days: int | None) -> ObservationWindow:
        if days not in self._windows:
            self._windows[days] = ObservationWindow(self._notes, self._patients, self._cutoffs, days)
        return self._windows[days]

    def fit(self, history: str, config: OutcomeTrainingConfig, rows: Int64Array) -> CalibratedOutcomeModel:
        """Fit each window length of `history` on `rows`, and return the model with the best inner PR-AUC."""

        def iter_calibrated_models() -> Iterator[CalibratedOutcomeModel]:
            for days in HISTORIES[history]:
                fit_result = load_outcome_method(config.model).fit(
                    self.get_window(days), rows, self.targets[rows], config
                )
                yield CalibratedOutcomeModel(fit_result.scorer, PlattCalibration.from_fit_result(fit_result), days)

        return max(iter_calibrated_models(), key=lambda calibrated_model: calibrated_model.calibration.merit)

    def evaluate(
        self, history: str, config: OutcomeTrainingConfig, split_strategy: OutcomeSplitStrategy
    ) -> HorizonEvaluation:
        test_rows, probabilities, predictions, history_days = [], [], [], []
        for is_held_out in self._make_test_masks(split_strategy, config.seed):
            calibrated_model = self.fit(history, config, np.flatnonzero(~is_held_out))
            rows = np.flatnonzero(is_held_out)
            test_rows.append(rows)
            probabilities.append(
                calibrated_model.calibration.to_probabilities(
                    calibrated_model.scorer.compute_scores(self.get_window(calibrated_model.history_days), rows)
                )
            )
            predictions.append(probabilities[-1] >= calibrated_model.calibration.threshold)
            history_days.append(calibrated_model.history_days)
        rows = np.concatenate(test_rows)
        result_arrays = self.targets[rows], np.concatenate(probabilities), np.concatenate(predictions)
        return HorizonEvaluation(self.days, history, config.model, self.members[rows], *result_arrays, history_days)

    def _make_test_masks(self, split_strategy: OutcomeSplitStrategy, seed: int) -> Sequence[BoolArray]:
        if split_strategy.by_time:
            is_late = self._real_days > np.quantile(self._real_days, _TRAINING_FRACTION)
            split_targets = [self.targets[subset] for subset in (is_late, ~is_late)]
            if any(
                min(subset.sum(), (~subset).sum()) < min_count
                for subset, min_count in zip(split_targets, (1, _MIN_TRAINING_CLASS_SIZE), strict=True)
            ):
                raise InputError(
                    "A split by time leaves too few cases or controls in the training or test set. Use --split patient."
                )
            return [is_late]
        if split_strategy.fold_count == 1:
            return [np.isin(assign_stratified_folds(self.targets, 10, seed), (0, 3, 6))]
        folds = assign_stratified_folds(self.targets, split_strategy.fold_count, seed)
        return [folds == fold for fold in np.unique(folds)]
