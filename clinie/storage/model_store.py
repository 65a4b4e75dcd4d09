"""Trained models. `models/index.json` lists each label and the directory of the run that trained it."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import msgspec

from clinie.storage.atomic import write_atomically
from clinie.storage.file_io import read_json
from clinie.storage.project import Project

_TEMPORARY_DIRECTORY_NAME = ".draft"
_VOID_DIGEST = "void"


class TrainingRun(msgspec.Struct):
    """One training run, with all parameters needed to reproduce it."""

    model: str
    seed: int
    recall: float | None
    options: dict[str, Any]
    language: str
    version: str
    vocabulary: str
    """A digest of the project's own aliases and vocabularies."""
    supplement: str = ""
    """A digest of the supplementary notes used in training."""


class TrainedLabel(msgspec.Struct, omit_defaults=True, rename={"data_digest": "data"}):
    category: str
    name: str
    run: str
    threshold: float
    positives: int
    labelled: int
    data_digest: str
    """A digest of the labelled records' text and targets; empty for a model imported from another project."""
    basis: str = ""
    spellings: list[str] = []
    phrases: dict[str, float] = {}

    @property
    def is_void(self) -> bool:
        """Whether `forget` deleted the model, which now awaits retraining."""
        return self.data_digest == _VOID_DIGEST


class ModelIndex(msgspec.Struct):
    runs: dict[str, TrainingRun] = {}
    labels: list[TrainedLabel] = []


class ModelStore:
    def __init__(self, project: Project) -> None:
        self._index_path = project.models_directory / "index.json"
        self._runs_directory = project.models_directory / "runs"

    def read(self) -> ModelIndex:
        return read_json(self._index_path, ModelIndex, "train")

    def get_run_directory(self, run_name: str) -> Path:
        return self._runs_directory / Path(run_name).name

    def save_run(self, run: TrainingRun, save: Callable[[Path], None]) -> str:
        """Save `run` under a content hash, so identical runs share a name, and return that name. `add` activates it."""
        temporary_path = self._runs_directory / _TEMPORARY_DIRECTORY_NAME
        shutil.rmtree(temporary_path, ignore_errors=True)
        temporary_path.mkdir(parents=True)
        save(temporary_path)
        digest = hashlib.blake2b(msgspec.json.encode(run), digest_size=6)
        for path in sorted(filter(Path.is_file, temporary_path.rglob("*"))):
            digest.update(path.read_bytes())
        shutil.rmtree(directory := self.get_run_directory(digest.hexdigest()), ignore_errors=True)
        return temporary_path.rename(directory).name

    def add(
        self, runs: dict[str, TrainingRun], labels: Iterable[TrainedLabel], should_keep: Callable[[TrainedLabel], bool]
    ) -> None:
        """Replace the models of `labels`, and drop those that `should_keep` rejects. Requires the write lock."""
        models = self.read()
        labels_by_key = {
            (label.category, label.name): label for label in (*filter(should_keep, models.labels), *labels)
        }
        used_runs = {label.run for label in labels_by_key.values()}
        runs = {name: run for name, run in sorted((models.runs | runs).items()) if name in used_runs}
        write_atomically(
            self._index_path,
            msgspec.json.encode(ModelIndex(runs, [labels_by_key[key] for key in sorted(labels_by_key)])),
        )
        for directory in self._runs_directory.iterdir():
            if directory.name not in used_runs:
                shutil.rmtree(directory, ignore_errors=True)

    def invalidate_local_models(self) -> None:
        """Delete all locally trained models, keeping each label's training parameters so that it becomes stale."""
        models = self.read()
        local_runs = {label.run for label in models.labels if label.data_digest}
        models.labels = [
            TrainedLabel(label.category, label.name, label.run, 1, 0, label.labelled, _VOID_DIGEST)
            if label.data_digest
            else label
            for label in models.labels
        ]
        if local_runs:
            write_atomically(self._index_path, msgspec.json.encode(models))
        for run in local_runs:
            shutil.rmtree(self.get_run_directory(run), ignore_errors=True)
