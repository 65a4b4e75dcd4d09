"""Mapping from de-identified values to the original record ids, file names and dates; a no-op without `private/`."""

import datetime
from functools import cache

from clinie.common.errors import InputError
from clinie.common.messages import format_suggestion
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.records import StudyRecord


class RecordIdMap:
    def __init__(self, project: Project) -> None:
        self._page_store = PageStore(project) if project.has_private_store else None
        if self._page_store:
            records = self._page_store.get_records()
        else:
            records = [
                StudyRecord(study_code, study_code, 0)
                for study_code in sorted(CleanPageStore(project).get_signatures())
            ]
        self.records = {record.study_code: record for record in records}
        """The project's records by study code, sorted by record id."""
        self._study_codes = {record.record_id: record.study_code for record in records}
        self.get_document_name = cache(self._lookup_document_name)

    def get_record_id(self, study_code: str) -> str:
        return self.records[study_code].record_id if study_code in self.records else study_code

    def _lookup_document_name(self, document: str) -> str:
        return (self._page_store and self._page_store.get_document_name(document)) or document

    def restore_date(self, study_code: str, shifted_date: datetime.date | None) -> datetime.date | None:
        if shifted_date is None or study_code not in self.records:
            return shifted_date
        return shifted_date - datetime.timedelta(self.records[study_code].date_offset)

    def find_study_code(self, identifier: str) -> str | None:
        """Return the study code for `identifier`, which is a record id or a study code; None if it is unknown."""
        return self._study_codes.get(identifier) or (identifier if identifier in self.records else None)

    def get_study_code(self, identifier: str) -> str:
        if study_code := self.find_study_code(identifier):
            return study_code
        zero_padded_matches = [
            record_id for record_id in self._study_codes if record_id.lstrip("0") == identifier.lstrip("0")
        ]
        suggestion = (
            f' Did you mean "{zero_padded_matches[0]}"?'
            if zero_padded_matches
            else format_suggestion(identifier, self._study_codes)
        )
        raise InputError(f'There is no record "{identifier}".{suggestion} `clinie show` lists them.')
