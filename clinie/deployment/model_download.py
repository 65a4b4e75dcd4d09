"""Download pretrained models on request."""

import shutil
from pathlib import Path

from clinie.common.errors import ClinieError, InputError
from clinie.common.extras import require_extra
from clinie.storage.atomic import replace_atomically

_ENCODER_FILES = ("tokenizer.json", "onnx/model.onnx")


def fetch_encoder(name: str, directory: Path) -> None:
    with require_extra("encoder"):
        from huggingface_hub import hf_hub_download
    try:
        downloaded_paths = [Path(hf_hub_download(name, file)) for file in _ENCODER_FILES]
    except Exception as error:
        raise _build_download_error(f"{' and '.join(_ENCODER_FILES)} of {name}", error) from None
    for path in downloaded_paths:
        with replace_atomically(directory / path.name) as temporary_path:
            shutil.copyfile(path, temporary_path)


def fetch_transformer(name: str, directory: Path | None) -> None:
    """Download `name` into `directory`, or the Hugging Face cache if None. Pickled weights are excluded."""
    with require_extra("transformers"):
        from huggingface_hub import snapshot_download
    file_patterns = [
        "config.json",
        "model.safetensors",
        "tokenizer*",
        "special_tokens_map.json",
        "*.txt",
        "vocab.json",
        "*.model",
    ]
    try:
        snapshot_directory = Path(snapshot_download(name, allow_patterns=file_patterns, local_dir=directory))
    except Exception as error:
        raise _build_download_error(name, error) from None
    if not (snapshot_directory / "model.safetensors").exists():
        raise InputError(f"{name} has no model.safetensors. Choose a model in that format, or convert this one.")


def _build_download_error(resource: str, error: Exception) -> ClinieError:
    return ClinieError(
        f"{resource} could not be fetched from Hugging Face ({type(error).__name__}). "
        "Check the name, or fetch on a connected machine and copy the directory."
    )
