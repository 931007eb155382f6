"""The virtual test: a whole part, as drawn and in flawless metal, under a load case."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from gyropt import __version__
from gyropt.core import (
    CELL,
    COMPRESSION,
    CUSTOM,
    DENSITY,
    GYROID,
    TI64,
    TORSION,
    Alloy,
    AlloyLike,
    LoadSource,
    Result,
    Surface,
    run_concurrently,
)
from gyropt.geometry import FieldSource, Numbers, Part, Shape, build_part
from gyropt.simulation.conditions import BoundaryConditions, build_load_cases
from gyropt.simulation.convergence import (
    MAX_HOMOGENIZATION_ERROR,
    RESOLVED,
    parse_method,
    solve_part,
)
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.response import PartResponse
from gyropt.simulation.scale_separation import MIN_THICKNESS_CELLS
from gyropt.unit_cell import LatticeType, format_lattice_title, validate_discretization


@dataclass(frozen=True, eq=False)
class PartSimulation(Result):
    """What `simulate_part` returns. A result that its load case does not have is None."""

    part: Part
    material: Alloy
    response: PartResponse

    @property
    def method(self) -> str:
        """Resolved, homogenised, or mixed: resolved only where the core is thin and loaded."""
        return self.response.method

    @property
    def load(self) -> str:
        """The load case: a standard mode, or the name of a file."""
        return self.response.conditions.name

    @property
    def stiffness_kn_mm(self) -> float | None:
        """In compression or shear: the force over the displacement along it."""
        return self.response.results.get("stiffness_kn_mm")

    @property
    def yield_load_kn(self) -> float | None:
        """The force that leaves a displacement of 0.2 % of the height, if it was asked for."""
        return self.response.results.get("yield_load_kn")

    @property
    def torsional_stiffness_nm_deg(self) -> float | None:
        return self.response.results.get("torsional_stiffness_nm_deg")

    @property
    def yield_torque_nm(self) -> float | None:
        """The torque that leaves the top face's rim displaced by 0.2 % of the height."""
        return self.response.results.get("yield_torque_nm")

    @property
    def compliance_n_mm(self) -> float | None:
        """Under a file's loads: the sum of force times displacement."""
        return self.response.results.get("compliance_n_mm")

    @property
    def max_displacement_mm(self) -> float | None:
        return self.response.results.get("max_displacement_mm")

    @property
    def yield_factor(self) -> float | None:
        """The multiple of a file's loads under which the part yields."""
        return self.response.results.get("yield_factor")

    @property
    def discretization_error_pct(self) -> float:
        """The estimated error of the stiffness and the yield load that is due to the mesh."""
        return 100 * self.response.discretization_error

    @property
    def homogenization_error_pct(self) -> float:
        """The estimated further error from treating lattice as a continuum."""
        return 100 * self.response.homogenization_error

    @property
    def core_load_share_pct(self) -> float:
        """The lattice's part of the load at half height or, unless pressed, of the energy."""
        return 100 * self.response.core_load_fraction

    @property
    def contact_area_mm2(self) -> dict[str, float] | None:
        """The area of each face that a platen presses on, pores included, as seen along z."""
        contact = self.response.conditions.contact
        return contact.areas_mm2 if contact else None

    @property
    def title(self) -> str:
        return format_lattice_title(*self.part.infill.cells)

    @property
    def notes(self) -> list[str]:
        part, infill = self.part, self.part.infill
        notes = [*part.notes, *self.response.conditions.notes]
        if self.response.homogenization_error > MAX_HOMOGENIZATION_ERROR:
            notes.append(
                f"Homogenising this core may put the results {self.homogenization_error_pct:.0f} % "
                f"out: it is under {MIN_THICKNESS_CELLS} cells across, or is loaded unevenly "
                "within a cell. Check them with the resolved method."
            )
        min_pct = infill.lattice_type.min_solved_density_pct
        if self.method != RESOLVED and part.density_range_pct[0] < min_pct:
            notes.append(f"Under {min_pct:g} % density the lattice's stiffness is extrapolated.")
        return notes

    def get_contents(self) -> dict[str, Any]:
        part, response, conditions = self.part, self.response, self.response.conditions
        voxel_mm = response.solution.model.voxelization.voxel_sides_mm
        size_mm = np.ptp(conditions.envelope.bounds_mm, axis=0)
        document = {
            "version": __version__,
            "architecture": part.infill.lattice_type.architecture,
            "surface": str(part.infill.lattice_type.surface),
            CELL: part.infill.cell_mm,
            DENSITY: part.density_range_pct[0] if part.is_uniform else part.density_range_pct,
            "material": self.material.name,
            "solid": asdict(self.material.solid),
            "size_mm": part.shape.size_mm,
            "method": self.method,
            "resolution": response.resolution,
            "voxels": np.round(size_mm / voxel_mm).astype(int),
            "voxel_mm": voxel_mm,
            "elements": len(response.mesh.keys),
            "load": self.load,
            **response.results,
            "discretization_error_pct": self.discretization_error_pct,
            "homogenization_error_pct": self.homogenization_error_pct,
            "core_load_share_pct": self.core_load_share_pct,
        }
        if contact := conditions.contact:
            document |= {
                "platens": contact.platens,
                "height_mm": contact.height_mm,
                "contact_area_mm2": contact.areas_mm2,
                "seating_mm": {face.name: face.seating_mm for face in contact.faces},
            }
        else:
            areas_mm2 = {entry.patch.name: entry.patch.area_mm2 for entry in conditions.entries}
            document["region_area_mm2"] = areas_mm2
        peaks = {f"{region}_": peak for region, peak in response.find_region_peaks().items()}
        per_load = {TORSION: "_per_nm", CUSTOM: ""}.get(conditions.mode, "_per_kn")
        for prefix, peak in ({"": response.find_peak_stress()} | peaks).items():
            document[f"{prefix}peak_stress_mpa{per_load}"] = peak.von_mises_mpa
            document[f"{prefix}peak_stress_position_mm"] = peak.position_mm
        if response.curve:
            document["curve"] = response.curve
        return document | {"notes": self.notes}


