"""Stress–strain figures that show how each quantity was derived from a curve."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from gyropt.curves import PLATEAU_END_RATIO, YIELD_OFFSET, DeviceTest, Specimen
from gyropt.report.formatting import format_number, format_range
from gyropt.report.plotting import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, RED, render_as_png

_MAX_PLOTTED_POINTS = 50_000  # a longer curve is decimated
_MAX_MARKED_POINTS = 2_000  # below this, each sample gets a marker
_MAX_LEGEND_ENTRIES = 12  # with more specimens, the legend is omitted
_CAPTION_WIDTH = 140


@render_as_png
def plot_curve(specimen: Specimen) -> Figure:
    """Plot the whole curve with its plateau, and the elastic region with its fit and offset line.

    Raw samples are grey. The corrected curve, without toe, slips and loops, is black.
    """
    strain_pct, stress_mpa = _get_shifted_curve(specimen)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    figure.suptitle(specimen.specimen, x=0.01, ha="left", fontweight="bold")
    full_axes, elastic_axes = figure.subplots(1, 2)
    for axes, title in [(full_axes, "Whole test"), (elastic_axes, "First rise")]:
        axes.plot(strain_pct, stress_mpa, color=MUTED, linewidth=0.8)
        if loading := specimen.loading:
            axes.plot(100 * loading.strain, loading.stress_mpa, color=INK, linewidth=1, zorder=2.1)
        axes.set(title=title, xlabel="Strain, toe removed (%)", ylabel="Stress (MPa)")
    if len(stress_mpa) < _MAX_MARKED_POINTS:
        elastic_axes.plot(strain_pct, stress_mpa, ".", color=MUTED, markersize=4)
    _add_warnings(figure, specimen.doubts)
    _draw_plateau(full_axes, specimen)
    _draw_elastic_fit(elastic_axes, specimen, strain_pct, stress_mpa)
    return figure


@render_as_png
def plot_curve_overlay(specimens: Sequence[Specimen]) -> Figure:
    """Plot replicate curves from a common strain origin."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.set_prop_cycle(cycler(linestyle=["-", "--"]) * rcParams["axes.prop_cycle"])
    lines = [axes.plot(*_get_shifted_curve(specimen), linewidth=1)[0] for specimen in specimens]
    axes.set(xlabel="Strain, toe removed (%)", ylabel="Stress (MPa)")
    if len(specimens) <= _MAX_LEGEND_ENTRIES:
        figure.legend(
            lines, [specimen.specimen for specimen in specimens], loc="outside right upper"
        )
    return figure


