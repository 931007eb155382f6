"""A shape and its lattice as voxel masks, for the checks that need no mesh."""

from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from gyropt.core import map_in_threads, run_in_threads
from gyropt.geometry.fields import build_uniform_axes, limit_step_mm
from gyropt.geometry.infill import Infill
from gyropt.geometry.morphology import Components, split_into_slabs
from gyropt.geometry.primitives import Prism
from gyropt.geometry.shape import Shape

VOXELS_PER_CELL = 10
MIN_SECTION = 0.5  # in cells: in a thinner section a lattice is only scattered fragments
HALF_DIAGONAL = 3**0.5 / 2  # of a voxel
_FACET_ERROR = 0.1  # of a voxel
_BLOCK_SIDE = 40  # in voxels: a block's fields fit in the processor's cache

Block = tuple[slice, ...]


class ShapeVoxels:
    """A shape on a uniform grid.

    Attributes
    ----------
    axes : list of arrays
        The x, y and z of the voxels' centres in mm. The outer voxels lie outside the shape.
    envelope_distance : array of float32
        Signed, in voxels, and exact to a depth of half `MIN_SECTION`.
    is_solid, is_core : arrays of bool
        The frames, skin and plates, and the rest. Both are thickened, so that a wall thinner than
        a voxel has no holes.
    """

    def __init__(self, shape: Shape, step_mm: float) -> None:
        self.step_mm = step_mm
        x, y, z = self.axes = build_uniform_axes(shape.bounds_mm, step_mm, margin=1.5)
        if not isinstance(shape.envelope, Prism):
            shape = shape.simplify(_FACET_ERROR * step_mm)
        max_distance_mm = MIN_SECTION / 2 * VOXELS_PER_CELL * step_mm

        self.envelope_distance = np.empty((len(x), len(y), len(z)), np.float32)
        self.is_solid, self.is_core = np.empty((2, *self.envelope_distance.shape), bool)

        def evaluate_slab(slab: slice) -> None:
            fields = shape.evaluate_envelope_and_solid(x[slab], y, z, max_distance_mm)
            envelope = np.divide(fields[0], step_mm, out=self.envelope_distance[slab])
            solid = fields[1] / step_mm
            self.is_solid[slab] = (solid <= 0.5) & (envelope <= 0.5)
            self.is_core[slab] = (envelope <= HALF_DIAGONAL) & (solid > envelope.clip(0) + 0.5)

        run_in_threads(evaluate_slab, split_into_slabs(self.is_core.shape))

    @cached_property
    def solids(self) -> Components:
        return Components(self.is_solid)

    @cached_property
    def sealed_core_mm3(self) -> float:
        """The volume of core that solid metal separates from the outside."""
        spaces = Components(~self.is_solid, joins_corners=False)
        if len(spaces.sizes) == 1:
            return 0.0
        return spaces.count_overlap(self.envelope_distance < 0)[1:].sum() * self.step_mm**3


class LatticeVoxels:
    """A lattice on the grid of its shape.

    Attributes
    ----------
    blocks : list of tuples
        The slices, the axes and the lattice's signed distance in mm, for each block with core.
        If both offsets are zero, only the distance's sign is exact.
    throat_offset_mm : float
        The depth of metal to remove, so that the grid connects every throat.
    metal : Components
        Of the lattice and the solids. Walls are thickened until the grid connects them.
    """

    def __init__(self, shape: Shape, infill: Infill) -> None:
        self.shape = voxels = voxelize_shape(shape, infill.cell_mm)
        wall_offset_mm, self.throat_offset_mm = (
            max(HALF_DIAGONAL * voxels.step_mm - width_mm / 2, 0)
            for width_mm in (infill.min_wall_mm, infill.throat_mm)
        )
        is_sign_enough = not wall_offset_mm and not self.throat_offset_mm
        is_metal = voxels.is_solid.copy()

        def evaluate_block(block: Block) -> tuple[Block, list[np.ndarray], np.ndarray]:
            x, y, z = axes = [axis[span] for axis, span in zip(voxels.axes, block, strict=True)]
            distance_mm = infill.compute_distance_mm(x, y, z, shape.bounds_mm[0], is_sign_enough)
            is_inside = voxels.envelope_distance[block] <= 0
            is_metal[block] |= is_inside & (distance_mm <= wall_offset_mm)
            return block, axes, distance_mm

        spans = (
            [slice(start, start + _BLOCK_SIDE) for start in range(0, len(axis), _BLOCK_SIDE)]
            for axis in voxels.axes
        )
        core_blocks = (block for block in product(*spans) if voxels.is_core[block].any())
        self.blocks = list(map_in_threads(evaluate_block, core_blocks))
        self.metal = Components(is_metal)


def voxelize_shape(shape: Shape, cell_mm: float) -> ShapeVoxels:
    """Return the shape at `VOXELS_PER_CELL`, or on its finest grid, which small cells share."""
    return voxelize_at_step(shape, limit_step_mm(shape.bounds_mm, cell_mm / VOXELS_PER_CELL))


voxelize_at_step = lru_cache(maxsize=2)(ShapeVoxels)  # up to 80 MB each
voxelize_lattice = lru_cache(maxsize=1)(LatticeVoxels)  # for the successive checks of one part
