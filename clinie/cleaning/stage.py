"""The cleaning stage: de-identifies the raw pages of every stale record."""

from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import chain, islice

from clinie.cleaning.config import CleaningConfig, read_cleaning_config
from clinie.cleaning.records import CleanRecord, RawRecord
from clinie.cleaning.staleness import find_stale_records
from clinie.common.errors import MissingPrerequisiteError
from clinie.common.executors import batch_by_size, map_unordered
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.cleaning_store import CleaningStore
from clinie.storage.database import begin_transaction
from clinie.storage.mask_store import RosterStore
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.records import StudyRecord

_BATCH_CHARACTERS = 300_000


@dataclass
class CleanReport:
    cleaned_count: int = 0
    unchanged_count: int = 0
    removed_count: int = 0
    masked_count: int = 0
    """Number of identifiers replaced in the records that this run cleaned."""
    corrected_count: int = 0


def list_stale_records(project: Project) -> list[str]:
    """Return the study codes that `clean_project` would clean or remove; empty without `private/`."""
    if not project.has_private_store:
        return []
    outdated, deleted_codes = find_stale_records(
        project, PageStore(project).get_records(), read_cleaning_config(project)
    )
    return [record.study_code for record in outdated] + deleted_codes


def clean_project(
    project: Project,
    executor: Executor,
    progress: ProgressReporter = ignore_progress,
    *,
    only: Collection[str] | None = None,
) -> CleanReport:
    """Clean the stale records, or only those whose study code is in `only`. The caller holds the write lock."""
    clean_store = CleanPageStore(project)
    if not project.has_private_store:
        if clean_count := len(clean_store.get_signatures()):
            return CleanReport(unchanged_count=clean_count)
        raise MissingPrerequisiteError("Nothing has been read yet", "ocr` or `clinie import")
    config = read_cleaning_config(project)
    records = PageStore(project).get_records()
    placeholder_store = CleaningStore(project)
    outdated, deleted_codes = find_stale_records(project, records, config)
    placeholder_store.begin_run((record.study_code for record in outdated), set(config.label_words))
    for study_code in deleted_codes:
        clean_store.remove(study_code)
        placeholder_store.remove(study_code)
    unchanged_count = len(records) - len(outdated)
    outdated = [record for record in outdated if only is None or record.study_code in only]
    report = CleanReport(len(outdated), unchanged_count, len(deleted_codes))
    fingerprint = config.compute_fingerprint()

    def clean_and_save() -> Iterator[CleanRecord]:
        for batch in clean_records(executor, config, iter_raw_records(project, outdated)):
            with begin_transaction(project.store):
                for record in batch:
                    clean_store.write(record.study_code, record.pages)
                    placeholder_store.save(record.study_code, fingerprint, record.changes)
            yield from batch

    for record in progress(clean_and_save(), "Cleaning", len(outdated)):
        report.masked_count += record.masked_count
        report.corrected_count += record.corrected_count
    return report


def iter_raw_records(project: Project, records: Iterable[StudyRecord]) -> Iterator[RawRecord]:
    page_store, roster_store, placeholder_store = PageStore(project), RosterStore(project), CleaningStore(project)
    for record in records:
        yield RawRecord(
            record,
            page_store.get_pages(record.study_code),
            roster_store.get_entries(record.study_code),
            placeholder_store.get_placeholders(record.study_code),
        )


def clean_records(
    executor: Executor, config: CleaningConfig, records: Iterable[RawRecord]
) -> Iterator[list[CleanRecord]]:
    """Return batches of cleaned records, in any order."""
    jobs = ((config, batch) for batch in batch_by_size(records, _estimate_size, _BATCH_CHARACTERS))
    first_jobs = list(islice(jobs, 2))
    if len(first_jobs) < 2:  # Starting a worker would take longer than the work.
        return map(_clean_batch, first_jobs)
    return map_unordered(executor, _clean_batch, chain(first_jobs, jobs))


def _estimate_size(record: RawRecord) -> int:
    return sum(len(page.text) + 200 for page in record.pages)


def _clean_batch(job: tuple[CleaningConfig, list[RawRecord]]) -> list[CleanRecord]:
    from clinie.cleaning.cleaner import get_cleaner  # Lazy import: keeps `clinie status` fast.

    config, records = job
    return list(map(get_cleaner(config).clean, records))
