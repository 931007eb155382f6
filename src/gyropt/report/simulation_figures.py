"""Figures of simulations: a cell's stiffness and yield, and a density sweep."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from gyropt.fem import YIELD_OFFSET
from gyropt.report.formatting import format_number
from gyropt.report.plotting import BLUE, INK, MUTED, ORANGE, render_as_png
from gyropt.unit_cell import Simulation, Stiffness, Strength, Sweep

# Axonometric projection of the unit vectors x, y, z: image coordinates, and depth to the camera.
_PROJECTION = np.array([[-0.5, -0.37], [0.87, -0.21], [0, 0.91]])
_DEPTH = np.array([0.79, 0.45, 0.42])
_FACE_BRIGHTNESS = (0.85, 0.7, 1)


@render_as_png
def plot_stiffness(stiffness: Stiffness) -> Figure:
    """Plot Young's modulus as a surface over all directions, and two sections through it."""
    figure = Figure((9, 4.4), layout="constrained")
    polar, azimuth = np.meshgrid(np.linspace(0, np.pi, 49), np.linspace(0, 2 * np.pi, 97))
    directions = _to_unit_vectors(polar, azimuth)
    modulus_gpa = stiffness.modulus_mpa(directions) / 1000
    colors = ScalarMappable(Normalize(modulus_gpa.min(), modulus_gpa.max()), "viridis")

    surface_axes: Any = figure.add_subplot(1, 2, 1, projection="3d")
    x, y, z = np.moveaxis(directions, -1, 0) * modulus_gpa
    surface_axes.plot_surface(x, y, z, facecolors=colors.to_rgba(modulus_gpa), rstride=1, cstride=1)
    surface_axes.set(xlabel="x", ylabel="y", zlabel="z", title="Ideal modulus by direction (GPa)")
    surface_axes.set_box_aspect((1, 1, 1), zoom=0.9)
    surface_axes.locator_params(nbins=4)
    figure.colorbar(colors, ax=surface_axes, shrink=0.7, pad=0.12)

    section_axes: Any = figure.add_subplot(1, 2, 2, projection="polar", theta_direction=-1)
    angles = np.linspace(0, 2 * np.pi, 361)
    for section_azimuth, label in (0, "through the faces"), (np.pi / 4, "through the diagonals"):
        section_directions = _to_unit_vectors(angles, np.full_like(angles, section_azimuth))
        moduli_gpa = stiffness.modulus_mpa(section_directions) / 1000
        section_axes.plot(angles, moduli_gpa, label=label)
    section_axes.set(theta_zero_location="N", rlim=(0, 1.1 * modulus_gpa.max()))
    section_axes.set_title("Sections, by angle from z (GPa)")
    figure.legend(loc="outside lower right", ncols=2)
    return figure


@render_as_png
def plot_yield(simulation: Simulation, strength: Strength) -> Figure:
    """Plot the stress–strain curve, and the cell's stress at the offset yield point."""
    figure = Figure((10, 4.4), layout="constrained")
    curve_axes, cell_axes = figure.subplots(1, 2)
    yield_point = 100 * strength.yield_strain, strength.yield_strength_mpa
    curve_axes.plot(100 * strength.strain, strength.stress_mpa, ".-", color=BLUE)
    curve_axes.plot([100 * YIELD_OFFSET, yield_point[0]], [0, yield_point[1]], "--", color=MUTED)
    curve_axes.plot(*yield_point, "o", color=ORANGE)
    label = f"0.2 % offset:\n{format_number(yield_point[1])} MPa"
    curve_axes.annotate(
        label, yield_point, (4, -12), textcoords="offset points", va="top", color=INK
    )
    curve_axes.set(xlabel="strain (%)", ylabel="stress (MPa)", title="Compression along z")
    curve_axes.set(xlim=(0, None), ylim=(0, None))

    model = simulation.model
    colors = ScalarMappable(Normalize(0, model.solid.yield_strength_mpa), "viridis")
    voxels = model.cell.voxelize(model.resolution)
    _draw_voxels(cell_axes, voxels, simulation.fields.von_mises_mpa, colors)
    cell_axes.set_title("The cell at yield; z is up")
    figure.colorbar(colors, ax=cell_axes, shrink=0.7, label="von Mises stress (MPa)")
    return figure


@render_as_png
def plot_sweep(sweep: Sweep) -> Figure:
    """Plot the ideal modulus, and the yield strength if solved, against density."""
    rows = sorted(
        (run.to_row() for run in sweep.simulations), key=lambda row: row["voxel_density_pct"]
    )
    labels = {"ideal_modulus_mpa": "Ideal modulus (MPa)", "ideal_yield_mpa": "Ideal yield (MPa)"}
    keys = [key for key in labels if key in rows[0]]
    figure = Figure((5 * len(keys), 3.8), layout="constrained")
    for axes, key in zip(figure.subplots(1, len(keys), squeeze=False)[0], keys, strict=True):
        axes.plot([row["voxel_density_pct"] for row in rows], [row[key] for row in rows], "o-")
        axes.set(xlabel="relative density (%)", title=labels[key], ylim=(0, None))
    return figure


def _to_unit_vectors(polar: np.ndarray, azimuth: np.ndarray) -> np.ndarray:
    """Return the unit vectors at spherical angles in radians, shape (..., 3)."""
    sin_polar = np.sin(polar)
    return np.stack(
        [sin_polar * np.cos(azimuth), sin_polar * np.sin(azimuth), np.cos(polar)], axis=-1
    )


def _draw_voxels(
    axes: Axes, voxels: np.ndarray, values: np.ndarray, colors: ScalarMappable
) -> None:
    """Draw the exposed front faces from back to front. Matplotlib's 3D axes are too slow."""
    faces, face_colors, depths = [], [], []
    for axis, brightness in enumerate(_FACE_BRIGHTNESS):
        is_exposed = np.diff(voxels.astype(np.int8), axis=axis, append=0) < 0
        normal, u, v = np.roll(np.eye(3), -axis, axis=0)
        indices = np.argwhere(is_exposed)
        faces.append((indices[:, None] + normal + [0 * u, u, u + v, v]) @ _PROJECTION)
        face_colors.append(colors.to_rgba(values[is_exposed])[:, :3] * brightness)
        depths.append(indices @ _DEPTH)
    order = np.argsort(np.concatenate(depths))
    polygons: Any = np.concatenate(faces)[order]
    axes.add_collection(
        PolyCollection(polygons, facecolors=np.concatenate(face_colors)[order], antialiased=False)
    )
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()
