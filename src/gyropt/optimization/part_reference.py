"""What a test of a printed candidate must keep of its design. `DesignReference` reads it."""

from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    CONDITION,
    CONTACT_AREA,
    DENSITY,
    ELASTICITIES,
    LAB,
    LOAD_ANGLE,
    MATERIAL,
    MODE_COLUMNS,
    PART_ID,
    SETTINGS,
    SHEAR,
    SIMULATED_LATTICE,
    SIMULATED_SOLID_YIELD,
    SURFACE,
)
from gyropt.geometry import compute_part_id
from gyropt.optimization.problem import DesignProblem
from gyropt.optimization.rating import CandidateRating
from gyropt.simulation import PartResponse
from gyropt.tables import MODES_KEY


def build_part_reference(
    problem: DesignProblem, row: pd.DataFrame, rating: CandidateRating
) -> dict[str, Any]:
    """Return the cells for one candidate, with those of each standard mode under `MODES_KEY`.

    The simulated values hold no correction by device tests.
    """
    part, candidate, lattice_type = problem.part, row.iloc[0], rating.lattice.lattice_type
    assert part
    lattice_mpa, modes = {name: float(candidate[name]) for name in ELASTICITIES}, {}
    for case, result in rating.results.items():
        if not case.contact:
            continue
        solution = result.solution if isinstance(result, PartResponse) else result
        offset_mm, columns = solution.model.yield_offset.length_mm, MODE_COLUMNS[case.mode]
        [offset], _ = case.convert_curve(np.array([offset_mm]), np.zeros(1)).values()
        cells = {LOAD_ANGLE: case.load_angle_deg} if case.mode == SHEAR else {}
        cells |= {columns.offset: offset, CONTACT_AREA: case.contact.mean_area_mm2}
        for name, value_mpa in lattice_mpa.items():
            curve = rating.surrogate.curves[columns.get_response(name)]
            cells[columns.get_simulated(name)] = float(curve.evaluate(value_mpa))
            cells[ELASTICITIES[name]] = float(curve.compute_elasticity(value_mpa))
        modes[case.mode] = cells
    nominal_mpa = lattice_type.alloy.solid.yield_strength_mpa
    return {
        PART_ID: compute_part_id(part.get_part(lattice_type, candidate[DENSITY], candidate[CELL])),
        **candidate[[LAB, ARCHITECTURE, SURFACE, MATERIAL, *SETTINGS]].to_dict(),
        CONDITION: problem.calibration.condition if problem.calibration else candidate[CONDITION],
        **{SIMULATED_LATTICE[name]: value_mpa for name, value_mpa in lattice_mpa.items()},
        SIMULATED_SOLID_YIELD: nominal_mpa * part.strength_scatter.median,
        MODES_KEY: modes,
    }
