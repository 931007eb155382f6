"""Assumed-strain hexahedra on an octree, evaluated element by element and never assembled.

A Walsh-Hadamard transform splits an element's displacements into a mean strain and hourglass
modes. The hourglass modes have the stiffness of pure bending and torsion, with no parasitic shear
and no dilatation, so the element locks neither in bending nor in plastic flow.

Plasticity follows deformation theory: the stress is the elastic one times a secant factor, which
depends on the element's strain energy. For a monotonic, nearly proportional load this agrees with
flow theory, and needs no load history. Units are mm, N and MPa.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from os import getpid, process_cpu_count
from typing import NamedTuple, Self

import numpy as np

from gyropt.core import jit_kernel
from gyropt.fem.octree import OctreeMesh

THREAD_COUNT = min(process_cpu_count() or 1, 4)  # each has a force array; more gain nothing
MIN_THREAD_ELEMENTS = 8_000  # a shorter run takes less time than its dispatch
_LANES = 64  # elements that are evaluated side by side, so that the loops vectorise
_TWIST_RATIO = 0.37  # shear modulus over Young's modulus, for the torsion modes

# The rows of `Hexahedra.parameters`
DILATATION, DISTORTION, SHEAR, BENDING, _YIELD_NORM, _SLOPE, _MAX_NORM, _POROUS = range(8)


@dataclass(frozen=True, eq=False)
class Materials:
    """A material of cubic symmetry for each element. Each array has shape (elements,)."""

    dilatation_mpa: np.ndarray
    """C11 + 2 C12."""
    distortion_mpa: np.ndarray
    """C11 − C12."""
    shear_mpa: np.ndarray
    """C44."""
    strength_mpa: np.ndarray
    """At first yield, in uniaxial stress along a cube axis."""
    hardening_mpa: np.ndarray
    """The slope of strength against plastic strain."""
    max_strength_mpa: np.ndarray
    """Where hardening ends."""
    is_porous: np.ndarray
    """A porous material yields at a total strain energy; a metal at a deviatoric one."""

    @classmethod
    def from_metal(cls, modulus_mpa: np.ndarray, poisson: float, strength_mpa: np.ndarray) -> Self:
        """Return an isotropic, perfectly plastic von Mises material."""
        distortion_mpa, zeros = modulus_mpa / (1 + poisson), np.zeros_like(modulus_mpa)
        moduli_mpa = modulus_mpa / (1 - 2 * poisson), distortion_mpa, distortion_mpa / 2
        return cls(*moduli_mpa, strength_mpa, zeros, strength_mpa, zeros > 0)

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __getitem__(self, elements: np.ndarray | slice) -> Materials:
        return Materials(*(getattr(self, field.name)[elements] for field in fields(self)))

    @property
    def modulus_mpa(self) -> np.ndarray:
        """Young's modulus along a cube axis."""
        return 3 / (1 / self.dilatation_mpa + 2 / self.distortion_mpa)

    @property
    def yield_modulus_mpa(self) -> np.ndarray:
        """The M of uniaxial stress² = 2 M × the energy density that causes yield."""
        return np.where(self.is_porous, self.modulus_mpa, 1.5 * self.distortion_mpa)

    def to_matrices(self) -> np.ndarray:
        """Return C in Voigt order, shape (elements, 6, 6)."""
        C = np.zeros((len(self.shear_mpa), 6, 6))
        C[:, :3, :3] = ((self.dilatation_mpa - self.distortion_mpa) / 3)[:, None, None]
        diagonal = np.column_stack([self.distortion_mpa, self.shear_mpa]).repeat(3, axis=1)
        C[:, range(6), range(6)] += diagonal
        return C


class ElementState(NamedTuple):
    """Arrays of shape (elements,). A stress is multiplied by the element's volume over its size."""

    energy_n_mm: np.ndarray
    """Twice the strain energy at the secant stiffness."""
    hourglass_energy_n_mm: np.ndarray
    """The part of it that is due to strain gradients."""
    secant: np.ndarray
    """The secant stiffness over the elastic one."""
    von_mises_n: np.ndarray
    axial_force_n: np.ndarray
    plastic_work_n_mm: np.ndarray
    """The part of `energy_n_mm` that is stress times plastic strain."""


