"""Equilibrium of elements under a load case, by preconditioned nonlinear CG.

The total energy is convex, with or without plasticity and unilateral contact, so one minimiser
serves every case.
"""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from gyropt.core import ConvergenceError, check_cancelled
from gyropt.fem.hexahedra import Hexahedra
from gyropt.fem.load_case import LoadCase, Springs
from gyropt.fem.multigrid import Multigrid, Transfer, build_hierarchy
from gyropt.fem.solvers import dot
from gyropt.fem.vectors import combine

# Iterations between updates of the preconditioner's secant moduli and active springs. The
# interval grows, since CG loses its search directions at each update.
FIRST_RESTART_ITERATIONS, RESTART_GROWTH = 12, 1.5
MAX_ITERATIONS = 1500
DEFAULT_TOLERANCE = 3e-4  # of the energy; it leaves a stiffness within about 0.05 %
ESTIMATE_ITERATIONS = 4  # the energy released over this many estimates what is left to release
MIN_SECANT = 0.02  # in the preconditioner; a softer element would be nearly incompressible
_MAX_INTERPOLATION = 0.4  # of a trial step: farther from its end, forces are evaluated again
_INTERPOLATED_ATTEMPTS, _MAX_LINE_SEARCH_STEPS = 2, 12
_ROUNDING_ENERGY = 1e-10  # relative; what single precision leaves of an exact solution
_THREAD_POOLS = ThreadpoolController()


class Equilibrium(NamedTuple):
    """A solution. Nodal fields have shape (nodes, 3)."""

    displacement_mm: np.ndarray
    residual_n: np.ndarray
    spring_forces_n: np.ndarray
    load_n: float
    """The load that does work on the load case's travel."""
    iteration_count: int


