"""Normalization applied to all raw text before it is stored."""

import re

from clinie.reading.words import CHECKED_BOX, UNCHECKED_BOX
from clinie.tables.normalization import normalize_unicode

_LINE_BREAK = re.compile("\r\n?|[\v\f\x85\u2028\u2029]|_x000D_\n?")
# Unicode checkbox glyphs, and the private-use code points of Wingdings checkboxes in Word and PDF files.
_UNCHECKED_GLYPH = re.compile("[☐□▢❏❐❑❒◻⬜\uf06f-\uf072\uf0a8]")
_CHECKED_GLYPH = re.compile("[☑☒⊠✅🗹🗷\uf078\uf0fd\uf0fe]")
_ASCII_CONTROL_CHARACTERS = [chr(code) for code in (*range(9), *range(11, 32), 127)]


def normalize_raw_text(text: str) -> str:
    if (
        text.isascii()
        and "_x000D_" not in text
        and not any(character in text for character in _ASCII_CONTROL_CHARACTERS)
    ):
        return text.strip()
    return _CHECKED_GLYPH.sub(
        CHECKED_BOX, _UNCHECKED_GLYPH.sub(UNCHECKED_BOX, normalize_unicode(_LINE_BREAK.sub("\n", text)))
    )
