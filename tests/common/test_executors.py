import os
import time

import pytest

from clinie.common.executors import iter_completed, map_unordered, open_executor
from clinie.common.process_pool import WorkerLostError


def test_worker_crash_or_timeout_fails_only_its_item():
    with open_executor(1, timeout=2) as pool:
        crashed, hung, succeeded = pool.submit(os._exit, 1), pool.submit(time.sleep, 600), pool.submit(abs, -3)
        with pytest.raises(WorkerLostError, match="crashed"):
            crashed.result()
        with pytest.raises(WorkerLostError, match="after 2 seconds"):
            hung.result()
        assert succeeded.result() == 3


def test_exception_is_attached_to_its_item():
    with open_executor(2) as pool:
        futures = dict(iter_completed(pool, int, ["1", "x", "3"]))
    assert isinstance(futures.pop("x").exception(), ValueError)
    assert {item: future.result() for item, future in futures.items()} == {"1": 1, "3": 3}


def test_items_are_consumed_lazily():
    items = iter(range(10**6))
    with open_executor(2) as pool:
        next(map_unordered(pool, abs, items))
    assert next(items) < 10**4
