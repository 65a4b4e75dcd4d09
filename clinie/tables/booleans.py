"""Parsing of yes/no values in table cells."""

import re
import unicodedata

from clinie.tables.parser import InputTable, TableRow

TRUE_VALUES = frozenset(["1", "y", "yes", "x", "true", "t", "✓", "✔", "+", "checked", "present", "positive", "pos"])
TRUE_VALUES |= {"j", "ja", "waar"}
FALSE_VALUES = frozenset(["0", "n", "no", "false", "f", "-", "–", "unchecked", "absent", "negative", "neg", "none"])
FALSE_VALUES |= {"nee", "onwaar", "geen", "nil"}
UNKNOWN_VALUES = frozenset(["?", "na", "n/a", "#n/a", "unknown", "unsure", "unclear", "onbekend", "nvt", "nan", "."])
BOOLEAN_VALUES = TRUE_VALUES | FALSE_VALUES | UNKNOWN_VALUES
_ONE_OR_ZERO = re.compile(r"([01])(?:[.,]0+)?(?:[eE][+-]?0+)?")


def parse_boolean(table: InputTable, row: TableRow, cell: str, has_explicit_negatives: bool = False) -> bool | None:
    """Parse `cell` as True, False or None (unknown). A blank is None if `has_explicit_negatives`, else False."""
    value = normalize_boolean(cell)
    if value in TRUE_VALUES or value in FALSE_VALUES:
        return value in TRUE_VALUES
    if value and value not in UNKNOWN_VALUES:
        raise table.make_error(
            row.number, f'"{cell}" is neither yes nor no. Use 1, 0 or a blank. Nothing was imported.'
        )
    return None if value or has_explicit_negatives else False


def normalize_boolean(cell: str) -> str:
    """Casefold `cell`, and reduce spreadsheet number formats such as 1.0, 1,00 or 1E+00 to "1" or "0"."""
    return match[1] if (match := _ONE_OR_ZERO.fullmatch(cell)) else unicodedata.normalize("NFKC", cell).casefold()
