"""A sentence encoder that runs locally on ONNX Runtime."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clinie.common.errors import InputError
from clinie.common.executors import count_available_cores
from clinie.common.extras import require_extra
from clinie.common.progress import ProgressReporter, ignore_progress

EmbeddingMatrix = NDArray[np.float32]
_BATCH_SIZE = 256
_MAX_TOKENS = 256


class SentenceEncoder:
    """Loads a directory that contains `tokenizer.json` and either `model.onnx` or `onnx/model.onnx`."""

    def __init__(self, directory: Path) -> None:
        model_path = next(
            (path for path in (directory / "model.onnx", directory / "onnx/model.onnx") if path.is_file()), None
        )
        if model_path is None or not (directory / "tokenizer.json").is_file():
            raise InputError(
                f"{directory} has no model.onnx and tokenizer.json. Run `clinie models fetch` on a connected machine, "
                "and pass the directory that it creates to --encoder."
            )
        import onnxruntime

        with require_extra("encoder"):
            import tokenizers
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = count_available_cores(), 3
        onnxruntime.disable_telemetry_events()
        try:
            self._session = onnxruntime.InferenceSession(model_path, options, ["CPUExecutionProvider"])
            self._tokenize = _create_batch_tokenizer(tokenizers, directory / "tokenizer.json")
        except Exception:
            raise InputError(f"The encoder in {directory} is damaged. Fetch or copy it again.") from None
        with model_path.open("rb") as file:
            self.digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def encode(self, texts: Sequence[str], progress: ProgressReporter = ignore_progress) -> EmbeddingMatrix:
        """Return a unit vector for each text. Batches are grouped by token count, so no padding is needed."""
        by_length: dict[int, list[tuple[int, list[int]]]] = {}
        for index, encoded in enumerate(self._tokenize(list(texts))):
            by_length.setdefault(len(encoded.ids), []).append((index, encoded.ids))
        batches = [
            group[offset : offset + _BATCH_SIZE]
            for group in by_length.values()
            for offset in range(0, len(group), _BATCH_SIZE)
        ]
        input_names = [model_input.name for model_input in self._session.get_inputs()]
        outputs = []
        for batch in progress(batches, "Embedding phrases", len(batches)):
            ids = np.array([tokens for _, tokens in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            outputs.append(self._session.run(None, {name: inputs[name] for name in input_names})[0].mean(axis=1))
        vectors = np.concatenate(outputs)[np.argsort([index for batch in batches for index, _ in batch])]
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)


def _create_batch_tokenizer(tokenizers: ModuleType, path: Path) -> Callable[[list[str]], Any]:
    """Return a function from texts to their truncated, unpadded encodings."""
    tokenizer = tokenizers.Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):
        truncation = tokenizers.Truncation(max_length=_MAX_TOKENS)
        return partial(tokenizer.compile().encode_batch, padding=None, truncation=truncation)
    # The `transformers` extra holds tokenizers at 0.23.
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    return partial(tokenizer.encode_batch_fast)
