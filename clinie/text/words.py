"""What a token is. A run is a sequence of letters and digits; a word subdivides a run, and a lexeme extends one.

| Unit | `Zocor20mg` | `patient's` | `can't` | Used by |
|---|---|---|---|---|
| run | `Zocor20mg` | `patient`, `s` | `can`, `t` | OCR decoding |
| word | `Zocor`, `20`, `mg` | `patient's` | `can't` | search, assertion, models, statistics |
| lexeme | `Zocor20mg` | `patient`, `s` | `can't` | masking, spelling |

Cleaning cannot use words, which would split the record number `4471902A` and the OCR error `5mith`.
"""

import re

from clinie.text.units import DOSE_SYMBOLS

_LETTER, _ALPHANUMERIC = r"[^\W\d_]", r"[^\W_]"
RUN_END_REGEX = f"(?!{_ALPHANUMERIC})"
RUN_PATTERN = re.compile(f"{_ALPHANUMERIC}+")

WORD_REGEX = (
    rf"{_LETTER}+(?:['’]{_LETTER}{{1,2}}{RUN_END_REGEX})?{RUN_END_REGEX}|\d+(?={_LETTER}+{RUN_END_REGEX})"
    rf"|{_LETTER}{{4,}}(?=\d[\d.,]{{0,5}} ?(?i:{'|'.join(DOSE_SYMBOLS)})\b)|{RUN_PATTERN.pattern}"
)
"""Keeps `t2dm` and the OCR error `risperid0ne` whole, but splits `15kg`."""
PLACEHOLDER_REGEX = r"\[[A-Z_]{1,20}-\d{1,9}\]"
"""Matches the placeholder that replaces an identifier in clean text."""
PLACEHOLDER_PATTERN = re.compile(PLACEHOLDER_REGEX)
_WORD_PATTERN = re.compile(f"{PLACEHOLDER_REGEX}|({WORD_REGEX})")

WORD_INTERNAL_CHARACTERS = "\u0300-\u036f\u00ad\u200b-\u200d"
"""Combining accents and zero-width characters, as a fragment of a regex character class."""
LEXEME_PATTERN = re.compile(
    rf"({RUN_PATTERN.pattern}(?:[{WORD_INTERNAL_CHARACTERS}]+{_ALPHANUMERIC}*)*(?:(?<=[nN])['’][tT]\b)?)"
)

MARK_ANCHOR_PATTERN = re.compile(r"\w+")
"""Runs joined over underscores. Stored review marks start where one does, so this is part of the project format."""


def split_words(text: str) -> list[str]:
    """Return the words of `text`, without placeholders."""
    return list(filter(None, _WORD_PATTERN.findall(text)))
