"""`clinie ocr`: synchronize the page store with the source files, reading only new and changed ones."""

import hashlib
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from clinie.common.executors import iter_completed, open_executor
from clinie.common.process_pool import WorkerLostError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.reading.discovery import SourceEntry, is_source_available, list_entries
from clinie.reading.engine_checks import require_engine
from clinie.reading.options import ReadingOptions
from clinie.reading.page_dates import extract_page_date
from clinie.reading.settings import ReadingSettings
from clinie.reading.worker import ReadingTask, build_failed_page, count_pages, read_page
from clinie.storage.database import begin_transaction
from clinie.storage.extracted_page import ExtractedPage
from clinie.storage.page_store import PageProblem, PageStore
from clinie.storage.pages import PageKind
from clinie.storage.project import Project
from clinie.storage.source_store import DocumentSource, SourceStore

_UNREAD_PAGE = ExtractedPage("failed", reason="it has not been read yet; run `clinie ocr`")


@dataclass
class ReadingReport:
    files: int = 0
    records: set[str] = field(default_factory=set)
    pages: Counter[PageKind] = field(default_factory=Counter)
    """The count of pages read in this run, by kind."""
    duplicates: int = 0
    removed: int = 0
    unmatched: list[str] = field(default_factory=list)
    unavailable_paths: list[Path] = field(default_factory=list)
    """Sources that are inaccessible. Their pages are kept."""
    problems: list[PageProblem] = field(default_factory=list)
    """The poor and failed pages of these files, including those from earlier runs."""
    ambiguous_date_count: int = 0

    @property
    def has_failures(self) -> bool:
        return any(problem.kind == "failed" for problem in self.problems)


