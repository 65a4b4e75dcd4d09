"""User-supplied identifier lists, stored in `private/`: the roster and the always-mask and never-mask lists."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from clinie.storage.atomic import write_atomically
from clinie.storage.cleaning_store import CleaningStore
from clinie.storage.database import begin_transaction
from clinie.storage.file_io import read_text
from clinie.storage.project import Project

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS roster (
        code TEXT REFERENCES records ON DELETE CASCADE,  -- null: applies to every record (staff names)
        kind TEXT NOT NULL,
        value TEXT NOT NULL
    )""",
    "CREATE INDEX IF NOT EXISTS roster_by_record ON roster (code)",
)
MaskListName = Literal["always", "never"]
MASK_LIST_NAMES: tuple[MaskListName, ...] = "always", "never"


class RosterEntry(NamedTuple):
    """A known identifier value."""

    kind: str
    value: str


class RosterStore:
    def __init__(self, project: Project) -> None:
        self._db = project.store
        self._cleaning_store = CleaningStore(project)
        for statement in _SCHEMA:
            self._db.execute(statement)

    def get_entries(self, study_code: str | None) -> list[RosterEntry]:
        query = "SELECT kind, value FROM roster WHERE code IS ? ORDER BY kind, value"
        return [RosterEntry(*row) for row in self._db.execute(query, (study_code,))]

    def get_all_entries(self) -> dict[str | None, set[RosterEntry]]:
        roster: dict[str | None, set[RosterEntry]] = {}
        for study_code, kind, value in self._db.execute("SELECT code, kind, value FROM roster"):
            roster.setdefault(study_code, set()).add(RosterEntry(kind, value))
        return roster

    def replace(self, roster: Mapping[str | None, set[RosterEntry]]) -> None:
        """Store `roster`, and mark the records whose entries changed as stale."""
        with begin_transaction(self._db):
            previous_roster = self.get_all_entries()
            self._cleaning_store.mark_stale(
                study_code
                for study_code in {*previous_roster, *roster}
                if study_code and previous_roster.get(study_code) != roster.get(study_code)
            )
            self._db.execute("DELETE FROM roster")
            rows = ((study_code, *entry) for study_code, entries in roster.items() for entry in entries)
            self._db.executemany("INSERT INTO roster VALUES (?, ?, ?)", rows)


class MaskListStore:
    """Two user-editable text files with one word or phrase per line."""

    def __init__(self, project: Project) -> None:
        self._paths = {name: project.private_directory / f"{name}_mask.txt" for name in MASK_LIST_NAMES}

    def read(self, name: MaskListName) -> list[str]:
        return [" ".join(line.split()) for line in read_text(self._paths[name]).splitlines() if line.strip()]

    def write(self, name: MaskListName, terms: Iterable[str]) -> None:
        self._paths[name].parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(self._paths[name], "".join(f"{term}\n" for term in terms).encode())
