"""`gyropt.design`: from a target to a few candidates, with their predictions and notes."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gyropt import geometry, models  # lazy: a name loads only if an annotation is evaluated
from gyropt.core import (
    CROSSHEAD,
    DENSITY,
    DOI,
    INTERVAL_SUFFIXES,
    LATTICE_MODULUS,
    MATERIAL,
    MODULUS,
    POWER,
    PRINTABILITY,
    PROBABILITY,
    PROCESS,
    REASON,
    SETTINGS,
    SOLVER_ERROR,
    SOLVER_METHOD,
    SPEED,
    STRAIN_METHOD,
    AlloyLike,
    InputError,
    OutOfReach,
    ProgressCallback,
    Result,
    Surface,
)
from gyropt.models import (
    PredictionContext,
    Predictor,
    calibrate_devices,
    collect_notes,
    compute_ranges,
    explain_new_lab,
    learn,
)
from gyropt.optimization.calibrated_responses import calibrate_surrogate
from gyropt.optimization.infeasibility import add_remedies
from gyropt.optimization.objective import RESIDUAL
from gyropt.optimization.problem import (
    NO_LIMITS,
    SHAPE_FIELDS,
    DesignProblem,
    Limits,
    list_lattice_types,
    make_progress_callback,
    resolve_surfaces,
)
from gyropt.optimization.responses import RESPONSES, RIG_STIFFNESS, add_derived_responses
from gyropt.optimization.search import (
    DEFAULT_GRID_POINTS,
    MAX_GRID_POINTS,
    find_feasible_rows,
    search_grid,
    search_lattice_types,
)
from gyropt.optimization.selection import estimate_build_times, select_candidates
from gyropt.optimization.sensitivity import (
    PowerSpeedMap,
    add_part_sensitivity,
    compute_geometry_sensitivity,
    compute_power_speed_map,
    compute_process_sensitivity,
)
from gyropt.optimization.target import Target
from gyropt.physics import CHECKS, MELT_CHECKS
from gyropt.tables import REFERENCE_KEY

if TYPE_CHECKING:
    from gyropt.optimization.part_design import RatedCandidate
    from gyropt.optimization.rating import CandidateRating

MAX_CANDIDATES = 100
_PAPER_RANK = "paper"
_PART_STEP_COUNT = 14  # expected searches and solves for each lattice type, for the progress bar
_DENSITY_WEIGHT = 3  # in the distance to a test: it affects the properties far more than the rest
_LOW_PROBABILITY = 0.5  # a first candidate below this gets a note on the cause


@dataclass(frozen=True, eq=False)
class Design(Result):
    """The result of `design`. The report and the saved files describe the selected candidate.

    Attributes
    ----------
    candidates
        One row for each candidate, the best first: settings, predictions and checks.
    target, problem, rank
        What was requested, the problem that it gave, and the ranking.
    notes
        Warnings and advice.
    rated_candidates
        For a part, each candidate with its simulation.
    selected_index
        The position of the selected candidate.
    """

    candidates: pd.DataFrame
    target: Target
    problem: DesignProblem
    rank: str
    notes: tuple[str, ...]
    rated_candidates: tuple[RatedCandidate, ...] = ()
    selected_index: int = 0

    @property
    def ratings(self) -> list[CandidateRating]:
        return [candidate.rating for candidate in self.rated_candidates]

    @property
    def predictor(self) -> Predictor:
        return self.problem.predictor

    @property
    def limits(self) -> Limits:
        return self.problem.limits

    @property
    def best(self) -> pd.Series:
        """The selected candidate, which is the first unless `choose` changed it."""
        return self.candidates.iloc[self.selected_index]

    @property
    def has_fixed_process(self) -> bool:
        """Whether power and speed are fixed: by the limits, or by being the only ones tested."""
        ranges = (
            compute_ranges(self.predictor.get_alloy_tests(self.best[MATERIAL])) | self.limits.ranges
        )
        return all(low == high for low, high in (ranges[POWER], ranges[SPEED]))

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """The effect of power and speed or, if those are fixed, of density and wall offset."""
        if self.has_fixed_process:
            table = compute_geometry_sensitivity(self.predictor, self.best)
        else:
            table = compute_process_sensitivity(self.predictor, self.best)
        if self.ratings:
            surrogate = self.ratings[self.selected_index].surrogate
            surrogate = calibrate_surrogate(self.problem, surrogate, self._selected_row)
            return add_part_sensitivity(table, surrogate)
        return table

    @cached_property
    def map(self) -> PowerSpeedMap:
        """Predictions over power and speed, at the selected candidate's other settings."""
        return compute_power_speed_map(self.predictor, self.best)

    @cached_property
    def fatigue_cases(self) -> list[dict[str, Any]]:
        """The selected candidate's fatigue load in each cycled case, and what governs it."""
        if not (fatigue := self.problem.fatigue):
            return []
        rating = self.ratings[self.selected_index]
        return fatigue.describe_cases(rating.surrogate, self._selected_row, rating.stresses)

    def choose(self, position: int, *, verify: bool = True) -> Design:
        """Return the design with the candidate at `position`, counted from 0, selected.

        If `verify`, a part that was only estimated is solved to convergence, which can correct
        that candidate's density.
        """
        if not 0 <= position < len(self.candidates):
            raise InputError(
                f"There is no such candidate: number {position + 1} is not between 1 and "
                f"{len(self.candidates)}.",
                field="candidate",
            )
        design, rated = replace(self, selected_index=position), list(self.rated_candidates)
        if not (verify and rated) or rated[position].rating.responses:
            return design
        rated[position] = rated[position].verify()
        candidates = _describe_parts(self.problem, rated)
        return replace(design, candidates=candidates, rated_candidates=tuple(rated))

    def find_nearest_published(self, count: int = 5) -> pd.DataFrame:
        """Return the `count` tests with a DOI whose log settings are nearest to the candidate's."""
        tests = self.predictor.get_lattice_tests(self.predictor.get_lattice_type(self.best))
        tests = tests[tests.reindex(columns=[DOI])[DOI].astype(str).str.startswith("10.")]
        weights = [_DENSITY_WEIGHT if name == DENSITY else 1 for name in SETTINGS]
        offsets = np.log(tests[SETTINGS] / self.best[SETTINGS].astype(float)).fillna(1) * weights
        return tests.loc[(offsets**2).sum(axis=1).astype(float).nsmallest(count).index]

    def get_contents(self) -> dict[str, Any]:
        part = self.problem.part
        frame_kn_mm = part and part.get_frame_stiffness_kn_mm(self.ratings[0].lattice)
        contact, calibration = part and part.contact, self.problem.calibration
        return {
            "candidates": self.candidates,
            "chosen": self.selected_index + 1,
            "sensitivity": self.sensitivity,
            "target": asdict(self.target),
            "limits": asdict(self.limits),
            "rank": self.rank,
            "frame_stiffness_kn_mm": frame_kn_mm,
            "platens": contact and contact.platens,
            "contact_area_mm2": contact and contact.areas_mm2,
            "fatigue": self.fatigue_cases or None,
            "load_cases": part and self._describe_load_cases(),
            "device_calibration": calibration and calibration.get_contents(),
            REFERENCE_KEY: part and self._build_part_reference(),
            "notes": self.notes,
            **self.predictor.get_provenance(),
        }

    @property
    def _selected_row(self) -> pd.DataFrame:
        return self.candidates.iloc[[self.selected_index]]

    def _build_part_reference(self) -> dict[str, Any]:
        from gyropt.optimization.part_reference import build_part_reference

        rating = self.ratings[self.selected_index]
        return build_part_reference(self.problem, self._selected_row, rating)

    def _describe_load_cases(self) -> list[dict[str, Any]]:
        """Return the selected candidate's converged solve of each case, at its median lattice."""
        return [
            {
                "load": case.name,
                **response.results,
                "method": response.method,
                "discretization_error_pct": 100 * response.discretization_error,
                "homogenization_error_pct": 100 * response.homogenization_error,
            }
            for case, response in self.ratings[self.selected_index].responses.items()
        ]


