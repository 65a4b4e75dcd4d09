"""The five neural networks. All labels share the hidden layers, and each has its own output unit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, override

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor, nn

from clinie.learning.published.classifiers import assign_folds
from clinie.learning.published.estimators import EstimatorHyperparameters
from clinie.learning.published.features import FeatureMatrix
from clinie.learning.published.preprocessing import END_ID, PassageBatch
from clinie.learning.published.training_sets import EXTERNAL_RECORD, LabelTrainingSet, RowIndexes
from clinie.learning.serialization import AnyArray, to_dense

MAX_EXTERNAL_ROWS = 2000
_HIDDEN_SIZE, _LAYER_COUNT, _KERNEL_SIZE = 100, 3, 3
_POOL_SIZE, _MAX_STEPS = 4, 32
"""The LSTM input is max-pooled over `_POOL_SIZE` words, or over `_MAX_STEPS` equal segments of a long text."""
_LEARNING_RATE = 0.005
_PERCEPTRON_DEFAULTS = {"batch": 64, "epochs": 30, "optimizer": "Adam"}
_LBFGS_ITERATIONS = 100
_MAX_BATCH_ROWS, _MAX_BATCH_WORDS = 2000, 200_000


class EmbeddingSequences:
    """Concatenated word vectors of texts, so that no text is padded or truncated."""

    def __init__(self, batch: PassageBatch, vectors: AnyArray) -> None:
        self._token_ids, self._vectors = batch.token_ids, torch.from_numpy(vectors)
        self._offsets, self.lengths = np.cumsum(batch.lengths) - batch.lengths, batch.lengths
        self.shape = len(batch.lengths), vectors.shape[1]

    def __getitem__(self, rows: RowIndexes) -> tuple[Tensor, RowIndexes]:
        separator = np.array([END_ID], np.int32)
        texts = (self._token_ids[self._offsets[row] : self._offsets[row] + self.lengths[row]] for row in rows)
        token_ids = np.concatenate([segment for text in texts for segment in (text, separator)])
        return self._vectors[torch.from_numpy(token_ids)], self.lengths[rows] + 1


class _MultilayerPerceptron(nn.Module):
    def __init__(self, input_size: int, width: int) -> None:
        super().__init__()
        sizes = [input_size] + [width] * _LAYER_COUNT
        self.layers = nn.Sequential(*(layer for size in sizes[:-1] for layer in (nn.Linear(size, width), nn.ReLU())))
        self.width = width

    @override
    def forward(self, matrix: FeatureMatrix) -> Any:
        return self.layers(nn.functional.normalize(torch.from_numpy(to_dense(matrix))) * matrix.shape[1] ** 0.5)


class _ConvolutionalNetwork(nn.Module):
    def __init__(self, input_size: int, model_name: str) -> None:
        super().__init__()
        self.width, direction_count = _HIDDEN_SIZE, 2 if model_name == "bilstm" else 1
        self.filters = nn.Conv1d(input_size, _HIDDEN_SIZE, _KERNEL_SIZE, padding="same")
        self.memory = (
            None
            if model_name == "cnn"
            else nn.LSTM(
                _HIDDEN_SIZE, _HIDDEN_SIZE // direction_count, bidirectional=direction_count == 2, batch_first=True
            )
        )

    @override
    def forward(self, texts: tuple[Tensor, RowIndexes]) -> Any:
        vectors, lengths = texts
        filtered = self.filters(vectors.T * vectors.shape[1] ** 0.5).T.relu()
        steps = np.clip(lengths // _POOL_SIZE, 1, _MAX_STEPS if self.memory else 1)
        row = np.repeat(np.arange(len(lengths)), lengths)
        step = (np.arange(len(row)) - (np.cumsum(lengths) - lengths)[row]) * steps[row] // lengths[row]
        pool_indexes = torch.from_numpy(row * steps.max() + step)[:, None].expand_as(filtered)
        pooled = torch.zeros(len(lengths) * int(steps.max()), _HIDDEN_SIZE).scatter_reduce(
            0, pool_indexes, filtered, "amax"
        )
        if self.memory is None:
            return pooled
        packed = nn.utils.rnn.pack_padded_sequence(
            pooled.view(len(lengths), -1, _HIDDEN_SIZE), torch.from_numpy(steps), batch_first=True, enforce_sorted=False
        )
        return torch.cat(list(self.memory(packed)[1][0]), dim=1)


def fit_network(
    model_name: str,
    candidates: Sequence[EstimatorHyperparameters],
    inputs: Mapping[int, FeatureMatrix],
    training_sets: Sequence[LabelTrainingSet],
    seed: int,
) -> tuple[EstimatorHyperparameters, dict[str, AnyArray]]:
    """Return the hyperparameters that are best over all labels, and the weights of the hidden layers."""
    row_count = next(iter(inputs.values())).shape[0]
    cells = [
        (label_examples.rows, np.full(len(label_examples.rows), label_index), np.where(label_examples.targets, 1, -1))
        for label_index, label_examples in enumerate(training_sets)
    ]
    row, label, sign = (np.concatenate(arrays) for arrays in zip(*cells, strict=True))
    signs = sparse.csr_array((sign.astype(np.float32), (row, label)), (row_count, len(training_sets))).sign()
    records = np.full(row_count, EXTERNAL_RECORD)
    records[row] = np.concatenate([training_set.records for training_set in training_sets])
    external_rows = np.random.RandomState(seed).permutation(np.flatnonzero(records == EXTERNAL_RECORD))[
        :MAX_EXTERNAL_ROWS
    ]
    rows = np.concatenate([np.flatnonzero(records != EXTERNAL_RECORD), external_rows])
    folds = assign_folds(records[rows], np.zeros(len(rows), bool), seed)

    def score_hyperparameters(hyperparameters: EstimatorHyperparameters) -> float:
        from sklearn.metrics import average_precision_score

        matrix, targets, scores = inputs[hyperparameters["ngrams"]], [], []
        for fold in np.unique(folds[folds != EXTERNAL_RECORD]):
            backbone, output_layer = _train_network(
                model_name, hyperparameters, matrix, signs, rows[folds != fold], seed
            )
            signed_targets = to_dense(signs[rows[folds == fold]])
            with torch.no_grad():
                scores.append(
                    output_layer(torch.from_numpy(_run_backbone(backbone, matrix, rows[folds == fold]))).numpy()[
                        signed_targets != 0
                    ]
                )
            targets.append(signed_targets[signed_targets != 0] > 0)
        return float(average_precision_score(np.concatenate(targets), np.concatenate(scores)))

    with _use_deterministic_torch():
        can_search = len(candidates) > 1 and (sign[records[row] != EXTERNAL_RECORD] > 0).sum() > 1
        best_hyperparameters = max(candidates, key=score_hyperparameters) if can_search else candidates[0]
        backbone, _ = _train_network(
            model_name, best_hyperparameters, inputs[best_hyperparameters["ngrams"]], signs, rows, seed
        )
    return best_hyperparameters, {key: value.numpy() for key, value in backbone.state_dict().items()}


def compute_hidden_features(
    model_name: str, weights: Mapping[str, AnyArray], matrix: FeatureMatrix
) -> NDArray[np.float32]:
    """Return the last hidden layer's activations for each row of `matrix`."""
    with _use_deterministic_torch():
        backbone = _create_backbone(model_name, matrix.shape[1], len(weights.get("layers.0.bias", range(_HIDDEN_SIZE))))
        backbone.load_state_dict({key: torch.from_numpy(value) for key, value in weights.items()})
        return _run_backbone(backbone, matrix, np.arange(matrix.shape[0]))


