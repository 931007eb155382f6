"""Background jobs: cancellable calls off the event loop, with their progress and their errors."""

import asyncio
import sys
import threading
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any

from nicegui import background_tasks, ui

from gyropt.app.fields import INTERNAL_ERROR, format_error
from gyropt.app.form import Form
from gyropt.core import InputError, OutOfReach, cancel_on_event, check_cancelled, forward_progress

type Job = Callable[[], Awaitable[object]]

_DEBOUNCE_S = 0.4
_PROGRESS_INTERVAL_S = 0.5
_SHUTDOWN_NOTICE_DELAY_S = 2

_cancel_events: dict[Future, threading.Event] = {}  # for each call that has not finished


class Worker:
    """A thread that runs one call at a time.

    A call that is cancelled in the queue never starts. A running one ends at its next
    `report_progress` or `check_cancelled`.
    """

    def __init__(self, executor: ThreadPoolExecutor | None = None) -> None:
        self._executor = executor or ThreadPoolExecutor(1)
        self.done_fraction: float | None = None

    async def run_in_thread[T](self, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Return `function(*args, **kwargs)`. Cancelling the awaiting task cancels the call."""
        cancel_event = threading.Event()

        def call_function() -> T:
            with cancel_on_event(cancel_event), forward_progress(self.report_progress):
                return function(*args, **kwargs)

        self.done_fraction = None
        future = self._executor.submit(call_function)
        _cancel_events[future] = cancel_event
        future.add_done_callback(_cancel_events.pop)
        try:
            return await asyncio.wrap_future(future)  # converts a CancelledError to asyncio's
        finally:
            cancel_event.set()

    def report_progress(self, done: int, total: int) -> None:
        """The `progress` callback for a function that `run_in_thread` calls."""
        check_cancelled()
        self.done_fraction = min(done / total, 1)


async def stop_workers() -> None:
    """Cancel every call and wait, since a process that outlives the server prints a traceback."""
    cancel_events = _cancel_events.copy()
    for future, cancel_event in cancel_events.items():
        cancel_event.set()
        future.cancel()
    running = [future for future in cancel_events if not future.cancelled()]
    if (await asyncio.to_thread(wait, running, _SHUTDOWN_NOTICE_DELAY_S)).not_done:
        print("Waiting for a calculation to end.", file=sys.stderr)
        await asyncio.to_thread(wait, running)


async def wait_for_typing() -> None:
    """Debounce a job, so that secondary work does not delay the response to the next keystroke."""
    await asyncio.sleep(_DEBOUNCE_S)


class ProgressBar(ui.element):
    """The activity and the progress of `worker`, with a Stop button."""

    def __init__(self, worker: Worker, on_stop: Callable[[], object]) -> None:
        super().__init__()
        self._worker = worker
        with self.classes("progress"):
            self._activity_label = ui.label().classes("muted")
            self._bar = ui.linear_progress(show_value=False, size="6px").props("rounded")
            ui.button("Stop", on_click=on_stop).props("flat dense")
            self._timer = ui.timer(_PROGRESS_INTERVAL_S, self._update_bar)
        self.set_activity("")

    def set_activity(self, activity: str) -> None:
        """Show the bar with the label `activity`, or hide it if that is empty."""
        self._activity_label.text = activity
        self.visible = self._timer.active = bool(activity)
        self._bar.props("indeterminate")

    def _update_bar(self) -> None:
        self._bar.value = self._worker.done_fraction or 0
        # `set_bool` would send an unchanged value too, and each update renders the whole page.
        if self._worker.done_fraction:
            self._bar.props(remove="indeterminate")
        else:
            self._bar.props("indeterminate")


class JobRunner(ui.element):
    """An element that runs one job at a time, and shows its progress and its error.

    Parameters
    ----------
    *forms
        An error about one of their fields is shown under that field.
    on_remedy
        Called with the changes of the remedy that the user picks for a target out of reach.
    fields_location
        Appended to an error's field labels, if those fields are on another tab.
    """

    def __init__(
        self,
        *forms: Form,
        on_remedy: Callable[[Mapping[str, Any]], object] | None = None,
        fields_location: str = "",
    ) -> None:
        super().__init__()
        self._forms, self._on_remedy, self._fields_location = forms, on_remedy, fields_location
        self._task: asyncio.Task | None = None
        self._retry: Callable[[], object] | None = None
        worker = Worker()
        self.run_in_thread, self.report_progress = worker.run_in_thread, worker.report_progress
        with self.classes("job-status"):
            self._progress_bar = ProgressBar(worker, self._handle_stop)
            self._error_label = ui.label().classes("error").props("role=alert")
            self._remedies = ui.element().classes("buttons remedies")

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def restart_job(self, job: Job, activity: str = "", *, is_typing: bool = False) -> asyncio.Task:
        """Cancel the running job and start `job`.

        A job with an `activity` shows its progress, and can be stopped. With `is_typing`, an
        InputError is shown only after a delay, since the value may be incomplete.
        """
        self.cancel_job()
        self.set_error("")
        for form in self._forms:
            form.clear_errors()
        self._retry = partial(self.restart_job, job, activity)
        self._task = background_tasks.create(self._run_job(job, is_typing))
        self._task.add_done_callback(self._handle_done)
        self._set_activity(activity)
        return self._task

    def start_job(self, job: Job, activity: str = "") -> None:
        """Start `job` unless one is running, so that a second click does not repeat an action."""
        if not self.is_busy:
            self.restart_job(job, activity)
            self._retry = None  # the action's own button retries it, with the current inputs

    def cancel_job(self) -> None:
        if self._task:
            self._task.cancel()

    def set_error(self, message: str) -> None:
        self._error_label.text = message
        self._remedies.clear()

    async def _run_job(self, job: Job, is_typing: bool) -> None:
        with self:
            try:
                await job()
            except InputError as error:
                if is_typing:
                    await wait_for_typing()
                self._show_input_error(error)
            except OSError as error:
                self.set_error(format_error(error))
            except Exception:
                self.set_error(INTERNAL_ERROR)
                raise

    def _show_input_error(self, error: InputError) -> None:
        is_shown_in_form = [form.mark_error(error) for form in self._forms]
        summary = InputError("Correct what is marked.", field=error.fields)
        self.set_error(
            format_error(summary if any(is_shown_in_form) else error, self._fields_location)
        )
        if isinstance(error, OutOfReach) and self._on_remedy:
            with self._remedies:
                for remedy in error.remedies:
                    apply_remedy = partial(self._on_remedy, remedy.changes)
                    ui.button(remedy.text, on_click=apply_remedy).props("outline")

    def _set_activity(self, activity: str) -> None:
        if not self.is_deleted:  # the job may have replaced the card that holds this element
            self.props["aria-busy"] = "true" if self.is_busy else "false"
            self._progress_bar.set_activity(activity)

    def _handle_stop(self) -> None:
        self.cancel_job()
        if retry := self._retry:
            with self._remedies.clear():
                ui.label("Stopped.").classes("muted")
                ui.button("Start again", on_click=retry).props("outline")

    def _handle_done(self, task: asyncio.Task) -> None:
        if task is self._task:
            self._task = None
            self._set_activity("")

    def _handle_delete(self) -> None:
        self.cancel_job()
        super()._handle_delete()
