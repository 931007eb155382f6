"""The values in the paper's tables (doi:10.3390/jmmp10030092), to compare with computed ones."""

import pandas as pd

from gyropt.core import ARCHITECTURE, CELL, DENSITY, MODULUS, POWER, SPEED, YIELD

PUBLISHED_PREFIX = "published_"

_TABLE_5_COLUMNS = [("network", MODULUS), ("network", YIELD), ("sheet", MODULUS), ("sheet", YIELD)]
_TABLE_2 = [("network", "sae", 350, 970, 46, 2.5), ("sheet", "randwb", 205, 700, 62, 2)]
_TABLE_3 = [
    ("network", 1, 145, 1250, 2999.9, 135.0),
    ("network", 2, 130, 1290, 3000.1, 133.4),
    ("network", 3, 170, 1185, 3000.2, 137.2),
    ("network", 4, 265, 980, 3000.3, 142.2),
    ("network", 5, 205, 1100, 2999.7, 139.5),
    ("sheet", 1, 285, 2555, 24999.9, 766.8),
    ("sheet", 2, 90, 2540, 24999.6, 634.8),
    ("sheet", 3, 255, 710, 25000.5, 815.6),
    ("sheet", 4, 140, 1845, 24999.5, 725.1),
    ("sheet", 5, 320, 945, 24999.4, 779.8),
]
_TABLE_4 = [
    ("network", "base", 265.0, 980.0, 3000.3, 0.0, 142.2, 0.0),
    ("network", "power -5 %", 251.8, 980.0, 2952.0, -1.61, 141.6, -0.43),
    ("network", "power +5 %", 278.3, 980.0, 3043.5, 1.44, 142.8, 0.40),
    ("network", "speed -5 %", 265.0, 931.0, 2899.1, -3.37, 141.8, -0.29),
    ("network", "speed +5 %", 265.0, 1029.0, 3093.1, 3.10, 142.2, 0.01),
    ("sheet", "base", 255.0, 710.0, 25000.5, 0.0, 815.6, 0.0),
    ("sheet", "power -5 %", 242.2, 710.0, 24596.2, -1.62, 807.4, -1.01),
    ("sheet", "power +5 %", 267.8, 710.0, 25238.4, 0.95, 819.5, 0.47),
    ("sheet", "speed -5 %", 255.0, 674.5, 24854.6, -0.58, 813.8, -0.23),
    ("sheet", "speed +5 %", 255.0, 745.5, 25140.2, 0.56, 817.3, 0.21),
]
_TABLE_5 = {
    "linear": (504.1, 25.7, 3837.6, 109.1),
    "svr": (694.4, 37.6, 4072.2, 152.3),
    "random-forest": (404.3, 21.4, 1392.5, 102.2),
    "gradient-boosting": (439.7, 25.0, 1841.0, 80.4),
    "gaussian-process": (413.1, 30.2, 2292.6, 53.5),
    "power-law": (495.9, 25.5, 4436.5, 119.2),
}
_TABLE_6 = [
    ("sae", "network", MODULUS, 338.8, 108.3),
    ("sae", "network", YIELD, 16.4, 8.5),
    ("randwb", "sheet", MODULUS, 4956.0, 2236.2),
    ("randwb", "sheet", YIELD, 85.5, 18.8),
]
# Iteration 2's predictions, their errors over the measurement, and the errors as section 3.6 prints
# them: it divides the sheet's by the prediction.
_VALIDATION_BUILDS = [
    ("network", MODULUS, 2930.6, -31.8, 31.8),
    ("network", YIELD, 125.6, -8.77, 8.76),
    ("sheet", MODULUS, 6989.1, 34.02, 25.39),
    ("sheet", YIELD, 632.1, 3.64, 3.51),
]

_SCORE_KEYS = ["model", ARCHITECTURE, "property"]
# For each table's name: the paper's rows, their key columns and their value columns.
_TABLES: dict[str, tuple[list, list[str], list[str]]] = {
    "table2_designs": (_TABLE_2, [ARCHITECTURE], ["model", POWER, SPEED, DENSITY, CELL]),
    "table3_top_five": (_TABLE_3, [ARCHITECTURE, "rank"], [POWER, SPEED, MODULUS, YIELD]),
    "table4_sensitivity": (
        _TABLE_4,
        [ARCHITECTURE, "case"],
        [POWER, SPEED, MODULUS, "youngs_modulus_change_pct", YIELD, "yield_strength_change_pct"],
    ),
    "table5_fixed_split": (
        [
            (model, *key, rmse_mpa)
            for model, row in _TABLE_5.items()
            for key, rmse_mpa in zip(_TABLE_5_COLUMNS, row, strict=True)
        ],
        _SCORE_KEYS,
        ["rmse_mpa"],
    ),
    "table6_cross_validation": (_TABLE_6, _SCORE_KEYS, ["rmse_mpa", "rmse_sd_mpa"]),
    "validation_builds": (
        _VALIDATION_BUILDS,
        [ARCHITECTURE, "property"],
        ["predicted_mpa", "error_pct", "stated_error_pct"],
    ),
}


def join_published_values(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return the table `name` with a `published_` column for each value that the paper gives."""
    if name not in _TABLES or table.empty:
        return table
    rows, keys, value_columns = _TABLES[name]
    published = pd.DataFrame(
        rows, columns=[*keys, *(PUBLISHED_PREFIX + column for column in value_columns)]
    )
    return table.merge(published, how="left", on=keys)
