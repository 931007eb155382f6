"""Regenerate the shipped table of walls, pores and throats: `python tools/make_sizes.py`."""

from itertools import product
from pathlib import Path

from gyropt.core.columns import ARCHITECTURES
from gyropt.core.surface import SURFACES
from gyropt.unit_cell.level_set import LevelSet
from gyropt.unit_cell.spheres import FeatureSizes, measure_size_table

TABLE_PATH = Path(__file__).parents[1] / "src/gyropt/unit_cell/sizes.csv"
ROW_COUNT = 21

if __name__ == "__main__":
    lines = [",".join(["surface", "architecture", "density_pct", *FeatureSizes._fields])]
    for surface, architecture in product(SURFACES.values(), ARCHITECTURES):
        table = measure_size_table(LevelSet(architecture, surface), ROW_COUNT)
        for row in zip(*table.values(), strict=True):
            lines.append(",".join([surface.name, architecture, *(f"{value:.4g}" for value in row)]))
    TABLE_PATH.write_text("\n".join(lines) + "\n")
