"""De-identified pages: one JSON Lines file per record, named by its study code."""

import os
from collections.abc import Iterable

import msgspec

from clinie.common.errors import InputError
from clinie.storage.atomic import write_atomically
from clinie.storage.pages import CleanPage
from clinie.storage.project import Project

_SUFFIX = ".jsonl"
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(CleanPage)


class CleanPageStore:
    def __init__(self, project: Project) -> None:
        self._directory = project.clean_directory

    def get_signatures(self) -> dict[str, str]:
        """Return the signature (size and mtime) of each record's file, by study code."""
        if not self._directory.is_dir():
            return {}
        with os.scandir(self._directory) as entries:
            files = ((entry.name, entry.stat()) for entry in entries if entry.name.endswith(_SUFFIX))
            return {name.removesuffix(_SUFFIX): f"{stat.st_size}:{stat.st_mtime_ns}" for name, stat in files}

    def read(self, study_code: str) -> list[CleanPage]:
        path = self._directory / f"{study_code}{_SUFFIX}"
        try:
            return _DECODER.decode_lines(path.read_bytes())
        except msgspec.DecodeError, UnicodeDecodeError:
            raise InputError(f"{path} is damaged. Delete it and run `clinie clean`, or restore it.") from None

    def write(self, study_code: str, pages: Iterable[CleanPage]) -> None:
        write_atomically(self._directory / f"{study_code}{_SUFFIX}", _ENCODER.encode_lines(pages), durable=False)

    def remove(self, study_code: str) -> None:
        (self._directory / f"{study_code}{_SUFFIX}").unlink(missing_ok=True)
