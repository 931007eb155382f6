"""The figure of a part under load: sections of its stress, and how it is held and loaded."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure, SubFigure

from gyropt.report.formatting import format_number
from gyropt.report.load_views import draw_load_views, get_entry_color
from gyropt.report.plotting import RED, render_as_png
from gyropt.simulation import Contact, CriticalStress, PartResponse

_WIDTH_IN, _MAX_PANEL_HEIGHT_IN, _MARGIN_IN, _VIEWS_HEIGHT_IN = 11, 3.6, 0.9, 4.4
_PANEL_PIXELS = 700  # along the part's longest side
# Volume-weighted stress percentile that ends the colour scale. It excludes peaks at contact edges.
_COLOR_LIMIT_PERCENTILE = 99.8
_SECTIONS = (1, 0, 2), (0, 1, 2), (2, 0, 1)  # normal, horizontal and vertical axis


class SectionField(NamedTuple):
    """What the sections show: a value for each leaf, and the point that they pass through."""

    values: np.ndarray
    label: str
    title: str
    position_mm: np.ndarray


@render_as_png
def plot_stress_sections(response: PartResponse, load_factor: float = 1.0) -> Figure:
    """Draw three sections through the peak of the elastic stress under `load_factor`."""
    peak = response.find_peak_stress(load_factor)
    title = (
        f"Stress under {format_number(load_factor)} {response.conditions.load_unit}. The peak, "
        f"{format_number(peak.von_mises_mpa)} MPa, is circled"
    )
    stress_mpa = response.compute_elastic_fields(load_factor).von_mises_mpa
    field = SectionField(stress_mpa, "von Mises (MPa)", title, peak.position_mm)
    return _build_figure(response, load_factor, field)


@render_as_png
def plot_fatigue_sections(
    stress: CriticalStress, load_factor: float, strengths_mpa: Mapping[str, float]
) -> Figure:
    """Draw the stress over each region's fatigue strength, through the point that governs."""
    scales = {region: load_factor / strengths_mpa[region] for region in stress.regions}
    ratios = [scales[name] * region.leaf_stress_mpa for name, region in stress.regions.items()]
    worst = max(scales, key=lambda region: scales[region] * stress.peaks_mpa[region])
    title = (
        f"Fatigue under {format_number(load_factor)} {stress.response.conditions.load_unit}. The "
        f"{worst} governs, at the circle, with {100 * scales[worst] * stress.peaks_mpa[worst]:.0f} "
        "% of its strength"
    )
    position_mm, label = stress.regions[worst].peak.position_mm, "% of the median fatigue strength"
    field = SectionField(100 * np.max(ratios, axis=0), label, title, position_mm)
    return _build_figure(stress.response, load_factor, field)


def _build_figure(response: PartResponse, load_factor: float, field: SectionField) -> Figure:
    """Draw the sections, and the top contact or else the supports, loads and deformed shape."""
    conditions, title = response.conditions, field.title
    size_mm = np.ptp(conditions.envelope.bounds_mm, axis=0)
    if conditions.contact and not conditions.loads:
        inches_per_mm = _compute_scale(size_mm, size_mm[0] + size_mm[:2].max(), 3)
        heights_in = inches_per_mm * size_mm[[2, 1]] + _MARGIN_IN
        figure = Figure((_WIDTH_IN, heights_in.sum() + _MARGIN_IN / 2), layout="constrained")
        sections: Figure | SubFigure = figure
        panels = figure.subplots(2, 2, height_ratios=list(heights_in)).ravel()
        _draw_contact_plan(panels[-1], conditions.contact)
        title += f"; {conditions.contact.platens} platens press on the red faces"
        outlines = [(face.touching_mm, RED) for face in conditions.contact.faces]
    else:
        widths_mm = size_mm[[0, 1, 0]]
        inches_per_mm = _compute_scale(size_mm, widths_mm.sum(), 4)
        ratios = [_VIEWS_HEIGHT_IN, inches_per_mm * size_mm[1:].max() + 1.5 * _MARGIN_IN]
        figure = Figure((_WIDTH_IN, sum(ratios)), layout="constrained")
        views, sections = figure.subfigures(2, 1, squeeze=False, height_ratios=ratios).ravel()
        draw_load_views(views, response, load_factor)
        panels = sections.subplots(
            1, 3, width_ratios=list(inches_per_mm * widths_mm + _MARGIN_IN / 4)
        )
        outlines = [(e.patch.triangles_mm, get_entry_color(e)) for e in conditions.entries]

    # The square root keeps the core's low stress distinguishable beside the frame's.
    limit = compute_color_limit_mpa(response, field.values)
    colors = ScalarMappable(PowerNorm(0.5, 0, limit), "viridis")
    for axes, section in zip(panels, _SECTIONS, strict=False):
        _draw_section(axes, response, colors.to_rgba(field.values), section, field.position_mm)
        for triangles_mm, color in outlines:
            _draw_outline(axes, triangles_mm, color, section, field.position_mm[section[0]])
    sections.suptitle(title, x=0.01, ha="left")
    sections.colorbar(colors, ax=panels, extend="max", pad=0.02, shrink=0.8, label=field.label)
    return figure


