"""The one grammar of numbers, units and ranges, for flags, form fields, alloy files and cells.

It uses only the standard library, so that the command line can import it at startup.
"""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gyropt.core.errors import InputError

Range = tuple[float | None, float | None]
"""Low and high ends. None leaves that end open."""

_NEWTONS = {"n": 1, "kn": 1e3, "lbf": 4.448222, "kip": 4448.222, "kgf": 9.80665, "dan": 10}
_NEWTONS |= {"lb": 4.448222, "lbs": 4.448222, "kips": 4448.222, "н": 1, "кн": 1e3}
_NEWTONS |= {"newton": 1, "newtons": 1}
_NEWTONS_PER_MM = {"n/mm": 1, "kn/mm": 1e3, "n/um": 1e3, "n/m": 1e-3, "kn/m": 1}
_TORQUE_FORCES_N = {name: _NEWTONS[name] for name in ("n", "kn", "dan", "kgf", "lbf", "lb", "lbs")}
_TORQUE_FORCES_N |= {"mn": 1e-3, "ozf": 0.2780139, "oz": 0.2780139}
_TORQUE_ARMS_M = {"m": 1, "cm": 0.01, "mm": 1e-3, "in": 0.0254, "ft": 0.3048}
# Only an imperial torque may be written with its arm first, as in `in-lbf`.
_NEWTON_METERS = {
    separator.join(names): force_n * arm_m
    for force, force_n in _TORQUE_FORCES_N.items()
    for arm, arm_m in _TORQUE_ARMS_M.items()
    if (is_imperial := arm in ("in", "ft")) == force.startswith(("lb", "oz"))
    for names in [(force, arm), (arm, force)][: 1 + is_imperial]
    for separator in ("", ".", "*", "-", "⋅")
}
# For each unit that gyropt works in: the spellings it accepts, and their factors to that unit.
_UNIT_FACTORS: dict[str, dict[str, float]] = {
    "W": {"w": 1, "watt": 1, "watts": 1, "kw": 1e3},
    "mm/s": {"mm/s": 1, "mm/sec": 1, "m/s": 1e3, "cm/s": 10, "mm/min": 1 / 60, "m/min": 1e3 / 60}
    | {"mms-1": 1, "mmps": 1},
    "mm": {"mm": 1, "um": 1e-3, "micron": 1e-3, "microns": 1e-3, "cm": 10, "m": 1e3, "in": 25.4}
    | {"inch": 25.4, "inches": 25.4, "millimeter": 1, "millimeters": 1, "millimetres": 1, "мм": 1},
    "mm2": {"mm2": 1, "cm2": 100, "m2": 1e6, "in2": 645.16, "mm*mm": 1, "мм2": 1},
    "mm3": {"mm3": 1, "cm3": 1e3, "cc": 1e3, "ml": 1e3},
    "MPa": {"mpa": 1, "n/mm2": 1, "gpa": 1e3, "kn/mm2": 1e3, "kpa": 1e-3, "pa": 1e-6}
    | {"psi": 6.894757e-3, "ksi": 6.894757, "kgf/mm2": 9.80665, "lbf/in2": 6.894757e-3, "мпа": 1},
    "N": _NEWTONS,
    "mm/mm": {"mm/mm": 1, "m/m": 1, "in/in": 1, "mm/m": 1e-3, "um/m": 1e-6, "microstrain": 1e-6}
    | {"uε": 1e-6},
    "N/mm": _NEWTONS_PER_MM,
    "g": {"g": 1, "gram": 1, "grams": 1, "mg": 1e-3, "kg": 1e3},
    "kN": {spelling: factor / 1e3 for spelling, factor in _NEWTONS.items()},
    "kN/mm": {spelling: factor / 1e3 for spelling, factor in _NEWTONS_PER_MM.items()},
    "N·m": _NEWTON_METERS,
    "°": dict.fromkeys(["°", "deg", "deg.", "degs", "degree", "degrees", "grad"], 1.0)
    | dict.fromkeys(["rad", "radian", "radians"], math.degrees(1))
    | {"mrad": math.degrees(1e-3), "rev": 360},
    "×": {"×": 1, "x": 1},
    "g/cm3": {"g/cm3": 1, "g/cc": 1, "gcm-3": 1, "g/ml": 1, "kg/m3": 1e-3, "kgm-3": 1e-3}
    | {"g/mm3": 1e3, "mg/mm3": 1, "kg/dm3": 1},
    "%": {"%": 1, "pct": 1, "percent": 1, "vol%": 1, "vol.%": 1},
}
_EXAMPLES = {"MPa": "6000 or 6GPa", "mm": "0.03 or 30um", "%": "62 or 62%", "mm/s": "1.2m/s"}
_EXAMPLES |= {"of 1": "0.3 or 30%"}
_LARGE_VALUE_UNITS = {"W", "mm/s", "MPa", "N", "N/mm"}

