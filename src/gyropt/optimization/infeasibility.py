"""Advice on an infeasible problem: the binding limits, and changes that are verified by search."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    ARCHITECTURES,
    CELL,
    COLUMNS,
    DENSITY,
    PROCESS,
    SETTINGS,
    STIFFNESS,
    SURFACE,
    SURFACES,
    TEST_STIFFNESS,
    ConvergenceError,
    InputError,
    OutOfReach,
    Range,
    Remedy,
)
from gyropt.models import compute_ranges, explain_new_lab
from gyropt.optimization.objective import ON_TARGET_RESIDUAL, RESIDUAL, CandidateEvaluation
from gyropt.optimization.problem import (
    ANY_SURFACE,
    CONFIDENCE,
    MIN_WALL,
    Changes,
    DesignProblem,
    Limit,
)
from gyropt.optimization.search import (
    QUICK_SAMPLE_COUNT,
    find_feasible_rows,
    search_lattice_types,
    solve_density,
)
from gyropt.optimization.search_space import SearchSpace
from gyropt.optimization.target import Constraint, format_constraints
from gyropt.unit_cell import group_by_lattice_type

_MIN_ADVISED_WALL_MM = 0.08  # about one laser track
_WIDEST_RANGES = {DENSITY: (3.0, 85.0), CELL: (0.5, 10.0)}  # a remedy stays within these
_LOWER_CONFIDENCES_PCT = 90, 80
_FIXTURE_RATIO = 2  # a stiffness this far under the frame's is probably a test machine's reading
_MAX_CELL_RATIO = 1.5  # a remedy may leave two cells across a part's core; the default is three


def add_remedies(error: OutOfReach, problem: DesignProblem) -> OutOfReach:
    """Return `error` with the binding limits, and each single change that makes `problem` feasible.

    If no single change does, the remedy changes several limits or several constraints at once.
    """
    frame_reason = _describe_stiff_frame(problem)
    limit_changes = [] if frame_reason else _find_limit_changes(problem)
    lattice_changes = [] if frame_reason else list(_find_lattice_type_change(problem))
    unit_changes = list(_find_unit_changes(problem))
    if frame_reason:
        lattice_changes = list(_find_test_stiffness_change(problem))
    all_changes = [*unit_changes, *limit_changes, *lattice_changes, *_find_target_changes(problem)]
    all_changes = all_changes or list(_find_joint_target_change(problem))

    reasons = [
        f"The target ({format_constraints(problem.constraints)}) is out of reach.",
        frame_reason or error.problem,
    ]
    if TEST_STIFFNESS in problem.response_names and (kn_mm := problem.fixture_stiffness_kn_mm):
        reasons.append(
            f"The fixture has {float(f'{kn_mm:.3g}'):,g} kN/mm, and a test reads less than that."
        )
    if limit_changes:
        reasons.append(_describe_binding_limits(limit_changes, problem))
    hints = [error.fix, explain_new_lab(problem.predictor)]
    if unit_changes:
        hints.append("A bare stress is in MPa; for gigapascals, write 6GPa.")
    if all_changes:
        hints.append("Any one of these changes works:" if all_changes[1:] else "This change works:")
    fields = (STIFFNESS, TEST_STIFFNESS) if frame_reason else ()
    remedies = [Remedy(_describe_changes(changes, problem), changes) for changes in all_changes]
    return OutOfReach(" ".join(reasons), " ".join(filter(None, hints)), fields, remedies)


def _iter_feasible_rows(problem: DesignProblem, changes: Changes) -> Iterator[pd.DataFrame]:
    """Yield the feasible rows of each lattice type that has any after `changes`, lazily."""
    changed = problem.with_changes(changes)
    for lattice_type in changed.lattice_types:
        problem.on_step()
        try:
            space = SearchSpace(changed, lattice_type, extrapolate=True)
            yield find_feasible_rows(space, quick=True)
        except ConvergenceError:
            raise
        except InputError:
            continue


def _is_feasible(problem: DesignProblem, changes: Changes) -> bool:
    return next(_iter_feasible_rows(problem, changes), None) is not None


def _describe_stiff_frame(problem: DesignProblem) -> str:
    """Return a message if the frame alone exceeds the maximum stiffness, and else ""."""
    upper_bounds = {constraint.response.name: constraint.high for constraint in problem.constraints}
    if not (STIFFNESS in upper_bounds and (part := problem.part)):
        return ""
    lattice = part.get_reference_lattice(problem.lattice_types[0])
    if (frame_kn_mm := part.get_frame_stiffness_kn_mm(lattice) or 0) <= upper_bounds[STIFFNESS]:
        return ""
    thin_features = part.get_part(*lattice.geometry).thin_features
    sentences = [
        "The frame alone is too stiff: with an empty core it has "
        f"{float(f'{frame_kn_mm:.4g}'):,g} kN/mm.",
        *map(str, thin_features),
        "Make it thinner, or cut windows in it.",
    ]
    if thin_features:
        sentences.append("A smaller cell lets the lattice fill thinner features.")
    if frame_kn_mm > _FIXTURE_RATIO * upper_bounds[STIFFNESS]:
        hint = (
            "If your figure is what a test machine read, it includes the fixture: aim at it as the "
            "test stiffness"
        )
        if problem.fixture_stiffness_kn_mm is None:
            hint += ", with the rig's stiffness or a recorded device test"
        sentences.insert(1, f"{hint}.")
    return " ".join(sentences)


def _find_limit_changes(problem: DesignProblem) -> list[Changes]:
    """Return a change of each limit that suffices alone, or else one change of several limits."""
    relaxed = _relax_all_limits(problem)
    relaxed_geometry = {name: value for name, value in relaxed.items() if name not in PROCESS}
    # Try with the user's process first, since it may be the only one known for the alloy. If even
    # the fully relaxed problem is infeasible, no single limit needs a search.
    if _is_feasible(problem, relaxed_geometry):
        sufficient = relaxed_geometry
    elif relaxed_geometry != relaxed and _is_feasible(problem, relaxed):
        sufficient = relaxed
    else:
        return []
    single_changes = (_find_minimal_change(problem, {name: relaxed[name]}) for name in relaxed)
    if sufficient_changes := list(filter(None, single_changes)):
        return sufficient_changes
    joint_change = _find_minimal_change(problem, _drop_unneeded_changes(problem, sufficient))
    return [joint_change] if joint_change else []


def _relax_all_limits(problem: DesignProblem) -> Changes:
    """Return the widest value that a remedy may give to each limit."""
    relaxed: Changes = dict.fromkeys(problem.limits.ranges) | _WIDEST_RANGES
    if problem.part:
        relaxed[CELL] = _WIDEST_RANGES[CELL][0], max(_MAX_CELL_RATIO * problem.part.max_cell_mm, 1)
    if problem.limits.min_wall_mm > _MIN_ADVISED_WALL_MM:
        relaxed[MIN_WALL] = _MIN_ADVISED_WALL_MM
    return relaxed


def _drop_unneeded_changes(problem: DesignProblem, changes: Changes) -> Changes:
    """Return an irreducible subset of `changes` that still makes `problem` feasible."""
    for dropped_name in reversed(list(changes)):
        subset = {name: value for name, value in changes.items() if name != dropped_name}
        if _is_feasible(problem, subset):
            changes = subset
    return changes


def _find_minimal_change(problem: DesignProblem, relaxed: Changes) -> Changes | None:
    """Return limits that just include the nearest feasible row under the `relaxed` limits."""
    if not relaxed or not (tables := list(_iter_feasible_rows(problem, relaxed))):
        return None
    rows = pd.concat(tables, ignore_index=True)
    rows = rows[rows[RESIDUAL] <= max(ON_TARGET_RESIDUAL, rows[RESIDUAL].min())]
    rows = rows.assign(**{MIN_WALL: _compute_min_walls_mm(problem, rows)})
    tests = problem.predictor.tests
    tested_ranges = compute_ranges(tests[tests[ARCHITECTURE].isin(rows[ARCHITECTURE])])
    if problem.part:
        tested_ranges[CELL] = tuple(np.minimum(tested_ranges[CELL], problem.part.max_cell_mm))
    user_ranges = problem.limits.ranges | {MIN_WALL: (problem.limits.min_wall_mm, None)}
    ranges = {name: user_ranges.get(name) or tested_ranges[name] for name in relaxed}
    distances = sum(np.abs(np.log(rows[name] / rows[name].clip(*ranges[name]))) for name in relaxed)
    nearest = rows.iloc[int(np.argmin(distances))]
    changes = {name: _extend_limit(name, ranges[name], nearest[name]) for name in relaxed}
    return changes if _is_feasible(problem, changes) else None


def _compute_min_walls_mm(problem: DesignProblem, rows: pd.DataFrame) -> np.ndarray:
    """Return the thinnest wall of each row, at the density that the limits apply to."""
    walls_mm = np.empty(len(rows))
    for lattice_type, indices in group_by_lattice_type(problem.predictor.to_model_inputs(rows)):
        group = CandidateEvaluation(problem, lattice_type, rows.iloc[indices], with_intervals=False)
        walls_mm[indices] = lattice_type.compute_min_wall_mm(
            group.screened_density_pct, group.cell_mm
        )
    return walls_mm


def _extend_limit(name: str, current_range: Range, value: float) -> Limit:
    """Return a limit on `name` that includes `value`. A fixed setting stays fixed, at `value`."""
    low, high = current_range
    floor, ceiling = _round_two_digits(value, math.floor), _round_two_digits(value, math.ceil)
    if name == MIN_WALL:
        return floor
    if low == high and name in SETTINGS:
        return float(value)
    return low and float(min(low, floor)), high and float(max(high, ceiling))


def _find_lattice_type_change(problem: DesignProblem) -> Iterator[Changes]:
    """Yield the other architecture if it is feasible, or else the first feasible other surface."""
    current, options = problem.lattice_types[0], list[Changes]()
    if problem.architecture:
        options += [{ARCHITECTURE: name} for name in ARCHITECTURES if name != current.architecture]
    if problem.surface != ANY_SURFACE and not problem.part:  # a part needs solves for each surface
        options += [{SURFACE: name} for name in SURFACES if name != current.surface.name]
    return islice((changes for changes in options if _is_feasible(problem, changes)), 1)


def _find_test_stiffness_change(problem: DesignProblem) -> Iterator[Changes]:
    """Yield the stiffness read as a test's, if the fixture is known and that is feasible."""
    aims = {constraint.keyword: constraint.aim for constraint in problem.constraints}
    changes = {STIFFNESS: None, TEST_STIFFNESS: aims[STIFFNESS]}
    with suppress(InputError):  # the fixture's stiffness is unknown
        if TEST_STIFFNESS not in aims and _is_feasible(problem, changes):
            yield changes


