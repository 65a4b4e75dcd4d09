"""Readers that convert each table format to rows of strings. Header detection is in `clinie.tables.parser`."""

import csv
import datetime
import gzip
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO, cast

import msgspec

from clinie.common.decoding import wrap_stream
from clinie.common.errors import InputError

HEAD_ROW_COUNT = 50
"""The number of leading rows that are searched for the header."""
MAX_LINE_LENGTH = 100_000_000
_SEPARATORS = ",;\t|"
_COMMENT_PREFIX = re.compile("#|//|```")

NumberedRow = tuple[int, list[str]]


class RawTable(NamedTuple):
    """One candidate parse of a file: a worksheet, or text split on one separator. `rows` includes `head`."""

    head: list[NumberedRow]
    rows: Iterator[NumberedRow]
    sheet: str | None = None


def read_raw_tables(path: Path, exit_stack: ExitStack, encoding: str) -> list[RawTable]:
    stream = exit_stack.enter_context(path.open("rb"))
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = cast(io.BufferedReader, exit_stack.enter_context(gzip.GzipFile(fileobj=stream)))
    magic_bytes = stream.peek(8)
    if magic_bytes.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from clinie.tables.workbooks import read_sheets

        sheets = read_sheets(path, stream).items()
        return [
            _build_raw_table(enumerate((list(map(_format_cell, row)) for row in rows), 1), name)
            for name, rows in sheets
        ]
    if magic_bytes.startswith(b"PAR1"):
        return [_build_raw_table(_iter_parquet_rows(path, stream))]
    lines = _iter_lines(path, wrap_stream(stream, path, encoding, newline=""))
    head = list(islice(lines, HEAD_ROW_COUNT))
    if re.match(r'\s*(\[\s*)?\{\s*"', "".join(line[:100] for line in head if not _COMMENT_PREFIX.match(line))):
        return [
            _build_raw_table(
                _iter_json_rows(path, ("" if _COMMENT_PREFIX.match(line) else line for line in chain(head, lines)))
            )
        ]
    return _read_delimited(path, head, lines)


def _build_raw_table(rows: Iterator[NumberedRow], sheet: str | None = None) -> RawTable:
    head = list(islice(rows, HEAD_ROW_COUNT))
    return RawTable(head, chain(head, rows), sheet)


def _format_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float | Decimal) and abs(float(value)) < 1e18 and value == int(value):
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, list):
        return "; ".join(map(_format_cell, value))
    return value.decode() if isinstance(value, bytes) else str(value)


def _iter_lines(path: Path, stream: TextIO) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_LENGTH):
        if len(line) == MAX_LINE_LENGTH:
            raise InputError(f"{path}: a line is over {MAX_LINE_LENGTH:,} characters long. Split it into rows.")
        yield line


def _read_delimited(path: Path, head: list[str], remaining_lines: Iterator[str]) -> list[RawTable]:
    csv.field_size_limit(MAX_LINE_LENGTH)
    separators = _SEPARATORS
    if head and (separator_match := re.fullmatch(r'"?sep=([^"\s]|\t)"?\s*', head[0], re.IGNORECASE)):
        separators, head = separator_match[1], ["\n", *head[1:]]
    return [
        RawTable(
            list(enumerate(csv.reader(head, delimiter=separator, skipinitialspace=True), 1)),
            _parse_csv_rows(path, chain(head, remaining_lines), separator),
        )
        for separator in separators
    ]


def _parse_csv_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[NumberedRow]:
    row_number = 0
    try:
        # strict=True, because an unclosed quote would otherwise consume all following rows.
        for row_number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 1
        ):
            yield row_number, cells
    except csv.Error:
        raise InputError(
            f'{path}, row {row_number + 1}: a quotation mark is unbalanced. Write "" for one inside a quoted cell, '
            "or save the table again from a spreadsheet."
        ) from None


def _iter_json_rows(path: Path, lines: Iterator[str]) -> Iterator[NumberedRow]:
    """Yield rows with the keys of the first 1,000 objects as the header. A new key after those is an error."""
    objects = _iter_json_objects(path, lines)
    first_objects = list(islice(objects, 1000))
    keys = dict.fromkeys(key for _, item in first_objects for key in item)
    yield 0, list(keys)
    for row_number, item in chain(first_objects, objects):
        if new_keys := [key for key in item if key not in keys]:
            raise InputError(
                f'{path}, row {row_number}: "{new_keys[0]}" is a new key. Give it in the first row too, as null.'
            )
        yield row_number, [_format_cell(item.get(key)) for key in keys]


def _iter_json_objects(path: Path, lines: Iterator[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    for row_number, line in enumerate(lines, 1):
        try:
            if line.lstrip().startswith("["):
                yield from enumerate(msgspec.json.decode(line + "".join(lines), type=list[dict[str, Any]]), 1)
            elif line.strip():
                yield row_number, msgspec.json.decode(line, type=dict[str, Any])
        except msgspec.DecodeError, RecursionError:
            raise InputError(
                f"{path}, row {row_number}: this is not valid JSON. Give one object on each line."
            ) from None


def _iter_parquet_rows(path: Path, stream: BinaryIO) -> Iterator[NumberedRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream)
        yield 0, list(file.schema_arrow.names)
        batches = (
            zip(*(cells.to_pylist() for cells in batch.columns), strict=True) for batch in file.iter_batches(1000)
        )
        for row_number, row in enumerate(chain.from_iterable(batches), 1):
            yield row_number, list(map(_format_cell, row))
    except pyarrow.ArrowException, OSError, OverflowError, ValueError:
        raise InputError(f"{path} is a damaged Parquet file. Export it again.") from None
