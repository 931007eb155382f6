import numpy as np
import pytest
from pytest import approx

from gyropt import InputError, curve

SIZES = {"area_mm2": 225, "height_mm": 15}
HEADER = "Crosshead (mm),Force (N)"


def test_rig_stiffness_acts_in_series(write_export):
    path = write_export(HEADER, "{crosshead},{n}")
    (apparent,) = curve(path, **SIZES).specimens
    (corrected,) = curve(path, **SIZES, rig_stiffness_n_mm=60_000).specimens
    assert apparent.youngs_modulus_mpa == approx(2000)
    assert corrected.youngs_modulus_mpa == approx(4000)
    assert corrected.yield_strength_mpa == approx(120)
    assert (apparent.rig_corrected, corrected.rig_corrected) == (False, True)


@pytest.mark.parametrize("max_force_n", [80_000, 40_000])
def test_rig_curve_corrects_nonlinear_compliance(coupon, write_export, tmp_path, max_force_n):
    def compute_deflection_mm(force_n):
        return force_n / 100_000 + 0.1 * (1 - np.exp(-force_n / 8000))

    coupon["crosshead"] = coupon["mm"] + compute_deflection_mm(coupon["n"])
    force = np.r_[np.zeros(100), np.linspace(0, max_force_n, 500), np.linspace(max_force_n, 0, 50)]
    travel = (
        compute_deflection_mm(force)
        + np.r_[np.linspace(-1, 0, 100), np.zeros(500), np.full(50, 0.1)]
    )
    rig = tmp_path / "rig.csv"
    np.savetxt(rig, -np.c_[travel, force], delimiter=",", header=HEADER, comments="")
    (specimen,) = curve(write_export(HEADER, "{crosshead},{n}"), **SIZES, rig_curve=rig).specimens
    assert specimen.youngs_modulus_mpa == approx(4000, rel=0.005)
    assert specimen.plateau_end_strain_pct == approx(51.6, abs=0.05)


def test_rig_softer_than_test_raises(write_export):
    with pytest.raises(InputError, match="200kN/mm"):
        curve(write_export(HEADER, "{crosshead},{n}"), **SIZES, rig_stiffness_n_mm=60)


def test_correction_of_logged_stress_requires_dimensions(write_export):
    path = write_export("Strain (%),Stress (MPa)", "{pct},{mpa}")
    with pytest.raises(InputError, match="area_mm2"):
        curve(path, rig_stiffness_n_mm=120_000)
    (specimen,) = curve(path, **SIZES, rig_stiffness_n_mm=120_000).specimens
    assert specimen.youngs_modulus_mpa == approx(8000)
