"""Sensitivity of a candidate: to small changes of its settings, and over power and speed."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    DENSITY,
    ENERGY,
    LATTICE_MODULUS,
    MATERIAL,
    MODULUS,
    POWER,
    SPEED,
    YIELD,
    compute_energy_density_j_mm3,
)
from gyropt.models import INPUTS, Predictor, is_within_ranges
from gyropt.physics import MELT_CHECKS
from gyropt.unit_cell import compute_log_wall_growth

if TYPE_CHECKING:
    from gyropt.optimization.rating import Surrogate

_PROCESS_STEP_PCT = 5  # as in the paper's Table 4
_DENSITY_STEP_PCT = 1
_WALL_STEP_MM = 0.02  # about half the diameter of a powder particle
_MAP_POINT_COUNT, _REGION_POINT_COUNT = 30, 160  # along each axis
_MAP_PADDING_RATIO = 1.15  # of each end of an axis to the outermost test or candidate


@dataclass(frozen=True, eq=False)
class PowerSpeedMap:
    """Predictions over power and speed, with the candidate's other settings fixed.

    Attributes
    ----------
    power_w, speed_mm_s
        The axes, in geometric steps.
    rows
        The prediction at each grid point. The speed varies fastest.
    regions
        A mask (powers, speeds) of where each melt check fails, and of where the prediction is
        "extrapolated". They cover the same ranges on a finer grid.
    """

    power_w: np.ndarray
    speed_mm_s: np.ndarray
    rows: pd.DataFrame
    regions: dict[str, np.ndarray]


def compute_process_sensitivity(predictor: Predictor, candidate: pd.Series) -> pd.DataFrame:
    """Return each property after a small change of the power alone, and of the speed alone."""
    cases = {
        f"{label} {step_pct:+} %": {name: candidate[name] * (1 + step_pct / 100)}
        for label, name in (("power", POWER), ("speed", SPEED))
        for step_pct in (-_PROCESS_STEP_PCT, _PROCESS_STEP_PCT)
    }
    return _tabulate_cases(predictor, candidate, cases)


def compute_geometry_sensitivity(predictor: Predictor, candidate: pd.Series) -> pd.DataFrame:
    """Return each property after a small change of the density, and of the wall thickness."""
    cases = {
        f"density {step_pct:+} point": {DENSITY: candidate[DENSITY] + step_pct}
        for step_pct in (-_DENSITY_STEP_PCT, _DENSITY_STEP_PCT)
    }
    for step_mm in (-_WALL_STEP_MM, _WALL_STEP_MM):
        density_pct = compute_offset_density_pct(predictor, candidate, np.array(step_mm))
        cases[f"walls {step_mm:+} mm"] = {DENSITY: density_pct}
    return _tabulate_cases(predictor, candidate, cases)


def add_part_sensitivity(table: pd.DataFrame, surrogate: Surrogate) -> pd.DataFrame:
    """Return a sensitivity table with the part's simulated responses in each case."""
    medians = {name: table[name].to_numpy() for name in (LATTICE_MODULUS, YIELD)}
    for name, values in surrogate.compute_medians(medians).items():
        table = table.assign(**_build_response_columns(name, values))
    return table


def compute_offset_density_pct(
    predictor: Predictor, candidate: pd.Series, offset_mm: np.ndarray
) -> np.ndarray:
    """Return the density at which the candidate's walls are thicker by `offset_mm`."""
    lattice_type = predictor.get_lattice_type(candidate)
    wall_mm = lattice_type.compute_mean_wall_mm(candidate[DENSITY], candidate[CELL])
    log_growth = lattice_type.wall_exponent * compute_log_wall_growth(offset_mm, wall_mm)[0]
    return np.clip(candidate[DENSITY] * np.exp(log_growth), 1, 100)


def compute_power_speed_map(predictor: Predictor, candidate: pd.Series) -> PowerSpeedMap:
    """Return a map that covers the candidate and the tests of its architecture."""
    tested_ranges = predictor.compute_tested_ranges(candidate[ARCHITECTURE], candidate[MATERIAL])

    def build_axis(name: str, point_count: int) -> np.ndarray:
        values = [*tested_ranges[name], candidate[name]]
        low, high = np.nanmin(values) / _MAP_PADDING_RATIO, np.nanmax(values) * _MAP_PADDING_RATIO
        return np.geomspace(low, high, point_count)

    def build_grid(point_count: int) -> pd.DataFrame:
        axes = build_axis(POWER, point_count), build_axis(SPEED, point_count)
        power_w, speed_mm_s = map(np.ravel, np.meshgrid(*axes, indexing="ij"))
        return vary_candidate(candidate, {POWER: power_w, SPEED: speed_mm_s})

    fine_grid = build_grid(_REGION_POINT_COUNT)
    regions = predictor.compute_margins(fine_grid)[list(MELT_CHECKS)] < 0
    # The fixed settings are not checked, since one of them could mark the whole map.
    regions["extrapolated"] = ~is_within_ranges(
        fine_grid.assign(**{ENERGY: compute_energy_density_j_mm3(fine_grid)}),
        {name: tested_ranges[name] for name in (POWER, SPEED, ENERGY)},
    )
    return PowerSpeedMap(
        build_axis(POWER, _MAP_POINT_COUNT),
        build_axis(SPEED, _MAP_POINT_COUNT),
        predictor.predict_table(build_grid(_MAP_POINT_COUNT)),
        {name: mask.to_numpy().reshape(_REGION_POINT_COUNT, -1) for name, mask in regions.items()},
    )


def vary_candidate(candidate: pd.Series, settings: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return the candidate's inputs, with one row for each value of `settings`."""
    return pd.DataFrame({name: candidate[name] for name in INPUTS} | settings)


def get_change_column(name: str) -> str:
    """Return the name of the column that holds the change of response `name` in per cent."""
    return re.sub("(_mpa|_kn_mm|_kn)$", "", name) + "_change_pct"


def _tabulate_cases(
    predictor: Predictor, candidate: pd.Series, cases: dict[str, dict]
) -> pd.DataFrame:
    """Return a row for the candidate, and one for each case: changed settings, by label."""
    cases = {"base": {}} | cases
    settings = {
        name: np.array([case.get(name, candidate[name]) for case in cases.values()], float)
        for name in (POWER, SPEED, DENSITY)
    }
    prediction = predictor.predict(vary_candidate(candidate, settings), with_intervals=False)
    medians = prediction.to_columns(prediction.median)
    columns = {"case": list(cases)} | settings
    for name in (LATTICE_MODULUS, MODULUS, YIELD):
        columns |= _build_response_columns(name, medians.get(name, np.full(len(cases), np.nan)))
    return pd.DataFrame(columns)


def _build_response_columns(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Return `values`, and their changes from the first one."""
    return {name: values, get_change_column(name): 100 * (values / values[0] - 1)}
