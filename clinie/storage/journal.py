"""An append-only JSON Lines file that supports concurrent writer processes."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from clinie.common.errors import InputError
from clinie.storage.atomic import write_atomically


class Journal[T]:
    def __init__(self, path: Path, entry_type: type[T], lock_path: Path, directory_mode: int = 0o777) -> None:
        self._directory_mode = directory_mode
        self.path, self._decoder, self._lock_path = path, msgspec.json.Decoder(entry_type), lock_path

    def read(self) -> list[T]:
        content = self.path.read_bytes() if self.path.exists() else b""
        lines, entries = content.split(b"\n"), []
        for line_number, line in enumerate(lines, 1):
            try:
                entries += [self._decoder.decode(line)] if line.strip() else []
            except msgspec.DecodeError, UnicodeDecodeError:
                # An unterminated last line was truncated by a crash, and its write was never acknowledged.
                if line_number < len(lines):
                    raise InputError(
                        f"{self.path}, line {line_number} is damaged. Correct or delete that line."
                    ) from None
        return entries

    def append(self, entry: T) -> None:
        """Append `entry` and fsync the file."""
        with self._get_lock():
            if self._has_partial_line():
                self._write_entries(self.read())
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode(entry) + b"\n")
                file.flush()
                os.fsync(file.fileno())

    def rewrite(self, transform: Callable[[T], T | None]) -> None:
        """Apply `transform` to every entry, dropping those that map to `None`. Use only to erase data."""
        if self.path.exists():
            with self._get_lock():
                self._write_entries([entry for entry in map(transform, self.read()) if entry is not None])

    def _write_entries(self, entries: list[T]) -> None:
        write_atomically(self.path, msgspec.json.Encoder().encode_lines(entries))

    def _has_partial_line(self) -> bool:
        if not (self.path.exists() and self.path.stat().st_size):
            return False
        with self.path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"

    def _get_lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        self.path.parent.mkdir(mode=self._directory_mode, exist_ok=True)
        return FileLock(self._lock_path)
