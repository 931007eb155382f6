"""The public calls that build a printable lattice."""

import math
from collections.abc import Sequence

from gyropt.core import (
    CELL,
    GYROID,
    TI64,
    AlloyLike,
    InputError,
    ProgressCallback,
    Surface,
    forward_progress,
    validate_value,
)
from gyropt.geometry import (
    Body,
    FieldSource,
    FilePath,
    Numbers,
    Shape,
    build_part,
    compute_coupon_side_mm,
)
from gyropt.meshing import Lattice, Mesher, compute_min_resolution, validate_core_size
from gyropt.physics import MIN_WALL_MM
from gyropt.unit_cell import LatticeType

_COUPON_STEP_MM, _MAX_COUPON_RESOLUTION = 0.17, 12  # keeps a plate of coupons a small file


def lattice(
    architecture: str,
    density_pct: Numbers | None = None,
    *,
    cell_mm: float,
    wall_mm: Numbers | None = None,
    pore_mm: Numbers | None = None,
    field: FieldSource | None = None,
    grade: str | None = None,
    grade_depth_mm: float | None = None,
    surface: Surface | str = GYROID,
    material: AlloyLike = TI64,
    shape: Shape | None = None,
    size_mm: Numbers | None = None,
    cylinder_mm: Sequence[float] | None = None,
    fill: FilePath | None = None,
    fill_unit: str | None = None,
    frame: FilePath | Sequence[FilePath] = (),
    skin_mm: float = 0.0,
    plate_mm: float = 0.0,
    resolution: int | None = None,
    min_wall_mm: float = MIN_WALL_MM,
    meshed: bool = True,
    progress: ProgressCallback | None = None,
) -> Lattice:
    """Build a lattice as one watertight body. `.save("cube.stl")` on the result writes it.

    Parameters
    ----------
    architecture : {"sheet", "network"}
    density_pct, wall_mm, pore_mm : float or (float, float), optional
        The relative density, the mean wall or strut, or the pore size. A pair grades the lattice
        from the first value to the second. Give exactly one of these three and `field`.
    cell_mm : float
        The unit cell size.
    field : path, DataFrame or callable, optional
        A table of points with a density or a lattice modulus at each, or a function f(x, y, z) of
        arrays in mm that returns the density in %.
    grade : {"x", "y", "z", "radius", "depth"}, optional
        The direction of a grade; z by default. Depth is measured from the surface.
    grade_depth_mm : float, optional
        Where a grade by depth ends; by default at the deepest point.
    surface : Surface or str
    material : Alloy, str or path
        An alloy, its name, or a TOML file that describes it.
    shape : Shape, optional
        The default is a test coupon's cube.
    size_mm, cylinder_mm, fill, fill_unit, frame, skin_mm, plate_mm
        The arguments of `Shape`, in place of `shape`.
    resolution : int, optional
        The samples along a cell. The default is the lowest that keeps the mesh within 10 µm of the
        true surface.
    min_wall_mm : float
        The thinnest wall that prints as drawn. A thinner one fails a check, and is no error.
    meshed : bool
        If false, the mesh is not built until it is needed.
    progress : callable, optional
        Called with (completed count, total count) in each stage of meshing. It may raise, to stop.

    Returns
    -------
    Lattice

    Raises
    ------
    InputError
        If the arguments conflict or are out of range, the pores are sealed, or `meshed` is true
        and the part cannot be meshed.
    """
    lattice_type = LatticeType.from_names(architecture, surface, material)

    def validate_core(core: Body) -> None:
        if meshed and field is None:  # the range of a field is known only within the whole shape
            cube = build_part(
                lattice_type, density_pct, cell_mm=cell_mm, wall_mm=wall_mm, pore_mm=pore_mm
            )
            validate_core_size(core, cube.infill, resolution)

    has_core = any(core is not None for core in (size_mm, cylinder_mm, fill))
    if shape is None:
        shape = Shape(
            size_mm if has_core or frame else compute_coupon_side_mm(validate_value(CELL, cell_mm)),
            cylinder_mm=cylinder_mm,
            fill=fill,
            fill_unit=fill_unit,
            frame=frame,
            skin_mm=skin_mm,
            plate_mm=plate_mm,
            validate_core=validate_core,
        )
    elif has_core or fill_unit or frame or skin_mm or plate_mm:
        raise InputError("The part is described twice.", "Give a shape or its keywords.", "shape")
    part = build_part(
        lattice_type,
        density_pct,
        cell_mm=cell_mm,
        shape=shape,
        wall_mm=wall_mm,
        pore_mm=pore_mm,
        field=field,
        grade=grade,
        grade_depth_mm=grade_depth_mm,
    )
    if meshed:
        Mesher(part, resolution)  # refuses a mesh that is too large, before the slower checks
    result = Lattice(part, resolution=resolution, min_wall_mm=min_wall_mm)
    with forward_progress(progress):
        return result.to_meshed() if meshed else result


def coupon(
    architecture: str,
    density_pct: float,
    cell_mm: float,
    surface: Surface | str = GYROID,
    *,
    cells: int | None = None,
    cylinder: bool = False,
    material: AlloyLike = TI64,
) -> Lattice:
    """Build a test coupon, as a light mesh of exact density.

    For a 2 mm cell, the facets lie within about 15 µm of the true surface.

    Parameters
    ----------
    architecture, density_pct, cell_mm, surface, material
        As for `lattice`. The density is uniform.
    cells : int, optional
        The number of cells along a side. The default is 5 to 8, for a side of about 10 mm.
    cylinder : bool
        Whether the coupon is a cylinder as tall as it is wide, instead of a cube.

    Returns
    -------
    Lattice

    Raises
    ------
    InputError
        If an argument is out of range, or the pores are sealed at this density.
    """
    validate_value(CELL, cell_mm)
    cell = LatticeType.from_names(architecture, surface).build_cell(density_pct)
    cell.validate_open_pores()
    resolution = min(math.ceil(cell_mm / _COUPON_STEP_MM), _MAX_COUPON_RESOLUTION)
    side_mm = cells * cell_mm if cells else compute_coupon_side_mm(cell_mm)
    return lattice(
        architecture,
        density_pct,
        cell_mm=cell_mm,
        surface=surface,
        material=material,
        shape=Shape(cylinder_mm=(side_mm, side_mm)) if cylinder else Shape(side_mm),
        resolution=max(resolution, compute_min_resolution(cell)),
    )
