"""The quantities of ISO 13314, computed from one stress–strain curve."""

from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from gyropt.curves import elastic
from gyropt.curves.diagnostics import diagnose_fit
from gyropt.curves.elastic import ElasticLine, Secant
from gyropt.curves.preprocessing import LoadHistory, decompose_trace
from gyropt.curves.results import Quantities
from gyropt.curves.trace import Trace, UndefinedQuantityError

YIELD_OFFSET = 0.002
PROOF_OFFSET = 0.01
# ISO 13314 allows either upper strain. Only the lower is independent of where a test is stopped.
PLATEAU_START, PLATEAU_STOP, EXTENDED_PLATEAU_STOP = 0.2, 0.3, 0.4
PLATEAU_END_RATIO = 1.3
ENERGY_STRAIN = 0.5

_MIN_ELASTIC_FRACTION = 0.9  # of the line's stress: a curve that stays above it has not yielded
_MAX_RESIDUAL_FRACTION = 0.02  # of the maximum before the plateau: what fragments can carry
_MIN_PEAK_DROP = 0.02  # of the peak; smaller dips are ripples on a rising curve
_MAX_POP_IN_STRAIN, _MAX_POP_IN_DROP = 0.02, 0.25  # to recover the load; and of the peak
_MIN_POP_IN_SLOPE = 0.04  # of the modulus: a layer that buckles loses its load more slowly


def compute_quantities(
    trace: Trace, window_mpa: tuple[float, float] | None = None, unit: str = "MPa"
) -> Quantities:
    """Compute every quantity that a curve defines, with warnings about the fit.

    Parameters
    ----------
    trace : Trace
        The samples in the order logged, without the logger's artifacts.
    window_mpa : (float, float), optional
        The stresses between which to fit the modulus. The default is the steepest linear window.
    unit : str
        That of the trace's stress, for messages. A whole device has a load in its place.

    Returns
    -------
    Quantities
        A quantity that the curve does not define is None, with an entry in `reasons`.
    """
    history = decompose_trace(trace)
    evaluator = _QuantityEvaluator(history, window_mpa)
    values, reasons = {}, {}
    for name in (f.name for f in fields(Quantities) if hasattr(_QuantityEvaluator, f.name)):
        try:
            values[name] = getattr(evaluator, name)
        except UndefinedQuantityError as error:
            reasons[name] = str(error)
    quantities = Quantities(**values, reasons=reasons)
    if not quantities.youngs_modulus_mpa:
        warning = f"There is no modulus: {reasons['youngs_modulus_mpa']}."
        return replace(quantities, doubts=(warning,))
    warnings = diagnose_fit(quantities, history, evaluator.line, unit)
    return replace(quantities, doubts=warnings, loading=evaluator.curve)


