"""Evaluate models against labels (`clinie evaluate`)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.common.messages import format_count, format_truncated_list
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import Label, LabelKey, build_merged_labels, get_labelled_records
from clinie.labels.label_names import select_labels
from clinie.labels.project_labels import load_project_labels, read_sheet
from clinie.learning.corpus import Corpus
from clinie.learning.evaluation import splits
from clinie.learning.evaluation.baselines import EXACT_MATCH, predict_exact_match, read_external_predictions
from clinie.learning.evaluation.experiment import EvaluationExperiment
from clinie.learning.evaluation.metrics import METRIC_NAMES, ClassificationMetrics
from clinie.learning.evaluation.splits import EvaluationSplit, match_labels
from clinie.learning.methods import Plan, load_method
from clinie.storage.label_store import LabelStore

EVALUATE_COLUMNS = [
    *("model", "category", "label", "positives", *METRIC_NAMES, "tp", "fp", "fn", "tn"),
    *(f"{measure}_{end}" for measure in METRIC_NAMES for end in ("low", "high")),
    *("mean_ppv", "mean_accuracy"),
]
_MAX_REPORTED_ERRORS = 300
_METRIC_HEADINGS = ["Positives", "PPV", "Recall", "F1", "Accuracy", "PR-AUC"]


@dataclass(frozen=True)
class EvaluationProtocol:
    folds: int = 5
    test_sheet: Path | None = None
    is_published: bool = False
    seed: int = 0


@dataclass
class EvaluationResult:
    trial: EvaluationExperiment
    labels: list[Label]
    """The labels as imported; `trial.labels` holds them as tested."""
    method: str
    notes: list[str] = field(default_factory=list)

    def iter_category_metrics(
        self,
    ) -> Iterator[tuple[str, str, ClassificationMetrics, tuple[float | None, float | None]]]:
        for category, label_indices in self.trial.group_rows_by_category().items():
            for system in self.trial.systems:
                yield (
                    system.name,
                    category,
                    self.trial.compute_metrics(system, label_indices),
                    self.trial.compute_macro_averages(system, label_indices),
                )

    def iter_label_metrics(self) -> Iterator[tuple[str, LabelKey, ClassificationMetrics]]:
        labels = self.trial.labels
        for label_index in sorted(
            range(len(labels)), key=lambda label_index: (-len(labels[label_index].positives), labels[label_index].key)
        ):
            for system in self.trial.systems:
                yield system.name, labels[label_index].key, self.trial.compute_metrics(system, [label_index])

    def iter_rows(self, *, per_label: bool) -> Iterator[dict[str, object]]:
        """Yield metrics pooled by category and overall, then for each label if `per_label`."""
        for name, category, metrics, (ppv, accuracy) in self.iter_category_metrics():
            yield _build_row(name, LabelKey(category, ""), metrics) | {"mean_ppv": ppv, "mean_accuracy": accuracy}
        for name, key, metrics in self.iter_label_metrics() if per_label else ():
            yield _build_row(name, key, metrics) | {"mean_ppv": None, "mean_accuracy": None}


def _build_row(model: str, key: LabelKey, metrics: ClassificationMetrics) -> dict[str, object]:
    label_fields = {"model": model, "category": key.category, "label": key.name, "positives": metrics.tp + metrics.fn}
    return label_fields | metrics.to_row()


def evaluate_models(
    corpus: Corpus,
    plans: Mapping[str, Plan],
    protocol: EvaluationProtocol,
    names: Sequence[str] = (),
    answer_paths: Sequence[Path] = (),
    progress: ProgressReporter = ignore_progress,
) -> EvaluationResult:
    """Train and test each of `plans`. Stored models saw every labelled record, so are neither used nor changed."""
    catalog = corpus.searcher.catalog
    if not (labels := load_project_labels(corpus.project, catalog)):
        raise MissingPrerequisiteError("There are no labels to measure against", "labels import FILE")
    for plan in plans.values():
        load_method(plan.model)
    spellings = {label.key: label.spellings for label in labels}
    keys = set(select_labels(names, spellings, catalog, "`clinie labels list` lists them."))
    targets, splits, method, notes = _prepare_splits(corpus, [label for label in labels if label.key in keys], protocol)
    evaluation = EvaluationResult(trial := EvaluationExperiment(corpus, targets, splits), labels, method, notes)
    external_answers = {path: read_external_predictions(corpus, path, trial.labels) for path in answer_paths}
    corpus.set_expected_records(get_labelled_records(labels[:1]).union(trial.study_codes), len(labels))
    for name, plan in plans.items():
        trial.add_model(name, plan, labels, progress)
    trial.add_baseline(EXACT_MATCH, predict_exact_match(corpus, [label.key for label in trial.labels]))
    for path, (predictions, unknown_names) in external_answers.items():
        trial.add_baseline(path.stem, predictions)
        if unknown_names and not names:
            notes.append(
                f"{format_count(len(unknown_names), 'name')} in {path.stem} matched no label, and did not count."
            )
    return evaluation


def _prepare_splits(
    corpus: Corpus, labels: list[Label], protocol: EvaluationProtocol
) -> tuple[list[Label], list[EvaluationSplit], str, list[str]]:
    """Return the target labels, the splits, a description of the protocol, and notes."""
    is_biased = any(label.actively_sampled for label in labels)
    notes = ["Records that the review queue chose were trained on, but never tested on."] if is_biased else []
    if protocol.is_published:
        method = f"Each label on its own {splits.PUBLISHED_TEST_RECORDS} records, its first positive among them"
        return labels, splits.make_published_splits(corpus, labels, protocol.seed), method, notes
    if not protocol.test_sheet:
        fold_splits = splits.make_cross_validation_splits(corpus, labels, protocol.folds, protocol.seed)
        return labels, fold_splits, f"{protocol.folds}-fold cross-validation by record", notes
    catalog, stored = corpus.searcher.catalog, LabelStore(corpus.project).read()
    sheet, _ = read_sheet(corpus.project, catalog, protocol.test_sheet)
    test_codes = frozenset(sheet.records)
    stored.sheets, stored.merge_exclusions = [sheet], [spelling.label for spelling in sheet.variants]
    test_labels = build_merged_labels(stored, catalog, test_codes)
    matched = match_labels(labels, [label.key for label in test_labels], catalog)
    # A long-format sheet lists only positives, so a label absent from it is negative for every record.
    targets = {
        label.key: Label(label.key, frozenset(), test_codes, label.spellings) for label in labels if sheet.is_complete
    }
    for label in test_labels:
        for key in matched[label.key]:
            previous_positives = targets[key].positives if key in targets else frozenset()
            targets[key] = Label(key, previous_positives | label.positives, label.labelled)
    if not any(matched.values()):
        raise InputError(f"{protocol.test_sheet} has none of the labels that are being measured. Check their spelling.")
    if unmatched_names := sorted({label.key.name for label in test_labels if not matched[label.key]}):
        notes.append(f"The test sheet's other labels were left out: {format_truncated_list(unmatched_names)}.")
    return (list(targets.values()), [EvaluationSplit(test_codes, list(targets))], "A separate test sheet", notes)


def write_evaluation_report(evaluation: EvaluationResult, path: Path) -> None:
    from clinie.learning.evaluation.report import ReportTable, write_report
    from clinie.learning.evaluation.study_plots import build_study_plots

    trial = evaluation.trial
    category_rows = (
        [category, name, metrics.tp + metrics.fn, *metrics[4:]]
        for name, category, metrics, _ in evaluation.iter_category_metrics()
    )
    label_rows = (
        [key, name, metrics.tp + metrics.fn, *metrics[4:]] for name, key, metrics in evaluation.iter_label_metrics()
    )
    note = "Pooled over labels. The small figures are 95% intervals."
    tables = [
        ReportTable("By category", note, ["Category", "Model", *_METRIC_HEADINGS], category_rows),
        ReportTable(
            "By label",
            "The commonest first.",
            ["Label", "Model", *_METRIC_HEADINGS],
            label_rows,
            len(trial.labels) > 25,
        ),
    ]
    for system_index, system in enumerate(system for system in trial.systems if system.name != EXACT_MATCH):
        errors = list(trial.iter_errors(system))
        for error_type, is_false_negative in ("Missed", True), ("Wrongly called", False):
            matching_errors = [error for error in errors if error[2] is is_false_negative]
            rows = [
                [key, study_code, f"{probability:.2f}", text or None]
                for key, study_code, _, probability, text in islice(matching_errors, _MAX_REPORTED_ERRORS)
            ]
            note = f"The surest errors first, at most {_MAX_REPORTED_ERRORS}. Some may be errors of the label sheet."
            header = ["Label", "Record", "Probability", "Best sentence"]
            tables.append(
                ReportTable(
                    f"{error_type} by {system.name}: {len(matching_errors):,}",
                    note,
                    header,
                    rows,
                    system_index > 0 or len(matching_errors) > 25,
                )
            )
    size_summary = f"{format_count(len(trial.labels), 'label')}, {format_count(len(trial.study_codes), 'record')}"
    write_report(
        path,
        "Evaluation",
        [f"{evaluation.method}; {size_summary}.", *evaluation.notes],
        tables,
        build_study_plots(trial, evaluation.labels),
    )
