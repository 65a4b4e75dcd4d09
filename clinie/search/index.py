"""The inverted index of the clean text, from stems to sentences."""

import datetime
import hashlib
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import msgspec

from clinie.storage.cache import open_cache
from clinie.storage.project import Project
from clinie.text.stemming import get_stemmer_version

RECORD_SHIFT = 24
"""A sentence or page id is its record's id shifted left by this many bits, plus its index in the record."""
_NARROW_SEARCH_RATIO = 4
"""A search is narrow if it covers less than 1 / `_NARROW_SEARCH_RATIO` of the records."""
_SCHEMA_VERSION = 3
_SCHEMA = [
    """CREATE TABLE IF NOT EXISTS records (
        id INTEGER PRIMARY KEY AUTOINCREMENT, code TEXT UNIQUE,
        stamp TEXT, digest TEXT, words INTEGER, unread INTEGER)""",
    "CREATE TABLE IF NOT EXISTS pages (id INTEGER PRIMARY KEY, document TEXT, page INTEGER, date TEXT)",
    """CREATE TABLE IF NOT EXISTS sentences (
        id INTEGER PRIMARY KEY, page INTEGER, start INTEGER, section TEXT, heading TEXT, text TEXT)""",
    """CREATE VIRTUAL TABLE IF NOT EXISTS stems
        USING fts5(line, content='', detail=none, columnsize=0, tokenize=ascii)""",
    "CREATE VIRTUAL TABLE IF NOT EXISTS stem_counts USING fts5vocab(stems, row)",
    "CREATE TABLE IF NOT EXISTS words (word TEXT PRIMARY KEY, stem TEXT, is_real INTEGER) WITHOUT ROWID",
    "CREATE INDEX IF NOT EXISTS words_by_stem ON words (stem)",
    "CREATE TABLE IF NOT EXISTS definitions (record INTEGER, short TEXT, long_key TEXT)",
    "CREATE INDEX IF NOT EXISTS definitions_by_record ON definitions (record)",
    "CREATE TABLE IF NOT EXISTS record_stems (record INTEGER PRIMARY KEY, stems TEXT)",
]


class IndexedRecord(NamedTuple):
    id: int
    study_code: str
    digest: str
    """A hash of the clean text only, so that a chart has the same digest in any project."""
    word_count: int
    unread_page_count: int
    """Number of pages that were of poor quality or failed to read."""


class PageLocation(NamedTuple):
    document: str
    page: int
    date: datetime.date | None


class IndexedSentence(NamedTuple):
    id: int
    page: int
    start: int
    section: str
    heading: str
    text: str


def get_id_range(record: int) -> tuple[int, int]:
    """Return the minimum and maximum id of the sentences or pages of `record`."""
    return record << RECORD_SHIFT, ((record + 1) << RECORD_SHIFT) - 1


def open_index(project: Project) -> sqlite3.Connection:
    return open_cache(project.index_path, _SCHEMA, get_stemmer_version(project.language) ^ _SCHEMA_VERSION)


