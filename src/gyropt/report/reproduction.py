"""Text tables and output files of the reproduced study.

Where the paper reports a value, it follows the reproduced value in brackets.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    ARCHITECTURES,
    COLUMNS,
    ENERGY,
    MODULUS,
    PROPERTIES,
    YIELD,
    write_directory,
)
from gyropt.models import DEFAULT_MODEL, MODELS
from gyropt.paper import (
    ADDED,
    ITERATION,
    PUBLISHED_PREFIX,
    TABLE_NAMES,
    TARGETS_MPA,
    VALIDATION_CREDIT,
    Reproduction,
)
from gyropt.report.candidates import SETTING_HEADERS, format_checks
from gyropt.report.formatting import (
    PROTOCOL_LABELS,
    TextTable,
    format_number,
    format_range,
    render_page,
)
from gyropt.tables import to_csv

type Row = Mapping[Any, Any]
type CellFormatter = Callable[[Row], str]
_HEADERS = SETTING_HEADERS | {
    MODULUS: "test modulus\nMPa",
    YIELD: "yield strength\nMPa",
    "youngs_modulus_change_pct": "modulus\nchange, %",
    "yield_strength_change_pct": "strength\nchange, %",
    ENERGY: "energy\nJ/mm³",
    "low_j_mm3": "gap from\nJ/mm³",
    "high_j_mm3": "to\nJ/mm³",
    "added_tests": "Iteration 2's\ntests in it",
}


_LEARNING_CURVE_FILES = {"network": "fig10_network_curves.png", "sheet": "fig11_sheet_curves.png"}
REPRODUCTION_FILE_NAMES = [
    "report.html",
    "reproduction.json",
    *(f"{name}.csv" for name in (*TABLE_NAMES, "predictions")),
    *(
        f"{name}.png"
        for name in ("all_models", "fig7_energy", "fig12_iterations", "fig13_validation")
    ),
    *_LEARNING_CURVE_FILES.values(),
    *(f"maps_{architecture}.png" for architecture in ARCHITECTURES),
]
"""Every file that `save_reproduction` can write."""


def save_reproduction(
    result: Reproduction, folder: str | os.PathLike, *, overwrite: bool = False
) -> None:
    """Write the HTML report of the reproduced study, with its figures and CSV tables.

    Parameters
    ----------
    result : Reproduction
        Result of `gyropt.reproduce`.
    folder : str or path
        Output directory. It is created if it does not exist.
    overwrite : bool, default False
        Whether to replace existing files.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the directory cannot be written.
    """
    figures, document = _render_figures(result), result.get_contents()
    page = render_page(
        "reproduction.html",
        study=result,
        contents=document,
        models=MODELS,
        targets_mpa=TARGETS_MPA,
        builds_credit=VALIDATION_CREDIT,
        added=result.tests[ADDED].sum(),
        tables=tabulate_reproduction(result.tables),
        differences=_tabulate_differences(result.tables["paired_differences"]),
        figures=figures,
        curves=[figures[name] for name in _LEARNING_CURVE_FILES.values() if name in figures],
    )
    tables = result.tables | {"predictions": result.predictions}
    files = {f"{name}.csv": to_csv(table) for name, table in tables.items()} | figures
    files |= {"reproduction.json": result.to_json().encode(), "report.html": page}
    write_directory(folder, files, overwrite=overwrite, replaces=REPRODUCTION_FILE_NAMES)


def tabulate_reproduction(tables: Mapping[str, pd.DataFrame]) -> dict[str, TextTable]:
    """Return the displayed subset of a `Reproduction`'s tables as text, under the same names."""
    formatters: dict[str, Callable[[pd.DataFrame], TextTable]] = {
        "claims": _tabulate_rows,
        "all_models": lambda rows: _tabulate_pivot(
            rows, ["protocol", "model"], _format_rmse_and_median
        ),
        "fig7_energy_gaps": _tabulate_rows,
        "table2_designs": lambda rows: _tabulate_rows(rows.drop(columns=[ENERGY, "target_mpa"])),
        "table3_top_five": _tabulate_rows,
        "table4_sensitivity": _tabulate_rows,
        "table5_fixed_split": _tabulate_rmse,
        "table6_cross_validation": _tabulate_rmse,
        "validation_builds": _tabulate_validation_builds,
    }
    return {
        name: format_table(tables[name])
        for name, format_table in formatters.items()
        if name in tables
    }


def _tabulate_rmse(scores: pd.DataFrame) -> TextTable:
    return _tabulate_pivot(scores, ["model"], _append_published(_format_rmse))


def _tabulate_differences(differences: pd.DataFrame) -> dict[str, TextTable]:
    """Return a table of paired RMSE differences for each question."""
    return {
        str(question): _tabulate_pivot(rows, ["protocol", "model", "rival"], _format_difference)
        for question, rows in differences.groupby("question", sort=False)
    }


