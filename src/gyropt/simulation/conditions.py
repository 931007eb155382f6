"""A load case on one shape: a standard test of a device, or the user's own supports and loads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from gyropt.core import (
    COMPRESSION,
    CUSTOM,
    SHEAR,
    TORSION,
    InputError,
    LoadSource,
    format_test_name,
    parse_load_mode,
)
from gyropt.fem import SizeField, compute_rigid_motions
from gyropt.geometry import Polyhedron, Shape
from gyropt.simulation.contact import RIGID, Contact, validate_balance
from gyropt.simulation.load_file import read_load_file
from gyropt.simulation.surface_loads import Load, Patch, Support

DEFAULT_SHEAR_ANGLE_DEG = 45.0
_N_PER_KN = _N_MM_PER_N_M = 1000
MIN_PATCH_LEAVES = 4  # along the side of a square with a patch's area, so that it holds a moment
# Relative. A rigid motion that the supports resist less is free; so little load on it is rounding.
_MIN_RESTRAINT, _MAX_UNBALANCE = 1e-8, 1e-4


@dataclass(frozen=True, eq=False)
class BoundaryConditions:
    """How a part is held and loaded.

    The solver scales every load case to one force and the displacement that it works through.
    Results are given as multiples of the nominal load: 1 kN, 1 N·m, or the loads of a file.

    Attributes
    ----------
    name, mode : str
        The mode is one of `STANDARD_MODES`, or `CUSTOM`. A custom case is named after its file.
    envelope, frame : Polyhedron
        The part, with any seated tips cut off.
    nominal_load_n : float
        The nominal load as one force.
    contact : Contact or None
        The faces that a standard mode loads.
    supports, loads
        Empty in compression, whose frictionless platens bear on `contact`.
    """

    name: str
    mode: str
    envelope: Polyhedron
    frame: Polyhedron | None
    nominal_load_n: float
    contact: Contact | None = None
    supports: tuple[Support, ...] = ()
    loads: tuple[Load, ...] = ()

    @classmethod
    def from_file(cls, shape: Shape, load: LoadSource) -> Self:
        """Return the case in a load-case file, or in a mapping with such a file's contents."""
        envelope = Polyhedron.from_body(shape.envelope)
        name, supports, loads = read_load_file(load, envelope)
        nominal_load_n = sum(entry.magnitude_n for entry in loads)
        conditions = cls(name, CUSTOM, envelope, shape.frame, nominal_load_n, None, supports, loads)
        conditions._validate_restraint()
        return conditions

    @classmethod
    def from_contact(
        cls, contact: Contact, mode: str = COMPRESSION, load_angle_deg: float | None = None
    ) -> Self:
        """Return a standard mode. In shear and torsion, rigid blocks are bonded to `contact`."""
        bodies = contact.envelope, contact.frame
        if mode == COMPRESSION:
            validate_balance(*contact.faces)
            return cls(mode, mode, *bodies, _N_PER_KN, contact)
        bottom, top = (Patch(f"{face.name} block", face.touching_mm) for face in contact.faces)
        if mode == TORSION:
            load = Load(top, moment_n_mm=np.array([0.0, 0, _N_MM_PER_N_M]), is_rigid=True)
            nominal_load_n = load.magnitude_n
        else:
            angle_deg = DEFAULT_SHEAR_ANGLE_DEG if load_angle_deg is None else load_angle_deg
            if not -90 <= angle_deg <= 90:
                raise InputError(
                    f"load_angle_deg must be from -90 to 90, got {angle_deg:g}.",
                    field="load_angle_deg",
                )
            angle, nominal_load_n = math.radians(angle_deg), _N_PER_KN
            force_n = _N_PER_KN * np.array([math.sin(angle), 0, -math.cos(angle)])
            arm_mm = contact.envelope.bounds_mm.mean(axis=0) - top.center_mm
            load = Load(top, force_n, np.cross(arm_mm, force_n), is_rigid=True)
        return cls(mode, mode, *bodies, nominal_load_n, contact, (Support(bottom),), (load,))

    @property
    def entries(self) -> tuple[Support | Load, ...]:
        return *self.supports, *self.loads

    @property
    def held_patches(self) -> list[Patch]:
        """The patches that are held by something rigid, along any axis."""
        fixed = [entry for entry in self.supports if not entry.foundation_mpa_mm]
        return [entry.patch for entry in fixed] + [
            load.patch for load in self.loads if load.is_rigid
        ]

    @property
    def sliding_patches(self) -> list[Patch]:
        """The patches on rollers or under a distributed load, which are held along it only."""
        rollers = [s for s in self.supports if not s.foundation_mpa_mm and len(s.axes) < 3]
        return [s.patch for s in rollers] + [load.patch for load in self.loads if not load.is_rigid]

    @property
    def notes(self) -> list[str]:
        return self.contact.notes if self.contact else []

    @property
    def description(self) -> str:
        """A phrase such as "in torsion between bonded blocks"."""
        if not self.contact:
            return f"under {self.name}"
        if self.mode == COMPRESSION:
            return f"in compression between {self.contact.platens} platens"
        if self.mode == TORSION:
            return "in torsion between bonded blocks"
        return f"in {self.test_name} between bonded blocks"

    @property
    def load_angle_deg(self) -> float:
        """In shear, the angle of the force from −z towards +x. It is 0 in other modes."""
        x, _, z = self.loads[0].force_n if self.mode == SHEAR else (0, 0, -1)
        return math.degrees(math.atan2(x, -z))

    @property
    def test_name(self) -> str:
        """The mode, with its angle in shear."""
        return format_test_name(self.mode, self.load_angle_deg)

    @property
    def load_unit(self) -> str:
        """The unit of a multiple of the nominal load."""
        return {TORSION: "N·m", CUSTOM: f"× {self.name}"}.get(self.mode, "kN")

    def convert_values(self, values: np.ndarray) -> dict[str, float]:
        """Return the solver's stiffness in N/mm, and any yield load in N, under their JSON keys."""
        compliance_n_mm = self.nominal_load_n**2 / values[0]
        if self.mode == TORSION:
            keys = "torsional_stiffness_nm_deg", "yield_torque_nm"
            elastic = math.radians(_N_MM_PER_N_M / compliance_n_mm)
        elif self.mode == CUSTOM:
            keys, elastic = ("compliance_n_mm", "yield_factor"), compliance_n_mm
        else:
            keys, elastic = ("stiffness_kn_mm", "yield_load_kn"), values[0] / _N_PER_KN
        converted = map(float, (elastic, *values[1:] / self.nominal_load_n))
        return dict(zip(keys, converted, strict=False))

    def convert_curve(self, travel_mm: np.ndarray, loads_n: np.ndarray) -> dict[str, np.ndarray]:
        """Return the solver's curve as columns in this mode's units."""
        factors = loads_n / self.nominal_load_n
        if self.mode == TORSION:
            rotation_deg = np.degrees(travel_mm * self.nominal_load_n / _N_MM_PER_N_M)
            return {"rotation_deg": rotation_deg, "torque_nm": factors}
        if self.mode == CUSTOM:
            return {"displacement_mm": travel_mm, "load_factor": factors}
        travel_key = "shortening_mm" if self.mode == COMPRESSION else "displacement_mm"
        return {travel_key: travel_mm, "load_kn": factors}

    def build_size_field(self) -> SizeField:
        """Return the leaf sizes that small patches need."""
        sizes = SizeField.empty()
        for entry in self.entries:
            size_mm = math.sqrt(entry.patch.area_mm2) / MIN_PATCH_LEAVES
            points_mm = entry.patch.sample_points_mm(size_mm)
            sizes += SizeField(points_mm, np.full(len(points_mm), size_mm))
        return sizes

    def compute_free_motions(self, points_mm: np.ndarray) -> np.ndarray:
        """Return the rigid motions that no support resists, shape (motions, points, 3)."""
        low_mm, high_mm = self.envelope.bounds_mm

        def compute_motions(points_mm: np.ndarray) -> np.ndarray:
            arms = (points_mm - (low_mm + high_mm) / 2) / (high_mm - low_mm).max()
            return compute_rigid_motions(arms)

        restraint = np.zeros((6, 6))
        for support in self.supports:
            patch = support.patch
            motions = compute_motions(patch.triangles_mm.reshape(-1, 3))[..., support.axes]
            weights = patch.areas_mm2.repeat(3) / patch.area_mm2
            restraint += np.einsum("p,mpi,npi->mn", weights, motions, motions, optimize=True)
        values, vectors = np.linalg.eigh(restraint)
        return np.tensordot(vectors.T[values <= _MIN_RESTRAINT], compute_motions(points_mm), axes=1)

    def _validate_restraint(self) -> None:
        """Raise if the loads do work on a rigid motion that the supports leave free."""
        works_n = []
        for load in self.loads:
            patch = load.patch
            points_mm, areas_mm2 = patch.triangles_mm.reshape(-1, 3), patch.areas_mm2.repeat(3) / 3
            forces_n = load.distribute(points_mm, areas_mm2, patch.normals.repeat(3, axis=0))
            works_n.append(np.tensordot(self.compute_free_motions(points_mm), forces_n))
        if np.linalg.norm(np.sum(works_n, axis=0)) > _MAX_UNBALANCE * self.nominal_load_n:
            patch = self.loads[np.linalg.norm(works_n, axis=1).argmax()].patch
            names = ", ".join(support.patch.name for support in self.supports)
            raise InputError(
                f"{self.name}: the part is free to move under {patch.name}, which pushes or turns "
                f"it in a direction that no support holds ({names}).",
                'Set fixed = "xyz", or add a support.',
                "load",
            )


def build_load_cases(
    shape: Shape,
    loads: Sequence[LoadSource],
    platens: str | None = None,
    load_angle_deg: float | None = None,
) -> list[BoundaryConditions]:
    """Apply each distinct one of `loads` to `shape`, or raise if none of them uses an option."""
    modes = list(map(parse_load_mode, loads))
    if platens and set(modes) == {CUSTOM}:
        raise InputError(
            "A load-case file has its own supports, and uses no platens.", field=("platens", "load")
        )
    if load_angle_deg is not None and SHEAR not in modes:
        raise InputError("Only shear has an angle.", field=("load_angle_deg", "load"))
    get_contact = cache(lambda: Contact.from_shape(shape, platens or RIGID))
    cases: dict[str, BoundaryConditions] = {}
    for load, mode in zip(loads, modes, strict=True):
        if mode != CUSTOM:
            cases[mode] = BoundaryConditions.from_contact(get_contact(), mode, load_angle_deg)
            continue
        conditions = BoundaryConditions.from_file(shape, load)
        if conditions.name in cases:  # like-named files in two directories
            conditions = replace(conditions, name=f"{conditions.name} ({len(cases) + 1})")
        cases[conditions.name] = conditions
    return list(cases.values())
