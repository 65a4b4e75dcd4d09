"""Import of notes from a table as documents."""

import datetime
import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import msgspec

from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.reading.id_normalization import build_id_normalizer
from clinie.reading.normalization import normalize_raw_text
from clinie.reading.settings import ReadingSettings
from clinie.storage.database import begin_transaction
from clinie.storage.extracted_page import ExtractedPage
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry
from clinie.storage.source_store import DocumentSource, SourceStore
from clinie.tables import DATE_NAMES, RECORD_ID_NAMES, TEXT_NAMES, InputTable, open_table
from clinie.text.dates import DateOrder, iter_dated_rows

_COLUMNS = {
    "record_id": RECORD_ID_NAMES,
    "text": TEXT_NAMES,
    "date": DATE_NAMES,
    "document_id": ("note_id", "doc_id", "report_id", "document", "document_name"),
}


class TableImportOptions(msgspec.Struct, frozen=True, omit_defaults=True, rename={"column_overrides": "named"}):
    column_overrides: dict[str, str] = {}
    """User-specified headers for `record_id`, `text`, `date` and `document_id`."""
    date_order: DateOrder | None = None
    encoding: str | None = None


@dataclass
class TableImportReport:
    path: Path
    columns: dict[str, str]
    """The table header that each column was read from."""
    records: int = 0
    notes: int = 0
    new: int = 0
    duplicates: int = 0
    empty: int = 0
    removed: int = 0


class _TableNote(NamedTuple):
    record_id: str
    name: str
    date: datetime.date | None
    pages: list[str]


def import_table(
    project: Project, path: Path, options: TableImportOptions, progress: ProgressReporter = ignore_progress
) -> TableImportReport:
    """Import `path` atomically, replacing the documents from any earlier import of the same file."""
    date_order = options.date_order or project.get_settings(ReadingSettings).explicit_date_order
    open_notes_table = partial(
        open_table,
        path,
        _COLUMNS,
        ("record_id", "text"),
        column_overrides=options.column_overrides,
        encoding=options.encoding,
    )

    def read_record_ids() -> set[str]:
        with open_notes_table() as id_table:
            return {row["record_id"] for row in id_table}

    with project.lock_for_writing(), open_notes_table() as table:
        page_store, source_store = PageStore(project), SourceStore(project)
        report = TableImportReport(
            path, {column: table.header[index] for column, index in table.column_indices.items()}
        )
        notes = _iter_notes(table, date_order, build_id_normalizer(project, str(path), read_record_ids))
        with begin_transaction(project.store):
            absolute_path = path.parent.resolve() / path.name
            source = source_store.register_source(
                "table", absolute_path, msgspec.json.encode(options).decode(), _get_table_signature(project, path)
            )
            previous_origins = source_store.get_origins(source)
            seen_documents: set[str] = set()
            note_counts: Counter[str] = Counter()
            is_forgotten = RecordRegistry(project).build_forgotten_predicate()
            for note in progress((note for note in notes if not is_forgotten(note.record_id)), "Importing", None):
                digest = hashlib.sha256(msgspec.json.encode([note.date, note.pages])).digest()
                document = page_store.find_document(note.record_id, digest)
                if str(document) in seen_documents:
                    report.duplicates += 1
                    continue
                note_counts[note.record_id] += 1
                name = note.name or f"{path.name} #{note_counts[note.record_id]}"
                if document is None:
                    extracted_pages = [ExtractedPage("typed" if text else "blank", text) for text in note.pages]
                    document = page_store.add_document(note.record_id, digest, name, note.date, extracted_pages)
                    report.new += 1
                else:
                    page_store.update_document(document, name, note.date)
                if str(document) not in previous_origins:
                    source_store.link_entry(source, str(document), "", document)
                seen_documents.add(str(document))
                report.empty += not any(note.pages)
            if not seen_documents:
                raise InputError(f"{path} has a header but no notes. Nothing was changed.")
            report.removed = source_store.unlink_entries(source, previous_origins.keys() - seen_documents)
    report.records, report.notes = len(note_counts), len(seen_documents)
    return report


def _iter_notes(
    table: InputTable, date_order: DateOrder | None, normalize_id: Callable[[str], str]
) -> Iterator[_TableNote]:
    """Yield notes. Consecutive rows with the same record id, date and document id are the pages of one note."""
    rows = iter_dated_rows(table, "date", date_order, "Specify --date-order dmy or --date-order mdy.")
    for (record_id, date, _), group in groupby(
        rows, lambda pair: (pair[0]["record_id"], pair[1], pair[0]["document_id"] or pair[0].number)
    ):
        note_rows = [row for row, _ in group]
        if not record_id:
            raise table.make_error(note_rows[0].number, "it has no record id. Fill that in, or delete the row.")
        if note_rows[0].lacks_separator:
            problem = "it has only one cell. Put quotes around a note that has line breaks, or delete the row."
            raise table.make_error(note_rows[0].number, problem)
        yield _TableNote(
            normalize_id(record_id),
            note_rows[0]["document_id"],
            date,
            [normalize_raw_text(row["text"]) for row in note_rows],
        )


def _get_table_signature(project: Project, path: Path) -> str:
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{project.get_settings(ReadingSettings).date_order}"


def has_table_changed(project: Project, source: DocumentSource) -> bool:
    """Return whether the table file changed. A missing file counts as unchanged, so its notes are kept."""
    return source.path.is_file() and _get_table_signature(project, source.path) != source.signature


def reimport_table(
    project: Project, source: DocumentSource, progress: ProgressReporter = ignore_progress
) -> TableImportReport:
    return import_table(project, source.path, msgspec.json.decode(source.options, type=TableImportOptions), progress)
