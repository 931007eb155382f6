"""Axonometric views of a part: its supports and loads, and its deformed shape."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize, to_rgb
from matplotlib.figure import SubFigure
from matplotlib.patches import Patch as LegendPatch
from trimesh.remesh import subdivide_to_size

from gyropt.report.formatting import format_number
from gyropt.report.plotting import BLUE, GREEN, ORANGE, RED
from gyropt.simulation import Load, PartResponse, Support

_AZIMUTH, _ELEVATION = np.radians([-60, 25])
_EDGES_PER_PART = 40  # triangles are cut this small, so that sorting them by depth hides the rear
_DRAWN_DISPLACEMENT, _ARROW_LENGTH = 0.08, 0.22  # of the part's diagonal
_SURFACE_COLOR = "0.85"
_MAX_LEGEND_ENTRIES = 6


def get_entry_color(entry: Support | Load) -> str:
    if isinstance(entry, Load):
        return ORANGE
    return GREEN if entry.foundation_mpa_mm else BLUE


def draw_load_views(figure: SubFigure, response: PartResponse, load_factor: float) -> None:
    """Draw the load case from above and from below, and the deformed part beside them."""
    conditions, envelope = response.conditions, response.conditions.envelope
    diagonal_mm = float(np.linalg.norm(np.ptp(envelope.bounds_mm, axis=0)))
    edge_mm = diagonal_mm / _EDGES_PER_PART
    surface_mm = _subdivide(envelope.triangles, edge_mm)
    layers = [(surface_mm, _SURFACE_COLOR)]
    layers += [
        (_subdivide(entry.patch.triangles_mm, edge_mm), get_entry_color(entry))
        for entry in conditions.entries
    ]
    counts = [len(triangles_mm) for triangles_mm, _ in layers]
    triangles_mm = np.vstack([triangles_mm for triangles_mm, _ in layers])
    colors = np.repeat([to_rgb(color) for _, color in layers], counts, axis=0)
    lifts_mm = edge_mm * (np.arange(len(colors)) >= counts[0])  # a patch covers the surface
    above, below, deformed = figure.subplots(1, 3)
    for axes, sign, title in (above, 1, "From above"), (below, -1, "From below"):
        view = _build_view(sign)
        _draw_triangles(axes, triangles_mm @ view.T, colors, lifts_mm)
        for load in conditions.loads:
            _draw_arrows(axes, load, view, _ARROW_LENGTH * diagonal_mm)
        axes.set_title(title)

    field_mm = response.compute_elastic_fields(load_factor).displacement_mm
    transfer = response.mesh.build_transfer(surface_mm.reshape(-1, 3))
    displacement_mm = (transfer @ field_mm).reshape(surface_mm.shape)
    lengths_mm = np.linalg.norm(displacement_mm, axis=2)
    scale = float(f"{_DRAWN_DISPLACEMENT * diagonal_mm / lengths_mm.max():.1g}")
    mappable, view = ScalarMappable(Normalize(0, 1000 * lengths_mm.max()), "plasma"), _build_view(1)
    _draw_triangles(deformed, surface_mm @ view.T, np.full((counts[0], 3), 0.93))
    colors = mappable.to_rgba(1000 * lengths_mm.mean(axis=1))[:, :3]
    _draw_triangles(deformed, (surface_mm + scale * displacement_mm) @ view.T, colors)
    deformed.set_title(f"Deformed, × {scale:,.10g}")
    figure.colorbar(mappable, ax=deformed, shrink=0.7, label="displacement (µm)")

    handles = [
        LegendPatch(color=get_entry_color(entry), label=_describe_entry(entry, load_factor))
        for entry in conditions.entries[:_MAX_LEGEND_ENTRIES]
    ]
    figure.legend(handles=handles, loc="outside lower left", ncols=2)
    figure.suptitle(f"The part {conditions.description}", x=0.01, ha="left")


def _describe_entry(entry: Support | Load, load_factor: float) -> str:
    if isinstance(entry, Load):
        values = entry.force_n, entry.moment_n_mm / 1000, np.array(entry.pressure_mpa)
        terms = [
            f"{format_number(load_factor * float(np.linalg.norm(value)))} {unit}"
            for value, unit in zip(values, ("N", "N·m (double arrow)", "MPa"), strict=True)
            if np.any(value)
        ]
        text = ", ".join(terms) + " on a rigid block" * entry.is_rigid
    elif entry.foundation_mpa_mm:
        text = f"bed of {entry.foundation_mpa_mm:g} MPa/mm"
    else:
        text = f"fixed in {', '.join('xyz'[axis] for axis in entry.axes)}"
    return f"{entry.patch.name}: {text}"


def _subdivide(triangles_mm: np.ndarray, max_edge_mm: float) -> np.ndarray:
    faces = np.arange(3 * len(triangles_mm)).reshape(-1, 3)
    vertices_mm, faces, *_ = subdivide_to_size(triangles_mm.reshape(-1, 3), faces, max_edge_mm)
    return vertices_mm[faces]


def _build_view(vertical_sign: int) -> np.ndarray:
    """Return the rows right, up and towards the camera, which is above or below the part."""
    right = np.array([-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0])
    towards = np.cos(_ELEVATION) * np.cross(right, [0, 0, 1])
    towards[2] = vertical_sign * np.sin(_ELEVATION)
    return np.array([right, np.cross(towards, right), towards])


def _draw_triangles(
    axes: Axes, triangles: np.ndarray, colors: np.ndarray, lifts: np.ndarray | float = 0.0
) -> None:
    """Draw triangles in view coordinates from back to front, shaded by their slope."""
    normals = np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    order = np.argsort(triangles[..., 2].mean(axis=1) + lifts)
    order = order[normals[order, 2] > 0]
    shaded = colors * (0.78 + 0.22 * normals @ [-0.45, 0.6, 0.66])[:, None]
    polygons: Any = triangles[order, :, :2]
    axes.add_collection(PolyCollection(polygons, color=shaded[order].clip(0, 1), lw=0.3))
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()


def _draw_arrows(axes: Axes, load: Load, view: np.ndarray, length_mm: float) -> None:
    """Draw the force towards the patch's centre, and the moment's axis away from it."""
    center = view[:2] @ load.patch.center_mm
    for vector, is_moment in (load.resultant[:3], False), (load.moment_n_mm, True):
        if np.linalg.norm(vector) < 1e-3 * load.magnitude_n:
            continue
        step = view[:2] @ vector * length_mm / np.linalg.norm(vector)
        tail = center if is_moment else center - step
        for head in (tail + step, tail + 0.8 * step)[: 1 + is_moment]:
            style = {"arrowstyle": "-|>", "color": RED, "lw": 2, "shrinkA": 0, "shrinkB": 0}
            axes.annotate("", tuple(head), tuple(tail), arrowprops=style)
        axes.update_datalim([tail, tail + step])
    axes.autoscale()
