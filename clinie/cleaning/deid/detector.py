"""Detects a record's identifiers: first by context, then at every other occurrence of the same values."""

import re
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import PurePosixPath

from clinie.cleaning.deid.institutions import find_institutions
from clinie.cleaning.deid.known_identifiers import KnownIdentifierMatcher, is_distinctive_id
from clinie.cleaning.deid.locations import find_locations
from clinie.cleaning.deid.mask_list_matcher import PROTECTED_KIND, MaskListMatcher, subtract_spans
from clinie.cleaning.deid.medical_terms import is_medical_abbreviation, is_used_as_drug
from clinie.cleaning.deid.name_columns import find_name_columns
from clinie.cleaning.deid.numbers import find_numbers
from clinie.cleaning.deid.person_names import find_person_names
from clinie.cleaning.deid.plugins import PluginRecognizer
from clinie.cleaning.deid.span_expansion import expand_span, include_given_name
from clinie.cleaning.deid.spans import IdentifierSpan, merge_spans
from clinie.cleaning.deid.triggers import find_triggered_spans
from clinie.cleaning.deid.urls import find_urls_and_emails
from clinie.cleaning.lexemes import COMMON, NONE, Lexeme, LexemeCache
from clinie.cleaning.tokenized_page import TokenizedPage
from clinie.cleaning.word_lists import normalize_words
from clinie.storage.mask_store import RosterEntry
from clinie.text.words import LEXEME_PATTERN

