"""Extraction of a page's own date, as opposed to a birth date, a fax header or a date in the narrative."""

import datetime
import re
from functools import cache

from clinie.common.resources import read_lexicon_lines
from clinie.languages import PROFILES, Language
from clinie.reading.options import ReadingOptions
from clinie.storage.extracted_page import StatedDate
from clinie.text.dates import DATE_PATTERN, DATE_SEPARATORS, DateOrder, parse_date_candidates, resolve_date

_ANY_DATE = re.compile(rf"(?<![{DATE_SEPARATORS}\w]){DATE_PATTERN}", re.IGNORECASE)
_YEAR = re.compile(rf"[{DATE_SEPARATORS}]\d\d|\d{{4}}")
# A letter's date is on its own line, optionally after a city; a progress note's date starts its line.
_HEADING_DATE = re.compile(rf"(?:(?:[A-Z][\w' -]{{2,25}}), )?((?i:{DATE_PATTERN}))(?:$|\s+[-–—]\s|:\s|\t)")
_BIRTH_LABEL = re.compile(r"(?:birth|d\.?o\.?b|born|geb\w*)\W*$", re.IGNORECASE)
_TITLE_SUFFIXES = (
    "clinic|hospital|cent(?:re|er)|department|unit|services|practice|[a-z]{2,16}(?:olog(?:y|ie)|iatr(?:y|ie))|medicine|"
    "consultation|letter|summary|notes|record|form|(?:poli)?kliniek|ziekenhuis|brief|verslag|consult"
)
_HEADING_LINE_COUNT = 12


@cache
def _compile_labelled_date_pattern(language: Language) -> re.Pattern[str]:
    """Match a date whose label starts a line or cell, or has a colon and follows a title or no word.

    This excludes "Birth date".
    """
    labels = "|".join(map(re.escape, read_lexicon_lines(language, "date_labels.txt")))
    prefix = rf"(?:(?<![a-z] )\b|\b(?:{_TITLE_SUFFIXES}) )"
    start = rf"(?:(?:^|\t|  )\W{{0,3}}(?:{labels})[ \t]*[:;.]?|{prefix}(?:{labels})[ \t]*[:;])"
    return re.compile(rf"{start}[ \t_]*(?:[a-z]{{3,9}}[.,]? )??({DATE_PATTERN})", re.IGNORECASE)


def extract_page_date(text: str, options: ReadingOptions) -> StatedDate:
    """Return the date stated in `text`. With several notes on a page, use the latest, so no content postdates it."""
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    dated_lines = [(index, line) for index, line in enumerate(lines) if _YEAR.search(line)]
    date_texts = [
        date_text
        for _, line in dated_lines
        for date_text in _compile_labelled_date_pattern(options.language).findall(line)
    ] or [
        match[1]
        for index, line in dated_lines
        if index < _HEADING_LINE_COUNT
        and (match := _HEADING_DATE.match(line))
        and not (index and _BIRTH_LABEL.search(lines[index - 1]))
    ]
    candidates = [date_candidates for date_candidates in map(parse_date_candidates, date_texts) if date_candidates]
    if not candidates:
        return None
    orders = _infer_date_orders([line for _, line in dated_lines], options)
    dates = [
        resolve_date(date_candidates, orders) or resolve_date(date_candidates, {"dmy", "mdy"})
        for date_candidates in candidates
    ]
    resolved_dates = [date for date in dates if isinstance(date, datetime.date)]
    return max(resolved_dates) if len(resolved_dates) == len(dates) else "unclear"


def _infer_date_orders(lines: list[str], options: ReadingOptions) -> set[DateOrder]:
    if order := options.settings.explicit_date_order:
        return {order}
    orders: set[DateOrder] = set(PROFILES[options.language].date_orders)
    if len(orders) == 1:
        return orders
    for date_candidates in (
        parse_date_candidates(date_text) for line in lines for date_text in _ANY_DATE.findall(line)
    ):
        if "dmy" in date_candidates or "mdy" in date_candidates:
            orders = {order for order in orders if order in date_candidates}
    return orders
