"""Tables 2 to 4: the paper's search for two target moduli, by its best networks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    DENSITY,
    ENERGY,
    HATCH,
    LAYER,
    MODULUS,
    POWER,
    PROPERTIES,
    SETTINGS,
    SPEED,
    YIELD,
    InputError,
)
from gyropt.evaluation import make_split_folds
from gyropt.models import NETWORK_NAMES, Predictor, make_model
from gyropt.optimization import Design, Limits, Target
from gyropt.optimization.design import design
from gyropt.paper.trials import drop_added_tests

TARGETS_MPA = {"network": 3_000, "sheet": 25_000}
_FIXED_SETTINGS_MM = {HATCH: 0.09, LAYER: 0.03}  # clipped to the tested range

_UNLIMITED_TOLERANCE_PCT = 99.9  # Eq. 7 returns the nearest point, whatever its error
_WARNING_ERROR_PCT = 1  # more than the resolution of the search's grid
_TABLE_4_COLUMNS = [
    *(ARCHITECTURE, "case", POWER, SPEED),
    *(MODULUS, "youngs_modulus_change_pct", YIELD, "yield_strength_change_pct"),
]


@dataclass(frozen=True)
class TargetDesign:
    """The search over four settings (Table 2), then over power and speed at its best (Table 3)."""

    full_search: Design
    process_search: Design


def select_best_networks(scores: pd.DataFrame) -> dict[str, str]:
    """Return each architecture's network with the lowest RMSE in modulus, the design's target."""
    rows = scores[scores["model"].isin(NETWORK_NAMES) & (scores["property"] == MODULUS)]
    return rows.sort_values("rmse_mpa").groupby(ARCHITECTURE)["model"].first().to_dict()


def design_targets(
    tests: pd.DataFrame, networks: dict[str, str], seed: int, notes: list[str]
) -> dict[str, TargetDesign]:
    """Solve Eq. 7 for each architecture, with its network from Iteration 1. Extends `notes`."""
    (split,) = make_split_folds(tests)
    training = tests.iloc[drop_added_tests(tests, split).train]
    designs = {}
    for architecture, name in networks.items():
        model = make_model(name, seed=seed).fit(training, training[PROPERTIES])
        try:
            result = _search_settings(architecture, Predictor(training, model, name))
        except InputError as error:
            notes.append(f"There is no {architecture} design. {error.message}")
            continue
        designs[architecture] = result
        nearest_mpa, target_mpa = result.full_search.best[MODULUS], TARGETS_MPA[architecture]
        if 100 * abs(nearest_mpa / target_mpa - 1) > _WARNING_ERROR_PCT:
            notes.append(
                f"The {architecture} target of {target_mpa:,} MPa is out of reach within the "
                f"tested ranges. The nearest that {name} predicts is {nearest_mpa:,.0f} MPa."
            )
    return designs


def tabulate_designs(designs: dict[str, TargetDesign]) -> dict[str, pd.DataFrame]:
    """Return Tables 2, 3 and 4 by name."""
    result_columns = [MODULUS, YIELD, ENERGY, "extrapolation", "printability"]
    best_rows, top_five, sensitivity = [], [], []
    for architecture, result in designs.items():
        labels = {
            "model": result.full_search.predictor.model_name,
            "target_mpa": TARGETS_MPA[architecture],
        }
        best = result.full_search.candidates.assign(**labels)
        best_rows.append(best[[ARCHITECTURE, *labels, *SETTINGS, *result_columns]])
        ranked = result.process_search.candidates.assign(rank=lambda rows: rows.index + 1)
        top_five.append(ranked[[ARCHITECTURE, "rank", POWER, SPEED, *result_columns]])
        cases = result.process_search.sensitivity
        sensitivity.append(cases.assign(**{ARCHITECTURE: architecture})[_TABLE_4_COLUMNS])
    tables = {
        "table2_designs": best_rows,
        "table3_top_five": top_five,
        "table4_sensitivity": sensitivity,
    }
    return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items() if parts}


def _search_settings(architecture: str, predictor: Predictor) -> TargetDesign:
    target = Target(
        test_modulus_mpa=TARGETS_MPA[architecture], tolerance_pct=_UNLIMITED_TOLERANCE_PCT
    )
    ranges = predictor.compute_tested_ranges(architecture)
    fixed = {name: np.clip(mm, *ranges[name]) for name, mm in _FIXED_SETTINGS_MM.items()}
    full_search = design(
        architecture, target, Limits(**fixed), using=predictor, top=1, rank="paper"
    )
    fixed_geometry = Limits(**fixed, **full_search.best[[DENSITY, CELL]])
    return TargetDesign(
        full_search, design(architecture, target, fixed_geometry, using=predictor, rank="paper")
    )
