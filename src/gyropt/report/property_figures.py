"""Figures of modulus and yield strength against density, wall offset and energy density."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gyropt.core import (
    ARCHITECTURE,
    ARCHITECTURES,
    COLUMNS,
    CONDITION,
    DENSITY,
    IDEAL_MODULUS,
    LAB,
    MATERIAL,
    MODULUS,
    PROPERTIES,
    SETTINGS,
    STRAIN_METHOD,
    SURFACE,
    YIELD,
    compute_energy_density_j_mm3,
)
from gyropt.models import Predictor, get_conditions
from gyropt.optimization import Design, compute_offset_density_pct, vary_candidate
from gyropt.report.candidates import select_modulus_column
from gyropt.report.plotting import (
    ARCHITECTURE_COLORS,
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    RED,
    format_log_axis,
    render_as_png,
)
from gyropt.tables import DataSummary, is_published, is_ti64_gyroid

_SAMPLE_COUNT = 40
_AXIS_MARGIN = 1.15  # factor by which the density axis extends beyond the data
_DENSITY_SPAN_PCT, _OFFSET_SPAN_MM = 5, 0.06  # either side of the candidate
_MIN_DENSITY_SPAN_PCT = (20, 35)  # always on the axis, even with no tests


@render_as_png
def plot_moduli(predictor: Predictor, candidate: pd.Series) -> Figure:
    """Plot the lattice, test and ideal modulus against density, at the candidate's settings."""
    lattice_type = predictor.get_lattice_type(candidate)
    tests = predictor.get_lattice_tests(lattice_type)
    span_pct = [
        *tests[DENSITY],
        candidate[DENSITY] / _AXIS_MARGIN,
        candidate[DENSITY] * _AXIS_MARGIN,
    ]
    density_pct = np.geomspace(
        max(min(span_pct) / _AXIS_MARGIN, 1), min(max(span_pct) * _AXIS_MARGIN, 100), _SAMPLE_COUNT
    )
    predictions = predictor.predict_table(vary_candidate(candidate, {DENSITY: density_pct}))
    modulus_column = select_modulus_column(predictions)

    figure = Figure(figsize=(6.4, 4.4))
    figure.subplots_adjust(left=0.13, right=0.97, bottom=0.12, top=0.92)
    axes = figure.add_subplot(xscale="log", yscale="log")
    _draw_band(axes, density_pct, predictions, modulus_column, COLUMNS[modulus_column].label)
    if modulus_column != MODULUS:
        test_label = f"what your test will read ({candidate[STRAIN_METHOD]})"
        axes.plot(density_pct, predictions[MODULUS], color=ORANGE, ls="-.", label=test_label)
    axes.plot(
        density_pct, predictions[IDEAL_MODULUS], color=INK, ls=":", lw=1, label="ideal modulus"
    )
    is_lab_test = tests[LAB] == predictor.lab
    for rows, color, owner in (
        (tests[~is_lab_test], MUTED, "other labs'"),
        (tests[is_lab_test], ORANGE, "your"),
    ):
        if rows[MODULUS].notna().any():
            axes.plot(rows[DENSITY], rows[MODULUS], "o", ms=4, color=color, label=f"{owner} tests")
    axes.plot(
        candidate[DENSITY], candidate[modulus_column], "*", ms=13, color=RED, label="candidate"
    )
    axes.set(xlabel="Relative density as drawn, %", ylabel="Modulus, MPa")
    axes.set_title(f"Moduli of the {lattice_type}")
    format_log_axis(axes.xaxis)
    format_log_axis(axes.yaxis)
    axes.legend(loc="upper left", fontsize=8.5)
    return figure


