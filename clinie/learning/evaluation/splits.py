"""Train/test splits for cross-validation and for the published protocol."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from clinie.common.errors import InputError
from clinie.labels.label import Label, LabelKey
from clinie.labels.merging import normalize_label_name
from clinie.learning.corpus import Corpus
from clinie.terminology.catalog import ConceptCatalog

PUBLISHED_TEST_RECORDS = 17


class EvaluationSplit(NamedTuple):
    held_out: Set[str]
    """Study codes excluded from training for every label."""
    keys: Sequence[LabelKey]
    """The labels tested on `held_out`."""


def make_cross_validation_splits(
    corpus: Corpus, labels: Sequence[Label], fold_count: int, seed: int
) -> list[EvaluationSplit]:
    study_codes = _shuffle_records(corpus, labels, seed)
    if len(study_codes) < fold_count:
        raise InputError(
            f"{fold_count} folds need at least {fold_count} labelled records, but there are {len(study_codes)}."
        )
    return [
        EvaluationSplit(frozenset(study_codes[fold::fold_count]), [label.key for label in labels])
        for fold in range(fold_count)
    ]


def make_published_splits(corpus: Corpus, labels: Sequence[Label], seed: int) -> list[EvaluationSplit]:
    """Test each label on 17 records that include its first positive.

    Records are partitioned into blocks of 17 and a label uses the block with that positive, so labels share
    training runs.
    """
    study_codes, test_size = _shuffle_records(corpus, labels, seed), PUBLISHED_TEST_RECORDS
    if len(study_codes) < 2 * test_size:
        raise InputError(
            f"The published protocol needs {2 * test_size} labelled records, but there are {len(study_codes)}."
        )
    index_by_code = {study_code: index for index, study_code in enumerate(study_codes)}
    keys_by_start: dict[int, list[LabelKey]] = {}
    for label in labels:
        if positive_indexes := [index_by_code[study_code] for study_code in label.positives - label.actively_sampled]:
            keys_by_start.setdefault(
                min(min(positive_indexes) // test_size * test_size, len(study_codes) - test_size), []
            ).append(label.key)
    return [
        EvaluationSplit(frozenset(study_codes[start : start + test_size]), keys)
        for start, keys in sorted(keys_by_start.items())
    ]


def _shuffle_records(corpus: Corpus, labels: Sequence[Label], seed: int) -> list[str]:
    distinct_labels = {(id(label.labelled), id(label.actively_sampled)): label for label in labels}
    study_codes = corpus.sort_study_codes(
        {study_code for label in distinct_labels.values() for study_code in label.labelled - label.actively_sampled}
    )
    return [study_codes[index] for index in np.random.RandomState(seed).permutation(len(study_codes))]


def exclude_records(labels: Sequence[Label], excluded_codes: Set[str]) -> Iterator[Label]:
    remaining_sets: dict[int, Set[str]] = {}
    for label in labels:
        if id(label.labelled) not in remaining_sets:
            remaining_sets[id(label.labelled)] = label.labelled - excluded_codes
        yield Label(
            label.key,
            label.positives - excluded_codes,
            remaining_sets[id(label.labelled)],
            label.spellings,
            label.actively_sampled,
        )


def match_labels(
    labels: Sequence[Label], external_keys: Sequence[LabelKey], catalog: ConceptCatalog
) -> Mapping[LabelKey, list[LabelKey]]:
    """Map each of `external_keys` to the matching keys of `labels`. An empty category matches any category."""
    keys_by_name: dict[tuple[str, str], dict[LabelKey, None]] = {}
    for label in labels:
        for name in label.key.name, *label.spellings:
            for category in "", label.key.category.casefold():
                keys_by_name.setdefault((category, normalize_label_name(catalog, name)), {})[label.key] = None
    has_categories = any(label.key.category for label in labels)
    return {
        key: list(
            keys_by_name.get(
                (key.category.casefold() if has_categories else "", normalize_label_name(catalog, key.name)), ()
            )
        )
        for key in external_keys
    }
