"""The My table card: each row with its status, and cells that are edited in place."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from nicegui import ui

from gyropt.app import widgets
from gyropt.app.jobs import JobRunner
from gyropt.app.state import WindowState
from gyropt.app.store import TableStore
from gyropt.core import (
    ARCHITECTURE,
    AREA,
    COLUMNS,
    CONDITION,
    HEIGHT,
    LAB,
    MASS,
    MEASURED_DENSITY,
    PROPERTIES,
    SETTINGS,
    SIZE_SOURCE,
    SOURCE,
    SPECIMEN,
    UNLOADING_MODULUS,
    InputError,
    ProgressCallback,
)
from gyropt.report import SETTING_HEADERS, describe_revision
from gyropt.tables import CONFIRMED, OPTIONAL_COLUMNS, Revision, RowStatus, get_label

_PAGE_ROW_COUNT = 20
_MAIN_COLUMNS = [SPECIMEN, LAB, ARCHITECTURE, *SETTINGS, *PROPERTIES]
_EXTRA_COLUMNS = [*OPTIONAL_COLUMNS, MASS, AREA, HEIGHT, SIZE_SOURCE, UNLOADING_MODULUS]
_COLUMNS_SHOWN_IF_FILLED = [CONDITION, MEASURED_DENSITY, UNLOADING_MODULUS]


class RowGrid(ui.element, component="row_grid.js"):
    """An editable table. Its events carry a row's index, and the `version` that it refers to."""


class _RejectedEdit(NamedTuple):
    text: str
    message: str


