"""The stress levels of the next fatigue tests, which narrow a strength in few machine hours.

Outcomes are simulated on curves drawn from the posterior. A set of levels is scored by the error
of the best linear estimate of the strength from its outcomes (linear Bayes).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gyropt.core import (
    CYCLES,
    DEFAULT_CYCLES,
    DEFAULT_FREQUENCY_HZ,
    LAB,
    RUNOUT,
    STRESS_RATIO,
    InputError,
    Result,
)
from gyropt.models import (
    MAX_LIFE_CYCLES,
    UNNAMED_LAB,
    CurveSelection,
    FatigueCurve,
    evaluate_curve,
    iter_curve_notes,
    sample_lives,
    select_curve,
)
from gyropt.tables import Tables

MAX_TEST_COUNT = 12  # plan again after these: their results change the best levels
_MAX_FREQUENCY_HZ = 30_000  # an ultrasonic machine runs at 20 kHz
_MIN_LIFE_CYCLES = 1e4  # shorter lives are plastic, and say little about long ones
_SETUP_HOURS = 0.5  # to mount and align one specimen
_MIN_NARROWING_FRACTION = 0.9  # of the most that any levels achieve, in the log of the width
_LEVEL_COUNT, _SAMPLE_COUNT, _SWEEP_COUNT = 20, 4_000, 2
_LEVEL_DIGITS = 3
# Each is a price of all tests' longest possible time, in the log of the interval's width.
_TIME_PRICES = (0, *np.geomspace(0.02, 2, 13))


@dataclass(frozen=True, eq=False)
class FatiguePlan(Result):
    """The result of `plan_fatigue`.

    Attributes
    ----------
    candidates : DataFrame
        One row for each test, the highest level first: the amplitude, the maximum, `stress_ratio`,
        `runout_cycles` at which to stop, `runout_probability` and `expected_hours`.
    cycles, frequency_hz : float
    interval_factor, expected_interval_factor : float
        The 90 % interval of the median strength at `cycles` is the estimate times or divided by
        these: now, and after the tests.
    selection : CurveSelection
    seed : int
    notes : tuple of str
    """

    candidates: pd.DataFrame
    cycles: float
    frequency_hz: float
    interval_factor: float
    expected_interval_factor: float
    selection: CurveSelection
    seed: int
    notes: tuple[str, ...]

    @property
    def expected_hours(self) -> float:
        """The machine time of all tests."""
        return float(self.candidates["expected_hours"].sum())

    def get_contents(self) -> dict[str, Any]:
        names = ["candidates", CYCLES, "frequency_hz", "expected_hours", "interval_factor"]
        names += ["expected_interval_factor", "notes", "seed"]
        return {name: getattr(self, name) for name in names} | self.selection.describe_fit()

    def to_sheet(self) -> pd.DataFrame:
        """Return a fatigue table of the planned tests, with empty `cycles` and `runout`."""
        selection, lab = self.selection, self.selection.predictor.lab
        level_column = (
            selection.maximum_column if selection.is_device else selection.amplitude_column
        )
        values: dict[str, object] = {LAB: lab} if lab not in (None, UNNAMED_LAB) else {}
        values |= {**selection.subject, STRESS_RATIO: selection.stress_ratio}
        levels = {level_column: self.candidates[level_column]}
        return pd.DataFrame(values | levels | {CYCLES: np.nan, RUNOUT: np.nan})


class _Outcomes(NamedTuple):
    """Simulated tests, for `count` specimens at each level.

    `covariance` is of the log strength, then two results (log life, run-out) for each specimen and
    level. `hours` and `runout_probability` have shape (levels,).
    """

    covariance: np.ndarray
    hours: np.ndarray
    runout_probability: np.ndarray

    def compute_log_narrowing(self, batches: np.ndarray) -> np.ndarray:
        """Return log(width before / width after) for level indices of shape (batches, tests)."""
        starts = 1 + 2 * (np.arange(batches.shape[1]) * len(self.hours) + batches)
        indices = np.hstack([starts, starts + 1])
        blocks = self.covariance[indices[:, :, None], indices[:, None, :]]
        blocks += 1e-9 * np.eye(indices.shape[1])  # a level may always or never run out
        cross = self.covariance[0, indices]
        explained = (cross * np.linalg.solve(blocks, cross[..., None])[..., 0]).sum(axis=1)
        return -np.log1p(-explained / self.covariance[0, 0]) / 2


def plan_fatigue(
    data: Tables = (),
    *,
    cycles: float = DEFAULT_CYCLES,
    count: int = 4,
    frequency_hz: float = DEFAULT_FREQUENCY_HZ,
    seed: int = 0,
    **selectors: Any,
) -> FatiguePlan:
    """Select the levels of the next fatigue tests, each of which stops at `cycles`.

    Of the sets of levels that narrow the median strength at `cycles` nearly as much as any does,
    this is the one with the fewest expected machine hours.

    Parameters
    ----------
    data : path, DataFrame or a sequence of them
        The user's tests so far.
    cycles : float
        The required life, at least 10,000.
    count : int
        The number of specimens, from 1 to 12.
    frequency_hz : float
        Of the test machine.
    seed : int
        Seed of the simulated outcomes.
    **selectors
        The arguments of `fatigue` that select a curve, such as `finish` and `stress_ratio`.

    Returns
    -------
    FatiguePlan

    Raises
    ------
    InputError
        If a table or an argument is invalid, or the tests do not determine the curve.
    """
    _validate_options(cycles, count, frequency_hz)
    selection = select_curve(data, **selectors)
    curve, stress_ratio = selection.curve, selection.stress_ratio
    levels = _list_levels(selection, cycles)
    outcomes = _simulate_outcomes(curve, stress_ratio, levels, count, cycles, frequency_hz, seed)
    batch = _select_batch(outcomes, count, count * (_SETUP_HOURS + cycles / frequency_hz / 3600))
    [log_narrowing], batch = outcomes.compute_log_narrowing(batch[None]), np.sort(batch)[::-1]
    candidates = pd.DataFrame(
        {
            selection.amplitude_column: levels[batch],
            selection.maximum_column: levels[batch] / selection.amplitude_fraction,
            STRESS_RATIO: stress_ratio,
            "runout_cycles": float(cycles),
            "runout_probability": outcomes.runout_probability[batch],
            "expected_hours": outcomes.hours[batch],
        }
    )
    interval = curve.predict_strength(cycles, stress_ratio).median.compute_interval()
    factor = float(interval.high[0] / interval.median[0])
    notes = (*iter_curve_notes(selection, np.array([cycles])),)
    expected_factor = float(factor ** np.exp(-log_narrowing))
    return FatiguePlan(
        candidates, cycles, frequency_hz, factor, expected_factor, selection, seed, notes
    )


def _validate_options(cycles: float, count: int, frequency_hz: float) -> None:
    for name, value, low, high in (
        (CYCLES, cycles, _MIN_LIFE_CYCLES, MAX_LIFE_CYCLES),
        ("count", count, 1, MAX_TEST_COUNT),
        ("frequency_hz", frequency_hz, 0.01, _MAX_FREQUENCY_HZ),
    ):
        if not low <= value <= high:
            problem = (
                f"{name} must be between {low:,g} and {high:,g} in a fatigue plan, got {value:,g}."
            )
            raise InputError(problem, field=name)


def _list_levels(selection: CurveSelection, cycles: float) -> np.ndarray:
    """Return amplitudes from the lower bound at `cycles` to the strength at a short life."""
    strength = selection.curve.predict_strength([cycles, _MIN_LIFE_CYCLES], selection.stress_ratio)
    low, median, high = strength.specimen.compute_interval()
    # A device's machine is set by its maximum load, so that is the value to round.
    fraction = selection.amplitude_fraction if selection.is_device else 1
    levels = np.geomspace(low[0], max(median[1], high[0]), _LEVEL_COUNT) / fraction
    return fraction * np.unique([float(f"{level:.{_LEVEL_DIGITS}g}") for level in levels])


def _simulate_outcomes(
    curve: FatigueCurve,
    stress_ratio: float,
    levels: np.ndarray,
    count: int,
    cycles: float,
    frequency_hz: float,
    seed: int,
) -> _Outcomes:
    random = np.random.default_rng(seed)
    parameters = curve.sample_parameters(stress_ratio, _SAMPLE_COUNT, random)
    lives = sample_lives(parameters, np.tile(levels, count), random).clip(max=cycles)
    results = np.dstack([np.log(lives), lives == cycles]).reshape(_SAMPLE_COUNT, -1)
    covariance = np.cov(np.c_[evaluate_curve(parameters, cycles).log_strength, results].T)
    lives = lives.reshape(-1, len(levels))
    hours = _SETUP_HOURS + lives.mean(axis=0) / frequency_hz / 3600
    return _Outcomes(covariance, hours, (lives == cycles).mean(axis=0))


def _select_batch(outcomes: _Outcomes, count: int, max_hours: float) -> np.ndarray:
    """Return the level indices of the tests, by coordinate exchange at each of _TIME_PRICES."""
    level_indices, batches = np.arange(len(outcomes.hours)), []
    batch = np.linspace(0, level_indices[-1] / 2, count).astype(int)
    for price in _TIME_PRICES:
        for position in [*range(count)] * _SWEEP_COUNT:
            trials = np.tile(batch, (len(level_indices), 1))
            trials[:, position] = level_indices
            costs = price * outcomes.hours[trials].sum(axis=1) / max_hours
            batch = trials[np.argmax(outcomes.compute_log_narrowing(trials) - costs)]
            batches.append(batch)
    visited = np.array(batches)
    narrowing = outcomes.compute_log_narrowing(visited)
    adequate = visited[narrowing >= _MIN_NARROWING_FRACTION * narrowing.max()]
    return adequate[outcomes.hours[adequate].sum(axis=1).argmin()]