# One pattern for each decimal mark. The other mark, a space or an apostrophe groups thousands.
_NUMBER_PATTERNS = {
    decimal: re.compile(
        rf"(?P<whole>[+-]?(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+|(?=[{decimal}]\d)))"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d+)?"
        r"\s*(?P<unit>(?:[^\W\d_]|[%°×]).*)?"
    )
    for decimal, thousands in (".,", ",.")
}
_OTHER_MARK = {".": ",", ",": "."}
_UNIT_TOKEN = re.compile(r"[\w/^%]*")
_SUPERSCRIPT = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_UPPER_BOUND = re.compile(r"^(?:<=?|≤|at most|up to|under|max\.?)", re.IGNORECASE)
_LOWER_BOUND = re.compile(r"^(?:>=?|≥|at least|over|min\.?)(.*)", re.IGNORECASE)
_RANGE_SEPARATOR = re.compile(r":|\sto\s|[–—…]|\.{2,}", re.IGNORECASE)
_SIZE_SEPARATOR = re.compile("[xX×*]")


@dataclass(frozen=True)
class UnitRule:
    """How typed text is converted to one quantity.

    Attributes
    ----------
    label
        The unit that help texts and form fields show.
    factors
        The factor from each accepted unit to the unit of the result.
    bare_factors
        The factors that a number without a unit can have; the first is that of `label`.
    min_value, max_value
        The possible results, which select among `bare_factors`. If several remain, the number
        is ambiguous and is rejected.
    is_large
        Results exceed 1,000 and never have three decimals, so `1,250` means 1250.
    """

    label: str
    factors: Mapping[str, float]
    bare_factors: tuple[float, ...] = (1,)
    min_value: float = -math.inf
    max_value: float = math.inf
    is_large: bool = False


type Unit = str | UnitRule
"""A rule, or the name of a unit that gyropt works in."""

PERCENTAGE = UnitRule("%", _UNIT_FACTORS["%"], (1, 100), 1, 100)
"""For densities and confidences, none of which is under 1 %: 0.62 can only be a fraction."""
TOLERANCE = UnitRule("%", _UNIT_FACTORS["%"], (1, 100), 0, math.nextafter(100, 0))
FRACTION = UnitRule("of 1", dict.fromkeys(_UNIT_FACTORS["%"], 0.01))
SECONDS = UnitRule("s", {"s": 1, "sec": 1, "ms": 1e-3, "min": 60})
DEVICE_LOAD = UnitRule("kN or N·m", _UNIT_FACTORS["kN"] | _NEWTON_METERS)
"""A force or a torque, as the load mode has it."""
RATIO = UnitRule("ratio", {})
HERTZ = UnitRule("Hz", {"hz": 1, "khz": 1e3})
CYCLE_COUNT = UnitRule(
    "cycles",
    dict.fromkeys(["cycle", "cycles", "cyc"], 1.0)
    | dict.fromkeys(["k", "kcycles", "kilocycles", "thousand", "thousands"], 1e3)
    | dict.fromkeys(["m", "mcycles", "megacycles", "mio", "million", "millions"], 1e6),
    is_large=True,
)
RIG_STIFFNESS_N_MM = UnitRule("kN/mm", _NEWTONS_PER_MM, (1e3, 1), 1e3, 1e7, is_large=True)
"""Labelled like a part's stiffness. The limits are wider than any load frame's range."""


