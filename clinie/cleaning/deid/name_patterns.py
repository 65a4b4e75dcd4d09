"""Word patterns that indicate a name without a preceding cue."""

from clinie.cleaning.deid.medical_terms import is_eponym, is_used_as_drug
from clinie.cleaning.lexemes import COMMON, LOWER, TITLE, UPPER, Lexeme
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage

_HARMLESS_ROLES = frozenset(("particle", "weak_particle", "state_code", "placeish", "weak_street", "unit"))
"""These do not explain a capital."""


def is_surname_first(page: TokenizedPage, index: int) -> bool:
    """Return whether word `index` starts a name like `NWOSU, IFEOMA`, as a whole field or after `by`."""
    surname, given = page.words[index : index + 2]
    if (
        not (surname.is_capitalized and given.is_capitalized and page.get_separator(index + 1) == ",")
        or "\n" in page.gaps[index + 1]
    ):
        return False
    opens = index == 0 or "\n" in page.gaps[index] or page.get_separator(index) in (BLOCK_BREAK, ":")
    if not (opens or page.is_after_role(index, "before_person")) or not (
        _may_be_a_name(surname) and _may_be_a_name(given)
    ):
        return False
    if page.get_separator(index + 2) == "," or (
        surname.corrected in page.gazetteer.places and surname.surname_level != COMMON
    ):
        return False
    sure_surname = surname.surname_level == COMMON or (
        not surname.is_ordinary and (surname.in_gazetteer or surname.name_odds > 0)
    )
    sure_given = given.first_name_level == COMMON or (
        not given.is_ordinary and (given.first_name_level > 0 or given.name_odds > 0)
    )
    if sure_surname and sure_given:
        return not (surname.is_ordinary and given.is_ordinary) or _ends_field(page, index + 1)
    is_odd = (sure_surname and not surname.is_ordinary) or (sure_given and not given.is_ordinary)
    return (is_odd or (sure_surname and not given.in_dictionary)) and _ends_field(page, index + 1)


def _may_be_a_name(word: Lexeme) -> bool:
    if word.has_digits or len(word.norm) < 2 or not word.roles.isdisjoint(("credential", "title", "month", "person")):
        return False
    return (
        COMMON in (word.first_name_level, word.surname_level)
        or (not word.in_dictionary and word.zipf < 4)
        or (word.in_gazetteer and not word.is_medical)
    )


def _ends_field(page: TokenizedPage, index: int) -> bool:
    following = page.words[index + 1]
    is_numbered = following.has_digits or following.corrected == "dob" or "id_label" in following.roles
    is_numbered |= "before_date" in following.roles and page.words[index + 2].has_digits
    return is_numbered or page.get_separator(index + 1) in (BLOCK_BREAK, "(", "-") or "\n" in page.gaps[index + 1]


def is_described_as_person(page: TokenizedPage, index: int) -> bool:
    """Return whether the context describes a person.

    Examples: `Hope (daughter)`, `Bill, her son,`, `Art is a 45 year old`, `the Hall family`, `Dawn's`.
    """
    words, word = page.words, page.words[index]
    if word.case is not TITLE or not word.in_gazetteer or (word.is_drug and not word.first_name_level):
        return False
    if not word.roles.isdisjoint(("person", "function", "title", "weak_title", "person_label", "service")):
        return False
    if words[index + 1].norm == "family" and words[index - 1].norm == "the":
        return word.surname_level == COMMON or (
            word.surname_level > 0 and word.corrected not in page.gazetteer.non_identifiers
        )
    if (
        word.first_name_level
        and not word.is_medical
        and word.corrected not in page.gazetteer.non_identifiers
        and _is_placed(page, index)
    ):
        return True
    if word.first_name_level != COMMON and (word.is_ordinary or not word.first_name_level):
        return False
    if page.is_possessive(index):
        return not word.is_medical and page.gaps[index + 2] == " " and not is_eponym(page, index)
    role = index + 1 + ("owner" in words[index + 1].roles)
    if "person" in words[role].roles and page.get_separator(index + 1) in ("(", ","):
        return page.get_separator(role + 1)[:1] in (")", ",")
    is_aged = words[index + 2].norm in ("a", "an", "een") and words[index + 3].has_digits
    return is_aged and page.is_before_role(index, "auxiliary") and "after_age" in words[index + 4].roles


def _is_placed(page: TokenizedPage, index: int) -> bool:
    """`Bunny (wife)`, `Precious RPN`, `Cherry from Bayshore`, `Star Ramos, MA`: enough even for a rare name."""
    words, following = page.words, page.words[index + 1]
    if words[index].roles:
        return False
    if page.get_separator(index + 1) == "(":
        return "person" in following.roles and page.get_separator(index + 2)[:1] == ")"
    if page.gaps[index + 1] != " " or not page.starts_sentence(index):
        return False
    if following.text == "from":
        return words[index + 2].case is TITLE and words[index].zipf < 4.5
    if "credential" in following.roles:
        return words[index].zipf < 4.5
    is_surname = following.case is TITLE and following.surname_level > 0 and not following.is_ordinary
    return is_surname and words[index + 2].case is UPPER and page.gaps[index + 2] in (" ", ", ")


def is_capitalized_in_prose(page: TokenizedPage, index: int) -> bool:
    """Return whether a common name has an otherwise unexplained capital: `I reviewed Mark in clinic`, `per Wu`."""
    before, word, after = page.words[index - 1], page.words[index], page.words[index + 1]
    if word.case is not TITLE or page.gaps[index] != " " or not word.roles <= _HARMLESS_ROLES:
        return False
    is_prose = before.case is LOWER or (before.case is TITLE and page.starts_sentence(index - 1) and before.zipf > 4)
    if not is_prose or before.norm in ("a", "the", "in") or "lettered" in before.roles or page.is_label(index):
        return False
    if (after.is_capitalized or after.has_digits or "particle" in after.roles) and page.get_separator(index + 1) in (
        "",
        "-",
    ):
        return False
    if word.first_name_level == COMMON:
        is_name = before.case is LOWER or bool(before.roles) or not word.is_medical
    else:
        is_surname = word.surname_level == COMMON or (word.surname_level > 0 and len(word.norm) == 2)
        is_name = is_surname and page.is_after_role(index, "before_person") and not word.is_medical
        is_name = is_name and (word.corrected not in page.gazetteer.non_identifiers or before.norm in ("by", "per"))
    return is_name and not (word.is_drug or is_eponym(page, index) or is_used_as_drug(page, index))
