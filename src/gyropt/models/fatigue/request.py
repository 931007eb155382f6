"""The one curve that a user asks about, with defaults from the lab's tests."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gyropt import __version__
from gyropt.core import (
    ALLOYS,
    ARCHITECTURE,
    AS_BUILT,
    CONDITION,
    DENSITY,
    DEVICE,
    FINISH,
    GYROID,
    LOAD_AMPLITUDE,
    LOAD_MODE,
    MATERIAL,
    MAX_LOAD,
    MAX_STRESS,
    MIN_SOLID_DENSITY_PCT,
    RUNOUT,
    SETTINGS,
    STRESS_AMPLITUDE,
    STRESS_RATIO,
    SURFACE,
    TI64,
    UNTESTED,
    YIELD,
    AlloyLike,
    InputError,
    Interval,
    compute_amplitude_fraction,
    format_names,
    normalize_load_mode,
    parse_condition,
    parse_finish,
    resolve_alloy,
    resolve_surface,
    validate_settings,
)
from gyropt.models.fatigue.basquin import fit_basquin_line
from gyropt.models.fatigue.curve import FatigueCurve
from gyropt.models.fatigue.learning import learn_fatigue, select_default_architecture
from gyropt.models.fatigue.predictor import (
    FatigueLattice,
    FatigueMaterial,
    FatiguePredictor,
    select_matching,
    to_observations,
)
from gyropt.tables import NEW_LAB, Tables, compute_data_hash, get_label, to_name_key

_DEFAULT_STRESS_RATIO = 0.1


@dataclass(frozen=True, eq=False)
class CurveSelection:
    """A fitted curve, and what it is of.

    Attributes
    ----------
    predictor : FatiguePredictor
    curve : FatigueCurve
    subject : dict
        The material or the device, by column name.
    stress_ratio : float
    static_strength_mpa : Interval or None
        For a lattice that is fitted with the prior.
    has_prior : bool
    """

    predictor: FatiguePredictor
    curve: FatigueCurve
    subject: Mapping[str, Any]
    stress_ratio: float
    static_strength_mpa: Interval[float] | None
    has_prior: bool

    @property
    def is_device(self) -> bool:
        return LOAD_MODE in self.subject

    @property
    def is_lattice(self) -> bool:
        return ARCHITECTURE in self.subject

    @property
    def is_untested(self) -> bool:
        """Whether no fatigue test, published or the lab's, is of such a material."""
        return self.is_lattice and self.curve.tests.empty

    @property
    def amplitude_column(self) -> str:
        return LOAD_AMPLITUDE if self.is_device else STRESS_AMPLITUDE

    @property
    def maximum_column(self) -> str:
        return MAX_LOAD if self.is_device else MAX_STRESS

    @property
    def amplitude_fraction(self) -> float:
        """The amplitude over the maximum."""
        return compute_amplitude_fraction(self.stress_ratio)

    @property
    def direct_tests(self) -> pd.DataFrame:
        """The tests of exactly this subject and stress ratio."""
        return _select_direct_tests(self.curve.tests, self.subject, self.stress_ratio)

    def describe_fit(self) -> dict[str, Any]:
        """Return the JSON members that identify the curve and its fit."""
        tests, static = self.curve.tests, self.static_strength_mpa
        hashed = [name for name in tests if name not in ("specimen", "source")]
        return {
            **self.subject,
            STRESS_RATIO: self.stress_ratio,
            **(static.to_columns(YIELD) if static else {}),
            UNTESTED: self.is_untested,
            "lab": self.predictor.lab or NEW_LAB,
            "model": "hierarchical" if self.has_prior else "basquin",
            "tests": len(tests),
            "runouts": int(tests[RUNOUT].sum()),
            "data_hash": compute_data_hash(tests, hashed),
            "version": __version__,
        }