def design(
    architecture: str | None,
    target: Target,
    limits: Limits = NO_LIMITS,
    *,
    using: Predictor | None = None,
    surface: Surface | str = "gyroid",
    material: AlloyLike | None = None,
    condition: str | None = None,
    strain_method: str | None = None,
    build: str | None = None,
    shape: geometry.Shape | None = None,
    field: geometry.FieldSource | None = None,
    platens: str | None = None,
    load_angle_deg: float | None = None,
    rig_stiffness_n_mm: float | None = None,
    fatigue_using: models.FatiguePredictor | None = None,
    finish: str | None = None,
    device: str | None = None,
    top: int = 5,
    rank: str = "probability",
    grid_points: int | None = None,
    progress: ProgressCallback | None = None,
) -> Design:
    """Find printable settings that meet a target.

    Parameters
    ----------
    architecture
        "sheet" or "network", or None to search both.
    target
        What the lattice or the part must achieve.
    limits
        Bounds on the settings. A setting without one stays in its tested range.
    using
        The result of `learn`. The default is fitted to the published tests, for a new lab.
    surface
        A surface or its name, or "any" to compare all built-in ones.
    material, condition, strain_method, build
        The alloy, heat treatment, strain measurement and build plate to predict for. The first
        three default to those of the lab's tests.
    shape
        A part. Each candidate is then simulated as that whole part.
    field
        A grading of the part's core, which each candidate scales to its own mean density.
    platens
        "rigid" (the default) or "embedded": how the platens contact the part.
    load_angle_deg
        The angle of the force in shear, from −z towards +x. The default is 45.
    rig_stiffness_n_mm
        The stiffness of the test rig. It adds the stiffness that a test of the part would read, and
        replaces the fixture that the lab's device tests give in compression.
    fatigue_using
        For a fatigue load: the result of `learn_fatigue`. The default has no tests of the lab's.
    finish, device
        For a fatigue load: the frame's surface, by default as built, and this part's name among
        the lab's fatigue tests of several devices.
    top
        The maximum number of candidates, from 1 to 100.
    rank
        "probability", or "paper" for the paper's grid search on the test modulus.
    grid_points
        The maximum size of the paper's grid. The default is 500,000.
    progress
        Called with (completed steps, expected steps). It may raise to cancel the search.

    Returns
    -------
    Design
        The candidates, the best first.

    Raises
    ------
    OutOfReach
        If no settings meet the target. Its `remedies` are changes that do.
    InputError
        If an argument is invalid, or the target needs a part or a model that is not given.
    """
    _validate_search_options(top, rank, grid_points)
    context = PredictionContext.parse(material, condition, strain_method, build)
    predictor = (using or learn(material=material)).with_context(context, resolve_surfaces(surface))
    part_options = field, platens, load_angle_deg, target.loads or None
    _validate_part_options(shape, part_options, rig_stiffness_n_mm)
    type_count = len(list_lattice_types(architecture, surface, predictor.alloy))
    step_count = _PART_STEP_COUNT * len(target.list_load_cases()) if shape else 1
    on_step = make_progress_callback(progress, type_count * step_count)
    if (fatigue_using or finish or device) and not target.has_fatigue:
        raise InputError(
            "Fatigue tests, a finish and a device belong to a fatigue load, and none is given.",
            field=("finish", "device", "fatigue_load_kn"),
        )
    part, calibration, fatigue = None, None, None
    if shape:
        from gyropt.optimization import part_design  # the solver is slow to import
        from gyropt.simulation import build_load_cases

        cases = build_load_cases(shape, target.list_load_cases(), platens, load_angle_deg)
        calibration = calibrate_devices(predictor)
        if target.has_fatigue:
            from gyropt.optimization.part_fatigue import PartFatigue

            fatigue = PartFatigue.from_target(
                target, limits.ranges, cases, predictor, fatigue_using, finish, device
            )
        part = part_design.build_part_rating(
            predictor,
            limits,
            shape,
            cases,
            field,
            on_step,
            calibration,
            fatigue.cases if fatigue else (),
        )
    parameters = {} if rig_stiffness_n_mm is None else {RIG_STIFFNESS: rig_stiffness_n_mm}
    problem = DesignProblem(
        predictor,
        architecture,
        surface,
        limits,
        target.constraints,
        part,
        parameters,
        on_step,
        calibration,
        fatigue,
    )
    candidates, rated = find_candidates(problem, top, rank, grid_points or DEFAULT_GRID_POINTS)
    notes = [*collect_notes(predictor, candidates), *_build_notes(problem, candidates, top)]
    if shape:
        notes += part_design.build_part_notes(problem, candidates, rated[0].rating)
    return Design(candidates, target, problem, rank, tuple(notes), rated)


