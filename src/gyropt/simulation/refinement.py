"""Sequences of ever finer meshes, and the error estimate that they give.

Each stage has about 2.8 times the leaves of the last, on a grid of its own. The change between
stages therefore holds both the error that shrinks with the leaves and the effect of where the grid
happens to cut the part.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from gyropt.fem import SizeField
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import MeshSolution, PartModel
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.voxelization import BASE_LEVEL, Zone, compute_root_level, voxelize

SIZE_RATIO = math.sqrt(2)  # between the leaves of consecutive stages
LEAF_RATIO = SIZE_RATIO**3
FIRST_LEAVES = 4_000
# Passes at the first stage's size, before any result counts. Each can refine a tooth's tip by 2.8.
PRELIMINARY_PASSES = 2
UNIFORM_FRACTION = 0.25  # of a homogenised stage's leaves: the rest go where the error is
_LEAF_OVERSHOOT = 1.5  # a homogenised stage has about this many times the leaves that it aims at
MAX_BOX_RATIO = 30  # the bounding box of a slender part holds at most this many times its leaves
# The error indicator is the hourglass energy, which misses a strain that varies along its own
# direction and the geometry lost in a cut leaf. These fractions of a leaf's energy stand for them.
_UNIFORM_STRAIN_WEIGHT, _CUT_LEAF_WEIGHT = 0.01, 0.1


def compute_error_indicators(solution: MeshSolution) -> np.ndarray:
    """Return each leaf's relative contribution to the error, summed over the loaded states."""
    solid, core, _, is_resolved = solution.model.voxelization.fractions
    envelope = solid + core
    cut = 4 * (envelope * (1 - envelope) + solid * core * ~is_resolved)
    indicators = np.zeros(len(solid))
    for state in solution.states:
        energy = solution.sum_by_leaf(state.elements.energy_n_mm)
        hourglass = solution.sum_by_leaf(state.elements.hourglass_energy_n_mm)
        indicators += (
            hourglass + (_UNIFORM_STRAIN_WEIGHT + _CUT_LEAF_WEIGHT * cut) * energy
        ) / energy.sum()
    return indicators


def refine_homogenized(
    regions: PartRegions,
    material: PartMaterial,
    strength: bool,
    max_voxel_mm: float = math.inf,
    focus: Callable[[MeshSolution], SizeField] | None = None,
) -> Iterator[MeshSolution]:
    """Yield solutions without end, with the whole core as a continuum.

    `focus` returns further leaf sizes for the mesh that follows a solution, to resolve a stress.
    """
    box_mm3 = np.ptp(regions.bounds_mm, axis=0).prod()
    volume_mm3 = max(regions.conditions.envelope.volume_mm3, box_mm3 / MAX_BOX_RATIO)
    solution = None
    for stage in count(-PRELIMINARY_PASSES):
        leaf_count = FIRST_LEAVES * LEAF_RATIO ** max(stage, 0)
        voxel_mm = math.cbrt(volume_mm3 / (UNIFORM_FRACTION * leaf_count))
        voxel_mm = min(voxel_mm, max_voxel_mm * SIZE_RATIO ** (1 - max(stage, 0)))
        sizes = SizeField.empty()
        if solution:
            indicators, mesh = compute_error_indicators(solution), solution.mesh
            extra_leaves = (1 - UNIFORM_FRACTION) * leaf_count
            sizes = SizeField.from_indicators(mesh, indicators, np.array(voxel_mm), extra_leaves)
            sizes = sizes + focus(solution) if focus else sizes
        voxelization = voxelize(regions, voxel_mm, sizes)
        if not material.lattice_modulus_scale:
            voxelization = voxelization.remove_lattice()
        model = PartModel(voxelization, has_uniform_penalty=focus is not None)
        solution = model.solve(material, strength=strength and stage >= 0, previous=solution)
        if stage >= 0:
            yield solution


def refine_resolved(
    solution: MeshSolution, resolution: float, zone: Zone, first_stage: int = 1
) -> Iterator[MeshSolution]:
    """Yield ever finer solutions without end, the first on the mesh of `build_resolved_model`."""
    for stage in count():
        model = build_resolved_model(
            solution, resolution * SIZE_RATIO**stage, zone, first_stage + stage
        )
        strength = solution.estimate is not None
        solution = model.solve(solution.material, strength=strength, previous=solution)
        yield solution


def build_resolved_model(
    solution: MeshSolution, resolution: float, zone: Zone, stage: int = 1
) -> PartModel:
    """Return a model with `resolution` voxels along a unit cell in `zone`.

    Where the frame and the contact need finer leaves, they follow `solution`, and get twice those
    of the homogenised `stage`.
    """
    regions = solution.model.voxelization.regions
    extra_leaves = 2 * FIRST_LEAVES * LEAF_RATIO**stage * _LEAF_OVERSHOOT
    cell_mm = regions.part.infill.cell_mm
    voxel_mm = cell_mm / resolution
    root_mm = voxel_mm * 2 ** (compute_root_level(voxel_mm, cell_mm) - BASE_LEVEL)
    solid, core, _, _ = solution.model.voxelization.fractions
    is_lattice = (core > 0) & zone(solution.mesh.centers_mm)
    indicators = compute_error_indicators(solution) * (is_lattice | (solid > 0))
    max_sizes_mm = np.where(is_lattice, voxel_mm, root_mm)
    sizes = SizeField.from_indicators(solution.mesh, indicators, max_sizes_mm, extra_leaves)
    return PartModel(voxelize(regions, voxel_mm, sizes, zone))
