"""The fatigue model bound to one lab's tests."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gyropt.core import (
    ARCHITECTURE,
    AS_BUILT,
    CONDITION,
    CYCLES,
    DENSITY,
    DEVICE,
    FINISH,
    GYROID,
    LAB,
    LOAD_MODE,
    MACHINED,
    MATERIAL,
    MAX_LOAD,
    MIN_SOLID_DENSITY_PCT,
    RUNOUT,
    STRESS_AMPLITUDE,
    STRESS_RATIO,
    SURFACE,
    TI64,
    YIELD,
    Alloy,
    InputError,
    Interval,
    compute_amplitude_fraction,
)
from gyropt.models.fatigue.curve import FatigueCurve, FatigueStrength
from gyropt.models.fatigue.extensions import (
    extend_to_alloy,
    extend_to_compression,
    extend_to_device,
    extend_to_lattice,
)
from gyropt.models.fatigue.likelihood import FatigueObservations, evaluate_curve
from gyropt.models.fatigue.posterior import EffectDesign, EffectPosterior, fit_posterior
from gyropt.models.fatigue.prior import FatigueSeries, load_fatigue_prior
from gyropt.models.log_normal import LogNormal
from gyropt.models.predictor import Predictor

_MAX_SERIES_COUNT = 50  # the fit's time grows with the cube of this

type _Fit = tuple[EffectPosterior, pd.DataFrame, np.ndarray]
"""A posterior, its tests and their residuals."""


@dataclass(frozen=True, eq=False)
class FatigueLattice:
    """A lattice at one density, or at an array of them.

    Attributes
    ----------
    architecture : str
    density_pct : float or ndarray, shape (densities,)
        As drawn.
    static_strength_mpa : Interval
        The lab's predicted yield strength at each density.
    surface : str
    """

    architecture: str
    density_pct: ArrayLike
    static_strength_mpa: Interval
    surface: str = GYROID.name


@dataclass(frozen=True, eq=False)
class FatigueMaterial:
    """Solid metal, or else `lattice`. `finish` and `condition` are spelt as in the lab's tests."""

    alloy: Alloy = TI64
    finish: str = AS_BUILT
    condition: str | None = None
    lattice: FatigueLattice | None = None


