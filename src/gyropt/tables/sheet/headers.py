"""Matching of a header's text to a column of the schema. Add new synonyms to `_NAMES`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from gyropt.core import TI64, columns, get_cycle_factor, get_unit_factor, is_unit, normalize_name
from gyropt.tables.schema import CONFIRMED, QUANTITIES, RESULTS, RIG_CORRECTED
from gyropt.tabular import split_header, split_header_stack

DIMENSIONS = "dimensions"
"""A pseudo-column that holds a whole size in one cell, such as `10 x 10 x 15`."""

_DENSITY = (
    "(rel(ative)?|lattice|apparent)?(density|dens|dichte|densit[eéà]|densidade?)(relativ[ae]|rd|ρ|rho)?"
    "|(lattice|total)?(porosity|porosit[eéà]|porosit[aä]t|porosidade?)"
    "|(vol(ume)?|solid|solidvolume)frac(tion)?"
)
_DESIGNED = "(as)?design(ed)?|nominal|target|cad|theoretical|drawn"
_MEASURED = (
    "meas(ured)?|actual|real|(as)?(built|printed)|weighed|dryweigh(t|ing)|archimedes|[uμ]?ct"
)
_MEAN = "mean|average|avg"
_TESTED = f"compress(ive|ion)|comp|meas(ured)?|actual|test(ed)?|exp(erimental)?|{_MEAN}"
_BULK = "nominal|set(point)?|infill|fill|core|bulk|volume|hatch(ing)?|laser"
_OFFSET = "02|offset|at"
_SPECIMEN = f"specimen|sample|coupon|{_MEAN}|measured"


def _allow_qualifiers(noun: str, qualifiers: str) -> str:
    """Return a pattern for `noun` with any number of `qualifiers` before or after it."""
    return f"({qualifiers})*({noun})({qualifiers})*"


# For each column, the patterns of its unambiguous and its ambiguous names, after `normalize_name`.
# An ambiguous name counts only if the unit and the values fit: "E (J/mm³)" is not a modulus, and
# "t" may be a wall thickness.
_NAMES = {
    columns.LAB: ("lab(oratory)?(name|id)?", ""),
    columns.ARCHITECTURE: (
        "(gyroid|lattice|tpms)?arch(itecture)?(type)?|sheet(or)?(network|skeletal|solid)"
        "|(gyroid|lattice|tpms|structure|(unit)?cell)(type|topology|family|name)|topology|tpms",
        "type?|tipo|stru[ck]ture?|gyroid|lattice|geometry|variant|form|kind|morphology|phase"
        "|shape|pattern|family",
    ),
    columns.SURFACE: ("(tpms|minimal|lattice)surface(type)?", "surface(type)?"),
    columns.POWER: (_allow_qualifiers("(power|pwr)p?", f"{_BULK}|beam"), "pl?|laser|wattage"),
    columns.SPEED: (
        _allow_qualifiers("(speed|velocity)v?|scanrate", f"{_BULK}|scan(ning)?"),
        "vs?",
    ),
    columns.HATCH: (
        _allow_qualifiers("hatch(ing)?(spacing|space|distance|dist|width|pitch)?h?", _BULK)
        + "|(scan|line)spacing",
        "h[ds]?|spacing",
    ),
    columns.LAYER: (
        _allow_qualifiers("(powder)?layer(thickness|thick|height|size)t?", _BULK),
        "layer|l?t",
    ),
    columns.DENSITY: (
        _allow_qualifiers(_DENSITY, f"{_DESIGNED}|{_MEAN}"),
        _allow_qualifiers("rd|vf|(ρ|rho)(r|rel|ρs)?", _DESIGNED),
    ),
    columns.MEASURED_DENSITY: (_allow_qualifiers(f"{_DENSITY}|rd|vf", f"{_MEASURED}|{_MEAN}"), ""),
    columns.CELL: (
        _allow_qualifiers("(unit)?cell(edge)?(size|length|dimension)?l?|ucsize", _DESIGNED),
        "ucs?",
    ),
    columns.MODULUS: (
        _allow_qualifiers(
            "(youngs?|elastic|e)?(modulus(ofelasticity)?e?|mod(ofelasticity)?)",
            f"{_TESTED}|apparent|effective",
        )
        + "|quasielastic(gradient|modulus)|ym",
        _allow_qualifiers("ec?|stiffness", _TESTED),
    ),
    columns.UNLOADING_MODULUS: (
        _allow_qualifiers(
            "unloading(modulus|gradient|e)|(modulus|e)unloading|elasticgradient", _TESTED
        ),
        "",
    ),
    # A compressive strength is the peak, and ISO 13314's proof strength is at 1 %: neither is here.
    columns.YIELD: (
        _allow_qualifiers("yield(strength|stress|point)?(σy|ys)?", f"{_TESTED}|{_OFFSET}")
        + f"|({_TESTED}|02)*(proof|offset)stress(02)?|02(proof|offset)strength|proofstrength02",
        _allow_qualifiers("ys|rp02|(σ|sigma|s)(ys?|02)", _TESTED)
        + f"|({_MEAN})?strength({_MEAN})?",
    ),
    columns.MATERIAL: (
        "material|alloy",
        "(powder|metal|material|alloy)(s|type|material|alloy|grade|name)?|grade|feedstock|composition"
        "|mat|werkstoff|legierung|mat[eé]riau|materiale|材料",
    ),
    columns.CONDITION: (
        "(heat|thermal|post)?treat(ment)?|(heattreat(ment)?|ht|material)(condition|state)|ht",
        "condition|postprocess(ing)?",
    ),
    columns.STRAIN_METHOD: (
        "strain(measure(ment|d)?)?(method|source|from|by)|strainmeasure(ment)?",
        "strain|(measurement)?method",
    ),
    columns.BUILD: ("build(plate|job)?(id|no|nr|name|number)?", "printjob"),
    columns.MASS: (_allow_qualifiers("mass|weight", f"{_SPECIMEN}|dry"), "m"),
    columns.VOLUME: (_allow_qualifiers("volume", f"{_SPECIMEN}|bulk|envelope|bounding|outer"), ""),
    columns.AREA: (_allow_qualifiers("(crosssection(al)?)?area|crosssection", _SPECIMEN), ""),
    columns.HEIGHT: (_allow_qualifiers("height", _SPECIMEN), ""),
    columns.WIDTH: (_allow_qualifiers("width", _SPECIMEN), ""),
    columns.LENGTH: (_allow_qualifiers("length", _SPECIMEN), ""),
    columns.DEPTH: (_allow_qualifiers("depth|breadth|thickness", _SPECIMEN), ""),
    columns.DIAMETER: (_allow_qualifiers("diameter|dia|ø", _SPECIMEN), ""),
    DIMENSIONS: (_allow_qualifiers("dimensions|size", _SPECIMEN), ""),
    columns.SIZE_SOURCE: ("sizesource", ""),
    columns.SPECIMEN: (
        "specimen(name|id|label|no)?",
        "(sample|coupon|probe)(name|id|label|no)?|id|name",
    ),
    columns.DOI: ("doi", ""),
    columns.CURVE_ID: ("curveid", ""),
    RIG_CORRECTED: ("rigcorrected", ""),
    CONFIRMED: ("confirmed", ""),
}
# Any other header with one of these keywords and a compatible unit is a candidate for the column.
_KEYWORDS = {
    columns.POWER: r"power|\bp\b|leistung|puissance|poten[cz]i?a|功率",
    columns.SPEED: r"speed|veloci|\bv\b|geschwindigkeit|vitesse|速度",
    columns.HATCH: r"hatch.*(offset|abstand)|spurabstand|扫描间距",
    columns.LAYER: r"slice|schicht(dicke|höhe|stärke)|couche|\bcapa\b|层厚",
    columns.CELL: r"zell(en)?größe|cellule|celda",
    columns.UNLOADING_MODULUS: r"unload.*(modul|slope|stiff|gradient)|(modul|\be\b).*unload",
    columns.MODULUS: r"m[oó]dul|young|\be\b|模量",
    columns.YIELD: r"yield|streckgrenze|dehngrenze|stauchgrenze|屈服",
}
_OTHER_RESULT_QUALIFIER = re.compile(
    r"\b(low|high|lower|upper|shear|bone|metal|parent|base|material|tangent|hardening|plateau"
    r"|tensile|flexural|bending|specific|normali[sz]ed|calc(ulated)?|err|uncertainty|spread"
    r"|scatter|expected|required|gibson|ultrasonic|1(?= ?%))\b",
    re.IGNORECASE,
)
_UNCERTAINTY_SUFFIX = re.compile(
    r"(mean|avg|average)?\s*(±|\+/?-)\s*(s\.?d\.?|std\.?( ?dev\.?)?|σ)", re.I
)

UNCERTAINTY_PATTERN = (
    r"s\.?d\.?|std|(std?\.? ?)?dev(iation|\.)?|stabw\.?|σ|±|error|sem?|co?v|ci"
    "|min(imum)?|max(imum)?"
)
# These words, beside a name or in the cell above it, mark a different quantity.
_EXCLUDING_QUALIFIERS = {
    **dict.fromkeys(QUANTITIES, UNCERTAINTY_PATTERN),
    **dict.fromkeys(
        columns.PROCESS,
        f"{UNCERTAINTY_PATTERN}|[ck]onto?urs?|borders?|outline|perimeter|(up|down|(?<!in.))skin|supports?"
        "|tests?|crosshead|loading|gas|recoat(er|ing)|jump",
    ),
    **dict.fromkeys(
        RESULTS,
        f"{UNCERTAINTY_PATTERN}|targets?|design|predict(ed|ions?)|simulat(ed|ions?)|fe[am]?|model|numerical"
        "|ideal|literature|solid|bulk|theor(y|etical)",
    ),
}


_NAME_PATTERNS = [
    (column, re.compile(pattern), is_ambiguous)
    for column, patterns in _NAMES.items()
    for pattern, is_ambiguous in zip(patterns, (False, True), strict=True)
    if pattern
]
_MAX_HEADER_CHARACTERS = 120


@dataclass(frozen=True)
class HeaderMatch:
    """The schema column that a header names.

    Attributes
    ----------
    column : str
    unit : str
        As written in the header.
    is_ambiguous : bool
        The name, such as `E` or `t`, counts only if the unit and the values fit the column.
    is_porosity : bool
        The values are 100 % minus the relative density.
    """

    column: str
    unit: str = ""
    is_ambiguous: bool = False
    is_porosity: bool = False

    @property
    def is_in_g_cm3(self) -> bool:
        is_density = self.column in (columns.DENSITY, columns.MEASURED_DENSITY)
        return is_density and not self.is_porosity and bool(get_unit_factor(self.unit, "g/cm3"))

    @property
    def unit_factor(self) -> float | None:
        """The factor from `unit` to the column's unit. A mass per volume is taken as Ti-6Al-4V."""
        if self.is_in_g_cm3:
            return 100 * (get_unit_factor(self.unit, "g/cm3") or 0) / TI64.solid.density_g_cm3
        return get_column_unit_factor(self.column, self.unit)


