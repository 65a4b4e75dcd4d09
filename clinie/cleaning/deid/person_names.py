"""Recognizes person names and initials."""

from collections.abc import Iterator
from itertools import compress, count

from clinie.cleaning.deid.initials import is_before_initial, is_signature_initials, match_initials, match_short_name
from clinie.cleaning.deid.medical_terms import is_eponym, is_in_medical_term, is_used_as_drug
from clinie.cleaning.deid.name_boundaries import find_name_end, find_particles_start, is_initial, skip_particles
from clinie.cleaning.deid.name_cues import NON_NAME_ROLES, NameCueStrength, get_name_cue, matches_name_cue
from clinie.cleaning.deid.name_patterns import is_capitalized_in_prose, is_described_as_person, is_surname_first
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.deid.uncued_names import is_ordinary_word_a_name, is_unknown_word_a_name
from clinie.cleaning.lexemes import COMMON, NONE, TITLE, UPPER
from clinie.cleaning.tokenized_page import TokenizedPage

_SIGNING_GAPS = frozenset((". -", ". - ", ". --", ".\n-", ".\r\n-"))


def find_person_names(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    for index in compress(count(), map(_SIGNING_GAPS.__contains__, page.gaps)):
        if is_signature_initials(page, index):
            yield make_span(page, index, index, "NAME", low_confidence=True)
    done = 0
    for index in page.candidate_indexes:
        word = page.words[index]
        if index < done or word.case is NONE:
            continue
        if (
            word.is_capitalized
            and len(word.norm) < 5
            and (word.roles or word.case is UPPER)
            and (span := match_short_name(page, index))
        ):
            yield span
            done = index + 2
            continue
        if word.is_capitalized and page.gaps[index + 1][:1] == "," and is_surname_first(page, index):
            done = find_name_end(page, index + 1, cued=True) + 1
            yield make_span(page, find_particles_start(page, index, 0), done - 1, "NAME")
            continue
        first, cue = index, NameCueStrength.NONE
        if page.words[index - 1].roles:  # Particles and cues all have one.
            first, cue = find_particles_start(page, index, done), get_name_cue(page, index)
            if first < index:
                cue = max(cue, get_name_cue(page, first))
        ordinary = word.is_ordinary and not word.in_gazetteer and not word.first_name_level and len(word.norm) > 1
        if cue is NameCueStrength.NONE and ordinary and not is_before_initial(page, index) and first == index:
            continue
        found = match_initials(page, index, cue) if is_initial(page, index) else _from_word(page, index, cue, first)
        if found:
            last, guessed = found
            while (
                not cue
                and first < index
                and "weak_particle" in page.words[first].roles
                and page.get_separator(first + 1) == ""
            ):
                first += 1
            span = make_span(page, first, last, "NAME", low_confidence=guessed)
            dotted = is_initial(page, last) and last > first and page.get_separator(last) == "."
            yield span._replace(end=span.end + (dotted and page.gaps[last + 1].startswith(".")))
            done = last + 1


def _from_word(page: TokenizedPage, index: int, cue: NameCueStrength, first: int) -> tuple[int, bool] | None:
    """The name's last word, and whether the name is only a guess."""
    word = page.words[index]
    if len(word.norm) < 2 or (
        word.roles & NON_NAME_ROLES and not (word.surname_level == COMMON and cue is NameCueStrength.TITLE)
    ):
        return None
    if "particle" in word.roles and not word.in_gazetteer and skip_particles(page, index) > index:
        return None
    if cue and matches_name_cue(page, index, cue, first):
        last = find_name_end(page, index, cued=True)
        # After a line break an ordinary word may just start the next line, so it teaches nothing about the rest.
        return last, last == index and word.is_ordinary and COMMON not in (
            word.first_name_level,
            word.surname_level,
        ) and "\n" in page.gaps[index]
    if word.in_gazetteer and (is_described_as_person(page, index) or is_capitalized_in_prose(page, index)):
        return find_name_end(page, index, cued=False), False
    if word.is_drug and not word.first_name_level:
        return None
    last = find_name_end(page, index, cued=False)
    if word.is_ordinary:
        is_name = is_ordinary_word_a_name(page, index, last, first)
        return (last, False) if is_name and not is_eponym(page, index) else None
    if word.first_name_level and last > index and page.get_separator(index + 1) != "-":
        full_name = word.is_capitalized or word.first_name_level == COMMON or page.words[last].in_gazetteer
        if full_name and len(word.norm) > 2 - (word.case is TITLE):
            town = f"{word.corrected} {page.words[last].corrected}" in page.gazetteer.places  # Ann Arbor stage
            return None if is_in_medical_term(page, index) or (town and is_eponym(page, last)) else (last, False)
    if not is_unknown_word_a_name(page, index, last) or is_eponym(page, index):
        return None
    if COMMON not in (word.first_name_level, word.surname_level) and is_used_as_drug(page, index):
        return None
    return last, COMMON not in (word.first_name_level, word.surname_level)