class ElasticSystem:
    """Elements, elastic or elastoplastic, that can be solved under any load case.

    The mesh hierarchy is built once, and shared by the systems that `with_elements` and
    `with_weights` return. A linear system also keeps its preconditioner for as long as the
    constraints are the same objects.
    """

    def __init__(self, elements: Hexahedra, transfers: list[Transfer] | None = None) -> None:
        self.elements, self.mesh = elements, elements.mesh
        self._transfers = build_hierarchy(self.mesh) if transfers is None else transfers
        self._cached: tuple[LoadCase, Multigrid] | None = None

    def with_elements(self, elements: Hexahedra) -> ElasticSystem:
        """Return the system of other elements on the same mesh."""
        return ElasticSystem(elements, self._transfers)

    def with_weights(self, weights: np.ndarray) -> ElasticSystem:
        """Return the linear system with each element's stiffness multiplied by its weight."""
        return self.with_elements(self.elements.scale(weights))

    def solve(
        self,
        load_case: LoadCase,
        initial_mm: np.ndarray | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> Equilibrium:
        """Return the equilibrium under `load_case`.

        Parameters
        ----------
        initial_mm : ndarray, shape (nodes, 3), optional
            A warm start. The default is zero.
        tolerance : float
            The energy that may be left to release, relative to the work of the loads.

        Raises
        ------
        ConvergenceError
            After `MAX_ITERATIONS` iterations.
        """
        displacement = np.zeros((self.mesh.node_count, 3), np.float32)
        if initial_mm is not None:
            displacement[:] = initial_mm
            self._constrain(displacement, load_case)
        if load_case.forces_n is not None:
            load_case = replace(load_case, forces_n=load_case.forces_n.astype(np.float32))
        with _THREAD_POOLS.limit(limits=1):  # BLAS would compete with the elements' threads
            iteration_count = self._minimize(load_case, displacement, tolerance)
        residual = np.empty_like(displacement)
        reactions = self._compute_residual(load_case, displacement, residual)
        return Equilibrium(displacement, residual, *reactions, iteration_count)

    def _minimize(self, load_case: LoadCase, displacement: np.ndarray, tolerance: float) -> int:
        """Move `displacement` to equilibrium in place, and return the iteration count."""
        is_linear = self._is_linear(load_case)
        restart_iterations = float(MAX_ITERATIONS if is_linear else FIRST_RESTART_ITERATIONS)
        residual, previous_residual, direction, trial = np.zeros((4, *displacement.shape), "f")
        released = [np.inf]
        while len(released) < MAX_ITERATIONS:
            spring_forces_n, load_n = self._compute_residual(load_case, displacement, residual)
            multigrid = self._get_preconditioner(load_case, displacement, spring_forces_n)
            step, previous_norm = 1.0, np.inf
            for _ in range(round(restart_iterations)):
                check_cancelled()
                preconditioned = multigrid.solve(residual)
                if load_case.fixed_mask is not None:
                    self._constrain(preconditioned, load_case)
                norm = dot(residual, preconditioned)
                work = _compute_work(load_case, displacement, load_n)
                if abs(norm) <= _ROUNDING_ENERGY * work:
                    return len(released) - 1
                beta = max((norm - dot(previous_residual, preconditioned)) / previous_norm, 0)
                combine(beta, direction, -1, preconditioned, direction)  # Polak-Ribière
                if (slope := dot(residual, direction)) >= 0:
                    np.negative(preconditioned, out=direction)
                    slope = -norm
                residual, previous_residual, previous_norm = previous_residual, residual, norm
                line = displacement, direction, trial, previous_residual, residual
                step, load_n = self._search_line(load_case, line, slope, step)
                released.append(-step * slope)
                if sum(released[-ESTIMATE_ITERATIONS:]) <= tolerance * work:
                    return len(released) - 1
            restart_iterations *= RESTART_GROWTH
        raise ConvergenceError(
            f"CG did not converge in {len(released) - 1} iterations: the last ones released "
            f"{sum(released[-ESTIMATE_ITERATIONS:]) / work:.1e} of the energy, and the tolerance "
            f"is {tolerance:.0e}.",
            "Use a higher density, or a Poisson's ratio further from its limits.",
            "density_pct",
        )

    def _is_linear(self, load_case: LoadCase) -> bool:
        """Return whether the preconditioner is independent of the displacement."""
        gaps_mm = load_case.springs.gaps_mm if load_case.springs else np.empty(0)
        return not self.elements.is_plastic and not np.isfinite(gaps_mm[gaps_mm > 0]).any()

    def _constrain(self, displacement: np.ndarray, load_case: LoadCase) -> None:
        if load_case.fixed_mask is not None:
            displacement[load_case.fixed_mask] = 0
        self.mesh.expand(displacement)

    def _compute_residual(
        self, load_case: LoadCase, displacement: np.ndarray, out: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Set `out` to the energy's gradient, and return the springs' forces and the load."""
        self.elements.compute_forces(displacement, out)
        reactions = load_case.add_residual(displacement, out)
        self.mesh.condense(out)
        if load_case.fixed_mask is not None:
            out[load_case.fixed_mask] = 0
        return reactions

    def _get_preconditioner(
        self, load_case: LoadCase, displacement: np.ndarray, spring_forces_n: np.ndarray
    ) -> Multigrid:
        """Return a multigrid on the secant stiffness, with springs for the fixed nodes."""
        if self._cached:
            cached, multigrid = self._cached
            if cached.springs is load_case.springs and cached.fixed_mask is load_case.fixed_mask:
                return multigrid
        elements, groups = self.elements, []
        if elements.is_plastic:
            secant = elements.compute_state(displacement).secant
            elements = elements.to_elastic(np.maximum(secant, MIN_SECANT))
        if springs := load_case.springs:
            is_active = (spring_forces_n != 0) | (springs.gaps_mm == 0)
            groups.append(springs.select(is_active))
        if load_case.fixed_mask is not None:
            stiffness_n_mm = elements.compute_diagonal_bound()
            groups.append(Springs.from_fixed_mask(self.mesh, load_case.fixed_mask, stiffness_n_mm))
        multigrid = Multigrid(elements, Springs.concatenate(groups), self._transfers)
        if self._is_linear(load_case):
            self._cached = load_case, multigrid
        return multigrid

    def _search_line(
        self, load_case: LoadCase, line: tuple[np.ndarray, ...], slope: float, step: float
    ) -> tuple[float, float]:
        """Move the displacement to the minimum along a direction. Return the step and the load.

        `line` is the displacement, the direction, scratch space, the residual at the start, and
        the array for the residual at the end.
        """
        displacement, direction, trial, residual, new_residual = line
        low, high = 0.0, np.inf
        for attempt in count():
            combine(1, displacement, step, direction, trial)
            _, load_n = self._compute_residual(load_case, trial, new_residual)
            trial_slope = dot(new_residual, direction)
            # The secant estimate of the minimum, as a fraction of the trial step
            ratio = slope / min(slope - trial_slope, slope / 4)
            is_near = abs(ratio - 1) <= _MAX_INTERPOLATION
            if is_near and attempt < _INTERPOLATED_ATTEMPTS:
                combine(1 - ratio, residual, ratio, new_residual, new_residual)
                step *= ratio
                break
            if is_near or attempt == _MAX_LINE_SEARCH_STEPS:
                break  # a closing gap has put a kink in the slope, so only the trial is known
            low, high = (step, high) if trial_slope < 0 else (low, step)
            step *= ratio
            if attempt and high < np.inf:
                step = np.sqrt(low * high) if low else min(step, high / 4)
        combine(1, displacement, step, direction, displacement)
        return float(step), load_n


def _compute_work(load_case: LoadCase, displacement: np.ndarray, load_n: float) -> float:
    """Return force times displacement, summed over the loads and the moving supports."""
    work = abs(load_n * load_case.travel_mm)
    if load_case.forces_n is None or load_case.actuator_n_mm:
        return work
    return work + abs(dot(load_case.forces_n, displacement))