@contextmanager
def _use_deterministic_torch() -> Iterator[None]:
    """Use one thread and a forked RNG; floating-point sums depend on the thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(thread_count)


def _create_backbone(model_name: str, input_size: int, width: int) -> _MultilayerPerceptron | _ConvolutionalNetwork:
    return (
        _MultilayerPerceptron(input_size, width)
        if model_name in ("gmp", "smp")
        else _ConvolutionalNetwork(input_size, model_name)
    )


def _train_network(
    model_name: str,
    hyperparameters: EstimatorHyperparameters,
    matrix: FeatureMatrix,
    signs: FeatureMatrix,
    rows: RowIndexes,
    seed: int,
) -> tuple[nn.Module, nn.Linear]:
    """Train on `rows`. `signs` has a column per label: 1 for a positive example, -1 for a negative, else 0."""
    torch.manual_seed(seed)
    backbone = _create_backbone(model_name, matrix.shape[1], hyperparameters.get("width", _HIDDEN_SIZE))
    output_layer = nn.Linear(backbone.width, signs.shape[1])
    parameters = [*backbone.parameters(), *output_layer.parameters()]
    positive_counts, negative_counts = (np.maximum((signs[rows] * sign > 0).sum(axis=0), 1) for sign in (1, -1))
    # Without class weights, a few epochs learn only the negative base rate.
    positive_weights = torch.from_numpy(np.sqrt(negative_counts / positive_counts).astype(np.float32))
    output_layer.bias.data = -positive_weights.log()
    optimizer: Any

    def compute_gradients(batch_rows: RowIndexes) -> Any:
        optimizer.zero_grad()
        total_loss = torch.zeros(())
        for chunk in _split_into_chunks(matrix, batch_rows):
            signed_targets = torch.from_numpy(to_dense(signs[chunk]))
            loss = nn.functional.binary_cross_entropy_with_logits(
                output_layer(backbone(matrix[chunk])),
                (signed_targets > 0).float(),
                signed_targets.abs(),
                reduction="sum",
                pos_weight=positive_weights,
            ) / len(batch_rows)
            torch.autograd.backward(loss)
            total_loss += loss.detach()
        return total_loss

    if model_name == "gmp" and len(rows):
        optimizer = torch.optim.LBFGS(
            parameters, max_iter=_LBFGS_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )
        optimizer.step(lambda: compute_gradients(rows))
        return backbone, output_layer
    config: EstimatorHyperparameters = {
        "optimizer": "Adamax",
        **(_PERCEPTRON_DEFAULTS if model_name in ("gmp", "smp") else {}),
        **hyperparameters,
    }
    optimizer = getattr(torch.optim, config["optimizer"])(
        parameters, lr=_LEARNING_RATE, weight_decay=config.get("alpha", 0)
    )
    rng = np.random.RandomState(seed)
    for _ in range(config["epochs"]):
        shuffled = rng.permutation(rows)
        for start in range(0, len(rows), config["batch"]):
            compute_gradients(shuffled[start : start + config["batch"]])
            optimizer.step()
    return backbone, output_layer


def _run_backbone(backbone: nn.Module, matrix: FeatureMatrix, rows: RowIndexes) -> NDArray[np.float32]:
    with torch.no_grad():
        return np.vstack(
            [backbone(matrix[chunk]).numpy() for chunk in _split_into_chunks(matrix, rows)]
            or [np.zeros((0, _HIDDEN_SIZE), "f")]
        )


def _split_into_chunks(matrix: FeatureMatrix, rows: RowIndexes) -> list[RowIndexes]:
    """Split `rows` into chunks of bounded row and word counts, to bound memory use."""
    cumulative_words = np.cumsum(matrix.lengths[rows]) if isinstance(matrix, EmbeddingSequences) else 0
    chunk_indexes = np.arange(len(rows)) // _MAX_BATCH_ROWS + cumulative_words // _MAX_BATCH_WORDS
    return np.split(rows, np.flatnonzero(np.diff(chunk_indexes)) + 1) if len(rows) else []