def get_unit_factor(spelling: str, unit: str) -> float | None:
    """Return the factor from the unit `spelling` to `unit`, or None if they are incompatible."""
    return _UNIT_FACTORS[unit].get(_normalize_unit(spelling))


def is_unit(spelling: str) -> bool:
    """Return whether `spelling` is a known unit of any quantity."""
    key = _normalize_unit(spelling)
    # A column that is headed "x" has a name, and not the unit of a multiple.
    return key != "x" and any(key in factors for factors in _UNIT_FACTORS.values())


def _normalize_unit(spelling: str) -> str:
    text = unicodedata.normalize("NFKC", spelling).casefold().replace("μ", "u").replace("−", "-")
    return re.sub(r"[\s^·]", "", text)


def get_unit_rule(unit: Unit) -> UnitRule:
    """Return the rule for `unit`. Except for "%", a bare number is in the unit that is named."""
    if isinstance(unit, UnitRule):
        return unit
    return (
        PERCENTAGE
        if unit == "%"
        else UnitRule(unit, _UNIT_FACTORS[unit], is_large=unit in _LARGE_VALUE_UNITS)
    )


def parse_number(text: str, decimal: str = ".") -> tuple[float, str] | None:
    """Return the number and the unit written after it, or None if `text` is something else.

    `decimal` matters only for text such as `1,234`; `0,09` and `0.09` are unambiguous.
    """
    if decimal == "." and text.isascii() and text.replace(".", "", 1).isdigit():
        return float(text), ""  # most cells, at a tenth of the pattern's cost
    return match_number(text, decimal) or match_number(text, _OTHER_MARK[decimal])


def match_number(text: str, decimal: str) -> tuple[float, str] | None:
    """Like `parse_number`, but accept only `decimal` as the decimal mark."""
    if not text.isascii():  # the ^ keeps 10³ from being normalised to 103
        text = unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", text)).replace("−", "-")
    match = _NUMBER_PATTERNS[decimal].fullmatch(text.strip())
    if not match:
        return None
    whole, fraction, exponent, unit = match.groups("")
    if not (_UNIT_TOKEN.fullmatch(unit) or is_unit(unit)):
        return None
    return float(re.sub("[., '’]", "", whole) + f".{fraction}0{exponent}"), unit


def parse_value(text: str | float, unit: Unit) -> float:
    """Parse one typed value, such as `6GPa`, `3 000` or `0,5`.

    Raises
    ------
    InputError
        If `text` is not a value in `unit`, or could be either of two.
    """
    return _parse_values([str(text)], get_unit_rule(unit))[0]


def parse_quantity(text: str | float, unit: str) -> float:
    """Like `parse_value`, but a bare number is always in `unit`: 0.5 in "%" is 0.5 %."""
    return parse_value(text, replace(get_unit_rule(unit), bare_factors=(1,)))


def parse_series(text: str, unit: Unit) -> list[float]:
    """Parse one value or several, separated as in a range: `80:100um`, `30 to 60`."""
    rule = get_unit_rule(unit)
    return _parse_values(_split_range(text, rule), rule)


def parse_size(text: str, unit: Unit) -> list[float]:
    """Parse one length or several, such as `1x1x2cm`."""
    return _parse_values(_SIZE_SEPARATOR.split(text), get_unit_rule(unit))


def parse_range(text: str, unit: Unit) -> float | Range:
    """Parse one value, or the ends of `15:20GPa`. An omitted end, as in `:0.8`, is None.

    `15 to 20GPa`, `0.5mm-0.8mm`, `at most 0.8` and `>0.5` are accepted too.
    """
    rule = get_unit_rule(unit)
    ends = _split_range(_LOWER_BOUND.sub(r"\1:", _UPPER_BOUND.sub(":", text.strip())), rule)
    if len(ends) == 1:
        return parse_value(text, rule)
    if len(ends) > 2 or not any(ends):
        raise InputError(f"Cannot read {text!r}.", "Write one value, or LOW:HIGH, LOW: or :HIGH.")
    values = _parse_values([end for end in ends if end], rule)
    return (values[0] if ends[0] else None, values[-1] if ends[1] else None)


