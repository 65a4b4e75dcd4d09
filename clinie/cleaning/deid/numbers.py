"""Recognizes dates, ages of 90 and over, phone numbers, postal codes, and record, card and device numbers.

Patterns are tried only at the start of a number, and every repetition is bounded, so matching takes linear time.
"""

import re
from collections.abc import Iterator

from clinie.cleaning.deid.dates import match_date
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import LOWER, TITLE, UPPER
from clinie.cleaning.tokenized_page import TokenizedPage
from clinie.text.words import RUN_END_REGEX

_END = RUN_END_REGEX
_SEPARATOR = r"(?:[ ]?[-.][ ]?\r?\n?|[ ]|\r?\n)"
_PHONE = re.compile(
    rf"""(?:(?:1{_SEPARATOR}?\(?)?\d{{3}}(?:\){_SEPARATOR}?|{_SEPARATOR}|/)\d{{3}}{_SEPARATOR}?\d{{4}}  # North America
        | 0[89]0[069]\ ?-?\ ?\d{{4}}                                                # a Dutch service number
        | 0(?:\)?(?:\ ?-\ ?|[ .])?\d){{8,11}}                                      # a trunk prefix, as in Europe
    )(?:,?\ ?(?:x|ext\.?)\ ?\d{{1,6}})?{_END}""",
    re.VERBOSE | re.IGNORECASE,
)
_INTERNATIONAL = re.compile(rf"[1-9](?:[ ().-]{{0,3}}\d){{8,14}}{_END}")
_LOCAL_PHONE = re.compile(rf"[2-9]\d\d[-.]\d{{4}}{_END}")
_CARD = re.compile(
    rf"""(?:\d{{4}}{_SEPARATOR}\d{{3}}{_SEPARATOR}\d{{3}}(?:[ -]{{0,2}}(?-i:[A-Z]{{1,2}}))?  # health card, version code
        | \d{{3}}{_SEPARATOR}\d{{2,3}}{_SEPARATOR}\d{{3,4}}                                # SIN, SSN
        | \d{{4}}(?:{_SEPARATOR}\d{{4}}){{2,3}}
        | \d{{4}}\.\d\d\.\d{{3}}                                                    # BSN
        | (?:\d{{1,3}}\.){{3}}\d{{1,3}}                                             # IP address
    ){_END}""",
    re.VERBOSE,
)
_INSURANCE = re.compile(rf"[A-Z]{{2}}(?: \d\d){{3}} ?[A-D]{_END}")
"""A British National Insurance number."""
_CANADIAN_POSTCODE = re.compile(
    rf"(?!T\dN\d?M[01])[ABCEGHJ-NPRSTVXY][\dOIl][A-Z][ -]?[\dOIlSB][A-Z][\dOIlSB]{_END}", re.I
)
_UK_POSTCODE = re.compile(rf"[A-PR-UWYZ][A-HK-Y]?\d[\dA-HJKMNPR-Y]? ?\d([ABD-HJLNP-UW-Z]{{2}}){_END}", re.I)
_DUTCH_POSTCODE = re.compile(rf"[1-9]\d{{3}}[ -]?([A-Za-z]{{2}}){_END}")
_DOSES = re.compile(rf" [1-9]\d\d(?:[ -][1-9]\d\d){{2}}{_END}(?![ -]\d)")
_AGE = re.compile(r"(?:9\d|1[01]\d)(?![\d]|[.,/]\d)")
_YEAR = re.compile(r"(?:19|20)\d\d")
_DIGITS = re.compile(r"\d+")
_GENE_VARIANT = re.compile(r"rs\d+")
_REFSEQ_PREFIXES = frozenset(("NM", "NC", "NG", "NP", "NR"))
_NUMBER_WORD_ROLES = frozenset(("month", "garbled_month", "old_age"))
_NUMBER_SUFFIX_ROLES = frozenset(("unit", "ordinal", "after_number"))
_MAX_CODE_TOKENS = 8


