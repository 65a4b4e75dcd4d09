"""Predictions of each evaluated system on the held-out records, as matrices of shape (labels, records)."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import Label, LabelKey
from clinie.learning.corpus import Corpus
from clinie.learning.evaluation.baselines import BaselinePredictions
from clinie.learning.evaluation.metrics import BoolArray, ClassificationMetrics, compute_metrics
from clinie.learning.evaluation.splits import EvaluationSplit, exclude_records
from clinie.learning.methods import Plan, Scores, load_method
from clinie.learning.thresholds import select_thresholds

ALL_CATEGORIES = "all"


@dataclass
class SystemPredictions:
    name: str
    predictions: BoolArray
    probabilities: NDArray[np.float32]
    error_sentences: dict[tuple[int, int], str] = field(default_factory=dict)
    """The evidence sentence of each error, keyed by (row, column)."""
    supplemented: dict[LabelKey, int] = field(default_factory=dict)
    has_probabilities: bool = True


class EvaluationExperiment:
    def __init__(self, corpus: Corpus, labels: Sequence[Label], splits: Sequence[EvaluationSplit]) -> None:
        self.corpus, self._splits = corpus, splits
        keys = {key for split in splits for key in split.keys}
        self.labels = [label for label in labels if label.key in keys]
        self.study_codes = corpus.sort_study_codes({study_code for split in splits for study_code in split.held_out})
        self._row_by_key = {label.key: row for row, label in enumerate(self.labels)}
        self._column_by_code = {study_code: column for column, study_code in enumerate(self.study_codes)}
        self.targets, self.test_mask = self._make_empty_matrix(), self._make_empty_matrix()
        for split in splits:
            self.test_mask[np.ix_([self._row_by_key[key] for key in split.keys], self._get_columns(split.held_out))] = (
                True
            )
        labelled_masks: dict[int, BoolArray] = {}
        for row, label in enumerate(self.labels):
            if id(label.labelled) not in labelled_masks:
                labelled_masks[id(label.labelled)] = np.array(
                    [study_code in label.labelled for study_code in self.study_codes]
                )
            self.targets[row, self._get_columns(label.positives)] = True
            self.test_mask[row] &= labelled_masks[id(label.labelled)]
            self.test_mask[row, self._get_columns(label.actively_sampled)] = False
        self.systems: list[SystemPredictions] = []

    def _make_empty_matrix(self) -> BoolArray:
        return np.zeros((len(self.labels), len(self.study_codes)), bool)

    def _get_columns(self, study_codes: Set[str]) -> list[int]:
        return [self._column_by_code[study_code] for study_code in study_codes if study_code in self._column_by_code]

    def add_model(
        self, name: str, plan: Plan, labels: Sequence[Label], progress: ProgressReporter = ignore_progress
    ) -> None:
        """Evaluate `plan`. The model and its thresholds are refitted per split on `labels` minus held-out records."""
        system = SystemPredictions(name, self._make_empty_matrix(), self._make_empty_matrix().astype(np.float32))
        method = load_method(plan.model)
        for split in progress(self._splits, f"Testing {name}", len(self._splits)):
            training_labels = {label.key: label for label in exclude_records(labels, split.held_out)}
            keys = set(split.keys)
            target_labels = [training_labels[key] for key in split.keys]
            auxiliary_labels = [training_labels[key] for key in training_labels if key not in keys]
            fitted = method.fit(self.corpus, target_labels, auxiliary_labels, plan, ignore_progress)
            thresholds, _ = select_thresholds(fitted, target_labels, plan.recall)
            system.supplemented |= fitted.supplemented
            for study_codes in self.corpus.split_into_batches(split.held_out, len(labels)):
                self._store_scores(
                    system, fitted.model.score(self.corpus, split.keys, study_codes, ignore_progress), thresholds
                )
        self.systems.append(system)

    def _store_scores(self, system: SystemPredictions, scores: Scores, thresholds: Mapping[LabelKey, float]) -> None:
        for key, label_scores in scores.items():
            for study_code, (probability, evidence) in label_scores.items():
                cell = self._row_by_key[key], self._column_by_code[study_code]
                system.probabilities[cell], system.predictions[cell] = probability, probability >= thresholds[key]
                if evidence and system.predictions[cell] != self.targets[cell]:
                    system.error_sentences[cell] = " ".join(evidence.mention.sentence.text.split())

    def add_baseline(self, name: str, predictions: BaselinePredictions) -> None:
        system = SystemPredictions(name, self._make_empty_matrix(), self._make_empty_matrix().astype(np.float32))
        for key, row in self._row_by_key.items():
            for study_code, (is_positive, probability) in predictions[key].items():
                if (column := self._column_by_code.get(study_code)) is not None:
                    system.predictions[row, column], system.probabilities[row, column] = is_positive, probability
        system.has_probabilities = not np.array_equal(system.probabilities, system.predictions)
        self.systems.append(system)

    def group_rows_by_category(self) -> Mapping[str, list[int]]:
        """Return the row indexes of each category, and all rows under `ALL_CATEGORIES`."""
        rows_by_category: dict[str, list[int]] = {}
        for row, label in enumerate(self.labels):
            rows_by_category.setdefault(label.key.category or "none", []).append(row)
        return (rows_by_category if len(rows_by_category) > 1 else {}) | {ALL_CATEGORIES: list(range(len(self.labels)))}

    def compute_metrics(self, system: SystemPredictions, rows: Sequence[int]) -> ClassificationMetrics:
        return compute_metrics(
            self.targets[rows], system.predictions[rows], system.probabilities[rows], self.test_mask[rows]
        )

    def compute_macro_averages(
        self, system: SystemPredictions, rows: Sequence[int]
    ) -> tuple[float | None, float | None]:
        """Return PPV and accuracy as published: macro-averaged over the labels for which each is defined."""
        test_mask, predictions = self.test_mask[rows], system.predictions[rows] & self.test_mask[rows]
        is_correct = (system.predictions[rows] == self.targets[rows]) & test_mask
        means = []
        for numerator, denominator in (
            ((is_correct & predictions).sum(1), predictions.sum(1)),
            (is_correct.sum(1), test_mask.sum(1)),
        ):
            means.append(
                round(float(np.mean(numerator[denominator > 0] / denominator[denominator > 0])), 4)
                if denominator.any()
                else None
            )
        return means[0], means[1]

    def iter_errors(self, system: SystemPredictions) -> Iterator[tuple[LabelKey, str, bool, float, str]]:
        """Yield (label, study code, target, probability, sentence) for each error, most confident first."""
        rows, columns = np.nonzero(self.test_mask & (system.predictions != self.targets))
        absolute_errors = np.abs(system.probabilities[rows, columns] - self.targets[rows, columns])
        for index in np.argsort(-absolute_errors, kind="stable"):
            cell = int(rows[index]), int(columns[index])
            details = bool(self.targets[cell]), float(system.probabilities[cell]), system.error_sentences.get(cell, "")
            yield self.labels[cell[0]].key, self.study_codes[cell[1]], *details
