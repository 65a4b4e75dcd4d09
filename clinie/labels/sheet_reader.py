"""Parser for label sheets in long or wide format, with one or more labels per cell."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from clinie.common.errors import InputError
from clinie.storage.label_store import LabelVariant, StoredLabelSheet
from clinie.storage.record_id_resolver import RecordIdResolver
from clinie.tables import RECORD_ID_NAMES, InputTable, TableRow, open_table
from clinie.tables.booleans import (
    BOOLEAN_VALUES,
    FALSE_VALUES,
    TRUE_VALUES,
    UNKNOWN_VALUES,
    normalize_boolean,
    parse_boolean,
)
from clinie.terminology.concept_tables import normalize_category
from clinie.text.words import RUN_PATTERN

SHEET_COLUMNS: dict[str, Sequence[str]] = {
    "record_id": RECORD_ID_NAMES,
    "label": ("labels", "term", "terms", "concept", "finding", "findings"),
    "category": ("label_type", "label_category", "type", "kind", "categorie", "soort"),
    "value": ("positive", "present", "answer", "waarde", "aanwezig"),
}
_METADATA_HEADING = re.compile(
    r"(.* )?(notes?|comments?|remarks?|reviewer|rater|coder|initials|name|date|dob|age|sex|gender|site|mrn|id|complete"
    r"|opmerking(en)?|naam|datum|leeftijd|geslacht)|(date|reviewed|redcap) .*"
)
_UNDECIDED_VALUES = UNKNOWN_VALUES - {"na", "n/a", "#n/a", "nvt", "nan", "."}
"""Excludes `NA` and its variants: in a cell of label names they are only a program's export of a blank."""
_REVIEW_STATUS_HEADING = re.compile(r"(chart |record )?(reviewed|read|done|completed?|gelezen|beoordeeld|klaar)")
_LABEL_SEPARATOR = re.compile(r"[;|\n]")
_COMMA = re.compile(r",(?![^()]{0,200}\))(?!\d)")

SheetAnswers = dict[tuple[str, str], dict[str, bool | None]]
"""Maps (category, label) to the answer of each record that the sheet gives one for."""


