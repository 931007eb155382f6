"""The inputs that both front ends offer, each with its name, unit, valid range and help.

The command line turns an option into a flag, and the page turns it into a form field. Both pass
its value to the library under the option's name, so an option that is added to one of the groups
below needs no other change to become a flag. The help screen imports this module, so it must not
import NumPy.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from gyropt.core import (
    ALLOYS,
    COLUMNS,
    CYCLE_COUNT,
    DEVICE_LOAD,
    FRACTION,
    HERTZ,
    RATIO,
    RIG_STIFFNESS_N_MM,
    SECONDS,
    TOLERANCE,
    Unit,
    columns,
    get_unit_rule,
    parse_architecture,
    parse_closed_range,
    parse_range,
    parse_series,
    parse_size,
    parse_strain_method,
    parse_value,
    resolve_alloy,
    validate_value,
)


@dataclass(frozen=True)
class Option:
    """One input of a library call, as users enter it.

    Attributes
    ----------
    name
        The library's parameter or column name, which `InputError.fields` also uses.
    label
        The name that the page shows.
    help
        One or two sentences that suit both front ends.
    unit
        The unit of a quantity; "" for any other value.
    example
        Sample values in command-line syntax.
    default
        The library's default, where help shows it.
    choices
        The valid values, where the library has no list of them.
    value_type
        The type of a value that has neither a unit nor a parser.
    parser
        Called as `parser(text, unit)` for a quantity, where it defaults to `parse_value`, and as
        `parser(text)` otherwise.
    validator
        The library's range check, called as `validator(name=value)`. It checks one value alone,
        so that the page can mark every invalid field at once.
    """

    name: str
    label: str
    help: str
    unit: Unit = ""
    _: KW_ONLY
    example: str = ""
    default: Any = None
    choices: tuple[str, ...] = ()
    value_type: Any = str
    parser: Callable[..., Any] | None = None
    validator: Callable[..., object] | None = None

    @property
    def unit_label(self) -> str:
        return get_unit_rule(self.unit).label if self.unit else ""

    def parse(self, text: str) -> Any:
        """Return the value of `text`, or raise InputError."""
        if self.unit:
            return (self.parser or parse_value)(text, self.unit)
        return self.parser(text) if self.parser else text

    def validate(self, value: Any) -> None:
        """Raise InputError if `value` is outside the option's valid range."""
        if self.validator:
            self.validator(**{self.name: value})


def _validate_columns(**values: float) -> None:
    for name, value in values.items():
        validate_value(name, value)


def _validate_target(**values: Any) -> None:
    from gyropt.optimization import Target

    Target(**values)


def _validate_target_margin(**values: float) -> None:
    _validate_target(modulus_mpa=1.0, **values)  # a Target needs a response to constrain


def _validate_limits(**values: Any) -> None:
    from gyropt.optimization import Limits

    Limits(**values)


def _validate_laser(**values: float) -> None:
    from gyropt.physics import Laser

    Laser(**values)


def _parse_surface(text: str) -> str:
    from gyropt.core import resolve_surface  # imports NumPy

    return resolve_surface(text).name


def _parse_surface_or_any(text: str) -> str:
    return "any" if text.strip().lower() == "any" else _parse_surface(text)


def from_column(name: str, help: str = "", example: str = "") -> Option:
    """Return the option for one value of a table column, with that column's unit and range."""
    label, unit = COLUMNS[name].label.capitalize(), COLUMNS[name].unit
    validator = _validate_columns if unit else None
    return Option(name, label, help or f"{label}.", unit, example=example, validator=validator)


def _declare_target(name: str, column: str, help: str, example: str = "") -> Option:
    """Return the option for a target value, or a target range, of the response `column`."""
    option = from_column(column, help, example)
    return replace(option, name=name, parser=parse_range, validator=_validate_target)


