"""Numbers in a sentence, and the change between two values of one measurement: `104 kg (was 82)`."""

import re

from clinie.annotators.cues import CueLexicon
from clinie.text.tokenizer import SentenceTokens

_NUMBER = re.compile(r"(?P<thousands>[1-9]\d{0,2}(?:,\d{3})+)(?!\d)|\d+(?:[.,]\d+)?")
_SEPARATORS = frozenset(":=()|-–*+")
_MAX_TOKENS_BETWEEN = 10
_MAX_SKIPPED_WORDS = 2


def is_result_connector(word: str, cues: CueLexicon) -> bool:
    """Return whether `word` may occur between a test's name and its result."""
    return word in cues.reads or word in _SEPARATORS or word[0] == "[" or word.endswith("ed")


def parse_number(tokens: SentenceTokens, index: int) -> tuple[float, int] | None:
    """Return the number that starts at token `index` and the index after it, else None."""
    if index >= len(tokens.words) or not (match := _NUMBER.match(tokens.text, tokens.spans[index][0])):
        return None
    while index < len(tokens.words) and tokens.spans[index][0] < match.end():
        index += 1
    return float(match[0].replace(",", "" if match["thousands"] else ".")), index


def compute_percent_change(tokens: SentenceTokens, start: int, end: int, cues: CueLexicon) -> float:
    """Return the percent change of the measurement or unit at `start:end`; 0 unless both values are unambiguous."""
    words = tokens.words
    if (cues.earlier.isdisjoint(words) and cues.later.isdisjoint(words)) or not cues.aims.isdisjoint(words[:start]):
        return 0
    is_unit = words[start] in cues.units
    index = _find_number_before(tokens, start) if is_unit else _find_number_after(tokens, end, cues)
    if index is None or not (first := parse_number(tokens, index)):
        return 0
    next_index = _find_number_after(tokens, first[1], cues, _MAX_SKIPPED_WORDS)
    if next_index is None or not (second := parse_number(tokens, next_index)) or not (first[0] and second[0]):
        return 0
    units = {tokens.stems[after][0] for _, after in (first, second) if tokens.get_word(after) in cues.units}
    if len(units) > 1 or tokens.get_word(second[1]) in cues.duration:
        return 0
    preceding, between = words[max(0, min(index, end) - _MAX_SKIPPED_WORDS) : index], words[first[1] : next_index]
    if (is_chronological := _is_chronological(preceding, between, cues)) is None:
        return 0
    old, new = (first[0], second[0]) if is_chronological else (second[0], first[0])
    return 100 * (new - old) / old


def _find_number_before(tokens: SentenceTokens, unit_index: int) -> int | None:
    starts = (
        index
        for index in range(max(0, unit_index - 3), unit_index)
        if (number := parse_number(tokens, index)) and number[1] == unit_index
    )
    return next(starts, None)


def _find_number_after(tokens: SentenceTokens, start: int, cues: CueLexicon, max_skipped_words: int = 0) -> int | None:
    """Return the index of the next number, unless the name of another measurement precedes it.

    Up to `max_skipped_words` other words may intervene, as in `82 kg last spring, now 104`.
    """
    is_other_measurement = False
    for index, word in enumerate(tokens.words[start : start + _MAX_TOKENS_BETWEEN], start):
        if word[0].isdigit():
            return None if is_other_measurement else index
        if (
            word in cues.earlier
            or word in cues.later
            or word in cues.units
            or word in ",/;"
            or is_result_connector(word, cues)
        ):
            continue
        # After a comma or an `and`, a new word starts a new measure: `82 kg, pulse was 104`.
        is_other_measurement = (
            is_other_measurement
            or not cues.conjunction.isdisjoint(tokens.words[start:index])
            or word in cues.conjunction
        )
        if word not in cues.function_words and (max_skipped_words := max_skipped_words - 1) < 0:
            return None
    return None


def _is_chronological(preceding: list[str], between: list[str], cues: CueLexicon) -> bool | None:
    """Return whether the first value is the earlier one, judged by the last temporal word before the second."""
    for index in reversed(range(len(between))):
        word = between[index]
        if word in cues.later and not (index and between[index - 1] in cues.earlier):  # `compared to 82`
            # A bare `60 to 70 kg` is a range.
            is_range = word in cues.becomes and word.isalpha() and cues.earlier.isdisjoint(preceding)
            return None if is_range and cues.reads.isdisjoint(between[:index]) else True
        if word in cues.earlier:
            return word in cues.auxiliary and index > 0 and between[index - 1] in cues.later  # `today was 104`
    return None
