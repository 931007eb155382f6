"""Matrix-free preconditioned conjugate gradients (CG), and Newton's method with a line search.

Constraints enter through the preconditioner M, which returns zero for a constrained degree of
freedom. Convergence is measured by `residual_norm`, the squared preconditioned norm rᵀ M r. It
estimates twice the excess of the energy over its minimum.
"""

from collections.abc import Callable

import numpy as np

from gyropt.core import ConvergenceError

type Operator = Callable[[np.ndarray], np.ndarray]

MAX_CG_ITERATIONS = 1000
MAX_NEWTON_ITERATIONS = 50
MAX_LINE_SEARCH_ITERATIONS = 30
FORCING_TERM = 0.01  # each inexact Newton step reduces `residual_norm` to this fraction


def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return the inner product of two arrays, flattened."""
    return float(np.vdot(a, b))


def solve_cg(
    apply_stiffness: Operator, rhs: np.ndarray, precondition: Operator, tolerance: float
) -> np.ndarray:
    """Solve K x = rhs by preconditioned conjugate gradients, starting from x = 0.

    Parameters
    ----------
    apply_stiffness : callable
        Returns K x. K must be symmetric, and positive definite on the preconditioner's range.
    rhs : ndarray
    precondition : callable
        Returns M r, where M approximates the inverse of K.
    tolerance : float
        The absolute value of rᵀ M r at which to stop.

    Returns
    -------
    ndarray
        x, with the shape and dtype of `rhs`.

    Raises
    ------
    ConvergenceError
        If the tolerance is not reached, or a search direction has no positive curvature.
    """
    solution, residual = np.zeros_like(rhs), rhs.copy()
    direction = precondition(residual)
    residual_norm = dot(residual, direction)
    for iteration in range(MAX_CG_ITERATIONS):
        if residual_norm <= tolerance:
            return solution
        product = apply_stiffness(direction)
        curvature = dot(direction, product)
        if not curvature > 0:
            raise _build_iteration_error("CG", iteration, residual_norm, tolerance)
        alpha = residual_norm / curvature
        solution += alpha * direction
        residual -= alpha * product
        preconditioned = precondition(residual)
        previous_norm, residual_norm = residual_norm, dot(residual, preconditioned)
        direction *= residual_norm / previous_norm
        direction += preconditioned
    raise _build_iteration_error("CG", MAX_CG_ITERATIONS, residual_norm, tolerance)


def solve_newton(
    compute_forces: Operator,
    apply_tangent: Operator,
    precondition: Operator,
    state: np.ndarray,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise a convex energy by inexact Newton iterations.

    Parameters
    ----------
    compute_forces : callable
        Returns the energy's gradient at a state.
    apply_tangent : callable
        Returns the Hessian times a vector, at the state last passed to `compute_forces`.
    precondition : callable
        As for `solve_cg`.
    state : ndarray
        The initial guess.
    tolerance : float
        The absolute value of fᵀ M f at which to stop.

    Returns
    -------
    state, forces : ndarray
        The equilibrium state, and the gradient there, which holds the reactions.

    Raises
    ------
    ConvergenceError
        If the iteration, a linear solve or a line search does not converge.
    """
    forces = compute_forces(state)
    for _ in range(MAX_NEWTON_ITERATIONS):
        residual_norm = dot(forces, precondition(forces))
        if residual_norm <= tolerance:
            return state, forces
        cg_tolerance = max(FORCING_TERM * residual_norm, tolerance / 2)
        direction = solve_cg(apply_tangent, -forces, precondition, cg_tolerance)
        state, forces = _search_line(compute_forces, state, direction, dot(forces, direction))
    raise _build_iteration_error("Newton's method", MAX_NEWTON_ITERATIONS, residual_norm, tolerance)


def build_convergence_error(problem: str) -> ConvergenceError:
    """Return the error for a periodic cell's solve, with the inputs that could fix it."""
    return ConvergenceError(
        problem,
        "Try a higher resolution or density, or a Poisson's ratio further from its limits.",
        ("resolution", "density_pct"),
    )


def _search_line(
    compute_forces: Operator, state: np.ndarray, direction: np.ndarray, initial_slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the state and forces after a step along `direction`.

    The energy is convex, so a large positive slope at the end of a step means that it overshot.
    The step is then shortened by the secant rule.
    """
    step_length, max_slope = 1.0, -initial_slope / 2
    for _ in range(MAX_LINE_SEARCH_ITERATIONS):
        trial_state = state + step_length * direction
        forces = compute_forces(trial_state)
        slope = dot(forces, direction)
        if slope <= max_slope:
            return trial_state, forces
        step_length *= initial_slope / (initial_slope - slope)
    raise _build_iteration_error("The line search", MAX_LINE_SEARCH_ITERATIONS, slope, max_slope)


def _build_iteration_error(
    method: str, iteration_count: int, residual: float, tolerance: float
) -> ConvergenceError:
    return build_convergence_error(
        f"{method} did not converge in {iteration_count} iterations "
        f"(residual {residual:.3g}, tolerance {tolerance:.3g})."
    )
