"""A part's converged response to a load case, and its fields."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gyropt.fem import OctreeMesh
from gyropt.simulation.conditions import BoundaryConditions
from gyropt.simulation.model import MIN_POINT_FILL, MeshSolution
from gyropt.simulation.yield_search import LoadedState

FRAME, CORE = "frame", "core"
CURVE_OFFSETS = 0.1, 0.3, 0.6, 1.0, 1.2  # the curve's points, in multiples of the yield offset


class PartFields(NamedTuple):
    """The part under one load."""

    load_factor: float
    """The load, as a multiple of the nominal one."""
    von_mises_mpa: np.ndarray
    """Shape (leaves,). In homogenised lattice it is the mean over metal and pores."""
    plastic_strain: np.ndarray
    """Shape (leaves,); equivalent."""
    displacement_mm: np.ndarray
    """Shape (nodes, 3)."""


class PeakStress(NamedTuple):
    von_mises_mpa: float
    position_mm: np.ndarray


@dataclass(frozen=True, eq=False)
class PartResponse:
    """Errors are relative, and hold for both the stiffness and the yield load."""

    solution: MeshSolution
    """On the finest mesh."""
    coarse_solution: MeshSolution
    """On the coarsest homogenised mesh."""
    method: str
    resolution: int | None
    """Voxels along a unit cell, if any lattice is resolved."""
    values: np.ndarray
    """The converged stiffness in N/mm and, if it was asked for, the yield load in N."""
    discretization_error: float
    homogenization_error: float

    @property
    def conditions(self) -> BoundaryConditions:
        return self.solution.model.conditions

    @cached_property
    def results(self) -> dict[str, float]:
        """The converged values of this load case, under their JSON keys."""
        return self.solution.convert_values(self.values)

    @property
    def mesh(self) -> OctreeMesh:
        return self.solution.mesh

    @property
    def fill(self) -> np.ndarray:
        """The fraction of each leaf that bears load: as metal, or as homogenised lattice."""
        return self.solution.model.voxelization.fill

    @cached_property
    def core_load_fraction(self) -> float:
        """Of the elastic load across the middle height in compression, or else of the energy."""
        mesh, elements, contact = self.mesh, self.solution.elements, self.conditions.contact
        if not contact or self.conditions.loads:
            energy = self.solution.elastic.elements.energy_n_mm
            return float(energy @ elements.lattice_fractions / energy.sum())
        middle_mm = (contact.top.mean_z_mm + contact.bottom.mean_z_mm) / 2
        layer = int(mesh.grid.to_units(np.array([0, 0, middle_mm]))[2])
        crosses = mesh.compute_layer_mask(layer)[elements.hexahedra.leaves]
        forces_n = self.solution.elastic.elements.axial_force_n[crosses]
        return float(np.clip(forces_n @ elements.lattice_fractions[crosses] / forces_n.sum(), 0, 1))

    @cached_property
    def curve(self) -> dict[str, np.ndarray] | None:
        """Columns of travel and of load, by name. Its shape is that of the coarsest mesh."""
        if len(self.values) == 1:
            return None
        coarse, (stiffness_n_mm, yield_load_n) = self.coarse_solution, self.values
        loads_n = coarse.compute_loads_n(CURVE_OFFSETS)
        loads_n *= yield_load_n / loads_n[CURVE_OFFSETS.index(1)]
        part_mm = loads_n * coarse.elastic.part_fraction / coarse.elastic.load_n
        permanent_mm = np.array(CURVE_OFFSETS) * list(
            map(coarse.model.yield_offset.compute_mm, part_mm)
        )
        travel_mm = permanent_mm + loads_n / stiffness_n_mm
        return self.conditions.convert_curve(np.append(0, travel_mm), np.append(0, loads_n))

    def compute_elastic_fields(self, load_factor: float = 1.0) -> PartFields:
        """Return the fields under this multiple of the nominal load."""
        state = self.solution.elastic
        return self._compute_fields(
            state, load_factor * self.conditions.nominal_load_n / state.load_n
        )

    def compute_final_fields(self) -> PartFields:
        """Return the fields at yield if that was asked for, and otherwise at the nominal load."""
        at_yield = self.solution.at_yield
        return self._compute_fields(at_yield, 1) if at_yield else self.compute_elastic_fields()

    def find_peak_stress(self, load_factor: float = 1.0) -> PeakStress:
        """Return the highest elastic stress in any leaf."""
        stress_mpa = self.compute_elastic_fields(load_factor).von_mises_mpa
        leaf = np.argmax(stress_mpa * self.solution.is_filled)
        return PeakStress(float(stress_mpa[leaf]), self.mesh.centers_mm[leaf])

    def find_region_peaks(self, load_factor: float = 1.0) -> dict[str, PeakStress]:
        """Return the highest elastic stress in the solid and in the lattice, if there is any."""
        elements, state = self.solution.elements, self.solution.elastic
        leaves, scale = elements.hexahedra.leaves, self.conditions.nominal_load_n / state.load_n
        areas_mm2 = elements.fractions * self.mesh.sizes_mm[leaves] ** 2
        stress_mpa = load_factor * scale * state.elements.von_mises_n / areas_mm2
        is_core, peaks = elements.lattice_fractions > 0.5, {}
        for region, is_inside in (FRAME, ~is_core), (CORE, is_core):
            if is_inside.any():
                fractions = elements.fractions * is_inside
                element = np.argmax(stress_mpa * (fractions >= MIN_POINT_FILL * fractions.max()))
                position_mm = self.mesh.centers_mm[leaves[element]]
                peaks[region] = PeakStress(float(stress_mpa[element]), position_mm)
        return peaks

    def _compute_fields(self, state: LoadedState, scale: float) -> PartFields:
        solution, elements = self.solution, state.elements
        areas_mm2 = self.fill * self.mesh.sizes_mm**2
        flow = (1 / elements.secant - 1) / solution.elements.materials.yield_modulus_mpa
        return PartFields(
            scale * state.load_n / self.conditions.nominal_load_n,
            scale * solution.sum_by_leaf(elements.von_mises_n) / areas_mm2,
            solution.sum_by_leaf(flow * elements.von_mises_n) / areas_mm2,
            scale * solution.compute_displacement_mm(state),
        )
