"""Recognizes a date that starts with a number or a month. A year alone is not an identifier."""

import re

from clinie.cleaning.deid.spans import IdentifierSpan
from clinie.cleaning.lexemes import LOWER, MONTH_SENTINEL, TITLE
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage
from clinie.text.dates import DATE_SEPARATORS, ORDINAL_REGEX
from clinie.text.words import RUN_END_REGEX

_MARK = f"[{DATE_SEPARATORS}]"
_END = rf"{RUN_END_REGEX}(?![.,/]\d{{1,3}}\b(?!{_MARK}))"
_MONTH = f"{MONTH_SENTINEL}{{3,12}}"
_DAY = rf"(?:[0-3]?\d|[1-3][Ol]|[Ol]\d|[23]?[lI](?=s[tf])|l[lO](?=[tf][hb]))(?:[a-zA-Z]{{2}}|{ORDINAL_REGEX}|1h)?"
_YEAR = r"(?:(?:1[89]|2[0-2])\d\d|'\d\d)"
_BETWEEN = rf"(?:\s{{0,3}}[{DATE_SEPARATORS},]{{1,2}}\s{{0,3}}|\s{{0,4}})"
_DAYS = rf"{_DAY}(?:\ ?(?:-|&|and|to|t/m|en)\ ?{_DAY})?"
_TEXTUAL_DATE = re.compile(
    rf"""(?:{_DAYS}(?:(?:\sday)?\sof\s|{_BETWEEN}){_MONTH}(?:{_BETWEEN}{_YEAR}|{_MARK}\d\d|\ \d\d(?![:\d]|\ ?[a-z]))?
        | {_YEAR}{_BETWEEN}{_MONTH}(?:{_BETWEEN}{_DAY})?
        | {_MONTH}(?:\sof\s|{_BETWEEN}){_YEAR}
        | {_MONTH}(?:\sthe\s|{_BETWEEN}){_DAYS}
            (?:(?:\sof\s|{_BETWEEN}){_YEAR}|[-/]\d\d|,\ ?\d\d(?![:\d]|\ ?[-a-z]))?
        | {_MONTH}[-/]\d\d
    ){RUN_END_REGEX}""",
    re.VERBOSE,
)
_SEPARATOR = rf"_{{0,4}}\ ?{_MARK}\ ?_{{0,4}}\r?\n?"
_NUMERIC_DATE = re.compile(
    rf"""(?:(?P<year_first>(?:1[89]|2[0-2])\d\d)
            (?:{_SEPARATOR}\d\d?{_SEPARATOR}\d\d?|\ [01]\d\ [0-3]\d)(?:T[\d:]{{4,8}}Z?)?
        | \d\d?{_SEPARATOR}\d\d?{_SEPARATOR}(?P<year_last>[12]\d{{3}}|'\d\d)
        | (?P<roman>[0-3]?\d{_MARK}\ ?(?:I[VX]|VI{{0,3}}|XI{{0,2}}|I{{1,3}}){_MARK}\ ?(?:19|20)?\d\d)
        | (?P<slash_misread>[0-3]?\d(?:[17][0-3]?\d/|/[0-3]?\d[17])(?:19|20)\d\d)
        | [0-3]\d\ [0-3]\d\ (?P<spaced>(?:19|20)\d\d)
        | (?P<boxed>[0-3]?\d[ |\t]{{1,3}}[0-3]?\d[ |\t]{{1,3}}(?:19|20)\d\d)
        | (?P<one>\d\d?)(?P<mark>{_MARK})(?P<two>\d\d?)(?P=mark)\d\d(?!{_MARK}\d{{1,3}}(?!{_MARK}|\d))
        | (?P<month_and_year>(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d|(?:19|20)\d\d[-/]0[1-9])
        | (?P<day_and_month>(?P<left>[0-3]?\d)[-/](?P<right>[0-3]?\d)){_END}
    ){RUN_END_REGEX}""",
    re.VERBOSE,
)
_UNSEPARATED_DATE = re.compile(r"((?:19|20)\d\d|[\dol]?\d)([a-z]{3,9}?)(\d\d|[12][\dol]{3})?|()([a-z]{3,9})(\d{1,4})")
_PHONE_REMAINDER = re.compile(r"(?: ?\d){6}(?![\d:])")
_FRACTIONS = {"1/2", "1/3", "2/3", "1/4", "3/4", "5/5", "4/5", "2/2"}
_SNELLEN = {f"6/{metres}" for metres in (6, 9, 12, 15, 18, 24, 30)}
_MAX_MEASUREMENT_CUE_DISTANCE = 12
_COMMON_DENOMINATORS = frozenset((2, 3, 4, 5, 6, 7, 10, 12, 15, 20, 30))
"""Maximums of scores and grades, and the days in a week and months in a year."""


