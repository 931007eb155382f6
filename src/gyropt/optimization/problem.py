"""The design problem: a predictor, lattice types, limits on the settings, and constraints."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import count
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from gyropt.core import (
    ARCHITECTURE,
    ARCHITECTURES,
    COLUMNS,
    COMPRESSION,
    LATTICE_MODULUS,
    PORE,
    SETTINGS,
    SURFACE,
    SURFACES,
    TEST_STIFFNESS,
    Alloy,
    InputError,
    ProgressCallback,
    Range,
    Surface,
    normalize_name,
    parse_architecture,
    resolve_surface,
    validate_value,
)
from gyropt.models import DEFAULT_MODEL, Predictor
from gyropt.optimization.responses import RIG_STIFFNESS, DerivedResponse, get_responses_by_keyword
from gyropt.optimization.target import Constraint
from gyropt.physics import MIN_WALL_MM
from gyropt.tables import NEW_LAB
from gyropt.unit_cell import LatticeType

if TYPE_CHECKING:
    from gyropt.models import DeviceCalibration
    from gyropt.optimization.part_fatigue import PartFatigue
    from gyropt.optimization.rating import PartRating

ANY_SURFACE = "any"
MIN_WALL, CONFIDENCE = "min_wall_mm", "confidence_pct"
SHAPE_FIELDS = "size_mm", "cylinder_mm", "fill"
"""The inputs that define a part, for errors."""

Limit = float | Range | None
Changes = dict[str, Any]
"""New values by keyword: of the limits, of the target, or the architecture or surface."""


@dataclass(frozen=True)
class Limits:
    """The settings that the machine and the part allow.

    A number fixes a setting, (low, high) bounds it, and None keeps it in the tested range. Either
    end of a range may be None.

    Parameters
    ----------
    laser_power_w, scan_speed_mm_s, hatch_spacing_mm, layer_thickness_mm
        Limits on the process.
    relative_density_pct, unit_cell_size_mm
        Limits on the geometry.
    pore_size_mm
        The range of the pore diameter. It cannot be fixed.
    min_wall_mm
        The thinnest wall or strut that the machine prints.

    Raises
    ------
    InputError
        If a value is not a possible one for its setting, or a range is reversed.
    """

    laser_power_w: Limit = None
    scan_speed_mm_s: Limit = None
    hatch_spacing_mm: Limit = None
    layer_thickness_mm: Limit = None
    relative_density_pct: Limit = None
    unit_cell_size_mm: Limit = None
    pore_size_mm: Range | None = None
    min_wall_mm: float = MIN_WALL_MM

    def __post_init__(self) -> None:
        for name in (*SETTINGS, PORE):
            ends = np.array(limit := getattr(self, name), object).ravel()
            if len(ends) not in (1, 2) or not all(isinstance(end, Real | None) for end in ends):
                raise InputError(
                    f"The {COLUMNS[name].label} must be one number, or a low and a high one, got "
                    f"{limit!r}.",
                    field=name,
                )
        for name, (low, high) in self.ranges.items():
            numbers = [validate_value(name, end) for end in (low, high) if end is not None]
            if numbers != sorted(numbers):
                raise InputError(
                    f"The {COLUMNS[name].label} range is reversed: {low:,g} to {high:,g}.",
                    "Write the lower bound first.",
                    name,
                )
        if self.is_fixed([PORE]):
            raise InputError(
                "The pore size takes a range, such as 0.5 to 0.8 mm, got "
                f"{self.ranges[PORE][0]:g} mm.",
                field=PORE,
            )
        if not 0 <= self.min_wall_mm < np.inf:
            raise InputError(
                f"The minimum wall must be finite and 0 mm or more, got {self.min_wall_mm:g}.",
                field=MIN_WALL,
            )

    @cached_property
    def ranges(self) -> dict[str, Range]:
        """The range of each limited setting and of the pore size. A fixed one has equal ends."""
        ranges = {}
        for name in (*SETTINGS, PORE):
            ends = np.broadcast_to(np.array(getattr(self, name), object), 2)
            low, high = (None if end is None else float(end) for end in ends)
            if (low, high) != (None, None):
                ranges[name] = low, high
        return ranges

    def get_range(self, name: str) -> Range:
        """Return the limits on `name`, with None for an end that is not given."""
        return self.ranges.get(name, (None, None))

    def get_bounds(self, name: str) -> tuple[float, float]:
        """Return the limits on `name`, with 0 or infinity for an end that is not given."""
        low, high = self.get_range(name)
        return low or 0, np.inf if high is None else high

    def is_fixed(self, names: Iterable[str]) -> bool:
        """Return whether each of `names` is limited to a single value."""
        return all(name in self.ranges and len(set(self.ranges[name])) == 1 for name in names)


NO_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class DesignProblem:
    """The input of a search.

    Attributes
    ----------
    predictor
        The fitted model, with the lab and the alloy to predict for.
    architecture, surface
        The lattice types to search. None stands for both architectures, and `ANY_SURFACE` for
        every surface.
    limits
        Bounds on the settings, the pore size and the wall thickness.
    constraints
        Bounds on responses. A plan without a target has none.
    part
        The simulations of the part, or None for a coupon.
    parameters
        Inputs of derived responses, by name.
    on_step
        Called before each slow step. It may raise to cancel the search.
    calibration
        What the lab's device tests say about the part, if it has any.
    fatigue
        The part's cyclic loads and the lab's S-N curves, if a fatigue load is required.

    Raises
    ------
    InputError
        If a constrained response needs a part, a parameter or a model that the problem lacks.
    """

    predictor: Predictor
    architecture: str | None
    surface: Surface | str
    limits: Limits
    constraints: tuple[Constraint, ...] = ()
    part: PartRating | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    on_step: Callable[[], None] = lambda: None
    calibration: DeviceCalibration | None = None
    fatigue: PartFatigue | None = None

    def __post_init__(self) -> None:
        for constraint in self.constraints:
            self._validate_constraint(constraint)

    @cached_property
    def lattice_types(self) -> list[LatticeType]:
        return list_lattice_types(self.architecture, self.surface, self.predictor.alloy)

    @property
    def response_names(self) -> list[str]:
        """The name of each constraint's response."""
        return [constraint.response.name for constraint in self.constraints]

    @property
    def fixture_stiffness_kn_mm(self) -> float | None:
        """In compression: as given, or else the median that device tests give."""
        if RIG_STIFFNESS in self.parameters:
            return self.parameters[RIG_STIFFNESS] / 1000
        interval = self.calibration.fixtures.get(COMPRESSION) if self.calibration else None
        return interval.median if interval else None

    def with_changes(self, changes: Mapping[str, Any]) -> DesignProblem:
        """Return the problem with `Changes` applied. An aim of None removes its constraint."""
        constraints = tuple(
            replace(old, aim=aim, confidence_pct=changes.get(CONFIDENCE, old.confidence_pct))
            for old in self.constraints
            if (aim := changes.get(old.keyword, old.aim)) is not None
        )
        new_keywords = changes.keys() - {old.keyword for old in self.constraints}
        constraints += tuple(
            replace(self.constraints[0], keyword=keyword, aim=changes[keyword])
            for keyword in get_responses_by_keyword()
            if keyword in new_keywords and changes[keyword] is not None
        )
        limit_names = changes.keys() & {limit.name for limit in fields(Limits)}
        return replace(
            self,
            architecture=changes.get(ARCHITECTURE, self.architecture),
            surface=changes.get(SURFACE, self.surface),
            limits=replace(self.limits, **{name: changes[name] for name in limit_names}),
            constraints=constraints,
        )

    def _validate_constraint(self, constraint: Constraint) -> None:
        response, predictor = constraint.response, self.predictor
        if response.requires_part and self.part is None:
            raise InputError(
                f"The {response.column.label} is that of a part, and no part is given.",
                "Give its shape.",
                (constraint.keyword, *SHAPE_FIELDS),
            )
        if response.name == TEST_STIFFNESS:
            if self.fixture_stiffness_kn_mm is None:
                raise InputError(
                    "The test stiffness includes the fixture, whose stiffness is unknown for "
                    f"{predictor.lab or NEW_LAB}.",
                    "Give the stiffness of the rig with its blocks, or data with a device test "
                    "of that lab, recorded in compression by crosshead.",
                    (constraint.keyword, RIG_STIFFNESS, "data"),
                )
        elif isinstance(response, DerivedResponse):
            for name in response.parameter_names:
                if name not in self.parameters:
                    raise InputError(
                        f"The {response.column.label} depends on {name}, which is not given.",
                        field=(name, constraint.keyword),
                    )
        if response.predicted_property == LATTICE_MODULUS and not predictor.model.can_predict(
            LATTICE_MODULUS
        ):
            raise InputError(
                f"{predictor.model_name} predicts only the test modulus, which includes the rig's "
                "compliance, and not the lattice modulus.",
                f"Aim at a test modulus, or use the {DEFAULT_MODEL} model.",
                ("test_modulus_mpa", "model"),
            )


def resolve_surfaces(surface: Surface | str) -> list[Surface]:
    """Return the surface that `surface` names, or all built-in ones for `ANY_SURFACE`."""
    is_any = isinstance(surface, str) and normalize_name(surface) == ANY_SURFACE
    return list(SURFACES.values()) if is_any else [resolve_surface(surface)]


def list_lattice_types(
    architecture: str | None, surface: Surface | str, alloy: Alloy
) -> list[LatticeType]:
    """Return the lattice types to search. An `architecture` of None stands for both."""
    architectures = [parse_architecture(architecture)] if architecture else ARCHITECTURES
    return [
        LatticeType(name, resolved_surface, alloy)
        for resolved_surface in resolve_surfaces(surface)
        for name in architectures
    ]


def make_progress_callback(
    progress: ProgressCallback | None, expected_step_count: int
) -> Callable[[], None]:
    """Return a `DesignProblem.on_step` that reports (completed steps, total) to `progress`."""
    counter = count()

    def report_step() -> None:
        if progress:
            completed_count = next(counter)
            progress(completed_count, max(expected_step_count, completed_count + 1))

    return report_step