_RECOGNIZERS = (
    find_urls_and_emails,
    find_numbers,
    find_institutions,
    find_locations,
    find_person_names,
    find_name_columns,
    find_triggered_spans,
)
_TITLE_PART = re.compile(r"\d+|[A-Z]{2,40}(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


class IdentifierDetector:
    def __init__(
        self,
        lexemes: LexemeCache,
        always_mask: Iterable[str],
        never_mask: Iterable[str],
        global_identifiers: Iterable[RosterEntry],
        plugin_recognizers: Iterable[PluginRecognizer] = (),
    ) -> None:
        self._recognizers: list[Callable[[TokenizedPage], Iterable[IdentifierSpan]]] = [
            *_RECOGNIZERS,
            *plugin_recognizers,
        ]
        self._lexemes = lexemes
        self._mask_lists = MaskListMatcher(always_mask, never_mask)
        self._global_identifiers = list(global_identifiers)

    def find_spans(
        self, pages: list[TokenizedPage], known_identifiers: list[RosterEntry], titles: Iterable[str]
    ) -> Iterator[list[IdentifierSpan]]:
        """Yield each page's sorted spans. `titles` are the record's id and the names of its documents."""
        distinct_words = set[Lexeme]().union(*(page.words for page in pages))
        roster_words = {
            word for entry in known_identifiers if entry.kind == "NAME" for word in normalize_words(entry.value)
        }
        always_mask_spans = self._mask_lists.find_always_mask_spans(pages, distinct_words)
        never_mask_spans = self._mask_lists.find_never_mask_spans(pages, distinct_words, roster_words)
        spans_by_page = _remove_drug_spans(
            pages, [[span for recognizer in self._recognizers for span in recognizer(page)] for page in pages]
        )

        matcher = KnownIdentifierMatcher()
        for entry in known_identifiers:
            self._add_known_identifier(matcher, entry)
        for title in titles:
            self._add_title(matcher, title)
        for page, spans, protected in zip(pages, spans_by_page, never_mask_spans, strict=True):
            for span in merge_spans(subtract_spans(page, spans, protected)):
                _register_span(matcher, page, include_given_name(page, span))
        for entry in self._global_identifiers:
            self._add_known_identifier(matcher, entry)

        recurring = matcher.find_spans(pages, distinct_words)
        for page, spans, recurring_spans, listed, protected in zip(
            pages, spans_by_page, recurring, always_mask_spans, never_mask_spans, strict=True
        ):
            expanded = (expand_span(page, span) for span in merge_spans([*spans, *recurring_spans]))
            masked = _join_names(page, merge_spans([*subtract_spans(page, expanded, protected), *listed]))
            yield sorted(
                [*masked, *(span._replace(kind=PROTECTED_KIND) for span in subtract_spans(page, protected, listed))]
            )

    def _add_known_identifier(self, matcher: KnownIdentifierMatcher, entry: RosterEntry) -> None:
        if entry.kind == "NAME":
            for token in LEXEME_PATTERN.findall(entry.value):
                matcher.add_name(self._lexemes[token.title()])
        elif entry.kind != "ID" or is_distinctive_id(entry.value):
            matcher.add_value(entry.value, entry.kind)

    def _add_title(self, matcher: KnownIdentifierMatcher, title: str) -> None:
        """Register the identifiers in a record id or file name, such as `smith_john/4471902 consult.pdf`."""
        path = PurePosixPath(title)
        stem = str(path.with_suffix("")) if path.suffix[1:].isalpha() and len(path.suffix) < 6 else title
        words = [self._lexemes[token] for token in split_title(stem)]
        for index, word in enumerate(words):
            if word.case is NONE:
                if len(word.norm) > 5:
                    matcher.add_value(word.norm, "ID")
                continue
            word = self._lexemes[word.text.title()]
            if word.is_ordinary:
                neighbors = [self._lexemes[other.text.title()] for other in words[max(index - 1, 0) : index + 2]]
                is_next_to_name = (
                    sum(COMMON in (other.first_name_level, other.surname_level) for other in neighbors) > 1
                )
                is_name = (
                    COMMON in (word.first_name_level, word.surname_level)
                    and not word.roles
                    and (is_next_to_name or len(words) == 1)
                )
                is_name |= (
                    word.is_medical
                    and word.in_gazetteer
                    and any(other.first_name_level == COMMON for other in neighbors)
                    and not word.is_drug
                )
            else:
                is_name = len(word.norm) > 2 if word.in_gazetteer else len(word.norm) > 3 and word.name_odds > -2
            if is_name:
                matcher.add_name(word)


def split_title(title: str) -> list[str]:
    """Split `title` at case and digit boundaries: `SmithJohn2020` has three parts."""
    return _TITLE_PART.findall(title)


def _remove_drug_spans(
    pages: list[TokenizedPage], spans_by_page: list[list[IdentifierSpan]]
) -> list[list[IdentifierSpan]]:
    """Drop low-confidence spans that the record uses as a drug anywhere: a new brand resembles a name or a code."""
    low_confidence_texts, drugs = set[str](), set[str]()
    for page, spans in zip(pages, spans_by_page, strict=True):
        for span in filter(attrgetter("low_confidence"), spans):
            first, last = page.get_word_range(span.start, span.end)
            low_confidence_texts.add(text := page.text[span.start : span.end].lower())
            if not page.words[first].in_gazetteer and is_used_as_drug(page, first, last):
                drugs.add(text)
    for page in pages if low_confidence_texts else ():
        for index in page.candidate_indexes:
            word = page.words[index]
            if word.norm in low_confidence_texts and (
                is_medical_abbreviation(page, index) or (not word.in_gazetteer and is_used_as_drug(page, index))
            ):
                drugs.add(word.norm)
    return [
        [span for span in spans if not span.low_confidence or page.text[span.start : span.end].lower() not in drugs]
        for page, spans in zip(pages, spans_by_page, strict=True)
    ]


def _register_span(matcher: KnownIdentifierMatcher, page: TokenizedPage, span: IdentifierSpan) -> None:
    first, last = page.get_word_range(span.start, span.end)
    words = page.words[first : last + 1]
    if span.kind == "NAME":
        for word in words:
            if not (word.is_ordinary and span.low_confidence):
                matcher.add_name(word)
    elif span.kind in ("PLACE", "INSTITUTION", "ADDRESS"):
        for word in words:
            if not word.is_ordinary and len(word.norm) > 2 and not word.roles:
                matcher.add_name(word, span.kind)
        if len(words) > 1:
            matcher.add_value(page.text[span.start : span.end], span.kind)
    elif span.kind in ("ID", "PHONE") and is_distinctive_id(value := page.pattern_text[span.start : span.end]):
        matcher.add_value(value, span.kind)


def _join_names(page: TokenizedPage, spans: list[IdentifierSpan]) -> list[IdentifierSpan]:
    """Merge adjacent NAME spans, so that `[NAME] [NAME]` becomes one placeholder."""
    joined: list[IdentifierSpan] = []
    for span in spans:
        if joined and span.kind == joined[-1].kind == "NAME" and page.text[joined[-1].end : span.start] in (" ", "-"):
            joined[-1] = IdentifierSpan(
                joined[-1].start, span.end, "NAME", joined[-1].low_confidence and span.low_confidence
            )
        else:
            joined.append(span)
    return joined
