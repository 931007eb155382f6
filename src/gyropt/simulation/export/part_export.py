"""The choice of a mesh for another solver, and the correction of that mesh's error."""

from typing import NamedTuple

import numpy as np

from gyropt import __version__
from gyropt.core import CUSTOM, TORSION
from gyropt.fem import ElasticSystem
from gyropt.simulation.conditions import BoundaryConditions
from gyropt.simulation.convergence import HOMOGENIZED, solve_part
from gyropt.simulation.export.fixtures import solve_fixtures
from gyropt.simulation.export.job import COMPLIANCE, PartJob
from gyropt.simulation.export.material_table import BAND_WIDTH_PCT, MaterialTable
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import MeshSolution
from gyropt.simulation.part_simulation import PartSimulation
from gyropt.simulation.refinement import LEAF_RATIO, refine_homogenized
from gyropt.simulation.regions import PartRegions

MAX_ELEMENTS = 30_000  # CalculiX solves a mesh of this size in about a minute, within 2 GB
# A smaller error of the mesh is left as it is. With the difference between gyropt's element and
# another solver's, it stays within 1 %.
MAX_UNCORRECTED_ERROR = 0.004


class PartExport(NamedTuple):
    job: PartJob
    notes: list[str]
    """How the job differs from the simulation."""


def build_part_export(simulation: PartSimulation, *, mesh_correction: bool = True) -> PartExport:
    """Return the homogenised job of a part, whichever method `simulation` used."""
    response, notes = simulation.response, []
    conditions, regions = response.conditions, response.solution.model.voxelization.regions
    if response.method != HOMOGENIZED:
        response = solve_part(regions, PartMaterial(), method=HOMOGENIZED)
        notes.append(
            "The exported part is homogenised, with "
            f"{_format_result(conditions, response.values[0])}. "
            f"The {simulation.method} method gives "
            f"{_format_result(conditions, simulation.response.values[0])}."
        )
    table = MaterialTable.from_solution(_solve_export_mesh(regions))
    fixtures, compliance_n_mm = solve_fixtures(
        table.solution, ElasticSystem(table.build_elements())
    )
    stiffness_n_mm = conditions.nominal_load_n**2 / compliance_n_mm
    error, correction = stiffness_n_mm / response.values[0] - 1, 1.0
    text = (
        f"With nominal materials, the exported mesh is {abs(100 * error):.1f} % "
        f"{'stiffer' if error > 0 else 'softer'} than the converged result."
    )
    if mesh_correction and abs(error) > MAX_UNCORRECTED_ERROR:
        correction = round(1 / (1 + error), 4)
        text += f" To cancel that, its moduli and springs are multiplied by {correction:g}."
    else:
        text += " Nothing is scaled."
    solid = simulation.material.solid
    paragraphs = (
        f"gyropt {__version__}: {simulation.title}, {conditions.description}. A linear elastic "
        "job in mm, N, MPa and tonnes.",
        f"RESULT. gyropt's converged, homogenised result is "
        f"{_format_result(conditions, response.values[0])}. {_describe_reading(conditions)}",
        *notes,
        f"MESH CORRECTION = {correction:g}. {text} A correction changes displacements only, and "
        f"no stress or reaction. The nominal metal has a modulus of {solid.modulus_mpa:g} MPa and "
        f"a yield strength of {solid.yield_strength_mpa:g} MPa.",
        "MESH. An octree of bricks, finest where this load case needs it. It does not follow the "
        "surface: an element that a face cuts has the mean stiffness, density and stress of what "
        "it holds, void included. The element sets are FRAME (solid metal), CORE (lattice), "
        f"CORE_Dn (lattice of n % to n + {BAND_WIDTH_PCT} % density) and INTERFACE (elements "
        "that hold both), as far as the part has them.",
        "REGIONS. Each support or load X acts on the elements X_ELEMENTS. Unless it is a set of "
        "nodal forces, springs join the nodes X_SURFACE, on the part's true surface, to the nodes "
        "X. Other than those of a bed they are nearly rigid. A platen has springs only where it "
        "presses under this load.",
    )
    if abs(error) > MAX_UNCORRECTED_ERROR:
        notes.append(text)
    return PartExport(PartJob(table, fixtures, correction, paragraphs), notes)


def _solve_export_mesh(regions: PartRegions) -> MeshSolution:
    """Return the last mesh of the homogenised sequence that has about `MAX_ELEMENTS` or fewer."""
    stages = refine_homogenized(regions, PartMaterial(), strength=False)
    return next(stage for stage in stages if LEAF_RATIO * len(stage.mesh.keys) > MAX_ELEMENTS)


def _format_result(conditions: BoundaryConditions, stiffness_n_mm: float) -> str:
    ((key, value),) = conditions.convert_values(np.array([stiffness_n_mm])).items()
    return f"{key} = {value:.5g}"


def _describe_reading(conditions: BoundaryConditions) -> str:
    text = (
        f"To read it from this job, take C, the x displacement of the node set {COMPLIANCE}: the "
        "sum of force times displacement over the loads, in N mm."
    )
    if conditions.mode == CUSTOM:
        return f"{text} That is the result."
    if conditions.mode == TORSION:
        return (
            f"{text} The torque is 1 N m, so the result is 17.4533 / C. It is also 0.0174533 over "
            "the z displacement of TOP_BLOCK_ROT, which is the twist in radians."
        )
    text += " The force is 1 kN, so the result is 1000 / C."
    if conditions.loads:
        return f"{text} C includes the work of the moment, which places the force at the centre."
    return f"{text} It is also -1 over the z displacement of TOP_PLATEN_REF."
