"""The input and output types of a cleaning worker."""

from typing import NamedTuple

from clinie.storage.cleaning_store import CleaningChanges, Placeholder
from clinie.storage.mask_store import RosterEntry
from clinie.storage.pages import CleanPage, RawPage
from clinie.storage.records import StudyRecord


class RawRecord(NamedTuple):
    record: StudyRecord
    pages: list[RawPage]
    roster: list[RosterEntry]
    placeholders: list[Placeholder]
    """Placeholders from a previous run, which keep their numbers."""


class CleanRecord(NamedTuple):
    study_code: str
    pages: list[CleanPage]
    changes: CleaningChanges
    masked_count: int
    corrected_count: int
