"""Output files of a design: the HTML report, its figures and tables, and the mesh to print."""

from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from gyropt.api import coupon
from gyropt.core import (
    CELL,
    COLUMNS,
    CONDITION,
    DENSITY,
    DOI,
    GOVERNING_LOAD,
    PROCESS,
    InputError,
    ProgressCallback,
    atomic_directory,
    validate_output_paths,
)
from gyropt.meshing import MESH_LIMIT, Lattice
from gyropt.optimization import Design
from gyropt.report.candidates import (
    MODULUS_DESCRIPTIONS,
    format_provenance,
    format_with_interval,
    select_part_columns,
    tabulate_details,
    tabulate_predictions,
    tabulate_sensitivity,
    tabulate_settings,
    tabulate_tests,
)
from gyropt.report.formatting import render_page
from gyropt.report.lattice import tabulate_lattice
from gyropt.report.preview import lattice_png
from gyropt.slicing import Machine
from gyropt.tables import to_csv

if TYPE_CHECKING:
    from gyropt.simulation import PartResponse


_REPORT_NAME = "report.html"
_OPTIONAL_FILE_NAMES = [
    *("maps.png", "sensitivity.png", "sections.png", "fatigue.png"),
    *(f"{stem}.{suffix}" for stem in ("coupon", "part") for suffix in ("3mf", "png", "cli")),
]
_PREVIEW_PIXELS = 460


