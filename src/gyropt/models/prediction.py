"""The predictive distribution of one new specimen: a multivariate log-Student's t."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from gyropt.core import PROPERTIES, Alloy, Interval

_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(10)
_MAX_CORRELATION = 0.9999  # two responses that are one quantity must not divide by zero

type Bounds = tuple[float | np.ndarray, float | np.ndarray]
"""A lower and an upper bound, which may be 0 and infinity."""


def compute_upper_bounds_mpa(alloy: Alloy, density_pct: np.ndarray) -> np.ndarray:
    """Return the rule-of-mixtures bound on each of PROPERTIES, shape (rows, PROPERTIES)."""
    return np.outer(density_pct / 100, [alloy.solid.modulus_mpa, alloy.most_strength_mpa])


@dataclass(frozen=True)
class Prediction:
    """A Student's t distribution of the logarithm of each response, for each row.

    Parameters
    ----------
    median : ndarray, shape (rows, names)
        In each column's unit. NaN where the model has no valid prediction.
    log_scale : ndarray, shape (rows, names), optional
        The scale of the logarithm. None for a model without intervals.
    degrees_of_freedom : float
    correlation : ndarray, shape (rows, names, names), optional
        None for a model whose errors are independent.
    names : sequence of str
        The column name of each response.
    upper_bound : float or ndarray, broadcastable to (rows, names)
        The distribution is censored here: the tail above it lies at the bound.
    """

    median: np.ndarray
    log_scale: np.ndarray | None = None
    degrees_of_freedom: float = np.inf
    correlation: np.ndarray | None = None
    names: Sequence[str] = tuple(PROPERTIES)
    upper_bound: float | np.ndarray = np.inf

    def select(self, names: Sequence[str]) -> Prediction:
        """Return the marginal distribution of the responses `names`."""
        indices = [self.names.index(name) for name in names]
        return Prediction(
            self.median[:, indices],
            None if self.log_scale is None else self.log_scale[:, indices],
            self.degrees_of_freedom,
            None if self.correlation is None else self.correlation[:, indices][:, :, indices],
            names,
            np.broadcast_to(self.upper_bound, self.median.shape)[:, indices],
        )

    def to_columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns of `values`, shape (rows, names), by name."""
        return dict(zip(self.names, values.T, strict=True))

    def compute_quantile(self, probability: float) -> np.ndarray:
        """Return the quantile at `probability`, shape (rows, names). NaN without intervals."""
        scale = np.nan if self.log_scale is None else self.log_scale
        factor = np.exp(scale * stdtrit(self.degrees_of_freedom, probability))
        return np.minimum(self.median * factor, self.upper_bound)

    def compute_interval(self) -> Interval[np.ndarray]:
        """Return the central 90 % interval, with fields of shape (rows, names)."""
        return Interval.from_quantiles(self.median, self.compute_quantile)

    def compute_intervals(self) -> dict[str, Interval[np.ndarray]]:
        """Return the central 90 % interval of each of `names`, with fields of shape (rows,)."""
        columns = zip(*(values.T for values in self.compute_interval()), strict=True)
        return dict(zip(self.names, map(Interval._make, columns), strict=True))

    def interval_mpa(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the low and high ends of `compute_interval`, each of shape (rows, names)."""
        low, _, high = self.compute_interval()
        return low, high

    def compute_probability(self, bounds: Mapping[str, Bounds]) -> np.ndarray:
        """Return the probability that one specimen is within all `bounds`, shape (rows,).

        It is NaN without intervals, or without bounds.
        """
        marginal = self.select(list(bounds)) if bounds else None
        if marginal is None or marginal.log_scale is None:
            return np.full(len(self.median), np.nan)
        low, high = (
            np.stack(np.broadcast_arrays(*ends), axis=-1)
            for ends in zip(*bounds.values(), strict=True)
        )
        is_feasible = (low <= marginal.upper_bound) & (low <= high)
        high = np.where(high >= marginal.upper_bound, np.inf, high)  # include the censored tail
        with np.errstate(divide="ignore"):
            low, high = (np.log(end / marginal.median) / marginal.log_scale for end in (low, high))
        nu = self.degrees_of_freedom
        probabilities = np.maximum(stdtr(nu, high) - stdtr(nu, low), 0) * is_feasible
        if marginal.correlation is None:
            return probabilities.prod(axis=1)
        joint = _integrate_multivariate_t(low, high, marginal.correlation, nu)
        return np.clip(joint, 0, probabilities.min(axis=1))


def _integrate_multivariate_t(
    low: np.ndarray, high: np.ndarray, correlation: np.ndarray, nu: float
) -> np.ndarray:
    """Return P(low < t < high) for a standard multivariate t. The bounds are (..., dimensions).

    The probability of the other dimensions, conditional on the first, is averaged over the first's
    range. With t = √ν tan θ, the density is cos^(ν-1) θ on a finite range, which suits
    Gauss-Legendre quadrature.
    """
    marginal = stdtr(nu, high[..., 0]) - stdtr(nu, low[..., 0])
    if low.shape[-1] == 1:
        return marginal
    start, end = (np.arctan(t[..., :1] / np.sqrt(nu)) for t in (low, high))
    theta = (start + (end - start) * (_GAUSS_NODES + 1) / 2)[..., None]  # (..., nodes, 1)
    rho = correlation[..., None, 0, 1:].clip(-_MAX_CORRELATION, _MAX_CORRELATION)
    residual_sd = np.sqrt(1 - rho**2)
    location = rho * np.sqrt(nu) * np.tan(theta)
    scale = residual_sd * np.sqrt(nu / (nu + 1)) / np.cos(theta)
    partial_covariance = correlation[..., None, 1:, 1:] - rho[..., None] * rho[..., None, :]
    conditional = _integrate_multivariate_t(
        (low[..., None, 1:] - location) / scale,
        (high[..., None, 1:] - location) / scale,
        partial_covariance / (residual_sd[..., None] * residual_sd[..., None, :]),
        nu + 1,
    )
    density = _GAUSS_WEIGHTS * np.cos(theta[..., 0]) ** (nu - 1)
    return marginal * (density * conditional).sum(axis=-1) / density.sum(axis=-1)
