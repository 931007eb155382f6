"""The public calls that solve periodic cells by finite elements, and their results."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from gyropt import __version__
from gyropt.core import (
    CELL,
    GYROID,
    SERIAL,
    TI64,
    AlloyLike,
    InputError,
    ProgressCallback,
    Result,
    Surface,
    Workers,
)
from gyropt.unit_cell.cell import format_lattice_title
from gyropt.unit_cell.homogenization import (
    CellFields,
    Stiffness,
    Strength,
    homogenize,
    solve_elastic_fields,
    solve_strength,
    tabulate_properties,
)
from gyropt.unit_cell.lattice_type import LatticeType
from gyropt.unit_cell.voxel_model import VoxelModel

type Direction = tuple[float, float, float]

DEFAULT_RESOLUTION = 64
MAX_DENSITY_COUNT = 500
_DEFAULT_DIRECTIONS: list[Direction] = [(0, 0, 1), (0, 1, 1), (1, 1, 1)]


@dataclass(frozen=True, eq=False)
class Simulation(Result):
    """The effective properties of one periodic cell.

    Attributes
    ----------
    model : VoxelModel
    stiffness : Stiffness
    strength : Strength or None
        None unless it was requested.
    directions : sequence of (x, y, z)
        The directions of `directional_moduli_mpa`.
    """

    model: VoxelModel
    stiffness: Stiffness
    strength: Strength | None
    directions: Sequence[Direction]
    _fields: CellFields | None = field(default=None, repr=False)

    @property
    def ideal_modulus_mpa(self) -> float:
        """Young's modulus along an edge of the cell."""
        return float(self.stiffness.modulus_mpa())

    @property
    def title(self) -> str:
        return format_lattice_title(self.model.cell)

    @property
    def directional_moduli_mpa(self) -> list[float]:
        return self.stiffness.modulus_mpa(self.directions).tolist()

    @cached_property
    def fields(self) -> CellFields:
        """Stress and displacement in compression: at yield if that was solved, else at 1 MPa."""
        if self._fields:
            return self._fields
        with self.model.open_mesh() as mesh:
            if self.strength:
                return solve_strength(mesh, self.model.solid)[1]
            return solve_elastic_fields(mesh, self.model.solid)

    @property
    def notes(self) -> list[str]:
        model = self.model
        if not model.is_coarse:
            return []
        return [
            f"At {model.cell.density_pct:g} % the wall is only {model.voxels_across:.1f} voxels "
            "across, so the results may be 10 % out, or more. Check them at a higher resolution."
        ]

    def to_row(self) -> dict[str, float]:
        """Return the scalar properties, which make one row of a sweep's table."""
        return tabulate_properties(self.model, self.stiffness, self.strength)

    def get_contents(self) -> dict[str, Any]:
        level_set = self.model.cell.level_set
        moduli = zip(self.directions, self.directional_moduli_mpa, strict=True)
        document = {
            "version": __version__,
            "architecture": level_set.architecture,
            "surface": str(level_set.surface),
            CELL: self.model.cell_mm,
            "resolution": self.model.resolution,
            "voxels_across_wall": self.model.voxels_across,
            "solid": asdict(self.model.solid),
            **self.to_row(),
            "stiffness_mpa": self.stiffness.matrix_mpa.tolist(),
            "directions": [
                {"direction": list(direction), "modulus_mpa": modulus_mpa}
                for direction, modulus_mpa in moduli
            ],
        }
        if strength := self.strength:
            curve = {"strain": strength.strain.tolist(), "stress_mpa": strength.stress_mpa.tolist()}
            document |= {"yield_strain": strength.yield_strain, "curve": curve}
        return document


@dataclass(frozen=True)
class Sweep(Result):
    """One simulation for each density, in the requested order."""

    simulations: Sequence[Simulation]

    @property
    def notes(self) -> list[str]:
        return [note for simulation in self.simulations for note in simulation.notes]

    def get_contents(self) -> dict[str, Any]:
        return {"simulations": [simulation.get_contents() for simulation in self.simulations]}


