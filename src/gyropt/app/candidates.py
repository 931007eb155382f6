"""A design's candidates: their list, and the selected one's details, 3D view and files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import nicegui.elements.scene  # noqa: F401  (registers the three.js that NiceGUI ships)
import pandas as pd
from nicegui import ui

from gyropt.api import slice_candidate
from gyropt.app import file_transfer, widgets
from gyropt.app.jobs import JobRunner
from gyropt.app.state import WindowState
from gyropt.core import COLUMNS, DENSITY, IDEAL_MODULUS, REASON, SOLVER_METHOD, ProgressCallback
from gyropt.meshing import Lattice
from gyropt.optimization import Design
from gyropt.report import (
    MODULUS_DESCRIPTIONS,
    SETTING_HEADERS,
    SLICE_FILE_WARNING,
    build_printable_lattice,
    build_scene,
    format_number,
    format_provenance,
    format_with_interval,
    get_print_settings,
    render_design_report,
    select_part_columns,
    solve_part_response,
    tabulate_details,
    tabulate_predictions,
    tabulate_settings,
)
from gyropt.slicing import Machine
from gyropt.tables import to_csv

_LEADING_HEADERS = ("#", "lattice", SETTING_HEADERS[DENSITY])


@dataclass(frozen=True, eq=False)
class SelectedCandidate:
    """A design's selected candidate. The 3D view and every file use the same `lattice`.

    Each `save_*` method writes one file into `directory`, and returns its path.
    """

    design: Design

    @property
    def name(self) -> str:
        return f"Candidate {self.design.selected_index + 1}"

    @property
    def is_part(self) -> bool:
        return bool(self.design.problem.part)

    @property
    def machine(self) -> Machine:
        return Machine(spot_mm=self.design.predictor.laser.spot_mm)

    @cached_property
    def verified_design(self) -> Design:
        """The design with this part solved to convergence, which can correct its density."""
        return self.design.choose(self.design.selected_index)

    @cached_property
    def lattice(self) -> Lattice:
        return build_printable_lattice(self.verified_design)

    def save_report(self, directory: Path, _: ProgressCallback) -> Path:
        path = self._get_path(directory, "report.html")
        path.write_bytes(render_design_report(self.verified_design))
        return path

    def save_3mf(self, directory: Path, _: ProgressCallback) -> Path:
        path = self._get_body_path(directory, "3mf")
        self.lattice.save(path, settings=get_print_settings(self.design.best))
        return path

    def save_stl(self, directory: Path, _: ProgressCallback) -> Path:
        path = self._get_body_path(directory, "stl")
        self.lattice.save(path)
        return path

    def save_slices(self, directory: Path, progress: ProgressCallback) -> Path:
        path, settings = self._get_body_path(directory, "cli"), self.verified_design.best
        slice_candidate(self.lattice, settings, path, machine=self.machine, progress=progress)
        return path

    def save_candidates(self, directory: Path, _: ProgressCallback) -> Path:
        path = directory / "candidates.csv"
        path.write_bytes(to_csv(self.design.candidates))
        return path

    def _get_body_path(self, directory: Path, extension: str) -> Path:
        return self._get_path(directory, f"{'part' if self.is_part else 'coupon'}.{extension}")

    def _get_path(self, directory: Path, name: str) -> Path:
        return directory / f"candidate_{self.design.selected_index + 1}_{name}"


class CandidateList(ui.element):
    """A selectable table of candidates. The window stores the selection under `tab_key`."""

    def __init__(
        self, window: WindowState, tab_key: str, on_select: Callable[[SelectedCandidate], object]
    ) -> None:
        super().__init__()
        self.classes("stack")
        self._window, self._tab_key, self._on_select = window, tab_key, on_select

    def show_design(self, design: Design) -> None:
        rows = design.candidates
        with widgets.reset_container(self):
            self._table = add_candidate_table(rows, partial(self._select_candidate, design))
            widgets.add_hint(
                "In brackets: the range that holds nine prints in ten. The chance is that of "
                f"meeting every target. {format_provenance(design.predictor, rows)}"
            )
            widgets.add_notes(design.notes)
        index = self._window.selected_indices[self._tab_key]
        self._select_candidate(design, index if index < len(rows) else 0)

    def reset_selection(self) -> None:
        """Make the next design start from its first candidate."""
        self._window.selected_indices[self._tab_key] = 0

    def _select_candidate(self, design: Design, index: int) -> None:
        self._window.selected_indices[self._tab_key] = self._table.props["selectedIndex"] = index
        self._on_select(SelectedCandidate(design.choose(index, verify=False)))


class CandidateCard:
    """The selected candidate's settings, moduli and downloads. `body_label` is Coupon or Part."""

    _candidate: SelectedCandidate

    def __init__(self, body_label: str) -> None:
        with ui.element("section").classes("card selected"):
            self._details = widgets.add_stack()
            with widgets.add_button_row():
                for label, save_file in {
                    "Report": SelectedCandidate.save_report,
                    f"{body_label} 3MF": SelectedCandidate.save_3mf,
                    f"{body_label} STL": SelectedCandidate.save_stl,
                    "Slices": SelectedCandidate.save_slices,
                    "All candidates": SelectedCandidate.save_candidates,
                }.items():
                    widgets.add_download_button(label, lambda: self._candidate, save_file)
            widgets.add_hint(SLICE_FILE_WARNING)

    def show_candidate(self, candidate: SelectedCandidate) -> None:
        self._candidate, design = candidate, candidate.design
        best, rows = design.best, design.candidates.iloc[[design.selected_index]]
        header, [cells] = tabulate_settings(rows)
        with self._details.clear():
            widgets.add_heading(f"{candidate.name}: {cells[1]}, {best[REASON]}")
            _add_tiles(header[2:], cells[2:]).classes("setting-tiles")
            with ui.element().classes("modulus-tiles"):
                for column in MODULUS_DESCRIPTIONS:
                    _add_modulus_tile(best, column)
            header, [cells] = tabulate_details(rows)
            indices = [i for i in range(1, len(header)) if not _is_modulus_header(header[i])]
            _add_tiles([header[i] for i in indices], [cells[i] for i in indices])