def match_date(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    word, start = page.words[index], page.starts[index]
    if (match := _TEXTUAL_DATE.match(page.pattern_text, start)) and MONTH_SENTINEL not in page.text[
        start : match.end()
    ]:
        if _is_textual_date(page, index, match):
            return IdentifierSpan(_find_date_start(page, index), match.end(), "DATE")
    elif "month" in word.roles:
        return _match_lone_month(page, index)
    elif match := _NUMERIC_DATE.match(page.pattern_text, start):
        if _is_numeric_date(page, index, match):
            return IdentifierSpan(start, match.end(), "DATE")
    elif (unseparated := _UNSEPARATED_DATE.fullmatch(word.norm)) and "month" in page.gazetteer.roles.get(
        unseparated[2] or unseparated[5], ()
    ):
        end = page.ends[index]
        if year := re.compile(rf"[,/] ?{_YEAR}\b").match(page.pattern_text, end):
            end = year.end()
        return IdentifierSpan(start, end, "DATE")
    return None


def _is_followed_by_unit(page: TokenizedPage, index: int, end: int) -> bool:
    while index < len(page.starts) and page.starts[index] < end:
        index += 1
    unit = page.words[index]
    is_adjacent = page.gaps[index] in (" ", "") and not page.is_label(index) and len(unit.norm) > 1
    return (is_adjacent and "unit" in unit.roles) or page.gaps[index].startswith("%")


def _is_textual_date(page: TokenizedPage, index: int, match: re.Match[str]) -> bool:
    month_index = next(
        word_index
        for word_index in range(index, index + 6)
        if page.words[word_index].pattern_text.startswith(MONTH_SENTINEL)
    )
    word = page.words[month_index]
    has_year = bool(re.search(r"\d{4}|'\d\d", match[0]))
    if _is_followed_by_unit(page, index, match.end()) and not (has_year and month_index > index):
        return False
    if "garbled_month" in word.roles:
        return (has_year and len(re.findall(r"\d+", match[0])) > 1) or bool(re.search(rf"\d{ORDINAL_REGEX}", match[0]))
    if "weak_month" not in word.roles and word.norm == word.corrected:
        return True
    # "the dose of 20 may cause", "in 2019 may have", "BP dec 10".
    number_count = len(re.findall(r"\d+", match[0]))
    if word.case is LOWER:
        has_date_context = page.is_after_role(index, "before_date", ("", ":")) or "-" in match[0] or "/" in match[0]
        return (
            number_count > 1
            or has_date_context
            or (has_year and month_index == index)
            or bool(re.search(r"\d[a-z]", match[0]))
            or ("function" not in word.roles and (month_index > index or len(word.norm) > 3))
        )
    return (
        number_count > 1
        or month_index == index
        or not (page.starts_sentence(month_index) or ("function" in word.roles and word.case is not TITLE))
    )


def _find_date_start(page: TokenizedPage, index: int) -> int:
    """Return the date's start offset, including a day spelled out before the month: `the twenty-first of May`."""
    first = index
    if "month" in page.words[index].roles:
        word_index = index - 1 if page.words[index - 1].norm == "of" else index
        while word_index > index - 4 and page.is_after_role(word_index, "day_word", ("", "-")):
            first = word_index = word_index - 1
    return page.starts[first]


def _match_lone_month(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    word, start, last = page.words[index], _find_date_start(page, index), index
    while last < index + 2 and word.is_capitalized and page.is_before_role(last, "day_word", ("", "-")):
        last += 1
    has_cue = page.is_after_role(index, "before_month", ("", "-")) or last > index or start < page.starts[index]
    if word.norm != word.corrected and not has_cue and len(word.norm) < 7:
        return None
    if "function" in word.roles:
        is_date = has_cue and word.case is TITLE
    elif "weak_month" in word.roles or len(word.norm) < 4:
        is_date = has_cue and (word.case is TITLE or len(word.norm) > 3 or "weak_month" not in word.roles)
    else:
        is_date = True
    return IdentifierSpan(start, page.ends[last], "DATE") if is_date else None


def _is_numeric_date(page: TokenizedPage, index: int, match: re.Match[str]) -> bool:
    if any(match.group("year_first", "year_last", "roman", "spaced", "slash_misread")):
        return not (
            page.gaps[index] == "-" and page.words[index - 1].is_capitalized and not page.words[index - 1].is_ordinary
        )
    if _is_followed_by_unit(page, index, match.end()):
        return False
    has_cue = page.is_after_role(index, "before_date", ("", ":", ".", ".:"))
    if match["boxed"]:
        return page.is_after_role(index, "before_date", ("", ":", ".", ".:", "|", ":|", BLOCK_BREAK))
    if match["day_and_month"] and match[0][:3] == "06-" and _PHONE_REMAINDER.match(page.pattern_text, match.end()):
        return False
    if page.gaps[index] in ("-", "/", ".") and page.words[index - 1].has_digits and match["day_and_month"]:
        return False
    if match["month_and_year"]:
        return has_cue or match[0] not in ("1/2000", "1-2000")
    smaller, larger = sorted(map(int, (match["one"] or match["left"], match["two"] or match["right"])))
    if not (1 <= smaller <= 12 and larger <= 31):
        return False
    if match["one"]:
        if (
            match["mark"] == "-"
            and page.is_after_role(index, "insulin", ("", ":"))
            and not re.search(r"\b0\d", match[0])
        ):
            return False  # Units at each meal.
        return (
            has_cue
            or not page.words[index - 1].is_drug
            or not all(int(part) % 5 == 0 for part in re.findall(r"\d+", match[0]))
        )
    if match[0] in _FRACTIONS or _is_measurement(page, index, match[0]):
        return False
    is_zero_padded = match["left"].startswith("0") and len(match["left"]) == len(match["right"]) == 2
    is_score = match["right"] == "10" and page.words[index - 1].norm in ("from", "until", "tot")
    if is_zero_padded or (has_cue and not is_score and ("/" in match[0] or page.profile.has_hyphenated_short_dates)):
        return True
    return "/" in match[0] and not is_score and _is_bare_date(page, index, int(match["left"]), int(match["right"]))


def _is_measurement(page: TokenizedPage, index: int, ratio: str) -> bool:
    """Return whether `ratio` is a measurement.

    True for `Acuity fell from 6/9 to 6/24` and `her score was 6/24`, but not for `vision loss since 6/24`.
    """
    left, slash, right = ratio.partition("/")
    if not slash or left[0] == "0" or int(left) > int(right):
        return False
    cues, is_range = page.gazetteer.measurement_cues, False
    for word_index in range(index - 1, max(-1, index - _MAX_MEASUREMENT_CUE_DISTANCE), -1):
        word, gap = page.words[word_index], page.gaps[word_index + 1]
        if "\n" in gap or "." in gap:
            return False
        # VA is also a hospital, and `scores from 6/12 to 6/24` may be a date range.
        if word.norm in cues["acuity"] and (len(word.norm) > 2 or not is_range):
            return ratio in _SNELLEN
        if word.norm in cues["score"]:
            return not is_range and not any(page.gaps[gap_index] == "/" for gap_index in range(word_index + 1, index))
        is_range = is_range or word.norm in cues["span"]
        is_ratio = word.has_digits and "/" in (page.gaps[word_index], gap)
        if not is_ratio and word.norm not in cues["to_reading"] and word.norm not in cues["span"]:
            return False
    return False


def _is_bare_date(page: TokenizedPage, index: int, left: int, right: int) -> bool:
    """Return whether `left/right` is a date (`Colonoscopy 11/22`) and not a score, dose, count or duration."""
    before, after = page.words[index - 1], page.words[index + 2]
    if page.gaps[index + 2].startswith(":") and (index == 0 or "\n" in page.gaps[index]):
        return True
    if page.is_after_role(index, "appointment", ("", ":")):
        return True
    if (right in _COMMON_DENOMINATORS and left <= right) or (left, right) == (24, 7):
        return False
    if page.get_separator(index) in ("", ":", "=", "(", "-") and "\n" not in page.gaps[index]:
        is_acronym = not before.text[1:].islower() and before.is_capitalized and len(before.norm) < 7
        if (
            before.is_drug
            or before.has_digits
            or is_acronym
            or not before.roles.isdisjoint(("before_ratio", "instrument"))
        ):
            return False
    if "%" in page.gaps[index] or (page.gaps[index].endswith("(") and left < right < 13):
        return False
    is_counted = after.norm.endswith("s") and "function" not in after.roles and left <= right
    return not (page.gaps[index + 2] == " " and after.case is LOWER and (is_counted or "after_ratio" in after.roles))
