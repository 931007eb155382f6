"""Text tables of candidates and predictions, for the terminal, the report and the page."""

from typing import Any

import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    COLUMNS,
    CONDITION,
    DENSITY,
    ENERGY,
    EXTRAPOLATION,
    FATIGUE_LOAD,
    FATIGUE_TORQUE,
    GOVERNING_LOAD,
    HATCH,
    IDEAL_MODULUS,
    INTERVAL_SUFFIXES,
    LAB,
    LATTICE_MODULUS,
    LAYER,
    MATERIAL,
    MAX_DISPLACEMENT,
    MODULUS,
    PORE,
    POWER,
    PRINTABILITY,
    PRINTED_DENSITY,
    PRINTED_PORE,
    PRINTED_WALL,
    PROBABILITY,
    REASON,
    SETTINGS,
    SHEAR_STIFFNESS,
    SHEAR_TEST_STIFFNESS,
    SHEAR_YIELD_LOAD,
    SOLVER_ERROR,
    SOLVER_METHOD,
    SPECIMEN,
    SPEED,
    STIFFNESS,
    STRAIN_METHOD,
    SURFACE,
    TEST_STIFFNESS,
    TORSIONAL_STIFFNESS,
    TORSIONAL_TEST_STIFFNESS,
    UNTESTED,
    WALL,
    YIELD,
    YIELD_FACTOR,
    YIELD_LOAD,
    YIELD_TORQUE,
)
from gyropt.models import Predictor
from gyropt.optimization import get_change_column
from gyropt.report.formatting import TextTable, build_table, format_duration, format_number
from gyropt.slicing import BUILD_TIME, LASER_TIME
from gyropt.tables import NEW_LAB

SETTING_HEADERS: dict[str, str] = {
    POWER: "power\nW",
    SPEED: "speed\nmm/s",
    HATCH: "hatch\nmm",
    LAYER: "layer\nmm",
    DENSITY: "density\n%",
    CELL: "cell\nmm",
}
_PART_RESPONSES = (
    STIFFNESS,
    YIELD_LOAD,
    SHEAR_YIELD_LOAD,
    YIELD_TORQUE,
    YIELD_FACTOR,
    FATIGUE_LOAD,
    FATIGUE_TORQUE,
)
_PART_DETAILS = (
    TEST_STIFFNESS,
    SHEAR_STIFFNESS,
    SHEAR_TEST_STIFFNESS,
    TORSIONAL_STIFFNESS,
    TORSIONAL_TEST_STIFFNESS,
    MAX_DISPLACEMENT,
)
MODULUS_DESCRIPTIONS = {
    LATTICE_MODULUS: "the stiffness of the printed lattice itself, which is what bone feels",
    MODULUS: "what your compression test will read; by crosshead, that holds the rig's flexing too",
    IDEAL_MODULUS: "the simulated stiffness of the geometry as drawn, in flawless metal",
}


def tabulate_settings(rows: pd.DataFrame) -> TextTable:
    """Return the settings, with the derived energy density, wall thickness and pore size."""
    columns = {
        "#": _format_row_names(rows),
        "lattice": list(rows[ARCHITECTURE] + " " + rows[SURFACE]),
    }
    for name in (LAB, MATERIAL, CONDITION, STRAIN_METHOD):
        if rows[name].nunique(dropna=False) > 1:
            columns[COLUMNS[name].label] = list(rows[name].fillna(NEW_LAB if name == LAB else "-"))
    columns |= {header: _format_numbers(rows[name], 5) for name, header in SETTING_HEADERS.items()}
    columns["energy\nJ/mm3"] = _format_numbers(rows[ENERGY], 2)
    return build_table(
        columns | {"wall\nmm": _format_lengths(rows[WALL]), "pore\nmm": _format_lengths(rows[PORE])}
    )


def tabulate_predictions(rows: pd.DataFrame) -> TextTable:
    """Return the medians with 90 % intervals, the success probability and the failed checks."""
    modulus = select_modulus_column(rows)
    part_columns = select_part_columns(rows)
    responses = [*part_columns, modulus] if part_columns else [modulus, YIELD]
    columns = {"#": _format_row_names(rows)} | _format_interval_columns(rows, responses)
    if GOVERNING_LOAD in rows and part_columns != [STIFFNESS, YIELD_LOAD]:
        columns["governs"] = list(rows[GOVERNING_LOAD])
    if PROBABILITY in rows:
        columns["chance"] = [
            "-" if pd.isna(probability) else format_probability(probability)
            for probability in rows[PROBABILITY]
        ]
    columns["checks"] = [format_checks(row) for row in rows.to_dict("records")]
    return build_table(columns | ({REASON: list(rows[REASON])} if REASON in rows else {}))