def select_curve(
    data: Tables = (),
    *,
    lab: str | None = None,
    material: AlloyLike | None = None,
    architecture: str | None = None,
    surface: str | None = None,
    finish: str | None = None,
    condition: str | None = None,
    stress_ratio: float | None = None,
    device: str | None = None,
    load_mode: str | None = None,
    bundled: bool = True,
    encoding: str | None = None,
    is_load_requested: bool = False,
    **settings: float | None,
) -> CurveSelection:
    """Fit the curve that the arguments of `gyropt.fatigue` select.

    `is_load_requested` selects devices, as `device` and `load_mode` do.
    """
    lattice_values = validate_settings(architecture, settings)
    if surface is not None:
        lattice_values[SURFACE] = resolve_surface(surface).name
    predictor = learn_fatigue(
        data,
        lab=lab,
        material=material,
        architecture=architecture,
        finish=finish,
        condition=condition,
        stress_ratio=stress_ratio,
        encoding=encoding,
    )
    requested = {
        FINISH: None if finish is None else parse_finish(finish),
        CONDITION: None if condition is None else parse_condition(condition),
    }
    has_only_devices = predictor.coupons.empty and not predictor.devices.empty
    fatigue_material = None
    if is_load_requested or device or load_mode or (has_only_devices and not lattice_values):
        subject, tests = _select_device(predictor, device, load_mode, requested)
    else:
        subject, tests = _select_material(predictor, material, lattice_values, requested)
    if stress_ratio is None:
        ratios = select_matching(tests, subject)[STRESS_RATIO]
        stress_ratio = next(
            iter((ratios if len(ratios) else tests[STRESS_RATIO]).mode()), _DEFAULT_STRESS_RATIO
        )

    if not bundled:
        tests = _select_direct_tests(tests, subject, stress_ratio)
        curve = fit_basquin_line(tests, to_observations(tests))
    elif LOAD_MODE in subject:
        curve = predictor.fit_device_curve(
            *(subject[name] for name in (DEVICE, LOAD_MODE, *requested))
        )
    else:
        alloy = ALLOYS[subject[MATERIAL]] if material is None else resolve_alloy(material)
        lattice = _build_lattice(predictor, subject, lattice_values, tests)
        fatigue_material = FatigueMaterial(alloy, subject[FINISH], subject[CONDITION], lattice)
        curve = predictor.fit_curve(fatigue_material)
    lattice = fatigue_material.lattice if fatigue_material else None
    static_strength_mpa = lattice.static_strength_mpa if lattice else None
    return CurveSelection(
        predictor, curve, subject, float(stress_ratio), static_strength_mpa, bundled
    )


