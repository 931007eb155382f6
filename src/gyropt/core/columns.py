"""The columns of a table of tests or predictions: names, roles, units, ranges and categories."""

import re
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING, Any

from gyropt.core.alloy import Alloy
from gyropt.core.errors import InputError
from gyropt.core.text import normalize_name

if TYPE_CHECKING:
    import pandas as pd


class Role(Enum):
    """How a column is used."""

    DESIGN = auto()  # chosen by the designer
    CONTEXT = auto()  # who printed and tested it, and how
    MEASURED = auto()  # after the build, beside the results
    RESULT = auto()  # what the models learn to predict
    REPORTED = auto()  # kept with a test; models see only what is derived from it
    CYCLIC = auto()  # read only from a table of fatigue tests
    DERIVED = auto()  # computed by gyropt, and never read from a table
    IDENTITY = auto()  # identifies a row


class SizeSource(StrEnum):
    """The values of the column `size_source`: where a row's dimensions come from."""

    MEASURED = "measured"  # given or confirmed by the user
    FILE = "file"  # stated in the test machine's export
    PLANNED = "planned"  # the coupon as drawn, before it was printed and cut off the plate
    ASSUMED = "assumed"


MEASURED_SIZE_SOURCES = (SizeSource.MEASURED, SizeSource.FILE)
"""Only dimensions from these sources turn a mass into a measured density."""


@dataclass(frozen=True)
class Column:
    """A column of text, or of numbers in `unit`. A value outside the range is impossible."""

    name: str
    label: str
    role: Role
    unit: str = ""
    min_value: float = 0
    max_value: float = float("inf")

    def format_range_error(self, value: float) -> str:
        """Return the message for a `value` that is out of range."""
        unit = f" {self.unit}".rstrip()
        return (
            f"{value:,.10g}{unit} is not a possible {self.label}, which lies between "
            f"{self.min_value:,g} and {self.max_value:,g}{unit}."
        )


COLUMNS: dict[str, Column] = {}


def _register_column(name: str, label: str, role: Role, *unit_and_range: Any) -> str:
    COLUMNS[name] = Column(name, label, role, *unit_and_range)
    return name


SURFACE = _register_column("surface", "surface", Role.DESIGN)
ARCHITECTURE = _register_column("architecture", "architecture", Role.DESIGN)
POWER = _register_column("laser_power_w", "laser power", Role.DESIGN, "W", 5, 5_000)
SPEED = _register_column("scan_speed_mm_s", "scan speed", Role.DESIGN, "mm/s", 10, 20_000)
HATCH = _register_column("hatch_spacing_mm", "hatch spacing", Role.DESIGN, "mm", 0.005, 1)
LAYER = _register_column("layer_thickness_mm", "layer thickness", Role.DESIGN, "mm", 0.005, 0.5)
DENSITY = _register_column("relative_density_pct", "relative density", Role.DESIGN, "%", 1, 100)
CELL = _register_column("unit_cell_size_mm", "unit cell size", Role.DESIGN, "mm", 0.1, 100)

LAB = _register_column("lab", "lab", Role.CONTEXT)
MATERIAL = _register_column("material", "material", Role.CONTEXT)
CONDITION = _register_column("condition", "condition", Role.CONTEXT)
STRAIN_METHOD = _register_column("strain_method", "strain method", Role.CONTEXT)
BUILD = _register_column("build", "build", Role.CONTEXT)

MEASURED_DENSITY = _register_column(
    "measured_density_pct", "measured density", Role.MEASURED, "%", 1, 100
)

# These limits hold for any metal. `get_column` narrows them to one alloy.
MODULUS = _register_column("youngs_modulus_mpa", "test modulus", Role.RESULT, "MPa", 1, 700_000)
YIELD = _register_column("yield_strength_mpa", "yield strength", Role.RESULT, "MPa", 0.01, 5_000)

