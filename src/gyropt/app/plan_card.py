"""The card that plans the next plate, for the Design tab's target and within its limits."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nicegui import ui

import gyropt
from gyropt.app import file_transfer, widgets
from gyropt.app.candidates import add_candidate_table
from gyropt.app.fields import PLAN_FIELDS
from gyropt.app.form import Form
from gyropt.app.jobs import JobRunner, wait_for_typing
from gyropt.app.problem_form import ProblemForm, SearchRequest
from gyropt.app.state import WindowState
from gyropt.core import LAB, SPECIMEN, InputError, ProgressCallback, format_names
from gyropt.optimization import Plan
from gyropt.report import save_plan

_DEFAULT_ENTRIES = {"count": "2", "replicates": "1", "coupon": "cube"}


class PlanCard:
    """Planned builds, with a button that downloads their plate and adds them to the table."""

    _plan: Plan

    def __init__(self, window: WindowState, problem_form: ProblemForm) -> None:
        self._window, self._problem_form = window, problem_form
        entries = window.entries["plan"]
        strategy = "target" if problem_form.has_target else "learn"
        entries.update(_DEFAULT_ENTRIES | {"strategy": strategy} | entries)
        with widgets.add_card("Plan the next plate", "plan"):
            widgets.add_hint(
                "The coupons that will teach the most, within the Design tab's limits. An export "
                "that is named after its specimen will then find its settings."
            )
            self._form = Form(PLAN_FIELDS, entries, self.refresh)
            with widgets.add_button_row():
                self._form.add_fields(*PLAN_FIELDS)
            self._plan_runner = JobRunner(
                on_remedy=self._apply_remedy, fields_location=" on the Design tab"
            )
            with widgets.add_stack() as self._results:
                self._builds = widgets.add_stack()
                with widgets.add_button_row():
                    self._accept_button = ui.button(icon="download", on_click=self._accept_plan)
                    self._slices_checkbox = ui.checkbox("With the plate's slices")
            self._save_runner = JobRunner()
        self._results.visible = False

    def refresh(self) -> None:
        widgets.mark_stale(self._results)
        self._plan_runner.restart_job(self._update_plan, "Planning")

    def _apply_remedy(self, changes: Mapping[str, Any]) -> None:
        self._problem_form.set_values(changes)
        self.refresh()

    async def _update_plan(self) -> None:
        await wait_for_typing()
        window, runner, values = self._window, self._plan_runner, self._form.read_values()
        problem_values = self._problem_form.read_values()
        snapshot = window.table.get_current_snapshot()
        request = SearchRequest(problem_values, snapshot, window.lab)
        if values["strategy"] == "target" and not self._problem_form.has_target:
            raise InputError("There is no target yet.", "Give one on the Design tab.")
        self._plan = await runner.run_in_thread(
            _plan_builds, request, values, runner.report_progress
        )
        self._accept_button.text = f"Download the plate, and add its builds for {request.lab}"
        widgets.mark_current(self._results).visible = True
        with self._builds.clear():
            if len(snapshot.pending_rows):
                widgets.add_notes(
                    ["Builds in My table await their tests. These are for a later plate."]
                )
            add_candidate_table(self._plan.candidates)
            for note in self._plan.notes:
                if note not in snapshot.training_table.notes:  # the table's card shows those
                    widgets.add_hint(note)

    def _accept_plan(self) -> None:
        if widgets.is_stale(self._accept_button):
            return
        plan, window, runner = self._plan, self._window, self._save_runner
        coupon, has_slices = self._form.read_values()["coupon"], self._slices_checkbox.value

        async def download_plate() -> None:
            lab = plan.candidates[LAB][0]
            sheet_path, archive_path = await runner.run_in_thread(
                _stage_plate, plan, coupon, has_slices, runner.report_progress
            )
            await window.update_table(window.table.store.add_table, sheet_path, lab)
            file_transfer.start_download(archive_path)
            names = format_names(list(plan.candidates[SPECIMEN]))
            window.confirm_change(f"{names} now await their tests.", [lab])

        runner.start_job(download_plate, "Laying out the plate")


def _plan_builds(
    request: SearchRequest, values: dict[str, str], progress: ProgressCallback
) -> Plan:
    plan = gyropt.plan(
        count=int(values["count"]),
        replicates=int(values["replicates"]),
        target=request.target if values["strategy"] == "target" else None,
        strategy=values["strategy"],
        progress=progress,
        **request.build_arguments(),
    )
    # A lab with no tests is predicted as a new lab, but its builds still carry its name.
    return replace(plan, candidates=plan.candidates.assign(**{LAB: request.lab}))


def _stage_plate(
    plan: Plan, coupon: str, has_slices: bool, progress: ProgressCallback
) -> tuple[Path, Path]:
    """Return the paths of the plan's sheet, and of a ZIP archive of all its files."""
    directory = file_transfer.create_staging_directory()
    sheet_path = save_plan(
        plan, directory / "plate", coupon=coupon, slices=has_slices, progress=progress
    )
    archive_path = shutil.make_archive(str(directory / "builds"), "zip", sheet_path.parent)
    return sheet_path, Path(archive_path)
