"""Searches for settings that meet the constraints.

The default search solves for the density, which has the strongest effect on every response. It
samples the other five settings at random, and then refines the best rows. The paper's search
evaluates a grid.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from gyropt.core import (
    CELL,
    DENSITY,
    MODULUS,
    PORE,
    PRINTED_DENSITY,
    PROBABILITY,
    SETTINGS,
    YIELD,
    ConvergenceError,
    InputError,
    OutOfReach,
)
from gyropt.optimization.objective import MARGIN, ON_TARGET_RESIDUAL, RESIDUAL
from gyropt.optimization.problem import DesignProblem
from gyropt.optimization.search_space import SearchSpace
from gyropt.optimization.selection import rank_rows, select_best_per_criterion, select_diverse_rows
from gyropt.optimization.target import format_constraints

QUICK_SAMPLE_COUNT = 150
DEFAULT_GRID_POINTS, MAX_GRID_POINTS = 500_000, 100_000_000

_SAMPLE_COUNT = 500
_REFINEMENT_STEPS = 0.15, 0.05  # the distance of neighbours, as fractions of each setting's range
_NEIGHBOR_COUNT = 300
_INFEASIBLE_PARENT_COUNT = 10  # rows to refine while none is feasible
# A prediction of few rows is mostly overhead, so the bisection evaluates several densities for each
# row, up to a batch of this size.
_BATCH_ROW_COUNT, _MAX_SPLIT_COUNT = 900, 7
_SOFT_MIN_SHARPNESS = 4  # a margin that is 25 % wider has a third of the weight
_GEOMETRY_PENALTY = 1e6  # the residual of a row that violates a wall or pore limit
_RANGE_DENSITY_COUNT = 12  # densities at which the attainable range of a response is sampled
_GRID_CHUNK_POINTS = 50_000


def search_lattice_types(
    problem: DesignProblem, search: Callable[[SearchSpace], pd.DataFrame], min_row_count: int = 1
) -> pd.DataFrame:
    """Return the rows that `search` finds, in all the lattice types for which it succeeds.

    The search is repeated beyond the tested ranges, as far as the limits reach, only if it finds
    fewer than `min_row_count` rows on target within them.

    Raises
    ------
    InputError
        The errors of `search`, if it fails for every lattice type.
    """
    limits = problem.limits
    has_range = any(not limits.is_fixed([name]) for name in limits.ranges if name != PORE)
    for extrapolate in (False, True) if has_range else (False,):
        tables, errors = [], {}
        for lattice_type in problem.lattice_types:
            problem.on_step()
            try:
                tables.append(search(SearchSpace(problem, lattice_type, extrapolate=extrapolate)))
            except ConvergenceError:
                raise
            except InputError as error:
                errors[lattice_type] = error
        if sum(map(_count_on_target, tables)) >= min_row_count:
            break
    if tables:
        return pd.concat(tables, ignore_index=True)
    infeasible = {key: error for key, error in errors.items() if isinstance(error, OutOfReach)}
    if len({error.message for error in infeasible.values()}) <= 1:
        raise next(iter((infeasible or errors).values()))
    reasons = [
        f"As a {lattice_type}, {error.problem[0].lower()}{error.problem[1:]}"
        for lattice_type, error in infeasible.items()
    ]
    fixes = dict.fromkeys(error.fix for error in infeasible.values() if error.fix)
    raise OutOfReach(" ".join(reasons), " ".join(fixes))


def find_feasible_rows(space: SearchSpace, *, quick: bool = False) -> pd.DataFrame:
    """Return distinct printable rows that meet the constraints, with their scores.

    A `quick` search takes fewer samples and does not refine them.

    Raises
    ------
    OutOfReach
        If no row is feasible. Unless `quick`, it gives the attainable range of each response.
    """
    rng, problem = np.random.default_rng(space.predictor.model.seed), space.problem
    sample_count = QUICK_SAMPLE_COUNT if quick else _SAMPLE_COUNT
    rows = solve_density(space, space.sample_rows(sample_count, rng))
    for step_fraction in () if quick else _REFINEMENT_STEPS:
        if len(feasible := _select_feasible(rows)):
            parents = select_best_per_criterion(rank_rows(feasible, problem), problem)
        else:
            parents = _select_min_residual_rows(rows)
        # Half of the neighbours go to the first parent, which may become the first candidate.
        indices = np.maximum(np.arange(_NEIGHBOR_COUNT) % (2 * len(parents)) - len(parents), 0)
        if len(neighbors := space.sample_neighbors(parents.iloc[indices], step_fraction, rng)):
            rows = pd.concat([rows, solve_density(space, neighbors)], ignore_index=True)
    # Bisection can miss the solutions of a model whose predictions fall with density.
    if not space.predictor.model.is_monotonic and _select_feasible(rows).empty:
        scanned = _score_rows(space, space.expand_densities(_select_min_residual_rows(rows)))
        rows = pd.concat([rows, scanned], ignore_index=True)
    if (feasible := _select_feasible(rows)).empty:
        raise OutOfReach(
            "No setting meets it." if quick else _describe_attainable_ranges(space, rows)
        )
    return feasible.drop_duplicates(SETTINGS)


def solve_density(space: SearchSpace, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with their scores, each at the density that best meets the constraints.

    The density is found by bisection on its index in `space.values`.
    """
    densities_pct, row_count = space.values[DENSITY], len(rows)
    low, high = np.zeros(row_count, int), np.full(row_count, len(densities_pct) - 1)
    split_count = int(np.clip(_BATCH_ROW_COUNT // row_count, 1, _MAX_SPLIT_COUNT))
    row_indices = np.arange(row_count)
    fractions = np.arange(split_count + 2)[:, None] / (split_count + 1)
    repeated = rows.iloc[np.tile(row_indices, split_count)]
    while (high - low > 1).any():
        edges = np.round(low + fractions * (high - low)).astype(int)  # (split_count + 2, rows)
        trials = repeated.assign(**{DENSITY: densities_pct[edges[1:-1].ravel()]})
        evaluation = space.evaluate_rows(trials, with_intervals=False)
        is_too_light, is_too_dense = space.check_geometry(evaluation)
        is_above = is_too_dense | (~is_too_light & (evaluation.compute_excess() > 0))
        below_counts = (~is_above).reshape(split_count, -1).sum(axis=0)
        low, high = edges[below_counts, row_indices], edges[below_counts + 1, row_indices]
    brackets = pd.concat([rows, rows]).assign(**{DENSITY: densities_pct[np.r_[low, high]]})
    brackets = _score_rows(space, brackets)
    best_sides = brackets[RESIDUAL].to_numpy().reshape(2, -1).argmin(axis=0)
    return brackets.iloc[best_sides * row_count + row_indices].reset_index(drop=True)


def find_nearest_density(space: SearchSpace, row: pd.DataFrame) -> pd.DataFrame:
    """Return one scored row at the feasible density nearest to its own, or else at the best one.

    Unlike `solve_density`, it does not assume that the responses rise with the density.
    """
    densities_pct = space.values[DENSITY]
    trials = row.iloc[np.zeros(len(densities_pct), int)].assign(**{DENSITY: densities_pct})
    trials = _score_rows(space, trials.reset_index(drop=True))
    distances_pct = np.abs(densities_pct - row[DENSITY].iloc[0])
    best = np.lexsort([distances_pct, trials[RESIDUAL].to_numpy().clip(1)])[0]
    return trials.iloc[[best]].reset_index(drop=True)


def search_grid(problem: DesignProblem, count: int, max_points: int) -> pd.DataFrame:
    """Return the `count` grid points that minimise the paper's Eq. 7, J = ((Ê - E*) / E*)².

    E is the test modulus, and `RESIDUAL` is √J. As in the paper, the points need not be printable
    or diverse. Memory does not grow with `max_points`, the size of each lattice type's grid.

    Raises
    ------
    InputError
        If the problem has no two-sided constraint on the test modulus, or no point meets it.
    """
    centers = {constraint.response.name: constraint.center for constraint in problem.constraints}
    if not (aim_mpa := centers.get(MODULUS)):
        raise InputError(
            "The paper's ranking uses only the test modulus, which includes the rig's compliance, "
            "and not the lattice modulus.",
            "Aim at a test modulus.",
            "test_modulus_mpa",
        )
    rows = search_lattice_types(
        problem, lambda space: _scan_grid(space, aim_mpa, count, max_points)
    )
    return rows.nsmallest(count, RESIDUAL).reset_index(drop=True)


def _scan_grid(space: SearchSpace, aim_mpa: float, count: int, max_points: int) -> pd.DataFrame:
    axes = _build_grid_axes(space, max_points)
    min_pore_mm, max_pore_mm = space.limits.get_bounds(PORE)
    shape = [len(values) for values in axes.values()]
    best, extremes_mpa = pd.DataFrame(), []
    for start in range(0, math.prod(shape), _GRID_CHUNK_POINTS):
        flat_indices = np.arange(start, min(start + _GRID_CHUNK_POINTS, math.prod(shape)))
        indices = np.unravel_index(flat_indices, shape)
        rows = space.build_rows(
            {name: axes[name][i] for name, i in zip(axes, indices, strict=True)}
        )
        pore_mm = space.lattice_type.compute_pore_mm(rows[DENSITY], rows[CELL])
        if (rows := rows[(min_pore_mm <= pore_mm) & (pore_mm <= max_pore_mm)]).empty:
            continue
        evaluation = space.evaluate_rows(rows, with_intervals=False)
        modulus_mpa = evaluation.medians[MODULUS]
        extremes_mpa += [np.fmin.reduce(modulus_mpa), np.fmax.reduce(modulus_mpa)]
        rows = rows.assign(**{RESIDUAL: np.abs(modulus_mpa / aim_mpa - 1)})
        feasible = rows[evaluation.compute_residual() <= 1]
        best = (pd.concat([best, feasible]) if len(best) else feasible).nsmallest(count, RESIDUAL)
    if not extremes_mpa:
        raise InputError(
            "No pore size on this grid is within the limits of "
            f"{min_pore_mm:g} to {max_pore_mm:g} mm.",
            "Widen them.",
            (PORE, CELL),
        )
    if np.isnan(extremes_mpa).all():
        raise OutOfReach(_describe_invalid_predictions(space))
    if best.empty:
        raise OutOfReach(
            f"The target ({format_constraints(space.problem.constraints)}) is out of reach. The "
            f"grid has test moduli of {np.nanmin(extremes_mpa):,.0f} to "
            f"{np.nanmax(extremes_mpa):,.0f} MPa."
        )
    return best.assign(**{PROBABILITY: space.evaluate_rows(best).compute_probability()})


def _build_grid_axes(space: SearchSpace, max_points: int) -> dict[str, np.ndarray]:
    """Return each setting's allowed values, halving the longest axis until `max_points` holds."""
    counts = {name: len(values) for name, values in space.values.items()}
    while math.prod(counts.values()) > max_points:
        longest = max(SETTINGS, key=counts.__getitem__)
        counts[longest] = (counts[longest] + 1) // 2
    return {
        name: values[np.linspace(0, len(values) - 1, counts[name]).round().astype(int)]
        for name, values in space.values.items()
    }


def _score_rows(space: SearchSpace, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the columns that `selection` ranks them by."""
    evaluation = space.evaluate_rows(rows)
    density_pct = evaluation.screened_density_pct
    screened_rows = rows.assign(**{DENSITY: density_pct})
    margins = space.predictor.compute_margins(screened_rows, space.limits.min_wall_mm).to_numpy()
    is_satisfied = space.check_geometry(evaluation).is_satisfied
    scores = {
        RESIDUAL: np.where(is_satisfied, evaluation.compute_residual(), _GEOMETRY_PENALTY),
        PROBABILITY: evaluation.compute_probability(),
        MARGIN: -np.log(np.nansum(np.exp(-_SOFT_MIN_SHARPNESS * margins), axis=1))
        / _SOFT_MIN_SHARPNESS,
        YIELD: evaluation.medians[YIELD],
        PRINTED_DENSITY: density_pct,
        PORE: space.lattice_type.compute_pore_mm(density_pct, rows[CELL]),
    }
    return rows.assign(**scores)


def _select_feasible(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows[RESIDUAL] <= 1]


def _select_min_residual_rows(rows: pd.DataFrame) -> pd.DataFrame:
    return select_diverse_rows(rows.sort_values(RESIDUAL, kind="stable"), _INFEASIBLE_PARENT_COUNT)


def _count_on_target(rows: pd.DataFrame) -> int:
    """Return how many rows are within `ON_TARGET_RESIDUAL`. Rows without scores all count."""
    return int((rows[RESIDUAL] <= ON_TARGET_RESIDUAL).sum()) if RESIDUAL in rows else len(rows)


def _describe_attainable_ranges(space: SearchSpace, rows: pd.DataFrame) -> str:
    """Return the range of each constrained value over `rows`, at their own and other densities."""
    resampled = space.expand_densities(rows[:QUICK_SAMPLE_COUNT], _RANGE_DENSITY_COUNT)
    # The largest cell has the thickest walls, so it allows the lowest density.
    largest_cell = space.expand_densities(rows.nlargest(1, CELL))
    rows = pd.concat([rows, resampled, largest_cell])
    evaluation = space.evaluate_rows(rows, with_intervals=False)
    is_allowed = space.check_geometry(evaluation).is_satisfied
    if not is_allowed.any():
        return "No lattice within these limits meets the wall and pore limits as printed."
    phrases, is_each_attainable = [], True
    for constraint, values in evaluation.constrained_values.items():
        if np.isnan(values := values[is_allowed]).all():
            return _describe_invalid_predictions(space)
        min_value, max_value, response = np.nanmin(values), np.nanmax(values), constraint.response
        low, high = (float(f"{value:.3g}") for value in (min_value, max_value))
        span = (f"{low:,g} to " if low < high else "") + response.format_value(high)
        qualifier = "sure " if constraint.is_probabilistic else ""
        phrases.append(f"{qualifier}{response.column.label} {span}")
        is_each_attainable &= min_value <= constraint.high and constraint.low <= max_value
    caveat = "not in every combination" if len(phrases) > 1 else "only in steps that miss it"
    ending = f", but {caveat}" if is_each_attainable else ""
    return f"The limits allow {' and '.join(phrases)}{ending}."


def _describe_invalid_predictions(space: SearchSpace) -> str:
    return f"{space.predictor.model_name} has no valid prediction within these limits."
