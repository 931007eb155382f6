"""The responses that a design can constrain, and how each is computed.

A new response is one entry in `RESPONSES`. The search, the verification of parts, the table of
candidates and the advice on infeasible problems all read that table.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from gyropt.core import (
    COLUMNS,
    COMPLIANCE,
    COMPRESSION,
    CUSTOM,
    FATIGUE_LOAD,
    FATIGUE_TORQUE,
    IDEAL_MODULUS,
    LATTICE_MODULUS,
    MAX_DISPLACEMENT,
    MODULUS,
    SHEAR,
    SHEAR_STIFFNESS,
    SHEAR_YIELD_LOAD,
    STIFFNESS,
    TEST_STIFFNESS,
    TORSION,
    TORSIONAL_STIFFNESS,
    YIELD,
    YIELD_FACTOR,
    YIELD_LOAD,
    YIELD_TORQUE,
    Column,
)
from gyropt.unit_cell import LatticeType

if TYPE_CHECKING:
    from gyropt.simulation import BoundaryConditions, MeshSolution, PartResponse

type CaseResults = Mapping[BoundaryConditions, MeshSolution | PartResponse]
"""For each load case of a part, its solution on one mesh or its converged one."""

RIG_STIFFNESS = "rig_stiffness_n_mm"


@dataclass(frozen=True)
class Response:
    """A positive quantity that depends on a candidate's settings.

    Attributes
    ----------
    column
        Its name, label and unit.
    aim_keyword
        The keyword that constrains it to a value or a range, if any.
    min_keyword
        The keyword that gives it a lower bound, if any.
    """

    column: Column
    _: KW_ONLY
    aim_keyword: str | None = None
    min_keyword: str | None = None

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def predicted_property(self) -> str | None:
        """The output of the model that it depends on, or None if it has no uncertainty."""
        return None

    @property
    def load_mode(self) -> str | None:
        """The mode in which a part is loaded to find it, or None if it is the lattice's own."""
        return None

    @property
    def requires_part(self) -> bool:
        return self.load_mode is not None

    def format_value(self, value: float) -> str:
        return f"{value:,.6g} {self.column.unit}"


@dataclass(frozen=True)
class PredictedResponse(Response):
    """An output of the model, which also gives the joint distribution of such responses."""

    @property
    def predicted_property(self) -> str:
        return self.name


