"""The components of a date in any language, and strict parsing. Ambiguous dates are never guessed."""

import datetime
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from clinie.common.errors import InputError
from clinie.common.messages import format_truncated_list
from clinie.languages import PROFILES
from clinie.tables import InputTable, TableRow

DateOrder = Literal["dmy", "mdy", "ymd"]
DateCandidates = dict[DateOrder | None, datetime.date]
"""The date under each valid order; an unambiguous date has the single key `None`."""

DATE_SEPARATORS = "-/."
"""The punctuation between day, month and year, as the start of a regex character class."""
ORDINAL_REGEX = f"(?:{'|'.join(suffix for profile in PROFILES.values() for suffix in profile.ordinal_suffixes)})"

_MONTH_NUMBERS = {
    name: number
    for profile in PROFILES.values()
    for number, names in enumerate(profile.month_names, 1)
    for name in names.split()
}
_MONTH = "(?:" + "|".join(sorted(_MONTH_NUMBERS, key=len, reverse=True)) + r")\.?"
_DAY = rf"\d{{1,2}}{ORDINAL_REGEX}?"
_YEAR = r"(?:\d{4}|'?\d\d)"
DATE_PATTERN = (
    rf"(?:\d{{4}}[{DATE_SEPARATORS} ]+(?:\d\d?|{_MONTH})[{DATE_SEPARATORS} ]+\d\d?"
    rf"|\d\d? ?[{DATE_SEPARATORS}] ?\d\d? ?[{DATE_SEPARATORS}] ?{_YEAR}"
    rf"|{_DAY}[{DATE_SEPARATORS} ]*(?:of )?{_MONTH}[{DATE_SEPARATORS}, ]*{_YEAR}"
    rf"|{_MONTH}[-/ ]*{_DAY}[{DATE_SEPARATORS}, ]+{_YEAR})(?!\d)"
)
"""Matches a complete date in free text. Compile it with `re.IGNORECASE`."""

_WEEKDAY = rf"(?:{'|'.join(profile.weekday_regex for profile in PROFILES.values())})\.?,? +"
_TIME = r"(?:t|,? +(?:at |om )?)\d\d?(?:[:.]\d\d|\d{4}| ?[ap]m).{0,24}"
_DATE_CELL = re.compile(
    rf"'?(?:{_WEEKDAY})?({DATE_PATTERN}|\d{{8}}|\d\d? \d\d? \d{{4}})\.?(?:{_TIME}|\d{{4}}|\d{{6}})?"
)
_SPREADSHEET_SERIAL = re.compile(r"([1-7]\d{4})(?:[.,]\d+)?")
_MISSING_VALUES = {
    *("", "-", ".", "?", "\\n", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown", "onbekend", "nvt")
}


@lru_cache(maxsize=65536)
def parse_date_candidates(text: str) -> DateCandidates:
    """Return the possible interpretations of `text`; empty if it is not a date."""
    text = " ".join(text.casefold().split())
    if serial := _SPREADSHEET_SERIAL.fullmatch(text):
        return {None: datetime.date(1899, 12, 30) + datetime.timedelta(int(serial[1]))}
    if not (match := _DATE_CELL.fullmatch(text)):
        return {}
    numbers = re.findall(r"\d+", match[1])
    month = next((str(_MONTH_NUMBERS[word]) for word in re.findall("[a-z]+", match[1]) if word in _MONTH_NUMBERS), None)
    components_by_order: dict[DateOrder | None, tuple[str, str, str]]
    if month:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        components_by_order = {None: (year, month, day)}
    else:
        if len(numbers) == 1:
            digits = numbers[0]
            if compact_date := _build_date(digits[:4], digits[4:6], digits[6:]):
                return {None: compact_date}
            numbers = [digits[:2], digits[2:4], digits[4:]]
        first, second, third = numbers
        components_by_order = (
            {None: (first, second, third)}
            if len(first) == 4
            else {"dmy": (third, second, first), "mdy": (third, first, second)}
        )
        if len(first) == len(second) == len(third) == 2:
            components_by_order["ymd"] = first, second, third
    return {order: date for order, parts in components_by_order.items() if (date := _build_date(*parts))}


def _build_date(year: str, month: str, day: str) -> datetime.date | None:
    year_number = int(year)
    if len(year) == 2:
        year_number += 2000 if 2000 + year_number <= datetime.date.today().year + 1 else 1900
    try:
        # Public data sets shift their dates as far as the 2200s.
        return datetime.date(year_number, int(month), int(day)) if 1880 <= year_number <= 2300 else None
    except ValueError:
        return None


def resolve_date(candidates: DateCandidates, allowed_orders: set[DateOrder]) -> datetime.date | None:
    """Return the unique date in `candidates` that matches `allowed_orders`, else None. "ymd" has lowest priority."""
    preferred_dates = {date for order, date in candidates.items() if order is None or order in allowed_orders - {"ymd"}}
    dates = preferred_dates or {date for order, date in candidates.items() if order in allowed_orders}
    return dates.pop() if len(dates) == 1 else None


def iter_dated_rows(
    table: InputTable, column: str, order: DateOrder | None = None, hint: str = "Write them as 2024-01-31."
) -> Iterator[tuple[TableRow, datetime.date | None]]:
    """Yield each row, in order, with the date in `column`. One date such as 31/01/2024 sets the order for all rows."""
    allowed_orders: set[DateOrder] = {order} if order else {"dmy", "mdy", "ymd"}
    pending: list[tuple[TableRow, DateCandidates]] = []
    for row in table:
        text = row[column]
        candidates = parse_date_candidates(text)
        if not candidates and text.casefold() not in _MISSING_VALUES:
            raise table.make_error(
                row.number, f'"{text[:40]}" is not a date. Write it as 2024-01-31, or leave it empty.'
            )
        previous_order_count = len(allowed_orders)
        if candidates and None not in candidates:
            allowed_orders = {candidate_order for candidate_order in allowed_orders if candidate_order in candidates}
            if not allowed_orders:
                expected_order = f"the order {order}" if order else "the order of day and month in the rows above"
                raise table.make_error(
                    row.number, f'"{text}" does not match {expected_order}. Write the dates as 2024-01-31.'
                )
        # A later row may exclude an order, so a date is unambiguous only if all remaining orders agree on it.
        is_unambiguous = (
            len(
                {
                    date
                    for candidate_order, date in candidates.items()
                    if candidate_order is None or candidate_order in allowed_orders
                }
            )
            <= 1
        )
        pending.append((row, candidates))
        if (is_unambiguous and len(pending) == 1) or len(allowed_orders) == 1 < previous_order_count:
            yield from (
                (pending_row, resolve_date(row_candidates, allowed_orders)) for pending_row, row_candidates in pending
            )
            pending.clear()
    if ambiguous_rows := [
        row for row, candidates in pending if candidates and not resolve_date(candidates, allowed_orders)
    ]:
        row_numbers = format_truncated_list([str(row.number) for row in ambiguous_rows])
        raise InputError(
            f"{table.path}, row{'s' * (len(ambiguous_rows) > 1)} {row_numbers}: "
            f'dates such as "{ambiguous_rows[0][column]}" could have the day or the month first. {hint}'
        )
    yield from ((row, resolve_date(candidates, allowed_orders)) for row, candidates in pending)
