"""`gyropt.record`: add measured specimens to a table, and compare the model before and after."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gyropt.api.appending import AppendResult, append_curves, find_doubt_error
from gyropt.api.recording import add_specimens
from gyropt.core import (
    BUILD,
    CONDITION,
    CURVE_ID,
    LAB,
    MASS,
    MATERIAL,
    MODULUS,
    PROPERTIES,
    SETTINGS,
    SOURCE,
    SPECIMEN,
    SURFACE,
    UNLOADING_MODULUS,
    AlloyLike,
    InputError,
    Result,
    Surface,
    parse_condition,
    resolve_alloy,
    resolve_surface,
    validate_settings,
    validate_value,
)
from gyropt.curves import Curves, Specimen
from gyropt.models import DEFAULT_MODEL, make_model, substitute_definitions
from gyropt.tables import (
    RowStatus,
    Table,
    TableFile,
    TestTable,
    compute_data_hash,
    get_label,
    read_plan,
    to_source,
)


@dataclass(frozen=True)
class Comparison:
    """One measurement, with the model's prediction without and with this call's specimens.

    `before_mpa` and `after_mpa` are the ends of 90 % intervals for a new specimen of the same
    settings and lab. `narrowed_pct` compares their widths on the model's logarithmic scale. The
    fields are the JSON keys.
    """

    specimen: str
    lab: str
    property: str
    measured_mpa: float
    predicted_mpa: float
    before_mpa: tuple[float, float]
    after_mpa: tuple[float, float]
    narrowed_pct: float


@dataclass(frozen=True)
class Recording(AppendResult, Result):
    """The result of `record`, with the attributes of `AppendResult`.

    Attributes
    ----------
    curves : Curves
    comparisons : tuple of Comparison
    data_hash : str
        Of the tests after the call.
    """

    curves: Curves
    comparisons: tuple[Comparison, ...]
    data_hash: str

    def get_contents(self) -> dict[str, Any]:
        learned = {"comparisons": list(map(asdict, self.comparisons)), "data_hash": self.data_hash}
        return self.curves.get_contents() | self.to_members() | learned


def record(
    curves: Curves,
    table: Table | TableFile,
    *,
    plan: Table | None = None,
    architecture: str | None = None,
    lab: str | None = None,
    surface: Surface | str | None = None,
    material: AlloyLike | None = None,
    condition: str | None = None,
    build: str | None = None,
    mass_g: float | Sequence[float] | None = None,
    accept: bool = False,
    confirm_sizes: bool = False,
    encoding: str | None = None,
    **settings: float | None,
) -> Recording:
    """Add the results of `gyropt.curve` to a table of tests.

    A specimen's settings come from the keywords, or from the row with its name in `plan` or else in
    `table`. Only the architecture and the density are required. A curve that is already in the
    table is skipped.

    Parameters
    ----------
    curves : Curves
    table : path
        A CSV file, which is created if it does not exist.
    plan : path or DataFrame, optional
        Planned builds, matched to the specimens by name.
    architecture, lab, surface, material, condition, build : optional
        The values of these columns for every specimen.
    mass_g : float or sequence of float, optional
        One mass for each specimen, in order.
    accept : bool
        Whether to record a specimen with warnings. One that was given a window is recorded anyway.
    confirm_sizes : bool
        Whether to record a result that depends on a planned or assumed size.
    encoding : str, optional
        The codec of a `table` or `plan` that is not UTF-8. The default is detected.
    **settings : float
        Named as the columns are, such as `relative_density_pct=30`.

    Returns
    -------
    Recording

    Raises
    ------
    InputError
        If a value or a row of `table` is invalid, or no specimen can be recorded and none is in the
        table already. The table is then unchanged.
    """
    specimens, alloys = curves.specimens, [] if material is None else [resolve_alloy(material)]
    labels = {
        LAB: lab,
        SURFACE: surface and resolve_surface(surface).name,
        MATERIAL: alloys and alloys[0].name,
        CONDITION: condition and parse_condition(condition),
        BUILD: None if build is None else str(build),
    }
    shared_cells = validate_settings(architecture, settings)
    shared_cells |= {name: label for name, label in labels.items() if label}
    cells = [shared_cells | mass_cell for mass_cell in _validate_masses(mass_g, specimens)]
    skip_reasons = [_find_skip_reason(specimen, accept) for specimen in specimens]
    planned = None if plan is None else read_plan(to_source(plan, encoding), alloys)
    if not isinstance(table, TableFile):
        table = TableFile(to_source(table, encoding), alloys=alloys)

    def add_rows(current: TestTable, indices: list[int]) -> TestTable:
        return add_specimens(
            current,
            [specimens[index] for index in indices],
            [cells[index] for index in indices],
            planned,
            confirm_sizes=confirm_sizes,
        )

    updated, new_indices, result = append_curves(table, specimens, skip_reasons, add_rows)
    curve_ids = [specimen.curve_id for specimen in specimens]
    row_notes = _collect_row_notes(updated, [curve_ids[index] for index in new_indices])
    result = replace(result, notes=(*result.notes, *row_notes))
    tests = updated.select_tests()
    inputs = substitute_definitions(tests, updated.user_alloys)
    comparisons = _compare_predictions(inputs, tests[CURVE_ID].isin(curve_ids))
    data_hash = compute_data_hash(tests)
    return Recording(**vars(result), curves=curves, comparisons=comparisons, data_hash=data_hash)


def _validate_masses(
    mass_g: float | Sequence[float] | None, specimens: Sequence[Specimen]
) -> list[dict[str, float]]:
    """Return each specimen's mass as a dict of cells, which is empty if `mass_g` is None."""
    if mass_g is None:
        return [{} for _ in specimens]
    masses_g = np.atleast_1d(mass_g).astype(float).tolist()
    if len(masses_g) != len(specimens):
        names = ", ".join(specimen.specimen for specimen in specimens)
        raise InputError(
            f"Specimens: {len(specimens)}. Masses: {len(masses_g)}.",
            f"Give one mass for each, in this order: {names}.",
            MASS,
        )
    return [{MASS: validate_value(MASS, value)} for value in masses_g]