@dataclass(frozen=True, eq=False)
class Hexahedra:
    """The elements of a mesh. A leaf that holds two materials has an element for each."""

    mesh: OctreeMesh
    leaves: np.ndarray
    corners: np.ndarray
    """Shape (elements, 8)."""
    parameters: np.ndarray
    """Shape (8, elements), or only the 4 elastic rows. Moduli are weighted by volume / size²."""
    localization: np.ndarray
    """Shape (36, m): for the last m elements, the map from the leaf's mean strain to theirs."""

    @classmethod
    def from_materials(
        cls,
        mesh: OctreeMesh,
        leaves: np.ndarray,
        materials: Materials,
        fractions: np.ndarray,
        bending_fractions: np.ndarray,
        localization: np.ndarray,
    ) -> Self:
        """Return elements that fill `fractions` of their `leaves`.

        `bending_fractions` weight the hourglass modes, and `localization` has shape (m, 6, 6).
        """
        sizes_mm = mesh.sizes_mm.astype(np.float32)[leaves]
        weights_mm, yield_modulus_mpa = fractions * sizes_mm, materials.yield_modulus_mpa
        to_norm = sizes_mm * np.sqrt(weights_mm / yield_modulus_mpa)
        slope = materials.hardening_mpa / (materials.hardening_mpa + yield_modulus_mpa)
        parameters = np.empty((8, len(leaves)), np.float32)
        parameters[DILATATION] = weights_mm * materials.dilatation_mpa
        parameters[DISTORTION] = weights_mm * materials.distortion_mpa
        parameters[SHEAR] = weights_mm * materials.shear_mpa
        parameters[BENDING] = bending_fractions * sizes_mm * materials.modulus_mpa
        parameters[_YIELD_NORM] = to_norm * materials.strength_mpa * (1 - slope)
        parameters[_SLOPE], parameters[_POROUS] = slope, materials.is_porous
        parameters[_MAX_NORM] = to_norm * materials.max_strength_mpa
        matrices = np.ascontiguousarray(localization.reshape(-1, 36).T, np.float32)
        return cls(mesh, leaves, mesh.corners[leaves], parameters, matrices)

    @classmethod
    def from_moduli(cls, mesh: OctreeMesh, moduli: np.ndarray) -> Self:
        """Return one elastic element for each leaf, from the 4 elastic rows of `parameters`."""
        leaves, no_matrices = np.arange(len(mesh.keys)), np.empty((36, 0), np.float32)
        return cls(mesh, leaves, mesh.corners, moduli.astype(np.float32), no_matrices)

    @property
    def is_plastic(self) -> bool:
        return len(self.parameters) > _YIELD_NORM

    def to_elastic(self, secant: np.ndarray | None = None) -> Hexahedra:
        """Return linear elements with the elastic stiffness, or with this `secant` one."""
        moduli = self.parameters[: BENDING + 1]
        if secant is not None:
            moduli = moduli * secant
            is_metal = self.parameters[_POROUS] == 0
            np.copyto(moduli[DILATATION], self.parameters[DILATATION], where=is_metal)
        return Hexahedra(self.mesh, self.leaves, self.corners, moduli, self.localization)

    def scale(self, weights: np.ndarray) -> Hexahedra:
        """Return linear elements with each one's stiffness multiplied by its weight."""
        return replace(self, parameters=self.parameters[: BENDING + 1] * weights.astype(np.float32))

    def compute_forces(self, displacement: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Set `out` to the internal forces at every node, hanging ones included, and return it."""
        return self._evaluate(displacement, out, np.empty((0, 0), np.float32))

    def compute_state(self, displacement: np.ndarray) -> ElementState:
        state = np.empty((len(ElementState._fields), len(self.leaves)), np.float32)
        self._evaluate(displacement, np.empty_like(displacement), state)
        return ElementState(*state)

    def assemble_dense(self) -> np.ndarray:
        """Return the elastic K of a small mesh, shape (3 × nodes, 3 × nodes), without laminates.

        K is linear in the four moduli, so one probe of each gives every element's matrix.
        """
        units = np.tile(np.eye(24, dtype=np.float32), (BENDING + 1, 1))
        corners = np.arange(8 * len(units), dtype=np.int32).reshape(-1, 8)
        moduli = np.eye(BENDING + 1, dtype=np.float32).repeat(24, axis=1)
        forces, empty = np.zeros(units.size, np.float32), np.empty((0, 0), np.float32)
        scales = self._gradient_scales
        _add_forces(corners, moduli, empty, scales, units.ravel(), 0, len(units), forces, empty)
        matrices = self.parameters[: BENDING + 1].T @ forces.reshape(BENDING + 1, -1).astype(float)
        size = 3 * self.mesh.node_count
        dofs = (3 * self.corners[:, :, None] + np.arange(3)).reshape(-1, 24)
        entries = dofs[:, :, None] * size + dofs[:, None]
        return np.bincount(entries.ravel(), matrices.ravel(), size**2).reshape(size, size)

    def compute_diagonal_bound(self) -> np.ndarray:
        """Return a value for each node such that their diagonal matrix is no less than K."""
        dilatation, distortion, shear, _ = self.parameters[: BENDING + 1]
        # The mean strain's modes are the stiffest, and are orthogonal in a cube.
        scales = (4 * self._gradient_scales) ** 2
        normal = distortion * scales.max() + (dilatation - distortion).clip(0) * scales.mean()
        eigenvalues = np.maximum(normal, 2 * shear * scales.max()) / 2
        return _sum_at_corners(self.corners, eigenvalues, self.mesh.node_count)

    @cached_property
    def _gradient_scales(self) -> np.ndarray:
        """From a Hadamard coefficient to a gradient times the element's size, for each axis."""
        grid = self.mesh.grid
        return (grid.get_size_mm(0) / grid.unit_mm / 4).astype(np.float32)

    @cached_property
    def _thread_forces(self) -> np.ndarray:
        """A nodal field for each thread but the first."""
        count = min(THREAD_COUNT, len(self.leaves) // MIN_THREAD_ELEMENTS) or 1
        return np.empty((count - 1, self.mesh.node_count, 3), np.float32)

    def _evaluate(self, displacement: np.ndarray, out: np.ndarray, state: np.ndarray) -> np.ndarray:
        arrays = self.corners, self.parameters, self.localization, self._gradient_scales
        outputs = [out, *self._thread_forces]

        def evaluate_run(index: int) -> np.ndarray:
            start, stop = (len(self.leaves) * end // len(outputs) for end in (index, index + 1))
            outputs[index].fill(0)
            _add_forces(*arrays, displacement.ravel(), start, stop, outputs[index].ravel(), state)
            return outputs[index]

        threads = _get_thread_pool(getpid())
        futures = [threads.submit(evaluate_run, index) for index in range(1, len(outputs))]
        evaluate_run(0)
        for future in futures:
            out += future.result()
        return out


@cache
def _get_thread_pool(process_id: int) -> ThreadPoolExecutor:
    """Return this process's pool. A forked child has none of its parent's threads."""
    return ThreadPoolExecutor(THREAD_COUNT)


@jit_kernel
def _sum_at_corners(corners: np.ndarray, values: np.ndarray, node_count: int) -> np.ndarray:
    sums = np.zeros(node_count, np.float32)
    for element in range(len(corners)):
        for corner in range(8):
            sums[corners[element, corner]] += values[element]
    return sums


@jit_kernel(fastmath=True)
def _transform(u: np.ndarray, sign: float) -> None:
    """Apply the Hadamard transform in place to each component, or its transpose if `sign` is -1.

    The bits 4, 2 and 1 of a coefficient's index stand for a difference along x, y and z.
    """
    n = _LANES
    for component in range(3):
        a = u.reshape(-1)[8 * n * component :]
        for i in range(n):
            a0, a1, a2, a3 = a[i], a[i + n], a[i + 2 * n], a[i + 3 * n]
            a4, a5, a6, a7 = a[i + 4 * n], a[i + 5 * n], a[i + 6 * n], a[i + 7 * n]
            a0, a1, a2, a3 = a0 + sign * a1, a1 - sign * a0, a2 + sign * a3, a3 - sign * a2
            a4, a5, a6, a7 = a4 + sign * a5, a5 - sign * a4, a6 + sign * a7, a7 - sign * a6
            a0, a2, a1, a3 = a0 + sign * a2, a2 - sign * a0, a1 + sign * a3, a3 - sign * a1
            a4, a6, a5, a7 = a4 + sign * a6, a6 - sign * a4, a5 + sign * a7, a7 - sign * a5
            a[i], a[i + 4 * n] = a0 + sign * a4, a4 - sign * a0
            a[i + n], a[i + 5 * n] = a1 + sign * a5, a5 - sign * a1
            a[i + 2 * n], a[i + 6 * n] = a2 + sign * a6, a6 - sign * a2
            a[i + 3 * n], a[i + 7 * n] = a3 + sign * a7, a7 - sign * a3


@jit_kernel(fastmath=True)
def _add_forces(
    corners: np.ndarray,
    parameters: np.ndarray,
    localization: np.ndarray,
    scales: np.ndarray,
    displacement: np.ndarray,
    start: int,
    stop: int,
    forces: np.ndarray,
    state: np.ndarray,
) -> None:
    """Add the forces of the elements from `start` to `stop`, and fill `state` if it has rows."""
    f32, X, Y, Z = np.float32, 0, 8, 16
    one, third, twist_ratio = f32(1), f32(1 / 3), f32(_TWIST_RATIO)
    gx, gy, gz, strides = scales[0], scales[1], scales[2], (np.int64(6), np.int64(1))
    u, p = np.zeros((24, _LANES), f32), np.zeros((8, _LANES), f32)
    e, mapped = np.zeros((6, _LANES), f32), np.zeros((6, _LANES), f32)
    out = np.zeros((6, _LANES), f32)
    for lane in range(_LANES):  # elastic, unless there are plastic rows
        p[_YIELD_NORM, lane] = p[_MAX_NORM, lane] = 1e15
    first_localized, first = len(corners) - localization.shape[1], start
    while first < stop:
        is_localized = first >= first_localized
        lanes = min(_LANES, (stop if is_localized else min(stop, first_localized)) - first)
        nodes = corners.reshape(-1)[8 * first :]
        for lane in range(lanes):
            for corner in range(8):
                node = 3 * np.int64(np.uint32(nodes[8 * lane + corner]))
                u[X + corner, lane] = displacement[node]
                u[Y + corner, lane] = displacement[node + 1]
                u[Z + corner, lane] = displacement[node + 2]
        for row in range(len(parameters)):
            values = parameters[row, first:]
            for lane in range(lanes):
                p[row, lane] = values[lane]

        _transform(u, one)
        for lane in range(_LANES):
            e[0, lane], e[1, lane] = gx * u[X + 4, lane], gy * u[Y + 2, lane]
            e[2, lane] = gz * u[Z + 1, lane]
            e[3, lane] = gz * u[Y + 1, lane] + gy * u[Z + 2, lane]
            e[4, lane] = gz * u[X + 1, lane] + gx * u[Z + 4, lane]
            e[5, lane] = gy * u[X + 2, lane] + gx * u[Y + 4, lane]
        if is_localized:
            _localize(localization, first - first_localized, lanes, strides, e, mapped)

        for lane in range(_LANES):
            mean = (e[0, lane] + e[1, lane] + e[2, lane]) * third
            dx, dy, dz = e[0, lane] - mean, e[1, lane] - mean, e[2, lane] - mean
            normal = dx * dx + dy * dy + dz * dz
            shear = e[3, lane] * e[3, lane] + e[4, lane] * e[4, lane] + e[5, lane] * e[5, lane]
            twist_x = gz * u[Y + 5, lane] + gy * u[Z + 6, lane]
            twist_y = gz * u[X + 3, lane] + gx * u[Z + 6, lane]
            twist_z = gy * u[X + 3, lane] + gx * u[Y + 5, lane]
            x5, x6, x7 = gx * u[X + 5, lane], gx * u[X + 6, lane], gx * u[X + 7, lane]
            y3, y6, y7 = gy * u[Y + 3, lane], gy * u[Y + 6, lane], gy * u[Y + 7, lane]
            z3, z5, z7 = gz * u[Z + 3, lane], gz * u[Z + 5, lane], gz * u[Z + 7, lane]
            hourglass = x5 * x5 + x6 * x6 + x7 * x7 + y3 * y3 + y6 * y6 + y7 * y7
            hourglass += z3 * z3 + z5 * z5 + z7 * z7
            hourglass += twist_ratio * (twist_x * twist_x + twist_y * twist_y + twist_z * twist_z)
            hourglass *= third * p[BENDING, lane]

            volumetric = f32(3) * p[DILATATION, lane] * mean * mean
            deviatoric = p[DISTORTION, lane] * normal + p[SHEAR, lane] * shear + hourglass
            norm = np.sqrt(deviatoric + p[_POROUS, lane] * volumetric + f32(1e-30))
            radius = min(p[_YIELD_NORM, lane] + p[_SLOPE, lane] * norm, p[_MAX_NORM, lane])
            secant = min(radius / norm, one)
            volumetric_secant = one + p[_POROUS, lane] * (secant - one)

            pressure = volumetric_secant * p[DILATATION, lane] * mean
            distortion, rigidity = secant * p[DISTORTION, lane], secant * p[SHEAR, lane]
            e[0, lane], e[1, lane] = pressure + distortion * dx, pressure + distortion * dy
            e[2, lane], e[3, lane] = pressure + distortion * dz, rigidity * e[3, lane]
            e[4, lane], e[5, lane] = rigidity * e[4, lane], rigidity * e[5, lane]
            bending = secant * third * p[BENDING, lane]
            bx, by, bz, torsion = bending * gx, bending * gy, bending * gz, bending * twist_ratio
            u[X + 5, lane], u[X + 6, lane], u[X + 7, lane] = bx * x5, bx * x6, bx * x7
            u[Y + 3, lane], u[Y + 6, lane], u[Y + 7, lane] = by * y3, by * y6, by * y7
            u[Z + 3, lane], u[Z + 5, lane], u[Z + 7, lane] = bz * z3, bz * z5, bz * z7
            u[X + 3, lane] = torsion * (gz * twist_y + gy * twist_z)
            u[Y + 5, lane] = torsion * (gz * twist_x + gx * twist_z)
            u[Z + 6, lane] = torsion * (gy * twist_x + gx * twist_y)

            out[0, lane] = secant * deviatoric + volumetric_secant * volumetric
            out[1, lane], out[2, lane], out[4, lane] = secant * hourglass, secant, e[2, lane]
            out[5, lane] = secant * (one - secant) * norm * norm
            out[3, lane] = f32(1.5) * distortion * distortion * normal
            out[3, lane] += f32(3) * rigidity * rigidity * shear
        for row in range(len(state)):
            for lane in range(lanes):
                state[row, first + lane] = np.sqrt(out[row, lane]) if row == 3 else out[row, lane]
        if is_localized:
            _localize(localization, first - first_localized, lanes, strides[::-1], e, mapped)

        for lane in range(_LANES):
            u[X, lane] = u[Y, lane] = u[Z, lane] = 0
            u[X + 4, lane], u[X + 2, lane] = gx * e[0, lane], gy * e[5, lane]
            u[Y + 2, lane], u[Y + 4, lane] = gy * e[1, lane], gx * e[5, lane]
            u[Z + 1, lane], u[Z + 2, lane] = gz * e[2, lane], gy * e[3, lane]
            u[X + 1, lane], u[Y + 1, lane] = gz * e[4, lane], gz * e[3, lane]
            u[Z + 4, lane] = gx * e[4, lane]
        _transform(u, -one)
        for lane in range(lanes):
            for corner in range(8):
                node = 3 * np.int64(np.uint32(nodes[8 * lane + corner]))
                forces[node] += u[X + corner, lane]
                forces[node + 1] += u[Y + corner, lane]
                forces[node + 2] += u[Z + corner, lane]
        for lane in range(lanes, _LANES):  # or unused lanes would grow until they overflow
            for row in range(24):
                u[row, lane] = 0
        first += lanes


@jit_kernel(fastmath=True)
def _localize(
    matrices: np.ndarray,
    first: int,
    lanes: int,
    strides: tuple[int, int],
    vectors: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Multiply `vectors` in place by 6 × 6 matrices; swapped strides give their transposes."""
    for row in range(6):
        for lane in range(_LANES):
            scratch[row, lane], vectors[row, lane] = vectors[row, lane], 0
    for row in range(6):
        for column in range(6):
            entries = matrices[row * strides[0] + column * strides[1], first:]
            for lane in range(lanes):
                vectors[row, lane] += entries[lane] * scratch[column, lane]
