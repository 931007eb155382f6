"""The My tests tab: adding tests, merging an uploaded table, and the calibration's figures."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from nicegui import ui

from gyropt.app import widgets
from gyropt.app.exports_card import ExportsCard
from gyropt.app.fields import SPECIMEN_FIELDS
from gyropt.app.form import Form
from gyropt.app.jobs import JobRunner, wait_for_typing
from gyropt.app.plan_card import PlanCard
from gyropt.app.problem_form import ProblemForm
from gyropt.app.state import PendingExport, WindowState
from gyropt.app.store import MergePreview
from gyropt.app.table_card import TableCard
from gyropt.core import (
    ARCHITECTURE,
    DENSITY,
    LAB,
    MASS,
    MEASURED_DENSITY,
    PROPERTIES,
    SPECIMEN,
    InputError,
)
from gyropt.report import describe_change, plot_lab_intervals, summarize_changes, tabulate_changes
from gyropt.tables import (
    AmbiguousColumnError,
    MergeAction,
    RowChange,
    get_label,
    to_source,
    with_columns,
)

_MAX_LISTED_CHANGES = 100
_WRITING_ACTIONS = (MergeAction.ADD, MergeAction.FILL, MergeAction.UPDATE)
_RESOLUTION_LABELS = {
    MergeAction.CONFLICT: "Keep my row",
    MergeAction.UPDATE: "Replace it",
    MergeAction.ADD: "Add as another specimen",
}


class MyTestsTab:
    """The cards that change the user's table. `problem_form` is the Design tab's."""

    def __init__(self, window: WindowState, problem_form: ProblemForm) -> None:
        self._window = window
        with widgets.add_card("Add tests", "add-tests"):
            self._add_drop_zones()
            self._lab_hint = widgets.add_hint()
            self._add_row_form()
        self._merge_card = _MergeCard(window)
        self._exports_card = ExportsCard(window)
        self._table_card = TableCard(window)
        self._plan_card = PlanCard(window, problem_form)
        with widgets.add_card("Among the published tests", "calibration"):
            self._figure_runner = JobRunner()
            self._architecture_toggle = ui.toggle(
                SPECIMEN_FIELDS[ARCHITECTURE].buttons, on_change=self._restart_figures
            )
            self._figures = ui.element().classes("two-columns")
            widgets.add_hint(
                "Each band holds nine new specimens in ten, at the settings of your latest test. "
                "Its width is given at your median density."
            )

    def refresh(self) -> None:
        rows, lab = self._window.table.snapshot.rows, self._window.lab
        self._lab_hint.text = (
            f"New tests and builds go under the lab “{lab}”, which you choose at the top. "
            "A row that names its own lab keeps it."
        )
        self._add_button.text = f"Add for {lab}"
        for card in (self._merge_card, self._exports_card, self._table_card, self._plan_card):
            card.refresh()
        toggle, architectures = self._architecture_toggle, rows[ARCHITECTURE][rows[LAB] == lab]
        toggle.value = ["sheet", *architectures[architectures.isin(toggle.options)]][-1]
        self._restart_figures()

    def _add_drop_zones(self) -> None:
        with ui.element().classes("two-columns"):
            widgets.add_drop_zone(
                "Drop test machine exports, or click\nForce and travel, as CSV, text or Excel",
                "exports",
                self._enqueue_exports,
            )
            widgets.add_drop_zone(
                "Drop a table of tests, or click\nCSV or Excel, with a row for each specimen",
                "tables",
                self._enqueue_tables,
            )

    def _add_row_form(self) -> None:
        self._row_form = Form(SPECIMEN_FIELDS, self._window.entries["row"])
        with ui.expansion("Or type one in"):
            with ui.element().classes("settings"):
                self._row_form.add_fields(*(name for name in SPECIMEN_FIELDS if name != MASS))
            runner = JobRunner(self._row_form)
            with widgets.add_button_row():
                self._add_button = ui.button(
                    icon="add", on_click=lambda: runner.start_job(self._save_row)
                )

    def _enqueue_tables(self, paths: list[Path]) -> None:
        self._window.pending_tables += paths
        self._merge_card.refresh()

    def _enqueue_exports(self, paths: list[Path]) -> None:
        self._window.pending_exports += map(PendingExport, paths)
        self._exports_card.refresh()

    async def _save_row(self) -> None:
        window = self._window
        row = self._row_form.read_values() | {LAB: window.lab}
        if missing := [name for name in (ARCHITECTURE, DENSITY) if name not in row]:
            raise InputError("A row needs its architecture and its density.", field=missing)
        await window.update_table(window.table.store.add_rows, [row])
        window.confirm_change(f"Added {row.get(SPECIMEN, 'a row')}.", [row[LAB]])
        self._row_form.set_values(dict.fromkeys([SPECIMEN, *PROPERTIES, MEASURED_DENSITY]))

    def _restart_figures(self) -> None:
        widgets.mark_stale(self._figures)
        self._figure_runner.restart_job(self._draw_figures)

    async def _draw_figures(self) -> None:
        await wait_for_typing()
        run_in_thread, window = self._figure_runner.run_in_thread, self._window
        snapshot = window.table.get_current_snapshot()
        predictor = await run_in_thread(snapshot.fit_predictor, window.lab)
        architecture = self._architecture_toggle.value
        pngs = [
            await run_in_thread(plot_lab_intervals, predictor, architecture, column)
            for column in PROPERTIES
        ]
        with widgets.reset_container(self._figures):
            for png in pngs:
                widgets.add_image(png, "Your tests among the published ones, with their intervals")


class _MergeCard:
    """A preview of merging the window's first pending table, with a choice for each conflict."""

    _preview: MergePreview
    _changes: list[RowChange]  # the preview's, with the user's resolutions

    def __init__(self, window: WindowState) -> None:
        self._window = window
        with ui.element("section").classes("card merge") as self._card:
            self._title = widgets.add_heading("")
            self._preview_runner = JobRunner()
            self._content = widgets.add_stack()
            self._save_runner = JobRunner()
            with widgets.add_button_row():
                self._merge_button = ui.button(
                    "Make these changes", icon="check", on_click=self._start_merge
                )
                ui.button("Cancel", on_click=self._show_next_table).props("flat")

    def refresh(self) -> None:
        pending_tables = self._window.pending_tables
        self._card.visible = bool(pending_tables)
        self._preview_runner.cancel_job()
        self._merge_button.disable()
        self._content.clear()
        if pending_tables:
            self._title.text = f"Check {to_source(pending_tables[0]).path.name}"
            self._preview_runner.restart_job(self._load_preview)

    async def _load_preview(self) -> None:
        window = self._window
        try:
            preview = await self._preview_runner.run_in_thread(
                window.table.store.preview_table, window.pending_tables[0], window.lab
            )
        except AmbiguousColumnError as error:
            self._add_column_prompt(error)
            return
        self._preview, self._changes = preview, list(preview.changes)
        header, rows = tabulate_changes(preview.changes, preview.labs)
        conflict_indices = [
            index
            for index, change in enumerate(preview.changes)
            if change.action == MergeAction.CONFLICT
        ]
        with self._content:
            ui.label(f"Nothing is saved yet. If you go on: {summarize_changes(preview.changes)}.")
            for index in conflict_indices[:_MAX_LISTED_CHANGES]:
                self._add_conflict_prompt(index)
            widgets.TextTableView(header, rows[:_MAX_LISTED_CHANGES]).classes("scrolling")
            if len(rows) > _MAX_LISTED_CHANGES:
                widgets.add_hint(f"Only the first {_MAX_LISTED_CHANGES} rows are listed.")
            widgets.add_notes(preview.notes)
        self._update_merge_button()

    def _add_column_prompt(self, error: AmbiguousColumnError) -> None:
        def select_header(header: str) -> None:
            tables = self._window.pending_tables
            [tables[0]] = with_columns(tables[0], {error.column: header})
            self.refresh()

        with self._content:
            ui.label(f"{error.problem} Which is the {get_label(error.column)}?")
            with widgets.add_button_row():
                for header in error.titles:
                    ui.button(header, on_click=partial(select_header, header)).props("outline")

    def _add_conflict_prompt(self, index: int) -> None:
        def resolve_conflict() -> None:
            self._changes[index] = replace(change, action=MergeAction(radio.value))
            self._update_merge_button()

        change, table = self._changes[index], self._preview.snapshot.table
        is_replaceable = change.target is not None and table.is_editable(change.target)
        labels = {
            action.value: label
            for action, label in _RESOLUTION_LABELS.items()
            if is_replaceable or action != MergeAction.UPDATE
        }
        with widgets.add_stack("note"):
            ui.label(f"{change.reason} The new row has: {describe_change(change)}.")
            radio = ui.radio(labels, value=change.action.value, on_change=resolve_conflict)
            radio.props("inline dense")

    def _update_merge_button(self) -> None:
        actions = (change.action for change in self._changes)
        self._merge_button.enabled = any(action in _WRITING_ACTIONS for action in actions)

    def _start_merge(self) -> None:
        self._save_runner.start_job(partial(self._merge_table, self._preview, list(self._changes)))

    async def _merge_table(self, preview: MergePreview, changes: list[RowChange]) -> None:
        window = self._window
        changes_with_labs = zip(changes, preview.labs, strict=True)
        labs = [lab for change, lab in changes_with_labs if change.action in _WRITING_ACTIONS]
        await window.update_table(window.table.store.merge_changes, changes, preview.snapshot)
        window.confirm_change(f"{preview.file_name}: {summarize_changes(changes)}.", labs)
        self._show_next_table()

    def _show_next_table(self) -> None:
        del self._window.pending_tables[:1]
        self._save_runner.set_error("")
        self.refresh()
