"""One binary classifier per label, selected by grid search and serialized as arrays."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from clinie.common.executors import map_ordered
from clinie.learning.published.estimators import EstimatorHyperparameters, create_estimator
from clinie.learning.published.features import FeatureMatrix
from clinie.learning.published.options import ResamplerName
from clinie.learning.published.resampling import resample_classes
from clinie.learning.published.training_sets import EXTERNAL_RECORD, LabelTrainingSet
from clinie.learning.serialization import AnyArray, SerializedEstimator

FOLD_COUNT = 5
_FITS_PER_TASK = 40
_MIN_PARALLEL_FITS = 300
_FOREST_COST = 10
_SVM_MARGIN_SCALE = 4
"""Scales an SVM margin to log odds. At 1, a negative on the margin would have probability 0.27."""

ClassifierArrays = dict[str, AnyArray]
"""The arrays of a `SerializedEstimator`, or `constant`; plus `ngrams` and the selected `candidate` index."""


class ClassifierTrainingTask(NamedTuple):
    model: str
    candidates: Sequence[EstimatorHyperparameters]
    resampler: ResamplerName
    seed: int
    matrices: Mapping[int, FeatureMatrix]
    """Feature matrices keyed by maximum n-gram length."""
    training_sets: Sequence[LabelTrainingSet]


def fit_classifiers(task: ClassifierTrainingTask, jobs: int | None) -> Iterator[ClassifierArrays]:
    """Yield classifiers in the order of `task.training_sets`. Each worker receives only the rows it uses."""
    cost = (1 if len(task.candidates) == 1 else FOLD_COUNT * len(task.candidates)) * (
        _FOREST_COST if task.model == "rf" else 1
    )
    chunk_size = max(1, _FITS_PER_TASK // cost)
    subtasks = (
        _make_subtask(task, task.training_sets[start : start + chunk_size])
        for start in range(0, len(task.training_sets), chunk_size)
    )
    is_large = jobs != 1 and len(task.training_sets) > 1 and cost * len(task.training_sets) > _MIN_PARALLEL_FITS
    for classifiers in map_ordered(_fit_task_classifiers, subtasks, jobs if is_large else 0):
        yield from classifiers


def predict_probabilities(classifier: ClassifierArrays, matrix: FeatureMatrix) -> NDArray[np.float64]:
    if "constant" in classifier:
        return np.full(matrix.shape[0], float(classifier["constant"][0]))
    scores = SerializedEstimator(classifier).compute_scores(matrix)
    return scores if "roots" in classifier else np.asarray(expit(scores))


def assign_folds(records: NDArray[np.intp], targets: NDArray[np.bool_], seed: int) -> NDArray[np.intp]:
    """Return each row's fold, grouped by record and stratified by `targets`. External rows get no fold."""
    shuffled_records = np.random.RandomState(seed).permutation(np.unique(records[records != EXTERNAL_RECORD]))
    ordered_records = shuffled_records[np.argsort(~np.isin(shuffled_records, records[targets]), kind="stable")]
    fold_by_record = np.full(records.max(initial=0) + 2, EXTERNAL_RECORD)
    fold_by_record[ordered_records] = np.arange(len(ordered_records)) % FOLD_COUNT
    return np.asarray(fold_by_record[records])


def _make_subtask(task: ClassifierTrainingTask, training_sets: Sequence[LabelTrainingSet]) -> ClassifierTrainingTask:
    used_rows = np.unique(np.concatenate([training_set.rows for training_set in training_sets]))
    return task._replace(
        matrices={ngrams: matrix[used_rows] for ngrams, matrix in task.matrices.items()},
        training_sets=[
            training_set._replace(rows=np.searchsorted(used_rows, training_set.rows)) for training_set in training_sets
        ],
    )


def _fit_task_classifiers(task: ClassifierTrainingTask) -> list[ClassifierArrays]:
    from sklearn.exceptions import ConvergenceWarning

    classifiers = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for training_set in task.training_sets:
            best_index = _run_grid_search(task, training_set)
            hyperparameters = task.candidates[best_index]
            examples = _build_examples(task, hyperparameters["ngrams"], training_set.rows, training_set.targets)
            metadata = {"ngrams": np.array([hyperparameters["ngrams"]]), "candidate": np.array([best_index])}
            classifiers.append(_fit_classifier(task, hyperparameters, *examples) | metadata)
    return classifiers


def _run_grid_search(task: ClassifierTrainingTask, training_set: LabelTrainingSet) -> int:
    """Return the index of the candidate with the best average precision on study rows.

    With fewer than two positive records, or on a tie, the first candidate (the published best) is selected.
    """
    is_study_row = training_set.records != EXTERNAL_RECORD
    if len(task.candidates) == 1 or len(set(training_set.records[is_study_row & training_set.targets])) < 2:
        return 0
    from sklearn.metrics import average_precision_score

    folds = assign_folds(training_set.records, training_set.targets, task.seed)
    held_out = np.zeros((len(task.candidates), len(folds)))
    for fold in np.unique(folds[is_study_row]):
        training_mask = folds != fold
        examples = {
            ngram_length: _build_examples(
                task, ngram_length, training_set.rows[training_mask], training_set.targets[training_mask]
            )
            for ngram_length in task.matrices
        }
        test_matrices = {ngrams: matrix[training_set.rows[~training_mask]] for ngrams, matrix in task.matrices.items()}
        for candidate_index, hyperparameters in enumerate(task.candidates):
            classifier = _fit_classifier(task, hyperparameters, *examples[hyperparameters["ngrams"]])
            held_out[candidate_index, ~training_mask] = predict_probabilities(
                classifier, test_matrices[hyperparameters["ngrams"]]
            )
    return int(
        np.argmax([average_precision_score(training_set.targets[is_study_row], row[is_study_row]) for row in held_out])
    )


def _build_examples(
    task: ClassifierTrainingTask, ngrams: int, rows: NDArray[np.intp], targets: NDArray[np.bool_]
) -> tuple[FeatureMatrix, AnyArray]:
    matrix = task.matrices[ngrams][rows]
    return (
        resample_classes(task.resampler, matrix, targets, task.seed)
        if 0 < targets.sum() < len(targets)
        else (matrix, targets)
    )


def _fit_classifier(
    task: ClassifierTrainingTask,
    hyperparameters: EstimatorHyperparameters,
    matrix: FeatureMatrix,
    targets: NDArray[np.bool_],
) -> ClassifierArrays:
    if not 0 < targets.sum() < len(targets):
        return {"constant": np.array([targets.any()], np.float32)}
    arrays = dict(
        SerializedEstimator.from_estimator(
            create_estimator(task.model, hyperparameters, task.seed).fit(matrix, targets.astype(np.int8))
        ).arrays
    )
    if task.model in ("svm", "svc"):
        arrays |= {name: arrays[name] * _SVM_MARGIN_SCALE for name in ("weights", "bias")}
    # A split threshold lies between two float32 values, so it must stay float64.
    is_roundable = {name: array.dtype == np.float64 and name != "threshold" for name, array in arrays.items()}
    return {
        name: np.atleast_1d(array.astype(np.float32) if is_roundable[name] else array) for name, array in arrays.items()
    }