MASS = _register_column("mass_g", "mass", Role.REPORTED, "g", 1e-4, 1e5)
AREA = _register_column("area_mm2", "cross-section", Role.REPORTED, "mm2", 0.01, 1e6)
HEIGHT = _register_column("height_mm", "height", Role.REPORTED, "mm", 0.1, 1_000)
WIDTH = _register_column("width_mm", "width", Role.REPORTED, "mm", 0.1, 1_000)
LENGTH = _register_column("length_mm", "length", Role.REPORTED, "mm", 0.1, 1_000)
DEPTH = _register_column("depth_mm", "depth", Role.REPORTED, "mm", 0.1, 1_000)
DIAMETER = _register_column("diameter_mm", "diameter", Role.REPORTED, "mm", 0.1, 1_000)
VOLUME = _register_column("volume_mm3", "volume, pores included", Role.REPORTED, "mm3", 0.001, 1e9)
UNLOADING_MODULUS = _register_column(
    "unloading_modulus_mpa",
    "unloading modulus",
    Role.REPORTED,
    "MPa",
    1,
    COLUMNS[MODULUS].max_value,
)
SIZE_SOURCE = _register_column("size_source", "size source", Role.REPORTED)

CYCLES = _register_column("cycles", "life", Role.CYCLIC, "cycles", 1, 1e11)
RUNOUT = _register_column("runout", "run-out", Role.CYCLIC)
STRESS_RATIO = _register_column("stress_ratio", "stress ratio", Role.CYCLIC, "", -1_000, 1_000)
STRESS_AMPLITUDE = _register_column(
    "stress_amplitude_mpa", "stress amplitude", Role.CYCLIC, "MPa", 0.01, 5_000
)
STRESS_RANGE = _register_column("stress_range_mpa", "stress range", Role.CYCLIC, "MPa", 0.01, 1e4)
MAX_STRESS = _register_column("max_stress_mpa", "maximum stress", Role.CYCLIC, "MPa", 0.01, 5_000)
LOAD_AMPLITUDE = _register_column(
    "load_amplitude_kn", "load amplitude", Role.CYCLIC, "kN", 1e-3, 500
)
LOAD_RANGE = _register_column("load_range_kn", "load range", Role.CYCLIC, "kN", 1e-3, 500)
MAX_LOAD = _register_column("max_load_kn", "maximum load", Role.CYCLIC, "kN", 1e-3, 500)
FINISH = _register_column("finish", "finish", Role.CYCLIC)
DEVICE = _register_column("device", "device", Role.CYCLIC)
LOAD_MODE = _register_column("load_mode", "load mode", Role.CYCLIC)

