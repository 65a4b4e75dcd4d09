"""Stage summaries printed by `clean`, `train` and `run`."""

from typing import TYPE_CHECKING

from clinie.cli.output import print_message, to_single_line
from clinie.common.messages import format_count, format_truncated_list

if TYPE_CHECKING:
    from clinie.cleaning.stage import CleanReport
    from clinie.learning.training import TrainingReport

_MAX_DESCRIBED_LABELS = 10


def print_cleaning_report(report: CleanReport) -> None:
    if report.cleaned_count:
        changes = (
            f"{format_count(report.masked_count, 'identifier')} masked, "
            f"{format_count(report.corrected_count, 'word')} corrected"
        )
        unchanged_summary = f" {report.unchanged_count:,} had not changed." if report.unchanged_count else ""
        print_message(f"Cleaned {format_count(report.cleaned_count, 'record')}: {changes}.{unchanged_summary}")
    else:
        print_message(f"{format_count(report.unchanged_count, 'record')}: nothing new to clean.")
    if report.removed_count:
        print_message(f"Removed {format_count(report.removed_count, 'record')} whose documents had gone.")


def print_training_report(report: TrainingReport) -> None:
    labels, recall = report.labels, report.plan.recall
    if len(labels) <= _MAX_DESCRIBED_LABELS:
        for label in labels:
            name = f"{label.name} ({label.category})" if label.category else label.name
            print_message(
                to_single_line(
                    f"Trained {name}. It rests on: {label.basis or format_count(label.positives, 'positive')}."
                )
            )
    else:
        rare_count = sum(label.positives <= 1 for label in labels)
        records = format_count(max(label.labelled for label in labels), "record")
        print_message(
            f"Trained {len(labels):,} labels on {records}; {rare_count:,} have at most one positive (clinie "
            f"models list)."
        )
    if recall is None:
        return
    if len(report.unmet_recall) > _MAX_DESCRIBED_LABELS:
        from clinie.learning.thresholds import count_required_positives

        names = format_truncated_list([key.name for key in report.unmet_recall])
        requirement = f"A label needs {count_required_positives(recall)} positives with evidence"
        print_message(
            to_single_line(
                f"Recall of {recall:g} cannot be promised for {names}. {requirement}; theirs are cautious guesses."
            )
        )
    else:
        for key, reason in report.unmet_recall.items():
            print_message(
                to_single_line(
                    f"Recall of {recall:g} cannot be promised for {key}: {reason}. Its threshold is a guess."
                )
            )
    if guaranteed_count := len(labels) - len(report.unmet_recall):
        print_message(
            f"Thresholds of {format_count(guaranteed_count, 'label')} give a recall of {recall:g} on average, "
            f"on records like these."
        )
