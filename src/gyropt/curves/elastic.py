"""Elastic moduli: the quasi-elastic line, unloading secants, and offset stresses from either."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from gyropt.curves.trace import Trace, UndefinedQuantityError, estimate_noise

MAX_NONLINEARITY = 0.1  # relative slope difference between a linear window and any third of it
MIN_WINDOW_POINTS = 6  # fewer cannot show whether a window is linear
MAX_OVERSHOOT = 0.2  # a line that passes further above the first samples has missed a steeper part
_NEGLIGIBLE_DEVIATION = 0.02  # a relative slope difference that counts as linear
_SIGNIFICANCE_SIGMAS = 1.5  # standard errors by which a slope difference must exceed chance

_LEVEL_COUNT = 60  # stresses at which a window may start or end
_MAX_SLACK_FRACTION = 0.08  # of the window's top: lower samples may precede contact
_WIDE_SPAN, _NARROW_SPAN = 0.4, 0.2  # of the rise: the minimum span, and that above a long toe
_PREFERRED_STEPS, _MIN_STEPS = 5, 2  # in a window: if the rise has enough samples, and always
_SPAN_EXPONENT = 0.04  # a window twice as wide may be 3 % less steep
_SCATTER_PENALTY = 2.0  # a scatter of 1 % of the span counts as 2 % less steep
_MAX_SCATTER = 0.12  # of the span; beyond it the samples define no line
_END_OF_TEST_FRACTION = 0.95  # of the maximum stress: a window that reaches it ends with the test
_MIN_EXCESS_STRAIN = 0.2  # of the elastic strain: a curve that continues so far has left the toe

_POST_PEAK_FRACTION = 0.98  # of the running maximum: below it, the curve is past its peak
_FRACTURE_FRACTION = 0.8  # of the running maximum: yielding never loses so much load so soon

_LOOP_LEVELS = (0.2, 0.7)  # of the plateau stress: the loop that ISO 13314 specifies
_LOOP_TOLERANCE = 0.15  # a loop is set from another specimen's plateau, so it misses those levels
_MIN_LOOP_POINTS = 4  # an unloading with fewer is a strut's fracture, not a loop
_MIN_LOOP_STRESS = 0.5  # of the fitting window's top; lower cycles only seat the specimen
_MAX_SECANT_FRACTION = 0.95  # of a loop's top: above it, the specimen creeps during the reversal


@dataclass(frozen=True)
class ElasticLine:
    """σ = E·(ε − ε₀), fitted by least squares to the samples of `window`."""

    modulus_mpa: float
    zero_strain: float
    standard_error_mpa: float
    window: Trace = field(repr=False)

    @classmethod
    def fit(cls, window: Trace) -> ElasticLine:
        mean_strain, mean_stress = window.strain.mean(), window.stress_mpa.mean()
        strain, stress = window.strain - mean_strain, window.stress_mpa - mean_stress
        modulus = strain @ stress / (strain @ strain)
        variance = np.sum((stress - modulus * strain) ** 2) / max(len(window) - 2, 1)
        zero_strain = mean_strain - mean_stress / (modulus or np.nan)
        standard_error = np.sqrt(variance / (strain @ strain))
        return cls(float(modulus), float(zero_strain), standard_error, window)

    @property
    def low_mpa(self) -> float:
        return float(self.window.stress_mpa[0])

    @property
    def high_mpa(self) -> float:
        return float(self.window.stress_mpa[-1])

    @property
    def slope_deviations(self) -> list[float]:
        """The slope deviation of each third of the window, from the lowest."""
        edges = np.linspace(0, len(self.window) - 1, 4).round().astype(int)
        thirds = (self.window[start : end + 1] for start, end in pairwise(edges) if end > start)
        return list(map(self.compute_slope_deviation, thirds))

    @property
    def nonlinearity(self) -> float:
        """The largest slope deviation. The top third may be softer: a rounded knee starts early."""
        *lower, top = self.slope_deviations
        return max([top, *map(abs, lower)])

    def predict_stress_mpa(self, strain: np.ndarray) -> np.ndarray:
        return self.modulus_mpa * (strain - self.zero_strain)

    def compute_slope_deviation(self, segment: Trace) -> float:
        """Return the fraction by which `segment` is steeper (+) or softer (−), beyond noise."""
        difference = ElasticLine.fit(segment).modulus_mpa - self.modulus_mpa
        residual_mpa = self.window.stress_mpa - self.predict_stress_mpa(self.window.strain)
        noise_mpa = estimate_noise(residual_mpa) if len(self.window) > MIN_WINDOW_POINTS else 0
        margin = _SIGNIFICANCE_SIGMAS * noise_mpa / (np.std(segment.strain) * np.sqrt(len(segment)))
        return float(difference - np.clip(difference, -margin, margin)) / self.modulus_mpa

    def select_toe(self, loading: Trace) -> Trace:
        """Return the samples of `loading` up to the start of the window."""
        return loading[loading.strain <= self.window.strain[0]]

    def compute_overshoot(self, loading: Trace) -> float:
        """Return how far the line passes above the toe, as a fraction of the window's top."""
        toe = self.select_toe(loading)
        return float(np.max(self.predict_stress_mpa(toe.strain) - toe.stress_mpa)) / self.high_mpa


