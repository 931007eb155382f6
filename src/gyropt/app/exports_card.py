"""The card that reviews test machines' exports: check each curve's fit, then record or skip it."""

import asyncio
from collections.abc import Callable
from typing import Any

from nicegui import ui

from gyropt.app import file_transfer, widgets
from gyropt.app.fields import CURVE_FIELDS, SPECIMEN_FIELDS
from gyropt.app.form import Entries, Form, read_forms
from gyropt.app.jobs import JobRunner
from gyropt.app.state import PendingExport, WindowState
from gyropt.core import (
    ARCHITECTURE,
    AREA,
    BUILD,
    COLUMNS,
    CONDITION,
    HEIGHT,
    LAB,
    MASS,
    MATERIAL,
    PROPERTIES,
    SETTINGS,
    SURFACE,
)
from gyropt.curves import SIZE_LABELS, Specimen, curve, format_sizes, select_unconfirmed_sizes
from gyropt.report import describe_specimen, plot_curve, tabulate_recording, tabulate_specimens
from gyropt.tables import find_planned_row, read_plan, to_name_key

_RIG_STIFFNESS = "rig_stiffness_n_mm"
_BUILD_FIELD_NAMES = (ARCHITECTURE, *SETTINGS, SURFACE, MATERIAL, CONDITION, BUILD)
_PER_SPECIMEN_FIELD_NAMES = (AREA, HEIGHT, "window_mpa")


class ExportsCard:
    """The review of the window's first pending export, and the result of the last recording."""

    def __init__(self, window: WindowState) -> None:
        self._window = window
        self._review_card = ui.element("section").classes("card exports")
        self._recording_card = ui.element("section").classes("card recorded")
        self._review: _CurveReview | None = None

    def refresh(self) -> None:
        """Follow a change of the table or of the lab, or the upload of exports."""
        if self._review:
            self._review.restart_analysis()
        else:
            self._show_next_curve()
        self._recording_card.visible = bool(self._window.recording)

    def _show_next_curve(self) -> None:
        window = self._window
        exports, recording = window.pending_exports, window.recording
        self._review_card.clear().visible = bool(exports)
        with self._review_card:
            self._review = (
                _CurveReview(window, exports[0], self._show_next_curve) if exports else None
            )
        self._recording_card.clear().visible = bool(recording)
        if recording:
            with self._recording_card:
                widgets.add_heading(f"Recorded {recording.recorded[0]}: measured against predicted")
                widgets.TextTableView(*tabulate_recording(recording))


