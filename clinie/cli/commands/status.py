from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_rows


@register_command("status", "clinie status", "clinie status --format json")
def show_status(form: FormatOption = OutputFormat.table, project: ProjectOption = None) -> None:
    """Say what is done and what is next.

    It also lists every page that could not be read, or only poorly.
    """
    from clinie.cli.status_report import STATUS_COLUMNS, iter_status_rows, print_status
    from clinie.pipeline.status import get_project_status

    with open_selected_project(project) as study:
        project_status = get_project_status(study)
    if form is OutputFormat.table:
        print_status(study.root.name, project_status)
    else:
        print_rows(iter_status_rows(project_status), STATUS_COLUMNS, form)