def parse_closed_range(text: str, unit: Unit) -> Range:
    """Parse a range that must have both ends."""
    ends = parse_range(text, unit)
    if not isinstance(ends, tuple) or None in ends:
        raise InputError(f"{text!r} is not a closed range.", "Give both ends, such as 40:120.")
    return ends


def _split_range(text: str, rule: UnitRule) -> list[str]:
    """Split at range separators. A hyphen counts only between values, not in `5e-1` or `s-1`."""
    parts = [part.strip() for part in _RANGE_SEPARATOR.split(text)]
    if len(parts) == 1:
        for hyphen in re.finditer("[-−]", text):
            ends = [text[: hyphen.start()].strip(), text[hyphen.end() :].strip()]
            if all(_is_value(end, rule) for end in ends):
                return ends
    return parts


def _is_value(text: str, rule: UnitRule) -> bool:
    number, unit = parse_number(text) or (math.nan, "")
    return math.isfinite(
        number * (rule.factors.get(_normalize_unit(unit), math.nan) if unit else 1)
    )


def _parse_values(texts: list[str], rule: UnitRule) -> list[float]:
    """Parse values that were typed together. A unit after the last applies to the bare ones."""
    texts = [text.strip() for text in texts]
    for text in texts:
        if not _is_value(text, rule):
            example = _EXAMPLES.get(rule.label, f"2.5 {rule.label}")
            raise InputError(
                f"Cannot read {text!r} as a value in {rule.label}.",
                f"Write a number, with or without a unit, such as {example}.",
            )
    factors = [
        rule.factors.get(_normalize_unit(unit))
        for _, unit in filter(None, map(parse_number, texts))
    ]
    default_factor = rule.bare_factors[0]
    is_ambiguous = factors[-1] != default_factor and set(factors) - {
        None,
        factors[-1] or default_factor,
    }
    if None in factors and is_ambiguous:
        raise InputError(
            f"{texts[factors.index(None)]!r} has no unit, and could be in either of two.",
            "Give every number a unit, or only the last one.",
        )
    return [
        _convert_value(text, factor, factors[-1], rule)
        for text, factor in zip(texts, factors, strict=True)
    ]


def _convert_value(
    text: str, explicit_factor: float | None, shared_factor: float | None, rule: UnitRule
) -> float:
    """Return the number in `text` times its explicit factor, else the shared or a bare one."""
    factor = explicit_factor or shared_factor
    number = _resolve_decimal_mark(text, is_large=rule.is_large and factor in (None, 1))
    if factor and not explicit_factor and not rule.min_value <= number * factor <= rule.max_value:
        factor = None  # the 0.3 of `0.3:50%` can only be a fraction
    # Rounded, so that 30um is exactly 0.03.
    values = [
        float(f"{number * candidate:.15g}")
        for candidate in ([factor] if factor else rule.bare_factors)
    ]
    valid_values = sorted({value for value in values if rule.min_value <= value <= rule.max_value})
    if len(valid_values) > 1:
        alternatives = [f"{value / rule.bare_factors[0]:g} {rule.label}" for value in valid_values]
        raise InputError(f"{text!r} could mean {' or '.join(alternatives)}.", "Add the unit.")
    # If none is possible, the caller's validation reports the nearest.
    return min(values, key=lambda value: max(rule.min_value - value, value - rule.max_value))


def _resolve_decimal_mark(text: str, *, is_large: bool) -> float:
    """Return the number in `text`. `1,250` is ambiguous unless `is_large`; `1.250` never is."""
    numbers = [match[0] for mark in ".," if (match := match_number(text, mark))]
    if len(set(numbers)) > 1 and "," in text and not is_large:
        raise InputError(
            f"{text!r} could mean {numbers[0]:g} or {numbers[1]:g}.", "Write the one that you mean."
        )
    return numbers[0]
