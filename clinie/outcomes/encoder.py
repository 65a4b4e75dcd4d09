"""A Hugging Face encoder with a classification head, on a GPU if available."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, override

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from clinie.common.errors import InputError
from clinie.learning.evaluation.metrics import FloatArray

BATCH_SIZE = 16
MAX_TOKENS = 512
_HEAD_FILE_NAME = "head.safetensors"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_pretrained(class_name: str, name: str) -> Any:
    """Load `name` from a directory or the local cache; never from the network or from a pickle."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {} if class_name == "AutoTokenizer" else {"use_safetensors": True, "dtype": torch.float32}
    try:
        return getattr(transformers, class_name).from_pretrained(
            name, local_files_only=True, trust_remote_code=False, **options
        )
    except OSError, ValueError:
        raise InputError(
            f"{name} is not a directory with a model in safetensors format, and has not been fetched. Run "
            f"`clinie models fetch --transformer {name}` on a connected machine."
        ) from None


def enable_mixed_precision() -> torch.autocast:
    """Return a bfloat16 autocast context, enabled if the hardware supports it. It about halves the run time."""
    supports_bfloat16 = (
        torch.cuda.is_bf16_supported() if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=supports_bfloat16)


class OutcomeEncoder(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.tokenizer, self.backbone = load_pretrained("AutoTokenizer", name), load_pretrained("AutoModel", name)
        for module_name, module in self.backbone.named_modules() if DEVICE.type == "cpu" else ():
            # Attention dropout disables the fused kernel and would dominate the run time on a CPU.
            if isinstance(module, nn.Dropout) and module_name.endswith(("attention.self.dropout", "attention.dropout")):
                module.p = 0
        hidden_size = self.backbone.config.hidden_size
        self.head = nn.Sequential(nn.Linear(hidden_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, 2))
        self.pair_classifier = nn.Linear(1, 2)
        """Maps the distance between two texts to logits for whether they have the same class."""
        with torch.no_grad():
            self.pair_classifier.weight.copy_(torch.tensor([[0.5], [-0.5]]))
            self.pair_classifier.bias.copy_(torch.tensor([-1.0, 1.0]))
        self.token_budget = min(MAX_TOKENS, self.tokenizer.model_max_length) - 2
        if (head_path := Path(name, _HEAD_FILE_NAME)).is_file():
            self.head.load_state_dict(load_file(head_path))
        self.to(DEVICE)

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.tokenize(text))

    def tokenize_texts(self, texts: Sequence[str]) -> Any:
        return self.tokenizer(
            list(texts), padding=True, truncation=True, max_length=self.token_budget + 2, return_tensors="pt"
        ).to(DEVICE)

    @override
    def forward(self, texts: Sequence[str]) -> Tensor:
        """Return the first-token embedding of each of `texts`."""
        with enable_mixed_precision():
            vectors: Tensor = self.backbone(**self.tokenize_texts(texts)).last_hidden_state[:, 0]
        return vectors.float()

    @torch.no_grad()
    def encode_texts(self, texts: Sequence[str]) -> FloatArray:
        self.eval()
        order = np.argsort([len(text) for text in texts], kind="stable")
        batch_vectors = [
            self([texts[index] for index in order[start : start + BATCH_SIZE].tolist()]).cpu().numpy()
            for start in range(0, len(texts), BATCH_SIZE)
        ]
        return np.asarray(np.concatenate(batch_vectors)[np.argsort(order)])

    @torch.no_grad()
    def predict_log_odds(self, vectors: FloatArray) -> FloatArray:
        logits = self.head(torch.from_numpy(vectors).to(DEVICE)).cpu().numpy()
        return np.asarray(logits[:, 1] - logits[:, 0], np.float64)

    def save(self, directory: Path) -> None:
        self.backbone.save_pretrained(directory)
        self.tokenizer.save_pretrained(directory)
        save_file({name: tensor.cpu() for name, tensor in self.head.state_dict().items()}, directory / _HEAD_FILE_NAME)
