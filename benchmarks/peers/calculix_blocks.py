"""Stiffness and yield in shear and in torsion by CalculiX, between bonded rigid blocks.

Nothing here comes from gyropt. A mesh is one eighth of a part, as in calculix_compression.py.
"""

from collections.abc import Iterator

import numpy as np
from peers.calculix_compression import (
    ELASTIC_STRAIN,
    INCREMENT_COUNT,
    Mesh,
    find_yield_point,
    format_metal,
    run_calculix,
)

PLANE_TOLERANCE_MM = 1e-9


def solve_shear(mesh: Mesh, max_strain: float) -> tuple[float, float]:
    """Return kN/mm and kN, for a force through the centre at 45° from −z towards +x.

    Only y = 0 is a plane of symmetry. The top block is free to move across the force and to turn.
    """
    mesh = _mirror(_mirror(mesh, 0), 2)
    points_mm, height_mm = mesh.points_mm, np.ptp(mesh.points_mm[:, 2])
    is_fixed = np.zeros(points_mm.shape, bool)
    is_fixed[:, 1] = np.abs(points_mm[:, 1]) < PLANE_TOLERANCE_MM
    is_fixed[points_mm[:, 2] < PLANE_TOLERANCE_MM - height_mm / 2] = True
    along, across = (np.full(points_mm.shape, [1, 0, z]) / np.sqrt(2) for z in (-1, 1))
    modes = np.array([along, across, np.cross([0, 1, 0], points_mm)])
    strains, forces_n = _drive_block(mesh, is_fixed, modes, height_mm, max_strain)
    rigidity_kn, yield_kn = find_yield_point(strains, 2 * forces_n / 1000)
    return rigidity_kn / height_mm, yield_kn


def solve_torsion(mesh: Mesh, max_strain: float, radius_mm: float) -> tuple[float, float]:
    """Return N·m/° and N·m. The strain is the travel at `radius_mm` over the height.

    The field is antisymmetric about all three planes, so each holds the motion within it.
    """
    points_mm, height_mm = mesh.points_mm, 2 * mesh.points_mm[:, 2].max()
    is_fixed = (np.abs(points_mm) < PLANE_TOLERANCE_MM) @ ~np.eye(3, dtype=bool)
    modes = np.cross([0, 0, 1 / radius_mm], points_mm)[None]
    strains, forces_n = _drive_block(mesh, is_fixed, modes, height_mm / 2, max_strain)
    rigidity_nm, yield_nm = find_yield_point(strains, 4 * forces_n * radius_mm / 1000)
    return np.radians(rigidity_nm * radius_mm / height_mm), yield_nm


def _mirror(mesh: Mesh, axis: int) -> Mesh:
    points_mm, hexahedra = mesh
    both_mm = np.vstack([points_mm, points_mm * (1 - 2 * np.eye(3)[axis])])
    merged_mm, nodes = np.unique(both_mm.round(8) + 0.0, axis=0, return_inverse=True)
    upright = np.roll(hexahedra, 4, axis=1)  # swapping two faces undoes the mirror's inversion
    return Mesh(merged_mm, nodes[np.vstack([hexahedra, upright + len(points_mm)])])


def _drive_block(
    mesh: Mesh, is_fixed: np.ndarray, modes: np.ndarray, length_mm: float, max_strain: float
) -> tuple[np.ndarray, np.ndarray]:
    """Move the top face in the first of `modes`, shape (modes, nodes, 3), with the others free.

    Return the travel over `length_mm`, and the force that works through it, at each increment.
    """
    top = np.flatnonzero(mesh.points_mm[:, 2] > mesh.points_mm[:, 2].max() - PLANE_TOLERANCE_MM)
    control = len(mesh.points_mm) + 1  # its displacements are the amplitudes of the modes

    def generate_job() -> Iterator[str]:
        yield from format_metal(mesh._replace(points_mm=np.vstack([mesh.points_mm, [0, 0, 0]])))
        yield from ("*NSET, NSET=TOP", *map(str, top + 1), "*EQUATION")
        is_held = is_fixed.copy()
        is_held[top] |= ~modes[:, top].any(axis=0)
        for row, axis in np.argwhere(~is_held[top]):
            weights = enumerate(modes[:, top[row], axis], 1)
            terms = [f"{control}, {dof}, {-weight:.9f}" for dof, weight in weights if weight]
            yield f"{1 + len(terms)}\n{top[row] + 1}, {axis + 1}, 1., {', '.join(terms)}"
        yield "*BOUNDARY"
        yield from (f"{node}, {dof}, {dof}" for node, dof in np.argwhere(is_held) + 1)
        for strain, increment in (ELASTIC_STRAIN, 1), (max_strain, 1 / INCREMENT_COUNT):
            yield f"*STEP, INC=1000\n*STATIC\n{increment:.7f}, 1., 1.e-4, {increment:.7f}"
            yield f"*BOUNDARY\n{control}, 1, 1, {strain * length_mm:.6e}"
            yield "*NODE PRINT, NSET=TOP\nRF\n*END STEP"

    blocks = run_calculix(generate_job()).split("forces (fx,fy,fz) for set TOP and time")[1:]
    values = np.array([block.split() for block in blocks], float)
    reactions_n = values[:, 1:].reshape(len(blocks), -1, 4)[..., 1:]
    strains = np.interp(values[:, 0], [1, 2], [ELASTIC_STRAIN, max_strain])
    return strains, np.tensordot(reactions_n, modes[0, top])
