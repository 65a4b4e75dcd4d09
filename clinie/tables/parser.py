"""Table parsing: detect the header row, then stream the data rows."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from clinie.common.decoding import TextDecodingError
from clinie.common.errors import InputError
from clinie.common.messages import format_suggestion, format_truncated_list
from clinie.tables.formats import RawTable, read_raw_tables
from clinie.tables.normalization import normalize_unicode

# In each tuple, an earlier alias takes precedence if a table has several.
RECORD_ID_NAMES = (
    *("record_id", "patient_id", "subject_id", "participant_id", "person_id", "study_id", "mrn", "record"),
    *("patient", "subject", "participant", "record_number", "patient_number", "medical_record_number", "pat_id"),
    *("patiëntnummer", "patientnummer", "patiënt_id", "patiënt", "patientnr", "dossiernummer", "id"),
)
TEXT_NAMES = ("text", "note_text", "note", "notes", "report_text", "report", "content", "body", "tekst", "verslag")
DATE_NAMES = (
    *("date", "note_date", "document_date", "chart_date", "visit_date", "encounter_date", "service_date"),
    *("date_of_service", "report_date", "note_datetime", "chart_time", "datetime", "timestamp", "datum"),
)

_FOOTER = re.compile(r"```|\(\d+ rows?(\(s\))?( affected)?\)|\d+ rows? selected\.?")
"""A footer appended by a database client, or by a web page that the table was copied from."""

ColumnAliases = Mapping[str, Sequence[str]]


@dataclass(slots=True)
class TableRow:
    number: int
    """The 1-based row number, as displayed in a spreadsheet."""
    cells: list[str]
    """The stripped cell values, padded to the length of the header."""
    _column_indices: Mapping[str, int]
    lacks_separator: bool = False
    """The line contains no separator, as when an unquoted cell in the previous row contains a line break."""

    def __getitem__(self, column: str) -> str:
        index = self._column_indices.get(column)
        return "" if index is None else self.cells[index]


class InputTable:
    def __init__(
        self, path: Path, raw_table: RawTable, header_row_number: int, header: list[str], column_indices: dict[str, int]
    ) -> None:
        self.path = path
        self.header = header
        self.column_indices = column_indices
        """The index of each requested column that is present."""
        self._raw_table = raw_table
        self._header_row_number = header_row_number

    def __iter__(self) -> Iterator[TableRow]:
        column_count = len(self.header)
        with _translate_read_errors(self.path):
            for row_number, raw_cells in self._raw_table.rows:
                cells = _normalize_cells(raw_cells)
                # The header is repeated where two exports were concatenated.
                if row_number <= self._header_row_number or not cells or cells == self.header:
                    continue
                if len(cells) == 1 and _FOOTER.fullmatch(cells[0]):
                    continue
                if len(cells) > column_count:
                    raise self.make_error(
                        row_number,
                        f"it has {len(cells)} cells, but the header has {column_count}. "
                        "Name every column, and put quotes around a cell that holds the separator.",
                    )
                yield TableRow(
                    row_number,
                    cells + [""] * (column_count - len(cells)),
                    self.column_indices,
                    len(raw_cells) == 1 < column_count,
                )

    def make_error(self, row_number: int, message: str) -> InputError:
        return InputError(f"{self.path}, row {row_number}: {message}")


@contextmanager
def open_table(
    path: Path,
    columns: ColumnAliases,
    required: Sequence[str] = (),
    *,
    column_overrides: Mapping[str, str] | None = None,
    encoding: str | None = None,
) -> Iterator[InputTable]:
    """Open a CSV, TSV, XLSX, JSON Lines or Parquet file, optionally gzipped.

    `columns` maps each requested column to its aliases; `column_overrides` maps it to a user-specified header.
    """
    column_overrides = column_overrides or {}
    aliases = {
        column: (column, *alternatives) for column, alternatives in columns.items() if column not in column_overrides
    }
    aliases = {column: (column_name,) for column, column_name in column_overrides.items()} | aliases
    with ExitStack() as exit_stack:
        with _translate_read_errors(path):
            raw_tables = read_raw_tables(path, exit_stack, encoding or "utf-8")
        yield _select_table(path, raw_tables, aliases, [*required, *column_overrides])


def _select_table(
    path: Path, raw_tables: list[RawTable], aliases: ColumnAliases, required: Sequence[str]
) -> InputTable:
    """Return the parse whose header is the first row that matches the most requested columns, over all separators."""
    candidates = [
        InputTable(path, raw_table, row_number, header, _match_columns(header, aliases))
        for raw_table in raw_tables
        for row_number, cells in raw_table.head
        if (header := _normalize_cells(cells))
    ]
    if not candidates:
        raise InputError(f"{path} is empty. It needs a header row, and rows below that.")

    def score_table(table: InputTable) -> tuple[bool, int, bool, int]:
        has_required_columns = all(column in table.column_indices for column in required)
        return (
            has_required_columns,
            len(table.column_indices),
            bool(table.column_indices) and sum(map(bool, table.header)) > 1,
            -table._header_row_number,
        )

    best_table = max(candidates, key=lambda table: (score_table(table), len(table.header)))
    for column in required:
        if column not in best_table.column_indices:
            column_name = aliases[column][0]
            raise InputError(
                f'{path} has no column "{column_name}".{format_suggestion(column_name, best_table.header)} '
                f'Put a header row at the top, with "{column_name}" above that column.'
            )
    sheets = dict.fromkeys(
        table._raw_table.sheet or "" for table in candidates if score_table(table)[:3] == score_table(best_table)[:3]
    )
    if len(sheets) > 1:
        raise InputError(
            f"{path} has matching tables on several sheets: {format_truncated_list(list(sheets))}. Save each "
            f"separately."
        )
    keys = list(map(_normalize_column_name, best_table.header))
    for index in best_table.column_indices.values():
        if keys.count(keys[index]) > 1:
            raise best_table.make_error(
                best_table._header_row_number, f'two columns are called "{best_table.header[index]}". Rename one.'
            )
    return best_table


def _match_columns(header: list[str], aliases: ColumnAliases) -> dict[str, int]:
    unmatched_indices = {_normalize_column_name(cell): index for index, cell in enumerate(header) if len(cell) < 200}
    column_indices = {}
    for column, names in aliases.items():
        if key := next((key for key in map(_normalize_column_name, names) if key in unmatched_indices), None):
            column_indices[column] = unmatched_indices.pop(key)
    return column_indices


def _normalize_column_name(column_name: str) -> str:
    return re.sub(r"[\W_]+", "", column_name.casefold())


def _normalize_cells(raw_cells: list[str]) -> list[str]:
    # A long cell is a note, which the importer normalizes.
    cells = [normalize_unicode(cell) if len(cell) < 500 else cell.strip() for cell in raw_cells]
    while cells and not cells[-1]:
        cells.pop()
    # Exports write ="007" to preserve leading zeros in a spreadsheet.
    return [cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell for cell in cells]


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except TextDecodingError as error:
        raise InputError(f'{error} In a spreadsheet, choose "CSV UTF-8" or XLSX.') from None
    except EOFError, gzip.BadGzipFile, zlib.error:
        raise InputError(f"{path} is truncated or damaged. Copy or export it again.") from None
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Specify a readable table file.") from None
