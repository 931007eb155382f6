"""The Design tab: candidates for a lattice's target, and figures of the selected one."""

import asyncio
import json
from dataclasses import dataclass
from functools import partial

from nicegui import ui

import gyropt
from gyropt import options
from gyropt.app import widgets
from gyropt.app.candidates import CandidateCard, CandidateList, MeshCard, SelectedCandidate
from gyropt.app.form import Entries
from gyropt.app.jobs import JobRunner, wait_for_typing
from gyropt.app.problem_form import LATTICE_LIMIT_NAMES, MARGIN_NAMES, ProblemForm, SearchRequest
from gyropt.app.state import WindowState
from gyropt.optimization import Design
from gyropt.report import (
    build_map_drawing,
    from_map_coordinates,
    plot_geometry_sensitivity,
    plot_moduli,
    tabulate_map_point,
    tabulate_sensitivity,
)

_MAIN_TARGET_NAMES = ("modulus_mpa", "min_yield_mpa")
_OTHER_TARGET_NAMES = tuple(
    option.name for option in options.LATTICE_TARGETS if option.name not in _MAIN_TARGET_NAMES
)
_MAP_LAYER_LABELS = {
    "modulus": "Modulus",
    "yield": "Yield",
    "deviation": "Off target",
    "uncertainty": "Uncertainty",
}


@dataclass(frozen=True)
class Preset:
    """A starting point for a new user: a target and lattice limits, as text for the form."""

    title: str
    summary: str
    entries: Entries


PRESETS = (
    Preset(
        "Trabecular bone",
        "A lattice modulus of 3 GPa, as in dense spongy bone, with open pores.",
        {"modulus_mpa": "3000", "pore_size_mm": "0.5 to 1.2"},
    ),
    Preset(
        "Cortical bone",
        "A lattice modulus of 15 to 20 GPa, as in the wall of a long bone.",
        {"modulus_mpa": "15000 to 20000", "pore_size_mm": "0.5 to 1.2"},
    ),
    Preset(
        "The lightest for a load",
        "The least metal that surely bears 100 MPa, which is 10 kN on 1 cm².",
        {"min_yield_mpa": "100"},
    ),
)


