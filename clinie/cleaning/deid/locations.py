"""Recognizes towns, regions and street addresses."""

import re
from collections.abc import Iterator

from clinie.cleaning.deid.medical_terms import is_eponym, is_used_as_drug
from clinie.cleaning.deid.name_boundaries import skip_particles
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import COMMON, LOWER, NONE, TITLE, UPPER
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage

_STREET_ROLES = frozenset(("street", "weak_street", "street_first", "street_ending", "post_box", "region"))
_ORDINAL = re.compile(r"\d{1,3}(?:[s5][tf]|[nurt]d|[tf][hb]|ste|de|er?)", re.IGNORECASE)
_DUTCH_POSTCODE = re.compile(r"[1-9]\d{3}[A-Z]{2}")
_NOT_IN_A_TOWN = frozenset(("function", "title", "month", "dwelling", "phone_label", "service", "person"))
_INSIDE_A_NAME = "", "-", "'", "."


def find_locations(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    words, longest = page.words, page.gazetteer.max_place_lengths
    for index in page.candidate_indexes:
        word = words[index]
        if not word.roles.isdisjoint(_STREET_ROLES) and (span := _address(page, index)):
            yield span
            if span.kind == "ADDRESS":
                yield from _towns_after(page, page.get_word_range(span.start, span.end)[1])
        if word.case is NONE or (word.case is LOWER and word.is_ordinary):
            continue
        article = words[index - 1]  # De Bilt, La Porte
        if (
            not article.is_candidate
            and article.is_capitalized
            and article.norm in longest
            and (span := _listed_place(page, index - 1))
        ):
            yield span
        if (word.corrected in longest and (span := _listed_place(page, index))) or (span := _cued_place(page, index)):
            yield span


def _towns_after(page: TokenizedPage, last: int) -> Iterator[IdentifierSpan]:
    """`3 Church Lane, Great Barrow, Chester`."""
    for _ in range(3):
        first = last + 1
        if page.gaps[first] != ", ":
            return
        last = first
        while last < first + 3 and page.gaps[last + 1] in (" ", "-") and page.words[last + 1].case is TITLE:
            last += 1
        name = page.words[first : last + 1]
        if any(word.case is not TITLE or word.is_medical or word.roles & _NOT_IN_A_TOWN for word in name):
            return
        if page.is_label(last) or (page.gaps[last + 1] == " " and page.words[last + 1].case is LOWER):
            return
        if name[0].corrected in page.gazetteer.non_identifiers:
            return
        yield make_span(page, first, last, "PLACE", low_confidence=True)


def _listed_place(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    words, places = page.words, page.gazetteer.places
    last = index
    while last + 1 < index + page.gazetteer.max_place_lengths[words[index].corrected]:
        if page.get_separator(last + 1) not in _INSIDE_A_NAME:
            break
        last += 1
    while (phrase := " ".join(word.corrected for word in words[index : last + 1])) not in places:
        if last == index:
            return None
        last -= 1
    kind, word = places[phrase], words[index]
    state = _state_after(page, last)
    located = page.is_after_role(index, "toward") or page.is_after_role(index, "at") or _is_cued(page, index)
    if last > index:
        parts = words[index : last + 1]
        found = not all(part.is_ordinary for part in parts) or (words[last].is_capitalized and word.is_capitalized)
        found &= word.case is not UPPER or located or state > last or not all(part.is_ordinary for part in parts)
    elif word.is_ordinary:
        proper = word.case is TITLE and not page.starts_sentence(index) and not word.is_medical and not word.roles
        found = state > last or _is_cued(page, index) or (proper and located and word.zipf < 4.3)
        found |= page.profile.capitalizes_only_names and word.is_capitalized and _stands_where_a_town_does(page, index)
        found |= (proper or located) and kind == "INSTITUTION"
        alone = page.get_separator(index) == page.get_separator(index + 1) == BLOCK_BREAK
        found |= (
            alone and page.profile.capitalizes_only_names and word.zipf < 4.5 and not word.is_medical and not word.roles
        )
        found &= word.corrected not in page.gazetteer.non_identifiers
    elif word.case is LOWER:
        found = len(word.norm) > 3 and (located or kind == "INSTITUTION" or (len(word.norm) > 5 and word.name_odds > 0))
    else:
        found = word.case is TITLE or kind == "INSTITUTION" or len(word.norm) > 4 or located
        found &= not (
            page.starts_sentence(index) and any(score > word.literal_zipf for _, score in word.ocr_candidates)
        )
    if not found or (state == last and (is_eponym(page, index) or is_eponym(page, last))):
        return None
    if last == index and not located and is_used_as_drug(page, index):
        return None
    first = index - (page.is_after_role(index, "placeish", ("", "-")) and words[index - 1].case is TITLE)
    if state == last and page.is_before_role(last, "placeish") and words[last + 1].case is TITLE:
        last = state = last + 1  # Houston Methodist
    return make_span(page, first, state, kind, low_confidence=not located and state == last)


def _stands_where_a_town_does(page: TokenizedPage, index: int) -> bool:
    """After a Dutch postal code, or before a letter's date: `Leiden, 4 maart`."""
    words = page.words
    if any(_DUTCH_POSTCODE.fullmatch("".join(word.text for word in words[index - back : index])) for back in (1, 2)):
        return True
    opens_line = index == 0 or page.is_after_break(index)
    return opens_line and page.get_separator(index + 1) == "," and words[index + 1].text.isdigit()


def _state_after(page: TokenizedPage, last: int) -> int:
    """The index of the state or province that follows a town; `last` if none does."""
    code = page.words[last + 1]
    bracketed = page.get_separator(last + 1) == "(" and page.gaps[last + 2].startswith(")")
    if (code.case is UPPER or bracketed) and "state_code" in code.roles and not page.is_label(last + 1):
        mark = page.get_separator(last + 1)
        is_person = page.words[last].surname_level == COMMON or not page.words[last].in_gazetteer
        if mark in (",", "(") and page.words[last].is_capitalized and not ("credential" in code.roles and is_person):
            return last + 1 if page.words[last].case is TITLE or not code.roles & {"function"} else last
        if mark == "" and page.words[last + 2].has_digits and len(page.words[last + 2].norm) in (3, 5, 6):
            return last + 1
    return last


def _is_cued(page: TokenizedPage, index: int) -> bool:
    """`lives in`, `City:`."""
    if "address_label" in page.words[index - 1].roles and page.is_label(index - 1):
        return "\n" not in page.gaps[index] and not page.is_label(index)
    index -= page.words[index - 1].text in ("De", "Het") and page.get_separator(index) == ""
    return page.is_after_role(index, "toward") and any("residing" in page.words[index - back].roles for back in (2, 3))


def _cued_place(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    """A place that no list holds."""
    words, word = page.words, page.words[index]
    if "saint" in word.roles and word.is_capitalized and page.get_separator(index + 1) in ("", ".", "-"):
        name = words[index + 1]
        named = name.is_capitalized and (
            not name.is_ordinary or (name.case is TITLE and word.case is TITLE and name.in_gazetteer)
        )
        if named and len(name.norm) > 2 and not is_eponym(page, index + 1):
            return make_span(page, index, index + 1 + page.is_possessive(index + 1), "PLACE")
    if word.case is UPPER and "state_code" in word.roles and "function" not in word.roles and _is_cued(page, index):
        return make_span(page, index, index, "PLACE")
    if (
        word.is_medical
        or word.roles & {"function", "service", "month"}
        or word.corrected in page.gazetteer.non_identifiers
    ):
        return None
    if "place_ending" in word.roles and word.case is TITLE and not (word.in_dictionary and page.starts_sentence(index)):
        return make_span(page, index, _state_after(page, index), "PLACE")
    if word.is_ordinary and (
        word.case is not TITLE or (not word.in_gazetteer and word.zipf > 3.5 and "placeish" not in word.roles)
    ):
        return None
    if (
        word.case is TITLE
        and (not word.is_ordinary or (page.profile.capitalizes_only_names and page.get_separator(index + 1) == "("))
        and _state_after(page, index) > index
    ):
        return make_span(page, index, index + 1, "PLACE")
    if not _is_cued(page, index) or (word.case is not TITLE and len(word.norm) < 4):
        return None
    if (
        word.is_ordinary
        and not word.in_gazetteer
        and page.is_label(index - 1)
        and words[index - 1].norm in ("site", "location")
    ):
        return None
    last = index
    while last < index + 3 and page.gaps[last + 1] in (" ", "-") and words[last + 1].case is TITLE:
        last += 1
    return make_span(page, index, _state_after(page, last), "PLACE")


def _address(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    words, word = page.words, page.words[index]
    numbered = words[index + 1].text[:1].isdigit() and page.get_separator(index + 1) in ("", ".", "#")
    if "post_box" in word.roles:
        lead = index - 2 if words[index - 1].norm == "o" else index - 1 if words[index - 1].norm == "po" else index
        is_box = lead < index or len(word.norm) > 3 or (len(words[index + 1].norm) > 2 and word.case is TITLE)
        is_route = word.norm == "rr" and "#" in page.gaps[index + 1] and word.is_capitalized
        return make_span(page, max(lead, 0), index + 1, "ADDRESS") if numbered and (is_box or is_route) else None
    if "street_ending" in word.roles:
        return _compound_street(page, index, numbered)
    if (
        page.profile.puts_house_number_last
        and word.case is TITLE
        and "street" in word.roles
        and page.is_before_role(index, "connector")
    ):
        last = skip_particles(page, index + 1)  # Laan van Meerdervoort 12
        if words[last].case is TITLE:
            housed = words[last + 1].text[:1].isdigit() and page.gaps[last + 1] == " "
            return make_span(page, index, _house_number(page, last) if housed else last, "ADDRESS")
    if "street_first" in word.roles and words[index - 1].text.isdigit() and page.get_separator(index) in ("", ","):
        last = index
        while last < index + 5 and page.gaps[last + 1] in (" ", "-", "'", "’"):
            if not (words[last + 1].is_capitalized or "connector" in words[last + 1].roles):
                break
            last += 1
        if last > index:
            return make_span(page, index - 1, last, "ADDRESS")
    return _named_street(page, index, numbered)


def _compound_street(page: TokenizedPage, index: int, numbered: bool) -> IdentifierSpan | None:
    """`Kerkstraat 12a`."""
    word = page.words[index]
    firm = any(word.corrected.endswith(ending) for ending in ("straat", "laan", "plein", "gracht", "singel", "steeg"))
    numbered = numbered and not page.is_before_role(index + 1, "unit") and "\n" not in page.gaps[index + 1]
    if word.is_medical or word.is_drug or (word.in_dictionary and not firm and len(page.words[index + 1].norm) > 3):
        return None
    if word.is_capitalized and not word.in_dictionary:
        found = numbered or firm
    elif word.is_capitalized:
        found = (firm and numbered) or ((firm or numbered) and word.case is TITLE and not page.starts_sentence(index))
    else:
        found = numbered and (firm or not word.is_ordinary)
    return make_span(page, index, _house_number(page, index) if numbered else index, "ADDRESS") if found else None


def _house_number(page: TokenizedPage, street: int) -> int:
    """The last piece of `12`, `12 a`, `12-3` or `12 bis`."""
    last, addition = street + 1, page.words[street + 2]
    if page.gaps[last + 1] == "-" and 0 < len(addition.norm) < 4:
        return last + 1
    lone_letter = len(addition.norm) == 1 and addition.norm != "u"
    return last + (page.gaps[last + 1] == " " and (lone_letter or "dwelling" in addition.roles))


def _named_street(page: TokenizedPage, index: int, numbered: bool) -> IdentifierSpan | None:
    """`1200 N. Maple Ave., Apt 4`, `Elm Street`, `Cook County`."""
    words, word = page.words, page.words[index]
    firm = "weak_street" not in word.roles
    first = index
    while first > max(index - 4, 0) and page.get_separator(first) in _INSIDE_A_NAME:
        part = words[first - 1]
        ordinal = bool(_ORDINAL.fullmatch(part.pattern_text))
        if page.get_separator(first) == "." and len(part.norm) > 2:
            break
        if not ordinal and (
            part.case is NONE
            or ("function" in part.roles and len(part.norm) > 1)
            or ("unit" in part.roles and "compass" not in part.roles)
        ):
            break
        if part.case is LOWER and part.norm != "s" and not ordinal and word.is_capitalized:
            break
        first -= 1
    if first == index:
        return None
    name = words[first:index]
    number = words[first - 1]
    housed = number.text[:1].isdigit() and len(number.norm) < 7 and page.gaps[first] in (" ", ", ", "  ")
    distinct = any(
        not part.is_ordinary or COMMON in (part.first_name_level, part.surname_level) or "placeish" in part.roles
        for part in name
    )
    if f"{name[-1].norm}_{word.norm}" in page.gazetteer.non_streets:
        return None
    distinct |= (
        word.norm == "st" and len(name) < 3 and page.get_separator(first) == "" and words[first - 1].case is LOWER
    )
    if any(part.is_medical and not part.in_gazetteer and len(part.norm) > 2 for part in name):
        return None
    if housed:
        if not (word.case is TITLE or (firm and "service" not in word.roles) or distinct):
            return None
        if not firm and word.case is not TITLE and len(word.norm) > 3 and all(part.is_ordinary for part in name):
            return None
        if (
            "title" in word.roles
            and words[index + 1].case is TITLE
            and not words[index + 1].is_ordinary
            and page.get_separator(index + 1) in ("", ".")
            and not distinct
        ):
            return None
        first -= 1
        if page.gaps[first] == "-" and words[first - 1].text.isdigit():
            first -= 1
    elif word.case is TITLE and (
        firm or (word.norm in ("st", "lane", "drive") and distinct and not words[index + 1].is_capitalized)
    ):
        if page.starts_sentence(first) and name[0].is_ordinary and not name[0].in_gazetteer:
            first += 1
        if first == index or (not distinct and "region" in word.roles):
            return None
    elif firm and word.case is not TITLE and name[-1].is_capitalized and distinct and not name[-1].is_ordinary:
        first = index - 1
    elif words[first - 1].norm == "on" and word.case is name[0].case and len(name) == 1 and distinct:  # on yonge st
        ends = page.get_separator(index + 1) != "" or "\n" in page.gaps[index + 1]
        if name[0].is_medical or not (
            firm or (word.norm == "st" and ends and (name[0].in_gazetteer or not name[0].is_ordinary))
        ):
            return None
    else:
        return None
    last = index
    if numbered and page.profile.puts_house_number_last:
        last = _house_number(page, index)
    if (
        page.is_before_role(last, "compass", ("", "."))
        and words[last + 1].is_capitalized
        and not page.is_label(last + 1)
    ):
        last += 1
    if page.is_before_role(last, "dwelling", ("", ",", ".", ".,")) and (
        words[last + 2].has_digits or len(words[last + 2].norm) == 1
    ):
        last += 2
    elif "#" in page.get_separator(last + 1) and words[last + 1].has_digits:
        last += 1
    return make_span(page, first, last, "PLACE" if "region" in word.roles else "ADDRESS")
