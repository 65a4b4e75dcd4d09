"""Document provenance, stored in `private/`: the directories, files and tables that the user has registered."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from clinie.storage.database import begin_transaction
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS sources (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        path TEXT NOT NULL,  -- relative if it is inside the project, so that the project can move
        options TEXT NOT NULL DEFAULT '{}',
        stamp TEXT NOT NULL DEFAULT '',
        UNIQUE (kind, path)
    )""",
    """CREATE TABLE IF NOT EXISTS origins (
        source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
        entry BLOB NOT NULL,  -- a file's path within the source; in a table, the document's id
        stamp TEXT NOT NULL,
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
        PRIMARY KEY (source, entry)
    ) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS origins_by_document ON origins (document)",
)
SourceKind = Literal["files", "table"]


class DocumentSource(NamedTuple):
    id: int
    kind: SourceKind
    path: Path
    options: str
    signature: str
    """Changes when the source has to be read again."""


class DocumentOrigin(NamedTuple):
    signature: str
    document: int


class SourceStore:
    """A document is kept while at least one entry of a source references it."""

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._db = project.store
        self._page_store = PageStore(project)
        for statement in _SCHEMA:
            self._db.execute(statement)

    def get_sources(self, kind: SourceKind) -> list[DocumentSource]:
        query = "SELECT id, path, options, stamp FROM sources WHERE kind = ? ORDER BY id"
        return [
            DocumentSource(source_id, kind, self._root / path, *rest)
            for source_id, path, *rest in self._db.execute(query, (kind,))
        ]

    def register_source(self, kind: SourceKind, path: Path, options: str = "{}", signature: str = "") -> DocumentSource:
        stored_path = path.relative_to(self._root).as_posix() if path.is_relative_to(self._root) else str(path)
        insert = """INSERT INTO sources (kind, path, options, stamp) VALUES (?, ?, ?, ?)
                    ON CONFLICT DO UPDATE SET options = excluded.options, stamp = excluded.stamp RETURNING id"""
        [(source_id,)] = self._db.execute(insert, (kind, stored_path, options, signature)).fetchall()
        return DocumentSource(source_id, kind, path, options, signature)

    def remove_source(self, source: DocumentSource) -> int:
        """Remove `source`, and return the number of documents removed with it."""
        with begin_transaction(self._db):
            removed_count = self.unlink_entries(source, self.get_origins(source))
            self._db.execute("DELETE FROM sources WHERE id = ?", (source.id,))
        return removed_count

    def remove_empty_file_sources(self) -> None:
        """Remove file sources that have no entries, because a path may contain a patient's name."""
        self._db.execute("DELETE FROM sources WHERE kind = 'files' AND id NOT IN (SELECT source FROM origins)")

    def merge_sources(self, child: DocumentSource, parent: DocumentSource) -> None:
        """Move the entries of `child` to `parent`, clearing their signatures because their records may change."""
        prefix = child.path.relative_to(parent.path).as_posix()
        with begin_transaction(self._db):
            for entry, origin in self.get_origins(child).items():
                self.link_entry(parent, f"{prefix}/{entry}".rstrip("/"), "", origin.document)
            self.remove_source(child)

    def get_origins(self, source: DocumentSource) -> dict[str, DocumentOrigin]:
        rows = self._db.execute("SELECT entry, stamp, document FROM origins WHERE source = ?", (source.id,))
        return {_decode_entry(entry): DocumentOrigin(signature, document) for entry, signature, document in rows}

    def link_entry(self, source: DocumentSource, entry: str, signature: str, document: int) -> None:
        key = source.id, _encode_entry(entry)
        with begin_transaction(self._db):
            previous_row = self._db.execute(
                "SELECT document FROM origins WHERE source = ? AND entry = ?", key
            ).fetchone()
            self._db.execute("INSERT OR REPLACE INTO origins VALUES (?, ?, ?, ?)", (*key, signature, document))
            if previous_row:
                self._remove_if_orphaned(previous_row[0])

    def unlink_entries(self, source: DocumentSource, entries: Iterable[str]) -> int:
        """Unlink `entries` from `source`, and return the number of documents removed."""
        delete = "DELETE FROM origins WHERE source = ? AND entry = ? RETURNING document"
        with begin_transaction(self._db):
            rows = [row for entry in entries for row in self._db.execute(delete, (source.id, _encode_entry(entry)))]
            return sum(self._remove_if_orphaned(document) for document in {document for (document,) in rows})

    def get_file_paths(self, document: int) -> list[Path]:
        """Return the files that `document` was read from: several for duplicates, none if it came from a table."""
        query = """SELECT path, entry FROM origins JOIN sources ON source = id
                   WHERE document = ? AND kind = 'files' ORDER BY id, entry"""
        return [self._root / path / _decode_entry(entry) for path, entry in self._db.execute(query, (document,))]

    def _remove_if_orphaned(self, document: int) -> bool:
        if self._db.execute("SELECT 1 FROM origins WHERE document = ?", (document,)).fetchone():
            return False
        self._page_store.remove_document(document)
        return True


# A file's name need not be valid Unicode.
def _encode_entry(entry: str) -> bytes:
    return entry.encode("utf-8", "surrogatepass")


def _decode_entry(entry: bytes) -> str:
    return entry.decode("utf-8", "surrogatepass")
