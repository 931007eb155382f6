"""The objective: predicted responses of rows of settings, measured against the constraints."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from gyropt.core import CELL, DENSITY, PRINTED_DENSITY, PROPERTIES
from gyropt.models import LogNormal
from gyropt.optimization.calibrated_responses import predict_calibrated_responses
from gyropt.optimization.problem import DesignProblem
from gyropt.optimization.responses import (
    IdealResponse,
    PredictedResponse,
    add_derived_responses,
    get_responses,
)
from gyropt.optimization.target import Constraint
from gyropt.unit_cell import LatticeType

RESIDUAL = "residual"
"""Column of scored rows: the largest fraction of any tolerance used. At most 1 is feasible."""
MARGIN = "margin"
"""Column of scored rows: the soft minimum of the printability margins."""
ON_TARGET_RESIDUAL = 0.3  # a row within this is on target, and not merely within the tolerance

_LOG_NORMAL_FIT_LEVELS = 0.05, 0.95  # the quantiles that a split log-normal is fitted through


class CandidateEvaluation:
    """The responses of `rows`, which are all of `lattice_type`. Arrays have shape (rows,).

    Without `with_intervals`, the prediction has intervals only if a constraint needs a quantile.
    """

    def __init__(
        self,
        problem: DesignProblem,
        lattice_type: LatticeType,
        rows: pd.DataFrame,
        *,
        with_intervals: bool = True,
    ) -> None:
        self.problem, self.lattice_type, self._rows = problem, lattice_type, rows
        with_intervals |= not all(constraint.is_two_sided for constraint in problem.constraints)
        self.prediction = problem.predictor.predict(rows, with_intervals=with_intervals)
        self.drawn_density_pct = rows[DENSITY].to_numpy(float)
        self.cell_mm = rows[CELL].to_numpy(float)

    @cached_property
    def medians(self) -> dict[str, np.ndarray]:
        """The median of each response and of each other output of the model, by name."""
        values = self._get_lattice_responses(self.prediction.median)
        if part := self.problem.part:
            values |= part.get_surrogate(self.lattice_type).compute_medians(values)
            values |= {name: response.median for name, response in self._calibrated.items()}
            values |= self._compute_fatigue_quantiles(0.5)
        return add_derived_responses(values, self.problem.parameters)

    @property
    def screened_density_pct(self) -> np.ndarray:
        """The density that the wall and pore limits apply to: as printed, if that is known."""
        is_printed = self.problem.predictor.has_printed_density
        return self.medians[PRINTED_DENSITY] if is_printed else self.drawn_density_pct

    @cached_property
    def constrained_values(self) -> dict[Constraint, np.ndarray]:
        """The median or the quantile that each constraint applies to."""
        return {
            constraint: (
                self.medians
                if constraint.is_two_sided
                else self.compute_quantiles(constraint.quantile_level)
            )[constraint.response.name]
            for constraint in self.problem.constraints
        }

    def compute_quantiles(self, probability: float) -> dict[str, np.ndarray]:
        """Return each response's quantile by name, or its median if the model has no intervals."""
        quantiles = self.prediction.compute_quantile(probability)
        values = self._get_lattice_responses(
            np.where(np.isnan(quantiles), self.prediction.median, quantiles)
        )
        if part := self.problem.part:
            surrogate = part.get_surrogate(self.lattice_type)
            values |= surrogate.compute_quantiles(self.medians, values, probability)
            values |= {
                name: response.compute_quantile(probability)
                for name, response in self._calibrated.items()
            }
            values |= self._compute_fatigue_quantiles(probability)
        return add_derived_responses(values, self.problem.parameters)

    def compute_excess(self) -> np.ndarray:
        """Return a value that is positive where the density is higher than the optimum."""
        offsets, lower_slacks, upper_violations = [], [], []
        for constraint, values in self.constrained_values.items():
            if constraint.is_two_sided:
                offsets.append(constraint.compute_offset(values))
            elif constraint.low:
                lower_slacks.append(values - constraint.low)
            else:
                upper_violations.append(values - constraint.high)
        if offsets:  # the minimax density makes the extreme offsets equal and opposite
            lower_slacks.append(np.max(offsets, axis=0) + np.min(offsets, axis=0))
        min_slack = [np.min(lower_slacks, axis=0)] if lower_slacks else []
        return np.max(min_slack + upper_violations, axis=0)

    def compute_residual(self) -> np.ndarray:
        """Return the `RESIDUAL`. It is infinite where the model cannot predict every property."""
        residuals = [
            constraint.compute_residual(values)
            for constraint, values in self.constrained_values.items()
        ]
        is_valid = np.isfinite([self.medians[name] for name in PROPERTIES]).all(axis=0)
        return np.where(is_valid, np.max(residuals, axis=0), np.inf)

    def compute_probability(self) -> np.ndarray:
        """Return the probability that one print meets every constraint; NaN if none is uncertain.

        The model's own outputs are taken jointly, and other responses as independent.
        """
        joint_bounds: dict[str, tuple[float, float]] = {}
        probability, has_independent_term = np.ones(len(self.cell_mm)), False
        for constraint in self.problem.constraints:
            response, low, high = constraint.response, constraint.low, constraint.high
            if isinstance(response, PredictedResponse):
                previous_low, previous_high = joint_bounds.get(response.name, (0, np.inf))
                joint_bounds[response.name] = max(low, previous_low), min(high, previous_high)
            elif response.predicted_property:
                probability *= self._compute_marginal_probability(constraint)
                has_independent_term = True
            else:
                values = self.medians[response.name]
                probability *= (low <= values) & (values <= high)
        if has_independent_term and not joint_bounds:
            return probability
        return probability * self.prediction.compute_probability(joint_bounds)

    @cached_property
    def _calibrated(self) -> dict[str, LogNormal]:
        """The responses of the part that device tests inform, by name."""
        assert self.problem.part
        surrogate = self.problem.part.get_surrogate(self.lattice_type)
        medians_mpa = self.prediction.to_columns(self.prediction.median)
        return predict_calibrated_responses(self.problem, surrogate, medians_mpa, self._rows)

    @cached_property
    def _compute_fatigue_quantiles(self) -> Callable[[float], dict[str, np.ndarray]]:
        if not ((fatigue := self.problem.fatigue) and (part := self.problem.part)):
            return lambda probability: {}
        return fatigue.predict_quantiles(part.get_surrogate(self.lattice_type), self._rows)

    def _compute_marginal_probability(self, constraint: Constraint) -> np.ndarray:
        """Return the probability of one constraint, with its response as a split log-normal."""
        name = constraint.response.name
        median = self.medians[name]
        lower_scale, upper_scale = (
            np.log(self.compute_quantiles(level)[name] / median) / ndtri(level)
            for level in _LOG_NORMAL_FIT_LEVELS
        )
        with np.errstate(divide="ignore"):
            log_bounds = np.log(np.array([[constraint.low], [constraint.high]]) / median)
        low_cdf, high_cdf = ndtr(log_bounds / np.where(log_bounds < 0, lower_scale, upper_scale))
        return high_cdf - low_cdf

    def _get_lattice_responses(self, predicted: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns of `predicted`, (rows, outputs), and the ideal responses, by name."""
        return self.prediction.to_columns(predicted) | {
            response.name: response.compute(self.lattice_type, self.drawn_density_pct)
            for response in get_responses(IdealResponse)
        }
