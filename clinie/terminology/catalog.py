"""All bundled and project concept tables, compiled for lookup."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from clinie.common.resources import LEXICON_DIRECTORY
from clinie.languages import PROFILES
from clinie.storage.cache import open_cache
from clinie.storage.database import begin_transaction
from clinie.storage.project import Project
from clinie.terminology.concept_tables import (
    MEDICATION,
    NARROWER_PREFIX,
    REMOVED_WEIGHT,
    RESULT_SEPARATOR,
    SYNONYM_WEIGHT,
    read_concepts,
)
from clinie.text.stemming import expand_alternatives, get_stemmer, get_stemmer_version

_SCHEMA = [
    "CREATE TABLE IF NOT EXISTS files (id INTEGER PRIMARY KEY, stamp TEXT)",
    """CREATE TABLE IF NOT EXISTS entries (
        file INTEGER, concept_key TEXT, concept TEXT, category TEXT, key TEXT, alias TEXT, weight REAL,
        source TEXT, trust INTEGER)""",
]
_INDEXES = [f"CREATE INDEX IF NOT EXISTS by_{column} ON entries ({column})" for column in ("key", "concept_key")]


class TrustLevel(IntEnum):
    """The priority of a table. Where tables map an alias to different concepts, the higher level wins."""

    OPEN = 0
    IMPORTED = 1
    WRITTEN = 2
    USER = 3


class CatalogEntry(NamedTuple):
    concept_key: str
    concept: str
    category: str
    key: str
    alias: str
    weight: float
    source: str
    trust: int

    @property
    def is_narrower(self) -> bool:
        return self.key.startswith(NARROWER_PREFIX)


class ConceptCatalog:
    def __init__(self, project: Project) -> None:
        self.stems = get_stemmer(project.language)
        self._db = open_cache(project.catalog_path, _SCHEMA, get_stemmer_version(project.language))
        tables = {_get_file_stamp(path): (path, trust) for path, trust in _iter_tables(project)}
        self.stamp = "\n".join(tables)
        if self._get_compiled_files().keys() != tables.keys():
            self._compile_tables(tables)
        self.get_alias_entries = cache(self._find_alias_entries)
        self.get_concept_entries = cache(self._find_concept_entries)
        self.is_drug = cache(self._is_drug)

    def close(self) -> None:
        self._db.close()

    def _find_alias_entries(self, key: str) -> list[CatalogEntry]:
        """Return the entries whose alias has the phrase key `key`."""
        return [entry for entry in self._select_entries("key = ?", key) if RESULT_SEPARATOR not in entry.alias]

    def _find_concept_entries(self, concept_key: str) -> list[CatalogEntry]:
        return self._select_entries("concept_key = ?", concept_key)

    def _is_drug(self, word: str) -> bool:
        matching = (
            entry for entry in self.get_alias_entries(self.stems[word]) if self.stems.is_same_name(word, entry.alias)
        )
        entries = [entry for entry in matching if entry.weight >= SYNONYM_WEIGHT and not entry.alias.isupper()]
        return bool(entries) and max(entries, key=lambda entry: entry.trust).category == MEDICATION

    def list_common_names(self) -> list[str]:
        """Return the names to suggest for a mistyped term."""
        query = "SELECT DISTINCT alias FROM entries WHERE trust >= ? AND weight >= ? AND key NOT LIKE '@%'"
        return [
            alias
            for (alias,) in self._db.execute(query, (TrustLevel.WRITTEN, SYNONYM_WEIGHT))
            if RESULT_SEPARATOR not in alias
        ]

    def find_concepts_by_stems(self, stems: set[str]) -> dict[str, CatalogEntry]:
        """Return, by concept key, the concepts that have an alias consisting only of `stems`."""
        keys = (key for (key,) in self._db.execute("SELECT DISTINCT key FROM entries WHERE key != ''"))
        matching_keys = (key for key in keys if stems.issuperset(key.split()))
        entries = (
            entry for key in matching_keys for entry in self._select_entries("key = ?", key) if entry.weight >= 0.7
        )
        return {entry.concept_key: entry for entry in sorted(entries, key=lambda entry: entry.trust)}

    def _select_entries(self, condition: str, value: str) -> list[CatalogEntry]:
        query = f"SELECT {', '.join(CatalogEntry._fields)} FROM entries WHERE {condition} ORDER BY trust DESC, alias"
        return [CatalogEntry(*row) for row in self._db.execute(query, (value,))]

    def _get_compiled_files(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT stamp, id FROM files"))

    def _compile_tables(self, tables: dict[str, tuple[Path, TrustLevel]]) -> None:
        with begin_transaction(self._db):
            compiled = self._get_compiled_files()
            for stamp in compiled.keys() - tables.keys():
                self._db.execute("DELETE FROM entries WHERE file = ?", (compiled[stamp],))
                self._db.execute("DELETE FROM files WHERE id = ?", (compiled[stamp],))
            for stamp, (path, trust) in tables.items():
                if stamp not in compiled:
                    file_id = self._db.execute("INSERT INTO files (stamp) VALUES (?)", (stamp,)).lastrowid
                    rows = ((file_id, *entry) for entry in self._read_entries(path, int(trust)))
                    self._db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            for statement in _INDEXES:
                self._db.execute(statement)

    def _read_entries(self, path: Path, trust: int) -> Iterator[tuple[object, ...]]:
        last_concept = None
        for source, (category, concept, weight, aliases) in read_concepts(path):
            concept_key = self.stems.get_phrase_key(concept)
            # The user's table adds to concepts that others define; it must not redefine them.
            if concept != last_concept and weight != REMOVED_WEIGHT and trust != TrustLevel.USER:
                yield concept_key, concept, category, concept_key, concept, 1.0, source, trust
            last_concept = concept
            for alias in aliases:
                for expansion in expand_alternatives(alias) if "/" in alias else (alias,):
                    key = self.stems.get_phrase_key(expansion.partition(RESULT_SEPARATOR)[0])
                    key = NARROWER_PREFIX + key if alias.startswith(NARROWER_PREFIX) else key
                    yield concept_key, concept, category, key, expansion, weight, source, trust


def _iter_tables(project: Project) -> Iterator[tuple[Path, TrustLevel]]:
    for table_glob in PROFILES[project.language].concept_table_globs:
        for path in sorted(LEXICON_DIRECTORY.glob(table_glob)):
            yield path, TrustLevel.WRITTEN if path.stem.endswith("_written") else TrustLevel.OPEN
    for path in sorted(project.imported_concepts_directory.glob("*.tsv")):
        yield path, TrustLevel.IMPORTED
    if project.aliases_path.exists():
        yield project.aliases_path, TrustLevel.USER


def _get_file_stamp(path: Path) -> str:
    stat = path.stat()
    return f"{path.parent.name}/{path.name}:{stat.st_size}:{stat.st_mtime_ns}"
