"""Top view of sliced layers, with their laser tracks."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from gyropt.core import InputError
from gyropt.report.plotting import BLUE, GREEN, ORANGE, RED, render_as_png
from gyropt.slicing import SlicedLayer, Slicer, Slices

_MAX_LAYERS = 12
_METAL_COLOR = "#dde2e7"
_PANEL_INCHES = 6.5  # hatches 0.09 mm apart in a 10 mm part are then 6 pixels apart


@render_as_png
def layers_png(source: Slices | Slicer, numbers: int | Sequence[int] | None = None) -> Figure:
    """Draw layers of a sliced lattice. Only the requested layers are sliced.

    Parameters
    ----------
    source : Slices or Slicer
        Result of `gyropt.slices`, or a slicer.
    numbers : int or sequence of int, optional
        One-based numbers of 1 to 12 layers. The default is the middle layer, and the first layer
        that has an unsupported island, or else layer 1.

    Returns
    -------
    bytes
        A PNG image.

    Raises
    ------
    InputError
        If a layer does not exist, or the number of layers is out of range.
    """
    slicer = source if isinstance(source, Slicer) else source.slicer
    if numbers is None:
        islands = source.islands if isinstance(source, Slices) else []
        numbers = sorted({islands[0].layer if islands else 1, (slicer.layer_count + 1) // 2})
    layer_numbers = np.ravel(numbers).tolist()
    if not 1 <= len(layer_numbers) <= _MAX_LAYERS:
        raise InputError(
            f"A picture holds 1 to {_MAX_LAYERS} layers, got {len(layer_numbers)}.",
            field="preview_layer",
        )

    (x0, y0, _), (x1, y1, _) = slicer.part.bounds_mm
    aspect_scale = np.clip((x1 - x0) / (y1 - y0), 1 / 3, 3) ** 0.5
    column_count = min(math.ceil(len(layer_numbers) ** 0.5 / aspect_scale), len(layer_numbers))
    row_count = math.ceil(len(layer_numbers) / column_count)
    size_in = (
        column_count * _PANEL_INCHES * aspect_scale,
        row_count * _PANEL_INCHES / aspect_scale + 0.5,
    )
    figure, margin_mm = Figure(size_in, layout="constrained"), 0.03 * max(x1 - x0, y1 - y0)
    for panel_index, number in enumerate(layer_numbers, start=1):
        axes = figure.add_subplot(
            row_count, column_count, panel_index, aspect=1, xlabel="x (mm)", ylabel="y (mm)"
        )
        axes.set(xlim=(x0 - margin_mm, x1 + margin_mm), ylim=(y0 - margin_mm, y1 + margin_mm))
        axes.set_title(
            f"Layer {number:g} of {slicer.layer_count}, "
            f"{number * slicer.layer_mm:.4g} mm over the plate"
        )
        _draw_layer(axes, slicer.slice_layer(number))

    track_colors = {"contour": BLUE} | (
        {"single track": ORANGE, "hatch": GREEN} if slicer.hatch_mm else {}
    )
    handles = [Line2D([], [], color=color, label=label) for label, color in track_colors.items()]
    handles.append(
        Line2D([], [], color=RED, marker="o", mfc="none", ls="", label="island on powder")
    )
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure


def _draw_layer(axes: Axes, layer: SlicedLayer) -> None:
    rings = [Path(ring, closed=True) for ring in layer.metal.rings.to_list()]
    axes.add_artist(PathPatch(Path.make_compound_path(*rings), color=_METAL_COLOR, lw=0))
    for lines, color, width in (
        (layer.toolpaths.hatches.to_list(), GREEN, 0.6),
        (layer.toolpaths.contours.to_list(), BLUE, 0.8),
        (layer.toolpaths.single_tracks.to_list(), ORANGE, 1.2),
    ):
        axes.add_collection(LineCollection(lines, colors=color, linewidths=width), autolim=False)
    x_mm, y_mm = (
        [island.x_mm for island in layer.islands],
        [island.y_mm for island in layer.islands],
    )
    axes.plot(
        x_mm, y_mm, "o", color=RED, mfc="none", ms=14, mew=1.5, clip_on=False, in_layout=False
    )
