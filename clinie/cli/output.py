"""Results to stdout; messages and progress to stderr."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from types import SimpleNamespace

from clinie.cli.options import OutputFormat
from clinie.common.escaping import escape_formula, replace_control_characters

output_state = SimpleNamespace(has_begun=False)
"""A command can be restarted transparently until it prints its first result."""


def to_single_line(text: str) -> str:
    return " ".join(replace_control_characters(text).split())


def print_message(message: str) -> None:
    print(replace_control_characters(message), file=sys.stderr)


def track_progress[T](items: Iterable[T], description: str, total: int | None) -> Iterable[T]:
    if not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)


def print_rows(rows: Iterable[Mapping[str, object]], columns: Sequence[str], output_format: OutputFormat) -> None:
    """Print `columns` of `rows`. Every format except the table is streamed."""
    first_rows = list(islice(rows := iter(rows), 1))
    output_state.has_begun = True
    cells = ([row[column] for column in columns] for row in chain(first_rows, rows))
    if output_format is OutputFormat.table:
        _print_table(columns, cells)
    elif output_format is OutputFormat.csv:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(map(escape_formula, columns))
        writer.writerows(map(escape_formula, row) for row in cells)
    else:
        objects = (json.dumps(dict(zip(columns, row, strict=True)), default=str) for row in cells)
        if output_format is OutputFormat.jsonl:
            sys.stdout.writelines(f"{line}\n" for line in objects)
        else:
            sys.stdout.write("[")
            sys.stdout.writelines(f"{',' if index else ''}\n{line}" for index, line in enumerate(objects))
            sys.stdout.write("\n]\n")


def _print_table(columns: Sequence[str], cells: Iterable[Sequence[object]]) -> None:
    lines = [columns, *([to_single_line("" if cell is None else str(cell)) for cell in row] for row in cells)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(columns) - 1)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, [*widths, 0], strict=True)).rstrip())
