"""Alloys: the built-in ones, the recognition of their names, and user-defined ones from TOML."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from math import inf
from os import PathLike
from pathlib import Path
from typing import Any

from gyropt.core.errors import InputError
from gyropt.core.text import normalize_name
from gyropt.core.units import parse_quantity

_MAX_DENSITY_G_CM3 = 23  # osmium's; a value in kg/m³ is far above it
_STRENGTH_MARGIN = 2  # allows for heat treatment, and for thin walls that cool faster

# Each is matched in lower case. A space stands for any punctuation, or none.
_SPELLINGS = {
    "Ti-6Al-4V": "ti(tanium)? 6 a[li] 4 v(eli)?|ti al 6 v 4|ti(tanium)? 6 4(eli)?|ta 6 v(eli)?"
    "|tc 4(eli)?|[bv]t 6|вт 6|3 716[45]|r5640[017]|f 136|f 2924|f 3001",
    "CP-Ti": "c p ti(tanium)?|ti(tanium)? c p|(pure|unalloyed) ti(tanium)?|reintitan"
    "|3 70[2356]5|r50(250|400|550|700)|f 67",
    "316L": "(ss|sus|aisi)? 316 l(vm|ss)?|1 44(04|35|41)|s316[07]3|x2 cr ni mo 17 12 2|f 138",
    "CoCrMo": "co cr( mo)?|co 2[89] cr 6 mo|co cr 28 mo 6?|cobalt chrom(e|ium)( molybdenum)?"
    "|r30075|r3153[78]|f 75|f 1537",
    "AlSi10Mg": "al si 10 mg|al 10 si( 0 [345])? mg|3 238[12]|ac 43000",
}
_TITANIUM_GRADES = {"Ti-6Al-4V": "5|23", "CP-Ti": "[1-4]"}  # ASTM's
_GRADE = "(ti(tanium)?)? gr(ade?)? ({})(eli)?"
_BARE_GRADE_WORDS = {"astm", "eli", "powder"}  # other metals have grades too

# Any of these beside a name makes it another alloy, or a composite.
_ADDITIVE_WORDS = {
    *("ag", "al", "ce", "cr", "cu", "er", "fe", "hf", "la", "mg", "mn", "mo", "nb", "ni", "pd"),
    *("ru", "sc", "si", "sn", "ta", "zn", "zr", "boron", "copper", "nickel", "niobium", "silver"),
    *("tantalum", "tungsten", "cnt", "cnts", "graphene", "sic", "tib", "tic", "tin", "tio", "wc"),
    *("zro", "composite", "reinforced"),
}
_PLACEHOLDER = "\0"  # replaces a matched name
_ADDITIVE_AMOUNT = re.compile(
    rf"(wt|vol|at)\W*%|{_PLACEHOLDER}\s*\+\s*\d|{_PLACEHOLDER}(-?[\d.]+|\s*\+\s*)[bcnowy]\b"
    rf"|{_PLACEHOLDER}-w\b|\b(b4c|y2o3)\b"
)


@dataclass(frozen=True)
class Solid:
    """The mechanical properties of an isotropic metal. The defaults are those of Ti-6Al-4V.

    Parameters
    ----------
    modulus_mpa : float
        Young's modulus.
    yield_strength_mpa : float
        Positive, and below the modulus.
    poisson : float
        Poisson's ratio, between -1 and 0.5.
    density_g_cm3 : float
        Between 0 and 23.

    Raises
    ------
    InputError
        If a value is out of range.
    """

    modulus_mpa: float = 114_000.0
    yield_strength_mpa: float = 970.0
    poisson: float = 0.342
    density_g_cm3: float = 4.43

    def __post_init__(self) -> None:
        if not 0 < self.yield_strength_mpa < self.modulus_mpa < inf:
            raise InputError(
                "The solid's yield strength must be positive and below its modulus, got "
                f"{self.yield_strength_mpa:g} and {self.modulus_mpa:g} MPa.",
                "A bare stress is in MPa: write 114GPa or 114000.",
                "solid",
            )
        if not -1 < self.poisson < 0.5:
            raise InputError(
                f"Poisson's ratio must lie between -1 and 0.5, not {self.poisson:g}.",
                field="poisson",
            )
        if not 0 < self.density_g_cm3 < _MAX_DENSITY_G_CM3:
            raise InputError(
                f"The metal's density must be between 0 and {_MAX_DENSITY_G_CM3} g/cm³, "
                f"got {self.density_g_cm3:g}.",
                "Check the unit: titanium has 4.5.",
                "density_g_cm3",
            )


@dataclass(frozen=True)
class MeltingProperties:
    """An alloy's thermal constants for the melt-pool model. Sources: docs/printability.md."""

    liquidus_k: float
    solid_heat_capacity_j_mm3_k: float
    liquid_heat_capacity_j_mm3_k: float
    liquid_conductivity_w_mm_k: float
    flat_absorptivity: float  # of a melt with no keyhole, for a fibre laser

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 < value < inf:
                raise InputError(f"{name} must be positive, got {value:g}.", field="melting")
        if self.flat_absorptivity > 1:
            raise InputError(
                f"flat_absorptivity must be at most 1, got {self.flat_absorptivity:g}.",
                field="melting",
            )


