"""The fatigue load of a part: the lowest at which its frame or its core reaches its S-N curve."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri

from gyropt.core import (
    ARCHITECTURE,
    AS_BUILT,
    COMPRESSION,
    CONDITION,
    CUSTOM,
    DEFAULT_CYCLES,
    DENSITY,
    DEVICE,
    FATIGUE_LOAD,
    FATIGUE_TORQUE,
    INTERVAL_COVERAGE,
    LAB,
    LATTICE_MODULUS,
    LOAD_MODE,
    SHEAR,
    SURFACE,
    TORSION,
    YIELD,
    InputError,
    Interval,
    Range,
    compute_amplitude_fraction,
    format_names,
    format_position,
    parse_finish,
    parse_load_mode,
)
from gyropt.models import (
    FatigueLattice,
    FatigueMaterial,
    FatiguePredictor,
    LogNormal,
    Predictor,
    learn_fatigue,
)
from gyropt.optimization.surrogate import Surrogate
from gyropt.optimization.target import Target
from gyropt.simulation import CORE, FRAME, SOLID_RADIUS_MM, BoundaryConditions, CriticalStress
from gyropt.unit_cell import LatticeType

DEFAULT_STRESS_RATIOS = {COMPRESSION: 10.0, SHEAR: 10.0, TORSION: -1.0, CUSTOM: 0.1}
# Assumptions, as no tested device checks them: how far a device can be from its simulation, and
# how much of a simulated change from the tested lattice is uncertain.
DEVICE_LOG_SD, CHANGE_UNCERTAINTY = 0.4, 0.5
DENSEST_TESTED_PCT = 65  # stands for the lattice of device tests that state no density
_Z_95 = float(ndtri((1 + INTERVAL_COVERAGE) / 2))
_BISECTION_STEPS, _BRACKET_SDS = 24, 6


class LatticeRows(NamedTuple):
    """Lattices of one type with their predicted properties. Arrays have shape (rows,)."""

    lattice_type: LatticeType
    density_pct: np.ndarray
    modulus_mpa: Interval[np.ndarray]
    yield_mpa: Interval[np.ndarray]

    @classmethod
    def from_settings(cls, predictor: Predictor, rows: pd.DataFrame) -> Self:
        intervals = predictor.predict(rows).compute_intervals()
        lattice_type = predictor.get_lattice_type(rows.iloc[0])
        density_pct = rows[DENSITY].to_numpy(float)
        return cls(lattice_type, density_pct, intervals[LATTICE_MODULUS], intervals[YIELD])


class FatigueLoad(NamedTuple):
    """The lowest of independent loads, each a `LogNormal` over the same rows, by region."""

    regions: Mapping[str, LogNormal]

    def compute_quantile(self, probability: float) -> np.ndarray:
        means = np.log([load.median for load in self.regions.values()])
        sds = np.array([load.log_sd for load in self.regions.values()])
        low = (means - _BRACKET_SDS * sds).min(axis=0)
        high = (means + ndtri(probability) * sds).min(axis=0)
        for _ in range(_BISECTION_STEPS):
            middle = (low + high) / 2
            is_under = log_ndtr((means - middle) / sds).sum(axis=0) > math.log1p(-probability)
            low, high = np.where(is_under, middle, low), np.where(is_under, high, middle)
        return np.exp(high)


@dataclass(frozen=True, eq=False)
class PartFatigue:
    """The fatigue requirement of a design, with the lab's curves.

    Attributes
    ----------
    cases
        The load cases that are cycled, each with its stress ratio.
    finish
        That of the frame. A lattice is always as built.
    device_tests
        The lab's fatigue tests of this part, which calibrate the cases of their load modes.
    ranges
        The limits of the design, which stand for settings that those tests leave out.
    """

    predictor: Predictor
    fatigue_predictor: FatiguePredictor
    cases: Mapping[BoundaryConditions, float]
    cycles: float
    finish: str
    device_tests: pd.DataFrame
    ranges: Mapping[str, Range]
    _device_loads: dict[tuple[str, float], LogNormal] = field(default_factory=dict, init=False)

    @classmethod
    def from_target(
        cls,
        target: Target,
        ranges: Mapping[str, Range],
        cases: Sequence[BoundaryConditions],
        predictor: Predictor,
        fatigue_predictor: FatiguePredictor | None,
        finish: str | None,
        device: str | None,
    ) -> Self:
        """Return the requirement of `target`, for a part that is rated in `cases`."""
        ratios = {
            case: DEFAULT_STRESS_RATIOS[case.mode]
            if target.stress_ratio is None
            else target.stress_ratio
            for case in _select_cycled_cases(target, cases)
        }
        for case in ratios:
            if not get_nominal_load(case):
                raise InputError(
                    f"{case.name} has no net force that a fatigue load could scale.",
                    "Add a force to it.",
                    ("fatigue_load_kn", "load"),
                )
        fatigue_predictor = fatigue_predictor or learn_fatigue()
        tests = _select_device_tests(fatigue_predictor.devices, device)
        fatigue_predictor = replace(fatigue_predictor, fit_static_predictor=lambda: predictor)
        finish = parse_finish(finish or AS_BUILT)
        return cls(
            predictor,
            fatigue_predictor,
            ratios,
            target.cycles or DEFAULT_CYCLES,
            finish,
            tests,
            ranges,
        )

    def predict_loads(
        self, surrogate: Surrogate, lattices: LatticeRows
    ) -> dict[BoundaryConditions, FatigueLoad]:
        """Return the peak load of each case that a new part endures, in kN or N·m."""
        loads = {case: self.predict_regions(case, surrogate, lattices) for case in self.cases}
        for case, load in loads.items():
            if len(self._get_tests(case)):
                loads[case] = FatigueLoad(
                    {DEVICE: self._calibrate(case, surrogate, load, lattices.lattice_type)}
                )
        return loads

    def predict_quantiles(
        self, surrogate: Surrogate, rows: pd.DataFrame
    ) -> Callable[[float], dict[str, np.ndarray]]:
        """Return the quantile function of each fatigue response, that of its worst load case."""
        loads = self.predict_loads(surrogate, LatticeRows.from_settings(self.predictor, rows))

        def compute_quantiles(probability: float) -> dict[str, np.ndarray]:
            values: dict[str, np.ndarray] = {}
            for case, load in loads.items():
                name = get_response_name(case)
                values[name] = np.minimum(
                    load.compute_quantile(probability), values.get(name, np.inf)
                )
            return values

        return compute_quantiles

    def predict_regions(
        self, case: BoundaryConditions, surrogate: Surrogate, lattices: LatticeRows
    ) -> FatigueLoad:
        """Return the load at which each region fails, with no calibration by device tests."""
        low_mpa, modulus_mpa, high_mpa = lattices.modulus_mpa
        modulus_log_sd = np.nan_to_num(np.log(high_mpa / low_mpa)) / (2 * _Z_95)
        loads = {}
        for (curve_case, region), curve in surrogate.stress_curves.items():
            if curve_case is case:
                strength = self.predict_max_stress_mpa(case, region, lattices)
                stress_mpa, elasticity = curve.evaluate(modulus_mpa)
                variance = (elasticity * modulus_log_sd) ** 2 + (curve.error / _Z_95) ** 2
                loads[region] = LogNormal(
                    get_nominal_load(case) * strength.median / stress_mpa,
                    np.sqrt(strength.log_sd**2 + variance),
                )
        return FatigueLoad(loads)

    def predict_max_stress_mpa(
        self, case: BoundaryConditions, region: str, lattices: LatticeRows
    ) -> LogNormal:
        """Return the peak stress that one specimen of the solid, or of `lattices`, endures."""
        material = FatigueMaterial(self.predictor.alloy, self.finish, self._condition)
        if region == CORE:
            (lattice_type, density_pct, _, yield_mpa), finish = lattices, AS_BUILT
            lattice = FatigueLattice(
                lattice_type.architecture, density_pct, yield_mpa, lattice_type.surface.name
            )
            material = replace(material, finish=finish, lattice=lattice)
        ratio = self.cases[case]
        median, sd = self.fatigue_predictor.predict_strength(material, ratio, self.cycles).specimen
        return LogNormal(median / _compute_peak_fraction(ratio), sd)

    def describe_cases(
        self,
        surrogate: Surrogate,
        row: pd.DataFrame,
        stresses: Mapping[BoundaryConditions, CriticalStress],
    ) -> list[dict[str, Any]]:
        """Return, for one row, each case's load and the region that governs, and where."""
        lattices, records = LatticeRows.from_settings(self.predictor, row), []
        for case, load in self.predict_loads(surrogate, lattices).items():
            regions = self.predict_regions(case, surrogate, lattices).regions
            governing = min(regions, key=lambda region: regions[region].median[0])
            interval = Interval.from_quantiles(load.compute_quantile(0.5), load.compute_quantile)
            stress = stresses.get(case)
            records.append(
                {
                    "load": case.name,
                    "cycles": self.cycles,
                    "stress_ratio": self.cases[case],
                    **interval.map(np.ndarray.item).to_columns(get_response_name(case)),
                    "governing_region": governing,
                    "position_mm": stress and stress.regions[governing].peak.position_mm,
                    "region_loads": {name: float(x.median[0]) for name, x in regions.items()},
                    "region_max_stress_mpa": {
                        region: self.predict_max_stress_mpa(case, region, lattices).median.item()
                        for region in regions
                    },
                    "device_tests": len(self._get_tests(case)),
                }
            )
        return records

    def find_critical_case(
        self, records: list[dict[str, Any]], target: Target
    ) -> tuple[BoundaryConditions, float, dict[str, float]]:
        """Return the case of `describe_cases` with the least margin, for a figure.

        With it come the required multiple of its nominal load, and each region's median strength.
        """
        options = []
        for case, record in zip(self.cases, records, strict=True):
            required = getattr(target, name := get_response_name(case))
            strengths_mpa = record["region_max_stress_mpa"]
            options.append(
                (record[name] / required, case, required / get_nominal_load(case), strengths_mpa)
            )
        return min(options, key=itemgetter(0))[1:]

    def build_notes(self, records: list[dict[str, Any]]) -> list[str]:
        """Return the notes on the `describe_cases` of the first candidate."""
        notes = list(self.fatigue_predictor.notes)
        for record in records:
            position = format_position(record["position_mm"])
            count = record["device_tests"]
            notes.append(
                f"In fatigue under {record['load']}, to {self.cycles:,.0f} cycles at a stress "
                f"ratio of {record['stress_ratio']:g}, the {record['governing_region']} governs, "
                f"at {position}."
                + f" {count} device tests calibrate that load, as tests of this part."
                * bool(count)
            )
        calibrated = [self._get_tests(case) for case in self.cases]
        if any(tests[DENSITY].isna().any() for tests in calibrated):
            notes.append(
                f"Device tests that state no density count as {self._assumed_density_pct:g} %, the "
                "densest lattice allowed, which is the cautious choice."
            )
        if len(self.device_tests) > sum(map(len, calibrated)):
            notes.append("Device tests in another load mode are not used.")
        lattice_tests = self.fatigue_predictor.select_coupons(
            self.predictor.alloy.name, is_lattice=True
        )
        if lattice_tests.empty:
            notes.append("The lattice's fatigue strength rests on no test of a lattice.")
        if any(FRAME in record["region_loads"] for record in records):
            notes.append(
                f"The frame is {self.finish}, and its stress is averaged within "
                f"{SOLID_RADIUS_MM:g} mm."
            )
        return [
            *notes,
            "A part's fatigue load has been checked against no physical test. It ranks designs and "
            "plans tests, and qualifies nothing.",
        ]

    @cached_property
    def _condition(self) -> str | None:
        return self.predictor.context_values.get(CONDITION)

    @property
    def _assumed_density_pct(self) -> float:
        return self.ranges.get(DENSITY, (None, None))[1] or DENSEST_TESTED_PCT

    def _get_tests(self, case: BoundaryConditions) -> pd.DataFrame:
        """Return the device tests of `case`. A table of loads has no torques."""
        tests = self.device_tests
        return tests[(tests[LOAD_MODE] == case.mode) & (case.mode != TORSION)]

    def _calibrate(
        self,
        case: BoundaryConditions,
        surrogate: Surrogate,
        load: FatigueLoad,
        lattice_type: LatticeType,
    ) -> LogNormal:
        """Return the tested design's fitted load, moved by the simulated change of the lattice."""
        tests, ratio = self._get_tests(case), self.cases[case]
        tested = self.predict_regions(
            case, surrogate, self._get_tested_lattice(tests, lattice_type)
        )
        simulated_kn = float(f"{tested.compute_quantile(0.5)[0]:.3g}")
        if (key := (case.name, simulated_kn)) not in self._device_loads:
            fraction = _compute_peak_fraction(ratio)
            median, sd = self.fatigue_predictor.update_device_strength(
                tests,
                LogNormal(np.array(fraction * simulated_kn), np.array(DEVICE_LOG_SD)),
                ratio,
                self.cycles,
            )
            self._device_loads[key] = LogNormal(median / fraction, sd)
        median, sd = self._device_loads[key]
        change = load.compute_quantile(0.5) / simulated_kn
        return LogNormal(median * change, np.hypot(sd, CHANGE_UNCERTAINTY * np.log(change)))

    def _get_tested_lattice(self, tests: pd.DataFrame, default: LatticeType) -> LatticeRows:
        """Return the densest lattice among `tests`, which gives the most cautious correction."""
        rows = tests.fillna({DENSITY: self._assumed_density_pct}).nlargest(1, DENSITY)
        fixed = {name: low for name, (low, high) in self.ranges.items() if low == high}
        rows = rows.fillna(
            fixed | {ARCHITECTURE: default.architecture, SURFACE: default.surface.name}
        ).assign(**{LAB: self.predictor.lab})
        return LatticeRows.from_settings(self.predictor, self.predictor.fill_defaults(rows))


