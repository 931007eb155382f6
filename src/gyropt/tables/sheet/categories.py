"""Recognition of categorical values in free text: lattices, surface finishes and alloys."""

import re
from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from gyropt.core import ARCHITECTURE_PATTERNS, GYROID, match_alloy, normalize_name

_STOP_WORDS = (
    "tpms|lattices?|based|phase|type|structures?|surface|uniform|specimens?|samples?|tests?"
)
_SURFACE_PATTERNS = {
    "gyroid": "(schoens?)?(g[yi]ro[iï]de?s?|gyr|g)",
    "diamond": "(schwart?z)?(diamonds?|diamante?|d)",
    "primitive": "(schwart?z)?(primitives?|p)",
    "iwp": "(schoens?)?(iwp|iwrappedpackage)",
}
# Used only if the header does not establish that the column names lattices.
_OTHER_LATTICES = (
    "^(f2|sc|s|f)?[bf]ccz?(bcc|fcc)?$|^sc$|simplecubic|octet|octahedr|kelvin|dodecahedr|cuboctahedr|honeycomb"
    "|voronoi|auxetic|reentrant|truss|stochastic|spinod|fluorite|splitp|neovius|lidinoid|^frd$|^octo$"
    "|fischerkoch|^fks$|^clp$|^pmy$|schwart?z.|schoen.|gyroid|diamond$|primitive|iwp"
)
_FINISHES = (
    "^as|^ab$|etch|polish|blast|peen|machin|mill|turn|ground|grind|coat|anodi[sz]|tumbl|treat"
    "|rough|smooth|raw|clean|pickl|finish|chem|^ra\\d"
)
# Used only to decide whether a column such as `Powder` holds alloys, or lots and suppliers.
_OTHER_ALLOYS = re.compile(
    r"inconel|niti(nol)?\b|steel|tantal|\b(in-?|(?-i:IN ))\d{3}[a-z]?\b"
    r"|\b(ti|al|co|cu|mg)[-\d]+(al|si|cr|nb|ta|mo|zr)"
    r"|(?-i:\b(Ti|Al|Co|Cu|Mg)(Al|Si|Cr|Nb|Ta|Mo|Zr))",
    re.IGNORECASE,
)
_GROUP_CODE = re.compile(r"(gr|[a-z])\W?\d+", re.IGNORECASE)  # Gr2 and F136 may be alloys or not
_EQUIPMENT = re.compile("plate|substrate|recoat|blade|fixture|anvil|punch|grip", re.IGNORECASE)
# A longer cell is a remark that mentions an alloy or a lattice.
_MAX_ALLOY_WORD_COUNT = 5
_MAX_LATTICE_WORD_COUNT = 2


@dataclass(frozen=True)
class LatticeName:
    """The lattice that a cell names, such as "Sheet gyroid", "Schwarz D" or "BCC".

    `surface` is a key of `SURFACES` or, for any other, the cell's text. `is_certain` is true if
    the text can only be a lattice's name, unlike the single letter "D".
    """

    architecture: str | None = None
    surface: str | None = None
    is_certain: bool = False

    @property
    def is_supported(self) -> bool:
        return self.surface in _SURFACE_PATTERNS

    @property
    def is_unrecognized(self) -> bool:
        return bool(self.surface) and not (
            self.is_certain or self.is_supported or self.architecture
        )


@lru_cache(maxsize=1024)
def parse_lattice_name(text: str) -> LatticeName:
    name, architecture = re.sub(rf"{_STOP_WORDS}|\d+$", "", normalize_name(text)), None
    for candidate, pattern in ARCHITECTURE_PATTERNS.items():
        remainder, match_count = re.subn(f"^({pattern})|({pattern})$", "", name, count=1)
        if match_count:
            name, architecture = remainder, candidate
            break
    if not name:
        return LatticeName(architecture, is_certain=bool(architecture))
    for surface, pattern in _SURFACE_PATTERNS.items():
        if re.fullmatch(pattern, name):
            return LatticeName(architecture, surface, bool(architecture) or len(name) > 1)
    return LatticeName(architecture, text, bool(re.search(_OTHER_LATTICES, name)))


def is_finish(text: str) -> bool:
    """Return whether a cell under `surface` names a surface finish instead of a lattice."""
    is_lattice = parse_lattice_name(text).is_certain
    return not is_lattice and bool(re.search(_FINISHES, normalize_name(text)))


def search_surface(text: str) -> str:
    """Return the only lattice that a specimen's name or a caption mentions (`BCC-3`), or ""."""
    names = map(parse_lattice_name, re.findall(r"(?i)split.?p|i.?wp|[^\W\d_]{3,}", text))
    surfaces = {name.surface for name in names if name.is_certain and name.surface}
    return surfaces.pop() if len(surfaces) == 1 else ""


def is_lattice_column(cells: pd.Series) -> bool:
    """Return whether the non-empty `cells` under an ambiguous header (`Type`) name lattices."""
    names = [parse_lattice_name(cell) for cell in cells.unique()]
    # G, D and P, or no cells yet. But D10 and D12 with no G10 are diameters, or design numbers.
    is_abbreviated = all(name.is_supported for name in names) and (
        GYROID.name in {name.surface for name in names} or "".join(cells).isalpha() or cells.empty
    )
    return is_abbreviated or any(name.is_certain for name in names)


def is_surface_column(cells: pd.Series, *, allow_letters: bool = False) -> bool:
    """Return whether most non-empty `cells` name a surface, or half do and one is a gyroid."""
    unique_cells = cells.unique()
    names = {
        cell: parse_lattice_name(cell)
        for cell in unique_cells
        if len(cell.split()) <= _MAX_LATTICE_WORD_COUNT and not cell[0].isdigit()
    }
    surface_cells = [
        cell
        for cell, name in names.items()
        if (name.is_certain and name.surface) or (allow_letters and name.is_supported)
    ]
    is_half_enough = len(names) == len(unique_cells) and any(
        names[cell].surface == GYROID.name for cell in surface_cells
    )
    return 2 * cells.isin(surface_cells).sum() > len(cells) - is_half_enough


def is_alloy_name(text: str) -> bool:
    return bool(match_alloy(text) or _OTHER_ALLOYS.search(text))


def is_alloy_column(title: str, cells: pd.Series) -> bool:
    """Return whether at least half of the non-empty `cells` name the specimen's alloy."""
    names = [
        cell
        for cell in cells.unique()
        if len(cell.split()) <= _MAX_ALLOY_WORD_COUNT and not _GROUP_CODE.fullmatch(cell)
        if re.search(r"[^\W\d]|^\d\.\d{4}$", cell) and is_alloy_name(cell)
    ]
    return (
        bool(names) and 2 * cells.isin(names).sum() >= len(cells) and not _EQUIPMENT.search(title)
    )