def fit_steepest_line(loading: Trace, bound_mpa: float) -> ElasticLine:
    """Return the line of the window below `bound_mpa` that is steepest, widest and most linear.

    Raises
    ------
    UndefinedQuantityError
        If the rise has too few samples or no linear part, or the test ends in the toe.
    """
    line = _fit_best_window(loading, bound_mpa, _WIDE_SPAN)
    lowest_deviation = line.slope_deviations[0]
    if lowest_deviation < -MAX_NONLINEARITY:  # the toe leaves no room for a wide window
        line = _fit_best_window(loading, bound_mpa, _NARROW_SPAN)
    elif lowest_deviation > _NEGLIGIBLE_DEVIATION:  # a steep start is skipped if the rest is linear
        line = _refit_above_start(loading, bound_mpa, line) or line
    # Few points distinguish a toe from a knee only if they are collinear, and start at zero load.
    is_loaded = line.select_toe(loading).stress_mpa > _MAX_SLACK_FRACTION * line.high_mpa
    if (len(line.window) < MIN_WINDOW_POINTS and line.nonlinearity > MAX_NONLINEARITY) or (
        is_loaded.sum() < MIN_WINDOW_POINTS and line.compute_overshoot(loading) > MAX_OVERSHOOT
    ):
        raise UndefinedQuantityError("too few points lie on the steep early part")
    if _is_truncated_in_toe(loading, line):
        raise UndefinedQuantityError("the curve is still in its toe when the test ends")
    return line


def fit_line_in_window(loading: Trace, low_mpa: float, high_mpa: float) -> ElasticLine:
    """Return the line through the first rise from `low_mpa` to `high_mpa`."""
    if high_mpa > loading.running_max_mpa[-1]:
        raise UndefinedQuantityError(f"the curve never reaches the top of the window, {high_mpa:g}")
    first, last = loading.find_crossings([low_mpa, high_mpa])
    window = loading[first : last + (loading.stress_mpa[last] == high_mpa)]
    if len(window) < 2 or (line := ElasticLine.fit(window)).modulus_mpa <= 0:
        raise UndefinedQuantityError("too few rising points lie within the window")
    return line


