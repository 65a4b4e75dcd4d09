import sys
from pathlib import Path
from typing import Annotated

import typer

from clinie.cli.app import register_command
from clinie.cli.options import FormatOption, OutputFormat, ProjectOption, open_selected_project
from clinie.cli.output import print_rows, to_single_line
from clinie.common.decoding import decode_text
from clinie.common.errors import InputError
from clinie.common.escaping import replace_control_characters


@register_command("reidentify", "clinie reidentify P-004", "clinie reidentify P-004 excerpt.txt")
def reidentify_record(
    record: Annotated[str, typer.Argument(metavar="RECORD", help="A record id or study code.")],
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Text with the record's keys; - is standard input.")
    ] = None,
    form: FormatOption = OutputFormat.table,
    project: ProjectOption = None,
) -> None:
    """Put a record's identifiers back into its clean pages, or into a text.

    What this prints identifies the patient.
    """
    from clinie.cleaning.reidentification import TextRestorer
    from clinie.storage.record_id_map import RecordIdMap

    with open_selected_project(project) as study:
        record_id_map = RecordIdMap(study)
        study_code = record_id_map.get_study_code(record)
        restorer, record_id = TextRestorer(study, study_code), record_id_map.get_record_id(study_code)
        if file:
            _write_text(restorer.restore_text(_read_text(file)))
            return
        rows = [
            {
                "record_id": record_id,
                "document": record_id_map.get_document_name(page.document),
                "page": page.page,
                "text": restorer.restore_page(page),
            }
            for page in restorer.pages
        ]
    if form is not OutputFormat.table:
        print_rows(rows, ["record_id", "document", "page", "text"], form)
        return
    for row in rows:
        print(to_single_line(f"== {record_id}: {row['document']} p. {row['page']}"))
        _write_text(f"{str(row['text']).rstrip()}\n\n")


def _read_text(file: Path) -> str:
    try:
        return decode_text(sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes(), file)
    except FileNotFoundError, IsADirectoryError:
        raise InputError(f"There is no file {file}. Check its name.") from None


def _write_text(text: str) -> None:
    """Write `text` unchanged, except that control characters are replaced on a terminal."""
    sys.stdout.flush()
    sys.stdout.buffer.write(
        (replace_control_characters(text) if sys.stdout.isatty() else text).encode(errors="replace")
    )