def _tabulate_validation_builds(errors: pd.DataFrame) -> TextTable:
    """Return the measurements, the paper's predictions, and each model's prediction and error."""
    default_errors = errors[errors["model"] == DEFAULT_MODEL]

    def build_row(label: str, format_cell: CellFormatter) -> list[str]:
        _, [row] = _tabulate_pivot(default_errors.assign(model=label), ["model"], format_cell)
        return row

    header, (default_row, *other_rows) = _tabulate_pivot(errors, ["model"], _format_prediction)
    return header, [
        build_row("measured", lambda row: format_number(row["measured_mpa"], 4)),
        build_row("the paper's networks", lambda row: _format_prediction(_select_published(row))),
        default_row,
        build_row(
            "its 90 % interval",
            lambda row: format_range((row["low_mpa"], row["high_mpa"])),
        ),
        *other_rows,
    ]


def _tabulate_rows(table: pd.DataFrame) -> TextTable:
    """Return one text row for each row of `table`."""
    hidden_prefixes = (PUBLISHED_PREFIX, "extrapolation", "printability")
    names = [name for name in table if not name.startswith(hidden_prefixes)]
    formatters = {
        _HEADERS.get(name, name): _append_published(partial(_format_value, name)) for name in names
    }
    if "printability" in table:
        formatters["checks"] = format_checks
    return list(formatters), [
        [format_cell(row) for format_cell in formatters.values()]
        for row in table.to_dict("records")
    ]


def _tabulate_pivot(
    table: pd.DataFrame, keys: Sequence[str], format_cell: CellFormatter
) -> TextTable:
    """Return a row for each value of `keys`, and a column for each architecture and property."""
    columns = list(product(sorted(table[ARCHITECTURE].unique()), PROPERTIES))
    text_rows = []
    for _, group in table.groupby(list(keys), sort=False):
        rows = group.to_dict("records")
        cells = {(row[ARCHITECTURE], row["property"]): format_cell(row) for row in rows}
        labels = [_format_value(key, rows[0]) for key in keys]
        text_rows.append(labels + [cells.get(column, "-") for column in columns])
    headers = [f"{architecture}\n{COLUMNS[name].label}" for architecture, name in columns]
    return [*keys, *headers], text_rows


def _append_published(format_cell: CellFormatter) -> CellFormatter:
    """Wrap `format_cell` so that it appends the paper's value in brackets, if there is one."""

    def format_both(row: Row) -> str:
        text, published_text = format_cell(row), format_cell(_select_published(row))
        return text if published_text == "-" else f"{text} ({published_text})"

    return format_both


def _select_published(row: Row) -> Row:
    """Return the paper's values in `row`, with the prefix removed from their keys."""
    return {
        key.removeprefix(PUBLISHED_PREFIX): value
        for key, value in row.items()
        if key.startswith(PUBLISHED_PREFIX)
    }


def _format_prediction(row: Row) -> str:
    if math.isnan(row["predicted_mpa"]):
        return "no answer"
    return f"{format_number(row['predicted_mpa'], 4)} / {row['error_pct']:+z.0f} %"


def _format_value(name: str, row: Row) -> str:
    value = row.get(name, math.nan)
    if isinstance(value, str):
        return PROTOCOL_LABELS[value] if name == "protocol" else value
    if name.endswith("change_pct") and math.isfinite(value):
        return f"{value:+z.1f}"
    return format_number(value, 3 if name.endswith("j_mm3") else 5 if name == MODULUS else 4)


def _format_rmse(row: Row) -> str:
    mean, std = (format_number(row.get(name)) for name in ("rmse_mpa", "rmse_sd_mpa"))
    return mean if std == "-" else f"{mean} ± {std}"


def _format_rmse_and_median(row: Row) -> str:
    return f"{format_number(row['rmse_mpa'])} / {row['median_error_pct']:.0f} %"


def _format_difference(row: Row) -> str:
    mean, low, high = (format_number(row[f"{name}_mpa"]) for name in ("difference", "low", "high"))
    return f"{mean} ({low} to {high}){'' if row['outcome'] == 'unclear' else ' ' + row['outcome']}"


def _render_figures(result: Reproduction) -> dict[str, bytes]:
    """Return the PNG figures by file name."""
    from gyropt.report.evaluation_figures import (
        plot_iterations,
        plot_learning_curves,
        plot_model_scores,
    )
    from gyropt.report.process_map import plot_process_maps
    from gyropt.report.property_figures import plot_energy_density

    tables = result.tables
    figures = {
        "all_models.png": plot_model_scores(tables["all_models"]),
        "fig7_energy.png": plot_energy_density(result.data_summary),
        "fig13_validation.png": _plot_validation(result),
    }
    for architecture in result.tests[ARCHITECTURE].unique():
        curves = tables["fig10_11_learning_curves"]
        figures[_LEARNING_CURVE_FILES[architecture]] = plot_learning_curves(curves, architecture)
    if (tables["fig12_iterations"][ITERATION] == 1).any():
        figures["fig12_iterations.png"] = plot_iterations(tables["fig12_iterations"])
    for architecture, study_design in result.designs.items():
        figures[f"maps_{architecture}.png"] = plot_process_maps(study_design.process_search)
    return figures


def _plot_validation(result: Reproduction) -> bytes:
    from gyropt.report.evaluation_figures import plot_parity

    rows = result.tables["fig13_validation"]
    best_models = rows.groupby(ARCHITECTURE)["model"].first()
    name = " and ".join(
        f"{model} for {architecture}" for architecture, model in best_models.items()
    )
    return plot_parity(rows, f"{name}: the validation rows of the fixed split")
