"""Write a de-identified copy of the project for another site."""

import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from clinie.common.errors import InputError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.exports.identifier_scan import IdentifierLeak, find_identifiers
from clinie.search.preparation import clean_and_index
from clinie.storage.atomic import TEMPORARY_SUFFIX, write_atomically
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.file_io import read_text
from clinie.storage.project import Project


def share_project(
    project: Project, directory: Path, allowed: Sequence[str] = (), progress: ProgressReporter = ignore_progress
) -> list[IdentifierLeak]:
    """Return the identifiers found in the copy. `directory` is written only if there are none."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory} exists and is not an empty directory. Choose a new directory.")
    if directory.resolve().is_relative_to(project.root):
        raise InputError(f"{directory} is inside the project. Choose a directory outside it.")
    if not project.has_private_store and CleanPageStore(project).get_signatures():
        raise InputError("Without private/, there are no known identifiers to search for. Share from the original.")
    with project.lock_for_writing():
        clean_and_index(project, progress=progress)
        temporary_path = project.scratch_directory / "share"
        try:
            # Only these files are copied. Imported vocabularies may be licensed, and models can be retrained.
            label_paths = project.labels_directory / "labels.json", project.labels_directory / "decisions.jsonl"
            for path in *project.clean_directory.glob("*.jsonl"), *label_paths, project.aliases_path:
                if path.is_file():
                    (destination := temporary_path / path.relative_to(project.root)).parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    shutil.copyfile(path, destination)
            # Strip comments: the user's may contain identifiers, and a generated example may equal a record id.
            lines = read_text(project.settings_path).splitlines(keepends=True)
            settings = "".join(line for line in lines if line.strip() and not line.lstrip().startswith("#"))
            write_atomically(temporary_path / project.settings_path.name, settings.encode())
            if not (leaks := find_identifiers(project, temporary_path, allowed)):
                _move_atomically(temporary_path, directory.resolve())
        finally:
            shutil.rmtree(temporary_path, ignore_errors=True)
    return leaks


def _move_atomically(source: Path, destination: Path) -> None:
    """Move `source` through a sibling of `destination`, so that a move across file systems is also atomic."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    sibling_path = destination.with_name(f".{destination.name}.{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    try:
        shutil.move(source, sibling_path)
        if destination.exists():
            destination.rmdir()
        sibling_path.rename(destination)
    finally:
        shutil.rmtree(sibling_path, ignore_errors=True)