def get_column_unit_factor(column: str, unit: str) -> float | None:
    """Return the factor from `unit` to the column's unit: 1 for no unit, None if incompatible."""
    column_unit = QUANTITIES[column].unit
    is_ratio = column_unit == "%" and normalize_name(unit) in ("fraction", "ratio", "1", "01")
    if is_ratio or not unit.strip("-–— "):
        return 1
    if column == columns.CYCLES:
        return get_cycle_factor(unit)
    return get_unit_factor(unit, column_unit) if column_unit else None


@lru_cache(maxsize=4096)  # header detection matches the same cells several times
def match_header(text: str, default_unit: str = "") -> HeaderMatch | None:
    """Return the column that `text` names, or None. `default_unit` applies if it states no unit."""
    if len(text) > _MAX_HEADER_CHARACTERS or not any(map(str.isalpha, text)):
        return None
    text = re.sub(r"0[.,]2\s*%", "02", text)  # the offset of a yield strength is not its unit
    text = re.sub(r"\(\s*\)", "", _UNCERTAINTY_SUFFIX.sub("", text))
    if "±" in text:  # a column that holds only the uncertainty
        return None
    name, unit = split_header(text)
    has_unknown_unit = bool(unit) and not is_unit(unit)
    # Brackets may hold more of the name instead: "Yield strength (0.2 % offset)".
    if has_unknown_unit and normalize_name(unit) and (match := _match_name(text, default_unit)):
        return match
    match = _match_name(name, unit or default_unit) or _match_name(text, default_unit)
    if match and has_unknown_unit:  # "Power (contour)"
        return match if re.search(r"[/\d]", unit) else _apply_qualifier(match, unit)
    if match or text in columns.COLUMNS:
        return match
    return _match_keyword(name, unit or default_unit)


