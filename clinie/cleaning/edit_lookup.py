"""Looks up the edits and placeholders that cleaning stored in `private/`."""

from collections.abc import Iterable

from clinie.cleaning.placeholders import extract_distinctive_words
from clinie.storage.cleaning_store import CleaningStore, TextEdit
from clinie.storage.mask_store import MaskListStore, RosterEntry, RosterStore
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry
from clinie.text.words import PLACEHOLDER_PATTERN


def count_masking_records(project: Project, term: str) -> int:
    """Return the number of records in which `term`, or one of its words, was masked as an identifier."""
    return (
        len(CleaningStore(project).find_records_masking(extract_distinctive_words(term)))
        if project.has_private_store
        else 0
    )


def get_raw_span(project: Project, study_code: str, document: str, page: int, start: int, end: int) -> tuple[int, int]:
    """Map the offsets `start:end` of a clean page to offsets in the raw page."""
    edits = CleaningStore(project).get_edits(study_code, document, page) if project.has_private_store else []
    return map_span_to_raw(edits, start, end)


def map_span_to_raw(edits: Iterable[TextEdit], start: int, end: int) -> tuple[int, int]:
    """Map `start:end` to raw offsets. A boundary inside an edit extends to all the text that it replaced."""
    raw_start, raw_end, length_delta = start, end, 0
    for edit in edits:
        edit_start = edit.start + length_delta
        if edit_start >= end:
            break
        edit_end, raw_edit_end = edit_start + len(edit.after), edit.start + len(edit.before)
        length_delta = edit_end - raw_edit_end
        if edit_start <= start:
            raw_start = edit.start if start < edit_end else start - length_delta
        raw_end = max(end - length_delta, raw_edit_end)
    return raw_start, raw_end


def restore_placeholders(project: Project, study_code: str, text: str) -> str:
    """Replace the record's placeholders in `text` with their values. Unknown placeholders are unchanged."""
    values = (
        {
            str(placeholder): placeholder.value
            for placeholder in CleaningStore(project).get_placeholders(study_code)
            if placeholder.value
        }
        if project.has_private_store
        else {}
    )
    return PLACEHOLDER_PATTERN.sub(lambda placeholder: values.get(placeholder[0], placeholder[0]), text)


def collect_known_identifiers(project: Project) -> set[RosterEntry]:
    """Return every masked value, record id, roster entry and always-mask term."""
    if not project.has_private_store:
        return set()
    return {
        *(
            RosterEntry(placeholder.kind, placeholder.value)
            for _, placeholder in CleaningStore(project).iter_placeholders()
        ),
        *(
            RosterEntry("ID", record.record_id)
            for record in RecordRegistry(project).get_records_by_study_code().values()
        ),
        *(entry for entries in RosterStore(project).get_all_entries().values() for entry in entries),
        *(RosterEntry("LISTED", term) for term in MaskListStore(project).read("always")),
    }
