"""Worker tasks: count a file's pages, or read one page. Any exception becomes a failed page."""

import os
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from clinie.common.errors import ClinieError
from clinie.reading.formats import MAX_PAGES, DocumentReader, open_document
from clinie.reading.options import ReadingOptions, UnreadableDocumentError
from clinie.reading.page_dates import extract_page_date
from clinie.storage.extracted_page import ExtractedPage

_MAX_READ_COST = 200


class ReadingTask(NamedTuple):
    path: str
    options: ReadingOptions
    page: int = 0
    """The 1-based page number."""
    document: int = 0


class _ReaderCache:
    """Keeps the most recent file open, because consecutive tasks usually read the same file."""

    def __init__(self) -> None:
        self._key: object = None
        self._reader: DocumentReader | None = None
        self.read_cost = 0

    def get_reader(self, task: ReadingTask) -> DocumentReader:
        # An open PDF retains every parsed page and image in memory, so it is reopened periodically.
        key = task.path, task.options, Path(task.path).stat().st_mtime_ns
        if self._reader is None or key != self._key or self.read_cost >= _MAX_READ_COST:
            if self._reader is not None:
                self._reader.close()
            self._reader = None
            self._reader, self._key, self.read_cost = open_document(Path(task.path), task.options), key, 0
        return self._reader


@cache
def _get_reader_cache(scratch_directory: str | None) -> _ReaderCache:
    if scratch_directory:
        tempfile.tempdir = os.environ["TMPDIR"] = scratch_directory
        # Discard the errors that image libraries write to stderr; the page's `reason` reports the failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    return _ReaderCache()


def count_pages(task: ReadingTask) -> int | ExtractedPage:
    """Return the file's page count, or a failed page if the file cannot be read."""
    try:
        page_count = len(_get_reader_cache(task.options.scratch_directory).get_reader(task))
    except Exception as error:
        return build_failed_page(error)
    if not 0 < page_count <= MAX_PAGES:
        return ExtractedPage(
            "failed", reason=f"it has over {MAX_PAGES:,} pages; split it" if page_count else "it has no pages"
        )
    return page_count


def read_page(task: ReadingTask) -> ExtractedPage:
    reader_cache = _get_reader_cache(task.options.scratch_directory)
    try:
        extracted_page = reader_cache.get_reader(task).read_page(task.page - 1)
    except Exception as error:
        return build_failed_page(error)
    reader_cache.read_cost += 1 if extracted_page.kind == "typed" else _MAX_READ_COST // 10
    return msgspec.structs.replace(extracted_page, date=extract_page_date(extracted_page.text, task.options))


def build_failed_page(error: BaseException) -> ExtractedPage:
    if isinstance(error, UnreadableDocumentError | ClinieError):
        reason = str(error)
    elif isinstance(error, OSError) and error.strerror:
        reason = f"it could not be opened: {error.strerror}"
    else:
        # The error's own message may quote the chart.
        reason = f"it seems to be damaged ({type(error).__name__}); copy or export it again"
    return ExtractedPage("failed", reason=reason[0].lower() + reason[1:].rstrip("."))
