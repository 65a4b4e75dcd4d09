"""Matches every occurrence of the identifiers known from a record's roster, file names or text."""

from collections.abc import Iterable, Iterator
from itertools import compress

from rapidfuzz import process
from rapidfuzz.distance import OSA

from clinie.cleaning.deid.medical_terms import is_eponym, is_in_medical_term, is_used_as_drug
from clinie.cleaning.deid.numbers import has_unit
from clinie.cleaning.deid.spans import IdentifierSpan, make_span
from clinie.cleaning.lexemes import COMMON, LOWER, NONE, TITLE, UPPER, Lexeme
from clinie.cleaning.spelling.lexicon import MAX_WORD_LENGTH
from clinie.cleaning.spelling.ocr_confusions import OcrConfusionIndex
from clinie.cleaning.tokenized_page import BLOCK_BREAK, TokenizedPage
from clinie.cleaning.word_lists import MAX_VALUE_LENGTH, normalize_word, normalize_words

_MAX_VALUE_TOKENS = 40
_MAX_FUZZY_NAMES = 1000
"""OCR confusions are indexed for all names, but other edits need a comparison with each name."""


def find_word_indexes(page: TokenizedPage, target_words: set[Lexeme] | dict[Lexeme, str]) -> Iterator[int]:
    return compress(range(len(page.words)), map(target_words.__contains__, page.words))