@dataclass(frozen=True, eq=False)
class TableSchema:
    """What the reader must know about one kind of table.

    Attributes
    ----------
    match_header
        Like the function of that name.
    results
        The columns that a test measures.
    inputs
        A row with a value in none of these, but with a result, is a summary of other rows.
    expected_columns
        If one is missing, the user is told to look for it among the unused columns.
    strict_columns
        Besides those of any table: a bad cell in one, or a second such column, is an error.
    """

    match_header: Callable[..., HeaderMatch | None]
    results: Sequence[str]
    inputs: Sequence[str]
    expected_columns: Sequence[str]
    strict_columns: Sequence[str] = ()

    def count_names(self, row: Sequence[str], ignored: Sequence[str] = ()) -> int:
        """Return the number of distinct columns, other than `ignored`, that `row` names."""
        return len({header.column for header in map(self.match_header, row) if header} - {*ignored})


COMPRESSION_SCHEMA: TableSchema = TableSchema(
    match_header, RESULTS, [columns.ARCHITECTURE, *columns.SETTINGS], columns.SETTINGS
)


def match_header_stack(
    cells: Sequence[str],
    main_index: int,
    default_unit: str = "",
    schema: TableSchema = COMPRESSION_SCHEMA,
) -> HeaderMatch | None:
    """Return the column that a multi-row header names, such as `Power (W)` above `Hatch`.

    The cells are first matched as one name. Failing that, the lowest cell that names a column
    counts, with the others as its qualifier. Cells before `main_index` only name column groups.
    """
    names, unit = split_header_stack(cells, default_unit)
    if sum(map(bool, cells)) > 1 and (match := schema.match_header(" ".join(names), unit)):
        return match
    for index in reversed(range(main_index, len(cells))):
        if match := schema.match_header(cells[index], unit):
            qualifier = _UNCERTAINTY_SUFFIX.sub("", " ".join([*names[:index], *names[index + 1 :]]))
            return _apply_qualifier(match, qualifier)
    return None


