"""Construction of a `Part` from the options that `lattice`, `simulate` and `design` share."""

from os import PathLike
from typing import TYPE_CHECKING

import numpy as np

from gyropt.core import CELL, DENSITY, InputError, validate_value
from gyropt.geometry.density import (
    DensityField,
    DensityFunction,
    build_function_field,
    build_graded_field,
    clip_to_core_range,
    compute_core_range,
)
from gyropt.geometry.infill import Infill
from gyropt.geometry.part import Part
from gyropt.geometry.shape import Numbers, Shape, compute_coupon_side_mm, to_float_list
from gyropt.unit_cell import PRINTED_MODULUS_RATIO, LatticeType

if TYPE_CHECKING:
    import pandas as pd

type FieldSource = "str | PathLike[str] | pd.DataFrame | DensityFunction | DensityField"

_CURVE_POINT_COUNT = 500  # of modulus against density: the interpolation error is 0.01 points


def build_part(
    lattice_type: LatticeType,
    density_pct: Numbers | None = None,
    *,
    cell_mm: float,
    shape: Shape | None = None,
    wall_mm: Numbers | None = None,
    pore_mm: Numbers | None = None,
    field: FieldSource | None = None,
    grade: str | None = None,
    grade_depth_mm: float | None = None,
) -> Part:
    """Fill a shape with a lattice.

    Parameters
    ----------
    lattice_type : LatticeType
    density_pct, wall_mm, pore_mm : float or (float, float), optional
        The relative density, the mean wall or strut, or the pore size. A pair grades the lattice
        from the first value to the second. Give exactly one of these three and `field`.
    cell_mm : float
    shape : Shape, optional
        The default is a test coupon's cube.
    field : path, DataFrame, callable or DensityField, optional
        A table of points with a density or a lattice modulus at each, or a function f(x, y, z) of
        arrays in mm that returns the density in %.
    grade : {"x", "y", "z", "radius", "depth"}, optional
        The direction of a grade; z by default. Depth is measured from the surface.
    grade_depth_mm : float, optional
        Where a grade by depth ends; by default at the deepest point.

    Returns
    -------
    Part

    Raises
    ------
    InputError
        If the options conflict, a density is outside the lattice type's limits, or the cell does
        not suit the shape.
    """
    validate_value(CELL, cell_mm)
    shape = shape or Shape(compute_coupon_side_mm(cell_mm))
    options = {"density_pct": density_pct, "wall_mm": wall_mm, "pore_mm": pore_mm, "field": field}
    given = [name for name, value in options.items() if value is not None]
    if len(given) != 1:
        raise InputError(
            "Give one of a density, a wall, a pore size and a field: each decides the others.",
            field=given or list(options),
        )

    if density_pct is not None:
        ends_pct = to_float_list(density_pct)
    elif wall_mm is not None:
        ends_pct = [
            lattice_type.find_density_for_wall(mm, cell_mm) for mm in to_float_list(wall_mm)
        ]
    elif pore_mm is not None:
        ends_pct = [
            lattice_type.find_density_for_pore(mm, cell_mm) for mm in to_float_list(pore_mm)
        ]
    else:
        ends_pct = []
    if field is None and len(ends_pct) not in (1, 2):
        raise InputError(
            f"Give one value, or two to grade between; got {len(ends_pct)}.", field=given
        )
    if grade is not None and len(ends_pct) != 2:
        raise InputError("A grade needs a value for each end.", field=("grade", *given))
    if grade_depth_mm is not None and grade != "depth":
        raise InputError("Only a grade by depth has a depth.", field=("grade_depth_mm", "grade"))

    density: float | DensityField
    if field is not None:
        density = load_density_field(field, shape, lattice_type)
    elif len(ends_pct) == 2:
        density = build_graded_field(
            shape, (ends_pct[0], ends_pct[1]), grade or "z", grade_depth_mm
        )
    else:
        density = ends_pct[0]
    try:
        infill = Infill(lattice_type, density, cell_mm)
    except InputError as error:
        if field is None:
            raise
        raise InputError(error.problem, error.fix, "field") from None
    return Part(shape, infill)


def load_density_field(field: FieldSource, shape: Shape, lattice_type: LatticeType) -> DensityField:
    """Return the density over a shape. Pass it to `build_part` to read a file only once.

    A table of moduli is converted by the lattice type's curve in a lab with no tests.
    """
    if isinstance(field, DensityField):
        return field
    if callable(field):
        return build_function_field(shape, field)
    from gyropt.formats import read_point_table
    from gyropt.geometry.interpolation import interpolate_points

    points = read_point_table(field)
    interpolant = interpolate_points(points.positions_mm, points.values, shape.bounds_mm)
    if points.column == DENSITY:
        return clip_to_core_range(shape, interpolant)

    densities_pct = np.geomspace(*lattice_type.density_limits_pct, _CURVE_POINT_COUNT)
    moduli_mpa = PRINTED_MODULUS_RATIO * lattice_type.compute_ideal_modulus_mpa(densities_pct)
    min_mpa, max_mpa = compute_core_range(shape, interpolant)
    if min_mpa < moduli_mpa[0] or max_mpa > moduli_mpa[-1]:
        raise InputError(
            f"The field asks for {min_mpa:,.0f} to {max_mpa:,.0f} MPa in the core, and this "
            f"lattice gives {moduli_mpa[0]:,.0f} to {moduli_mpa[-1]:,.0f} MPa.",
            "Keep the field's values within that range, and check their unit.",
            "field",
        )
    return clip_to_core_range(
        shape, lambda *axes: np.interp(interpolant(*axes), moduli_mpa, densities_pct)
    )