class ValueMatcher:
    """Matches whole values, ignoring letter case, spacing and punctuation."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[str, int]] = {}
        self._prefixes: set[str] = set()

    def add(self, value: str, kind: str) -> None:
        tokens = normalize_words(value)
        normalized = "".join(tokens)
        if 0 < len(normalized) <= MAX_VALUE_LENGTH and normalized not in self._values:
            self._values[normalized] = kind, len(tokens)
            self._prefixes.update(normalized[:length] for length in range(1, len(normalized) + 1))

    def _extend_prefix(self, prefix: str, word: Lexeme) -> str | None:
        for spelling in word.norm, word.pattern_text, word.corrected if not word.in_dictionary else word.norm:
            if prefix + spelling in self._prefixes:
                return prefix + spelling
        return None

    def select_start_words(self, words: Iterable[Lexeme]) -> set[Lexeme]:
        prefixes = self._prefixes
        return {
            word
            for word in (words if prefixes else ())
            if word.norm in prefixes
            or word.pattern_text in prefixes
            or (word.corrected in prefixes and not word.in_dictionary)
        }

    def find_matches(self, page: TokenizedPage, start_words: set[Lexeme]) -> Iterator[tuple[int, int, str]]:
        """Yield the first word index, last word index and kind of each occurrence."""
        for first in find_word_indexes(page, start_words) if start_words else ():
            prefix: str | None = ""
            for last in range(first, min(first + _MAX_VALUE_TOKENS, len(page.starts))):
                if (last > first and page.get_separator(last) == BLOCK_BREAK) or not (
                    prefix := self._extend_prefix(prefix or "", page.words[last])
                ):
                    break
                if prefix in self._values:
                    kind, token_count = self._values[prefix]
                    # "a line" is not Aline, and "120/80" is not record 12080.
                    is_fragmented = (
                        not all(word.in_dictionary for word in page.words[first : last + 1]) and len(prefix) > 5
                    )
                    is_line_wrapped = last > first and page.gaps[last].startswith(("-\n", "-\r"))
                    if last - first < token_count or is_fragmented or is_line_wrapped:
                        yield first, last, kind


class KnownIdentifierMatcher:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._value_matcher = ValueMatcher()

    def add_name(self, word: Lexeme, kind: str = "NAME") -> None:
        if len(word.norm) < 2 or word.case is NONE or word.roles & {"title", "credential"}:
            return
        if "particle" in word.roles and not (
            word.surname_level == COMMON and word.is_capitalized and "function" not in word.roles
        ):
            return
        for spelling in {
            word.norm,
            word.norm if word.is_ordinary and not (word.is_medical and word.in_gazetteer) else word.corrected,
        }:
            if self._names.get(spelling) != "NAME":
                self._names[spelling] = kind
        if len(word.norm) > 5 and not word.is_ordinary:
            self._value_matcher.add(word.norm, kind)

    def add_value(self, value: str, kind: str) -> None:
        self._value_matcher.add(value, kind)

    def find_spans(self, pages: list[TokenizedPage], distinct_words: set[Lexeme]) -> Iterator[list[IdentifierSpan]]:
        """Yield the spans of each page."""
        names, confusion_index = list(self._names)[:_MAX_FUZZY_NAMES], OcrConfusionIndex(self._names)
        candidates = (
            word for word in distinct_words if not word.in_dictionary or word.case is TITLE or word.norm in self._names
        )
        matches = (
            {word: kind for word in candidates if (kind := self._match_name(word, names, confusion_index))}
            if names
            else {}
        )
        start_words = self._value_matcher.select_start_words(distinct_words)
        for page in pages:
            spans = [
                make_span(page, index, index, matches[page.words[index]])
                for index in (find_word_indexes(page, matches) if matches else ())
                if self._is_person_reference(page, index, matches)
            ]
            for first, last, kind in self._value_matcher.find_matches(page, start_words):
                if kind == "ID":
                    is_identifier = not has_unit(page, last) or page.ends[last] - page.starts[first] > 6
                else:
                    is_identifier = (last > first and not is_eponym(page, last)) or (
                        page.words[first].norm not in self._names and last == first
                    )
                if is_identifier:
                    spans.append(make_span(page, first, last, kind))
            yield spans

    def _match_name(self, word: Lexeme, names: list[str], confusion_index: OcrConfusionIndex) -> str | None:
        """Return the kind of the known name that `word` matches exactly or approximately, else None."""
        norm = word.norm
        if norm in self._names:
            return self._names[norm]
        if len(norm) < 3 or norm.isdigit():
            return None
        if (
            not word.in_dictionary
            and (stem := norm.rstrip("0123456789").removesuffix("s")) in self._names
            and len(stem) > 3
        ):
            return self._names[stem]
        if len(norm) > MAX_WORD_LENGTH or (word.case is UPPER and len(norm) < 4):
            return None
        for name, cost in confusion_index.find_candidates(norm):
            # If it is also an ordinary word, accept the name only when that word is less probable.
            word_score = (
                word.zipf if word.in_dictionary else max((score for _, score in word.ocr_candidates), default=0)
            )
            if not word.is_ordinary or (
                word_score < (6 if word.is_capitalized else 5) - cost and not (word.in_dictionary and word.is_medical)
            ):
                return self._names[name]
        if word.is_ordinary:
            return None
        for name, edit_count, _ in process.extract(norm, names, scorer=OSA.distance, score_cutoff=2, limit=3):
            if edit_count <= (len(name) > 4 - word.is_capitalized) + (len(name) > 7):
                return self._names[name]
        if len(norm) > 5:  # JohnSmith, jsmith
            for offset in range(1, len(norm) - 3):
                head, tail = norm[:offset], norm[offset:]
                if (tail in self._names and (offset < 4 or head in self._names)) or (
                    head in self._names and offset > 5
                ):
                    return "NAME"
        return None

    def _is_person_reference(self, page: TokenizedPage, index: int, matches: dict[Lexeme, str]) -> bool:
        """Return whether word `index` refers to the person, unlike `Parkinson's disease` or `brown stool`."""
        words, word = page.words, page.words[index]
        is_next_to_name = any(
            words[neighbor_index] in matches
            and words[neighbor_index] is not word
            and page.get_separator(max(index, neighbor_index)) in ("", ",")
            for neighbor_index in (index - 1, index + 1)
        )
        if is_in_medical_term(page, index) and not (
            is_next_to_name and not word.is_ordinary and words[index - 1] in matches
        ):
            return False
        if not word.is_ordinary:
            if len(word.norm) < 3 and word.case is not TITLE:
                return is_next_to_name
            is_eponymous = word.surname_level == COMMON and page.is_before_role(
                index + page.is_possessive(index), "eponym", ("", "'")
            )
            is_eponymous |= words[index + 1].case is TITLE and words[index + 1].is_ordinary and is_eponym(page, index)
            return is_next_to_name or not (
                is_eponymous
                or (
                    not word.first_name_level
                    and page.is_before_role(index, "instrument")
                    and words[index + 1].is_capitalized
                )
            )
        if is_next_to_name:
            return True
        if word.is_medical and (word.in_dictionary or word.norm not in self._names):
            is_disease = (page.is_possessive(index) and page.get_separator(index + 2) != "") or page.is_after_role(
                index, "before_eponym"
            )
            if is_disease or is_eponym(page, index) or is_used_as_drug(page, index):
                return False
        is_subject = page.is_before_role(index, "after_person") or page.is_possessive(index)
        if "function" in word.roles:
            return word.case is TITLE and (is_subject or not page.starts_sentence(index))
        if not word.in_dictionary:
            return True
        following = words[index + 1]
        is_modifier = page.gaps[index + 1] in (" ", "-") and following.is_ordinary and "function" not in following.roles
        if word.case is TITLE:
            precedes_verb = (
                following.norm.endswith(("ed", "s", "t")) and following.zipf > 4 and not following.is_medical
            )
            return is_subject or not page.starts_sentence(index) or not is_modifier or precedes_verb
        if (
            word.first_name_level and page.gaps[index] == ". " and len(words[index - 1].norm) > 3
        ):  # Uncapitalized sentence start.
            return True
        has_person_cue = page.is_after_role(index, "before_person") or page.is_after_role(
            index, "person", ("", ",", ":")
        )
        if word.case is UPPER and LOWER in (words[index - 1].case, following.case):
            return True
        return (
            is_subject
            or (has_person_cue and not is_modifier and words[index - 1].norm not in ("and", "to", "en"))
            or (word.is_medical and not is_modifier and has_person_cue)
        )


def is_distinctive_id(value: str) -> bool:
    """Return whether the id `value` is distinguishable from a dose, a year or a score in any context."""
    normalized = normalize_word("".join(normalize_words(value)))
    if normalized.isdigit():
        return (
            len(normalized) > 4
            or (len(normalized) > 2 and normalized[0] == "0")
            or (len(normalized) == 4 and normalized[:2] not in ("19", "20") and normalized[-1] != "0")
        )
    return len(normalized) > 3 and any(map(str.isdigit, normalized))
