"""The contract of every model: the rule-of-mixtures bound, and targets selected by name."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt.core.alloy import ALLOYS
from gyropt.core.columns import LATTICE_MODULUS, MODULUS, PRINTED_DENSITY, PROPERTIES, YIELD
from gyropt.models.registry import make_model

NEAR_SOLID = Path(__file__).parent / "data" / "near_solid.csv"
TESTS = gyropt.load_tests()


def assert_within_bound(rows, alloy):
    solid_mpa = dict.fromkeys([MODULUS, LATTICE_MODULUS], alloy.solid.modulus_mpa)
    for name, limit_mpa in (solid_mpa | {YIELD: alloy.most_strength_mpa}).items():
        for suffix, density_suffix in [("", ""), ("_low", "_low"), ("_high", "")]:
            bound_mpa = limit_mpa * rows[PRINTED_DENSITY + density_suffix] / 100
            assert (rows[name + suffix] <= bound_mpa * (1 + 1e-9)).all(), name + suffix


@pytest.mark.parametrize("material", ["AlSi10Mg", "Ti-6Al-4V", "316L"])
def test_prediction_is_bounded_by_printed_density(material):
    rng = np.random.default_rng(0)
    settings = pd.DataFrame(
        {
            "architecture": rng.choice(["sheet", "network"], 200),
            "relative_density_pct": rng.uniform(5, 100, 200),
            "unit_cell_size_mm": rng.uniform(0.8, 5, 200),
        }
    )
    predictor = gyropt.learn(NEAR_SOLID, material=material)
    rows = gyropt.predict(settings, using=predictor, condition="etched").rows
    assert_within_bound(rows, ALLOYS[material])


def test_design_is_bounded_by_printed_density():
    predictor = gyropt.learn(NEAR_SOLID, material="AlSi10Mg")
    limits = gyropt.Limits(200, 1200, 0.1, 0.03, relative_density_pct=(60, 95))
    target = gyropt.Target(modulus_mpa=55_000)
    design = gyropt.design("network", target, limits, using=predictor, condition="etched")
    assert_within_bound(design.candidates, ALLOYS["AlSi10Mg"])


@pytest.mark.parametrize("name", ["lab-ratio", "power-law"])
def test_model_without_printed_density_is_bounded_by_drawn_density(name):
    tests = TESTS.assign(**{MODULUS: 1_300 * TESTS["relative_density_pct"]})
    predicted_mpa = make_model(name).fit(tests, tests[PROPERTIES]).predict(tests)[:, 0]
    assert not (predicted_mpa > 1_140.001 * tests["relative_density_pct"]).any()


@pytest.mark.parametrize("name", ["lab-aware", "lab-ratio", "power-law", "linear"])
def test_targets_are_selected_by_column_name(name):
    expected = make_model(name).fit(TESTS, TESTS[PROPERTIES].to_numpy())
    swapped = TESTS[[YIELD, "lab", MODULUS]]
    [batched] = make_model(name).fit_batch([(TESTS, swapped)])
    for model in (make_model(name).fit(TESTS, swapped), batched):
        np.testing.assert_allclose(model.predict(TESTS), expected.predict(TESTS))
    assert expected.score(TESTS, swapped) == expected.score(TESTS, TESTS[PROPERTIES].to_numpy())


@pytest.mark.parametrize("y", [TESTS[PROPERTIES].set_axis(["Rp", "E"], axis=1), TESTS[YIELD]])
def test_targets_with_other_names_raise(y):
    with pytest.raises(gyropt.InputError, match=f"^y: .*{MODULUS}"):
        make_model("lab-aware").fit(TESTS, y)
