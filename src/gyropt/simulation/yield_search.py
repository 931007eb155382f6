"""The search for the travel at which a part reaches its offset yield point."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gyropt.core import ConvergenceError
from gyropt.fem import ElasticSystem, ElementState, Equilibrium, LoadCase

PLASTIC_TOLERANCE = 2e-4  # of the energy; it leaves the load within 0.3 %, or 1 % in thin struts
SEARCH_TOLERANCE = 4e-3  # while the travel is still far from that at yield
# The step that is left to the travel at yield, over the part's elastic travel. Under the first the
# next solve is exact, and under the second the tangent's own error no longer matters.
MAX_SEARCH_STEP, MAX_FINAL_STEP = 0.15, 0.04
MAX_LOAD_CORRECTION = 0.01  # the yield load is extrapolated from a solve by at most this fraction
MAX_OFFSET_RATIO = 1.3  # and from a permanent travel this near to the offset
MAX_INEXACT_STEPS, MAX_YIELD_STEPS = 5, 30
TYPICAL_TANGENT_RATIO = 0.3
MAX_TANGENT_RATIO = 0.8  # for a Newton step on the travel, which grows without bound at 1
MIN_ELASTIC_STEP = (
    0.3  # of the travel, while nothing has yielded: a small offset makes Newton's tiny
)
MAX_INELASTIC_GROWTH = 2  # in one step; a farther extrapolation is a worse start than none
_MIN_SECANT_STEP = 0.03  # of the travel; over a shorter step, solver noise hides the tangent


@dataclass(frozen=True, eq=False)
class LoadedState:
    """The part in equilibrium under one load."""

    load_n: float
    displacement_mm: np.ndarray
    elements: ElementState

    @property
    def part_fraction(self) -> float:
        """Of an elastic travel of 1 mm, what the part takes up, and not its springs or actuator."""
        return float(self.elements.energy_n_mm.sum(dtype=float) / self.load_n)


class YieldEstimate(NamedTuple):
    """The yield load, or a starting point for the search for it."""

    load_n: float
    tangent_ratio: float
    """The slope of load against travel, over the elastic stiffness."""


class YieldStart(NamedTuple):
    """A warm start for the search for the yield load."""

    estimate: YieldEstimate
    inelastic_mm: np.ndarray | float = 0.0
    """The displacement beyond the elastic one under the same load, shape (nodes, 3)."""


class YieldOffset(NamedTuple):
    """The permanent travel that defines yield."""

    length_mm: float
    max_ratio: float | None = None
    """If given, it is at most this multiple of the part's own elastic travel."""

    def scale(self, factor: float) -> YieldOffset:
        return YieldOffset(factor * self.length_mm, self.max_ratio and factor * self.max_ratio)

    def compute_mm(self, elastic_mm: float) -> float:
        return min(self.length_mm, self.max_ratio * elastic_mm if self.max_ratio else np.inf)


def compute_load_n(equilibrium: Equilibrium, mode: np.ndarray) -> float:
    """Return the load by virtual work, which cancels the solver's error to first order.

    `mode` approximates the derivative of the displacement with respect to the travel.
    """
    return float(equilibrium.load_n + np.vdot(mode, equilibrium.residual_n))


def solve_yield(
    system: ElasticSystem,
    load_case: LoadCase,
    elastic: LoadedState,
    offset: YieldOffset,
    start: YieldStart,
) -> tuple[LoadedState, YieldEstimate]:
    """Find the travel whose permanent part equals `offset`. `elastic` is at a travel of 1 mm."""
    mode, stiffness_n_mm = elastic.displacement_mm, elastic.load_n
    part_fraction = elastic.part_fraction if offset.max_ratio else 1.0
    (load_n, tangent_ratio), inelastic_mm = start
    offset_mm = offset.compute_mm(part_fraction * load_n / stiffness_n_mm)
    travel_mm = offset_mm + load_n / stiffness_n_mm
    low_mm, high_mm, low_n, high_n = 0.0, np.inf, 0.0, np.inf
    elastic_mm = load_n / stiffness_n_mm if np.ndim(inelastic_mm) else travel_mm
    displacement, step_mm = np.float32(elastic_mm) * mode + inelastic_mm, 0.0
    tolerance = previous_tolerance = SEARCH_TOLERANCE
    for step_count in range(1, MAX_YIELD_STEPS + 1):
        equilibrium = system.solve(replace(load_case, travel_mm=travel_mm), displacement, tolerance)
        displacement = equilibrium.displacement_mm
        # The displacement per unit of further travel: its inelastic part grows with the set.
        growth_per_mm = (1 - tangent_ratio) / max(travel_mm - load_n / stiffness_n_mm, offset_mm)
        inelastic_mm = displacement - np.float32(travel_mm) * mode
        tangent_mode = mode + np.float32(growth_per_mm) * inelastic_mm
        previous_n, load_n = load_n, compute_load_n(equilibrium, tangent_mode)
        if abs(step_mm) > _MIN_SECANT_STEP * travel_mm and tolerance == previous_tolerance:
            tangent_ratio = (load_n - previous_n) / step_mm / stiffness_n_mm
        tangent_ratio = float(np.clip(tangent_ratio, 0.05, MAX_TANGENT_RATIO))
        state = LoadedState(load_n, displacement, system.elements.compute_state(displacement))
        part_mm = part_fraction * load_n / stiffness_n_mm
        permanent_mm = travel_mm - load_n / stiffness_n_mm
        if offset.max_ratio:  # in a slender part, solver error swamps that difference
            permanent_mm = float(state.elements.plastic_work_n_mm.sum(dtype=float) / load_n)
            offset_mm = offset.compute_mm(part_mm)
        step_mm = (offset_mm - permanent_mm) / (1 - tangent_ratio)
        relative_step, previous_tolerance = abs(step_mm) / part_mm, tolerance
        if tolerance == SEARCH_TOLERANCE:  # too inexact to end the search or to bracket it
            if relative_step <= MAX_SEARCH_STEP or step_count == MAX_INEXACT_STEPS:
                tolerance = PLASTIC_TOLERANCE
        elif relative_step <= min(MAX_FINAL_STEP, MAX_LOAD_CORRECTION / tangent_ratio) and (
            1 / MAX_OFFSET_RATIO <= permanent_mm / offset_mm <= MAX_OFFSET_RATIO
        ):
            correction_n = tangent_ratio * stiffness_n_mm * step_mm
            return state, YieldEstimate(load_n + correction_n, tangent_ratio)
        else:
            if step_mm > 0:
                low_mm, low_n = travel_mm, load_n
            else:
                high_mm, high_n = travel_mm, load_n
            if abs(high_n - low_n) <= MAX_LOAD_CORRECTION * load_n:
                return state, YieldEstimate((low_n + high_n) / 2, tangent_ratio)
        if offset.max_ratio and step_mm > 0:
            min_step = MIN_ELASTIC_STEP * (1 - permanent_mm / offset_mm) ** 2
            step_mm = max(step_mm, min_step * travel_mm)
        if not low_mm < travel_mm + step_mm < high_mm:
            step_mm = ((high_mm if step_mm > 0 else low_mm) - travel_mm) / 2
        growth = np.float32(np.clip(growth_per_mm * step_mm, -1, MAX_INELASTIC_GROWTH))
        displacement = displacement + np.float32(step_mm) * mode + growth * inelastic_mm
        travel_mm += step_mm
    raise ConvergenceError(
        f"The yield load did not converge in {MAX_YIELD_STEPS} steps: the permanent set is "
        f"{permanent_mm:.3g} mm, and should be {offset_mm:.3g} mm."
    )
