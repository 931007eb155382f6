"""Checks of a specimen's results.

`diagnose_fit` warns about the shape and the sampling of the curve. `validate_magnitudes` and
`diagnose_magnitudes` compare the results with the limits of metals, to detect a misread export.
"""

from collections.abc import Iterator

import numpy as np

from gyropt.core import TI64, Alloy, InputError
from gyropt.curves.elastic import MAX_NONLINEARITY, MAX_OVERSHOOT, MIN_WINDOW_POINTS, ElasticLine
from gyropt.curves.preprocessing import LoadHistory
from gyropt.curves.results import Quantities, Specimen
from gyropt.curves.trace import Trace, estimate_noise

# Stresses are fractions of the yield strength, unless a comment says otherwise.
_MAX_SLOPE_ERROR = 0.02  # relative standard error, which choosing the steepest window doubles
_MIN_WINDOW_SPAN = 0.3  # a shorter window may miss the linear part
_TOE_RANGE = (0.05, 0.3)  # above the slack, and inside any long toe
_POST_TOE_RANGE = (0.3, 0.45)  # a normal toe ends below it
_MAX_SLOPE_DEFICIT = 0.05  # relative, in `_POST_TOE_RANGE` or in the window's lowest third
_MAX_SLIP_FRACTION = 0.05  # of the elastic strain; less hardly changes a result, removed or not
_DROP_SEARCH_RANGE, _MAX_DROP = (0.15, 0.9), 0.04  # where a drop matters, and its depth
_DROP_SIGMAS = 7  # five times the noise of a difference of two samples
_MAX_RESOLUTION = 0.04  # leaves about ten quantisation steps in the window
_MAX_TARE, _MAX_TARE_DRIFT = 0.05, 0.02  # a load before contact, and its drift
_MIN_SLACK = 0.1  # of the elastic strain: a preload would have risen five times further
_MAX_YIELD_STEP = 0.4  # of the elastic strain, between the samples on either side of the yield
_LAYER_STRAIN = 0.1  # about one layer's collapse
_MIN_YIELD_TO_PEAK = 0.6  # lattices yield at 0.7 to 1 of a first maximum within `_LAYER_STRAIN`
_MIN_YIELD_TO_HARDENED = 0.3  # even a ductile one hardly doubles its stress within that strain
_PLASTIC_STRAINS = np.r_[0.001:0.03:0.001]  # up to the longest slip
_MAX_HARDENING_INCREASE = 0.02  # in one step of `_PLASTIC_STRAINS`, over any earlier step
_HARDENING_SIGMAS = 3  # added to that, since hardening is read from the running maximum
_UNLOADING_RATIO_RANGE = (0.8, 3)  # unloading is stiffer than first loading, within limits

# The limits when no alloy is named: those of solid cobalt-chrome, and of maraging steel.
_MAX_MODULUS_MPA, _MAX_STRENGTH_MPA = 250_000, 3_000
_MODULUS_MARGIN = 1.1  # a solid specimen may read this far above its alloy's nominal modulus
_PEAK_STRESS_MARGIN = 4  # a crushed specimen hardens, and spreads far beyond its initial area
_MIN_YIELD_STRAIN_PCT = 0.2  # the strain at which even the softest solid metal first yields
_MIN_LINEAR_STRAIN_PCT = 0.05  # and at which it becomes nonlinear
_MAX_LINEAR_STRAIN_PCT, _MAX_RUBBER_STRESS_MPA = 15, 10  # only rubber is linear to such a strain
_MAX_GAUGE_TO_CROSSHEAD_RATIO = 10  # of the moduli: a rig hardly takes nine tenths of the travel


def diagnose_fit(
    quantities: Quantities, history: LoadHistory, line: ElasticLine, unit: str
) -> tuple[str, ...]:
    """Return warnings, as sentences, about the `quantities` of a test that has a modulus."""
    strength_mpa = quantities.yield_strength_mpa or quantities.first_maximum_mpa or 0
    yield_mpa = max(strength_mpa, line.high_mpa)  # the best available estimate
    return (
        *_diagnose_window(history.loading, line, yield_mpa),
        *_diagnose_sampling(history, line, yield_mpa, unit),
        *_diagnose_slips(history, line, yield_mpa, unit),
        *_diagnose_yield(quantities, history.loading, line, yield_mpa),
        *_diagnose_unloading(quantities, line),
    )


