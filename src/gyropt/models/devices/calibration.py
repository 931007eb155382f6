"""One lab's device tests, fitted on top of its coupon model, which they leave unchanged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gyropt.core import (
    BUILD,
    COLUMNS,
    CONDITION,
    CONTACT_AREA,
    CROSSHEAD,
    DEVICE_RESULTS,
    ELASTICITIES,
    INTERVAL_COVERAGE,
    LAB,
    LATTICE_MODULUS,
    LOAD_ANGLE,
    LOAD_MODE,
    MODE_COLUMNS,
    MODULUS,
    MODULUS_SCATTER,
    PART_ID,
    PROCESS,
    SIMULATED_LATTICE,
    SIMULATED_SOLID_YIELD,
    SOURCE,
    STRAIN_METHOD,
    YIELD,
    InputError,
    Interval,
    format_names,
    format_test_name,
    get_strength_scatter,
    list_simulation_columns,
)
from gyropt.models.base import single_blas_thread
from gyropt.models.context import get_material_names, select_condition
from gyropt.models.devices.parallel_bars import compute_relative_yield_load
from gyropt.models.devices.posterior import (
    DeviceInputs,
    DevicePosterior,
    DevicePrior,
    fit_devices,
)
from gyropt.models.lab_aware.model import LabAware
from gyropt.models.lab_aware.readings import MEASURED, READINGS
from gyropt.models.log_normal import LogNormal
from gyropt.models.predictor import INPUTS, Predictor
from gyropt.tables import NEW_LAB, compute_data_hash

# Of one lab and alloy. A fit is cubic in the tests, and is repeated for 2^names priors.
MAX_DEVICE_TESTS, MAX_TEST_NAMES = 300, 6
_Z_END = float(ndtri((1 + INTERVAL_COVERAGE) / 2))
_MAX_LEARNED_SD_RATIO = 0.8  # to the prior's; a solid's property that narrows less is not reported
_MIN_SHARE = 0.01  # keeps the lattice's share of a yield load positive
_TEST_NAME = "test"
_SIMULATION_COLUMNS = [name for mode in MODE_COLUMNS for name in list_simulation_columns(mode)]
_FITTED_COLUMNS = list(
    dict.fromkeys([*INPUTS, PART_ID, LOAD_MODE, *DEVICE_RESULTS, *_SIMULATION_COLUMNS])
)


class _PropertyFit(NamedTuple):
    """The posterior for one lattice property. Its solid at index 0 is the one to predict for."""

    posterior: DevicePosterior
    names: list[str]
    """Those of its tests, by index."""
    areas_mm2: list[float]
    """The geometric mean of each one's contact areas."""


