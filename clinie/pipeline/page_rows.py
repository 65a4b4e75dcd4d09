"""Page text as output rows, with the site's record ids and document names."""

from collections.abc import Iterator

from clinie.cleaning.stage import list_stale_records
from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.search.preparation import clean_and_index
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap


def iter_page_rows(project: Project, record: str | None, *, raw: bool) -> Iterator[dict[str, object]]:
    record_id_map = RecordIdMap(project)
    if not record_id_map.records:
        raise MissingPrerequisiteError("Nothing has been read yet", "ocr` or `clinie import")
    study_codes = [record_id_map.get_study_code(record)] if record is not None else list(record_id_map.records)
    if raw and not project.has_private_store:
        raise InputError("This copy of the project has no private/, and so no raw text. Use --stage clean.")
    if raw:
        return _iter_raw_rows(PageStore(project), record_id_map, study_codes)
    if set(study_codes) - set(CleanPageStore(project).get_signatures()):
        raise MissingPrerequisiteError("Some records have not been cleaned yet", "clean")
    # Stale text may contain a name that was added to a mask list after cleaning.
    if project.is_writable and not set(study_codes).isdisjoint(list_stale_records(project)):
        clean_and_index(project, only=set(study_codes))
    return _iter_clean_rows(CleanPageStore(project), record_id_map, study_codes)


def _iter_raw_rows(store: PageStore, record_id_map: RecordIdMap, study_codes: list[str]) -> Iterator[dict[str, object]]:
    for study_code in study_codes:
        for page in store.get_pages(study_code):
            location = {"record_id": record_id_map.get_record_id(study_code), "document": page.name, "page": page.page}
            yield location | {"text": page.text, "date": page.date, "kind": page.kind}


def _iter_clean_rows(
    store: CleanPageStore, record_id_map: RecordIdMap, study_codes: list[str]
) -> Iterator[dict[str, object]]:
    for study_code in study_codes:
        for page in store.read(study_code):
            document = record_id_map.get_document_name(page.document)
            location = {"record_id": record_id_map.get_record_id(study_code), "document": document, "page": page.page}
            yield location | {
                "text": page.text,
                "date": record_id_map.restore_date(study_code, page.date),
                "kind": page.kind,
            }