class TableCard:
    """One page of the user's rows at a time, with Undo and a download of the whole table."""

    def __init__(self, window: WindowState) -> None:
        self._window, self._store = window, window.table.store
        self._snapshot = self._snapshot_after_edit = window.table.snapshot
        self._version = 0  # incremented whenever row indices may have changed
        self._undoable_revision: Revision | None = None
        self._rejected_edits: dict[tuple[int, str], _RejectedEdit] = {}  # by (index, column)
        self._write_lock = asyncio.Lock()
        with widgets.add_card("My table", "my-table"):
            self._summary = widgets.add_hint()
            self._runner = JobRunner()
            self._grid = RowGrid()
            self._grid.on("edit", lambda event: self._edit_cell(*event.args))
            self._grid.on("confirm", lambda event: self._confirm_outlier(*event.args))
            self._grid.on("remove", lambda event: self._remove_row(*event.args))
            self._pagination = ui.pagination(1, 1, on_change=self._update_grid).props("max-pages=7")
            with widgets.add_button_row():
                widgets.add_download_button("Download the table", lambda: self._store, _save_table)
                self._undo_button = ui.button("Undo", icon="undo", on_click=self._undo_revision)
                self._undo_button.props("flat")
                self._extra_checkbox = ui.checkbox("More columns", on_change=self._update_grid)
            self._undo_prompt = widgets.add_stack()
            self._notes = widgets.add_stack()

    def refresh(self) -> None:
        table, pagination = self._window.table, self._pagination
        # This card's own edit of a cell moves no row, so drafts in other cells stay valid.
        if table.snapshot not in (self._snapshot, self._snapshot_after_edit):
            self._version += 1
            self._rejected_edits.clear()
        snapshot = self._snapshot = table.snapshot
        counts = Counter(snapshot.table.statuses[snapshot.rows.index])
        totals = ", ".join(f"{counts[status]:,} {status}" for status in RowStatus if counts[status])
        self._summary.text = (
            f"Rows: {totals}. Click a cell to change it. " if totals else "It has no rows yet. "
        ) + f"Every change is saved at once in {self._store.path}."
        pagination.max = max(math.ceil(len(snapshot.rows) / _PAGE_ROW_COUNT), 1)
        pagination.value = min(pagination.value or 1, pagination.max)
        pagination.visible = pagination.max > 1
        self._grid.visible = self._extra_checkbox.visible = bool(totals)
        self._grid.props.set_bool("inert", bool(table.read_error))
        if self._undoable_revision is not table.undoable_revision:
            self._undo_prompt.clear()
        self._undoable_revision = table.undoable_revision
        self._undo_button.enabled = bool(self._undoable_revision) and not table.read_error
        self._update_grid()
        with self._notes.clear():
            widgets.add_notes(snapshot.training_table.reading_notes)

    def _update_grid(self) -> None:
        snapshot, start = self._snapshot, ((self._pagination.value or 1) - 1) * _PAGE_ROW_COUNT
        rows = snapshot.rows[start : start + _PAGE_ROW_COUNT]
        required = {snapshot.table.validations[index].column for index in rows.index}
        required.update(rows.columns.intersection(_COLUMNS_SHOWN_IF_FILLED))
        extra = [name for name in _EXTRA_COLUMNS if self._extra_checkbox.value or name in required]
        names = [*_MAIN_COLUMNS, *extra]
        self._grid.props.update(
            version=self._version,
            columns=[
                {"name": name, "header": _format_header(name), "isNumber": bool(COLUMNS[name].unit)}
                for name in names
            ],
            rows=[
                self._build_grid_row(int(index), cells)
                for index, cells in rows.reindex(columns=names).iterrows()
            ],
        )

    def _build_grid_row(self, index: int, cells: pd.Series) -> dict[str, Any]:
        table = self._snapshot.table
        validation, is_editable = table.validations[index], table.is_editable(index)
        rejected = {
            column: edit
            for (row_index, column), edit in self._rejected_edits.items()
            if row_index == index
        }
        is_confirmable = (
            is_editable
            and validation.status == RowStatus.OUTLIER
            and validation.invalid_value is None
        )
        messages = [*(edit.message for edit in rejected.values()), validation.reason]
        messages.append("Correct it, or say:" if is_confirmable else validation.fix)
        if not is_editable:
            messages.append(f"From {table.rows[SOURCE][index]}, which gyropt never changes.")
        is_invalid = validation.status == RowStatus.INVALID
        return {
            "index": index,
            "name": self._get_row_name(index),
            "cells": {column: _format_cell(cell) for column, cell in cells.items()}
            | {column: edit.text for column, edit in rejected.items()},
            "invalidColumns": [*rejected, *([validation.column] if is_invalid else [])],
            "status": validation.status.value,
            "statusName": validation.status.name.lower(),
            "message": " ".join(text[0].upper() + text[1:] for text in messages if text),
            "isEditable": is_editable,
            "isConfirmable": is_confirmable,
        }

    def _get_row_name(self, index: int) -> str:
        cells = self._snapshot.rows.loc[index]
        return _format_cell(cells[SPECIMEN]) or cells[SOURCE]

    async def _edit_cell(self, version: int, index: int, column: str, text: str) -> None:
        async with self._write_lock:  # edits queue up, so typing need not wait for each save
            self._runner.set_error("")
            if version == self._version:
                self._rejected_edits.pop((index, column), None)
                await self._save_cell(index, column, text)
            else:
                self._runner.set_error(
                    "The table changed while you typed, so that cell was not saved."
                )
            self._grid.props["responseCount"] = self._grid.props.get("responseCount", 0) + 1

    async def _confirm_outlier(self, version: int, index: int) -> None:
        await self._edit_cell(version, index, CONFIRMED, "yes")

    async def _save_cell(self, index: int, column: str, text: str) -> None:
        def write_cell() -> None:
            self._store.edit_rows([index], {column: text}, snapshot)
            self._snapshot_after_edit = self._store.read_snapshot()

        snapshot, row_name = self._snapshot, self._get_row_name(index)
        try:
            await self._window.update_table(write_cell)
        except InputError as error:
            message = f"Not saved. {error.message}"
            if self._window.table.snapshot is snapshot:
                self._rejected_edits[index, column] = _RejectedEdit(text, message)
            else:
                self._runner.set_error(message)
        else:
            self._window.confirm_change(
                f"{row_name}: {get_label(column)} is now {text.strip() or 'empty'}.",
                self._snapshot_after_edit.find_changed_labs(snapshot),
            )
        self.refresh()

    def _remove_row(self, version: int, index: int) -> None:
        if version == self._version:
            remove_row = partial(self._store.remove_rows, [index], self._snapshot)
            self._start_update(remove_row, f"Removed {self._get_row_name(index)}.")

    def _undo_revision(self) -> None:
        """Revert this window's own revision at once, and another window's only if confirmed."""
        if not (revision := self._undoable_revision):
            return
        description = describe_revision(revision)

        def revert_revision() -> None:
            undo = partial(self._store.undo_revision, revision)
            self._start_update(undo, f"Undone: {description}.")

        if revision.author is self._window:
            revert_revision()
            return
        with (
            self._undo_prompt.clear(),
            widgets.add_button_row().classes("note").props("role=alert"),
        ):
            ui.label(f"Another window made the last change: {description}.")
            ui.button("Revert it", on_click=revert_revision).props("outline")
            ui.button("Leave it", on_click=self._undo_prompt.clear).props("flat")

    def _start_update(self, update: Callable[[], None], confirmation: str) -> None:
        async def apply_update() -> None:
            async with self._write_lock:
                previous = self._snapshot
                await self._window.update_table(update)
                labs = self._window.table.snapshot.find_changed_labs(previous)
                self._window.confirm_change(confirmation, labs)

        self._runner.start_job(apply_update)


def _save_table(store: TableStore, directory: Path, _: ProgressCallback) -> Path:
    """Save the tables as they are on disk, since another program may just have changed them."""
    path = directory / "my_tests.csv"
    path.write_bytes(store.read_snapshot().to_csv())
    return path


def _format_header(column: str) -> str:
    return SETTING_HEADERS.get(column, f"{get_label(column)}\n{COLUMNS[column].unit}".strip())


def _format_cell(cell: Any) -> str:
    return "" if pd.isna(cell) else f"{cell:.10g}" if isinstance(cell, float) else str(cell)