class SentenceIndex:
    """Reads a snapshot of the index, isolated from concurrent writers."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database
        self._db.execute("BEGIN")
        rows = self._db.execute("SELECT id, code, digest, words, unread FROM records")
        self.records = {row[0]: IndexedRecord(*row) for row in rows}
        self._stem_presence: dict[str, bool] = {}
        self.get_surface_form, self.get_sentence_count = cache(self._find_surface_form), cache(self._count_sentences)
        self._get_postings = lru_cache(20_000)(lambda stem, records: set(self._query_sentences(f'"{stem}"', records)))
        self.get_page_location = lru_cache(100_000)(self._read_page_location)

    def close(self) -> None:
        self._db.close()

    @cached_property
    def by_study_code(self) -> dict[str, IndexedRecord]:
        return {record.study_code: record for record in self.records.values()}

    @cached_property
    def revision(self) -> tuple[int, int]:
        """Changes whenever a record is added or removed, since ids are never reused."""
        return len(self.records), max(self.records, default=0)

    @property
    def content_digest(self) -> str:
        """A hash that changes whenever the indexed text changes."""
        digests = " ".join(sorted(record.digest for record in self.records.values()))
        return hashlib.blake2b(digests.encode(), digest_size=8).hexdigest()

    def has_stem(self, stem: str) -> bool:
        if (is_present := self._stem_presence.get(stem)) is None:
            row = self._db.execute("SELECT 1 FROM words WHERE stem = ?", (stem,)).fetchone()
            is_present = self._stem_presence[stem] = row is not None
        return is_present

    def find_sentences(self, slots: Iterable[Iterable[str]], record_range: tuple[int, int] | None = None) -> list[int]:
        """Return the sorted ids of sentences with a stem from every slot, in the inclusive `record_range`."""
        if record_range is None or (record_range[1] - record_range[0]) * _NARROW_SEARCH_RATIO >= len(self.records):
            match_expression = " AND ".join("(" + " OR ".join(f'"{stem}"' for stem in slot) + ")" for slot in slots)
            return sorted(self._query_sentences(match_expression, record_range))
        # FTS5 scans past the last record until it finds a row with all the stems, possibly to the end of the index.
        slot_postings = [[self._get_postings(stem, record_range) for stem in slot] for slot in slots]
        rarest, *others = sorted(slot_postings, key=lambda postings: sum(map(len, postings)))
        sentence_ids = set[int]().union(*rarest)
        for postings in others:
            sentence_ids = set[int]().union(*(sentence_ids & posting for posting in postings))
        return sorted(sentence_ids)

    def _query_sentences(self, match_expression: str, record_range: tuple[int, int] | None) -> list[int]:
        first, last = (
            (get_id_range(record_range[0])[0], get_id_range(record_range[1])[1]) if record_range else (0, 1 << 62)
        )
        # Fetching a million ids as one JSON value is much faster than as rows.
        query = "SELECT json_group_array(rowid) FROM stems(?) WHERE rowid BETWEEN ? AND ?"
        return msgspec.json.decode(
            self._db.execute(query, (match_expression, first, last)).fetchone()[0], type=list[int]
        )

    def group_by_record(self, sentence_ids: list[int]) -> Iterator[tuple[int, list[int]]]:
        """Group the sorted `sentence_ids` from `find_sentences` by record, in reading order."""
        start = 0
        while start < len(sentence_ids):
            record = sentence_ids[start] >> RECORD_SHIFT
            end = bisect_left(sentence_ids, (record + 1) << RECORD_SHIFT, start)
            yield record, sentence_ids[start:end]
            start = end

    def get_sentence(self, sentence_id: int) -> IndexedSentence:
        return IndexedSentence(*self._db.execute("SELECT * FROM sentences WHERE id = ?", (sentence_id,)).fetchone())

    def iter_sentences(self, record: int) -> Iterator[IndexedSentence]:
        rows = self._db.execute("SELECT * FROM sentences WHERE id BETWEEN ? AND ?", get_id_range(record))
        return map(IndexedSentence._make, rows)

    def get_page_sentences(self, page: int) -> list[IndexedSentence]:
        query = "SELECT * FROM sentences WHERE id BETWEEN ? AND ? AND page = ?"
        return list(map(IndexedSentence._make, self._db.execute(query, (*get_id_range(page >> RECORD_SHIFT), page))))

    def _read_page_location(self, page: int) -> PageLocation:
        query = "SELECT document, page, date FROM pages WHERE id = ?"
        document, page_number, date = self._db.execute(query, (page,)).fetchone()
        return PageLocation(document, page_number, date and datetime.date.fromisoformat(date))

    def get_record_stems(self, record: int) -> list[str]:
        """Return the distinct stems of `record`."""
        stems: str = self._db.execute("SELECT stems FROM record_stems WHERE record = ?", (record,)).fetchone()[0]
        return stems.split()

    def _count_sentences(self, stem: str) -> int:
        row = self._db.execute("SELECT doc FROM stem_counts WHERE term = ?", (stem,)).fetchone()
        return row[0] if row else 0

    def get_stem_frequencies(self) -> list[int]:
        """Return the sentence count of each stem, in descending order."""
        return [count for (count,) in self._db.execute("SELECT doc FROM stem_counts ORDER BY doc DESC")]

    def get_words(self, *, in_dictionary: bool) -> dict[str, str]:
        """Return the stem of each word whose dictionary membership equals `in_dictionary`."""
        return dict(self._db.execute("SELECT word, stem FROM words WHERE is_real = ?", (in_dictionary,)))

    def list_stems(self) -> list[str]:
        """Return all stems, sorted."""
        return [stem for (stem,) in self._db.execute("SELECT DISTINCT stem FROM words ORDER BY stem")]

    def _find_surface_form(self, stem: str) -> str:
        """Return the shortest word with `stem`, preferring dictionary words."""
        query = "SELECT word FROM words WHERE stem = ? ORDER BY is_real DESC, length(word), word"
        return str(self._db.execute(query, (stem,)).fetchone()[0])

    @cached_property
    def abbreviation_definitions(self) -> dict[str, dict[int, set[str]]]:
        """The long form keys of each abbreviation, by the record that defines them."""
        definitions: dict[str, dict[int, set[str]]] = {}
        for record, short_form, long_key in self._db.execute("SELECT record, short, long_key FROM definitions"):
            definitions.setdefault(short_form, {}).setdefault(record, set()).add(long_key)
        return definitions

    def find_abbreviations(self, long_keys: Iterable[str]) -> dict[str, dict[int, str]]:
        """Return the abbreviations of any of `long_keys`, each with the records that define it that way."""
        abbreviations: dict[str, dict[int, str]] = {}
        for key in long_keys:
            for record, short_form in self._short_forms.get(key, ()):
                abbreviations.setdefault(short_form, {})[record] = key
        return abbreviations

    @cached_property
    def _short_forms(self) -> dict[str, list[tuple[int, str]]]:
        short_forms: dict[str, list[tuple[int, str]]] = {}
        for record, short_form, long_key in self._db.execute("SELECT record, short, long_key FROM definitions"):
            short_forms.setdefault(long_key, []).append((record, short_form))
        return short_forms
