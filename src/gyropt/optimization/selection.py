"""Selection of a few diverse candidates from the feasible rows, each with the reason for it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CELL,
    COLUMNS,
    DENSITY,
    HATCH,
    LAYER,
    PORE,
    PRINTED_DENSITY,
    PROBABILITY,
    PROCESS,
    REASON,
    SETTINGS,
    SURFACE,
    YIELD,
    group_rows,
)
from gyropt.optimization.objective import MARGIN, ON_TARGET_RESIDUAL, RESIDUAL
from gyropt.optimization.problem import DesignProblem
from gyropt.slicing import BUILD_TIME, LASER_TIME, Machine, estimate_build_time


class _Criterion(NamedTuple):
    column: str
    exponent: int  # 1 to maximise the column, and -1 to minimise it

    def compute_merit(self, rows: pd.DataFrame) -> np.ndarray:
        return rows[self.column].to_numpy() ** self.exponent


_SAFEST = "safest"  # the label of the highest probability of meeting the constraints
_CRITERIA = {
    "fastest to print": _Criterion(BUILD_TIME, -1),
    "strongest": _Criterion(YIELD, 1),
    "lightest": _Criterion(PRINTED_DENSITY, -1),
    "most open": _Criterion(PORE, 1),
    "finest cells": _Criterion(CELL, -1),
    "least laser time": _Criterion(LASER_TIME, -1),
}
# Values above these fractions of the best are tied, since the model resolves them no better.
_PROBABILITY_TIE_RATIO, _MERIT_TIE_RATIO = 0.97, 0.98
_RESIDUAL_TIE = 0.1  # smaller residuals are tied: the density's step leaves about this much
_MIN_PROBABILITY_RATIO = 2 / 3  # of an alternative, over that of the first candidate
_MIN_MERIT_RATIO = 1.05  # of an alternative in its own criterion, over that of the first candidate
_MIN_LOG_DIFFERENCE = 0.03  # a printer does not resolve smaller differences in a setting
# Two rows differ if one setting differs by this fraction of its range. Each smaller fraction is
# used only if the larger ones leave too few rows.
_DIVERSITY_FRACTIONS = 1 / 3, 1 / 5, 1 / 10, 1 / 20
_CELL_DIVERSITY_FRACTION = 1 / 4  # cell sizes this far apart count as another lattice
_SETTING_SUFFIXES = {HATCH: " hatch", LAYER: " layers", DENSITY: " dense", CELL: " cells"}


class DiversityMetric:
    """Similarity between `rows`, by the Chebyshev distance between their log settings.

    Two rows are similar if they have one lattice type, and none of `setting_names` differs by
    `range_fraction` of its range over `rows`.
    """

    def __init__(
        self, rows: pd.DataFrame, range_fraction: float, setting_names: Sequence[str] = SETTINGS
    ) -> None:
        logs = np.log([rows[name].to_numpy(float) for name in setting_names if name in rows])
        scales = range_fraction * np.ptp(logs, axis=1, keepdims=True)
        type_codes = np.empty(len(rows))
        for code, (_, indices) in enumerate(group_rows(rows, [SURFACE, ARCHITECTURE])):
            type_codes[indices] = code
        self._coordinates = np.vstack([logs / np.maximum(scales, _MIN_LOG_DIFFERENCE), type_codes])

    def count_similar(self, indices: Sequence[int]) -> np.ndarray:
        """Return how many of the rows at `indices` each row is similar to, (rows,)."""
        coordinates = self._coordinates
        counts = np.zeros(coordinates.shape[1], int)
        for index in indices:
            counts += ~(np.abs(coordinates - coordinates[:, [index]]) >= 1).any(axis=0)
        return counts


def select_diverse_rows(
    rows: pd.DataFrame,
    count: int,
    fixed_count: int = 1,
    *,
    setting_names: Sequence[str] = SETTINGS,
    range_fractions: Sequence[float] = _DIVERSITY_FRACTIONS,
) -> pd.DataFrame:
    """Return the first `fixed_count` rows, then each next dissimilar one, up to `count` in all."""
    indices = list(range(fixed_count))
    for range_fraction in range_fractions:
        if len(indices) >= count:
            break
        metric = DiversityMetric(rows, range_fraction, setting_names)
        similar_counts = metric.count_similar(indices)
        while len(indices) < count and not similar_counts.all():
            indices.append(int(similar_counts.argmin()))
            similar_counts += metric.count_similar(indices[-1:])
    return rows.iloc[indices]


def select_candidates(feasible: pd.DataFrame, problem: DesignProblem, count: int) -> pd.DataFrame:
    """Return the best of the `feasible` rows and up to `count` - 1 alternatives, with `REASON`."""
    ranked = rank_rows(feasible, problem)
    selected, probable = (
        select_best_per_criterion(ranked, problem)[:count],
        _select_probable(ranked),
    )
    for pool, setting_names, range_fractions in (
        (probable, [CELL], (_CELL_DIVERSITY_FRACTION,)),
        (probable, SETTINGS, _DIVERSITY_FRACTIONS),
        (ranked, SETTINGS, _DIVERSITY_FRACTIONS),
    ):
        if len(selected) < count:
            selected = select_diverse_rows(
                pd.concat([selected, pool]),
                count,
                len(selected),
                setting_names=setting_names,
                range_fractions=range_fractions,
            )
    selected = selected.assign(**{REASON: _format_reasons(selected, problem)})
    if _get_primary_criterion(problem) == _SAFEST:
        selected = selected.sort_values(PROBABILITY, ascending=False, kind="stable")
    return selected.reset_index(drop=True)


def rank_rows(feasible: pd.DataFrame, problem: DesignProblem) -> pd.DataFrame:
    """Return the rows in descending order of the primary criterion.

    Ties go to the smaller residual (if the criterion is the probability), then to the process and
    the cell size that the lab has tested, then to the wider printability margin. A row that loses
    a tie to the first row despite a higher merit is dropped, since it would seem to be better.
    """
    criterion, lab_tests = _get_primary_criterion(problem), problem.predictor.lab_tests
    tested_masks = [_is_tested(feasible, lab_tests, names) for names in (PROCESS, [CELL])]
    if criterion == _SAFEST:
        merit, tie_ratio = feasible[PROBABILITY].fillna(1).to_numpy(), _PROBABILITY_TIE_RATIO
        tie_breakers = [-np.maximum(feasible[RESIDUAL].to_numpy(), _RESIDUAL_TIE), *tested_masks]
    else:
        merit, tie_ratio = _CRITERIA[criterion].compute_merit(feasible), _MERIT_TIE_RATIO
        tie_breakers = [*tested_masks, merit]
    keys = [np.minimum(merit, tie_ratio * merit.max()), *tie_breakers, feasible[MARGIN].to_numpy()]
    order = np.lexsort(-np.array(keys[::-1]))
    return feasible.iloc[order[merit[order] <= merit[order[0]]]]


def select_best_per_criterion(ranked: pd.DataFrame, problem: DesignProblem) -> pd.DataFrame:
    """Return the first row, the best of each other surface, and the best in each criterion."""
    # A row must not win by using up the tolerance, as a denser copy of the first row would.
    max_residual = max(ranked[RESIDUAL].iloc[0], ON_TARGET_RESIDUAL)
    eligible = _select_probable(ranked[ranked[RESIDUAL] <= max_residual])
    merit_ratios = _compute_merit_ratios(eligible, problem)
    indices: list[int] = []
    for ratios in merit_ratios[merit_ratios.max(axis=1) >= _MIN_MERIT_RATIO]:
        is_tied_best = ratios >= _MERIT_TIE_RATIO * ratios.max()
        if not is_tied_best[indices].any():
            indices.append(int(is_tied_best.argmax()))
    # A later row may also beat an earlier one in the earlier one's criterion.
    best_indices = [
        indices[ratios.argmax()]
        for ratios in merit_ratios[:, indices]
        if any(ratios >= _MIN_MERIT_RATIO)
    ]
    labels = [*_get_first_labels(ranked, SURFACE), *eligible.index[best_indices]]
    if ranked[ARCHITECTURE][labels].nunique() == 1:
        labels += _get_first_labels(ranked, ARCHITECTURE)
    return ranked.loc[list(dict.fromkeys(labels))]


def estimate_build_times(rows: pd.DataFrame, problem: DesignProblem) -> pd.DataFrame:
    """Return each row's build and laser times: of the part, or else of a 10 mm cube."""
    lattice_type = problem.lattice_types[0]
    size = problem.part.get_build_size(lattice_type) if problem.part else ()
    machine = Machine(spot_mm=problem.predictor.laser.spot_mm)
    return estimate_build_time(rows, *size, surface=lattice_type.surface, machine=machine)


