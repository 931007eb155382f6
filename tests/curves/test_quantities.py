"""The quantities of curves that are built from corner points or formulae, so are known exactly."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx

from gyropt.curves.preprocessing import find_clipping_index, orient_compression, remove_artifacts
from gyropt.curves.quantities import compute_quantities
from gyropt.curves.trace import Trace

# 4000 MPa up to 120 MPa, flat to 50 % strain, then densifying more steeply than the elastic rise.
FOAM = [(0, 0), (0.03, 120), (0.5, 120), (0.6, 200), (0.7, 1500)]


def sample_polyline(corners, step=2e-4, noise_mpa=0.0, strain_noise=0.0, seed=0):
    """Return samples on straight lines between corners, evenly spaced in travel either way."""
    strain, stress = np.transpose(corners)
    path = np.r_[0, np.cumsum(np.abs(np.diff(strain)))]
    positions = np.linspace(0, path[-1], round(path[-1] / step) + 1)
    noise = np.random.default_rng(seed).normal(size=(2, len(positions)))
    return Trace(
        np.interp(positions, path, strain) + strain_noise * noise[0],
        np.interp(positions, path, stress) + noise_mpa * noise[1],
    )


def sample_ramberg_osgood(modulus, strength, exponent, toe_mpa, slack, noise_mpa, points):
    """Return a curve whose 0.2 % offset stress is `strength`, after slack and a parabolic toe."""
    stress = np.linspace(0, 1.3 * strength, 5000)
    toe_excess_mpa = np.where(stress < toe_mpa, 2 * np.sqrt(stress * toe_mpa) - stress, toe_mpa)
    strain = (stress + toe_excess_mpa) / modulus + 0.002 * (stress / strength) ** exponent
    positions = np.linspace(-slack, 0.3, points)
    noise = np.random.default_rng(0).normal(0, noise_mpa, points)
    return Trace(positions, np.interp(positions, strain, stress) + noise)


def test_ideal_foam_matches_analytic_quantities():
    quantities = compute_quantities(sample_polyline(FOAM))
    energy = 120 * (0.5 - 0.03 / 2)
    assert quantities.youngs_modulus_mpa == approx(4000)
    assert quantities.yield_strength_mpa == approx(120)
    assert quantities.plateau_stress_mpa == approx(120)
    assert quantities.plateau_range_pct == approx((20, 30))
    assert quantities.plateau_stress_20_40_mpa == approx(120)
    assert quantities.plateau_end_strain_pct == approx(50 + 10 * 36 / 80)
    assert quantities.energy_absorption_mj_m3 == approx(energy)
    assert quantities.energy_efficiency_pct == approx(100 * energy / 60)
    assert set(quantities.reasons) == {
        "first_maximum_mpa",
        "first_maximum_strain_pct",
        "elastic_gradient_mpa",
        "unloading_modulus_mpa",
        "proof_strength_mpa",
    }


@given(
    modulus=st.floats(1000, 20_000),
    yield_strain=st.floats(0.01, 0.06),
    exponent=st.floats(12, 50),
    toe=st.floats(0, 0.3),
    slack=st.floats(0, 0.1),
    noise=st.floats(0, 0.01),
    points=st.sampled_from([3000, 30_000]),
)
def test_modulus_and_yield_are_robust_to_toe_slack_and_noise(
    modulus, yield_strain, exponent, toe, slack, noise, points
):
    strength = modulus * yield_strain
    trace = sample_ramberg_osgood(
        modulus, strength, exponent, toe * strength, slack, noise * strength, points
    )
    quantities = compute_quantities(trace)
    assert quantities.youngs_modulus_mpa == approx(modulus, rel=0.025)
    assert quantities.yield_strength_mpa == approx(strength, rel=0.025)
    assert quantities.toe_strain_pct == approx(100 * (slack + toe * yield_strain), abs=0.1)
    assert quantities.first_maximum_mpa is None


@given(st.floats(0.3, 3), st.floats(1e-3, 1e3))
def test_fit_is_scale_invariant(strain_scale, stress_scale):
    trace = sample_polyline(FOAM, noise_mpa=0.3)
    quantities = compute_quantities(
        Trace(trace.strain * strain_scale, trace.stress_mpa * stress_scale)
    )
    assert quantities.youngs_modulus_mpa == approx(4000 * stress_scale / strain_scale, rel=0.005)


@pytest.mark.parametrize("step", [2e-4, 2e-6])
def test_strain_noise_does_not_attenuate_modulus(step):
    quantities = compute_quantities(sample_polyline(FOAM, step, noise_mpa=1, strain_noise=3e-4))
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.02)
    assert quantities.yield_strength_mpa == approx(120, rel=0.02)
    assert "no loop" in quantities.reasons["elastic_gradient_mpa"]


def test_quantized_strain_keeps_modulus():
    trace = sample_polyline(FOAM, 2e-5)
    quantities = compute_quantities(Trace(trace.strain.round(3), trace.stress_mpa))
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.01)


def test_platen_settling_is_not_yield():
    quantities = compute_quantities(
        sample_polyline([(0, 0), (0.0005, 5), (0.01, 6), (0.0385, 120), (0.1, 125)])
    )
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.005)
    assert quantities.yield_strength_mpa == approx(120, rel=0.005)


@pytest.mark.parametrize("hardening_mpa", [400, 1200])
@pytest.mark.parametrize("densified", [[], [(0.7, 3000)]])
def test_hardening_is_excluded_from_elastic_fit(hardening_mpa, densified):
    corners = [(0, 0), (0.01, 40), (0.61, 40 + 0.6 * hardening_mpa), *densified]
    quantities = compute_quantities(sample_polyline(corners, noise_mpa=0.1))
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.01)
    assert quantities.yield_strength_mpa == approx(40 + 8 / (4000 / hardening_mpa - 1), rel=0.01)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("step", "noise_mpa"), [(2e-4, 2), (3e-3, 0)])
def test_brittle_specimen_has_modulus_but_no_yield(step, noise_mpa, seed):
    corners = [(0, 0), (0.005, 0), (0.01, 5), (0.04, 125), (0.04001, 0), (0.6, 0)]
    quantities = compute_quantities(
        sample_polyline(corners, step * (1 + seed / 20), noise_mpa, seed=seed)
    )
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.02)
    assert quantities.yield_strength_mpa is quantities.plateau_stress_mpa is None


def test_single_spike_does_not_set_sign():
    trace = sample_polyline(FOAM)
    trace.stress_mpa[900] = -9999
    assert orient_compression(trace.strain, trace.stress_mpa)[1][-1] == approx(1500)


def test_layer_collapse_changes_neither_modulus_nor_plateau_end():
    layers = [(0.1 * n + shift, s) for n in range(1, 5) for shift, s in [(0, 20), (0.01, 140)]]
    corners = [(0, 0), (0.03, 120), (0.04, 130), *layers, (0.5, 20), (0.6, 220)]
    quantities = compute_quantities(sample_polyline(corners, noise_mpa=0.2))
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.005)
    assert quantities.first_maximum_mpa == approx(130, rel=0.005)
    assert quantities.first_maximum_strain_pct == approx(4, abs=0.1)
    assert quantities.plateau_stress_mpa == approx(80, rel=0.005)
    assert quantities.plateau_end_strain_pct == approx(50 + 10 * 84 / 200, abs=0.1)
    assert compute_quantities(sample_polyline(corners[:-2])).plateau_end_strain_pct is None


def test_loop_gives_elastic_gradient_and_keeps_other_quantities():
    loop = [(0.021, 84), (0.015, 24), (0.021, 80), (0.022, 88)]
    quantities = compute_quantities(
        sample_polyline([FOAM[0], *loop, *FOAM[1:]], 1e-4, noise_mpa=0.05)
    )
    assert quantities.elastic_gradient_mpa == approx(10_000, rel=0.01)
    assert quantities.proof_strength_mpa == approx(120, rel=0.01)
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.005)
    assert quantities.first_maximum_mpa is None


def test_loop_gives_unloading_modulus_without_plateau():
    loop = [(0.021, 84), (0.015, 24), (0.021, 84)]
    quantities = compute_quantities(
        sample_polyline([FOAM[0], *loop, FOAM[1], (0.1, 125)], 1e-4, noise_mpa=0.05)
    )
    assert quantities.elastic_gradient_mpa is None
    assert quantities.unloading_modulus_mpa == approx(10_000, rel=0.01)
    assert quantities.doubts == ()


def test_seating_cycle_gives_no_unloading_modulus():
    quantities = compute_quantities(
        sample_polyline([(0, 0), (0.003, 12), (0.002, 2), (0.003, 12), *FOAM[1:]], 1e-4)
    )
    assert quantities.unloading_modulus_mpa is None


def test_pop_in_is_not_first_maximum():
    pop = [(0.05, 130), (0.0502, 118), (0.053, 130)]
    quantities = compute_quantities(
        sample_polyline([*FOAM[:2], *pop, (0.09, 145), (0.15, 100)], noise_mpa=0.2)
    )
    assert quantities.first_maximum_mpa == approx(145, rel=0.005)


def test_yield_plateau_is_not_slip():
    quantities = compute_quantities(
        sample_polyline([*FOAM[:2], (0.045, 120), (0.1, 145)], noise_mpa=0.2)
    )
    assert (quantities.yield_strength_mpa, quantities.doubts) == (approx(120, rel=0.005), ())


def test_final_unloading_is_neither_loop_nor_peak():
    quantities = compute_quantities(sample_polyline([*FOAM[:3], (0.49, 0), (0.1, 0)]))
    assert quantities.plateau_stress_mpa == approx(120)
    assert quantities.elastic_gradient_mpa is quantities.first_maximum_mpa is None


@pytest.mark.parametrize("slack", [0, 0.02])
@pytest.mark.parametrize("slip", [0, 0.005])
def test_proof_strength_uses_zero_of_unloading_secant(slack, slip):
    """The offset line is 10,000·(ε − 0.0126 − 0.01), and the curve is 100 + 500·(ε − 0.025)."""
    loop = [(0.021, 84), (0.015, 24), (0.021, 84)]
    above_slip = np.add([(0.01, 40), *loop, (0.025, 100), (0.065, 120), (0.5, 120)], (slip, 0))
    trace = sample_polyline(
        [(-slack - 1e-4, 0), (0, 0), (0.01, 40), *above_slip], 1e-4, noise_mpa=0.02
    )
    assert compute_quantities(trace).proof_strength_mpa == approx(104, rel=0.003)


def test_loop_on_plateau_gives_gradient_but_no_proof_strength():
    quantities = compute_quantities(
        sample_polyline([*FOAM[:2], (0.1, 120), (0.09, 20), (0.1, 120), *FOAM[2:]], 1e-4)
    )
    assert quantities.elastic_gradient_mpa == approx(10_000, rel=0.01)
    assert "starts after 1 %" in quantities.reasons["proof_strength_mpa"]


@given(
    onset_strain=st.floats(0.22, 0.6),
    hardening_mpa=st.floats(0, 200),
    serration_mpa=st.floats(0, 40),
    stop_strain=st.floats(0.305, 0.6),
)
def test_plateau_stress_is_independent_of_final_strain(
    onset_strain, hardening_mpa, serration_mpa, stop_strain
):
    strain = np.arange(0, 0.6, 5e-4)
    plastic = (strain - 0.03).clip(0)
    stress = 4000 * strain.clip(max=0.03) + hardening_mpa * plastic
    stress += serration_mpa * (np.cos(50 * plastic) - 1)
    trace = Trace(strain, stress + 12_000 * (strain - onset_strain).clip(0) ** 2)
    expected = compute_quantities(trace).plateau_stress_mpa
    assert compute_quantities(trace[strain <= stop_strain]).plateau_stress_mpa == approx(
        expected, rel=0.003
    )


@pytest.mark.parametrize(("onset_strain", "stop_pct"), [(0.25, 26.25), (0.32, 30)])
def test_plateau_range_stops_at_plateau_end(onset_strain, stop_pct):
    """From 25 %, 120 + 3,264·Δε reaches 1.3 times the mean since 20 % at Δε = 1.25 %."""
    quantities = compute_quantities(
        sample_polyline([*FOAM[:2], (onset_strain, 120), (onset_strain + 0.25, 936)])
    )
    assert quantities.plateau_range_pct == approx((20, stop_pct), abs=0.05)
    assert quantities.plateau_end_strain_pct >= quantities.plateau_range_pct[1]
    assert "plateau ends at" in quantities.reasons["plateau_stress_20_40_mpa"]


@pytest.mark.parametrize("center_mpa", [20, 30, 40, 50])
def test_locally_steep_interval_is_not_reported_as_toe(center_mpa):
    stress = np.linspace(0, 130, 3000)
    slope_mpa = 6000 * (1 + 0.2 * np.exp(-(((stress - center_mpa) / 8) ** 2)))
    strain = np.cumsum(stress[1] / slope_mpa) + 0.002 * (stress / 100) ** 12
    assert "toe" not in " ".join(compute_quantities(Trace(strain, stress)).doubts)


def test_short_test_has_plateau_from_20_to_30_pct():
    quantities = compute_quantities(sample_polyline([(0, 0), (0.03, 120), (0.35, 152)]))
    assert quantities.plateau_range_pct == approx((20, 30))
    assert quantities.plateau_stress_mpa == approx(142)
    assert quantities.energy_absorption_mj_m3 is None


@pytest.mark.parametrize(
    ("corners", "quantity", "reason"),
    [
        ([(0, 0), (0.02, 80)], "yield_strength_mpa", "ends before"),
        ([(0, 0), (0.03, 120), (0.0302, 0), (0.05, 0)], "yield_strength_mpa", "breaks before"),
        ([(0, 0), (0.03, 120), (0.15, 130)], "plateau_stress_mpa", "short of 30 %"),
        ([(0, 0), (0.03, 120), (0.06, 125), (0.07, 0), (0.5, 0)], "plateau_stress_mpa", "broken"),
        ([(0, 0), (0.45, 1800)], "plateau_stress_mpa", "first rise"),
    ],
)
def test_undefined_quantity_is_none_with_reason(corners, quantity, reason):
    quantities = compute_quantities(sample_polyline(corners, noise_mpa=0.2))
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.01)
    assert getattr(quantities, quantity) is None
    assert reason in quantities.reasons[quantity]


STRAIN = np.linspace(0, 0.5, 500)


@pytest.mark.parametrize(
    "trace",
    [
        Trace(STRAIN, np.random.default_rng(0).normal(size=500)),
        Trace(STRAIN, np.ones(500)),
        Trace(STRAIN, STRAIN**2),
        Trace(STRAIN, 1 - STRAIN),
        sample_polyline([(0, 0), (0.03, 120), (0.6, 400)], step=0.04),
    ],
    ids=["noise", "constant", "all toe", "falling", "no points on the rise"],
)
def test_curve_without_linear_part_has_no_modulus(trace):
    quantities = compute_quantities(trace)
    assert quantities.youngs_modulus_mpa is quantities.yield_strength_mpa is None
    assert quantities.reasons["youngs_modulus_mpa"]


def test_given_window_overrides_automatic_fit():
    trace = sample_polyline([(0, 0), (0.02, 40), (0.04, 120), (0.1, 125)])
    assert compute_quantities(trace).youngs_modulus_mpa == approx(4000, rel=0.01)
    assert compute_quantities(trace, (5, 35)).youngs_modulus_mpa == approx(2000)
    assert "never reaches" in compute_quantities(trace, (5, 500)).reasons["youngs_modulus_mpa"]


@pytest.mark.parametrize("signs", [(1, 1), (-1, -1), (1, -1), (-1, 1)])
def test_either_channel_may_have_negative_sign(signs):
    trace = sample_polyline(FOAM)
    strain, stress = orient_compression(80 + signs[0] * trace.strain, signs[1] * trace.stress_mpa)
    assert strain - strain[0] == approx(trace.strain)
    assert stress == approx(trace.stress_mpa)


def test_clipping_is_distinguished_from_flat_plateau():
    assert find_clipping_index(
        np.minimum(sample_polyline(FOAM, noise_mpa=0.2).stress_mpa, 80)
    ) == approx(100, abs=2)
    assert find_clipping_index(sample_polyline(FOAM[:3]).stress_mpa.round(1)) is None


@pytest.mark.parametrize(
    ("channel", "index", "value"),
    [("strain", 40, 0.3), ("stress_mpa", 40, 200), ("stress_mpa", 155, 0)],
)
def test_single_spike_changes_no_quantity(channel, index, value):
    trace = sample_polyline(FOAM, noise_mpa=0.3)
    getattr(trace, channel)[index] = value
    quantities = compute_quantities(remove_artifacts(trace)[0])
    assert quantities.youngs_modulus_mpa == approx(4000, rel=0.005)
    assert quantities.yield_strength_mpa == approx(120, rel=0.005)
    assert quantities.first_maximum_mpa is None


@pytest.mark.parametrize("final_strain", [0, 0.05])
def test_yield_is_found_after_extensometer_removal(final_strain):
    trace = sample_polyline(FOAM, noise_mpa=0.3)
    strain = np.where(trace.strain > 0.05, final_strain, trace.strain)
    quantities = compute_quantities(Trace(*orient_compression(-strain, -trace.stress_mpa)))
    assert quantities.yield_strength_mpa == approx(120, rel=0.005)
    assert quantities.plateau_stress_mpa is None
