"""The fatigue fit against SurPyval, and fatigue plans against fixed rules on simulated labs.

    python benchmarks/fatigue.py DIRECTORY

DIRECTORY holds `laminate_panel.csv` (Shimokawa and Hamaguchi 1987) and `pylife_reference.csv`
(pyLife's Wöhler test data).
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from timing import BENCHMARK_DIRECTORY, install_peer, print_markdown, time_call, time_process

import gyropt
from gyropt.models.fatigue.basquin import fit_basquin_line
from gyropt.models.fatigue.curve import sample_lives
from gyropt.models.fatigue.learning import learn_fatigue
from gyropt.models.fatigue.likelihood import LOG_SCATTER, LOG_TAIL_SLOPE, evaluate_curve
from gyropt.models.fatigue.predictor import FatigueMaterial, to_observations

COLUMNS = ["stress_amplitude_mpa", "cycles", "runout"]
REQUIRED_CYCLES, STRESS_RATIO, LAB_COUNT = 5e6, 0.1, 200


def compare_with_peer(name: str, tests: pd.DataFrame) -> list[str]:
    """Return one row: each value is gyropt's, then SurPyval's."""
    tests = tests.set_axis(COLUMNS, axis=1).astype(float).round()
    with tempfile.TemporaryDirectory() as directory:
        np.savetxt(path := Path(directory, "tests.csv"), tests, delimiter=",")
        script = BENCHMARK_DIRECTORY / "peers" / "surpyval_basquin.py"
        run = time_process([install_peer("surpyval", "surpyval"), script, path], repeats=1)
    peer = json.loads(run.output.splitlines()[-1])
    predictor = learn_fatigue(tests, stress_ratio=-1)
    observations = to_observations(predictor.coupons)
    curve = fit_basquin_line(predictor.coupons, observations)
    design = curve.build_design(np.array([-1.0]))
    [parameters] = design.mean + design.compute_offsets(curve.posterior.mean)
    exponent = np.log(10) / np.exp(parameters[LOG_TAIL_SLOPE])
    values = {
        "strength": curve.predict_strength(1e6, -1).median.median[0],
        "exponent": exponent,
        "log_life_scatter": exponent * np.exp(parameters[LOG_SCATTER]),
    }
    durations_s = [
        time_call(lambda: fit_basquin_line(predictor.coupons, observations), 5),
        peer["seconds"],
        time_call(lambda: replace(predictor).fit_curve(FatigueMaterial()), 5),
        time_call(lambda: gyropt.fatigue(tests, stress_ratio=-1)),
    ]
    pairs = [f"{value:.5g} / {peer[key]:.5g}" for key, value in values.items()]
    return [name, *pairs, *(f"{1e3 * seconds:.1f}" for seconds in durations_s)]


def compare_plans() -> list[list[str]]:
    """Run four tests in labs drawn from the prior, refit, and score the median strength."""
    prior_curve = gyropt.fatigue().selection.curve
    truths = prior_curve.sample_parameters(STRESS_RATIO, LAB_COUNT, np.random.default_rng(1))
    rules = {"Lives from 5e4 to 5e6": np.geomspace(5e4, 5e6, 4), "All at 5e6": np.full(4, 5e6)}
    plans = {"plan": gyropt.plan_fatigue().candidates[COLUMNS[0]].to_numpy()} | {
        name: prior_curve.predict_strength(lives, STRESS_RATIO).median.median
        for name, lives in rules.items()
    }
    rows = []
    for name, levels in plans.items():
        lives = sample_lives(truths, levels, np.random.default_rng(2)).clip(max=REQUIRED_CYCLES)
        table = pd.DataFrame({COLUMNS[0]: levels, "cycles": 1e6, "runout": False})
        predictor = learn_fatigue(table, stress_ratio=STRESS_RATIO)
        estimates = []
        for cycles in lives:
            tests = predictor.coupons.assign(cycles=cycles, runout=cycles == REQUIRED_CYCLES)
            curve = replace(predictor, coupons=tests).fit_curve(FatigueMaterial())
            estimates += [*curve.predict_strength(REQUIRED_CYCLES, STRESS_RATIO).median.median]
        errors = np.log(estimates) - evaluate_curve(truths, REQUIRED_CYCLES).log_strength
        hours = lives.sum(axis=1).mean() / 10 / 3600
        rows.append([name, f"{100 * np.sqrt(np.mean(errors**2)):.1f}", f"{hours:.0f}"])
    return rows


def main() -> None:
    laminate = pd.read_csv(Path(sys.argv[1], "laminate_panel.csv"))
    laminate = laminate.assign(
        kilocycles=1e3 * laminate["kilocycles"], status=laminate["status"] != "Failed"
    )
    tables = {
        "Laminate": laminate,
        "pyLife": pd.read_csv(Path(sys.argv[1], "pylife_reference.csv")),
    }
    header = ["Data", "Strength at 1e6", "Exponent", "SD of log life", "Line, ms", "SurPyval, ms"]
    rows = [compare_with_peer(name, tests) for name, tests in tables.items()]
    print_markdown([*header, "With the prior, ms", "Whole call, ms"], rows)
    print_markdown(["Levels", "RMS error, %", "Hours at 10 Hz"], compare_plans())


if __name__ == "__main__":
    main()
