"""A fitted model bound to its tests and to one lab: predictions with their sizes and checks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from gyropt import __version__
from gyropt.core import (
    ALLOYS,
    ARCHITECTURE,
    BUILD,
    CELL,
    CONDITION,
    DENSITY,
    ENERGY,
    EXTRAPOLATION,
    GYROID,
    IDEAL_MODULUS,
    LAB,
    LATTICE_MODULUS,
    MATERIAL,
    MEASURED_DENSITY,
    MODULUS,
    PORE,
    PRINTABILITY,
    PRINTED_DENSITY,
    PRINTED_PORE,
    PRINTED_WALL,
    PROPERTIES,
    SETTINGS,
    STRAIN_METHOD,
    SURFACE,
    UNTESTED,
    WALL,
    YIELD,
    Alloy,
    AlloyLike,
    Interval,
    Surface,
    compute_energy_density_j_mm3,
    group_rows,
    resolve_alloy,
)
from gyropt.models.base import Model
from gyropt.models.context import (
    PredictionContext,
    get_material_names,
    get_surface_names,
    select_condition,
    select_default_material,
    select_default_strain_method,
    substitute_definitions,
)
from gyropt.models.lab_aware.specimens import LASER
from gyropt.models.prediction import Prediction
from gyropt.models.ranges import Ranges, compute_ranges, is_within_ranges
from gyropt.models.registry import DEFAULT_MODEL, make_model
from gyropt.physics import (
    CHECKS,
    DEFAULT_LASER,
    MIN_WALL_MM,
    NOT_CHECKED,
    Laser,
    compute_margins,
    find_proven_settings,
)
from gyropt.tables import (
    NEW_LAB,
    Tables,
    TestTable,
    compute_data_hash,
    is_published,
    load_tests,
    select_lab,
)
from gyropt.unit_cell import LatticeType, group_by_lattice_type

_LAB_AND_LATTICE = [LAB, MATERIAL, SURFACE, ARCHITECTURE]
_TEST_CONTEXT = [CONDITION, STRAIN_METHOD, BUILD]
INPUTS = [*_LAB_AND_LATTICE, *SETTINGS, *_TEST_CONTEXT]
"""The columns that specify one prediction."""

_RESPONSE_COLUMNS = [LATTICE_MODULUS, YIELD, MODULUS, PRINTED_DENSITY]


@dataclass(frozen=True, eq=False)
class Predictor:
    """A fitted model, with the defaults that turn settings into its inputs. `learn` makes one.

    Attributes
    ----------
    tests : DataFrame
        The tests that `model` was fitted to.
    model : Model
    model_name : str
        The model's name in the registry, for messages and provenance.
    lab : str or None
        The lab to predict for; None for one that is not in `tests`.
    laser : Laser
    context : PredictionContext
    definitions : tuple of Alloy or Surface
        User-defined alloys and surfaces, to which tables refer by name.
    specimen_names : tuple of str
        Every name in the user's tables, whether the specimen is tested or only planned.
    device_tests : DataFrame
        The tests of whole devices, which `model` is not fitted to.
    """

    tests: pd.DataFrame
    model: Model
    model_name: str = DEFAULT_MODEL
    lab: str | None = None
    laser: Laser = DEFAULT_LASER
    context: PredictionContext = field(default_factory=PredictionContext)
    definitions: tuple[Alloy | Surface, ...] = ()
    specimen_names: tuple[str, ...] = ()
    device_tests: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=[LAB]))
    _cache: dict[tuple, Any] = field(default_factory=dict, init=False, repr=False)

    def with_context(
        self, context: PredictionContext, surfaces: Iterable[Surface] = ()
    ) -> Predictor:
        """Return a predictor with the same fit, for `context` and any user-defined `surfaces`."""
        context = replace(context, material=context.material or self.context.material)
        definitions = (*self.definitions, *surfaces, *filter(None, [context.material]))
        return replace(self, context=context, definitions=definitions)

    @cached_property
    def material(self) -> str:
        """The name of the alloy to predict for."""
        return self._select_material(self.lab)

    @property
    def alloy(self) -> Alloy:
        return self.context.material or ALLOYS[self.material]

    @cached_property
    def lab_tests(self) -> pd.DataFrame:
        """The tests of `material` by `lab`."""
        return self.get_lab_tests(self.lab, self.material)

    @cached_property
    def context_values(self) -> dict[str, Any]:
        """The lab, material, condition, strain method and build of every candidate, by column."""
        return self._resolve_context(self.lab, self.material, self.context.condition)

    @cached_property
    def has_printed_density(self) -> bool:
        """`is_density_calibrated` for `lab` and `material`."""
        return self.is_density_calibrated(self.lab, self.material)

    def is_density_calibrated(self, lab: str | None, material: str) -> bool:
        """Return whether the model predicts the printed density from weighings by `lab`."""
        tests = self.get_lab_tests(lab, material)
        has_weighings = MEASURED_DENSITY in tests and tests[MEASURED_DENSITY].notna().any()
        return bool(has_weighings) and self.model.can_predict(PRINTED_DENSITY)

    def get_alloy_tests(self, material: str) -> pd.DataFrame:
        """Return every lab's tests of `material`."""
        tests = self.tests
        return self._get_cached(
            ("alloy", material), lambda: tests[get_material_names(tests) == material]
        )

    def get_lab_tests(self, lab: str | None, material: str) -> pd.DataFrame:
        """Return the tests of `material` by `lab`."""
        tests = self.get_alloy_tests(material)
        return self._get_cached(("lab and alloy", lab, material), lambda: tests[tests[LAB] == lab])

    def get_lattice_tests(self, lattice_type: LatticeType) -> pd.DataFrame:
        """Return every lab's tests of `lattice_type`."""
        tests = self.get_alloy_tests(lattice_type.alloy.name)
        has_architecture = tests[ARCHITECTURE] == lattice_type.architecture
        return tests[has_architecture & (get_surface_names(tests) == lattice_type.surface.name)]

    def get_lattice_type(self, row: Any) -> LatticeType:
        """Return the lattice type that `row`, a Series or a dict, names."""
        rows = pd.DataFrame([row]).reindex(columns=_LAB_AND_LATTICE)
        [(lattice_type, _)] = group_by_lattice_type(self.to_model_inputs(rows))
        return lattice_type

    def get_provenance(self) -> dict[str, Any]:
        """Return the JSON members that identify the fit, so that a result can be reproduced."""
        return {
            "lab": self.lab or NEW_LAB,
            "model": self.model_name,
            "seed": self.model.seed,
            "tests": len(self.tests),
            "data_hash": compute_data_hash(self.tests),
            "version": __version__,
        }

    def compute_tested_ranges(self, architecture: str, material: str | None = None) -> Ranges:
        """Return `compute_ranges` of every lab's tests of one architecture and alloy."""
        tests = self.get_alloy_tests(material or self.material)
        return compute_ranges(tests[tests[ARCHITECTURE] == architecture])

    def fill_defaults(self, settings: pd.DataFrame) -> pd.DataFrame:
        """Return the INPUTS of `settings`. An empty cell defaults to the context, then the lab."""
        rows = settings.reindex(columns=INPUTS).reset_index(drop=True)
        columns = {
            name: rows[name].to_numpy(object, copy=True)
            for name in (*_LAB_AND_LATTICE, *_TEST_CONTEXT)
        }
        columns[SURFACE][pd.isna(columns[SURFACE])] = GYROID.name
        for (lab, material, condition), indices in group_rows(rows, [LAB, MATERIAL, CONDITION]):
            defaults = self._resolve_context(
                lab, material or self._select_material(lab), condition or self.context.condition
            )
            for name, value in defaults.items():
                # A row's condition is always overwritten, with the lab's spelling of it.
                mask = pd.isna(columns[name][indices]) | (name == CONDITION)
                columns[name][indices[mask]] = value
        return rows.assign(
            **{name: pd.Series(cells, dtype=object) for name, cells in columns.items()}
        )

    def to_model_inputs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return `rows` with the laser, and with user-defined alloys and surfaces as objects."""
        rows = substitute_definitions(rows, self.definitions)
        return rows if self.laser == DEFAULT_LASER else rows.assign(**{LASER: self.laser})

    def predict(self, rows: pd.DataFrame, *, with_intervals: bool = True) -> Prediction:
        """Return the distribution of the model's responses. `rows` get no defaults."""
        inputs = self.to_model_inputs(rows)
        return self.model.predict_responses(inputs, with_intervals=with_intervals)

    def compute_margins(self, rows: pd.DataFrame, min_wall_mm: float = MIN_WALL_MM) -> pd.DataFrame:
        """Return the printability margins, shape (rows, CHECKS). A negative one is a failure.

        Settings that a row's lab has printed successfully override the screen.
        """
        margins, inputs = np.empty((len(rows), len(CHECKS))), self.to_model_inputs(rows)
        for (lab, material), indices in group_rows(rows, [LAB, MATERIAL]):
            group = inputs if len(indices) == len(rows) else inputs.iloc[indices]
            proven_settings = self._get_proven_settings(lab, material)
            margins[indices] = compute_margins(group, self.laser, min_wall_mm, proven_settings)
        return pd.DataFrame(margins, rows.index, list(CHECKS))

    def predict_table(
        self, settings: pd.DataFrame, min_wall_mm: float = MIN_WALL_MM
    ) -> pd.DataFrame:
        """Return `settings` with defaults, predicted intervals, feature sizes and checks.

        `settings` needs a lab, an architecture and the six settings. A response that the model
        cannot predict is NaN.
        """
        rows = self.fill_defaults(settings)
        values = {name: rows[name].to_numpy(float) for name in SETTINGS}
        values[ENERGY] = compute_energy_density_j_mm3(rows).to_numpy()
        columns: dict[str, Any] = {ENERGY: values[ENERGY]} | _to_columns(self.predict(rows))
        drawn_pct, printed_pct, cell_mm = values[DENSITY], columns[PRINTED_DENSITY], values[CELL]

        for name in (IDEAL_MODULUS, WALL, PORE, PRINTED_WALL, PRINTED_PORE):
            columns[name] = np.empty(len(rows))
        columns[EXTRAPOLATION], columns[UNTESTED], is_unchecked = np.empty((3, len(rows)), bool)
        sizes = (WALL, PORE, drawn_pct), (PRINTED_WALL, PRINTED_PORE, printed_pct)
        for lattice_type, indices in group_by_lattice_type(self.to_model_inputs(rows)):
            ideal_mpa = lattice_type.compute_ideal_modulus_mpa(drawn_pct[indices])
            columns[IDEAL_MODULUS][indices] = ideal_mpa
            for wall, pore, density_pct in sizes:
                geometry = density_pct[indices], cell_mm[indices]
                columns[wall][indices] = lattice_type.compute_mean_wall_mm(*geometry)
                columns[pore][indices] = lattice_type.compute_pore_mm(*geometry)
            group = {name: column[indices] for name, column in values.items()}
            tested_ranges = compute_ranges(self.get_lattice_tests(lattice_type))
            columns[EXTRAPOLATION][indices] = ~is_within_ranges(group, tested_ranges)
            columns[UNTESTED][indices] = self.get_alloy_tests(lattice_type.alloy.name).empty
            is_unchecked[indices] = lattice_type.alloy.melting is None

        is_failed = self._find_failed_checks(rows, printed_pct, min_wall_mm)
        flags = np.column_stack([is_failed, is_unchecked])
        columns[PRINTABILITY] = _decode_flags(flags, [*CHECKS, NOT_CHECKED])
        return pd.concat([rows, pd.DataFrame(columns, copy=False)], axis=1)

    def _find_failed_checks(
        self, rows: pd.DataFrame, printed_pct: np.ndarray, min_wall_mm: float
    ) -> np.ndarray:
        """Return a mask of shape (rows, CHECKS), at the printed density where it is calibrated."""
        density_pct = rows[DENSITY].to_numpy(float, copy=True)
        for (lab, material), indices in group_rows(rows, [LAB, MATERIAL]):
            if self.is_density_calibrated(lab, material):
                density_pct[indices] = printed_pct[indices]
        margins = self.compute_margins(rows.assign(**{DENSITY: density_pct}), min_wall_mm)
        return margins.to_numpy() < 0

    def _select_material(self, lab: str | None) -> str:
        return str(self.context.material or select_default_material(self._get_all_lab_tests(lab)))

    def _resolve_context(
        self, lab: str | None, material: str, condition: str | None
    ) -> dict[str, Any]:
        tests = self.get_lab_tests(lab, material)
        rig_tests = tests if len(tests) else self._get_all_lab_tests(lab)  # one rig for all alloys
        return {
            LAB: lab,
            MATERIAL: material,
            CONDITION: select_condition(tests, condition),
            STRAIN_METHOD: self.context.strain_method or select_default_strain_method(rig_tests),
            BUILD: self.context.build,
        }

    def _get_all_lab_tests(self, lab: str | None) -> pd.DataFrame:
        return self._get_cached(("lab", lab), lambda: self.tests[self.tests[LAB] == lab])

    def _get_proven_settings(self, lab: str | None, material: str) -> np.ndarray:
        tests = self.get_lab_tests(lab, material)
        return self._get_cached(
            ("proven", lab, material), lambda: find_proven_settings(self.to_model_inputs(tests))
        )

    def _get_cached[T](self, key: tuple, compute: Callable[[], T]) -> T:
        """Return `compute()`, memoised by `key`, since a search repeats these queries."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]


def learn(
    data: Tables | TestTable = (),
    *,
    bundled: bool = True,
    lab: str | None = None,
    model: str = DEFAULT_MODEL,
    ensemble: int = 1,
    seed: int = 0,
    laser: Laser = DEFAULT_LASER,
    material: AlloyLike | None = None,
    encoding: str | None = None,
) -> Predictor:
    """Fit a model to the published tests and to `data`.

    Parameters
    ----------
    data : path, DataFrame or a sequence of them
        The user's tables of tests.
    bundled : bool
        Whether to fit to the published tests too.
    lab : str, optional
        The lab to predict for. The default is the only lab in `data`, or else a new lab.
    model : str
        The model's name in the registry.
    ensemble : int
        The number of networks to train, for a neural network.
    seed : int
        Seed of the model's random numbers.
    laser : Laser
        The laser of the user's machine.
    material : Alloy, str or path, optional
        The alloy to predict for. It is required only if `data` names a user-defined alloy.
    encoding : str, optional
        The codec of text files that are not UTF-8. The default is detected.

    Returns
    -------
    Predictor
        The `using` argument of `predict`, `design` and `plan`.

    Raises
    ------
    InputError
        If a table is invalid, the lab, model or material is unknown, or the fit does not converge.
    """
    estimator = make_model(model, seed=seed, ensemble=ensemble)
    alloy = None if material is None else resolve_alloy(material)
    alloys = (alloy,) if alloy else ()
    table = TestTable.read(data, bundled=bundled, alloys=alloys, encoding=encoding)
    tests = load_tests(table)
    device_tests = table.select_device_tests()
    lab = select_lab(tests, lab, device_tests[LAB])
    inputs = substitute_definitions(tests, alloys)
    if laser != DEFAULT_LASER:  # the other published labs used other lasers
        is_user_test = ~is_published(tests) | (tests[LAB] == lab)
        inputs = inputs.assign(**{LASER: is_user_test.map({True: laser, False: None})})
    estimator.fit(inputs, tests[PROPERTIES])
    context = PredictionContext(alloy)
    names = table.specimen_names
    return Predictor(tests, estimator, model, lab, laser, context, alloys, names, device_tests)


def _to_columns(prediction: Prediction) -> dict[str, np.ndarray]:
    """Return the interval columns of each response. One that is not predicted is NaN."""
    intervals, nan = prediction.compute_intervals(), np.full(len(prediction.median), np.nan)
    columns: dict[str, np.ndarray] = {}
    for name in _RESPONSE_COLUMNS:
        columns |= intervals.get(name, Interval(nan, nan, nan)).to_columns(name)
    return columns


def _decode_flags(flags: np.ndarray, names: Sequence[str]) -> pd.Series:
    """Return the list of set `names` for each row of `flags`. Equal rows share one list."""
    bitmasks = np.packbits(flags, axis=1).ravel()
    _, first_rows, inverse = np.unique(bitmasks, return_index=True, return_inverse=True)
    name_lists = [list(compress(names, flags[row])) for row in first_rows]
    return pd.Series(pd.Series(name_lists, dtype=object).to_numpy()[inverse], dtype=object)
