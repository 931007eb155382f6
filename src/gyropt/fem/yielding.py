"""Proportional loading of a periodic cell, in strain increments up to the offset yield point.

The stress is a multiple of one direction in stress space, and the strain is its work conjugate.
They are in units of the solid's yield strength and strain.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gyropt.fem.material import VonMisesPlasticity
from gyropt.fem.periodic import PeriodicCell
from gyropt.fem.solvers import build_convergence_error, solve_newton

YIELD_OFFSET = 0.002  # the permanent strain that defines yield
MAX_LOAD_STEPS = 200
AXIAL_COMPRESSION = 0, 0, -1, 0, 0, 0  # a stress direction, in Voigt order


class CellLoading:
    """A cell whose mean stress is a multiple of `direction`, shape (6,).

    Attributes
    ----------
    elastic_state : ndarray
        The elastic state at a strain of 1.
    modulus : float
        Stress over strain, relative to the solid's modulus. By default it is Young's along z.
    """

    def __init__(self, cell: PeriodicCell, direction: ArrayLike = AXIAL_COMPRESSION) -> None:
        self.cell, self.direction = cell, np.asarray(direction, float)
        self._unit_strain = self.direction / (self.direction @ self.direction)
        self.elastic_state = cell.solve_elastic(self._unit_strain, self.direction)
        self.modulus = self.project_stress(cell.compute_mean_stress(self.elastic_state))

    def project_stress(self, mean_stress: np.ndarray) -> float:
        """Return the multiple of `direction` in a stress, shape (6,)."""
        return float(self._unit_strain @ mean_stress)


@dataclass(frozen=True)
class LoadStepping:
    """The increments and the tolerance of an elastic-plastic solve."""

    steps_to_yield: int
    """The step count at which the solid would reach the offset. A lattice needs slightly fewer."""
    steps_past_yield: int
    tolerance: float
    """A step's final squared residual norm, relative to the elastic energy at a strain of 1."""


class LoadPoint(NamedTuple):
    """The cell at one point of the stress-strain curve."""

    strain: float
    stress: float
    state: np.ndarray
    von_mises: np.ndarray  # (elements,)
    plastic_strain: np.ndarray  # (elements,), equivalent


def solve_to_yield(
    loading: CellLoading, offset: float, stepping: LoadStepping
) -> tuple[np.ndarray, LoadPoint]:
    """Load the cell until its permanent strain exceeds `offset`.

    Parameters
    ----------
    loading : CellLoading
    offset : float
        The permanent strain that defines yield, in units of the solid's yield strain.
    stepping : LoadStepping

    Returns
    -------
    curve : ndarray, shape (steps + 1, 2)
        The strain and the stress, starting at zero.
    yield_point : LoadPoint
        Interpolated to a permanent strain of `offset`.

    Raises
    ------
    ConvergenceError
        If a step does not converge, or `MAX_LOAD_STEPS` do not reach the offset.
    """
    path = _LoadPath(loading, stepping.tolerance)
    increment = (1 + offset) / stepping.steps_to_yield

    def compute_permanent_strain(point: LoadPoint) -> float:
        return point.strain - point.stress / loading.modulus

    previous = path.compute_load_point()
    for _ in range(MAX_LOAD_STEPS):
        path.solve_step(increment)
        current = path.compute_load_point()
        start, end = map(compute_permanent_strain, (previous, current))
        if end >= offset:
            break
        previous = current
    else:
        raise build_convergence_error(
            f"The yield point did not converge in {MAX_LOAD_STEPS} load steps (permanent strain "
            f"{end:.3g} of the required {offset:.3g}, in yield strains)."
        )
    yield_point = _interpolate_load_point(previous, current, (offset - start) / (end - start))
    for _ in range(stepping.steps_past_yield):
        path.solve_step(increment)
    return np.array(path.curve), yield_point


def _interpolate_load_point(start: Sequence[Any], end: Sequence[Any], fraction: float) -> LoadPoint:
    return LoadPoint(*(a + fraction * (b - a) for a, b in zip(start, end, strict=True)))


class _LoadPath:
    """The current state of an incremental solve, and the (strain, stress) points so far."""

    def __init__(self, loading: CellLoading, tolerance: float) -> None:
        self._loading, cell = loading, loading.cell
        self._tolerance = tolerance * loading.modulus * cell.volume
        mesh = cell.mesh
        self._material = VonMisesPlasticity(mesh.element, cell.poisson, mesh.element_count)
        self._state = np.zeros_like(loading.elastic_state)
        self._state_rate = loading.elastic_state  # per unit strain, in the last step
        self.curve = [(0.0, 0.0)]

    def solve_step(self, strain_increment: float) -> None:
        """Solve and commit one increment, starting from the last one's linear extrapolation."""
        cell, material = self._loading.cell, self._material
        state, forces = solve_newton(
            partial(cell.compute_forces, material.compute_forces),
            partial(cell.compute_forces, material.apply_tangent),
            partial(cell.precondition, stress_direction=self._loading.direction),
            self._state + strain_increment * self._state_rate,
            self._tolerance,
        )
        self._state, self._state_rate = state, (state - self._state) / strain_increment
        _, stress_volume = cell.split_state(forces)
        stress = self._loading.project_stress(stress_volume / cell.volume)
        self.curve.append((self.curve[-1][0] + strain_increment, stress))
        material.commit_step()

    def compute_load_point(self) -> LoadPoint:
        return LoadPoint(
            *self.curve[-1],
            self._state,
            self._material.compute_equivalent_stress(),
            self._material.compute_equivalent_plastic_strain(),
        )
