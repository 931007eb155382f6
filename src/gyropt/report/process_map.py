"""Power–speed maps around one candidate: a static figure, and contours for the browser.

Map coordinates (x, y) run from 0 to 1 on logarithmic axes of scan speed and laser power.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from contourpy import contour_generator
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from gyropt.core import COLUMNS, LATTICE_MODULUS, MODULUS, POWER, PROBABILITY, SPEED, YIELD
from gyropt.optimization import (
    SETTING_STEPS,
    CandidateEvaluation,
    Design,
    PowerSpeedMap,
    Target,
    vary_candidate,
)
from gyropt.physics import MELT_CHECKS
from gyropt.report.candidates import select_modulus_column, tabulate_predictions
from gyropt.report.formatting import TextTable, format_number
from gyropt.report.plotting import INK, RED, format_log_axis, render_as_png

_HATCHES = dict(zip(MELT_CHECKS, ("///", "\\\\\\", "..."), strict=True))
_TEST_MARKER: Any = {"marker": "o", "ms": 4.5, "color": "white", "mec": INK, "ls": ""}
_CANDIDATE_MARKER: Any = {"marker": "*", "ms": 15, "color": RED, "mec": "white", "ls": ""}
_BAND_COUNT = 10
_MIN_COLOR_SPAN = 0.02  # relative range of the colour scale, so that noise is not magnified
_TICKS = np.outer([1, 10, 100, 1_000, 10_000], [1, 1.5, 2, 3, 5, 7]).ravel()
_MAX_TICK_COUNT = 8


@dataclass(frozen=True)
class MapLayer:
    """One quantity at each grid point of a map. A centred layer has a symmetric colour scale."""

    title: str
    colormap: str
    values: pd.Series
    is_centered: bool = False


def build_map_layers(rows: pd.DataFrame, target: Target, best: pd.Series) -> dict[str, MapLayer]:
    """Return the layers of modulus, yield strength, deviation from the target and uncertainty.

    A layer without values, such as the uncertainty of a model without intervals, is omitted.
    """
    modulus = select_modulus_column(rows)
    targets_mpa = {
        constraint.response.name: constraint.nominal_value
        for constraint in target.constraints
        if constraint.response.name in (LATTICE_MODULUS, MODULUS, YIELD)
    }
    name, target_mpa = next(iter(targets_mpa.items()), (modulus, best[modulus]))
    label = COLUMNS[name].label
    reference = "target" if targets_mpa else "candidate"
    modulus_title = f"{COLUMNS[modulus].label.capitalize()}, MPa"
    deviation_title = f"{label.capitalize()} against the {reference}, %"
    uncertainty_title = f"Uncertainty: {label} × or ÷ (90 %)"
    deviation_pct = 100 * (rows[name] / target_mpa - 1)
    uncertainty_factor = np.sqrt(rows[f"{name}_high"] / rows[f"{name}_low"])
    layers = {
        "modulus": MapLayer(modulus_title, "viridis", rows[modulus]),
        "yield": MapLayer("Yield strength, MPa", "viridis", rows[YIELD]),
        "deviation": MapLayer(deviation_title, "RdBu_r", deviation_pct, is_centered=True),
        "uncertainty": MapLayer(uncertainty_title, "YlOrBr", uncertainty_factor),
    }
    return {key: layer for key, layer in layers.items() if layer.values.notna().any()}


@render_as_png
def plot_process_maps(design: Design) -> Figure:
    """Plot every layer of the selected candidate's map."""
    layers = build_map_layers(design.map.rows, design.target, design.best)
    figure = Figure(figsize=(10.5, 8))
    figure.subplots_adjust(left=0.07, right=0.97, bottom=0.13, top=0.95, wspace=0.07, hspace=0.27)
    for index, layer in enumerate(layers.values(), start=1):
        axes = figure.add_subplot(2, 2, index)
        handles = _draw_layer(axes, design, layer)
        if index % 2 == 0:  # shares the power axis of the panel on its left
            axes.set(yticks=[], ylabel="")
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), handleheight=1.4)
    return figure