def _find_unit_changes(problem: DesignProblem) -> Iterator[Changes]:
    """Yield each modulus read as GPa, if that is below the solid metal's and is feasible."""
    solid_mpa = problem.predictor.alloy.solid.modulus_mpa
    for constraint in problem.constraints:
        is_modulus = constraint.keyword.endswith("modulus_mpa")
        if is_modulus and 1000 * (constraint.center or constraint.high) < solid_mpa:
            aim: Any = constraint.aim
            aim = tuple(end and 1000 * end for end in aim) if np.ndim(aim) else 1000 * aim
            if _is_feasible(problem, changes := {constraint.keyword: aim}):
                yield changes


def _find_target_changes(problem: DesignProblem) -> Iterator[Changes]:
    """Yield the highest feasible lower confidence, and the nearest feasible value of each aim."""
    confidences_pct = [c.confidence_pct for c in problem.constraints if not c.is_two_sided]
    for lower_pct in _LOWER_CONFIDENCES_PCT:
        is_lower = lower_pct < max(confidences_pct, default=0)
        if is_lower and _is_feasible(problem, {CONFIDENCE: lower_pct}):
            yield {CONFIDENCE: lower_pct}
            break
    for index in range(len(problem.constraints)):
        if changes := _find_nearest_aim(problem, index):
            yield changes


