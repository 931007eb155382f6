"""A sampled stress–strain curve, and estimates of a logged signal's noise and resolution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_MAX_NOISE_SAMPLES = 20_000  # enough for any median
_MAD_PER_STD = 0.6745  # the median absolute value of a standard normal variable
_MIN_QUANTIZED_STEPS = 5  # a signal that holds a value and then steps this often is quantised


class UndefinedQuantityError(Exception):
    """The curve does not define a quantity. The message gives the reason."""


@dataclass(frozen=True, eq=False)
class Trace:
    """Samples of a compression test, with compression positive.

    Attributes
    ----------
    strain : ndarray of shape (sample_count,)
        Engineering strain, as a fraction.
    stress_mpa : ndarray of shape (sample_count,)
    """

    strain: np.ndarray
    stress_mpa: np.ndarray

    def __len__(self) -> int:
        return len(self.strain)

    def __getitem__(self, indices: slice | np.ndarray) -> Trace:
        return Trace(self.strain[indices], self.stress_mpa[indices])

    @cached_property
    def running_max_mpa(self) -> np.ndarray:
        """The maximum stress up to each sample."""
        return np.maximum.accumulate(self.stress_mpa)

    @property
    def energy_mj_m3(self) -> float:
        """The integral of stress over strain."""
        return float(np.trapezoid(self.stress_mpa, self.strain))

    @property
    def mean_stress_mpa(self) -> float:
        """The strain-weighted mean stress. Strain must be increasing."""
        return self.energy_mj_m3 / float(np.ptp(self.strain))

    def find_crossings(self, levels_mpa: np.ndarray | list[float]) -> np.ndarray:
        """Return the index of the first sample at or above each stress, or else the last index."""
        return np.minimum(np.searchsorted(self.running_max_mpa, levels_mpa), len(self) - 1)

    def find_grid_crossings(self, low_mpa: float, high_mpa: float, level_count: int) -> np.ndarray:
        """Return the distinct crossing indices of `level_count` evenly spaced stresses."""
        levels_mpa = np.linspace(low_mpa, high_mpa, level_count).clip(max=self.running_max_mpa[-1])
        indices = self.find_crossings(levels_mpa)
        return indices[np.diff(indices, prepend=-1) > 0]

    def slice_strain(self, start: float, end: float) -> Trace:
        """Return the part between two strains, with interpolated ends. Strain must increase."""
        interior = self.strain[(self.strain > start) & (self.strain < end)]
        strain = np.r_[start, interior, end]
        return Trace(strain, np.interp(strain, self.strain, self.stress_mpa))

    def average_bins(self, starts: np.ndarray) -> Trace:
        """Return the mean of each bin of consecutive samples; bins begin at `starts`."""
        counts = np.diff(starts, append=len(self))
        return Trace(
            np.add.reduceat(self.strain, starts) / counts,
            np.add.reduceat(self.stress_mpa, starts) / counts,
        )


def estimate_noise(values: np.ndarray) -> float:
    """Return the standard deviation of white noise on a smooth signal, from second differences."""
    stride = len(values) // _MAX_NOISE_SAMPLES + 1
    second_differences = values[2::stride] - 2 * values[1:-1:stride] + values[:-2:stride]
    return estimate_robust_std(second_differences) / np.sqrt(1 + 2**2 + 1)


def estimate_robust_std(deviations: np.ndarray) -> float:
    """Return the standard deviation about zero, from the median absolute deviation."""
    magnitudes = np.sort(np.abs(deviations))
    return float(magnitudes[len(magnitudes) // 2]) / _MAD_PER_STD if len(magnitudes) else 0.0


def estimate_resolution(values: np.ndarray) -> float:
    """Return the step of a coarsely quantised signal, or 0 for any other signal."""
    stride = len(values) // _MAX_NOISE_SAMPLES + 1
    steps = np.abs(values[1::stride] - values[:-1:stride])
    is_quantized = np.sum((steps[:-1] == 0) & (steps[1:] > 0)) >= _MIN_QUANTIZED_STEPS
    return float(steps[steps > 0].min()) if is_quantized else 0.0
