"""The user's tests: the read-only tables given at the start, and the page's own table.

The page's table is an ordinary CSV file, written at each change, so a restart loses nothing and
the command line can take it as --data.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock, RLock
from typing import Any

import pandas as pd

from gyropt.api import Recording, record
from gyropt.core import LAB, SOURCE, InputError
from gyropt.curves import Curves, Specimen
from gyropt.models import Predictor, learn
from gyropt.physics import DEFAULT_LASER, Laser
from gyropt.tables import (
    DEFAULT_HEADER,
    HIDDEN_ROW,
    PUBLISHED,
    MergeAction,
    RemovedRowTracker,
    Revision,
    Row,
    RowChange,
    RowStatus,
    Table,
    TableFile,
    TestTable,
    apply_changes,
    edit_table,
    preview_merge,
    to_csv,
    to_rows,
    to_source,
)

TABLE_NAME = "gyropt_tests.csv"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The tables at one moment. `rows` has the same index as `table.rows`."""

    table: TestTable
    file_stamps: list[tuple[int, int]]
    """The modification time in ns and the size of each file that was read."""
    restorations: Sequence[RowChange] = ()
    """The changes that restore the rows which another program removed."""
    _predictors: dict[Laser, Predictor] = field(default_factory=dict)
    _fit_lock: Lock = field(default_factory=Lock)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The user's specimens of any status, without duplicates or empty optional columns."""
        table = self.table
        rows = table.rows.loc[table.user_indices].drop(columns=PUBLISHED)
        extra = [name for name in rows if name not in DEFAULT_HEADER and rows[name].notna().any()]
        return rows.reindex(columns=list(dict.fromkeys([*DEFAULT_HEADER, *extra, SOURCE])))

    @cached_property
    def training_table(self) -> TestTable:
        """The table without the page's own sheet while that is empty, which would add a note."""
        *read_only_sheets, page_sheet = self.table.sheets
        if len(page_sheet.values):
            return self.table
        return replace(self.table, sheets=tuple(read_only_sheets))

    @property
    def sources(self) -> list[Table]:
        """The files that have rows."""
        return list(dict.fromkeys(sheet.source for sheet in self.table.sheets if len(sheet.values)))

    @property
    def pending_rows(self) -> pd.DataFrame:
        """The planned builds that have no result yet."""
        return self.rows[self._statuses == RowStatus.PENDING]

    @cached_property
    def labs(self) -> list[str]:
        return list(self.rows[LAB].dropna().unique())

    @cached_property
    def test_counts(self) -> Counter[str]:
        """The number of tests that the model is fitted to, for each of the user's labs."""
        return Counter(self.rows[LAB][self._statuses == RowStatus.TESTED])

    @cached_property
    def indices_without_lab(self) -> list[int]:
        """The editable rows that name no lab, and so count as a separate one."""
        indices = self.rows.index
        has_no_lab = self.table.raw_rows[LAB][indices].isna()
        is_included = self._statuses != RowStatus.EXCLUDED
        return list(filter(self.table.is_editable, indices[has_no_lab & is_included]))

    @cached_property
    def latest_lab(self) -> str | None:
        labs = self.rows[LAB].drop(self.indices_without_lab).dropna()
        return labs.iloc[-1] if len(labs) else None

    @property
    def _statuses(self) -> pd.Series:
        return self.table.statuses[self.rows.index]

    def fit_predictor(self, lab: str | None = None, laser: Laser = DEFAULT_LASER) -> Predictor:
        """Return the model for `lab` if it has tests, and otherwise for a new lab.

        The fit is cached. It raises InputError while a row is invalid, but `rows` can still be
        shown and edited.
        """
        with self._fit_lock:  # several cards of each window request the same fit at once
            if laser not in self._predictors:
                self._predictors[laser] = learn(self.training_table, laser=laser)
        predictor = self._predictors[laser]
        has_tests = lab in self.test_counts or lab in set(predictor.device_tests[LAB])
        return replace(predictor, lab=lab if has_tests else None)

    def find_changed_labs(self, other: Snapshot) -> list[str]:
        """Return the lab of each row that is in only one of the two snapshots."""
        rows, other_rows = self._count_rows(), other._count_rows()
        return [dict(row)[LAB] for row in (rows - other_rows) + (other_rows - rows)]

    def to_csv(self) -> bytes:
        """Return the rows that are not hidden, or raise InputError if a row is invalid."""
        self.table.validate_rows()  # an unreadable cell would be saved as an empty one
        validations = self.table.validations
        indices = [index for index in self.rows.index if validations[index] != HIDDEN_ROW]
        return to_csv(self.rows.loc[indices].drop(columns=SOURCE))

    def _count_rows(self) -> Counter[tuple[tuple[str, Any], ...]]:
        rows = to_rows(self.rows.drop(columns=SOURCE))
        return Counter(tuple(sorted(row.items())) for row in rows)


