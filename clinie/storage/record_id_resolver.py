"""Matching of record ids that a spreadsheet has altered: leading zeros dropped, case changed, or written as 1.2E+11."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from clinie.common.messages import format_suggestion, format_truncated_list
from clinie.storage.record_id_map import RecordIdMap
from clinie.tables import InputTable, TableRow

_SCIENTIFIC_NOTATION = re.compile(r"(\d[.,]?\d*)E\+?(\d{1,2})", re.IGNORECASE)
_INTEGER = re.compile(r"(\d{1,3}(?:,\d{3})+|\d+)(?:[.,]0{1,2})?")


class RecordIdResolver:
    """Resolves each table row to a record, and collects the ids that match none."""

    def __init__(self, id_map: RecordIdMap) -> None:
        self._id_map = id_map
        self._unknown_ids: dict[str, int] = {}

    def resolve_study_code(self, table: InputTable, row: TableRow) -> str:
        """Return the study code for `row`; empty for an unknown record (see `check_unknown_ids`)."""
        if not (raw_id := row["record_id"]):
            raise table.make_error(row.number, "the record id is empty. Fill it in, or delete the row.")
        if study_code := self._id_map.find_study_code(raw_id):
            return study_code
        study_codes = (
            self._match_rounded_id(raw_id)
            if _SCIENTIFIC_NOTATION.fullmatch(raw_id)
            else self._study_codes_by_normalized_id.get(_normalize_id(raw_id), [])
        )
        if len(study_codes) > 1:
            ids = format_truncated_list(
                [f'"{self._id_map.get_record_id(study_code)}"' for study_code in study_codes], 3
            )
            raise table.make_error(
                row.number, f'"{raw_id}" could be any of {ids}. Format the id column as text, and retype it.'
            )
        if not study_codes:
            self._unknown_ids.setdefault(raw_id, row.number)
        return study_codes[0] if study_codes else ""

    def resolve_record_id(self, table: InputTable, row: TableRow) -> str:
        """Return the project's form of the row's record id, or the raw id if the record does not exist yet."""
        study_code = row["record_id"] and self.resolve_study_code(table, row)
        return self._id_map.get_record_id(study_code) if study_code else row["record_id"]

    def check_unknown_ids(self, table: InputTable) -> None:
        if self._unknown_ids:
            (raw_id, row_number), *others = self._unknown_ids.items()
            known_ids = (record.record_id for record in self._id_map.records.values())
            other_ids_message = (
                f" Also unknown: {format_truncated_list([other for other, _ in others], 10)}." if others else ""
            )
            raise table.make_error(
                row_number,
                f'no record "{raw_id}".{format_suggestion(raw_id, known_ids)}{other_ids_message} Nothing was imported.',
            )

    @cached_property
    def _study_codes_by_normalized_id(self) -> dict[str, list[str]]:
        study_codes = defaultdict(list)
        for record in self._id_map.records.values():
            study_codes[_normalize_id(record.record_id)].append(record.study_code)
        return study_codes

    def _match_rounded_id(self, raw_id: str) -> list[str]:
        rounded_value = Decimal(raw_id.replace(",", "."))
        tolerance = Decimal(10) ** min(int(rounded_value.as_tuple().exponent), rounded_value.adjusted() - 2) / 2
        numeric_ids = (
            (normalized_id, study_codes)
            for normalized_id, study_codes in self._study_codes_by_normalized_id.items()
            if normalized_id.isdecimal()
        )
        return [
            study_code
            for normalized_id, study_codes in numeric_ids
            if abs(Decimal(normalized_id) - rounded_value) <= tolerance
            for study_code in study_codes
        ]


def _normalize_id(record_id: str) -> str:
    record_id = record_id.lstrip("'")
    if match := _INTEGER.fullmatch(record_id):
        return match[1].replace(",", "").lstrip("0") or "0"
    return record_id.casefold()
