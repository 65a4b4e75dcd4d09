"""Rules for names that are written with initials."""

from clinie.cleaning.deid.medical_terms import is_disease_name, is_eponym, is_in_medical_term
from clinie.cleaning.deid.name_boundaries import find_name_end, get_name_separator, is_initial, skip_particles
from clinie.cleaning.deid.name_cues import NON_NAME_ROLES, NameCueStrength, get_name_cue
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import COMMON, LOWER, TITLE, UPPER
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage

_UNIT_LETTERS = frozenset("acdfghklmsux")
_LIST_LETTERS = frozenset("abcdeiv")


def match_initials(page: TokenizedPage, index: int, cue: NameCueStrength) -> tuple[int, bool] | None:
    """Match a name that starts with initials: `J. Smith`, `A.B. de Vries`, `Dr. K`, `J.S.`."""
    words = page.words
    is_signature = page.gaps[index].endswith((" -", "\n-")) and page.gaps[index + 1].startswith(".")
    is_attached = page.gaps[index][-1:] in ("/", "-", "'", "’", "°", "&", "+") and not is_signature
    if is_attached or page.is_after_role(index, "lettered"):
        return None
    last = index
    while last < index + 5 and page.get_separator(last + 1) in (".", "", ".-") and is_initial(page, last + 1):
        last += 1
    letters = "".join(word.norm for word in words[index : last + 1])
    abbreviation = letters in page.gazetteer.dotted
    dotted = page.gaps[last + 1].startswith(".")
    surname = skip_particles(page, last + 1)
    word = words[surname]
    close = get_name_separator(page, last + 1) in (".", "")
    if close and word.roles.isdisjoint(NON_NAME_ROLES) and not page.is_label(surname):
        unit = letters in _UNIT_LETTERS and _follows_a_quantity(page, index)
        numbering = letters in _LIST_LETTERS and (page.starts_sentence(index) or words[index - 1].is_medical)
        if words[index].case is LOWER:
            fits = dotted and not abbreviation and not word.is_ordinary and (bool(cue) or word.surname_level == COMMON)
        elif word.is_ordinary:
            likely = word.surname_level == COMMON or (
                word.in_gazetteer and (cue > NameCueStrength.PERSON or surname > last + 1)
            )
            morbus = letters in page.profile.disease_initials
            item = numbering and not is_disease_name(page, surname)  # B. Rash
            likely |= word.is_medical and word.in_gazetteer and not word.is_drug and dotted and not (morbus or item)
            likely |= (
                bool(cue)
                and word.case is TITLE
                and not word.is_medical
                and page.get_separator(surname + 1) in (BLOCK_BREAK, ",")
            )
            dotted |= (
                word.case is TITLE
                and word.surname_level == COMMON
                and letters not in "aiu"
                and page.gaps[surname] == " "
            )
            fits = (
                word.is_capitalized
                and likely
                and ("function" not in word.roles or (surname > last + 1 and word.case is TITLE))
                and (dotted or surname > last + 1 or bool(cue))
            )
            fits &= bool(cue) or not (abbreviation or "\n" in page.gaps[last + 1] or unit)
        else:
            fits = word.is_capitalized and (
                dotted or bool(cue) or surname > last + 1 or (word.in_gazetteer and letters not in "ai")
            )
            fits &= word.case is TITLE or word.in_gazetteer or len(word.norm) > 4
            fits &= (
                word.in_gazetteer
                or word.name_odds > -3
                or bool(cue)
                or (dotted and page.profile.abbreviates_given_names)
            )
        # Only where the letter may be no initial is the surname an eponym: "98 F. Thompson test negative".
        surely_initial = page.gaps[last + 1] in (". ", ".") and not (unit or numbering or abbreviation)
        if fits and (cue or (surely_initial and not is_in_medical_term(page, surname)) or not is_eponym(page, surname)):
            return find_name_end(page, surname, cued=True), False
    if words[index].case is LOWER or page.gaps[last + 1][:1] in ("/", "-", "'", "’"):
        return None
    if cue is NameCueStrength.TITLE or (cue is NameCueStrength.NAME_LABEL and (dotted or letters not in "aix")):
        return last, False
    if (
        cue
        and dotted
        and last == index
        and page.get_separator(index) in ("", ".")
        and not page.is_after_role(index, "title_or_term")
    ):
        return last, False
    spaced = any(page.get_separator(place) == "" for place in range(index + 1, last + 1))
    return (last, False) if 1 < len(letters) < 5 and dotted and not (abbreviation or spaced) else None


