"""Second-stage features: each pair compared with the first-stage probabilities of the record's other labels.

A span that another label explains better rarely indicates this label too, and a record with one confident event
rarely has many.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clinie.learning.default.boosting import BoostingParameters, Float64Array
from clinie.learning.default.label_statistics import LabelStatistics
from clinie.search.mentions import Mention

STACKING_PARAMETERS = BoostingParameters(rounds=40, depth=3)
_FEATURE_COUNT = 9


class PairSpans(NamedTuple):
    """Label index and location of the best mention of each pair. The pairs of a record are contiguous."""

    label: NDArray[np.int64]
    record: NDArray[np.int64]
    sentence: NDArray[np.int64]
    start: NDArray[np.int64]
    end: NDArray[np.int64]


def make_span_row(label_index: int, mention: Mention) -> tuple[int, ...]:
    return label_index, mention.record, mention.sentence.id, mention.start, mention.end


def build_pair_spans(rows: Sequence[tuple[int, ...]]) -> PairSpans:
    return PairSpans(*np.array(rows, np.int64).reshape(-1, len(PairSpans._fields)).T)


def build_stacking_features(
    spans: PairSpans, probabilities: Float64Array, labels: Sequence[LabelStatistics]
) -> NDArray[np.float32]:
    """Return one feature row per pair. `probabilities` must be 0 for labels without positives."""
    category_ids, name_ids = (
        np.unique(texts, return_inverse=True)[1][spans.label]
        for texts in ([label.category for label in labels], [label.name for label in labels])
    )
    features = np.zeros((len(probabilities), _FEATURE_COUNT), np.float32)
    for rows in (
        np.split(np.arange(len(probabilities)), np.flatnonzero(np.diff(spans.record)) + 1) if len(probabilities) else ()
    ):
        record_probabilities, is_other_pair = probabilities[rows], ~np.eye(len(rows), dtype=bool)
        same_category, same_name, same_sentence = (
            _compute_equality_matrix(values[rows]) & is_other_pair
            for values in (category_ids, name_ids, spans.sentence)
        )
        starts_before_end = spans.start[rows, None] < spans.end[rows]
        overlaps = same_sentence & starts_before_end & starts_before_end.T
        category_probabilities = same_category * record_probabilities
        competitor_probabilities = (same_category & overlaps) * record_probabilities
        features[rows] = np.transpose(
            [
                record_probabilities,
                category_probabilities.sum(1),
                (category_probabilities > record_probabilities[:, None]).sum(1),
                category_probabilities.max(1) - record_probabilities,
                competitor_probabilities.max(1) - record_probabilities,
                competitor_probabilities.sum(1),
                np.where(same_name.any(1), (same_name * record_probabilities).max(1), -1),
                (category_probabilities * (same_sentence & ~overlaps)).max(1),
                ((overlaps & ~same_category) * record_probabilities).max(1),
            ]
        )
    return features


def _compute_equality_matrix(values: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(values[:, None] == values)
