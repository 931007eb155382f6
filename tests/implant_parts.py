"""A seeded generator of small implant-like parts, for the tests and the benchmarks.

Each builder draws one family's core and frame on the plane z = 0, centred on the z axis. A part
is about 4 to 8 cells across, and its core has about 60 to 300 cells' volume, so that a fine
resolved solve of it is affordable.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold, OpType

from gyropt.geometry.infill import Infill
from gyropt.geometry.part import Part
from gyropt.geometry.shape import Shape
from gyropt.unit_cell.lattice_type import LatticeType

SURFACE_PROBABILITIES = {"gyroid": 0.7, "diamond": 0.1, "iwp": 0.1, "primitive": 0.1}
DENSITY_RANGE_PCT = 20, 55
CELL_RANGE_MM = 1.5, 2.5
MIN_WALL_AND_THROAT_MM = 0.22  # 10 % above the printability limits
MAX_OFFSET_MM = 20
SEGMENT_COUNT = 64  # facets of a full circle


@dataclass(frozen=True)
class GeneratedPart:
    """The files of one part, and the lattice that fills its core."""

    family: str
    core_path: Path
    frame_path: Path | None
    skin_mm: float
    architecture: str
    surface: str
    density_pct: float
    cell_mm: float

    def build_shape(self):
        return Shape(fill=self.core_path, frame=self.frame_path or (), skin_mm=self.skin_mm)

    def build_part(self):
        infill = Infill(
            LatticeType.from_names(self.architecture, self.surface), self.density_pct, self.cell_mm
        )
        return Part(self.build_shape(), infill)


class Bodies(NamedTuple):
    core: Manifold
    frame: Manifold | None = None
    skin_mm: float = 0.0


def generate_part(seed, directory):
    """Write the STL files of one part, and return its `GeneratedPart`.

    Parameters
    ----------
    seed : int
        Selects the family, as ``seed % len(FAMILIES)``, and seeds its dimensions, its lattice,
        its offset and its rotation about z.
    directory : path
        An existing directory. File names contain the seed, so parts can share it.
    """
    rng = np.random.default_rng(seed)
    family = list(FAMILIES)[seed % len(FAMILIES)]
    lattice = sample_lattice(rng)
    bodies = FAMILIES[family](rng, lattice["cell_mm"])
    rotation_deg, offset_mm = rng.uniform(0, 360), rng.uniform(-MAX_OFFSET_MM, MAX_OFFSET_MM, 3)

    def write_body(body, role):
        mesh = body.rotate((0, 0, rotation_deg)).translate(offset_mm).to_mesh64()
        path = Path(directory, f"{seed}_{family}_{role}.stl")
        trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts, process=False).export(path)
        return path

    frame_path = None if bodies.frame is None else write_body(bodies.frame, "frame")
    core_path = write_body(bodies.core, "core")
    return GeneratedPart(family, core_path, frame_path, bodies.skin_mm, **lattice)


def sample_lattice(rng):
    """Return a random lattice whose walls and throats are printable."""
    surface = str(rng.choice(list(SURFACE_PROBABILITIES), p=list(SURFACE_PROBABILITIES.values())))
    architecture = str(rng.choice(["sheet", "network"]))
    while True:
        lattice = {
            "architecture": architecture,
            "density_pct": round(rng.uniform(*DENSITY_RANGE_PCT), 1),
            "cell_mm": round(rng.uniform(*CELL_RANGE_MM), 2),
            "surface": surface,
        }
        cell = LatticeType.from_names(architecture, surface).build_cell(lattice["density_pct"])
        if min(cell.min_wall, cell.throat) * lattice["cell_mm"] > MIN_WALL_AND_THROAT_MM:
            return lattice


def make_box(size_mm, bottom_mm=0.0):
    return Manifold.cube(size_mm).translate((-size_mm[0] / 2, -size_mm[1] / 2, bottom_mm))


def make_cylinder(radius_mm, height_mm, bottom_mm=0.0):
    cylinder = Manifold.cylinder(height_mm, radius_mm, radius_mm, SEGMENT_COUNT)
    return cylinder.translate((0, 0, bottom_mm))


def make_rounded_prism(size_mm, radius_mm):
    section = CrossSection.square(np.subtract(size_mm[:2], 2 * radius_mm), center=True)
    return section.offset(radius_mm, quality=SEGMENT_COUNT // 2).extrude(size_mm[2])


def make_spherical_cap(radius_mm, height_mm):
    """Return the cap of that base radius and height, with its base on z = 0."""
    sphere_radius_mm = (radius_mm**2 + height_mm**2) / (2 * height_mm)
    sphere = Manifold.sphere(sphere_radius_mm, SEGMENT_COUNT)
    return sphere.translate((0, 0, height_mm - sphere_radius_mm)).trim_by_plane((0, 0, 1), 0)


def make_domed_cylinder(radius_mm, side_height_mm, cap_height_mm):
    cap = make_spherical_cap(radius_mm, cap_height_mm).translate((0, 0, side_height_mm))
    return Manifold.batch_hull([make_cylinder(radius_mm, side_height_mm / 2), cap])


def make_teeth(rng, area_mm, tip_fractions, is_ridge=False):
    """Return an array of teeth on z = 0 that covers the x and y sizes of `area_mm`.

    `tip_fractions` are the tip's x and y sizes as fractions of the base's; 0 is sharp.
    """
    counts = np.maximum(np.array(area_mm[:2]) // rng.uniform(1.8, 3.0), 2).astype(int)
    pitch_mm = area_mm[:2] / counts
    base_mm = np.full(2, pitch_mm.min() * rng.uniform(0.55, 0.85))
    height_mm, tip_shift_mm = rng.uniform(0.4, 1.0), 0.0
    if is_ridge:
        counts[1], pitch_mm[1], base_mm[1] = 1, area_mm[1], 0.95 * area_mm[1]
        tip_shift_mm = rng.uniform(0, 0.45) * base_mm[0]
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * base_mm / 2
    tooth = Manifold.hull_points(
        [(x, y, 0) for x, y in corners]
        + [(x + tip_shift_mm, y, height_mm) for x, y in corners * tip_fractions]
    )
    centres = (np.array(list(np.ndindex(*counts))) - (counts - 1) / 2) * pitch_mm
    return Manifold.batch_boolean([tooth.translate((x, y, 0)) for x, y in centres], OpType.Add)


def make_windows(rng, size_mm, axes):
    """Return prisms through a box of `size_mm`, along each of the horizontal `axes`."""
    windows = Manifold()
    for axis in axes:
        window_mm = size_mm * rng.uniform(0.4, 0.65, 3)
        window_mm[axis] = 2 * size_mm[axis]
        windows += make_box(window_mm, (size_mm[2] - window_mm[2]) / 2)
    return windows


def mirror_to_bottom(top, height_mm):
    """Return `top` and its mirror image about half of `height_mm`."""
    return top + top.mirror((0, 0, 1)).translate((0, 0, height_mm))


def sample_box_size(rng, cell_mm):
    return cell_mm * rng.uniform((4, 4, 4), (6.5, 6.5, 5.5))


def build_toothed_block(rng, cell_mm, tip_fractions, is_ridge=False):
    """Return a core between two solid end plates, with teeth on the top one or on both."""
    size_mm, plate_mm = sample_box_size(rng, cell_mm), rng.uniform(0.5, 1.0)
    plate = make_box((*size_mm[:2], plate_mm), size_mm[2])
    teeth = make_teeth(rng, size_mm, tip_fractions, is_ridge)
    teeth = teeth.translate((0, 0, size_mm[2] + plate_mm - 0.01))  # overlaps the plate
    if rng.random() < 0.5:
        return Bodies(make_box(size_mm), mirror_to_bottom(plate + teeth, size_mm[2]))
    return Bodies(make_box(size_mm), mirror_to_bottom(plate, size_mm[2]) + teeth)


def build_flat_teeth(rng, cell_mm):
    return build_toothed_block(rng, cell_mm, rng.uniform(0.25, 0.6))


def build_pyramid_teeth(rng, cell_mm):
    return build_toothed_block(rng, cell_mm, 0)


def build_ridge_teeth(rng, cell_mm):
    return build_toothed_block(rng, cell_mm, (0, 1), is_ridge=True)


def sample_dome_size(rng, cell_mm):
    """Return the radius, the side's height and the cap's height."""
    return cell_mm * rng.uniform((2.6, 2.8, 0.5), (3.6, 4, 1.8))


def build_bare_dome(rng, cell_mm):
    return Bodies(make_domed_cylinder(*sample_dome_size(rng, cell_mm)))


def build_skinned_dome(rng, cell_mm):
    return Bodies(build_bare_dome(rng, cell_mm).core, skin_mm=round(rng.uniform(0.25, 0.6), 2))


def build_framed_dome(rng, cell_mm):
    """Return a cylindrical core under a solid domed end plate."""
    radius_mm, height_mm, cap_height_mm = sample_dome_size(rng, cell_mm)
    end_plate = make_domed_cylinder(radius_mm, rng.uniform(0.4, 0.8), cap_height_mm / 2)
    return Bodies(make_cylinder(radius_mm, height_mm), end_plate.translate((0, 0, height_mm)))


def build_pocket(rng, cell_mm):
    """Return a block with a recess 0.1 to 1 mm deep, in the core or in a solid top plate."""
    size_mm = cell_mm * rng.uniform((5, 5, 4), (7, 7, 5))
    depth_mm, rim_mm = 10 ** rng.uniform(-1, 0), cell_mm * rng.uniform(0.8, 1.4)
    recess = make_box((*(size_mm[:2] - 2 * rim_mm), 2 * depth_mm), -depth_mm)
    if rng.random() < 0.5:
        return Bodies(make_box(size_mm) - recess.translate((0, 0, size_mm[2])))
    plate_mm = depth_mm + rng.uniform(0.4, 0.8)
    plate = make_box((*size_mm[:2], plate_mm), -plate_mm) - recess
    return Bodies(make_box(size_mm), plate.translate((0, 0, size_mm[2] + plate_mm)))


def build_windowed_frame(rng, cell_mm):
    size_mm, wall_mm = sample_box_size(rng, cell_mm), rng.uniform(0.5, 1.2)
    outer_mm = size_mm + np.array([2 * wall_mm, 2 * wall_mm, 0])
    tube = make_box(outer_mm) - make_box(size_mm * (1, 1, 3), -size_mm[2])
    return Bodies(make_box(size_mm), tube - make_windows(rng, outer_mm, range(rng.integers(1, 3))))


def build_thin_web(rng, cell_mm):
    """Return a block with one or two crossing vertical webs, 0.2 to 0.5 mm thick."""
    size_mm, webs = sample_box_size(rng, cell_mm), Manifold()
    for axis in range(rng.integers(1, 3)):
        web_mm, offset_mm = size_mm.copy(), np.zeros(3)
        web_mm[axis], offset_mm[axis] = rng.uniform(0.2, 0.5), cell_mm * rng.uniform(-1, 1)
        webs += make_box(web_mm).translate(offset_mm)
    return Bodies(make_box(size_mm), webs)


def sample_layer_size(rng, cell_mm):
    """Return the side and the thickness of a square layer: thinner ones are wider."""
    thickness_cells = rng.uniform(1, 4)
    return cell_mm * rng.uniform(7.3, 8) / thickness_cells**0.25, cell_mm * thickness_cells


def build_series_layer(rng, cell_mm):
    side_mm, thickness_mm = sample_layer_size(rng, cell_mm)
    base_mm = cell_mm * rng.uniform(0.8, 2)
    core = make_box((side_mm, side_mm, thickness_mm), base_mm)
    return Bodies(core, make_box((side_mm, side_mm, base_mm)))


def build_parallel_layer(rng, cell_mm):
    side_mm, thickness_mm = sample_layer_size(rng, cell_mm)
    wall_mm = rng.uniform(0.5, 1.5)
    wall = make_box((wall_mm, side_mm, side_mm)).translate(((thickness_mm + wall_mm) / 2, 0, 0))
    return Bodies(make_box((thickness_mm, side_mm, side_mm)), wall)


def build_cup(rng, cell_mm):
    """Return a porous layer on a solid hemispherical shell that stands on its rim."""
    outer_mm = cell_mm * rng.uniform(3.7, 4)
    interface_mm = outer_mm - cell_mm * rng.uniform(1, 1.6)
    outer, interface, inner = (
        make_spherical_cap(radius_mm, radius_mm)
        for radius_mm in (outer_mm, interface_mm, interface_mm - rng.uniform(0.8, 1.5))
    )
    return Bodies(outer - interface, interface - inner)


def slope_top(body, height_mm, angle_deg):
    """Return `body` below a plane through (0, 0, `height_mm`) that rises along x."""
    sine, cosine = math.sin(math.radians(angle_deg)), math.cos(math.radians(angle_deg))
    return body.trim_by_plane((sine, 0, -cosine), -cosine * height_mm)


def build_wedge(rng, cell_mm):
    """Return a block whose top slopes by 4 to 15°, bare or with a solid top plate."""
    size_mm, angle_deg = sample_box_size(rng, cell_mm), rng.uniform(4, 15)
    column = make_box(size_mm * (1, 1, 2))
    core = slope_top(column, size_mm[2], angle_deg)
    if rng.random() < 0.5:
        return Bodies(core)
    above = column - slope_top(make_box(size_mm * 3, -1), size_mm[2], angle_deg)
    return Bodies(core, slope_top(above, size_mm[2] + rng.uniform(0.5, 1), angle_deg))


def build_ring(rng, cell_mm):
    """Return a tube whose wall is 0.8 to 2.5 cells thick."""
    radius_mm, wall_mm, height_mm = cell_mm * rng.uniform((3.4, 0.8, 4), (4, 2.5, 5.5))
    bore = make_cylinder(radius_mm - wall_mm, 3 * height_mm, -height_mm)
    return Bodies(make_cylinder(radius_mm, height_mm) - bore)


def build_cage(rng, cell_mm):
    """Return a wedged cage: a windowed, toothed wall round a core with a graft hole."""
    size_mm = cell_mm * rng.uniform((6.5, 5.5, 4), (8, 7, 5))
    wall_mm, angle_deg = rng.uniform(0.8, 1.3), rng.uniform(4, 10)
    column_mm, corner_mm = size_mm * (1, 1, 2), 1.5 * cell_mm
    outer = make_rounded_prism(column_mm, corner_mm)
    inner = make_rounded_prism(column_mm - (2 * wall_mm, 2 * wall_mm, 0), corner_mm - wall_mm)
    graft_hole = make_cylinder(cell_mm * rng.uniform(0.6, 1), 3 * size_mm[2], -1)
    core = slope_top(inner - graft_hole, size_mm[2], angle_deg)

    wall = outer - inner.scale((1, 1, 2)).translate((0, 0, -1))
    ridges = make_teeth(rng, size_mm * (0.6, 1.2, 1), (rng.choice([0, 0.3]), 1), is_ridge=True)
    ridges = ridges.rotate((0, -angle_deg, 0)).translate((0, 0, size_mm[2] - 0.01))
    frame = slope_top(make_box(column_mm * 2, -1), size_mm[2], angle_deg) + ridges
    return Bodies(core, (frame ^ wall) - make_windows(rng, size_mm * (0.8, 1, 0.9), [1]))


FAMILIES = {
    "flat_teeth": build_flat_teeth,
    "pyramid_teeth": build_pyramid_teeth,
    "ridge_teeth": build_ridge_teeth,
    "bare_dome": build_bare_dome,
    "skinned_dome": build_skinned_dome,
    "framed_dome": build_framed_dome,
    "pocket": build_pocket,
    "windowed_frame": build_windowed_frame,
    "thin_web": build_thin_web,
    "series_layer": build_series_layer,
    "parallel_layer": build_parallel_layer,
    "cup": build_cup,
    "wedge": build_wedge,
    "ring": build_ring,
    "cage": build_cage,
}
