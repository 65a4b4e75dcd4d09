"""Per-record cleaning state, stored in `private/`: placeholders, edits and the cleaning fingerprint."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, override

import msgspec

from clinie.storage.database import begin_transaction
from clinie.storage.project import Project
from clinie.storage.records import RecordRegistry

_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS cleanings (
        code TEXT PRIMARY KEY REFERENCES records ON DELETE CASCADE,
        recipe TEXT NOT NULL  -- empty when the record must be cleaned again
    ) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS keys (
        code TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
        kind TEXT NOT NULL,
        number INTEGER NOT NULL,
        value TEXT NOT NULL,  -- empty once the value no longer occurs, so that the number is not reused
        PRIMARY KEY (code, kind, number)
    ) WITHOUT ROWID""",
    """CREATE TABLE IF NOT EXISTS edits (
        code TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
        document TEXT NOT NULL,
        page INTEGER NOT NULL,
        edits BLOB NOT NULL,
        PRIMARY KEY (code, document, page)
    )""",
    """CREATE TABLE IF NOT EXISTS doubts (
        code TEXT PRIMARY KEY REFERENCES records ON DELETE CASCADE,
        changed TEXT NOT NULL,
        kept TEXT NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS masked_words (
        code TEXT NOT NULL REFERENCES records ON DELETE CASCADE,
        word TEXT NOT NULL,
        PRIMARY KEY (code, word)
    ) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS masked_words_by_word ON masked_words (word)",
    "CREATE TABLE IF NOT EXISTS label_words (word TEXT PRIMARY KEY) WITHOUT ROWID",
)
SPELLING_EDIT_KIND = "SPELLING"
"""The `kind` of a spelling correction. Every other kind is an identifier type."""


class Placeholder(NamedTuple):
    kind: str
    number: int
    value: str

    @override
    def __str__(self) -> str:
        return f"[{self.kind}-{self.number}]"


class TextEdit(NamedTuple):
    """The replacement of `before`, at offset `start` in the raw page, by `after`."""

    start: int
    before: str
    after: str
    kind: str


class UnknownWords(NamedTuple):
    """A record's out-of-vocabulary words, lowercased and space-separated. A new label may make them known."""

    changed: str
    kept: str


EncodedPageEdits = tuple[str, int, bytes]
"""A page's document id, page number and encoded edits."""


class CleaningChanges(NamedTuple):
    """The changes that cleaning made to one record."""

    placeholders: list[Placeholder]
    edits: list[EncodedPageEdits]
    masked_words: set[str]
    unknown_words: UnknownWords


encode_edits = msgspec.json.Encoder().encode
decode_edits = msgspec.json.Decoder(list[TextEdit]).decode


class CleaningStore:
    def __init__(self, project: Project) -> None:
        self._db = project.store
        self._registry = RecordRegistry(project)
        for statement in _SCHEMA:
            self._db.execute(statement)

    def get_placeholders(self, study_code: str) -> list[Placeholder]:
        return [
            Placeholder(*row)
            for row in self._db.execute("SELECT kind, number, value FROM keys WHERE code = ?", (study_code,))
        ]

    def iter_placeholders(self) -> Iterator[tuple[str, Placeholder]]:
        """Yield `(study_code, placeholder)` for every placeholder in use."""
        for study_code, *placeholder in self._db.execute(
            "SELECT code, kind, number, value FROM keys WHERE value != ''"
        ):
            yield study_code, Placeholder(*placeholder)

    def get_edits(self, study_code: str, document: str, page: int) -> list[TextEdit]:
        query = "SELECT edits FROM edits WHERE code = ? AND document = ? AND page = ?"
        row = self._db.execute(query, (study_code, document, page)).fetchone()
        return decode_edits(row[0]) if row else []

    def find_records_masking(self, words: Iterable[str]) -> set[str]:
        query = "SELECT code FROM masked_words WHERE word = ?"
        return {study_code for word in words for (study_code,) in self._db.execute(query, (word,))}

    def iter_unknown_words(self) -> Iterator[tuple[str, UnknownWords]]:
        for study_code, changed, kept in self._db.execute("SELECT code, changed, kept FROM doubts"):
            yield study_code, UnknownWords(changed, kept)

    def get_fingerprints(self) -> dict[str, str]:
        """Return the fingerprint of the settings and lists that each record was cleaned with, by study code."""
        return dict(self._db.execute("SELECT code, recipe FROM cleanings"))

    def get_label_words(self) -> set[str]:
        return {word for (word,) in self._db.execute("SELECT word FROM label_words")}

    def mark_stale(self, study_codes: Iterable[str]) -> None:
        self._db.executemany(
            "UPDATE cleanings SET recipe = '' WHERE code = ?", ((study_code,) for study_code in study_codes)
        )

    def begin_run(self, stale_study_codes: Iterable[str], label_words: set[str]) -> None:
        """Persist which records are stale before a run, so that they remain stale if the run is killed."""
        with begin_transaction(self._db):
            self.mark_stale(stale_study_codes)
            if label_words != self.get_label_words():
                self._db.execute("DELETE FROM label_words")
                self._db.executemany("INSERT INTO label_words VALUES (?)", ((word,) for word in label_words))

    def save(self, study_code: str, fingerprint: str, changes: CleaningChanges) -> None:
        placeholders, edits, masked_words, unknown_words = changes
        with begin_transaction(self._db):
            self.remove(study_code)
            self._db.execute("INSERT INTO cleanings VALUES (?, ?)", (study_code, fingerprint))
            self._db.execute("INSERT INTO doubts VALUES (?, ?, ?)", (study_code, *unknown_words))
            self._db.executemany(
                "INSERT INTO keys VALUES (?, ?, ?, ?)", ((study_code, *placeholder) for placeholder in placeholders)
            )
            self._db.executemany("INSERT INTO edits VALUES (?, ?, ?, ?)", ((study_code, *page) for page in edits))
            self._db.executemany(
                "INSERT INTO masked_words VALUES (?, ?)", ((study_code, word) for word in masked_words)
            )

    def remove(self, study_code: str) -> None:
        with begin_transaction(self._db):
            for table in "cleanings", "keys", "edits", "masked_words", "doubts":
                self._db.execute(f"DELETE FROM {table} WHERE code = ?", (study_code,))
            self._registry.mark_cleaned(study_code)
