"""Reads a roster: a table of the names, numbers and addresses that the site already knows."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from clinie.cleaning.word_lists import MAX_VALUE_LENGTH, normalize_words
from clinie.common.errors import InputError
from clinie.storage.database import begin_transaction
from clinie.storage.mask_store import RosterEntry, RosterStore
from clinie.storage.page_store import PageStore
from clinie.storage.project import Project
from clinie.storage.record_id_map import RecordIdMap
from clinie.storage.record_id_resolver import RecordIdResolver
from clinie.storage.records import RecordRegistry
from clinie.tables import RECORD_ID_NAMES, open_table

# A heading has the kind of the first entry that contains one of its words. Other columns (diagnosis) are not masked.
_HEADING_WORDS = {
    "": "drug medication medicine diagnosis label condition test study type sex gender status medicatie diagnose",
    "EMAIL": "email mail",
    "PHONE": "phone telephone tel mobile cell fax telefoon telefoonnummer mobiel",
    "DATE": "dob birthdate date born geboortedatum datum",
    "ADDRESS": "address street postal postcode zip zipcode adres straat",
    "PLACE": "city town birthplace woonplaats geboorteplaats plaats",
    "INSTITUTION": "hospital clinic institution employer school ziekenhuis instelling werkgever",
    "ID": "id identifier mrn number no card hcn ohip ssn sin account licence license bsn nummer nr polisnummer",
    "NAME": "name names surname firstname lastname fullname middlename forename nickname alias first last patient "
    "mother father spouse partner relative kin guardian contact doctor physician psychiatrist clinician staff "
    "naam achternaam voornaam voornamen roepnaam meisjesnaam huisarts behandelaar",
}
_COMMON_HEADINGS = "name", "first_name", "last_name", "surname", "naam", "achternaam", "phone", "address", "dob"
_MISSING_VALUES = frozenset(("", "na", "nan", "none", "null", "unknown", "nvt", "onbekend"))


class RosterReport(NamedTuple):
    value_count: int
    record_count: int
    unread_record_count: int
    """Number of records in the roster that have no documents in the project."""
    ignored_columns: list[str]
    """Headings of the columns that were not imported."""


def import_roster(
    project: Project,
    path: Path,
    *,
    record_column: str | None = None,
    name_columns: Sequence[str] = (),
    encoding: str | None = None,
) -> RosterReport:
    """Replace the project's roster with the table at `path`. A row without a record id applies to every record."""
    identifiers_by_id, ignored_columns = _read_roster(
        path, RecordIdResolver(RecordIdMap(project)), record_column, name_columns, encoding
    )
    with project.lock_for_writing():
        registry = RecordRegistry(project)
        existing_ids = {record.record_id for record in PageStore(project).get_records()}
        store = RosterStore(project)
        with begin_transaction(project.store):
            store.replace(
                {
                    registry.register(record_id).study_code if record_id else None: identifiers
                    for record_id, identifiers in identifiers_by_id.items()
                }
            )
    roster_ids = identifiers_by_id.keys() - {""}
    return RosterReport(
        sum(map(len, identifiers_by_id.values())), len(roster_ids), len(roster_ids - existing_ids), ignored_columns
    )


def _read_roster(
    path: Path,
    record_ids: RecordIdResolver,
    record_column: str | None,
    name_columns: Sequence[str],
    encoding: str | None,
) -> tuple[dict[str, set[RosterEntry]], list[str]]:
    columns = {"record_id": RECORD_ID_NAMES} | dict.fromkeys(_COMMON_HEADINGS, ())
    requested_columns = {f"chosen {heading}": heading for heading in name_columns}
    named_columns = requested_columns | ({"record_id": record_column} if record_column else {})
    identifiers_by_id: dict[str, set[RosterEntry]] = defaultdict(set)
    with open_table(path, columns, column_overrides=named_columns, encoding=encoding) as table:
        kinds = list(map(_classify_heading, table.header))
        for column in requested_columns:
            kinds[table.column_indices[column]] = "NAME"
        record_index = table.column_indices.get("record_id")
        kinds_by_index = {index: kind for index, kind in enumerate(kinds) if kind and index != record_index}
        if not kinds_by_index:
            raise InputError(
                f"{path} has no column of identifiers. Use a heading such as name, phone, address, dob or mrn, "
                "or specify the column of names with --name-column."
            )
        for row in table:
            for index, kind in kinds_by_index.items():
                normalized = "".join(normalize_words(row.cells[index]))
                if len(normalized) > MAX_VALUE_LENGTH:
                    message = (
                        f'"{table.header[index]}" has over {MAX_VALUE_LENGTH} letters. Give each value its own cell.'
                    )
                    raise table.make_error(row.number, f"{message} Nothing was imported.")
                if normalized not in _MISSING_VALUES:
                    identifiers_by_id[record_ids.resolve_record_id(table, row)].add(
                        RosterEntry(kind, " ".join(row.cells[index].split()))
                    )
        ignored_columns = [
            name for index, name in enumerate(table.header) if name and index not in (*kinds_by_index, record_index)
        ]
    if not identifiers_by_id:
        raise InputError(f"{path} has no identifiers below its header. Nothing was imported.")
    return identifiers_by_id, ignored_columns


def _classify_heading(heading: str) -> str:
    spaced = "".join(f" {letter}" if letter.isupper() else letter for letter in heading)  # firstName
    words = {word.rstrip("0123456789") for word in normalize_words(f"{heading} {spaced}")}
    return next((kind for kind, keywords in _HEADING_WORDS.items() if not words.isdisjoint(keywords.split())), "")