class DesignTab:
    """A search that reruns on each change to its form, the tests or the lab."""

    def __init__(self, window: WindowState) -> None:
        self._window = window
        self.form = ProblemForm(window.entries["design"], self._handle_form_change)
        with ui.element().classes("inputs"):
            with widgets.add_card("Target", "target"):
                self.form.add_fields(*_MAIN_TARGET_NAMES)
                self.form.add_expansion("Other targets", *_OTHER_TARGET_NAMES, *MARGIN_NAMES)
            self.form.add_limits_card()
        with ui.element().classes("results"):
            with ui.element("section").classes("card presets") as self._presets_card:
                self._add_presets()
            with widgets.add_card("Candidates", "candidates") as self._candidates_card:
                self._search_runner = JobRunner(self.form, on_remedy=self.form.set_values)
                self._candidate_list = CandidateList(window, "design", self._show_candidate)
            with ui.element().classes("details") as self._details:
                self._candidate_card = CandidateCard("Coupon")
                self._map_card = _MapCard()
                self._mesh_card = MeshCard("Test coupon")
                with widgets.add_card("The three moduli", "moduli"):
                    self._figure_runner = JobRunner()
                    self._moduli = widgets.add_stack()
                with widgets.add_card("Sensitivity", "sensitivity"):
                    self._sensitivity = widgets.add_stack()
        self._details.visible = False

    def refresh(self) -> None:
        """Search again, unless the tests and the lab are those of the last search."""
        if self.form.sync_with_table(self._window.table, self._window.lab):
            self._restart_search()

    def _add_presets(self) -> None:
        widgets.add_heading("What should the lattice do?")
        widgets.add_hint("Choose a starting point, or type a target of your own.")
        with ui.element().classes("choices"):
            for preset in PRESETS:
                with ui.button(on_click=partial(self._apply_preset, preset)).props("outline"):
                    ui.label(preset.title).classes("title")
                    ui.label(preset.summary).classes("muted")
        widgets.add_hint(
            "gyropt then lists laser settings and geometries that meet it. Its first answer "
            "rests on published tests. Two tests of your own, planned and recorded on the My tests "
            "tab, fit it to your lab."
        )

    def _apply_preset(self, preset: Preset) -> None:
        """Replace every target and the lattice's limits, and keep the machine's."""
        cleared = dict.fromkeys([*_MAIN_TARGET_NAMES, *_OTHER_TARGET_NAMES, *LATTICE_LIMIT_NAMES])
        self.form.set_values(cleared | preset.entries)

    def _handle_form_change(self) -> None:
        self._candidate_list.reset_selection()
        self._restart_search(is_typing=True)

    def _restart_search(self, *, is_typing: bool = False) -> None:
        has_target = self.form.has_target
        widgets.mark_stale(self._candidate_list, self._details)
        self._figure_runner.cancel_job()
        self._mesh_card.mark_stale()
        self._candidates_card.visible = has_target
        self._presets_card.props.set_bool("data-compact", has_target)
        if not has_target:
            self._details.visible = False
        self._search_runner.restart_job(self._search_candidates, "Searching", is_typing=is_typing)

    async def _search_candidates(self) -> None:
        values, window = self.form.read_values(), self._window
        if self.form.has_target:
            request = SearchRequest(values, window.table.get_current_snapshot(), window.lab)
            design = await self._search_runner.run_in_thread(self._design_lattice, request)
            self._candidate_list.show_design(design)

    def _design_lattice(self, request: SearchRequest) -> Design:
        progress = self._search_runner.report_progress
        return gyropt.design(target=request.target, progress=progress, **request.build_arguments())

    def _show_candidate(self, candidate: SelectedCandidate) -> None:
        widgets.mark_current(self._details).visible = True
        self._candidate_card.show_candidate(candidate)
        self._mesh_card.mark_stale()
        widgets.mark_stale(self._moduli, self._sensitivity)
        map_task = self._map_card.show_design(candidate.design)
        self._figure_runner.restart_job(partial(self._draw_figures, candidate, map_task))

    async def _draw_figures(self, candidate: SelectedCandidate, map_task: asyncio.Task) -> None:
        """Draw the slower figures, once the map is shown and the typing has paused."""
        await asyncio.wait([map_task])
        await wait_for_typing()
        self._mesh_card.show_candidate(candidate)
        design, run_in_thread = candidate.design, self._figure_runner.run_in_thread
        table = await run_in_thread(lambda: tabulate_sensitivity(design.sensitivity))
        with widgets.reset_container(self._sensitivity):
            widgets.add_hint(f"{candidate.name}, if one thing drifts and the rest hold.")
            widgets.TextTableView(*table)
        png = await run_in_thread(plot_moduli, design.predictor, design.best)
        with widgets.reset_container(self._moduli):
            widgets.add_image(png, "The lattice, test and ideal moduli against density")
        if design.has_fixed_process:
            png = await run_in_thread(plot_geometry_sensitivity, design)
            with self._sensitivity:
                widgets.add_image(png, "Modulus and strength against density and wall offset")


class MapView(ui.element, component="map_view.js"):
    """An SVG that the browser draws, so a new map or layer needs no image from the server."""


class _MapCard:
    """The power-speed map of one candidate, with the prediction at any selected point."""

    _design: Design

    def __init__(self) -> None:
        with widgets.add_card("Power–speed map", "map") as self._card:
            self._runner = JobRunner()
            layer_toggle = ui.toggle(_MAP_LAYER_LABELS, value="modulus").props("spread")
            self._view = MapView().on("point", lambda event: self._select_point(*event.args))
            self._point_details = widgets.add_stack("point")
        self._view.props.update(layer=layer_toggle.value, version=0)
        layer_toggle.on_value_change(lambda: self._view.props.update(layer=layer_toggle.value))

    def show_design(self, design: Design) -> asyncio.Task:
        self._design = design
        self._card.visible = not design.has_fixed_process
        widgets.mark_stale(self._view, self._point_details)
        return self._runner.restart_job(self._draw_map)

    async def _draw_map(self) -> None:
        if not self._card.visible:
            return
        drawing = await self._runner.run_in_thread(build_map_drawing, self._design)
        self._view.props["json"] = json.dumps(drawing)  # as text, so that no proxy wraps its points
        widgets.mark_current(self._view).props["version"] += 1  # clears the selected point
        with widgets.reset_container(self._point_details):
            widgets.add_hint(
                "Click a point, or use the arrow keys, to see this lattice printed at that "
                "power and speed."
            )

    def _select_point(self, x: float, y: float) -> None:
        if "inert" not in self._view.props:
            widgets.mark_stale(self._point_details)
            power_w, speed_mm_s = from_map_coordinates(self._design.map, x, y)
            self._runner.restart_job(partial(self._show_point, power_w, speed_mm_s))

    async def _show_point(self, power_w: float, speed_mm_s: float) -> None:
        table = await self._runner.run_in_thread(
            tabulate_map_point, self._design, power_w, speed_mm_s
        )
        with widgets.reset_container(self._point_details):
            widgets.TextTableView(*table)
