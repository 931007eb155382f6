"""A simulation as a file for another program. Units: mm, N, MPa and tonnes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from gyropt.core import InputError, atomic_write, validate_output_paths
from gyropt.simulation.export import abaqus, vtk
from gyropt.unit_cell import Simulation

if TYPE_CHECKING:  # a part's solver is slow to import
    from gyropt.simulation.part_simulation import PartSimulation

type ExportableSimulation = Simulation | PartSimulation
_CELL_WRITERS = {
    ".vtk": vtk.write_cell,
    ".inp": abaqus.write_job,
    ".inc": abaqus.write_material_card,
}
_JOB_SUFFIXES = ".inp", ".cdb"


def export_model(
    simulation: ExportableSimulation,
    path: Path | str,
    *,
    overwrite: bool = False,
    mesh_correction: bool = True,
) -> list[str]:
    """Write a simulation for another program, atomically.

    Parameters
    ----------
    simulation : Simulation or PartSimulation
        The result of `simulate`, or of `simulate_part` for one load case.
    path : Path or str
        Its suffix selects the format: `.vtk` for the fields, `.inp` for an Abaqus or CalculiX job,
        `.cdb` for a part's Ansys job, or `.inc` for a unit cell's material card.
    overwrite : bool
        Whether an existing file may be replaced.
    mesh_correction : bool
        Whether a part's job has its moduli scaled so that its mesh gives the converged stiffness.
        The file states the factor.

    Returns
    -------
    list of str
        Notes on how a part's job differs from the simulation.

    Raises
    ------
    InputError
        If the suffix is not supported, the file exists, or `simulation` has several results.
    """
    is_part = not isinstance(simulation, Simulation)
    if is_part and not hasattr(simulation, "response"):
        raise InputError(
            f"simulation must be one cell or one load case, got {type(simulation).__name__}.",
            "Export one of its simulations.",
            "simulation",
        )
    path, notes = Path(path), list[str]()
    suffix = path.suffix.lower()
    validate_export_paths([path], is_part=is_part, overwrite=overwrite)
    with atomic_write(path, overwrite=overwrite) as stream:
        if isinstance(simulation, Simulation):
            _CELL_WRITERS[suffix](simulation, stream)
        elif suffix in _JOB_SUFFIXES:
            from gyropt.simulation.export.abaqus_part import format_abaqus_job
            from gyropt.simulation.export.ansys import format_ansys_job
            from gyropt.simulation.export.part_export import build_part_export

            job, notes = build_part_export(simulation, mesh_correction=mesh_correction)
            format_job = format_abaqus_job if suffix == ".inp" else format_ansys_job
            abaqus.write_lines(stream, *format_job(job))
        else:
            vtk.write_part(simulation, stream)
    return notes


def validate_export_paths(paths: Sequence[Path], *, is_part: bool, overwrite: bool) -> None:
    """Raise unless every path can be written. Call it before the solve."""
    for path in paths:
        if is_part and path.suffix.lower() not in {".vtk", *_JOB_SUFFIXES}:
            raise InputError(
                f"Cannot export a part to {path}.",
                "End the name in .vtk, .inp (Abaqus) or .cdb (Ansys). For a material card (.inc), "
                "simulate the lattice with no shape.",
                "export",
            )
        if not is_part and path.suffix.lower() not in _CELL_WRITERS:
            raise InputError(
                f"Cannot export a unit cell to {path}.",
                "End the name in .vtk or .inp, or in .inc for a material card.",
                "export",
            )
    validate_output_paths(paths, overwrite=overwrite)
