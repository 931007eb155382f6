"""Output files of a plan: the results sheet, and the build plate's meshes, slices and map."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from gyropt.api import coupon as make_coupon
from gyropt.core import (
    ARCHITECTURE,
    AREA,
    BUILD,
    CELL,
    CONDITION,
    DENSITY,
    HATCH,
    HEIGHT,
    LAB,
    LAYER,
    MASS,
    MATERIAL,
    MEASURED_DENSITY,
    POWER,
    PROPERTIES,
    SETTINGS,
    SIZE_SOURCE,
    SPECIMEN,
    SPEED,
    STRAIN_METHOD,
    SURFACE,
    UNLOADING_MODULUS,
    InputError,
    ProgressCallback,
    SizeSource,
    atomic_directory,
    isolate_inputs,
    make_safe_stems,
    validate_output_paths,
)
from gyropt.formats import AsciiLayerEncoder, ModelObject, write_3mf
from gyropt.geometry import Cylinder
from gyropt.meshing import Lattice
from gyropt.optimization import Plan
from gyropt.report.candidates import SETTING_HEADERS
from gyropt.report.formatting import build_table, format_duration, format_number, render_page
from gyropt.report.lattice import SLICE_FILE_WARNING
from gyropt.slicing import Machine, PartInstance, Slicer, Slices, write_slice_file
from gyropt.tables import DEFAULTS, PLANNED_NAME_PATTERN, TestTable, lock_table, to_csv

_TYPICAL_PLATE_MM = 250.0  # width of many machines' plates; a wider layout gets a note


_COUPON_SHAPES = ("cube", "cylinder")
_MIN_CELLS, _MAX_CELLS = 5, 20  # with fewer, weak boundary cells dominate the test
_GAP_MM = 5.0  # between and around coupons, for powder removal and a saw cut


_SHEET_NAME = "builds.csv"
_CONTEXT_COLUMNS = (SURFACE, MATERIAL, CONDITION, STRAIN_METHOD, BUILD)
_RESULT_COLUMNS = (*PROPERTIES, UNLOADING_MODULUS, MEASURED_DENSITY, MASS)


@dataclass(frozen=True)
class Coupon:
    """A test coupon on the plate: a cube, or a cylinder whose height equals its diameter."""

    name: str
    settings: dict[str, Any]
    lattice: Lattice
    center_mm: tuple[float, float]

    @property
    def side_mm(self) -> float:
        return _get_side_mm(self.lattice)

    @property
    def corner_mm(self) -> tuple[float, float]:
        """Minimum x and y."""
        return self.center_mm[0] - self.side_mm / 2, self.center_mm[1] - self.side_mm / 2

    @property
    def area_mm2(self) -> float:
        return self.lattice.part.shape.volume_mm3 / self.side_mm

    @property
    def is_cylinder(self) -> bool:
        return isinstance(self.lattice.part.shape.core, Cylinder)


def save_plan(
    plan: Plan,
    out: str | PathLike[str],
    *,
    coupon: str = "cube",
    cells: int | None = None,
    slices: bool = True,
    overwrite: bool = False,
    progress: ProgressCallback | None = None,
) -> Path:
    """Write a plan's results sheet, build plate and individual coupons.

    Parameters
    ----------
    plan : Plan
        Result of `gyropt.plan`.
    out : str or path
        Output directory, or a .csv path for the sheet; the other files go beside the sheet.
    coupon : {"cube", "cylinder"}, default "cube"
        Coupon shape.
    cells : int, optional
        Unit cells across a coupon, 5 to 20. The default is that of `gyropt.coupon`.
    slices : bool, default True
        Whether to write the plate's laser tracks as a .cli file.
    overwrite : bool, default False
        Whether to replace existing files. A sheet that holds results is never replaced.
    progress : callable, optional
        Called with (completed layers, total layers) during slicing.

    Returns
    -------
    Path
        Path of the sheet.

    Raises
    ------
    InputError
        If `coupon` or `cells` is invalid, the candidates differ in layer thickness, or an
        existing file may not be replaced.
    """
    sheet = Path(out) if Path(out).suffix.lower() == ".csv" else Path(out, _SHEET_NAME)
    # The sheet's name prefixes the plate's, so that several plans can share a directory.
    plate_stem = "plate" if sheet.name == _SHEET_NAME else f"{sheet.stem}_plate"
    mesh_name, slices_name, map_name = plate_files = [
        plate_stem + suffix for suffix in (".3mf", ".cli", ".html")
    ]
    coupon_files = [
        f"{stem}.3mf" for stem in make_safe_stems(plan.candidates[SPECIMEN], [plate_stem])
    ]
    stale_files = [*_list_coupon_files(sheet), *plate_files] if sheet.is_file() else []
    names = [sheet.name, *coupon_files, *plate_files]
    validate_output_paths([sheet.parent / name for name in names], overwrite=overwrite)

    coupons = _arrange_coupons(plan.predictor.to_model_inputs(plan.candidates), coupon, cells)
    machine = Machine(plan.predictor.laser.spot_mm)
    slice_results = []
    with (
        ExitStack() as locks,  # released only once the files have been moved
        atomic_directory(sheet.parent, overwrite=overwrite, replaces=stale_files) as staging,
    ):
        (staging / sheet.name).write_bytes(_render_sheet(plan, coupons))
        for name, plate_coupon in zip(coupon_files, coupons, strict=True):
            with (staging / name).open("wb") as stream:
                _write_meshes([plate_coupon], stream, is_positioned=False)
        with (staging / mesh_name).open("wb") as stream:
            _write_meshes(coupons, stream)
        if slices:
            with (staging / slices_name).open("wb") as stream:
                slice_results = _write_slices(coupons, stream, machine, progress)
        (staging / map_name).write_bytes(_render_plate_map(coupons, slice_results))
        if sheet.parent.exists():  # a new directory has no other writer, and needs no lock file
            locks.enter_context(lock_table(sheet))
        if sheet.is_file():  # a result may have been recorded while the plate was sliced
            _read_replaceable_sheet(sheet)
    return sheet


def _arrange_coupons(
    candidates: pd.DataFrame, coupon: str = "cube", cells: int | None = None
) -> list[Coupon]:
    """Return a coupon for each row, on a square grid in row-major order.

    Rows with equal geometry share one `Lattice`.
    """
    if coupon not in _COUPON_SHAPES:
        raise InputError(f"coupon must be cube or cylinder, got {coupon!r}.", field="coupon")
    if cells is not None and cells not in range(_MIN_CELLS, _MAX_CELLS + 1):
        raise InputError(
            f"cells must be an integer from {_MIN_CELLS} to {_MAX_CELLS}, got {cells:g}.",
            field="cells",
        )
    if candidates[LAYER].nunique() != 1:
        thicknesses_mm = ", ".join(map(format_number, candidates[LAYER].unique()))
        raise InputError(
            f"The coupons on one plate must share one layer thickness, got {thicknesses_mm} mm.",
            "Make a plan for each thickness.",
            LAYER,
        )

    settings = [_extract_settings(row) for row in candidates.to_dict("records")]
    get_lattice = cache(partial(make_coupon, cells=cells, cylinder=coupon == "cylinder"))
    lattices = [
        get_lattice(row[ARCHITECTURE], row[DENSITY], row[CELL], row[SURFACE]) for row in settings
    ]
    for row in settings:  # a surface or an alloy may be a user-defined object
        row |= {name: str(row[name]) for name in (SURFACE, MATERIAL)}

    max_side_mm = math.ceil(max(map(_get_side_mm, lattices)))
    column_count = math.ceil(len(lattices) ** 0.5)
    row_count = math.ceil(len(lattices) / column_count)
    coupons = []
    for index, name in enumerate(candidates[SPECIMEN]):
        row_index, column_index = divmod(index, column_count)
        x_mm, y_mm = (
            _GAP_MM + max_side_mm / 2 + grid_index * (max_side_mm + _GAP_MM)
            for grid_index in (column_index, row_count - 1 - row_index)
        )
        coupons.append(Coupon(name, settings[index], lattices[index], (x_mm, y_mm)))
    return coupons


def _write_meshes(coupons: Sequence[Coupon], stream: BinaryIO, is_positioned: bool = True) -> None:
    """Write a 3MF file with one named object for each coupon, and its settings as metadata."""
    objects = []
    for coupon in coupons:
        mesh = coupon.lattice.mesh
        # The mesh may be smaller than its cylinder; keep its offset, to match the slices.
        position_mm = mesh.bounds_mm[0] + (*coupon.corner_mm, 0) if is_positioned else None
        objects.append(ModelObject(mesh, coupon.name, coupon.settings, position_mm))
    write_3mf(objects, stream)


def _write_slices(
    coupons: Sequence[Coupon], stream: BinaryIO, machine: Machine, progress: ProgressCallback | None
) -> list[Slices]:
    """Write an ASCII slice file with each coupon's hatch spacing, power and speed."""
    slicers: dict[tuple[int, float], Slicer] = {}
    parts = []
    for coupon in coupons:
        settings = coupon.settings
        if (key := (id(coupon.lattice), settings[HATCH])) not in slicers:
            slicers[key] = Slicer(coupon.lattice.part, settings[LAYER], settings[HATCH], machine)
        parts.append(
            PartInstance(
                coupon.name, slicers[key], settings[POWER], settings[SPEED], coupon.corner_mm
            )
        )
    return write_slice_file(parts, stream, AsciiLayerEncoder(), progress)


