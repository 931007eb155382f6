"""A parallel map over local processes or a Dask cluster."""

import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any

from gyropt import __version__
from gyropt.core.errors import InputError

ProgressCallback = Callable[[int, int], None]
"""Called with (completed count, total count) after each item."""

_CONNECT_TIMEOUT_S, _WORKER_TIMEOUT_S = 10, 30
_WORKER_DIED_MESSAGE = (
    "A worker process died, so the work is not finished. It may have run out of memory."
)


@dataclass(frozen=True)
class Workers:
    """Where parallel work runs.

    Parameters
    ----------
    jobs : int
        The maximum number of local processes, or -1 for one per core.
    scheduler : str, optional
        The address of a Dask scheduler, to use instead of local processes.

    Raises
    ------
    InputError
        If `jobs` is 0 or below -1, or is above 1 together with `scheduler`.
    """

    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs == 0 or self.jobs < -1:
            raise InputError(
                f"Cannot run {self.jobs} processes.",
                "Give 1 or more, or -1 for every core.",
                "jobs",
            )
        if self.scheduler is not None and not self.scheduler.strip():
            raise InputError(
                "The scheduler's address is empty.",
                "Give one such as tcp://host:8786.",
                "scheduler",
            )
        if self.scheduler and self.jobs > 1:
            raise InputError(
                f"A cluster sets its own size, so it cannot run {self.jobs} processes.",
                "Give only one of the two.",
                ["jobs", "scheduler"],
            )

    def map[Item, Output](
        self,
        function: Callable[[Item], Output],
        items: Sequence[Item],
        progress: ProgressCallback | None = None,
    ) -> list[Output]:
        """Return `function` of each item, in the order of `items`.

        Raises
        ------
        InputError
            If a worker dies, or the cluster is unreachable or has another version of gyropt.
        """
        iter_results = self._map_on_cluster if self.scheduler else self._map_locally
        results = []
        for result in iter_results(function, items):
            results.append(result)
            if progress:
                progress(len(results), len(items))
        return results

    def _map_locally[Item, Output](
        self, function: Callable[[Item], Output], items: Sequence[Item]
    ) -> Iterator[Output]:
        if self.jobs == 1 or len(items) < 2:
            yield from map(function, items)
            return
        from joblib import Parallel, cpu_count, delayed

        process_count = min(cpu_count(), len(items), self.jobs if self.jobs > 0 else len(items))
        try:
            with _block_sigint():
                results = Parallel(process_count, return_as="generator")(
                    map(delayed(function), items)
                )
            yield from results
        except BrokenExecutor:
            raise InputError(
                _WORKER_DIED_MESSAGE, "Free some memory, or run fewer processes.", "jobs"
            ) from None

    def _map_on_cluster[Item, Output](
        self, function: Callable[[Item], Output], items: Sequence[Item]
    ) -> Iterator[Output]:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise InputError(
                "A cluster needs Dask.",
                'In the checkout, run: pip install ".[cluster]"',
                "scheduler",
            ) from None
        try:
            client = Client(self.scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.scheduler}: {error}", field="scheduler"
            ) from None
        with client:
            # The scheduler unpickles every task, so it needs gyropt as the workers do.
            _validate_versions(lambda query: [client.run_on_scheduler(query)], "the scheduler")
            # Wrapped, so that Dask does not look inside an item for tasks of its own.
            futures = client.map(call, [partial(function, item) for item in items], pure=False)
            _validate_workers(client)
            try:
                for future in futures:
                    yield future.result()
            except KilledWorker:
                raise InputError(
                    _WORKER_DIED_MESSAGE, "See the cluster's own logs.", "scheduler"
                ) from None


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT, so that processes started here do not each print a traceback on Ctrl-C.

    They inherit the signal mask from their first instruction. This process still receives the
    signal afterwards, and terminates them.
    """
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # first, because starting it unblocks the signal
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _validate_workers(client: Any) -> None:
    """Raise if the cluster has no workers, or they have another version of gyropt."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_S)
    except TimeoutError:
        raise InputError(
            f"The Dask cluster had no workers after {_WORKER_TIMEOUT_S} s.",
            "Start some.",
            "scheduler",
        ) from None
    _validate_versions(lambda query: client.run(query).values(), "every worker")


def _validate_versions(run_remotely: Callable[[Callable], Iterable[str]], location: str) -> None:
    """Raise unless `run_remotely`, which calls a function at `location`, finds this version."""
    try:
        # A lambda is pickled by value, so a process without gyropt can load it.
        versions = set(run_remotely(lambda: __import__("gyropt").__version__))
    except ImportError:
        problem = "gyropt is missing on part of the Dask cluster."
    else:
        if not (other_versions := versions - {__version__}):
            return
        problem = (
            f"The Dask cluster has another version of gyropt: {', '.join(sorted(other_versions))}."
        )
    raise InputError(problem, f"Install {__version__} on {location}.", "scheduler")


SERIAL: Workers = Workers()
