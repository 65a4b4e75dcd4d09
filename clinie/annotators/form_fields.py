"""Assertions for mentions that are form fields: checkboxes and yes/no questions."""

import re

from clinie.annotators.assertion_status import Assertion, AssertionStatus
from clinie.annotators.cues import CueLexicon
from clinie.text.tokenizer import CHECKED, UNCHECKED, SentenceTokens

_CHECKBOXES = (CHECKED, UNCHECKED)
_ANSWER_SEPARATORS = frozenset(":?=-–—|._")
_ZERO_IN_NUMBER = re.compile(r"0[.,]\d|(?<=\d-)0")
_OTHER_MARKS = frozenset("✓✔✗✘√■●")
_MAX_ANSWER_DISTANCE = 8


def classify_form_field(tokens: SentenceTokens, start: int, end: int, cues: CueLexicon) -> Assertion | None:
    """Return the assertion for the form field at tokens `start:end`, or None if it is not a form field."""
    if CHECKED in tokens.words or UNCHECKED in tokens.words:
        return _read_checked_answer(tokens, end, cues) or _read_item_checkbox(tokens, start, end)
    return _read_written_answer(tokens, end, cues)


def is_answer(tokens: SentenceTokens, index: int) -> bool:
    """Return whether token `index` ends its field, as `No` does in `Seizures: No   Head injury: Yes`."""
    following = tokens.get_word(index + 1)
    # Not the 0 of a dose, as in `0.5` or `1-0-0`.
    if tokens.words[index] == "0" and _ZERO_IN_NUMBER.match(tokens.text, tokens.spans[index][0]):
        return False
    if not following[:1].isalnum() or tokens.is_after_gap(index + 1):
        return following not in ("-", "/") or not tokens.get_word(index + 2)
    return tokens.originals[index + 1][0].isupper() and (
        ":" in tokens.words[index + 2 : index + 5] or "?" in tokens.words[index:]
    )


def _read_checked_answer(tokens: SentenceTokens, end: int, cues: CueLexicon) -> Assertion | None:
    """Read `Seizures: [ ] Yes [x] No`, with each checkbox before or after its word."""
    words = tokens.words
    choices = cues.yes | cues.no
    first = next(
        (index for index in range(end, len(words)) if words[index] in _CHECKBOXES or words[index] in choices), None
    )
    if first is None:
        return None
    checked: list[str] = []
    index = first
    while len(pair := set(words[index : index + 2])) == 2 and pair & choices and not pair.isdisjoint(_CHECKBOXES):
        if CHECKED in pair:
            checked += pair & choices
        index += 2
    if index == first:
        return None
    cue = tokens.get_text(first, index)
    if not checked:
        return Assertion(AssertionStatus.POSSIBLE, cue)
    return Assertion(AssertionStatus.DENIED if cues.yes.isdisjoint(checked) else AssertionStatus.PRESENT, cue)


def _read_item_checkbox(tokens: SentenceTokens, start: int, end: int) -> Assertion | None:
    words = tokens.words
    boxes = [index for index, word in enumerate(words) if word in _CHECKBOXES]
    boxes_follow = boxes[0] > 0 and not any(word[0].isalnum() for word in words[boxes[-1] + 1 :])
    item_boxes = (
        [index for index in boxes if index >= end][:1]
        if boxes_follow
        else [index for index in boxes if index < start][-1:]
    )
    if not item_boxes and boxes[0] > end + 1:
        return None
    if item_boxes and words[item_boxes[0]] == UNCHECKED and not _is_separate_item(tokens, item_boxes[0], start):
        return Assertion(AssertionStatus.DENIED, UNCHECKED)
    # A checked `[x] No sedation` is left to the cue rules.
    return None


def _is_separate_item(tokens: SentenceTokens, box_index: int, start: int) -> bool:
    """Return whether an item with another kind of mark, or a text field, starts after the checkbox's label."""
    first = next((index for index in range(box_index + 1, start) if tokens.words[index].isalpha()), start)
    return any(
        tokens.words[index] in _OTHER_MARKS or (tokens.is_after_gap(index) and tokens.originals[index].istitle())
        for index in range(first + 1, start)
    )


def _read_written_answer(tokens: SentenceTokens, end: int, cues: CueLexicon) -> Assertion | None:
    words = tokens.words
    if words[end:] in (["-"], [":", "-"]):
        return Assertion(AssertionStatus.DENIED, "-")
    for index in range(end, min(len(words), end + _MAX_ANSWER_DISTANCE)):
        word = words[index]
        is_marked = words[index - 1] in _ANSWER_SEPARATORS or tokens.is_after_gap(index)
        if word in cues.yes or word in cues.no:
            other = tokens.get_word(index + 2 if tokens.get_word(index + 1) == "/" else index + 1)
            if word in cues.yes and other in cues.no:
                return Assertion(
                    AssertionStatus.POSSIBLE, tokens.get_text(index, index + 2 + (words[index + 1] == "/"))
                )
            is_bare = len(word) == 1 and not (is_marked and tokens.get_word(index + 1) not in (".", ",", "/"))
            if (is_marked or index == end) and not is_bare and is_answer(tokens, index):
                return Assertion(
                    AssertionStatus.PRESENT if word in cues.yes else AssertionStatus.DENIED, tokens.originals[index]
                )
        if word == "_" and not any(next_word[0].isalnum() for next_word in words[index:]):
            return Assertion(AssertionStatus.POSSIBLE, "a blank")
        if (word[0].isalnum() and is_marked and words[index - 1] != "-") or word in (";", "."):
            return None
    return None