def _select_device(
    predictor: FatiguePredictor,
    device: str | None,
    load_mode: str | None,
    requested: Mapping[str, str | None],
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the device's values by column, and the tests of its design and load mode."""
    tests, subject = predictor.devices, {}
    if tests.empty:
        raise InputError(
            "The lab has no test of a device.", f"Give a table with a column {MAX_LOAD}.", "data"
        )
    for column, value in (
        (DEVICE, device),
        (LOAD_MODE, load_mode and normalize_load_mode(load_mode)),
    ):
        subject[column] = _select_value(tests, column, value, None)
        if (selected := select_matching(tests, {column: subject[column]})).empty:
            problem = f"No device test has the {get_label(column)} {value!r}."
            raise InputError(problem, f"The tests have: {_format_values(tests[column])}.", column)
        tests = selected
    return subject | _select_treatment(tests, requested), tests


def _select_material(
    predictor: FatiguePredictor,
    material: AlloyLike | None,
    lattice_values: Mapping[str, Any],
    requested: Mapping[str, str | None],
) -> tuple[dict[str, Any], pd.DataFrame]:
    """Return the material's values by column, and the coupons that are fitted with it."""
    alloy_name = None if material is None else resolve_alloy(material).name
    alloy_name = _select_value(predictor.coupons, MATERIAL, alloy_name, TI64.name)
    coupons = select_matching(predictor.coupons, {MATERIAL: alloy_name})
    if lattice_values.keys() & {ARCHITECTURE, SURFACE}:
        coupons = predictor.select_coupons(alloy_name, is_lattice=True)
        if coupons.empty and DENSITY not in lattice_values:
            raise InputError("A lattice needs a relative density.", "Give it.", DENSITY)
    densities = coupons[DENSITY].mask(coupons[DENSITY] >= MIN_SOLID_DENSITY_PCT, 100)
    density_pct = _select_value(densities.to_frame(), DENSITY, lattice_values.get(DENSITY), 100)
    is_lattice = density_pct < MIN_SOLID_DENSITY_PCT
    tests = predictor.select_coupons(alloy_name, is_lattice=is_lattice)
    subject = {MATERIAL: alloy_name, DENSITY: float(density_pct if is_lattice else 100)}
    closest = tests
    if is_lattice:
        static = predictor.static_predictor
        architecture = select_default_architecture(static.tests, static.lab)
        for column, default in ((ARCHITECTURE, architecture), (SURFACE, GYROID.name)):
            subject[column] = _select_value(closest, column, lattice_values.get(column), default)
            closest = _narrow_tests(closest, column, subject[column])
        closest = _narrow_tests(closest, DENSITY, density_pct)
    else:
        tests = tests.assign(**{DENSITY: 100.0})
    return subject | _select_treatment(closest, requested), tests


def _select_treatment(tests: pd.DataFrame, requested: Mapping[str, str | None]) -> dict[str, Any]:
    """Return the finish and the condition."""
    finish = _select_value(tests, FINISH, requested[FINISH], AS_BUILT)
    tests = _narrow_tests(tests, FINISH, finish)
    return {FINISH: finish, CONDITION: _select_value(tests, CONDITION, requested[CONDITION], None)}


def _narrow_tests(tests: pd.DataFrame, column: str, value: Any) -> pd.DataFrame:
    """Return the tests with `value`, or all of them if there is none."""
    return selected if len(selected := select_matching(tests, {column: value})) else tests


def _select_value(tests: pd.DataFrame, column: str, requested: Any, default: Any) -> Any:
    """Return `requested` as the tests spell it; else the tests' only value; else `default`."""
    values = tests[column].dropna().unique()
    if isinstance(requested, str):
        return next((v for v in values if to_name_key(v) == to_name_key(requested)), requested)
    if requested is None and len(values) > 1:
        raise InputError(
            f"The lab's fatigue tests differ in {get_label(column)}: {_format_values(values)}.",
            "Choose the one to predict for.",
            column,
        )
    return next(iter(values), default) if requested is None else requested


def _format_values(values: Any) -> str:
    unique_values = pd.Series(values).fillna("no name").unique()
    return format_names([v if isinstance(v, str) else f"{v:g}" for v in unique_values])


def _select_direct_tests(
    tests: pd.DataFrame, subject: Mapping[str, Any], stress_ratio: float
) -> pd.DataFrame:
    values = {name: value for name, value in subject.items() if (name, value) != (DENSITY, 100)}
    tests = select_matching(tests, values)
    fractions = compute_amplitude_fraction(tests[STRESS_RATIO].to_numpy())
    is_direct = np.isclose(fractions, compute_amplitude_fraction(stress_ratio))
    if subject.get(DENSITY) == 100:  # only in a solid do R = 10 and R = 0.1 differ
        is_direct &= (tests[STRESS_RATIO] > 1).to_numpy() == (stress_ratio > 1)
    return tests[is_direct]


def _build_lattice(
    predictor: FatiguePredictor,
    subject: Mapping[str, Any],
    lattice_values: Mapping[str, Any],
    tests: pd.DataFrame,
) -> FatigueLattice | None:
    """Return the lattice of `subject`. A setting defaults to the one that its tests share."""
    if ARCHITECTURE not in subject:
        return None
    tests = _narrow_tests(
        _narrow_tests(tests, ARCHITECTURE, subject[ARCHITECTURE]), DENSITY, subject[DENSITY]
    )
    shared = {name: tests[name].median() for name in SETTINGS if tests[name].notna().any()}
    row = pd.DataFrame([shared | dict(lattice_values) | dict(subject)])
    strength_mpa = predictor.predict_static_strength(row).map(lambda values: float(values[0]))
    return FatigueLattice(subject[ARCHITECTURE], subject[DENSITY], strength_mpa, subject[SURFACE])
