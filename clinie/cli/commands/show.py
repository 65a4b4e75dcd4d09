from enum import StrEnum
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_rows, to_single_line
from clinie.common.escaping import replace_control_characters


class TextStageChoice(StrEnum):
    ocr = "ocr"
    clean = "clean"


@register_command("show", "clinie show P-004", "clinie show --stage ocr --format jsonl")
def show_pages(
    record: Annotated[str | None, typer.Argument(help="A record id or study code. Default: every record.")] = None,
    stage: Annotated[
        TextStageChoice, typer.Option(case_sensitive=False, help="As read, or de-identified.")
    ] = TextStageChoice.clean,
    form: FormatOption = OutputFormat.table,
    project: ProjectOption = None,
) -> None:
    """Print the text of each page."""
    from clinie.pipeline.page_rows import iter_page_rows

    with open_selected_project(project) as study:
        rows = iter_page_rows(study, record, raw=stage is TextStageChoice.ocr)
        if form is not OutputFormat.table:
            print_rows(rows, ["record_id", "document", "page", "text", "date", "kind"], form)
            return
        for row in rows:
            metadata = ", ".join(str(row[column]) for column in ("kind", "date") if row[column])
            print(to_single_line(f"== {row['record_id']}: {row['document']} p. {row['page']} ({metadata})"))
            print(replace_control_characters(str(row["text"])).rstrip(), end="\n\n")
