"""A part's responses as its lab's device tests correct them, and what those tests would read.

The solves themselves ignore device tests. Otherwise a tested design would not be predicted to read
as it did, since a solve is not linear in its materials.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from gyropt.core import COMPRESSION, LATTICE_MODULUS, MODE_COLUMNS, YIELD
from gyropt.models import LogNormal
from gyropt.optimization.problem import DesignProblem
from gyropt.optimization.responses import RESPONSES, RIG_STIFFNESS
from gyropt.optimization.surrogate import Correction, Surrogate

LATTICE_PROPERTIES = LATTICE_MODULUS, YIELD


def predict_calibrated_responses(
    problem: DesignProblem,
    surrogate: Surrogate,
    medians_mpa: Mapping[str, np.ndarray],
    rows: pd.DataFrame | None,
) -> dict[str, LogNormal]:
    """Return, by name, each response that device tests inform, and each test's stiffness.

    `medians_mpa` are the coupon model's for `rows`, shape (rows,). None stands for an empty core.
    """
    if not ((calibration := problem.calibration) and (part := problem.part)):
        return {}
    jacobians = {} if rows is None else calibration.linearize(rows)
    responses = {}
    for name, curve in surrogate.curves.items():
        if (lattice_property := curve.lattice_property) not in calibration.fits:
            continue
        case = next(case for case in part.cases if case.mode == RESPONSES[name].load_mode)
        lattice_mpa = medians_mpa[lattice_property]
        increasing = replace(curve, is_reciprocal=False)
        if not (simulated := increasing.evaluate(lattice_mpa)).all():
            continue  # a frame with no load path
        elasticity, jacobian = (
            curve.compute_elasticity(lattice_mpa),
            jacobians.get(lattice_property),
        )
        arguments = lattice_property, case.test_name, simulated, elasticity, jacobian, curve.error
        median, sd = calibration.predict(*arguments)
        responses[name] = LogNormal(1 / median if curve.is_reciprocal else median, sd)
        is_overridden = case.mode == COMPRESSION and RIG_STIFFNESS in problem.parameters
        if case.contact and case.test_name in calibration.fixtures and not is_overridden:
            columns = MODE_COLUMNS[case.mode]
            if name == columns.stiffness:
                area_mm2 = case.contact.mean_area_mm2
                responses[columns.test_stiffness] = calibration.predict(*arguments, area_mm2)
    return responses


def compute_frame_values(problem: DesignProblem, surrogate: Surrogate) -> dict[str, float]:
    """Return the median responses of the part with an empty core."""
    empty_mpa = dict.fromkeys(LATTICE_PROPERTIES, np.zeros(1))
    responses = predict_calibrated_responses(problem, surrogate, empty_mpa, None)
    medians = {name: float(response.median[0]) for name, response in responses.items()}
    return surrogate.frame_values | medians


def calibrate_surrogate(
    problem: DesignProblem, surrogate: Surrogate, candidate: pd.DataFrame
) -> Surrogate:
    """Return the curves scaled to pass through the calibrated medians of one candidate's row."""
    medians_mpa = get_lattice_medians_mpa(candidate)
    simulated = surrogate.compute_medians(medians_mpa)
    responses = predict_calibrated_responses(problem, surrogate, medians_mpa, candidate)
    return surrogate.scale(
        {
            name: Correction((responses[name].median / simulated[name]).item(), curve.error)
            for name, curve in surrogate.curves.items()
            if name in responses
        }
    )


def get_lattice_medians_mpa(candidates: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: candidates[name].to_numpy(float) for name in LATTICE_PROPERTIES}
