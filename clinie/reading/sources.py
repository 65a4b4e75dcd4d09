"""Registration and change detection for the directories, files and tables that a project reads."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from clinie.common.errors import InputError
from clinie.common.messages import format_count
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.reading.discovery import FileSourceOptions, is_source_available, list_entries
from clinie.reading.options import ReadingOptions
from clinie.reading.settings import ReadingSettings
from clinie.reading.stage import ReadingReport, read_sources
from clinie.reading.table_import import TableImportReport, has_table_changed, reimport_table
from clinie.storage.database import begin_transaction
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.source_store import DocumentSource, SourceStore


@dataclass
class PendingChanges:
    """The changes that `refresh_sources` would process."""

    new: int = 0
    changed: int = 0
    deleted: int = 0
    tables: int = 0
    """Tables that have changed since they were imported."""
    pages: int = 0
    """Pages left unread by an interrupted run, or read with other settings."""
    unavailable_paths: list[Path] = field(default_factory=list)
    records_with_new_files: set[str] = field(default_factory=set)
    """The ids of the records that the new files belong to."""

    def __bool__(self) -> bool:
        return bool(self.descriptions)

    @property
    def descriptions(self) -> list[str]:
        counts = {
            format_count(self.new, "new file"): self.new,
            format_count(self.changed, "changed file"): self.changed,
            format_count(self.deleted, "file") + " gone": self.deleted,
            format_count(self.tables, "changed table"): self.tables,
            format_count(self.pages, "page") + " to read again": self.pages,
        }
        return [text for text, item_count in counts.items() if item_count]

    @property
    def warning(self) -> str:
        return f"Not yet in these answers: {', '.join(self.descriptions)}. Run `clinie run`."


def read_files(
    project: Project,
    paths: Sequence[Path] = (),
    *,
    manifest: Path | None = None,
    passwords: Sequence[str] = (),
    retry: bool = False,
    jobs: int | None = None,
    progress: ProgressReporter = ignore_progress,
) -> ReadingReport:
    """Read and register `paths`. If it is empty, read `documents/` and every registered path."""
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or directory {path}. Check its name.")
        if project.root == path.resolve():
            raise InputError(f"{path} is the project itself. Run `clinie ocr` with no path to read its documents/.")
    with project.lock_for_writing():
        store = SourceStore(project)
        with begin_transaction(project.store):
            source_paths = [_resolve_source_path(project, path) for path in paths] or [
                source.path for source in _get_file_sources(project)
            ]
            sources = _register_sources(project, store, source_paths, manifest)
        return read_sources(project, sources, passwords=passwords, retry=retry, jobs=jobs, progress=progress)


def refresh_sources(
    project: Project, jobs: int | None = None, progress: ProgressReporter = ignore_progress
) -> tuple[ReadingReport, list[TableImportReport]]:
    """Reread every registered file and table that has changed."""
    with project.lock_for_writing():
        tables = [source for source in SourceStore(project).get_sources("table") if has_table_changed(project, source)]
        imported = [reimport_table(project, source, progress) for source in tables]
        return read_files(project, jobs=jobs, progress=progress), imported


def find_pending_changes(project: Project) -> PendingChanges:
    """Detect changes from file sizes and mtimes only. Read-only, and works before any document has been read."""
    store = SourceStore(project) if project.has_private_store else None
    pending, settings = PendingChanges(), project.get_settings(ReadingSettings)
    outdated_pages = (
        PageStore(project).find_outdated_pages(ReadingOptions(project.language, settings).fingerprint) if store else {}
    )
    for source in _get_file_sources(project):
        if not is_source_available(project, source):
            pending.unavailable_paths.append(source.path)
            continue
        source_entries, origins = list_entries(project, source), store.get_origins(source) if store else {}
        inaccessible_prefixes = tuple(f"{path}/" for path, entry in source_entries.items() if entry.problem)
        has_date_order_changed = source.signature not in ("", settings.date_order)
        for path, entry in source_entries.items():
            if path not in origins:
                pending.new += not entry.problem
                pending.records_with_new_files.update(() if entry.problem else [entry.record_id])
            elif not entry.problem:
                pending.changed += (
                    has_date_order_changed or origins[path].signature.removeprefix("failed ") != entry.signature
                )
                pending.pages += len(outdated_pages.pop(origins[path].document, ()))
        pending.deleted += sum(
            path not in source_entries and not path.startswith(inaccessible_prefixes) for path in origins
        )
    pending.tables = sum(has_table_changed(project, source) for source in store.get_sources("table")) if store else 0
    return pending


def remove_source(project: Project, path: Path) -> int:
    """Unregister a `path` given to `ocr` or `import`, and return the number of documents removed with it."""
    with project.lock_for_writing():
        store = SourceStore(project)
        source_paths = _resolve_source_path(project, path), path.parent.resolve() / path.name
        registered_sources = [
            source for source in store.get_sources("files") + store.get_sources("table") if source.path in source_paths
        ]
        if not registered_sources:
            raise InputError(f"{path} was never given to `clinie ocr` or `clinie import`. Specify the original path.")
        return sum(map(store.remove_source, registered_sources))


def _get_file_sources(project: Project) -> list[DocumentSource]:
    registered_sources = SourceStore(project).get_sources("files") if project.has_private_store else []
    if project.documents_directory.is_dir() and all(
        source.path != project.documents_directory for source in registered_sources
    ):
        return [DocumentSource(0, "files", project.documents_directory, "{}", ""), *registered_sources]
    return registered_sources


def _resolve_source_path(project: Project, path: Path) -> Path:
    """Make `path` absolute. Symlinks are resolved, except in documents/, where the location determines the record."""
    normalized_path = Path(os.path.normpath(path.absolute()))
    return normalized_path if normalized_path.is_relative_to(project.documents_directory) else path.resolve()


def _register_sources(
    project: Project, store: SourceStore, source_paths: list[Path], manifest: Path | None
) -> list[DocumentSource]:
    """Register `source_paths`. A path in a registered directory is read as part of it, to keep its record ids."""
    registered_sources = {source.path: source for source in _get_file_sources(project)}
    all_paths = registered_sources.keys() | set(source_paths)
    root_paths = [
        next((ancestor for ancestor in reversed(source_path.parents) if ancestor in all_paths), source_path)
        for source_path in source_paths
    ]
    sources = []
    for source_path in dict.fromkeys(root_paths):
        options, signature = (
            (registered_sources[source_path].options, registered_sources[source_path].signature)
            if source_path in registered_sources
            else ("{}", "")
        )
        if manifest:
            manifest_path = manifest.resolve()
            is_in_project = manifest_path.is_relative_to(project.root)
            options = msgspec.json.encode(
                FileSourceOptions(str(manifest_path.relative_to(project.root) if is_in_project else manifest_path))
            ).decode()
        sources.append(store.register_source("files", source_path, options, signature))
        if manifest and is_source_available(project, sources[-1]):
            list_entries(project, sources[-1])  # Validate the manifest before the transaction commits.
    selected_paths = {source.path for source in sources}
    for child in registered_sources.values():
        if parent_path := next((ancestor for ancestor in child.path.parents if ancestor in selected_paths), None):
            store.merge_sources(child, next(source for source in sources if source.path == parent_path))
    return sources
