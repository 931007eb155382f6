"""`learn_fatigue`: the lab that the user's fatigue tests belong to, and their missing values."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    AS_BUILT,
    CONDITION,
    DENSITY,
    FINISH,
    GYROID,
    LAB,
    MIN_SOLID_DENSITY_PCT,
    SURFACE,
    AlloyLike,
    format_names,
    parse_architecture,
    parse_condition,
    parse_finish,
    resolve_alloy,
    validate_stress_ratio,
)
from gyropt.models.fatigue.predictor import FatiguePredictor
from gyropt.models.predictor import Predictor, learn
from gyropt.tables import (
    NEW_LAB,
    PUBLISHED,
    FatigueTable,
    Tables,
    TestTable,
    is_published,
    load_tests,
    select_lab,
    to_name_key,
)

_DEFAULT_ARCHITECTURE = "sheet"
UNNAMED_LAB = "your lab"
"""The lab of fatigue tests that name none, unless compression tests do."""


def learn_fatigue(
    data: Tables | FatigueTable = (),
    *,
    lab: str | None = None,
    material: AlloyLike | None = None,
    architecture: str | None = None,
    finish: str | None = None,
    condition: str | None = None,
    stress_ratio: float | None = None,
    static_predictor: Predictor | None = None,
    encoding: str | None = None,
) -> FatiguePredictor:
    """Bind the fatigue model to one lab's tests.

    Parameters
    ----------
    data : path, DataFrame, a sequence of them, or FatigueTable
        The user's tables of fatigue tests, and of compression tests.
    lab : str, optional
        The default is the only lab in `data`, or else a new lab. A sheet that names no lab is
        taken as this lab's.
    material : Alloy, str or path, optional
        It is required only if `data` names a user-defined alloy.
    architecture, finish, condition, stress_ratio : optional
        Those of the tests, if none of them states it.
    static_predictor : Predictor, optional
        From `learn`, for the static strength of lattices. The default is fitted to `data`.
    encoding : str, optional
        The codec of text files that are not UTF-8. The default is detected.

    Returns
    -------
    FatiguePredictor

    Raises
    ------
    InputError
        If a table or an argument is invalid, or no test comes from `lab`.
    """
    alloys = [] if material is None else [resolve_alloy(material)]
    if stress_ratio is not None:
        validate_stress_ratio(stress_ratio)
    if not isinstance(table := data, FatigueTable):
        table = FatigueTable.read(
            table, alloys=alloys, stress_ratio=stress_ratio, encoding=encoding
        )
    static_table = TestTable.read(table.compression_sources, alloys=alloys)
    static_tests = load_tests(static_table)
    # A workbook's sheet of fatigue tests is one that the compression tests' reader skips.
    notes = [note for note in static_table.notes if note not in static_table.skipped_sheet_notes]
    notes += table.notes

    labs = pd.concat([table.coupons[LAB], table.devices[LAB]])
    lab = _select_fatigue_lab(labs, static_tests, lab)
    if lab is None and len(labs):
        names = format_names(list(labs.unique()))
        notes.append(
            f"The tests come from several labs ({names}). This is for {NEW_LAB}: name one."
        )
    static_lab = _select_static_lab(static_table, static_tests, lab)
    coupons, devices = (
        rows[rows[LAB].isna() | (rows[LAB] == lab)] for rows in (table.coupons, table.devices)
    )
    arguments = {
        FINISH: finish and parse_finish(finish),
        CONDITION: condition and parse_condition(condition),
    }
    coupons, devices = (
        _fill_missing(rows, arguments, {FINISH: AS_BUILT}, notes) for rows in (coupons, devices)
    )
    is_lattice = coupons[DENSITY] < MIN_SOLID_DENSITY_PCT
    lattices = _fill_missing(
        coupons[is_lattice].fillna({SURFACE: GYROID.name}),
        {ARCHITECTURE: architecture and parse_architecture(architecture)},
        {ARCHITECTURE: select_default_architecture(static_tests, static_lab)},
        notes,
    )
    coupons = pd.concat([coupons[~is_lattice], lattices]).sort_index()

    def fit_static_predictor() -> Predictor:
        return static_predictor or replace(learn(static_table, material=material), lab=static_lab)

    return FatiguePredictor(
        lab, coupons, devices, fit_static_predictor, tuple(dict.fromkeys(notes))
    )


def select_default_architecture(static_tests: pd.DataFrame, lab: str | None) -> str:
    """Return the architecture of most of the lab's compression tests, or else `sheet`."""
    architectures = static_tests.loc[static_tests[LAB] == lab, ARCHITECTURE]
    return next(iter(architectures.mode()), _DEFAULT_ARCHITECTURE)


def _select_fatigue_lab(
    labs: pd.Series, static_tests: pd.DataFrame, requested: str | None
) -> str | None:
    """Return the lab to predict for. `labs` has each fatigue test's lab, or NaN."""
    named = pd.DataFrame({LAB: labs.dropna().unique(), PUBLISHED: False})
    if requested is None:
        lab = select_lab(named if len(named) else static_tests)
        return lab or (UNNAMED_LAB if labs.hasnans else None)
    spellings = {to_name_key(name): name for name in named[LAB]}
    if to_name_key(requested) in spellings or labs.hasnans:
        return spellings.get(to_name_key(requested), requested)
    return select_lab(pd.concat([named, static_tests[[LAB, PUBLISHED]]]), requested)


def _select_static_lab(table: TestTable, tests: pd.DataFrame, lab: str | None) -> str | None:
    """Return the name of `lab` among the compression `tests`. A table that names none is its."""
    names = {to_name_key(name): name for name in tests[LAB].unique()}
    if lab is not None and to_name_key(lab) in names:
        return names[to_name_key(lab)]
    is_unnamed = table.raw_rows.loc[~is_published(table.raw_rows), LAB].isna().all()
    return select_lab(tests) if is_unnamed else None


def _fill_missing(
    tests: pd.DataFrame,
    arguments: Mapping[str, str | None],
    defaults: Mapping[str, str],
    notes: list[str],
) -> pd.DataFrame:
    """Fill a wholly empty column from `arguments`, and any other from `defaults`, with a note."""
    for column, argument in arguments.items():
        is_missing = tests[column].isna()
        value = (argument if is_missing.all() else None) or defaults.get(column)
        if value and is_missing.any():
            notes.append(f"Fatigue tests that state no {column} count as {value!r}.")
            tests = tests.fillna({column: value})
    return tests
