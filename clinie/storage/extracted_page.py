"""The result of extracting one page: text, date and word bounding boxes."""

import datetime
from typing import Literal

import msgspec

from clinie.storage.pages import PageKind

StatedDate = datetime.date | Literal["unclear"] | None
"""The date stated on a page; "unclear" if the order of day and month is ambiguous."""


class WordBox(msgspec.Struct, frozen=True, array_like=True):
    start: int
    end: int
    """The word is `text[start:end]` of its raw page."""
    left: int
    top: int
    right: int
    bottom: int
    confidence: int
    """From 0 to 100."""


class PageWordBoxes(msgspec.Struct, frozen=True, array_like=True):
    """A page's word bounding boxes, in pixel coordinates of its upright image."""

    width: int
    height: int
    angle: float
    """The anticlockwise rotation about the centre, in degrees, that made the page upright."""
    words: list[WordBox]


class ExtractedPage(msgspec.Struct, frozen=True):
    kind: PageKind
    text: str = ""
    reason: str = ""
    date: StatedDate = None
    boxes: PageWordBoxes | None = None