def _follows_a_quantity(page: TokenizedPage, index: int) -> bool:
    """A time, a date or a number in another column takes no unit."""
    return page.words[index - 1].has_digits and not page.get_separator(index) and page.gaps[index - 1] not in (":", "/")


def is_before_initial(page: TokenizedPage, index: int) -> bool:
    """Return whether word `index` precedes an initial (`Torn B., who`), a pattern that only names have."""
    word = page.words[index]
    return (
        word.case is TITLE
        and page.gaps[index + 1] == " "
        and is_initial(page, index + 1)
        and page.gaps[index + 2].startswith((".,", ".'", ".’"))
        and not (word.is_medical or "lettered" in word.roles or page.starts_sentence(index))
    )


def is_signature_initials(page: TokenizedPage, index: int) -> bool:
    """Return whether word `index` is the initials that sign an entry: `Resting. -jt rn`."""
    word = page.words[index]
    if len(word.norm) not in (2, 3) or not word.norm.isalpha() or word.norm in page.gazetteer.dotted:
        return False
    titled = page.is_before_role(index, "credential", ("", ","))
    after = index + 1 + titled
    # By its own spelling: "jt" is not a misread "it" here.
    roles, zipf = page.gazetteer.roles.get(word.norm, frozenset()), word.zipf if word.in_dictionary else 0
    if not roles <= {"state_code"} or not page.is_after_break(after):
        return False
    if titled:
        return zipf < 4.5 and not (word.is_medical and len(word.norm) > 2)
    is_last = after == len(page.starts) or "\n\n" in page.gaps[after]
    is_last &= "\n" not in page.gaps[index]  # Otherwise a list's last item.
    return is_last and len(word.norm) == 2 and zipf < 4.5 and not word.is_medical


def match_short_name(page: TokenizedPage, index: int) -> IdentifierSpan | None:
    """Match `Dr. He`, or author and typist initials on their own line. Neither is evidence for other pages."""
    word, following = page.words[index : index + 2]
    if "title" in word.roles and "function" in following.roles:
        is_name = (
            following.case is TITLE and following.in_gazetteer and not following.is_candidate and following.norm != "no"
        )
        after_a_name = page.words[index - 1].is_capitalized and not (
            page.get_separator(index) or page.starts_sentence(index - 1)
        )
        is_street = "weak_street" in word.roles and after_a_name
        is_titled = page.gaps[index + 1] in (" ", ". ") and get_name_cue(page, index + 1) is NameCueStrength.TITLE
        if is_name and is_titled and not is_street:
            return make_span(page, index + 1, index + 1, "NAME", low_confidence=True)
    elif "credential" in word.roles and page.gaps[index] == "/":  # -bt/RN
        signed, ends_entry = page.words[index - 1], page.get_separator(index - 1)[-1:] in ("-", ".")
        if ends_entry and signed.norm.isalpha() and len(signed.norm) < 4 and not signed.roles:
            return make_span(page, index - 1, index - 1, "NAME", low_confidence=True)
    elif (
        word.case is UPPER and page.is_before_role(index, "credential", ("", ",")) and page.starts_sentence(index)
    ):  # KM RN
        ends_entry = page.is_after_break(index + 2)
        is_term = word.norm in page.gazetteer.dotted or (word.is_medical and len(word.norm) > 2)
        if ends_entry and len(word.norm) < 4 and word.roles <= {"unit"} and not is_term:
            return make_span(page, index, index, "NAME", low_confidence=True)
    elif page.gaps[index + 1] in ("/", ":") and word.case is UPPER and following.case is LOWER:
        ends_line = page.gaps[index + 2].lstrip(" \r")[:1] in ("\n", "")
        lettered = all(1 < len(part.norm) < 4 and not part.has_digits for part in (word, following))
        is_term = "unit" in following.roles or following.norm in page.gazetteer.dotted
        is_term |= page.gaps[index + 1] == ":" and any(part.is_medical or part.zipf > 4 for part in (word, following))
        is_term |= following.norm in ("wnl", "neg", "pos", "nad", "nl", "nml", "nil")
        if "\n" in page.gaps[index] and ends_line and lettered and not is_term:
            return make_span(page, index, index + 1, "NAME", low_confidence=True)
    return None
