"""Text tables and output files of a simulated cell, density sweep or part."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gyropt.core import COLUMNS, format_position, write_directory
from gyropt.report.formatting import TitledTable, format_number
from gyropt.simulation import write_material_card
from gyropt.unit_cell import Simulation, Sweep

if TYPE_CHECKING:
    from gyropt.simulation import PartSimulation

type SimulationResult = Simulation | Sweep | PartSimulation

_LABELS_AND_UNITS = {
    "relative_density_pct": ("density", "%"),
    "voxel_density_pct": ("voxel density", "%"),
    "ideal_modulus_mpa": ("ideal modulus", "MPa"),
    "relative_modulus": ("modulus / solid's", ""),
    "shear_modulus_mpa": ("shear modulus", "MPa"),
    "poisson_ratio": ("Poisson's ratio", ""),
    "zener_ratio": ("Zener anisotropy", ""),
    "ideal_yield_mpa": ("ideal yield", "MPa"),
    "relative_yield": ("yield / solid's", ""),
}
_FILE_NAMES = {  # in rendering order; curve.csv and later files need a yield solve
    "cell": ["stiffness.png", "material.inc", "curve.csv", "yield.png"],
    "sweep": ["sweep.csv", "sweep.png"],
    "part": ["stress.png", "part.vtk", "curve.csv"],
}
_VOIGT_LABELS = ("xx", "yy", "zz", "yz", "xz", "xy")


def tabulate_simulation(result: SimulationResult) -> list[TitledTable]:
    """Return the tables of properties and, for cells, directional moduli and stiffness."""
    if not isinstance(result, Simulation | Sweep):
        return [_tabulate_part(result)]
    runs = result.simulations if isinstance(result, Sweep) else [result]
    model, scalars = runs[0].model, [run.to_row() for run in runs]
    labels = {key: label for key, label in _LABELS_AND_UNITS.items() if key in scalars[0]}
    level_set = model.cell.level_set
    title = f"{level_set.architecture.title()} {level_set.surface}, {model.resolution}³ voxels"
    directional_table = (
        [
            "density (%)",
            *(",".join(f"{x:g}" for x in direction) for direction in runs[0].directions),
        ],
        [
            [format_number(x, 4) for x in (run.model.cell.density_pct, *run.directional_moduli_mpa)]
            for run in runs
        ],
        "Modulus along each direction (MPa)",
    )
    if isinstance(result, Sweep):
        header = [
            name.replace(" ", "\n", 1) + f" {unit}".rstrip() for name, unit in labels.values()
        ]
        rows = [[format_number(row[key], 4) for key in labels] for row in scalars]
        return [(header, rows, title), directional_table]
    rows = [[name, format_number(scalars[0][key], 4), unit] for key, (name, unit) in labels.items()]
    matrix = zip(_VOIGT_LABELS, result.stiffness.matrix_mpa, strict=True)
    stiffness = [[name, *(format_number(value, 4) for value in row)] for name, row in matrix]
    return [
        (["property", "value", "unit"], rows, title),
        directional_table,
        (["", *_VOIGT_LABELS], stiffness, "Stiffness (MPa)"),
    ]


def list_simulation_files(result_type: str) -> list[str]:
    """Return the files that `save_simulation` can write for a "cell", "sweep" or "part"."""
    return ["simulation.json", *_FILE_NAMES[result_type]]


def save_simulation(
    result: SimulationResult, folder: Path | str, *, overwrite: bool = False
) -> None:
    """Write a simulation's JSON document, figures, tables and field files.

    Parameters
    ----------
    result : Simulation, Sweep or PartSimulation
        Result of `gyropt.simulate`, `gyropt.simulate_sweep` or `gyropt.simulate_part`.
    folder : str or path
        Output directory. It is created if it does not exist.
    overwrite : bool, default False
        Whether to replace existing files.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the directory cannot be written.
    """
    if isinstance(result, Sweep):
        result_type, contents = "sweep", _render_sweep_files(result)
    elif isinstance(result, Simulation):
        result_type, contents = "cell", _render_cell_files(result)
    else:
        result_type, contents = "part", _render_part_files(result)
    names = list_simulation_files(result_type)
    files = dict(zip(names, [result.to_json().encode(), *contents], strict=False))
    write_directory(Path(folder), files, overwrite=overwrite, replaces=names)


def _tabulate_part(result: PartSimulation) -> TitledTable:
    response, conditions = result.response, result.response.conditions
    quantities: list[tuple[str, float | None, str]] = [
        (COLUMNS[name].label, value, COLUMNS[name].unit) for name, value in response.results.items()
    ]
    quantities += [
        ("discretisation error", result.discretization_error_pct, "%"),
        ("homogenisation error", result.homogenization_error_pct or None, "%"),
        ("core's share of the load", result.core_load_share_pct, "%"),
    ]
    for region, peak in response.find_region_peaks().items():
        unit = f"MPa under 1 {conditions.load_unit}, at {format_position(peak.position_mm)}"
        quantities.append((f"peak stress in the {region}", peak.von_mises_mpa, unit))
    if contact := conditions.contact:
        quantities.append(("height between platens", contact.height_mm, "mm"))
        quantities += [(f"{face} face", area, "mm²") for face, area in contact.areas_mm2.items()]
    else:
        quantities += [(e.patch.name, e.patch.area_mm2, "mm²") for e in conditions.entries]
    rows = [
        [name, format_number(value), unit] for name, value, unit in quantities if value is not None
    ]
    title = (
        f"A part in flawless {result.material}: {result.title}\n"
        f"Loaded {conditions.description}; {result.method}, on {len(response.mesh.keys):,} elements"
    )
    return ["property", "value", "unit"], rows, title


def _render_sweep_files(sweep: Sweep) -> list[bytes]:
    from gyropt.report.simulation_figures import plot_sweep

    rows = [run.to_row() for run in sweep.simulations]
    return [_format_csv(list(rows[0]), map(dict.values, rows)), plot_sweep(sweep)]


def _render_cell_files(cell: Simulation) -> list[bytes]:
    from gyropt.report.simulation_figures import plot_stiffness, plot_yield

    write_material_card(cell, card := io.BytesIO())
    contents = [plot_stiffness(cell.stiffness), card.getvalue()]
    if strength := cell.strength:
        curve = zip(strength.strain, strength.stress_mpa, strict=True)
        contents += [_format_csv(["strain", "stress_mpa"], curve), plot_yield(cell, strength)]
    return contents


def _render_part_files(part: PartSimulation) -> list[bytes]:
    from gyropt.report.part_figures import plot_stress_sections
    from gyropt.simulation import write_part

    write_part(part, fields := io.BytesIO())
    contents = [plot_stress_sections(part.response), fields.getvalue()]
    if curve := part.response.curve:
        contents.append(_format_csv(list(curve), zip(*curve.values(), strict=True)))
    return contents


def _format_csv(header: Sequence[str], rows: Iterable[Iterable[float]]) -> bytes:
    lines = [header, *([f"{value:.6g}" for value in row] for row in rows)]
    return "".join(",".join(line) + "\n" for line in lines).encode()