def _render_plate_map(coupons: Sequence[Coupon], slice_results: Sequence[Slices]) -> bytes:
    """Return an HTML page of coupon positions and settings. `slice_results` may be empty."""
    columns = {"specimen": [coupon.name for coupon in coupons]}
    for axis, name in enumerate("xy"):
        columns[f"{name}\nmm"] = [format_number(coupon.center_mm[axis], 5) for coupon in coupons]
    columns["size\nmm"] = [format_number(coupon.side_mm, 5) for coupon in coupons]
    columns["lattice"] = [
        f"{coupon.settings[ARCHITECTURE]} {coupon.settings[SURFACE]}" for coupon in coupons
    ]
    for name, header in SETTING_HEADERS.items():
        columns[header] = [format_number(coupon.settings[name], 5) for coupon in coupons]
    width_mm, depth_mm = (
        max(coupon.corner_mm[axis] + coupon.side_mm for coupon in coupons) + _GAP_MM
        for axis in (0, 1)
    )

    notes = []
    if max(width_mm, depth_mm) > _TYPICAL_PLATE_MM:
        notes.append(
            f"Many build plates are only {_TYPICAL_PLATE_MM:g} mm wide. Check that this fits."
        )
    if slice_results:
        columns["contour\nshare %"] = [
            f"{result.contour_share_pct:.0f}" for result in slice_results
        ]
        columns["islands"] = [str(len(result.islands)) for result in slice_results]
        machine, layer_count = (
            slice_results[0].slicer.machine,
            max(result.layers for result in slice_results),
        )
        time_s = (
            sum(result.laser_time_s or 0 for result in slice_results)
            + layer_count * machine.recoat_s
        )
        notes.append(
            f"{layer_count:,} layers take about {format_duration(time_s)}. {machine.assumptions}"
        )
        notes.append(SLICE_FILE_WARNING)
    return render_page(
        "plate.html",
        coupons=coupons,
        width_mm=width_mm,
        depth_mm=depth_mm,
        settings=build_table(columns),
        notes=notes,
    )