def build_map_drawing(design: Design) -> dict[str, Any]:
    """Return the selected candidate's layers, regions, tests and ticks as JSON-ready data."""
    process_map, best = design.map, design.best
    layers = build_map_layers(process_map.rows, design.target, best)
    tests = _get_tests(design)[[POWER, SPEED]].dropna().drop_duplicates()
    return {
        "layers": {
            name: _build_bands(layer, len(process_map.power_w)) for name, layer in layers.items()
        },
        "extrapolated": _trace_region(process_map, "extrapolated"),
        "failing": {check: _trace_region(process_map, check) for check in MELT_CHECKS},
        "tests": to_map_coordinates(process_map, *tests.to_numpy(float).T).tolist(),
        "candidate": to_map_coordinates(process_map, best[POWER], best[SPEED]).tolist(),
        "power": _compute_ticks(process_map.power_w),
        "speed": _compute_ticks(process_map.speed_mm_s),
    }


def to_map_coordinates(process_map: PowerSpeedMap, power_w: Any, speed_mm_s: Any) -> np.ndarray:
    """Return the map coordinates of powers and speeds, shape (..., 2)."""
    x = _normalize_log(process_map.speed_mm_s, speed_mm_s)
    y = _normalize_log(process_map.power_w, power_w)
    return np.stack([x, y], axis=-1)


def from_map_coordinates(process_map: PowerSpeedMap, x: float, y: float) -> tuple[float, float]:
    """Return the power and speed at (x, y), rounded to the machine's steps."""

    def interpolate_axis(axis: np.ndarray, fraction: float, step: float) -> float:
        return step * float(round(axis[0] * (axis[-1] / axis[0]) ** fraction / step))

    power_w = interpolate_axis(process_map.power_w, y, SETTING_STEPS[POWER])
    speed_mm_s = interpolate_axis(process_map.speed_mm_s, x, SETTING_STEPS[SPEED])
    return power_w, speed_mm_s


def tabulate_map_point(design: Design, power_w: float, speed_mm_s: float) -> TextTable:
    """Return the selected candidate's predictions at another power and speed."""
    settings = vary_candidate(
        design.best, {POWER: np.array([power_w]), SPEED: np.array([speed_mm_s])}
    )
    rows = design.predictor.predict_table(settings, design.limits.min_wall_mm)
    rows[PROBABILITY] = CandidateEvaluation(
        design.problem, design.predictor.get_lattice_type(design.best), settings
    ).compute_probability()
    header, [cells] = tabulate_predictions(rows)
    columns = {"point": f"{power_w:g} W, {speed_mm_s:,g} mm/s"}
    columns |= dict(zip(header[1:], cells[1:], strict=True))
    return list(columns), [list(columns.values())]


def _draw_layer(axes: Axes, design: Design, layer: MapLayer) -> list[Any]:
    """Draw one layer with its failing and extrapolated regions. Return the legend handles."""
    process_map = design.map
    values = layer.values.to_numpy().reshape(len(process_map.power_w), -1)
    limit = max(np.nanmax(np.abs(values)), 1)
    color_limits: Any = {"vmin": -limit, "vmax": limit} if layer.is_centered else {}
    contours = axes.contourf(
        process_map.speed_mm_s, process_map.power_w, values, 12, cmap=layer.colormap, **color_limits
    )
    axes.figure.colorbar(contours, ax=axes, pad=0.02, ticks=list(contours.levels)[1::3])

    _draw_region(axes.contourf, process_map, "extrapolated", colors="white", alpha=0.55)
    _draw_region(
        axes.contour, process_map, "extrapolated", colors=INK, linestyles="--", linewidths=0.8
    )
    handles: list[Any] = [
        Patch(facecolor="white", edgecolor=INK, ls="--", label="extrapolated (pale)")
    ]
    for check, hatch in _HATCHES.items():
        if process_map.regions[check].any():
            region = _draw_region(axes.contourf, process_map, check, colors="none", hatches=[hatch])
            region.set(edgecolor=(0.2, 0.2, 0.2, 0.55), linewidth=0.4)
            handles.append(Patch(facecolor="none", edgecolor="0.35", hatch=hatch, label=check))

    tests = _get_tests(design)
    axes.plot(tests[SPEED], tests[POWER], **_TEST_MARKER)
    axes.plot(design.best[SPEED], design.best[POWER], **_CANDIDATE_MARKER)
    axes.set(title=layer.title, xlabel="Scan speed, mm/s", ylabel="Laser power, W")
    axes.set(
        xscale="log",
        yscale="log",
        xlim=process_map.speed_mm_s[[0, -1]],
        ylim=process_map.power_w[[0, -1]],
    )
    format_log_axis(axes.xaxis)
    format_log_axis(axes.yaxis)
    return [
        Line2D([], [], label="candidate", **_CANDIDATE_MARKER),
        Line2D([], [], label="tested", **_TEST_MARKER),
        *handles,
    ]


