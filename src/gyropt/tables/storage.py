"""The CSV file that gyropt adds tests to, with atomic updates, locking and undo."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from gyropt.core import Alloy, InputError, translate_os_errors, update_file
from gyropt.tables.schema import DEFAULT_HEADER
from gyropt.tables.sheet.cells import read_cells
from gyropt.tables.sheet.rows import SheetRows, parse_tests
from gyropt.tables.sources import Table, to_source
from gyropt.tables.table import TestTable
from gyropt.tabular import WORKBOOK_SUFFIXES, Sheet, read_sheets

_LOCK_TIMEOUT_S = 60
_LOCK_FILE_MODE = 0o666  # so that any user who may write the table can lock it
_MAX_UNDO_COUNT = 100
_MIN_MAPPED_COLUMN_COUNT = 2  # with fewer, it is some other file that was named by mistake


@dataclass(eq=False)
class Revision:
    """The file's rows before and after one update. `author` identifies the window that made it."""

    before: SheetRows
    after: SheetRows
    author: object = None


@dataclass(frozen=True)
class TableFile:
    """A writable table of tests. An update is atomic, and never overwrites a concurrent one.

    Attributes
    ----------
    table
        The CSV file, which need not exist yet.
    read_only_tables
        Further tables that are read with it.
    alloys
        User-defined alloys that the rows may name.
    on_write
        Called after each write, with the old and the new table.
    history
        The revisions made through this object, oldest first.
    """

    table: Table
    read_only_tables: Sequence[Table] = ()
    alloys: Sequence[Alloy] = ()
    on_write: Callable[[TestTable, TestTable], None] | None = None
    history: deque[Revision] = field(default_factory=lambda: deque(maxlen=_MAX_UNDO_COUNT))

    @property
    def path(self) -> Path:
        return to_source(self.table).path

    @property
    def undoable_revision(self) -> Revision | None:
        """The last revision, or None if undoing it would lose a later write by anything else."""
        last = self.history[-1] if self.history else None
        return last if last and _get_content(last.after) == self._read_sheet().content else None

    def read(self) -> TestTable:
        """Return the published tests, `read_only_tables`, and this file as the last sheet."""
        table = TestTable.read(self.read_only_tables, alloys=self.alloys)
        return replace(table, sheets=(*table.sheets, self._read_rows()))

    def update(self, transform: Callable[[TestTable], TestTable]) -> TestTable:
        """Apply `transform` to the current table under the lock, store the result and return it."""
        with self._acquire_lock():
            before = self.read()
            after = transform(before)
            if _get_content(after.sheets[-1]) != _get_content(before.sheets[-1]):
                self._write(before, after)
                self.history.append(Revision(before.sheets[-1], after.sheets[-1]))
        return after

    def undo(self, expected: Revision | None = None) -> None:
        """Revert the last revision, provided that it is `expected` if one is given."""
        with self._acquire_lock():
            table, revision = self.read(), self.undoable_revision
            if not revision or expected not in (None, revision):
                raise InputError("The table has changed since, so nothing was undone.")
            self._write(table, table.replace_last_sheet(revision.before))
            self.history.pop()

    def _acquire_lock(self) -> AbstractContextManager[object]:
        with translate_os_errors(self.path, "write"):
            self._read_sheet()  # raises first, so that no lock file is left beside a workbook
        return lock_table(self.path)

    def _write(self, before: TestTable, after: TestTable) -> None:
        # A spreadsheet program takes no lock, and may have saved the file since it was read.
        if self._read_sheet().content != _get_content(before.sheets[-1]):
            problem = f"Another program has just changed {self.path}, so it was not written."
            raise InputError(problem, "Try again.")
        update_file(self.path, _get_content(after.sheets[-1]))
        if self.on_write:
            self.on_write(before, after)

    def _read_rows(self) -> SheetRows:
        source = to_source(self.table)
        cells = read_cells(self._read_sheet(), source)
        if len(cells.mapping.columns) < _MIN_MAPPED_COLUMN_COUNT:
            raise InputError(
                f"{self.path.name} is not a table of tests.", "Name one, or a new file."
            )
        if cells.layout.is_transposed:
            raise InputError(
                f"{self.path.name} is transposed, and gyropt adds only rows.",
                "Name another file, and learn from both.",
            )
        return parse_tests(source, cells, self.alloys)

    def _read_sheet(self) -> Sheet:
        """Return the file's sheet. A missing or blank file gives one with the default header."""
        path = self.path
        sheets = read_sheets(path, to_source(self.table).encoding) if path.exists() else []
        is_text = sheets[0].separator if sheets else path.suffix.lower() not in WORKBOOK_SUFFIXES
        if not is_text:
            raise InputError(
                f"gyropt does not write to a workbook such as {path.name}, whose formulas and "
                "formats it would lose.",
                "Name a CSV file, and learn from both.",
            )
        if sheets and sheets[0].open().read().strip():
            return sheets[0]
        separator = "\t" if path.suffix.lower() == ".tsv" else ","
        header = f"{separator.join(DEFAULT_HEADER)}\r\n"
        return Sheet(path.name, header.encode(), separator=separator)


def lock_table(path: Path) -> AbstractContextManager[object]:
    """Acquire the lock that every writer of the table `path` holds, for use in a `with`."""
    with translate_os_errors(path, "write"):
        real_path = path.resolve()
        real_path.parent.mkdir(parents=True, exist_ok=True)
        lock_path = real_path.with_name(f".{real_path.name}.gyropt-lock")
        try:
            return FileLock(lock_path, _LOCK_TIMEOUT_S, mode=_LOCK_FILE_MODE).acquire()
        except Timeout:
            problem = f"Another run is still writing to {path} after {_LOCK_TIMEOUT_S} s."
            raise InputError(problem, "Try again when it has finished.") from None


def _get_content(rows: SheetRows) -> bytes:
    """Return the bytes of the file that holds `rows`."""
    sheet = rows.cells.layout.sheet
    assert isinstance(sheet, Sheet)
    return sheet.content
