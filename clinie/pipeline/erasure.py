"""Erase a record, such as after withdrawal of consent, from every file that clinie wrote."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from clinie.common.errors import ClinieError, InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.search.index import open_index
from clinie.search.index_builder import sync_index
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.database import begin_transaction
from clinie.storage.label_store import LabelStore
from clinie.storage.model_store import ModelStore
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.records import RecordRegistry, StudyRecord
from clinie.storage.review_store import forget_reviews
from clinie.storage.source_store import SourceStore


class ErasureReport(NamedTuple):
    source_files: list[Path]
    """The user's input files, which clinie never deletes."""
    had_outcome_models: bool


def forget_record(project: Project, record_id: str, progress: ProgressReporter = ignore_progress) -> ErasureReport:
    """Erase `record_id`. Its row in `private/` is deleted last, so an interrupted erasure can be rerun."""
    with project.lock_for_writing():
        record = find_record(project, record_id)
        report = ErasureReport(
            _list_source_files(project, record) if record else [], project.outcome_models_directory.exists()
        )
        if record:
            _remove_from_labels(project, record.study_code)
            forget_reviews(project, record.study_code)
            ModelStore(project).invalidate_local_models()
            _remove_derived_files(project)
            CleanPageStore(project).remove(record.study_code)
        with closing(open_index(project)) as index:
            sync_index(project, index, None, progress)
            index.execute("INSERT INTO stems (stems) VALUES ('optimize')")
            _truncate_wal(index)
        if project.has_private_store:
            with begin_transaction(project.store):
                if record:
                    RecordRegistry(project).forget(record)
                    SourceStore(project).remove_empty_file_sources()
            _truncate_wal(project.store)
    return report


def find_record(project: Project, record_id: str) -> StudyRecord | None:
    """Return the record, or None if already erased. One without documents is still found, as it has labels."""
    if project.has_private_store:
        registry = RecordRegistry(project)
        if record := registry.find(record_id) or registry.get_records_by_study_code().get(record_id):
            return record
        if registry.build_forgotten_predicate()(record_id):
            return None
    record_id_map = RecordIdMap(project)
    if not record_id_map.records:
        raise InputError(f'There is no record "{record_id}": the project has none.')
    return record_id_map.records[record_id_map.get_study_code(record_id)]


def _list_source_files(project: Project, record: StudyRecord) -> list[Path]:
    if not project.has_private_store:
        return []
    documents = {int(page.document[1:]) for page in PageStore(project).get_pages(record.study_code)}
    return sorted({path for document in documents for path in SourceStore(project).get_file_paths(document)})


def _remove_from_labels(project: Project, study_code: str) -> None:
    """Remove `study_code` from the sheets, with any label that only it had, which would disclose information."""
    store = LabelStore(project)
    if not (stored := store.read()).sheets:
        return
    for sheet in stored.sheets:
        sheet.records = [other_code for other_code in sheet.records if other_code != study_code]
        sheet.variants = [
            msgspec.structs.replace(
                spelling,
                positives=[other_code for other_code in spelling.positives if other_code != study_code],
                unknown=[other_code for other_code in spelling.unknown if other_code != study_code],
            )
            for spelling in sheet.variants
            if spelling.positives != [study_code]
        ]
    names = {spelling.label for sheet in stored.sheets for spelling in sheet.variants}
    stored.merge_exclusions = [name for name in stored.merge_exclusions if name in names]
    store.write(stored)


def _remove_derived_files(project: Project) -> None:
    retained_prefixes = (project.index_path.name, project.catalog_path.name)
    derived_paths = [
        *project.reports_directory.glob("*"),
        *(path for path in project.cache_directory.glob("*") if not path.name.startswith(retained_prefixes)),
    ]
    for path in *derived_paths, project.outcome_models_directory, project.scores_path:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _truncate_wal(database: sqlite3.Connection) -> None:
    """Truncate the write-ahead log, which retains the old pages after deleted rows are zeroed."""
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise ClinieError("Another command is reading the project. Stop it, and run this one again to finish.")
