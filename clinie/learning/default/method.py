"""Training of the default model.

The trees must learn how well counts and learned phrases generalize to unseen records. Each record's features are
therefore computed from the statistics of the other folds, as a new record's are from all folds.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from clinie.common.errors import InputError
from clinie.common.executors import map_ordered
from clinie.common.messages import format_count, format_truncated_list
from clinie.common.progress import ProgressReporter, ignore_progress
from clinie.labels.label import Label, LabelKey, compute_digest, get_labelled_records
from clinie.learning.corpus import Corpus, resolve_label_term
from clinie.learning.default.boosting import (
    FIRST_STAGE_PARAMETERS,
    BoostedTree,
    BoostingParameters,
    BoostingTask,
    Float64Array,
    fit_boosted_trees,
    predict_correction,
    to_probabilities,
)
from clinie.learning.default.context import ContextMatrix
from clinie.learning.default.label_statistics import LabelStatistics, TrainingStatistics, update_label_statistics
from clinie.learning.default.model import (
    FEATURE_SCHEMA_VERSION,
    MIN_QUERY_PHRASE_PROBABILITY,
    MODEL_FILE_NAME,
    DefaultModel,
    ModelHeader,
    PairFeatureExtractor,
    compute_initial_log_odds,
    select_best_mention,
)
from clinie.learning.default.phrases import PhraseMatrix, PhraseProbabilities
from clinie.learning.default.sampling import select_excluded_records
from clinie.learning.default.stacking import (
    STACKING_PARAMETERS,
    build_pair_spans,
    build_stacking_features,
    make_span_row,
)
from clinie.learning.evaluation.splits import exclude_records
from clinie.learning.methods import Fitted, Plan
from clinie.learning.thresholds import compute_f1_thresholds

_FOLD_COUNT = 10
_FOREST_COUNT = 5
_MAX_AUXILIARY_WORDS = 2e8
"""Search budget for auxiliary labels, in words times labels."""
_MAX_AUXILIARY_COST = 2e9
"""The same budget including the cost of hints, since prediction also searches for the auxiliary labels."""
_MAX_AUXILIARY_LABELS = 300
_MIN_EVIDENCE_PROBABILITY = 0.05
_MIN_PARALLEL_PAIRS = 20_000
"""Number of (label, record) pairs from which worker processes are used."""
_MENTION_PRIOR_WEIGHT = 0.7
"""Fraction of a label attributed to a direct mention before any learned phrase is credited."""


def load(directory: Path) -> DefaultModel:
    content = (directory / MODEL_FILE_NAME).read_bytes()
    if (version := msgspec.json.decode(content, type=ModelHeader).feature_schema_version) != FEATURE_SCHEMA_VERSION:
        raise InputError(
            f"The model in {directory} has feature schema version {version}; expected {FEATURE_SCHEMA_VERSION}. "
            "Run `clinie train` again."
        )
    return msgspec.json.decode(content, type=DefaultModel)


def fit(
    corpus: Corpus,
    target_labels: Sequence[Label],
    auxiliary_labels: Sequence[Label],
    plan: Plan,
    progress: ProgressReporter,
) -> Fitted:
    competing_labels, sampled_labels = _select_auxiliary_labels(corpus, target_labels, auxiliary_labels)
    labels = [*target_labels, *competing_labels, *sampled_labels]
    if not (excluded_codes := select_excluded_records(corpus, labels, plan.seed)):
        return _fit_model(corpus, labels, len(target_labels), plan, progress)
    fitted = _fit_model(corpus, list(exclude_records(labels, excluded_codes)), len(target_labels), plan, progress)
    sample_note = f"; in a random {len(get_labelled_records(labels) - excluded_codes):,} of the labelled records"
    fitted.basis = {key: basis + sample_note for key, basis in fitted.basis.items()}
    # The threshold for plan.recall requires a held-out probability for every positive.
    excluded_positives = (
        excluded_codes.intersection(study_code for label in target_labels for study_code in label.positives)
        if plan.recall
        else ()
    )
    for study_codes in corpus.split_into_batches(excluded_positives, len(labels)):
        for key, scores in fitted.model.score(corpus, list(fitted.held_out), study_codes, ignore_progress).items():
            fitted.held_out[key] |= {study_code: score.probability for study_code, score in scores.items()}
    return fitted


def _fit_model(
    corpus: Corpus, labels: Sequence[Label], target_count: int, plan: Plan, progress: ProgressReporter
) -> Fitted:
    """Fit a model whose target labels are the first `target_count` of `labels`."""
    training_data = _TrainingData(corpus, labels, encoder := plan.options.get("encoder"), progress)
    folds = np.random.RandomState(plan.seed).permutation(len(training_data.records)) % _FOLD_COUNT
    fold_features, fold_log_odds, pair_targets, pair_indexes, span_rows = [], [], [], [], []
    for fold in progress(range(_FOLD_COUNT), "Learning", _FOLD_COUNT):
        statistics, context_weights = training_data.fit_statistics(folds != fold)
        held_out = {training_data.records[row]: row for row in np.flatnonzero(folds == fold).tolist()}
        candidates = [
            (pair, phrase_matches)
            for pair, phrase_matches in training_data.extractor.find_candidates(statistics, held_out)
            if training_data.study_codes[held_out[pair.record]] in labels[pair.label].labelled
        ]
        fold_log_odds.append(compute_initial_log_odds(candidates))
        fold_features.append(training_data.extractor.build_feature_matrix(statistics, context_weights, candidates))
        for pair, phrase_matches in candidates:
            span_rows.append(make_span_row(pair.label, select_best_mention(pair, phrase_matches)))
            pair_targets.append(training_data.study_codes[held_out[pair.record]] in labels[pair.label].positives)
            pair_indexes.append(
                (
                    pair.label,
                    held_out[pair.record],
                    fold % _FOREST_COUNT,
                    statistics.labels[pair.label].positive_count > 0,
                )
            )
    features = np.concatenate(fold_features)
    log_odds = np.concatenate(fold_log_odds)
    targets = np.array(pair_targets, bool)
    label_indexes, row_indexes, forest_indexes, is_trained = np.array(pair_indexes, int).reshape(-1, 4).T
    fit_forests = partial(_fit_forests, targets, is_trained == 1, forest_indexes, plan.seed, progress)
    forests, log_odds = fit_forests(
        features, log_odds, FIRST_STAGE_PARAMETERS, corpus.jobs if len(targets) >= _MIN_PARALLEL_PAIRS else 0
    )
    stacking_features = build_stacking_features(
        build_pair_spans(span_rows),
        to_probabilities(log_odds) * is_trained,
        [LabelStatistics(*training_label.key) for training_label in labels],
    )
    stacking_forests, log_odds = fit_forests(stacking_features, log_odds, STACKING_PARAMETERS, 0)
    probabilities = to_probabilities(log_odds)
    held_out_probabilities: dict[LabelKey, dict[str, float]] = {label.key: {} for label in labels}
    for label, row, probability in zip(
        label_indexes.tolist(), row_indexes.tolist(), probabilities.tolist(), strict=True
    ):
        held_out_probabilities[labels[label].key][training_data.study_codes[row]] = probability
    statistics, context_weights = training_data.fit_statistics(np.ones(len(folds), bool))
    positive_counts = np.array([len(label.positives) for label in labels])
    thresholds = compute_f1_thresholds(
        probabilities[is_trained == 1], targets[is_trained == 1], label_indexes[is_trained == 1], positive_counts
    )
    statistics_by_key = dict(zip((label.key for label in labels[:target_count]), statistics.labels, strict=False))
    informative_phrases = {
        key: training_data.select_informative_phrases(label_index, statistics_by_key[key])
        for label_index, key in enumerate(statistics_by_key)
    }
    return Fitted(
        DefaultModel(
            list(statistics.labels),
            context_weights,
            forests,
            encoder,
            0 if plan.recall else _MIN_EVIDENCE_PROBABILITY,
            stacking_forests,
        ),
        {key: held_out_probabilities[key] for key in statistics_by_key},
        dict(zip(statistics_by_key, thresholds, strict=False)),
        {
            key: "; ".join(_describe_training_basis(label, informative_phrases[key], len(labels)))
            for key, label in statistics_by_key.items()
        },
        {
            key: {
                text: phrase_probability
                for text, phrase_probability in label_phrases.items()
                if phrase_probability >= MIN_QUERY_PHRASE_PROBABILITY
            }
            for key, label_phrases in informative_phrases.items()
        },
    )


def _fit_forests(
    targets: NDArray[np.bool_],
    is_trained: NDArray[np.bool_],
    forest_indexes: NDArray[np.int64],
    seed: int,
    progress: ProgressReporter,
    features: NDArray[np.float32],
    initial_log_odds: Float64Array,
    parameters: BoostingParameters,
    jobs: int | None,
) -> tuple[list[list[BoostedTree]], Float64Array]:
    """Return the forests and each pair's out-of-fold log odds.

    Labels without positives keep the `query` probability, so their pairs are neither trained on nor corrected.
    """
    training_masks = [is_trained & (forest_indexes != forest) for forest in range(_FOREST_COUNT if len(targets) else 0)]
    tasks = (
        BoostingTask(features[mask], initial_log_odds[mask], targets[mask], seed + index, parameters)
        for index, mask in enumerate(training_masks)
    )
    forests = list(progress(map_ordered(fit_boosted_trees, tasks, jobs), "Weighing", len(training_masks)))
    log_odds = initial_log_odds.copy()
    for training_mask, trees in zip(training_masks, forests, strict=True):
        log_odds[is_trained & ~training_mask] += predict_correction(trees, features[is_trained & ~training_mask])
    return forests, log_odds


class _TrainingData:
    """The labelled records, preprocessed so that statistics can be fitted on any subset."""

    def __init__(
        self, corpus: Corpus, labels: Sequence[Label], encoder: str | None, progress: ProgressReporter
    ) -> None:
        self._labels = labels
        labelled_sets = {id(label.labelled): label.labelled for label in labels}
        self.study_codes = corpus.sort_study_codes(get_labelled_records(labels))
        self.records = [corpus.index.by_study_code[study_code].id for study_code in self.study_codes]
        self.extractor = PairFeatureExtractor(
            corpus, [label.key for label in labels], frozenset(self.records), encoder, progress
        )
        row_by_record = {record: row for row, record in enumerate(self.records)}
        self._pairs = sorted(
            (
                (row_by_record[pair.record], pair.label, pair)
                for pair in self.extractor.pairs.values()
                if (pair.mentions or pair.related)
                and self.study_codes[row_by_record[pair.record]] in labels[pair.label].labelled
            ),
            key=lambda entry: entry[:2],
        )
        self._targets = np.array(
            [self.study_codes[row] in labels[label].positives for row, label, _ in self._pairs], bool
        )
        self._rows = np.array([row for row, _, _ in self._pairs], int)
        self._is_strong_match = np.array(
            [bool(pair.mentions) and pair.mentions[0].similarity > 0.5 for *_, pair in self._pairs], bool
        )
        self._context_matrix = ContextMatrix(
            [self.extractor.get_context(pair) for *_, pair in self._pairs], self._rows.tolist()
        )
        self._phrase_matrix = PhraseMatrix(corpus, self.records)
        self._mention_priors = {
            (label, row): _MENTION_PRIOR_WEIGHT * pair.untrained_probability for row, label, pair in self._pairs
        }
        row_by_code = {study_code: row for row, study_code in enumerate(self.study_codes)}
        cells = [
            (label_index, row_by_code[study_code])
            for label_index, label in enumerate(labels)
            for study_code in label.positives
        ]
        coordinates = tuple(np.array(cells, int).reshape(-1, 2).T)
        self._positives = sparse.csr_array(
            (np.ones(len(cells), np.float32), coordinates), (len(labels), len(self.study_codes))
        )
        self._labelled_masks = {
            key: np.array([study_code in labelled_set for study_code in self.study_codes], bool)
            for key, labelled_set in labelled_sets.items()
        }

    def fit_statistics(self, training_mask: NDArray[np.bool_]) -> tuple[TrainingStatistics, dict[str, float]]:
        positive_counts = self._positives @ training_mask.astype(np.float32)
        statistics = [
            LabelStatistics(*label.key, int(positive_count))
            for label, positive_count in zip(self._labels, positive_counts, strict=True)
        ]
        for (row, label, pair), is_positive in zip(self._pairs, self._targets.tolist(), strict=True):
            if training_mask[row]:
                update_label_statistics(statistics[label], pair, is_positive)
        for labelled_set_id, labelled_mask in self._labelled_masks.items():
            label_indexes = [
                label_index for label_index, label in enumerate(self._labels) if id(label.labelled) == labelled_set_id
            ]
            for label_index, phrases in self._phrase_matrix.fit_phrases(
                self._positives, label_indexes, training_mask & labelled_mask, self._mention_priors
            ):
                statistics[label_index].phrases = phrases
        return TrainingStatistics(statistics), self._context_matrix.fit_weights(
            training_mask[self._rows] & self._is_strong_match, self._targets
        )

    def select_informative_phrases(self, label_index: int, label: LabelStatistics) -> PhraseProbabilities:
        """Return the phrases that match positives with no confident mention. Others may be mere co-occurrences."""
        positives = (self.records[row] for row in self._positives[[label_index]].indices)
        pairs, category = self.extractor.pairs, self.extractor.matches[label_index].term.category
        unexplained = {
            record for record in positives if not (pair := pairs.get((label_index, record))) or not pair.is_confident
        }
        return {
            phrase: phrase_probability
            for phrase, phrase_probability in label.phrases.items()
            if len(unexplained.intersection(self.extractor.retriever.find_phrase(phrase, category, True))) > 1
        }


def _select_auxiliary_labels(
    corpus: Corpus, target_labels: Sequence[Label], auxiliary_labels: Sequence[Label]
) -> tuple[list[Label], list[Label]]:
    """Return the labels that may match the same words as a target label, and a deterministic sample of the rest."""
    if not auxiliary_labels:
        return [], []
    stems = corpus.searcher.stems
    alias_stem_sets = [
        set(alias.stems) for label in target_labels for alias in resolve_label_term(corpus.searcher, label.key).aliases
    ]
    max_labels = int(
        min(
            _MAX_AUXILIARY_LABELS,
            _MAX_AUXILIARY_WORDS / (corpus.word_count + 1),
            _MAX_AUXILIARY_COST / (corpus.search_cost + 1),
        )
    )

    def is_competing(label: Label) -> bool:
        name_stems = set(stems.get_content_stems(label.key.name))
        return any(name_stems >= alias_stems for alias_stems in alias_stem_sets)

    shuffled = sorted(auxiliary_labels, key=lambda label: (len(label.positives) < 2, compute_digest(label.key)))
    competing_labels = list(filter(is_competing, shuffled))[: max_labels + 1]
    return competing_labels, [label for label in shuffled if label not in competing_labels][:max_labels]


def _describe_training_basis(
    label: LabelStatistics, learned_phrases: PhraseProbabilities, label_count: int
) -> Iterator[str]:
    if not label.positive_count:
        yield "no positive record, so on its name and aliases alone, as `clinie query` does"
        return
    positive_count, record_count = label.confident_counts
    yield f"{format_count(label.positive_count, 'positive record')}, {positive_count} with its name or a synonym"
    if record_count > positive_count:
        yield f"{format_count(record_count - positive_count, 'negative record')} with such words too"
    if phrases := [
        f'"{phrase}"'
        for phrase, phrase_probability in learned_phrases.items()
        if phrase_probability >= MIN_QUERY_PHRASE_PROBABILITY / 2
    ]:
        yield f"learned {format_truncated_list(phrases)}"
    if label_count > 1:
        yield f"what {format_count(label_count - 1, 'other label')} showed of how far to trust a mention"
