"""Plug-in de-identifiers. They can only add to the spans that clinie masks."""

from collections.abc import Callable, Iterable, Iterator

from clinie.cleaning.deid.spans import IDENTIFIER_KINDS, IdentifierSpan
from clinie.cleaning.tokenized_page import TokenizedPage
from clinie.common.errors import ClinieError
from clinie.common.plugins import load_plugin
from clinie.languages import Language

Deidentifier = Callable[[str, Language], Iterable[tuple[int, int, str]]]
"""Maps a page's raw text to the start, end and kind of each identifier."""


class PluginRecognizer:
    def __init__(self, name: str, language: Language) -> None:
        self._name, self._language = name, language
        self._find_spans: Deidentifier = load_plugin("de-identifier", name)

    def __call__(self, page: TokenizedPage) -> Iterator[IdentifierSpan]:
        try:
            spans = [(int(start), int(end), kind) for start, end, kind in self._find_spans(page.text, self._language)]
        except Exception as error:  # Its message may quote the page.
            raise self._make_error(f"failed with a {type(error).__name__}") from None
        for start, end, kind in spans:
            if not 0 <= start < end <= len(page.text) or kind not in IDENTIFIER_KINDS:
                raise self._make_error(
                    f"returned an out-of-range span, or a kind other than {', '.join(IDENTIFIER_KINDS)}"
                )
            first, last = page.get_word_range(start, end)
            if first <= last:  # Expand to whole words: a partly masked word is still identifiable.
                yield IdentifierSpan(min(start, page.starts[first]), max(end, page.ends[last]), kind)

    def _make_error(self, problem: str) -> ClinieError:
        return ClinieError(f'The de-identifier "{self._name}" {problem}. Fix it, or remove it from clinie.toml.')
