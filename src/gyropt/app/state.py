"""Server-side state, which outlives a reload: the shared table, and each window's own choices."""

import asyncio
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import Event, background_tasks

from gyropt.api import Recording
from gyropt.app.fields import INTERNAL_ERROR, format_error
from gyropt.app.form import Entries
from gyropt.app.jobs import Worker
from gyropt.app.store import Snapshot, TableStore
from gyropt.core import InputError, Workers, format_names
from gyropt.evaluation import DEFAULT_PROTOCOL, Evaluation, evaluate
from gyropt.models import DEFAULT_MODEL
from gyropt.tables import Revision, Table, to_name_key

_POLL_INTERVAL_S = 0.5
_DEFAULT_LAB = "my lab"

# joblib warns about the tasks that a cancelled comparison abandons.
warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning, "joblib")

# Comparisons run one at a time, since cancelling one ends the processes that they would share.
_COMPARISON_EXECUTOR = ThreadPoolExecutor(1)


class SharedTable:
    """The only state that windows share: the user's tests, as the files hold them now.

    Attributes
    ----------
    snapshot
        The last one that could be read.
    read_error
        Why the files cannot be read now; "" if they can.
    changed
        Emitted when `snapshot` or `read_error` changes.
    """

    def __init__(self, store: TableStore) -> None:
        self.store, self._worker = store, Worker()
        self.snapshot = store.read_snapshot()
        self.read_error = ""
        self.undoable_revision: Revision | None = None
        self.changed: Event[[]] = Event()

    @property
    def validation_error(self) -> str:
        """Why no model can be fitted to the tests; "" if one can."""
        try:
            self.get_current_snapshot().table.validate_rows()
        except InputError as error:
            return error.message
        return ""

    def get_current_snapshot(self) -> Snapshot:
        """Return `snapshot`, or raise InputError if the files have since become unreadable."""
        if self.read_error:
            raise InputError(self.read_error)
        return self.snapshot

    async def update_table[T](self, function: Callable[..., T], *args: Any) -> T:
        """Call one of the store's methods off the event loop, and notify every window."""
        try:
            return await self._worker.run_in_thread(function, *args)
        finally:
            await self.reload_snapshot()

    async def reload_snapshot(self) -> None:
        previous = self.snapshot, self.read_error
        try:
            self.snapshot = await self._worker.run_in_thread(self._read_snapshot)
            self.read_error = ""
        except (InputError, OSError) as error:
            self.read_error = format_error(error)
        except Exception:  # polling must continue, or stale results would look current
            if self.read_error != INTERNAL_ERROR:
                traceback.print_exc()
            self.read_error = INTERNAL_ERROR
        if (self.snapshot, self.read_error) != previous:
            self.changed.emit()

    async def poll_files(self) -> None:
        """Pick up the changes that other programs make, until cancelled."""
        while True:
            await asyncio.sleep(_POLL_INTERVAL_S)
            await self.reload_snapshot()

    def _read_snapshot(self) -> Snapshot:
        snapshot = self.store.read_snapshot()
        if snapshot is not self.snapshot:
            snapshot.table.validations  # noqa: B018  (cached here, off the event loop)
            self.undoable_revision = self.store.file.undoable_revision
        return snapshot


class ModelComparison:
    """One window's cross-validation of models, which takes up to minutes in other processes.

    Attributes
    ----------
    snapshot
        The tests that `evaluation` was computed from.
    changed
        Emitted at the start and at the end.
    """

    def __init__(self) -> None:
        self.model_names = [DEFAULT_MODEL, "snn", "power-law"]
        self.protocol = DEFAULT_PROTOCOL
        self.worker = Worker(_COMPARISON_EXECUTOR)
        self.evaluation: Evaluation | None = None
        self.snapshot: Snapshot | None = None
        self.error = ""
        self.changed: Event[[]] = Event()
        self._task: asyncio.Task | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None

    def start_evaluation(self, snapshot: Snapshot) -> None:
        if not self._task:
            self.evaluation, self.snapshot, self.error = None, snapshot, ""
            self._task = background_tasks.create(self._evaluate_models(snapshot))
            self._task.add_done_callback(self._handle_done)
            self.changed.emit()

    def cancel_evaluation(self) -> None:
        if self._task:
            self._task.cancel()

    async def _evaluate_models(self, snapshot: Snapshot) -> None:
        try:
            self.evaluation = await self.worker.run_in_thread(
                evaluate,
                list(self.model_names),
                protocol=self.protocol,
                data=snapshot.sources,
                workers=Workers(jobs=-1),
                progress=self.worker.report_progress,
            )
        except (InputError, OSError) as error:
            self.error = format_error(error)

    def _handle_done(self, task: asyncio.Task) -> None:
        if not task.cancelled() and task.exception():
            self.error = INTERNAL_ERROR
        self._task = None
        self.changed.emit()


@dataclass(eq=False)
class PendingExport:
    """A test machine's uploaded file that awaits review, with what was typed for it."""

    path: Path
    curve_entries: Entries = field(default_factory=dict)
    mass_entries: Entries = field(default_factory=dict)
    reviewed_curve_ids: set[str] = field(default_factory=set)


class WindowState:
    """The choices made in one browser window.

    Attributes
    ----------
    entries
        The text in each form, by the form's name.
    selected_indices
        The selected candidate on each tab.
    part_files
        The uploaded files of the Part tab, by option name.
    confirmation
        The message that says what the last change to the table did.
    """

    def __init__(self, table: SharedTable) -> None:
        self.table = table
        self.tab_name = "Design"
        self.entries: dict[str, Entries] = defaultdict(dict)
        self.selected_indices: dict[str, int] = defaultdict(int)
        self.part_files: dict[str, list[Path]] = {}
        self.pending_tables: list[Table] = []
        self.pending_exports: list[PendingExport] = []
        self.recording: Recording | None = None
        self.confirmation = ""
        self.comparison = ModelComparison()
        self._lab = table.snapshot.latest_lab or _DEFAULT_LAB

    @property
    def lab(self) -> str:
        """The lab of predictions and of new rows, as the table spells it.

        Only this window's user changes it; a change to the table never does.
        """
        spellings = {to_name_key(lab): lab for lab in self.table.snapshot.labs}
        return spellings.get(to_name_key(self._lab), self._lab)

    @lab.setter
    def lab(self, name: str) -> None:
        self._lab = name.strip()

    async def update_table[T](self, function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Call one of the store's methods as this window, whose Undo then needs no confirmation."""
        bound = partial(function, *args, **kwargs)
        return await self.table.update_table(self.table.store.call_as_author, self, bound)

    def confirm_change(self, message: str, labs: Iterable[str]) -> None:
        """Show what a change to the table did, and to which labs."""
        names = list(dict.fromkeys(labs)) or [self.lab]
        noun = "Lab" if len(names) == 1 else "Labs"
        self.confirmation = f"{message} {noun}: {format_names(names)}."
        self.recording = None
