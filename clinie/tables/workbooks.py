"""Reading the visible sheets of a workbook as rows of values."""

import html
import io
import re
import warnings
import zipfile
import zlib
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from clinie.common.errors import InputError

MAX_WORKBOOK_BYTES = 2 * 1024**3
_MAX_EMPTY_CELLS = 20_000_000
_SHEET_PATH = re.compile(r"xl/worksheets/[^/]+\.xml")
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,7})([0-9]{1,10})"[^<>/]*>')
_FORMAT_TOKEN = re.compile(r'(0)|"([^"]*)"|\\(.)|([- ])')
_ID_FORMAT = re.compile(rf"(?!0$)(?:{_FORMAT_TOKEN.pattern})+(?:;@)?")
"""A number format of digit placeholders and literal text, such as 000 or "P-"00000."""
_CORRUPTION_ERRORS = (
    *(CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(RuntimeError, ValueError, LookupError, TypeError, SyntaxError),
)

WorksheetRows = list[list[object]]


def read_sheets(path: Path, stream: BinaryIO) -> dict[str, WorksheetRows]:
    # Read in chunks, because a single read would preallocate the full size limit.
    content = io.BytesIO(b"".join(islice(iter(lambda: stream.read(2**20), b""), MAX_WORKBOOK_BYTES >> 20)))
    try:
        supports_merged_cells, has_id_format = True, False
        if zipfile.is_zipfile(content):
            with zipfile.ZipFile(content) as archive:
                _check_size(path, archive)
                supports_merged_cells = "content.xml" not in archive.namelist()  # calamine has no merged cells for ODS.
                has_id_format = _has_id_format(archive)
        content.seek(0)
        workbook = CalamineWorkbook.from_filelike(content)
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=supports_merged_cells) for name in names}
        rows_by_sheet: dict[str, Any] = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
        if has_id_format:
            _apply_id_formats(rows_by_sheet, content)
        for name, sheet in sheets.items():
            _fill_merged_cells(rows_by_sheet[name], sheet)
    except PasswordError:
        raise InputError(f"{path} has a password. Save a copy without one.") from None
    except _CORRUPTION_ERRORS:
        raise InputError(f"{path} is damaged, or is not a workbook. Save it again as XLSX or CSV.") from None
    return rows_by_sheet


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} unpacks to over 2 GB. Save it as CSV, which has no limit.")
    if any(_is_range_too_large(archive.read(name)) for name in archive.namelist() if _SHEET_PATH.fullmatch(name)):
        raise InputError(f"{path} has a stray cell far from its table. Ctrl+End goes to it; delete it.")


def _is_range_too_large(sheet_xml: bytes) -> bool:
    """Return whether the used range is too sparse. calamine allocates all of it, and aborts the process on failure."""
    cell_count = row_count = 0
    columns = set()
    for cell in _FILLED_CELL.finditer(sheet_xml):
        cell_count, row_count = cell_count + 1, max(row_count, int(cell[2]))
        columns.add(cell[1])
    column_numbers = (
        sum((letter - 64) * 26**index for index, letter in enumerate(reversed(column))) for column in columns
    )
    return row_count * max(column_numbers, default=0) > _MAX_EMPTY_CELLS + 20 * cell_count


def _fill_merged_cells(rows: WorksheetRows, sheet: Any) -> None:
    """Copy the value of each vertically merged cell to every row that it spans."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]


def _has_id_format(archive: zipfile.ZipFile) -> bool:
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    number_formats = re.findall(rb'formatCode="([^"]{1,255})"', styles)
    return any(_ID_FORMAT.fullmatch(html.unescape(number_format.decode())) for number_format in number_formats)


def _apply_id_formats(sheets: dict[str, WorksheetRows], content: BinaryIO) -> None:
    """Apply id number formats (7 in format 000 becomes 007). Only openpyxl, which is far slower, exposes formats."""
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"), closing(load_workbook(content, read_only=True)) as workbook:
        for name, rows in sheets.items():
            formatted = workbook[name].iter_rows(max_row=len(rows), max_col=len(rows[0])) if rows else ()
            for row, cells in zip(rows, formatted, strict=False):
                for column, (value, cell) in enumerate(zip(row, cells, strict=False)):
                    if isinstance(value, int | float) and not isinstance(value, bool) and value >= 0 and value % 1 == 0:
                        row[column] = _format_id(int(value), cell.number_format or "")


def _format_id(number: int, number_format: str) -> str:
    tokens = _FORMAT_TOKEN.findall(number_format) if _ID_FORMAT.fullmatch(number_format) else []
    if not (digit_count := sum(bool(zero) for zero, *_ in tokens)):
        return str(number)
    digits = str(number).zfill(digit_count)
    overflow_count = len(digits) - digit_count  # Excess digits go into the first placeholder.
    digit_groups = iter([digits[: overflow_count + 1], *digits[overflow_count + 1 :]])
    return "".join(next(digit_groups) if zero else "".join(literals) for zero, *literals in tokens)
