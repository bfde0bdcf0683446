"""Run a job's tasks on threads or on a Dask cluster. Both call the same functions, so both give the same results."""

import logging
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import islice
from typing import Any

from threadpoolctl import ThreadpoolController

from allel_retroarg import __version__
from allel_retroarg.errors import InputError, RetroargError, listing, require

logger = logging.getLogger(__name__)

_PACKAGE = "allel_retroarg"
Task = Callable[[Any], Any]  # takes the job; a `functools.partial` of a module's function, so that it pickles
Progress = Callable[[int, int, str], None]
Run = Callable[[Sequence[Task], str], Iterator[tuple[int, Any]]]
_Backend = Callable[[Sequence[Task]], Iterator[tuple[int, Any]]]

CONNECT_SECONDS = 15


def available_cores() -> int:
    """The cores that this process may use, which under Slurm are those of its allocation."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def runner(job: Any, threads: int, scheduler: Any = None, progress: Progress | None = None) -> Iterator[Run]:
    """Yield `run(tasks, stage)`, which yields each task's index and result as it finishes."""
    with SERIAL_BLAS, _on_threads(job, threads) if scheduler is None else _on_dask(job, scheduler) as backend:

        def run(tasks: Sequence[Task], stage: str) -> Iterator[tuple[int, Any]]:
            report = progress or (lambda *_: None)
            report(0, len(tasks), stage)
            for done, finished in enumerate(backend(tasks), 1):
                yield finished
                report(done, len(tasks), stage)

        yield run


@lru_cache(maxsize=1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """Finding the loaded BLAS libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


class _SerialBlas:
    """Holds BLAS to one thread while any task or scan of this process runs, however they overlap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.close()


SERIAL_BLAS = _SerialBlas()


@contextmanager
def _on_threads(job: Any, threads: int) -> Iterator[_Backend]:
    pool = ThreadPoolExecutor(threads, thread_name_prefix="retroarg")

    def backend(tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        if len(tasks) == 1:
            yield 0, tasks[0](job)
            return
        waiting = enumerate(tasks)
        pending: dict[Future[Any], int] = {}
        while True:
            room = 2 * threads - 1 - len(pending)
            pending |= {pool.submit(task, job): index for index, task in islice(waiting, room)}
            if not pending:
                return
            # Only the main thread hears Ctrl-C, and once Polars is loaded the signal no longer ends a wait.
            for future in wait(pending, timeout=0.1, return_when=FIRST_COMPLETED).done:
                yield pending.pop(future), future.result()

    try:
        yield backend
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, do not wait for the chunks in hand


_worker_lock = threading.Lock()


@lru_cache(maxsize=1)
def _unpickled(payload: bytes) -> Any:
    """A worker keeps the job from task to task, so that it draws the relabellings once."""
    return pickle.loads(payload)


def _on_worker(version: str, payload: bytes, task: bytes) -> Any:
    if version != __version__:
        raise InputError(f"A Dask worker has allel_retroarg {__version__}, not {version}. Install the same on all.")
    with _worker_lock:
        job = _unpickled(payload)
    with SERIAL_BLAS:
        return pickle.loads(task)(job)


@contextmanager
def _on_dask(job: Any, scheduler: Any) -> Iterator[_Backend]:
    distributed = require("distributed", "distributed", "A scan on a Dask cluster")
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            try:
                client = stack.enter_context(
                    distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
                )
            except (OSError, TypeError, ValueError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler} ({error}). Give the address that `dask scheduler` "
                    "prints, such as tcp://HOST:8786, or leave the scheduler out to use this machine's cores."
                ) from error
        found = {"scheduler": client.run_on_scheduler(find_spec, _PACKAGE), **client.run(find_spec, _PACKAGE)}
        if lacking := [name for name, spec in found.items() if spec is None]:
            raise InputError(f"Dask's scheduler and workers all need {_PACKAGE}. Install it on: {listing(lacking)}.")
        if not client.nthreads():
            logger.warning("The Dask cluster has no workers yet. The scan starts when one joins.")
        # The result of a task, unlike scattered data, is made again when the worker that holds it is lost.
        payload = client.submit(bytes, pickle.dumps(job), key=f"retroarg-job-{uuid.uuid4().hex}")
        submitted = [payload]

        def backend(tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
            call, pickled = partial(_on_worker, __version__), [pickle.dumps(task) for task in tasks]
            futures = client.map(call, [payload] * len(tasks), pickled, pure=False, batch_size=100)
            submitted.extend(futures)
            index = {future.key: i for i, future in enumerate(futures)}
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    result = future.result()
                except (distributed.KilledWorker, distributed.CancelledError) as error:
                    raise RetroargError(
                        f"The Dask cluster gave up a chunk ({error}). Check that the scheduler is running and that "
                        "the workers have enough memory, then run the scan again."
                    ) from error
                future.release()
                yield index[future.key], result

        try:
            yield backend
        finally:
            for future in submitted:
                future.release()