@dataclass(frozen=True)
class IdealResponse(Response):
    """A deterministic function of the lattice type and the drawn density in per cent."""

    compute: Callable[[LatticeType, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class SimulatedResponse(Response):
    """A finite-element result for a whole part, which increases with one property of its lattice.

    Attributes
    ----------
    mode, result_key
        The load mode that gives it, and its key in that mode's results, if that is not its name.
    is_decreasing
        Whether it falls with that property instead, as a displacement does.
    """

    lattice_property: str
    mode: str
    result_key: str | None = None
    is_decreasing: bool = False

    def find_worst_case(self, results: CaseResults) -> tuple[BoundaryConditions, float]:
        """Return the load case of this mode with the least favourable value, and that value."""
        values = [
            (case, result.results[self.result_key or self.name])
            for case, result in results.items()
            if case.mode == self.mode
        ]
        return (max if self.is_decreasing else min)(values, key=itemgetter(1))

    @property
    def predicted_property(self) -> str:
        return self.lattice_property

    @property
    def load_mode(self) -> str:
        return self.mode


@dataclass(frozen=True)
class FatigueResponse(Response):
    """The peak of a cyclic load that a part endures, which `PartFatigue` computes.

    `mode` is `CUSTOM` if the target's load cases decide it.
    """

    mode: str

    @property
    def predicted_property(self) -> str:
        return YIELD

    @property
    def load_mode(self) -> str:
        return self.mode


@dataclass(frozen=True)
class DerivedResponse(Response):
    """An increasing function of an earlier entry, which therefore maps quantiles to quantiles.

    `transform` takes the values of `source`, and then the problem's value of each of
    `parameter_names`. The response exists only in problems that give them all.
    """

    source: str
    transform: Callable[..., Any]
    parameter_names: tuple[str, ...] = ()

    @property
    def predicted_property(self) -> str | None:
        return RESPONSES[self.source].predicted_property

    @property
    def load_mode(self) -> str | None:
        return RESPONSES[self.source].load_mode


RESPONSES: dict[str, Response] = {
    response.name: response
    for response in (
        PredictedResponse(COLUMNS[LATTICE_MODULUS], aim_keyword="modulus_mpa"),
        PredictedResponse(COLUMNS[MODULUS], aim_keyword="test_modulus_mpa"),
        IdealResponse(
            COLUMNS[IDEAL_MODULUS],
            LatticeType.compute_ideal_modulus_mpa,
            aim_keyword="ideal_modulus_mpa",
        ),
        SimulatedResponse(
            COLUMNS[STIFFNESS],
            LATTICE_MODULUS,
            COMPRESSION,
            aim_keyword="stiffness_kn_mm",
        ),
        PredictedResponse(
            COLUMNS[YIELD], aim_keyword="yield_strength_mpa", min_keyword="min_yield_mpa"
        ),
        SimulatedResponse(
            COLUMNS[YIELD_LOAD],
            YIELD,
            COMPRESSION,
            min_keyword="min_load_kn",
        ),
        SimulatedResponse(COLUMNS[SHEAR_STIFFNESS], LATTICE_MODULUS, SHEAR, STIFFNESS),
        SimulatedResponse(
            COLUMNS[SHEAR_YIELD_LOAD], YIELD, SHEAR, YIELD_LOAD, min_keyword="min_shear_load_kn"
        ),
        SimulatedResponse(COLUMNS[TORSIONAL_STIFFNESS], LATTICE_MODULUS, TORSION),
        SimulatedResponse(COLUMNS[YIELD_TORQUE], YIELD, TORSION, min_keyword="min_torque_nm"),
        SimulatedResponse(COLUMNS[COMPLIANCE], LATTICE_MODULUS, CUSTOM, is_decreasing=True),
        SimulatedResponse(COLUMNS[MAX_DISPLACEMENT], LATTICE_MODULUS, CUSTOM, is_decreasing=True),
        SimulatedResponse(COLUMNS[YIELD_FACTOR], YIELD, CUSTOM, min_keyword="safety_factor"),
        FatigueResponse(COLUMNS[FATIGUE_LOAD], CUSTOM, min_keyword=FATIGUE_LOAD),
        FatigueResponse(COLUMNS[FATIGUE_TORQUE], TORSION, min_keyword=FATIGUE_TORQUE),
        # A test reads the part and the rig as springs in series. If no rig is given, the
        # calibration by device tests supplies this response.
        DerivedResponse(
            COLUMNS[TEST_STIFFNESS],
            STIFFNESS,
            lambda part_kn_mm, rig_n_mm: 1 / (1 / part_kn_mm + 1000 / rig_n_mm),
            (RIG_STIFFNESS,),
            aim_keyword="test_stiffness_kn_mm",
        ),
    )
}
"""Responses by name, in the order of constraints in messages and of a part's columns."""


def get_responses[R: Response](response_type: type[R]) -> list[R]:
    """Return the entries of `RESPONSES` that are of `response_type`."""
    return [response for response in RESPONSES.values() if isinstance(response, response_type)]


def get_responses_by_keyword() -> dict[str, Response]:
    """Return the response that each keyword constrains, with the keywords of minima last."""
    responses = RESPONSES.values()
    aims = {response.aim_keyword: response for response in responses if response.aim_keyword}
    return aims | {response.min_keyword: response for response in responses if response.min_keyword}


def add_derived_responses[T](
    values: Mapping[str, T], parameters: Mapping[str, float]
) -> dict[str, T]:
    """Return `values`, by response name, and each derived response whose inputs are all given."""
    values = dict(values)
    for response in get_responses(DerivedResponse):
        if response.source in values and parameters.keys() >= set(response.parameter_names):
            arguments = (parameters[name] for name in response.parameter_names)
            values[response.name] = response.transform(values[response.source], *arguments)
    return values
