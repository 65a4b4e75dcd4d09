"""Sentence and section segmentation that handles hard line wraps, lists and forms."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clinie.annotators.assertion_status import AssertionStatus
from clinie.annotators.cues import CueLexicon
from clinie.text.tokenizer import tokenize_folded

MAX_SENTENCE_LENGTH = 1200
"""Longer runs without a sentence terminator are split, which bounds the work per sentence."""
_WRAPPED_WIDTH = 45
_LINE = re.compile(r"[^\n\r\f]*(?:\r\n|[\n\r\f]|$)")
_BULLET = re.compile(r"(?:[-*•·▪●◦–—>o]|\d{1,2}[.)]|[a-z]\))\s|\[[ xX]?\]|[☐☒☑□•]")
_FIELD = re.compile(r"(?:[-*•]\s*|\d{1,2}[.)]\s*)?([^\W\d_][\w/&' -]{0,45}):(?!\d)")
_SENTENCE_TERMINATOR = re.compile(r"[.!?][\"')’”]*\s+")
_LIST_INTRO_STATUSES = {
    "denies": AssertionStatus.DENIED,
    "conditional": AssertionStatus.CONDITIONAL,
    "rule-out": AssertionStatus.POSSIBLE,
    "allergy": AssertionStatus.ALLERGY,
    "family": AssertionStatus.SOMEONE_ELSE,
}


class SentenceSpan(NamedTuple):
    start: int
    end: int
    section: str
    """The assertion status that the section's heading implies, or empty."""
    heading: str


