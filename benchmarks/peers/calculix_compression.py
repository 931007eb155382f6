"""Stiffness and yield load by CalculiX (`ccx` on the path), on body-fitted hexahedra.

Nothing here comes from gyropt. A mesh is one eighth of a part: x, y and z = 0 are symmetry planes,
and a rigid frictionless platen rests on its highest nodes. The metal is elastic and perfectly
plastic (von Mises, flow theory), and strains are small.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

MODULUS_MPA, POISSON, YIELD_STRENGTH_MPA = 114_000, 0.342, 970
YIELD_OFFSET = 0.002  # permanent set over height
ELASTIC_STRAIN = 1e-5  # approach over height in the first step, at which no element yields
GAP_STIFFNESS_N_MM = 1e7  # for each node; the gaps add under 0.05 % to the compliance
INCREMENT_COUNT = 12
CORNERS = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])


class Mesh(NamedTuple):
    points_mm: np.ndarray
    """Shape (nodes, 3)."""
    hexahedra: np.ndarray
    """Shape (elements, 8): node indices in CalculiX's order."""


def build_toothed_column(
    divisions: int, base_mm: float, tip_mm: float, tooth_mm: float, height_mm: float
) -> Mesh:
    """Mesh a square column with a frustum on each end, graded toward the edge of the tip."""
    indices, hexahedra = _connect_voxels(np.ones((divisions, divisions, 3 * divisions)))
    lateral_fractions = 1 - np.linspace(1, 0, divisions + 1) ** 1.6
    tooth_depths_mm = tooth_mm * np.linspace(0, 1, 2 * divisions + 1) ** 1.8
    column_depths_mm = np.geomspace(tooth_mm, height_mm / 2, divisions + 1)
    depths_mm = np.r_[tooth_depths_mm, column_depths_mm[1:]][::-1][indices[:, 2]]
    sides_mm = np.interp(depths_mm, [0, tooth_mm], [tip_mm, base_mm])
    xy_mm = lateral_fractions[indices[:, :2]] * sides_mm[:, None] / 2
    return Mesh(np.column_stack([xy_mm, height_mm / 2 - depths_mm]), hexahedra)


def build_primitive_cell(
    divisions: int, density_pct: float, cell_mm: float, grading: float = 1
) -> Mesh:
    """Mesh one cell of the network cos x + cos y + cos z > level, whose junction is the origin.

    Three square struts are projected onto that surface, and the inner nodes follow harmonically.
    A `grading` above 1 shortens the elements toward the ends of the struts.
    """
    samples = np.cos(np.pi * (np.arange(200) + 0.5) / 200)
    level = np.quantile(sum(np.ix_(samples, samples, samples)), 1 - density_pct / 100)
    is_beyond_junction = np.indices((2 * divisions,) * 3) >= divisions
    indices, hexahedra = _connect_voxels(is_beyond_junction.sum(axis=0) <= 1)
    remainders = 2 - indices / divisions
    start = np.pi * (1 - np.minimum(remainders, remainders**grading) / 2)
    # Round the struts first: projecting a square section would invert its corner elements.
    ordered = np.sort(start)
    roundness = np.interp(ordered[:, 2], [np.pi / 2, 3 * np.pi / 4], [0, 0.8])
    scales = np.cos(np.arctan2(ordered[:, 0], ordered[:, 1])) ** roundness
    start = np.where(indices > divisions, start, start * scales[:, None])
    is_surface = np.sort(indices)[:, 1] == divisions
    phases = start.copy()
    for _ in range(20):
        gradient = np.sin(phases[is_surface])
        residual = np.cos(phases[is_surface]).sum(axis=1) - level
        phases[is_surface] += gradient * (residual / np.sum(gradient**2, axis=1))[:, None]
    pairs = hexahedra.repeat(8, axis=1).ravel(), np.tile(hexahedra, 8).ravel()
    laplacian = sparse.csgraph.laplacian(sparse.csr_array((np.ones(len(pairs[0])), pairs))).tocsr()
    for axis in range(3):
        is_free = ~is_surface & (indices[:, axis] % (2 * divisions) > 0)
        load = laplacian[is_free] @ (start - phases)[:, axis]
        phases[is_free, axis] += spsolve(laplacian[is_free][:, is_free], load)
    return Mesh(phases / np.pi * cell_mm / 2, hexahedra)


