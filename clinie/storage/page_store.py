"""Raw pages, stored in `private/`."""

import datetime
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from clinie.storage.database import begin_transaction
from clinie.storage.extracted_page import ExtractedPage, PageWordBoxes, StatedDate
from clinie.storage.pages import PageKind, RawPage
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry, StudyRecord

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        code TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
        digest BLOB NOT NULL,  -- of the content: a duplicate within a record is the same document
        name TEXT NOT NULL,
        date TEXT,
        UNIQUE (code, digest)
    )""",
    "CREATE INDEX IF NOT EXISTS documents_by_digest ON documents (digest)",
    """CREATE TABLE IF NOT EXISTS pages (
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
        page INTEGER NOT NULL,
        kind TEXT NOT NULL,
        reason TEXT NOT NULL,
        recipe TEXT,           -- the reading fingerprint; empty until it has been read, null if transcribed
                               -- or from a table
        date TEXT,             -- where the page states one
        text TEXT NOT NULL,
        boxes BLOB,
        PRIMARY KEY (document, page)
    )""",
    "CREATE INDEX IF NOT EXISTS pages_by_kind ON pages (kind)",
    "CREATE INDEX IF NOT EXISTS pages_by_recipe ON pages (recipe) WHERE recipe IS NOT NULL",
    "CREATE INDEX IF NOT EXISTS pages_unclear ON pages (document) WHERE date = 'unclear'",
)


class PageProblem(NamedTuple):
    """A page that was read poorly or not at all."""

    study_code: str
    record_id: str
    document: str
    name: str
    page: int
    kind: PageKind
    reason: str


class PageStore:
    def __init__(self, project: Project) -> None:
        self._db = project.store
        self._registry = RecordRegistry(project)
        for statement in _SCHEMA:
            self._db.execute(statement)

    def get_records(self) -> list[StudyRecord]:
        """Return the records that have a document, sorted by record id."""
        query = """SELECT code, record_id, date_offset FROM records
                   WHERE code IN (SELECT code FROM documents) ORDER BY record_id"""
        return [StudyRecord(*row) for row in self._db.execute(query)]

    def get_pages(self, study_code: str) -> list[RawPage]:
        """Return a record's pages, in an order that is independent of when they were read.

        A file often contains many visits, so a page has the date that it states, or else the previous page's date.
        A date from a table or a manifest applies to the whole document.
        """
        query = """SELECT id, name, digest, documents.date, page, kind, text, pages.date, reason
                   FROM documents JOIN pages ON document = id WHERE code = ? ORDER BY id, page"""
        documents: dict[tuple[str, bytes], list[RawPage]] = {}
        for document, name, digest, document_date, page, kind, text, page_date, reason in self._db.execute(
            query, (study_code,)
        ):
            pages = documents.setdefault((name, digest), [])
            date = (
                _parse_stored_date(document_date or page_date)
                if document_date or page_date or not pages
                else pages[-1].date
            )
            pages.append(RawPage(f"D{document}", name, page, kind, text, date, reason))

        def get_sort_key(key: tuple[str, bytes]) -> tuple[datetime.date, str, bytes]:
            first_date = next((page.date for page in documents[key] if page.date), datetime.date.min)
            return first_date, re.sub(r"\d+", lambda digits: digits[0].zfill(12), key[0]), key[1]

        return [page for key in sorted(documents, key=get_sort_key) for page in documents[key]]

    def get_document_name(self, document: str) -> str | None:
        row = self._db.execute("SELECT name FROM documents WHERE id = ?", (document.removeprefix("D"),)).fetchone()
        return row[0] if row else None

    def count_documents(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM documents").fetchone()[0])

    def count_pages_by_kind(self) -> dict[PageKind, int]:
        """Return the page count for each kind that occurs."""
        return dict(self._db.execute("SELECT kind, count(*) FROM pages GROUP BY kind"))

    def get_problems(self) -> list[PageProblem]:
        """Return every poor or failed page, with its reason."""
        query = """SELECT code, record_id, 'D' || id, name, page, kind, reason
                   FROM pages JOIN documents ON document = id JOIN records USING (code)
                   WHERE kind IN ('poor', 'failed') ORDER BY record_id, name, page"""
        return [PageProblem(*row) for row in self._db.execute(query)]

    def get_word_boxes(self, document: str, page: int) -> PageWordBoxes | None:
        """Return the page's word bounding boxes, if it has any. See also `clinie.reading.rendering`."""
        query = "SELECT boxes FROM pages WHERE document = ? AND page = ?"
        row = self._db.execute(query, (document.removeprefix("D"), page)).fetchone()
        return msgspec.msgpack.decode(zlib.decompress(row[0]), type=PageWordBoxes) if row and row[0] else None

    def find_document(self, record_id: str, digest: bytes) -> int | None:
        query = "SELECT id FROM documents JOIN records USING (code) WHERE record_id = ? AND digest = ?"
        row = self._db.execute(query, (record_id, digest)).fetchone()
        return row[0] if row else None

    def add_document(
        self,
        record_id: str,
        digest: bytes,
        name: str,
        date: datetime.date | None,
        pages: Sequence[ExtractedPage],
        fingerprint: str | None = None,
    ) -> int:
        with begin_transaction(self._db):
            study_code = self._registry.register(record_id).study_code
            insert = "INSERT INTO documents (code, digest, name, date) VALUES (?, ?, ?, ?) RETURNING id"
            [(document,)] = self._db.execute(insert, (study_code, digest, name, date and date.isoformat())).fetchall()
            self._write_pages(document, enumerate(pages, 1), fingerprint)
            self._registry.mark_changed(study_code)
        return int(document)

    def copy_document(self, digest: bytes, record_id: str, name: str, date: datetime.date | None) -> int | None:
        """Copy the document with `digest` from another record to `record_id`, as after a directory rename."""
        original = self._db.execute("SELECT id FROM documents WHERE digest = ?", (digest,)).fetchone()
        if original is None:
            return None
        insert = (
            "INSERT INTO pages SELECT ?, page, kind, reason, recipe, date, text, boxes FROM pages WHERE document = ?"
        )
        with begin_transaction(self._db):
            document = self.add_document(record_id, digest, name, date, [])
            self._db.execute(insert, (document, original[0]))
        return document

    def find_outdated_pages(self, fingerprint: str) -> dict[int, list[int]]:
        """Return, by document, the pages that are unread or were read with another `fingerprint`."""
        pages: dict[int, list[int]] = {}
        # Two range conditions use the index, whereas != would scan the whole table.
        query = """SELECT document, page FROM pages WHERE recipe < :now
                   UNION ALL SELECT document, page FROM pages WHERE recipe > :now"""
        for document, page in self._db.execute(query, {"now": fingerprint}):
            pages.setdefault(document, []).append(page)
        return pages

    def find_retryable_pages(self) -> list[tuple[int, int]]:
        query = "SELECT document, page FROM pages WHERE kind = 'failed' AND recipe IS NOT NULL"
        return self._db.execute(query).fetchall()

    def get_digest(self, document: int) -> bytes:
        return bytes(self._db.execute("SELECT digest FROM documents WHERE id = ?", (document,)).fetchone()[0])

    def count_ambiguous_dates(self) -> int:
        """Count the pages that have no date because their stated date is ambiguous."""
        query = """SELECT count(*) FROM pages JOIN documents ON document = id
                   WHERE pages.date = 'unclear' AND documents.date IS NULL"""
        return int(self._db.execute(query).fetchone()[0])

    def update_page_dates(self, document: int, extract_date: Callable[[str], StatedDate]) -> None:
        """Recompute the date of each page of `document` by applying `extract_date` to its text."""
        update = "UPDATE pages SET date = :date WHERE document = :document AND page = :page AND date IS NOT :date"
        rows = self._db.execute("SELECT page, text FROM pages WHERE document = ?", (document,)).fetchall()
        dates = [
            {"document": document, "page": page, "date": str(extract_date(text) or "") or None} for page, text in rows
        ]
        with begin_transaction(self._db):
            if self._db.executemany(update, dates).rowcount:
                self._mark_changed(document)

    def update_document(self, document: int, name: str, date: datetime.date | None) -> None:
        """Set the `name` and `date` of `document`."""
        update = "UPDATE documents SET name = :name, date = :date WHERE id = :id AND (name, date) IS NOT (:name, :date)"
        with begin_transaction(self._db):
            if self._db.execute(update, {"id": document, "name": name, "date": date and date.isoformat()}).rowcount:
                self._mark_changed(document)

    def save_page(self, document: int, page: int, extracted_page: ExtractedPage, fingerprint: str) -> None:
        with begin_transaction(self._db):
            self._write_pages(document, [(page, extracted_page)], fingerprint)
            self._mark_changed(document)

    def save_transcription(self, document: str, page: int, text: str) -> None:
        """Store manually entered `text`, which OCR never overwrites. The page keeps its date and its image."""
        document_number, boxes = int(document.removeprefix("D")), self.get_word_boxes(document, page)
        extracted_page = ExtractedPage("typed", text, boxes=boxes and msgspec.structs.replace(boxes, words=[]))
        update = """UPDATE pages SET kind = ?, reason = '', recipe = NULL, text = ?, boxes = ?
                    WHERE document = ? AND page = ?"""
        with begin_transaction(self._db):
            self._db.execute(
                update,
                ("typed" if text.strip() else "blank", *_serialize_page(extracted_page)[1:], document_number, page),
            )
            self._mark_changed(document_number)
        self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # Sync the WAL, so manual input survives power loss.

    def remove_document(self, document: int) -> None:
        with begin_transaction(self._db):
            self._mark_changed(document)
            self._db.execute("DELETE FROM documents WHERE id = ?", (document,))

    def _write_pages(self, document: int, pages: Iterable[tuple[int, ExtractedPage]], fingerprint: str | None) -> None:
        self._db.executemany(
            "INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (document, page_number, page.kind, page.reason, fingerprint, *_serialize_page(page))
                for page_number, page in pages
            ),
        )

    def _mark_changed(self, document: int) -> None:
        for (study_code,) in self._db.execute("SELECT code FROM documents WHERE id = ?", (document,)).fetchall():
            self._registry.mark_changed(study_code)


def _serialize_page(page: ExtractedPage) -> tuple[str | None, str, bytes | None]:
    boxes = zlib.compress(msgspec.msgpack.encode(page.boxes), 1) if page.boxes else None
    return str(page.date) if page.date else None, page.text, boxes


def _parse_stored_date(stored_value: str | None) -> datetime.date | None:
    return datetime.date.fromisoformat(stored_value) if stored_value and stored_value != "unclear" else None
