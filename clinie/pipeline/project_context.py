"""Open a project for the duration of one command."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from clinie.common.errors import CacheDiscardedError
from clinie.pipeline.initialization import SETTINGS_SECTIONS
from clinie.storage.cache import discard_corrupt_caches, is_corruption_error
from clinie.storage.project import Project


@contextmanager
def open_project(directory: Path | None) -> Iterator[Project]:
    """Open the project in `directory`, or if None, the nearest one at or above the working directory."""
    with closing(Project.find(directory)) as project:
        project.check_settings(SETTINGS_SECTIONS)
        try:
            yield project
        except sqlite3.DatabaseError as error:
            if is_corruption_error(error) and discard_corrupt_caches(project.cache_directory):
                raise CacheDiscardedError("The cache was damaged, and was removed. Run the command again.") from None
            raise