def find_numbers(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    next_offset = 0
    for index in page.candidate_indexes:
        word = page.words[index]
        if not (word.has_digits or not word.roles.isdisjoint(_NUMBER_WORD_ROLES)) or page.starts[index] < next_offset:
            continue
        span = (
            match_date(page, index)
            or _match_age(page, index)
            or _match_canadian_postcode(page, index)
            or _match_uk_postcode(page, index)
        )
        if not span and (
            doses := page.words[index - 1].is_drug and _DOSES.match(page.pattern_text, page.ends[index - 1])
        ):
            next_offset = doses.end()
        elif not span and word.has_digits and not word.is_ordinary and not _is_decimal_part(page, index):
            span = (
                _match_labeled_code(page, index)
                or _match_formatted_number(page, index)
                or _match_long_code(page, index)
            )
        if span:
            yield span
            next_offset = span.end


def _is_decimal_part(page: TokenizedPage, index: int) -> bool:
    return (
        page.gaps[index] in (".", ",") and page.words[index - 1].text.isdigit() and len(page.words[index - 1].text) < 4
    )


def _find_next_word(page: TokenizedPage, index: int, end: int) -> int:
    while index < len(page.starts) and page.starts[index] < end:
        index += 1
    return index


def has_unit(page: TokenizedPage, index: int) -> bool:
    """Return whether a unit is attached to, or follows, the number at word `index`."""
    suffix = page.words[index].norm.lstrip("0123456789")
    misread_digit = suffix == "l" and len(page.words[index].norm) > 3
    if suffix != page.words[index].norm and "unit" in page.gazetteer.roles.get(suffix, ()) and not misread_digit:
        return True
    if page.gaps[index + 1][:2].strip().startswith("%"):
        return True
    unit = page.words[index + 1]
    # A lone capital is more often a sex, an initial or a version code.
    is_unit = not (unit.is_capitalized and len(unit.norm) == 1) and not page.is_label(index + 1)
    return is_unit and page.is_before_role(index, "unit", ("", "/")) and "\n" not in page.gaps[index + 1]


def _match_age(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    word, last = page.words[index], index
    if "old_age" in word.roles:
        last += page.is_before_role(index, "digit_word", ("", "-"))
        end, suffix = page.ends[last], ""
    elif number := _AGE.match(page.pattern_text, page.starts[index]):
        end, suffix = number.end(), word.norm[len(number[0]) :].replace("0", "o")
    else:
        return None
    roles = page.gazetteer.roles
    is_explicit_age = (
        "after_age" in roles.get(suffix, ())
        or page.is_before_role(last, "after_age", ("", "-"))
        or "jarig" in word.norm
    )
    is_explicit_age |= suffix in ("m", "f") and page.starts_sentence(index) and not page.is_label(index - 1)
    is_explicit_age |= (
        suffix in ("m", "f") and page.words[index - 1].norm == "a" and page.is_after_role(index - 1, "auxiliary")
    )
    # "Age (years): 93", "Age/Sex: 95/F".
    has_compound_label = page.is_label(index - 1) or page.get_separator(index) == "):"
    is_explicit_age |= has_compound_label and page.is_after_role(index - 1, "before_age", ("/", "("))
    if suffix == "s" or word.norm.endswith("ties"):  # in her late 90s
        is_decade = page.is_after_role(index - page.is_after_role(index, "before_month", ("", "-")), "owner")
        return make_span(page, index, index, "AGE") if is_decade else None
    cue_index = index - 1 if page.is_after_role(index, "id_filler") else index
    has_cue = page.is_after_role(cue_index, "before_age", ("", ":", "=")) or (
        not suffix and _is_bare_age(page, index, last)
    )
    has_cue = has_cue and not has_unit(page, last)
    return (
        IdentifierSpan(page.starts[index], end, "AGE")
        if (is_explicit_age or has_cue) and not _is_decimal_part(page, index)
        else None
    )


def _is_bare_age(page: TokenizedPage, index: int, last: int) -> bool:
    """Return whether the number is an age without a label: `died at 96`, `her mother is 94.`, `Father (93)`."""
    words = page.words
    if page.gaps[last + 1][:1] in ("/", "-", "°"):
        return False
    if not page.get_separator(index) and words[index - 1].norm in ("at", "to", "op"):
        return any("life_span" in words[index - distance].roles for distance in (2, 3))
    if words[index].norm.startswith("1"):  # As likely a fever or a pulse.
        return False
    if page.is_after_role(index, "person", (",", "(")):
        return page.get_separator(last + 1)[:1] in (",", ")")
    ends_clause = page.get_separator(last + 1) != "" or words[last + 1].norm in ("and", "en")
    has_person_subject = not words[index - 2].roles.isdisjoint(("person", "pronoun"))
    return has_person_subject and ends_clause and page.is_after_role(index, "auxiliary")


def _find_code_range(page: TokenizedPage, index: int, separators: tuple[str, ...]) -> tuple[int, int]:
    """Return the indexes of the first and last token of a code such as `AB-1234-X`."""
    words, first, last = page.words, index, index
    while first > max(index - 3, 0) and page.gaps[first] == "-":
        token = words[first - 1]
        if (token.case is LOWER and token.is_ordinary and len(token.norm) > 3) or "id_label" in token.roles:
            break
        first -= 1
    while last < index + _MAX_CODE_TOKENS and page.gaps[last + 1].rstrip("\r\n") in separators and words[last + 1].norm:
        token = words[last + 1]
        if not token.has_digits and (page.gaps[last + 1] != "-" or (token.is_ordinary and token.case is not UPPER)):
            break
        last += 1
    return first, last


def _get_label_roles(page: TokenizedPage, index: int) -> frozenset[str]:
    """Return the roles of the label that precedes a code: `MRN:`, `health card no.`, `ID is #`."""
    roles: frozenset[str] = frozenset()
    for word_index in range(index, max(index - 4, 0), -1):
        gap, word = page.gaps[word_index], page.words[word_index - 1]
        if len(gap) > 40 or gap.count("\n") > 1 or gap.strip(" \t\r\n:#.-=_()|°/"):
            break
        if "." in gap and len(word.norm) > 4:
            break
        roles |= word.roles | ({"weak_id_label"} if "#" in gap else set())
        if "id_filler" not in word.roles and not (
            word.norm == "in" and "id_filler" in page.words[word_index - 2].roles
        ):
            break
    return roles


def _match_labeled_code(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    first, last = _find_code_range(page, index, ("-", "/", ".", "_"))
    for _ in range(3):  # Our ref: JW/kb/4491
        token = page.words[first - 1]
        if page.gaps[first] != "/" or len(token.norm) > 4 or token.roles & {"id_label", "weak_id_label", "phone_label"}:
            break
        first -= 1
    if page.words[first - 1].case is UPPER and page.gaps[first] == " " and not page.words[first - 1].roles:
        first -= "id_label" in _get_label_roles(page, first - 1) and len(page.words[first - 1].norm) < 5
    roles = _get_label_roles(page, first)
    if "postcode_label" in roles and len(page.words[index].norm) == 5:
        return make_span(page, first, last, "ADDRESS")
    has_strong_label = "id_label" in roles or "phone_label" in roles
    if not has_strong_label and "weak_id_label" not in roles:
        return None
    while last < index + _MAX_CODE_TOKENS and page.gaps[last + 1] == " " and len(page.words[last + 1].norm) > 1:
        if not page.words[last + 1].pattern_text.isdigit() or has_unit(page, last + 1) or match_date(page, last + 1):
            break
        last = _find_code_range(page, last + 1, ("-",))[1]
    code = page.pattern_text[page.starts[first] : page.ends[last]]
    digit_count = sum(map(str.isdigit, code))
    if has_unit(page, last) or re.fullmatch(r"\d{1,3}[./]\d{1,3}", code):
        return None
    if has_strong_label:
        has_enough_digits = digit_count > 2 or (digit_count > 0 and len(code) > 4)
    else:
        has_enough_digits = (
            digit_count > 3 and not (_YEAR.fullmatch(code) and "#" not in page.gaps[first])
        ) or 2 < digit_count < len(code) - 1
    if not has_enough_digits:
        return None
    formatted = _match_formatted_number(page, index) if first == index else None
    end = max(page.ends[last], formatted.end if formatted else 0)
    start = formatted.start if formatted else page.starts[first]
    return IdentifierSpan(start, end, "PHONE" if "phone_label" in roles else "ID")


def _match_canadian_postcode(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    match = page.words[index].has_digits and _CANADIAN_POSTCODE.match(page.text, page.starts[index])
    return (
        IdentifierSpan(match.start(), match.end(), "ADDRESS")
        if match and sum(map(str.isdigit, match[0])) > match[0].islower()
        else None
    )


def _match_uk_postcode(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    """Match `S18 1QB`, but not `C5 6TH` or `Q4 2HR` unless a town precedes it."""
    if not (match := _UK_POSTCODE.match(page.text, page.starts[index])):
        return None
    letters, town = match[1].lower(), page.words[index - 1]
    is_term = letters in page.gazetteer.dotted or bool(
        page.gazetteer.roles.get(letters, frozenset()) & _NUMBER_SUFFIX_ROLES
    )
    is_town = town.corrected in page.gazetteer.places or (
        town.case is TITLE and not town.is_ordinary and " " in match[0]
    )
    has_location = (is_town and not town.is_medical and not town.roles) or "postcode_label" in town.roles
    has_postcode_format = " " in match[0] and (match[0].isupper() or page.get_separator(index) == ",") and not is_term
    return (
        IdentifierSpan(page.starts[_find_address_start(page, index)], match.end(), "ADDRESS")
        if has_location or has_postcode_format
        else None
    )


def _find_address_start(page: TokenizedPage, postcode_index: int) -> int:
    """Return the index of the house number in `27 The Paddocks, Ely, CB6 9BX`, which has no street suffix."""
    for index in range(postcode_index - 1, max(postcode_index - 10, -1), -1):
        word = page.words[index]
        if page.gaps[index + 1] not in (" ", ", ", "-"):
            break
        if word.case is not TITLE:
            return index if word.text[0].isdigit() and len(word.norm) < 5 else postcode_index
    return postcode_index


def _match_formatted_number(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    text, start, gap = page.pattern_text, page.starts[index], page.gaps[index]
    if not text[start].isdigit():
        return None
    if gap.endswith("+") and (match := _INTERNATIONAL.match(text, start)):
        return IdentifierSpan(start - 1, match.end(), "PHONE")
    if gap == " " and page.words[index - 1].case is UPPER and (match := _INSURANCE.match(text, page.starts[index - 1])):
        return IdentifierSpan(match.start(), match.end(), "ID")
    for pattern, kind in (_PHONE, "PHONE"), (_CARD, "ID"), (_LOCAL_PHONE, "PHONE"):
        if match := pattern.match(text, start):
            numbers = _DIGITS.findall(match[0])
            # Doses and ranges are round, and a sequence of doses has a unit.
            all_round = len(numbers) > 1 and all(number.endswith(("0", "25", "75")) for number in numbers)
            is_measurement = (all_round and pattern is not _PHONE) or bool(re.match(r"0[.,]|0 \d ", match[0]))
            is_measurement = is_measurement or has_unit(page, _find_next_word(page, index, match.end()) - 1)
            if not is_measurement and not all(map(_YEAR.fullmatch, numbers)):
                return IdentifierSpan(start - (gap.endswith("(") and ")" in match[0]), match.end(), kind)
    if match := _DUTCH_POSTCODE.match(text, start):
        next_index = _find_next_word(page, index, match.end())
        letters, town = page.words[next_index - 1], page.words[next_index]
        if not page.profile.has_four_digit_postcodes:  # Only between a house number and a town.
            follows_house_number = page.get_separator(index) == "," and (
                page.words[index - 1].has_digits or page.gaps[index - 1] == "-"
            )
            precedes_town = (
                match[1].isupper() and town.case is TITLE and not town.is_medical and page.gaps[next_index] == " "
            )
            is_code = follows_house_number and precedes_town and not has_unit(page, index)
            return IdentifierSpan(start, page.ends[next_index], "ADDRESS") if is_code else None
        if (
            town.case is TITLE
            and town.corrected in page.gazetteer.max_place_lengths
            and page.get_separator(next_index) in ("", ",")
        ):
            return IdentifierSpan(start, match.end(), "ADDRESS")
        if page.is_after_role(index - page.is_after_role(index, "id_filler"), "postcode_label", ("", ":")):
            return IdentifierSpan(start, match.end(), "ADDRESS")
        is_separate_word = next_index - 1 > index and (
            (not letters.is_capitalized and (letters.zipf > 4.5 or letters.is_medical or bool(letters.roles)))
            or (letters.is_medical and bool(_YEAR.match(match[0])))
        )
        if not is_separate_word and not has_unit(page, index):
            return IdentifierSpan(start, match.end(), "ADDRESS")
    return None


def _match_long_code(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    """Match an unlabeled number that is too long to be a dose, a count or a result."""
    if len(page.words[index].text) < 4 and page.gaps[index] != "-" and not page.gaps[index + 1].startswith("-"):
        return None
    first, last = _find_code_range(page, index, ("-",))
    code = page.pattern_text[page.starts[first] : page.ends[last]]
    numbers = _DIGITS.findall(code)
    max_digit_run = max(map(len, numbers), default=0)
    has_letters = any(map(str.isalpha, code))
    if (
        max_digit_run < 5
        and not (max_digit_run == 4 and has_letters and code[0].isupper())
        and not (len(numbers) > 2 and max_digit_run > 2)
    ):
        return None
    if _GENE_VARIANT.fullmatch(code) or (len(numbers) == 2 and not has_letters and all(map(_YEAR.fullmatch, numbers))):
        return None
    if page.gaps[first] == "_" and page.words[first - 1].text in _REFSEQ_PREFIXES:  # NM_000106.6
        return None
    if max_digit_run < 8 and (has_unit(page, last) or page.gaps[index].endswith("$")):
        return None
    if max_digit_run < 7 and not has_letters:
        is_measurement = (
            "measure" in page.words[index - 1].roles | page.words[index - 2].roles | page.words[index - 3].roles
        )
        if is_measurement or all(number.endswith("000" if max_digit_run > 4 else ("0", "5")) for number in numbers):
            return None
    if len(code) == 5 and (
        page.is_after_role(index, "state_code", ("", ",", ".")) and page.words[index - 1].is_capitalized
    ):
        return make_span(page, index - 1, last, "ADDRESS")
    return make_span(page, first, last, "ID", low_confidence=max_digit_run < 7 or has_letters)
