"""Design of a whole part: search on a surrogate, then verify each candidate and correct it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from gyropt.core import (
    CELL,
    COMPRESSION,
    CONDITION,
    DENSITY,
    GOVERNING_LOAD,
    LATTICE_MODULUS,
    PORE,
    PRINTABILITY,
    SETTINGS,
    STIFFNESS,
    YIELD,
    YIELD_LOAD,
    ConvergenceError,
    InputError,
    Interval,
    OutOfReach,
    get_strength_scatter,
    run_concurrently,
)
from gyropt.geometry import FieldSource, Shape
from gyropt.models import DEFAULT_MODEL, DeviceCalibration, Predictor, describe_unused_devices
from gyropt.optimization.calibrated_responses import (
    compute_frame_values,
    get_lattice_medians_mpa,
    predict_calibrated_responses,
)
from gyropt.optimization.objective import RESIDUAL, CandidateEvaluation
from gyropt.optimization.problem import MIN_WALL, Changes, DesignProblem, Limits
from gyropt.optimization.rating import CandidateRating, CoreLattice, PartRating
from gyropt.optimization.responses import RIG_STIFFNESS, SimulatedResponse, add_derived_responses
from gyropt.optimization.search import (
    find_feasible_rows,
    find_nearest_density,
    search_lattice_types,
    solve_density,
)
from gyropt.optimization.search_space import SearchSpace
from gyropt.optimization.target import format_constraints
from gyropt.simulation import BoundaryConditions

MAX_SEARCHES = 3  # each on a surrogate that the previous search's first candidate has corrected
MAX_CORRECTIONS = 5
# A density correction that changes the part's responses by less than this follows the surrogate's
# slope, whose own error is a small fraction of the change. A larger correction is solved again.
MAX_UNSOLVED_CHANGE = 0.02
# Later candidates are solved to convergence until their meshes total this many leaves.
MAX_VERIFIED_LEAVES = 150_000
# If the frame meets the target alone, the minimum wall is raised by the first of these fractions
# that is feasible, and each pore limit moves inwards by a third of that fraction of their range.
_GEOMETRY_MARGINS = 0.5, 0.25
_CHECKS_THAT_BLOCK_EXPORT = {"sealed-powder", "loose-lattice"}


@dataclass(frozen=True, eq=False)
class RatedCandidate:
    row: pd.DataFrame
    """One row: the settings and the search's scores."""
    rating: CandidateRating
    """Of that row, or of a density within `MAX_UNSOLVED_CHANGE` of it."""
    problem: DesignProblem
    """What was searched, with any margins on walls and pores."""
    is_corrected: bool
    """Whether the density follows the rating."""

    def verify(self) -> RatedCandidate:
        """Return this candidate rated by the converged solver, at a corrected density."""
        assert self.problem.part
        return _rate_row(
            self.problem, self.row, self.problem.part.verify_candidate, self.is_corrected
        )

    @property
    def is_feasible(self) -> bool:
        return bool(self.row[RESIDUAL].iloc[0] <= 1)


def build_part_rating(
    predictor: Predictor,
    limits: Limits,
    shape: Shape,
    cases: Sequence[BoundaryConditions],
    field: FieldSource | None = None,
    on_step: Callable[[], None] = lambda: None,
    calibration: DeviceCalibration | None = None,
    cycled_cases: Iterable[BoundaryConditions] = (),
) -> PartRating:
    """Return the `DesignProblem.part` for `shape`, in the predictor's alloy and condition."""
    if not predictor.model.can_predict(LATTICE_MODULUS):
        raise InputError(
            f"A part needs the lattice modulus, which {predictor.model_name} does not predict.",
            f"Use the {DEFAULT_MODEL} model.",
            "model",
        )
    condition = calibration.condition if calibration else predictor.context_values.get(CONDITION)
    return PartRating(
        shape,
        cases,
        get_strength_scatter(predictor.alloy, condition),
        field=field,
        cycled_cases=cycled_cases,
        cell_bounds_mm=limits.get_bounds(CELL),
        min_wall_mm=limits.min_wall_mm,
        on_step=on_step,
    )


