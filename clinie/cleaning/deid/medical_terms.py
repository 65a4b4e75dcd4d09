"""Detects names and places that are part of a medical term: `Parkinson's disease`, `Allegra 180 mg`."""

from clinie.cleaning.lexemes import COMMON, TITLE
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage

_MOST_WORDS_TO_THE_NOUN = 5


def is_in_medical_term(page: TokenizedPage, index: int) -> bool:
    """Return whether word `index` and a neighbor occur together in the name of a disease, sign or drug."""
    words, terms, reading = page.words, page.gazetteer.eponym_bigrams, page.words[index].corrected
    after = index + 1 + page.is_possessive(index)
    for other, pair, gap in (
        (words[after], f"{reading}_{words[after].corrected}", after),
        (words[index - 1], f"{words[index - 1].corrected}_{reading}", index),
    ):
        if pair not in terms or page.get_separator(gap) not in ("", "-", "'") or "function" in other.roles:
            continue
        if other.text.isdigit() and page.gaps[gap] != "-":  # Diane-35, but "Diane 35 years old"
            continue
        # A neighbour that comes before says less: "called Wilson", but "Stevens-Johnson".
        if (
            gap == after
            or page.get_separator(gap) == "-"
            or ((other.is_capitalized or not other.is_ordinary) and not other.first_name_level)
        ):
            return True
    return False


def is_disease_name(page: TokenizedPage, index: int) -> bool:
    return any(
        f"{page.words[index].corrected}_{noun}" in page.gazetteer.eponym_bigrams for noun in ("disease", "syndrome")
    )


def is_eponym(page: TokenizedPage, index: int) -> bool:
    """Return whether word `index` is the name in `Graves' disease`, `Epworth score` or `ziekte van Pompe`."""
    words = page.words
    if is_in_medical_term(page, index):
        return True
    lead = index - 1
    while lead > index - 4 and page.is_after_role(lead + 1, "particle"):
        lead -= 1
    introduced = "before_eponym" in words[lead].roles and page.get_separator(lead + 1) == ""
    if introduced and (words[index].first_name_level != COMMON or is_disease_name(page, index)):
        return True
    has_it = words[index - 1].norm == "with" and words[index - 2].text in (
        "Pt",
        "pt",
        "Patient",
        "patient",
        "diagnosed",
    )
    if has_it and words[index].first_name_level != COMMON and is_disease_name(page, index):
        return True
    possessive = False
    for place in range(index + 1, index + 1 + _MOST_WORDS_TO_THE_NOUN):
        word, mark = words[place], page.get_separator(place)
        if mark not in ("", "-", "'", "/") or ("\n" in page.gaps[place] and word.is_capitalized):
            return False
        if mark == "'" and word.norm == "s":
            possessive = True
        elif "eponym" in word.roles:
            return not (possessive and place == index + 2 and _only_a_first_name(page, index))
        elif "instrument" in word.roles:
            if words[index].first_name_level and page.is_after_role(index, "person", ("", ",", "(")):
                return False  # Mom Leilani cell 555-0100
            return not possessive and not page.is_label(place - 1)
        elif not (
            "eponym_filler" in word.roles
            or (word.case is TITLE and (mark or word.is_ordinary or not word.first_name_level))
        ):
            return False
        elif mark == "" and not word.is_ordinary and words[place - 1].first_name_level == COMMON:
            return False  # A first name and a surname.
    return False


def _only_a_first_name(page: TokenizedPage, index: int) -> bool:
    return page.words[index].first_name_level == COMMON and page.words[index].surname_level != COMMON


def is_medical_abbreviation(page: TokenizedPage, index: int) -> bool:
    """Return whether word `index` abbreviates the preceding medical term: `dexamethasone (Dex)`."""
    term = page.words[index - 1]
    return page.get_separator(index) == "(" and term.is_medical and term.norm.startswith(page.words[index].norm)


def is_used_as_drug(page: TokenizedPage, first: int, last: int | None = None) -> bool:
    words, last = page.words, last or first
    if page.is_before_role(last, "after_drug") or page.gaps[last + 1].startswith(("®", "™")):
        return True
    if page.is_after_role(first, "before_drug", ("", ":", ",")):
        return True
    if page.is_after_role(first, "before_date") and "before_drug" in words[first - 2].roles:  # "started on"
        return True
    if _is_among_drugs(page, first, last) or _may_be_a_new_brand(page, first, last):
        return True
    dose = words[last + 1]
    if not dose.text[:1].isdigit() or page.get_separator(last + 1) not in ("", "("):
        return False
    unit = last + 3 if page.get_separator(last + 2) in (".", ",", "/", "-") else last + 2
    return any(
        page.gazetteer.roles.get(key, frozenset()) & {"dose_unit"} for key in _units(dose.norm, words[unit].norm)
    )


def _is_among_drugs(page: TokenizedPage, first: int, last: int) -> bool:
    """`Lyrica, Sonata and Soma`."""
    if page.get_separator(first) != "," or not page.words[first - 1].is_drug:
        return False
    if page.get_separator(last + 1) == ",":
        return page.words[last + 1].is_drug
    return page.words[last + 1].norm in ("and", "or", "en", "of") and page.words[last + 2].is_drug


def _may_be_a_new_brand(page: TokenizedPage, first: int, last: int) -> bool:
    """Weaker signs, which count only for a word that is in no list and is not plainly spelled like a name."""
    word, words = page.words[first], page.words
    if (
        last > first
        or word.has_digits
        or word.in_gazetteer
        or word.name_odds > 2
        or page.is_before_role(last, "after_person")
    ):
        return False
    if page.is_after_role(first, "drug_verb") or (
        page.is_after_role(first, "toward") and page.is_after_role(first - 1, "drug_verb")
    ):
        return not words[last + 1].is_capitalized or page.get_separator(last + 1) != ""
    if page.is_before_role(last, "auxiliary") and page.is_before_role(last + 1, "drug_verb"):
        return True
    before = first - 1 - (words[first - 1].norm in ("and", "or", "en", "of"))
    is_listed = page.get_separator(before + 1) == "," or (before < first - 1 and not page.get_separator(first))
    return words[before].is_drug and is_listed and page.get_separator(last + 1) in (",", ".", BLOCK_BREAK)


def _units(dose: str, following: str) -> tuple[str, str]:
    return dose.lstrip("0123456789"), following
