"""Context-independent attributes of a word, computed once for each distinct spelling."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from rapidfuzz.distance import OSA

from clinie.cleaning.deid.gazetteer import Gazetteer
from clinie.cleaning.spelling.lexicon import MAX_WORD_LENGTH, SpellingLexicon
from clinie.cleaning.spelling.ocr_confusions import OcrConfusionIndex, compute_confusion_cost
from clinie.cleaning.spelling.typos import TypoModel
from clinie.cleaning.word_lists import normalize_word


class LetterCase(Enum):
    LOWER = auto()
    TITLE = auto()
    UPPER = auto()
    NONE = auto()
    """A number or an alphanumeric code."""


LOWER, TITLE, UPPER, NONE = LetterCase
MONTH_SENTINEL = "\ue000"
RARE, COMMON = 1, 2

_DIGIT = re.compile(r"\d")
_INNER_CAPITAL = re.compile(r".[A-HJ-NP-RT-Z]")
_MISREAD_NUMBER = re.compile(r"\d+[SB]\d+|[\dOoIl]*\d[\dOoIl]*(?![a-z]{3})")
# Rarer OCR confusions are accepted only once, in a short number. "1990s" has none.
_SHORT_MISREAD_NUMBER = re.compile(r"(?=.{2,4}$)(?!.*0s$)(?:\d*[isb]\d*|\d+[SB]\d*|[SB]\d{2,3})")
_TO_DIGITS = str.maketrans("OoIliSsBb", "001115586")
_TO_LETTERS = str.maketrans("01", "oi")
_LOWER_CASE_TRIGGERS = frozenset(
    (
        "institution",
        "street",
        "weak_street",
        "street_first",
        "month",
        "garbled_month",
        "old_age",
        "post_box",
        "street_ending",
    )
)
_ROLES_NEAR_NAMES = frozenset(("function", "person", "weak_title", "before_person", "after_person", "toward"))
_SINGLE_CONFUSION_COST = 1.6
# The Zipf frequency of an out-of-vocabulary word, by length: short ones are often abbreviations.
_OOV_ZIPF = {1: 9.0, 2: 3.5, 3: 1.8, 4: 0.8, 5: 0.0, 6: -0.5}
_LONG_OOV_ZIPF = -1.5


@dataclass(slots=True, eq=False)
class Lexeme:
    text: str
    norm: str
    """The normalized text: lower case, without accents."""
    case: LetterCase
    corrected: str
    """`norm`, or its most probable form before OCR errors."""
    pattern_text: str
    """`text` with misread digits corrected, or a month replaced by `MONTH_SENTINEL`s. Has the length of `text`."""
    is_capitalized: bool = False
    has_digits: bool = False
    in_dictionary: bool = False
    """Whether a dictionary contains `norm` itself."""
    is_ordinary: bool = False
    """Whether the word is interpreted as a general or medical word."""
    is_medical: bool = False
    is_drug: bool = False
    zipf: float = 0
    """The Zipf frequency of `corrected`."""
    literal_zipf: float = 0
    """The Zipf-scale score for `norm` being correct as written."""
    first_name_level: int = 0
    """`RARE` or `COMMON` for a first name, else 0."""
    surname_level: int = 0
    in_gazetteer: bool = False
    """Whether a list of names or places contains the word."""
    name_odds: float = 0
    roles: frozenset[str] = frozenset()
    ocr_candidates: list[tuple[str, float]] = field(default_factory=list)
    """Dictionary words that OCR confusions can turn into `norm`, each with its Zipf frequency minus their cost."""
    is_ocr_error: bool = False
    """Whether the word is in no list and OCR confusions explain it."""
    is_candidate: bool = False
    """Whether an identifier may start or end at this word."""
    name_variant: Lexeme | None = None
    """For a capitalized word that is ordinary only after correction: the same word, uncorrected."""
    is_unlikely_correction: bool = False
    """Whether the correction needs more than one probable OCR confusion."""


EMPTY_LEXEME = Lexeme("", "", NONE, "", "")


def _detect_case(text: str) -> LetterCase:
    letter_count = sum(map(str.isalpha, text))
    if letter_count < len(text) and (letter_count < 2 or 2 * letter_count <= len(text)) and _DIGIT.search(text):
        return NONE
    if text.isupper() or (len(text) > 3 and text.replace("l", "").isupper() and sum(map(str.isupper, text)) > 2):
        return UPPER
    if text[0].isupper():
        return UPPER if len(text) > 2 and text[:-1].isupper() else TITLE  # SSRIs
    return LOWER


class LexemeCache(dict[str, Lexeme]):
    """Maps any token to its `Lexeme`, computed on first access."""

    def __init__(self, lexicon: SpellingLexicon, gazetteer: Gazetteer) -> None:
        self.lexicon, self.gazetteer, self.typos = lexicon, gazetteer, TypoModel(lexicon)
        names = (name for name, flags in gazetteer.names.items() if "f" in flags or not flags.islower())
        self._confusion_index = OcrConfusionIndex(
            {*lexicon.correction_targets, *lexicon.labels, *names, *gazetteer.max_place_lengths}
        )

    def __missing__(self, text: str) -> Lexeme:
        norm = normalize_word(text)
        word = self[text] = Lexeme(text, norm, _detect_case(text), norm, text, has_digits=bool(_DIGIT.search(text)))
        if word.has_digits:
            if self._is_quantity(norm):
                word.case = NONE
            elif len(text) == 2 and text.islower() and self._has_role(norm.translate(_TO_LETTERS), "function"):
                word.case = LOWER  # n0, t0, 1n
        if word.case is not NONE and len(norm) <= MAX_WORD_LENGTH:
            self._analyze_word(word)
            if word.case is LOWER and self._starts_with_misread_capital(word):
                word.case = TITLE
        if word.has_digits and not word.is_ordinary and not word.in_gazetteer:
            if (text[0].isdigit() and word.case is not TITLE) or (word.case is UPPER and not word.is_ocr_error):
                word.case = NONE
            if number := _SHORT_MISREAD_NUMBER.fullmatch(text) or _MISREAD_NUMBER.match(text):
                word.pattern_text = number[0].translate(_TO_DIGITS) + text[number.end() :]
        if "month" in word.roles or "garbled_month" in word.roles:
            word.pattern_text = MONTH_SENTINEL * len(text)
        word.is_capitalized = word.case is TITLE or word.case is UPPER
        is_common_name = COMMON in (word.first_name_level, word.surname_level)
        word.is_candidate = (
            not word.is_ordinary
            or (word.has_digits and len(norm) == 3)
            or not word.roles.isdisjoint(_LOWER_CASE_TRIGGERS)
            or (len(text) == 1 and text != "a")
            or (word.is_capitalized and (is_common_name or "function" not in word.roles))
            or ((is_common_name or (word.is_medical and word.in_gazetteer)) and "function" not in word.roles)
        )
        if (
            word.is_ordinary
            and not word.in_dictionary
            and (word.case is TITLE or (word.case is UPPER and len(norm) > 4))
        ):
            self._add_name_variant(word)
        return word

    def _starts_with_misread_capital(self, word: Lexeme) -> bool:
        """Return whether the first character is a capital misread as a digit: `5mith`, `8ay`."""
        if word.is_ordinary:
            return word.norm[0] in "58" and "function" not in word.roles
        is_unknown = word.norm[0] in "058" and len(word.norm) > 4 and word.norm[1:] not in self.lexicon.words
        return word.norm[0].isdigit() and (word.in_gazetteer or (is_unknown and word.norm[1:].isalpha()))

    def _add_name_variant(self, word: Lexeme) -> None:
        if not word.roles <= _ROLES_NEAR_NAMES or word.corrected in self.lexicon.negations or word.has_digits:
            return
        if self.lexicon.has_negation_prefix(word.norm):
            return
        cost = compute_confusion_cost(word.norm, word.corrected)
        word.is_candidate, odds = True, self.gazetteer.name_model.compute_name_odds(word.norm)
        word.is_unlikely_correction = word.norm not in self.lexicon.attested and (cost or 9) > _SINGLE_CONFUSION_COST
        if word.is_medical:  # Medical typos are common, so require more edits and a name-like spelling.
            word.is_unlikely_correction &= cost is None and odds > -2 and OSA.distance(word.norm, word.corrected) > 1
        corrected = word.corrected if word.in_gazetteer else word.norm
        word.name_variant = replace(
            word,
            corrected=corrected,
            is_ordinary=False,
            is_medical=False,
            is_drug=False,
            zipf=0,
            roles=frozenset(),
            name_odds=odds,
        )

    def _has_role(self, norm: str, role: str) -> bool:
        return role in self.gazetteer.roles.get(norm, ())

    def _is_quantity(self, norm: str) -> bool:
        """Return whether `norm` is a number with a suffix (`5mg`, `1st`, `5pm`) and not an OCR error."""
        suffix = norm.lstrip("0123456789")
        roles = "unit", "ordinal", "after_number"
        return suffix != norm and any(
            self._has_role(form, role) for form in (suffix, suffix.rstrip("s")) for role in roles
        )

    def _get_name_zipf(self, norm: str, is_capitalized: bool) -> float | None:
        flags = self.gazetteer.names.get(norm, "")
        if flags and not flags.islower():
            return 4.3 if is_capitalized else 3.0
        if norm in self.gazetteer.max_place_lengths:
            return 3.0 if is_capitalized else 1.0
        return (2.0 if is_capitalized else 0.5) if flags else None

    def _analyze_word(self, word: Lexeme) -> None:
        lexicon, gazetteer, norm = self.lexicon, self.gazetteer, word.norm
        is_capitalized = word.case is not LOWER or word.text[0].isdigit()
        word.in_dictionary = norm in lexicon.words or norm in lexicon.labels
        word_zipf, name_zipf = lexicon.get_zipf(norm), self._get_name_zipf(norm, is_capitalized)
        oov_zipf = _OOV_ZIPF.get(len(norm), _LONG_OOV_ZIPF)
        if word.case is UPPER and len(norm) < 6:
            oov_zipf += 0 if word.has_digits and len(norm) > 3 else 2.5  # Most likely an acronym.
        word.literal_zipf = best_score = max(word_zipf or oov_zipf, name_zipf or oov_zipf, oov_zipf)
        best_candidate, was_first_name = norm, False
        # An accent, or an internal capital (iNOS), is not an OCR error.
        is_intentional = (is_capitalized and not word.text.isascii()) or (
            word.case is not UPPER and _INNER_CAPITAL.search(word.text)
        )
        candidates = [] if is_intentional else self._confusion_index.find_candidates(norm)
        for candidate, cost in candidates:
            zipf = (
                lexicon.get_zipf(candidate) if candidate not in lexicon.attested or candidate in lexicon.site else None
            )
            if zipf:
                word.ocr_candidates.append((candidate, zipf - cost))
            was_first_name |= cost < 2 and "F" in gazetteer.names.get(candidate, "")
            if (score := max(zipf or 0, self._get_name_zipf(candidate, is_capitalized) or -9) - cost) > best_score:
                best_candidate, best_score = candidate, score

        is_name = is_capitalized and name_zipf is not None
        word.corrected = corrected = norm if word.in_dictionary or is_name else best_candidate
        word.is_ocr_error = corrected != norm and word_zipf is None and name_zipf is None
        word.roles = gazetteer.roles.get(norm) or gazetteer.roles.get(best_candidate, frozenset())
        if is_name and norm not in gazetteer.roles:
            word.roles -= {"function", "particle"}
        for candidate, cost in candidates if is_capitalized and len(norm) < 6 else ():
            # Short words are ambiguous: "Apt 5th, 2023", "Sf. Luke's".
            if cost < 2 and self._has_role(candidate, "month") and "month" not in word.roles:
                word.roles |= {"garbled_month"}
            if (
                cost < 2
                and self._has_role(candidate, "saint")
                and word.case is TITLE
                and len(norm) == 2
                and not word.roles
            ):
                word.roles |= {"saint", "placeish"}
        word.is_ordinary = corrected in lexicon.words or corrected in lexicon.labels or corrected in lexicon.attested
        flags = gazetteer.names.get(corrected, "") + gazetteer.names.get(norm, "")
        word.first_name_level = (
            COMMON if "F" in flags else RARE if "f" in flags or (is_capitalized and was_first_name) else 0
        )
        word.surname_level = COMMON if "S" in flags else RARE if "s" in flags else 0
        word.in_gazetteer = bool(flags) or corrected in gazetteer.places
        if not word.is_ordinary and not word.has_digits:
            word.name_odds = gazetteer.name_model.compute_name_odds(corrected)
            if not word.in_gazetteer:
                self._analyze_unknown_word(word)
        word.zipf = lexicon.get_zipf(word.corrected) or 0
        word.is_drug = word.corrected in lexicon.drugs
        word.is_medical = word.corrected in lexicon.medical or word.corrected in lexicon.labels
        for role, suffixes in gazetteer.suffixes.items():
            if corrected[3:].endswith(suffixes):
                word.roles |= {f"{role}_ending"}
        if "credential_ending" in word.roles and word.is_ordinary:
            word.roles |= {"credential"}

    def _analyze_unknown_word(self, word: Lexeme) -> None:
        """Treat a derived or mistyped word as ordinary, unless its spelling is typical of a name."""
        if word.case is not LOWER and not word.first_name_level and (drug := self.typos.correct_drug_name(word.norm)):
            word.corrected, word.is_ordinary = drug, True
            return
        if self.lexicon.has_negation_prefix(word.norm):
            word.is_ordinary = True
            return
        if word.case is not LOWER and word.name_odds > 1.5:
            return
        if word.case is TITLE and word.norm.endswith(self.gazetteer.suffixes["place"]):
            return
        if self.lexicon.is_derived(word.norm) and (word.case is LOWER or word.name_odds < 0):
            word.is_ordinary = True
        elif word.case is not LOWER and len(word.norm) > 6:
            best_candidate = max(
                self.typos.find_candidates(word.norm), key=lambda candidate: candidate[1], default=None
            )
            if best_candidate and (best_candidate[0] in self.lexicon.medical or word.name_odds < 0):
                word.corrected, word.is_ordinary = best_candidate[0], True
