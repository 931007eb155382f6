"""The public exports that docs/validation.md credits. They are not shipped: see DIRECTORY."""

import os
from pathlib import Path

import pytest
from pytest import approx

from gyropt import curve

DIRECTORY = Path(os.environ.get("GYROPT_REAL_CURVES", Path(__file__).parents[3] / "shared/curves"))
pytestmark = pytest.mark.skipif(not DIRECTORY.is_dir(), reason="GYROPT_REAL_CURVES is not set")
UNKNOWN_SIZE = {"area_mm2": 2500, "height_mm": 20}


@pytest.mark.parametrize(
    ("name", "sizes", "points", "peak_n"),
    [
        ("mts793_cymat_iso_main_run.dat", UNKNOWN_SIZE, 656, 89_969),
        ("mts793_cymat_iso_preload_loop.dat", UNKNOWN_SIZE, 3065, 5878),
        ("bluehill_results_table_tension.csv", {}, 340, 285.3),
        ("bluehill_negative_cyclic_dims.csv", {}, 1603, 1.948),
        ("bluehill_tr_cp1254_tension.csv", {}, 1218, 43.85),
        ("shimadzu_ja_cp932_tension.csv", {}, 5598, 4.859),
    ],
)
def test_point_count_and_peak_force_match_export(name, sizes, points, peak_n):
    (specimen,) = curve(DIRECTORY / name, **sizes).specimens
    assert specimen.points == points
    assert specimen.peak_force_n == approx(peak_n, rel=3e-4)


def test_steel_matches_published_values():
    (steel,) = curve(DIRECTORY / "instron_steel_extenso_vs_crosshead.csv").specimens
    assert steel.youngs_modulus_mpa == approx(201_876, rel=0.02)
    assert steel.yield_strength_mpa == approx(1132.3, rel=0.02)


def test_zinc_scaffolds_match_published_values():
    zinc = curve(DIRECTORY / "zinc_scaffolds_side_by_side.csv").specimens
    moduli, strengths = [1106, 1040, 1051, 976, 956, 994], [25.8, 27.1, 26.3, 22.2, 19.7, 23.1]
    assert [s.youngs_modulus_mpa for s in zinc] == approx(moduli, rel=0.1)
    assert [s.yield_strength_mpa for s in zinc] == approx(strengths, rel=0.1)