def _declare_minimum(name: str, column: str, help: str, example: str) -> Option:
    """Return the option for a lower bound on the response `column`."""
    option = from_column(column, help, example)
    label = f"Minimum {option.label.lower().replace('yield ', '')}"
    return replace(option, name=name, label=label, validator=_validate_target)


def _declare_limit(option: Option) -> Option:
    """Return the option that fixes a setting with a value, or bounds it with a range."""
    return replace(option, parser=parse_range, validator=_validate_limits)


# The lattice type

ARCHITECTURE = Option(
    "architecture", "Architecture", "sheet or network.", parser=parse_architecture
)
SURFACE = Option("surface", "Surface", "gyroid, diamond, primitive or iwp.", parser=_parse_surface)
SURFACE_OR_ANY = replace(
    SURFACE,
    help="gyroid, diamond, primitive, iwp, or any to compare them.",
    parser=_parse_surface_or_any,
)
MATERIAL = Option(
    "material", "Alloy", f"{', '.join(ALLOYS)}, or your own .toml file.", parser=resolve_alloy
)

# Settings, and the limits of a search over them

POWER = from_column(columns.POWER)
SPEED = from_column(columns.SPEED)
HATCH = from_column(columns.HATCH, example="0.09 or 90um")
LAYER = from_column(columns.LAYER, example="0.03 or 30um")
DENSITY = from_column(columns.DENSITY, example="62, 62% or 0.62")
CELL = from_column(columns.CELL)
SETTINGS = (POWER, SPEED, HATCH, LAYER, DENSITY, CELL)

MIN_WALL = Option(
    "min_wall_mm",
    "Least wall",
    "The thinnest wall that prints.",
    "mm",
    default=0.2,
    validator=_validate_limits,
)
LIMITS = (
    *map(_declare_limit, SETTINGS),
    _declare_limit(from_column(columns.PORE, "Pore size, as LOW:HIGH.")),
    MIN_WALL,
)

# Targets

LATTICE_TARGETS = (
    _declare_target(
        "modulus_mpa",
        columns.LATTICE_MODULUS,
        "The modulus of the printed lattice itself, which is what bone feels.",
        "6GPa, or 15:20GPa",
    ),
    _declare_target(
        "test_modulus_mpa",
        columns.MODULUS,
        "What your compression test should read. By crosshead, that includes the rig.",
    ),
    _declare_target(
        "ideal_modulus_mpa",
        columns.IDEAL_MODULUS,
        "The simulated modulus of the geometry as drawn, in flawless metal.",
    ),
    _declare_target("yield_strength_mpa", columns.YIELD, "A yield strength to match."),
    Option(
        "min_yield_mpa",
        "Least yield",
        "A yield strength to stay above.",
        "MPa",
        validator=_validate_target,
    ),
)
PART_TARGETS = (
    _declare_target(
        "stiffness_kn_mm", columns.STIFFNESS, "Of the whole part, pressed along z.", "40kN/mm"
    ),
    _declare_target(
        "test_stiffness_kn_mm",
        columns.TEST_STIFFNESS,
        "What a test of the part should read, with the fixture in series.",
    ),
    _declare_minimum(
        "min_load_kn",
        columns.YIELD_LOAD,
        "A load that the part must bear without yielding.",
        "10kN",
    ),
)
LOAD = Option(
    "load",
    "Load case",
    "compression, shear, torsion, or a .toml file of supports and loads. Repeatable.",
    value_type=list[str],
)
LOAD_ANGLE = Option(
    "load_angle_deg", "Shear angle", "Of the force in shear, from −z towards +x. Default: 45.", "°"
)
LOAD_TARGETS = (
    _declare_minimum("min_shear_load_kn", columns.SHEAR_YIELD_LOAD, "The same, in shear.", "3kN"),
    _declare_minimum("min_torque_nm", columns.YIELD_TORQUE, "The same, in torsion.", "10Nm"),
    LOAD,
    Option(
        "safety_factor",
        "Safety factor",
        "The multiple of each file's loads that the part must bear. Default: 1.",
        "×",
    ),
)
TARGET_MARGINS = (
    Option(
        "tolerance_pct",
        "Tolerance",
        "How near to a single value is on target.",
        TOLERANCE,
        default=10,
        validator=_validate_target_margin,
    ),
    Option(
        "confidence_pct",
        "Confidence",
        "The probability with which a minimum must be met.",
        "%",
        default=95,
        validator=_validate_target_margin,
    ),
)

