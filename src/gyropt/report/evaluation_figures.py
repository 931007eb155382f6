"""Figures of model accuracy: parity plots, learning curves and RMSE comparisons."""

from itertools import product
from math import nan

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from gyropt.core import ARCHITECTURE, COLUMNS, PROPERTIES
from gyropt.evaluation import PROTOCOLS, Evaluation, compute_error_pct
from gyropt.models import BASELINE_NAMES, LAB_MODEL_NAMES, MODEL_NAMES, NETWORK_NAMES
from gyropt.report.formatting import PROTOCOL_LABELS, format_number
from gyropt.report.plotting import (
    ARCHITECTURE_COLORS,
    GREEN,
    INK,
    MUTED,
    PURPLE,
    format_log_axis,
    render_as_png,
)

_AXIS_MARGIN = 1.5  # factor between the outermost points and the logarithmic axis limits


_MODEL_GROUPS = {
    "told the lab": (GREEN, LAB_MODEL_NAMES),
    "the paper's networks": (PURPLE, NETWORK_NAMES),
    "the paper's baselines": (MUTED, BASELINE_NAMES),
}
_MIN_RMSE_PCT = 1e-6  # keeps an exact fit finite on a logarithmic axis


def plot_model_parity(result: Evaluation, model: str) -> bytes:
    """Return the parity plot of one model's held-out predictions, as a PNG."""
    rows = result.predictions[result.predictions["model"] == model]
    title = PROTOCOLS[result.protocol].title
    return plot_parity(rows, f"{model}: {title[0].lower()}{title[1:]}")


@render_as_png
def plot_parity(rows: pd.DataFrame, title: str) -> Figure:
    """Plot predicted against measured values, with 90 % intervals.

    There is a panel for each property and each number of revealed specimens.
    """
    rows = pd.DataFrame({"revealed": 0, "repeat": 0, "low_mpa": nan, "high_mpa": nan, **rows})
    revealed_counts = sorted(rows["revealed"].unique())
    is_grid = len(revealed_counts) > 1
    figure = Figure(
        figsize=(3.7 * len(revealed_counts), 7.8) if is_grid else (9.4, 5), layout="constrained"
    )
    shape = (len(PROPERTIES), len(revealed_counts)) if is_grid else (1, len(PROPERTIES))
    panels = product(PROPERTIES, revealed_counts)
    for (name, revealed), axes in zip(panels, figure.subplots(*shape).flat, strict=True):
        property_rows = rows[rows["property"] == name]
        panel_rows = property_rows[property_rows["revealed"] == revealed]
        if panel_rows.empty:
            axes.set_axis_off()
            continue
        values = property_rows[["measured_mpa", "predicted_mpa"]].stack()
        _draw_parity(axes, panel_rows, (values.min() / _AXIS_MARGIN, values.max() * _AXIS_MARGIN))
        label = COLUMNS[name].label.capitalize()
        label = f"{label}, {revealed} revealed" if is_grid else label
        axes.set_title(
            f"{label}\nmedian error "
            f"{format_number(compute_error_pct(panel_rows).dropna().median(), 2)} %"
        )
    figure.suptitle(title, x=0.01, ha="left")
    return figure


@render_as_png
def plot_learning_curves(curves: pd.DataFrame, architecture: str) -> Figure:
    """Plot each network's training and validation RMSE by epoch (the paper's Figs. 10, 11)."""
    figure = Figure(figsize=(10.5, 3.3))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.15, top=0.8, wspace=0.08)
    panels = figure.subplots(1, len(NETWORK_NAMES), sharex=True, sharey=True)
    for name, axes in zip(NETWORK_NAMES, panels, strict=True):
        rows = curves[(curves["model"] == name) & (curves[ARCHITECTURE] == architecture)]
        for split, color in ("training", MUTED), ("validation", ARCHITECTURE_COLORS[architecture]):
            axes.plot(
                rows["epoch"],
                100 * rows[f"{split}_rmse"] + _MIN_RMSE_PCT,
                color=color,
                label=split,
            )
        axes.set(title=name, xlabel="Epoch", yscale="log")
    panels[0].set_xscale("symlog", linthresh=1, linscale=0.4)
    panels[0].set_xticks(ticks := [0, 1, 10, 100, 1000], map(str, ticks))
    panels[0].set(xlim=(0, ticks[-1] * 1.8), ylabel="RMSE, % of the solid's value")
    format_log_axis(panels[0].yaxis)
    figure.suptitle(f"{architecture.capitalize()} gyroids", x=0.08, ha="left")
    figure.legend(handles=list(panels[0].lines), loc="upper right", ncols=2)
    return figure