class MeshView(ui.element, component="mesh_view.js"):
    """A WebGL view. Unlike `ui.scene`, it renders only on change, so an idle page uses no CPU."""


class MeshCard:
    """The selected candidate's mesh in 3D, with a clipping plane and, for a part, its stress."""

    def __init__(self, title: str) -> None:
        with widgets.add_card(title, "mesh"):
            self._runner = JobRunner()
            self._view = MeshView()
            self._caption = widgets.add_stack()

    def mark_stale(self) -> None:
        self._runner.cancel_job()
        widgets.mark_stale(self._view, self._caption)

    def show_candidate(self, candidate: SelectedCandidate) -> None:
        self.mark_stale()
        self._runner.restart_job(partial(self._load_scene, candidate), "Meshing")

    async def _load_scene(self, candidate: SelectedCandidate) -> None:
        self._view.props["scene"] = await self._runner.run_in_thread(_stage_scene, candidate)
        widgets.mark_current(self._view)
        lattice = candidate.lattice.to_meshed()
        size = " × ".join(map(format_number, lattice.size_mm))
        with widgets.reset_container(self._caption):
            widgets.add_hint(
                f"{candidate.name} as its files hold it: {size} mm, "
                f"{format_number(lattice.mass_g)} g. "
                "Drag to turn it. Pinch, or scroll with Ctrl held, to zoom."
            )
            if candidate.design.best.get(SOLVER_METHOD) != (
                best := candidate.verified_design.best
            ).get(SOLVER_METHOD):
                values = "; ".join(
                    f"{COLUMNS[name].label} {format_with_interval(best, name)} {COLUMNS[name].unit}"
                    for name in select_part_columns(candidate.design.candidates)
                )
                widgets.add_hint(
                    f"The list holds an estimate. Solved to convergence, at the files' density of "
                    f"{best[DENSITY]:.4g} %: {values}."
                )
            if candidate.is_part:
                widgets.add_hint(
                    "Where the core is homogenised, its stress is a mean over metal and pores."
                )
            widgets.add_notes(note for note in lattice.notes if note not in candidate.design.notes)


def add_candidate_table(
    rows: pd.DataFrame, on_select: Callable[[int], object] | None = None
) -> widgets.TextTableView:
    """Add a table with predictions before settings, so that a narrow window hides only settings."""
    settings, predictions = (
        dict(zip(header, zip(*cells, strict=True), strict=True))
        for header, cells in (tabulate_settings(rows), tabulate_predictions(rows))
    )
    columns = {header: settings[header] for header in _LEADING_HEADERS} | predictions
    required_count = len(columns)
    columns |= {header: settings[header] for header in SETTING_HEADERS.values()}
    return widgets.TextTableView(
        list(columns),
        list(zip(*columns.values(), strict=True)),
        optional_columns=range(required_count, len(columns)) if on_select else (),
        on_select=on_select,
    )


def _stage_scene(candidate: SelectedCandidate) -> dict[str, Any]:
    """Return the scene's metadata, with the URL of its binary buffers as `src`."""
    design = candidate.verified_design
    stress = solve_part_response(design) if candidate.is_part else ()
    metadata, content = build_scene(candidate.lattice, *stress)
    path = file_transfer.create_staging_directory() / "scene"
    path.write_bytes(content)
    return metadata | {"src": file_transfer.register_download(path)}


def _is_modulus_header(header: str) -> bool:
    return header.startswith("ideal") or "test will read" in header


def _add_modulus_tile(candidate: pd.Series, column: str) -> None:
    has_interval = column != IDEAL_MODULUS
    value = (
        format_with_interval(candidate, column)
        if has_interval
        else format_number(candidate[column])
    )
    description = MODULUS_DESCRIPTIONS[column]
    with ui.element():
        _add_tile(f"{COLUMNS[column].label}\nMPa", value)
        widgets.add_hint(f"{description[0].upper()}{description[1:]}.")


def _add_tiles(headers: Sequence[str], values: Sequence[str]) -> ui.element:
    with ui.element().classes("tiles") as tiles:
        for header, value in zip(headers, values, strict=True):
            _add_tile(header, value)
    return tiles


def _add_tile(header: str, value: str) -> None:
    """Add `value` under a text table's multi-line `header`, joined into one line."""
    with ui.element().classes("tile"):
        ui.label(
            header.replace("mm3", "mm³")
            .replace(",\n", " and ")
            .replace("\ntime", " time")
            .replace("\n", ", ")
        )
        ui.label(value)