def find_candidates(
    problem: DesignProblem,
    count: int,
    rank: str = PROBABILITY,
    grid_points: int = DEFAULT_GRID_POINTS,
) -> tuple[pd.DataFrame, tuple[RatedCandidate, ...]]:
    """Solve a design problem. `rank` and `grid_points` are those of `design`.

    Returns
    -------
    candidates
        Up to `count` rows, the best first, with the interval of each response.
    rated_candidates
        Each candidate with its simulation, if the problem has a part.

    Raises
    ------
    OutOfReach
        If the problem is infeasible.
    InputError
        If the alloy has no tests and its process is not fixed.
    """
    predictor = problem.predictor
    if predictor.get_alloy_tests(predictor.material).empty and not problem.limits.is_fixed(PROCESS):
        raise InputError(
            f"No test is of {predictor.material}, and one alloy's process does not suit another.",
            "Fix the laser power, scan speed, hatch spacing and layer thickness at one value each.",
            PROCESS,
        )
    search = partial(_search_by_probability, count=count)
    if rank == _PAPER_RANK:
        search = partial(_search_by_paper_method, count=count, grid_points=grid_points)
    if not problem.part:
        rows = search(problem)
        candidates = _add_derived_columns(problem, _predict_rows(problem, rows))
        return candidates.join(rows[[PROBABILITY, REASON]]), ()
    from gyropt.optimization import part_design

    rated = part_design.find_rated_candidates(problem, search, correct_density=rank != _PAPER_RANK)
    return _describe_parts(problem, rated), tuple(rated)


