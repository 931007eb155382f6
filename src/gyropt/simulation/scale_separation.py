"""Whether a core may be treated as a continuum, judged from a homogenised solution.

Homogenisation needs a core that is several cells thick, and a strain that varies little within a
cell. Each violation matters in proportion to the strain energy that it affects, so a thin core
beside a frame that carries the load does no harm.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from gyropt.core import COMPRESSION
from gyropt.simulation.cut_cells import interpolate_shear_scatter
from gyropt.simulation.model import LoadedState, MeshSolution

MIN_THICKNESS_CELLS = 3
# The relative error of the homogenised stiffness or yield load, if all of the energy is in a core
# thinner than that; per unit cell of cut surface; and if it is all concentrated within cells.
THIN_CORE_ERROR, CUT_SURFACE_ERROR, CONCENTRATION_ERROR = 0.1, 0.02, 0.15
# Times the square of that concentrated fraction. It matters under teeth that are made of lattice
# and narrower than a cell, whose yield load the continuum underestimates by 15 to 55 %.
TIP_ERROR = 3.0
# What a thin core adds per unit cell of faces normal to the load. A layer that is pressed through
# its thickness has short struts, and is up to a third stronger than the continuum.
THIN_LAYER_ERROR = 0.15
# In shear, where a bare face cuts the cell matters more. This multiplies the lattice's worst miss
# on the sheared prisms, per unit cell of such faces.
CUT_SHEAR_ERROR = 1.0
YIELD_SURFACE_ERROR = 0.03  # the fit's typical miss, if all of the energy is in shear
# What the yield load adds if all of the energy is hydrostatic, as under a punch. The strength is
# that for the elastic stress, whose direction changes most where plastic flow is confined.
CONFINEMENT_ERROR = 0.2
# Where resolved struts meet a continuum they indent it, by an amount that depends on the mesh. So
# a mixed model counts this error for all of the energy that it leaves in the continuum.
INTERFACE_ERROR = 0.25
PRIMITIVE_NETWORK_FACTOR = 3  # it has one strut a cell, which a side keeps or loses whole


@dataclass(frozen=True, eq=False)
class HomogenizationError:
    """The estimated relative error, on a grid of blocks of one unit cell."""

    origin_mm: np.ndarray
    cell_mm: float
    block_errors: np.ndarray
    mixed_errors: np.ndarray
    """What each block adds to a mixed model in which it is not resolved."""
    block_volumes_mm3: np.ndarray
    """Of core."""

    @classmethod
    def from_solution(cls, solution: MeshSolution) -> Self:
        """Estimate it in the loaded state in which it is largest."""
        builder, regions = solution.model.builder, solution.model.voxelization.regions
        infill, leaves, mesh = regions.part.infill, builder.continuum_leaves, solution.mesh
        origin_mm, cell_mm = regions.bounds_mm[0], infill.cell_mm
        shape = tuple((np.ptp(regions.bounds_mm, axis=0) // cell_mm + 1).astype(int))
        indices = ((mesh.centers_mm[leaves] - origin_mm) // cell_mm).astype(int)
        blocks = np.ravel_multi_index(tuple(indices.T), shape, mode="clip")

        def sum_by_block(values: np.ndarray) -> np.ndarray:
            return np.bincount(blocks, values, np.prod(shape)).reshape(shape)

        volumes_mm3 = (solution.model.voxelization.fractions.lattice * mesh.sizes_mm**3)[leaves]
        block_volumes_mm3 = sum_by_block(volumes_mm3)
        bare, bonded, ends, bonded_ends, thinness = builder.surface_densities
        # The thin-core term is a ramp, so that the estimate is continuous in the thickness.
        is_thin = np.clip(4 * (MIN_THICKNESS_CELLS * thinness - 1), 0, 1)
        if regions.conditions.mode != COMPRESSION:
            # These corrections are fitted to layers of two cells, where they miss by half as much.
            is_thin *= thinness.clip(max=1)
        weights = is_thin * (THIN_CORE_ERROR + THIN_LAYER_ERROR * ends)
        weights += CUT_SURFACE_ERROR * (bare + bonded + ends + bonded_ends)
        directions = builder.compute_directions(solution.elements, solution.elastic.displacement_mm)
        shear_fractions = (directions[4:] ** 2).sum(axis=0)
        scatter = interpolate_shear_scatter(infill.lattice_type, builder.densities_pct)
        weights += CUT_SHEAR_ERROR * scatter * bare * shear_fractions

        def compute_energies(state: LoadedState) -> np.ndarray:
            energy = state.elements.energy_n_mm / state.elements.energy_n_mm.sum()
            return solution.sum_by_leaf(energy * solution.elements.lattice_fractions)[leaves]

        def estimate(state: LoadedState) -> np.ndarray:
            energy = compute_energies(state)
            uniform = sum_by_block(np.sqrt(energy * volumes_mm3)) ** 2 / block_volumes_mm3.clip(
                1e-12
            )
            concentrated = (sum_by_block(energy) - uniform).clip(0)
            concentration_error = CONCENTRATION_ERROR + TIP_ERROR * concentrated.sum()
            errors = sum_by_block(weights * energy) + concentration_error * concentrated
            if state is solution.at_yield:
                errors += YIELD_SURFACE_ERROR * sum_by_block(shear_fractions * energy)
                errors += CONFINEMENT_ERROR * sum_by_block(
                    _compute_confined(solution, state)[leaves]
                )
            return errors

        errors = max(map(estimate, solution.states), key=np.sum)
        if str(infill.lattice_type) == "network primitive":
            errors = PRIMITIVE_NETWORK_FACTOR * errors
        is_solid = regions.part.density_range_pct[0] >= 100
        energies = np.max([sum_by_block(compute_energies(s)) for s in solution.states], axis=0)
        mixed_errors = np.maximum(errors, INTERFACE_ERROR * energies)
        return cls(origin_mm, cell_mm, errors * (not is_solid), mixed_errors, block_volumes_mm3)

    @property
    def total(self) -> float:
        return float(self.block_errors.sum())

    @property
    def worst_position_mm(self) -> np.ndarray:
        index = np.unravel_index(self.block_errors.argmax(), self.block_errors.shape)
        return self.origin_mm + self.cell_mm * (np.array(index) + 0.5)

    def select_zone(self, remaining_error: float) -> ResolvedZone:
        """Return the fewest blocks, with a margin of one, that leave `remaining_error` outside."""
        errors = np.sort(self.mixed_errors, axis=None)
        threshold = errors[np.searchsorted(errors.cumsum()[:-1], remaining_error)]
        is_resolved = ndimage.binary_dilation(self.mixed_errors >= threshold)
        return ResolvedZone(self, is_resolved)

    def select_all(self) -> ResolvedZone:
        return ResolvedZone(self, np.ones(self.block_errors.shape, bool))


@dataclass(frozen=True, eq=False)
class ResolvedZone:
    """The blocks whose lattice is resolved. Call it on points, shape (points, 3)."""

    estimate: HomogenizationError
    is_resolved: np.ndarray

    def __call__(self, points_mm: np.ndarray) -> np.ndarray:
        indices = ((points_mm - self.estimate.origin_mm) // self.estimate.cell_mm).astype(int)
        blocks = np.ravel_multi_index(tuple(indices.T), self.is_resolved.shape, mode="clip")
        return self.is_resolved.ravel()[blocks]

    @property
    def core_volume_mm3(self) -> float:
        return float(self.estimate.block_volumes_mm3[self.is_resolved].sum())

    @property
    def remaining_error(self) -> float:
        return float(self.estimate.mixed_errors[~self.is_resolved].sum())


def _compute_confined(solution: MeshSolution, state: LoadedState) -> np.ndarray:
    """Return the lattice's energy beyond that of its von Mises stress if that were uniaxial.

    It is a fraction of the part's energy, for each leaf.
    """
    elements, (energy, hourglass, secant, von_mises_n, *_) = solution.elements, state.elements
    weights_mm = elements.fractions * solution.mesh.sizes_mm[elements.hexahedra.leaves]
    uniaxial = von_mises_n**2 / (secant * weights_mm * elements.materials.modulus_mpa)
    excess = (energy - hourglass - uniaxial).clip(0) * elements.lattice_fractions
    return solution.sum_by_leaf(excess) / energy.sum()
