"""Executor selection (local processes or Dask) and the parallel map functions."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from clinie.common.process_pool import ProcessPool

_CPU_QUOTA_PATH = Path("/sys/fs/cgroup/cpu.max")

scheduler_address: ContextVar[str | None] = ContextVar("scheduler", default=None)
"""The address of a Dask scheduler. If set, its workers are used instead of local processes."""


def count_available_cores() -> int:
    """Return the number of cores available to this process, limited by the cgroup CPU quota."""
    core_count = os.process_cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, _CPU_QUOTA_PATH.read_text().split())
        return min(core_count, math.ceil(quota / period))
    return core_count


@contextmanager
def open_executor(jobs: int | None = None, timeout: float | None = None) -> Iterator[Executor]:
    """Yield an executor whose processes start lazily. `timeout` is in seconds per item."""
    if address := scheduler_address.get():
        from clinie.common.dask_executor import open_dask_executor

        with open_dask_executor(address, timeout) as cluster:
            yield cluster
        return
    pool = ProcessPool(jobs or count_available_cores(), timeout)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def batch_by_size[T](items: Iterable[T], get_size: Callable[[T], int], min_size: int) -> Iterator[list[T]]:
    """Yield batches whose total size is at least `min_size`; the last batch may be smaller."""
    batch: list[T] = []
    size = 0
    for item in items:
        batch.append(item)
        if (size := size + get_size(item)) >= min_size:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_unordered[T, R](executor: Executor, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield results in completion order. The number of pending items is bounded, to limit memory use."""
    return (future.result() for _, future in iter_completed(executor, function, items))


def map_ordered[T, R](function: Callable[[T], R], items: Iterable[T], jobs: int | None) -> Iterator[R]:
    """Yield results in input order, using a new executor. If `jobs` is 0, run in this process (for small inputs)."""
    if jobs == 0:
        yield from map(function, items)
        return
    with open_executor(jobs) as executor:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) >= _get_max_pending(executor):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def iter_completed[T, R](
    executor: Executor, function: Callable[[T], R], items: Iterable[T]
) -> Iterator[tuple[T, Future[R]]]:
    """Like `map_unordered`, but yield `(item, future)` so that the caller can handle each failure."""
    max_pending = _get_max_pending(executor)
    pending: dict[Future[R], T] = {}

    def drain_pending(target_count: int) -> Iterator[tuple[T, Future[R]]]:
        while len(pending) > target_count:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                yield pending.pop(future), future

    for item in items:
        pending[executor.submit(function, item)] = item
        yield from drain_pending(max_pending - 1)
    yield from drain_pending(0)


def _get_max_pending(executor: Executor) -> int:
    return 4 * getattr(executor, "worker_count", 1)
