"""A page as a sequence of words and the gaps between them."""

import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from operator import attrgetter

from clinie.cleaning.lexemes import COMMON, EMPTY_LEXEME, LOWER, TITLE, UPPER, Lexeme, LexemeCache
from clinie.text.words import LEXEME_PATTERN

BLOCK_BREAK = "¶"
_PADDING = 8
_HYPHEN_AT_LINE_END = re.compile(r"[-‐‑\u00ad¬] ?\r?\n[ \t]{0,12}")
_TO_ASCII = str.maketrans("’‘`´‐‑–—\u00a0", "''''---- ")
_NON_ASCII_PUNCTUATION = re.compile(f"[{''.join(map(chr, _TO_ASCII))}]")
_SENTENCE_END = re.compile(r"[.!?:;•*>\n\t|\]]|  |\s[-–—]\s|[\"“]$")
_NAME_PREFIX_ROLES = frozenset(("title", "saint"))


@lru_cache(maxsize=4096)
def _normalize_gap(gap: str) -> str:
    is_wide = len(gap) > 12 or "\t" in gap or gap.count("\n") > 1 or ("   " in gap and "\n" not in gap)
    return BLOCK_BREAK if is_wide else "".join(gap.translate(_TO_ASCII).split())


class TokenizedPage:
    """Indexing a few words past either end gives `EMPTY_LEXEME` and `BLOCK_BREAK`, so rules need no bounds checks."""

    def __init__(self, text: str, lexemes: LexemeCache) -> None:
        parts = LEXEME_PATTERN.split(text)
        offsets = list(accumulate(map(len, parts)))
        self.text = text
        self.gazetteer, self.profile = lexemes.gazetteer, lexemes.gazetteer.profile
        self.starts, self.ends = offsets[:-1:2], offsets[1::2]
        self.words = [*map(lexemes.__getitem__, parts[1::2]), *[EMPTY_LEXEME] * _PADDING]
        self.gaps = parts[::2] + ["\n\n"] * _PADDING
        """`gaps[i]` precedes `words[i]`."""
        self.rejoined_indexes: list[int] = []
        """Indexes of the words that were joined from two tokens."""
        self._rejoin_words(lexemes)
        self.candidate_indexes = self.find_indexes("is_candidate")
        for index in self.candidate_indexes:
            if (name_variant := self.words[index].name_variant) and self._has_name_context(index):
                self.words[index] = name_variant

    def find_indexes(self, attribute: str) -> list[int]:
        return list(compress(range(len(self.words)), map(attrgetter(attribute), self.words)))

    def get_word_range(self, start: int, end: int) -> tuple[int, int]:
        """Return the indexes of the first and last word that overlap the offsets `start:end`."""
        return bisect_left(self.ends, start + 1), bisect_left(self.starts, end) - 1

    def get_separator(self, index: int) -> str:
        """Return the punctuation before word `index`.

        It is empty for a space or a line wrap, and `BLOCK_BREAK` for a column or paragraph break.
        """
        return _normalize_gap(self.gaps[index]) if self.words[index] is not EMPTY_LEXEME and index > 0 else BLOCK_BREAK

    def is_after_break(self, index: int) -> bool:
        """Return whether a line, column or page boundary precedes word `index`."""
        return self.get_separator(index) == BLOCK_BREAK or "\n" in self.gaps[index]

    def is_after_role(self, index: int, role: str, separators: tuple[str, ...] = ("",)) -> bool:
        """Return whether the previous word has `role` and is separated by one of `separators`."""
        return role in self.words[index - 1].roles and self.get_separator(index) in separators

    def is_before_role(self, index: int, role: str, separators: tuple[str, ...] = ("",)) -> bool:
        return role in self.words[index + 1].roles and self.get_separator(index + 1) in separators

    def starts_sentence(self, index: int) -> bool:
        """Return whether word `index` is in a position where any word would be capitalized."""
        if index == 0:
            return True
        if self.get_separator(index) == "." and not self.words[index - 1].roles.isdisjoint(_NAME_PREFIX_ROLES):
            return False
        return bool(_SENTENCE_END.search(self.gaps[index][-12:]))

    def is_possessive(self, index: int) -> bool:
        return self.words[index + 1].norm == "s" and self.get_separator(index + 1) == "'"

    def is_label(self, index: int) -> bool:
        return self.gaps[index + 1][:3].lstrip(" ").startswith(":")

    @cached_property
    def pattern_text(self) -> str:
        """The text with each word replaced by its `pattern_text`, for the date and number patterns."""
        pieces, offset = [], 0
        for index in self.candidate_indexes:
            word = self.words[index]
            if word.pattern_text is not word.text:
                pieces += [self.text[offset : self.starts[index]], word.pattern_text]
                offset = self.starts[index] + len(word.pattern_text)
        return _NON_ASCII_PUNCTUATION.sub(
            lambda match: match[0].translate(_TO_ASCII), "".join([*pieces, self.text[offset:]])
        )

    def _has_name_context(self, index: int) -> bool:
        """Return whether the context indicates a name: `Dr. Tathar` is not an OCR error for `Dr. Father`."""
        word = self.words[index]
        previous = self.words[index - 1]
        following = self.words[index + 1]
        separator = self.get_separator(index)
        if "\n" not in self.gaps[index] and previous.is_capitalized:
            after_initial = (
                len(previous.norm) == 1 and separator == "." and (word.is_unlikely_correction or not word.is_medical)
            )
            if after_initial or (separator in ("", ".") and "title" in previous.roles):
                return True
            if separator == ":" and not previous.roles.isdisjoint(("name_label", "person_label")):
                return word.zipf < 4 or word.is_unlikely_correction or "name_label" in previous.roles
            if (
                separator == ","
                and previous.case is UPPER
                and word.case is TITLE
                and (previous.surname_level or not previous.in_dictionary)
            ):
                return not word.is_drug or self.is_label(index - 2)
            after_a_name = not previous.is_ordinary and (
                previous.first_name_level or (previous.case is word.case and len(previous.norm) > 4)
            )
            if (
                not separator
                and (after_a_name or "naming" in previous.roles)
                and (word.is_unlikely_correction or not word.is_medical)
            ):
                return True
        if (
            word.case is TITLE
            and self.is_after_role(index, "before_person")
            and self.is_after_role(index - 1, "talking")
        ):
            return not word.is_medical or word.is_unlikely_correction
        if (
            word.case is TITLE
            and self.is_after_role(index, "person")
            and word.name_variant
            and word.name_variant.name_odds > -1
        ):
            return True
        # Few dictionary words are capitalized mid-sentence, and those are rarely misspelled.
        is_mid_sentence = word.case is TITLE and not self.starts_sentence(index)
        if (
            is_mid_sentence
            and previous.case is LOWER
            and not (following.is_capitalized and not self.get_separator(index + 1))
            and not word.is_medical
        ):
            return word.corrected not in self.gazetteer.non_identifiers and not word.roles
        if (word.is_medical or word.zipf > 4) and not word.is_unlikely_correction:
            return False
        if self.is_after_role(index, "person") or (
            following.is_capitalized
            and following.surname_level
            and not following.is_ordinary
            and not self.get_separator(index + 1)
        ):
            return True
        is_subject = self.is_before_role(index, "after_person") or self.is_before_role(index, "auxiliary")
        return word.is_unlikely_correction and (is_mid_sentence or is_subject)

    def _rejoin_words(self, lexemes: LexemeCache) -> None:
        """Join words that were split by a line break or a spurious space."""
        words, gaps = self.words, self.gaps
        joins = {}
        if _HYPHEN_AT_LINE_END.search(self.text):
            for index in range(1, len(self.starts)):
                is_line_wrap = "\n" in gaps[index] and _HYPHEN_AT_LINE_END.fullmatch(gaps[index])
                if is_line_wrap and (joined := _join_hyphenated(words[index - 1], words[index], lexemes)):
                    joins[index] = joined
        for unknown_index in [index for index, word in enumerate(words) if not word.in_dictionary]:
            for index in unknown_index, unknown_index + 1:
                is_adjacent = 0 < index < len(self.starts) and gaps[index] == " "
                if is_adjacent and (joined := _join_split_word(words[index - 1], words[index], lexemes)):
                    joins[index] = joined
        if not joins:
            return
        keep_mask, last_joined = [True] * len(gaps), -1
        for index in sorted(joins):
            if index - 1 != last_joined:
                words[index - 1], self.ends[index - 1] = joins[index], self.ends[index]
                keep_mask[index], last_joined = False, index
                self.rejoined_indexes.append(index - 1 - len(self.rejoined_indexes))
        self.words, self.gaps = list(compress(words, keep_mask)), list(compress(gaps, keep_mask))
        self.starts, self.ends = list(compress(self.starts, keep_mask)), list(compress(self.ends, keep_mask))