def _fit_best_window(loading: Trace, bound_mpa: float, min_span_fraction: float) -> ElasticLine:
    start_mpa = max(loading.stress_mpa[0], 0)
    rise_mpa = min(bound_mpa, loading.running_max_mpa[-1]) - start_mpa
    indices = loading.find_grid_crossings(start_mpa, start_mpa + rise_mpa, _LEVEL_COUNT)
    first, last = (indices[ends] for ends in np.triu_indices(len(indices), 1))
    span = loading.stress_mpa[last] - loading.stress_mpa[first]
    min_steps = np.clip(len(indices) // 3, _MIN_STEPS, _PREFERRED_STEPS)
    is_valid = (span >= min_span_fraction * rise_mpa) & (last - first >= min_steps)
    if not is_valid.any():
        raise UndefinedQuantityError("too few points lie on the rising part")
    first, last, span = first[is_valid], last[is_valid], span[is_valid]

    slope, scatter = _regress_windows(loading[: indices[-1] + 1], first, last)
    score = slope * span**_SPAN_EXPONENT * np.exp(-_SCATTER_PENALTY * scatter / span)
    score[scatter >= _MAX_SCATTER * span] = 0
    best = np.argmax(score)
    if score[best] <= 0:
        raise UndefinedQuantityError("no part of the rise is straight")
    return ElasticLine.fit(loading[first[best] : last[best] + 1])


def _refit_above_start(loading: Trace, bound_mpa: float, line: ElasticLine) -> ElasticLine | None:
    """Return the best line above the lowest third of `line`'s window, if it is linear."""
    upper_part = loading[loading.strain >= line.window.strain[len(line.window) // 3]]
    with suppress(UndefinedQuantityError):
        line = _fit_best_window(upper_part, bound_mpa, _WIDE_SPAN)
        has_enough_points = len(line.window) >= MIN_WINDOW_POINTS
        if has_enough_points and max(map(abs, line.slope_deviations)) < _NEGLIGIBLE_DEVIATION:
            return line
    return None


def _regress_windows(
    trace: Trace, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope and residual standard deviation of each window, from cumulative sums."""
    x, y = trace.strain - trace.strain[first.min()], trace.stress_mpa
    sums = np.pad(np.cumsum([x, y, x * x, x * y, y * y], axis=1), [(0, 0), (1, 0)])
    count = last - first + 1
    mean_x, mean_y, mean_xx, mean_xy, mean_yy = (sums[:, last + 1] - sums[:, first]) / count
    covariance = mean_xy - mean_x * mean_y
    slope = covariance / np.maximum(mean_xx - mean_x**2, np.finfo(float).eps * mean_xx)
    variance = np.maximum(mean_yy - mean_y**2 - slope * covariance, 0) * count / (count - 2)
    return slope, np.sqrt(variance)


def _is_truncated_in_toe(loading: Trace, line: ElasticLine) -> bool:
    """Return whether the test ends with the window while the slope is still increasing."""
    elastic_strain = line.high_mpa / line.modulus_mpa
    has_excess = loading.strain[-1] - line.zero_strain > (1 + _MIN_EXCESS_STRAIN) * elastic_strain
    is_below_peak = line.high_mpa < _END_OF_TEST_FRACTION * loading.running_max_mpa[-1]
    low, middle, high = loading.find_crossings(np.linspace(line.high_mpa / 2, line.high_mpa, 3))
    if has_excess or is_below_peak or not low < middle < high:
        return False
    lower_mpa = ElasticLine.fit(loading[low : middle + 1]).modulus_mpa
    upper_mpa = ElasticLine.fit(loading[middle : high + 1]).modulus_mpa
    return upper_mpa > (1 + MAX_NONLINEARITY) * lower_mpa


@dataclass(frozen=True)
class Secant:
    """The line σ = E·(ε − ε₀) through two points of `unloading`, in the logged strain."""

    modulus_mpa: float
    zero_strain: float
    unloading: Trace


def find_standard_secant(unloadings: list[Trace], plateau_mpa: float) -> Secant:
    """Return the secant of the first unloading between the levels that ISO 13314 specifies."""
    levels_mpa = plateau_mpa * np.array(_LOOP_LEVELS)
    for unloading in unloadings:
        ends_mpa = np.clip(levels_mpa, unloading.stress_mpa[-1], unloading.stress_mpa[0])
        is_standard = np.all(np.abs(ends_mpa - levels_mpa) <= _LOOP_TOLERANCE * plateau_mpa)
        if is_standard and (secant := _compute_secant(unloading, ends_mpa)):
            return secant
    raise UndefinedQuantityError("no loop unloads from 70 % to 20 % of the plateau stress")


def compute_unloading_modulus_mpa(unloadings: list[Trace], window_top_mpa: float) -> float:
    """Return the secant modulus of the first valid unloading, over at most ISO 13314's range."""
    for unloading in unloadings:
        top_mpa, bottom_mpa = unloading.stress_mpa[[0, -1]]
        low_mpa = max(bottom_mpa, top_mpa * _LOOP_LEVELS[0] / _LOOP_LEVELS[1])
        ends_mpa = np.array([low_mpa, _MAX_SECANT_FRACTION * top_mpa])
        is_loaded = top_mpa >= _MIN_LOOP_STRESS * window_top_mpa
        is_valid = is_loaded and len(unloading) >= _MIN_LOOP_POINTS
        if is_valid and (secant := _compute_secant(unloading, ends_mpa)):
            return secant.modulus_mpa
    raise UndefinedQuantityError("each loop has too few points, or too little load")


def _compute_secant(unloading: Trace, ends_mpa: np.ndarray) -> Secant | None:
    running_min_mpa = np.minimum.accumulate(unloading.stress_mpa)
    low, high = np.interp(ends_mpa, running_min_mpa[::-1], unloading.strain[::-1])
    if high <= low or not np.ptp(ends_mpa):
        return None
    modulus_mpa = float(np.ptp(ends_mpa) / (high - low))
    return Secant(modulus_mpa, float(low - ends_mpa[0] / modulus_mpa), unloading)


def compute_offset_stress_mpa(
    curve: Trace, modulus_mpa: float, offset: float, zero_strain: float = 0
) -> float:
    """Return the stress where a toe-corrected curve crosses σ = E·(ε − zero_strain − offset)."""
    gap = curve.stress_mpa - modulus_mpa * (curve.strain - zero_strain - offset)
    # The cumulative sum peaks at the permanent crossing, whatever noise does before it.
    index = int(np.argmax(np.cumsum(gap)))
    if index == len(curve) - 1:
        raise UndefinedQuantityError(f"the test ends before {100 * offset:g} % plastic strain")
    before, after = curve.stress_mpa[index : index + 2]
    # A crossing during the drop of a fracture is not a yield point.
    end = np.searchsorted(curve.strain, curve.strain[index + 1] + offset) + 1
    min_mpa, peak_mpa = curve.stress_mpa[index + 1 : end].min(), curve.running_max_mpa[index]
    if after < _POST_PEAK_FRACTION * peak_mpa and min_mpa < _FRACTURE_FRACTION * peak_mpa:
        raise UndefinedQuantityError(
            f"the specimen breaks before {100 * offset:g} % plastic strain"
        )
    return float(before + (after - before) * gap[index] / (gap[index] - gap[index + 1]))
