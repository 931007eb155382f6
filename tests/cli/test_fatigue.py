"""`gyropt fatigue`, and `gyropt plan --cycles`."""

from pathlib import Path

import pandas as pd
import pytest

LATTICE_TESTS = Path(__file__).parents[2] / "examples" / "fatigue_tests.csv"
DEVICE_TESTS = "max_load_kn,R,cycles,runout\n16,10,9e4,no\n12,10,4e5,no\n8,10,5e6,yes\n"


def get_width(row, name="stress_amplitude_mpa"):
    return row[f"{name}_high"] / row[f"{name}_low"]


def test_strengths_follow_the_order_of_cycles(gyropt):
    document = gyropt("fatigue", "--cycles", "5M", "--cycles", "1e5", "--json").json
    long_life, short_life = document["strengths"]
    assert (long_life["cycles"], short_life["cycles"]) == (5e6, 1e5)
    assert long_life["stress_amplitude_mpa"] < short_life["stress_amplitude_mpa"]
    assert long_life["max_stress_mpa"] == pytest.approx(long_life["stress_amplitude_mpa"] / 0.45)
    assert get_width(long_life) > get_width(long_life, "median_stress_amplitude_mpa")


def test_tests_at_other_densities_narrow_a_lattice(gyropt):
    untested, tested = (
        gyropt("fatigue", "--density", 38, "--cycles", 1e6, "--json", *data).json
        for data in ([], ["--data", LATTICE_TESTS])
    )
    assert (untested["rests_on_no_test"], tested["rests_on_no_test"]) == (True, False)
    assert (tested["tests"], tested["runouts"], tested["stress_ratio"]) == (7, 1, 10)
    assert 31 < tested["strengths"][0]["max_stress_mpa"] < 55
    assert get_width(tested["strengths"][0]) < get_width(untested["strengths"][0]) / 2


def test_compression_tests_scale_an_untested_lattice(gyropt, tmp_path):
    def predict_strength(yield_mpa):
        path = tmp_path / f"{yield_mpa}.csv"
        path.write_text("architecture,density,yield\n" + f"sheet,30,{yield_mpa}\n" * 3)
        document = gyropt("fatigue", "--density", 30, "--data", path, "--json").json
        return document["strengths"][0]["stress_amplitude_mpa"]

    assert predict_strength(120) / predict_strength(60) == pytest.approx(2, rel=0.1)


def test_device_tests_give_loads_and_do_not_change_a_material(gyropt, tmp_path):
    (path := tmp_path / "cage.csv").write_text(DEVICE_TESTS)
    document = gyropt("fatigue", "--data", path, "--cycles", 4e5, "--max-load", 12, "--json").json
    assert document["strengths"][0]["max_load_kn"] == pytest.approx(12, rel=0.1)
    assert document["lives"][0]["cycles_low"] < 4e5
    solids = (
        gyropt("fatigue", "--density", 100, "--json", *data) for data in ([], ["--data", path])
    )
    assert next(solids).json["strengths"] == next(solids).json["strengths"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fatigue", "--data", LATTICE_TESTS], "--density: The lab's fatigue tests differ"),
        (["fatigue", "--stress-ratio", 1], "--stress-ratio: A stress ratio of 1"),
        (["fatigue", "--cycles", 0], "--cycles: 0 cycles"),
        (["fatigue", "--lab", "nowhere"], "--lab: No test comes from"),
        (["fatigue", "--no-bundled"], "at least 3 failures"),
        (["plan", "--cycles", 5e6, "--density", "30:40"], "--density: A fatigue plan takes no"),
    ],
)
def test_invalid_request_names_its_flag(gyropt, arguments, message):
    result = gyropt(*arguments)
    assert result.code == 2
    assert message in result.err


def test_planned_table_is_read_back_and_its_results_are_kept(gyropt, tmp_path):
    path = tmp_path / "next.csv"
    command = ["plan", "--cycles", 5e6, "--finish", "machined", "--count", 3, "--out", path]
    plan = gyropt(*command, "--json").json
    assert 1 < plan["expected_interval_factor"] < plan["interval_factor"] ** 0.7
    assert plan["expected_hours"] < 3 * 5e6 / 10 / 3600 / 2
    assert gyropt(*command, "--overwrite").code == 0
    pd.read_csv(path).assign(cycles=[1e5, 1e6, 5e6], runout=[0, 0, 1]).to_csv(path, index=False)
    document = gyropt("fatigue", "--data", path, "--json").json
    assert (document["tests"], document["finish"]) == (3, "machined")
    assert "never replaced" in gyropt(*command, "--overwrite").err
