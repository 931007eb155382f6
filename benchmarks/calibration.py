"""How well three specimens calibrate the model to a lab. The labs are SIMULATED, not measured.

Each lab prints the three builds that `plan` asks for at its own locked process and cell size.
"""

import numpy as np
import pandas as pd
from simulated_labs import SimulatedLab
from timing import print_markdown

import gyropt
from gyropt.core.columns import CELL, CONDITION, DENSITY, LATTICE_MODULUS, STRAIN_METHOD, YIELD
from gyropt.core.interval import Interval

LAB_COUNT = 100
DENSITIES_PCT = (18, 50)
NEW_SPECIMEN_COUNT = 20
CASES = {  # strain method, replicates of each build, conditions, whether coupons are weighed
    "extensometer": ("extensometer", 1, [None], False),
    "extensometer, weighed": ("extensometer", 1, [None], True),
    "crosshead": ("crosshead", 1, [None], False),
    "extensometer, 5 replicates": ("extensometer", 5, [None], False),
    "extensometer, 2 conditions": ("extensometer", 2, ["stress-relieved", "HIP"], False),
}


def run_trial(case: tuple[str, int]) -> dict[str, np.ndarray]:
    (method, replicates, conditions, is_weighed), lab = CASES[case[0]], SimulatedLab(case[1])
    fixed_settings = lab.process | {CELL: lab.cell_mm}
    limits = gyropt.Limits(**fixed_settings, relative_density_pct=DENSITIES_PCT)
    planned = gyropt.plan(lab.architecture, 3, limits, strain_method=method).candidates

    def make_rows(density_pct):
        context = {STRAIN_METHOD: method, CONDITION: np.resize(conditions, len(density_pct))}
        return lab.make_rows(density_pct, **context)

    built_rows = make_rows(np.repeat(planned[DENSITY].to_numpy(), replicates))
    predictor = gyropt.learn(
        lab.simulate_tests(built_rows, np.repeat(range(3), replicates), is_weighed=is_weighed)
    )
    new_rows = make_rows(lab.rng.uniform(*DENSITIES_PCT, NEW_SPECIMEN_COUNT))
    predicted, truth = gyropt.predict(new_rows, using=predictor).rows, lab.compute_truth(new_rows)
    printed = lab.sample_specimens(new_rows, np.arange(NEW_SPECIMEN_COUNT))

    # The design is free to leave the process and the cell size that were tested.
    target_mpa, free_limits = (
        truth[LATTICE_MODULUS][0],
        gyropt.Limits(relative_density_pct=(10, 60)),
    )
    options = {"using": predictor, "condition": conditions[0], "top": 1}
    best = gyropt.design(
        lab.architecture, gyropt.Target(target_mpa), free_limits, **options
    ).candidates
    return {
        "error": np.abs(predicted[LATTICE_MODULUS] / truth[LATTICE_MODULUS] - 1),
        "hit": np.abs(lab.compute_truth(best)[LATTICE_MODULUS] / target_mpa - 1) <= 0.1,
        **{
            name: Interval.from_columns(predicted, name).contains(printed[name])
            for name in (LATTICE_MODULUS, YIELD)
        },
    }


def main() -> None:
    table = []
    for case in CASES:
        labs = gyropt.Workers(jobs=-1).map(run_trial, [(case, seed) for seed in range(LAB_COUNT)])
        pooled = {key: pd.concat([lab[key] for lab in labs]) for key in labs[0]}
        fractions = [pooled[key].mean() for key in ("hit", LATTICE_MODULUS, YIELD)]
        table.append(
            [
                case,
                f"{100 * pooled['error'].median():.1f}",
                *(f"{100 * value:.0f}" for value in fractions),
            ]
        )
    header = [
        "Median error in lattice modulus",
        "Designs within 10 %",
        "Inside the interval: modulus",
    ]
    print_markdown([f"{LAB_COUNT} simulated labs, %", *header, "yield"], table)


if __name__ == "__main__":
    main()
