"""Expands a name over an unlisted given name, and a Dutch name or place over adjacent capitalized words.

Dutch capitalizes few words mid-sentence, so one that is adjacent to an identifier is nearly always part of it.
"""

import re

from clinie.cleaning.deid.spans import IdentifierSpan
from clinie.cleaning.lexemes import COMMON, TITLE, Lexeme
from clinie.cleaning.tokenized_page import TokenizedPage

_MAX_EXPANSION_WORDS = 6
_UNDOTTED_PREFIX = re.compile(r"[A-Z]{2,3}|[1-4]e")
"""Matches the first word of `AB Visser` or `2e Kerkstraat`."""
_PROPER_KINDS = frozenset(("NAME", "PLACE", "INSTITUTION", "ADDRESS"))
_EXCLUDED_ROLES = frozenset(
    (
        "function",
        "credential",
        "title",
        "weak_title",
        "person",
        "id_label",
        "phone_label",
        "name_label",
        "month",
        "setting",
    )
)


def expand_span(page: TokenizedPage, span: IdentifierSpan) -> IdentifierSpan:
    span = include_given_name(page, span)
    if not page.profile.masks_whole_proper_phrases or span.kind not in _PROPER_KINDS:
        return span
    first, last = page.get_word_range(span.start, span.end)
    if first > last:
        return span
    start = page.starts[_include_titles(page, _expand_left(page, first, span.kind))]
    end = span.end if span.kind == "ADDRESS" else page.ends[_expand_right(page, last, span.kind)]
    return span._replace(start=min(start, span.start), end=max(end, span.end))


def include_given_name(page: TokenizedPage, span: IdentifierSpan) -> IdentifierSpan:
    if span.kind != "NAME":
        return span
    first, last = page.get_word_range(span.start, span.end)
    is_partial = first <= last and _has_unmasked_given_name(page, first, last)
    return span._replace(start=page.starts[first - 1]) if is_partial else span


def _has_unmasked_given_name(page: TokenizedPage, first: int, last: int) -> bool:
    """Return whether a lone surname follows a rare word in the same case: `Boka Tidwell`, `tamsin holloway`."""
    word, surname = page.words[first - 1], page.words[last]
    is_alone = all("particle" in part.roles for part in page.words[first:last])
    if not is_alone or page.gaps[first] != " " or word.case is not surname.case:
        return False
    if (
        word.first_name_level and word.case is TITLE and surname.surname_level and not word.roles and word.zipf < 4.7
    ):  # Honey Singh
        return word.corrected not in page.gazetteer.non_identifiers or word.first_name_level == COMMON
    if surname.is_ordinary:
        return False
    if word.roles or len(word.norm) < 4 or word.has_digits or word.corrected in page.gazetteer.non_identifiers:
        return False
    if surname.first_name_level and not surname.surname_level:
        return False
    if not word.is_ordinary:
        return word.is_capitalized or (surname.surname_level == COMMON and word.name_odds > -1)
    if (
        not word.is_capitalized
        or (word.is_drug and word.in_dictionary)
        or (word.in_dictionary and word.norm.endswith(("ed", "ing", "ly", "s")))
    ):
        return False
    is_mid_sentence = word.case is TITLE and not page.starts_sentence(first - 1) and not word.is_medical
    return not word.in_dictionary or word.zipf < (4.3 if is_mid_sentence else 3.2 if word.is_medical else 3.5)


def _is_identifier_part(word: Lexeme, kind: str) -> bool:
    is_medical = word.is_drug or (word.is_medical and kind != "INSTITUTION")
    if kind == "NAME" and word.in_dictionary and not word.in_gazetteer:
        return False
    return word.case is TITLE and len(word.norm) > 2 and not is_medical and word.roles.isdisjoint(_EXCLUDED_ROLES)


def _expand_left(page: TokenizedPage, first: int, kind: str) -> int:
    for _ in range(_MAX_EXPANSION_WORDS):
        word, gap = page.words[first - 1], page.gaps[first]
        if (
            gap == " "
            and kind in ("NAME", "ADDRESS")
            and _UNDOTTED_PREFIX.fullmatch(word.text)
            and not (word.is_medical or word.roles)
        ):
            return first - 1
        if gap not in (" ", "-") or not _is_identifier_part(word, kind):
            break
        if gap == " " and page.starts_sentence(first - 1) and "placeish" not in word.roles:
            break
        first -= 1
    return first


def _expand_right(page: TokenizedPage, last: int, kind: str) -> int:
    words = page.words
    for _ in range(_MAX_EXPANSION_WORDS):
        next_index = last + 1
        if (
            page.gaps[next_index] == " "
            and words[next_index].roles & {"institution", "setting"} == {"institution"}
            and kind == "INSTITUTION"
        ):
            last = next_index
            continue
        # "Bosch en Duin", "Stichting voor Jeugd en Gezin".
        while next_index < last + 3 and page.gaps[next_index] == " " and "connector" in words[next_index].roles:
            next_index += 1
        if (
            page.gaps[next_index] not in (" ", "-")
            or page.is_label(next_index)
            or not _is_identifier_part(words[next_index], kind)
        ):
            break
        if next_index > last + 1 and kind == "NAME" and not words[next_index].is_ordinary:
            break  # Two people.
        last = next_index
    return last


def _include_titles(page: TokenizedPage, first: int) -> int:
    """Return the start index including academic titles: `Prof. dr. ir.` is identifying, also in street names."""
    start = first
    for index in range(first, max(first - _MAX_EXPANSION_WORDS, 0), -1):
        word = page.words[index - 1]
        if page.get_separator(index) not in ("", ".") or word.roles.isdisjoint(("title", "academic_title")):
            break
        if "academic_title" in word.roles:
            start = index - 1
    return start
