"""An `Executor` backed by a Dask cluster. Each Dask worker runs the same `ProcessPool` as a local run."""

import ipaddress
import multiprocessing
import pickle
import secrets
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, override
from urllib.parse import urlsplit

from clinie import __version__
from clinie.common.errors import ClinieError, InputError
from clinie.common.extras import require_extra
from clinie.common.process_pool import ProcessPool, WorkerLostError

with require_extra("dask"):
    from distributed import Client, KilledWorker, Security, WorkerPlugin, get_worker

_CONNECT_TIMEOUT_SECONDS = 20
_WORKER_TIMEOUT_SECONDS = 600
_INCOMPATIBLE_WORKER_MESSAGE = (
    f"Every worker needs clinie {__version__}, and TLS unless on loopback. Reconfigure and retry."
)

warnings.filterwarnings("ignore", "Sending large graph")  # The warning is for developers, not users.


def validate_address(address: str) -> None:
    """Reject an invalid `address`, or a non-loopback one without TLS, because pages contain identifiers."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme not in ("tcp", "tls") or not parts.hostname:
        raise InputError(f'"{address}" is not a valid scheduler address. Use the format tls://HOST:PORT.')
    if parts.scheme != "tls" and not _is_loopback(parts.hostname):
        raise InputError(f"{address} is a remote address and not encrypted. Run the cluster with TLS, and use tls://.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def open_dask_executor(address: str, timeout: float | None) -> Iterator[Executor]:
    validate_address(address)
    try:
        security = Security(require_encryption=address.startswith("tls://") or None)
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, AssertionError) as error:
        raise ClinieError(
            f"The scheduler at {address} cannot be used ({type(error).__name__}). "
            "Check that it runs, and Dask's TLS settings."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, _WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise ClinieError(f"The scheduler at {address} has no workers. Start some, and try again.") from None
        thread_counts = client.nthreads()
        for worker_address in thread_counts:
            validate_address(worker_address)
        with (
            _register_pool_plugin(client, timeout) as plugin_name,
            _DaskExecutor(client, plugin_name, sum(thread_counts.values())) as executor,
        ):
            yield executor


@contextmanager
def _register_pool_plugin(client: Any, timeout: float | None) -> Iterator[str]:
    plugin_name = f"clinie-{secrets.token_hex(4)}"
    try:
        try:
            client.register_plugin(_ProcessPoolPlugin(timeout), plugin_name)
        except Exception:
            raise ClinieError(_INCOMPATIBLE_WORKER_MESSAGE) from None
        yield plugin_name
    finally:
        # The scheduler retains a plugin even if its setup failed, and sends it to every new worker.
        with suppress(Exception):
            client.unregister_worker_plugin(plugin_name)


class _ProcessPoolPlugin(WorkerPlugin):  # type: ignore[misc]
    """A worker plugin that owns a `ProcessPool` for the duration of one command."""

    pool: ProcessPool | None = None
    """None if `setup` failed. Dask still schedules tasks on such a worker if it joined late."""

    def __init__(self, timeout: float | None) -> None:
        self._timeout, self._version = timeout, __version__

    def setup(self, worker: Any) -> None:
        if self._version != __version__:
            raise ClinieError("The worker's clinie version differs from the client's.")
        validate_address(worker.address)
        # Disable spilling to disk, because results contain chart text.
        worker.memory_manager.memory_spill_fraction = worker.memory_manager.memory_target_fraction = False
        if hasattr(worker.data, "fast"):
            worker.data.fast.n = float("inf")
        multiprocessing.current_process().daemon = False  # A daemon process cannot start child processes.
        self.pool = ProcessPool(worker.state.nthreads, self._timeout)

    def teardown(self, worker: Any) -> None:
        if self.pool:
            self.pool.shutdown(cancel_futures=True)


class _OpaquePayload:
    """A pickled value whose repr omits its content, because Dask logs task arguments and errors."""

    def __init__(self, content: object) -> None:
        self._pickled = pickle.dumps(content)

    def deserialize(self) -> Any:
        return pickle.loads(self._pickled)


def _run_task(plugin_name: str, payload: _OpaquePayload) -> _OpaquePayload:
    try:
        if not (pool := get_worker().plugins[plugin_name].pool):
            raise ClinieError(_INCOMPATIBLE_WORKER_MESSAGE)
        function, args, kwargs = payload.deserialize()
        return _OpaquePayload((pool.submit(function, *args, **kwargs).result(), None))
    except Exception as error:
        return _OpaquePayload((None, error))


class _DaskExecutor(Executor):
    def __init__(self, client: Any, plugin_name: str, worker_count: int) -> None:
        self._client, self._plugin_name, self.worker_count = client, plugin_name, worker_count
        self._threads = ThreadPoolExecutor(2 * worker_count)
        self._pending_tasks: set[Any] = set()

    @override
    def submit[R](self, fn: Callable[..., R], /, *args: Any, **kwargs: Any) -> Future[R]:
        return self._threads.submit(self._run_remotely, _OpaquePayload((fn, args, kwargs)))

    def _run_remotely(self, payload: _OpaquePayload) -> Any:
        self._pending_tasks.add(task := self._client.submit(_run_task, self._plugin_name, payload, pure=False))
        try:
            result, error = task.result().deserialize()
        except KilledWorker:
            raise WorkerLostError("Several workers died on one item.") from None
        finally:
            self._pending_tasks.discard(task)
        if error:
            raise error
        return result

    @override
    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.cancel(list(self._pending_tasks))
