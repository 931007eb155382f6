"""A specimen's name and dimensions, from the text that a machine writes above its curve."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import takewhile

from gyropt.core import get_unit_factor, is_unit, normalize_name, parse_number
from gyropt.tabular import Row, split_header

_LABEL_PREFIX = "(specimen|sample|coupon|proben?|initial|original|outer|anfangs|ausgangs)*"
_DIMENSION_LABELS = {
    key: re.compile(f"{_LABEL_PREFIX}({names})([a-z]0)?")
    for key, names in {
        "area": "(crosssection(al)?)?area|crosssection|(querschnitts?)?fl[aä]che"
        "|querschnitt|section|[as][0o]|área|断面積|截面积|alan",
        "height": "(anvil)?height|h[oö]he|hauteur|altura|altezza|h0|高さ|高度|y[uü]kseklik",
        "gauge": "(.*(gauge|gage)length|messl[aä]nge)(standard(weg|travel))?|l[0o]"
        "|標点距離|标距|つかみ具間距離",
        "length": "length|l[aä]nge|longueur|長さ",
        "width": "width|breite|largeur|ancho|larghezza|b0|幅|宽度",
        "thickness": "thickness|depth|dicke|[eé]paisseur|espesor|spessore|厚さ|厚度",
        "diameter": "(gauge)?diameter|durchmesser|diam[eè]tre|di[aá]metro|d0|直径",
    }.items()
}
_NAME_LABEL = re.compile(r"(specimen|sample|coupon|proben?)(name|label|id|bezeichnung|kennung)?")
_LABEL_AND_VALUE = re.compile(
    r"(.*?)\s*(?:[:=]\s*|(?:(?<=\D)|(?<=[a-zA-Z]0))\s)([\d.,]+(?:[eE][+-]?\d+)?\s*\S*)"
)
# Only if the first two of three sizes are equal is the third known to be the height.
_SQUARE_PRISM = re.compile(
    r"(?:size|dimensions|abmessungen)\W*([\d.,]+) ?[x×] ?\1 ?[x×] ?([\d.,]+) ?([a-z]*)$",
    re.IGNORECASE,
)
_MAX_LINE_CHARACTERS = 200  # bounds the backtracking of the two patterns above

type _Entry = tuple[str, str, str]
"""The cells of a label, a unit and a value."""


@dataclass(frozen=True)
class Dimensions:
    """A specimen's sizes. An unknown one is None."""

    area_mm2: float | None = None
    height_mm: float | None = None
    gauge_length_mm: float | None = None

    @classmethod
    def merge(cls, sources: Iterable[Dimensions]) -> Dimensions:
        """Take each size from the first source that has it."""
        sizes = zip(*map(astuple, sources), strict=True)
        return cls(*(next(filter(None, candidates), None) for candidates in sizes))


def parse_specimen_names(rows: Sequence[Row]) -> list[str]:
    """Return the names in lines such as `Specimen label, S01`."""
    names = []
    for row in rows:
        cells = list(filter(None, row))
        if len(cells) == 1:
            cells = re.split(r"\s*[:=]\s*", cells[0], maxsplit=1)
        match cells:
            case [label, name] if name and _NAME_LABEL.fullmatch(
                normalize_name(_strip_section(label))
            ):
                names.append(name)
    return names


def parse_dimensions(
    rows: Sequence[Row], names: Sequence[str], decimal: str, default_unit: str
) -> Dimensions:
    """Return the dimensions that `rows` state. One with two different values is unknown.

    Parameters
    ----------
    rows : sequence of rows
    names : sequence of str
        The specimen's names, which select its row in a table of several specimens.
    decimal : str
        The file's decimal mark.
    default_unit : str
        The unit of a length that states none. If empty, such a size is unknown.
    """
    values = defaultdict(set)
    for label, unit_cell, cell in [*_iter_line_entries(rows), *_iter_table_entries(rows, names)]:
        key, label_unit = _parse_label(label)
        if key and (number := parse_number(cell, decimal)):
            value, unit = number
            power = "2" if key == "area" else ""
            unit = unit or unit_cell.strip("()[]") or label_unit or default_unit + power
            if (factor := get_unit_factor(unit, "mm" + power)) and value > 0:
                values[key].add(value * factor)
    return _derive_dimensions({key: v.pop() for key, v in values.items() if len(v) == 1})