def _draw_region(
    draw: Callable[..., Any], process_map: PowerSpeedMap, region: str, **style: Any
) -> Any:
    """Draw the mask of `region` with `draw`, which is `contour` or `contourf`."""
    mask = process_map.regions[region]
    x, y = (
        np.geomspace(axis[0], axis[-1], len(mask))
        for axis in (process_map.speed_mm_s, process_map.power_w)
    )
    return draw(x, y, mask.astype(float), levels=[0.5, 1.5], **style)


def _normalize_log(axis: np.ndarray, values: Any) -> np.ndarray:
    """Return the position of `values` on a logarithmic axis, from 0 to 1."""
    return np.log(values / axis[0]) / np.log(axis[-1] / axis[0])


def _compute_ticks(axis: np.ndarray) -> list[tuple[float, str]]:
    """Return the position and label of each tick."""
    ticks = _TICKS[(axis[0] <= _TICKS) & (axis[-1] >= _TICKS)]
    ticks = ticks[:: 1 + (len(ticks) - 1) // _MAX_TICK_COUNT] if len(ticks) > 1 else axis[[0, -1]]
    return [(float(_normalize_log(axis, tick)), format_number(tick)) for tick in ticks]


def _build_bands(layer: MapLayer, power_count: int) -> dict[str, Any]:
    """Return a layer's title, filled contour bands and colour bar labels."""
    values = layer.values.to_numpy(float).reshape(power_count, -1)
    min_value, max_value = np.nanmin(values), np.nanmax(values)
    if layer.is_centered:
        max_value = max(-min_value, max_value, 1)
        min_value = -max_value
    min_value = min(min_value, max_value * (1 - _MIN_COLOR_SPAN))
    edges = np.asarray(MaxNLocator(_BAND_COUNT).tick_values(min_value, max_value))
    colors = colormaps[layer.colormap](np.linspace(0.05, 0.95, len(edges) - 1))
    levels = zip(np.linspace(0, 1, len(edges)).tolist(), edges, strict=True)
    return {
        "title": layer.title,
        "bands": [
            {"colour": to_hex(color), "rings": _trace_rings(values, low, high)}
            for color, low, high in zip(colors, [-np.inf, *edges[1:-1]], edges[1:], strict=True)
        ],
        "levels": [(fraction, format_number(edge + 0, 4)) for fraction, edge in levels][::2],
    }


def _trace_region(process_map: PowerSpeedMap, name: str) -> list[Any]:
    return _trace_rings(process_map.regions[name].astype(float), 0.5, 1.5)


def _trace_rings(values: np.ndarray, low: float, high: float) -> list[Any]:
    """Return the exterior and interior rings of the region where low < values <= high.

    `values` has shape (powers, speeds).
    """
    y, x = (np.linspace(0, 1, count) for count in values.shape)
    contours = contour_generator(x, y, values, fill_type="ChunkCombinedOffset")
    filled: Any = contours.filled(low, high)
    [points], [starts] = filled
    if points is None:
        return []
    return [ring.tolist() for ring in np.split(points.round(3), starts[1:-1])]


def _get_tests(design: Design) -> pd.DataFrame:
    """Return the tests of the selected candidate's lattice type."""
    return design.predictor.get_lattice_tests(design.predictor.get_lattice_type(design.best))
