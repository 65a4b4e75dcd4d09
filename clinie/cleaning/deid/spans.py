"""Character spans of a page that identify a person."""

from collections.abc import Iterable
from typing import NamedTuple

from clinie.cleaning.tokenized_page import TokenizedPage

# In priority order: overlapping spans are merged under the kind that is listed first.
IDENTIFIER_KINDS = ("EMAIL", "URL", "DATE", "PHONE", "ID", "AGE", "INSTITUTION", "ADDRESS", "NAME", "PLACE", "LISTED")


class IdentifierSpan(NamedTuple):
    start: int
    end: int
    kind: str
    low_confidence: bool = False
    """Whether the word's spelling is the only evidence."""


def make_span(page: TokenizedPage, first: int, last: int, kind: str, *, low_confidence: bool = False) -> IdentifierSpan:
    return IdentifierSpan(page.starts[first], page.ends[last], kind, low_confidence)


def merge_spans(spans: Iterable[IdentifierSpan]) -> list[IdentifierSpan]:
    """Return `spans` sorted and with overlaps merged. A nested span takes the kind of the enclosing span."""
    merged: list[IdentifierSpan] = []
    for span in sorted(
        spans, key=lambda span: (span.start, -span.end, span.low_confidence, IDENTIFIER_KINDS.index(span.kind))
    ):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        else:
            previous = merged[-1]
            kind = (
                previous.kind if span.end <= previous.end else min(previous.kind, span.kind, key=IDENTIFIER_KINDS.index)
            )
            merged[-1] = IdentifierSpan(
                previous.start, max(previous.end, span.end), kind, previous.low_confidence and span.low_confidence
            )
    return merged
