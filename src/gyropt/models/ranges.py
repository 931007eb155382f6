"""The ranges of settings that a set of tests covers, outside which a model extrapolates."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import ENERGY, SETTINGS, compute_energy_density_j_mm3

type Ranges = dict[str, tuple[float, float]]

_RELATIVE_TOLERANCE = 1e-9  # a value that is converted from another unit may miss its range by this


def compute_ranges(tests: pd.DataFrame) -> Ranges:
    """Return the minimum and maximum of each setting and of energy density; NaN if untested."""
    columns = {name: tests[name].to_numpy(float) for name in SETTINGS}
    columns[ENERGY] = np.asarray(compute_energy_density_j_mm3(tests), float)
    return {
        name: (np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan))
        for name, values in columns.items()
    }


def is_within_ranges(rows: Any, ranges: Mapping[str, tuple[float, float]]) -> np.ndarray:
    """Return whether each row's known values lie in `ranges`. A range of NaN contains no value.

    `rows` is a DataFrame, or a mapping from column names to arrays.
    """
    masks = []
    for name, (low, high) in ranges.items():
        values = np.asarray(rows[name])
        low, high = low * (1 - _RELATIVE_TOLERANCE), high * (1 + _RELATIVE_TOLERANCE)
        masks.append(np.isnan(values) | ((low <= values) & (values <= high)))
    return np.all(masks, axis=0)
