"""Classifies a word as a name when no cue precedes it."""

from clinie.cleaning.deid.initials import is_before_initial
from clinie.cleaning.lexemes import COMMON, LOWER, TITLE, UPPER
from clinie.cleaning.tokenized_page import TokenizedPage


def is_ordinary_word_a_name(page: TokenizedPage, index: int, last: int, first: int) -> bool:
    """Return whether an ordinary word is used as a name: `Rose W.`, `BROWN, Mary`, `Bill called`."""
    words, word = page.words, page.words[index]
    if is_before_initial(page, index):
        return True
    if not word.is_capitalized:
        return (
            word.first_name_level == COMMON
            and word.zipf < 5.1
            and words[last].surname_level == COMMON
            and not words[last].is_ordinary
        )
    opens = page.starts_sentence(index)
    if last > index:
        other = words[last]
        if page.get_separator(index + 1) == ",":
            return (word.surname_level == COMMON and not word.roles) or (
                word.case is UPPER and other.case is TITLE and word.surname_level > 0 and not word.roles
            )
        if word.case is UPPER:
            return (
                word.first_name_level == COMMON
                and "function" not in word.roles
                and (word.zipf < 5.1 or not other.is_ordinary)
            )
        if "function" in word.roles and opens:
            return word.first_name_level == COMMON and other.case is TITLE and not other.is_ordinary
        if word.first_name_level == COMMON and (
            not other.is_ordinary or other.surname_level == COMMON or len(other.norm) == 1
        ):
            return True
        if word.first_name_level and not opens and "lettered" not in word.roles and not word.is_medical:
            return len(other.norm) == 1 or not other.is_ordinary
        return page.is_before_role(last, "credential", (",",)) and word.in_gazetteer
    if word.case is UPPER or word.roles & {"function", "month"}:
        return (
            word.first_name_level == COMMON and word.roles <= {"placeish"} and page.is_before_role(index, "credential")
        )
    if (
        page.is_before_role(index, "credential", (",", ""))
        and COMMON in (word.first_name_level, word.surname_level)
        and not word.roles
    ):
        return True
    is_subject = page.is_before_role(index, "auxiliary") and not word.is_medical and not word.roles and word.zipf < 5.1
    if word.first_name_level == COMMON and (page.is_before_role(index, "after_person") or is_subject):
        return True
    if (
        first < index
        and page.profile.has_surname_particles
        and not word.is_medical
        and (word.surname_level or word.roles <= {"street", "weak_street", "placeish"})
        and word.corrected not in page.gazetteer.non_identifiers
    ):
        # Dutch has few other capitals inside a sentence. An article alone says too little: "de Crisiskaart".
        particles = [particle for particle in words[first:index] if "weak_particle" not in particle.roles]
        if any(particle.norm != "de" for particle in particles) and (word.in_gazetteer or word.zipf < 4.5):
            return True
    if (
        word.surname_level == COMMON
        and opens
        and _stands_alone(page, index)
        and word.zipf < 4.7
        and not word.is_medical
    ):
        return word.corrected not in page.gazetteer.non_identifiers and not word.roles
    if first < index and word.surname_level and "weak_particle" not in words[first].roles and not word.is_medical:
        return word.surname_level == COMMON or first < index - 1 or words[first].is_capitalized
    in_heading = (words[index + 1].is_capitalized and page.get_separator(index + 1) == "") or words[
        index - 1
    ].case is TITLE
    if page.profile.capitalizes_only_names and not (
        opens or word.is_medical or word.roles or word.corrected in page.gazetteer.non_identifiers
    ):
        return COMMON in (word.first_name_level, word.surname_level) or (
            word.in_gazetteer and not in_heading and word.zipf < 4.5
        )
    if opens or word.is_medical or (in_heading and not page.starts_sentence(index - 1)):
        return False
    if word.corrected in page.gazetteer.non_identifiers or word.surname_level == COMMON != word.first_name_level:
        return (
            page.is_after_role(index, "before_person")
            and COMMON in (word.first_name_level, word.surname_level)
            and not in_heading
            and not word.roles & {"lettered"}
        )
    return word.first_name_level == COMMON


def _stands_alone(page: TokenizedPage, index: int) -> bool:
    """Whether the word is the last of its line, with no punctuation after it, as a signature is."""
    gap = page.gaps[index + 1]
    return not gap.strip() and ("\n\n" in gap or index + 1 == len(page.starts))


def is_unknown_word_a_name(page: TokenizedPage, index: int, last: int) -> bool:
    """Return whether a word that is in no dictionary is a name."""
    word = page.words[index]
    length, common = len(word.norm), COMMON in (word.first_name_level, word.surname_level)
    acts = page.is_before_role(index, "after_person") or page.is_possessive(index)
    if word.case is LOWER:
        if word.first_name_level == COMMON or (common and length > 3):
            return length > 2
        if (
            length > 4
            and word.name_odds > 1
            and word.text.islower()
            and (word.first_name_level or page.words[index + 1].norm == "here")
        ):
            return True
        return (
            length > 3
            and word.in_gazetteer
            and word.name_odds > 1
            and (acts or page.is_after_role(index, "before_person"))
        )
    if word.case is UPPER:
        if common or last > index:
            other = page.words[last]
            two_odd_words = (
                min(length, len(other.norm)) > 4 and not other.is_ordinary and word.name_odds + other.name_odds > -5
            )
            return length > 3 and (word.in_gazetteer or other.in_gazetteer or two_odd_words)
        return length > 5 and word.name_odds > (0 if word.in_gazetteer else 3)
    if word.has_digits and not word.in_gazetteer:
        return last > index and length > 3
    if not word.text[1:].islower() and not word.in_gazetteer and not word.text[-3:].islower():
        return False  # HbA, CaMKII
    if common:
        return length > 2 or acts
    if length < 4 - word.in_gazetteer:
        return False
    if page.starts_sentence(index):
        is_subject = page.is_before_role(index, "auxiliary")
        misread = any(score > word.literal_zipf for _, score in word.ocr_candidates)
        return acts or (
            not misread and word.name_odds > (-2.5 if word.in_gazetteer or last > index or is_subject else 0)
        )
    return word.in_gazetteer or word.name_odds > (-5 if acts or last > index else -2.5)