@dataclass(frozen=True, eq=False)
class FatiguePredictor:
    """One lab's fatigue tests, and the curves that follow from them. `learn_fatigue` makes one.

    The solid coupons of an alloy are fitted together, on first use. So are its lattice coupons, and
    the devices of one design and load mode. None of these groups informs another.

    Attributes
    ----------
    lab : str or None
        None for a lab with no tests.
    coupons, devices : DataFrame
        The lab's rows of `FatigueTable`. Each has a finish, and each lattice has its type.
    fit_static_predictor : callable
        Returns the model of the lab's compression tests, which only a lattice needs.
    notes : tuple of str
        How the tables were interpreted.
    """

    lab: str | None
    coupons: pd.DataFrame
    devices: pd.DataFrame
    fit_static_predictor: Callable[[], Predictor]
    notes: tuple[str, ...] = ()
    _fits: dict[Hashable, _Fit] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def static_predictor(self) -> Predictor:
        return self.fit_static_predictor()

    def predict_strength(
        self, material: FatigueMaterial, stress_ratio: ArrayLike, cycles: ArrayLike
    ) -> FatigueStrength:
        """Return the stress amplitude in MPa that `material` endures for `cycles`.

        The arguments and a lattice's densities broadcast to the result's shape, (rows,). A
        lattice's stress is the force over its whole cross-section.

        Raises
        ------
        InputError
            If the alloy is not Ti-6Al-4V and the lab has no failure of such a material.
        """
        return self.fit_curve(material).predict_strength(cycles, stress_ratio)

    def select_coupons(self, alloy_name: str, *, is_lattice: bool) -> pd.DataFrame:
        """Return the lab's lattice coupons of one alloy, or its solid ones."""
        is_solid = self.coupons[DENSITY] >= MIN_SOLID_DENSITY_PCT
        return self.coupons[(self.coupons[MATERIAL] == alloy_name) & (is_solid != is_lattice)]

    def predict_static_strength(self, lattices: pd.DataFrame) -> Interval[np.ndarray]:
        """Return the lab's yield strength in MPa for each row of lattice types and settings."""
        predictor = self.static_predictor
        rows = predictor.fill_defaults(lattices.assign(**{LAB: predictor.lab}))
        return predictor.predict(rows).compute_intervals()[YIELD]

    def fit_curve(self, material: FatigueMaterial) -> FatigueCurve:
        """Return the S-N curve of `material`. See `predict_strength`."""
        alloy, lattice = material.alloy, material.lattice
        if (key := (alloy.name, bool(lattice))) not in self._fits:
            self._fits[key] = self._fit_coupons(alloy, is_lattice=bool(lattice))
        posterior, tests, residuals = self._fits[key]
        lattice_type = (lattice.architecture, lattice.surface) if lattice else ()
        series = _make_series(material.finish, material.condition, *lattice_type)
        build_design = partial(_build_coupon_design, [series], alloy=alloy, lattice=lattice)
        shape = np.shape(lattice.density_pct) if lattice else ()
        return FatigueCurve(posterior, build_design, tests, residuals, shape)

    def fit_device_curve(
        self, device: str | None, load_mode: str, finish: str, condition: str | None
    ) -> FatigueCurve:
        """Return the curve of the load amplitude in kN, for the design that `device` names.

        Raises
        ------
        InputError
            If no such device has failed under `load_mode`.
        """
        tests = select_matching(self.devices, {DEVICE: device, LOAD_MODE: load_mode})
        _validate_has_failure(tests, f"{device or 'the device'} in {load_mode}")
        observations, series = to_observations(tests), _list_series(tests)
        stress_design = _build_base_design(series, tests[STRESS_RATIO].to_numpy())
        log_stresses = evaluate_curve(stress_design.mean, observations.cycles).log_strength
        log_kn_per_mpa = np.mean(observations.log_amplitude - log_stresses)
        posterior, _, residuals = _fit_tests(extend_to_device(stress_design, log_kn_per_mpa), tests)

        def build_design(stress_ratios: np.ndarray) -> EffectDesign:
            design = _build_base_design([_make_series(finish, condition)], stress_ratios)
            return extend_to_device(design, log_kn_per_mpa)

        return FatigueCurve(posterior, build_design, tests, residuals)

    def update_device_strength(
        self, tests: pd.DataFrame, simulated_kn: LogNormal, stress_ratio: float, cycles: float
    ) -> LogNormal:
        """Return the load amplitude that one more device endures, given its simulation and `tests`.

        The simulated amplitude centres the prior, so run-outs alone are enough.
        """
        series, ratios = _list_series(tests), np.array([stress_ratio])
        design = _build_base_design(series[-1:], ratios)
        log_stress = evaluate_curve(design.mean, np.array([cycles])).log_strength
        level = (np.log(simulated_kn.median) - log_stress).item(), simulated_kn.log_sd.item()
        tests_design = _build_base_design(series, tests[STRESS_RATIO].to_numpy())
        posterior, _, residuals = _fit_tests(extend_to_device(tests_design, *level), tests)
        curve = FatigueCurve(
            posterior, lambda _: extend_to_device(design, *level), tests, residuals
        )
        return curve.predict_strength(cycles, stress_ratio).specimen

    def _fit_coupons(self, alloy: Alloy, *, is_lattice: bool) -> _Fit:
        tests = self.select_coupons(alloy.name, is_lattice=is_lattice)
        if alloy != TI64:
            _validate_has_failure(tests, f"{'a lattice of' if is_lattice else 'solid'} {alloy}")
        if tests.empty:
            return EffectPosterior({}, np.empty(0), np.empty((0, 0))), tests, np.empty(0)
        series, lattice = _list_series(tests), None
        if is_lattice:
            series = _list_series(tests, ARCHITECTURE, SURFACE)
            lattice = FatigueLattice("", tests[DENSITY], self.predict_static_strength(tests))
        design = _build_coupon_design(series, tests[STRESS_RATIO].to_numpy(), alloy, lattice)
        return _fit_tests(design, tests)


