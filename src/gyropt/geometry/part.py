"""A part: a shape and the lattice that fills its core, evaluated as fields with no mesh."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from gyropt.core import InputError
from gyropt.geometry.fields import GridField, unite_distances, unite_fields
from gyropt.geometry.infill import Infill
from gyropt.geometry.primitives import Box, Prism
from gyropt.geometry.shape import DEFAULT_MAX_DISTANCE_MM, Regions, Shape

if TYPE_CHECKING:
    from gyropt.geometry.thin_features import ThinFeature

MAX_CELL_COUNT = 1_000_000
_VOLUME_SAMPLE_COUNT = 2_000_000  # gives the volume to about 0.1 %
# Added to the samples per cell along each axis, so that no two cells are sampled at the same phase.
_IRRATIONAL_OFFSETS = np.sqrt([2, 3, 5]) % 1


@dataclass(frozen=True)
class Part:
    """A shape filled with a lattice, whose first cell is at the lowest corner of `bounds_mm`.

    Its fields are evaluated on the grid of three ascending axes in mm, and are shaped (x, y, z).
    Distances are negative inside, and clipped to ±`max_distance_mm`.

    Parameters
    ----------
    shape : Shape
    infill : Infill

    Raises
    ------
    InputError
        If the shape is too small or too large for the cell, or its skin or plates leave no core.
    """

    shape: Shape
    infill: Infill

    def __post_init__(self) -> None:
        size_mm, cell_mm = self.shape.size_mm, self.infill.cell_mm
        if max(size_mm) < cell_mm or min(size_mm) < cell_mm / 2:
            raise InputError(
                f"A part of {_format_sides(size_mm)} mm is too small for a {cell_mm:g} mm cell.",
                "Choose a smaller cell. If a file is not in millimetres, give its unit.",
                ("cell_mm", "fill_unit") if self.shape.files else "cell_mm",
            )
        validate_cell_count(size_mm, cell_mm)
        for field, thickness_mm, extent_mm in (
            ("skin_mm", self.shape.skin_mm, min(size_mm[:2])),
            ("plate_mm", self.shape.plate_mm, size_mm[2]),
        ):
            if 2 * thickness_mm > extent_mm - cell_mm / 2:
                raise InputError(
                    f"Two solid layers of {thickness_mm:g} mm lie within the part's "
                    f"{extent_mm:.4g} mm, and must leave half a cell of lattice.",
                    field=field,
                )

    @property
    def bounds_mm(self) -> np.ndarray:
        """The minimum and the maximum x, y and z, shaped (2, 3)."""
        return self.shape.bounds_mm

    @property
    def density_range_pct(self) -> tuple[float, float]:
        ends_pct = [cell.density_pct for cell in self.infill.cells]
        return min(ends_pct), max(ends_pct)

    @property
    def is_uniform(self) -> bool:
        return len(self.infill.cells) == 1

    @property
    def is_whole_cells(self) -> bool:
        """Whether this is a plain box of whole, equal cells, whose density is the cell's."""
        cell_counts = np.array(self.shape.size_mm) / self.infill.cell_mm
        return (
            isinstance(self.shape.envelope, Box)
            and self.is_uniform
            and not self.solid_regions
            and np.allclose(cell_counts, cell_counts.round())
        )

    @property
    def thin_features(self) -> list[ThinFeature]:
        """The features that are too thin for the lattice, and so stay solid."""
        return self._thin_features_and_region[0]

    @property
    def thin_region(self) -> GridField | None:
        """The distance to the solid metal that replaces the lattice in the thin features."""
        return self._thin_features_and_region[1]

    @property
    def notes(self) -> list[str]:
        return [*self.shape.notes, *map(str, self.thin_features)]

    @cached_property
    def solid_regions(self) -> GridField | None:
        """The distance to the skin, the plates and the thin features; None if there are none."""
        fields = [field for field in (self.shape.solid_regions, self.thin_region) if field]
        return unite_fields(*fields) if fields else None

    @cached_property
    def metal_volume_mm3(self) -> float:
        """The volume of metal, from samples of the field, so that cut cells count as cut."""
        if self.is_whole_cells:
            return self.shape.volume_mm3 * self.density_range_pct[0] / 100
        shape, cell_mm = self.shape, self.infill.cell_mm
        samples_per_cell = cell_mm * (_VOLUME_SAMPLE_COUNT / math.prod(shape.size_mm)) ** (1 / 3)
        steps_mm = cell_mm / (int(samples_per_cell) + _IRRATIONAL_OFFSETS)
        x, y, z = (
            np.arange(low + step / 2, high + step, step)
            for low, high, step in zip(*self.bounds_mm, steps_mm, strict=True)
        )
        step_mm = steps_mm.mean()
        distances_mm = shape.evaluate_envelope_and_solid(x, y, z, step_mm, self.solid_regions)
        envelope, solid = ((0.5 - distance / step_mm).clip(0, 1) for distance in distances_mm)
        lattice_mm = self.infill.compute_distance_mm(x, y, z, self.bounds_mm[0], approximate=True)
        metal = np.where(lattice_mm < 0, envelope, np.minimum(envelope, solid))
        return float(metal.mean() / envelope.mean()) * shape.volume_mm3

    def evaluate_regions(
        self,
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        max_distance_mm: float = DEFAULT_MAX_DISTANCE_MM,
    ) -> Regions:
        """Return the distances to the envelope, to its solid metal and to the core."""
        return self.shape.evaluate_regions(x, y, z, max_distance_mm, self.solid_regions)

    def evaluate_density_pct(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the lattice's relative density, which is defined outside the core too."""
        density_pct = self.infill.evaluate_density_pct(x, y, z).astype(np.float32)
        return np.broadcast_to(density_pct, (len(x), len(y), len(z)))

    def compute_metal_distance_mm(
        self,
        x: np.ndarray,
        y: np.ndarray,
        z: np.ndarray,
        max_distance_mm: float = DEFAULT_MAX_DISTANCE_MM,
        approximate: bool = False,
    ) -> np.ndarray:
        """Return the distance to the finished metal. `approximate` is faster, with equal signs."""
        limit_mm = float(max_distance_mm)
        envelope, solid = self.shape.evaluate_envelope_and_solid(
            x, y, z, limit_mm, self.solid_regions
        )
        lattice = self.infill.compute_distance_mm(x, y, z, self.bounds_mm[0], approximate)
        return np.maximum(envelope, unite_distances(lattice, solid)).clip(-limit_mm, limit_mm)

    def validate_powder_removal(self) -> None:
        """Raise unless loose powder can leave the pores."""
        for cell in self.infill.cells:
            cell.validate_open_pores()
        shape, cell_mm = self.shape, self.infill.cell_mm
        if isinstance(shape.envelope, Prism):
            is_sealed = bool(shape.skin_mm and shape.plate_mm)
        else:
            from gyropt.geometry.voxels import voxelize_shape

            is_sealed = bool(shape.frame or shape.solid_regions) and (
                voxelize_shape(shape, cell_mm).sealed_core_mm3 > cell_mm**3
            )
        if is_sealed:
            raise self.make_powder_error()

    def make_powder_error(self) -> InputError:
        """Return the error for sealed pores, which names the options that add solid metal."""
        shape = self.shape
        options = {"skin_mm": shape.skin_mm, "plate_mm": shape.plate_mm, "frame": shape.frame}
        return InputError(
            "Solid metal seals pores of the lattice, so their powder cannot get out.",
            "Leave a face of the core open, at least one cell wide.",
            [field for field, value in options.items() if value],
        )

    @cached_property
    def _thin_features_and_region(self) -> tuple[list[ThinFeature], GridField | None]:
        if isinstance(self.shape.envelope, Prism):
            return [], None
        from gyropt.geometry.thin_features import find_thin_features

        return find_thin_features(self.shape, self.infill)


def validate_cell_count(size_mm: Sequence[float], cell_mm: float) -> None:
    """Raise if a box of this size spans more than `MAX_CELL_COUNT` cells."""
    if math.prod(size_mm) / cell_mm**3 > MAX_CELL_COUNT:
        raise InputError(
            f"A part of {_format_sides(size_mm)} mm spans more than the limit of "
            f"{MAX_CELL_COUNT:,} cells.",
            "Choose a larger cell or a smaller part.",
            "cell_mm",
        )


def _format_sides(size_mm: Sequence[float]) -> str:
    return " × ".join(f"{side:.4g}" for side in size_mm)
