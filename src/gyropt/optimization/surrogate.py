"""The search's model of a part: each simulated response as a curve over one lattice property."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gyropt.core import Interval

if TYPE_CHECKING:
    from gyropt.simulation import BoundaryConditions

type StressKey = tuple[BoundaryConditions, str]
"""A load case, and the frame or the core."""

SEARCH_ERROR = 0.03  # the solver's relative error that the search assumes before any verification
_EXTRAPOLATION_SPANS = 1e3  # a curve continues linearly for this many times its last span
_ELASTICITY_STEP = 0.05  # relative; of the finite difference that separates core from frame
_Z_95 = NormalDist().inv_cdf(0.95)


class Correction(NamedTuple):
    """A factor on a response, and the relative error that is left."""

    factor: float
    error: float


@dataclass(frozen=True)
class ResponseCurve:
    """A simulated response, piecewise linear in one lattice property. At 0 it is the frame's.

    `solid_scatter` is the interval of the same property of the solid metal, over its nominal value,
    and `error` is the solver's relative one. If `is_reciprocal`, the response is its inverse.
    """

    lattice_property: str
    lattice_mpa: np.ndarray
    part_values: np.ndarray
    solid_scatter: Interval[float]
    is_reciprocal: bool = False
    error: float = SEARCH_ERROR

    @classmethod
    def from_points(
        cls,
        lattice_property: str,
        lattice_mpa: np.ndarray,
        part_values: np.ndarray,
        solid_scatter: Interval[float],
        is_reciprocal: bool = False,
    ) -> ResponseCurve:
        """Return the monotonic curve through these points, extrapolated past the last."""
        part_values = 1 / part_values if is_reciprocal else part_values
        x, y = (
            np.append(values, values[-1] + _EXTRAPOLATION_SPANS * (values[-1] - values[-2]))
            for values in (lattice_mpa, np.maximum.accumulate(part_values))
        )
        return cls(lattice_property, x, y, solid_scatter, is_reciprocal)

    def evaluate(self, lattice_mpa: np.ndarray | float) -> np.ndarray:
        values = np.interp(lattice_mpa, self.lattice_mpa, self.part_values)
        with np.errstate(divide="ignore"):  # a frame with no load path is infinitely compliant
            return 1 / values if self.is_reciprocal else values

    def scale(self, factor: float, error: float) -> ResponseCurve:
        """Return the curve of the response times `factor`, with a new `error`."""
        factor = 1 / factor if self.is_reciprocal else factor
        return replace(self, part_values=factor * self.part_values, error=error)

    def compute_elasticity(self, lattice_mpa: np.ndarray | float) -> np.ndarray:
        """Return the magnitude of d log(response) / d log(lattice). The solid's is 1 less it."""
        value, perturbed = (
            np.interp(factor * lattice_mpa, self.lattice_mpa, self.part_values)
            for factor in (1, 1 + _ELASTICITY_STEP)
        )
        divisor = np.maximum(value, np.finfo(float).tiny)
        return np.clip((perturbed - value) / divisor / _ELASTICITY_STEP, 0, 1)

    def compute_quantile(
        self, median_mpa: np.ndarray, quantile_mpa: np.ndarray, probability: float
    ) -> np.ndarray:
        """Return the response at the lattice's quantile of `probability`, widened by the rest.

        The log deviations of the lattice, the solid and the solver add in quadrature. The solver's
        `error` counts as the end of a 90 % interval.
        """
        if self.is_reciprocal:
            curve = replace(self, is_reciprocal=False)
            return 1 / curve.compute_quantile(median_mpa, quantile_mpa, probability)
        median, z = self.evaluate(median_mpa), NormalDist().inv_cdf(probability) / _Z_95
        divisor = np.maximum(median, np.finfo(float).tiny)
        solid_fraction = 1 - self.compute_elasticity(median_mpa)
        scatter = self.solid_scatter
        solid = solid_fraction * np.log((scatter.high if z > 0 else scatter.low) / scatter.median)
        lattice = np.log(np.where(median > 0, self.evaluate(quantile_mpa) / divisor, 1))
        return median * np.exp(np.sign(z) * np.sqrt(lattice**2 + z**2 * (solid**2 + self.error**2)))

    def compute_interval(self, lattice_mpa: Interval) -> Interval[np.ndarray]:
        """Return the response's interval, given that of the lattice property."""

        def compute_end(probability: float) -> np.ndarray:
            probability = 1 - probability if self.is_reciprocal else probability
            end_mpa = lattice_mpa.high if probability > 0.5 else lattice_mpa.low
            return self.compute_quantile(lattice_mpa.median, end_mpa, probability)

        return Interval.from_quantiles(self.evaluate(lattice_mpa.median), compute_end)


@dataclass(frozen=True)
class StressCurve:
    """A region's critical stress under the nominal load, as power laws in the lattice modulus."""

    moduli_mpa: np.ndarray
    stresses_mpa: np.ndarray
    error: float = SEARCH_ERROR

    def evaluate(self, modulus_mpa: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Return the stress, and d log(stress) / d log(modulus)."""
        x, y, log_modulus = np.log(self.moduli_mpa), np.log(self.stresses_mpa), np.log(modulus_mpa)
        spans = np.searchsorted(x[1:-1], log_modulus)
        slopes = (np.diff(y) / np.diff(x))[spans]
        return np.exp(y[spans] + slopes * (log_modulus - x[spans])), slopes

    def scale(self, factor: float, error: float) -> StressCurve:
        return StressCurve(self.moduli_mpa, factor * self.stresses_mpa, error)


@dataclass(frozen=True)
class Surrogate:
    """The curve of each simulated response by name.

    Its methods take the lattice's properties by name, and return the responses by name.
    """

    curves: Mapping[str, ResponseCurve]
    stress_curves: Mapping[StressKey, StressCurve] = field(default_factory=dict)
    """For a design in fatigue."""

    @property
    def error(self) -> float:
        """The solver's largest relative error in any response."""
        return max(curve.error for curve in self.curves.values())

    @property
    def frame_values(self) -> dict[str, float]:
        """The responses of the part with an empty core."""
        return {name: float(curve.evaluate(0)) for name, curve in self.curves.items()}

    def compute_medians(self, medians: Mapping[str, np.ndarray | float]) -> dict[str, np.ndarray]:
        return {
            name: curve.evaluate(medians[curve.lattice_property])
            for name, curve in self.curves.items()
        }

    def compute_quantiles(
        self,
        medians: Mapping[str, np.ndarray],
        quantiles: Mapping[str, np.ndarray],
        probability: float,
    ) -> dict[str, np.ndarray]:
        return {
            name: curve.compute_quantile(
                medians[curve.lattice_property],
                quantiles[curve.lattice_property],
                probability,
            )
            for name, curve in self.curves.items()
        }

    def scale(self, corrections: Mapping[str, Correction]) -> Surrogate:
        """Return the surrogate with these corrections of its responses applied."""
        scaled = {name: self.curves[name].scale(*pair) for name, pair in corrections.items()}
        return replace(self, curves={**self.curves, **scaled})

    def scale_stresses(self, corrections: Mapping[StressKey, Correction]) -> Surrogate:
        """Return the surrogate with those `corrections` applied for which it has a stress curve."""
        curves = {
            key: curve.scale(*corrections[key]) if key in corrections else curve
            for key, curve in self.stress_curves.items()
        }
        return replace(self, stress_curves=curves)
