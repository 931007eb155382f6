"""How many specimens does a new lab need before its median error is under 15 %?

Each strategy orders a pool of builds without seeing any of the lab's results. The model then learns
from the first k, and is scored on the lab's other rows, in both properties together.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from simulated_labs import LAB_NAME, SimulatedLab
from timing import print_markdown

import gyropt
from gyropt.core.columns import ARCHITECTURE, LAB, PROPERTIES, SETTINGS, STRAIN_METHOD
from gyropt.models.lab_aware.model import LabAware
from gyropt.optimization.planning import select_energy_gaps, select_i_optimal_rows
from gyropt.tables.published import load_published_tests

GOALS_PCT = (15, 10)
MAX_SPECIMENS = 8
STRATEGIES = ("learn", "energy-gaps", "random")


@dataclass(frozen=True)
class Trial:
    other_tests: pd.DataFrame
    pool: pd.DataFrame
    shuffle_count: int


def compute_errors_pct(trial: Trial) -> dict[str, list[np.ndarray]]:
    """Return, for each strategy and each of its orders, the error after 1, 2, ... specimens."""
    other_tests, rng = trial.other_tests, np.random.default_rng(0)
    count = min(len(trial.pool) - 1, MAX_SPECIMENS)
    model = LabAware().fit(other_tests, other_tests[PROPERTIES])
    pool_settings = trial.pool.drop(columns=PROPERTIES)
    shuffles = [rng.permutation(len(pool_settings)) for _ in range(trial.shuffle_count)]
    orders = {
        "learn": [select_i_optimal_rows(model, pool_settings, pool_settings, count)],
        # Most labs used one energy density. Shuffling breaks those ties at random.
        "energy-gaps": [
            order[select_energy_gaps(pool_settings.iloc[order], other_tests, count)]
            for order in shuffles
        ],
        "random": shuffles,
    }
    error_cache: dict[frozenset, float] = {}

    def compute_error_pct(built_indices: frozenset) -> float:
        if built_indices not in error_cache:
            is_built = np.isin(np.arange(len(trial.pool)), list(built_indices))
            tests, held_out = pd.concat([other_tests, trial.pool[is_built]]), trial.pool[~is_built]
            predicted = LabAware().fit(tests, tests[PROPERTIES]).predict(held_out)
            errors = np.abs(predicted / held_out[PROPERTIES].to_numpy() - 1)
            error_cache[built_indices] = 100 * np.median(errors)
        return error_cache[built_indices]

    return {
        strategy: [
            np.array([compute_error_pct(frozenset(order[: k + 1])) for k in range(count)])
            for order in strategy_orders
        ]
        for strategy, strategy_orders in orders.items()
    }


def build_published_trials() -> list[Trial]:
    tests = load_published_tests()
    labs = [rows for _, rows in tests.groupby(LAB) if len(rows) >= 4]
    return [Trial(tests.drop(index=rows.index), rows, shuffle_count=8) for rows in labs]


def build_simulated_trials(count: int = 30) -> list[Trial]:
    """Return simulated labs that test by crosshead, and may choose any process and geometry."""
    predictor, trials = gyropt.learn(), []
    for seed in range(count):
        lab, limits = SimulatedLab(seed), gyropt.Limits(layer_thickness_mm=0.03)
        options = {"strategy": "energy-gaps", "using": predictor}
        pool = gyropt.plan(lab.architecture, 100, limits, **options).candidates
        pool = pool[[ARCHITECTURE, *SETTINGS, STRAIN_METHOD]].assign(lab=LAB_NAME)
        trials.append(
            Trial(predictor.tests, lab.simulate_tests(pool, np.arange(len(pool))), shuffle_count=3)
        )
    return trials


def count_required_specimens(errors: np.ndarray, goal_pct: float) -> int:
    """Return the first count that reaches `goal_pct`, or len(errors) + 1 if none does."""
    return int(np.argmax(np.append(errors <= goal_pct, True))) + 1


def main() -> None:
    rows = []
    for name, trials in (
        ("published", build_published_trials()),
        ("simulated", build_simulated_trials()),
    ):
        labs = gyropt.Workers(jobs=-1).map(compute_errors_pct, trials)
        for strategy in STRATEGIES:
            row = [f"{len(labs)} {name}", strategy]
            for goal in GOALS_PCT:
                means = [
                    np.mean([count_required_specimens(e, goal) for e in lab[strategy]])
                    for lab in labs
                ]
                row.append(f"{np.mean(means):.1f}")
            mean_errors_pct = np.mean(
                [np.mean([e[:3] for e in lab[strategy]], axis=0) for lab in labs], axis=0
            )
            rows.append([*row, " / ".join(f"{pct:.0f}" for pct in mean_errors_pct)])
    goals = [f"Specimens to {goal} %" for goal in GOALS_PCT]
    print_markdown(["Labs", "Strategy", *goals, "Error after 1 / 2 / 3, %"], rows)


if __name__ == "__main__":
    main()
