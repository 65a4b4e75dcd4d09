"""Export and import trained models as a ZIP archive."""

import zipfile
import zlib
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path, PurePosixPath

import msgspec

from clinie.common.errors import InputError, MissingPrerequisiteError
from clinie.labels.label import LabelKey
from clinie.labels.label_names import select_labels
from clinie.learning.methods import load_method
from clinie.storage.atomic import replace_atomically
from clinie.storage.model_store import ModelIndex, ModelStore, TrainedLabel
from clinie.storage.project import Project
from clinie.terminology.catalog import ConceptCatalog

_INDEX_FILE = "index.json"
MAX_UNPACKED_BYTES = 4 * 2**30
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    KeyError,
    ValueError,
    msgspec.DecodeError,
    FileNotFoundError,
    IsADirectoryError,
)


def export_models(project: Project, path: Path, names: Sequence[str] = ()) -> list[TrainedLabel]:
    store = ModelStore(project)
    with project.lock_for_reading(), closing(ConceptCatalog(project)) as catalog:
        models = store.read()
        trained = {LabelKey(label.category, label.name): label for label in models.labels}
        if not trained:
            raise MissingPrerequisiteError("No label has been trained", "train")
        spellings = {key: label.spellings for key, label in trained.items()}
        keys = select_labels(names, spellings, catalog, "`clinie models list` lists the trained ones.")
        labels = [msgspec.structs.replace(trained[key], data_digest="") for key in keys]
        runs = {label.run: models.runs[label.run] for label in labels}
        with (
            replace_atomically(path) as temporary_path,
            zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            archive.writestr(_INDEX_FILE, msgspec.json.encode(ModelIndex(runs, labels)))
            for run in runs:
                for file in sorted(store.get_run_directory(run).iterdir()):
                    archive.write(file, f"{run}/{file.name}")
    return labels


def import_models(project: Project, path: Path) -> list[TrainedLabel]:
    store = ModelStore(project)
    try:
        with project.lock_for_writing(), zipfile.ZipFile(path) as archive:
            if any(entry.header_offset < 0 for entry in archive.infolist()):
                raise zipfile.BadZipFile
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 30} GB, the limit for a model archive."
                )
            models = msgspec.json.decode(archive.read(_INDEX_FILE), type=ModelIndex)
            if languages := {run.language for run in models.runs.values()} - {project.language}:
                raise InputError(f"{path} is for {languages.pop()} text, but this project is {project.language}.")
            new_run_names = {
                old_name: store.save_run(run, partial(_unpack_run, archive, old_name, run.model))
                for old_name, run in models.runs.items()
            }
            labels = [
                msgspec.structs.replace(label, run=new_run_names[label.run], data_digest="") for label in models.labels
            ]
            store.add({new_run_names[old_name]: run for old_name, run in models.runs.items()}, labels, lambda _: True)
    except _CORRUPTION_ERRORS:
        raise InputError(
            f"{path} is missing, damaged, or not made by `clinie models export`. Nothing was imported."
        ) from None
    return labels


def _unpack_run(archive: zipfile.ZipFile, run: str, model: str, directory: Path) -> None:
    for entry in archive.namelist():
        if (entry_path := PurePosixPath(entry)).parent.name == run:
            (directory / Path(entry_path.name).name).write_bytes(archive.read(entry))
    load_method(model).load(directory)
