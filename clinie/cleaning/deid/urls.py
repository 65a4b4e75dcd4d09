"""Recognizes email addresses and URLs by expanding from a distinctive substring such as `@` or `.com`."""

import re
from collections.abc import Iterator

from clinie.cleaning.deid.spans import IdentifierSpan
from clinie.cleaning.tokenized_page import TokenizedPage

# OCR reads "com" as "corn" or "c0m", and inserts a space after the dot or around the "@".
_ANCHOR = re.compile(
    r"@ ?[\w-]{1,63}(?:\. ?(?:c[o0](?:m|rn)|ca|[o0]rg|net|n[l1])\b|\.[^\W\d]\w|\.[\w-]{1,63}\.[^\W\d]{2})|://"
    r"|\.(?:(?<=[wW]{3}\.)\w"
    r"|(?<=\w\w\w\.)(?:c[o0](?:m|rn)|[o0]rg|net|edu|g[o0]v"
    r"|inf[o0]|ca|n[l1]|eu|uk|io|be|biz|COM|ORG|(?:de|fr)(?=/))\b(?!\.? ?\d))"
)
_HANDLE = re.compile(r"@(?<![\w.]@)[a-z]{3}[\w.]{1,26}\w\b")
_MAX_URL_LENGTH = 2000
_BEFORE = re.compile(r"[\w.+%'-]{1,100}")
_AFTER = re.compile(rf"(?:[-/]\r?\n(?=[a-z\d])|[^\s<>\"'()\[\],;]){{0,{_MAX_URL_LENGTH}}}")


def find_urls_and_emails(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    text, offset = page.text, 0
    # A handle has a digit, a dot or an underscore, which distinguishes it from "@bedtime".
    yield from (
        IdentifierSpan(*matched.span(), "URL") for matched in _HANDLE.finditer(text) if not matched[0][1:].isalpha()
    )
    while anchor := _ANCHOR.search(text, offset):
        is_email = anchor[0].startswith("@")
        start = anchor.start()
        has_leading_space = is_email and text[start - 1 : start] == " "
        before = _BEFORE.match(text[max(start - has_leading_space - 100, 0) : start - has_leading_space][::-1])
        after = _AFTER.match(text, anchor.end())
        offset = after.end() if after else anchor.end()
        if is_email and (has_leading_space or anchor[0][1] == " ") and not re.search(r"\. ?[a-z\d]{2,4}$", anchor[0]):
            offset = anchor.end()
            continue
        start -= has_leading_space + len(before[0]) if before else 0
        matched = text[start:offset].rstrip(".:!?")
        yield IdentifierSpan(start, start + len(matched), "EMAIL" if "@" in matched else "URL")