@dataclass(frozen=True, eq=False)
class PartSimulations(Result):
    """What `simulate_part` returns for a list of load cases: one simulation for each."""

    simulations: list[PartSimulation]

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for run in self.simulations for note in run.notes))

    def get_contents(self) -> dict[str, Any]:
        return {"simulations": [run.get_contents() for run in self.simulations]}


def simulate_part(
    architecture: str,
    density_pct: Numbers | None = None,
    *,
    shape: Shape,
    cell_mm: float,
    field: FieldSource | None = None,
    grade: str | None = None,
    grade_depth_mm: float | None = None,
    surface: Surface | str = GYROID,
    material: AlloyLike = TI64,
    load: LoadSource | list[LoadSource] = COMPRESSION,
    load_angle_deg: float | None = None,
    platens: str | None = None,
    method: str | None = None,
    resolution: int | None = None,
    strength: bool | None = None,
) -> PartSimulation | PartSimulations:
    """Load a part, refining the mesh until the result settles.

    The part is described as for `lattice`.

    Parameters
    ----------
    load : {"compression", "shear", "torsion"}, path or mapping
        Compression is along z, between frictionless platens. In shear and torsion, rigid blocks
        are bonded to the same faces. A .toml file, or its contents, gives any supports and loads.
        A list gives several cases, each solved alone.
    load_angle_deg : float, default 45
        The angle of the force in shear, from −z towards +x.
    platens : {"rigid", "embedded"}, default "rigid"
        Rigid platens rest on the highest points. Embedded ones also press between the teeth.
    method : {"resolved", "homogenised"}, optional
        By default, walls are resolved where a continuum would be inaccurate.
    resolution : int, optional
        The minimum number of voxels along a cell.
    strength : bool, optional
        Whether to find the yield load too. The default is true, except in compression.

    Returns
    -------
    PartSimulation or PartSimulations
        The second is for a list of load cases.

    Raises
    ------
    InputError
        If the part has no sound contact, an entry of the load case is invalid, or the error cannot
        be brought within 5 %.
    """
    lattice_type = LatticeType.from_names(architecture, surface, material)
    alloy, method = lattice_type.alloy, method and parse_method(method)
    validate_discretization(resolution, alloy.solid, min_resolution=1)
    loads = load if isinstance(load, list) else [load]
    cases = build_load_cases(shape, loads, platens, load_angle_deg)
    part = build_part(
        lattice_type,
        density_pct,
        cell_mm=cell_mm,
        shape=shape,
        field=field,
        grade=grade,
        grade_depth_mm=grade_depth_mm,
    )

    def simulate_case(conditions: BoundaryConditions) -> PartSimulation:
        response = solve_part(
            PartRegions(part, conditions),
            PartMaterial(),
            method=method,
            resolution=resolution,
            strength=conditions.mode != COMPRESSION if strength is None else strength,
        )
        return PartSimulation(part, alloy, response)

    simulations = run_concurrently(partial(simulate_case, case) for case in cases)
    return PartSimulations(simulations) if isinstance(load, list) else simulations[0]