def _get_primary_criterion(problem: DesignProblem) -> str:
    """Return the label of the criterion that the first candidate is best in.

    The probability of a one-sided constraint only grows towards one end of the density's range, so
    it cannot rank such a problem.
    """
    if any(constraint.is_two_sided for constraint in problem.constraints):
        return _SAFEST
    return "lightest" if any(constraint.low for constraint in problem.constraints) else "strongest"


def _compute_merit_ratios(rows: pd.DataFrame, problem: DesignProblem) -> np.ndarray:
    """Return each row's merit over that of the first row, (criteria, rows)."""
    times = estimate_build_times(rows, problem)
    merits = np.array(
        [
            criterion.compute_merit(times if criterion.column in times else rows)
            for criterion in _CRITERIA.values()
        ]
    )
    return merits / merits[:, :1]


def _format_reasons(selected: pd.DataFrame, problem: DesignProblem) -> list[str]:
    """Return up to two criteria that each row is best in, or else its largest differences."""
    reasons: dict[int, list[str]] = {label: [] for label in selected.index}
    reasons[selected.index[0]].append(_get_primary_criterion(problem))
    for label in _get_first_labels(selected, SURFACE)[1:]:
        reasons[label].append(f"best {selected[SURFACE][label]}")
    for criterion, ratios in zip(_CRITERIA, _compute_merit_ratios(selected, problem), strict=True):
        if ratios.max() >= _MIN_MERIT_RATIO:
            reasons[selected.index[ratios.argmax()]].append(criterion)
    return [
        ", ".join((phrases or _format_differences(selected.loc[label], selected.iloc[0]))[:2])
        for label, phrases in reasons.items()
    ]


