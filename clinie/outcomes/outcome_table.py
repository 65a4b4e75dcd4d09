"""Parser for the outcome table. Its dates are unshifted, so it is read on each use and never stored."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clinie.common.errors import InputError
from clinie.common.messages import format_truncated_list
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.record_id_resolver import RecordIdResolver
from clinie.tables import RECORD_ID_NAMES, open_table
from clinie.tables.booleans import parse_boolean
from clinie.text.dates import DateOrder, iter_dated_rows

_COLUMNS = {
    "record_id": RECORD_ID_NAMES,
    "outcome": ("event", "case", "label", "uitkomst"),
    "date": ("outcome_date", "event_date", "date_of_outcome", "datum"),
}


class PatientOutcome(NamedTuple):
    study_code: str
    row_number: int
    day: int | None
    """The ordinal of a case's outcome date, shifted like the record's notes; None for a control."""
    date_offset: int
    groups: tuple[str, ...]


def read_outcomes(
    path: Path, record_id_map: RecordIdMap, group_columns: Sequence[str], date_order: DateOrder | None
) -> list[PatientOutcome]:
    """Return one outcome per patient: the earliest, if there are several."""
    record_ids, outcome_by_code, undated_rows = RecordIdResolver(record_id_map), dict[str, PatientOutcome](), []
    grouping = {f"group {index}": heading for index, heading in enumerate(group_columns)}
    with open_table(path, _COLUMNS, list(_COLUMNS), column_overrides=grouping) as table:
        for row, date in iter_dated_rows(table, "date", date_order):
            if (is_case := parse_boolean(table, row, row["outcome"] or "?")) is None:
                raise table.make_error(row.number, "the outcome is not given. Enter 1 or 0, or remove the row.")
            if is_case and not date:
                undated_rows.append(row.number)
            if study_code := record_ids.resolve_study_code(table, row):
                date_offset = record_id_map.records[study_code].date_offset
                day = date.toordinal() + date_offset if date and is_case else None
                outcome = PatientOutcome(
                    study_code, row.number, day, date_offset, tuple(row[column] for column in grouping)
                )
                outcome_by_code[study_code] = min(outcome, outcome_by_code.get(study_code, outcome), key=_get_sort_day)
        record_ids.check_unknown_ids(table)
    if undated_rows:
        raise make_rows_error(path, undated_rows, "the outcome is 1, but there is no date. Enter the outcome date.")
    return list(outcome_by_code.values())


def _get_sort_day(outcome: PatientOutcome) -> int:
    return outcome.day or datetime.date.max.toordinal()


def make_rows_error(path: Path, row_numbers: Sequence[int], message: str) -> InputError:
    return InputError(
        f"{path}, row{'s' * (len(row_numbers) > 1)} "
        f"{format_truncated_list([str(row_number) for row_number in sorted(row_numbers)], 20)}: {message}"
    )