def read_sources(
    project: Project,
    sources: Sequence[DocumentSource],
    *,
    passwords: Sequence[str] = (),
    retry: bool = False,
    jobs: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> ReadingReport:
    """Read `sources`. A file that could not be opened is always retried; a failed page only if `retry` is set."""
    settings = project.get_settings(ReadingSettings)
    options = ReadingOptions(project.language, settings, tuple(passwords), str(project.scratch_directory))
    require_engine(options)
    with (
        project.lock_for_writing(),
        _create_scratch_directory(project),
        open_executor(jobs, settings.page_seconds) as executor,
    ):
        run = _ReadingRun(project, options, executor, progress)
        entries_by_source = {
            source: list_entries(project, source) for source in sources if is_source_available(project, source)
        }
        run.report.unavailable_paths = [source.path for source in sources if source not in entries_by_source]
        # Register all files before unlinking any, so that a moved file is not read again.
        for source, source_entries in entries_by_source.items():
            run.register_files(source, source_entries)
        for source, source_entries in entries_by_source.items():
            run.reconcile_source(source, source_entries)
        run.read_pages(retry=retry or bool(passwords))
    return run.report


@contextmanager
def _create_scratch_directory(project: Project) -> Iterator[None]:
    project.scratch_directory.mkdir(exist_ok=True)
    try:
        yield
    finally:
        shutil.rmtree(project.scratch_directory, ignore_errors=True)


class _ReadingRun:
    def __init__(
        self, project: Project, options: ReadingOptions, executor: Executor, progress: ProgressReporter
    ) -> None:
        self._db, self._page_store, self._source_store = project.store, PageStore(project), SourceStore(project)
        self._options, self._executor, self._progress = options, executor, progress
        self._files_by_document: dict[int, tuple[DocumentSource, SourceEntry]] = {}
        self._changed_documents: set[int] = set()
        self.report = ReadingReport()

    def register_files(self, source: DocumentSource, source_entries: dict[str, SourceEntry]) -> None:
        """Create a document for each new or changed file, with every page marked as unread."""
        origins = self._source_store.get_origins(source)
        changed_entries = [
            entry
            for path, entry in source_entries.items()
            if path not in origins or origins[path].signature != entry.signature
        ]
        self._changed_documents |= {origins[entry.path].document for entry in changed_entries if entry.path in origins}
        pending_entries: dict[str, tuple[SourceEntry, bytes]] = {}

        def iter_tasks() -> Iterator[ReadingTask]:
            for entry in self._progress(changed_entries, "Opening files", len(changed_entries)):
                path = source.path / entry.path
                try:
                    digest = b"" if entry.problem else compute_file_digest(path)
                except OSError as error:
                    entry = entry._replace(problem=build_failed_page(error).reason)
                if entry.problem:
                    if not any(
                        origin_path == entry.path or origin_path.startswith(f"{entry.path}/") for origin_path in origins
                    ):
                        self._link_entry(source, entry, b"", ExtractedPage("failed", reason=entry.problem))
                    else:
                        self.report.unavailable_paths.append(path)
                elif not self._link_entry(source, entry, digest):
                    pending_entries[str(path)] = entry, digest
                    yield ReadingTask(str(path), self._options)

        for task, future in iter_completed(self._executor, count_pages, iter_tasks()):
            self._link_entry(source, *pending_entries.pop(task.path), _get_result_or_failure(future))

    def _link_entry(
        self, source: DocumentSource, entry: SourceEntry, digest: bytes, pages: int | ExtractedPage | None = None
    ) -> bool:
        """Link `entry` to its document. If `pages` is None, succeed only if `digest` is already stored."""
        record_id, name, date, signature = entry.record_id, entry.name, entry.date, entry.signature
        if isinstance(pages, ExtractedPage):
            # The signature never matches, which forces a retry; an identical failure maps to the same document.
            digest, signature = hashlib.sha256(repr((name, pages.reason)).encode()).digest(), f"failed {signature}"
        with begin_transaction(self._db):
            document = self._page_store.find_document(record_id, digest) or self._page_store.copy_document(
                digest, record_id, name, date
            )
            if document is None:
                if pages is None:
                    return False
                if isinstance(pages, int):
                    document = self._page_store.add_document(record_id, digest, name, date, [_UNREAD_PAGE] * pages, "")
                else:
                    document = self._page_store.add_document(record_id, digest, name, date, [pages])
            self._source_store.link_entry(source, entry.path, signature, document)
        self._changed_documents.add(document)
        return True

    def reconcile_source(self, source: DocumentSource, source_entries: dict[str, SourceEntry]) -> None:
        """Unlink deleted files, and name each document after the first file that still references it."""
        origins = self._source_store.get_origins(source)
        inaccessible_prefixes = tuple(f"{path}/" for path, entry in source_entries.items() if entry.problem)
        deleted_paths = {
            path for path in origins if path not in source_entries and not path.startswith(inaccessible_prefixes)
        }
        self._changed_documents |= {origins[path].document for path in deleted_paths}
        date_order = self._options.settings.date_order
        with begin_transaction(self._db):
            self.report.removed += self._source_store.unlink_entries(source, deleted_paths)
            for path, entry in source_entries.items():
                if path not in origins:
                    continue
                document = origins[path].document
                if document in self._files_by_document:
                    self.report.duplicates += 1
                    continue
                self._files_by_document[document] = source, entry
                if document in self._changed_documents:
                    self._page_store.update_document(document, entry.name, entry.date)
                if source.signature not in ("", date_order):
                    self._page_store.update_page_dates(document, partial(extract_page_date, options=self._options))
            self._source_store.register_source("files", source.path, source.options, date_order)
        self.report.files += len(source_entries)
        self.report.records |= {entry.record_id for entry in source_entries.values()}
        self.report.unmatched += [entry.path or entry.name for entry in source_entries.values() if not entry.is_matched]

    def read_pages(self, *, retry: bool) -> None:
        fingerprint = self._options.fingerprint
        pending_pages = {
            (document, page)
            for document, pages in self._page_store.find_outdated_pages(fingerprint).items()
            for page in pages
        }
        if retry:
            pending_pages |= set(self._page_store.find_retryable_pages())
        pending_pages = {
            key
            for key in pending_pages
            if key[0] in self._files_by_document and not self._files_by_document[key[0]][1].problem
        }
        tasks = (
            ReadingTask(self._get_path(document), self._options, page, document)
            for document, page in sorted(pending_pages)
        )
        for task, future in self._progress(
            iter_completed(self._executor, read_page, tasks), "Reading pages", len(pending_pages)
        ):
            extracted_page = _get_result_or_failure(future)
            self._page_store.save_page(task.document, task.page, extracted_page, fingerprint)
            self.report.pages[extracted_page.kind] += 1
        self.report.problems = [
            problem
            for problem in self._page_store.get_problems()
            if int(problem.document[1:]) in self._files_by_document
        ]
        self.report.ambiguous_date_count = self._page_store.count_ambiguous_dates()

    def _get_path(self, document: int) -> str:
        source, entry = self._files_by_document[document]
        return str(source.path / entry.path)


def compute_file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _get_result_or_failure[T](future: Future[T]) -> T | ExtractedPage:
    try:
        return future.result()
    except WorkerLostError as error:
        return build_failed_page(error)
