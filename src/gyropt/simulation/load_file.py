"""The reader of load-case files: TOML with [[support]] and [[load]] entries."""

import math
import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from manifold3d import Manifold

from gyropt.core import InputError, prefix_errors, read_input
from gyropt.geometry import Polyhedron, read_solid
from gyropt.simulation.surface_loads import Load, Patch, Support

MAX_FILE_BYTES, MAX_ENTRIES = 1_000_000, 100  # a femur with all its muscles has about 30 entries
MAX_MAGNITUDE = 1e9  # of any number, in the file's units; far larger ones overflow the solver
# A box grows by this, so that it takes in a face that lies on its side. An STL rounds to less.
BOX_MARGIN_MM = 1e-4
MIN_PATCH_MM2 = 0.01  # about one laser spot. A box that only touches an edge selects less.
_SPHERE_SEGMENTS = 96  # the facets then lie within 0.1 % of the radius
_REGION_KEYS = "box", "sphere", "file"
_ENTRY_KEYS = {
    "support": ("name", *_REGION_KEYS, "outside", "fixed", "foundation_mpa_mm"),
    "load": ("name", *_REGION_KEYS, "outside", "force_n", "moment_nm", "pressure_mpa", "rigid"),
}

type Entry = Mapping[str, Any]


def read_load_file(
    source: str | PathLike[str] | Entry, envelope: Polyhedron
) -> tuple[str, tuple[Support, ...], tuple[Load, ...]]:
    """Return the name of a load case, and its supports and loads on the surface of `envelope`.

    `source` is the file's path, or its contents as a mapping. Each error names the entry.
    """
    path = Path("the load case" if isinstance(source, Mapping) else source)
    try:
        document = source if isinstance(source, Mapping) else _read_toml(path)
        with prefix_errors(path.name):
            tables = _normalize_keys(document, _ENTRY_KEYS)
            supports, loads = (
                _parse_entries(key, tables.get(key, []), envelope, path.parent)
                for key in _ENTRY_KEYS
            )
    except InputError as error:
        raise InputError(error.problem, error.fix, "load") from None
    return path.name, supports, loads


