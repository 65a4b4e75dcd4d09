"""Leak rate estimation: inserts synthetic identifiers into the project's pages and cleans them again.

Runs in memory. Each identifier is inserted once, in an isolated passage, so no header or roster helps to detect it.
"""

import datetime
import math
import random
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from clinie.cleaning.cleaner import RecordCleaner, get_cleaner
from clinie.cleaning.config import read_cleaning_config
from clinie.cleaning.records import RawRecord
from clinie.cleaning.spelling.ocr_confusions import simulate_ocr_errors
from clinie.common.errors import InputError
from clinie.common.resources import read_lexicon_lines
from clinie.storage.cleaning_store import SPELLING_EDIT_KIND, CleaningStore, decode_edits
from clinie.storage.page_store import PageStore
from clinie.storage.pages import RawPage
from clinie.storage.project import Project
from clinie.storage.records import StudyRecord

_BOUNDARY = re.compile(r"(?<=[a-z]{3}[.!?])\s|\n")
_CONTEXT_LENGTH = 400
_MAX_RECORDS = 200
_SYLLABLES = re.findall("[^aeiou]+[aeiou]+", "kabolemizutarenochisawadrivokushadelibanegopratha")
_SUFFIXES = "", "n", "k", "r", "ski", "v", "nd", "m"


class LeakEstimate(NamedTuple):
    kind: str
    planted: int
    leaked: int

    def compute_interval(self) -> tuple[float, float]:
        """Return the 95% Wilson score interval of the leak rate."""
        z2, rate = 1.96**2, self.leaked / self.planted
        center = self.leaked + z2 / 2
        margin = math.sqrt(z2 * self.planted * rate * (1 - rate) + z2 * z2 / 4)
        return max((center - margin) / (self.planted + z2), 0), min((center + margin) / (self.planted + z2), 1)


def estimate_leaks(project: Project, sample_count: int, seed: int) -> list[LeakEstimate]:
    """Return one row per identifier kind, followed by a total row."""
    rng, cleaner = random.Random(seed), get_cleaner(read_cleaning_config(project))
    generator = _IdentifierGenerator(cleaner, project.language, rng)
    planted, leaked = Counter[str](), Counter[str]()
    for before, after, confusion_rate in _sample_contexts(project, sample_count, rng):
        kind, prefix, value, suffix = generator.generate_sentence()
        prefix, value, suffix = (simulate_ocr_errors(part, confusion_rate, rng) for part in (prefix, value, suffix))
        start = len(before) + len(prefix)
        planted[kind] += 1
        leaked[kind] += _is_leaked(cleaner, f"{before}{prefix}{value}{suffix} {after}", start, start + len(value))
    rows = [LeakEstimate(kind, planted[kind], leaked[kind]) for kind in sorted(planted)]
    return [*rows, LeakEstimate("all", planted.total(), leaked.total())]


def _sample_contexts(project: Project, sample_count: int, rng: random.Random) -> Iterator[tuple[str, str, float]]:
    """Sample sentence boundaries: the text before and after each, and its page's spelling correction rate."""
    store, placeholder_store = PageStore(project), CleaningStore(project)
    records = store.get_records()
    samples = []
    for record in rng.sample(records, min(len(records), _MAX_RECORDS)):
        pages = [page for page in store.get_pages(record.study_code) if page.text.strip()]
        for page in rng.choices(pages, k=sample_count // min(len(records), _MAX_RECORDS) + 1) if pages else ():
            correction_count = sum(
                edit.kind == SPELLING_EDIT_KIND
                for edit in placeholder_store.get_edits(record.study_code, page.document, page.page)
            )
            offset = rng.choice([0, *(boundary.end() for boundary in _BOUNDARY.finditer(page.text))])
            before = page.text[max(offset - _CONTEXT_LENGTH, 0) : offset]
            after = page.text[offset : offset + _CONTEXT_LENGTH]
            samples.append((before, after, correction_count / len(page.text.split())))
    if not samples:
        raise InputError("No page has any text to plant identifiers in. See `clinie status`.")
    rng.shuffle(samples)
    return (samples[index % len(samples)] for index in range(sample_count))


def _is_leaked(cleaner: RecordCleaner, text: str, start: int, end: int) -> bool:
    """Return whether two adjacent letters or digits of `text[start:end]` survive cleaning."""
    raw = RawRecord(StudyRecord("planted", "-", 0), [RawPage("D1", "-", 1, "typed", text)], [], [])
    remaining = list(text)
    for *_, encoded in cleaner.clean(raw).changes.edits:
        for edit in decode_edits(encoded):
            if edit.kind != SPELLING_EDIT_KIND:
                remaining[edit.start : edit.start + len(edit.before)] = " " * len(edit.before)
    return bool(re.search(r"\w\w", "".join(remaining[start:end])))


class _IdentifierGenerator:
    """Fills the templates of `planted.tsv`. Half of the names and places are synthetic, so in no gazetteer."""

    def __init__(self, cleaner: RecordCleaner, language: str, rng: random.Random) -> None:
        self._rng, gazetteer = rng, cleaner.lexemes.gazetteer
        self._templates = [line.split("\t") for line in read_lexicon_lines(language, "identifiers/planted.tsv")]
        self._months = [sentence for kind, sentence in self._templates if kind == "months"].pop().split()
        self._templates = [line for line in self._templates if line[0] != "months"]
        self._gazetteer_entries = {
            "first": [name for name, flags in gazetteer.names.items() if "F" in flags],
            "last": [name for name, flags in gazetteer.names.items() if "S" in flags],
            "town": [place for place, kind in gazetteer.places.items() if kind == "PLACE" and " " not in place],
        }

    def generate_sentence(self) -> tuple[str, str, str, str]:
        """Return the identifier's kind, the text before it, its value and the text after it."""
        kind, template = self._rng.choice(self._templates)
        prefix, value, suffix = re.split("[<>]", template)
        day = datetime.date(1940, 1, 1) + datetime.timedelta(self._rng.randrange(30_000))
        words = {field: self._generate_proper_noun(field) for field in self._gazetteer_entries}
        words |= {field.upper(): word.upper() for field, word in words.items()}
        value = value.format(date=day, month=self._months[day.month - 1], **words)
        alphabets = {"#": "123456789", "^": "ABCEGHJKLMNPRSTVXY"}
        return (
            kind,
            prefix,
            "".join(self._rng.choice(alphabets.get(character, character)) for character in value),
            suffix,
        )

    def _generate_proper_noun(self, field: str) -> str:
        if self._rng.random() < 0.5:
            return self._rng.choice(self._gazetteer_entries[field]).title()
        syllables = self._rng.choices(_SYLLABLES, k=self._rng.randint(2, 3))
        return "".join([*syllables, self._rng.choice(_SUFFIXES)]).title()
