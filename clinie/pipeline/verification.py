"""Check a project directory for corruption and for known identifiers outside `private/`."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import msgspec

from clinie.common.errors import ClinieError
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.exports.identifier_scan import find_identifiers
from clinie.learning.methods import load_method
from clinie.outcomes.models import load_arrays
from clinie.storage.cache import discard_corrupt_caches
from clinie.storage.clean_page_store import CleanPageStore
from clinie.storage.label_store import LabelStore
from clinie.storage.model_store import ModelStore
from clinie.storage.outcome_store import OutcomeStore
from clinie.storage.project import Project
from clinie.storage.review_store import ReviewStore

_NUMERIC_SUFFIXES = (".npz", ".npy", ".safetensors")


class VerificationFinding(NamedTuple):
    problem: str
    """`damaged` or `identifier`."""
    file: str
    line: int | None
    detail: str


def verify_project(project: Project, progress: ProgressReporter = ignore_progress) -> Iterator[VerificationFinding]:
    """Yield the problems found. A corrupt cache is not reported: it is deleted, and the next command rebuilds it."""
    with project.lock_for_reading():
        discard_corrupt_caches(project.cache_directory)
        if corruption := list(_find_corruption(project, progress)):
            yield from corruption
            return
        for directory in (
            project.clean_directory,
            project.labels_directory,
            project.models_directory,
            project.reports_directory,
            project.lexicons_directory,
        ):
            should_scan = _is_project_text if directory != project.lexicons_directory else project.aliases_path.__eq__
            for leak in (
                find_identifiers(project, directory, should_scan=should_scan) if project.has_private_store else ()
            ):
                yield VerificationFinding(
                    "identifier", f"{directory.name}/{leak.path.as_posix()}", leak.line, f"{leak.kind}: {leak.value}"
                )


def _is_project_text(path: Path) -> bool:
    return path.suffix not in _NUMERIC_SUFFIXES and not path.name.startswith(("tokenizer", "vocab."))


def _find_corruption(project: Project, progress: ProgressReporter) -> Iterator[VerificationFinding]:
    clean_store = CleanPageStore(project)
    model_store = ModelStore(project)
    outcome_store = OutcomeStore(project)
    review_store = ReviewStore(project)

    def try_read(path: Path, read: Callable[[], object]) -> Iterator[VerificationFinding]:
        try:
            read()
        except ClinieError as error:
            yield VerificationFinding("damaged", path.relative_to(project.root).as_posix(), None, str(error))
        except OSError, ValueError, KeyError, BadZipFile, sqlite3.DatabaseError, msgspec.DecodeError:
            yield VerificationFinding(
                "damaged", path.relative_to(project.root).as_posix(), None, "Restore it from a backup."
            )

    def load_models() -> None:
        for name, run in model_store.read().runs.items():
            load_method(run.model).load(model_store.get_run_directory(name))
        for outcome in outcome_store.read():
            load_arrays(outcome_store.get_model_directory(outcome))

    if project.has_private_store:
        yield from try_read(project.private_directory, lambda: _check_store(project.store))
    for study_code in progress(
        study_codes := sorted(clean_store.get_signatures()), "Checking records", len(study_codes)
    ):
        yield from try_read(project.clean_directory / f"{study_code}.jsonl", partial(clean_store.read, study_code))
    yield from try_read(project.labels_directory, lambda: (LabelStore(project).read(), review_store.events.read()))
    yield from try_read(project.models_directory, load_models)


def _check_store(store: sqlite3.Connection) -> None:
    if (
        store.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",)
        or store.execute("PRAGMA foreign_key_check").fetchone()
    ):
        raise sqlite3.DatabaseError