def _find_joint_target_change(problem: DesignProblem) -> Iterator[Changes]:
    """Yield a change that moves each constraint in turn, as far as the earlier ones require."""
    keywords = [constraint.keyword for constraint in problem.constraints]
    if len(keywords) < 2:
        return
    changes: Changes = {}
    for index in range(len(keywords)):
        subproblem = problem.with_changes(changes | dict.fromkeys(keywords[index + 1 :]))
        if not _is_feasible(subproblem, {}):
            if not (aim_change := _find_nearest_aim(subproblem, index)):
                return
            changes |= aim_change
    if changes:
        yield changes


def _find_nearest_aim(problem: DesignProblem, index: int) -> Changes | None:
    """Return the nearest feasible aim for the constraint at `index`, to two digits."""
    constraint = problem.constraints[index]
    if (value := _find_nearest_value(problem, constraint)) is None:
        return None
    is_below = value < (constraint.center or constraint.low)
    aim: Any = _round_two_digits(value, math.floor if is_below else math.ceil)
    if not constraint.is_two_sided and constraint.keyword == constraint.response.aim_keyword:
        aim = (aim, None) if constraint.low else (None, aim)
    changes = {constraint.keyword: aim}
    return changes if _is_feasible(problem, changes) else None


def _find_nearest_value(problem: DesignProblem, constraint: Constraint) -> float | None:
    """Return the value nearest to the aim of `constraint` at which the other constraints hold."""
    is_only_constraint = len(problem.constraints) == 1
    searched = problem if is_only_constraint else problem.with_changes({constraint.keyword: None})

    def sample_values(space: SearchSpace) -> pd.DataFrame:
        rng = np.random.default_rng(space.predictor.model.seed)
        rows = solve_density(space, space.sample_rows(QUICK_SAMPLE_COUNT, rng))
        evaluation = CandidateEvaluation(problem, space.lattice_type, rows)
        is_allowed = space.check_geometry(evaluation).is_satisfied
        if not is_only_constraint:
            is_allowed &= rows[RESIDUAL].to_numpy() <= 1
        values = evaluation.constrained_values[constraint][is_allowed]
        return pd.DataFrame({"value": values}).dropna()

    try:
        values = search_lattice_types(searched, sample_values)["value"].to_numpy()
    except ConvergenceError:
        raise
    except InputError:
        return None
    distances = np.abs(np.log(values / constraint.nominal_value))
    return float(values[distances.argmin()]) if len(values) else None