LATTICE_MODULUS = _register_column("lattice_modulus_mpa", "lattice modulus", Role.DERIVED, "MPa")
IDEAL_MODULUS = _register_column("ideal_modulus_mpa", "ideal modulus", Role.DERIVED, "MPa")
PRINTED_DENSITY = _register_column(
    "printed_density_pct", "printed density", Role.DERIVED, "%", 1, 100
)
ENERGY = _register_column("energy_density_j_mm3", "energy density", Role.DERIVED, "J/mm³")
WALL = _register_column("wall_thickness_mm", "wall thickness", Role.DERIVED, "mm")
PORE = _register_column("pore_size_mm", "pore size", Role.DERIVED, "mm")
PRINTED_WALL = _register_column("printed_wall_mm", "printed wall", Role.DERIVED, "mm")
PRINTED_PORE = _register_column("printed_pore_mm", "printed pore", Role.DERIVED, "mm")
STIFFNESS = _register_column("stiffness_kn_mm", "stiffness", Role.DERIVED, "kN/mm")
TEST_STIFFNESS = _register_column("test_stiffness_kn_mm", "test stiffness", Role.DERIVED, "kN/mm")
YIELD_LOAD = _register_column("yield_load_kn", "yield load", Role.DERIVED, "kN")
SHEAR_STIFFNESS = _register_column(
    "shear_stiffness_kn_mm", "shear stiffness", Role.DERIVED, "kN/mm"
)
SHEAR_YIELD_LOAD = _register_column("shear_yield_load_kn", "shear yield load", Role.DERIVED, "kN")
TORSIONAL_STIFFNESS = _register_column(
    "torsional_stiffness_nm_deg", "torsional stiffness", Role.DERIVED, "N·m/°"
)
YIELD_TORQUE = _register_column("yield_torque_nm", "yield torque", Role.DERIVED, "N·m")
SHEAR_TEST_STIFFNESS = _register_column(
    "shear_test_stiffness_kn_mm", "shear test stiffness", Role.DERIVED, "kN/mm"
)
TORSIONAL_TEST_STIFFNESS = _register_column(
    "torsional_test_stiffness_nm_deg", "torsional test stiffness", Role.DERIVED, "N·m/°"
)
COMPLIANCE = _register_column("compliance_n_mm", "compliance", Role.DERIVED, "N·mm")
MAX_DISPLACEMENT = _register_column("max_displacement_mm", "max displacement", Role.DERIVED, "mm")
YIELD_FACTOR = _register_column("yield_factor", "yield factor", Role.DERIVED, "×")
FATIGUE_LOAD = _register_column("fatigue_load_kn", "fatigue load", Role.DERIVED, "kN")
FATIGUE_TORQUE = _register_column("fatigue_torque_nm", "fatigue torque", Role.DERIVED, "N·m")
GOVERNING_LOAD = _register_column("governing_load", "governs", Role.DERIVED)
SOLVER_METHOD = _register_column("solver", "solver", Role.DERIVED)
SOLVER_ERROR = _register_column("solver_error_pct", "solver error", Role.DERIVED, "%")
PROBABILITY = _register_column("probability", "chance", Role.DERIVED)
REASON = _register_column("why", "why", Role.DERIVED)
EXTRAPOLATION = _register_column("extrapolation", "extrapolation", Role.DERIVED)
UNTESTED = _register_column("rests_on_no_test", "rests on no test", Role.DERIVED)
PRINTABILITY = _register_column("printability", "failed checks", Role.DERIVED)

SPECIMEN = _register_column("specimen", "specimen", Role.IDENTITY)
CURVE_ID = _register_column("curve_id", "curve", Role.IDENTITY)
DOI = _register_column("doi", "DOI", Role.IDENTITY)
SOURCE = _register_column("source", "source", Role.IDENTITY)


def get_column_names(*roles: Role) -> list[str]:
    """Return the names of the columns that have any of `roles`."""
    return [column.name for column in COLUMNS.values() if column.role in roles]


SETTINGS = [name for name in get_column_names(Role.DESIGN) if COLUMNS[name].unit]
PROCESS = [POWER, SPEED, HATCH, LAYER]
PROPERTIES = get_column_names(Role.RESULT)
MODEL_INPUTS = get_column_names(Role.DESIGN, Role.CONTEXT, Role.MEASURED)
"""The columns that a model may use as inputs."""
ISO_QUANTITIES = (
    "youngs_modulus_mpa",
    "yield_strength_mpa",
    "first_maximum_mpa",
    "first_maximum_strain_pct",
    "plateau_stress_mpa",
    "plateau_end_strain_pct",
    "elastic_gradient_mpa",
    "proof_strength_mpa",
    "energy_absorption_mj_m3",
    "energy_efficiency_pct",
    "energy_strain_pct",
)
"""The results of one curve, which a recorded test holds as columns."""

ARCHITECTURES = ("network", "sheet")
ARCHITECTURE_PATTERNS = {
    "sheet": "sheets?(network)?|matrix|shell|walled",
    "network": "(solid)?network|net|skeletal|skeleton|solid|strut|ligament",
}
CROSSHEAD = "crosshead"
STRAIN_METHODS = (CROSSHEAD, "corrected", "extensometer", "dic")
"""Only the crosshead's travel includes the rig's deflection."""