def find_rated_candidates(
    problem: DesignProblem,
    search: Callable[[DesignProblem], pd.DataFrame],
    *,
    correct_density: bool,
) -> list[RatedCandidate]:
    """Return the rows that `search` finds, each rated on its own part.

    Parameters
    ----------
    problem
        A problem with a part.
    search
        Returns scored rows, the best first.
    correct_density
        Whether to adjust each density until the rating meets the constraints on the part, and to
        drop the rows for which that fails.

    Raises
    ------
    OutOfReach
        If the first row of each of `MAX_SEARCHES` searches is infeasible once it is verified.
    ConvergenceError
        If a density does not converge in `MAX_CORRECTIONS` corrections.
    """
    part = problem.part
    assert part
    correct_density &= any(constraint.response.requires_part for constraint in problem.constraints)
    for _ in range(MAX_SEARCHES):
        needs_margins = correct_density and is_met_by_frame(problem)
        searched = _add_geometry_margins(problem) if needs_margins else problem
        rows = _list_exportable_rows(problem, search(searched))
        first_lattice, *others = (_predict_core_lattice(problem, row) for row in rows)
        first: RatedCandidate
        first, _ = run_concurrently(
            [
                partial(_rate_row, searched, rows[0], part.verify_candidate, correct_density),
                partial(part.prefetch, first_lattice, others),
            ]
        )
        if first.is_feasible or not correct_density:
            break
        part.surrogates.clear()
        part.surrogates[first.rating.lattice.lattice_type] = first.rating.surrogate
    else:
        raise OutOfReach(
            f"The target ({format_constraints(problem.constraints)}) is at the edge of what the "
            f"limits allow: the first candidates of {MAX_SEARCHES} searches all missed it when "
            "solved on a fine mesh.",
            "Widen a limit or the tolerance.",
        )
    candidates = [first]
    for row in rows[1:]:
        rate = part.verify_candidate if _has_leaf_budget(candidates) else part.estimate_candidate
        candidate = _rate_row(searched, row, rate, correct_density)
        is_duplicate = any(
            np.array_equal(candidate.row[SETTINGS], other.row[SETTINGS]) for other in candidates
        )
        if not is_duplicate and (candidate.is_feasible or not correct_density):
            candidates.append(candidate)
    return candidates


def is_met_by_frame(problem: DesignProblem, rating: CandidateRating | None = None) -> bool:
    """Return whether the part's medians meet every constraint with an empty core."""
    assert problem.part
    if not all(constraint.response.requires_part for constraint in problem.constraints):
        return False
    surrogate = rating.surrogate if rating else problem.part.get_surrogate(problem.lattice_types[0])
    # Without a load path the frame's responses are 0, and none is derived from them.
    frame_values = compute_frame_values(problem, surrogate)
    loaded_values = {name: value for name, value in frame_values.items() if value > 0}
    values = add_derived_responses(loaded_values, problem.parameters)
    return all(
        0 < constraint.low <= values.get(constraint.response.name, 0) <= constraint.high
        for constraint in problem.constraints
    )


def add_part_columns(
    problem: DesignProblem, candidates: pd.DataFrame, ratings: Sequence[CandidateRating]
) -> pd.DataFrame:
    """Return `candidates` with the intervals of their simulated responses.

    The checks that a part fails are added to those of its lattice.
    """
    records, failed_checks = [], []
    for (index, row), rating in zip(candidates.iterrows(), ratings, strict=True):
        record: dict[str, float | str] = {}
        for name, curve in rating.surrogate.curves.items():
            lattice_mpa = Interval.from_columns(row, curve.lattice_property)
            interval = curve.compute_interval(lattice_mpa)
            record |= interval.map(float).to_columns(name)
        settings = candidates.loc[[index]]
        medians_mpa = get_lattice_medians_mpa(settings)
        calibrated = predict_calibrated_responses(problem, rating.surrogate, medians_mpa, settings)
        for name, response in calibrated.items():
            record |= response.compute_interval().map(np.ndarray.item).to_columns(name)
        if problem.fatigue:
            compute_quantiles = problem.fatigue.predict_quantiles(rating.surrogate, settings)
            ends = Interval.from_quantiles(compute_quantiles(0.5), compute_quantiles)
            for name in ends.median:
                record |= Interval(*(end[name].item() for end in ends)).to_columns(name)
        if margins := compute_load_margins(problem, settings, rating):
            record[GOVERNING_LOAD] = min(margins, key=margins.__getitem__)
        records.append(record)
        check_names = [*row[PRINTABILITY], *_get_failed_checks(problem, row)]
        failed_checks.append(list(dict.fromkeys(check_names)))
    responses = pd.DataFrame(records, candidates.index)
    return candidates.assign(**{PRINTABILITY: failed_checks}).join(responses)


