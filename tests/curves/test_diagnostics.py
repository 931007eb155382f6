"""Warnings on the curves of benchmarks/simulated_curves.py, and on misread exports."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from gyropt import InputError, curve

SIZES = {"area_mm2": 225, "height_mm": 15}
SIMULATION = runpy.run_path(Path(__file__).parents[2] / "benchmarks/simulated_curves.py")
simulate = SIMULATION["simulate_test"]


@pytest.mark.parametrize("artifact", SIMULATION["ARTIFACTS"])
def test_error_above_10_pct_has_warning(artifact):
    """The seeds are fixed, because rare curves are exceptions; docs/validation.md counts them."""
    for seed in range(25):
        errors_pct, has_warning = simulate(np.random.default_rng(seed), artifact).compute_errors()
        assert has_warning or not (errors_pct > 10).any(), seed


def test_clean_curves_are_accurate_with_max_5_pct_warnings():
    rng = np.random.default_rng(0)
    errors_pct, has_warning = zip(
        *(simulate(rng).compute_errors() for _ in range(200)), strict=True
    )
    assert np.array(errors_pct)[:, :2].max() < 10
    assert np.mean(has_warning) <= 1 / 20


@pytest.mark.parametrize("artifact", ["slip", "pop-ins", "late pop-in", "re-zeroed", "spikes"])
def test_single_artifact_keeps_error_below_10_pct(artifact):
    rng = np.random.default_rng(0)
    errors_pct = np.array([simulate(rng, artifact).compute_errors()[0] for _ in range(60)])
    assert np.mean((errors_pct[:, :2] < 10).all(axis=1)) >= 0.85


def test_fractions_under_percent_header_raise(write_export):
    with pytest.raises(InputError, match="may hold fractions") as error:
        curve(write_export("Strain (%),Stress (MPa)", "{e},{mpa}"))
    assert error.value.field == "travel_column"


def test_modulus_limit_depends_on_alloy(write_export):
    path = write_export("Travel (mm),Force (kN)", "{mm},{kn}")
    sizes = {"area_mm2": 225 / 4, "height_mm": 15 * 10}  # 160 GPa
    assert curve(path, **sizes, material="316L").specimens[0].doubts == ()
    assert "stiffer than solid Ti-6Al-4V" in curve(path, **sizes).specimens[0].doubts[0]
    with pytest.raises(InputError, match="stiffer than solid AlSi10Mg"):
        curve(path, **sizes, material="AlSi10Mg")


def test_strain_above_100_pct_gives_warning(write_export):
    (specimen,) = curve(write_export("Strain (mm/mm),Stress (MPa)", "{pct},{mpa}")).specimens
    assert "compression cannot" in specimen.doubts[0]


def test_peak_below_yield_strain_gives_warning(coupon, write_export):
    coupon["mpa"] = np.interp(coupon["e"], [0, 0.05, 0.07, 0.6], [0, 40, 42, 20])
    (specimen,) = curve(write_export("Strain (%),Stress (MPa)", "{e},{mpa}")).specimens
    assert "may hold fractions" in specimen.doubts[0]


@pytest.mark.parametrize("reading", ["drift", "random_walk"])
def test_unmounted_extensometer_falls_back_to_crosshead(coupon, write_export, reading):
    coupon |= {"drift": coupon["mm"] / 5000, "random_walk": np.cumsum(coupon["noise"]) / 10}
    path = write_export("Crosshead (mm),Force (N),Extensometer (mm)", f"{{mm}},{{n}},{{{reading}}}")
    (specimen,) = curve(path, **SIZES).specimens
    assert (specimen.youngs_modulus_mpa, specimen.strain_method) == (approx(4000), "crosshead")


def test_unmounted_extensometer_without_crosshead_raises(coupon, write_export):
    coupon["drift"] = coupon["mm"] / 5000
    with pytest.raises(InputError, match="may not have been mounted"):
        curve(write_export("Extensometer (mm),Force (N)", "{drift},{n}"), **SIZES)