# The lab's treatment, test method and laser

CONDITION = from_column(columns.CONDITION, "The treatment after printing.", "as built, SR, HIP")
STRAIN_METHOD = from_column(
    columns.STRAIN_METHOD, "crosshead, corrected, extensometer or dic. Default: yours."
)
BUILD = from_column(columns.BUILD, "The plate's name. Default: a new one.")
TEST_CONTEXT = (CONDITION, STRAIN_METHOD, BUILD)

SPOT = Option("spot_mm", "Laser spot", "Laser spot diameter.", "mm", validator=_validate_laser)
ABSORPTIVITY = Option(
    "absorptivity",
    "Absorptivity",
    "Fraction of the beam absorbed: 0.3 or 30%. Default: it follows the keyhole.",
    FRACTION,
    validator=_validate_laser,
)
LASER = (SPOT, ABSORPTIVITY)
RECOAT = Option("recoat_s", "Recoat time", "Seconds to recoat. Default: 10.", SECONDS)

# A part, and its virtual test

SIZE = Option("size_mm", "Or a box", "A box.", "mm", example="16 or 10x12x20", parser=parse_size)
CYLINDER = Option(
    "cylinder_mm", "Or a cylinder", "Diameter by height.", "mm", example="10x15", parser=parse_size
)
FILL = Option(
    "fill", "Core", "The solid to fill with lattice: STL, 3MF, OBJ, PLY or STEP.", value_type=Path
)
FILL_UNIT = Option(
    "fill_unit",
    "Files' unit",
    "The files' unit, if not mm: um, cm, m or in.",
    choices=("mm", "um", "cm", "m", "in"),
)
FRAME = Option("frame", "Frame", "An optional body that stays solid.", value_type=list[Path])
SKIN = Option("skin_mm", "Solid sides", "Solid sides, to this depth.", "mm", default=0.0)
PLATES = Option(
    "plate_mm", "Solid ends", "Solid top and bottom faces, to this depth.", "mm", default=0.0
)
SHAPE = (SIZE, CYLINDER, FILL, FILL_UNIT, FRAME, SKIN, PLATES)

FIELD = Option(
    "field",
    "Field",
    "A table of x, y, z and density or lattice modulus, to grade the core.",
    value_type=Path,
)
PLATENS = Option(
    "platens",
    "Platens",
    "rigid (default) rests on the highest points; embedded presses between teeth too.",
    choices=("rigid", "embedded"),
)
PART_RIG_STIFFNESS = Option(
    "rig_stiffness_n_mm",
    "Rig stiffness",
    "With its blocks. Adds what a test of the part reads.",
    RIG_STIFFNESS_N_MM,
    example="150kN/mm",
)
PART_TEST = (PLATENS, PART_RIG_STIFFNESS)
METHOD = Option(
    "method", "Method", "resolved or homogenised. Default: by the core's thickness and load."
)

# Other ways to give a lattice's density

WALL = Option(
    "wall_mm", "Wall", "Mean wall or strut, in place of a density.", "mm", parser=parse_series
)
PORE = Option(
    "pore_mm", "Pore size", "Pore size, in place of a density.", "mm", parser=parse_series
)
GRADING = (
    Option("grade", "Grade", "Grade along x, y, z (the default), radius or depth."),
    Option("grade_depth_mm", "Grade depth", "Where a grade by depth ends.", "mm"),
)

# The analysis of a test machine's export