def get_column(name: str, alloy: Alloy | None) -> Column:
    """Return the column, limited for `alloy`: no lattice is stiffer or stronger than its metal."""
    if alloy is None:
        return COLUMNS[name]
    limits = {MODULUS: alloy.solid.modulus_mpa, YIELD: alloy.most_strength_mpa}
    if name not in limits:
        return COLUMNS[name]
    return replace(COLUMNS[name], label=f"{COLUMNS[name].label} in {alloy}", max_value=limits[name])


def validate_value(name: str, value: float, alloy: Alloy | None = None) -> float:
    """Return `value`, or raise InputError if it is outside the range of the column `name`."""
    column = get_column(name, alloy)
    if not column.min_value <= value <= column.max_value:
        raise InputError(column.format_range_error(value), "Check it and its unit.", name)
    return value


def validate_settings(
    architecture: str | None, settings: dict[str, float | None]
) -> dict[str, Any]:
    """Return the validated arguments that are not None, by column name."""
    if unknown := settings.keys() - set(SETTINGS):
        raise TypeError(f"{', '.join(unknown)} is not one of {', '.join(SETTINGS)}.")
    values: dict[str, Any] = {n: validate_value(n, v) for n, v in settings.items() if v is not None}
    return values | ({ARCHITECTURE: parse_architecture(architecture)} if architecture else {})


def parse_architecture(text: str) -> str:
    """Return `sheet` or `network` for any common name, such as "Skeletal gyroid"."""
    name = re.sub("gyroid|tpms|lattice|based|phase|type", "", normalize_name(text))
    for architecture, pattern in ARCHITECTURE_PATTERNS.items():
        if re.fullmatch(pattern, name):
            return architecture
    raise InputError(
        f"The architecture must be sheet or network, not {text!r}.",
        "A diamond or another surface is chosen separately.",
        ARCHITECTURE,
    )


def compute_energy_density_j_mm3(rows: pd.DataFrame) -> pd.Series:
    """Return the paper's Eq. 1, P / (V·H·T), or NaN where a process setting is unknown."""
    return rows[POWER] / (rows[SPEED] * rows[HATCH] * rows[LAYER])


# Whole names only: "SR 650 °C" and "SR 800 °C" are two conditions, and are kept as written.
_CONDITION_PATTERNS = {
    "as built": "ab|as(built|build|printed|fabricated|manufactured|produced|processed|slm(ed)?)"
    "|untreated|none|no|not?(ht|heattreat(ed|ment))|nht",
    "stress-relieved": "srd?|stressrel(ieved|ieve|ief|ieving|eived)?(annealed)?",
    "HIP": "hip(p?ed)?|hotisostatic(ally)?press(ed|ing)?",
}
# The first pattern that matches anywhere applies: "crosshead, corrected" is corrected.
_STRAIN_METHOD_PATTERNS = [
    (CROSSHEAD, "(un|not?|non|without)(compliance|rig)?correct|(no|without)extens"),
    ("corrected", "correct|compensat"),
    ("dic", "^([23]d|stereo)?dic|imagecorrelation|aramis"),
    ("extensometer", "^ext$|extenso|gauge|gage|lvdt|video|laser|optical|clipon|deflectometer"),
    (CROSSHEAD, "crosshead|^(xh|ch|xhead)$|machine|travel|stroke|actuator|displacement"),
]


def parse_condition(text: str) -> str:
    """Return `as built`, `stress-relieved` or `HIP` for a common spelling; otherwise `text`."""
    if not normalize_name(text):
        raise InputError("The condition has no name.", "Write one, such as HIP.", CONDITION)
    matches = (
        name
        for name, pattern in _CONDITION_PATTERNS.items()
        if re.fullmatch(pattern, normalize_name(text))
    )
    return next(matches, " ".join(text.split()))


def parse_strain_method(text: str) -> str:
    """Return one of `STRAIN_METHODS`. A gauge on the specimen or platens is an extensometer."""
    for method, pattern in _STRAIN_METHOD_PATTERNS:
        if re.search(pattern, normalize_name(text)):
            return method
    raise InputError(
        f"{text!r} is not a strain method.",
        f"Write one of {', '.join(STRAIN_METHODS)}.",
        STRAIN_METHOD,
    )
