"""The NOTE and NOTE_NLP tables of the OMOP Common Data Model 5.4."""

import csv
import datetime
import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from clinie import __version__
from clinie.common.escaping import escape_formula
from clinie.exports.spreadsheets import write_csv
from clinie.languages import PROFILES, Language
from clinie.query.result_types import AnnotatedNote, NoteAnnotation
from clinie.storage.atomic import replace_atomically

_NOTE_COLUMNS = (
    *("note_id", "person_id", "note_date", "note_datetime", "note_type_concept_id", "note_class_concept_id"),
    *("note_title", "note_text", "encoding_concept_id", "language_concept_id", "provider_id", "visit_occurrence_id"),
    *("visit_detail_id", "note_source_value", "note_event_id", "note_event_field_concept_id"),
)
_NOTE_NLP_COLUMNS = (
    *("note_nlp_id", "note_id", "section_concept_id", "snippet", "offset", "lexical_variant", "note_nlp_concept_id"),
    *("note_nlp_source_concept_id", "nlp_system", "nlp_date", "nlp_datetime", "term_exists", "term_temporal"),
    "term_modifiers",
)
_EHR, _UTF_8, _UNMAPPED = 32817, 32678, 0
MISSING_DATE = datetime.date(1900, 1, 1)
"""Sentinel for undated notes: OMOP requires a date, and this one cannot be mistaken for a real one."""


def write_omop(directory: Path, record_ids: Sequence[str], notes: Iterable[AnnotatedNote], language: Language) -> int:
    """Write the tables to `directory` and return the number of undated notes."""
    are_numeric = all(
        re.fullmatch(r"[1-9][0-9]{0,9}", record_id) and int(record_id) < 2**31 for record_id in record_ids
    )
    person_ids = {
        record_id: int(record_id) if are_numeric else ordinal for ordinal, record_id in enumerate(record_ids, 1)
    }
    mention_ids, undated_count = count(1), 0
    with ExitStack() as exit_stack:
        writers = []
        for name, columns in ("NOTE", _NOTE_COLUMNS), ("NOTE_NLP", _NOTE_NLP_COLUMNS):
            temporary_path = exit_stack.enter_context(replace_atomically(directory / f"{name}.csv"))
            writers.append(
                csv.DictWriter(
                    exit_stack.enter_context(temporary_path.open("w", encoding="utf-8", newline="")), columns
                )
            )
            writers[-1].writeheader()
        for note_id, note in enumerate(notes, 1):
            undated_count += note.date is None
            writers[0].writerow(
                {"note_id": note_id, "person_id": person_ids[note.record_id]} | _build_note_row(note, language)
            )
            for annotation in note.annotations:
                writers[1].writerow(
                    {"note_nlp_id": next(mention_ids), "note_id": note_id} | _build_note_nlp_row(note, annotation)
                )
    write_csv(
        directory / "person_ids.csv",
        [("person_id", "record_id"), *((person_ids[record_id], record_id) for record_id in person_ids)],
    )
    return undated_count


def _build_note_row(note: AnnotatedNote, language: Language) -> dict[str, object]:
    return {
        "note_date": note.date or MISSING_DATE,
        "note_type_concept_id": _EHR,
        "note_class_concept_id": _UNMAPPED,
        "note_title": _truncate_utf8(f"{'' if note.date else '(undated) '}{note.document} p. {note.page}", 250),
        "note_text": note.text,
        "encoding_concept_id": _UTF_8,
        "language_concept_id": PROFILES[language].omop_concept_id,
        "note_source_value": _truncate_utf8(note.document, 50),
    }


def _build_note_nlp_row(note: AnnotatedNote, annotation: NoteAnnotation) -> dict[str, object]:
    modifiers = {
        "status": annotation.status,
        "record": annotation.state,
        "category": annotation.key.category,
        "label": annotation.key.name,
    }
    mention_text = " ".join(note.text[annotation.start : annotation.end].split())
    return {
        "section_concept_id": _UNMAPPED,
        "snippet": _truncate_utf8(annotation.sentence[max(0, annotation.sentence.find(mention_text) - 120) :], 250),
        "offset": annotation.start,
        "lexical_variant": _truncate_utf8(mention_text, 250),
        "note_nlp_concept_id": _UNMAPPED,
        "note_nlp_source_concept_id": _UNMAPPED,
        "nlp_system": f"clinie {__version__}",
        "nlp_date": datetime.date.today(),
        "term_exists": "Y" if annotation.is_affirmed else "N",
        "term_temporal": annotation.status if annotation.status in ("past", "present") else None,
        "term_modifiers": _truncate_utf8(
            ";".join(f"{name}={re.sub('[;=]', ' ', value)}" for name, value in modifiers.items()), 2000
        ),
    }


def _truncate_utf8(text: str, max_bytes: int) -> str:
    """Truncate `text` to `max_bytes`, because some databases measure a varchar in bytes."""
    return str(escape_formula(text)).encode()[:max_bytes].decode(errors="ignore")
