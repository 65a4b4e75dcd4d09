"""The default outcome model: linear models of concepts and of words, stacked on their held-out scores."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit

from clinie.learning.evaluation.metrics import BoolArray, FloatArray
from clinie.learning.logistic import create_logistic_regression
from clinie.learning.serialization import SerializedEstimator
from clinie.outcomes.feature_selection import TermSelector, TermWeighting
from clinie.outcomes.models import (
    INNER_FOLD_COUNT,
    OutcomeAttributions,
    OutcomeFitResult,
    OutcomeTrainingConfig,
    assign_stratified_folds,
    load_arrays,
    save_arrays,
)
from clinie.outcomes.notes import Int64Array
from clinie.outcomes.windows import ObservationWindow, PatientFeatureMatrix


class _BaseModelSpec(NamedTuple):
    feature_set: str
    weighting: TermWeighting
    max_terms: int
    uses_l1: bool
    """True for L1 regularization (a few strong terms), False for L2 (many weak terms)."""
    inverse_regularization: float


_BASE_MODEL_SPECS = (
    _BaseModelSpec("concepts", "damped", 200, True, 0.7),
    _BaseModelSpec("concepts", "damped", 300, False, 0.05),
    _BaseModelSpec("recent_words", "damped", 300, True, 0.5),
    _BaseModelSpec("words", "damped", 100, True, 0.3),
    _BaseModelSpec("words", "tf-idf", 1000, False, 2.0),
)
_L2_PENALTY = 1.0


@dataclass
class StackedOutcomeModel:
    base_models: list[tuple[TermSelector, SerializedEstimator]]
    weights: FloatArray

    def compute_scores(self, window: ObservationWindow, rows: Int64Array) -> FloatArray:
        base_scores = [
            model.compute_scores(selector.transform(_get_features(window, spec), rows))
            for spec, (selector, model) in self._get_specs_and_models()
        ]
        return np.asarray(self.weights @ np.array(base_scores))

    def compute_attributions(self, window: ObservationWindow, row: int) -> OutcomeAttributions:
        totals_by_is_concept: dict[bool, dict[str, float]] = {True: {}, False: {}}
        for weight, (spec, (selector, model)) in zip(self.weights, self._get_specs_and_models(), strict=True):
            contributions = (
                weight * selector.transform(_get_features(window, spec), np.array([row]))[0] * model.arrays["weights"]
            )
            totals = totals_by_is_concept[spec.feature_set == "concepts"]
            for column in np.flatnonzero(contributions):
                name = selector.names[column].rsplit(": ", 1)[0]
                totals[name] = totals.get(name, 0) + float(contributions[column])
        return OutcomeAttributions(totals_by_is_concept[False], totals_by_is_concept[True], {})

    def _get_specs_and_models(self) -> list[tuple[_BaseModelSpec, tuple[TermSelector, SerializedEstimator]]]:
        return list(zip(_BASE_MODEL_SPECS, self.base_models, strict=True))

    def save(self, directory: Path) -> None:
        arrays = {"shares": self.weights}
        for index, (selector, model) in enumerate(self.base_models):
            arrays |= selector.to_prefixed_arrays(str(index)) | model.to_prefixed_arrays(str(index))
        save_arrays(directory, arrays)


def load(directory: Path) -> StackedOutcomeModel:
    arrays, names = load_arrays(directory), map(str, range(len(_BASE_MODEL_SPECS)))
    return StackedOutcomeModel(
        [
            (TermSelector.from_prefixed_arrays(arrays, name), SerializedEstimator.from_prefixed_arrays(arrays, name))
            for name in names
        ],
        arrays["shares"],
    )


def fit(
    window: ObservationWindow, rows: Int64Array, targets: BoolArray, config: OutcomeTrainingConfig
) -> OutcomeFitResult:
    folds = assign_stratified_folds(targets, INNER_FOLD_COUNT, config.seed)
    held_out = np.zeros((len(_BASE_MODEL_SPECS), len(rows)))
    for index, spec in enumerate(_BASE_MODEL_SPECS):
        features = _get_features(window, spec)
        for training_mask in (folds != fold for fold in range(INNER_FOLD_COUNT)):
            selector, model = _fit_base_model(features, spec, rows[training_mask], targets[training_mask])
            held_out[index, ~training_mask] = model.compute_scores(selector.transform(features, rows[~training_mask]))
    weights = _fit_stacking_weights(held_out, targets)
    base_models = [_fit_base_model(_get_features(window, spec), spec, rows, targets) for spec in _BASE_MODEL_SPECS]
    return OutcomeFitResult(StackedOutcomeModel(base_models, weights), weights @ held_out, targets)


def _get_features(window: ObservationWindow, spec: _BaseModelSpec) -> PatientFeatureMatrix:
    features: PatientFeatureMatrix = getattr(window, spec.feature_set)
    return features


def _fit_base_model(
    features: PatientFeatureMatrix, spec: _BaseModelSpec, rows: Int64Array, targets: BoolArray
) -> tuple[TermSelector, SerializedEstimator]:
    selector = TermSelector.fit(features, rows, targets, spec.weighting, spec.max_terms)
    model = create_logistic_regression(spec.inverse_regularization, use_l1=spec.uses_l1)
    return selector, SerializedEstimator.from_estimator(
        model.fit(sparse.csr_matrix(selector.transform(features, rows)), targets)
    )


def _fit_stacking_weights(held_out: FloatArray, targets: BoolArray) -> FloatArray:
    """Fit logistic stacking weights. Each is at least 0.01, so that the scores always give a ranking."""
    design_matrix = np.c_[held_out.T - held_out.mean(axis=1), np.ones(len(targets))]

    def compute_loss(weights: FloatArray) -> tuple[float, FloatArray]:
        log_odds, penalized_weights = design_matrix @ weights, np.r_[weights[:-1], 0]
        value = (
            np.logaddexp(0, log_odds).sum() - log_odds @ targets + _L2_PENALTY * penalized_weights @ penalized_weights
        )
        return float(value), design_matrix.T @ (expit(log_odds) - targets) + 2 * _L2_PENALTY * penalized_weights

    bounds = [(0.01, None)] * len(held_out) + [(None, None)]
    return np.asarray(minimize(compute_loss, np.full(len(bounds), 0.1), jac=True, bounds=bounds).x[:-1])
