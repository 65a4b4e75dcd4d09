"""The record registry, stored in `private/`: record ids, study codes and date offsets."""

import hashlib
import secrets
from collections.abc import Callable
from typing import NamedTuple

from clinie.storage.project import Project

_SCHEMA = """
CREATE TABLE IF NOT EXISTS records (
    code TEXT PRIMARY KEY,
    record_id TEXT NOT NULL UNIQUE,
    date_offset INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,  -- incremented whenever the record's documents change
    cleaned_revision INTEGER NOT NULL DEFAULT 0
);
"""
_FORGOTTEN_SCHEMA = "CREATE TABLE IF NOT EXISTS forgotten (salt BLOB NOT NULL, digest BLOB PRIMARY KEY)"
_STUDY_CODE_ALPHABET = "23456789BCDFGHJKMNPQRSTVWXZ"
_DATE_SHIFT_DAYS = range(366, 3651)


class StudyRecord(NamedTuple):
    study_code: str
    record_id: str
    date_offset: int
    """Days added to the record's real dates to give those in the clean text."""


class RecordRegistry:
    """Every record ever read. A record keeps its study code when its documents are removed, so its labels persist."""

    def __init__(self, project: Project) -> None:
        self._db = project.store
        self._db.execute(_SCHEMA)
        self._db.execute(_FORGOTTEN_SCHEMA)

    def register(self, record_id: str) -> StudyRecord:
        """Return the record for `record_id`, creating it with a random study code and date offset if it is new."""
        while (record := self.find(record_id)) is None:
            study_code = "S" + "".join(secrets.choice(_STUDY_CODE_ALPHABET) for _ in range(7))
            offset = -secrets.choice(_DATE_SHIFT_DAYS)
            self._db.execute(
                "INSERT OR IGNORE INTO records (code, record_id, date_offset) VALUES (?, ?, ?)",
                (study_code, record_id, offset),
            )
        return record

    def find(self, record_id: str) -> StudyRecord | None:
        query = "SELECT code, record_id, date_offset FROM records WHERE record_id = ?"
        row = self._db.execute(query, (record_id,)).fetchone()
        return row and StudyRecord(*row)

    def get_records_by_study_code(self) -> dict[str, StudyRecord]:
        return {
            row[0]: StudyRecord(*row) for row in self._db.execute("SELECT code, record_id, date_offset FROM records")
        }

    def find_changed_records(self) -> list[str]:
        """Return the study codes of the records whose documents changed since they were cleaned."""
        return [
            study_code
            for (study_code,) in self._db.execute("SELECT code FROM records WHERE revision != cleaned_revision")
        ]

    def mark_changed(self, study_code: str) -> None:
        self._db.execute("UPDATE records SET revision = revision + 1 WHERE code = ?", (study_code,))

    def mark_cleaned(self, study_code: str) -> None:
        self._db.execute("UPDATE records SET cleaned_revision = revision WHERE code = ?", (study_code,))

    def forget(self, record: StudyRecord) -> None:
        """Delete `record` and all rows that reference it. Keep only a salted hash of its id, to recognize it later."""
        (salt,) = self._db.execute("SELECT salt FROM forgotten").fetchone() or (secrets.token_bytes(16),)
        self._db.execute(
            "INSERT OR IGNORE INTO forgotten VALUES (?, ?)", (salt, _hash_record_id(record.record_id, salt))
        )
        self._db.execute("DELETE FROM records WHERE code = ?", (record.study_code,))

    def build_forgotten_predicate(self) -> Callable[[str], bool]:
        """Return a predicate that tests whether a record id belongs to a forgotten record."""
        salts: dict[bytes, bytes] = dict(self._db.execute("SELECT digest, salt FROM forgotten"))
        salt = next(iter(salts.values()), b"")
        return lambda record_id: bool(salts) and _hash_record_id(record_id, salt) in salts


def _hash_record_id(record_id: str, salt: bytes) -> bytes:
    return hashlib.blake2b(record_id.encode(errors="replace"), salt=salt).digest()
