"""Recognizes identifiers after a trigger phrase: `paged`, `her sons`, `laid off from`, `lives at`.

A trigger applies even to ordinary words, and in notes that are entirely in one letter case.
"""

from collections.abc import Callable, Iterator
from itertools import compress, count
from operator import attrgetter

from clinie.cleaning.deid.spans import IdentifierSpan
from clinie.cleaning.deid.triggered_locations import match_employer, match_residence, match_venue
from clinie.cleaning.deid.triggered_names import (
    match_authors,
    match_preceding_relative,
    match_relatives,
    match_signer,
    match_staff,
    match_surname,
)
from clinie.cleaning.tokenized_page import TokenizedPage

_MATCHERS: dict[str, Callable[[TokenizedPage, int], Iterator[IdentifierSpan]]] = {
    "kin": match_relatives,
    "staff": match_staff,
    "surname": match_surname,
    "author": match_authors,
    "employer": match_employer,
    "venue": match_venue,
    "home": match_residence,
}
_TRIGGER_SEPARATORS = "", ":", ",", "(", "-", '"', "“"


def find_triggered_spans(page: TokenizedPage) -> Iterator[IdentifierSpan]:
    triggers, words = page.gazetteer.triggers, page.words
    for index in compress(count(), map(triggers.__contains__, map(attrgetter("norm"), words))):
        node, next_index = triggers[words[index].norm], index + 1
        while True:
            if "signer" in node.kinds:
                yield from match_signer(page, next_index)
            elif "kin" in node.kinds and page.get_separator(index) == "(" and page.gaps[next_index].startswith(")"):
                yield from match_preceding_relative(page, index - 1)
            elif node.kinds and page.get_separator(next_index) in _TRIGGER_SEPARATORS:
                for kind in node.kinds:
                    yield from _MATCHERS[kind](page, next_index)
            if words[next_index].norm not in node.children or page.get_separator(next_index) not in ("", "/", "-"):
                break
            node, next_index = node.children[words[next_index].norm], next_index + 1
