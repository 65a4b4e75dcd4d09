"""Encoder fine-tuning with a classification, Siamese or triplet loss, and continued pre-training on project notes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_model, save_model
from torch import Tensor, nn
from torch.nn import functional

from clinie.learning.evaluation.metrics import BoolArray
from clinie.outcomes.encoder import BATCH_SIZE, DEVICE, OutcomeEncoder, enable_mixed_precision, load_pretrained
from clinie.outcomes.notes import Int64Array
from clinie.storage.atomic import replace_atomically

_LEARNING_RATE = 5e-5
_MASK_PROBABILITY = 0.15
_HALF_BATCH_SIZE = BATCH_SIZE // 2
BatchLossFunction = Callable[[Int64Array], Tensor]
BatchSampler = Callable[[np.random.RandomState], Iterator[Int64Array]]


def fine_tune_encoder(
    encoder: OutcomeEncoder,
    objective: str,
    texts: Sequence[str],
    targets: BoolArray,
    is_validation: BoolArray,
    epoch_count: int,
    pair_count: int,
    seed: int,
    checkpoint_directory: Path,
) -> None:
    """Fine-tune `encoder` in place, keeping the epoch with the lowest loss on the `is_validation` texts."""

    def compute_loss(batch: Int64Array) -> Tensor:
        vectors = encoder([texts[index] for index in batch])
        return _LOSS_BY_OBJECTIVE[objective](encoder, vectors, torch.from_numpy(targets[batch]).long().to(DEVICE))

    def make_sampler(mask: BoolArray, max_pairs: int) -> BatchSampler:
        cases, controls = np.flatnonzero(mask & targets), np.flatnonzero(mask & ~targets)
        if objective == "bert":
            return lambda rng: _sample_downsampled_batches(cases, controls, rng)
        return lambda rng: _sample_balanced_batches(cases, controls, -(-max_pairs // BATCH_SIZE), rng)

    _train_model(
        encoder,
        compute_loss,
        make_sampler(~is_validation, pair_count),
        make_sampler(is_validation, pair_count // 6),
        epoch_count,
        seed,
        checkpoint_directory,
    )


def _sample_downsampled_batches(
    cases: Int64Array, controls: Int64Array, rng: np.random.RandomState
) -> Iterator[Int64Array]:
    class_size = min(len(cases), len(controls))
    sampled_rows = rng.permutation(np.r_[rng.permutation(cases)[:class_size], rng.permutation(controls)[:class_size]])
    return iter(np.split(sampled_rows, range(BATCH_SIZE, len(sampled_rows), BATCH_SIZE)))


def _sample_balanced_batches(
    cases: Int64Array, controls: Int64Array, batch_count: int, rng: np.random.RandomState
) -> Iterator[Int64Array]:
    for _ in range(batch_count):
        yield np.concatenate(
            [
                rng.choice(class_rows, _HALF_BATCH_SIZE, replace=len(class_rows) < _HALF_BATCH_SIZE)
                for class_rows in (cases, controls)
            ]
        )


def _compute_classification_loss(encoder: OutcomeEncoder, vectors: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(encoder.head(vectors), targets)


def _compute_siamese_loss(encoder: OutcomeEncoder, vectors: Tensor, _: Tensor) -> Tensor:
    """Form 8 same-class and 8 cross-class pairs from 8 cases and 8 controls, so each encoding is used twice."""
    same_class_distances = functional.pairwise_distance(vectors[0::2], vectors[1::2])
    cross_class_distances = functional.pairwise_distance(vectors[:_HALF_BATCH_SIZE], vectors[_HALF_BATCH_SIZE:])
    is_same = (torch.arange(BATCH_SIZE, device=DEVICE) < _HALF_BATCH_SIZE).long()
    return functional.cross_entropy(
        encoder.pair_classifier(torch.cat([same_class_distances, cross_class_distances])[:, None]), is_same
    )


def _compute_triplet_loss(_: OutcomeEncoder, vectors: Tensor, __: Tensor) -> Tensor:
    positive_vectors = vectors.view(2, _HALF_BATCH_SIZE, -1).roll(1, dims=1).view(BATCH_SIZE, -1)
    return functional.triplet_margin_loss(vectors, positive_vectors, vectors.roll(_HALF_BATCH_SIZE, dims=0))


_LOSS_BY_OBJECTIVE: dict[str, Callable[[OutcomeEncoder, Tensor, Tensor], Tensor]] = {
    "bert": _compute_classification_loss,
    "siamese": _compute_siamese_loss,
    "triplet": _compute_triplet_loss,
}


def pretrain_encoder(
    encoder: OutcomeEncoder, name: str, texts: Sequence[str], epoch_count: int, seed: int, checkpoint_directory: Path
) -> None:
    """Continue pre-training `encoder` on `texts` with masked language modelling."""
    model = load_pretrained("AutoModelForMaskedLM", name).to(DEVICE)
    special_ids = torch.tensor(encoder.tokenizer.all_special_ids, device=DEVICE)

    def compute_loss(batch: Int64Array) -> Tensor:
        inputs = encoder.tokenize_texts([texts[index] for index in batch])
        token_ids = inputs["input_ids"]
        is_masked = (torch.rand(token_ids.shape, device=DEVICE) < _MASK_PROBABILITY) & ~torch.isin(
            token_ids, special_ids
        )
        is_masked[0, 1] = True
        inputs["input_ids"] = token_ids.masked_fill(is_masked, encoder.tokenizer.mask_token_id)
        with enable_mixed_precision():
            loss: Tensor = model(**inputs, labels=token_ids.masked_fill(~is_masked, -100)).loss
        return loss

    def sample_batches(rng: np.random.RandomState) -> Iterator[Int64Array]:
        # Half-size batches, since the logits span the whole vocabulary for each token.
        return iter(np.split(rng.permutation(len(texts)), range(_HALF_BATCH_SIZE, len(texts), _HALF_BATCH_SIZE)))

    _train_model(model, compute_loss, sample_batches, None, epoch_count, seed, checkpoint_directory)
    encoder.backbone.load_state_dict(model.base_model.state_dict(), strict=False)


def _train_model(
    model: nn.Module,
    compute_loss: BatchLossFunction,
    training_sampler: BatchSampler,
    validation_sampler: BatchSampler | None,
    epoch_count: int,
    seed: int,
    checkpoint_directory: Path,
) -> None:
    """Train with a checkpoint per epoch. Adam is reset each epoch, so a resumed run gives identical results."""
    best_checkpoint: tuple[float, Any] = np.inf, None
    for epoch in range(epoch_count):
        if (path := checkpoint_directory / f"epoch-{epoch}.safetensors").exists():
            load_model(model, path, device=DEVICE.type)
        else:
            torch.manual_seed(seed + epoch)
            optimiser = torch.optim.Adam(model.train().parameters(), _LEARNING_RATE)
            for batch in training_sampler(np.random.RandomState(seed + epoch)):
                optimiser.zero_grad()
                torch.autograd.backward(compute_loss(batch))
                optimiser.step()
            with replace_atomically(path) as temporary_path:
                save_model(model, str(temporary_path))
        model.eval()
        with torch.no_grad():
            validation_loss = (
                sum(compute_loss(batch).item() for batch in validation_sampler(np.random.RandomState(seed)))
                if validation_sampler
                else -epoch
            )
        best_checkpoint = min(best_checkpoint, (validation_loss, path), key=lambda checkpoint: checkpoint[0])
    if best_checkpoint[1]:
        load_model(model, best_checkpoint[1], device=DEVICE.type)
