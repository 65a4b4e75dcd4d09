"""Recognizes the values in a table column with a heading such as `Name`, regardless of their spelling."""

import re
from collections.abc import Iterator

from clinie.cleaning.deid.name_cues import is_non_person_label
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.tokenized_page import TokenizedPage

_CELL = re.compile(r"[^\t|]*[\t|]?")
_ROW = re.compile(r"[^\n]*\n?")
_MAX_NAME_WORDS = 5


def find_name_columns(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    if "\t" not in page.text and "|" not in page.text:
        return
    columns: list[int] = []
    column_count = 0
    for row in _ROW.finditer(page.text):
        if "\t" not in row[0] and "|" not in row[0]:
            columns = []
            continue
        cells = [page.get_word_range(*cell.span()) for cell in _CELL.finditer(page.text, *row.span()) if cell[0]]
        if columns and len(cells) >= column_count - 1:
            names = (cells[column] for column in columns if column < len(cells))
            yield from (
                make_span(page, *cell, "NAME", low_confidence=True) for cell in names if _is_name_cell(page, *cell)
            )
        else:
            columns, column_count = _detect_name_columns(page, cells), len(cells)


def _detect_name_columns(page: TokenizedPage, cells: list[tuple[int, int]]) -> list[int]:
    """Return the indexes of name columns; empty for a form's label-value rows or a list of drugs or tests."""
    words = page.words[cells[0][0] : cells[-1][1] + 1]
    if not all(word.is_ordinary and not word.has_digits for word in words) or any(
        page.is_label(last) for _, last in cells
    ):
        return []
    name_columns = [
        column
        for column, (first, last) in enumerate(cells)
        if 0 <= last - first < 3 and "name_label" in page.words[last].roles and not is_non_person_label(page, last)
    ]
    person_heading_count = sum("about_a_person" in word.roles for word in words)
    return name_columns if person_heading_count or len(name_columns) > 1 else []


def _is_name_cell(page: TokenizedPage, first: int, last: int) -> bool:
    words = page.words[first : last + 1]
    if not 0 < len(words) <= _MAX_NAME_WORDS or page.is_label(last) or not words[-1].is_capitalized:
        return False
    return not any(word.has_digits or "name_label" in word.roles or "about_a_person" in word.roles for word in words)
