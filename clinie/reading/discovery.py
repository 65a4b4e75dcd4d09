"""Discovery of a source's files and their record ids, without opening any document."""

import datetime
import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from clinie.common.errors import InputError
from clinie.reading.id_normalization import build_id_normalizer
from clinie.reading.manifest import FileManifest
from clinie.reading.settings import ReadingSettings
from clinie.storage.project import SETTINGS_FILE, Project
from clinie.storage.records import RecordRegistry
from clinie.storage.source_store import DocumentSource

_SYSTEM_FILE = re.compile(
    r"\.DS_Store|\._.*|~\$.*|\.~lock\..*|Thumbs\.db|desktop\.ini|\.git(keep|ignore)?|__MACOSX|\.Trash.*|\.fseventsd"
    r"|\.Spotlight-V100|\$RECYCLE\.BIN|System Volume Information|lost\+found",
    re.IGNORECASE,
)


class FileSourceOptions(msgspec.Struct, frozen=True, omit_defaults=True):
    manifest: str | None = None
    """The manifest path, relative to the project root if it is inside the project."""


class SourceEntry(NamedTuple):
    path: str
    """Relative to the source, with forward slashes; empty if the source is itself a file."""
    record_id: str
    name: str
    date: datetime.date | None
    signature: str
    """Changes when the file, its record id or its date changes."""
    problem: str
    """Why the file cannot be opened, if that is known at listing time."""
    is_matched: bool
    """False if patterns or a manifest exist and none matches, or if a top-level file has sibling directories."""


def is_source_available(project: Project, source: DocumentSource) -> bool:
    """Return whether `source` is accessible. An unmounted drive may leave an empty mount point, which is not."""
    try:
        if not source.path.is_dir():
            return source.path.is_file()
        is_documents_directory = source.path == project.documents_directory and not source.path.is_symlink()
        return is_documents_directory or any(not _SYSTEM_FILE.fullmatch(item.name) for item in source.path.iterdir())
    except OSError:
        return False


def list_entries(project: Project, source: DocumentSource) -> dict[str, SourceEntry]:
    patterns = [
        _compile_record_pattern(project, pattern) for pattern in project.get_settings(ReadingSettings).record_patterns
    ]
    manifest_path = msgspec.json.decode(source.options, type=FileSourceOptions).manifest
    manifest = FileManifest(project, project.root / manifest_path) if manifest_path else None
    if source.path.is_dir():
        files = sorted(_walk_directory(str(source.path), "", frozenset()))
    else:
        files = [("", _get_file_signature(source.path.stat()), "")]
    source_entries: list[SourceEntry] = []
    has_subdirectories = any("/" in path for path, _, _ in files)
    for path, signature, problem in files:
        if manifest_path and source.path / path == project.root / manifest_path:
            continue
        display_path = path or source.path.name
        if not display_path.isascii():
            display_path = unicodedata.normalize("NFC", os.fsencode(display_path).decode(errors="backslashreplace"))
        directory, _, name = display_path.partition("/")
        record_id, name = (directory, name) if name else (directory.rpartition(".")[0] or directory, directory)
        manifest_entry = (
            manifest.find_entry(f"{source.path.as_posix()}/{display_path}" if path else display_path)
            if manifest
            else None
        )
        matches = (match[1] for pattern in patterns if (match := pattern.search(display_path)) and match[1])
        matched_id, date = manifest_entry or (next(matches, ""), None)
        record_id = (matched_id or record_id).strip() or record_id
        is_matched = bool(matched_id) or not (patterns or manifest_path or (has_subdirectories and "/" not in path))
        source_entries.append(SourceEntry(path, record_id, name, date, signature, problem, is_matched))
    normalize_id = build_id_normalizer(
        project, str(source.path), lambda: {entry.record_id for entry in source_entries}, is_table=False
    )
    is_forgotten = RecordRegistry(project).build_forgotten_predicate() if project.has_private_store else lambda _: False
    return {
        entry.path: entry._replace(record_id=record_id, signature=f"{entry.signature}:{record_id}:{entry.date or ''}")
        for entry in source_entries
        if not is_forgotten(record_id := normalize_id(entry.record_id))
    }


def _get_file_signature(file_stat: os.stat_result) -> str:
    return f"{file_stat.st_size}:{file_stat.st_mtime_ns}"


def _walk_directory(directory: str, prefix: str, visited_targets: frozenset[str]) -> Iterator[tuple[str, str, str]]:
    """Yield `(path, signature, problem)` for each file, and for each directory that cannot be opened."""
    with os.scandir(directory) as scanner:
        items = [item for item in scanner if not _SYSTEM_FILE.fullmatch(item.name)]
    if prefix and any(item.name == SETTINGS_FILE for item in items):
        return
    for item in items:
        path = prefix + item.name
        try:
            if not item.is_dir():
                file_stat = item.stat()
                yield (
                    path,
                    _get_file_signature(file_stat),
                    "" if stat.S_ISREG(file_stat.st_mode) else "it is not an ordinary file",
                )
            elif not item.is_symlink():
                yield from _walk_directory(item.path, f"{path}/", visited_targets)
            elif (target := os.path.realpath(item.path)) not in visited_targets and not Path(
                directory
            ).resolve().is_relative_to(target):
                yield from _walk_directory(item.path, f"{path}/", visited_targets | {target})
        except OSError as error:
            yield path, "", f"it could not be opened: {error.strerror}"


def _compile_record_pattern(project: Project, pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"{project.settings_path}: the record pattern '{pattern}' is invalid: {error}.") from None
    if not compiled.groups:
        raise InputError(f"{project.settings_path}: the record pattern '{pattern}' needs a capture group for the id.")
    return compiled
