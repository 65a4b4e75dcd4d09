"""Clean one page in memory with the real `Cleaner`."""

from functools import cache
from typing import NamedTuple

from clinie.cleaning.cleaner import RecordCleaner
from clinie.cleaning.config import CleaningConfig
from clinie.cleaning.records import RawRecord
from clinie.cleaning.settings import CleaningSettings
from clinie.storage.cleaning_store import TextEdit, decode_edits
from clinie.storage.pages import RawPage
from clinie.storage.records import StudyRecord

_get_cleaner = cache(RecordCleaner)


class CleanedText(NamedTuple):
    text: str
    edits: list[TextEdit]


def clean_text(text, language="en", *, spelling="weighted", record_id="1", name="note.txt", roster=(), **word_lists):
    cleaner = _get_cleaner(CleaningConfig(language, CleaningSettings(spelling), **word_lists))
    page = RawPage("D1", name, 1, "typed", text)
    record = cleaner.clean(RawRecord(StudyRecord("S1", record_id, 0), [page], list(roster), []))
    return CleanedText(
        record.pages[0].text, [edit for *_, edits in record.changes.edits for edit in decode_edits(edits)]
    )