def _format_differences(row: pd.Series, reference: pd.Series) -> list[str]:
    """Return the values in which `row` differs from `reference`, the largest difference first."""
    differences = {name: abs(np.log(row[name] / reference[name])) for name in SETTINGS}
    threshold = min(_MIN_LOG_DIFFERENCE, max(differences.values()))
    return [row[name] for name in (SURFACE, ARCHITECTURE) if row[name] != reference[name]] + [
        f"{row[name]:,g} {COLUMNS[name].unit}{_SETTING_SUFFIXES.get(name, '')}"
        for name in sorted(differences, key=differences.__getitem__, reverse=True)
        if differences[name] >= threshold and differences[name]
    ]


def _get_first_labels(rows: pd.DataFrame, column: str) -> list[int]:
    """Return the index label of the first row with each value of `column`."""
    return list(rows[column].drop_duplicates().index)


def _is_tested(rows: pd.DataFrame, tests: pd.DataFrame, names: list[str]) -> np.ndarray:
    """Return whether each row's combination of the settings `names` occurs in `tests`."""
    if tests.empty:
        return np.zeros(len(rows), bool)
    tested = set(zip(*(tests[name].tolist() for name in names), strict=True))
    combinations = zip(*(rows[name].tolist() for name in names), strict=True)
    return np.array([combination in tested for combination in combinations])


def _select_probable(ranked: pd.DataFrame) -> pd.DataFrame:
    """Return the rows within `_MIN_PROBABILITY_RATIO` of the first, and those without one (NaN)."""
    return ranked[~(ranked[PROBABILITY] < _MIN_PROBABILITY_RATIO * ranked[PROBABILITY].iloc[0])]