def compute_load_margins(
    problem: DesignProblem, row: pd.DataFrame, rating: CandidateRating
) -> dict[str, float]:
    """Return what the part bears over what it must, at the stated confidence, by load case."""
    evaluation = CandidateEvaluation(_calibrate(problem, rating), rating.lattice.lattice_type, row)
    margins = {}
    for constraint, values in evaluation.constrained_values.items():
        if (response := constraint.response).requires_part and response.min_keyword:
            name = response.column.label
            if isinstance(response, SimulatedResponse):
                name = response.find_worst_case(rating.results)[0].name
            margins[name] = float(values[0] / constraint.low)
    return margins


def build_part_notes(
    problem: DesignProblem, candidates: pd.DataFrame, rating: CandidateRating
) -> list[str]:
    """Return the notes on the part of the first candidate, whose rating is given."""
    part, lattice_type, candidate = problem.part, rating.lattice.lattice_type, candidates.iloc[0]
    assert part
    notes = [
        *part.get_part(lattice_type, candidate[DENSITY], candidate[CELL]).notes,
        *part.cases[0].notes,
        *_get_failed_checks(problem, candidate).values(),
    ]
    notes += describe_unused_devices(problem.predictor)
    if calibration := problem.calibration:
        notes += calibration.describe()
        if RIG_STIFFNESS in problem.parameters and COMPRESSION in calibration.fixtures:
            notes.append("The rig's stiffness that you gave replaces that fixture in compression.")
    margins = compute_load_margins(problem, candidates.iloc[[0]], rating)
    if (len(part.cases) > 1 or problem.fatigue) and margins:
        ratios = ", ".join(f"{margin:.3g} times under {name}" for name, margin in margins.items())
        notes.append(
            f"The governing load is {candidate[GOVERNING_LOAD]}. At the stated confidence, the "
            f"first candidate bears its required load {ratios}."
        )
    if fatigue := problem.fatigue:
        records = fatigue.describe_cases(rating.surrogate, candidates.iloc[[0]], rating.stresses)
        notes += fatigue.build_notes(records)
    if frame_kn_mm := part.get_frame_stiffness_kn_mm(rating.lattice):
        nominal_mpa = lattice_type.alloy.solid.yield_strength_mpa
        scatter = (calibration or part).strength_scatter
        low_mpa, median_mpa, high_mpa = (nominal_mpa * ratio for ratio in scatter)
        load_kn = compute_frame_values(problem, rating.surrogate)[YIELD_LOAD]
        notes.append(
            f"The frame alone has {float(f'{frame_kn_mm:.4g}'):,g} kN/mm, which is "
            f"{min(100 * frame_kn_mm / candidate[STIFFNESS], 100):.0f} % of the first candidate's "
            f"stiffness, and yields near {float(f'{load_kn:.2g}'):,g} kN. Its metal is taken to "
            f"yield at {median_mpa:,.0f} ({low_mpa:,.0f} to {high_mpa:,.0f}) MPa."
        )
    if is_met_by_frame(problem, rating):
        notes.append(
            "At its median strength the frame meets the target alone, so the lattice is chosen "
            "for its margin on walls and pores, where the limits leave one."
        )
    if grading := part.get_grading(lattice_type):
        notes.append(
            f"As a {lattice_type}, the field's mean density is {grading.mean_pct:.1f} %. Each "
            "candidate scales the whole field to its own density, which is the mean over the core."
        )
    return [
        *notes,
        f"This is a simulation, {'; '.join(case.description for case in part.cases)}. It is no "
        "substitute for testing the device.",
    ]


def _calibrate(problem: DesignProblem, rating: CandidateRating) -> DesignProblem:
    """Return the problem whose surrogate passes through `rating`."""
    assert problem.part
    part = problem.part.with_surrogate(rating.lattice.lattice_type, rating.surrogate)
    return replace(problem, part=part)