def _can_join(head: Lexeme, tail: Lexeme) -> bool:
    return tail.case is (UPPER if head.case is UPPER and len(head.norm) > 1 else LOWER) and head.text[0].isalpha()


def _join_hyphenated(head: Lexeme, tail: Lexeme, lexemes: LexemeCache) -> Lexeme | None:
    if not _can_join(head, tail):
        return None
    joined = lexemes[head.text + tail.text]
    if not joined.in_dictionary and head.in_dictionary and tail.in_dictionary and min(head.zipf, tail.zipf) > 4:
        return None  # well-known
    return joined if joined.zipf or joined.in_gazetteer or not (head.is_ordinary or tail.has_digits) else None


def _join_split_word(head: Lexeme, tail: Lexeme, lexemes: LexemeCache) -> Lexeme | None:
    lexicon, norm = lexemes.lexicon, head.norm + tail.norm
    if lexicon.words.get(norm, 0) < 1.5 or len(norm) < 6 or not _can_join(head, tail):
        return None
    if COMMON in (head.first_name_level, head.surname_level) and not head.is_ordinary and tail.in_dictionary:
        return None
    # "a typcal" must not become its opposite, nor "no table" lose its negation.
    if head.norm == "a" or not lexicon.negations.isdisjoint((head.norm, tail.norm)):
        return None
    if min(head.literal_zipf, tail.literal_zipf) > lexicon.words[norm] or (
        head.is_ocr_error and tail.in_dictionary and head.zipf > 4
    ):
        return None
    return lexemes[head.text + tail.text]
