from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import LabelsOption, OverwriteOption, ProjectOption, open_selected_project
from clinie.cli.output import print_message, to_single_line, track_progress


class ExportFormat(StrEnum):
    csv = "csv"
    xlsx = "xlsx"
    redcap = "redcap"
    omop = "omop"
    brat = "brat"
    methods = "methods"


@register_command("export", "clinie export --to xlsx results.xlsx", "clinie export --to redcap redcap --identified")
def run_export(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file for xlsx and methods; else a directory.")],
    to: Annotated[ExportFormat, typer.Option(case_sensitive=False, help="The format.")],
    label: LabelsOption = None,
    identified: Annotated[
        bool, typer.Option("--identified", help="Use real record ids, file names and dates.")
    ] = False,
    id_field: Annotated[str, typer.Option(metavar="NAME", help="The REDCap project's first field.")] = "record_id",
    overwrite: OverwriteOption = False,
    project: ProjectOption = None,
) -> None:
    """Write the results for other tools, or a methods paragraph.

    Records go by their study codes unless --identified is given. --label also takes any term or expression.
    """
    from clinie.exports.exporter import export_results

    with open_selected_project(project) as study:
        for message in export_results(
            study,
            to.value,
            path,
            label or (),
            identified=identified,
            id_field=id_field,
            overwrite=overwrite,
            progress=track_progress,
        ):
            print_message(to_single_line(message))
