"""The published transformer pipeline: an encoder as a classifier, or as a feature extractor for a classical model."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from weakref import WeakKeyDictionary

import torch

from clinie.labels.label import compute_digest
from clinie.languages import PROFILES
from clinie.learning.evaluation.metrics import BoolArray, FloatArray
from clinie.learning.serialization import SerializedEstimator
from clinie.outcomes.encoder import OutcomeEncoder
from clinie.outcomes.fine_tuning import fine_tune_encoder, pretrain_encoder
from clinie.outcomes.models import (
    INNER_FOLD_COUNT,
    OutcomeAttributions,
    OutcomeFitResult,
    OutcomeTrainingConfig,
    assign_stratified_folds,
    load_arrays,
    save_arrays,
)
from clinie.outcomes.notes import Int64Array
from clinie.outcomes.random_search import RandomSearchFold, sample_candidates, select_best_candidate
from clinie.outcomes.summarization import get_window_sentences, strip_symbols, summarize_sentences
from clinie.outcomes.windows import ObservationWindow

_PASSAGE_LENGTH = 1500
"""Characters per pre-training text."""
_MAX_PASSAGES_PER_PATIENT = 20
_summary_cache: WeakKeyDictionary[ObservationWindow, dict[int, dict[int, str]]] = WeakKeyDictionary()


@dataclass
class TransformerOutcomeModel:
    encoder: OutcomeEncoder
    classical_estimator: SerializedEstimator | None

    def compute_scores(self, window: ObservationWindow, rows: Int64Array) -> FloatArray:
        return self.score_texts([_get_summary_text(self.encoder, window, row) for row in rows])

    def score_texts(self, texts: list[str]) -> FloatArray:
        vectors = self.encoder.encode_texts(texts)
        return (
            self.classical_estimator.compute_scores(vectors)
            if self.classical_estimator
            else self.encoder.predict_log_odds(vectors)
        )

    def compute_attributions(self, window: ObservationWindow, row: int) -> OutcomeAttributions:
        """Attribute the score to the summary's sentences, by scoring each on its own."""
        summary = _get_summary(self.encoder, window, row)
        scores = self.score_texts(list(summary.values()) or [""])
        return OutcomeAttributions({}, {}, dict(zip(summary, (scores - scores.min() + 1e-6).tolist(), strict=False)))

    def save(self, directory: Path) -> None:
        self.encoder.save(directory)
        save_arrays(directory, self.classical_estimator.to_prefixed_arrays("model") if self.classical_estimator else {})


def load(directory: Path) -> TransformerOutcomeModel:
    arrays = load_arrays(directory)
    return TransformerOutcomeModel(
        OutcomeEncoder(str(directory)), SerializedEstimator.from_prefixed_arrays(arrays, "model") if arrays else None
    )


def fit(
    window: ObservationWindow, rows: Int64Array, targets: BoolArray, config: OutcomeTrainingConfig
) -> OutcomeFitResult:
    """Fit the model. A fifth of the patients is held out, only to select the epoch and calibrate the scores."""
    project = window.notes.corpus.project
    encoder_name = config.transformer or PROFILES[project.language].outcome_transformer
    (objective, _, classical_name) = config.model.partition("-")
    torch.manual_seed(config.seed)
    encoder = OutcomeEncoder(encoder_name)
    is_validation = assign_stratified_folds(targets, INNER_FOLD_COUNT, config.seed) == 0
    texts = [_get_summary_text(encoder, window, row) for row in rows]
    checkpoint_directory = project.checkpoints_directory / compute_digest(
        [repr(replace(config, model=objective, jobs=None)), *texts, targets.tobytes().hex()]
    )
    if config.pretraining_epochs:
        passages = [passage for row in rows[~is_validation] for passage in _build_pretraining_passages(window, row)]
        pretrain_encoder(
            encoder,
            encoder_name,
            passages,
            config.pretraining_epochs,
            config.seed,
            checkpoint_directory / "pretraining",
        )
    fine_tune_encoder(
        encoder,
        objective,
        texts,
        targets,
        is_validation,
        config.epochs,
        config.pairs,
        config.seed,
        checkpoint_directory,
    )
    shutil.rmtree(checkpoint_directory, ignore_errors=True)
    model = TransformerOutcomeModel(encoder, None)
    if classical_name:
        vectors = encoder.encode_texts(
            [text for text, is_held_out in zip(texts, is_validation, strict=True) if not is_held_out]
        )
        training_targets = targets[~is_validation]
        sampled_candidates = sample_candidates(classical_name, config.candidates, config.seed)
        candidates = [
            candidate._replace(weighting="counts", term_count=vectors.shape[1]) for candidate in sampled_candidates
        ]
        fold_indexes = assign_stratified_folds(training_targets, INNER_FOLD_COUNT, config.seed)
        folds = [
            RandomSearchFold({"counts": (vectors, vectors[0])}, fold_indexes != fold, training_targets)
            for fold in range(INNER_FOLD_COUNT)
        ]
        model.classical_estimator = select_best_candidate(folds, candidates, config.jobs)[0].fit(
            vectors, training_targets
        )
    return OutcomeFitResult(model, model.compute_scores(window, rows[is_validation]), targets[is_validation])


def _get_summary(encoder: OutcomeEncoder, window: ObservationWindow, row: int) -> dict[int, str]:
    summary_by_row = _summary_cache.setdefault(window, {})
    if row not in summary_by_row:
        summary_by_row[row] = summarize_sentences(
            get_window_sentences(window, row), encoder.token_budget, encoder.count_tokens
        )
    return summary_by_row[row]


def _get_summary_text(encoder: OutcomeEncoder, window: ObservationWindow, row: int) -> str:
    return " ".join(_get_summary(encoder, window, row).values())


def _build_pretraining_passages(window: ObservationWindow, row: int) -> list[str]:
    """Return passages from before the cutoff. `row` must be a training patient."""
    text = " ".join(strip_symbols(sentence.text) for sentence in get_window_sentences(window, row))
    return [text[offset : offset + _PASSAGE_LENGTH] for offset in range(0, len(text), _PASSAGE_LENGTH)][
        -_MAX_PASSAGES_PER_PATIENT:
    ]
