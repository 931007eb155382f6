"""The search space: settings that are within the limits, on the machine's steps, and printable."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    COLUMNS,
    DENSITY,
    ENERGY,
    HATCH,
    LAYER,
    PORE,
    POWER,
    PROCESS,
    SETTINGS,
    SPEED,
    SURFACE,
    InputError,
    OutOfReach,
    compute_energy_density_j_mm3,
)
from gyropt.models import compute_ranges, is_within_ranges
from gyropt.optimization.objective import CandidateEvaluation
from gyropt.optimization.problem import DesignProblem
from gyropt.physics import CHECKS, MELT_CHECKS, MIN_THROAT_MM
from gyropt.unit_cell import LatticeType

SETTING_STEPS = {POWER: 5, SPEED: 5, HATCH: 0.005, LAYER: 0.01, DENSITY: 0.1, CELL: 0.05}
"""The increment of each setting that a machine's operator would enter."""

_SAMPLED_SETTINGS = [*PROCESS, CELL]  # the density is solved for
_MAX_CELL_SIZE_COUNT = 120
_OVERSAMPLING = 12  # samples for each requested row, since the melt checks reject many
# Sampling this fraction of a range past each end puts some samples on the ends, where the extreme
# responses are.
_RANGE_OVERSHOOT = 0.1
_MAX_LAB_SAMPLE_FRACTION = 1 / 4  # of the samples, which copy the settings of the lab's tests
_MIN_OPEN_RANGE_RATIO = 1.5  # of the ends of a range of which the user gave only one end


class GeometryViolations(NamedTuple):
    """Masks of the lattices that violate a wall, pore or throat limit, by the density's error."""

    is_too_light: np.ndarray
    is_too_dense: np.ndarray

    @property
    def is_satisfied(self) -> np.ndarray:
        return ~(self.is_too_light | self.is_too_dense)