def _predict_core_lattice(problem: DesignProblem, row: pd.DataFrame) -> CoreLattice:
    prediction = problem.predictor.predict(row, with_intervals=False)
    medians = prediction.to_columns(prediction.median)
    values = *row[[DENSITY, CELL]].iloc[0], medians[LATTICE_MODULUS][0], medians[YIELD][0]
    return CoreLattice(problem.predictor.get_lattice_type(row.iloc[0]), *map(float, values))


def _get_failed_checks(problem: DesignProblem, row: pd.Series) -> dict[str, str]:
    """Return the message of each check that the row's part fails, by name."""
    assert problem.part
    return problem.part.get_failed_checks(
        problem.predictor.get_lattice_type(row), row[DENSITY], row[CELL]
    )


def _list_exportable_rows(problem: DesignProblem, table: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each row whose part can be exported or, if none can, every row."""
    rows = [table.iloc[[index]] for index in range(len(table))]
    return [
        row
        for row in rows
        if _CHECKS_THAT_BLOCK_EXPORT.isdisjoint(_get_failed_checks(problem, row.iloc[0]))
    ] or rows


def _has_leaf_budget(candidates: list[RatedCandidate]) -> bool:
    """Return whether one more converged solve, as large as the first, is within the budget."""
    leaf_counts = [
        sum(len(response.mesh.keys) for response in candidate.rating.responses.values())
        for candidate in candidates
    ]
    return sum(leaf_counts) + leaf_counts[0] <= MAX_VERIFIED_LEAVES


def _add_geometry_margins(problem: DesignProblem) -> DesignProblem:
    """Return the problem with the tightest limits on walls and pores that leave it feasible."""
    low_mm, high_mm = problem.limits.get_range(PORE)
    for margin in _GEOMETRY_MARGINS:
        changes: Changes = {MIN_WALL: (1 + margin) * problem.limits.min_wall_mm}
        if bound_mm := low_mm or high_mm:
            span_mm = high_mm - low_mm if low_mm and high_mm else bound_mm / 2
            inset_mm = margin / 3 * span_mm
            changes[PORE] = low_mm and low_mm + inset_mm, high_mm and high_mm - inset_mm
        tightened = problem.with_changes(changes)
        with suppress(OutOfReach):
            search_lattice_types(tightened, partial(find_feasible_rows, quick=True))
            return tightened
    return problem


def _rate_row(
    problem: DesignProblem,
    row: pd.DataFrame,
    rate: Callable[[CoreLattice], CandidateRating],
    correct_density: bool,
) -> RatedCandidate:
    """Rate `row`. If `correct_density`, solve for its density and rate it again, to convergence."""
    assert problem.part
    for _ in range(MAX_CORRECTIONS):
        rating = rate(_predict_core_lattice(problem, row))
        if not correct_density:
            return RatedCandidate(row, rating, problem, correct_density)
        lattice_type, surrogate = rating.lattice.lattice_type, rating.surrogate
        calibrated = _calibrate(problem, rating)
        # The density may leave the tested range only if the search has already left it.
        space = SearchSpace(calibrated, lattice_type)
        if not space.contains_rows(row):
            space = SearchSpace(calibrated, lattice_type, extrapolate=True)
        # A denser core can fail earlier in fatigue, so bisection would jump between two ranges.
        has_aim = any(constraint.is_two_sided for constraint in problem.constraints)
        solve = find_nearest_density if problem.fatigue and not has_aim else solve_density
        corrected_row = solve(space, row)
        medians = CandidateEvaluation(
            calibrated, lattice_type, pd.concat([row, corrected_row]), with_intervals=False
        ).medians
        change = max(abs(medians[name][1] / medians[name][0] - 1) for name in surrogate.curves)
        row = corrected_row
        if change <= MAX_UNSOLVED_CHANGE or row[RESIDUAL].iloc[0] > 1:
            return RatedCandidate(row, rating, problem, correct_density)
    raise ConvergenceError(
        f"The density did not converge in {MAX_CORRECTIONS} corrections: the last one changed the "
        f"part's responses by {100 * change:.1f} % (tolerance {100 * MAX_UNSOLVED_CHANGE:g} %)."
    )