AREA = replace(
    from_column(columns.AREA, "The specimen's cross-section, pores included."), label="Area"
)
HEIGHT = from_column(columns.HEIGHT, "The specimen's height.")
GAUGE_LENGTH = Option(
    "gauge_length_mm", "Gauge length", "The length that an extensometer spans.", "mm"
)
LOAD_COLUMN = Option(
    "load_column", "Load column", "Force or stress, by name or number.", example="Load, 3, 3:kN"
)
TRAVEL_COLUMN = Option("travel_column", "Travel column", "Travel or strain, by name or number.")
FIT_WINDOW = Option(
    "window_mpa",
    "Fit window",
    "Stresses to fit the modulus between.",
    "MPa",
    example="40:120",
    parser=parse_closed_range,
)
DEVICE_TEST = (
    Option(
        "design",
        "Design",
        "The exports are of whole devices, made by the design in this directory.",
        value_type=Path,
    ),
    Option("load", "Load mode", "Of the devices' test: compression, shear or torsion."),
    Option(
        "load_window",
        "Load window",
        "Loads to fit a device's stiffness between.",
        DEVICE_LOAD,
        example="5:20kN",
        parser=parse_closed_range,
    ),
)
CURVE_RIG_STIFFNESS = replace(
    PART_RIG_STIFFNESS, help="Subtracts the travel of a rig this stiff.", example="200kN/mm"
)
CURVE_STRAIN_METHOD = replace(
    STRAIN_METHOD, help="crosshead, corrected, extensometer or dic.", parser=parse_strain_method
)
MASS = from_column(columns.MASS, "Gives the density. One for each specimen.")

# A plan of builds

COUNT = Option("count", "Settings", "Different settings on the plate.")
REPLICATES = Option("replicates", "Replicates", "Specimens of each.")
STRATEGY = Option(
    "strategy",
    "Learn about",
    "learn (the default), target (given one), or the paper's energy-gaps.",
)
COUPON = Option("coupon", "Coupons", "cube or cylinder.")

# Fatigue

CYCLES = Option(
    "cycles",
    "Cycles",
    "A life at which to give the strength.",
    CYCLE_COUNT,
    example="5e6 (default)",
)
STRESS_AMPLITUDE = from_column(columns.STRESS_AMPLITUDE, "Half the range; gives the life there.")
MAX_STRESS = from_column(columns.MAX_STRESS, "The peak of the cycle; gives the life there.")
MAX_LOAD = from_column(columns.MAX_LOAD, "The peak load on a device; gives the life there.")
FATIGUE_DENSITY = replace(DENSITY, help="Relative density, where 100 is solid.")
FINISH = from_column(columns.FINISH, "The surface: as built, machined, or your own text.")
STRESS_RATIO = Option(
    "stress_ratio",
    "Stress ratio",
    "Minimum over maximum.",
    RATIO,
    example="-1, 0.1, or 10 in compression",
)
DEVICE = from_column(columns.DEVICE, "The design whose device tests to fit.")
FATIGUE_SPECIMEN = (
    FINISH,
    STRESS_RATIO,
    DEVICE,
    from_column(columns.LOAD_MODE, "Of the device tests to fit, such as compression or shear."),
)
FATIGUE_TARGETS = (
    _declare_minimum(
        "fatigue_load_kn", columns.FATIGUE_LOAD, "The peak of a cyclic load to endure.", "3kN"
    ),
    _declare_minimum("fatigue_torque_nm", columns.FATIGUE_TORQUE, "The same, in torsion.", "2Nm"),
    replace(CYCLES, help="The life under that load."),
    STRESS_RATIO,
)
PART_FATIGUE = (
    replace(FINISH, help="The frame's surface, for fatigue: as built (default) or machined."),
    replace(DEVICE, help="The name of this part in a table of fatigue tests of several devices."),
)
FATIGUE_PLAN = (
    replace(CYCLES, help="Plan fatigue tests, for the strength at this life.", example="5e6"),
    *FATIGUE_SPECIMEN,
    Option("frequency_hz", "Frequency", "Of the fatigue machine. Default: 10.", HERTZ),
)
