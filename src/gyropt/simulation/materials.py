"""The elements of a voxelised part: metal, homogenised lattice, and laminates of the two."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gyropt.fem import (
    BENDING,
    CORNERS,
    VOIGT,
    YIELD_OFFSET,
    Hexahedra,
    Materials,
    compute_child_keys,
)
from gyropt.geometry import Part
from gyropt.simulation.cut_cells import interpolate_face_effects
from gyropt.simulation.regions import SurfaceDensities
from gyropt.simulation.voxelization import Voxelization
from gyropt.unit_cell import compute_directions, compute_strength_ratios

# A lattice's curve rises as a power of its plastic strain, and is level by about 1 %. The chord
# from the offset to there stands for it.
LAST_HARDENING_OFFSETS = 4
MAX_SURFACE_DENSITY = 4  # per unit cell: that of a layer half a cell thick, the thinnest filled
MIN_INTERFACE_MOMENT = 0.01  # a smaller one gives no direction, as for a web through the centre


class PartMaterial(NamedTuple):
    """How the printed part differs from the same part in flawless metal."""

    lattice_modulus_scale: float = 1.0
    """Zero leaves the core empty."""
    lattice_strength_scale: float = 1.0
    solid_strength_scale: float = 1.0


class PartElements(NamedTuple):
    hexahedra: Hexahedra
    fractions: np.ndarray
    """The fraction of its leaf that each element fills."""
    lattice_fractions: np.ndarray
    """The fraction of each element's stiffness that is the core's."""
    materials: Materials


@dataclass(frozen=True, eq=False)
class ElementBuilder:
    """What a voxelisation's elements need that does not depend on the material."""

    voxelization: Voxelization

    @cached_property
    def continuum_leaves(self) -> np.ndarray:
        """The leaves with homogenised lattice."""
        fractions = self.voxelization.fractions
        return np.flatnonzero((fractions.lattice > 0) & ~fractions.is_resolved)

    @cached_property
    def surface_densities(self) -> SurfaceDensities:
        """At the `continuum_leaves`, per unit cell."""
        voxelization, leaves = self.voxelization, self.continuum_leaves
        if not len(leaves):
            return SurfaceDensities(*np.empty((len(SurfaceDensities._fields), 0)))
        grid, levels, regions = voxelization.grid, voxelization.levels[leaves], voxelization.regions
        centers_mm = grid.compute_centers_mm(voxelization.keys[leaves], levels)
        sides_mm = np.exp2(levels, dtype=float)[:, None] * grid.unit_mm
        densities = np.array(regions.compute_surface_densities(centers_mm, sides_mm))
        return SurfaceDensities(
            *(densities * regions.part.infill.cell_mm).clip(0, MAX_SURFACE_DENSITY)
        )

    def build_elements(self, material: PartMaterial) -> PartElements:
        """Return the elements in this order: metal, continuum, then both phases of laminates."""
        solid, _, lattice, is_resolved = self.voxelization.fractions
        continuum = self.continuum_leaves
        is_laminate = solid[continuum] > 0
        laminates = continuum[is_laminate]
        is_metal = np.ones(len(solid), bool)
        is_metal[continuum] = False
        metal_leaves = np.flatnonzero(is_metal)

        metal_leaves_and_laminates = np.append(metal_leaves, laminates)
        metal, metal_lattice_fractions = self._build_metal(
            material,
            solid[metal_leaves_and_laminates],
            (lattice * is_resolved)[metal_leaves_and_laminates],
        )
        porous = self._build_continuum(material)
        phases = metal[len(metal_leaves) :], porous[is_laminate]
        solid_fractions = solid[laminates] / (solid + lattice)[laminates]
        localization = _compute_localization(*phases, solid_fractions, self._interface_normals)

        leaves = np.concatenate([metal_leaves, continuum[~is_laminate], laminates, laminates])
        materials = Materials.concatenate(
            [metal[: len(metal_leaves)], porous[~is_laminate], *phases]
        )
        fractions = (solid + lattice)[leaves]
        first_laminate = len(leaves) - 2 * len(laminates)
        fractions[first_laminate:] = np.append(solid[laminates], lattice[laminates])
        # A layer of metal bends about its own mid-plane, not about that of the leaf.
        bending_fractions = fractions.copy()
        bending_fractions[: len(metal_leaves)] *= self._get_metal_fractions(metal_leaves) ** 2
        bending_fractions[first_laminate : first_laminate + len(laminates)] *= solid_fractions**2
        lattice_fractions = np.ones(len(leaves), np.float32)
        lattice_fractions[: len(metal_leaves)] = metal_lattice_fractions[: len(metal_leaves)]
        lattice_fractions[first_laminate : first_laminate + len(laminates)] = 0
        hexahedra = Hexahedra.from_materials(
            self.voxelization.mesh, leaves, materials, fractions, bending_fractions, localization
        )
        return PartElements(hexahedra, fractions, lattice_fractions, materials)

    def adapt_strengths(self, elements: PartElements, elastic_mm: np.ndarray) -> PartElements:
        """Give the continuum the lattice's strength under its stress in the elastic solution.

        An element yields at a fixed strain energy, which keeps the problem convex. Scaling that
        energy puts its yield point on the lattice's yield surface, for as long as its stress keeps
        its direction. `elements.materials` keeps the strength along a cube axis.
        """
        hexahedra, fractions, _, materials = elements
        if not materials.is_porous.any():
            return elements
        lattice_type, density_pct = self._part.infill.lattice_type, self.densities_pct
        directions, continuum = (
            self.compute_directions(elements, elastic_mm),
            self._continuum_elements,
        )
        # The extra strength of a shear on one cube plane needs whole cells; see `cut_cells`.
        shears = directions[4:] ** 2
        alignment = (2 * (shears**2).sum(axis=0) / shears.sum(axis=0).clip(1e-12)) - shears.sum(
            axis=0
        )
        depth = interpolate_face_effects(lattice_type, density_pct)[1].shear_excess_depth
        ratios = np.ones(len(fractions))
        ratios[continuum] = np.exp(-depth * self.surface_densities.bare_sides * alignment.clip(0))
        ratios[continuum] *= compute_strength_ratios(
            lattice_type.level_set, density_pct, directions, _stack_moduli(materials[continuum])
        )
        ratios[~materials.is_porous] = 1
        scaled = replace(
            materials,
            strength_mpa=ratios * materials.strength_mpa,
            hardening_mpa=ratios * materials.hardening_mpa,
            max_strength_mpa=ratios * materials.max_strength_mpa,
        )
        adapted = Hexahedra.from_materials(
            hexahedra.mesh, hexahedra.leaves, scaled, fractions, fractions, hexahedra.localization.T
        )
        adapted.parameters[BENDING] = hexahedra.parameters[BENDING]
        return elements._replace(hexahedra=adapted)

    def compute_directions(self, elements: PartElements, elastic_mm: np.ndarray) -> np.ndarray:
        """Return the stress directions at the `continuum_leaves`; see `yield_surface`."""
        continuum = self._continuum_elements
        strains = _compute_strains(elements.hexahedra, elastic_mm, continuum)
        return compute_directions(strains, _stack_moduli(elements.materials[continuum]))

    @cached_property
    def _continuum_elements(self) -> np.ndarray:
        """The element that holds the lattice of each of the `continuum_leaves`."""
        solid = self.voxelization.fractions.solid
        is_laminate = solid[self.continuum_leaves] > 0
        first_continuum = len(solid) - len(is_laminate)
        offsets = np.where(
            is_laminate, len(is_laminate) + is_laminate.cumsum(), (~is_laminate).cumsum()
        )
        return first_continuum + offsets - 1

    def _get_metal_fractions(self, leaves: np.ndarray) -> np.ndarray:
        """Return the fraction of metal in what these leaves hold of the part."""
        solid, core, lattice, _ = (values[leaves] for values in self.voxelization.fractions)
        return (solid + lattice) / (solid + core)

    @property
    def _part(self) -> Part:
        return self.voxelization.regions.part

    @cached_property
    def densities_pct(self) -> np.ndarray:
        """At the `continuum_leaves`; a single value if the core is uniform."""
        part, voxelization = self._part, self.voxelization
        if part.is_uniform:
            return np.array(part.density_range_pct[:1])
        return voxelization.sample_density_pct(self.continuum_leaves).astype(float)

    @cached_property
    def _interface_normals(self) -> np.ndarray:
        """Of the laminates, from the first moment of solid in their octants; 0 if it has none."""
        voxelization = self.voxelization

        def compute_normals(keys: np.ndarray, level: int) -> np.ndarray:
            children = compute_child_keys(keys, level).ravel()
            order = np.argsort(children)
            fractions = np.empty((2, len(children)))
            fractions[:, order] = voxelization.regions.compute_fractions(
                voxelization.grid, children[order], level - 1
            )
            core, solid = fractions.reshape(2, -1, 8)
            mean_core, mean_solid = (f.mean(axis=1, keepdims=True) for f in (core, solid))
            contrast = (solid * mean_core - core * mean_solid) / (mean_core * mean_solid).clip(
                1e-12
            )
            moments = contrast @ (CORNERS - 0.5) / 8
            lengths = np.linalg.norm(moments, axis=1, keepdims=True)
            return moments / np.where(lengths > MIN_INTERFACE_MOMENT, lengths, np.inf)

        leaves = self.continuum_leaves
        return voxelization.map_levels(
            compute_normals, leaves[voxelization.fractions.solid[leaves] > 0]
        )

    def _build_metal(
        self, material: PartMaterial, solid: np.ndarray, lattice: np.ndarray
    ) -> tuple[Materials, np.ndarray]:
        """Return the mean of solid and resolved lattice metal, and the lattice's part in it."""
        lattice_type = self._part.infill.lattice_type
        nominal = lattice_type.alloy.solid
        modulus_scale = material.lattice_modulus_scale or 1
        # The offset strength of a lattice goes as strength^(1 − p) × modulus^p of its metal.
        mean_pct = np.mean(self._part.density_range_pct)
        p = float(lattice_type.compute_hardening_exponent(mean_pct))
        strength_scale = (material.lattice_strength_scale / modulus_scale**p) ** (1 / (1 - p))
        stiffness = solid + modulus_scale * lattice
        strength = material.solid_strength_scale * solid + strength_scale * lattice
        metal = Materials.from_metal(
            nominal.modulus_mpa * stiffness / (solid + lattice),
            nominal.poisson,
            nominal.yield_strength_mpa * strength / (solid + lattice),
        )
        return metal, 1 - solid / stiffness

    def _build_continuum(self, material: PartMaterial) -> Materials:
        """Return the lattice at the `continuum_leaves`, corrected for the cells that are cut."""
        lattice_type, density_pct = self._part.infill.lattice_type, self.densities_pct
        bare, bonded, ends, bonded_ends, _ = self.surface_densities
        modulus_effect, _ = effects = interpolate_face_effects(lattice_type, density_pct)
        modulus_factor, strength_factor = (
            np.exp((e.platen_gain * ends + e.block_gain * bonded_ends) / 2 - e.lost_depth * bare)
            * (1 + e.gained_depth * bonded)
            for e in effects
        )
        constants_mpa = lattice_type.compute_cubic_constants(density_pct)
        c11, c12, c44 = material.lattice_modulus_scale * modulus_factor * np.array(constants_mpa)
        shear_mpa = c44 * np.exp(-modulus_effect.shear_excess_depth * bare)
        ideal_mpa = lattice_type.compute_ideal_yield_mpa(density_pct)
        yield_mpa = material.lattice_strength_scale * strength_factor * ideal_mpa

        exponent = lattice_type.compute_hardening_exponent(density_pct).clip(0)
        max_strength_mpa = yield_mpa * LAST_HARDENING_OFFSETS**exponent
        hardening_mpa = (max_strength_mpa - yield_mpa) / (
            (LAST_HARDENING_OFFSETS - 1) * YIELD_OFFSET
        )
        is_porous = np.broadcast_to(density_pct < 100, yield_mpa.shape)
        strength_mpa = yield_mpa - hardening_mpa * YIELD_OFFSET
        return Materials(
            c11 + 2 * c12,
            c11 - c12,
            shear_mpa,
            strength_mpa,
            hardening_mpa,
            max_strength_mpa,
            is_porous,
        )


