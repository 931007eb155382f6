"""Remake unit_cell/yield_surfaces.csv: python tools/yield_surfaces.py (two minutes)."""

from pathlib import Path

import pandas as pd

from gyropt.core.columns import ARCHITECTURES
from gyropt.core.surface import SURFACES
from gyropt.unit_cell.cell import UnitCell
from gyropt.unit_cell.level_set import LevelSet
from gyropt.unit_cell.yield_surface import DENSITIES_PCT, fit_coefficients

TABLE = Path(__file__).parents[1] / "src/gyropt/unit_cell/yield_surfaces.csv"
# The gyroid's network holds together down to 2 %, and the primitive's only down to 21 %.
NETWORK_DENSITIES_PCT = {"gyroid": (10, 20, 35, 70), "primitive": (30, 45, 70)}


def fit_rows():
    for name, surface in SURFACES.items():
        for architecture in ARCHITECTURES:
            overrides = NETWORK_DENSITIES_PCT if architecture == "network" else {}
            for density_pct in overrides.get(name, DENSITIES_PCT):
                cell = UnitCell(LevelSet(architecture, surface), density_pct)
                row = {"surface": name, "architecture": architecture, "density_pct": density_pct}
                yield row | {f"c{index}": c for index, c in enumerate(fit_coefficients(cell))}


if __name__ == "__main__":
    pd.DataFrame(fit_rows()).to_csv(TABLE, index=False, float_format="%.3f")
