"""The sentence tokenizer, and a phrase matcher over its tokens."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from clinie.text.stemming import CachedStemmer, expand_alternatives, fold_word
from clinie.text.words import PLACEHOLDER_REGEX, WORD_REGEX

CHECKED, UNCHECKED = "[x]", "[ ]"
_CHECKBOXES = {"☒": CHECKED, "☑": CHECKED, "☐": UNCHECKED, "□": UNCHECKED}
_TOKEN = re.compile(rf"{WORD_REGEX}|{PLACEHOLDER_REGEX}|\[ ?[xX✓✔✗✘√*] ?\]|\[[ _]{{0,3}}\]|\( \)|\([xX]\)|\S")
_WORD_OR_PLACEHOLDER = re.compile(f"{PLACEHOLDER_REGEX}|{WORD_REGEX}")
_NUMERIC_PLACEHOLDER_PREFIXES = "[DATE-", "[PHONE-", "[ID-", "[AGE-"


class _FoldedTokenCache(dict[str, str]):
    def __missing__(self, token: str) -> str:
        if token[0] in "[(" and len(token) > 1 and not token[-2].isdigit():
            folded = CHECKED if token[1:-1].strip(" _") else UNCHECKED
        else:
            folded = _CHECKBOXES.get(token) or fold_word(token) or token
        self[token] = folded
        return folded


_FOLDED_TOKENS = _FoldedTokenCache()


class SentenceTokens:
    """`originals[i]`, `words[i]` (folded) and `stems[i]` describe one word, placeholder, checkbox or symbol."""

    def __init__(self, text: str, stems: CachedStemmer) -> None:
        self.text = text
        self.originals: list[str] = _TOKEN.findall(text)
        self.words = list(map(_FOLDED_TOKENS.__getitem__, self.originals))
        self.stems = list(map(stems.__getitem__, self.originals))

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return [match.span() for match in _TOKEN.finditer(self.text)]

    def get_word(self, index: int) -> str:
        """Return the folded word at `index`, or "" if `index` is out of range."""
        return self.words[index] if 0 <= index < len(self.words) else ""

    def get_text(self, start: int, end: int) -> str:
        return self.text[self.spans[start][0] : self.spans[end - 1][1]]

    def is_after_gap(self, index: int) -> bool:
        """Return whether a tab or a run of spaces precedes token `index`, as between the fields of a form."""
        if not 0 < index < len(self.words) or ("  " not in self.text and "\t" not in self.text):
            return False
        between = self.text[self.spans[index - 1][1] : self.spans[index][0]]
        return "\t" in between or ("  " in between and "\n" not in between)


def tokenize_folded(text: str) -> list[str]:
    return [_FOLDED_TOKENS[token] for token in _TOKEN.findall(text)]


def split_words_and_placeholders(text: str) -> list[str]:
    return _WORD_OR_PLACEHOLDER.findall(text)


def generalize_token(token: str) -> str:
    """Fold `token`, and replace a number or placeholder with "digits" or "name", as the published methods do."""
    if token[0] == "[":
        return "digits" if token.startswith(_NUMERIC_PLACEHOLDER_PREFIXES) else "name"
    return "digits" if token.isdigit() else fold_word(token)


def parse_phrases(cell: str) -> Iterator[list[str]]:
    """Yield the folded words of each phrase in a lexicon `cell` such as `no/without evidence of|denies`."""
    return (tokenize_folded(expansion) for phrase in cell.split("|") for expansion in expand_alternatives(phrase))


class PhraseMatcher[V]:
    """A trie of phrases, each with a set of values."""

    def __init__(self, phrases: Iterable[tuple[Iterable[str], V]] = ()) -> None:
        self._root: dict[str | None, Any] = {}
        for words, value in phrases:
            node = self._root
            for word in words:
                node = node.setdefault(word, {})
            node.setdefault(None, set()).add(value)

    def find_matches(self, words: list[str]) -> Iterator[tuple[int, int, set[V]]]:
        """Yield the start, end and values of each leftmost-longest, non-overlapping match in `words`."""
        root, next_start = self._root, 0
        for start in [index for index, word in enumerate(words) if word in root]:
            if start < next_start:
                continue
            node, longest = root, None
            for end in range(start, len(words)):
                if (child := node.get(words[end])) is None:
                    break
                node = child
                if None in node:
                    longest = start, end + 1, node[None]
            if longest:
                next_start = longest[1]
                yield longest