class _CurveReview:
    """The first unreviewed curve of `export`. `on_finish` is called when it is dealt with."""

    def __init__(
        self, window: WindowState, export: PendingExport, on_finish: Callable[[], object]
    ) -> None:
        self._window, self._export, self._on_finish = window, export, on_finish
        self._specimens: list[Specimen] = []  # the unreviewed ones; the first is shown
        self._planned_row: dict[str, Any] = {}
        self._title = widgets.add_heading("")
        self._rig_form = Form(CURVE_FIELDS, self._get_lab_entries("rig"), self.restart_analysis)
        self._curve_form = Form(CURVE_FIELDS, export.curve_entries, self.restart_analysis)
        self._build_form = Form(SPECIMEN_FIELDS, self._get_lab_entries("specimen"))
        self._mass_form = Form(SPECIMEN_FIELDS, export.mass_entries, self._update_size_confirmation)
        with ui.element().classes("sidebar-layout"):
            with widgets.add_stack():
                self._curve_form.add_fields(*SIZE_LABELS, "window_mpa", "strain_method")
                self._rig_form.add_fields(_RIG_STIFFNESS)
                self._curve_form.add_expansion("Columns", "load_column", "travel_column")
            with widgets.add_stack():
                self._analysis_runner = JobRunner(self._curve_form, self._rig_form)
                self._fit = widgets.add_stack()
        self._planned_row_hint = widgets.add_hint()
        with ui.element().classes("settings"):
            self._build_form.add_fields(*_BUILD_FIELD_NAMES)
            self._mass_form.add_fields(MASS)
        self._build_form.set_visible_fields(())
        self._accept_checkbox = ui.checkbox(
            "I have looked at the curve, and accept it despite the doubts",
            on_change=self._update_record_button,
        )
        self._sizes_checkbox = ui.checkbox(on_change=self._update_record_button)
        start_job = JobRunner(self._build_form, self._mass_form).start_job
        with widgets.add_button_row():
            self._record_button = ui.button(
                icon="check", on_click=lambda: start_job(self._record_curve)
            )
            ui.button("Skip", on_click=lambda: start_job(self._skip_curve)).props("flat")
            self._skip_all_button = ui.button("Skip all", on_click=self._skip_all).props("flat")
        self.restart_analysis()

    @property
    def _lab(self) -> str:
        return self._planned_row.get(LAB, self._window.lab)

    @property
    def _has_lab_changed(self) -> bool:
        """Whether the forms hold the entries of a lab other than `_lab`."""
        return self._rig_form.entries is not self._get_lab_entries("rig")

    def restart_analysis(self) -> None:
        if self._has_lab_changed:
            self._load_lab_entries()
            return
        queued_count = len(self._window.pending_exports) - 1
        suffix = f" ({queued_count} more to come)" if queued_count else ""
        self._title.text = f"Check {self._export.path.name}{suffix}"
        self._skip_all_button.visible = bool(queued_count)
        self._record_button.text = f"Record for {self._lab}"
        self._is_analyzed = False
        self._accept_checkbox.value = self._accept_checkbox.visible = False
        self._update_size_confirmation()
        widgets.mark_stale(self._fit)
        self._analysis_task = self._analysis_runner.restart_job(
            self._analyze_export, is_typing=True
        )

    def _get_lab_entries(self, form_name: str) -> Entries:
        """Return what was last typed for this lab. It applies to no other lab's exports."""
        return self._window.entries[f"{form_name}/{to_name_key(self._lab)}"]

    def _load_lab_entries(self) -> None:
        """Fill the build and rig forms for the current lab, which restarts the analysis."""
        for form, form_name, names in (
            (self._build_form, "specimen", _BUILD_FIELD_NAMES),
            (self._rig_form, "rig", [_RIG_STIFFNESS]),
        ):
            form.entries = self._get_lab_entries(form_name)
            form.set_values({name: form.entries.get(name) for name in names})

    async def _analyze_export(self) -> None:
        curve_values, rig_values = read_forms(self._curve_form, self._rig_form)
        export, run_in_thread = self._export, self._analysis_runner.run_in_thread
        table, lab = self._window.table.get_current_snapshot().table, self._window.lab
        curves = await run_in_thread(
            curve, export.path, plan=table, lab=lab, **curve_values, **rig_values
        )
        unreviewed = [s for s in curves.specimens if s.curve_id not in export.reviewed_curve_ids]
        self._specimens = unreviewed or list(curves.specimens[-1:])  # a file may repeat a curve
        specimen = self._specimens[0]
        self._planned_row = find_planned_row(
            read_plan(table), specimen.names, specimen.curve_id, lab
        )
        if self._has_lab_changed:  # the planned build is another lab's
            self._load_lab_entries()
            return
        self._show_fit(specimen, await run_in_thread(plot_curve, specimen))
        self._planned_row_hint.text = _describe_planned_row(self._planned_row)
        self._build_form.set_visible_fields(_list_missing_fields(self._planned_row))
        self._record_button.text = f"Record for {self._lab}"
        self._accept_checkbox.visible, self._is_analyzed = bool(specimen.doubts), True
        self._update_size_confirmation()

    def _show_fit(self, specimen: Specimen, png: bytes) -> None:
        notes = describe_specimen(specimen)  # its warnings come last
        warnings_start = len(notes) - len(specimen.doubts)
        with widgets.reset_container(self._fit):
            widgets.add_image(png, "The curve, with the line that gives its modulus")
            widgets.TextTableView(*tabulate_specimens([specimen]))
            widgets.add_hint(" ".join(notes[:warnings_start]))
            for warning in notes[warnings_start:]:
                ui.label(warning).classes("note warning")

    def _update_size_confirmation(self) -> None:
        """Ask to confirm each planned or assumed size that the result depends on."""
        sizes = {}
        if self._is_analyzed and not _is_recorded(self._planned_row):
            mass_text = self._export.mass_entries.get(MASS, "").strip()
            has_mass = MASS in self._planned_row or bool(mass_text)
            sizes = select_unconfirmed_sizes(self._specimens[0].sizes, has_mass=has_mass)
        text = f"I confirm {format_sizes(sizes)}. If you measured otherwise, enter that above."
        if text != self._sizes_checkbox.text:
            self._sizes_checkbox.text, self._sizes_checkbox.value = text, False
        self._sizes_checkbox.visible = bool(sizes)
        self._update_record_button()

    def _update_record_button(self) -> None:
        self._record_button.enabled = (
            self._is_analyzed
            and bool(self._specimens[0].youngs_modulus_mpa)
            and not _is_recorded(self._planned_row)
            and (self._accept_checkbox.value or not self._specimens[0].doubts)
            and (self._sizes_checkbox.value or not self._sizes_checkbox.visible)
        )

    async def _record_curve(self) -> None:
        window, lab = self._window, self._lab
        specimen, is_last = self._specimens[0], len(self._specimens) == 1
        build_values, mass_values = read_forms(self._build_form, self._mass_form)
        recording = await window.update_table(
            window.table.store.record_specimen,
            specimen,
            lab,
            accept=self._accept_checkbox.value,
            confirm_sizes=self._sizes_checkbox.value,
            **build_values,
            **mass_values,
        )
        window.confirm_change(f"Recorded {recording.recorded[0]}.", [lab])
        window.recording = recording
        self._finish_curve(specimen, is_last)

    async def _skip_curve(self) -> None:
        await asyncio.wait([self._analysis_task])  # it finds whether the file has further curves
        self._finish_curve(next(iter(self._specimens), None), len(self._specimens) <= 1)

    def _skip_all(self) -> None:
        while self._window.pending_exports:
            file_transfer.remove_staged_file(self._window.pending_exports.pop().path)
        self._on_finish()

    def _finish_curve(self, specimen: Specimen | None, is_last: bool) -> None:
        export, pending_exports = self._export, self._window.pending_exports
        if specimen and not is_last:
            export.reviewed_curve_ids.add(specimen.curve_id)
            export.mass_entries.clear()
            for name in _PER_SPECIMEN_FIELD_NAMES:
                export.curve_entries.pop(name, None)
        elif export in pending_exports:  # it is not, if it was finished just before a reload
            pending_exports.remove(export)
            file_transfer.remove_staged_file(export.path)
        self._on_finish()


def _is_recorded(planned_row: dict[str, Any]) -> bool:
    return any(name in planned_row for name in PROPERTIES)


def _list_missing_fields(planned_row: dict[str, Any]) -> list[str]:
    """Return the build fields to ask for. A planned row's empty surface or alloy is the default."""
    if _is_recorded(planned_row):
        return []
    known = [*planned_row, SURFACE, MATERIAL] if planned_row else []
    return [name for name in _BUILD_FIELD_NAMES if name not in known]


def _describe_planned_row(row: dict[str, Any]) -> str:
    if not row:
        return (
            "No build in your table awaits this name. Give its architecture and density, at least."
        )
    if _is_recorded(row):
        return "This curve is in your table already."
    settings = [f"{row[name]:g} {COLUMNS[name].unit}" for name in SETTINGS if name in row]
    owner = f"of the lab “{row[LAB]}”" if LAB in row else "in your table"
    return f"A {row.get(ARCHITECTURE, 'build')} {owner} awaits this test: {', '.join(settings)}."
