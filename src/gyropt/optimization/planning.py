"""`gyropt.plan`: design of experiments for the next build plate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    CROSSHEAD,
    DENSITY,
    LATTICE_MODULUS,
    LAYER,
    MODULUS,
    PROPERTIES,
    SPECIMEN,
    STRAIN_METHOD,
    YIELD,
    AlloyLike,
    InputError,
    OutOfReach,
    ProgressCallback,
    Result,
    Surface,
    compute_energy_density_j_mm3,
)
from gyropt.models import (
    MEASURED,
    READINGS,
    LabAware,
    PredictionContext,
    Predictor,
    collect_notes,
    learn,
    single_blas_thread,
)
from gyropt.optimization.infeasibility import add_remedies
from gyropt.optimization.problem import (
    NO_LIMITS,
    DesignProblem,
    Limits,
    make_progress_callback,
    resolve_surfaces,
)
from gyropt.optimization.search import find_feasible_rows, search_lattice_types
from gyropt.optimization.search_space import SearchSpace
from gyropt.optimization.selection import DiversityMetric, rank_rows, select_diverse_rows
from gyropt.optimization.target import Target

MAX_SPECIMENS = 100
STRATEGIES = "learn", "target", "energy-gaps"
_POOL_SIZE = 800
_TARGET_ROW_COUNT = 5  # the best candidates, at which the "target" strategy narrows the intervals
_EXPECTED_STEP_COUNT = 4  # two architectures, before and after the layer thickness is chosen
_RIG_DENSITY_COUNT = 40  # densities at the first candidate's other settings, to identify the rig
_REPLICATE_FRACTION = 1 / 10  # of each setting's range: closer rows are equivalent to replicates


@dataclass(frozen=True, eq=False)
class Plan(Result):
    """The result of `plan`.

    Attributes
    ----------
    candidates
        One row for each named specimen, the most informative first.
    strategy
        The rule that selected them.
    predictor
        The model that they were selected for.
    notes
        Warnings, and advice on what to measure.
    """

    candidates: pd.DataFrame
    strategy: str
    predictor: Predictor
    notes: tuple[str, ...]

    def get_contents(self) -> dict[str, Any]:
        return {
            "candidates": self.candidates,
            "strategy": self.strategy,
            "notes": self.notes,
            **self.predictor.get_provenance(),
        }


def plan(
    architecture: str | None,
    count: int = 4,
    limits: Limits = NO_LIMITS,
    *,
    replicates: int = 1,
    target: Target | None = None,
    strategy: str | None = None,
    using: Predictor | None = None,
    surface: Surface | str = "gyroid",
    material: AlloyLike | None = None,
    condition: str | None = None,
    strain_method: str | None = None,
    build: str | None = None,
    progress: ProgressCallback | None = None,
) -> Plan:
    """Select printable specimens to build and test next, on one plate with one layer thickness.

    Parameters
    ----------
    architecture
        "sheet" or "network", or None for both.
    count
        The number of settings.
    limits
        Bounds on the settings. A setting without one stays in its tested range.
    replicates
        The number of specimens of each setting. A plate holds at most 100 in all.
    target
        The target of the "target" strategy.
    strategy
        "learn" narrows the lab's intervals most over all that `limits` allow, "target" narrows them
        at the best candidates for `target`, and "energy-gaps" is the paper's method. The default is
        "target" if there is one, and else "learn".
    using
        The result of `learn`. The default is fitted to the published tests, for a new lab.
    surface
        A surface or its name, or "any" for all built-in ones.
    material, condition, strain_method
        The alloy, heat treatment and strain measurement. They default to those of the lab's tests.
    build
        The plate's name. The default continues the series B01, B02, ...
    progress
        Called with (completed steps, expected steps). It may raise to cancel the search.

    Returns
    -------
    Plan
        The specimens, the most informative first.

    Raises
    ------
    OutOfReach
        If no printable settings meet the limits and the target.
    InputError
        If an argument is invalid, or the model is not the lab-aware one.
    """
    strategy = strategy or ("target" if target else "learn")
    _validate_options(count, replicates, strategy, target)
    context = PredictionContext.parse(material, condition, strain_method)
    predictor = (using or learn(material=material)).with_context(context, resolve_surfaces(surface))
    if not isinstance(model := predictor.model, LabAware):
        raise InputError(
            "Only the lab-aware model can tell what a test would teach, and the model is "
            f"{predictor.model_name}.",
            field="model",
        )
    constraints = target.constraints if target else ()
    on_step = make_progress_callback(progress, _EXPECTED_STEP_COUNT)
    problem = DesignProblem(predictor, architecture, surface, limits, constraints, on_step=on_step)
    try:
        problem, pool = _fix_layer_thickness(problem, count)
    except OutOfReach as error:
        if target:
            raise add_remedies(error, problem) from None
        raise OutOfReach(error.problem, error.fix or "Widen the limits.") from None

    if strategy == "energy-gaps":
        indices = select_energy_gaps(pool, predictor.get_alloy_tests(predictor.material), count)
    else:
        pool, indices = _select_for_problem(problem, model, pool, count, replicates)
    specimens = predictor.predict_table(
        pool.iloc[np.repeat(indices, replicates)], limits.min_wall_mm
    )
    notes = [*collect_notes(predictor, specimens), *_build_measurement_notes(predictor)]
    if len(set(indices)) < count:
        notes.append(
            "Few different builds are possible, so some settings are repeated. A setting keeps to "
            "its tested range unless a bound widens it."
        )
    specimens.insert(0, SPECIMEN, _generate_names("S", predictor.specimen_names, len(specimens)))
    specimens[BUILD] = build or _generate_names("B", predictor.tests[BUILD].dropna(), 1)[0]
    return Plan(specimens, strategy, predictor, tuple(notes))


@single_blas_thread
def select_i_optimal_rows(
    model: LabAware,
    pool: pd.DataFrame,
    query_rows: pd.DataFrame,
    count: int,
    *,
    outputs: Sequence[str] = tuple(PROPERTIES),
    replicates: int = 1,
    initial_indices: Sequence[int] = (),
) -> list[int]:
    """Return the indices in `pool` of a greedy I-optimal design of `count` rows.

    Each row most reduces the mean posterior variance of the model's `outputs` at `query_rows`. The
    posterior covariance does not depend on a test's result, so each choice is conditioned on the
    earlier ones, which start with `initial_indices`.
    """
    measured = [MEASURED.index(name) for name in PROPERTIES]
    property_count = len(measured)
    jacobian, posterior, specimen_sd = model.linearize(pool)
    query_jacobian = model.linearize(query_rows)[0][:, [READINGS.index(name) for name in outputs]]
    query_jacobian = query_jacobian.reshape(-1, jacobian.shape[-1])
    # All rows share one plate, whose effect on each property is appended to the unknown weights.
    plate_jacobian = np.broadcast_to(
        np.eye(property_count), (len(pool), property_count, property_count)
    )
    jacobian = np.concatenate([jacobian[:, measured], plate_jacobian], axis=2)
    moment_matrix = np.pad(query_jacobian.T @ query_jacobian, (0, property_count))
    covariance = np.pad(posterior.covariance, (0, property_count))
    plate_covariance = posterior.build_covariance[np.ix_(measured, measured)]
    covariance[-property_count:, -property_count:] = plate_covariance
    noise_covariance = np.diag(specimen_sd[measured] ** 2) / replicates
    indices: list[int] = []
    metric, use_counts = DiversityMetric(pool, _REPLICATE_FRACTION), np.zeros(len(pool), int)
    for step in range(count):
        cross_covariance = jacobian @ covariance  # (pool, properties, weights)
        test_covariance = cross_covariance @ jacobian.mT + noise_covariance
        if step < len(initial_indices):
            index = initial_indices[step]
        else:
            variance_reduction = np.linalg.solve(
                test_covariance, cross_covariance @ moment_matrix @ cross_covariance.mT
            ).trace(axis1=1, axis2=2)
            index = _select_best_unused(variance_reduction, use_counts)
        gain = np.linalg.solve(test_covariance[index], cross_covariance[index])
        covariance = covariance - cross_covariance[index].T @ gain
        indices.append(index)
        use_counts += metric.count_similar([index])
    return indices


def select_energy_gaps(pool: pd.DataFrame, tests: pd.DataFrame, count: int) -> list[int]:
    """Return `count` indices in `pool` by the paper's rule, a maximin design in energy density.

    Each row's log energy density is the farthest from those of `tests` and of the earlier rows that
    have its architecture.
    """
    log_energies = np.log(compute_energy_density_j_mm3(pool).to_numpy())
    architectures, distances = pool[ARCHITECTURE], np.full(len(pool), np.inf)

    def update_distances(architecture: str, log_energy: float) -> None:
        mask = (architectures == architecture).to_numpy()
        distances[mask] = np.fmin(distances, np.abs(log_energies - log_energy))[mask]

    tested_log_energies = np.log(compute_energy_density_j_mm3(tests))
    for architecture, log_energy in set(zip(tests[ARCHITECTURE], tested_log_energies, strict=True)):
        update_distances(architecture, log_energy)
    indices: list[int] = []
    metric, use_counts = DiversityMetric(pool, _REPLICATE_FRACTION), np.zeros(len(pool), int)
    for _ in range(count):
        indices.append(index := _select_best_unused(distances, use_counts))
        use_counts += metric.count_similar([index])
        update_distances(architectures.iloc[index], log_energies[index])
    return indices


def _select_best_unused(merits: np.ndarray, use_counts: np.ndarray) -> int:
    """Return the index of the highest merit among the rows with the fewest similar selections."""
    return int(np.where(use_counts == use_counts.min(), merits, -np.inf).argmax())


def _select_for_problem(
    problem: DesignProblem, model: LabAware, pool: pd.DataFrame, count: int, replicates: int
) -> tuple[pd.DataFrame, list[int]]:
    """Return the pool, which may gain rows, and the indices of its most informative rows."""
    predictor, response_names = problem.predictor, problem.response_names
    query_rows, initial_indices = pool[:_TARGET_ROW_COUNT] if problem.constraints else pool, []
    # A crosshead reads the rig in series with the lattice. A light lattice shows little of the rig
    # and a dense one much, so tests at other densities separate the two.
    if LATTICE_MODULUS in response_names and predictor.context_values[STRAIN_METHOD] == CROSSHEAD:
        pool, initial_indices = pd.concat([pool, _vary_density(problem, pool[:1])]), [0]
    return pool, select_i_optimal_rows(
        model,
        predictor.to_model_inputs(pool),
        predictor.to_model_inputs(query_rows),
        count,
        outputs=[MODULUS if MODULUS in response_names else LATTICE_MODULUS, YIELD],
        replicates=replicates,
        initial_indices=initial_indices,
    )


def _validate_options(count: int, replicates: int, strategy: str, target: Target | None) -> None:
    if min(count, replicates) < 1 or count * replicates > MAX_SPECIMENS:
        raise InputError(
            f"A plate holds 1 to {MAX_SPECIMENS} specimens, not {count} × {replicates}.",
            field=("count", "replicates"),
        )
    if strategy not in STRATEGIES:
        raise InputError(
            f"The strategy is one of {', '.join(STRATEGIES)}, not {strategy!r}.", field="strategy"
        )
    if (strategy == "target") != (target is not None):
        raise InputError(
            "The target strategy needs a target, and no other strategy takes one. The strategy is "
            f"{strategy!r}, with {'a' if target else 'no'} target.",
            field="strategy",
        )


def _fix_layer_thickness(problem: DesignProblem, count: int) -> tuple[DesignProblem, pd.DataFrame]:
    """Return the problem with one layer thickness, and its pool of rows to select from.

    The thickness is the possible one that the lab has used most often, or else that any lab has.
    """
    pool, predictor = _build_pool(problem, count), problem.predictor
    lab_mm, tested_mm, possible_mm = (
        rows[LAYER].value_counts().index for rows in (predictor.lab_tests, predictor.tests, pool)
    )
    layer_mm = next(value for value in (*lab_mm, *tested_mm, *possible_mm) if value in possible_mm)
    problem = problem.with_changes({LAYER: layer_mm})
    return problem, pool if len(possible_mm) == 1 else _build_pool(problem, count)


def _build_pool(problem: DesignProblem, count: int) -> pd.DataFrame:
    """Return diverse feasible rows, the best first, or random printable ones without a target."""
    if not problem.constraints:
        return search_lattice_types(problem, _sample_printable_rows, count)
    ranked = rank_rows(search_lattice_types(problem, find_feasible_rows), problem)
    return select_diverse_rows(ranked, count + _TARGET_ROW_COUNT)


def _sample_printable_rows(space: SearchSpace) -> pd.DataFrame:
    rng = np.random.default_rng(space.predictor.model.seed)
    rows = space.sample_rows(_POOL_SIZE, rng)
    rows = rows.iloc[np.arange(_POOL_SIZE) % len(rows)]
    rows = rows.assign(**{DENSITY: rng.choice(space.values[DENSITY], len(rows))})
    return _select_valid_geometry(space, rows.drop_duplicates())


def _vary_density(problem: DesignProblem, row: pd.DataFrame) -> pd.DataFrame:
    """Return `row` at the other densities that meet the wall and pore limits."""
    space = SearchSpace(problem, problem.predictor.get_lattice_type(row.iloc[0]), extrapolate=True)
    rows = pd.concat([row, space.expand_densities(row, _RIG_DENSITY_COUNT)])
    return _select_valid_geometry(space, rows)[1:]  # `row` is valid, so this cannot raise


def _select_valid_geometry(space: SearchSpace, rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[space.check_geometry(space.evaluate_rows(rows, with_intervals=False)).is_satisfied]
    if rows.empty:
        raise OutOfReach("Too few lattices meet the wall and pore limits.")
    return rows


def _build_measurement_notes(predictor: Predictor) -> list[str]:
    notes = [
        "Weigh and measure each coupon before its test: that shows how thick your walls print. "
        "Record any heat treatment as its condition."
    ]
    if predictor.context_values[STRAIN_METHOD] == CROSSHEAD:
        notes.append(
            "If you can, read the strain of one coupon or more with an extensometer or DIC. The "
            "crosshead reads the rig too, which only tests at different densities tell apart."
        )
    return notes


def _generate_names(prefix: str, existing_names: Iterable[str], count: int) -> list[str]:
    """Return `count` names such as S01 and S02, continuing from the highest existing one."""
    numbers = re.findall(rf"(?im)^{prefix}(\d+)$", "\n".join(existing_names))
    last_number = max(map(int, numbers), default=0)
    return [f"{prefix}{last_number + offset:02}" for offset in range(1, count + 1)]
