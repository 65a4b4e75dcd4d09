"""The manifest: a table that maps each file to a record id and an optional date."""

import datetime
from pathlib import Path
from typing import NamedTuple

from clinie.common.errors import InputError
from clinie.reading.id_normalization import build_id_normalizer
from clinie.reading.settings import ReadingSettings
from clinie.storage.project import Project
from clinie.tables import DATE_NAMES, RECORD_ID_NAMES, open_table
from clinie.text.dates import iter_dated_rows

_COLUMNS = {
    "file": ("file_name", "path", "file_path", "document", "bestand", "bestandsnaam"),
    "record_id": RECORD_ID_NAMES,
    "date": DATE_NAMES,
}


class ManifestEntry(NamedTuple):
    record_id: str
    date: datetime.date | None


class FileManifest:
    def __init__(self, project: Project, path: Path) -> None:
        self._path = path
        self._entries: dict[str, ManifestEntry] = {}
        self._matched_directories: dict[str, list[str]] = {}
        """The directory in which each entry's file was first matched."""
        date_order = project.get_settings(ReadingSettings).explicit_date_order
        with open_table(path, _COLUMNS, ("file", "record_id")) as table:
            for row, date in iter_dated_rows(table, "date", date_order, "Set `date_order` in clinie.toml."):
                if not row["file"] or not row["record_id"]:
                    problem = "it needs both a file and a record id. Fill them in, or delete the row."
                    raise table.make_error(row.number, problem)
                file, entry = row["file"].replace("\\", "/").removeprefix("./"), ManifestEntry(row["record_id"], date)
                if self._entries.setdefault(file.casefold(), entry) != entry:
                    raise table.make_error(row.number, f'"{row["file"]}" has conflicting rows. Include its directory.')
        if not self._entries:
            raise InputError(f"{path} has a header but no rows. Add a row for each file.")
        self._normalize_id = build_id_normalizer(
            project, str(path), lambda: {row.record_id for row in self._entries.values()}
        )

    def find_entry(self, path: str) -> ManifestEntry | None:
        """Return the entry for the longest listed suffix of `path`, with or without the file extension."""
        parts = path.casefold().split("/")
        suffixes = ("/".join(parts[start:]) for start in range(len(parts)))
        key = next(
            (key for suffix in suffixes for key in (suffix, suffix.rpartition(".")[0]) if key in self._entries), None
        )
        if key is None:
            return None
        # Scanners reuse file names across batches, so the other file may belong to another patient.
        if self._matched_directories.setdefault(key, parts[:-1]) != parts[:-1]:
            raise InputError(f'{self._path}: "{key}" matches files in several directories. List each by its path.')
        record_id, date = self._entries[key]
        return ManifestEntry(self._normalize_id(record_id), date)
