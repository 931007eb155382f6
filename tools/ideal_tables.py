"""Regenerate the shipped tables of the ideal curves: python tools/ideal_tables.py [SURFACE]

Each table takes a few minutes.
"""

import sys
from pathlib import Path

import pandas as pd

from gyropt.core.columns import ARCHITECTURES
from gyropt.core.surface import SURFACES
from gyropt.unit_cell.ideal_table import DENSITIES_PCT, solve_table
from gyropt.unit_cell.level_set import LevelSet

TABLE_DIRECTORY = Path(__file__).parents[1] / "src/gyropt/unit_cell/ideal_tables"
RESOLUTIONS = (64, 80, 96, 112, 128)
# The published tests are compared with the gyroid's curves, so those get the finest grid. They are
# smooth enough to need no row at 25 %.
GYROID_SAMPLING = (128,), tuple(pct for pct in DENSITIES_PCT if pct != 25)

for name in sys.argv[1:] or SURFACES:
    for architecture in ARCHITECTURES:
        sampling = GYROID_SAMPLING if name == "gyroid" else (RESOLUTIONS, DENSITIES_PCT)
        table = pd.DataFrame(solve_table(LevelSet(architecture, SURFACES[name]), *sampling))
        path = TABLE_DIRECTORY / f"{name}_{architecture}.csv"
        table.to_csv(path, index=False, float_format="%.6g")
        print(f"{name} {architecture}: {len(table)} densities", flush=True)