class LabelSheetReader:
    def __init__(self, record_ids: RecordIdResolver, is_concept: Callable[[str], bool]) -> None:
        self._record_ids, self._is_concept = record_ids, is_concept
        self._lists_findings = False
        self._undecided: set[tuple[str, str | None]] = set()
        """(study code, category) pairs where a missing label is unknown, not negative. None means all categories."""
        self.ignored_columns: list[str] = []
        """Headings of non-label columns. Their cells may contain identifiers, so they are never stored."""

    def read(self, path: Path) -> StoredLabelSheet:
        with open_table(path, SHEET_COLUMNS, ["record_id"]) as table:
            rows = list(table)
        if not rows:
            raise InputError(f"{path} has a header but no rows. Add a row for each record.")
        study_codes = [self._record_ids.resolve_study_code(table, row) for row in _forward_fill_ids(table, rows)]
        self._record_ids.check_unknown_ids(table)
        answers: SheetAnswers = defaultdict(dict)
        self._undecided = {(study_code, None) for study_code in _find_unreviewed_records(table, study_codes, rows)}
        (self._parse_long_format if "label" in table.column_indices else self._parse_wide_format)(
            table, list(zip(study_codes, rows, strict=True)), answers
        )
        if not answers:
            raise InputError(f"{path} has no labels. Add a `label` column, or one column per label with values 1 or 0.")
        for (category, _), record_answers in answers.items():
            record_answers.update(
                (study_code, None)
                for study_code, undecided_category in self._undecided
                if undecided_category in (None, category) and not record_answers.get(study_code)
            )
        spellings = [
            LabelVariant(*key, _select_records(record_answers, True), _select_records(record_answers, None))
            for key, record_answers in sorted(answers.items())
        ]
        return StoredLabelSheet(
            sorted(set(study_codes)), spellings, is_complete=self._lists_findings and not self._undecided
        )

    def _parse_long_format(
        self, table: InputTable, rows: Sequence[tuple[str, TableRow]], answers: SheetAnswers
    ) -> None:
        self._lists_findings = "value" not in table.column_indices
        columns = self._find_label_columns(table, [row for _, row in rows])
        split_cell = self._make_cell_splitter([row.cells[column] for _, row in rows for column in columns])
        has_negatives = any(normalize_boolean(row["value"]) in FALSE_VALUES for _, row in rows)
        for study_code, row in rows:
            value = parse_boolean(table, row, row["value"], has_negatives) if "value" in table.column_indices else True
            if normalize_boolean(row["label"]) in _UNDECIDED_VALUES:
                self._undecided.add((study_code, None))
            for name in (name for column in columns for name in split_cell(row.cells[column])):
                _merge_answer(answers[row["category"], name], study_code, value)

    def _find_label_columns(self, table: InputTable, rows: Sequence[TableRow]) -> list[int]:
        """Return the indexes of `label`, `label 2`, etc.

        Raise InputError if another column has negative values, since they could negate the row's label.
        """
        label_heading = table.header[table.column_indices["label"]]
        if (
            values := {normalize_boolean(row["label"]) for row in rows} - UNKNOWN_VALUES - {""}
        ) & TRUE_VALUES and values <= TRUE_VALUES | FALSE_VALUES:
            raise InputError(
                f'{table.path}: the column "{label_heading}" has yes/no values instead of label names. Rename '
                f"the column to "
                'the name of the label, such as "tremor".'
            )
        columns = [table.column_indices["label"]]
        for column, heading in enumerate(table.header):
            values = {normalize_boolean(row.cells[column]) for row in rows} - {""}
            normalized_heading = _normalize_heading(heading)
            if column in table.column_indices.values() or not values:
                continue
            if normalized_heading.rstrip("s 0123456789") == _normalize_heading(label_heading).rstrip("s 0123456789"):
                columns.append(column)
            elif (
                self._lists_findings
                and values & FALSE_VALUES
                and values <= BOOLEAN_VALUES
                and not _is_metadata_heading(normalized_heading)
            ):
                raise InputError(
                    f'{table.path}: the column "{heading}" has negative values. Rename it to "value" if it holds the '
                    f'answer for the label in that row. If it is a label itself, remove the column "{label_heading}"; '
                    f'otherwise remove "{heading}".'
                )
            else:
                self.ignored_columns.append(heading or f"number {column + 1}")
        return columns

    def _parse_wide_format(
        self, table: InputTable, rows: Sequence[tuple[str, TableRow]], answers: SheetAnswers
    ) -> None:
        for column, heading in enumerate(table.header):
            cells = [row.cells[column] for _, row in rows]
            normalized_heading = _normalize_heading(heading)
            values = [normalize_boolean(cell) for cell in cells if cell]
            boolean_count = sum(cell in BOOLEAN_VALUES for cell in values)
            category = normalize_category(normalized_heading.rstrip(" 0123456789"))
            if column == table.column_indices["record_id"] or not (heading or values):
                continue
            if category and boolean_count < len(values):
                self._lists_findings, split_cell = True, self._make_cell_splitter(cells)
                for (study_code, _), cell in zip(rows, cells, strict=True):
                    if normalize_boolean(cell) in _UNDECIDED_VALUES:
                        self._undecided.add((study_code, category))
                    for name in split_cell(cell):
                        answers[category, name][study_code] = True
            elif (
                heading
                and 2 * boolean_count >= len(values)
                and (self._is_concept(heading) or not _is_metadata_heading(normalized_heading))
            ):
                prefix, _, name = heading.partition(":")
                key = (prefix.strip(), name.strip()) if name.strip() and normalize_category(prefix) else ("", heading)
                has_negatives = not FALSE_VALUES.isdisjoint(values)
                for (study_code, row), cell in zip(rows, cells, strict=True):
                    _merge_answer(answers[key], study_code, parse_boolean(table, row, cell, has_negatives))
            else:
                self.ignored_columns.append(heading or f"number {column + 1}")

    def _make_cell_splitter(self, cells: Sequence[str]) -> Callable[[str], list[str]]:
        """Return a function that splits a cell into label names.

        A comma separates `nausea, headache` but not `hallucinations, visual`; a majority of `cells` decides.
        """
        phrases = {phrase.strip() for cell in cells for phrase in _LABEL_SEPARATOR.split(cell)}
        standalone_phrases = {phrase.casefold() for phrase in phrases}
        comma_phrases = [phrase for phrase in phrases if _COMMA.search(phrase)]
        comma_lists = {
            phrase
            for phrase in comma_phrases
            if not self._is_concept(phrase)
            and sum(
                part.casefold() in standalone_phrases or self._is_concept(part) for part in _split_on_commas(phrase)
            )
            >= 2
        }
        is_comma_separated = 2 * len(comma_lists) > len(comma_phrases)

        def split_cell(cell: str) -> list[str]:
            names = []
            for phrase in map(str.strip, _LABEL_SEPARATOR.split(cell)):
                names += _split_on_commas(phrase) if is_comma_separated and not self._is_concept(phrase) else [phrase]
            return [
                " ".join(name.split())
                for name in names
                if name and name.casefold() not in FALSE_VALUES | UNKNOWN_VALUES
            ]

        return split_cell


