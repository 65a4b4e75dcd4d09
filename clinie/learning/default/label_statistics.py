"""Per-label statistics learned from labelled records, and the features derived from them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from clinie.learning.default.pairs import LabelMention, LabelRecordPair
from clinie.learning.default.phrases import PhraseProbabilities
from clinie.search.mentions import Mention

PositiveRateCounts = tuple[int, int]
"""(positive records, total records)."""
_ZERO_COUNTS: PositiveRateCounts = 0, 0


class LabelStatistics(
    msgspec.Struct,
    omit_defaults=True,
    rename={"positive_count": "positives", "confident_counts": "firm", "alias_counts": "wordings"},
):
    category: str
    name: str
    positive_count: int = 0
    confident_counts: PositiveRateCounts = _ZERO_COUNTS
    """Counts over the records with a confident mention."""
    alias_counts: dict[str, PositiveRateCounts] = {}
    """For each alias key, counts over the records that contain the alias."""
    phrases: PhraseProbabilities = {}


class TrainingStatistics:
    def __init__(self, labels: Sequence[LabelStatistics]) -> None:
        self.labels = labels
        totals: dict[str, list[int]] = defaultdict(lambda: [1, 2])
        self._positives_by_name = Counter[str]()
        for label in labels:
            totals[label.category][0] += label.confident_counts[0]
            totals[label.category][1] += label.confident_counts[1]
            self._positives_by_name[label.name] += label.positive_count
        self._precision_by_category = {
            category: positive_count / record_count for category, (positive_count, record_count) in totals.items()
        }

    def extract_features(self, pair: LabelRecordPair, phrase_matches: Sequence[tuple[float, Mention]]) -> list[float]:
        label = self.labels[pair.label]
        category_precision = self._precision_by_category[label.category]
        top_mention = next(iter(pair.mentions or pair.related), None)
        competitors = top_mention.competitors if top_mention else []
        alias_counts = self._get_alias_counts(top_mention) if top_mention else _ZERO_COUNTS
        probabilities = sorted(
            (probability * mention.assertion.probability for probability, mention in phrase_matches), reverse=True
        )
        return [
            category_precision,
            math.log(label.positive_count + 1),
            label.positive_count / (self._positives_by_name[label.name] or 1),
            _compute_smoothed_rate(label.confident_counts, category_precision),
            label.confident_counts[1],
            _compute_smoothed_rate((label.confident_counts[0], label.positive_count), 0.5),
            _compute_smoothed_rate(alias_counts, 0.3),
            alias_counts[1],
            max(
                (
                    _compute_smoothed_rate(self._get_alias_counts(label_mention), 0.3)
                    for label_mention in pair.mentions + pair.related
                ),
                default=0,
            ),
            max(
                (_compute_smoothed_rate(self._get_alias_counts(competitor), 0.1) for competitor in competitors),
                default=0,
            ),
            label.positive_count / (1 + label.positive_count + sum(self._iter_positive_counts(competitors))),
            probabilities[0] if probabilities else 0,
            1 - math.prod(1 - probability for probability in probabilities),
        ]

    def _get_alias_counts(self, label_mention: LabelMention) -> PositiveRateCounts:
        return self.labels[label_mention.label].alias_counts.get(label_mention.alias_key, _ZERO_COUNTS)

    def _iter_positive_counts(self, competitors: Iterable[LabelMention]) -> Iterable[int]:
        return (self.labels[label].positive_count for label in {competitor.label for competitor in competitors})


def update_label_statistics(label: LabelStatistics, pair: LabelRecordPair, is_positive: bool) -> None:
    if pair.is_confident:
        label.confident_counts = label.confident_counts[0] + is_positive, label.confident_counts[1] + 1
    affirmed = (
        label_mention
        for label_mention in pair.mentions + pair.related
        if label_mention.mention.assertion.probability > 0.5
    )
    for alias_key in {label_mention.alias_key for label_mention in affirmed if not label_mention.is_nested}:
        positive_count, record_count = label.alias_counts.get(alias_key, _ZERO_COUNTS)
        label.alias_counts[alias_key] = positive_count + is_positive, record_count + 1


def _compute_smoothed_rate(counts: PositiveRateCounts, prior: float) -> float:
    return (counts[0] + prior) / (counts[1] + 1)