@render_as_png
def plot_iterations(scores: pd.DataFrame) -> Figure:
    """Plot each network's validation RMSE in the two iterations (the paper's Fig. 12)."""
    panels = _group_by_panel(scores)
    figure = Figure(figsize=(max(6, 2.7 * len(panels)), 3.4), layout="constrained")
    positions = np.arange(len(NETWORK_NAMES))
    for (title, rows), axes in zip(panels.items(), figure.subplots(1, len(panels)), strict=True):
        rmse_mpa = rows.pivot_table("rmse_mpa", "model", "iteration").reindex(NETWORK_NAMES)
        for iteration, offset, color in (1, -0.2, MUTED), (2, 0.2, PURPLE):
            label = f"Iteration {iteration}"
            axes.bar(positions + offset, rmse_mpa[iteration], 0.4, color=color, label=label)
        axes.set_xticks(positions, NETWORK_NAMES)
        axes.set_title(title)
    figure.axes[0].set_ylabel("Validation RMSE, MPa")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


@render_as_png
def plot_model_scores(scores: pd.DataFrame) -> Figure:
    """Plot each model's mean RMSE over folds with its 95 % interval; one row per protocol."""
    protocols = list(scores["protocol"].unique())
    column_count = len(_group_by_panel(scores))
    figure = Figure(
        figsize=(1.4 + 2.3 * column_count, 0.4 + 3.4 * len(protocols)), layout="constrained"
    )
    grid = figure.subplots(len(protocols), column_count, sharex="col", sharey=True, squeeze=False)
    colors = {name: color for color, names in _MODEL_GROUPS.values() for name in names}
    for protocol, row_axes in zip(protocols, grid, strict=True):
        for (title, rows), axes in zip(_group_by_panel(scores).items(), row_axes, strict=True):
            bars = rows[rows["protocol"] == protocol].set_index("model").reindex(MODEL_NAMES)
            axes.barh(MODEL_NAMES, bars["rmse_mpa"], color=[colors[name] for name in MODEL_NAMES])
            error_bar_mpa = (
                bars[["rmse_low_mpa", "rmse_high_mpa"]].sub(bars["rmse_mpa"], axis=0).abs()
            )
            axes.errorbar(
                bars["rmse_mpa"],
                MODEL_NAMES,
                xerr=error_bar_mpa.T,
                fmt="none",
                color=INK,
                elinewidth=0.8,
                capsize=2,
            )
            axes.set(title=title, xlabel=f"RMSE, MPa, {PROTOCOL_LABELS[protocol]}")
            axes.tick_params(labelbottom=True)
    grid[0, 0].invert_yaxis()
    handles = [Patch(color=color, label=label) for label, (color, _) in _MODEL_GROUPS.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure


def _draw_parity(axes: Axes, rows: pd.DataFrame, limits: tuple[float, float]) -> None:
    axes.plot(limits, limits, color=MUTED, linewidth=0.8)
    # One repeat shows the scatter; more would only overplot.
    for architecture, points in rows[rows["repeat"] == 0].groupby(ARCHITECTURE):
        color, measured = ARCHITECTURE_COLORS[architecture], points["measured_mpa"]
        axes.vlines(measured, points["low_mpa"], points["high_mpa"], color=color, alpha=0.25)
        axes.scatter(measured, points["predicted_mpa"], 16, color, label=architecture, zorder=3)
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits, aspect="equal")
    axes.set(xlabel="Measured, MPa", ylabel="Predicted, MPa")
    format_log_axis(axes.xaxis)
    format_log_axis(axes.yaxis)
    axes.legend(loc="upper left")


def _group_by_panel(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the scores of each architecture and property, by panel title."""
    groups = scores.groupby([ARCHITECTURE, "property"])
    keys = product(sorted(scores[ARCHITECTURE].unique()), PROPERTIES)
    return {
        f"{architecture.capitalize()} {COLUMNS[name].label}": groups.get_group((architecture, name))
        for architecture, name in keys
    }
