import typer

from clinie.cli.app import register_command
from clinie.cli.options import JobsOption, ProjectOption, SchedulerOption, open_selected_project
from clinie.cli.output import track_progress
from clinie.common.errors import EXIT_UNREADABLE_FILES


@register_command("run", "clinie run")
def run_pipeline(jobs: JobsOption = None, _scheduler: SchedulerOption = None, project: ProjectOption = None) -> None:
    """Do every stage that is stale: read, clean and train."""
    from clinie.cleaning.stage import CleanReport
    from clinie.cli.reading_report import print_import_report, print_reading_report
    from clinie.cli.stage_reports import print_cleaning_report, print_training_report
    from clinie.pipeline.runner import run_stages
    from clinie.reading.stage import ReadingReport
    from clinie.reading.table_import import TableImportReport

    has_failures = False
    with open_selected_project(project) as study:
        for report in run_stages(study, jobs, track_progress):
            match report:
                case TableImportReport():
                    print_import_report(report)
                case ReadingReport():
                    print_reading_report(report)
                    has_failures = report.has_failures
                case CleanReport():
                    print_cleaning_report(report)
                case _:
                    print_training_report(report)
    if has_failures:
        raise typer.Exit(EXIT_UNREADABLE_FILES)
