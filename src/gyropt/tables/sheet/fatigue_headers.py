"""Matching of a header's text to a column of a table of fatigue tests."""

import re
import unicodedata
from functools import lru_cache

from gyropt.core import columns, get_unit_factor, is_unit, normalize_name
from gyropt.tables.schema import (
    FATIGUE_QUANTITIES,
    LOAD_MEASURES,
    OPTIONAL_COLUMNS,
    STRESS_MEASURES,
)
from gyropt.tables.sheet.headers import HeaderMatch, TableSchema, match_header
from gyropt.tabular import split_header

UNSPECIFIED_MEASURE = "unspecified_measure"
"""A pseudo-column for a stress or a load that may be an amplitude, a maximum or a range."""

_SHARED_COLUMNS = {
    columns.LAB,
    columns.SPECIMEN,
    columns.ARCHITECTURE,
    *columns.SETTINGS,
    *OPTIONAL_COLUMNS,
} - {columns.STRAIN_METHOD}

# Every pattern is matched after `normalize_name`.
_STRESS = "stress|spannung|contrainte|sigma|σ|s"
_LOAD = "load|force|kraft|last|[fp]"
_NEUTRAL = "applied|nominal|cyclic|fatigue|test|level|axial|compress(ive|ion)|tensile|of"
# In the order of STRESS_MEASURES and LOAD_MEASURES.
_MEASURE_PATTERNS = (
    "s?amplitude|ampl?|alternating|alt|a",
    "max(imum|imal)?|peak|upper|ober",
    "range|delta|δ",
)
_CYCLES = (
    "(fatigue|total|test|load)?(life(time)?|((number|no|num|nr|n)(of)?)?cycles?(count)?)"
    "((to|at|until)(failure|fracture|break|end)((or)?runout)?|completed|reached|run)?(nf?|cycles)*"
    "|nf(cycles)?|(last|schwing)spiel(e|zahl)n?|zyklen|ciclos|cicli"
)
# For each column, the patterns of its unambiguous and its ambiguous names.
_NAMES = {
    columns.CYCLES: (_CYCLES, "n"),
    columns.STRESS_RATIO: (
        "r?(stress|load|force)ratior?|r(ratio|value|wert)|(spannungs|last)verh(ä|ae?)ltnis",
        "r|ratio",
    ),
    columns.RUNOUT: (
        "(is)?(runouts?|censored|suspended|survived|durchl(ä|ae?)ufer)(yn|yesno)?",
        "ro|(test)?(status|result|outcome)|(is)?(fail(ed|ure)|fractured?|broken?)(yn|yesno)?",
    ),
    columns.FINISH: ("(surface)?finish(ing)?|surface(condition|state|treatment)", ""),
    columns.DEVICE: ("(device|implant|cage|part)(design|name|type)?", "design(name|id)?"),
    columns.LOAD_MODE: ("(load(ing)?|test)(mode|case)|load(ing)?type", "mode|loading|testtype"),
}
_SUPERSCRIPTS = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_CYCLE_SCALE = re.compile(
    r"(?:[x×*]\s*)?(?:(?:10\^|1e\+?)(?P<power>\d+)|1(?P<zeros>(?:[, ]?000)+))"
    r"|(?<![a-z])(?P<word>(?:kilo|mega|k|m)cycles|thousands?|millions?|mio|k|m)(?![a-z])",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)  # header detection matches the same cells several times
def match_fatigue_header(text: str, default_unit: str = "") -> HeaderMatch | None:
    """Like `match_header`, for a table of fatigue tests."""
    if match := _match_cycles(text, default_unit) or _match_measure(text, default_unit):
        return match
    name, unit = split_header(text)
    for candidate in (text, text if is_unit(unit) else name):  # brackets may hold `yes/no`
        for column, patterns in _NAMES.items():
            for pattern, is_ambiguous in zip(patterns, (False, True), strict=True):
                if pattern and re.fullmatch(pattern, normalize_name(candidate)):
                    has_unit = column == columns.CYCLES and candidate != text
                    return HeaderMatch(column, unit if has_unit else "", is_ambiguous)
    match = match_header(text, default_unit)
    return match if match and match.column in _SHARED_COLUMNS else None


def normalize_powers(text: str) -> str:
    """Return `text` in NFKC form, but with `10⁶` as `10^6` and not as `106`."""
    return unicodedata.normalize("NFKC", _SUPERSCRIPTS.sub(r"^\g<0>", text))


def _match_cycles(text: str, default_unit: str) -> HeaderMatch | None:
    """Match a life in multiples of a cycle, such as `kilocycles` or `Nf (×10⁶)`."""
    text = normalize_powers(f"{text} {default_unit}")
    if not (scale := _CYCLE_SCALE.search(text)):
        return None
    name = normalize_name(text[: scale.start()] + text[scale.end() :]).removesuffix("in")
    unit = scale["word"] or f"x10^{scale['power'] or scale['zeros'].count('0')}"
    is_life = re.fullmatch(f"{_CYCLES}|n(cycles)?", name) or (not name and "cycles" in unit.lower())
    return HeaderMatch(columns.CYCLES, unit) if is_life else None


def _match_measure(text: str, default_unit: str) -> HeaderMatch | None:
    """Match a stress or a load. Its name or else its unit must say which of the two it is."""
    name, unit = split_header(text)
    if not is_unit(unit):
        name, unit = text, default_unit
    name = normalize_name(name)
    for noun, base_unit, measures in (
        (_STRESS, "MPa", STRESS_MEASURES),
        (_LOAD, "kN", LOAD_MEASURES),
    ):
        has_unit, other = bool(get_unit_factor(unit, base_unit)), f"({noun}|{_NEUTRAL})"
        is_symbol = len(name) <= 2  # Sa is a roughness too
        if unit and not has_unit and (is_symbol or not re.search("stress|load|force", name)):
            continue
        for column, measure in zip(measures, _MEASURE_PATTERNS, strict=True):
            is_match = re.fullmatch(f"{other}*(({measure}){other}*)+", name)
            is_named = not re.fullmatch(f"({measure}|{_NEUTRAL})+", name)
            if is_match and (is_named or has_unit):
                return HeaderMatch(column, unit, is_ambiguous=is_symbol)
        if re.fullmatch(f"{other}+", name) and (has_unit or re.search("stress|load$|force", name)):
            return HeaderMatch(UNSPECIFIED_MEASURE, unit)
    return HeaderMatch(UNSPECIFIED_MEASURE, unit) if name == "amplitude" and not unit else None


FATIGUE_SCHEMA = TableSchema(
    match_fatigue_header,
    results=[columns.CYCLES],
    inputs=FATIGUE_QUANTITIES,
    expected_columns=[columns.DENSITY, columns.FINISH, columns.CONDITION],
    strict_columns=[*FATIGUE_QUANTITIES, columns.RUNOUT, columns.FINISH],
)