@dataclass(frozen=True)
class Alloy:
    """A printable metal.

    Parameters
    ----------
    name : str
        As it appears in a table's `material` column.
    solid : Solid
    most_strength_mpa : float, optional
        An upper bound on its yield strength in any condition, and so on any lattice's. The default
        is twice that of `solid`.
    melting : MeltingProperties, optional
        None if the constants are not known.

    Raises
    ------
    InputError
        If `most_strength_mpa` is below the yield strength of `solid`.
    """

    name: str
    solid: Solid
    most_strength_mpa: float = 0
    melting: MeltingProperties | None = None

    def __post_init__(self) -> None:
        yield_mpa = self.solid.yield_strength_mpa
        if not self.most_strength_mpa:
            object.__setattr__(self, "most_strength_mpa", _STRENGTH_MARGIN * yield_mpa)
        if not yield_mpa <= self.most_strength_mpa < inf:
            raise InputError(
                f"most_strength_mpa must be finite and at least the yield strength, {yield_mpa:g}, "
                f"got {self.most_strength_mpa:g}.",
                field="most_strength_mpa",
            )

    def __str__(self) -> str:
        return self.name


TI64 = Alloy(
    "Ti-6Al-4V",
    Solid(),
    most_strength_mpa=1_500,  # as built it is martensitic, and far stronger than the nominal solid
    melting=MeltingProperties(
        liquidus_k=1923,
        solid_heat_capacity_j_mm3_k=4430e-9 * 526,
        liquid_heat_capacity_j_mm3_k=3920e-9 * 831,
        liquid_conductivity_w_mm_k=33.4e-3,
        flat_absorptivity=0.26,
    ),
)
# Sources: docs/alloys.md. Each yield strength is that of the metal as built.
CP_TI = Alloy(
    "CP-Ti",
    Solid(105_000, 380, poisson=0.34, density_g_cm3=4.51),  # grade 2
    most_strength_mpa=950,  # the name also covers grade 4, which yields at up to 610 MPa
)
STEEL_316L = Alloy("316L", Solid(193_000, 490, poisson=0.28, density_g_cm3=7.99))
COCRMO = Alloy("CoCrMo", Solid(210_000, 1_020, poisson=0.29, density_g_cm3=8.29))
ALSI10MG = Alloy("AlSi10Mg", Solid(72_000, 255, poisson=0.33, density_g_cm3=2.67))
ALLOYS = {alloy.name: alloy for alloy in (TI64, CP_TI, STEEL_316L, COCRMO, ALSI10MG)}

AlloyLike = Alloy | str | PathLike[str]
"""An alloy, its name, or the path of a TOML file that describes it."""


def match_alloy(text: str, user_alloys: Iterable[Alloy] = ()) -> Alloy | None:
    """Return the alloy that a cell names, or None. `user_alloys` override the built-in ones."""
    name = _match_builtin_name(text)
    for alloy in user_alloys:
        if normalize_name(alloy.name) in (normalize_name(text), name and normalize_name(name)):
            return alloy
    return ALLOYS[name] if name else None


