"""Detection of rows that another program's save has removed from a table file."""

from dataclasses import replace

from gyropt.core import CURVE_ID
from gyropt.tables.identity import Row, has_result, is_same_build, to_rows
from gyropt.tables.merging import MergeAction, RowChange, compute_changes
from gyropt.tables.sheet.rows import SheetRows
from gyropt.tables.table import TestTable


class RemovedRowTracker:
    """The rows of a table's last sheet that disappeared between two reads.

    A spreadsheet that was opened before a test was recorded saves the table without that test.
    """

    def __init__(self) -> None:
        self._baseline: SheetRows | None = None
        self._missing_rows: list[Row] = []

    def compute_restorations(self, table: TestTable) -> list[RowChange]:
        """Return the changes that restore the rows missing from `table`, just read from disk."""
        previous, self._baseline = self._baseline, table.sheets[-1]
        expected = self._missing_rows
        if previous and not previous.values.equals(self._baseline.values):
            # A build whose result is missing is represented by that result's row.
            expected = [
                row
                for row in to_rows(previous.values)
                if has_result(row)
                or not any(is_same_build(row, missing) for missing in self._missing_rows)
            ] + self._missing_rows
        changes = compute_changes(table, dict(enumerate(expected)), None) if expected else []
        restorations = list(filter(None, (_to_restoration(change, table) for change in changes)))
        self._missing_rows = [change.row for change in restorations]
        return restorations

    def track_write(self, before: TestTable, after: TestTable) -> None:
        """Accept this process's own write, which may remove rows on purpose."""
        self.compute_restorations(before)
        self._baseline = after.sheets[-1]

    def clear(self) -> None:
        """Accept the removal of the rows that are missing now."""
        self._missing_rows = []


def _to_restoration(change: RowChange, table: TestTable) -> RowChange | None:
    """Return None for a row that is still in `table`, perhaps with corrected cells."""
    if change.action in (MergeAction.ADD, MergeAction.FILL):
        return change
    if change.action == MergeAction.CONFLICT and has_result(change.row):
        [target] = to_rows(table.rows.loc[[change.target]])
        # The save of a stale copy leaves other specimens, which may resemble the removed one.
        if not has_result(target) or (CURVE_ID in change.row and CURVE_ID not in target):
            return replace(change, action=MergeAction.ADD, target=None, differences={})
    return None