@render_as_png
def plot_device_curve(test: DeviceTest) -> Figure:
    """Plot a device's samples with the fitted line, and its permanent travel with the offset."""
    columns, quantities, scale = test.columns, test.quantities, test.travel_per_strain
    trace = test.trace[:: len(test.trace) // _MAX_PLOTTED_POINTS + 1]
    loads, load_unit, travel_unit = trace.stress_mpa, columns.load_unit, columns.travel_unit
    travel = scale * (trace.strain - trace.strain[0] - (quantities.toe_strain_pct or 0) / 100)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    figure.suptitle(f"{test.specimen}, in {test.load}", x=0.01, ha="left", fontweight="bold")
    _add_warnings(figure, test.doubts)
    full_axes, offset_axes = figure.subplots(1, 2, sharey=True)
    full_axes.plot(travel, loads, color=MUTED, linewidth=0.8)
    full_axes.set(title="Whole test", xlabel=f"Travel, toe removed ({travel_unit})")
    full_axes.set(ylabel=f"Load ({load_unit})")
    if not (test.stiffness and test.window and (loading := quantities.loading)):
        offset_axes.set_axis_off()
        return figure
    corrected_travel, corrected_loads = scale * loading.strain, loading.stress_mpa
    full_axes.plot(corrected_travel, corrected_loads, color=INK, linewidth=1)
    label = f"window {format_range(test.window)} {load_unit}"
    full_axes.axhspan(*test.window, color=BLUE, alpha=0.1, linewidth=0, label=label)
    label = f"stiffness {format_number(test.stiffness, 4)} {load_unit}/{travel_unit}"
    full_axes.axline((0, 0), slope=test.stiffness, color=BLUE, linewidth=1, label=label)
    full_axes.legend(loc="lower right")

    # A compliant fixture would hide the offset in a plot of the whole travel.
    offset_axes.plot(travel - loads / test.stiffness, loads, color=MUTED, linewidth=0.8)
    permanent = corrected_travel - corrected_loads / test.stiffness
    offset_axes.plot(permanent, corrected_loads, color=INK, linewidth=1)
    label = f"offset {format_number(test.offset)} {travel_unit}"
    offset_axes.axvline(test.offset, color=ORANGE, linewidth=1, linestyle="--", label=label)
    if test.yield_load:
        label = f"yield {format_number(test.yield_load, 4)} {load_unit}"
        offset_axes.plot(test.offset, test.yield_load, "o", color=RED, zorder=3, label=label)
    offset_axes.set(title="Less the elastic travel", xlabel=f"Permanent travel ({travel_unit})")
    offset_axes.set(xlim=(-test.offset, 4 * test.offset))
    offset_axes.legend(loc="lower right")
    return figure


def _add_warnings(figure: Figure, warnings: Sequence[str]) -> None:
    if warnings:
        text = fill(" ".join(warnings), _CAPTION_WIDTH)
        figure.supxlabel(text, x=0.01, ha="left", color=RED, fontsize="medium")


def _get_shifted_curve(specimen: Specimen) -> tuple[np.ndarray, np.ndarray]:
    """Return strain in per cent, measured from the fitted line's intercept, and stress."""
    trace = specimen.trace[:: len(specimen.trace) // _MAX_PLOTTED_POINTS + 1]
    strain_pct = 100 * (trace.strain - trace.strain[0]) - (specimen.toe_strain_pct or 0)
    return strain_pct, trace.stress_mpa


def _draw_plateau(axes: Axes, specimen: Specimen) -> None:
    """Mark the first maximum, the plateau stress and the plateau end."""
    if specimen.first_maximum_mpa and specimen.first_maximum_strain_pct:
        label = f"first maximum {format_number(specimen.first_maximum_mpa)} MPa"
        axes.plot(
            specimen.first_maximum_strain_pct,
            specimen.first_maximum_mpa,
            "^",
            color=PURPLE,
            zorder=3,
            label=label,
        )
    if specimen.plateau_stress_mpa and specimen.plateau_range_pct:
        label = f"plateau {format_number(specimen.plateau_stress_mpa)} MPa"
        axes.plot(
            specimen.plateau_range_pct,
            [specimen.plateau_stress_mpa] * 2,
            color=GREEN,
            lw=2.5,
            label=label,
        )
        if specimen.plateau_end_strain_pct:
            label = f"plateau end {format_number(specimen.plateau_end_strain_pct)} %"
            end_mpa = PLATEAU_END_RATIO * specimen.plateau_stress_mpa
            axes.plot(specimen.plateau_end_strain_pct, end_mpa, "s", color=GREEN, label=label)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="best")


def _draw_elastic_fit(
    axes: Axes, specimen: Specimen, strain_pct: np.ndarray, stress_mpa: np.ndarray
) -> None:
    """Draw the fit window, the modulus line, the offset line and the yield point."""
    if not (specimen.youngs_modulus_mpa and specimen.window_mpa):
        reason = specimen.reasons["youngs_modulus_mpa"]
        axes.set(title=f"No modulus: {reason}", xlabel="Strain (%)")
        return
    slope = specimen.youngs_modulus_mpa / 100
    reference_mpa = max(specimen.yield_strength_mpa or 0, specimen.window_mpa[1])
    max_strain_pct = 2 * (reference_mpa / slope + 100 * YIELD_OFFSET)
    window = format_range(specimen.window_mpa)
    axes.axhspan(
        *specimen.window_mpa, color=BLUE, alpha=0.1, linewidth=0, label=f"window {window} MPa"
    )
    label = f"modulus {format_number(specimen.youngs_modulus_mpa, 4)} MPa"
    axes.axline((0, 0), slope=slope, color=BLUE, linewidth=1, label=label)
    axes.axline(
        (100 * YIELD_OFFSET, 0), slope=slope, color=ORANGE, lw=1, ls="--", label="0.2 % offset"
    )
    if specimen.yield_strength_mpa:
        yield_strain_pct = specimen.yield_strength_mpa / slope + 100 * YIELD_OFFSET
        label = f"yield {format_number(specimen.yield_strength_mpa, 4)} MPa"
        axes.plot(
            yield_strain_pct, specimen.yield_strength_mpa, "o", color=RED, zorder=3, label=label
        )
    max_stress_mpa = stress_mpa.max(where=strain_pct <= max_strain_pct, initial=reference_mpa)
    axes.set(
        xlim=(-0.2 * max_strain_pct, max_strain_pct),
        ylim=(-0.03 * max_stress_mpa, 1.1 * max_stress_mpa),
    )
    axes.legend(loc="lower right")