def _diagnose_window(loading: Trace, line: ElasticLine, yield_mpa: float) -> Iterator[str]:
    span = (line.high_mpa - line.low_mpa) / yield_mpa
    if len(line.window) < MIN_WINDOW_POINTS:
        yield f"The slope rests on only {len(line.window)} points."
    elif (nonlinearity := line.nonlinearity) > MAX_NONLINEARITY:
        yield f"The fitting window is bent: its slope varies by over {100 * nonlinearity:.0f} %."
    elif (error := line.standard_error_mpa / line.modulus_mpa) > _MAX_SLOPE_ERROR:
        yield f"The points scatter, so the slope is uncertain by {100 * error:.0f} % or more."
    elif span < _MIN_WINDOW_SPAN:
        yield f"The fitting window is short: it spans {100 * span:.0f} % of the rise."
    elif _has_long_toe(loading, line, yield_mpa):
        yield "The toe reaches far up the rise, so the specimen may not have been seated flat."
    elif line.compute_overshoot(loading) > MAX_OVERSHOOT:
        yield "The curve starts much more steeply than the fitted line."


def _has_long_toe(loading: Trace, line: ElasticLine, yield_mpa: float) -> bool:
    """Return whether a compliant start of the curve extends into or near the fitting window.

    A locally steep interval also leaves the rest of the window below the fitted slope. Unlike a
    toe, it does not leave the start of the curve more compliant than the top of the window.
    A window that starts above `_TOE_RANGE` cannot distinguish the two.
    """
    bounds = loading.find_crossings(yield_mpa * np.array([_TOE_RANGE, _POST_TOE_RANGE]))
    toe, post_toe = (
        line.compute_slope_deviation(loading[i : max(j, i + 1) + 1]) for i, j in bounds
    )
    deviations = line.slope_deviations
    is_toe_possible = (
        toe < deviations[-1] - _MAX_SLOPE_DEFICIT or line.low_mpa > _TOE_RANGE[1] * yield_mpa
    )
    return min(deviations[0], post_toe) < -_MAX_SLOPE_DEFICIT and is_toe_possible


def _diagnose_sampling(
    history: LoadHistory, line: ElasticLine, yield_mpa: float, unit: str
) -> Iterator[str]:
    loading = history.loading
    (index,) = loading.find_crossings([yield_mpa])
    step = np.ptp(loading.strain[index - 1 : index + 1]) if yield_mpa > line.high_mpa else 0
    if history.resolution_mpa > _MAX_RESOLUTION * yield_mpa:
        yield f"The load is logged in coarse steps, of {history.resolution_mpa:.2g} {unit}."
    elif step > _MAX_YIELD_STEP * yield_mpa / line.modulus_mpa:
        yield "Too few points lie near the yield to locate it."
    start_mpa = loading.stress_mpa[0]
    (contact_index,) = loading.find_crossings([start_mpa + _MAX_TARE_DRIFT * yield_mpa])
    slack = loading.strain[contact_index - 1] - loading.strain[0]
    if abs(start_mpa) > _MAX_TARE * yield_mpa and slack > _MIN_SLACK * yield_mpa / line.modulus_mpa:
        yield f"The load rests at {start_mpa:.3g} {unit} before contact, as if it was not tared."


def _diagnose_slips(
    history: LoadHistory, line: ElasticLine, yield_mpa: float, unit: str
) -> Iterator[str]:
    """Report removed slips, or else a sudden drop, which distorts the rise even if removed."""
    raw, elastic_strain = history.raw, yield_mpa / line.modulus_mpa
    rise = raw[slice(*raw.find_crossings(yield_mpa * np.array(_DROP_SEARCH_RANGE)))]
    step_mpa = np.diff(rise.stress_mpa)
    drop_mpa = (line.modulus_mpa * np.diff(rise.strain) - step_mpa) * (step_mpa < 0)
    noise_mpa = _DROP_SIGMAS * estimate_noise(rise.stress_mpa)
    slip_strain = sum(slip.strain for slip in history.slips)
    if slip_strain > _MAX_SLIP_FRACTION * elastic_strain:
        stresses = ", ".join(dict.fromkeys(f"{slip.stress_mpa:.3g}" for slip in history.slips))
        yield (
            f"The specimen slipped or popped at {stresses} {unit}. "
            f"That strain, {100 * slip_strain:.2g} % in all, is left out."
        )
    elif drop_mpa.max(initial=0) > max(history.noise_band_mpa, noise_mpa, _MAX_DROP * yield_mpa):
        yield f"The load falls suddenly at {rise.stress_mpa[drop_mpa.argmax()]:.3g} {unit}."


