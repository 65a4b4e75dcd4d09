"""The published randomized hyperparameter search over logistic regression, linear SVM and random forest."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clinie.common.executors import map_ordered
from clinie.learning.evaluation.metrics import BoolArray, FloatArray, compute_pr_auc
from clinie.learning.logistic import create_logistic_regression
from clinie.learning.serialization import SerializedEstimator
from clinie.outcomes.feature_selection import TermWeighting, apply_weighting

TERM_COUNTS = (100, 250, 500, 750, 1000, 1500, 2500)
WEIGHTINGS: tuple[TermWeighting, ...] = ("counts", "tf-idf")
_CLASS_WEIGHTS = (None, "balanced", 2, 5, 10, 20)
_MIN_PARALLEL_COST = 5e6


class HyperparameterCandidate(NamedTuple):
    model: str
    weighting: TermWeighting
    term_count: int
    class_weight: str | int | None
    inverse_regularization: float
    uses_l1: bool
    tree_count: int
    max_depth: int
    seed: int

    def create_estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.svm import LinearSVC

        class_weight = {False: 1, True: self.class_weight} if isinstance(self.class_weight, int) else self.class_weight
        shared_arguments = {"class_weight": class_weight, "random_state": self.seed}
        if self.model == "rf":
            return RandomForestClassifier(self.tree_count, max_depth=self.max_depth, **shared_arguments)
        if self.model == "svm":
            return LinearSVC(C=self.inverse_regularization, dual=False, **shared_arguments)
        return create_logistic_regression(
            self.inverse_regularization, use_l1=self.uses_l1, tol=1e-3, **shared_arguments
        )

    def fit(self, features: FloatArray, targets: BoolArray) -> SerializedEstimator:
        from sklearn.exceptions import ConvergenceWarning

        # Non-convergence is harmless: the candidate gets a low score.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return SerializedEstimator.from_estimator(
                self.create_estimator().fit(features if self.model == "rf" else sparse.csr_matrix(features), targets)
            )


def sample_candidates(model: str, candidate_count: int, seed: int) -> list[HyperparameterCandidate]:
    rng = np.random.RandomState(seed)
    return [
        HyperparameterCandidate(
            model,
            WEIGHTINGS[rng.randint(2)],
            TERM_COUNTS[rng.randint(len(TERM_COUNTS))],
            _CLASS_WEIGHTS[rng.randint(len(_CLASS_WEIGHTS))],
            max(1e-3, rng.uniform(0, 4)),
            bool(rng.randint(2)),
            int(rng.randint(100, 2001)),
            int(rng.randint(1, 51)),
            seed,
        )
        for _ in range(candidate_count)
    ]


class RandomSearchFold(NamedTuple):
    """Term counts with columns in rank order, so that each candidate slices its first `term_count` columns."""

    matrices: Mapping[TermWeighting, tuple[FloatArray, FloatArray]]
    """For each weighting, the counts of all patients and the idf of each term."""
    training_mask: BoolArray
    targets: BoolArray


def select_best_candidate(
    folds: Sequence[RandomSearchFold], candidates: Sequence[HyperparameterCandidate], jobs: int | None
) -> tuple[HyperparameterCandidate, FloatArray]:
    """Return the candidate with the best mean PR-AUC, and its held-out scores."""
    cost = len(candidates) * len(folds[0].targets) * (5000 if candidates[0].model == "rf" else 100)
    results = list(
        map_ordered(_score_candidates, [(fold, candidates) for fold in folds], jobs if cost > _MIN_PARALLEL_COST else 0)
    )
    pr_auc_sums = [
        sum(
            compute_pr_auc(fold.targets[~fold.training_mask], scores[candidate_index]).value or 0
            for fold, scores in zip(folds, results, strict=True)
        )
        for candidate_index in range(len(candidates))
    ]
    best_index, held_out = int(np.argmax(pr_auc_sums)), np.zeros(len(folds[0].targets))
    for fold, scores in zip(folds, results, strict=True):
        held_out[~fold.training_mask] = scores[best_index]
    return candidates[best_index], held_out


def _score_candidates(task: tuple[RandomSearchFold, Sequence[HyperparameterCandidate]]) -> list[FloatArray]:
    (matrices, training_mask, targets), candidates = task
    scores: list[FloatArray] = []
    for candidate in candidates:
        counts, idf = matrices[candidate.weighting]
        features = apply_weighting(counts[:, : candidate.term_count], candidate.weighting, idf[: candidate.term_count])
        scores.append(
            candidate.fit(features[training_mask], targets[training_mask]).compute_scores(features[~training_mask])
        )
    return scores
