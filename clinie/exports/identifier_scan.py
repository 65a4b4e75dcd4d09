"""Scan files for the project's known identifiers."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clinie.cleaning.dictionary import load_dictionary
from clinie.cleaning.edit_lookup import collect_known_identifiers
from clinie.cleaning.word_lists import normalize_word, normalize_words
from clinie.common.decoding import wrap_stream
from clinie.storage.cleaning_store import CleaningStore
from clinie.storage.mask_store import MaskListStore, RosterEntry, RosterStore
from clinie.storage.project import Project
from clinie.text.words import LEXEME_PATTERN, PLACEHOLDER_PATTERN

FoldedWords = tuple[str, ...]
_GENERATED_FIELDS = frozenset(("date", "time", "document", "id", "undoes", "source"))
"""JSON keys whose values are shifted dates or generated codes, which equal an identifier only by coincidence."""
_PROPER_NOUN_KINDS = ("NAME", "PLACE", "INSTITUTION", "ADDRESS")
_MIN_DIGITS = 5
_DATA_URI = re.compile(r"data:image/png;base64,[\w+/=]+")
_MID_SENTENCE = re.compile(r"[a-z,] $")


class IdentifierLeak(NamedTuple):
    path: Path
    """Relative to the scanned directory."""
    line: int
    """0 for a match in the file name."""
    kind: str
    value: str


class _IdentifierPattern(NamedTuple):
    identifier: RosterEntry
    needs_capitals: bool
    record_scope: Collection[str] | None
    """The study codes in which a dictionary word is known to be a name. None means all records."""


def find_identifiers(
    project: Project, directory: Path, allowed: Iterable[str] = (), should_scan: Callable[[Path], bool] = bool
) -> list[IdentifierLeak]:
    """Find known identifiers in the files and file names under `directory`, ignoring case, accents and punctuation.

    Files are read as text; archives and databases are not unpacked. Ages and short numbers are
    indistinguishable from measurements, and are skipped.
    """
    scanner, leaks = _IdentifierScanner(project, allowed), []
    for path in sorted(path for path in directory.rglob("*") if path.is_file() and should_scan(path)):
        relative_path = path.relative_to(directory)
        leaks += [IdentifierLeak(relative_path, 0, *identifier) for identifier in scanner.scan_text(path.stem, "")]
        with path.open("rb") as stream:
            for line_number, line in enumerate(wrap_stream(stream, path, errors="replace"), 1):
                texts = [_DATA_URI.sub("", line)]
                if path.suffix in (".json", ".jsonl"):
                    with suppress(ValueError):
                        texts = list(dict.fromkeys(_iter_strings(json.loads(line))))
                leaks += [
                    IdentifierLeak(relative_path, line_number, *identifier)
                    for text in texts
                    for identifier in scanner.scan_text(text, path.stem)
                ]
    return list(dict.fromkeys(leaks))


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for name, child in value.items():
            yield from () if name in _GENERATED_FIELDS else (name, *_iter_strings(child))
    elif isinstance(value, list):
        for child in value:
            yield from _iter_strings(child)


class _IdentifierScanner:
    def __init__(self, project: Project, allowed: Iterable[str]) -> None:
        self._dictionary_words = load_dictionary(project.language)
        allowlist = {tuple(normalize_words(term)) for term in (*allowed, *MaskListStore(project).read("never"))}
        codes_by_value: dict[str, set[str]] = defaultdict(set)
        if project.has_private_store:
            masked_values = (
                (study_code, placeholder.value)
                for study_code, placeholder in CleaningStore(project).iter_placeholders()
            )
            roster_values = (
                (study_code, identifier.value)
                for study_code, roster_entries in RosterStore(project).get_all_entries().items()
                for identifier in roster_entries
            )
            for study_code, value in *masked_values, *roster_values:
                codes_by_value[value].add(study_code or "")
        self._patterns: dict[str, dict[FoldedWords, list[_IdentifierPattern]]] = defaultdict(lambda: defaultdict(list))
        for identifier in sorted(collect_known_identifiers(project)):
            for words, pattern in self._build_patterns(identifier, codes_by_value[identifier.value]):
                if words not in allowlist and tuple(normalize_words(identifier.value)) not in allowlist:
                    self._patterns[max(words, key=self._get_rarity)][words].append(pattern)

    def _get_rarity(self, word: str) -> tuple[bool, int]:
        return word not in self._dictionary_words, len(word)

    def _build_patterns(
        self, identifier: RosterEntry, record_scope: set[str]
    ) -> Iterator[tuple[FoldedWords, _IdentifierPattern]]:
        words = tuple(normalize_words(identifier.value))
        joined, unrestricted = "".join(words), _IdentifierPattern(identifier, False, None)
        if identifier.kind == "LISTED":
            yield from [(words, unrestricted)] if words else []
        elif identifier.kind == "AGE" or len(joined) < (_MIN_DIGITS if joined.isdigit() else 3):
            return
        elif identifier.kind == "DATE":
            # A partial date is common, so it counts as an identifier only in the record that it came from.
            is_full_date = len(words) >= 3 and bool(re.search(r"\b(19|20)\d\d\b", identifier.value))
            yield from (
                [(words, unrestricted if is_full_date else _IdentifierPattern(identifier, False, record_scope))]
                if len(words) > 1
                else []
            )
        elif not all(word in self._dictionary_words or len(word) < 3 for word in words) or any(
            map(str.isdigit, joined)
        ):
            yield words, unrestricted
            yield from [((joined,), unrestricted)] if len(words) > 1 else []
        elif len(words) > 1:
            yield words, _IdentifierPattern(identifier, True, None)
        if identifier.kind == "NAME" or (identifier.kind in _PROPER_NOUN_KINDS and len(words) == 1):
            for word in (word for word in words if len(word) > 2 and word.isalpha()):
                yield (
                    (word,),
                    _IdentifierPattern(identifier, True, record_scope)
                    if word in self._dictionary_words
                    else unrestricted,
                )

    def scan_text(self, text: str, study_code: str) -> Iterator[RosterEntry]:
        text = PLACEHOLDER_PATTERN.sub(" 0key ", text)
        words = normalize_words(text)
        word_set = set(words)
        for anchor in sorted(word_set & self._patterns.keys()):
            for pattern_words, patterns in self._patterns[anchor].items():
                if word_set.issuperset(pattern_words) and f" {' '.join(pattern_words)} " in f" {' '.join(words)} ":
                    matching = (
                        pattern.identifier
                        for pattern in patterns
                        if _matches_context(pattern, pattern_words, text, study_code)
                    )
                    yield from [identifier] if (identifier := next(matching, None)) else []


def _matches_context(pattern: _IdentifierPattern, pattern_words: FoldedWords, text: str, study_code: str) -> bool:
    if pattern.record_scope is not None and study_code not in pattern.record_scope and "" not in pattern.record_scope:
        return False
    if not pattern.needs_capitals:
        return True
    tokens = list(LEXEME_PATTERN.finditer(text))
    folded = [normalize_word(token[0]) for token in tokens]
    for index in (index for index, word in enumerate(folded) if word == pattern_words[0]):
        if tuple(folded[index : index + len(pattern_words)]) == pattern_words:
            first, last = tokens[index], tokens[index + len(pattern_words) - 1]
            if len(pattern_words) > 1 and first[0][0].isupper() and last[0][0].isupper():
                return True
            if len(pattern_words) == 1 and first[0].istitle() and _MID_SENTENCE.search(text[: first.start()][-2:]):
                return True
    return False