def _read_toml(path: Path) -> Entry:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes for a load case.")
    try:
        return tomllib.loads(read_input(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(
            f"{path} is not UTF-8 text.", "Save it as UTF-8, as TOML requires."
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def _normalize_keys(table: Entry, valid_keys: Collection[str]) -> dict[str, Any]:
    """Return `table` with its keys in lower case, or raise for an unknown or repeated one."""
    normalized = {}
    for key, value in table.items():
        if (name := str(key).lower()) in normalized:
            raise InputError(f"{name} is given twice.")
        if name not in valid_keys:
            matches = get_close_matches(name, valid_keys, 1)
            fix = f"Did you mean {matches[0]}?" if matches else f"Use {', '.join(valid_keys)}."
            raise InputError(f"{key!r} is not a known key.", fix)
        normalized[name] = value
    return normalized


def _parse_entries(key: str, tables: Any, envelope: Polyhedron, directory: Path) -> tuple[Any, ...]:
    tables = [tables] if isinstance(tables, Mapping) else tables  # written as [key], not [[key]]
    if not isinstance(tables, list | tuple) or not all(isinstance(t, Mapping) for t in tables):
        raise InputError(f"{key} must be a table that starts with [[{key}]], got {tables!r}.")
    if not tables:
        cause = ", so the part is free to move" * (key == "support")
        raise InputError(f"There is no [[{key}]]{cause}.")
    if len(tables) > MAX_ENTRIES:
        raise InputError(f"There are {len(tables)} [[{key}]] entries; the limit is {MAX_ENTRIES}.")
    entries = []
    for number, table in enumerate(tables, 1):
        name = f"{key} {number}" + (f" ({table['name']})" if "name" in table else "")
        with prefix_errors(name):
            entry = _normalize_keys(table, _ENTRY_KEYS[key])
            patch = _select_patch(name, entry, envelope, directory)
            entries.append((_parse_load if key == "load" else _parse_support)(entry, patch))
    return tuple(entries)


def _select_patch(name: str, entry: Entry, envelope: Polyhedron, directory: Path) -> Patch:
    keys = [key for key in _REGION_KEYS if key in entry]
    if len(keys) != 1:
        raise InputError(f"Give one of {', '.join(_REGION_KEYS)}, got {len(keys)}.")
    if "box" in entry:
        corners_mm = _parse_numbers(entry["box"], "box", (2, 3), "[[x, y, z], [x, y, z]]")
        sides_mm = np.ptp(corners_mm, axis=0) + 2 * BOX_MARGIN_MM
        region = Manifold.cube(sides_mm, center=True).translate(corners_mm.mean(axis=0))
    elif "sphere" in entry:
        region = _build_sphere(entry["sphere"])
    else:
        region = read_solid(directory / str(entry["file"]), None, [])
    if _parse_switch(entry, "outside"):
        size_mm, center_mm = np.ptp(envelope.bounds_mm, axis=0), envelope.bounds_mm.mean(axis=0)
        region = Manifold.cube(2 * size_mm, center=True).translate(center_mm) - region
    patch = Patch.from_region(name, envelope, region)
    if patch.area_mm2 < MIN_PATCH_MM2:
        low, high = (", ".join(f"{x:z.4g}" for x in corner) for corner in envelope.bounds_mm)
        raise InputError(
            f"Its {keys[0]} selects nothing: it holds {patch.area_mm2:.2g} mm² of the part's outer "
            f"surface, and the minimum is {MIN_PATCH_MM2:g} mm².",
            f"The part lies between [{low}] and [{high}] mm.",
        )
    return patch


def _build_sphere(value: Any) -> Manifold:
    form = "[[x, y, z], radius]"
    match value:
        case {"center": center, "radius": radius} | [center, radius] if len(value) == 2:
            pass
        case [*center, radius] if len(center) == 3:
            pass
        case _:
            raise InputError(f"sphere must be {form}, got {value!r}.")
    radius_mm = _parse_positive(radius, "The sphere's radius")
    center_mm = _parse_numbers(center, "The sphere's centre", (3,), "[x, y, z]")
    return Manifold.sphere(radius_mm, _SPHERE_SEGMENTS).translate(center_mm)


def _parse_support(entry: Entry, patch: Patch) -> Support:
    if ("fixed" in entry) == ("foundation_mpa_mm" in entry):
        raise InputError("Give either fixed or foundation_mpa_mm.")
    if "fixed" not in entry:
        foundation_mpa_mm = _parse_positive(entry["foundation_mpa_mm"], "foundation_mpa_mm")
        return Support(patch, foundation_mpa_mm=foundation_mpa_mm)
    axes = set(str(entry["fixed"]).lower()) - set(", ")
    if not axes or not axes <= set("xyz"):
        raise InputError(f'fixed must be axes such as "xyz" or "z", got {entry["fixed"]!r}.')
    return Support(patch, tuple(sorted(map("xyz".index, axes))))


def _parse_load(entry: Entry, patch: Patch) -> Load:
    force_n, moment_nm = (
        _parse_numbers(entry.get(key, [0, 0, 0]), key, (3,), "[x, y, z]")
        for key in ("force_n", "moment_nm")
    )
    pressure_mpa = _parse_numbers(entry.get("pressure_mpa", 0), "pressure_mpa", (), "one number")
    is_rigid = _parse_switch(entry, "rigid")
    load = Load(patch, force_n, 1000 * moment_nm, float(pressure_mpa), is_rigid)
    if not load.magnitude_n:
        raise InputError("Give a force_n, a moment_nm or a pressure_mpa that is not zero.")
    return load


def _parse_switch(entry: Entry, key: str) -> bool:
    if not isinstance(value := entry.get(key, False), bool):
        raise InputError(f"{key} must be true or false, got {value!r}.")
    return value


def _parse_positive(value: Any, name: str) -> float:
    if (number := float(_parse_numbers(value, name, (), "one number"))) <= 0:
        raise InputError(f"{name} must be positive, got {number:g}.")
    return number


def _parse_numbers(value: Any, name: str, shape: tuple[int, ...], form: str) -> np.ndarray:
    array = np.array(value, object)
    if array.shape != shape or not all(
        isinstance(x, Real) and not isinstance(x, bool) for x in array.flat
    ):
        raise InputError(f"{name} must be {form}, with no quotes or units, got {value!r}.")
    if not all(math.isfinite(x) and abs(x) <= MAX_MAGNITUDE for x in array.flat):
        raise InputError(f"{name} must be within ±{MAX_MAGNITUDE:g}, got {value!r}.")
    return array.astype(float)
