from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_message, print_rows, to_single_line, track_progress

_MAX_MERGES_SHOWN = 15


@register_command("labels import", "clinie labels import labels.xlsx")
def import_sheet(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="record_id, category and label; or a column a label.")],
    replace: Annotated[bool, typer.Option("--replace", help="Drop every sheet imported before.")] = False,
    project: ProjectOption = None,
) -> None:
    """Read a label sheet.

    A listed record is negative for the sheet's other labels, and a record that is not listed is unlabelled. Where two
    sheets disagree, the later one counts.
    """
    from clinie.common.messages import format_count, format_truncated_list
    from clinie.labels.project_labels import import_labels

    with open_selected_project(project) as study:
        report = import_labels(study, file, replace=replace)
    positive_count = sum(len(label.positives) for label in report.labels)
    print_message(
        f"{file.name}: {format_count(len(report.labels), 'label')} of {format_count(report.record_count, 'record')}, "
        f"{format_count(positive_count, 'positive')}."
    )
    if report.ignored_columns:
        print_message(
            to_single_line(f"Not taken as labels: the columns {format_truncated_list(report.ignored_columns, 20)}.")
        )
    merged = [label for label in report.labels if label.spellings]
    for label in merged[:_MAX_MERGES_SHOWN]:
        print_message(to_single_line(f"Merged into {label.key}: {'; '.join(label.spellings)}"))
    if merged:
        print_message("`clinie labels list` shows every merge; `clinie labels unmerge SPELLING` undoes one.")


@register_command("labels list", "clinie labels list --format csv")
def list_labels(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """Count each label's records."""
    from clinie.labels.project_labels import build_label_rows

    with open_selected_project(project) as study:
        print_rows(build_label_rows(study), ["category", "label", "positives", "negatives", "merged"], form)


@register_command("labels unmerge", 'clinie labels unmerge "Risperdal Consta"')
def unmerge_spellings(
    spellings: Annotated[list[str], typer.Argument(metavar="SPELLING...", help="As the sheet spelled it.")],
    undo: Annotated[bool, typer.Option("--undo", help="Let it merge again.")] = False,
    project: ProjectOption = None,
) -> None:
    """Keep a spelling as a label of its own."""
    from clinie.labels.project_labels import set_unmerged

    with open_selected_project(project) as study:
        set_unmerged(study, spellings, unmerged=not undo)
    print_message("Done. Run `clinie train` to bring the models up to date.")


@register_command("labels check", "clinie labels check")
def check_label_conflicts(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """List labels that the text disagrees with.

    A problem is `contradicted` (labelled, but only denied or the like), `unsupported` (labelled, but never mentioned)
    or `unlabelled` (affirmed in the text of a record that is labelled negative).
    """
    from clinie.query.label_conflicts import CONFLICT_COLUMNS, check_labels
    from clinie.search.session import open_search_session

    with open_selected_project(project) as study, open_search_session(study, track_progress) as searcher:
        print_rows(check_labels(study, searcher, track_progress), CONFLICT_COLUMNS, form)
