"""The schema of the table of tests: its column groups, its limits and the status of a row."""

import re
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from gyropt.core import COLUMNS, GYROID, PROPERTIES, SETTINGS, TI64, Role, columns, get_column_names

MAX_TESTS = 5_000
MAX_SETTINGS = 1_000_000

RIG_CORRECTED = "rig_corrected"
CONFIRMED = "confirmed"
"""A boolean column. True keeps a row that validation would exclude as implausible."""
PUBLISHED = "published"
PLANNED_NAME_PATTERN = re.compile(r"S\d+")
"""The specimen names that a plan assigns."""

DEFAULT_HEADER = [columns.SPECIMEN, columns.LAB, columns.ARCHITECTURE, *SETTINGS, *PROPERTIES]
"""The header of a new table file."""
CONTEXT = [columns.SURFACE, columns.MATERIAL, columns.CONDITION, columns.STRAIN_METHOD]
OPTIONAL_COLUMNS = [*CONTEXT, columns.BUILD, columns.MEASURED_DENSITY]
"""Present in every DataFrame of tests, with NaN for unknown values."""
RESULTS: list[str] = [*PROPERTIES, columns.UNLOADING_MODULUS]
SIZES = [
    name for name in get_column_names(Role.REPORTED) if name not in RESULTS and COLUMNS[name].unit
]
"""A specimen's mass and dimensions, from which its measured density is derived."""
WEIGHING = [columns.MASS, columns.AREA, columns.HEIGHT, columns.VOLUME]
"""The SIZES that are renamed to the schema's names. The others keep the user's headers.

To record a weighed specimen, write its mass, its area and height (or volume) and `size_source`.
The reader derives the measured density from them.
"""
STRESS_MEASURES = [columns.STRESS_AMPLITUDE, columns.MAX_STRESS, columns.STRESS_RANGE]
LOAD_MEASURES = [columns.LOAD_AMPLITUDE, columns.MAX_LOAD, columns.LOAD_RANGE]
FATIGUE_QUANTITIES = [columns.CYCLES, columns.STRESS_RATIO, *STRESS_MEASURES, *LOAD_MEASURES]
QUANTITIES = {
    name: COLUMNS[name]
    for name in [*SETTINGS, *RESULTS, columns.MEASURED_DENSITY, *SIZES, *FATIGUE_QUANTITIES]
}
"""The numeric columns of any table."""

DEFAULTS = {columns.SURFACE: GYROID.name, columns.MATERIAL: TI64.name}
"""The value of an empty cell in a test."""

TYPICAL_RANGES = {
    columns.POWER: (40, 1_000),
    columns.SPEED: (150, 4_000),
    columns.HATCH: (0.03, 0.25),
    columns.LAYER: (0.015, 0.12),
    columns.CELL: (0.5, 12),
    columns.DENSITY: (3, 95),
    columns.MEASURED_DENSITY: (3, 95),
}
"""(min, max), well beyond the published tests on both sides.

A value outside is valid, but is evidence of a typo or of a wrongly mapped column.
"""


class RowStatus(StrEnum):
    """The outcome of validating a row. Models are fitted to the TESTED rows only."""

    TESTED = "tested"
    DEVICE = "device test"  # of a whole part, and so never a coupon
    PENDING = "awaiting a test"
    OUTLIER = "suspect"  # the lab's other rows contradict it
    DUPLICATE = "repeated"  # another table has the same specimen
    EXCLUDED = "left out"  # hidden, simulated, or of another lattice, alloy or load
    INVALID = "faulty"  # the whole table is rejected until this row is corrected


@dataclass(frozen=True)
class RowValidation:
    """A row's status, with the reason, a fix hint and the column that caused it.

    `invalid_value` is that column's value, if it lies outside the column's valid range.
    """

    status: RowStatus
    reason: str = ""
    fix: str = ""
    column: str = ""
    invalid_value: float | None = None


def get_label(column: str) -> str:
    """Return the display name of a column, which for one outside the schema is its own name."""
    return COLUMNS[column].label if column in COLUMNS else column


def fill_default(rows: pd.DataFrame, column: str) -> np.ndarray:
    """Return the values of `column`, a key of DEFAULTS, with its default for missing ones."""
    return np.where(rows[column].isna(), DEFAULTS[column], rows[column].to_numpy(object))


def is_ti64_gyroid(tests: pd.DataFrame) -> pd.Series:
    """Return a mask of the Ti-6Al-4V gyroids. A missing alloy or surface takes the default."""
    mask = np.ones(len(tests), bool)
    for column in DEFAULTS.keys() & tests.columns:
        mask &= tests[column].isin([DEFAULTS[column], np.nan, None, pd.NA]).to_numpy()
    return pd.Series(mask, tests.index)


def select_modulus_mpa(rows: pd.DataFrame) -> pd.Series:
    """Return the unloading modulus where it is known, and otherwise the loading modulus.

    Early local yielding lowers the slope of the first loading.
    """
    if columns.UNLOADING_MODULUS not in rows:
        return rows[columns.MODULUS]
    return rows[columns.UNLOADING_MODULUS].fillna(rows[columns.MODULUS])


def select_confirmed(rows: pd.DataFrame) -> set[int]:
    """Return the index labels of the rows that the user has marked as confirmed."""
    return set(rows.index[rows[CONFIRMED].eq(True)]) if CONFIRMED in rows else set()