@dataclass(frozen=True)
class MergePreview:
    """The changes that merging a file would make to `snapshot`, and notes on how it was read."""

    file_name: str
    snapshot: Snapshot
    changes: list[RowChange]
    notes: tuple[str, ...]

    @property
    def labs(self) -> list[str]:
        """The lab of each change."""
        existing_labs = self.snapshot.table.rows[LAB]
        return [
            change.row.get(LAB, "") if change.target is None else existing_labs[change.target]
            for change in self.changes
        ]


class TableStore:
    """Thread-safe access to the tables. Every change is atomic, and can be undone.

    A method that takes a `snapshot` raises InputError if the table has changed since then.
    """

    def __init__(self, path: Path, read_only_tables: Sequence[Table]) -> None:
        self.path = path
        self._read_only_paths = [to_source(table).path for table in read_only_tables]
        for other in self._read_only_paths:
            if other.name == path.name or other.resolve() == path.resolve():
                raise InputError(
                    f"Tables given are never changed, but the page adds to {path.name}.",
                    "Start in its directory without giving it, or give a copy under another name.",
                    "data",
                )
        self._removed_rows = RemovedRowTracker()
        self.file = TableFile(path, list(read_only_tables), on_write=self._removed_rows.track_write)
        self._lock = RLock()
        self._snapshot: Snapshot | None = None

    def read_snapshot(self) -> Snapshot:
        """Return the current tables, which are read again only if a file has changed."""
        with self._lock:
            stats = [path.stat() for path in (*self._read_only_paths, self.path) if path.exists()]
            stamps = [(stat.st_mtime_ns, stat.st_size) for stat in stats]
            if not self._snapshot or stamps != self._snapshot.file_stamps:
                table = self.file.read()
                restorations = self._removed_rows.compute_restorations(table)
                self._snapshot = Snapshot(table, stamps, restorations)
            return self._snapshot

    def preview_table(self, table: Table, lab: str) -> MergePreview:
        """Return what merging `table` would change. Rows that name no lab get `lab`."""
        snapshot, incoming = self.read_snapshot(), TestTable.read(table, bundled=False)
        changes = preview_merge(snapshot.table, incoming, lab)
        return MergePreview(to_source(table).path.name, snapshot, changes, incoming.reading_notes)

    def merge_changes(self, changes: Iterable[RowChange], snapshot: Snapshot) -> None:
        """Apply the changes of a preview, except those that are still conflicts."""
        self._update_table(lambda table: apply_changes(table, changes), snapshot)

    def add_table(self, table: Table, lab: str) -> MergePreview:
        """Merge all of `table`, or raise InputError if one of its rows is in conflict."""
        preview = self.preview_table(table, lab)
        for change in preview.changes:
            if change.action == MergeAction.CONFLICT:
                raise InputError(f"Nothing was added. {change.reason}")
        self.merge_changes(preview.changes, preview.snapshot)
        return preview

    def add_rows(self, rows: Sequence[Row]) -> None:
        self._update_table(lambda table: edit_table(table, add=rows))

    def edit_rows(
        self, indices: Iterable[int], cells: Mapping[str, Any], snapshot: Snapshot
    ) -> None:
        """Set `cells`, given as numbers or as text, in each row. None or "" empties a cell."""
        edits = dict.fromkeys(indices, cells)
        self._update_table(lambda table: edit_table(table, edit=edits), snapshot)

    def remove_rows(self, indices: Iterable[int], snapshot: Snapshot) -> None:
        self._update_table(lambda table: edit_table(table, remove=indices), snapshot)

    def record_specimen(self, specimen: Specimen, lab: str, **arguments: Any) -> Recording:
        """Add a curve's result, and compare it with the prediction from all the other tests."""
        with self._lock:
            recording = record(Curves((specimen,)), self.file, lab=lab, **arguments)
            self._snapshot = None
        if not recording.recorded:
            raise InputError("This curve is in your table already.")
        return recording

    def call_as_author[T](self, author: object, function: Callable[[], T]) -> T:
        """Return `function()`, and attribute the revisions that it makes to `author`."""
        with self._lock:
            earlier_revisions = set(self.file.history)
            try:
                return function()
            finally:
                for revision in set(self.file.history) - earlier_revisions:
                    revision.author = author

    def undo_revision(self, expected: Revision | None = None) -> None:
        """Revert the last revision, provided that it is `expected` if one is given."""
        with self._lock:
            self.file.undo(expected)
            self._snapshot = None

    def discard_restorations(self) -> None:
        """Accept the removal of the rows that another program's save left out."""
        with self._lock:
            self._removed_rows.clear()
            self._snapshot = None

    def _update_table(
        self, transform: Callable[[TestTable], TestTable], snapshot: Snapshot | None = None
    ) -> None:
        def transform_if_unchanged(table: TestTable) -> TestTable:
            if snapshot and not table.raw_rows.equals(snapshot.table.raw_rows):
                raise InputError("The table has changed since it was shown.", "Try again.")
            return transform(table)

        with self._lock:
            self.file.update(transform_if_unchanged)
            self._snapshot = None
