from clinie.cli.app import register_command
from clinie.cli.options import JobsOption, ProjectOption, SchedulerOption, open_selected_project
from clinie.cli.output import track_progress


@register_command("clean", "clinie clean")
def clean_records(jobs: JobsOption = None, _scheduler: SchedulerOption = None, project: ProjectOption = None) -> None:
    """De-identify, correct spelling and index.

    Only records whose documents, settings or word lists have changed are done again.
    """
    from clinie.cli.stage_reports import print_cleaning_report
    from clinie.search.preparation import clean_and_index

    with open_selected_project(project) as study:
        print_cleaning_report(clean_and_index(study, jobs, track_progress))
