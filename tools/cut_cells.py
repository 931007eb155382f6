"""Remake simulation/cut_cells.csv from resolved prisms: python tools/cut_cells.py (ten minutes)."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear

from gyropt.core.alloy import TI64
from gyropt.core.surface import SURFACES
from gyropt.geometry.part_factory import build_part
from gyropt.geometry.shape import Shape
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.convergence import RESOLVED, solve_part
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.regions import PartRegions
from gyropt.unit_cell.lattice_type import LatticeType

TABLE = Path(__file__).parents[1] / "src/gyropt/simulation/cut_cells.csv"
DENSITIES_PCT = {"sheet": (30, 55), "network": (8, 15, 25, 35, 55)}
THINNEST_SHEET_PCT = {"gyroid": 15, "diamond": 22, "primitive": 18, "iwp": 20}  # thinner is slow
MARGIN_PCT = 4  # above the density at which a network falls apart
# In cells of 1 mm. Their faces cut the cell in different places.
BOXES = (3, 3, 3), (3.3, 3.7, 6.2), (5, 5, 3)
CYLINDERS = ((3.4, 3.5),)

SHAPES = [Shape(box) for box in BOXES] + [Shape(cylinder_mm=size) for size in CYLINDERS]
SKINNED = Shape((3.75, 3.5, 3.25), skin_mm=0.125)
SIDES = np.array([shape.size_mm for shape in SHAPES])
PERIMETER_OVER_AREA = 2 / SIDES[:, 0] + 2 / SIDES[:, 1]  # of a disc as of its square


def solve_resolved(part, *, strength):
    regions = PartRegions(part, *build_load_cases(part.shape, ["compression"]))
    return solve_part(regions, PartMaterial(), method=RESOLVED, strength=strength)


def fit_face_effects(surface, architecture, density_pct):
    ratios = []
    for shape in SHAPES:
        part = build_part(
            LatticeType.from_names(architecture, surface), density_pct, cell_mm=1, shape=shape
        )
        response = solve_resolved(part, strength=True)
        height_mm = shape.size_mm[2]
        loads_kn = np.array([response.stiffness_kn_mm * height_mm, response.yield_load_kn])
        ideal_mpa = [
            curve(architecture, density_pct, surface=surface)
            for curve in (ideal_modulus_mpa, ideal_yield_mpa)
        ]
        ratios.append(1000 * loads_kn * height_mm / shape.volume_mm3 / ideal_mpa)
    terms = np.column_stack([-PERIMETER_OVER_AREA, 1 / SIDES[:, 2]])
    row = {"surface": surface, "architecture": architecture, "density_pct": density_pct}
    for name, log_ratios in zip(("modulus", "yield"), np.log(ratios).T, strict=True):
        result = lsq_linear(terms, log_ratios, bounds=([0, -math.inf], math.inf))
        row[f"{name}_lost_depth"], row[f"{name}_platen_gain"] = result.x
        row[f"{name}_worst_miss"] = np.abs(result.fun).max()
    row["modulus_gained_depth"] = fit_gained_depth(
        surface, architecture, density_pct, row["modulus_platen_gain"]
    )
    print(*(f"{value:.3f}" if isinstance(value, float) else value for value in row.values()))
    return row


def fit_gained_depth(surface, architecture, density_pct, platen_gain):
    """What a core in a thin skin adds to the skin's stiffness, beyond its own."""
    width, depth, height = SKINNED.size_mm
    core = np.array([width, depth]) - 2 * SKINNED.skin_mm
    part = build_part(
        LatticeType.from_names(architecture, surface), density_pct, cell_mm=1, shape=SKINNED
    )
    response = solve_resolved(part, strength=False)
    skin_n = TI64.solid.modulus_mpa * (width * depth - core.prod())
    core_mpa = (1000 * response.stiffness_kn_mm * height - skin_n) / core.prod()
    ideal_mpa = ideal_modulus_mpa(architecture, density_pct, surface=surface)
    gain = core_mpa / ideal_mpa / math.exp(platen_gain / height) - 1
    return max(float(gain / np.sum(2 / core)), 0.0)


def list_lattices():
    for surface in SURFACES:
        for architecture, densities_pct in DENSITIES_PCT.items():
            min_pct = (
                LatticeType.from_names(architecture, surface).density_limits_pct[0] + MARGIN_PCT
            )
            if architecture == "sheet":
                densities_pct = THINNEST_SHEET_PCT[surface], *densities_pct
            yield from ((surface, architecture, pct) for pct in densities_pct if pct > min_pct)


if __name__ == "__main__":
    axial = pd.DataFrame([fit_face_effects(*cell) for cell in list_lattices()])
    keys = ["surface", "architecture", "density_pct"]
    others = pd.read_csv(TABLE).drop(columns=axial.columns.drop(keys))  # of cut_cells_shear.py
    axial.merge(others, "left", keys).fillna(0).to_csv(TABLE, index=False, float_format="%.3f")
