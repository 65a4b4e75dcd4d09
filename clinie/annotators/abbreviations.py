"""Abbreviations that are defined in the chart: `tardive dyskinesia (TD)`."""

import re
from collections.abc import Iterator

_SHORT_FORM = re.compile(r"\s\(([A-Za-z][A-Za-z0-9-]{1,7})[);,]")
_LONG_FORM = re.compile(r"[^\W_][\w' -]*$")


def find_abbreviations(sentence: str) -> Iterator[tuple[str, str]]:
    """Yield each short form and its long form, using the algorithm of Schwartz and Hearst (2003)."""
    for match in _SHORT_FORM.finditer(sentence):
        short_form = match[1].removesuffix("s")
        preceding = _LONG_FORM.search(sentence[max(0, match.start() - 80) : match.start()])
        if preceding and sum(map(str.isupper, short_form)) >= 2 and short_form.isalnum():
            window = " ".join(preceding[0].split()[-(len(short_form) + 2) :])
            if (long_form := _match_long_form(short_form.lower(), window)) and len(long_form) > len(short_form) + 2:
                yield short_form, long_form


def _match_long_form(short_form: str, window: str) -> str | None:
    lowered, offset = window.lower(), len(window)
    for letter in reversed(short_form[1:]):
        if (offset := lowered.rfind(letter, 0, offset)) < 0:
            return None
    while (offset := lowered.rfind(short_form[0], 0, offset)) > 0 and lowered[offset - 1].isalnum():
        pass
    return window[offset:] if offset >= 0 else None