def select_matching(tests: pd.DataFrame, values: dict[str, object]) -> pd.DataFrame:
    """Return the rows that have all `values`, by column. None matches an empty cell."""
    for column, value in values.items():
        tests = tests[tests[column].isna() if value is None else tests[column] == value]
    return tests


def to_observations(tests: pd.DataFrame) -> FatigueObservations:
    """Return the stress amplitudes of coupons, or the load amplitudes of devices."""
    amplitudes = (
        tests[MAX_LOAD] * compute_amplitude_fraction(tests[STRESS_RATIO])
        if MAX_LOAD in tests
        else tests[STRESS_AMPLITUDE]
    )
    return FatigueObservations(
        np.log(amplitudes.to_numpy()), tests[CYCLES].to_numpy(), tests[RUNOUT].to_numpy()
    )


def _fit_tests(design: EffectDesign, tests: pd.DataFrame) -> _Fit:
    observations = to_observations(tests)
    posterior = fit_posterior(design, observations)
    return posterior, tests, posterior.compute_residuals(design, observations)


def _validate_has_failure(tests: pd.DataFrame, subject: str) -> None:
    if tests[RUNOUT].all():
        raise InputError(
            f"No published fatigue test covers {subject}, and the lab's {len(tests)} tests of it "
            "include no failure.",
            "Give at least one test that ended in a failure: run-outs set no upper limit.",
            "data",
        )


def _make_series(finish: str, condition: str | None, *lattice_type: str) -> FatigueSeries:
    """Return the series of a solid, or of a lattice, whose inner surfaces no tool reaches."""
    effective_finish = AS_BUILT if lattice_type and finish == MACHINED else finish
    known_condition = None if pd.isna(condition) else condition
    return FatigueSeries(effective_finish, known_condition, (finish, *lattice_type))


def _list_series(tests: pd.DataFrame, *lattice_columns: str) -> list[FatigueSeries]:
    return [_make_series(*row) for row in tests[[FINISH, CONDITION, *lattice_columns]].to_numpy()]


def _build_base_design(series: Sequence[FatigueSeries], stress_ratios: np.ndarray) -> EffectDesign:
    """Return the prior of solid Ti-6Al-4V. `series` has one item for each row, or one for all."""
    positions = {item: index for index, item in enumerate(dict.fromkeys(series))}
    if len(positions) > _MAX_SERIES_COUNT:
        raise InputError(
            f"The lab's tests have {len(positions):,} combinations of finish, condition and "
            f"lattice type, over the limit of {_MAX_SERIES_COUNT}.",
            "Give replicates the same names.",
            "data",
        )
    indices = np.broadcast_to([positions[item] for item in series], stress_ratios.shape)
    return load_fatigue_prior().build_design(list(positions), indices, stress_ratios)


def _build_coupon_design(
    series: Sequence[FatigueSeries],
    stress_ratios: np.ndarray,
    alloy: Alloy,
    lattice: FatigueLattice | None,
) -> EffectDesign:
    if lattice:
        # A lattice's walls bend, so a compressive mean gives it none of a solid's credit.
        ratios = np.where(stress_ratios < -1, 1 / np.minimum(stress_ratios, -1), stress_ratios)
        density_pct = np.asarray(lattice.density_pct, float)
        design = _build_base_design(series, ratios)
        design = extend_to_lattice(design, density_pct, lattice.static_strength_mpa)
    else:
        design = extend_to_compression(_build_base_design(series, stress_ratios), stress_ratios)
    return design if alloy == TI64 else extend_to_alloy(design, alloy, is_lattice=bool(lattice))
