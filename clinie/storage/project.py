"""The project directory: discovery, creation and the write lock."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from clinie.common.errors import ClinieError, InputError, MissingPrerequisiteError
from clinie.common.messages import format_suggestion
from clinie.languages import Language
from clinie.storage.atomic import TEMPORARY_SUFFIX, write_atomically
from clinie.storage.database import check_store_version, open_store
from clinie.storage.settings import SettingsSection, parse_section, read_settings, render_settings

if TYPE_CHECKING:
    from filelock import BaseFileLock

SETTINGS_FILE = "clinie.toml"


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.settings_path = self.root / SETTINGS_FILE
        if not self.settings_path.is_file():
            raise InputError(f"{root} is not a clinie project: it has no {SETTINGS_FILE}. Make one with `clinie init`.")
        self._settings = read_settings(self.settings_path)
        self.language: Language = self._settings["language"]
        self.documents_directory = self.root / "documents"
        self.private_directory = self.root / "private"
        self.scratch_directory = self.private_directory / "scratch"
        self.supplement_directory = self.private_directory / "supplement"
        self.clean_directory = self.root / "clean"
        self.labels_directory = self.root / "labels"
        self.lexicons_directory = self.root / "lexicons"
        self.models_directory = self.root / "models"
        self.outcome_models_directory = self.models_directory / "outcomes"
        self.reports_directory = self.root / "reports"
        self.cache_directory = self.root / "cache"
        self.index_path = self.cache_directory / "index.sqlite"
        self.catalog_path = self.cache_directory / "concepts.sqlite"
        self.vectors_path = self.cache_directory / "phrase_vectors.npz"
        self.checkpoints_directory = self.cache_directory / "checkpoints"
        self.aliases_path = self.lexicons_directory / "aliases.tsv"
        self.imported_concepts_directory = self.lexicons_directory / "concepts"
        self._store_path = self.private_directory / "store.sqlite"
        if self.has_private_store:
            check_store_version(self._store_path)

    @classmethod
    def find(cls, root: Path | None = None) -> Self:
        """Return the project at `root`, or else the nearest one in the working directory or its ancestors."""
        if root is not None:
            return cls(root)
        working_directory = Path.cwd()
        for directory in working_directory, *working_directory.parents:
            if (directory / SETTINGS_FILE).is_file():
                return cls(directory)
        raise MissingPrerequisiteError(
            "There is no project in this directory or its parents, and no --project DIR", "init DIR"
        )

    @classmethod
    def create(cls, root: Path, language: Language, sections: Iterable[type[SettingsSection]]) -> Self:
        if (root / SETTINGS_FILE).exists():
            raise InputError(f"{root} is already a clinie project. Use it, or choose another directory.")
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file. Specify a directory for the project.")
        for name in "documents", "private", "clean", "labels", "models", "reports", "cache":
            (root / name).mkdir(parents=True, exist_ok=True)
        (root / "private").chmod(0o700)
        write_atomically(root / SETTINGS_FILE, render_settings(language, sections).encode())
        return cls(root)

    def get_settings[S: SettingsSection](self, section: type[S]) -> S:
        return parse_section(section, self._settings, self.settings_path)

    def check_settings(self, sections: Iterable[type[SettingsSection]]) -> None:
        """Reject unknown top-level keys, so that a misspelled table or a misplaced setting is not silently ignored."""
        expected_keys = ["format", "language", *(section.table for section in sections)]
        for name in self._settings.keys() - expected_keys:
            hint = format_suggestion(name, expected_keys) or " Put each setting under its [table] header."
            raise InputError(
                f'{self.settings_path}: unknown top-level key "{name}"; expected one of: '
                f"{', '.join(expected_keys)}.{hint}"
            )

    @property
    def is_writable(self) -> bool:
        return os.access(self.root, os.W_OK)

    @property
    def has_private_store(self) -> bool:
        """False before any document is read, and in a copy that was shared without `private/`."""
        return self._store_path.exists()

    @property
    def scores_path(self) -> Path:
        """The score cache. It quotes text that may be masked later, so it is in `private/` if masking is possible."""
        return (self.private_directory if self.has_private_store else self.cache_directory) / "scores.msgpack"

    @cached_property
    def store(self) -> sqlite3.Connection:
        """The database of identifying data. Access creates it, so readers must check `has_private_store` first."""
        if not self.has_private_store and any(self.clean_directory.glob("*.jsonl")):
            raise InputError(
                f"{self.root} has clean text but no private/store.sqlite, so it can be searched and trained on but not "
                "added to. Restore private/, or start a new project with `clinie init`."
            )
        self.private_directory.mkdir(mode=0o700, exist_ok=True)
        return open_store(self._store_path)

    def close(self) -> None:
        if "store" in self.__dict__:
            self.__dict__.pop("store").close()

    @cached_property
    def _lock(self) -> BaseFileLock:
        from filelock import FileLock

        return FileLock(self.root / ".lock", timeout=0)

    @contextmanager
    def lock_for_writing(self) -> Iterator[None]:
        """Hold the project's exclusive, reentrant write lock. The OS releases it if the process dies."""
        is_outermost = not self._lock.is_locked
        try:
            self._lock.acquire()
        except TimeoutError:
            raise ProjectLockedError(
                f"Another clinie command is changing {self.root}. Try again when it has ended."
            ) from None
        try:
            if is_outermost:
                self._remove_temporary_files()
            yield
        finally:
            self._lock.release()

    def lock_for_reading(self) -> AbstractContextManager[None]:
        """Exclude writers. No lock is taken in a read-only directory, which cannot have writers."""
        return self.lock_for_writing() if self.is_writable else nullcontext()

    def _remove_temporary_files(self) -> None:
        """Remove temporary files left by a killed writer, and reset `private/` to mode 0700 if world-accessible."""
        for directory in (
            self.clean_directory,
            self.labels_directory,
            self.lexicons_directory,
            self.models_directory,
            self.reports_directory,
            self.cache_directory,
            self.private_directory,
        ):
            for temporary_path in directory.rglob(f".*{TEMPORARY_SUFFIX}"):
                temporary_path.unlink()
        if self.private_directory.is_dir():
            shutil.rmtree(self.scratch_directory, ignore_errors=True)
            if self.private_directory.stat().st_mode & 0o007:
                self.private_directory.chmod(0o700)


class ProjectLockedError(ClinieError):
    """Another command holds the project's write lock."""