class SearchSpace:
    """The allowed settings of one lattice type.

    A limit that reaches past the tested range is clipped to it, unless `extrapolate` is set.

    Attributes
    ----------
    ranges
        The minimum and maximum of each setting.
    values
        The allowed values of each setting, in ascending order.

    Raises
    ------
    InputError
        If a setting has neither limits nor a tested range.
    OutOfReach
        If the lattice type does not exist at any allowed density.
    """

    def __init__(
        self, problem: DesignProblem, lattice_type: LatticeType, *, extrapolate: bool = False
    ) -> None:
        self.problem, self.lattice_type = problem, lattice_type
        self.predictor, self.limits = problem.predictor, problem.limits
        self._tested_ranges = self._compute_tested_ranges()
        self.ranges = {name: self._compute_range(name, extrapolate) for name in SETTINGS}
        self.values = {
            name: _list_multiples(*self.ranges[name], SETTING_STEPS[name]) for name in SETTINGS
        }
        # A check whose settings the user has all fixed is reported, but rejects no row.
        self._enforced_checks = [
            name for name, check in CHECKS.items() if not self.limits.is_fixed(check.settings)
        ]
        self._enforced_melt_checks = np.array(
            [name for name in self._enforced_checks if name in MELT_CHECKS], str
        )
        self._requires_tested_energy = True  # `sample_rows` clears it if no sample complies

    def build_rows(self, settings: dict[str, np.ndarray]) -> pd.DataFrame:
        """Return the model's input table. Settings that are not given are NaN."""
        labels = self.predictor.context_values | {
            SURFACE: self.lattice_type.surface.name,
            ARCHITECTURE: self.lattice_type.architecture,
        }
        row_count = len(next(iter(settings.values())))
        label_columns = {
            name: pd.Series([label] * row_count, dtype=object)
            for name, label in labels.items()
            if label
        }
        return pd.DataFrame(label_columns | dict.fromkeys(SETTINGS, np.nan) | settings)

    def contains_rows(self, rows: pd.DataFrame) -> bool:
        return bool(is_within_ranges(rows, self.ranges).all())

    def evaluate_rows(
        self, rows: pd.DataFrame, *, with_intervals: bool = True
    ) -> CandidateEvaluation:
        return CandidateEvaluation(
            self.problem, self.lattice_type, rows, with_intervals=with_intervals
        )

    def sample_rows(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return up to `count` distinct printable rows without a density, the lab's own first.

        Raises `OutOfReach` if every sample fails an enforced melt check.
        """
        fractions = {
            name: rng.uniform(-_RANGE_OVERSHOOT, 1 + _RANGE_OVERSHOOT, count * _OVERSAMPLING)
            for name in _SAMPLED_SETTINGS
        }
        samples = self._snap_samples(
            lambda name: np.interp(fractions[name], [0, 1], self._get_log_range(name))
        )
        self._insert_lab_settings(samples, int(count * _MAX_LAB_SAMPLE_FRACTION))
        rows = self.build_rows(samples)
        failure_mask = self._find_melt_failures(rows)
        is_printable = ~failure_mask.any(axis=1)
        if not is_printable.any():
            always_fails = failure_mask.all(axis=0)
            check_mask = always_fails if always_fails.any() else failure_mask.any(axis=0)
            fixes = " ".join(
                f"For {name}, {CHECKS[name].fix}."
                for name in self._enforced_melt_checks[check_mask]
            )
            raise OutOfReach(
                "Every process within these limits fails a printability check.",
                f"{fixes} Or fix all four process settings, and they are taken as they are.",
            )
        # Leave the tested energy densities only if the limits force it.
        is_preferred = is_printable & self._has_tested_energy(rows)
        self._requires_tested_energy = bool(is_preferred.any())
        return _select_distinct(rows, is_preferred if is_preferred.any() else is_printable)[:count]

    def sample_neighbors(
        self, rows: pd.DataFrame, step_fraction: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Return the printable ones of a random neighbour for each of `rows`.

        Each log setting takes a normal step whose scale is `step_fraction` of its range.
        """

        def sample_log_values(name: str) -> np.ndarray:
            scale = step_fraction * np.ptp(self._get_log_range(name))
            return rng.normal(np.log(rows[name].to_numpy()), scale)

        neighbors = self.build_rows(self._snap_samples(sample_log_values))
        is_allowed = ~self._find_melt_failures(neighbors).any(axis=1)
        if self._requires_tested_energy:
            is_allowed &= self._has_tested_energy(neighbors)
        return _select_distinct(neighbors, is_allowed)

    def expand_densities(self, rows: pd.DataFrame, max_count: int | None = None) -> pd.DataFrame:
        """Return each row at each allowed density, or at `max_count` evenly spaced ones."""
        densities_pct = self.values[DENSITY]
        indices = np.linspace(0, len(densities_pct) - 1, max_count or len(densities_pct))
        densities_pct = densities_pct[np.unique(indices.round()).astype(int)]
        repeated = rows.iloc[np.repeat(np.arange(len(rows)), len(densities_pct))]
        return repeated.assign(**{DENSITY: np.tile(densities_pct, len(rows))})

    def check_geometry(self, evaluation: CandidateEvaluation) -> GeometryViolations:
        """Return which evaluated rows violate the wall, pore and throat limits."""
        return self._find_geometry_violations(evaluation.screened_density_pct, evaluation.cell_mm)

    def _find_geometry_violations(
        self, density_pct: np.ndarray, cell_mm: np.ndarray
    ) -> GeometryViolations:
        """Check the lightest and the densest region of each lattice. The arguments broadcast."""
        lattice_type, (min_pore_mm, max_pore_mm) = self.lattice_type, self.limits.get_bounds(PORE)
        min_pct, max_pct = (ratio * density_pct for ratio in self._get_density_ratios())
        is_too_light = lattice_type.compute_pore_mm(min_pct, cell_mm) > max_pore_mm
        is_too_dense = lattice_type.compute_pore_mm(max_pct, cell_mm) < min_pore_mm
        if "thin-wall" in self._enforced_checks:
            wall_mm = lattice_type.compute_min_wall_mm(min_pct, cell_mm)
            is_too_light |= wall_mm < self.limits.min_wall_mm
        if "trapped-powder" in self._enforced_checks:
            is_too_dense |= lattice_type.compute_throat_mm(max_pct, cell_mm) < MIN_THROAT_MM
        return GeometryViolations(is_too_light, is_too_dense)

    @cached_property
    def _feasible_cells_mm(self) -> np.ndarray:
        """The cell sizes that meet the wall, pore and throat limits at some density."""
        cells_mm = self.values[CELL]
        if len(cells_mm) > _MAX_CELL_SIZE_COUNT:
            spaced_mm = np.geomspace(cells_mm[0], cells_mm[-1], _MAX_CELL_SIZE_COUNT)
            cells_mm = np.unique(_snap_to_nearest(cells_mm, spaced_mm))
        # Where coupons have been weighed, the limits apply to the printed density, which can lie
        # outside the range of the drawn one.
        is_printed = self.predictor.has_printed_density
        density_pct = _list_multiples(1, 100, 0.1) if is_printed else self.values[DENSITY]
        is_satisfied = self._find_geometry_violations(density_pct, cells_mm[:, None]).is_satisfied
        if not is_satisfied.any():
            self._raise_geometry_error(density_pct, cells_mm[:, None])
        return cells_mm[is_satisfied.any(axis=1)]

    def _raise_geometry_error(self, density_pct: np.ndarray, cell_mm: np.ndarray) -> NoReturn:
        """Raise `OutOfReach` with the reason why none of these lattices meets the limits."""
        lattice_type, min_wall_mm = self.lattice_type, self.limits.min_wall_mm
        wall_mm = lattice_type.compute_min_wall_mm(density_pct, cell_mm)
        if wall_mm.max() < min_wall_mm:
            raise OutOfReach(
                f"Every lattice within these limits fails the thin-wall check: the thickest wall "
                f"is {wall_mm.max():.2f} mm, under the minimum of {min_wall_mm:g} mm."
            )
        throat_mm = lattice_type.compute_throat_mm(density_pct, cell_mm)
        is_printable = (throat_mm >= MIN_THROAT_MM) & (wall_mm >= min_wall_mm)
        if PORE not in self.limits.ranges or not is_printable.any():
            raise OutOfReach(
                "Every lattice within these limits fails the thin-wall or the trapped-powder check."
            )
        pore_mm = lattice_type.compute_pore_mm(density_pct, cell_mm)[is_printable]
        raise OutOfReach(
            f"Printable pores run from {pore_mm.min():.2f} to {pore_mm.max():.2f} mm within these "
            "limits."
        )

    def _insert_lab_settings(self, samples: dict[str, np.ndarray], max_count: int) -> None:
        """Overwrite up to `max_count` leading samples with the lab's latest processes.

        Each process appears once with its tested cell size, and again with sampled ones.
        """
        tests = self.predictor.lab_tests
        tested = {name: tests[name].fillna(0).to_numpy(float) for name in _SAMPLED_SETTINGS}
        is_allowed = is_within_ranges(tested, {name: self.ranges[name] for name in PROCESS})
        distinct = list(dict.fromkeys(map(tuple, np.transpose(list(tested.values()))[is_allowed])))
        if not (latest := distinct[-max_count // 2 :]):
            return
        settings = dict(zip(_SAMPLED_SETTINGS, np.transpose(latest), strict=True))
        repeat_count = max(2, max_count // 4 // len(latest))
        for name in PROCESS:
            samples[name][: repeat_count * len(latest)] = np.tile(settings[name], repeat_count)
        indices = np.flatnonzero(is_within_ranges(settings, {CELL: self.ranges[CELL]}))
        samples[CELL][indices] = settings[CELL][indices]

    def _find_melt_failures(self, rows: pd.DataFrame) -> np.ndarray:
        """Return a mask of shape (rows, enforced melt checks)."""
        return self.predictor.compute_margins(rows)[self._enforced_melt_checks].to_numpy() < 0

    def _has_tested_energy(self, rows: pd.DataFrame) -> np.ndarray:
        energy_j_mm3 = compute_energy_density_j_mm3(rows)
        return is_within_ranges({ENERGY: energy_j_mm3}, {ENERGY: self._tested_ranges[ENERGY]})

    def _compute_tested_ranges(self) -> dict[str, tuple[float, float]]:
        """Return the tested ranges: of the process in this alloy, and of the geometry in any."""
        tests, architecture = self.predictor.tests, self.lattice_type.architecture
        alloy_tests = self.predictor.get_alloy_tests(self.lattice_type.alloy.name)
        matching_tests = alloy_tests[alloy_tests[ARCHITECTURE] == architecture]
        ranges = compute_ranges(matching_tests if len(matching_tests) else alloy_tests)
        if len(alloy_tests) < len(tests) or matching_tests.empty:
            architecture_ranges = compute_ranges(tests[tests[ARCHITECTURE] == architecture])
            ranges |= {name: architecture_ranges[name] for name in (DENSITY, CELL)}
        return ranges

    def _compute_range(self, name: str, extrapolate: bool) -> tuple[float, float]:
        lattice_type, part = self.lattice_type, self.problem.part
        tested_min, tested_max = self._tested_ranges[name]
        low, high = self.limits.get_range(name)
        if np.isnan(tested_min) and None in (low, high):
            subject = lattice_type.alloy if name in PROCESS else f"a {lattice_type.architecture}"
            raise InputError(
                f"No test of {subject} gives a {COLUMNS[name].label}, so it has no tested range.",
                "Give a value, or both ends of a range.",
                PROCESS if name in PROCESS else name,
            )
        if name == CELL and part and high is None:
            tested_max = min(tested_max, part.max_cell_mm)
            tested_min = min(tested_min, tested_max)
        if low is None:
            low = tested_min if high is None else min(tested_min, high / _MIN_OPEN_RANGE_RATIO)
        if high is None:
            high = tested_max if low <= tested_max else low * _MIN_OPEN_RANGE_RATIO
        # A plan without a target is to learn about the whole requested range of densities.
        extrapolate |= name == DENSITY and not self.problem.constraints
        if low <= tested_max and tested_min <= high and not extrapolate:
            low, high = max(low, tested_min), min(high, tested_max)
        if name != DENSITY or (low == high and part is None):
            return low, high
        min_ratio, max_ratio = self._get_density_ratios()
        min_pct, max_pct = lattice_type.density_limits_pct
        low, high = max(low, min_pct / min_ratio), min(high, max_pct / max_ratio)
        if low > high:
            raise OutOfReach(
                f"A {lattice_type} exists only from {min_pct:g} to {max_pct:g} % density."
            )
        return low, high

    def _get_density_ratios(self) -> tuple[float, float]:
        """Return the minimum and maximum local density, over the mean."""
        part = self.problem.part
        return part.get_density_ratios(self.lattice_type) if part else (1, 1)

    def _get_choices(self, name: str) -> np.ndarray:
        return self._feasible_cells_mm if name == CELL else self.values[name]

    def _get_log_range(self, name: str) -> np.ndarray:
        return np.log(self._get_choices(name)[[0, -1]])

    def _snap_samples(
        self, sample_log_values: Callable[[str], np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Return the allowed values nearest to the samples of each setting but the density."""
        return {
            name: _snap_to_nearest(self._get_choices(name), np.exp(sample_log_values(name)))
            for name in _SAMPLED_SETTINGS
        }


def _list_multiples(low: float, high: float, step: float) -> np.ndarray:
    """Return the multiples of `step` from `low` to `high`, or the two ends if there is none."""
    factors = np.arange(np.ceil(round(low / step, 6)), np.floor(round(high / step, 6)) + 1)
    return np.round(factors * step, 6) if len(factors) else np.unique([low, high])


def _select_distinct(rows: pd.DataFrame, mask: np.ndarray) -> pd.DataFrame:
    """Return the first occurrence of each combination of sampled settings within `mask`."""
    indices = np.flatnonzero(mask)
    settings = np.array([rows[name].to_numpy()[indices] for name in _SAMPLED_SETTINGS])
    order = np.lexsort(settings)
    is_first = np.diff(settings[:, order], prepend=np.nan).any(axis=0)
    return rows.iloc[indices[np.sort(order[is_first])]]


def _snap_to_nearest(choices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the element of the ascending `choices` that is nearest to each value."""
    return choices[np.searchsorted((choices[1:] + choices[:-1]) / 2, values)]
