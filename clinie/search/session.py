"""Open the search index after checking that the clean text is complete."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from clinie.common.errors import MissingPrerequisiteError
from clinie.common.executors import open_executor
from clinie.common.messages import format_count, format_truncated_list
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.reading.sources import PendingChanges, find_pending_changes
from clinie.search.index import SentenceIndex, open_index
from clinie.search.index_builder import is_index_current, sync_index
from clinie.search.searcher import Searcher
from clinie.storage.project import Project, ProjectLockedError
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.records import RecordRegistry
from clinie.terminology.catalog import ConceptCatalog


def check_unread_files(project: Project) -> PendingChanges:
    """Return the unread files. Raise if an existing record has a new file, which could cause a false negative."""
    if not project.has_private_store:
        return PendingChanges()
    unread_files = find_pending_changes(project)
    if unread_files.records_with_new_files and (
        existing_records := sorted(filter(RecordIdMap(project).find_study_code, unread_files.records_with_new_files))
    ):
        with suppress(ProjectLockedError), project.lock_for_reading():
            raise MissingPrerequisiteError(f"There are new files for {format_truncated_list(existing_records)}", "run")
    return unread_files


@contextmanager
def open_search_session(project: Project, progress: ProgressReporter = ignore_progress) -> Iterator[Searcher]:
    """Yield a `Searcher`. Raise if pages await cleaning, which would cause false negatives."""
    with closing(open_index(project)) as database:
        pending_records = RecordRegistry(project).find_changed_records() if project.has_private_store else []
        if pending_records or not is_index_current(project, database):
            # While another command writes, the index still holds the last consistent state.
            with suppress(ProjectLockedError), project.lock_for_reading():
                if pending_records:
                    raise MissingPrerequisiteError(
                        f"{format_count(len(pending_records), 'record')} changed since the last cleaning", "clean"
                    )
                with open_executor() as executor:
                    sync_index(project, database, executor, progress)
        index = SentenceIndex(database)
        if not index.records:
            has_pages = project.has_private_store and bool(RecordRegistry(project).find_changed_records())
            raise MissingPrerequisiteError(
                "There is no clean text yet", "clean" if has_pages else "ocr` or `clinie import"
            )
        with closing(Searcher(index, ConceptCatalog(project))) as searcher:
            yield searcher
