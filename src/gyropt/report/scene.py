"""A lattice's mesh and stress field as binary buffers, for the browser's 3D view."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from scipy.ndimage import distance_transform_edt

from gyropt.api import Lattice
from gyropt.core import InputError
from gyropt.report.formatting import format_number
from gyropt.report.part_figures import compute_color_limit_mpa
from gyropt.simulation import PartResponse

MAX_TRIANGLES = 5_000_000  # 90 MB, which an office laptop can still render interactively
_TEXTURE_VOXEL_COUNT = 500_000  # size of the 3D texture that colours the mesh
_LEVEL_COUNT = 5


def build_scene(
    lattice: Lattice, response: PartResponse | None = None, load_factor: float = 1.0
) -> tuple[dict[str, Any], bytes]:
    """Return metadata, and a buffer of float32 vertices, uint32 triangles and RGBA voxels.

    The voxels are present only with `response`. They encode the elastic von Mises stress under
    `load_factor`, with x as the fastest axis.
    """
    if lattice.triangles > MAX_TRIANGLES:
        raise InputError(
            f"The mesh has {lattice.triangles:,} triangles, which is too many to show "
            f"(maximum {MAX_TRIANGLES:,}).",
            "It can still be saved.",
        )
    vertices_mm, triangles = lattice.mesh.to_arrays()
    metadata: dict[str, Any] = {"vertices": len(vertices_mm), "triangles": len(triangles)}
    content = vertices_mm.astype("<f4").tobytes() + triangles.astype("<u4").tobytes()
    if response is None:
        return metadata, content
    metadata["stress"], voxels = _build_stress_texture(response, load_factor)
    return metadata, content + voxels.transpose(2, 1, 0, 3).tobytes()


def _build_stress_texture(
    response: PartResponse, load_factor: float
) -> tuple[dict[str, Any], np.ndarray]:
    """Return the colour scale's metadata, and the RGBA voxels of shape (x, y, z, 4)."""
    bounds_mm = response.conditions.envelope.bounds_mm
    size_mm = np.ptp(bounds_mm, axis=0)
    grid_shape = np.ceil(size_mm / np.cbrt(size_mm.prod() / _TEXTURE_VOXEL_COUNT)).astype(int)
    centers_mm = (
        bounds_mm[0] + (np.indices(grid_shape).reshape(3, -1).T + 0.5) * size_mm / grid_shape
    )
    leaves = response.mesh.locate(centers_mm).reshape(grid_shape)
    leaf_stress_mpa = response.compute_elastic_fields(load_factor).von_mises_mpa
    is_empty, stress_mpa, colormap = leaves < 0, leaf_stress_mpa[leaves], colormaps["viridis"]
    color_limit_mpa = compute_color_limit_mpa(response, leaf_stress_mpa)
    # Fill empty voxels from their nearest neighbour; otherwise the surface would look unloaded.
    nearest = distance_transform_edt(is_empty, return_distances=False, return_indices=True)
    # The square root keeps the core's low stress distinguishable beside the frame's.
    voxels = colormap(np.sqrt(stress_mpa[tuple(nearest)] / color_limit_mpa), bytes=True)
    load = f"{format_number(load_factor)} {response.conditions.load_unit}"
    fractions = np.linspace(0, 1, _LEVEL_COUNT)
    metadata = {
        "title": f"von Mises stress under {load}, MPa",
        "shape": list(stress_mpa.shape),
        "bounds": bounds_mm.tolist(),
        "colours": [to_hex(color) for color in colormap(np.linspace(0, 1, 2 * _LEVEL_COUNT))],
        "levels": [format_number(color_limit_mpa * fraction**2, 2) for fraction in fractions],
    }
    return metadata, voxels
