"""CSV and XLSX writers that prevent formula injection."""

import csv
import datetime
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from clinie.common.errors import InputError
from clinie.common.escaping import escape_formula, replace_control_characters
from clinie.query.result_types import StateMatrix
from clinie.storage.atomic import replace_atomically

SpreadsheetRow = Sequence[object]
_XLSX_MAX_ROWS, _XLSX_MAX_COLUMNS, _XLSX_MAX_CHARACTERS = 1_048_576, 16_384, 32_767


def iter_state_rows(state_matrix: StateMatrix) -> Iterator[SpreadsheetRow]:
    """Yield the header and a row per record. A heading includes the category if the label name is ambiguous."""
    name_counts = Counter(["record_id", *(key.name.casefold() for key in state_matrix.keys)])
    yield [
        "record_id",
        *(key.name if name_counts[key.name.casefold()] == 1 else ": ".join(key) for key in state_matrix.keys),
    ]
    for record_id, states in state_matrix.states.items():
        yield [record_id, *map(str, states)]


def format_csv(rows: Iterable[SpreadsheetRow]) -> str:
    csv.writer(text := io.StringIO()).writerows(map(escape_formula, row) for row in rows)
    return text.getvalue()


def write_csv(path: Path, rows: Iterable[SpreadsheetRow], encoding: str = "utf-8") -> None:
    with replace_atomically(path) as temporary_path, temporary_path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file).writerows(map(escape_formula, row) for row in rows)


def write_xlsx(path: Path, sheets: Mapping[str, Sequence[SpreadsheetRow]]) -> None:
    """Write `sheets` to `path`. The first row of each is its header."""
    from xlsxwriter import Workbook

    if any(len(rows) > _XLSX_MAX_ROWS or len(rows[0]) > _XLSX_MAX_COLUMNS for rows in sheets.values()):
        raise InputError("The results exceed the worksheet size limit. Use --to csv, or select fewer with --label.")
    with Workbook(content := io.BytesIO(), {"in_memory": True}) as workbook:  # Keeps the text out of temporary files.
        header_format = workbook.add_format({"bold": True})
        date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                for column_index, cell in enumerate(row):
                    if isinstance(cell, datetime.date):
                        sheet.write_datetime(row_index, column_index, cell, date_format)
                    elif isinstance(cell, int | float):
                        sheet.write_number(row_index, column_index, cell)
                    elif cell:
                        sheet.write_string(
                            row_index,
                            column_index,
                            replace_control_characters(str(cell))[:_XLSX_MAX_CHARACTERS],
                            None if row_index else header_format,
                        )
            for column_index, heading in enumerate(rows[0]):
                sheet.set_column(column_index, column_index, 70 if heading == "evidence" else 16)
            sheet.freeze_panes(1, 1)
            sheet.autofilter(0, 0, len(rows) - 1, len(rows[0]) - 1)
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.getvalue())
