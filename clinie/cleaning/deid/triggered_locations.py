"""Matches the employer, venue or residence after a trigger such as `laid off from`, `seen at` or `lives at`."""

from collections.abc import Iterator

from clinie.cleaning.deid.medical_terms import is_eponym, is_used_as_drug
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import COMMON, NONE, TITLE, Lexeme
from clinie.cleaning.tokenized_page import TokenizedPage

_MOST_WORDS = 5
_NOT_IN_A_NAME = frozenset(("function", "title", "month", "id_label", "phone_label", "person", "credential"))
_HEADS = frozenset(("institution", "weak_institution"))
_GENERIC = _HEADS | {"service", "unit"}


def match_employer(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    return _named(page, index, "INSTITUTION", firm=True)


def match_venue(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    return _named(page, index, "INSTITUTION", firm=False)


def match_residence(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    """Match the residence in `lives at 18 birch hollow` or `moved from el paso`."""
    words = page.words
    if not words[index].text[0].isdigit():
        yield from _named(page, index, "PLACE", firm=False)
    elif words[index - 1].norm not in ("in", "near", "on") and page.gaps[index + 1] in (" ", ", "):
        first = index + 1 + (words[index + 1].norm == "the")
        last = _last_word(page, first)
        name = words[first : last + 1]
        is_street = any(_is_proper(page, word) or word.roles & {"street", "weak_street"} for word in name)
        is_street |= (
            bool(name) and name[0].case is TITLE and not name[0].is_medical and words[index - 1].norm != "address"
        )
        if is_street and name[0].roles.isdisjoint(("unit", "after_age")):
            yield make_span(page, index, last, "ADDRESS")


def _last_word(page: TokenizedPage, first: int) -> int:
    """The end of a run of words in one letter case; `first - 1` if there is none."""
    words, case = page.words, page.words[first].case
    for index in range(first, first + _MOST_WORDS):
        word = words[index]
        if index > first and page.gaps[index] not in (" ", "-", " & "):
            return index - 1
        if word.case is not case or case is NONE or not word.roles.isdisjoint(_NOT_IN_A_NAME) or page.is_label(index):
            return index - 1
        if (word.is_drug and not word.in_gazetteer) or (index > first and word.norm in page.gazetteer.action_words):
            return index - 1
    return first + _MOST_WORDS - 1


def _named(page: TokenizedPage, first: int, kind: str, *, firm: bool) -> Iterator[IdentifierSpan]:
    words = page.words
    if "\n" in page.gaps[first] or page.get_separator(first) not in ("", ":", "-"):
        return
    first += words[first].norm == "the" and page.gaps[first + 1] == " "
    name = words[first : _last_word(page, first) + 1]
    if not name:
        return
    if name[0].case is TITLE:
        telling = [word for word in name if _could_name(page, word)]
        is_named = any((firm and not word.is_medical) or _is_proper(page, word) for word in telling)
        length = len(name) if is_named or (firm and len(telling) > 1 and not name[-1].is_medical) else 0
    else:
        length = _caseless_length(page, name, firm)
    last = first + length - 1
    if length and not is_used_as_drug(page, first, last) and (words[last].roles & _HEADS or not is_eponym(page, first)):
        yield make_span(page, first, last, "INSTITUTION" if words[last].roles & _HEADS else kind)


def _could_name(page: TokenizedPage, word: Lexeme) -> bool:
    if word.corrected in page.gazetteer.non_identifiers and word.corrected not in page.gazetteer.places:
        return False
    return len(word.norm) > 1 and word.roles.isdisjoint(_GENERIC)


def _is_proper(page: TokenizedPage, word: Lexeme) -> bool:
    """Whether it is found in names elsewhere too."""
    if not word.is_ordinary:
        return len(word.norm) > 3 and (word.in_gazetteer or word.name_odds > 0.5)
    is_name = COMMON in (word.first_name_level, word.surname_level) and not word.is_medical and word.zipf < 5
    return _could_name(page, word) and (is_name or "placeish" in word.roles)


def _caseless_length(page: TokenizedPage, name: list[Lexeme], firm: bool) -> int:
    """How many of the words are a name, though no capital says so."""
    keys = [word.norm for word in name]
    listed = next((size for size in range(len(name), 0, -1) if " ".join(keys[:size]) in page.gazetteer.places), 0)
    if listed == 1 and name[0].is_ordinary and page.gazetteer.places[keys[0]] != "INSTITUTION":
        listed = int(len(name) == 1 and name[0].zipf < 4.3 and not name[0].is_medical and _could_name(page, name[0]))
    heads = [place for place, word in enumerate(name) if word.roles & _HEADS]
    is_proper = _is_proper(page, name[0])
    is_odd = not name[0].is_ordinary and len(keys[0]) > 4 and not name[0].is_ocr_error and (firm or is_proper)
    if heads and heads[0] < 4 and (listed or is_odd or any(_is_proper(page, word) for word in name[: heads[0]])):
        return max(heads[0] + 1, listed)
    if firm and len(name) < 4 and (is_odd or (is_proper and len(name) > 1)):
        return len(name)
    return listed or int(is_odd)