def _predict_rows(problem: DesignProblem, rows: pd.DataFrame) -> pd.DataFrame:
    candidates = problem.predictor.predict_table(rows, problem.limits.min_wall_mm)
    return candidates.join(estimate_build_times(candidates, problem))


def _describe_parts(problem: DesignProblem, rated: list[RatedCandidate]) -> pd.DataFrame:
    """Return the table of candidates, with the responses and the checks of their parts."""
    from gyropt.optimization import part_design

    rows = pd.concat([candidate.row for candidate in rated], ignore_index=True)
    ratings = [candidate.rating for candidate in rated]
    candidates = part_design.add_part_columns(problem, _predict_rows(problem, rows), ratings)
    candidates = _add_derived_columns(problem, candidates)
    candidates[SOLVER_METHOD] = [rating.method for rating in ratings]
    candidates[SOLVER_ERROR] = [100 * rating.surrogate.error for rating in ratings]
    return candidates.join(rows[[PROBABILITY, REASON]])


def _search_by_probability(problem: DesignProblem, count: int) -> pd.DataFrame:
    try:
        return select_candidates(search_lattice_types(problem, find_feasible_rows), problem, count)
    except OutOfReach as error:
        raise add_remedies(error, problem) from None


def _search_by_paper_method(problem: DesignProblem, count: int, grid_points: int) -> pd.DataFrame:
    rows = search_grid(problem, count, grid_points)
    reasons = [f"test modulus off by {100 * residual:.2g} %" for residual in rows[RESIDUAL]]
    return rows.assign(**{REASON: reasons})


def _add_derived_columns(problem: DesignProblem, candidates: pd.DataFrame) -> pd.DataFrame:
    """Return `candidates` with the median and the interval ends of each derived response."""
    columns = {}
    for suffix in INTERVAL_SUFFIXES:
        sources = {
            name: candidates[name + suffix] for name in RESPONSES if name + suffix in candidates
        }
        for name, values in add_derived_responses(sources, problem.parameters).items():
            if name not in sources:
                columns[name + suffix] = values
    names = (name + suffix for name in RESPONSES for suffix in INTERVAL_SUFFIXES)
    return candidates.assign(**{name: columns[name] for name in names if name in columns})


