"""The S-N figure: the median curve, its two intervals, and the lab's tests."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gyropt.api import FatigueAnalysis
from gyropt.core import COLUMNS, CYCLES, RUNOUT
from gyropt.models import CurveSelection
from gyropt.report.plotting import BLUE, INK, MUTED, ORANGE, format_log_axis, render_as_png

_MIN_LIFE_SPAN = 1e4, 1e7
_LIFE_MARGIN = 1.6  # a factor, on each side
_POINT_COUNT = 200
_SUPERSCRIPTS = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")


@render_as_png
def plot_sn_curve(analysis: FatigueAnalysis, title: str) -> Figure:
    """Plot a material's stress amplitude, or a device's maximum load, against the life."""
    selection, strengths = analysis.selection, analysis.strengths
    name = selection.maximum_column if selection.is_device else selection.amplitude_column
    scale = 1 / selection.amplitude_fraction if selection.is_device else 1
    lives = analysis.lives[np.isfinite(analysis.lives[CYCLES])]
    marked = np.r_[_MIN_LIFE_SPAN, selection.curve.tests[CYCLES], strengths[CYCLES], lives[CYCLES]]
    cycles = np.geomspace(marked.min() / _LIFE_MARGIN, marked.max() * _LIFE_MARGIN, _POINT_COUNT)
    strength = selection.curve.predict_strength(cycles, selection.stress_ratio)

    figure = Figure(figsize=(8, 5.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(cycles, scale * strength.median.median, color=BLUE, label="Median")
    for distribution, subject, alpha in (
        (strength.specimen, "one specimen", 0.12),
        (strength.median, "the median", 0.25),
    ):
        low, _, high = scale * np.array(distribution.compute_interval())
        label = f"90 % interval of {subject}"
        axes.fill_between(cycles, low, high, color=BLUE, alpha=alpha, linewidth=0, label=label)
    _draw_tests(axes, selection, scale)
    requested = np.r_[strengths[[CYCLES, name]], lives[[CYCLES, name]]]
    axes.plot(*requested.T, "D", color=ORANGE, markersize=5, label="Requested")
    axes.set(xscale="log", yscale="log", xlim=cycles[[0, -1]], xlabel="Cycles", title=title)
    axes.set_ylabel(f"{COLUMNS[name].label.capitalize()} ({COLUMNS[name].unit})")
    axes.xaxis.set_major_formatter(
        lambda value, _: "10" + f"{np.log10(value):.0f}".translate(_SUPERSCRIPTS)
    )
    format_log_axis(axes.yaxis)
    axes.grid(color=MUTED, alpha=0.2, linewidth=0.6)
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _draw_tests(axes: Axes, selection: CurveSelection, scale: float) -> None:
    """Draw each test. One of a related curve keeps its distance from that curve's median."""
    curve, tests = selection.curve, selection.curve.tests
    if tests.empty:
        return
    cycles, is_runout = tests[CYCLES].to_numpy(), tests[RUNOUT].to_numpy()
    medians = curve.predict_strength(cycles, selection.stress_ratio).median.median
    levels = scale * medians * np.exp(curve.test_residuals)
    is_direct = tests.index.isin(selection.direct_tests.index)
    for mask, marker, color, label in (
        (~is_direct & ~is_runout, "o", MUTED, "Failure, converted to this curve"),
        (~is_direct & is_runout, ">", MUTED, "Run-out, converted to this curve"),
        (is_direct & ~is_runout, "o", INK, "Failure"),
        (is_direct & is_runout, ">", INK, "Run-out"),
    ):
        if mask.any():
            face_color = color if marker == "o" else "white"
            axes.plot(
                cycles[mask],
                levels[mask],
                marker,
                markersize=4.5 if marker == "o" else 7,
                color=color,
                markerfacecolor=face_color,
                label=label,
            )
