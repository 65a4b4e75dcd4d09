"""Finds the records that must be cleaned again."""

from functools import cache

from clinie.cleaning.config import CleaningConfig
from clinie.cleaning.dictionary import load_dictionary
from clinie.cleaning.spelling.ocr_confusions import OcrConfusionIndex
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.cleaning_store import CleaningStore
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry, StudyRecord


def find_stale_records(
    project: Project, records: list[StudyRecord], config: CleaningConfig
) -> tuple[list[StudyRecord], list[str]]:
    """Return the records to clean, and the study codes of records that no longer have documents."""
    store, fingerprint = CleaningStore(project), config.compute_fingerprint()
    fingerprints, file_stamps = store.get_fingerprints(), CleanPageStore(project).get_signatures()
    changed = set(RecordRegistry(project).find_changed_records()) | _find_affected_by_labels(store, config)
    nonempty_codes = {
        study_code for study_code, stamp in file_stamps.items() if not stamp.startswith("0:")
    }  # Power loss can empty a file.
    current = {
        study_code
        for study_code, stored_fingerprint in fingerprints.items()
        if stored_fingerprint == fingerprint and study_code in nonempty_codes
    } - changed
    deleted_codes = {*fingerprints, *file_stamps} - {record.study_code for record in records}
    return [record for record in records if record.study_code not in current], sorted(deleted_codes)


def _find_affected_by_labels(store: CleaningStore, config: CleaningConfig) -> set[str]:
    """Return the study codes of records affected by a change in label words.

    A label word is neither corrected nor guessed to be a name, and its OCR errors are corrected.
    """
    previous_words = store.get_label_words()
    changed_words = {
        word for word in previous_words ^ config.label_words if word not in load_dictionary(config.language)
    }
    if not changed_words:
        return set()
    confusion_index = OcrConfusionIndex(changed_words)
    is_misread_label = cache(lambda word: bool(confusion_index.find_candidates(word)))
    return {
        study_code
        for study_code, (changed, unchanged) in store.iter_unknown_words()
        if not changed_words.isdisjoint(changed.split())
        or not (changed_words & previous_words).isdisjoint(unchanged.split())
        or any(map(is_misread_label, f"{changed} {unchanged}".split()))
    }
