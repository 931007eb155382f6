"""The Part tab: settings for a whole implant, with its mesh, its stress and its layers."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

import gyropt
from gyropt import options
from gyropt.app import widgets
from gyropt.app.candidates import CandidateCard, CandidateList, MeshCard, SelectedCandidate
from gyropt.app.fields import PART_FIELDS
from gyropt.app.form import Form, read_forms
from gyropt.app.jobs import JobRunner
from gyropt.app.problem_form import MARGIN_NAMES, ProblemForm, SearchRequest
from gyropt.app.state import WindowState
from gyropt.core import HATCH, LAYER, InputError
from gyropt.geometry import Shape
from gyropt.optimization import Design
from gyropt.options import Option
from gyropt.report import layers_png
from gyropt.slicing import Slicer

_INSTRUCTIONS = (
    "Drop the core and its frame as STL, 3MF, OBJ, PLY or STEP files, give a stiffness or a load, "
    "and press the button. For a sample, use cage_core.stl and cage_frame.stl from the examples "
    "folder, with 490 kN/mm and 30 kN."
)


class PartTab:
    """A search that runs only on request, since it takes many finite-element solves."""

    def __init__(self, window: WindowState) -> None:
        self._window = window
        self._problem_form = ProblemForm(window.entries["part"], self._handle_input_change)
        self._part_form = Form(PART_FIELDS, window.entries["shape"], self._handle_input_change)
        add_file_input = partial(_FileInput, window.part_files, self._handle_input_change)
        with ui.element().classes("inputs"):
            with widgets.add_card("Part", "target"):
                add_file_input(options.FILL)
                add_file_input(options.FRAME)
                with ui.expansion("Other shapes and grading"):
                    self._part_form.add_fields(*PART_FIELDS)
                    add_file_input(options.FIELD)
                widgets.add_heading("Target")
                self._problem_form.add_fields(*(option.name for option in options.PART_TARGETS))
                self._problem_form.add_expansion(
                    "Other targets", "modulus_mpa", "min_yield_mpa", *MARGIN_NAMES
                )
            self._problem_form.add_limits_card()
        with ui.element().classes("results"):
            with widgets.add_card("Candidates", "candidates"):
                self._prompt = widgets.add_hint(_INSTRUCTIONS)
                with widgets.add_button_row() as self._start_row:
                    ui.button("Design the part", icon="play_arrow", on_click=self._restart_search)
                self._runner = JobRunner(
                    self._problem_form, self._part_form, on_remedy=self._apply_remedy
                )
                self._candidate_list = CandidateList(window, "part", self._show_candidate)
            with ui.element().classes("details") as self._details:
                self._candidate_card = CandidateCard("Part")
                self._mesh_card = MeshCard("The part and its stress")
                self._layers_card = _LayersCard()
        self._details.visible = False

    def refresh(self) -> None:
        if self._problem_form.sync_with_table(self._window.table, self._window.lab):
            self._invalidate_results("The tests or the lab have changed since this design.")

    def _handle_input_change(self) -> None:
        self._candidate_list.reset_selection()
        self._invalidate_results("The part or its target has changed since this design.")

    def _invalidate_results(self, reason: str) -> None:
        widgets.mark_stale(self._candidate_list, self._details)
        self._prompt.text = reason if self._details.visible else _INSTRUCTIONS
        self._prompt.visible = self._start_row.visible = True
        self._runner.restart_job(self._validate_forms, is_typing=True)

    async def _validate_forms(self) -> None:
        read_forms(self._problem_form, self._part_form)

    def _apply_remedy(self, changes: Mapping[str, Any]) -> None:
        self._problem_form.set_values(changes)
        self._restart_search()

    def _restart_search(self) -> None:
        self._runner.restart_job(self._search_candidates, "Testing the part virtually")

    async def _search_candidates(self) -> None:
        window = self._window
        problem_values, part_values = read_forms(self._problem_form, self._part_form)
        request = SearchRequest(problem_values, window.table.get_current_snapshot(), window.lab)
        design = await self._runner.run_in_thread(
            self._design_part, request, part_values, dict(window.part_files)
        )
        self._prompt.visible = self._start_row.visible = False
        self._candidate_list.show_design(design)

    def _design_part(
        self, request: SearchRequest, values: dict[str, Any], files: dict[str, list[Path]]
    ) -> Design:
        fill, field = (next(iter(files.get(name, [])), None) for name in ("fill", "field"))
        if not (fill or values.keys() & {"size_mm", "cylinder_mm"}):
            raise InputError("There is no core yet.", "Drop its file, or give a box or a cylinder.")
        test_arguments = {
            option.name: values.pop(option.name, None) for option in options.PART_TEST
        }
        return gyropt.design(
            target=request.target,
            shape=Shape(fill=fill, frame=files.get("frame", ()), **values),
            field=field,
            progress=self._runner.report_progress,
            **test_arguments,
            **request.build_arguments(),
        )

    def _show_candidate(self, candidate: SelectedCandidate) -> None:
        widgets.mark_current(self._details).visible = True
        self._candidate_card.show_candidate(candidate)
        self._mesh_card.show_candidate(candidate)
        self._layers_card.show_candidate(candidate)


class _FileInput:
    """A drop zone for a file option, with a removable chip for each of `files[option.name]`."""

    def __init__(
        self, files: dict[str, list[Path]], on_change: Callable[[], object], option: Option
    ) -> None:
        self._files, self._on_change, self._name = files, on_change, option.name
        self._is_multiple = option.value_type == list[Path]
        label = f"{option.label}\n{option.help.removesuffix('.')}"
        widgets.add_drop_zone(label, option.name, self._add_paths, multiple=self._is_multiple)
        self._chips = ui.element().classes("files")
        self._update_chips()

    @property
    def _paths(self) -> list[Path]:
        return self._files.get(self._name, [])

    def _add_paths(self, paths: list[Path]) -> None:
        """Replace the file of a single-file option, or else any file of the same name."""
        previous = self._paths if self._is_multiple else []
        self._set_paths(list({path.name: path for path in [*previous, *paths]}.values()))

    def _remove_path(self, removed: Path) -> None:
        self._set_paths([path for path in self._paths if path != removed])

    def _set_paths(self, paths: list[Path]) -> None:
        self._files[self._name] = paths
        self._update_chips()
        self._on_change()

    def _update_chips(self) -> None:
        with self._chips.clear():
            for path in self._paths:
                chip = ui.chip(path.name, removable=True, color="blue-1").props("dense")
                chip.on("remove", partial(self._remove_path, path), args=[])


class _LayersCard:
    """One layer of the selected part at a time, with the laser's tracks."""

    def __init__(self) -> None:
        self._slicer: Slicer | None = None
        with widgets.add_card("Layers", "layers"):
            self._runner = JobRunner()
            with ui.element().classes("stepper") as self._stepper:
                self._add_step_button("Layer below", "remove", -1)
                self._slider = ui.slider(min=1, max=2, value=1, on_change=self._handle_layer_change)
                self._slider.props("label aria-label=Layer")
                self._add_step_button("Layer above", "add", 1)
            self._figure = widgets.add_stack()

    def show_candidate(self, candidate: SelectedCandidate) -> None:
        self._slicer = None
        widgets.mark_stale(self._stepper, self._figure)
        self._runner.restart_job(partial(self._load_slicer, candidate), "Slicing")

    def _add_step_button(self, label: str, icon: str, step: int) -> None:
        def move_slider() -> None:
            slider = self._slider
            slider.value = min(max(slider.value + step, 1), slider.props["max"])

        button = ui.button(icon=icon, on_click=move_slider).props("flat dense")
        button.classes("repeatable").props["aria-label"] = label

    async def _load_slicer(self, candidate: SelectedCandidate) -> None:
        best = candidate.design.best
        slicer = await self._runner.run_in_thread(
            lambda: Slicer(candidate.lattice.part, best[LAYER], best[HATCH], candidate.machine)
        )
        self._slider.props["max"] = slicer.layer_count
        self._slider.value = (slicer.layer_count + 1) // 2
        self._slicer = slicer
        widgets.mark_current(self._stepper)
        await self._draw_layer()

    def _handle_layer_change(self) -> None:
        if self._slicer:
            widgets.mark_stale(self._figure)
            self._runner.restart_job(self._draw_layer)

    async def _draw_layer(self) -> None:
        layer_number = int(self._slider.value)
        png = await self._runner.run_in_thread(layers_png, self._slicer, layer_number)
        with widgets.reset_container(self._figure):
            widgets.add_image(png, f"Layer {layer_number}, with the laser's tracks")
