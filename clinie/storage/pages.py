"""Page types, before and after cleaning."""

import datetime
from typing import Literal

import msgspec

PageKind = Literal["typed", "scanned", "blank", "poor", "failed"]
INCOMPLETE_PAGE_KINDS: tuple[PageKind, ...] = ("poor", "failed")


class RawPage(msgspec.Struct, frozen=True):
    """A page before cleaning. A file that could not be opened is represented by one failed page."""

    document: str
    """The document id, such as `D12`."""
    name: str
    """The document's original name: its file name, or its id in a table."""
    page: int
    kind: PageKind
    text: str
    date: datetime.date | None = None
    reason: str = ""
    """Why the page is poor or failed."""


class CleanPage(msgspec.Struct, frozen=True):
    """A line of `clean/<study code>.jsonl`."""

    document: str
    page: int
    kind: PageKind
    date: datetime.date | None
    """The document's date, shifted by the record's offset."""
    text: str
