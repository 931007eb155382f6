"""Text tables and output files of a fatigue analysis, and of a plan of fatigue tests."""

import math
import os
from pathlib import Path

import pandas as pd

from gyropt.api import FatigueAnalysis
from gyropt.core import (
    ARCHITECTURE,
    COLUMNS,
    CONDITION,
    CYCLES,
    DENSITY,
    DEVICE,
    FINISH,
    LOAD_MODE,
    MATERIAL,
    RUNOUT,
    SURFACE,
    InputError,
    isolate_inputs,
    write_directory,
    write_file,
)
from gyropt.models import MAX_LIFE_CYCLES, CurveSelection
from gyropt.optimization import FatiguePlan
from gyropt.report.formatting import (
    TitledTable,
    build_table,
    format_count,
    format_number,
)
from gyropt.tables import NEW_LAB, is_pending_fatigue_table, to_csv

_SHEET_NAME = "fatigue_tests.csv"


def format_fatigue_subject(selection: CurveSelection) -> str:
    """Return text such as `Solid Ti-6Al-4V, machined, HIP, stress ratio -1`."""
    subject = selection.subject
    if selection.is_device:
        name = f"{subject[DEVICE] or 'Device'} in {subject[LOAD_MODE]}"
    elif selection.is_lattice:
        lattice = f"{subject[ARCHITECTURE]} {subject[SURFACE]}"
        name = f"{subject[MATERIAL]} {lattice} at {subject[DENSITY]:g} %"
    else:
        name = f"Solid {subject[MATERIAL]}"
    condition = subject[CONDITION] and f"condition {subject[CONDITION]}"
    parts = [
        name,
        f"finish {subject[FINISH]}",
        condition,
        f"stress ratio {selection.stress_ratio:g}",
    ]
    return ", ".join(filter(None, parts))


def format_fatigue_evidence(selection: CurveSelection) -> str:
    """Return the lab, and the number of its tests that the curve rests on."""
    tests, lab = selection.curve.tests, selection.predictor.lab or NEW_LAB
    if tests.empty:
        return (
            f"For {lab}: {'rests on no test' if selection.is_untested else 'published tests only'}"
        )
    runouts = format_count(int(tests[RUNOUT].sum()), "run-out")
    return f"For {lab}: {format_count(len(tests), 'test')}, with {runouts}"


def tabulate_fatigue(analysis: FatigueAnalysis) -> list[TitledTable]:
    """Return the strengths as amplitudes and as maxima, and any lives."""
    selection, strengths, lives = analysis.selection, analysis.strengths, analysis.lives
    names = [selection.amplitude_column, selection.maximum_column]
    tables = []
    for name in names[::-1] if selection.is_device else names:
        columns = {CYCLES: list(map(_format_life, strengths[CYCLES]))}
        title = f"{COLUMNS[name].label.capitalize()} at a life, {COLUMNS[name].unit}"
        tables.append((*build_table(columns | _format_intervals(strengths, name)), title))
    if len(lives):
        columns = {_format_header(name): list(map(format_number, lives[name])) for name in names}
        tables.append((*build_table(columns | _format_intervals(lives, CYCLES)), "Life, cycles"))
    return [table for table in tables if table[1]]


def tabulate_fatigue_plan(plan: FatiguePlan) -> TitledTable:
    """Return the planned tests."""
    rows, selection = plan.candidates, plan.selection
    columns = {"test": [str(number) for number in range(1, len(rows) + 1)]}
    for name in (selection.amplitude_column, selection.maximum_column):
        columns[_format_header(name)] = [format_number(value, 4) for value in rows[name]]
    columns["chance of\nrun-out, %"] = [
        f"{100 * value:.0f}" for value in rows["runout_probability"]
    ]
    columns["expected\nhours"] = [format_number(value, 2) for value in rows["expected_hours"]]
    title = f"Next fatigue tests, each stopped at {_format_life(plan.cycles)} cycles"
    return (*build_table(columns), title)


def format_fatigue_plan_summary(plan: FatiguePlan) -> str:
    """Return the plan's machine time, and how far it narrows the interval."""
    return (
        f"About {format_number(plan.expected_hours, 2)} machine hours at {plan.frequency_hz:g} Hz. "
        f"The median strength is known to a factor of {plan.interval_factor:.2f} (90 %); expect "
        f"{plan.expected_interval_factor:.2f} after these tests."
    )


def save_fatigue(
    analysis: FatigueAnalysis, directory: str | os.PathLike, *, overwrite: bool = False
) -> None:
    """Write `sn_curve.png`, `strengths.csv`, `lives.csv` if there are any, and `fatigue.json`.

    Parameters
    ----------
    analysis : FatigueAnalysis
        Result of `gyropt.fatigue`.
    directory : str or path
        It is created if it does not exist.
    overwrite : bool, default False
        Whether to replace existing files.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the directory cannot be written.
    """
    from gyropt.report.fatigue_figure import plot_sn_curve

    selection = analysis.selection
    title = f"{format_fatigue_subject(selection)}\n{format_fatigue_evidence(selection)}"
    tables = {"strengths.csv": analysis.strengths, "lives.csv": analysis.lives}
    files = {name: to_csv(rows) for name, rows in tables.items() if len(rows)}
    files["sn_curve.png"] = plot_sn_curve(analysis, title)
    files["fatigue.json"] = analysis.to_json().encode()
    write_directory(Path(directory), files, overwrite=overwrite, replaces=tables)


def save_fatigue_plan(
    plan: FatiguePlan, path: str | os.PathLike, *, overwrite: bool = False
) -> Path:
    """Write the planned tests as a fatigue table, whose `cycles` and `runout` are to be filled in.

    Parameters
    ----------
    plan : FatiguePlan
        Result of `gyropt.plan_fatigue`.
    path : str or path
        A `.csv` file, or a directory for `fatigue_tests.csv`.
    overwrite : bool, default False
        Whether to replace an earlier plan. A table that holds results is never replaced.

    Returns
    -------
    Path
        The table.

    Raises
    ------
    InputError
        If the file may not be replaced, or cannot be written.
    """
    path = Path(path)
    path = path if path.suffix.lower() == ".csv" else path / _SHEET_NAME
    if overwrite and path.is_file():
        with isolate_inputs():
            is_plan = is_pending_fatigue_table(path)
        if not is_plan:
            raise InputError(
                f"{path} may hold results, so it is never replaced.", "Choose another name."
            )
    write_file(path, to_csv(plan.to_sheet()), overwrite=overwrite)
    return path


def _format_header(name: str) -> str:
    return f"{COLUMNS[name].label}\n{COLUMNS[name].unit}"


def _format_life(cycles: float) -> str:
    return (
        f"over {MAX_LIFE_CYCLES:.0e}".replace("+", "")
        if math.isinf(cycles)
        else format_number(cycles)
    )


def _format_intervals(rows: pd.DataFrame, name: str) -> dict[str, list[str]]:
    format_value = _format_life if name == CYCLES else format_number
    columns = {"median": list(map(format_value, rows[name]))}
    for header, prefix in (("one specimen", ""), ("the median", "median_")):
        bounds = rows[[f"{prefix}{name}_low", f"{prefix}{name}_high"]].to_numpy()
        columns[f"90 % interval of\n{header}"] = [
            " to ".join(dict.fromkeys(map(format_value, ends))) for ends in bounds
        ]
    return columns
