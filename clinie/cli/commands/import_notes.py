from pathlib import Path
from typing import Annotated, Literal

import typer

from clinie.cli.app import register_command
from clinie.cli.options import ProjectOption, open_selected_project
from clinie.cli.output import track_progress


@register_command(
    "import", "clinie import notes.csv", "clinie import export.xlsx --record-column MRN --text-column Narrative"
)
def import_notes(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, XLSX, JSON Lines or Parquet; gzipped too.")],
    record_column: Annotated[str | None, typer.Option(metavar="NAME", help="Default: record_id.")] = None,
    text_column: Annotated[str | None, typer.Option(metavar="NAME", help="Default: text.")] = None,
    date_column: Annotated[str | None, typer.Option(metavar="NAME", help="Default: date, if there is one.")] = None,
    document_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: document_id, if there is one.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(case_sensitive=False, help="How to read 03/04/2024, if no other date shows it."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252. Default: utf-8.")] = None,
    project: ProjectOption = None,
) -> None:
    """Read notes from a table.

    A row is a note. Importing a file again replaces what it gave before.
    """
    from clinie.cli.reading_report import print_import_report
    from clinie.reading.table_import import TableImportOptions, import_table

    headings = {"record_id": record_column, "text": text_column, "date": date_column, "document_id": document_column}
    column_overrides = {column: heading for column, heading in headings.items() if heading}
    with open_selected_project(project) as study:
        print_import_report(
            import_table(study, file, TableImportOptions(column_overrides, date_order, encoding), track_progress)
        )