def solve_compression(mesh: Mesh, max_strain: float) -> tuple[float, float]:
    """Return the whole part's stiffness in kN/mm and its yield load in kN.

    `max_strain` is the final approach over the height, and must lie beyond yield.
    """
    blocks = run_calculix(_generate_job(mesh, max_strain)).split("total force")[1:]
    times, forces_n = np.array([block.split() for block in blocks])[:, [-4, -1]].astype(float).T
    strains = np.interp(times, [1, 2], [ELASTIC_STRAIN, max_strain])
    rigidity_kn, yield_kn = find_yield_point(strains, 4 * forces_n / 1000)
    return rigidity_kn / (2 * mesh.points_mm[:, 2].max()), yield_kn


def find_yield_point(strains: np.ndarray, loads: np.ndarray) -> tuple[float, float]:
    """Return the load over the strain at the first point, and the load at `YIELD_OFFSET`."""
    rigidity = loads[0] / strains[0]
    permanent_strains = strains - loads / rigidity
    if permanent_strains[-1] < YIELD_OFFSET:
        raise ValueError(
            f"max_strain {strains[-1]} leaves a permanent strain of {permanent_strains[-1]:.2g}, "
            f"which is under {YIELD_OFFSET}."
        )
    return rigidity, np.interp(YIELD_OFFSET, permanent_strains, loads)


def run_calculix(lines: Iterable[str]) -> str:
    """Solve an input deck on one thread, and return the printed results."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "part.inp").write_text("".join(f"{line}\n" for line in lines))
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(
            ["ccx", "part"], cwd=directory, env=environment, check=True, capture_output=True
        )
        return Path(directory, "part.dat").read_text()


def format_metal(mesh: Mesh) -> Iterator[str]:
    """Yield the nodes, the elements and their material."""
    yield "*NODE"
    for number, (x, y, z) in enumerate(mesh.points_mm, 1):
        yield f"{number}, {x:.9f}, {y:.9f}, {z:.9f}"
    yield "*ELEMENT, TYPE=C3D8I, ELSET=METAL"
    for number, nodes in enumerate(mesh.hexahedra + 1, 1):
        yield ", ".join(map(str, [number, *nodes]))
    yield f"*MATERIAL, NAME=METAL\n*ELASTIC\n{MODULUS_MPA:.1f}, {POISSON}"
    yield f"*PLASTIC\n{YIELD_STRENGTH_MPA:.1f}, 0.\n*SOLID SECTION, ELSET=METAL, MATERIAL=METAL"


def _connect_voxels(is_filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the grid indices of the nodes, and the nodes of each filled voxel."""
    corners = (np.argwhere(is_filled)[:, None] + CORNERS).reshape(-1, 3)
    indices, nodes = np.unique(corners, return_inverse=True, axis=0)
    return indices, nodes.reshape(-1, 8)


def _generate_job(mesh: Mesh, max_strain: float) -> Iterator[str]:
    """Yield the input deck. The platen is fixed, and the plane z = 0 moves toward it."""
    points_mm, hexahedra = mesh
    top_mm = points_mm[:, 2].max()
    gaps_mm = (top_mm - points_mm[:, 2]).round(9)
    contact_nodes = np.flatnonzero(gaps_mm < max_strain * top_mm)
    platen_mm = points_mm[contact_nodes] + [0, 0, 1]
    platen_nodes = len(points_mm) + np.arange(len(contact_nodes))
    yield from format_metal(Mesh(np.vstack([points_mm, platen_mm]), hexahedra))
    gap_elements = enumerate(zip(contact_nodes, platen_nodes, strict=True), len(hexahedra) + 1)
    for number, (node, platen_node) in gap_elements:
        yield f"*ELEMENT, TYPE=GAPUNI, ELSET=GAP{number}\n{number}, {node + 1}, {platen_node + 1}"
        yield f"*GAP, ELSET=GAP{number}"
        yield f"{gaps_mm[node]:.9f}, 0., 0., 1., , {GAP_STIFFNESS_N_MM:.1f}, 1.e-5"
    node_sets = {f"PLANE{axis + 1}": np.flatnonzero(points_mm[:, axis] < 1e-9) for axis in range(3)}
    for name, nodes in (node_sets | {"PLATEN": platen_nodes}).items():
        yield from (f"*NSET, NSET={name}", *map(str, nodes + 1))
    yield "*BOUNDARY\nPLANE1, 1, 1\nPLANE2, 2, 2\nPLATEN, 1, 3"
    for strain, increment in (ELASTIC_STRAIN, 1), (max_strain, 1 / INCREMENT_COUNT):
        yield f"*STEP, INC=1000\n*STATIC\n{increment:.7f}, 1., 1.e-4, {increment:.7f}"
        yield f"*BOUNDARY\nPLANE3, 3, 3, {strain * top_mm:.6e}"
        yield "*NODE PRINT, NSET=PLANE3, TOTALS=ONLY\nRF\n*END STEP"