def _derive_dimensions(sizes: dict[str, float]) -> Dimensions:
    """Return the area and the lengths that follow from `sizes`, keyed as `_DIMENSION_LABELS`."""
    height, gauge = sizes.get("height"), sizes.get("gauge")
    sides = [sizes[key] for key in ("width", "thickness", "length") if key in sizes]
    if len(sides) == 3 and len(set(sides)) == 1:  # a cube, in any orientation
        height, sides = height or gauge or sides[0], sides[:2]
    elif len(sides) == 3 and sides[2] in (height, gauge):
        sides = sides[:2]
    areas = []
    if len(sides) == 2 and (height or gauge or "length" not in sizes):
        areas.append(math.prod(sides))
    if "diameter" in sizes:
        areas.append(math.pi * sizes["diameter"] ** 2 / 4)
        height = height or (sides[0] if len(sides) == 1 and "width" not in sizes else None)
    if sizes.keys() == {"area", "length"}:
        height = sizes["length"]
    return Dimensions(sizes.get("area", areas[0] if len(areas) == 1 else None), height, gauge)


def _iter_line_entries(rows: Sequence[Row]) -> Iterator[_Entry]:
    """Yield the entries of `Area, 225, mm²`, `Area, (mm²), 225` and `Area: 225 mm²`."""
    for row in rows:
        cells = list(filter(None, row))
        for i, label in enumerate(cells):
            if _parse_label(label)[0]:
                values = [*takewhile(lambda c: parse_number(c) or _is_unit_cell(c), cells[i + 1 :])]
                unit = next(filter(_is_unit_cell, values), "")
                yield from ((label, unit, cell) for cell in values)
        # A line of plain text may have been split at its spaces, or at a decimal comma.
        for line in {*cells, " ".join(cells)}:
            if match := _LABEL_AND_VALUE.fullmatch(line[:_MAX_LINE_CHARACTERS]):
                yield match[1], "", match[2]
            if match := _SQUARE_PRISM.search(line[:_MAX_LINE_CHARACTERS]):
                side, height, unit = match.groups()
                yield from [("width", unit, side), ("depth", unit, side), ("height", unit, height)]


def _iter_table_entries(rows: Sequence[Row], names: Sequence[str]) -> Iterator[_Entry]:
    """Yield the entries of a row of labels, an optional row of units, and a row per specimen."""
    name_keys = set(map(normalize_name, names)) - {""}
    for i, labels in enumerate(rows):
        if not any(_parse_label(label)[0] for label in labels) or any(map(parse_number, labels)):
            continue
        below = list(rows[i + 1 :])
        units = below.pop(0) if below and any(map(_is_unit_cell, below[0])) else []
        body = list(takewhile(lambda row: any(map(parse_number, row)), below))
        for row in [row for row in body if name_keys & set(map(normalize_name, row[:2]))] or body:
            for column, (label, cell) in enumerate(zip(labels, row, strict=False)):
                yield label, units[column] if column < len(units) else "", cell


def _parse_label(label: str) -> tuple[str | None, str]:
    """Return the key in `_DIMENSION_LABELS` that a label names, or None, and the label's unit."""
    name, unit = split_header(_strip_section(label))
    name = normalize_name(name)
    if "final" in name:
        return None, unit
    keys = (key for key, pattern in _DIMENSION_LABELS.items() if pattern.fullmatch(name))
    return next(keys, None), unit


def _strip_section(label: str) -> str:
    """Return `Width` for `Specimen properties : Width`, as Bluehill writes it."""
    return label.rstrip(":= ").rpartition(":")[2].lstrip("# ")


def _is_unit_cell(cell: str) -> bool:
    return is_unit(cell.strip("()[]"))
