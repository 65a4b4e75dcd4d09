"""A process pool that survives a worker's crash or timeout."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from types import ModuleType
from typing import Any, override

from clinie.common.errors import ClinieError

_SPAWN_LOCK = threading.Lock()
"""Held while a worker spawns, because spawning replaces `sys.modules["__main__"]` for every thread."""


class WorkerLostError(ClinieError):
    """A worker crashed or timed out. Only the item that it was processing is lost."""


class ProcessPool(Executor):
    """A pool with one thread per process. `ProcessPoolExecutor` cannot kill one worker, and breaks if one dies."""

    def __init__(self, jobs: int, timeout: float | None) -> None:
        self._threads = ThreadPoolExecutor(jobs)
        self.worker_count, self._timeout = jobs, timeout
        self._workers: dict[int, _WorkerProcess] = {}
        self._is_closing = False

    @override
    def submit[R](self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        return self._threads.submit(self._run_in_worker, (fn, args, kwargs))

    def _run_in_worker(self, task: object) -> Any:
        thread_id = threading.get_ident()
        with _SPAWN_LOCK:
            if thread_id not in self._workers or not self._workers[thread_id].process.is_alive():
                if self._is_closing:
                    raise WorkerLostError("The process pool was shut down.")
                self._workers[thread_id] = _WorkerProcess()
        return self._workers[thread_id].run_task(task, self._timeout)

    @override
    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait=not cancel_futures, cancel_futures=cancel_futures)
        with _SPAWN_LOCK:
            self._is_closing = True
            for worker in self._workers.values():
                worker.process.kill()
        # The threads exit with their workers. They are not joined, because after Ctrl-C one may be blocked on a lock.
        for worker in self._workers.values():
            worker.process.join()


class _WorkerProcess:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, child_pipe = context.Pipe()
        self.process = context.Process(target=_run_worker_loop, args=(child_pipe,), daemon=True)
        _block_sigint()
        with _hide_main_module():
            self.process.start()
        child_pipe.close()

    def run_task(self, task: object, timeout: float | None) -> Any:
        try:
            self._pipe.send(task)
            if not self._pipe.poll(timeout):
                self.kill_process()
                raise WorkerLostError(f"A worker was stopped after {timeout:g} seconds on one item.")
            result, error = self._pipe.recv()
        except EOFError, OSError:
            self.kill_process()
            raise WorkerLostError("A worker crashed or ran out of memory.") from None
        if error:
            raise error
        return result

    def kill_process(self) -> None:
        self.process.kill()
        self.process.join()
        self._pipe.close()


def _block_sigint() -> None:
    """Block SIGINT in this thread. A worker inherits the mask, so Ctrl-C during its startup prints no traceback."""
    if hasattr(signal, "pthread_sigmask"):
        resource_tracker.ensure_running()  # Starting the tracker later would unblock SIGINT.
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


@contextmanager
def _hide_main_module() -> Iterator[None]:
    """Hide `__main__` in the block, because a spawned process would import it and rerun the user's script."""
    main_module, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main_module


def _run_worker_loop(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000, 20, 50)  # Many small objects and few cycles.
    # There is one worker per core, so library thread pools would oversubscribe the CPU.
    for name in "OMP_THREAD_LIMIT", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS":
        os.environ[name] = "1"
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while True:
            function, args, kwargs = pipe.recv()
            try:
                pipe.send((function(*args, **kwargs), None))
            except Exception as error:
                pipe.send((None, error))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
