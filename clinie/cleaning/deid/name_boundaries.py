"""Finds a name's boundaries, including initials, particles, middle names and double surnames."""

from clinie.cleaning.lexemes import COMMON, LOWER, NONE, TITLE, UPPER
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage

_MOST_PARTS = 8
_ENDS_A_NAME = frozenset(
    ("credential", "id_label", "name_label", "phone_label", "title", "institution", "weak_institution", "eponym")
)
_TWO_LETTER_INITIALS = "Th", "Ph", "Ch", "Chr", "IJ"


def is_initial(page: TokenizedPage, index: int) -> bool:
    word = page.words[index]
    if len(word.norm) == 1:
        return word.is_capitalized or (word.case is LOWER and page.gaps[index + 1].startswith("."))
    return word.text in _TWO_LETTER_INITIALS and page.gaps[index + 1].startswith(".")


def get_name_separator(page: TokenizedPage, index: int) -> str:
    """Return the punctuation before word `index`, excluding the apostrophe of the `'t` in `'t Hart`."""
    mark = page.get_separator(index)
    return mark.removesuffix("'") if page.words[index].norm == "t" and " " in page.gaps[index] else mark


def _joins_particle(page: TokenizedPage, index: int) -> bool:
    """Whether the word before this one is a particle that leads to it."""
    particle = page.words[index - 1]
    if "particle" not in particle.roles:
        return False
    if len(particle.norm) == 1 and particle.norm != "t":
        ends_a_pair = (
            page.get_separator(index - 1) == "/" and page.words[index - 2].norm == "v" and not page.get_separator(index)
        )  # v/d
        return page.get_separator(index) == "'" or (
            particle.case is LOWER and (page.get_separator(index) in (".", "/") or ends_a_pair)
        )
    return page.get_separator(index) in ("", "-", "'") or (
        page.get_separator(index) == "." and particle.norm in ("st", "vd")
    )


def find_particles_start(page: TokenizedPage, index: int, limit: int) -> int:
    """Return the index of `van` in `van der Berg`, given the `index` of `Berg`."""
    first = index
    while first > max(limit, index - 3) and _joins_particle(page, first):
        first -= 1
    return first


def skip_particles(page: TokenizedPage, index: int) -> int:
    """Return the index of `Berg`, given the `index` of `van`. Particles that precede no name are not skipped."""
    place = index
    while place < index + 3 and _joins_particle(page, place + 1):
        place += 1
    word = page.words[place]
    return place if word.is_capitalized or not word.is_ordinary or word.surname_level == COMMON else index


def find_name_end(page: TokenizedPage, index: int, *, cued: bool) -> int:
    """Return the index of the last word of the name that starts at `index`."""
    last = index
    for _ in range(_MOST_PARTS):
        mark = get_name_separator(page, last + 1)
        if mark == "," and last == index and _is_given_name(page, last + 1, cued):
            last += 1
            continue
        if mark not in ("", "-") and not (mark == "." and is_initial(page, last)):
            break
        following = skip_particles(page, last + 1)
        if following == last + 1 and is_initial(page, following):
            if not _is_middle_or_last_initial(page, following, index):
                break
        elif not _continues(page, last, following, cued):
            break
        last = following
    return last


def _is_given_name(page: TokenizedPage, index: int, cued: bool) -> bool:
    """After the comma in `Smith, John`."""
    word, surname = page.words[index], page.words[index - 1]
    if "\n" in page.gaps[index] or page.is_label(index) or word.roles & _ENDS_A_NAME or word.case is NONE:
        return False
    if word.is_capitalized != surname.is_capitalized or page.is_after_role(index - 1, "title", ("", ".")):
        return False
    if is_initial(page, index):
        return page.gaps[index + 1].startswith(".") and (not surname.is_ordinary or surname.surname_level == COMMON)
    following = page.words[index + 1]
    heads_a_chart = following.corrected == "dob" or "id_label" in following.roles
    if heads_a_chart and word.case is surname.case and not (word.roles or word.is_drug):
        return not (word.is_medical and word.zipf > 3)
    if word.is_ordinary:
        labelled = cued and page.is_label(index - 2)
        if labelled and surname.case is UPPER and word.case is TITLE and not (word.is_medical or word.roles):
            return page.get_separator(index + 1) != "" or bool(word.first_name_level)
        if (
            labelled
            and word.first_name_level
            and word.is_capitalized
            and not (word.is_medical or word.roles)
            and page.get_separator(index + 1) == BLOCK_BREAK
        ):
            return True
        return word.first_name_level == COMMON and (
            labelled or (word.is_capitalized and not word.roles and not word.is_drug)
        )
    if word.case is UPPER and len(word.norm) < 4:
        return word.first_name_level == COMMON
    return (
        word.first_name_level == COMMON
        or (cued and page.is_label(index - 2))
        or (surname.case is UPPER and word.case is TITLE)
    )


