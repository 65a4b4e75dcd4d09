"""Run every stale stage in order (`clinie run`)."""

from collections.abc import Iterator

from clinie.cleaning.stage import CleanReport
from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.learning.retraining import train_pending_labels
from clinie.learning.training import TrainingReport
from clinie.reading.sources import refresh_sources
from clinie.reading.stage import ReadingReport
from clinie.reading.table_import import TableImportReport
from clinie.search.preparation import clean_and_index
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap

StageReport = TableImportReport | ReadingReport | CleanReport | TrainingReport


def run_stages(
    project: Project, jobs: int | None = None, progress: ProgressReporter = ignore_progress
) -> Iterator[StageReport]:
    """Yield each stage's report as the stage completes."""
    with project.lock_for_writing():
        was_cleaned = bool(CleanPageStore(project).get_signatures())
        if project.has_private_store or not was_cleaned:
            file_report, import_reports = refresh_sources(project, jobs, progress)
            yield from import_reports
            yield file_report
        if not (was_cleaned or RecordIdMap(project).records):
            raise InputError(
                f"No documents. Copy the charts into {project.documents_directory}, one directory per patient."
            )
        yield clean_and_index(project, jobs, progress)
        yield from train_pending_labels(project, jobs, progress)