def _stack_moduli(materials: Materials) -> np.ndarray:
    return np.array([materials.dilatation_mpa, materials.distortion_mpa, materials.shear_mpa])


def _compute_strains(
    hexahedra: Hexahedra, displacement_mm: np.ndarray, elements: np.ndarray
) -> np.ndarray:
    """Return the mean strain of these elements, each times a factor of its own; shape (6, n)."""
    weights = ((CORNERS - 0.5) / hexahedra.mesh.grid.unit_mm).astype(np.float32)
    corners_mm = displacement_mm[hexahedra.corners[elements]]
    gradients = np.tensordot(corners_mm - corners_mm[:, :1], weights, axes=(1, 0))
    strains = np.array(
        [gradients[:, i, j] + (i != j) * gradients[:, j, i] for i, j in VOIGT], float
    )
    laminates = elements - (len(hexahedra.leaves) - hexahedra.localization.shape[1])
    is_laminate = laminates >= 0
    matrices = hexahedra.localization[:, laminates[is_laminate]].reshape(6, 6, -1)
    strains[:, is_laminate] = np.einsum("ijn,jn->in", matrices, strains[:, is_laminate])
    return strains


def _compute_localization(
    solid: Materials, core: Materials, solid_fractions: np.ndarray, normals: np.ndarray
) -> np.ndarray:
    """Return the maps from a laminate's mean strain to its solid's, then to its core's.

    The phases' strains differ by sym(a ⊗ n), where a balances the interface's traction.
    """
    N = np.zeros((len(normals), 6, 3))
    for component, (i, j) in enumerate(VOIGT):
        N[:, component, i], N[:, component, j] = normals[:, j], normals[:, i]
    f = solid_fractions[:, None, None]
    solid_traction, core_traction = N.mT @ solid.to_matrices(), N.mT @ core.to_matrices()
    acoustic = ((1 - f) * solid_traction + f * core_traction) @ N
    acoustic[~normals.any(axis=1)] = np.eye(3)
    jump = N @ np.linalg.solve(acoustic, core_traction - solid_traction)
    return np.concatenate([np.eye(6) + (1 - f) * jump, np.eye(6) - f * jump])