@render_as_png
def plot_geometry_sensitivity(design: Design) -> Figure:
    """Plot the candidate's properties against density and wall offset, at a fixed process."""
    predictor, best = design.predictor, design.best
    steps = np.linspace(-1, 1, _SAMPLE_COUNT + 1)
    nominal_pct, offset_mm = best[DENSITY] + _DENSITY_SPAN_PCT * steps, _OFFSET_SPAN_MM * steps
    sweeps = {
        "Relative density as drawn, %": (nominal_pct, nominal_pct.clip(1, 100)),
        "Walls thicker than expected by, mm": (
            offset_mm,
            compute_offset_density_pct(predictor, best, offset_mm),
        ),
    }
    figure = Figure(figsize=(10, 6.2))
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.14, top=0.97, wspace=0.06, hspace=0.08)
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    for column, (label, (x, density_pct)) in zip(grid.T, sweeps.items(), strict=True):
        predictions = predictor.predict_table(vary_candidate(best, {DENSITY: density_pct}))
        for axes, name in zip(column, (select_modulus_column(predictions), YIELD), strict=True):
            _draw_band(axes, x, predictions, name, "median")
            axes.plot(x[_SAMPLE_COUNT // 2], best[name], "*", ms=13, color=RED, label="candidate")
            bounds = [
                bound
                for constraint in design.target.constraints
                if constraint.response.name == name
                for bound in (constraint.low, constraint.high)
            ]
            for bound in filter(lambda bound: 0 < bound < np.inf, bounds):
                axes.axhline(bound, color=GREEN, ls="--", lw=1, label="target")
            axes.set(xlabel=label, ylabel=f"{COLUMNS[name].label.capitalize()}, MPa")
            axes.label_outer()
    handles = {artist.get_label(): artist for axes in grid.flat for artist in axes.lines}
    figure.legend(handles=handles.values(), loc="lower center", ncols=len(handles))
    return figure


@render_as_png
def plot_lab_intervals(predictor: Predictor, architecture: str, name: str) -> Figure:
    """Plot property `name` against density, with the 90 % intervals of this lab and a new lab.

    The other settings are those of the lab's latest test, or unknown if it has no test.
    """
    latest_test = predictor.lab_tests[predictor.lab_tests[ARCHITECTURE] == architecture][-1:]
    fixed_values: dict[str, Any] = {ARCHITECTURE: architecture, MATERIAL: predictor.material}
    for column in (SURFACE, CONDITION, STRAIN_METHOD, *SETTINGS):
        fixed_values[column] = latest_test[column].iloc[0] if len(latest_test) else np.nan
    if pd.isna(fixed_values[CONDITION]):  # required if the lab has tests in several conditions
        fixed_values[CONDITION] = [np.nan, *get_conditions(predictor.lab_tests)][-1]
    lattice_type = predictor.get_lattice_type(fixed_values)
    tests = predictor.get_lattice_tests(lattice_type)
    lab_tests = tests[tests[LAB] == predictor.lab]
    span_pct = [*tests[DENSITY], *_MIN_DENSITY_SPAN_PCT]
    density_pct = np.geomspace(min(span_pct), max(span_pct), _SAMPLE_COUNT)
    inputs = pd.DataFrame(fixed_values | {DENSITY: density_pct})
    bands = {"a new lab": (predictor.predict_table(inputs.assign(**{LAB: None})), MUTED)}
    if predictor.lab:
        bands["this lab"] = (predictor.predict_table(inputs.assign(**{LAB: predictor.lab})), BLUE)
    # Report the interval width at the lab's median density; it grows with distance from there.
    median_pct = np.median(lab_tests[DENSITY] if len(lab_tests) else span_pct)
    reference_index = np.abs(density_pct - median_pct).argmin()

    figure = Figure(figsize=(5.2, 3.9))
    figure.subplots_adjust(left=0.15, right=0.98, bottom=0.13, top=0.92)
    axes = figure.add_subplot()
    for lab_label, (rows, color) in bands.items():
        low, high = rows[f"{name}_low"], rows[f"{name}_high"]
        label = f"{lab_label}: × or ÷ {np.sqrt(high[reference_index] / low[reference_index]):.2f}"
        axes.fill_between(density_pct, low, high, color=color, alpha=0.22, lw=0, label=label)
    _draw_tests(axes, tests.drop(lab_tests.index), lab_tests, name)
    axes.set_title(f"{COLUMNS[name].label.capitalize()} of the {lattice_type}")
    return figure


@render_as_png
def plot_energy_density(summary: DataSummary) -> Figure:
    """Plot the tests' properties against energy density, and shade the untested gaps.

    There is a column per architecture and a row per property. Marker size grows with density.
    """
    figure = Figure(figsize=(10, 6.8), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True)
    tests = summary.tests[is_ti64_gyroid(summary.tests)]
    for architecture, column in zip(ARCHITECTURES, grid.T, strict=True):
        gaps = summary.gaps[summary.gaps[ARCHITECTURE] == architecture]
        rows = tests[tests[ARCHITECTURE] == architecture]
        rows = rows.assign(energy=compute_energy_density_j_mm3(rows)).dropna(subset="energy")
        for name, axes in zip(PROPERTIES, column, strict=True):
            measured = rows.dropna(subset=name)
            axes.set_ylabel(f"{COLUMNS[name].label.capitalize()}, MPa")
            if measured.empty:
                axes.text(0.5, 0.5, "no tests", color=MUTED, ha="center", transform=axes.transAxes)
                axes.set_yticks([])
                continue
            for is_published_group, points in measured.groupby(is_published(measured)):
                axes.scatter(
                    points["energy"],
                    points[name],
                    s=6 + 1.2 * points[DENSITY],
                    color=ARCHITECTURE_COLORS[architecture] if is_published_group else INK,
                    marker="o" if is_published_group else "D",
                    edgecolor="white",
                    alpha=0.8,
                    zorder=1 if is_published_group else 2,
                    label="published" if is_published_group else "yours",
                )
            for gap in gaps.itertuples():
                gap_bounds = gap.low_j_mm3, gap.high_j_mm3
                axes.axvspan(*gap_bounds, fc="#e9ecef", ec="white", lw=1.5, zorder=0, label="gap")
            axes.set(xscale="log", yscale="log")
            format_log_axis(axes.yaxis)
        column[0].set_title(f"{architecture.capitalize()} gyroids")
        column[1].set_xlabel("Energy density P / (V·H·T), J/mm³")
    if grid[0, 0].get_xscale() == "log":
        format_log_axis(grid[0, 0].xaxis)
    handles = {
        artist.get_label(): artist
        for axes in grid.flat
        for artist in [*axes.collections, *axes.patches]
    }
    title = "Larger marks are denser lattices"
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=3, title=title)
    return figure


def _draw_band(axes: Axes, x: np.ndarray, predictions: pd.DataFrame, name: str, label: str) -> None:
    """Draw the median of column `name`, and its 90 % interval if it has one."""
    if predictions[f"{name}_low"].notna().any():
        label += ", with 90 % interval"
    axes.plot(x, predictions[name], color=BLUE, lw=2, label=label)
    axes.fill_between(
        x, predictions[f"{name}_low"], predictions[f"{name}_high"], color=BLUE, alpha=0.15, lw=0
    )


def _draw_tests(axes: Axes, other_tests: pd.DataFrame, lab_tests: pd.DataFrame, name: str) -> None:
    axes.plot(
        other_tests[DENSITY], other_tests[name], "o", ms=3.5, color=MUTED, label="other labs' tests"
    )
    if len(lab_tests):
        axes.plot(
            lab_tests[DENSITY],
            lab_tests[name],
            "o",
            color=ORANGE,
            mec="white",
            label="this lab's tests",
        )
    axes.set(xscale="log", yscale="log", xlabel="Relative density, %", ylabel="MPa")
    format_log_axis(axes.xaxis)
    format_log_axis(axes.yaxis)
    axes.legend(loc="upper left", fontsize=8.5)
