"""Supplementary notes, one database per source. They may contain identifiers, so they are stored in `private/`."""

import shutil
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from clinie.common.errors import InputError
from clinie.common.messages import format_suggestion
from clinie.storage.atomic import replace_atomically
from clinie.storage.project import Project

_SUFFIX = ".sqlite"
_SCHEMA = """
    PRAGMA journal_mode = OFF;  -- the file is temporary until it is complete
    PRAGMA temp_store = MEMORY;
    CREATE TABLE source (notes INTEGER, sentences INTEGER, words INTEGER, stems INTEGER);
    CREATE TABLE sentences (id INTEGER PRIMARY KEY, page INTEGER, start INTEGER, section TEXT, heading TEXT, text TEXT);
    CREATE VIRTUAL TABLE stems USING fts5(line, content='', detail=none, columnsize=0, tokenize=ascii);
"""
_REINDEX_SCRIPT = """
    PRAGMA journal_mode = OFF;
    PRAGMA temp_store = MEMORY;
    INSERT INTO stems (stems) VALUES ('delete-all');
    INSERT INTO stems (rowid, line) SELECT id, stem_sentence(text) FROM sentences;
"""


class SupplementSource(NamedTuple):
    name: str
    notes: int
    sentences: int
    words: int
    stems: int
    """The version of the stemmer that built its index."""


class IndexedNotes(NamedTuple):
    note_count: int
    word_count: int
    sentences: list[tuple[int, str, str, str]]
    """Id, section, heading and text."""
    stems: list[tuple[int, str]]


class SupplementStore:
    def __init__(self, project: Project) -> None:
        self._private_directory, self._directory = project.private_directory, project.supplement_directory

    def list_names(self) -> list[str]:
        return sorted(path.name.removesuffix(_SUFFIX) for path in self._directory.glob(f"*{_SUFFIX}"))

    def list_sources(self) -> list[SupplementSource]:
        sources = []
        for name in self.list_names():
            try:
                with closing(self.open(name)) as database:
                    sources.append(SupplementSource(name, *database.execute("SELECT * FROM source").fetchone()))
            except sqlite3.DatabaseError:
                raise InputError(f'The supplement "{name}" is damaged. Add it again, or remove it.') from None
        return sources

    def open(self, name: str) -> sqlite3.Connection:
        """Open the source `name` as immutable: a source is replaced, never modified."""
        return sqlite3.connect(f"{self._get_path(name).as_uri()}?immutable=1", uri=True)

    def write(self, name: str, batches: Iterable[IndexedNotes], stemmer_version: int) -> SupplementSource:
        """Write the source `name`, replacing any existing one. Requires the write lock."""
        self._private_directory.mkdir(mode=0o700, exist_ok=True)
        note_count = sentence_count = word_count = 0
        with (
            replace_atomically(self._get_path(name)) as temporary_path,
            closing(sqlite3.connect(temporary_path)) as database,
        ):
            database.executescript(_SCHEMA)
            for batch in batches:
                database.executemany("INSERT INTO sentences VALUES (?, 0, 0, ?, ?, ?)", batch.sentences)
                database.executemany("INSERT INTO stems (rowid, line) VALUES (?, ?)", batch.stems)
                note_count = note_count + batch.note_count
                sentence_count = sentence_count + len(batch.sentences)
                word_count = word_count + batch.word_count
            if not note_count:
                raise InputError(f"{name} has no text other than this study's notes. Check the text column.")
            database.execute(
                "INSERT INTO source VALUES (?, ?, ?, ?)", (note_count, sentence_count, word_count, stemmer_version)
            )
            database.commit()
        return SupplementSource(name, note_count, sentence_count, word_count, stemmer_version)

    def reindex_source(self, name: str, stem_sentence: Callable[[str], str], stemmer_version: int) -> None:
        """Rebuild the full-text index of the source `name` from its stored sentences."""
        with (
            replace_atomically(path := self._get_path(name)) as temporary_path,
            closing(sqlite3.connect(shutil.copy(path, temporary_path))) as database,
        ):
            database.create_function("stem_sentence", 1, stem_sentence)
            database.executescript(_REINDEX_SCRIPT)
            database.execute("UPDATE source SET stems = ?", (stemmer_version,))
            database.commit()

    def remove(self, name: str) -> None:
        if name not in (names := self.list_names()):
            raise InputError(
                f'There is no supplement "{name}".{format_suggestion(name, names)} `clinie supplement list` lists them.'
            )
        self._get_path(name).unlink()

    def _get_path(self, name: str) -> Path:
        return self._directory / f"{name}{_SUFFIX}"