def _diagnose_yield(
    quantities: Quantities, loading: Trace, line: ElasticLine, yield_mpa: float
) -> Iterator[str]:
    offset_mpa, peak_mpa = quantities.yield_strength_mpa or 0, quantities.first_maximum_mpa or 0
    is_peak_early = (quantities.first_maximum_strain_pct or 0) < 100 * _LAYER_STRAIN
    hardened_strain = line.zero_strain + yield_mpa / line.modulus_mpa + _LAYER_STRAIN
    hardened_mpa = np.interp(hardened_strain, loading.strain, loading.running_max_mpa)
    if is_peak_early and 0 < offset_mpa < _MIN_YIELD_TO_PEAK * peak_mpa:
        yield f"The yield is only {100 * yield_mpa / peak_mpa:.0f} % of the first maximum."
    elif yield_mpa < _MIN_YIELD_TO_HARDENED * hardened_mpa:
        yield "The load soon climbs far over the fitted part, which may be only the seating."
    elif offset_mpa and _has_increasing_hardening(loading, line, yield_mpa):
        yield "The curve steepens again just past the yield, which may be only a slip."


def _has_increasing_hardening(loading: Trace, line: ElasticLine, yield_mpa: float) -> bool:
    """Return whether the hardening rate increases with plastic strain, as a metal's does not."""
    stress_mpa = loading.running_max_mpa
    plastic_strain = loading.strain - line.zero_strain - stress_mpa / line.modulus_mpa
    mask = loading.strain >= line.window.strain[-1]
    flow_stress_mpa = np.interp(
        _PLASTIC_STRAINS, np.maximum.accumulate(plastic_strain[mask]), stress_mpa[mask]
    )
    hardening_mpa = np.diff(flow_stress_mpa)
    noise_mpa = _HARDENING_SIGMAS * estimate_noise(loading.stress_mpa)
    increase_mpa = np.max(hardening_mpa - np.minimum.accumulate(hardening_mpa))
    return bool(increase_mpa > _MAX_HARDENING_INCREASE * yield_mpa + noise_mpa)


def _diagnose_unloading(quantities: Quantities, line: ElasticLine) -> Iterator[str]:
    ratio = (quantities.unloading_modulus_mpa or line.modulus_mpa) / line.modulus_mpa
    if not _UNLOADING_RATIO_RANGE[0] < ratio < _UNLOADING_RATIO_RANGE[1]:
        yield f"The unloading gradient is {ratio:.2g} times that of the first loading."


def validate_magnitudes(specimen: Specimen, alloy: Alloy | None) -> None:
    """Raise InputError for a stress or modulus above `alloy`'s or, if None, above any metal's."""
    metal = f"solid {alloy}" if alloy else "any metal of a lattice"
    material_hint = " If the specimen is of another metal, name its material." if alloy else ""
    max_strength_mpa = alloy.most_strength_mpa if alloy else _MAX_STRENGTH_MPA
    peak_mpa = specimen.trace.stress_mpa.max()  # unlike `peak_stress_mpa`, without spikes
    for stress_mpa, margin in (specimen.yield_strength_mpa, 1), (peak_mpa, _PEAK_STRESS_MARGIN):
        if stress_mpa and stress_mpa > (limit_mpa := margin * max_strength_mpa):
            raise InputError(
                f"A stress of {stress_mpa:,.0f} MPa is more than {metal} can carry (at most "
                f"{limit_mpa:,.0f} MPa). Most likely the load's unit, in {specimen.load_column}, "
                "is wrong (N labelled as kN), or else the area.",
                "Give the column with its true unit, such as 2:N, or give the area."
                + material_hint,
                ["load_column", "area_mm2"],
            )
    if (modulus_mpa := specimen.youngs_modulus_mpa or 0) > (
        limit_mpa := _get_max_modulus_mpa(alloy)
    ):
        raise InputError(
            f"A modulus of {modulus_mpa:,.0f} MPa is stiffer than {metal} (at most "
            f"{limit_mpa:,.0f} MPa). {_explain_low_strain(specimen)}",
            "Choose another column, or give this one with its true unit, such as 1:mm/mm."
            + material_hint,
            ["travel_column", "height_mm"],
        )


