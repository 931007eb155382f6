"""Preprocessing of a test's samples, in two stages.

`orient_compression` and `remove_artifacts` undo what the logger did: its sign convention, spikes,
re-zeroing and clipping. `decompose_trace` separates what the specimen did: its first loading, its
unloading loops and its slips.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gyropt.curves.trace import Trace, estimate_noise, estimate_resolution, estimate_robust_std

_NOISE_BAND_SIGMAS, _NOISE_BAND_STEPS = 7, 2.5  # the largest apparent drop of a steady load

# Logger artifacts
_SIGN_VOTE_COUNT = 500  # steps that decide the travel's sign; smaller steps are dominated by noise
_JUMP_SIGMAS = 15  # noise never reaches this many standard deviations
_MIN_JUMP_FRACTION = 0.005  # of a channel's range; smaller jumps change no result
_MIN_SPIKE_RATIO = 2  # at a true corner, the adjacent steps deviate as far from the trend
_MIN_REZERO_RATIO = 5  # the crosshead cannot gain and lose this much speed within one sample
_MAX_REZERO_LOAD_CHANGE = 0.05  # of the load's range; an unloading or a fracture changes it more
_MIN_CLIPPED_SAMPLES = 10  # noise never repeats a value so many times
_ROUNDOFF = 1e-9  # of the stress: differences that floating-point arithmetic leaves
_MIN_RELATIVE_NOISE = 1e-4  # of the stress; below it the curve is synthetic or filtered

# The elastic bound
_KNEE_PROBES = np.array([0.5, 1, 1.5])  # of a trial stress: the intervals before and after it
_KNEE_TRIAL_COUNT = 200  # about 3 % apart
_MIN_TRIAL_FRACTION, _MIN_TRIAL_SIGMAS = 0.005, 12  # of the whole rise, and of the noise
_SHARP_KNEE_RATIO, _MILD_KNEE_RATIO = 2, 1.5  # strain after a knee, over strain before it
_MIN_KNEE_WORK = 0.02  # of the test's energy; a platen that settles absorbs less
_MAX_ELASTIC_STRAIN = 0.1  # no metal lattice deforms further without yielding
_EARLY_STRAIN, _MAX_SEATING_FRACTION = 0.2, 0.1  # a knee under this much of its stress is friction
_MAX_KNEE_SAMPLES = 50_000  # more add time and no detail

# Smoothing
_LINEAR_RANGE = (0.2, 0.6)  # of the elastic bound: above the toe, and below the knee
_TARGET_NOISE = 0.001  # of the elastic bound; it no longer affects the choice of a fitting window
_MIN_LINEAR_BINS = 12  # within `_LINEAR_RANGE`, so that the knee stays sharp
_MAX_BINS = 20_000  # more add time and no detail

# Unloading loops
_REVERSAL_SIGMAS = 8  # noise alone never reverses the travel so far
_MIN_UNLOADING_FRACTION = 0.2  # of the stress at which the unloading starts

# Slips
_SLIP_SEARCH_RANGE = (0.05, 2)  # of the elastic bound, which a slip may itself have lowered
_BAND_COUNT = 120  # so that a stress band is under 2 % of the elastic bound
_MEDIAN_RADIUS = 2  # bands on each side in the running median
_MAX_SLIP_STRAIN = 0.03  # of all slips together; more is the collapse of a layer
_MIN_SLIP_COMPLIANCE_RATIO = 1.7  # to the baseline compliance
_SLIP_SIGMAS = 4  # of the excess strain that noise causes in the other bands
_MAX_ELASTIC_COMPLIANCE_RATIO = 4  # to the running minimum; a more compliant band has yielded
_MAX_PLASTIC_STRAIN = 0.004  # twice the yield offset: later slips change neither yield nor modulus
_MAX_SLIP_DROP = 0.25  # of the highest stress searched; a deeper drop is a fracture


@dataclass(frozen=True)
class Slip:
    """A stress at which the specimen gives way by `strain`, and then loads elastically again."""

    stress_mpa: float
    strain: float


@dataclass(frozen=True)
class LoadHistory:
    """A test, decomposed.

    Attributes
    ----------
    raw : Trace
        The samples in the order logged.
    loading : Trace
        The smoothed first-loading curve, without loops or slips. Its strain strictly increases.
    unloadings : list of Trace
        The unloading branch of each loop.
    slips : list of Slip
    elastic_bound_mpa : float
        A stress just above the first yield; the modulus is fitted below it.
    resolution_mpa : float
        The quantisation step of the stress, or 0.
    noise_band_mpa : float
        The largest drop in stress that noise or quantisation explains.
    """

    raw: Trace
    loading: Trace
    unloadings: list[Trace]
    slips: list[Slip]
    elastic_bound_mpa: float
    resolution_mpa: float
    noise_band_mpa: float


def orient_compression(travel: np.ndarray, load: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return both channels signed so that the peak load is positive and travel increases to it."""
    pairs = load[1:], load[:-1]  # so that a single spike cannot set the sign
    if np.minimum(*pairs).max(initial=0) < -np.maximum(*pairs).min(initial=0):
        load = -load
    before_peak = travel[: np.argmax(load) + 1]
    steps = np.diff(before_peak[:: len(before_peak) // _SIGN_VOTE_COUNT + 1])
    # The largest step is excluded: it may be a re-zeroing, or the removal of an extensometer.
    steps = steps[np.argsort(np.abs(steps))[: max(len(steps) - 1, 1)]]
    direction = np.sum(np.sign(steps) * np.sqrt(np.abs(steps)))
    return (travel if direction >= 0 else -travel), load


def remove_artifacts(raw: Trace) -> tuple[Trace, list[str]]:
    """Return `raw` without spikes, re-zeroing and clipped samples, and a note on each repair."""
    despiked, notes = _remove_spikes(raw), []
    if spike_count := len(raw) - len(despiked):
        notes.append(f"Isolated spikes are left out: {spike_count:,} in all.")
    if (trace := _undo_rezeroing(despiked)) is not despiked:
        notes.append("The travel jumps under a steady load, as when it is zeroed. It is joined up.")
    if clip_index := find_clipping_index(trace.stress_mpa):
        notes.append(
            "The load is clipped at its maximum, as at a load cell's limit; read up to there."
        )
        trace = trace[: clip_index + 1]
    return trace, notes


def find_clipping_index(stress_mpa: np.ndarray) -> int | None:
    """Return the index from which a noisy signal is constant at its maximum, or None.

    A smooth, coarsely quantised peak is constant too, but its noise does not exceed one step.
    """
    peak = int(np.argmax(stress_mpa))
    is_constant = stress_mpa[peak : peak + _MIN_CLIPPED_SAMPLES] == stress_mpa[peak]
    if is_constant.sum() < _MIN_CLIPPED_SAMPLES or peak < _MIN_CLIPPED_SAMPLES:
        return None
    curvature = np.abs(np.diff(stress_mpa[:peak], 2))
    resolution_mpa = curvature.min(where=curvature > _ROUNDOFF * stress_mpa[peak], initial=np.inf)
    noise_mpa = estimate_noise(stress_mpa[peak - _MIN_CLIPPED_SAMPLES : peak])
    return peak if noise_mpa > max(resolution_mpa, _MIN_RELATIVE_NOISE * stress_mpa[peak]) else None


def _remove_spikes(trace: Trace) -> Trace:
    """Drop single samples that jump away and back by far more than the adjacent steps."""
    spike_indices = []
    for values in trace.strain, trace.stress_mpa:
        i = _find_jumps(values)
        i = i[(i > 1) & (i < len(values) - 2)]
        before, outward, inward, after = np.diff(values[i + np.c_[-2:3]], axis=0)
        trend = (outward + inward) / 2
        scatter = abs(before - trend) + abs(after - trend)
        is_spike = (outward * inward < 0) & (abs(outward - trend) > _MIN_SPIKE_RATIO * scatter)
        spike_indices += i[is_spike].tolist()
    return trace[np.delete(np.arange(len(trace)), spike_indices)] if spike_indices else trace


def _undo_rezeroing(trace: Trace) -> Trace:
    """Make the strain continuous where it jumps backwards, or to zero, under a steady load."""
    strain, stress = trace.strain, trace.stress_mpa
    i = _find_jumps(strain)
    i = i[i < len(trace) - 1]
    jump, after = strain[i] - strain[i - 1], strain[i + 1] - strain[i]
    before = strain[i - 1] - strain[np.maximum(i - 2, 0)]
    is_rezeroing = (
        (abs(jump) > _MIN_REZERO_RATIO * np.maximum(abs(before), abs(after)))
        & (abs(stress[i] - stress[i - 1]) < _MAX_REZERO_LOAD_CHANGE * np.ptp(stress))
        & ((jump < 0) | (abs(strain[i]) < jump / _MIN_REZERO_RATIO))
    )
    if not is_rezeroing.any():
        return trace
    shifts = np.zeros(len(trace))
    shifts[i[is_rezeroing]] = (jump - (before + after) / 2)[is_rezeroing]
    return Trace(strain - np.cumsum(shifts), stress)


def _find_jumps(values: np.ndarray) -> np.ndarray:
    """Return the indices of the samples that differ from the previous one by more than noise."""
    threshold = max(_JUMP_SIGMAS * estimate_noise(values), _MIN_JUMP_FRACTION * np.ptp(values))
    steps = np.diff(values)
    return 1 + np.flatnonzero((steps > threshold) | (steps < -threshold))


def decompose_trace(raw: Trace) -> LoadHistory:
    """Smooth a test's samples, and separate its unloading loops and slips from the loading."""
    resolution_mpa = estimate_resolution(raw.stress_mpa)
    bound_mpa = _estimate_elastic_bound_mpa(raw)
    envelope, unloadings = _split_loops(_smooth_trace(raw, bound_mpa))
    noise_band_mpa = max(
        _NOISE_BAND_SIGMAS * estimate_noise(envelope.stress_mpa), _NOISE_BAND_STEPS * resolution_mpa
    )
    loading, slips = _remove_slips(envelope, bound_mpa, noise_band_mpa)
    if slips:  # a slip may have been mistaken for the knee
        bound_mpa = _estimate_elastic_bound_mpa(loading)
        loading, slips = _remove_slips(envelope, bound_mpa, noise_band_mpa)
    return LoadHistory(raw, loading, unloadings, slips, bound_mpa, resolution_mpa, noise_band_mpa)


def _estimate_elastic_bound_mpa(trace: Trace) -> float:
    """Return a stress just above the first yield, or the peak if the curve never yields.

    The bound keeps densification and later layers out of the fit. The yield is the first sharp
    knee that absorbs significant work or, in a long test without one, the dominant mild knee.
    """
    trace = trace[:: len(trace) // _MAX_KNEE_SAMPLES + 1]
    start, peak = trace.stress_mpa[0], trace.running_max_mpa[-1]
    min_rise = max(
        _MIN_TRIAL_FRACTION * (peak - start), _MIN_TRIAL_SIGMAS * estimate_noise(trace.stress_mpa)
    )
    if not 0 < min_rise < peak - start:
        return float(peak)
    rises = np.geomspace(min_rise, peak - start, _KNEE_TRIAL_COUNT)
    max_strain = np.maximum.accumulate(trace.strain)
    strains = np.interp(start + np.outer(_KNEE_PROBES, rises), trace.running_max_mpa, max_strain)
    before, after = np.diff(strains, axis=0)
    work = rises * after
    energy = np.trapezoid(np.maximum(trace.stress_mpa - start, 0), max_strain)

    is_knee = (after > _SHARP_KNEE_RATIO * before) & (work > _MIN_KNEE_WORK * energy)
    if not is_knee.any() and np.ptp(strains[1]) > _MAX_ELASTIC_STRAIN:
        early_mpa = np.interp(strains[1, 0] + _EARLY_STRAIN, max_strain, trace.running_max_mpa)
        is_seated = rises > _MAX_SEATING_FRACTION * (early_mpa - start)
        work = np.where((after > _MILD_KNEE_RATIO * before) & is_seated, work, 0)
        is_knee = work > work.max() / 2
    return float(min(peak, start + _KNEE_PROBES[2] * rises[is_knee][0]) if is_knee.any() else peak)


def _smooth_trace(trace: Trace, bound_mpa: float) -> Trace:
    """Return bin averages, with bins wide enough to suppress noise but not to round the knee."""
    low, high = trace.find_crossings(bound_mpa * np.array(_LINEAR_RANGE))
    linear_strain = trace.strain[high] - trace.strain[low]
    if linear_strain <= 0:
        return trace
    elastic_strain = linear_strain / (_LINEAR_RANGE[1] - _LINEAR_RANGE[0])
    relative_noise = max(
        estimate_noise(trace.stress_mpa) / bound_mpa, estimate_noise(trace.strain) / elastic_strain
    )
    target_size = max((relative_noise / _TARGET_NOISE) ** 2, len(trace) / _MAX_BINS)
    bin_size = max(1, int(min(target_size, (high - low) / _MIN_LINEAR_BINS)))
    return trace.average_bins(np.arange(0, len(trace), bin_size))


def _split_loops(trace: Trace) -> tuple[Trace, list[Trace]]:
    """Return the first-loading curve, with strictly increasing strain, and each unloading."""
    strain, stress = trace.strain, trace.stress_mpa
    max_strain = np.maximum.accumulate(strain)
    edges = np.flatnonzero(np.diff(strain < max_strain, append=False)) + 1
    starts, ends = edges[::2], edges[1::2]
    reversals = np.maximum.reduceat(max_strain - strain, starts) if len(starts) else np.empty(0)
    is_real = reversals > _REVERSAL_SIGMAS * estimate_noise(strain)

    is_loading, unloadings = np.ones(len(trace), bool), []
    for start, end, reversal in zip(
        starts[is_real], ends[is_real], reversals[is_real], strict=True
    ):
        is_loading[start:end] = False
        top, bottom = start - 1, start + int(np.argmin(stress[start:end]))
        if end < len(trace) and stress[bottom] < (1 - _MIN_UNLOADING_FRACTION) * stress[top]:
            unloadings.append(trace[top : bottom + 1])
            # Reloading rejoins the curve at a higher strain; the dip must not count as a peak.
            reloading = slice(end, np.searchsorted(max_strain, strain[top] + reversal / 2))
            is_loading[reloading] &= stress[reloading] >= stress[top]

    loading_strain = max_strain[is_loading]
    bin_starts = np.flatnonzero(np.diff(loading_strain, prepend=-np.inf))
    loading_stress = trace[is_loading].average_bins(bin_starts).stress_mpa
    return Trace(loading_strain[bin_starts], loading_stress), unloadings


def _remove_slips(
    loading: Trace, bound_mpa: float, noise_band_mpa: float
) -> tuple[Trace, list[Slip]]:
    """Return the curve with each slip's samples and strain removed, and the slips.

    The rise is divided into stress bands, each with its compliance dε/dσ. Without slips, this
    decreases through the toe and increases through the knee. A slip, or a pop-in with a drop in
    stress, is a local maximum of it.
    """
    edges = _find_band_edges(loading, bound_mpa)
    if len(edges) <= 2 * _MEDIAN_RADIUS + 1:
        return loading, []
    stress = loading.stress_mpa[edges]
    stress_steps = np.diff(stress)
    compliance = np.diff(loading.strain[edges]) / stress_steps
    baseline = _estimate_baseline_compliance(compliance)
    min_baseline = np.minimum.accumulate(baseline)
    plastic_strain = np.cumsum((baseline - min_baseline) * stress_steps)
    is_elastic = baseline < _MAX_ELASTIC_COMPLIANCE_RATIO * min_baseline
    is_elastic &= plastic_strain < _MAX_PLASTIC_STRAIN

    excess_strain = (compliance - baseline) * stress_steps
    strain_differences = (np.diff(compliance) * stress_steps[1:])[is_elastic[1:]]
    strain_noise = estimate_robust_std(strain_differences) / np.sqrt(2)
    drop_mpa = np.maximum.reduceat(loading.running_max_mpa - loading.stress_mpa, edges)[:-1]
    is_stall = compliance > _MIN_SLIP_COMPLIANCE_RATIO * baseline
    is_stall &= excess_strain > _SLIP_SIGMAS * strain_noise
    is_pop_in = (drop_mpa > noise_band_mpa) & (excess_strain > 0)
    is_slip = is_elastic & (is_stall | is_pop_in) & (drop_mpa < _MAX_SLIP_DROP * stress[-1])

    keep_mask, shifts, slips = np.ones(len(loading), bool), np.zeros(len(loading)), []
    for start, end in np.flatnonzero(np.diff(is_slip, prepend=False, append=False)).reshape(-1, 2):
        slips.append(Slip(float(stress[start]), float(excess_strain[start:end].sum())))
        keep_mask[edges[start] + 1 : edges[end]] = False
        shifts[edges[end]] = slips[-1].strain
    return Trace(loading.strain - np.cumsum(shifts), loading.stress_mpa)[keep_mask], slips


def _find_band_edges(loading: Trace, bound_mpa: float) -> np.ndarray:
    """Return the indices between stress bands, until inelastic strain exceeds what slips cause."""
    low_mpa, high_mpa = bound_mpa * np.array(_SLIP_SEARCH_RANGE)
    edges = loading.find_grid_crossings(low_mpa, high_mpa, _BAND_COUNT)
    if len(edges) < 2:
        return edges
    strain_steps, stress_steps = np.diff(loading.strain[edges]), np.diff(loading.stress_mpa[edges])
    min_compliance = np.minimum.accumulate(_apply_median_filter(strain_steps / stress_steps))
    inelastic_strain = np.cumsum(strain_steps - min_compliance * stress_steps)
    return edges[: 1 + np.argmax(np.r_[inelastic_strain > _MAX_SLIP_STRAIN, True])]


def _estimate_baseline_compliance(compliance: np.ndarray) -> np.ndarray:
    """Return the median-filtered compliance with local maxima removed."""
    median = _apply_median_filter(compliance)
    return np.maximum(np.minimum.accumulate(median), np.minimum.accumulate(median[::-1])[::-1])


def _apply_median_filter(compliance: np.ndarray) -> np.ndarray:
    padded = np.pad(compliance, _MEDIAN_RADIUS, constant_values=compliance.max())
    return np.sort(sliding_window_view(padded, 2 * _MEDIAN_RADIUS + 1))[:, _MEDIAN_RADIUS]