class Sentencizer:
    """Splits one document page by page, keeping state because a section can continue on the next page."""

    def __init__(self, cues: CueLexicon) -> None:
        self._cues = cues
        self._close_section()

    def split(self, text: str) -> Iterator[SentenceSpan]:
        for start, end, after_blank in self._iter_blocks(text):
            self._update_section(text[start:end], after_blank)
            for first, last in self._iter_sentences(text, start, end):
                if first > start and self._section and (field := _FIELD.match(text, first, last)):
                    self._update_section_for_field(field[1], inline=True)
                yield SentenceSpan(first, last, self._section, self._heading)
                if self._section in (AssertionStatus.ALLERGY, AssertionStatus.SOMEONE_ELSE) and self._is_empty_section(
                    text[first:last]
                ):
                    self._close_section()

    def _is_empty_section(self, sentence: str) -> bool:
        """Return whether `sentence` leaves its section empty, as `Allergies: none` does."""
        name, _, answer = sentence.rpartition(":")
        is_whole = self._lookup_heading(name) if name else self._section_block_count == 1
        return bool(is_whole) and answer.strip(" .").casefold() in self._cues.nothing

    def _close_section(self) -> None:
        self._section = self._heading = ""
        self._section_block_count = 0
        self._is_inline = False

    def _iter_blocks(self, text: str) -> Iterator[tuple[int, int, bool]]:
        """Yield the offsets of each run of wrapped lines, and whether a blank line precedes it."""
        start = end = 0
        previous, after_blank = "", False
        for match in _LINE.finditer(text):
            line = match[0].strip()
            if previous and not (line and self._is_continuation(previous, line)):
                yield start, end, after_blank
                previous, after_blank = "", False
            if not line:
                after_blank = after_blank or match.start() > 0
                continue
            first = text.index(line[0], match.start())
            start, end, previous = start if previous else first, first + len(line), line
        if previous:
            yield start, end, after_blank

    def _is_continuation(self, previous: str, line: str) -> bool:
        if previous[-1] in ".!?" and not line[0].islower():
            return self._is_inline and len(previous) >= _WRAPPED_WIDTH + 20 and not self._starts_block(line)
        if self._starts_block(line) or self._is_heading(previous):
            return False
        last_word = previous.rpartition(" ")[2]
        if last_word.lower() in self._cues.predicative and line[0].isupper():  # A table's row ends in its result.
            return False
        if previous[-1] in ",(/&" or last_word.lower() in self._cues.open_ended:
            return not (len(previous) < 40 and _FIELD.match(previous) and line[0].isupper())
        if previous[-1] == ":":
            return line.partition(" ")[0].lower().rstrip(".") in self._cues.no | self._cues.yes and len(line) < 12
        if len(previous) >= _WRAPPED_WIDTH:
            return not line[0].isupper() or (line.partition(" ")[0].rstrip(",.").isupper() and line[1:2].isalpha())
        return line[0].islower() and previous[0].isupper() and previous.count(" ") > 2

    def _starts_block(self, line: str) -> bool:
        field = _FIELD.match(line)
        return bool(_BULLET.match(line) or (field and line[0].isupper()) or self._lookup_heading(line))

    def _is_heading(self, line: str) -> bool:
        return bool(self._lookup_heading(line)) or (line.isupper() and len(line) < 35 and line[-1].isalpha())

    def _lookup_heading(self, line: str) -> str:
        if len(line) > 50:
            return ""
        return self._cues.headings.get(tuple(tokenize_folded(line.strip("*#_=-:. 0123456789"))), "")

    def _update_section(self, block: str, after_blank: bool) -> None:
        """Update the section for `block`. It ends at the next heading, or at a blank line once it has text."""
        is_item = bool(_BULLET.match(block))
        is_outside = self._is_inline and not is_item and not self._is_relative_entry(block)
        ends_list = (
            self._section in (AssertionStatus.DENIED, AssertionStatus.CONDITIONAL) and block[-1] == "." and not is_item
        )
        if (after_blank and self._section_block_count) or is_outside or ends_list:
            self._close_section()
        self._section_block_count += 1
        if section := self._lookup_heading(block):
            self._open_section(section, block.rstrip(": "), inline=False)
        elif block[-1] == ":" and not (is_item and self._section) and not self._is_relative_entry(block):
            self._open_section(self._classify_list_intro(block), block[-60:].rstrip(": "), inline=False)
        elif field := _FIELD.match(block):
            self._update_section_for_field(field[1], inline=True, is_item=is_item)
        elif self._section and self._is_heading(block) and " " in block and not self._is_relative_entry(block):
            self._close_section()

    def _update_section_for_field(self, name: str, *, inline: bool, is_item: bool = False) -> None:
        if section := self._lookup_heading(name):
            self._open_section(section, name, inline=inline)
        elif (
            self._section
            and not is_item
            and not self._is_relative_entry(name)
            and self._section != AssertionStatus.ALLERGY
        ):
            self._close_section()

    def _open_section(self, section: str, heading: str, *, inline: bool) -> None:
        self._close_section()
        if section not in ("", "other"):
            self._section = section
            self._heading = heading
            self._is_inline = inline
            self._section_block_count = int(inline)

    def _is_relative_entry(self, text: str) -> bool:
        """Return whether `text` names a relative in a family history, where `Mother:` is not a new heading."""
        return self._section == AssertionStatus.SOMEONE_ELSE and any(
            "relative" in kinds for _, _, kinds in self._cues.status.find_matches(tokenize_folded(text[:80]))
        )

    def _classify_list_intro(self, block: str) -> str:
        """Return the status that an introduction such as `She denies the following:` gives to its list."""
        words = tokenize_folded(block[-200:].rpartition(". ")[2])
        section = ""
        for _, _, kinds in self._cues.status.find_matches(words):
            section = next(
                (_LIST_INTRO_STATUSES[kind] for kind in _LIST_INTRO_STATUSES if kind in kinds),
                "" if "stop" in kinds else section,
            )
        return section

    def _iter_sentences(self, text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
        for terminator in _SENTENCE_TERMINATOR.finditer(text, start, end):
            if self._ends_sentence(text, start, terminator):
                yield from _split_long_span(text, start, terminator.start() + len(terminator[0].rstrip()))
                start = terminator.end()
        yield from _split_long_span(text, start, end)

    def _ends_sentence(self, text: str, start: int, terminator: re.Match[str]) -> bool:
        if terminator[0][0] == "?":
            answer = text[terminator.end() : terminator.end() + 12].lower().replace(",", " ").replace(".", " ").split()
            is_answered = bool(answer) and (answer[0] in self._cues.no or answer[0] in self._cues.yes)
            return terminator.start() > start and not is_answered and text[terminator.end()] not in "[☐☒☑□"
        before = text[max(start, terminator.start() - 8) : terminator.start()].lower().split()
        if not before or (before[-1].isdigit() and terminator.start() - start < 3):
            return False
        if before[-1].lstrip("(") not in self._cues.abbreviation:
            return True
        return before[-1].endswith((".d", ".m", ".n", ".s", "mg", "neg")) and text[terminator.end()].isupper()


def _split_long_span(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > MAX_SENTENCE_LENGTH:
        limit = start + MAX_SENTENCE_LENGTH
        split_offset = next(
            (offset + 1 for separator in ";,\n " if (offset := text.rfind(separator, start + 200, limit)) > 0), limit
        )
        yield start, split_offset
        start = split_offset
    if start < end:
        yield start, end
