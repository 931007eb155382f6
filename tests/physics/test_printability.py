import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from gyropt.core.columns import LAB, POWER, SETTINGS, YIELD
from gyropt.physics.melt_pool import Laser
from gyropt.physics.printability import CHECKS, compute_margins, failed_checks, find_proven_settings
from gyropt.tables.published import load_published_tests

TESTS = load_published_tests()
DU_PLESSIS = TESTS[TESTS[LAB] == "du Plessis 2020"]


def list_failures(power=280, speed=1200, hatch=0.1, layer=0.03, density=40, cell=3, **options):
    row = pd.DataFrame([[power, speed, hatch, layer, density, cell]], columns=SETTINGS)
    failed = failed_checks(row.assign(architecture="sheet"), **options).iloc[0]
    return failed.index[failed].tolist()


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, []),
        ({"density": 62, "cell": 2}, []),
        ({"power": 90, "speed": 2540, "hatch": 0.09}, ["lack-of-fusion"]),
        ({"power": 90, "speed": 900, "laser": Laser(absorptivity=0.3)}, ["lack-of-fusion"]),
        (
            {
                "power": 300,
                "speed": 1000,
                "hatch": 0.12,
                "layer": 0.06,
                "laser": Laser(absorptivity=0.3),
            },
            ["lack-of-fusion"],
        ),
        ({"power": 400, "speed": 250}, ["keyhole"]),
        ({"power": 400, "speed": 250, "laser": Laser(spot_mm=0.2)}, []),
        ({"power": 400, "speed": 2500}, ["balling"]),
        ({"density": 15, "cell": 2}, ["thin-wall"]),
        ({"density": 15, "cell": 2, "min_wall_mm": 0.05}, []),
        ({"density": 80, "cell": 1}, ["trapped-powder"]),
        ({"density": 98, "cell": 20}, ["trapped-powder"]),
        ({"power": np.nan, "speed": 9000, "density": np.nan, "cell": 0.2}, []),
        ({"power": 400, "speed": 250, "hatch": np.nan}, ["keyhole"]),
    ],
)
def test_settings_fail_the_expected_checks(settings, expected):
    assert list_failures(**settings) == expected


def test_du_plessis_lacks_fusion_only_at_low_power():
    lacks_fusion = failed_checks(DU_PLESSIS)["lack-of-fusion"]
    assert lacks_fusion[DU_PLESSIS[POWER] <= 150].tolist() == [True, True]
    assert not lacks_fusion[DU_PLESSIS[POWER] >= 280].any()


def test_most_published_builds_pass():
    failed = failed_checks(TESTS)
    assert failed.sum().to_dict() == dict(zip(CHECKS, [24, 4, 0, 14, 0], strict=True))
    assert (~failed.any(axis=1)).sum() == 48


@given(st.floats(20, 800), st.floats(50, 5000), st.floats(1, 3))
def test_melt_checks_are_monotonic_in_power_and_speed(power, speed, factor):
    baseline, stronger = list_failures(power, speed), list_failures(power * factor, speed)
    faster = list_failures(power, speed * factor)
    assert (
        ("lack-of-fusion" in stronger)
        <= ("lack-of-fusion" in baseline)
        <= ("lack-of-fusion" in faster)
    )
    assert ("keyhole" in faster) <= ("keyhole" in baseline) <= ("keyhole" in stronger)
    assert ("balling" in baseline) <= ("balling" in faster and "balling" in stronger)


@pytest.mark.parametrize(
    ("power", "is_exempt"), [(200, True), (195, True), (180, False), (150, False), (100, False)]
)
def test_only_settings_near_proven_ones_are_exempt(power, is_exempt):
    assert list_failures(power, hatch=0.14) == ["lack-of-fusion"]
    assert (list_failures(power, hatch=0.14, proven=DU_PLESSIS) == []) == is_exempt


def test_proven_settings_do_not_exempt_geometry_checks():
    assert list_failures(200, hatch=0.14, density=10, proven=DU_PLESSIS) == ["thin-wall"]


@pytest.mark.parametrize(
    "tests",
    [DU_PLESSIS[:0], DU_PLESSIS[:2], DU_PLESSIS.assign(**{YIELD: np.nan})],
    ids=["no tests", "all weak", "no strengths"],
)
def test_nothing_is_proven_without_a_strong_build(tests):
    assert not len(find_proven_settings(tests))
    assert list_failures(150, hatch=0.14, proven=tests) == ["lack-of-fusion"]


def test_single_strong_replicate_proves_nothing():
    replicates = DU_PLESSIS.iloc[[0, 0, 0]].assign(**{YIELD: [98, 105, 240]})
    assert not len(find_proven_settings(replicates))


@pytest.mark.parametrize("rows", [TESTS[:0], TESTS.iloc[[70, 3, 3]]])
def test_result_keeps_the_row_index(rows):
    assert failed_checks(rows, proven=DU_PLESSIS).index.equals(rows.index)


def test_melt_checks_are_nan_without_melting_constants():
    margins = compute_margins(TESTS[:1].assign(material="316L")).iloc[0]
    assert list(margins.index[margins.isna()]) == ["lack-of-fusion", "keyhole", "balling"]
