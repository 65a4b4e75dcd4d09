"""Mask a term immediately in the records that contain it. Other records stay stale until the next cleaning."""

from collections.abc import Sequence

from clinie.cleaning.mask_lists import add_terms
from clinie.search.index import RECORD_SHIFT
from clinie.search.preparation import clean_and_index
from clinie.search.searcher import Searcher, open_searcher
from clinie.storage.project import Project


def mask_terms(project: Project, terms: Sequence[str]) -> int:
    """Add `terms` to the always-mask list and return the number of records cleaned again."""
    with project.lock_for_writing():
        add_terms(project, "always", terms)
        with open_searcher(project) as searcher:
            study_codes = {study_code for term in terms for study_code in find_records_containing(searcher, term)}
        return clean_and_index(project, only=study_codes).cleaned_count if study_codes else 0


def find_records_containing(searcher: Searcher, text: str) -> set[str]:
    """Return the study codes of the records that contain every word of `text`, in any sentences."""
    record_sets = [
        {sentence_id >> RECORD_SHIFT for sentence_id in searcher.index.find_sentences([[stem]])}
        for stem in searcher.stems.stem_text(text)
    ]
    return {
        searcher.index.records[record].study_code for record in (set.intersection(*record_sets) if record_sets else ())
    }
