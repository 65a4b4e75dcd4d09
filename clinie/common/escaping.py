"""Escaping of chart text for terminals and spreadsheets."""

import re

# Escape sequences and direction overrides in a chart must not be interpreted by the terminal.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]")


def replace_control_characters(text: str) -> str:
    """Replace each control character with a space, which preserves offsets."""
    return _CONTROL_CHARACTER.sub(" ", text)


def escape_formula(cell: object) -> object:
    """Prefix an apostrophe to a string `cell` that a spreadsheet would evaluate as a formula."""
    if not isinstance(cell, str):
        return cell
    text = replace_control_characters(cell)
    return f"'{text}" if _FORMULA_PREFIX.match(text) else text