def compute_color_limit_mpa(response: PartResponse, stress_mpa: np.ndarray) -> float:
    """Return the stress at which a colour scale should end."""
    volumes_mm3 = response.fill * response.mesh.sizes_mm**3
    return float(
        np.percentile(
            stress_mpa, _COLOR_LIMIT_PERCENTILE, weights=volumes_mm3, method="inverted_cdf"
        )
    )


def _compute_scale(size_mm: np.ndarray, row_width_mm: float, margin_count: int) -> float:
    """Return the inches per mm at which a row of panels fits."""
    width_in = _WIDTH_IN - margin_count * _MARGIN_IN
    return float(min(width_in / row_width_mm, _MAX_PANEL_HEIGHT_IN / size_mm[1:].max()))


def _draw_section(
    axes: Axes,
    response: PartResponse,
    leaf_colors: np.ndarray,
    section: tuple[int, int, int],
    position_mm: np.ndarray,
) -> None:
    """Draw the leaves in the plane through `position_mm`, and circle that point."""
    (normal_axis, x_axis, y_axis), bounds_mm = section, response.conditions.envelope.bounds_mm
    step_mm = np.ptp(bounds_mm, axis=0).max() / _PANEL_PIXELS
    rows, columns = (
        np.arange(bounds_mm[0, axis] + step_mm / 2, bounds_mm[1, axis], step_mm)
        for axis in (y_axis, x_axis)
    )
    points_mm = np.full((len(rows), len(columns), 3), position_mm)
    points_mm[..., y_axis], points_mm[..., x_axis] = rows[:, None], columns
    leaves = response.mesh.locate(points_mm.reshape(-1, 3)).reshape(points_mm.shape[:2])
    image = leaf_colors[leaves]
    image[..., 3] = (leaves >= 0) * response.fill[leaves].clip(0, 1)
    axes.imshow(image, origin="lower", extent=(*bounds_mm[:, x_axis], *bounds_mm[:, y_axis]))
    axes.set(xlabel=f"{'xyz'[x_axis]} (mm)", ylabel=f"{'xyz'[y_axis]} (mm)")
    axes.set_title(f"{'xyz'[normal_axis]} = {position_mm[normal_axis]:z.1f} mm")
    x_mm, y_mm = position_mm[[x_axis, y_axis]]
    axes.plot(x_mm, y_mm, "o", ms=13, mfc="none", mec="black", mew=1.3, clip_on=False, zorder=4)


def _draw_outline(
    axes: Axes, starts: np.ndarray, color: str, section: tuple[int, int, int], plane_mm: float
) -> None:
    """Draw where the section cuts triangles, shape (triangles, 3, 3)."""
    ends, (normal_axis, *plane_axes) = np.roll(starts, 1, axis=1), section
    # The plane crosses two edges of a triangle, or none.
    is_crossing = (starts[..., normal_axis] < plane_mm) != (ends[..., normal_axis] < plane_mm)
    starts, ends = starts[is_crossing], ends[is_crossing]
    fractions = (plane_mm - starts[:, normal_axis]) / (ends - starts)[:, normal_axis]
    points_mm = (starts + fractions[:, None] * (ends - starts))[:, plane_axes]
    lines = LineCollection(list(points_mm.reshape(-1, 2, 2)), colors=color, lw=2.5, clip_on=False)
    axes.add_collection(lines, autolim=False)


def _draw_contact_plan(axes: Axes, contact: Contact) -> None:
    upward_mm = contact.envelope.triangles[contact.envelope.normals[:, 2] > 0]
    for triangles_mm, color in (upward_mm, "0.88"), (contact.top.touching_mm, RED):
        axes.add_collection(PolyCollection(list(triangles_mm[..., :2]), color=color, lw=0.3))
    (min_x, min_y, _), (max_x, max_y, _) = contact.envelope.bounds_mm
    axes.set(xlim=(min_x, max_x), ylim=(min_y, max_y), aspect=1, xlabel="x (mm)", ylabel="y (mm)")
    axes.set_title(f"Top contact: {format_number(contact.top.area_mm2)} mm²")
    axes.grid(False)
