"""The choice of a meshing method for a part, and the limits of each method.

A box or a cylinder is clipped on the lattice's grid. In any other shape, the lattice is cut by the
shape's own triangles, which preserves every edge.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gyropt.core import ConvergenceError, InputError
from gyropt.geometry import (
    Body,
    Box,
    Cylinder,
    Infill,
    Part,
    Prism,
    validate_cell_count,
    validate_connectivity,
)
from gyropt.meshing.grid import BlockGrid
from gyropt.meshing.mesh import MainBody, Mesh, extract_main_body
from gyropt.meshing.sampling import (
    Sampling,
    compute_min_resolution,
    count_surface_triangles,
    select_sampling,
    solve_level_shift,
)

MAX_TRIANGLES = 200_000_000  # a 10 GB STL
MAX_BAND_TRIANGLES = 40_000_000  # those of the cut cells are all in memory: about 6 GB
_BAND_DEPTH = 0.75  # in cells: the mean depth of the lattice in the cells that a surface cuts
# In samples. Farther from the origin, float32 could merge two vertices.
MAX_COORDINATE = 2**14
DENSITY_TOLERANCE_PCT = 0.02  # of a box of whole cells
_MAX_COUNTED_RESOLUTION = 32  # above it, the triangle count is extrapolated instead of measured
# Quantisation steps per sample. A curved boundary clips triangles that are already small.
_BOX_STEP_COUNT, _CURVED_STEP_COUNT = 500, 5000
_SIZE_FIX = "Choose a larger cell, a smaller part or a lower resolution."


class Mesher:
    """The meshing plan of a part. The constructor validates it, and meshes only single cells.

    Parameters
    ----------
    part : Part
    resolution : int, optional
        Samples along a unit cell. The default is the lowest that meets `TOLERANCE_MM`.

    Attributes
    ----------
    sampling : Sampling

    Raises
    ------
    InputError
        If the pores are closed, the resolution is too coarse, or the mesh would exceed a limit.
    """

    def __init__(self, part: Part, resolution: int | None = None) -> None:
        self.part, infill, envelope = part, part.infill, part.shape.envelope
        is_csg = not isinstance(envelope, Prism) or (
            isinstance(envelope, Cylinder) and part.shape.skin_mm > 0
        )
        self.sampling = _select_open_sampling(infill, resolution, is_csg)
        self._validate_solid_layers()
        self._validate_coordinates()
        _validate_triangle_count(part.shape.core, infill, self.sampling)

    @property
    def spacing_mm(self) -> float:
        return self.part.infill.cell_mm / self.sampling.resolution

    def build_body(self) -> MainBody:
        """Mesh the part as one watertight body.

        Raises
        ------
        InputError
            If the part has large loose fragments or sealed pores.
        """
        if self.sampling.is_csg:
            from gyropt.meshing.csg import cut_lattice

            body = extract_main_body(cut_lattice(self.part, self.sampling))
            self._validate_body(body)
            return body
        grid = BlockGrid(self.part, self.sampling)
        body = _mesh_grid(grid)
        self._validate_body(body)
        return _compensate_fragments(grid, body) if self.part.is_whole_cells else body

    def _validate_solid_layers(self) -> None:
        shape, min_thickness_mm = self.part.shape, self.spacing_mm / 2
        for name, thickness_mm in ("skin", shape.skin_mm), ("plate", shape.plate_mm):
            if 0 < thickness_mm < min_thickness_mm:
                raise InputError(
                    f"At a resolution of {self.sampling.resolution}, the {name} must be "
                    f"{min_thickness_mm:.3g} mm or more, not {thickness_mm:g} mm.",
                    "Thicken it, or raise the resolution.",
                    (f"{name}_mm", "resolution"),
                )

    def _validate_coordinates(self) -> None:
        limit_mm = MAX_COORDINATE * self.spacing_mm
        if (max_coordinate_mm := np.abs(self.part.bounds_mm).max()) > limit_mm:
            raise InputError(
                f"The part reaches {max_coordinate_mm:.0f} mm from the origin, and a file can hold "
                f"this much detail only within {limit_mm:.0f} mm.",
                f"Move it nearer. {_SIZE_FIX}",
                ("cell_mm", "resolution"),
            )

    def _validate_body(self, body: MainBody) -> None:
        validate_connectivity(self.part, body.volume_mm3, body.fragments_mm3, body.voids_mm3)


def validate_core_size(core: Body, infill: Infill, resolution: int | None) -> None:
    """Raise if the lattice of a framed core would exceed a limit, whatever its frames are."""
    validate_cell_count(np.ptp(core.bounds_mm, axis=0).tolist(), infill.cell_mm)
    _validate_triangle_count(core, infill, _select_open_sampling(infill, resolution, is_csg=True))


def _select_open_sampling(infill: Infill, resolution: int | None, is_csg: bool) -> Sampling:
    """Return the sampling of a lattice, or raise if its pores are closed."""
    for cell in infill.cells:
        cell.validate_open_pores()
    return select_sampling(infill.cells, infill.cell_mm, resolution, is_csg)


def _validate_triangle_count(core: Body, infill: Infill, sampling: Sampling) -> None:
    limits = [(core.volume_mm3, MAX_TRIANGLES, "")]
    if sampling.is_csg:
        from gyropt.geometry import Polyhedron

        band_mm3 = _BAND_DEPTH * infill.cell_mm * Polyhedron.from_body(core).manifold.surface_area()
        location = " in the cells that the part's surface cuts"
        limits.append((min(band_mm3, core.volume_mm3), MAX_BAND_TRIANGLES, location))
    volume_mm3, max_count, location = max(limits, key=lambda limit: limit[0] / limit[1])
    counted = replace(sampling, resolution=min(sampling.resolution, _MAX_COUNTED_RESOLUTION))
    refinement = sampling.resolution / counted.resolution
    count_per_cell = count_surface_triangles(infill.cells[0], counted) * refinement**2
    if (triangle_count := count_per_cell * volume_mm3 / infill.cell_mm**3) > max_count:
        max_resolution = int(sampling.resolution * math.sqrt(max_count / triangle_count))
        fix = _SIZE_FIX
        if max_resolution >= max(map(compute_min_resolution, infill.cells)):
            fix = f"A resolution of {max_resolution} would fit."
        raise InputError(
            f"The mesh would have about {triangle_count / 1e6:,.0f} million triangles{location}, "
            f"and the limit is {max_count // 10**6} million.",
            f"{fix} Slices need no mesh.",
            ("resolution", "cell_mm"),
        )


def _mesh_grid(grid: BlockGrid) -> MainBody:
    is_box = isinstance(grid.part.shape.envelope, Box)
    precision_mm = grid.spacing_mm / (_BOX_STEP_COUNT if is_box else _CURVED_STEP_COUNT)
    return extract_main_body(Mesh.from_grid(grid, precision_mm))


def _compensate_fragments(grid: BlockGrid, body: MainBody) -> MainBody:
    """Return the body of a box of whole cells, thickened to the designed density.

    In a box of very few cells, the fragments removed from its corners lower the density.
    """
    cell, box_mm3 = grid.part.infill.cells[0], grid.part.shape.volume_mm3
    if abs(100 * body.volume_mm3 / box_mm3 - cell.density_pct) < DENSITY_TOLERANCE_PCT:
        return body

    def solve_body(shift_grid: Callable[[float], BlockGrid]) -> MainBody:
        def compute_density_pct(shift: float) -> float:
            return 100 * _mesh_grid(shift_grid(shift)).volume_mm3 / box_mm3

        shift = solve_level_shift(cell, compute_density_pct, DENSITY_TOLERANCE_PCT)
        return _mesh_grid(shift_grid(shift))

    # Shifting the level keeps the faces smooth, but the volume jumps when a fragment connects.
    try:
        return solve_body(lambda shift: replace(grid, level_shift=shift))
    except ConvergenceError:
        return solve_body(lambda shift: replace(grid, level_offset_shift=shift))
