"""Partitions a large search by record, to bound memory and use all cores. Records' results are independent."""

import gc
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate
from math import ceil
from pathlib import Path

from clinie.common.executors import count_available_cores, map_ordered
from clinie.search.index import IndexedRecord
from clinie.search.searcher import Searcher, open_searcher
from clinie.storage.project import Project

RecordPartition = frozenset[int]
type PartitionTask[R] = Callable[[Project, Searcher, RecordPartition], R]


def partition_records(
    records: Collection[IndexedRecord], cost: Callable[[IndexedRecord], float], jobs: int | None
) -> list[RecordPartition]:
    """Split `records` into contiguous partitions of similar `cost`, at most 1 each (a few seconds of work)."""
    ordered = sorted(records)
    cumulative_costs = list(accumulate(map(cost, ordered)))
    total_cost, core_count = cumulative_costs[-1] if cumulative_costs else 0, jobs or count_available_cores()
    # A multiple of the core count, unless partitions would be too small to justify a worker.
    partition_count = min(ceil(total_cost / core_count) * core_count, int(total_cost * 4))
    partitions: dict[int, set[int]] = {}
    for record, cumulative_cost in zip(ordered, cumulative_costs, strict=True):
        partitions.setdefault(
            max(1, ceil(cumulative_cost / total_cost * partition_count)) if partition_count else 1, set()
        ).add(record.id)
    return list(map(frozenset, partitions.values()))


def map_partitions[R](
    project: Project,
    searcher: Searcher,
    function: PartitionTask[R],
    partitions: Sequence[RecordPartition],
    jobs: int | None,
) -> Iterator[R]:
    """Yield each partition's result, in order. With one partition, or `jobs` of 0, no worker is started."""
    if len(partitions) < 2 or jobs == 0:
        yield from (function(project, searcher, partition) for partition in partitions)
        return
    tasks = ((project.root, searcher.index.revision, function, partition) for partition in partitions)
    for partition, results in zip(partitions, map_ordered(_run_in_worker, tasks, jobs), strict=True):
        yield results[0] if results else function(project, searcher, partition)


def _run_in_worker[R](task: tuple[Path, tuple[int, int], PartitionTask[R], RecordPartition]) -> list[R]:
    """Return the result in a list, or an empty list if another command changed the index since it was opened."""
    root, revision, function, partition = task
    gc.collect()  # The previous partition's caches are in reference cycles, so only this frees them.
    with open_searcher(project := Project(root)) as searcher:
        return [function(project, searcher, partition)] if searcher.index.revision == revision else []
