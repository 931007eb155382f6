"""How the page presents each option as a form field, and each error as a message."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from gyropt import options
from gyropt.app.file_transfer import strip_staging_directories
from gyropt.core import ALLOYS, SURFACES, InputError, columns, get_unit_rule
from gyropt.optimization import ANY_SURFACE
from gyropt.options import Option
from gyropt.physics import DEFAULT_LASER

INTERNAL_ERROR = "gyropt has met an internal error. The terminal has the details."


@dataclass(frozen=True)
class Field:
    """An option as a row of toggle `buttons`, a drop-down `menu`, or else a text input.

    `buttons` and `menu` map each value to its caption; the value "" leaves the option unset.
    `placeholder` says what an empty text input means, if that is not the option's default.
    """

    option: Option
    placeholder: str = ""
    _: KW_ONLY
    buttons: dict[str, str] = field(default_factory=dict)
    menu: dict[str, str] = field(default_factory=dict)
    is_help_shown: bool = False

    def parse_text(self, text: str) -> Any:
        """Return the validated value of `text`. Only a quantity is converted; a name stays text."""
        value = self.option.parse(text) if self.option.unit else text
        self.option.validate(value)
        return value

    def format_value(self, value: Any) -> str:
        """Return the text for `value` in the unit that the field shows."""
        if self.option.unit and isinstance(value, int | float):
            value /= get_unit_rule(self.option.unit).bare_factors[0]
        return _format_entry(value)


def _format_entry(value: Any) -> str:
    """Return the text that parses as `value`: None, text, a number, a size or a range."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        return " × ".join(map(_format_entry, value))
    if not isinstance(value, tuple):
        return f"{value:.10g}"
    low, high = map(_format_entry, value)
    return f"{low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"


def build_choices(names: Iterable[str], unset_caption: str = "") -> dict[str, str]:
    """Return captions by value for `names`, led by the choice of none if that has a caption."""
    return ({"": unset_caption} if unset_caption else {}) | {name: name for name in names}


def _build_choices_with_default(names: Iterable[str]) -> dict[str, str]:
    """Like `build_choices`, with the first name as the caption of the unset value."""
    default, *others = names
    return build_choices(others, default)


def _index_by_name(*fields: Field) -> dict[str, Field]:
    return {field.option.name: field for field in fields}


_ARCHITECTURES = {"sheet": "Sheet", "network": "Network"}
_AS_TESTED = "as in my tests"
_FROM_FILE = "from the file"

PROBLEM_FIELDS = _index_by_name(
    *(
        # A minimum yield needs no explanation, and sits in the form's first two rows.
        Field(option, is_help_shown=option.name != "min_yield_mpa")
        for option in (*options.LATTICE_TARGETS, *options.PART_TARGETS, *options.TARGET_MARGINS)
    ),
    Field(options.ARCHITECTURE, buttons={"": "Either"} | _ARCHITECTURES),
    Field(options.SURFACE_OR_ANY, menu=_build_choices_with_default([*SURFACES, ANY_SURFACE])),
    Field(options.MATERIAL, menu=build_choices(ALLOYS, _AS_TESTED)),
    Field(options.CONDITION, menu={"": _AS_TESTED}),
    Field(options.STRAIN_METHOD, menu=build_choices(columns.STRAIN_METHODS, _AS_TESTED)),
    *map(Field, options.LIMITS),
    Field(options.SPOT, f"{DEFAULT_LASER.spot_mm:g}"),
    Field(options.ABSORPTIVITY, "by keyhole"),
)
PART_FIELDS = _index_by_name(
    Field(options.SIZE, "10 × 12 × 20"),
    Field(options.CYLINDER, "diameter × height"),
    Field(options.FILL_UNIT, menu=build_choices(options.FILL_UNIT.choices, "mm, or as stated")),
    Field(options.SKIN),
    Field(options.PLATES),
    Field(
        options.PLATENS,
        menu=_build_choices_with_default(options.PLATENS.choices),
        is_help_shown=True,
    ),
    Field(options.PART_RIG_STIFFNESS, is_help_shown=True),
)
CURVE_FIELDS = _index_by_name(
    Field(options.AREA, _FROM_FILE),
    Field(options.HEIGHT, _FROM_FILE),
    Field(options.FIT_WINDOW, "automatic"),
    Field(options.CURVE_STRAIN_METHOD, menu=build_choices(columns.STRAIN_METHODS, _FROM_FILE)),
    Field(options.GAUGE_LENGTH, _FROM_FILE),
    Field(options.LOAD_COLUMN, "name or number"),
    Field(options.TRAVEL_COLUMN, "name or number"),
    Field(
        replace(
            options.CURVE_RIG_STIFFNESS,
            help=f"{options.CURVE_RIG_STIFFNESS.help} Kept for this lab.",
        ),
        is_help_shown=True,
    ),
)
SPECIMEN_FIELDS = _index_by_name(
    Field(options.from_column(columns.SPECIMEN)),
    Field(options.ARCHITECTURE, buttons=_ARCHITECTURES),
    *map(Field, options.SETTINGS),
    *(Field(options.from_column(name)) for name in columns.PROPERTIES),
    Field(options.SURFACE, menu=_build_choices_with_default(SURFACES)),
    Field(options.MATERIAL, menu=_build_choices_with_default(ALLOYS)),
    Field(options.CONDITION, "as built, HIP…"),
    Field(options.STRAIN_METHOD, menu=build_choices(columns.STRAIN_METHODS, "not known")),
    Field(options.BUILD, "the plate's name"),
    Field(options.MASS, "if weighed"),
    Field(options.from_column(columns.MEASURED_DENSITY), "if weighed"),
)
PLAN_FIELDS = _index_by_name(
    Field(options.COUNT, buttons=build_choices(["2", "3", "4", "6", "8"])),
    Field(options.REPLICATES, buttons=build_choices(["1", "2", "3", "5"])),
    Field(
        options.STRATEGY,
        buttons={"target": "My target", "learn": "My lab", "energy-gaps": "Energy gaps"},
    ),
    Field(options.COUPON, buttons={"cube": "Cubes", "cylinder": "Cylinders"}),
)

_ALL_FIELDS = PLAN_FIELDS | SPECIMEN_FIELDS | CURVE_FIELDS | PART_FIELDS | PROBLEM_FIELDS
_LABELS = {name: field.option.label for name, field in _ALL_FIELDS.items()}
_LABELS |= {option.name: option.label for option in (options.FILL, options.FRAME, options.FIELD)}
_LABELS |= {"cell_mm": options.CELL.label, "density_pct": options.DENSITY.label}
_LABELS |= {"lab": "Lab", "models": "Models"}


def format_error(error: Exception, location: str = "") -> str:
    """Return the error's message with the labels of its fields, followed by their `location`."""
    if not isinstance(error, InputError):
        return str(error)
    labels = ", ".join(f"“{_LABELS[name]}”" for name in error.fields if name in _LABELS)
    message = format_note(f"{error.problem} {error.fix}".strip())
    return f"{message} See {labels}{location}." if labels else message


def format_note(note: str) -> str:
    """Return a library message with its commands and temporary paths adapted to the page."""
    note = note.replace("`gyropt plan`", "the plan on the My tests tab")
    return strip_staging_directories(re.sub(r"`(gyropt \w+)`", r"“\1”", note))