def resolve_alloy(material: AlloyLike) -> Alloy:
    """Return the alloy that a `material` argument refers to.

    Raises
    ------
    InputError
        If the name is unknown, or the TOML file is unreadable or invalid.
    """
    if isinstance(material, Alloy):
        return material
    if isinstance(material, PathLike) or str(material).lower().endswith(".toml"):
        return _read_alloy(Path(material))
    if alloy := match_alloy(str(material)):
        return alloy
    raise InputError(
        f"There is no alloy {material!r}.",
        f"Choose one of {', '.join(ALLOYS)}, or describe yours in a .toml file.",
        "material",
    )


def _read_alloy(path: Path) -> Alloy:
    """Read the fields of `Solid`, and the optional `name`, `most_strength_mpa` and `[melting]`."""
    import tomllib

    try:
        entries = tomllib.loads(path.read_text("utf_8_sig"))
        name = str(entries.pop("name", "")).strip() or path.stem
        max_strength_mpa = _parse_field("most_strength_mpa", entries.pop("most_strength_mpa", 0))
        melting = entries.pop("melting", None)
        # The built-in name, so that a user-defined "Ti64" still matches the tests of Ti-6Al-4V.
        return Alloy(
            _match_builtin_name(name) or name,
            Solid(**_parse_fields(entries, Solid)),
            max_strength_mpa,
            MeltingProperties(**_parse_fields(melting, MeltingProperties)) if melting else None,
        )
    except InputError as error:
        raise InputError(f"In {path}: {error.problem}", error.fix, "material") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", field="material") from None
    except UnicodeError:
        raise InputError(f"Cannot read {path}.", "Save it as UTF-8.", "material") from None
    except tomllib.TOMLDecodeError as error:
        fix = 'Write lines such as poisson = 0.3 and name = "Ti-6Al-7Nb", with decimal points.'
        raise InputError(f"Cannot read {path}: {error}.", fix, "material") from None


def _parse_fields(entries: Any, record_type: type[Solid | MeltingProperties]) -> dict[str, float]:
    """Return every field of `record_type`. All are required, since the defaults are titanium's."""
    names = [field.name for field in fields(record_type)]
    keys = list(entries) if isinstance(entries, dict) else []
    errors = [f"{name} is unknown" for name in keys if name not in names]
    errors += [f"{name} is missing" for name in names if name not in keys]
    if errors:
        raise InputError(f"{', '.join(errors)}.", f"Give {', '.join(names)}.")
    return {name: _parse_field(name, entries[name]) for name in names}


def _parse_field(name: str, value: Any) -> float:
    if isinstance(value, str) and name.endswith("_mpa"):
        return parse_quantity(value, "MPa")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


def _match_builtin_name(text: str) -> str | None:
    """Return the name of the one built-in alloy in `text`, unless `text` adds elements to it.

    Other words are ignored: "EOS Ti64 ELI, lot 7" is Ti-6Al-4V.
    """
    remainder = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text).casefold())
    names = set()
    for name, spellings in _SPELLINGS.items():
        remainder, match_count = _compile_spellings(spellings).subn(_PLACEHOLDER, remainder)
        if match_count:
            names.add(name)
    is_titanium = bool(names & _TITANIUM_GRADES.keys() or re.search(r"\bti(\b|tan|gr)", remainder))
    for name, grades in _TITANIUM_GRADES.items():
        stripped, match_count = _compile_spellings(_GRADE.format(grades)).subn(
            _PLACEHOLDER, remainder
        )
        if match_count and (is_titanium or _split_words(stripped) <= _BARE_GRADE_WORDS):
            remainder = stripped
            names.add(name)
    has_additive = _split_words(remainder) & _ADDITIVE_WORDS or _ADDITIVE_AMOUNT.search(remainder)
    return names.pop() if len(names) == 1 and not has_additive else None


def _compile_spellings(spellings: str) -> re.Pattern[str]:
    """Return a pattern for `spellings` that never matches part of a longer word or number."""
    body = spellings.replace(" ", r"(?:[^\w\0]|_){0,3}")
    return re.compile(rf"(?<![a-z\d])(?:{body})(?![a-z])(?!(?<=\d)\d)")


def _split_words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text))
