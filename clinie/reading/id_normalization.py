"""Normalization of record ids that differ only in leading zeros, which spreadsheets drop."""

import re
from collections.abc import Callable, Collection
from functools import cache

from clinie.common.errors import InputError
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry

_MAX_ID_LENGTH = 20
_NUMBER = re.compile("[0-9]+")


def build_id_normalizer(
    project: Project, source: str, get_source_ids: Callable[[], Collection[str]], *, is_table: bool = True
) -> Callable[[str], str]:
    """Return a function that maps "7" to "007", or the reverse, if the project has only that form.

    `get_source_ids` returns all record ids in the same source.
    """
    if not project.has_private_store:
        return str
    get_project_ids = cache(lambda: {record.record_id for record in PageStore(project).get_records()})
    is_forgotten, get_cached_source_ids = RecordRegistry(project).build_forgotten_predicate(), cache(get_source_ids)
    has_leading_zeros = cache(
        lambda: any(
            candidate_id.startswith("0") and _NUMBER.fullmatch(candidate_id) for candidate_id in get_cached_source_ids()
        )
    )

    @cache
    def normalize_id(raw_id: str) -> str:
        if not _NUMBER.fullmatch(raw_id) or raw_id in get_project_ids() or is_forgotten(raw_id):
            return raw_id
        digits = raw_id.lstrip("0") or "0"
        # Include forgotten records, or their notes would be reimported under a differently padded id.
        padded_ids = map(digits.zfill, range(len(digits), _MAX_ID_LENGTH + 1))
        matches = [
            candidate_id
            for candidate_id in padded_ids
            if candidate_id in get_project_ids() or is_forgotten(candidate_id)
        ]
        if not matches or (not is_table and any(candidate_id in get_cached_source_ids() for candidate_id in matches)):
            return raw_id
        if (
            len(matches) > 1
            or matches[0] in get_cached_source_ids()
            or (is_table and raw_id == digits and has_leading_zeros())
        ):
            raise InputError(
                f'{source}: "{raw_id}" could be {" or ".join(matches)}, or another patient. '
                "Use the project's form of the id, or an id that differs by more than leading zeros."
            )
        return matches[0]

    return normalize_id
