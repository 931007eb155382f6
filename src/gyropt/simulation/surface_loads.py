"""Supports and loads on patches of a part's outer surface. No grid enters them."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from manifold3d import Manifold

from gyropt.fem import compute_resultant, compute_rigid_motions
from gyropt.geometry import Polyhedron, compute_triangle_areas

_SAMPLES_PER_SPACING = 12  # random points on each square of the spacing; then none is left empty
_SAMPLE_DEPTH_MM = 1e-3  # so that a point on the bounding box lies in a leaf


@dataclass(frozen=True, eq=False)
class Patch:
    """Triangles of the outer surface, shape (triangles, 3, 3), and their entry's name."""

    name: str
    triangles_mm: np.ndarray

    @classmethod
    def from_region(cls, name: str, envelope: Polyhedron, region: Manifold) -> Self:
        """Return the surface of `envelope` that lies inside `region`. It may be empty."""
        body = envelope.manifold.as_original()
        mesh = (body ^ region).to_mesh64()
        sources = np.repeat(mesh.run_original_id, np.diff(mesh.run_index).astype(int) // 3)
        faces = np.array(mesh.tri_verts)[sources == body.original_id()]
        return cls(name, np.array(mesh.vert_properties)[faces, :3])

    @cached_property
    def areas_mm2(self) -> np.ndarray:
        return compute_triangle_areas(self.triangles_mm)

    @cached_property
    def normals(self) -> np.ndarray:
        edges_mm = (self.triangles_mm[:, 1:] - self.triangles_mm[:, :1]).swapaxes(0, 1)
        return np.cross(*edges_mm) / (2 * self.areas_mm2[:, None]).clip(np.finfo(float).tiny)

    @property
    def area_mm2(self) -> float:
        return float(self.areas_mm2.sum())

    @cached_property
    def center_mm(self) -> np.ndarray:
        """The centroid of the area."""
        return self.areas_mm2 @ self.triangles_mm.mean(axis=1) / self.area_mm2

    @property
    def radius_mm(self) -> float:
        """The largest distance from the centre."""
        return float(np.linalg.norm(self.triangles_mm - self.center_mm, axis=2).max())

    def sample_points_mm(self, spacing_mm: float) -> np.ndarray:
        """Return points just under the surface, with several on each square of `spacing_mm`."""
        rng = np.random.default_rng(0)
        count = math.ceil(_SAMPLES_PER_SPACING * self.area_mm2 / spacing_mm**2)
        faces = rng.choice(len(self.areas_mm2), count, p=self.areas_mm2 / self.area_mm2)
        points_mm = np.vecmat(rng.dirichlet(np.ones(3), count), self.triangles_mm[faces])
        return points_mm - _SAMPLE_DEPTH_MM * self.normals[faces]


@dataclass(frozen=True, eq=False)
class Support:
    """A patch that is held along `axes`: rigidly, or by a bed of `foundation_mpa_mm`."""

    patch: Patch
    axes: tuple[int, ...] = (0, 1, 2)
    foundation_mpa_mm: float | None = None


@dataclass(frozen=True, eq=False)
class Load:
    """A force at a patch's centre, a moment and a pressure.

    They are spread over the patch or, if `is_rigid`, act on a free block that is bonded to it.
    """

    patch: Patch
    force_n: np.ndarray = field(default_factory=lambda: np.zeros(3))
    moment_n_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))
    pressure_mpa: float = 0.0
    is_rigid: bool = False

    @cached_property
    def resultant(self) -> np.ndarray:
        """The whole force in N and its moment about the patch's centre in N·mm, shape (6,)."""
        patch = self.patch
        forces_n = -self.pressure_mpa * patch.areas_mm2[:, None] * patch.normals
        pressure = compute_resultant(patch.triangles_mm.mean(axis=1) - patch.center_mm, forces_n)
        return pressure + np.append(self.force_n, self.moment_n_mm)

    @property
    def magnitude_n(self) -> float:
        """The size of the load as one force. A moment counts as a couple at the patch's rim."""
        couple_n = np.linalg.norm(self.moment_n_mm) / self.patch.radius_mm
        pressure_n = abs(self.pressure_mpa) * self.patch.area_mm2
        return float(np.linalg.norm(self.force_n) + couple_n + pressure_n)

    def distribute(
        self, points_mm: np.ndarray, areas_mm2: np.ndarray, normals: np.ndarray
    ) -> np.ndarray:
        """Return forces at quadrature points, shape (points, 3), with the exact resultant.

        What the pressure leaves of the resultant is spread as a traction a + b × r.
        """
        arms_mm = points_mm - self.patch.center_mm
        forces_n = -self.pressure_mpa * areas_mm2[:, None] * normals
        modes = compute_rigid_motions(arms_mm)
        gram = np.einsum("p,mpi,npi->mn", areas_mm2, modes, modes, optimize=True)
        amplitudes = np.linalg.lstsq(gram, self.resultant - compute_resultant(arms_mm, forces_n))[0]
        return forces_n + areas_mm2[:, None] * np.tensordot(amplitudes, modes, axes=1)