def _validate_search_options(top: int, rank: str, grid_points: int | None) -> None:
    if not (isinstance(top, Integral) and 1 <= top <= MAX_CANDIDATES):
        raise InputError(f"Ask for 1 to {MAX_CANDIDATES} candidates, not {top}.", field="top")
    if rank not in (PROBABILITY, _PAPER_RANK):
        raise InputError(f"The ranking is probability or paper, not {rank!r}.", field="rank")
    if grid_points is not None and rank != _PAPER_RANK:
        raise InputError(
            f"Only the paper's ranking has a grid, and the ranking is {rank!r}.",
            field=("grid_points", "rank"),
        )
    if grid_points is not None and not 1 <= grid_points <= MAX_GRID_POINTS:
        raise InputError(
            f"A grid has 1 to {MAX_GRID_POINTS:,} points, not {grid_points:,}.", field="grid_points"
        )


def _validate_part_options(
    shape: geometry.Shape | None,
    part_options: tuple[object, ...],
    rig_stiffness_n_mm: float | None,
) -> None:
    if shape is None and any(option is not None for option in (*part_options, rig_stiffness_n_mm)):
        raise InputError(
            "A field, platens, a load case and a rig's stiffness need a part, and none is given.",
            "Give its shape.",
            SHAPE_FIELDS,
        )
    if rig_stiffness_n_mm is not None and not 0 < rig_stiffness_n_mm < np.inf:
        raise InputError(
            f"{RIG_STIFFNESS} must be positive, got {rig_stiffness_n_mm:g}.", field=RIG_STIFFNESS
        )


def _build_notes(problem: DesignProblem, candidates: pd.DataFrame, top: int) -> list[str]:
    """Return notes on the first candidate's probability and failed checks, and on a short list."""
    probability, notes = candidates[PROBABILITY].iloc[0], []
    is_uncertain = any(constraint.response.predicted_property for constraint in problem.constraints)
    if np.isnan(probability) and is_uncertain:
        model_name = problem.predictor.model_name
        notes.append(f"{model_name} has no intervals, so only its medians meet the target.")
    elif probability < _LOW_PROBABILITY and (cause := _explain_uncertainty(problem)):
        chance = f"only {100 * probability:.0f} %" if probability >= 0.01 else "under 1 %"
        notes.append(f"The first candidate's chance is {chance}, because {cause}")
    waived_checks = [
        name
        for name, check in CHECKS.items()
        if name in candidates[PRINTABILITY].iloc[0] and problem.limits.is_fixed(check.settings)
    ]
    if waived_checks:
        notes.append(
            f"The settings that you fixed fail the screen for {' and '.join(waived_checks)}. They "
            "are used as given."
        )
        if MELT_CHECKS.keys() & waived_checks:
            notes[-1] += " The melt-pool screen is rough, and sound tests of your own overrule it."
    if len(candidates) < top:
        notes.append(
            f"The limits and the tested ranges leave only {len(candidates)} of the {top} "
            "candidates asked for."
        )
    return notes


def _explain_uncertainty(problem: DesignProblem) -> str:
    """Return a clause on which test would narrow the intervals most, or "" if none stands out."""
    predictor, lab_tests = problem.predictor, problem.predictor.lab_tests
    if not predictor.model.can_predict(LATTICE_MODULUS) or explain_new_lab(predictor):
        return ""
    if lab_tests.empty and problem.calibration:
        return ""
    if lab_tests.empty:
        cause = "your lab is unknown"
        if predictor.lab:
            cause = f"none of your tests is of {predictor.material}"
        return (
            f"{cause}, and labs differ more than laser settings do. Two or three tests of your "
            "own would fix most of that; `gyropt plan` chooses them."
        )
    properties = {constraint.response.predicted_property for constraint in problem.constraints}
    if LATTICE_MODULUS not in properties:
        return ""
    methods = lab_tests[lab_tests[MODULUS].notna()].reindex(columns=[STRAIN_METHOD])[STRAIN_METHOD]
    if methods.empty:
        return "none of your tests has a modulus. Measure one, with an extensometer if you can."
    if set(methods.dropna()) <= {CROSSHEAD}:
        return (
            "your moduli are by crosshead, which reads the rig as well as the lattice. One test "
            "with an extensometer would tell them apart."
        )
    return ""
