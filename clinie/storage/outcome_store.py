"""Outcome models. `models/outcomes/index.json` lists the model directory for each horizon."""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from clinie.storage.atomic import write_atomically
from clinie.storage.file_io import read_json
from clinie.storage.project import Project


class OutcomeModelMetadata(
    msgspec.Struct,
    rename={
        "training_options": "recipe",
        "case_count": "cases",
        "control_count": "controls",
        "directory_name": "folder",
    },
):
    horizon: int
    history: str
    days: int | None
    training_options: dict[str, Any]
    calibration: dict[str, float]
    case_count: int
    control_count: int
    version: str
    directory_name: str = ""


class OutcomeStore:
    def __init__(self, project: Project) -> None:
        self._root, self._index_path = project.outcome_models_directory, project.outcome_models_directory / "index.json"

    def read(self) -> list[OutcomeModelMetadata]:
        return read_json(self._index_path, list[OutcomeModelMetadata], "outcome train")

    def get_model_directory(self, model: OutcomeModelMetadata) -> Path:
        return self._root / Path(model.directory_name).name

    def add(self, model: OutcomeModelMetadata, save: Callable[[Path], None]) -> None:
        """Store `model`, replacing any earlier model for its horizon. Requires the write lock."""
        model.directory_name = f"{model.horizon}-{secrets.token_hex(3)}"
        self.get_model_directory(model).mkdir(parents=True)
        save(self.get_model_directory(model))
        models = [*(existing for existing in self.read() if existing.horizon != model.horizon), model]
        write_atomically(self._index_path, msgspec.json.encode(sorted(models, key=lambda entry: entry.horizon)))
        for directory in set(filter(Path.is_dir, self._root.iterdir())) - set(map(self.get_model_directory, models)):
            shutil.rmtree(directory, ignore_errors=True)
