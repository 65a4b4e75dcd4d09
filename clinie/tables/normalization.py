"""Unicode normalization, so that visually identical strings compare equal."""

import re
import unicodedata

# Invisible characters, which would prevent a match in search, masking or record id lookup.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff\ud800-\udfff]"
)
_LIGATURE = re.compile("[\ufb00-\ufb06\u0132\u0133\xa0]")


def normalize_unicode(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        text = _LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFC", text)
    return text.strip()
