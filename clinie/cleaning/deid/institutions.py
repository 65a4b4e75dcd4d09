"""Recognizes hospitals, clinics, schools and employers. A service, such as `Mood Disorders Clinic`, is kept."""

from collections.abc import Iterator

from clinie.cleaning.deid.medical_terms import is_eponym, is_used_as_drug
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import COMMON, LOWER, NONE, TITLE, UPPER, Lexeme
from clinie.cleaning.tokenized_page import TokenizedPage

_HEADS = frozenset(("institution", "weak_institution", "institution_ending"))
_NOT_IN_A_NAME = frozenset(("function", "title", "month", "id_label", "attending"))
_MOST_WORDS = 7


def find_institutions(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    done = 0
    for index in page.candidate_indexes:
        word = page.words[index]
        if page.starts[index] < done or word.case is NONE:
            continue
        span = None
        if not word.roles.isdisjoint(_HEADS):
            span = _around_head(page, index)
        is_cued = word.is_capitalized and (page.words[index - 1].roles or "@" in page.gaps[index])
        if not span and is_cued and _is_attended(page, index):
            span = _after_cue(page, index)
        if span:
            yield span
            done = span.end if not word.roles.isdisjoint(_HEADS) else done


def _is_distinctive(word: Lexeme) -> bool:
    """Whether it could tell one institution from another."""
    if "placeish" in word.roles or (
        "institution_ending" in word.roles and word.is_capitalized and not word.in_dictionary
    ):
        return True
    if word.case is NONE or len(word.norm) < 2 or word.roles & (_HEADS | {"service", "connector", "function"}):
        return False
    return not word.is_medical or (
        word.in_gazetteer and len(word.norm) > 4 and not word.is_drug and word.surname_level == COMMON
    )


def _is_hospital(word: Lexeme, following: Lexeme) -> bool:
    return "hospital" in word.roles or ("before_hospital" in word.roles and "institution" in following.roles)


def _is_proper(word: Lexeme) -> bool:
    """Whether it would be a name even where capitals say nothing."""
    if "placeish" in word.roles or "saint" in word.roles:
        return True
    if word.is_ordinary:
        return COMMON in (word.first_name_level, word.surname_level) and not word.roles and word.zipf < 5
    return word.case is not NONE and (word.in_gazetteer or word.case is not LOWER or word.name_odds > 0)


def _joined(page: TokenizedPage, index: int) -> bool:
    mark = page.get_separator(index)
    if mark == ".":
        return (
            "saint" in page.words[index - 1].roles
            or len(page.words[index - 1].norm) == 1
            or page.words[index - 1].norm in ("med", "univ", "gen")
        )
    if "\n" in page.gaps[index] and page.starts_sentence(index - 1):
        return False
    return mark in ("", "'", "&") or page.gaps[index].strip("\r\n") in ("-", "–", "/")


def _wraps(page: TokenizedPage, index: int, head: int) -> bool:
    """Whether a name began on the line before. `Severe Rash` over `Hospital Course` is not one."""
    before, after = page.words[index - 1], page.words[head + 1]
    if _is_proper(before) or before.roles & _HEADS or before.norm == "s" or "-" in page.gaps[index]:
        return True
    runs_on = page.gaps[head + 1] == " " and after.is_capitalized and after.is_ordinary and not after.roles & _HEADS
    complete = any(map(_is_distinctive, page.words[index:head]))
    return not (before.is_medical or runs_on or complete or page.is_label(head))


def _first_word(page: TokenizedPage, head: int) -> int:
    words, first = page.words, head
    titled = words[head].case is TITLE
    while first > max(head - _MOST_WORDS, 0) and _joined(page, first):
        word = words[first - 1]
        if (word.is_drug and not word.in_gazetteer) or ("\n" in page.gaps[first] and not _wraps(page, first, head)):
            break
        if word.norm == "s" and page.get_separator(first - 1) == "'":
            first -= 1
        elif "connector" in word.roles and word.norm in ("and", "en", "of", "van") and first < head:
            other = words[first - 2]
            if not (_joined(page, first - 1) and other.case is TITLE and not other.is_ordinary and titled):
                break
            first -= 1
        elif word.roles & _NOT_IN_A_NAME or word.case is NONE:
            break
        elif (
            word.case is TITLE
            or _is_proper(word)
            or (word.roles & _HEADS and word.case is words[head].case)
            or (word.case is UPPER and (titled or "service" in word.roles))
            or (not titled and "service" in word.roles and words[first - 2].case is TITLE)
        ):
            first -= 1
        else:
            break
    opener = words[first]
    # A capital at the start of a sentence says nothing: "Attends Diabetes Clinic".
    if first < head and page.starts_sentence(first) and opener.is_ordinary and not _is_proper(opener):
        verb = opener.norm.endswith(("ed", "ing", "s")) or opener.zipf > 5 or bool(opener.roles - _HEADS - {"service"})
        first += (verb and not (page.profile.capitalizes_only_names and opener.zipf < 4)) or not titled
    return first


def _last_word(page: TokenizedPage, head: int) -> int:
    words, last = page.words, head
    while last < head + _MOST_WORDS and _joined(page, last + 1) and "\n" not in page.gaps[last + 1]:
        word = words[last + 1]
        if page.is_label(last + 1):
            break
        if word.roles & _HEADS and word.case is words[head].case:
            last += 1
        elif "connector" in word.roles and word.norm not in ("and", "en", "the") and words[head].is_capitalized:
            name = last + 2 + ("connector" in words[last + 2].roles)
            named = words[name].case is TITLE and not words[name].is_medical and not words[name].roles & _NOT_IN_A_NAME
            if not _joined(page, name) or not (named or (words[name].is_capitalized and _is_proper(words[name]))):
                break
            last = name
        elif word.is_capitalized and not word.roles & _NOT_IN_A_NAME and _is_distinctive(word):
            if not (_is_proper(word) or (word.case is TITLE and (last > head or page.profile.capitalizes_only_names))):
                break
            last += 1
        elif (
            last > head
            and word.case is TITLE
            and "connector" in words[last + 2].roles
            and page.profile.capitalizes_only_names
        ):
            last += 1
        else:
            break
    return last


def _around_head(page: TokenizedPage, head: int) -> IdentifierSpan | None:
    words = page.words
    first, last = _first_word(page, head), _last_word(page, head)
    if (
        first == head
        and words[head].roles & _HEADS == {"weak_institution"}
        and page.starts_sentence(head)
        and not page.profile.capitalizes_only_names
    ):
        return None  # "Care for Mary"
    name = words[first : last + 1]
    distinctive = [word for word in name if _is_distinctive(word)]
    if any(map(_is_hospital, name, words[first + 1 : last + 2], strict=False)) and words[head].case is TITLE:
        # "Huntington Clinic" may be a service, but "Huntington Hospital" is a place.
        attended = _is_attended(page, first)
        distinctive += [
            word
            for word in name[:-1]
            if word.case is TITLE and ((word.is_medical and not word.roles) or (attended and not word.roles & _HEADS))
        ]
    if not distinctive or (len(name) == 1 and name[0].in_dictionary):
        return None
    firm = any(word.roles & {"institution", "institution_ending"} for word in name)
    firm |= "company" in words[head].roles and words[head].is_capitalized and first < head
    firm |= page.profile.capitalizes_only_names and first < head and words[head].case is TITLE
    proper = any(_is_proper(word) and (word.case is TITLE or not word.is_ordinary or firm) for word in distinctive)
    if not firm or not words[head].is_capitalized:
        strong = any(
            not word.is_ordinary and word.is_capitalized and (word.in_gazetteer or word.case is TITLE)
            for word in distinctive
        )
        strong |= words[head].case is UPPER and any(not word.is_ordinary and len(word.norm) > 7 for word in distinctive)
        capitalised = any(word.case is TITLE for word in distinctive)
        attended = _is_attended(page, first) or page.is_after_role(first, "toward")
        if not (
            strong
            or (attended and (capitalised or proper))
            or (firm and proper and (capitalised or not all(word.is_ordinary for word in distinctive)))
        ):
            return None
    elif words[head].case is UPPER and not proper:
        return None
    if not firm and is_eponym(page, first):
        return None
    if words[head].case is LOWER and first < head and name[0].is_capitalized:
        last = head - 1
        while words[last].case is LOWER and words[last].norm != "s" and not _is_proper(words[last]):
            last -= 1
    # That a patient was in a nursing home is part of the history; which one is not.
    if first < last and "setting" in words[first].roles:
        first += 1
    elif first < last and "setting" in words[last].roles:
        last -= 1
    return make_span(page, first, last, "INSTITUTION")


def _is_attended(page: TokenizedPage, index: int) -> bool:
    """`at`, `@`, `admitted to`, `Employer:`."""
    words = page.words
    if words[index - 1].norm in ("the", "our", "het", "de") and page.get_separator(index) == "":
        index -= 1
    if page.get_separator(index) == "@" or page.is_after_role(index, "at"):
        return True
    if page.is_after_role(index, "toward") and words[index - 1].norm != "of":
        return "attending" in words[index - 2].roles
    if page.is_after_role(index, "before_person") and page.is_after_role(index - 1, "working"):
        return True
    return page.is_after_role(index, "visiting")


def _is_at_in_prose(page: TokenizedPage, first: int, last: int) -> bool:
    """`a cook at Red Lobster`: running text has no other use for those capitals."""
    words = page.words
    at = first - 1 - (words[first - 1].text == "the" and last > first)
    is_prose = (
        words[at].text == "at"
        and page.gaps[first] == " "
        and (words[at - 1].case is LOWER or not words[at - 1].is_medical)
    )
    is_prose &= not page.is_label(last)
    is_counted = words[last + 1].has_digits and page.gaps[last + 1] == " "  # at Cycle 3
    return is_prose and not is_counted and not any("service" in word.roles for word in (words[first], words[last]))


def _after_cue(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    """`seen at Mass General`, `transferred to UCSF`."""
    words, last = page.words, index
    while last < index + 4 and _joined(page, last + 1) and "\n" not in page.gaps[last + 1]:
        word = words[last + 1]
        named = word.case is TITLE or (word.case is UPPER and not word.is_ordinary) or page.is_possessive(last)
        if not named or word.roles & _NOT_IN_A_NAME or page.is_label(last + 1) or word.is_drug:
            break
        last += 1
    name = words[index : last + 1]
    distinctive = [
        word for word in name if _is_distinctive(word) and word.corrected not in page.gazetteer.non_identifiers
    ]
    if not distinctive or name[0].roles & _NOT_IN_A_NAME or (name[0].has_digits and not name[0].is_ocr_error):
        return None
    if is_eponym(page, index) or is_used_as_drug(page, index):
        return None
    cared_for = any("attending" in words[index - back].roles for back in (2, 3))
    at = page.is_after_role(index, "at") or page.get_separator(index) == "@" or "working" in words[index - 2].roles
    titled = [word for word in distinctive if word.case is TITLE]
    if (
        titled
        and "placeish" in name[0].roles
        and words[index - 1].norm == "the"
        and page.is_after_role(index - 1, "at")
    ):
        found = True  # at the Civic
    elif titled and _is_at_in_prose(page, index, last):
        found = True
    elif any(map(_is_proper, titled)) and (cared_for or at):
        found = any(not word.is_ordinary for word in titled) or cared_for or len(name) > 1
    elif titled:
        found = cared_for and (at or (name[0].case is UPPER and len(name) > 1)) and not words[index - 1].is_capitalized
    else:
        found = any(not word.is_ordinary and len(word.norm) > 1 and word.text.isupper() for word in distinctive) and (
            cared_for or (at and len(name[0].norm) > 3)
        )
    return make_span(page, index, last, "INSTITUTION") if found else None
