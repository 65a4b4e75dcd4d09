"""The cleaned records as input to all models, with a cache for label-independent computations."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import cast

from clinie.labels.label import LabelKey
from clinie.search.index import IndexedRecord
from clinie.search.partitions import RecordPartition, partition_records
from clinie.search.searcher import Searcher
from clinie.storage.project import Project
from clinie.terminology.concept_tables import normalize_category
from clinie.terminology.terms import Term, resolve_term

MAX_SHORT_RECORD_WORDS = 3000
"""Longer records contain nearly every common word, so only complete mentions are informative in them."""
_MAX_PARTITION_COST = 5e9
"""In words times labels."""
_HINT_COST_FACTOR = 40
"""Cost multiplier for short records, which are also searched for partial and related matches (hints)."""


class Corpus:
    def __init__(self, project: Project, searcher: Searcher, jobs: int | None = None) -> None:
        self.project, self.searcher, self.jobs = project, searcher, jobs
        self.index = searcher.index
        self.expected_records: frozenset[int] = frozenset()
        self.cache: dict[object, object] = {}
        """Features shared between models and folds."""

    def get_or_compute[T](self, key: object, compute_value: Callable[[], T]) -> T:
        """Memoize `compute_value()`. `key` must include every input of the result, including the training records."""
        if key not in self.cache:
            self.cache[key] = compute_value()
        return cast(T, self.cache[key])

    def set_expected_records(self, study_codes: Collection[str], label_count: int) -> None:
        """Declare that folds will request subsets of `study_codes`, so features can be computed for all at once."""
        records = frozenset(self.index.by_study_code[study_code].id for study_code in study_codes)
        self.expected_records = records if self.can_fit_in_memory(records, label_count) else frozenset()

    def sort_study_codes(self, study_codes: Collection[str]) -> list[str]:
        """Sort by text digest, which is reproducible; study codes are random."""
        return sorted(study_codes, key=lambda study_code: (self.index.by_study_code[study_code].digest, study_code))

    def can_fit_in_memory(self, records: Iterable[int], label_count: int) -> bool:
        """Return whether the mentions in `records` fit in memory for any `label_count` labels."""
        return (
            sum(_estimate_search_cost(self.index.records[record]) for record in records) * label_count
            < 2 * _MAX_PARTITION_COST
        )

    def partition_records(self, records: Iterable[int], label_count: int) -> list[RecordPartition]:
        indexed_records = [self.index.records[record] for record in records]
        return partition_records(
            indexed_records, lambda record: _estimate_search_cost(record) * label_count / _MAX_PARTITION_COST, self.jobs
        )

    def split_into_batches(self, study_codes: Collection[str], label_count: int) -> list[list[str]]:
        """Split `study_codes` into batches that one process can score at once."""
        records = [self.index.by_study_code[study_code].id for study_code in study_codes]
        partitions = (
            [records] if self.can_fit_in_memory(records, label_count) else self.partition_records(records, label_count)
        )
        return [[self.index.records[record].study_code for record in partition] for partition in partitions]

    @cached_property
    def search_cost(self) -> int:
        """The cost, in words, of searching all records for one label."""
        return sum(map(_estimate_search_cost, self.index.records.values()))

    @cached_property
    def word_count(self) -> int:
        return sum(record.word_count for record in self.index.records.values())


def _estimate_search_cost(record: IndexedRecord) -> int:
    return record.word_count * (_HINT_COST_FACTOR if record.word_count <= MAX_SHORT_RECORD_WORDS else 1)


def resolve_label_term(searcher: Searcher, key: LabelKey) -> Term:
    return resolve_term(searcher.catalog, key.name, normalize_category(key.category))