@dataclass(frozen=True, eq=False)
class DeviceCalibration:
    """What the device tests of a predictor's lab and alloy say about its parts.

    Attributes
    ----------
    predictor : Predictor
    tests : DataFrame
        Those tests, each with the name that `format_test_name` gives.
    condition : str or None
        The condition of the solid metal to predict for.
    """

    predictor: Predictor
    tests: pd.DataFrame
    condition: str | None

    @cached_property
    def fits(self) -> dict[str, _PropertyFit]:
        """By lattice property, for each one that some test has a reading of."""
        fits = {name: self._fit_property(name) for name in ELASTICITIES}
        return {name: fit for name, fit in fits.items() if fit}

    @cached_property
    def strength_scatter(self) -> Interval[float]:
        """The yield strength of the lab's solid metal, over the alloy's nominal one."""
        return self._compute_solid_interval(YIELD)

    @cached_property
    def fixtures(self) -> dict[str, Interval[float]]:
        """By test name, the stiffness of each fixture that was read by crosshead."""
        if not (fit := self.fits.get(LATTICE_MODULUS)):
            return {}
        posterior = fit.posterior
        return {fit.names[i]: posterior.compute_fixture_stiffness(i) for i in posterior.compliances}

    def linearize(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return each lattice property's `DeviceInputs.lattice_jacobian` for rows of settings."""
        jacobian, _, _ = self._model.linearize(self._to_model_inputs(rows))
        return {name: jacobian[:, READINGS.index(name)] for name in self.fits}

    def predict(
        self,
        lattice_property: str,
        test_name: str,
        simulated: np.ndarray,
        elasticity: np.ndarray,
        jacobian: np.ndarray | None,
        solver_error: float,
        fixture_area_mm2: float | None = None,
    ) -> LogNormal:
        """Return the distribution of a part's response, which increases with `lattice_property`.

        Parameters
        ----------
        lattice_property, test_name
            A key of `fits`, and the name of any load case.
        simulated, elasticity : ndarray, shape (rows,)
            For the coupon model's median lattice, and the median solid of `condition` in any lab.
        jacobian : ndarray, shape (rows, weights), or None
            From `linearize`. None stands for an empty core.
        solver_error
            Relative, as the end of a 90 % interval.
        fixture_area_mm2
            The part's contact area, to put the fixture in series with it.
        """
        posterior, names, areas_mm2 = self.fits[lattice_property]
        index, ones = names.index(test_name) if test_name in names else -1, np.ones(len(simulated))
        if jacobian is None:
            jacobian = np.zeros((len(simulated), len(posterior.prior.weight_covariance)))
        inputs = DeviceInputs(
            simulated,
            elasticity,
            lattice_ratio=ones,
            lattice_jacobian=jacobian,
            solid_ratio=ones,
            solid_indices=np.zeros(len(ones), int),
            test_indices=np.full(len(ones), index),
            has_fixture=np.full(len(ones), bool(fixture_area_mm2)),
            area_ratio=ones * (fixture_area_mm2 / areas_mm2[index] if fixture_area_mm2 else 1),
        )
        return posterior.predict(inputs, solver_error / _Z_END)

    def get_contents(self) -> dict[str, Any]:
        """Return what was learnt, as members of a JSON document. What was not is None."""
        contents: dict[str, Any] = {
            "tests": len(self.tests),
            "data_hash": compute_data_hash(self.tests, _FITTED_COLUMNS),
            CONDITION: self.condition,
        }
        for name, key in (YIELD, "solid_yield_mpa"), (LATTICE_MODULUS, "solid_modulus_mpa"):
            unknown = Interval(None, None, None)
            contents |= (self._compute_learned_solid_mpa(name) or unknown).to_columns(key)
        contents["fixtures"] = [
            {"load": name, **interval.to_columns(MODE_COLUMNS[self._get_mode(name)].stiffness)}
            for name, interval in self.fixtures.items()
        ]
        return contents

    def describe(self) -> list[str]:
        """Return what was learnt, and each test that the simulation does not explain, as notes."""

        def format_interval(interval: Interval[float], unit: str) -> str:
            low, median, high = (f"{float(f'{value:.3g}'):,.10g}" for value in interval)
            return f"{median} ({low} to {high}) {unit}"

        findings = []
        for name, interval in self.fixtures.items():
            unit = COLUMNS[MODE_COLUMNS[self._get_mode(name)].stiffness].unit
            findings.append(f"the fixture in {name} has {format_interval(interval, unit)}")
        for name, verb in (YIELD, "yields at"), (LATTICE_MODULUS, "has a modulus of"):
            if interval_mpa := self._compute_learned_solid_mpa(name):
                findings.append(f"the solid metal {verb} {format_interval(interval_mpa, 'MPa')}")
        count = f"{len(self.tests)} device test{'s' if len(self.tests) > 1 else ''}"
        notes = [f"Parts of {self.predictor.lab} are calibrated by {count}"]
        notes[0] += f": {'; '.join(findings)}." if findings else "."
        conditions = set(self.tests[CONDITION].fillna(""))
        if (self.condition or "") not in conditions:
            notes.append(
                f"No device test is in the condition {self.condition}, so the strength of its "
                "solid metal is not learnt."
            )
        elif YIELD in self.fits and not self._compute_learned_solid_mpa(YIELD):
            notes.append(
                "They do not separate the solid metal's strength from the lattice's. Coupons "
                "would, or a device with another share of lattice."
            )
        for lattice_property, (posterior, names, _) in self.fits.items():
            notes += [
                f"In {name}, the tests' {'yield' if lattice_property == YIELD else 'stiffness'} is "
                f"{posterior.get_bias(index):.2g} times the simulated one, which the materials "
                "cannot explain. Check how the device is held. The factor applies to that load."
                for index, name in enumerate(names)
                if posterior.is_biased[index]
            ]
        return notes

    @property
    def _model(self) -> LabAware:
        assert isinstance(self.predictor.model, LabAware), "only it predicts the lattice modulus"
        return self.predictor.model

    def _to_model_inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows` as specimens of a new build, whose readings hold no rig."""
        return self.predictor.to_model_inputs(rows.assign(**{BUILD: None, STRAIN_METHOD: "dic"}))

    def _get_mode(self, test_name: str) -> str:
        return self.tests[LOAD_MODE][self.tests[_TEST_NAME] == test_name].iloc[0]

    def _get_solid_prior(self, lattice_property: str, condition: str | None) -> Interval[float]:
        if lattice_property == YIELD:
            return get_strength_scatter(self.predictor.alloy, condition)
        return MODULUS_SCATTER

    def _compute_solid_interval(self, lattice_property: str) -> Interval[float]:
        """Return the solid's counterpart of `lattice_property`, over its nominal value."""
        prior = self._get_solid_prior(lattice_property, self.condition)
        if not (fit := self.fits.get(lattice_property)):
            return prior
        interval = fit.posterior.get_solid_factor(0).compute_interval()
        return interval.map(lambda factor: float(prior.median * factor))

    def _compute_learned_solid_mpa(self, lattice_property: str) -> Interval[float] | None:
        """Return the solid's counterpart of `lattice_property`, if the tests have narrowed it."""
        interval, solid = self._compute_solid_interval(lattice_property), self.predictor.alloy.solid
        prior = self._get_solid_prior(lattice_property, self.condition)
        if _compute_log_sd(interval) > _MAX_LEARNED_SD_RATIO * _compute_log_sd(prior):
            return None
        nominal_mpa = solid.yield_strength_mpa if lattice_property == YIELD else solid.modulus_mpa
        return interval.map(lambda ratio: nominal_mpa * ratio)

    def _compute_lattice_ratio(
        self, name: str, tests: pd.DataFrame, medians_mpa: dict[str, np.ndarray]
    ) -> np.ndarray:
        """Return the factor on the lattice's share of each stored result, for today's medians."""
        stored_mpa = {
            key: tests[column].to_numpy(float) for key, column in SIMULATED_LATTICE.items()
        }
        if name != YIELD:
            return medians_mpa[name] / stored_mpa[name]
        stiffness_fraction, yield_fraction = (
            tests[ELASTICITIES[key]].to_numpy(float) for key in (LATTICE_MODULUS, YIELD)
        )
        solid_mpa = tests[SIMULATED_SOLID_YIELD].to_numpy(float)
        stored, current = (
            compute_relative_yield_load(
                stiffness_fraction * lattice_mpa[LATTICE_MODULUS] / stored_mpa[LATTICE_MODULUS],
                1 - stiffness_fraction,
                lattice_mpa[YIELD] / lattice_mpa[LATTICE_MODULUS],
                solid_mpa / self.predictor.alloy.solid.modulus_mpa,
            )
            for lattice_mpa in (stored_mpa, medians_mpa)
        )
        return (1 + (current / stored - 1) / yield_fraction.clip(_MIN_SHARE)).clip(_MIN_SHARE)

    @single_blas_thread
    def _fit_property(self, name: str) -> _PropertyFit | None:
        modes = [MODE_COLUMNS[mode] for mode in self.tests[LOAD_MODE]]
        measured, simulated = (
            np.array([self.tests[column].iloc[i] for i, column in enumerate(columns)], float)
            for columns in (
                [mode.get_measured(name) for mode in modes],
                [mode.get_simulated(name) for mode in modes],
            )
        )
        if (tests := self.tests[mask := np.isfinite(measured)]).empty:
            return None
        rows = self._to_model_inputs(self.predictor.fill_defaults(tests))
        prediction = self._model.predict_responses(rows, with_intervals=False)
        medians_mpa = prediction.to_columns(prediction.median)
        jacobian, lab_posterior, specimen_sd = self._model.linearize(rows)

        # The modulus is the same in every condition.
        conditions = [c if name == YIELD and pd.notna(c) else "" for c in tests[CONDITION]]
        target = (self.condition or "") if name == YIELD else ""
        solid_indices, solids = pd.factorize(np.array([target, *conditions], object))
        solid_priors = [self._get_solid_prior(name, condition) for condition in solids]
        solid_ratio = np.array([solid_priors[index].median for index in solid_indices[1:]])
        if name == YIELD:
            nominal_mpa = self.predictor.alloy.solid.yield_strength_mpa
            solid_ratio *= nominal_mpa / tests[SIMULATED_SOLID_YIELD].to_numpy(float)

        test_indices, names = pd.factorize(tests[_TEST_NAME])
        log_areas = np.log(tests[CONTACT_AREA].to_numpy(float))
        mean_log_areas = np.bincount(test_indices, log_areas) / np.bincount(test_indices)
        is_crosshead = tests[STRAIN_METHOD].fillna(CROSSHEAD).to_numpy() == CROSSHEAD
        inputs = DeviceInputs(
            simulated[mask],
            tests[ELASTICITIES[name]].to_numpy(float),
            lattice_ratio=self._compute_lattice_ratio(name, tests, medians_mpa),
            lattice_jacobian=jacobian[:, READINGS.index(name)],
            solid_ratio=solid_ratio,
            solid_indices=solid_indices[1:],
            test_indices=test_indices,
            has_fixture=is_crosshead & (name != YIELD),
            area_ratio=np.exp(log_areas - mean_log_areas[test_indices]),
        )
        index = MEASURED.index(YIELD if name == YIELD else MODULUS)
        prior = DevicePrior(
            lab_posterior.covariance,
            np.array(list(map(_compute_log_sd, solid_priors))),
            float(np.sqrt(lab_posterior.build_covariance[index, index])),
            float(specimen_sd[index]),
        )
        designs = tests.groupby([PART_ID, *PROCESS], dropna=False).ngroup().to_numpy()
        # As for coupons, devices that name no build share one if their designs are equal.
        builds, _ = pd.factorize(np.where(tests[BUILD].isna(), designs, tests[BUILD]))
        posterior = fit_devices(prior, inputs, measured[mask], builds, designs)
        return _PropertyFit(posterior, list(names), np.exp(mean_log_areas).tolist())


def calibrate_devices(predictor: Predictor) -> DeviceCalibration | None:
    """Return the calibration by the device tests of the predictor's lab and alloy, if it has any.

    Raises
    ------
    InputError
        If there are too many tests, or they are in several conditions and none is chosen.
    """
    tests = predictor.device_tests[_is_applicable(predictor)].reindex(columns=_FITTED_COLUMNS)
    if tests.empty or not predictor.model.can_predict(LATTICE_MODULUS):
        return None
    tests[_TEST_NAME] = list(
        map(format_test_name, tests[LOAD_MODE], tests[LOAD_ANGLE], strict=True)
    )
    if len(tests) > MAX_DEVICE_TESTS or tests[_TEST_NAME].nunique() > MAX_TEST_NAMES:
        raise InputError(
            f"{predictor.lab} has {len(tests):,} device tests under {tests[_TEST_NAME].nunique()} "
            f"loads, over the limit of {MAX_DEVICE_TESTS} tests or {MAX_TEST_NAMES} loads.",
            "Keep the most recent ones.",
            "data",
        )
    condition = select_condition(tests, predictor.context_values[CONDITION])
    if len(conditions := tests[CONDITION].dropna().unique()) == 1:  # as for coupons
        tests[CONDITION] = conditions[0]
    return DeviceCalibration(predictor, tests, condition)


def describe_unused_devices(predictor: Predictor) -> list[str]:
    """Return a note that names the device tests of other labs or alloys, if there are any."""
    unused = predictor.device_tests[~_is_applicable(predictor)]
    if unused.empty:
        return []
    owners = (unused[LAB] + " in " + get_material_names(unused)).unique()
    return [
        f"This is for {predictor.lab or NEW_LAB} in {predictor.material}, so the device tests of "
        f"{format_names(list(owners))} are not used: {format_names(list(unused[SOURCE]))}."
    ]


def _is_applicable(predictor: Predictor) -> pd.Series:
    tests = predictor.device_tests
    return (tests[LAB] == predictor.lab) & (get_material_names(tests) == predictor.material)


def _compute_log_sd(interval: Interval[float]) -> float:
    return float(np.log(interval.high / interval.low) / (2 * _Z_END))
