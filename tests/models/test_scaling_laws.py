import numpy as np
import pandas as pd

from gyropt.models.registry import make_model
from gyropt.physics.ideal import ideal_modulus_mpa, ideal_yield_mpa


def compute_ideal_mpa(architecture, density_pct, **lattice):
    curves = ideal_modulus_mpa, ideal_yield_mpa
    return np.array([curve(architecture, density_pct, **lattice) for curve in curves])


def make_rows(labs, architecture, density_pct, **lattice):
    return pd.DataFrame(
        {"lab": labs, "architecture": architecture, "relative_density_pct": density_pct, **lattice}
    )


RATIOS = np.array([[0.2, 0.5], [0.8, 2], [0.9, np.nan], [np.nan, np.nan]])
MODEL = make_model("lab-ratio").fit(
    make_rows(list("AABC"), "sheet", 30), RATIOS * compute_ideal_mpa("sheet", 30)
)


def test_lab_ratio_is_per_lab_and_defaults_to_mean_of_labs():
    predicted_mpa = MODEL.predict(make_rows(["A", "B", "unseen", None], "network", 45))
    expected = [[0.4, 1], [0.9, 1], [0.6, 1], [0.6, 1]]
    np.testing.assert_allclose(predicted_mpa / compute_ideal_mpa("network", 45), expected)
    assert MODEL.unused_rows_ == [3]


def test_lab_ratio_uses_ideal_curve_of_surface_and_alloy():
    lattice = {"surface": "diamond", "material": "316L"}
    predicted_mpa = MODEL.predict(make_rows(["A"], "sheet", 30, **lattice))
    np.testing.assert_allclose(
        predicted_mpa, [[0.4, 1] * compute_ideal_mpa("sheet", 30, **lattice)]
    )
