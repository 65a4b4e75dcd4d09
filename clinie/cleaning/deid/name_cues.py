"""Rates the preceding words as a cue for a name, and checks whether a word is compatible with that cue."""

from enum import IntEnum

from clinie.cleaning.deid.medical_terms import is_disease_name, is_eponym, is_used_as_drug
from clinie.cleaning.deid.name_boundaries import find_name_end, get_name_separator
from clinie.cleaning.lexemes import COMMON, LOWER, TITLE, UPPER, Lexeme
from clinie.cleaning.tokenized_page import TokenizedPage

_CUES = frozenset(("before_person", "title", "weak_title", "name_label", "person_label", "person", "initials_label"))
NON_NAME_ROLES = frozenset(("title", "credential", "name_label", "id_label", "phone_label"))
_SUBJECT_LABELS = frozenset(("re", "for", "subject", "betreft", "onderwerp"))


class NameCueStrength(IntEnum):
    """How strongly the preceding words indicate that a word is a name."""

    NONE = 0
    PERSON = 1
    """`his wife`, `Nurse`."""
    LABEL = 2
    """`Patient:`."""
    NAME_LABEL = 3
    TITLE = 4


def get_name_cue(page: TokenizedPage, index: int) -> NameCueStrength:
    before = page.words[index - 1]
    if "credential" in before.roles and page.gaps[index] in (",", ", ") and page.words[index - 2].is_capitalized:
        given = page.words[index]  # BAKER MD, TOM
        if given.first_name_level == COMMON and given.is_capitalized and not (given.roles or given.is_medical):
            return NameCueStrength.NAME_LABEL
    if _introduces_a_name(page, index):
        return NameCueStrength.NAME_LABEL
    if before.roles.isdisjoint(_CUES):
        return NameCueStrength.NONE
    roles, gap, mark = before.roles, page.gaps[index], get_name_separator(page, index)
    is_measure = page.words[index - 2].has_digits and before.case is not TITLE  # 450 ms
    if mark in ("", ".", ",") and "title" in roles and not is_measure:
        if "\n" in gap and page.words[index].is_ordinary and not _may_be_a_name(page.words[index]):
            return NameCueStrength.NONE  # The name was cut off, and another line follows.
        if page.is_after_role(index - 1, "determiner") and (
            page.words[index].is_ordinary or not page.words[index].is_capitalized
        ):
            return NameCueStrength.PERSON  # "my Dr. said"
        if before.case is TITLE and mark != ",":
            return NameCueStrength.TITLE
        word = page.words[index]
        if before.case is UPPER and word.case is TITLE and "title_or_term" in roles and not mark:
            if word.surname_level != COMMON and word.corrected in page.gazetteer.non_identifiers:
                return NameCueStrength.NONE  # MR Brain
            if word.is_medical and is_disease_name(page, index) and not is_eponym(page, index):
                return NameCueStrength.NAME_LABEL  # MR Parkinson
        same_case = before.case is page.words[index].case and (mark == "." or before.norm == "dr")
        if mark != ",":
            return NameCueStrength.NAME_LABEL if same_case or "title_or_term" not in roles else NameCueStrength.PERSON
    if len(gap) < 60 and gap.count("\n") < 2 and (":" in gap or "\t" in gap or "__" in gap or "|" in gap):
        if "name_label" in roles or "initials_label" in roles:
            return (
                NameCueStrength.NONE
                if is_non_person_label(page, index - 1)
                else NameCueStrength.LABEL
                if "\n" in gap
                else NameCueStrength.NAME_LABEL
            )
        return NameCueStrength.LABEL if "person_label" in roles or "person" in roles else NameCueStrength.NONE
    if "weak_title" in roles and mark in ("", "."):
        return NameCueStrength.LABEL if page.words[index].is_capitalized and mark == "" else NameCueStrength.PERSON
    if page.is_after_role(index, "before_person") and page.is_after_role(index - 1, "talking"):
        return NameCueStrength.PERSON
    if mark in ("", ",", "(", "-") and ("person" in roles or "name_label" in roles or "initials_label" in roles):
        return NameCueStrength.PERSON
    return NameCueStrength.NONE


def _introduces_a_name(page: TokenizedPage, index: int) -> bool:
    """`Her name is`, `goes by`, `SIGNED`."""
    if "naming" not in page.words[index - 1].roles or not page.words[index].is_capitalized:
        return False
    phrase = f"{page.words[index - 2].norm}_{page.words[index - 1].norm}"
    is_close = page.get_separator(index) in ("", '"', "“") and "\n" not in page.gaps[index]
    is_naming = not page.gazetteer.naming_phrases.isdisjoint((phrase, page.words[index - 1].norm))
    return is_close and is_naming and not is_non_person_label(page, index - 2)


def is_non_person_label(page: TokenizedPage, label: int) -> bool:
    """Return whether the name label at index `label` refers to an object, as in `Drug name`."""
    return page.is_after_role(label, "before_drug") or page.is_after_role(label, "named_thing")


def _may_be_a_name(word: Lexeme) -> bool:
    return COMMON in (word.first_name_level, word.surname_level) or (
        word.in_gazetteer and word.zipf < 4.2 and not word.roles
    )