def save_design(
    design: Design,
    folder: str | PathLike[str],
    *,
    slices: bool = False,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> None:
    """Write the HTML report, its figures, the candidate tables and a 3MF file to print.

    The 3MF file holds the selected candidate's part, or its test coupon if there is no part. A
    part that fails the ``mesh-limit`` check gets every file but that one.

    Parameters
    ----------
    design : Design
        Result of `gyropt.design`. Use `design.choose(index)` to select another candidate.
    folder : str or path
        Output directory. It is created if it does not exist.
    slices : bool, default False
        Whether to write the laser tracks as a .cli file too.
    overwrite : bool, default False
        Whether to replace existing files.
    progress : callable, optional
        Called with (completed layers, total layers) during slicing.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the part cannot be meshed.
    """
    validate_output_paths([Path(folder, _REPORT_NAME)], overwrite=overwrite)  # before the slow work
    with atomic_directory(
        folder, overwrite=overwrite, replaces=_list_stale_files(folder)
    ) as staging_directory:
        files, lattice = _render_files(design)
        for name, content in files.items():
            (staging_directory / name).write_bytes(content)
        if lattice and MESH_LIMIT not in lattice.printability:
            path = staging_directory / f"{_get_mesh_stem(design)}.3mf"
            lattice.save(path, settings=get_print_settings(design.best))
        if slices:
            from gyropt.api import slice_candidate

            machine = Machine(spot_mm=design.predictor.laser.spot_mm)
            lattice = lattice or build_printable_lattice(design)
            path = staging_directory / f"{_get_mesh_stem(design)}.cli"
            slice_candidate(lattice, design.best, path, machine=machine, progress=progress)


def render_design_report(design: Design) -> bytes:
    """Return the report as one self-contained HTML page."""
    return _render_files(design)[0][_REPORT_NAME]


def build_printable_lattice(design: Design) -> Lattice:
    """Return the selected candidate's part, or its test coupon if the design has no part."""
    best, lattice_type = design.best, design.predictor.get_lattice_type(design.best)
    if part_model := design.problem.part:
        part = part_model.get_part(lattice_type, best[DENSITY], best[CELL])
        return Lattice(part, min_wall_mm=design.limits.min_wall_mm)
    return build_coupon(design)


def build_coupon(design: Design, cells: int | None = None) -> Lattice:
    """Return a cubic test coupon of the selected candidate, `cells` unit cells across."""
    best, lattice_type = design.best, design.predictor.get_lattice_type(design.best)
    geometry = lattice_type.architecture, best[DENSITY], best[CELL], lattice_type.surface
    return coupon(*geometry, cells=cells, material=lattice_type.alloy)


def solve_part_response(design: Design) -> tuple[PartResponse, float]:
    """Return the part's response to its governing load case, and the load factor to show it at."""
    part, rating = design.problem.part, design.ratings[design.selected_index]
    assert part
    name = design.best.get(GOVERNING_LOAD)
    case = next((case for case in part.cases if case.name == name), part.cases[0])
    response = rating.responses.get(case) or part.solve_elastic(case, rating.lattice)
    return response, design.target.get_load_factor(case.mode)


def get_print_settings(candidate: pd.Series) -> dict[str, Any]:
    """Return the process settings and condition that a 3MF file stores as metadata."""
    return candidate[[*PROCESS, CONDITION]].dropna().to_dict()


def _list_stale_files(directory: str | PathLike[str]) -> list[str]:
    """Return the optional files of a previous design. In other directories they are the user's."""
    return _OPTIONAL_FILE_NAMES if Path(directory, "candidates.json").is_file() else []


def _render_files(design: Design) -> tuple[dict[str, bytes], Lattice | None]:
    """Return the file contents by name, and the printable lattice if it can be built."""
    with ThreadPoolExecutor(1) as executor:  # rendering mostly releases the GIL
        lattice_future = executor.submit(_render_lattice, design)
        figures, part_context = _render_figures(design)
    printable, files, lattice_context = lattice_future.result()
    nearest = design.find_nearest_published()
    files |= figures | {
        "candidates.csv": to_csv(design.candidates),
        "candidates.json": design.to_json().encode(),
        "sensitivity.csv": to_csv(design.sensitivity),
    }
    files[_REPORT_NAME] = render_page(
        "design.html",
        design=design,
        provenance_text=format_provenance(design.predictor, design.candidates),
        settings_table=tabulate_settings(design.candidates),
        predictions_table=tabulate_predictions(design.candidates),
        details_table=tabulate_details(design.candidates),
        sensitivity_table=tabulate_sensitivity(design.sensitivity),
        modulus_descriptions=MODULUS_DESCRIPTIONS,
        format_with_interval=format_with_interval,
        lattice_type=design.predictor.get_lattice_type(design.best),
        assumptions=Machine(spot_mm=design.predictor.laser.spot_mm).assumptions,
        nearest=tabulate_tests(nearest),
        dois=list(nearest.get(DOI, ())),
        part_columns=[COLUMNS[name] for name in select_part_columns(design.candidates)],
        figures=files,
        **part_context,
        **lattice_context,
    )
    return files, printable


def _render_figures(design: Design) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Return the PNG figures by file name, and the part's template variables."""
    # Imported here, so that Matplotlib loads while the other thread renders the lattice.
    from gyropt.report.process_map import plot_process_maps
    from gyropt.report.property_figures import plot_geometry_sensitivity, plot_moduli

    figures = {"moduli.png": plot_moduli(design.predictor, design.best)}
    if design.has_fixed_process:
        figures["sensitivity.png"] = plot_geometry_sensitivity(design)
    else:
        figures["maps.png"] = plot_process_maps(design)
    if not design.problem.part:
        return figures, {"response": None}
    from gyropt.report.part_figures import plot_fatigue_sections, plot_stress_sections

    response, load_factor = solve_part_response(design)
    figures["sections.png"] = plot_stress_sections(response, load_factor)
    stresses = design.ratings[design.selected_index].stresses
    if (fatigue := design.problem.fatigue) and stresses:
        case, load_factor, strengths_mpa = fatigue.find_critical_case(
            design.fatigue_cases, design.target
        )
        figures["fatigue.png"] = plot_fatigue_sections(stresses[case], load_factor, strengths_mpa)
    return figures, {"response": response}


def _render_lattice(design: Design) -> tuple[Lattice | None, dict[str, bytes], dict[str, Any]]:
    """Return the selected candidate's lattice, its picture and its template variables.

    A part is measured and drawn from its fields, with no mesh.
    """
    try:
        lattice = build_printable_lattice(design)
    except InputError as error:
        if design.problem.part:
            raise
        # The paper's ranking, or a fixed geometry, can yield a lattice that cannot be built.
        return None, {}, {"measurements": None, "mesh_notes": [error.message]}
    files = {f"{_get_mesh_stem(design)}.png": lattice_png(lattice, _PREVIEW_PIXELS)}
    return (
        lattice,
        files,
        {
            "measurements": tabulate_lattice(lattice)[:2],
            "mesh_notes": [note for note in lattice.notes if note not in design.notes],
            "has_mesh": MESH_LIMIT not in lattice.printability,
        },
    )


def _get_mesh_stem(design: Design) -> str:
    return "part" if design.problem.part else "coupon"
