"""The log-normal distribution, for arrays of predictions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from gyropt.core import Interval


class LogNormal(NamedTuple):
    """A log-normal distribution for each element of two arrays of one shape."""

    median: np.ndarray
    log_sd: np.ndarray

    def compute_quantile(self, probability: float) -> np.ndarray:
        """Return the value that is not exceeded with `probability`."""
        return self.median * np.exp(self.log_sd * ndtri(probability))

    def compute_interval(self) -> Interval[np.ndarray]:
        """Return the central 90 % interval."""
        return Interval.from_quantiles(self.median, self.compute_quantile)

    def compute_exceedance(self, values: ArrayLike) -> np.ndarray:
        """Return the probability of exceeding `values`: for a strength, that of survival."""
        return ndtr(np.log(self.median / np.asarray(values)) / self.log_sd)