def matches_name_cue(page: TokenizedPage, index: int, cue: NameCueStrength, first: int) -> bool:
    word, common = page.words[index], COMMON in (page.words[index].first_name_level, page.words[index].surname_level)
    if page.is_after_role(index, "initials_label", ("", ":")):
        return word.case is UPPER and len(word.norm) < 5
    if page.is_label(index) and cue is not NameCueStrength.TITLE and (word.is_ordinary or word.case is UPPER):
        return False
    if cue is NameCueStrength.TITLE and word.is_capitalized:
        return word.in_gazetteer or not (word.is_drug or word.roles & {"function", "weak_title"})
    if word.is_drug and not word.first_name_level:
        return False
    if not word.is_ordinary:
        if word.case is TITLE:
            return cue > NameCueStrength.PERSON or common or (word.name_odds > -6 and not is_eponym(page, index))
        if cue >= NameCueStrength.NAME_LABEL:
            return True
        if word.case is UPPER and len(word.norm) < 5:
            return common or (cue is NameCueStrength.LABEL and find_name_end(page, index, cued=False) > index)
        if cue is NameCueStrength.LABEL and (word.is_capitalized or find_name_end(page, index, cued=True) > index):
            return len(word.norm) > 2
        return common or (
            len(word.norm) > 3 and word.name_odds > (0 if word.in_gazetteer or cue is NameCueStrength.LABEL else 2)
        )
    full_name = find_name_end(page, index, cued=True) > index
    ends_line = "\n" in page.gaps[index + 1] or index + 1 == len(page.starts)
    if ends_line and word.case is TITLE and word.first_name_level and page.is_after_role(index, "closing", ("", ",")):
        return True
    if "function" in word.roles:
        if (
            cue is NameCueStrength.PERSON
            and word.case is TITLE
            and word.first_name_level == COMMON
            and page.words[index - 1].case is LOWER
        ):
            return not page.starts_sentence(index)  # her son Will
        if cue is NameCueStrength.PERSON and word.case is UPPER and page.words[index + 1].zipf > 5:
            return False  # SON WILL CALL
        return (
            common
            and word.is_capitalized
            and (full_name or (cue is NameCueStrength.NAME_LABEL and page.get_separator(index + 1) != ""))
        )
    if page.words[index - 1].norm == "cc" and word.is_medical and not (common or full_name):
        return False  # Also the chief complaint.
    if cue >= NameCueStrength.NAME_LABEL:
        eponym = word.in_gazetteer and word.is_medical
        alone = page.get_separator(index + 1) != "" or "\n" in page.gaps[index + 1]
        unusual = (
            word.is_capitalized
            and not word.is_medical
            and not word.roles
            and (full_name or (word.in_gazetteer and alone))
        )
        unusual |= word.case is TITLE and bool(word.first_name_level) and _introduces_a_name(page, index)
        return common or eponym or unusual or (word.case is TITLE and word.in_gazetteer and word.zipf < 4.5)
    if not word.is_capitalized:
        return (
            word.first_name_level == COMMON
            and word.zipf < 4.9
            and (full_name or page.is_before_role(index, "after_person"))
        )
    if is_eponym(page, index) or (word.is_drug and is_used_as_drug(page, index)):
        return False
    if first < index and word.case is TITLE:
        return word.in_gazetteer
    if cue is NameCueStrength.LABEL:
        surname_first = page.get_separator(index + 1) == "," and full_name
        alone = (
            page.get_separator(index + 1) not in ("", "-")
            or "\n" in page.gaps[index + 1]
            or not page.is_label(index - 1)
        )
        eponym = word.in_gazetteer and word.is_medical and page.words[index - 1].norm not in _SUBJECT_LABELS
        if (
            surname_first
            and word.case is UPPER
            and page.words[index + 1].first_name_level == COMMON
            and not word.is_drug
        ):
            return True
        if word.is_medical and not (
            full_name or word.first_name_level or "person_label" in page.words[index - 1].roles
        ):
            return common and not page.is_possessive(index)  # A family history: "Mother: Mania".
        return ((common or eponym) and (full_name or alone)) or (
            surname_first and (word.in_gazetteer or not word.is_medical)
        )
    if page.starts_sentence(index) and not page.is_after_role(index, "weak_title", (".",)):
        return False
    if word.case is UPPER:
        return word.first_name_level == COMMON and word.zipf < 4.9
    if page.profile.capitalizes_only_names and not (
        word.is_medical or word.roles or word.corrected in page.gazetteer.non_identifiers
    ):
        return word.in_gazetteer or "function" in page.words[index - 2].roles  # haar dochter Lente
    if _is_kin_by_name(page, index):
        return True
    titled = page.is_after_role(index, "weak_title", ("", "."))
    titled |= not (
        word.is_medical or word.corrected in page.gazetteer.non_identifiers or page.words[index + 1].is_capitalized
    )
    return (
        word.first_name_level == COMMON
        or (word.surname_level == COMMON and titled)
        or (bool(word.first_name_level) and not word.is_medical and full_name)
    )


def _is_kin_by_name(page: TokenizedPage, index: int) -> bool:
    """`my son Blessing`: running text has no other use for that capital."""
    word, before = page.words[index], page.words[index - 1]
    is_running = before.case is LOWER and page.gaps[index] == " " and not page.words[index + 1].is_capitalized
    is_owned = page.is_after_role(index - 1, "owner") or page.is_possessive(index - 3)
    is_free = not (word.roles or word.is_drug or word.corrected in page.gazetteer.non_identifiers) or bool(
        word.first_name_level
    )
    return is_running and is_owned and is_free and "person" in before.roles and not (word.is_medical and word.zipf > 3)
