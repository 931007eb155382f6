"""Progress reports and cancellation for long work, and a thread map that observes both.

A mesh or a check is often built on demand, behind a property that cannot take a callback. The
listener and the cancel event are therefore context variables, which a front end sets around a call.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from threading import Event
from typing import Any

type StageListener = Callable[[str, int, int], None]
"""Called with (stage name, completed count, total count)."""

THREAD_COUNT = min(os.process_cpu_count() or 1, 8)  # more would wait for the GIL
_QUEUED_ITEMS_PER_THREAD = 2  # keeps every thread busy, and bounds the results held in memory
_POLL_INTERVAL_S = 0.1  # well under the second within which a cancelled call should stop

_listener: ContextVar[StageListener | None] = ContextVar("listener", default=None)
_cancel_event: ContextVar[Event | None] = ContextVar("cancel_event", default=None)


def listen_to_stages(listener: StageListener) -> AbstractContextManager[object]:
    """Return a context in which `listener` receives each `report_progress`. It may raise."""
    return _listener.set(listener)


def forward_progress(progress: Callable[[int, int], None] | None) -> AbstractContextManager[object]:
    """Return a context in which a public call's `progress`, if given, receives every stage."""
    if progress is None:
        return nullcontext()
    return listen_to_stages(lambda _, completed, total: progress(completed, total))


def cancel_on_event(event: Event) -> AbstractContextManager[object]:
    """Return a context in which `check_cancelled` raises once `event` is set."""
    return _cancel_event.set(event)


def check_cancelled() -> None:
    """Raise `concurrent.futures.CancelledError` if the current call was cancelled."""
    if (event := _cancel_event.get()) and event.is_set():
        raise CancelledError


def report_progress(stage: str, completed_count: int, total_count: int) -> None:
    """Pass the progress of `stage` to the listener, unless the current call was cancelled."""
    check_cancelled()
    if listener := _listener.get():
        listener(stage, completed_count, total_count)


def track_progress[Item](stage: str, items: Iterable[Item], total_count: int) -> Iterator[Item]:
    """Yield `items`, and report each one as completed when the next is requested."""
    for completed_count, item in enumerate(items, start=1):
        yield item
        report_progress(stage, completed_count, total_count)


def map_in_threads[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item]
) -> Iterator[Output]:
    """Yield `function` of each item, in order, computed a few items ahead on every core.

    `function` should release the GIL, and return in well under a second: Ctrl-C and cancellation
    wait for the calls that are running.
    """
    pending: deque[Future[Output]] = deque()
    executor = ThreadPoolExecutor(THREAD_COUNT)
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > _QUEUED_ITEMS_PER_THREAD * THREAD_COUNT:
                check_cancelled()
                yield pending.popleft().result()
        while pending:
            check_cancelled()
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


def run_in_threads[Item](function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `function` on each item for its effect, as `map_in_threads` does."""
    deque(map_in_threads(function, items), maxlen=0)


def run_concurrently(tasks: Iterable[Callable[[], Any]]) -> list[Any]:
    """Return the results of a few long tasks, each run in a thread of its own.

    A task must call `check_cancelled` often. That raises once another task has failed, or the
    caller is interrupted or cancelled.
    """
    from threadpoolctl import threadpool_limits

    tasks, is_abandoned = list(tasks), Event()
    if len(tasks) < 2:
        return [task() for task in tasks]
    # BLAS's own threads would spin beside these. The limit is global, so no task may restore it.
    with threadpool_limits(1), ThreadPoolExecutor(len(tasks)) as executor:
        try:
            with cancel_on_event(is_abandoned):
                futures = [executor.submit(copy_context().run, task) for task in tasks]
            while True:
                finished, running = wait(futures, _POLL_INTERVAL_S, FIRST_EXCEPTION)
                results = [future.result() for future in futures if future in finished]
                if not running:
                    return results
                check_cancelled()
        finally:
            is_abandoned.set()
