"""The `Lattice` result: a part's measurements, printability checks and mesh files."""

import io
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from gyropt.core import InputError, ProgressCallback, Result, atomic_write, forward_progress
from gyropt.geometry import DensityField, Part
from gyropt.meshing.mesh import MainBody, Mesh
from gyropt.meshing.mesher import Mesher
from gyropt.physics import MIN_WALL_MM, check_part, find_thin_walls, validate_min_wall

MESH_FORMATS = ("stl", "3mf")
MESH_LIMIT = "mesh-limit"  # the name of a printability check

type Settings = Mapping[str, Any] | None

# The attributes that are keys of the JSON document, in its order.
_DESIGN_KEYS = (
    *("architecture", "surface", "material", "unit_cell_size_mm", "designed_density_pct"),
    *("grade", "skin_mm", "plate_mm"),
)
_MEASUREMENT_KEYS = (
    *("size_mm", "cells_across", "relative_density_pct", "volume_mm3", "mass_g"),
    *("wall_thickness_mm", "least_wall_mm", "pore_size_mm", "throat_mm"),
)
_MESH_KEYS = ("surface_area_mm2", "resolution", "triangles", "specks_removed", "voids_filled")


class Lattice(Result):
    """A printable lattice part, as returned by `gyropt.lattice` and `gyropt.coupon`.

    The constructor builds no mesh: the size, volume, density and mass are those of the part's
    field, and `to_dict` gives None for the mesh's statistics. `to_meshed` returns the result that
    is measured on the mesh. Saving a file or reading a mesh statistic builds the mesh on demand,
    and changes no measurement.

    Parameters
    ----------
    part : Part
    resolution : int, optional
        Samples along a unit cell. The default is the lowest within 10 µm of the exact surface.
    min_wall_mm : float
        The thinnest wall that passes the ``thin-wall`` check.

    Attributes
    ----------
    is_meshed : bool
        Whether the measurements are the mesh's.
    designed_density_pct : float or list of float
        For a grade, its first and last value. For a field, its minimum and maximum.
    wall_thickness_mm, pore_size_mm : float
        The mean wall or strut, and the pore size, at the middle of the density's range.
    least_wall_mm, throat_mm : float
        The minimum wall and throat over the density's range.

    Raises
    ------
    InputError
        If `min_wall_mm` is negative, or the powder cannot leave the part.
    """

    def __init__(
        self, part: Part, *, resolution: int | None = None, min_wall_mm: float = MIN_WALL_MM
    ) -> None:
        validate_min_wall(min_wall_mm)
        part.validate_powder_removal()
        infill, lattice_type = part.infill, part.infill.lattice_type
        self.part, self.alloy, self.min_wall_mm = part, lattice_type.alloy, min_wall_mm
        self._requested_resolution = resolution
        self.is_meshed = False

        self.architecture, self.surface = lattice_type.architecture, lattice_type.surface.name
        self.material, self.unit_cell_size_mm = self.alloy.name, infill.cell_mm
        self.skin_mm, self.plate_mm = part.shape.skin_mm, part.shape.plate_mm
        density, ends_pct = infill.density_pct, [cell.density_pct for cell in infill.cells]
        self.grade = density.name if isinstance(density, DensityField) else None
        self.designed_density_pct = ends_pct if self.grade else ends_pct[0]
        mean_cell = np.mean(ends_pct), infill.cell_mm
        self.wall_thickness_mm = float(lattice_type.compute_mean_wall_mm(*mean_cell))
        self.pore_size_mm = float(lattice_type.compute_pore_mm(*mean_cell))
        self.least_wall_mm, self.throat_mm = infill.min_wall_mm, infill.throat_mm

    def __repr__(self) -> str:
        design = ", ".join(f"{key}={value!r}" for key, value in self._get_design().items())
        return f"Lattice({design})"

    def to_meshed(self) -> Self:
        """Return a copy that is measured on the mesh. The two results share that mesh.

        Raises
        ------
        InputError
            If the part cannot be meshed as one body within the limits.
        """
        if self._mesher.sampling.is_csg:
            from gyropt.geometry import release_voxels

            # The checks and the mesh both need the solid regions, and then run side by side.
            self.part.solid_regions  # noqa: B018
            with ThreadPoolExecutor(1) as executor:
                checks = executor.submit(lambda: self._failed_checks)
                checks.add_done_callback(lambda _: release_voxels())
                self._body  # noqa: B018
        self._body  # noqa: B018  (caches the mesh before the copy)
        meshed = copy(self)
        meshed.is_meshed = True
        return meshed

    @property
    def mesh(self) -> Mesh:
        return self._body.mesh

    @property
    def size_mm(self) -> list[float]:
        bounds_mm = self.mesh.bounds_mm if self.is_meshed else self.part.bounds_mm
        return np.ptp(bounds_mm, axis=0).round(5).tolist()

    @property
    def cells_across(self) -> list[float]:
        return [round(side_mm / self.unit_cell_size_mm, 3) for side_mm in self.size_mm]

    @property
    def volume_mm3(self) -> float:
        return self._body.volume_mm3 if self.is_meshed else self.part.metal_volume_mm3

    @property
    def relative_density_pct(self) -> float:
        """The metal's volume over the shape's, including the solid regions."""
        return 100 * self.volume_mm3 / self.part.shape.volume_mm3

    @property
    def mass_g(self) -> float:
        return self.volume_mm3 / 1000 * self.alloy.solid.density_g_cm3

    @property
    def surface_area_mm2(self) -> float:
        return self._body.area_mm2

    @property
    def resolution(self) -> int:
        return self._mesher.sampling.resolution

    @property
    def triangles(self) -> int:
        return self.mesh.triangle_count

    @property
    def specks_removed(self) -> int:
        """The count of loose fragments that the mesh omits."""
        return len(self._body.fragments_mm3)

    @property
    def voids_filled(self) -> int:
        return len(self._body.voids_mm3)

    @property
    def printability(self) -> list[str]:
        """The names of the failed checks."""
        return list(self._failed_checks)

    @property
    def notes(self) -> list[str]:
        return [*self.part.notes, *self._failed_checks.values()]

    def get_contents(self) -> dict[str, Any]:
        return {
            **self._get_design(),
            **{key: getattr(self, key) for key in _MEASUREMENT_KEYS},
            **{key: getattr(self, key) if self.is_meshed else None for key in _MESH_KEYS},
            "printability": self.printability,
            "thin_walls": [vars(wall) for wall in find_thin_walls(self.part, self.min_wall_mm)],
            "thin_features": [feature.to_dict() for feature in self.part.thin_features],
            "notes": self.notes,
        }

    def save(
        self,
        path: str | PathLike[str],
        *,
        overwrite: bool = False,
        settings: Settings = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        """Write the mesh atomically, as a binary STL or a 3MF.

        Parameters
        ----------
        path : path-like
            Its suffix, .stl or .3mf, selects the format.
        overwrite : bool
            Whether to replace an existing file.
        settings : mapping, optional
            Metadata that a 3MF holds beside the design's.
        progress : callable, optional
            Called with (completed count, total count) in each stage. It may raise, to stop.

        Raises
        ------
        InputError
            If the suffix is unknown, the file exists or cannot be written, or meshing fails.
        """
        file_format = parse_mesh_format(Path(path).suffix)
        with forward_progress(progress), atomic_write(Path(path), overwrite=overwrite) as stream:
            self._write_mesh(stream, file_format, settings)

    def to_bytes(self, file_format: str, settings: Settings = None) -> bytes:
        """Return the content that `save` would write. `file_format` is "stl" or "3mf"."""
        stream = io.BytesIO()
        self._write_mesh(stream, parse_mesh_format(file_format), settings)
        return stream.getvalue()

    def _write_mesh(self, stream: BinaryIO, file_format: str, settings: Settings) -> None:
        if file_format == "stl":
            from gyropt.formats import write_stl

            write_stl(self.mesh.iter_instances(), self.mesh.triangle_count, stream)
        else:
            from gyropt.formats import ModelObject, write_3mf

            write_3mf([ModelObject(self.mesh)], stream, self._get_design() | dict(settings or {}))

    def _get_design(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in _DESIGN_KEYS}

    @cached_property
    def _failed_checks(self) -> dict[str, str]:
        return check_part_and_mesh(self.part, self.min_wall_mm, self._requested_resolution)

    @cached_property
    def _mesher(self) -> Mesher:
        return Mesher(self.part, self._requested_resolution)

    @cached_property
    def _body(self) -> MainBody:
        return self._mesher.build_body()


def parse_mesh_format(suffix: str) -> str:
    """Return "stl" or "3mf" for a suffix in either case, with or without its dot."""
    if (file_format := suffix.lower().lstrip(".")) not in MESH_FORMATS:
        raise InputError(f"A mesh is written as .stl or .3mf, not as {suffix!r}.", field="out")
    return file_format


def check_part_and_mesh(
    part: Part, min_wall_mm: float = MIN_WALL_MM, resolution: int | None = None
) -> dict[str, str]:
    """Return the failures of `check_part`, and ``mesh-limit`` if the mesh would exceed a limit.

    A part that fails only ``thin-wall`` and ``trapped-powder`` can be meshed and saved. One that
    fails ``mesh-limit`` may still be sliced.
    """
    failures = check_part(part, min_wall_mm)
    if not failures.keys() & {"sealed-powder", "loose-lattice"}:
        try:
            Mesher(part, resolution)
        except InputError as error:
            failures[MESH_LIMIT] = error.message
    return failures
