"""Subsampling of labelled records to bound the memory used by training."""

from collections.abc import Sequence

import numpy as np

from clinie.labels.label import Label, get_labelled_records
from clinie.learning.corpus import Corpus
from clinie.learning.default.retrieval import LabelRetriever

MAX_MENTIONS = 700_000
"""This many mentions use 2.5 to 3 GB."""
_PROBE_FRACTION = 0.02


def select_excluded_records(corpus: Corpus, labels: Sequence[Label], seed: int) -> set[str]:
    """Return the study codes to exclude, usually none. They are drawn at random so that learned rates are unbiased."""
    study_codes = corpus.sort_study_codes(get_labelled_records(labels))
    records = [corpus.index.by_study_code[study_code].id for study_code in study_codes]
    if corpus.can_fit_in_memory(records, len(labels)):
        return set()
    order = np.random.RandomState(seed).permutation(len(study_codes)).tolist()
    probe_records = frozenset(records[index] for index in order[: int(len(order) * _PROBE_FRACTION) + 1])
    retriever = LabelRetriever(corpus, probe_records)
    mention_count = sum(retriever.get_matches(label.key).size for label in labels)
    return {study_codes[index] for index in order[MAX_MENTIONS * len(probe_records) // (mention_count + 1) + 1 :]}
