"""The published classical pipeline: counts or tf-idf, chi² feature selection, and a randomized model search."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clinie.learning.evaluation.metrics import BoolArray, FloatArray
from clinie.learning.serialization import SerializedEstimator
from clinie.outcomes.feature_selection import TermSelector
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
from clinie.outcomes.random_search import (
    TERM_COUNTS,
    WEIGHTINGS,
    RandomSearchFold,
    sample_candidates,
    select_best_candidate,
)
from clinie.outcomes.windows import ObservationWindow

_MAX_ABLATED_TERMS = 200


@dataclass
class ClassicalOutcomeModel:
    selector: TermSelector
    model: SerializedEstimator

    def compute_scores(self, window: ObservationWindow, rows: Int64Array) -> FloatArray:
        return self.model.compute_scores(self.selector.transform(window.words, rows))

    def compute_attributions(self, window: ObservationWindow, row: int) -> OutcomeAttributions:
        """Return the drop in score when each of the patient's top-ranked terms is removed."""
        features = self.selector.transform(window.words, np.array([row]))
        present_columns = np.flatnonzero(features[0])[:_MAX_ABLATED_TERMS]
        ablated = np.repeat(features, len(present_columns) + 1, axis=0)
        ablated[np.arange(len(present_columns)), present_columns] = 0
        *scores, full_score = self.model.compute_scores(ablated).tolist()
        return OutcomeAttributions(
            {
                self.selector.names[index]: full_score - score
                for index, score in zip(present_columns, scores, strict=True)
            },
            {},
            {},
        )

    def save(self, directory: Path) -> None:
        save_arrays(directory, self.selector.to_prefixed_arrays("terms") | self.model.to_prefixed_arrays("model"))


def load(directory: Path) -> ClassicalOutcomeModel:
    arrays = load_arrays(directory)
    return ClassicalOutcomeModel(
        TermSelector.from_prefixed_arrays(arrays, "terms"), SerializedEstimator.from_prefixed_arrays(arrays, "model")
    )


def fit(
    window: ObservationWindow, rows: Int64Array, targets: BoolArray, config: OutcomeTrainingConfig
) -> OutcomeFitResult:
    """Fit the model. Terms are counted once and ranked once per fold, not once per candidate as in a Pipeline."""
    fold_indexes, folds = assign_stratified_folds(targets, INNER_FOLD_COUNT, config.seed), []
    for training_mask in (fold_indexes != fold for fold in range(INNER_FOLD_COUNT)):
        selectors = {
            weighting: TermSelector.fit(
                window.words, rows[training_mask], targets[training_mask], weighting, max(TERM_COUNTS)
            )
            for weighting in WEIGHTINGS
        }
        matrices = {
            weighting: (window.words.select(rows, fold_selector.names).astype(np.float32), fold_selector.idf)
            for weighting, fold_selector in selectors.items()
        }
        folds.append(RandomSearchFold(matrices, training_mask, targets))
    best_candidate, held_out = select_best_candidate(
        folds, sample_candidates(config.model, config.candidates, config.seed), config.jobs
    )
    selector = TermSelector.fit(window.words, rows, targets, best_candidate.weighting, best_candidate.term_count)
    return OutcomeFitResult(
        ClassicalOutcomeModel(selector, best_candidate.fit(selector.transform(window.words, rows), targets)),
        held_out,
        targets,
    )