def simulate(
    architecture: str,
    density_pct: float,
    *,
    surface: Surface | str = GYROID,
    material: AlloyLike | None = None,
    cell_mm: float = 1.0,
    resolution: int = DEFAULT_RESOLUTION,
    strength: bool = False,
    directions: Sequence[Direction] = (),
) -> Simulation:
    """Homogenise one cell of a periodic lattice.

    Parameters
    ----------
    architecture : {"sheet", "network"}
    density_pct : float
        The relative density.
    surface : Surface or str
    material : Alloy, str or path, optional
        An alloy, its name, or a TOML file that describes it. The default is Ti-6Al-4V.
    cell_mm : float
        The size of the exported model. No property depends on it.
    resolution : int
        The number of voxels along an edge, from 8 to 256.
    strength : bool
        Whether to solve for the 0.2 % offset yield strength in compression too.
    directions : sequence of (x, y, z)
        Further directions of the modulus, after the edge, the face diagonal and the body diagonal.

    Returns
    -------
    Simulation

    Raises
    ------
    InputError
        If an argument is out of range, or the grid does not resolve the walls.
    """
    lattice_type = LatticeType.from_names(architecture, surface, material or TI64)
    model = _build_model(lattice_type, density_pct, resolution, cell_mm)
    return _solve_model(model, strength, _collect_directions(directions), keep_fields=True)


def simulate_sweep(
    architecture: str,
    densities_pct: Sequence[float],
    *,
    surface: Surface | str = GYROID,
    material: AlloyLike | None = None,
    cell_mm: float = 1.0,
    resolution: int = DEFAULT_RESOLUTION,
    strength: bool = False,
    directions: Sequence[Direction] = (),
    workers: Workers = SERIAL,
    progress: ProgressCallback | None = None,
) -> Sweep:
    """Run `simulate` at each density. Every cell is validated before the first is solved.

    Parameters
    ----------
    densities_pct : sequence of float
        From 1 to 500 relative densities.
    workers : Workers
        Where the solves run.
    progress : callable, optional
        Called as solves finish.
    architecture, surface, material, cell_mm, resolution, strength, directions
        As for `simulate`.

    Returns
    -------
    Sweep

    Raises
    ------
    InputError
        If there are no densities or too many, or `simulate` would raise for one of them.
    """
    if not 0 < len(densities_pct) <= MAX_DENSITY_COUNT:
        raise InputError(
            f"A sweep takes 1 to {MAX_DENSITY_COUNT} densities, got {len(densities_pct)}.",
            field="density_pct",
        )
    # A long sweep's fields would fill the memory, so they are solved again on access.
    solve = partial(
        _solve_model,
        with_strength=strength,
        directions=_collect_directions(directions),
        keep_fields=False,
    )
    lattice_type = LatticeType.from_names(architecture, surface, material or TI64)
    models = [_build_model(lattice_type, pct, resolution, cell_mm) for pct in densities_pct]
    return Sweep(workers.map(solve, models, progress))


def _build_model(
    lattice_type: LatticeType, density_pct: float, resolution: int, cell_mm: float
) -> VoxelModel:
    cell = lattice_type.build_cell(density_pct)
    return VoxelModel(cell, resolution, lattice_type.alloy.solid, cell_mm)


def _solve_model(
    model: VoxelModel, with_strength: bool, directions: Sequence[Direction], *, keep_fields: bool
) -> Simulation:
    stiffness, strength, fields = homogenize(model, with_strength=with_strength)
    return Simulation(model, stiffness, strength, directions, fields if keep_fields else None)


def _collect_directions(requested: Sequence[Direction]) -> list[Direction]:
    """Return the default directions and then the other requested ones."""
    for direction in requested:
        if len(direction) != 3 or not 0 < np.linalg.norm(direction) < np.inf:
            raise InputError(
                "A direction is three numbers, not all zero, such as 1,2,0; "
                f"got {','.join(f'{component:g}' for component in direction)}.",
                field="directions",
            )
    extra = [direction for direction in requested if tuple(direction) not in _DEFAULT_DIRECTIONS]
    return _DEFAULT_DIRECTIONS + extra
