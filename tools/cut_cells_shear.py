"""Refit the constants for shear and bonded blocks in simulation/cut_cells.csv (six minutes).

Run it after tools/cut_cells.py and tools/yield_surfaces.py. These constants have no closed form in
a prism's dimensions, so the homogenised model itself is fitted to the resolved one.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from gyropt.fem.adaptivity import SizeField
from gyropt.geometry.part_factory import build_part
from gyropt.geometry.shape import Shape
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.convergence import compute_min_resolution
from gyropt.simulation.cut_cells import load_cut_cell_table
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import PartModel
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.voxelization import voxelize
from gyropt.unit_cell.lattice_type import LatticeType

TABLE = Path(__file__).parents[1] / "src/gyropt/simulation/cut_cells.csv"
# In cells of 1 mm. Their faces cut the cell in different places.
CASES = (
    (Shape((3.3, 2.7, 2.4)), "torsion"),
    (Shape(cylinder_mm=(3.7, 1.7)), "torsion"),
    (Shape((2.6, 3.5, 2.2)), "shear"),
)
MIN_RESOLVED_RESOLUTION, HOMOGENIZED_RESOLUTION = 14, 5
CONSTANTS = "shear_excess_depth", "block_gain"
# A ridge penalty: the scatter that is due to where a face cuts, over each constant's likely size
PRIOR_WEIGHTS = 0.03 / np.array([0.5, 0.1])
DIFFERENCE_STEP, STEP_TOLERANCE, MAX_ITERATIONS = 0.1, 0.01, 10


def build_model(part, load, angle_deg=None, *, is_resolved):
    regions = PartRegions(part, *build_load_cases(part.shape, [load], None, angle_deg))
    if not is_resolved:
        return PartModel(voxelize(regions, 1 / HOMOGENIZED_RESOLUTION, SizeField.empty()))
    voxel_mm = 1 / max(MIN_RESOLVED_RESOLUTION, compute_min_resolution(part))
    return PartModel(
        voxelize(regions, voxel_mm, SizeField.empty(), lambda p: np.ones(len(p), bool))
    )


def solve_resolved(*case):
    return build_model(*case, is_resolved=True).solve(PartMaterial(), strength=True).values


def fit_constants(row, quantity, models, expected):
    """Fit by Gauss-Newton with one Jacobian. `row` is a view of the table that the models read."""
    is_yield = quantity == "yield"

    def compute_misses(constants):
        for name, value in zip(CONSTANTS, constants, strict=True):
            row[f"{quantity}_{name}"] = value
        actual = [model.solve(PartMaterial(), strength=is_yield).values[-1] for model in models]
        return np.log(actual / expected)

    constants = np.zeros(len(CONSTANTS))
    misses = compute_misses(constants)
    differences = [
        compute_misses(constants + step) - misses for step in DIFFERENCE_STEP * np.eye(2)
    ]
    jacobian = np.column_stack(differences) / DIFFERENCE_STEP
    matrix = np.vstack([jacobian, np.diag(PRIOR_WEIGHTS)])
    for _ in range(MAX_ITERATIONS):
        step = np.linalg.lstsq(matrix, -np.append(misses, PRIOR_WEIGHTS * constants))[0]
        if np.abs(jacobian @ step).max() < STEP_TOLERANCE:
            for name, value in zip(CONSTANTS, constants + step, strict=True):
                row[f"{quantity}_{name}"] = value
            row[f"{quantity}_shear_worst_miss"] = np.abs(misses + jacobian @ step).max()
            return
        constants = constants + step
        misses = compute_misses(constants)
    raise RuntimeError(f"The {quantity} fit of {row} did not converge in {MAX_ITERATIONS} steps.")


def fit_row(row):
    lattice_type = LatticeType.from_names(str(row["architecture"]), str(row["surface"]))
    cases = [
        (build_part(lattice_type, float(row["density_pct"]), cell_mm=1, shape=shape), load)
        for shape, load in CASES
    ]
    resolved = np.array([solve_resolved(*case) for case in cases])
    models = [build_model(*case, is_resolved=False) for case in cases]
    for quantity, expected in zip(("modulus", "yield"), resolved.T, strict=True):
        fit_constants(row, quantity, models, expected)


if __name__ == "__main__":
    table = load_cut_cell_table()
    for row in table:
        fit_row(row)
        print(row, flush=True)
    pd.DataFrame(table).to_csv(TABLE, index=False, float_format="%.3f")
