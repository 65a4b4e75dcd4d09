"""Training of the published models: shared features, then a training set and a classifier per label."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from clinie.common.messages import format_count
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import Label, LabelKey, get_labelled_records
from clinie.learning.corpus import Corpus
from clinie.learning.evaluation.splits import exclude_records
from clinie.learning.methods import ENSEMBLE_MODEL, Fitted, Plan
from clinie.learning.published.classifiers import FOLD_COUNT, ClassifierTrainingTask, fit_classifiers
from clinie.learning.published.estimators import (
    MODEL_SPECS,
    EstimatorHyperparameters,
    get_feature_spec,
    list_hyperparameters,
)
from clinie.learning.published.features import FeatureMatrix, PassageVectorizer
from clinie.learning.published.model import (
    MIN_REPORTED_PROBABILITY,
    EnsembleMember,
    PublishedModel,
    build_model_inputs,
    get_similarity_spec,
    import_networks,
)
from clinie.learning.published.options import parse_options
from clinie.learning.published.preprocessing import PassageTokenizer
from clinie.learning.published.training_sets import LabelTrainingSet, TrainingSetBuilder

DECISION_THRESHOLD = 0.5


def load(directory: Path) -> PublishedModel:
    return PublishedModel.load(directory)


def fit(
    corpus: Corpus,
    target_labels: Sequence[Label],
    auxiliary_labels: Sequence[Label],
    plan: Plan,
    progress: ProgressReporter,
) -> Fitted:
    """Fit the model. Held-out probabilities need five more trainings, so they are computed only for `plan.recall`."""
    # A single thread makes floating-point sums independent of the core count.
    with threadpool_limits(1):
        model, training_sets, basis_summaries = _fit_model(corpus, target_labels, plan, progress)
        held_out = (
            _predict_out_of_fold(corpus, target_labels, plan, progress)
            if plan.recall
            else {key: {} for key in model.keys}
        )
    return Fitted(
        model,
        held_out,
        dict.fromkeys(model.keys, DECISION_THRESHOLD),
        dict(zip(model.keys, basis_summaries, strict=True)),
        supplemented={
            key: training_set.external_count
            for key, training_set in zip(model.keys, training_sets, strict=True)
            if training_set.external_count
        },
    )


def _fit_model(
    corpus: Corpus, labels: Sequence[Label], plan: Plan, progress: ProgressReporter
) -> tuple[PublishedModel, list[LabelTrainingSet], list[str]]:
    options, study_codes = parse_options(plan.options), corpus.sort_study_codes(get_labelled_records(labels))
    model_names = list(dict.fromkeys(options.members)) if plan.model == ENSEMBLE_MODEL else [plan.model]
    if any(MODEL_SPECS[model_name].is_network for model_name in model_names):
        import_networks()
    grids = {model_name: list_hyperparameters(model_name, options) for model_name in model_names}
    specs_by_model = {
        model_name: {
            candidate["ngrams"]: get_feature_spec(model_name, options, candidate["ngrams"])
            for candidate in grids[model_name]
        }
        for model_name in model_names
    }
    feature_specs = [feature_spec for model_specs in specs_by_model.values() for feature_spec in model_specs.values()]
    vectorizer = PassageVectorizer.fit(
        corpus, study_codes, [label.key.name for label in labels], feature_specs, options, plan.seed
    )
    builder = TrainingSetBuilder(
        corpus,
        study_codes,
        vectorizer,
        similarity_spec := get_similarity_spec(model_names[0], options),
        options,
        plan.seed,
    )
    training_sets = [builder.build(label) for label in progress(labels, "Choosing examples", len(labels))]
    batch = PassageTokenizer.from_corpus(corpus).build_batch(builder.passages, vectorizer.vocabulary)
    members, selected_hyperparameters = [], []
    for model_name, grid in grids.items():
        matrices = {
            ngrams: build_model_inputs(model_name, vectorizer, feature_spec, batch, corpus.jobs)
            for ngrams, feature_spec in specs_by_model[model_name].items()
        }
        network_weights = {}
        if MODEL_SPECS[model_name].is_network:
            best_hyperparameters, network_weights = import_networks().fit_network(
                model_name, grid, matrices, training_sets, plan.seed
            )
            grid = [best_hyperparameters]
            matrices = {
                best_hyperparameters["ngrams"]: import_networks().compute_hidden_features(
                    model_name, network_weights, matrices[best_hyperparameters["ngrams"]]
                )
            }
        classifiers = fit_classifiers(
            ClassifierTrainingTask(model_name, grid, options.resample, plan.seed, matrices, training_sets), corpus.jobs
        )
        members.append(
            EnsembleMember(
                model_name, list(progress(classifiers, f"Training {model_name}", len(labels))), network_weights
            )
        )
        selected_hyperparameters = [grid[int(classifier["candidate"][0])] for classifier in members[-1].classifiers]
    matrix = vectorizer.transform(similarity_spec, batch, corpus.jobs)
    directions = np.array(
        [_compute_mean_difference(matrix, training_set) for training_set in training_sets], np.float32
    )
    keys = [label.key for label in labels]
    min_evidence_probability = MIN_REPORTED_PROBABILITY if plan.recall else DECISION_THRESHOLD
    basis_summaries = [
        "; ".join(_describe_training_basis(label, training_set, model_names, hyperparameters if options.grid else {}))
        for label, training_set, hyperparameters in zip(labels, training_sets, selected_hyperparameters, strict=True)
    ]
    return (
        PublishedModel(keys, options, vectorizer, members, directions, min_evidence_probability),
        training_sets,
        basis_summaries,
    )


def _predict_out_of_fold(
    corpus: Corpus, labels: Sequence[Label], plan: Plan, progress: ProgressReporter
) -> dict[LabelKey, dict[str, float]]:
    study_codes, keys = corpus.sort_study_codes(get_labelled_records(labels)), [label.key for label in labels]
    order = np.random.RandomState(plan.seed).permutation(len(study_codes))
    held_out_probabilities: dict[LabelKey, dict[str, float]] = {key: {} for key in keys}
    for fold in progress(range(min(FOLD_COUNT, len(study_codes))), "Setting thresholds", FOLD_COUNT):
        test_codes = {study_codes[index] for index in order[fold::FOLD_COUNT]}
        model, _, _ = _fit_model(corpus, list(exclude_records(labels, test_codes)), plan, ignore_progress)
        for study_code, _, probabilities, _ in model.predict_records(corpus, keys, test_codes):
            for label, probability in zip(labels, probabilities.tolist(), strict=True):
                if study_code in label.labelled:
                    held_out_probabilities[label.key][study_code] = probability
    return held_out_probabilities


def _compute_mean_difference(matrix: FeatureMatrix, training_set: LabelTrainingSet) -> FeatureMatrix:
    positive_count, negative_count = max(int(training_set.targets.sum()), 1), max(int((~training_set.targets).sum()), 1)
    return (
        np.bincount(
            training_set.rows, np.where(training_set.targets, 1 / positive_count, -1 / negative_count), matrix.shape[0]
        ).astype("f")
        @ matrix
    )


def _describe_training_basis(
    label: Label, training_set: LabelTrainingSet, model_names: Sequence[str], hyperparameters: EstimatorHyperparameters
) -> Iterator[str]:
    if not training_set.targets.any():
        yield "no positive example, so it answers no for every record. The default model needs none"
        return
    if training_set.targets.all():
        yield "no negative example, so it answers yes for every record. The default model needs none"
        return
    yield f"{format_count(len(label.positives), 'positive')}, by {', '.join(model_names)}"
    if training_set.external_count:
        yield format_count(
            training_set.external_count, "template sentence" if training_set.uses_templates else "supplement note"
        )
    if hyperparameters and len(model_names) == 1:
        yield ", ".join(f"{name} {value}" for name, value in hyperparameters.items())
