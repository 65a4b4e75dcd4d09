"""Matches the names that follow a trigger phrase such as `her sons`, `paged` or `entered by`."""

from collections.abc import Callable, Iterator

from clinie.cleaning.deid.medical_terms import is_disease_name, is_eponym, is_used_as_drug
from clinie.cleaning.deid.name_boundaries import find_name_end
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import COMMON, LOWER, NONE, TITLE
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage

_MOST_NAMES = 10
_ROLES_OF_NAMES = frozenset(("particle", "weak_particle", "placeish", "weak_street", "weak_month", "month", "unit"))
_AFTER_A_NAME = frozenset(("after_person", "auxiliary", "credential"))


def match_relatives(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    return _listed(page, index, _is_given_name)


def match_staff(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    return _listed(page, index, _is_any_name)


def match_preceding_relative(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    """Match a name that precedes a relationship in parentheses: `BILL (SON)`."""
    word = page.words[index]
    if (
        word.first_name_level == COMMON
        and word.roles <= _ROLES_OF_NAMES
        and not word.is_drug
        and not is_eponym(page, index)
    ):
        yield make_span(page, index, index, "NAME", low_confidence=word.is_ordinary)


def match_surname(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    """Match the surname in `mr tate`, but not in `mr jet`."""
    word = page.words[index]
    is_plain = (
        word.is_medical or (word.in_dictionary and word.zipf > 4.4) or word.corrected in page.gazetteer.non_identifiers
    )
    if word.surname_level and not is_plain and page.gaps[index] == " " and _is_free(page, index):
        yield make_span(page, index, index, "NAME", low_confidence=word.is_ordinary)


def match_signer(page: TokenizedPage, first: int) -> Iterator[IdentifierSpan]:
    """Match the line below a closing such as `Kind regards`, if it contains only a name."""
    if "\n" not in page.gaps[first] or "." in page.gaps[first] or not page.words[first].in_gazetteer:
        return
    for last in range(first, first + 3):
        word = page.words[last]
        if word.case is not TITLE or not word.roles <= _ROLES_OF_NAMES or page.is_label(last):
            return
        if page.gaps[last + 1] != " ":
            yield make_span(page, first, last, "NAME")
            return


def match_authors(page: TokenizedPage, index: int) -> Iterator[IdentifierSpan]:
    """Match the user names or initials in `Entered by tnguyen` and `Typist: bsw`."""
    word = page.words[index]
    if "\n" in page.gaps[index] or page.is_label(index) or page.get_separator(index) not in ("", ":"):
        return
    stem = word.norm.rstrip("0123456789")
    is_login = not word.in_dictionary and any(
        len(stem) > cut + 2 and "S" in page.gazetteer.names.get(stem[cut:], "") for cut in (1, 2)
    )
    longest = 3 if page.get_separator(index) else 2  # "Verified by PCR"
    is_initials = 1 < len(word.norm) <= longest and word.norm.isalpha() and word.case is not TITLE and not word.roles
    is_initials &= not (word.is_medical or word.zipf > 4 or word.norm in page.gazetteer.dotted)
    if (is_login and not word.is_medical) or (
        is_initials and (page.get_separator(index + 1) or "\n" in page.gaps[index + 1])
    ):
        yield make_span(page, index, index, "NAME", low_confidence=word.is_ordinary)


def _listed(page: TokenizedPage, index: int, is_name: Callable[[TokenizedPage, int], bool]) -> Iterator[IdentifierSpan]:
    """`Kavya (12), Arun (9) and River (4)`."""
    words, case = page.words, page.words[index].case
    for _ in range(_MOST_NAMES):
        if words[index].case is not case or not _is_free(page, index) or not is_name(page, index):
            return
        if is_eponym(page, index) or (words[index].is_drug and is_used_as_drug(page, index)):
            return
        last = find_name_end(page, index, cued=False) if page.get_separator(index + 1) != "," else index
        yield make_span(page, index, last, "NAME", low_confidence=words[index].is_ordinary and case is not TITLE)
        index = last + 1
        is_aside = page.get_separator(index) == "(" and page.gaps[index + 1].startswith(")")
        index += is_aside or (words[index].text.isdigit() and len(words[index].norm) < 3)
        if words[index].norm in ("and", "en") and page.get_separator(index) in ("", ",", ")", "),"):
            index += 1
        elif page.get_separator(index) not in (",", "),", "&", ")&"):
            return


def _is_free(page: TokenizedPage, index: int) -> bool:
    """Whether nothing else explains the word."""
    word = page.words[index]
    if word.case is NONE or len(word.norm) < 3 or word.has_digits:
        return False
    # "dawn" has the roles of "down", which a scanner may have made it from.
    roles = page.gazetteer.roles.get(word.norm, frozenset()) if word.in_dictionary else word.roles
    if not roles <= _ROLES_OF_NAMES or "\n" in page.gaps[index] or page.is_label(index):
        return False
    return not (word.is_drug and not word.first_name_level) and not (
        "month" in word.roles and page.words[index + 1].has_digits
    )


def _is_given_name(page: TokenizedPage, index: int) -> bool:
    word = page.words[index]
    if not word.is_ordinary:
        return _is_spelled_like_a_name(page, index)
    if word.case is not TITLE:
        return bool(word.first_name_level) and _stands_as_a_name(page, index) and page.get_separator(index) != ":"
    if word.is_medical and (
        page.get_separator(index) == ":" or page.is_possessive(index) or is_disease_name(page, index)
    ):
        return False  # A family history.
    is_prose = (
        page.words[index - 1].case is LOWER
        and page.get_separator(index) != ":"
        and not word.norm.endswith(("ed", "ing", "s"))
    )
    is_person = bool(word.first_name_level) or (
        not word.is_medical and (word.surname_level == COMMON or (is_prose and word.zipf < 4.8))
    )
    return (
        is_person
        and (word.first_name_level == COMMON or word.corrected not in page.gazetteer.non_identifiers)
        and _ends(page, index)
    )


def _is_any_name(page: TokenizedPage, index: int) -> bool:
    word = page.words[index]
    if not word.is_ordinary:
        return _is_spelled_like_a_name(page, index)
    if word.case is TITLE:
        is_first = (
            word.first_name_level and not word.is_medical and word.corrected not in page.gazetteer.non_identifiers
        )  # Assist Max
        return bool(word.surname_level == COMMON or is_first) and _ends(page, index)
    return (word.surname_level == COMMON or word.first_name_level > 0) and _stands_as_a_name(page, index)


def _is_spelled_like_a_name(page: TokenizedPage, index: int) -> bool:
    word = page.words[index]
    if word.case is TITLE:
        return word.in_gazetteer or word.name_odds > -4
    return len(word.norm) > 3 and word.name_odds > (-2 if word.first_name_level or word.surname_level else 1)


def _ends(page: TokenizedPage, index: int) -> bool:
    """`Key`, but not `Key Findings`."""
    following = page.words[index + 1]
    runs_on = following.is_capitalized and following.is_ordinary and page.gaps[index + 1] in (" ", "-")
    return not runs_on or following.surname_level == COMMON or "credential" in following.roles


def _stands_as_a_name(page: TokenizedPage, index: int) -> bool:
    """For an ordinary word whose letter case says nothing: `nurse joy gave`, but not `wife hope to`."""
    word, following = page.words[index], page.words[index + 1]
    common = COMMON in (word.first_name_level, word.surname_level)
    if word.zipf > (5.2 if common else 4.5):
        return False
    acts = (
        page.gaps[index + 1] == " "
        and following.norm.endswith("ed")
        and following.zipf > 4
        and not following.is_medical
    )
    acts |= following.norm == "to" and page.words[index - 1].norm in ("told", "asked")
    if word.first_name_level == COMMON and (acts or page.is_before_role(index, "auxiliary")):
        return True
    if word.corrected in page.gazetteer.non_identifiers:
        return False
    if (word.is_medical and word.first_name_level != COMMON) or (
        word.case is LOWER and page.words[index - 1].is_capitalized
    ):
        return False
    if page.gaps[index + 1] != " ":
        return common and page.get_separator(index + 1) in (".", ",", "(", BLOCK_BREAK)
    if following.norm in page.gazetteer.action_words or (common and not following.roles.isdisjoint(_AFTER_A_NAME)):
        return True
    return common and following.norm in ("and", "at", "re")