def tabulate_details(rows: pd.DataFrame) -> TextTable:
    """Return the test readings, the as-printed geometry and the build time."""
    columns = {"#": _format_row_names(rows)}
    if SOLVER_METHOD in rows:
        columns |= _format_interval_columns(
            rows, [name for name in (*_PART_DETAILS, YIELD) if name in rows]
        )
        solvers = zip(rows[SOLVER_METHOD], rows[SOLVER_ERROR], strict=True)
        columns["solver,\nerror"] = [
            f"{method}, {error_pct:.0f} %" for method, error_pct in solvers
        ]
    if select_modulus_column(rows) == LATTICE_MODULUS:
        [readings] = _format_interval_columns(rows, [MODULUS]).values()
        subject = "a coupon" if SOLVER_METHOD in rows else "your"
        columns[f"{subject} test will read\nMPa (90 %)"] = readings
        columns |= _format_interval_columns(rows, [PRINTED_DENSITY])
        sizes = zip(
            _format_lengths(rows[PRINTED_WALL]), _format_lengths(rows[PRINTED_PORE]), strict=True
        )
        columns["printed wall,\npore, mm"] = [", ".join(pair) for pair in sizes]
    columns["ideal\nMPa"] = _format_numbers(rows[IDEAL_MODULUS])
    if BUILD_TIME in rows:
        columns["build\ntime"] = [format_duration(seconds) for seconds in rows[BUILD_TIME]]
        columns["laser\ntime"] = [format_duration(seconds) for seconds in rows[LASER_TIME]]
    return build_table(columns)


def tabulate_sensitivity(rows: pd.DataFrame) -> TextTable:
    """Return each perturbed case's settings, responses and relative changes."""
    columns = {"case": list(rows["case"])}
    varied_settings = [name for name in (POWER, SPEED, DENSITY) if rows[name].nunique() > 1]
    columns |= {SETTING_HEADERS[name]: _format_numbers(rows[name], 4) for name in varied_settings}
    modulus = select_modulus_column(rows)
    for name in select_part_columns(rows) or (modulus, YIELD):
        label = COLUMNS[name].label
        columns[f"{label}\n{COLUMNS[name].unit}"] = _format_numbers(rows[name], 4)
        columns[
            f"{label.replace('yield ', '').removeprefix('lattice ').removeprefix('test ')}\nchange"
        ] = [f"{change_pct:+z.1f} %" for change_pct in rows[get_change_column(name)]]
    return build_table(columns)


def tabulate_tests(tests: pd.DataFrame) -> TextTable:
    """Return the lab, settings and measured properties of each test."""
    headers = SETTING_HEADERS | {MODULUS: "test modulus\nMPa", YIELD: "yield strength\nMPa"}
    numbers = {header: _format_numbers(tests[name], 4) for name, header in headers.items()}
    return build_table({"lab": list(tests[LAB])} | numbers)


def select_part_columns(rows: pd.DataFrame) -> list[str]:
    """Return the responses of a part that lead its tables; none for a coupon."""
    return [name for name in _PART_RESPONSES if name in rows]


def select_modulus_column(rows: pd.DataFrame) -> str:
    """Return the lattice modulus column if the model predicts it, else the test modulus column."""
    return LATTICE_MODULUS if rows[LATTICE_MODULUS].notna().any() else MODULUS


def format_with_interval(row: Any, name: str) -> str:
    """Return column `name` as "MEDIAN (LOW to HIGH)", or the median if it has no interval."""
    median, low, high = (format_number(row[name + suffix]) for suffix in INTERVAL_SUFFIXES)
    return median if low == "-" else f"{median} ({low} to {high})"


def format_probability(probability: float) -> str:
    """Return a percentage, capped at "over 99 %" because no prediction is certain."""
    return f"{100 * probability:.0f} %" if probability < 0.995 else "over 99 %"


def format_checks(row: Any) -> str:
    """Return the failed checks; else "incomplete" if a setting is missing; else "ok"."""
    failed = list(row[PRINTABILITY])
    if row.get(UNTESTED) or row[EXTRAPOLATION]:
        failed.append("rests on no test" if row.get(UNTESTED) else "extrapolation")
    is_incomplete = any(pd.isna(row[name]) for name in SETTINGS if name in row)
    return ", ".join(failed) or ("incomplete" if is_incomplete else "ok")


def format_provenance(predictor: Predictor, rows: pd.DataFrame) -> str:
    """Return a sentence that names the lab, the model, the data hash and the seed."""
    labs = rows[LAB].fillna(NEW_LAB).unique()
    unique_values = [rows[name].unique() for name in (MATERIAL, CONDITION, STRAIN_METHOD)]
    context = ", ".join(
        values[0] for values in unique_values if len(values) == 1 and pd.notna(values[0])
    )
    subject = (labs[0] if len(labs) == 1 else "each row's lab") + (
        f" ({context})" if context else ""
    )
    template = (
        "For {subject}, by the {model} model from {tests} tests (data {data_hash}, seed {seed})."
    )
    return template.format(subject=subject, **predictor.get_provenance())


def _format_interval_columns(rows: pd.DataFrame, names: list[str]) -> dict[str, list[str]]:
    """Return a column of medians with intervals for each of `names`, by header."""
    columns = [name + suffix for name in names for suffix in INTERVAL_SUFFIXES]
    records = rows[columns].to_dict("records")
    return {
        f"{COLUMNS[name].label}\n{COLUMNS[name].unit} (90 %)": [
            format_with_interval(row, name) for row in records
        ]
        for name in names
    }


def _format_row_names(rows: pd.DataFrame) -> list[str]:
    """Return each row's specimen name, or else its one-based number."""
    names = rows[SPECIMEN].fillna("") if SPECIMEN in rows else [""] * len(rows)
    return [str(name or number) for number, name in enumerate(names, start=1)]


def _format_numbers(values: pd.Series, digits: int = 3) -> list[str]:
    return [format_number(value, digits) for value in values]


def _format_lengths(lengths_mm: pd.Series) -> list[str]:
    return ["-" if pd.isna(length_mm) else f"{length_mm:.2f}" for length_mm in lengths_mm]