def _is_middle_or_last_initial(page: TokenizedPage, index: int, start: int) -> bool:
    word, gap = page.words[index], page.gaps[index + 1]
    if (
        "\n" in page.gaps[index]
        or word.is_capitalized != page.words[start].is_capitalized
        or page.get_separator(index) == "-"
    ):
        return False
    if gap.startswith("."):
        return not page.words[index + 1].has_digits or len(gap) > 1
    if gap[:1] in ("/", "-", ":", "+", "&") or (gap[:1] in ("'", "’") and not page.is_possessive(index)):
        return False
    surname = page.words[index + 1]
    if gap == " " and surname.is_capitalized and (not surname.is_ordinary or surname.surname_level == COMMON):
        return True
    return index == start + 1 and word.norm not in "ai" and bool(page.words[start].first_name_level)


def _opens_a_term(page: TokenizedPage, index: int) -> bool:
    """`Dry Mouth`, `Self-Harm`."""
    word, following = page.words[index : index + 2]
    close = following.is_capitalized and page.gaps[index + 1] in (" ", "-") and not page.is_label(index + 1)
    return close and f"{word.corrected}_{following.corrected}" in page.gazetteer.eponym_bigrams


def _continues(page: TokenizedPage, last: int, index: int, cued: bool) -> bool:
    word, before, gap = page.words[index], page.words[last], page.gaps[last + 1]
    if (
        word.case is NONE
        or len(word.norm) < 2
        or word.roles & _ENDS_A_NAME
        or (word.is_drug and not word.surname_level)
    ):
        return False
    if (page.is_label(index) and (word.is_ordinary or "\n" in gap)) or word.corrected == "dob":
        return False
    if "month" in word.roles and page.words[index + 1].has_digits:
        return False
    hyphen, particle = gap.strip("\r\n") == "-", index > last + 1
    if not hyphen and "-" in gap:
        return False
    # A surname is due after a first name, and after a word that no list knows, which may be one.
    due = bool(before.first_name_level) or len(before.norm) == 1 or not before.in_gazetteer or hyphen or particle
    common = word.surname_level == COMMON and "function" not in word.roles
    if (
        word.is_ordinary
        and not (hyphen or particle or (common and before.first_name_level))
        and _opens_a_term(page, index)
    ):
        return False
    if "\n" in gap and not hyphen:
        return (
            due
            and word.is_capitalized
            and len(before.norm) > 1
            and (common or (not word.is_ordinary and word.in_gazetteer))
        )
    if particle and "weak_particle" in page.words[last + 1].roles:
        return (
            bool(before.first_name_level)
            and word.is_capitalized
            and (word.surname_level > 0 or not word.is_ordinary or (index > last + 2 and not word.is_medical))
        )
    is_short_surname = len(word.norm) == 2 and (word.surname_level > 0 or "weak_particle" in word.roles)
    if is_short_surname and before.first_name_level and word.case is before.case is TITLE:  # Minh Le
        return "function" not in word.roles and not page.words[index + 1].has_digits
    if word.case is LOWER:
        if (
            hyphen and not before.is_ordinary and word.zipf < 3 and len(word.norm) < 6 and not word.is_medical
        ):  # Seo-yeon
            return True
        if before.is_capitalized and not (cued and word.in_gazetteer and not word.is_ordinary):
            return False
        return (not word.is_ordinary and (cued or word.in_gazetteer or word.name_odds > 1)) or (
            due and common and word.zipf < 5.2 + cued * 0.4
        )
    if word.case is UPPER:
        ends_field = cued and page.get_separator(index + 1) == BLOCK_BREAK and page.get_separator(last) == ","
        if ends_field and word.zipf < 4 and len(word.norm) > 2 and not (word.is_medical or word.roles):
            return True  # NGUYEN,THI BICH
        if word.is_ordinary:
            return due and (
                common
                or (word.in_gazetteer and hyphen)
                or (word.in_gazetteer and word.is_medical and len(word.norm) > 4)
            )
        return word.in_gazetteer or len(word.norm) > 4 or (cued and due and len(word.norm) > 3)
    if not word.is_ordinary:
        return word.in_gazetteer or due or word.name_odds > -3
    if "." in gap:  # An initial may also end the sentence.
        return (common and not page.is_before_role(index, "function")) or (common and cued)
    if "function" in word.roles or "month" in word.roles:
        return due and COMMON in (word.first_name_level, word.surname_level)
    if word.is_medical:
        return due and word.in_gazetteer
    return (
        common
        or word.first_name_level == COMMON
        or (due and not word.roles and (word.in_gazetteer or word.zipf < 4 or hyphen))
    )