def _find_skip_reason(specimen: Specimen, accept: bool) -> InputError | None:
    if not specimen.youngs_modulus_mpa:
        return InputError(
            f"{specimen.specimen} has no modulus to record: {specimen.reasons[MODULUS]}.",
            "Look at its figure, and try a window.",
            "window_mpa",
        )
    return find_doubt_error(specimen, accept, "window_mpa")


def _collect_row_notes(table: TestTable, curve_ids: list[str]) -> list[str]:
    """Return what the user should check in the new rows, and every outlier in `table`."""
    rows = table.rows[table.rows[CURVE_ID].isin(curve_ids)]
    notes = [f"The lab is {name!r}." for name in rows[LAB].unique()]
    if unknown := [get_label(name) for name in SETTINGS if rows[name].isna().any()]:
        notes.append(f"Left empty, as unknown: {', '.join(unknown)}. Fill them in if you can.")
    if UNLOADING_MODULUS in rows and len(unloaded := rows.dropna(subset=UNLOADING_MODULUS)):
        names = ", ".join(unloaded[SPECIMEN])
        notes.append(f"The unloading modulus is the one learnt from: {names}.")
    for index, validation in enumerate(table.validations):
        is_new_and_unused = index in rows.index and validation.status != RowStatus.TESTED
        if is_new_and_unused or validation.status == RowStatus.OUTLIER:
            source = table.rows[SOURCE][index]
            notes.append(f"Left out {source}: {validation.reason} {validation.fix}".strip())
    return notes


def _compare_predictions(tests: pd.DataFrame, is_new: pd.Series) -> tuple[Comparison, ...]:
    """Return a comparison for each measured property of the rows in the mask `is_new`."""
    new_tests = tests[is_new]
    if new_tests.empty:
        return ()
    next_build = new_tests.drop(columns=BUILD, errors="ignore")
    models = (make_model(DEFAULT_MODEL).fit(X, X[PROPERTIES]) for X in (tests[~is_new], tests))
    before, after = (model.predict_distribution(next_build).compute_interval() for model in models)
    narrowed_pct = 100 * (1 - np.log(after.high / after.low) / np.log(before.high / before.low))
    measured_mpa = new_tests[PROPERTIES].to_numpy(float)
    return tuple(
        Comparison(
            specimen=str(new_tests[SPECIMEN].iloc[row]),
            lab=new_tests[LAB].iloc[row],
            property=PROPERTIES[column],
            measured_mpa=float(measured_mpa[row, column]),
            predicted_mpa=float(before.median[row, column]),
            before_mpa=(float(before.low[row, column]), float(before.high[row, column])),
            after_mpa=(float(after.low[row, column]), float(after.high[row, column])),
            narrowed_pct=float(narrowed_pct[row, column]),
        )
        for row, column in np.argwhere(np.isfinite(measured_mpa))
    )