class _QuantityEvaluator:
    """Each field of `Quantities` as a property.

    One that is undefined raises `UndefinedQuantityError`, and so do those that depend on it.
    """

    def __init__(self, history: LoadHistory, window_mpa: tuple[float, float] | None) -> None:
        self.history, self.requested_window_mpa = history, window_mpa

    @cached_property
    def line(self) -> ElasticLine:
        if self.requested_window_mpa:
            return elastic.fit_line_in_window(self.history.loading, *self.requested_window_mpa)
        return elastic.fit_steepest_line(self.history.loading, self.history.elastic_bound_mpa)

    @cached_property
    def curve(self) -> Trace:
        """The toe-corrected loading curve: from the origin, with the line replacing the toe."""
        line, loading = self.line, self.history.loading
        upper = loading[loading.strain >= line.window.strain[0]]
        upper = upper[upper.strain > line.zero_strain]
        return Trace(np.r_[0, upper.strain - line.zero_strain], np.r_[0, upper.stress_mpa])

    @property
    def youngs_modulus_mpa(self) -> float:
        return self.line.modulus_mpa

    @property
    def window_mpa(self) -> tuple[float, float]:
        return self.line.low_mpa, self.line.high_mpa

    @property
    def toe_strain_pct(self) -> float:
        return 100 * (self.line.zero_strain - float(self.history.raw.strain[0]))

    @property
    def yield_strength_mpa(self) -> float:
        return elastic.compute_offset_stress_mpa(self.curve, self.line.modulus_mpa, YIELD_OFFSET)

    @cached_property
    def first_peak_index(self) -> int:
        return _find_first_peak(self.curve, self.line, self.history.noise_band_mpa)

    @property
    def first_maximum_mpa(self) -> float:
        return float(self.curve.stress_mpa[self.first_peak_index])

    @property
    def first_maximum_strain_pct(self) -> float:
        return 100 * float(self.curve.strain[self.first_peak_index])

    @cached_property
    def plateau(self) -> Trace:
        """The curve from 20 to 30 % strain, or to the plateau's end. No later sample matters."""
        plateau = self._slice_plateau(PLATEAU_STOP)
        strain, stress_mpa = plateau.strain[1:], plateau.stress_mpa[1:]
        energy_mj_m3 = np.cumsum(
            np.diff(plateau.strain) * (stress_mpa + plateau.stress_mpa[:-1]) / 2
        )
        # Densification, unlike a collapsing layer, also exceeds the peak before the plateau.
        limit_mpa = np.maximum(
            PLATEAU_END_RATIO * energy_mj_m3 / (strain - PLATEAU_START),
            self.curve.slice_strain(0, PLATEAU_START).stress_mpa.max(),
        )
        end_index = np.flatnonzero(stress_mpa <= limit_mpa).max(initial=0)
        return plateau[: end_index + 2]

    def _slice_plateau(self, stop_strain: float) -> Trace:
        """Return the curve from 20 % to `stop_strain`, if the specimen is yielded and intact."""
        stop = f"{100 * stop_strain:g} %"
        if (max_strain := self.curve.strain[-1]) < stop_strain:
            raise UndefinedQuantityError(
                f"the curve ends at {100 * max_strain:.1f} % strain, short of {stop}"
            )
        early_mpa = self.curve.slice_strain(0, PLATEAU_START).stress_mpa
        elastic_mpa = self.line.modulus_mpa * PLATEAU_START
        is_elastic = early_mpa[-1] > _MIN_ELASTIC_FRACTION * elastic_mpa
        if is_elastic or early_mpa.max() < self.line.high_mpa:
            raise UndefinedQuantityError("the curve is still on its first rise at 20 % strain")
        last_quarter = self.curve.slice_strain((PLATEAU_START + 3 * stop_strain) / 4, stop_strain)
        if last_quarter.stress_mpa.mean() <= _MAX_RESIDUAL_FRACTION * early_mpa.max():
            raise UndefinedQuantityError(
                f"the specimen has broken, and carries no load by {stop} strain"
            )
        return self.curve.slice_strain(PLATEAU_START, stop_strain)

    @property
    def plateau_stress_mpa(self) -> float:
        return self.plateau.mean_stress_mpa

    @property
    def plateau_stress_20_40_mpa(self) -> float:
        plateau = self._slice_plateau(EXTENDED_PLATEAU_STOP)
        try:
            end_strain_pct = self.plateau_end_strain_pct
        except UndefinedQuantityError:
            return plateau.mean_stress_mpa
        if end_strain_pct < 100 * EXTENDED_PLATEAU_STOP:
            raise UndefinedQuantityError(
                f"the plateau ends at {end_strain_pct:.1f} % strain, short of 40 %"
            )
        return plateau.mean_stress_mpa

    @property
    def plateau_range_pct(self) -> tuple[float, float]:
        return 100 * PLATEAU_START, 100 * float(self.plateau.strain[-1])

    @cached_property
    def plateau_end_strain_pct(self) -> float:
        """The last upward crossing of 1.3 times the plateau; layer collapses cause earlier ones."""
        level_mpa = PLATEAU_END_RATIO * self.plateau_stress_mpa
        tail = self.curve.slice_strain(PLATEAU_START, self.curve.strain[-1])
        peak = int(np.argmax(tail.stress_mpa))
        indices_below = np.flatnonzero(tail.stress_mpa[:peak] < level_mpa)
        if not len(indices_below) or tail.stress_mpa[peak:].min() < level_mpa:
            raise UndefinedQuantityError(
                "the stress does not rise to stay over 1.3 times the plateau stress"
            )
        crossing = tail[indices_below[-1] : indices_below[-1] + 2]
        return 100 * float(np.interp(level_mpa, crossing.stress_mpa, crossing.strain))

    @cached_property
    def secant(self) -> Secant:
        if not self.history.unloadings:
            raise UndefinedQuantityError("the test has no loop of unloading and reloading")
        return elastic.find_standard_secant(self.history.unloadings, self.plateau_stress_mpa)

    @property
    def elastic_gradient_mpa(self) -> float:
        return self.secant.modulus_mpa

    @property
    def unloading_modulus_mpa(self) -> float:
        try:
            return self.elastic_gradient_mpa
        except UndefinedQuantityError:
            if not (unloadings := self.history.unloadings):
                raise
            return elastic.compute_unloading_modulus_mpa(unloadings, self.line.high_mpa)

    @property
    def proof_strength_mpa(self) -> float:
        """The stress at 1 % plastic strain, measured from the unloading secant's zero."""
        secant, unloading = self.secant, self.secant.unloading
        top_mpa = unloading.stress_mpa[0]
        # `curve` excludes the toe and the slips; the loop's strain still includes them.
        slip_strain = sum(slip.strain for slip in self.history.slips if slip.stress_mpa < top_mpa)
        shift = self.line.zero_strain + slip_strain
        if unloading.strain[0] - shift - top_mpa / self.line.modulus_mpa > PROOF_OFFSET:
            raise UndefinedQuantityError("the unloading starts after 1 % plastic strain")
        return elastic.compute_offset_stress_mpa(
            self.curve, secant.modulus_mpa, PROOF_OFFSET, secant.zero_strain - shift
        )

    @cached_property
    def energy_curve(self) -> Trace:
        """The curve to 50 % strain or, if it ends before that, to the plateau's end."""
        if self.curve.strain[-1] >= ENERGY_STRAIN:
            return self.curve.slice_strain(0, ENERGY_STRAIN)
        try:
            return self.curve.slice_strain(0, self.plateau_end_strain_pct / 100)
        except UndefinedQuantityError:
            raise UndefinedQuantityError(
                "the curve reaches neither 50 % strain nor a plateau's end"
            ) from None

    @property
    def energy_strain_pct(self) -> float:
        return 100 * float(self.energy_curve.strain[-1])

    @property
    def energy_absorption_mj_m3(self) -> float:
        return self.energy_curve.energy_mj_m3

    @property
    def energy_efficiency_pct(self) -> float:
        ideal_mj_m3 = float(self.energy_curve.stress_mpa.max() * self.energy_curve.strain[-1])
        if ideal_mj_m3 <= 0:
            raise UndefinedQuantityError("the specimen carries no load")
        return 100 * self.energy_absorption_mj_m3 / ideal_mj_m3


