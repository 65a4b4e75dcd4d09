"""Placeholders such as `[NAME-1]`: allocation, and applying edits to a page."""

from collections import Counter
from collections.abc import Iterable

from clinie.cleaning.word_lists import normalize_words
from clinie.storage.cleaning_store import Placeholder, TextEdit
from clinie.text.words import PLACEHOLDER_PATTERN

_CONNECTORS = frozenset(("and", "the", "for", "van", "den", "der", "het", "voor"))


def extract_distinctive_words(value: str) -> set[str]:
    """Return the normalized words under which the masked `value` is indexed."""
    return {word for word in normalize_words(value) if len(word) > 2 and not word.isdigit()} - _CONNECTORS


def normalize_value(value: str) -> str:
    """Normalize letter case and whitespace, so that values that differ only in those compare equal."""
    return " ".join(value.casefold().split())


class PlaceholderMap:
    """A record's placeholders. None is ever reassigned, so previously exported text can still be restored."""

    def __init__(self, previous: Iterable[Placeholder], texts: Iterable[str]) -> None:
        self._previous = {
            (placeholder.kind, normalize_value(placeholder.value)): placeholder
            for placeholder in previous
            if placeholder.value
        }
        self._last_numbers: Counter[str] = Counter()
        for placeholder in previous:
            self._last_numbers[placeholder.kind] = max(self._last_numbers[placeholder.kind], placeholder.number)
        # A previously de-identified chart contains literal text that matches the placeholder pattern.
        self._literal_placeholders = {literal for text in texts for literal in PLACEHOLDER_PATTERN.findall(text)}
        self._used: dict[tuple[str, str], Placeholder] = {}

    def get_placeholder(self, kind: str, value: str) -> str:
        identity = kind, normalize_value(value)
        if identity not in self._used:
            placeholder = self._previous.get(identity)
            while placeholder is None or str(placeholder) in self._literal_placeholders:
                self._last_numbers[kind] += 1
                placeholder = Placeholder(kind, self._last_numbers[kind], value)
            self._used[identity] = placeholder._replace(value=value)
        return str(self._used[identity])

    def list_placeholders(self) -> list[Placeholder]:
        used = {placeholder[:2] for placeholder in self._used.values()}
        return [
            *self._used.values(),
            *(
                Placeholder(*kind_and_number, "")
                for kind_and_number in self._last_numbers.items()
                if kind_and_number not in used
            ),
        ]


def apply_edits(text: str, edits: Iterable[TextEdit]) -> str:
    """Apply `edits`, which must be sorted and non-overlapping, to `text`."""
    pieces: list[str] = []
    offset = 0
    for start, before, after, _ in edits:
        pieces += text[offset:start], after
        offset = start + len(before)
    return "".join(pieces) + text[offset:]