def diagnose_magnitudes(specimen: Specimen, alloy: Alloy | None) -> Iterator[str]:
    """Yield warnings about results that are possible, but unlikely for a metal lattice."""
    linear_strain_pct = _compute_linear_strain_pct(specimen)
    if not alloy and (specimen.youngs_modulus_mpa or 0) > _get_max_modulus_mpa(TI64):
        yield f"It is stiffer than solid {TI64}. Name its material, or check the file's units."
    elif _has_early_peak(specimen):
        yield (
            f"The first maximum comes at {specimen.first_maximum_strain_pct:.2g} % strain, before "
            f"a metal would yield. {_explain_low_strain(specimen)}"
        )
    elif _has_early_knee(specimen):
        yield (
            f"The curve bends over at {linear_strain_pct:.2g} % strain, before a metal would "
            f"yield. {_explain_low_strain(specimen)}"
        )
    if specimen.loading and specimen.loading.strain[-1] > 1:
        yield (
            f"The strain reaches {100 * specimen.loading.strain[-1]:,.0f} %, which compression "
            f"cannot. Check the height, and the unit of {specimen.travel_column}."
        )
    elif (
        linear_strain_pct > _MAX_LINEAR_STRAIN_PCT
        and specimen.peak_stress_mpa > _MAX_RUBBER_STRESS_MPA
    ):
        yield (
            f"The curve is straight to {linear_strain_pct:,.0f} % strain, which no metal is. "
            f"The values of {specimen.travel_column} may be per cent, or in a smaller unit."
        )


def is_gauge_unmounted(specimen: Specimen, crosshead: Specimen | None = None) -> bool:
    """Return whether the strain is as small as the drift of a gauge that was not mounted.

    Pass `crosshead`, the same test analysed by crosshead travel, only if `specimen` is suspect.
    """
    reference_mpa = (crosshead and crosshead.youngs_modulus_mpa) or _MAX_MODULUS_MPA
    max_modulus_mpa = min(_MAX_MODULUS_MPA, _MAX_GAUGE_TO_CROSSHEAD_RATIO * reference_mpa)
    is_possible = 0 < (specimen.youngs_modulus_mpa or 0) < max_modulus_mpa
    return not is_possible or _has_early_peak(specimen) or _has_early_knee(specimen)


def _get_max_modulus_mpa(alloy: Alloy | None) -> float:
    return _MODULUS_MARGIN * alloy.solid.modulus_mpa if alloy else _MAX_MODULUS_MPA


def _compute_linear_strain_pct(specimen: Specimen) -> float:
    """Return the elastic strain at the top of the fitting window."""
    window_mpa, modulus_mpa = specimen.window_mpa, specimen.youngs_modulus_mpa
    return 100 * window_mpa[1] / modulus_mpa if window_mpa and modulus_mpa else 0


def _has_early_peak(specimen: Specimen) -> bool:
    return 0 < (specimen.first_maximum_strain_pct or 0) < _MIN_YIELD_STRAIN_PCT


def _has_early_knee(specimen: Specimen) -> bool:
    """Return whether the stress is below half the line's at the strain of a metal's first yield."""
    curve, modulus_mpa = specimen.loading, specimen.youngs_modulus_mpa
    if not (
        curve and modulus_mpa and _compute_linear_strain_pct(specimen) < _MIN_LINEAR_STRAIN_PCT
    ):
        return False
    early = curve.slice_strain(0, min(_MIN_YIELD_STRAIN_PCT / 100, curve.strain[-1]))
    return bool(2 * early.stress_mpa[-1] < modulus_mpa * early.strain[-1])


def _explain_low_strain(specimen: Specimen) -> str:
    """Return the likely cause of a strain that is too small."""
    column = specimen.travel_column
    if specimen.strain_method == "corrected":
        return "Too much may have been subtracted for the rig."
    if specimen.rig_corrected:
        return f"The gauge of {column} may not have been mounted, or its length may be wrong."
    if "%" in column:
        return f"The cells of {column} may hold fractions, not per cent."
    return f"The unit of {column} or of {specimen.load_column} may be wrong, or else a size."