def _round_two_digits(value: float, round_to_integer: Callable[[float], int]) -> float:
    """Return `value` to two significant digits, by `math.floor` or `math.ceil`."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{round_to_integer(round(value / unit, 6)) * unit:.6g}")


def _describe_binding_limits(limit_changes: list[Changes], problem: DesignProblem) -> str:
    alternatives = [
        _join_phrases([_describe_limit(name, problem) for name in changes])
        for changes in limit_changes
    ]
    return f"The target is limited by {', or '.join(alternatives)}."


def _describe_changes(changes: Changes, problem: DesignProblem) -> str:
    """Return `changes`, which are all of one category, as an instruction."""
    if ARCHITECTURE in changes:
        return f"Use a {changes[ARCHITECTURE]}"
    if SURFACE in changes:
        return f"Use the {changes[SURFACE]} surface"
    if CONFIDENCE in changes:
        return f"Be {changes[CONFIDENCE]:g} % sure"
    constraints = problem.with_changes(changes).constraints
    if aims := [str(constraint) for constraint in constraints if constraint.keyword in changes]:
        return f"Aim at {_join_phrases(aims)}"
    limits = [
        f"a {_get_limit_label(name)} of {_format_limit(name, limit)}"
        for name, limit in changes.items()
    ]
    return f"Allow {_join_phrases(limits)}"


def _describe_limit(name: str, problem: DesignProblem) -> str:
    """Return a phrase for the current limit on `name`, which may be a default one."""
    if name == MIN_WALL or name in problem.limits.ranges:
        return f"the {_get_limit_label(name)}"
    if name == CELL and problem.part:
        return "the unit cell size that is tested and fits the core"
    return f"the tested range of {_get_limit_label(name)}"


def _get_limit_label(name: str) -> str:
    return "minimum wall" if name == MIN_WALL else COLUMNS[name].label


def _format_limit(name: str, limit: Limit) -> str:
    low, high = np.broadcast_to(np.array(limit, object), 2)
    unit = "mm" if name == MIN_WALL else COLUMNS[name].unit
    if low is None or high is None:
        return f"at least {low:,g} {unit}" if high is None else f"at most {high:,g} {unit}"
    return f"{low:,g} {unit}" if low == high else f"{low:,g} to {high:,g} {unit}"


def _join_phrases(phrases: list[str]) -> str:
    """Return "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