def _find_first_peak(curve: Trace, line: ElasticLine, noise_band_mpa: float) -> int:
    """Return the index of the first peak above the fitting window that is not noise or a pop-in."""
    running_max_mpa = curve.running_max_mpa
    drop_mpa = running_max_mpa - curve.stress_mpa
    is_past_peak = drop_mpa > _MIN_PEAK_DROP * running_max_mpa + noise_band_mpa
    is_past_peak &= running_max_mpa >= line.high_mpa
    for peak_mpa in dict.fromkeys(running_max_mpa[is_past_peak].tolist()):
        peak = np.searchsorted(running_max_mpa, peak_mpa, "left")
        end = np.searchsorted(running_max_mpa, peak_mpa, "right")
        is_short = end < len(curve) and curve.strain[end] - curve.strain[peak] < _MAX_POP_IN_STRAIN
        if not (is_short and _is_pop_in(curve[peak:end], line.modulus_mpa)):
            return int(peak)
    raise UndefinedQuantityError("the stress never falls from a peak")


def _is_pop_in(dip: Trace, modulus_mpa: float) -> bool:
    """Return whether the drop from the first sample is shallow, and steep in its middle half."""
    drop_mpa = dip.stress_mpa[0] - dip.stress_mpa
    depth_mpa = drop_mpa.max()
    end = np.argmax(drop_mpa >= 0.75 * depth_mpa)
    start = np.flatnonzero(drop_mpa[:end] <= 0.25 * depth_mpa)[-1]
    slope_mpa = (drop_mpa[end] - drop_mpa[start]) / (dip.strain[end] - dip.strain[start])
    is_shallow = depth_mpa < _MAX_POP_IN_DROP * dip.stress_mpa[0]
    return is_shallow and slope_mpa > _MIN_POP_IN_SLOPE * modulus_mpa
