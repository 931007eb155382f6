"""Constraints on responses, and `Target`, which states them by keyword."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from numbers import Real

import numpy as np

from gyropt.core import (
    COMPRESSION,
    CUSTOM,
    CYCLES,
    FATIGUE_LOAD,
    STANDARD_MODES,
    STRESS_RATIO,
    InputError,
    LoadSource,
    Range,
    parse_load_mode,
    validate_stress_ratio,
    validate_value,
)
from gyropt.optimization.responses import Response, get_responses_by_keyword

Aim = float | Range | None
"""A value to meet within a tolerance, or (low, high). An end that is None is unbounded."""

DEFAULT_TOLERANCE_PCT = 10.0
DEFAULT_CONFIDENCE_PCT = 95.0


@dataclass(eq=False)
class Constraint:
    """Bounds on one response.

    A two-sided constraint applies to the response's median, which the search moves to `center`. A
    one-sided constraint applies to the quantile that `confidence_pct` sets.

    Attributes
    ----------
    keyword, aim
        The constraint as it was stated, such as `"min_yield_mpa"` and 120.
    tolerance_pct
        The half-width of the bounds, if `aim` is a single value.
    low, high
        The bounds, in the response's unit. An unbounded side is 0 or infinity.
    center
        The value to aim at, or None if the constraint is one-sided.
    """

    keyword: str
    aim: float | Range
    tolerance_pct: float = DEFAULT_TOLERANCE_PCT
    confidence_pct: float = DEFAULT_CONFIDENCE_PCT
    response: Response = field(init=False, repr=False)
    low: float = field(init=False)
    high: float = field(init=False)
    center: float | None = field(init=False)

    def __post_init__(self) -> None:
        self.response = get_responses_by_keyword()[self.keyword]
        low, high = self._parse_aim()
        if low is None or high is None:
            self.low, self.high, self.center = low or 0, high or np.inf, None
        elif low < high:
            self.low, self.high, self.center = low, high, np.sqrt(low * high)
        else:
            half_width = low * self.tolerance_pct / 100
            self.low, self.high, self.center = low - half_width, low + half_width, low

    def __str__(self) -> str:
        label, format_value = self.response.column.label, self.response.format_value
        if self.center and np.size(self.aim) == 1:  # type: ignore[arg-type]
            return f"{label} {format_value(self.center)} ± {self.tolerance_pct:g} %"
        if self.center:
            return f"{label} {self.low:,.6g} to {format_value(self.high)}"
        side = "at least" if self.low else "at most"
        confidence = f", {self.confidence_pct:g} % sure" if self.is_probabilistic else ""
        return f"{label} {side} {format_value(self.nominal_value)}{confidence}"

    @property
    def is_two_sided(self) -> bool:
        return self.center is not None

    @property
    def is_probabilistic(self) -> bool:
        """Whether it applies to a quantile of an uncertain response."""
        return not self.is_two_sided and self.response.predicted_property is not None

    @property
    def quantile_level(self) -> float:
        """The probability of the quantile that a one-sided constraint applies to."""
        confidence = self.confidence_pct / 100
        return 1 - confidence if self.low else confidence

    @property
    def nominal_value(self) -> float:
        """The centre, or else the only bound."""
        return self.center or self.low or self.high

    def compute_offset(self, values: np.ndarray) -> np.ndarray:
        """Return the log distance from `center`, scaled to -1 at `low` and 1 at `high`."""
        assert self.center
        ratios = np.where(values > self.center, self.high / self.center, self.center / self.low)
        return np.log(values / self.center) / np.log(ratios)

    def compute_residual(self, values: np.ndarray) -> np.ndarray:
        """Return a distance from the aim that exceeds 1 where `values` violate the bounds."""
        if self.is_two_sided:
            return np.abs(self.compute_offset(values))
        ratios = np.maximum(self.low / values, values / self.high)
        return ratios * (ratios > 1)

    def _parse_aim(self) -> Range:
        is_minimum = self.keyword == self.response.min_keyword
        ends = np.array((self.aim, None) if is_minimum else self.aim, object)
        numbers = [end for end in ends.flat if end is not None]
        is_positive = all(isinstance(end, Real) and 0 < float(end) < np.inf for end in numbers)
        column = self.response.column
        if ends.size > 2 or not numbers or not is_positive:
            raise InputError(
                f"The {column.label} must be a positive value in {column.unit}, got {self.aim!r}.",
                field=self.keyword,
            )
        if numbers != sorted(numbers):
            raise InputError(
                f"The {column.label} range is reversed: {numbers[0]:,g} to {numbers[1]:,g}.",
                "Write the lower end first.",
                self.keyword,
            )
        low, high = np.broadcast_to(ends, 2)
        return low, high


def format_constraints(constraints: Iterable[Constraint]) -> str:
    return " and ".join(map(str, constraints))


@dataclass(frozen=True)
class Target:
    """What a lattice or a part must achieve. All of the given values must hold together.

    An aim is a value, which the median must meet within `tolerance_pct`, or a range (low, high).
    A range with one end None is a bound, which must hold with `confidence_pct`.

    Parameters
    ----------
    modulus_mpa
        The aim for the lattice modulus: that of the printed lattice, without the test rig.
    ideal_modulus_mpa
        The aim for the finite-element modulus of the lattice as drawn.
    yield_strength_mpa
        The aim for the yield strength.
    min_yield_mpa
        A lower bound on the yield strength, in place of `yield_strength_mpa`.
    tolerance_pct
        The allowed deviation from a single value, between 0 and 100.
    test_modulus_mpa
        The aim for the modulus that the lab's test reads.
    stiffness_kn_mm
        The aim for the stiffness of a whole part.
    test_stiffness_kn_mm
        The aim for what a test of the part reads, with the fixture in series.
    min_load_kn, min_shear_load_kn, min_torque_nm
        Lower bounds on the part's yield load in compression and in shear, and its yield torque.
    load
        Load cases, as for `simulate_part`. The part must bear each file's loads; a standard mode
        is only rated.
    safety_factor
        The multiple of each file's loads that the part must bear. The default is 1.
    fatigue_load_kn, fatigue_torque_nm
        Lower bounds on the peak of a cyclic load that the part endures: a force in each case of
        `load`, or else in compression; and a torque.
    cycles, stress_ratio
        The life, by default 5 million, and the minimum of the cycle over its maximum. The default
        ratio is 10 in compression and shear, −1 in torsion and 0.1 for a file.
    confidence_pct
        The probability with which each bound must hold, from 50 to under 100.

    Raises
    ------
    InputError
        If no aim is given, a value is out of range, or the yield strength is given twice.
    """

    modulus_mpa: Aim = None
    ideal_modulus_mpa: Aim = None
    yield_strength_mpa: Aim = None
    min_yield_mpa: float | None = None
    tolerance_pct: float = DEFAULT_TOLERANCE_PCT
    _: KW_ONLY
    test_modulus_mpa: Aim = None
    stiffness_kn_mm: Aim = None
    test_stiffness_kn_mm: Aim = None
    min_load_kn: float | None = None
    min_shear_load_kn: float | None = None
    min_torque_nm: float | None = None
    load: LoadSource | Sequence[LoadSource] = ()
    safety_factor: float | None = None
    fatigue_load_kn: float | None = None
    fatigue_torque_nm: float | None = None
    cycles: float | None = None
    stress_ratio: float | None = None
    confidence_pct: float = DEFAULT_CONFIDENCE_PCT

    def __post_init__(self) -> None:
        if not 0 < self.tolerance_pct < 100:
            raise InputError(
                f"The tolerance must be between 0 and 100 %, not {self.tolerance_pct:g}.",
                field="tolerance_pct",
            )
        if not 50 <= self.confidence_pct < 100:
            raise InputError(
                f"The confidence must be from 50 to under 100 %, not {self.confidence_pct:g}.",
                field="confidence_pct",
            )
        for name in CYCLES, STRESS_RATIO:
            if (value := getattr(self, name)) is None:
                continue
            if not self.has_fatigue:
                raise InputError(
                    f"{name} belongs to a fatigue load, and none is given.",
                    field=(name, FATIGUE_LOAD),
                )
            validate_stress_ratio(value) if name == STRESS_RATIO else validate_value(name, value)
        has_file = CUSTOM in map(parse_load_mode, self.loads)
        if self.safety_factor is not None and not has_file:
            raise InputError(
                "A safety factor applies to the loads of a load-case file, and none is given.",
                "Give a file, or include the factor in the minimum load.",
                ("safety_factor", "load"),
            )
        if has_file and self.safety_factor is None:
            object.__setattr__(self, "safety_factor", 1.0)
        if not self.constraints:
            raise InputError(
                "There is no target.",
                "Give a modulus or a strength, or for a part a stiffness or a minimum load.",
                ("modulus_mpa", "min_yield_mpa", "stiffness_kn_mm", "min_load_kn"),
            )
        if self.yield_strength_mpa and self.min_yield_mpa:
            raise InputError(
                "Give a yield strength to aim at or a minimum one, not both.",
                field=("yield_strength_mpa", "min_yield_mpa"),
            )

    def __str__(self) -> str:
        return format_constraints(self.constraints)

    @property
    def loads(self) -> list[LoadSource]:
        """`load`, as a list."""
        return list(self.load) if isinstance(self.load, list | tuple) else [self.load]  # type: ignore[list-item]

    @property
    def has_fatigue(self) -> bool:
        return (self.fatigue_load_kn, self.fatigue_torque_nm) != (None, None)

    def list_load_cases(self) -> list[LoadSource]:
        """Return the load cases in which a part is rated: compression, unless all are files."""
        modes = {constraint.response.load_mode for constraint in self.constraints}
        modes |= set(map(parse_load_mode, self.loads))
        files = [load for load in self.loads if parse_load_mode(load) == CUSTOM]
        if not files or not modes.isdisjoint(STANDARD_MODES):
            modes.add(COMPRESSION)
        return [*(mode for mode in STANDARD_MODES if mode in modes), *files]

    def get_load_factor(self, mode: str) -> float:
        """Return the load that the part must bear in `mode`, over the nominal one, or else 1."""
        minima = (c for c in self.constraints if c.keyword == c.response.min_keyword)
        return next((c.low for c in minima if c.response.load_mode == mode != CUSTOM), 1.0)

    @cached_property
    def constraints(self) -> tuple[Constraint, ...]:
        """One constraint for each keyword that is given."""
        return tuple(
            Constraint(keyword, aim, self.tolerance_pct, self.confidence_pct)
            for keyword in get_responses_by_keyword()
            if (aim := getattr(self, keyword, None)) is not None
        )
