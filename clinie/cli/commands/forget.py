import sys
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import JobsOption, ProjectOption, open_selected_project
from clinie.cli.output import print_message, to_single_line, track_progress


@register_command("forget", "clinie forget P-004")
def erase_record(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A record id or study code.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first. Only a terminal is ever asked.")] = False,
    jobs: JobsOption = None,
    project: ProjectOption = None,
) -> None:
    """Erase a record for good, as when consent is withdrawn.

    Its text, labels and decisions go, and it is never read in again. Reports and outcome models are deleted, and the
    other models are trained again without it.
    """
    from clinie.cli.stage_reports import print_training_report
    from clinie.common.messages import format_truncated_list
    from clinie.learning.retraining import train_pending_labels
    from clinie.pipeline.erasure import find_record, forget_record
    from clinie.search.preparation import clean_and_index
    from clinie.storage.model_store import ModelStore

    with open_selected_project(project) as study, study.lock_for_writing():
        if find_record(study, record) and sys.stdin.isatty() and not yes:
            typer.confirm(to_single_line(f"Erase {record} for good?"), abort=True, err=True)
        report = forget_record(study, record, track_progress)
        print_message(to_single_line(f"Erased {record}. It will not be read in again."))
        if report.source_files:
            print_message(
                to_single_line(
                    f"Your originals are yours to delete: {format_truncated_list(list(map(str, report.source_files)))}."
                )
            )
        print_message("Tables that you imported, earlier exports and backups may hold it too.")
        if report.had_outcome_models:
            print_message("The outcome models were deleted. Run `clinie outcome train` again.")
        if ModelStore(study).read().labels:
            clean_and_index(study, jobs, track_progress)
            for training_report in train_pending_labels(study, jobs, track_progress):
                print_training_report(training_report)