def _normalize_heading(heading: str) -> str:
    return " ".join(RUN_PATTERN.findall(heading.casefold()))


def _is_metadata_heading(normalized_heading: str) -> bool:
    return bool(_METADATA_HEADING.fullmatch(normalized_heading) or _REVIEW_STATUS_HEADING.fullmatch(normalized_heading))


def _find_unreviewed_records(table: InputTable, study_codes: Sequence[str], rows: Sequence[TableRow]) -> set[str]:
    """Return the study codes that are not marked yes in a review status column such as `Reviewed`."""
    for column, heading in enumerate(table.header):
        values = [normalize_boolean(row.cells[column]) for row in rows]
        if (
            _REVIEW_STATUS_HEADING.fullmatch(_normalize_heading(heading))
            and TRUE_VALUES & {*values}
            and {*values} <= BOOLEAN_VALUES | {""}
        ):
            return {*study_codes} - {
                study_code for study_code, value in zip(study_codes, values, strict=True) if value in TRUE_VALUES
            }
    return set()


def _split_on_commas(phrase: str) -> list[str]:
    return [part.strip() for part in _COMMA.split(phrase)]


def _forward_fill_ids(table: InputTable, rows: Sequence[TableRow]) -> Iterable[TableRow]:
    """Yield, for each row, the row that holds its record id.

    Merged cells export as one id followed by blanks. That is indistinguishable from a missing id, so blanks are
    filled only if no id is repeated.
    """
    record_ids = [row["record_id"] for row in rows if row["record_id"]]
    is_grouped = (
        "label" in table.column_indices and len(set(record_ids)) == len(record_ids) and len(rows) - len(record_ids) > 1
    )
    last_id_row = None
    for row in rows:
        if not row["record_id"] and not (is_grouped and last_id_row):
            raise table.make_error(row.number, "the record id is empty. Fill it in. Nothing was imported.")
        last_id_row = row if row["record_id"] or last_id_row is None else last_id_row
        yield last_id_row


def _merge_answer(record_answers: dict[str, bool | None], study_code: str, value: bool | None) -> None:
    """Merge `value` into `record_answers`. A record with several rows is positive if any row is."""
    if value or record_answers.get(study_code) is None:
        record_answers[study_code] = value


def _select_records(record_answers: Mapping[str, bool | None], value: bool | None) -> list[str]:
    return sorted(study_code for study_code, answer in record_answers.items() if answer is value)