def _select_cycled_cases(
    target: Target, cases: Sequence[BoundaryConditions]
) -> list[BoundaryConditions]:
    """Return the named load cases, or else compression, for a force; and torsion for a torque."""
    modes = {TORSION} if target.fatigue_torque_nm else set()
    if target.fatigue_load_kn:
        modes |= set(map(parse_load_mode, target.loads)) - {TORSION} or {COMPRESSION}
    return [case for case in cases if case.mode in modes]


def get_response_name(case: BoundaryConditions) -> str:
    return FATIGUE_TORQUE if case.mode == TORSION else FATIGUE_LOAD


def get_nominal_load(case: BoundaryConditions) -> float:
    """Return the nominal load in kN or N·m. A file's is the sum of its forces' magnitudes."""
    if case.mode != CUSTOM:
        return 1
    return round(sum(float(np.linalg.norm(load.resultant[:3])) for load in case.loads), 3) / 1000


def _compute_peak_fraction(stress_ratio: float) -> float:
    """Return the amplitude over the largest magnitude in the cycle."""
    return float(
        compute_amplitude_fraction(1 / stress_ratio if stress_ratio < -1 else stress_ratio)
    )


def _select_device_tests(tests: pd.DataFrame, device: str | None) -> pd.DataFrame:
    names = list(tests[DEVICE].dropna().unique())
    if device is None and tests[DEVICE].nunique(dropna=False) <= 1:
        return tests
    if device not in names:
        raise InputError(
            f"The fatigue tests are of the devices {format_names(names) or '(none)'}"
            + (f", and not of {device!r}." if device else "."),
            "Name the one that is this part.",
            DEVICE,
        )
    return tests[tests[DEVICE] == device]
