"""The trained default model and its scoring."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from clinie.common.progress import ProgressReporter
from clinie.labels.label import LabelKey
from clinie.learning.corpus import Corpus
from clinie.learning.default.boosting import (
    BoostedTree,
    Float64Array,
    predict_mean_correction,
    to_log_odds,
    to_probabilities,
)
from clinie.learning.default.context import extract_context, score_context
from clinie.learning.default.features import extract_pair_features
from clinie.learning.default.label_statistics import LabelStatistics, TrainingStatistics
from clinie.learning.default.pairs import LabelRecordPair, add_semantic_matches, build_pairs
from clinie.learning.default.retrieval import LabelRetriever
from clinie.learning.default.stacking import build_pair_spans, build_stacking_features, make_span_row
from clinie.learning.methods import Score, Scores
from clinie.search.mentions import Mention
from clinie.search.query_evaluator import TermMention

MODEL_FILE_NAME = "model.json"
MIN_QUERY_PHRASE_PROBABILITY = 0.55
FEATURE_COUNT = 55
FEATURE_SCHEMA_VERSION = 1
"""Trees refer to features by index. Increment this when the features of either stage change in order or meaning."""
PhraseMatches = list[tuple[float, Mention]]
"""(phrase probability, best mention in the record) for each matching learned phrase, best first."""


class PairFeatureExtractor:
    """Collects the (label, record) pairs that have evidence, and extracts their features."""

    def __init__(
        self,
        corpus: Corpus,
        keys: Sequence[LabelKey],
        records: frozenset[int],
        encoder: str | None,
        progress: ProgressReporter,
    ) -> None:
        self._index, self.keys, self.retriever = corpus.index, keys, LabelRetriever.from_corpus(corpus, records)
        self._searcher = corpus.searcher
        self.matches = self.retriever.get_all_matches(keys, progress)
        self.pairs = build_pairs(keys, self.matches, records)
        if encoder is not None:
            add_semantic_matches(
                self.pairs, keys, self.retriever.find_semantic_matches(keys, encoder, progress), records
            )
        self._pairs_by_record: dict[int, list[LabelRecordPair]] = defaultdict(list)
        self._confident_pairs: dict[tuple[int, bool], list[LabelRecordPair]] = defaultdict(list)
        for pair in self.pairs.values():
            self._pairs_by_record[pair.record].append(pair)
            if pair.is_confident and pair.unambiguous_mentions:
                self._confident_pairs[pair.record, self.matches[pair.label].term.is_drug].append(pair)
        self._dictionary_stems = set(self._index.get_words(in_dictionary=True).values())
        self._contexts: dict[tuple[int, int], list[str]] = {}

    def get_context(self, pair: LabelRecordPair) -> list[str]:
        if (context := self._contexts.get((pair.label, pair.record))) is None:
            context = self._contexts[pair.label, pair.record] = extract_context(
                pair, self.keys[pair.label].category, self._dictionary_stems
            )
        return context

    def find_candidates(
        self, statistics: TrainingStatistics, records: Collection[int]
    ) -> list[tuple[LabelRecordPair, PhraseMatches]]:
        """Return the pairs of `records`, including those matched only by a learned phrase, sorted by text digest."""
        phrase_matches: dict[tuple[int, int], PhraseMatches] = defaultdict(list)
        for label_index, label in enumerate(statistics.labels):
            for phrase, phrase_probability in label.phrases.items():
                for record, mentions in self.retriever.find_phrase(
                    phrase, self.matches[label_index].term.category, True
                ).items():
                    if record in records:
                        phrase_matches[label_index, record].append(
                            (phrase_probability, max(mentions, key=lambda mention: mention.probability))
                        )
        pairs = [pair for record in records for pair in self._pairs_by_record.get(record, ())]
        pairs += [LabelRecordPair(*pair_key) for pair_key in phrase_matches if pair_key not in self.pairs]
        pairs.sort(key=lambda pair: (self._index.records[pair.record].digest, pair.record, pair.label))
        return [
            (
                pair,
                sorted(
                    phrase_matches.get((pair.label, pair.record), ()),
                    key=lambda phrase_match: -phrase_match[0] * phrase_match[1].probability,
                ),
            )
            for pair in pairs
        ]

    def build_feature_matrix(
        self,
        statistics: TrainingStatistics,
        context_weights: dict[str, float],
        candidates: Sequence[tuple[LabelRecordPair, PhraseMatches]],
    ) -> NDArray[np.float32]:
        values = chain.from_iterable(
            self._extract_features(statistics, context_weights, *candidate) for candidate in candidates
        )
        return np.fromiter(values, np.float32).reshape(len(candidates), FEATURE_COUNT)

    def _extract_features(
        self,
        statistics: TrainingStatistics,
        context_weights: dict[str, float],
        pair: LabelRecordPair,
        phrase_matches: PhraseMatches,
    ) -> list[float]:
        static_features = extract_pair_features(
            pair, self._confident_pairs.get((pair.record, self.matches[pair.label].term.is_drug), ()), self._searcher
        )
        return [
            *static_features,
            *statistics.extract_features(pair, phrase_matches),
            score_context(context_weights, self.get_context(pair)),
        ]


def compute_initial_log_odds(candidates: Iterable[tuple[LabelRecordPair, PhraseMatches]]) -> Float64Array:
    """Return the log odds before boosting: the higher of the `query` and the learned phrase probabilities."""
    probabilities = (
        max(
            pair.untrained_probability, phrase_matches[0][0] * phrase_matches[0][1].probability if phrase_matches else 0
        )
        for pair, phrase_matches in candidates
    )
    return to_log_odds(np.fromiter(probabilities, float))


class ModelHeader(msgspec.Struct):
    """The keys of model.json that are checked before the model is decoded."""

    feature_schema_version: int = 1


class DefaultModel(
    msgspec.Struct,
    rename={
        "context_weights": "context",
        "min_evidence_probability": "proves_from",
        "stacking_forests": "second_forests",
    },
):
    labels: list[LabelStatistics]
    """The target labels, and the labels that compete with them for the same words."""
    context_weights: dict[str, float]
    forests: list[list[BoostedTree]]
    encoder: str | None
    min_evidence_probability: float = 0.0
    """Below this probability, a hint alone is not reported as evidence. No decision threshold is lower."""
    stacking_forests: list[list[BoostedTree]] = []

    def score(
        self, corpus: Corpus, keys: Sequence[LabelKey], study_codes: Collection[str], progress: ProgressReporter
    ) -> Scores:
        records = frozenset(corpus.index.by_study_code[study_code].id for study_code in study_codes)
        extractor = PairFeatureExtractor(
            corpus,
            [LabelKey(label_statistics.category, label_statistics.name) for label_statistics in self.labels],
            records,
            self.encoder,
            progress,
        )
        statistics = TrainingStatistics(self.labels)
        scores: Scores = {key: {} for key in keys}
        candidates = extractor.find_candidates(statistics, records)
        requested_records = {pair.record for pair, _ in candidates if extractor.keys[pair.label] in scores}
        if not (candidates := [candidate for candidate in candidates if candidate[0].record in requested_records]):
            return scores
        mentions = [select_best_mention(*candidate) for candidate in candidates]
        spans = build_pair_spans(
            [
                make_span_row(pair.label, best_mention)
                for (pair, _), best_mention in zip(candidates, mentions, strict=True)
            ]
        )
        is_trained = np.array([label.positive_count > 0 for label in self.labels])[spans.label]
        log_odds = compute_initial_log_odds(candidates)
        log_odds += predict_mean_correction(
            self.forests, extractor.build_feature_matrix(statistics, self.context_weights, candidates)
        )
        log_odds += predict_mean_correction(
            self.stacking_forests, build_stacking_features(spans, to_probabilities(log_odds) * is_trained, self.labels)
        )
        for (pair, _), mention, probability in zip(
            candidates, mentions, to_probabilities(log_odds).tolist(), strict=True
        ):
            if (key := extractor.keys[pair.label]) in scores:
                probability = probability if self.labels[pair.label].positive_count else pair.untrained_probability
                has_evidence = pair.mentions or probability >= self.min_evidence_probability
                evidence = TermMention(extractor.matches[pair.label].term, mention) if has_evidence else None
                scores[key][corpus.index.records[pair.record].study_code] = Score(probability, evidence)
        return scores

    def save(self, directory: Path) -> None:
        fields = msgspec.to_builtins(ModelHeader(FEATURE_SCHEMA_VERSION)) | msgspec.to_builtins(self)
        (directory / MODEL_FILE_NAME).write_bytes(msgspec.json.encode(fields))


def select_best_mention(pair: LabelRecordPair, phrase_matches: PhraseMatches) -> Mention:
    scored_mentions = [
        (label_mention.mention.probability + 0.1, label_mention.mention) for label_mention in pair.mentions[:1]
    ]
    scored_mentions += [
        (phrase_probability * mention.probability, mention) for phrase_probability, mention in phrase_matches[:1]
    ]
    scored_mentions += [
        (0.3 * label_mention.mention.probability, label_mention.mention) for label_mention in pair.related[:1]
    ]
    scored_mentions += (
        [(0.3 * pair.partial_match[0] * pair.partial_match[1].probability, pair.partial_match[1])]
        if pair.partial_match
        else []
    )
    scored_mentions += [
        (0.5 * neighbour.similarity**2 * neighbour.mention.probability, neighbour.mention)
        for neighbour in pair.semantic_mentions[:1]
    ]
    return max(scored_mentions, key=lambda scored_mention: scored_mention[0])[1]