def _get_side_mm(lattice: Lattice) -> float:
    return round(lattice.part.shape.size_mm[2], 9)


def _extract_settings(row: dict[str, Any]) -> dict[str, Any]:
    """Return the settings in `row`, with defaults for a missing surface or material."""
    names = (SURFACE, MATERIAL, ARCHITECTURE, *SETTINGS)
    given = {name: row[name] for name in names if pd.notna(row.get(name))}
    return DEFAULTS | given


def _render_sheet(plan: Plan, coupons: list[Coupon]) -> bytes:
    """Return the results sheet as CSV, with empty property columns."""
    rows = plan.candidates
    sheet = rows[[SPECIMEN, LAB, ARCHITECTURE, *SETTINGS]].assign(
        **dict.fromkeys(PROPERTIES),
        **{AREA: [round(coupon.area_mm2, 3) for coupon in coupons]},
        **{HEIGHT: [coupon.side_mm for coupon in coupons]},
        **{SIZE_SOURCE: SizeSource.PLANNED.value},
        **{name: rows[name] for name in _CONTEXT_COLUMNS if name in rows},
    )
    return to_csv(sheet)


def _list_coupon_files(sheet: Path) -> list[str]:
    """Return the coupon file names of the previous plan in `sheet`. Raise if it has results."""
    # Other specimen names, and their files, belong to the user.
    names = filter(PLANNED_NAME_PATTERN.fullmatch, _read_replaceable_sheet(sheet).specimen_names)
    return [f"{stem}.3mf" for stem in make_safe_stems(list(names))]


def _read_replaceable_sheet(sheet: Path) -> TestTable:
    """Return the table in `sheet`. Raise if it holds results, or cannot be read."""
    try:
        with isolate_inputs():
            table = TestTable.read(sheet, bundled=False)
    except InputError as error:  # it may hold results under unrecognised headers
        raise InputError(
            f"{sheet} cannot be read as a plan's sheet, so it is not replaced.",
            "Move it, or choose another directory.",
            "out",
        ) from error
    if table.has_values(_RESULT_COLUMNS):
        raise InputError(
            f"{sheet} holds test results, which a plan never replaces.",
            "Choose another directory.",
            "out",
        )
    return table
