"""Applies the always-mask and never-mask lists."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from clinie.cleaning.deid.known_identifiers import ValueMatcher
from clinie.cleaning.deid.spans import IdentifierSpan, make_span, merge_spans
from clinie.cleaning.lexemes import TITLE, Lexeme
from clinie.cleaning.tokenized_page import TokenizedPage

PROTECTED_KIND = "KEPT"
"""The kind of a span that the never-mask list protects."""


class MaskListMatcher:
    def __init__(self, always_mask: Iterable[str], never_mask: Iterable[str]) -> None:
        self._always_matcher, self._never_matcher = ValueMatcher(), ValueMatcher()
        for matcher, terms in (self._always_matcher, always_mask), (self._never_matcher, never_mask):
            for term in terms:
                matcher.add(term, "LISTED")

    def find_always_mask_spans(
        self, pages: list[TokenizedPage], distinct_words: set[Lexeme]
    ) -> list[list[IdentifierSpan]]:
        start_words = self._always_matcher.select_start_words(distinct_words)
        return [
            merge_spans(make_span(page, *match) for match in self._always_matcher.find_matches(page, start_words))
            for page in pages
        ]

    def find_never_mask_spans(
        self, pages: list[TokenizedPage], distinct_words: set[Lexeme], roster_words: set[str]
    ) -> list[list[IdentifierSpan]]:
        """Return each page's protected spans. A word that names a person in this record is not protected."""
        start_words = self._never_matcher.select_start_words(distinct_words)
        matches_by_page = [list(self._never_matcher.find_matches(page, start_words)) for page in pages]
        person_words = roster_words | {
            page.words[first].norm
            for page, matches in zip(pages, matches_by_page, strict=True)
            for first, _, _ in matches
            if page.is_after_role(first, "title", ("", ".")) and page.words[first - 1].case is TITLE
        }
        return [
            merge_spans(
                make_span(page, first, last, kind)
                for first, last, kind in matches
                if not all(word.norm in person_words for word in page.words[first : last + 1])
            )
            for page, matches in zip(pages, matches_by_page, strict=True)
        ]


def subtract_spans(
    page: TokenizedPage, spans: Iterable[IdentifierSpan], excluded: list[IdentifierSpan]
) -> Iterator[IdentifierSpan]:
    """Yield `spans` minus the words inside `excluded`, which must be sorted."""
    for span in spans:
        start = span.start
        index = max(bisect_left(excluded, (start,)) - 1, 0)
        while index < len(excluded) and excluded[index].start < span.end:
            exclusion, index = excluded[index], index + 1
            if exclusion.end > start:
                if (last := bisect_left(page.starts, exclusion.start) - 1) >= 0 and page.ends[last] > start:
                    yield span._replace(start=start, end=page.ends[last])
                next_index = bisect_left(page.starts, exclusion.end)
                start = page.starts[next_index] if next_index < len(page.starts) else span.end
        if start < span.end:
            yield span if start == span.start else span._replace(start=start)
