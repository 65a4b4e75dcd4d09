"""Clean the raw pages and update the search index."""

from collections.abc import Collection

from clinie.cleaning.stage import CleanReport, clean_project
from clinie.common.executors import open_executor
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.search.index_builder import update_index
from clinie.storage.project import Project
from clinie.terminology.catalog import ConceptCatalog


def clean_and_index(
    project: Project,
    jobs: int | None = None,
    progress: ProgressReporter = ignore_progress,
    *,
    only: Collection[str] | None = None,
) -> CleanReport:
    """Clean stale records and update the index. If `only` is given, other study codes stay stale."""
    with project.lock_for_writing(), open_executor(jobs) as executor:
        report = clean_project(project, executor, progress, only=only)
        update_index(project, executor, progress)
        ConceptCatalog(project).close()  # Compile the catalog now to keep it out of the first query's latency.
    return report
