"""The terms of a fatigue test: the measures of a load cycle, the finish and the load mode.

The stress ratio R is the minimum over the maximum. Above 1 the whole cycle is compressive, and its
"maximum" is the magnitude of its peak, as test reports give it: R = 10 has the shape of R = 0.1.
"""

import re
from typing import Any

from gyropt.core.columns import FINISH, STRESS_RATIO, validate_value
from gyropt.core.errors import InputError
from gyropt.core.load_modes import COMPRESSION, SHEAR, TORSION
from gyropt.core.text import normalize_name
from gyropt.core.units import CYCLE_COUNT

AS_BUILT, MACHINED = "as built", "machined"
DEFAULT_CYCLES = 5e6  # the usual run-out of a spinal cage
DEFAULT_FREQUENCY_HZ = 10.0
MIN_SOLID_DENSITY_PCT = 95
"""From this relative density a coupon is solid metal with some porosity, and not a lattice."""

_AS_BUILT_PATTERN = (
    "(ab|as(built|build|printed|fabricated|manufactured|produced|processed|slm(ed)?)|netshape"
    "|raw|rough|none|no|(un|not|non)(machined|treated|finished|polished))(surface)?"
)
# Whole names only: chemical polishing and blasting leave the rough layer's deepest notches.
_MACHINED_PATTERN = (
    "(cnc|fully|mechanically)?((machin|turn|mill|polish|lath)(ed|ing|e)?|ground|and)+(surface)?"
)
_LOAD_MODE_PATTERNS = {
    SHEAR: "(compress(ion|ive))?shear",
    COMPRESSION: "axial|(axial)?(comp(ress(ion|ive))?)+",
    TORSION: "torsion(al)?",
}


def compute_amplitude_fraction(stress_ratio: Any) -> Any:
    """Return the amplitude of a cycle over its maximum, for one ratio or an array of them."""
    return (1 - stress_ratio ** (1 - 2 * (stress_ratio > 1))) / 2


def get_cycle_factor(unit: str) -> float | None:
    """Return the cycles in one `unit`, such as `million` or `x10^6`, or None for other text."""
    if power := re.fullmatch(r"x10\^(\d{1,2})", unit):
        return 10.0 ** int(power[1])
    return CYCLE_COUNT.factors.get(unit.casefold())


def validate_stress_ratio(stress_ratio: float) -> float:
    """Return `stress_ratio`, or raise InputError if no cycle has it."""
    if stress_ratio == 1:
        raise InputError(
            "A stress ratio of 1 is a static load.",
            "Give the minimum over the maximum: -1 if fully reversed, 0.1 in tension, 10 in "
            "compression.",
            STRESS_RATIO,
        )
    return validate_value(STRESS_RATIO, stress_ratio)


def parse_finish(text: str) -> str:
    """Return `as built` or `machined` for a common spelling; otherwise `text`."""
    if not (name := normalize_name(text)):
        raise InputError("The finish has no name.", "Write one, such as machined.", FINISH)
    if re.fullmatch(_AS_BUILT_PATTERN, name):
        return AS_BUILT
    return MACHINED if re.fullmatch(_MACHINED_PATTERN, name) else " ".join(text.split())


def normalize_load_mode(text: str) -> str:
    """Return `compression`, `shear` or `torsion` for a common spelling; otherwise `text`."""
    name = normalize_name(text)
    modes = (mode for mode, pattern in _LOAD_MODE_PATTERNS.items() if re.fullmatch(pattern, name))
    return next(modes, " ".join(text.split()))