def _apply_qualifier(match: HeaderMatch, qualifier: str) -> HeaderMatch | None:
    """Return `match` adjusted for words such as `measured`, or None for those such as `contour`."""
    if match.column == columns.DENSITY and re.search(rf"\b({_MEASURED})\b", qualifier, re.I):
        return replace(match, column=columns.MEASURED_DENSITY)
    pattern = _EXCLUDING_QUALIFIERS.get(match.column)
    return None if pattern and re.search(rf"(?<!\w)({pattern})(?!\w)", qualifier, re.I) else match


def _match_keyword(name: str, unit: str) -> HeaderMatch | None:
    """Match by one keyword and a compatible unit.

    A result is not marked ambiguous, so it competes with a column of a standard name: either may
    hold the measured values.
    """
    words = name.replace("_", " ")
    for column, keywords in _KEYWORDS.items():
        if re.search(keywords, words, re.I) and get_unit_factor(unit, QUANTITIES[column].unit):
            if column in RESULTS and _OTHER_RESULT_QUALIFIER.search(words):
                return None
            match = HeaderMatch(column, unit, is_ambiguous=column not in RESULTS)
            return _apply_qualifier(match, words)
    return None


def _match_name(text: str, unit: str) -> HeaderMatch | None:
    """Match the whole of `text` against each column's names."""
    name = normalize_name(text)
    for column, pattern, is_ambiguous in _NAME_PATTERNS:
        if pattern.fullmatch(name):
            # A speed per minute is usually the crosshead's, and rarely the laser's.
            is_ambiguous |= column == columns.SPEED and unit.endswith("min") and "scan" not in name
            match = HeaderMatch(column, unit, is_ambiguous, is_porosity="poros" in name)
            if is_ambiguous and column in QUANTITIES and match.unit_factor is None:
                return None
            # Lattices are designed in per cent, so a mass per volume is a measurement.
            if match.is_in_g_cm3 and not re.search(_DESIGNED, name):
                return replace(match, column=columns.MEASURED_DENSITY)
            return match
    return None
