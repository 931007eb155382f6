"""A cell as Abaqus input, which CalculiX reads too: a whole job, or a material card."""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import BinaryIO

import numpy as np

from gyropt.fem import build_stiffness_matrix
from gyropt.unit_cell import Simulation, Strength

# The corners of a C3D8 element, in Abaqus's order.
BRICK_CORNERS = np.array([(x, y, z) for z in (0, 1) for x, y in ((0, 0), (1, 0), (1, 1), (0, 1))])
FIRST_LATTICE_NODE = 4  # nodes 1 to 3 move as the cell's three edges do
# CalculiX 2.20 reports no reaction at a node that only equations hold, so node 3 presses the cell
# through a spring. It is this many times stiffer than the cell.
LOAD_CELL_STIFFNESS = 1e4
TERMS_PER_LINE, CONSTANTS_PER_LINE = 4, 8
# Where the nine constants of an orthotropic card lie in Voigt's matrix.
ORTHOTROPIC = (0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2), (5, 5), (4, 4), (3, 3)
ABAQUS_ORDER = [0, 1, 2, 5, 4, 3]  # 11, 22, 33, 12, 13, 23 in Voigt's order
SYMMETRY_TOLERANCE = 1e-5  # of the largest constant: the rounding of single precision
MIN_PLASTIC_STRAIN = 1e-5  # less than this is the solver's tolerance, and counts as none
TONNES_MM3_PER_G_CM3 = 1e-9


def write_material_card(simulation: Simulation, stream: BinaryIO) -> None:
    """Write the lattice as a continuum, to fill a part in another model."""
    model, C = simulation.model, simulation.stiffness.matrix_mpa
    density = TONNES_MM3_PER_G_CM3 * model.solid.density_g_cm3 * model.density_pct / 100
    write_lines(
        stream,
        f"** gyropt: {simulation.title}, homogenised; mm, N, MPa, tonne",
        "** Give its section an *ORIENTATION whose axes are the edges of the cell.",
        *("*MATERIAL, NAME=LATTICE", "*DENSITY", f"{density:.6g}"),
        *format_elastic_card(C),
    )
    if simulation.strength:
        write_lines(
            stream,
            "** The curve in compression along an edge. A lattice also yields under pressure,",
            "** which Mises plasticity leaves out. CalculiX needs version 2.23 for this curve.",
            "*PLASTIC",
            *_format_hardening(simulation.strength, simulation.ideal_modulus_mpa),
        )


def format_elastic_card(C: np.ndarray) -> list[str]:
    """Return the simplest *ELASTIC card for a stiffness in Voigt order, shape (6, 6)."""
    tolerance, (c11, c12, c44) = SYMMETRY_TOLERANCE * C.max(), C[[0, 0, 3], [0, 1, 3]]
    isotropic = build_stiffness_matrix(np.array([c11 + 2 * c12, 2 * c44, 2 * c44]))
    couplings = np.triu(C, 1)[:, 3:]
    if np.abs(C - isotropic).max() <= tolerance:
        poisson = c12 / (c11 + c12)
        return ["*ELASTIC", f"{2 * c44 * (1 + poisson):.6g}, {poisson:.5g}"]
    if np.abs(couplings).max() <= tolerance:
        symmetry, constants = "ORTHOTROPIC", [C[index] for index in ORTHOTROPIC]
    else:
        ordered = C[np.ix_(ABAQUS_ORDER, ABAQUS_ORDER)]
        symmetry, constants = "ANISOTROPIC", ordered[np.tril_indices(6)].tolist()
    texts = (f"{constant:.7g}" for constant in constants)
    return [f"*ELASTIC, TYPE={symmetry}", *join_in_lines(texts, CONSTANTS_PER_LINE)]


def join_in_lines(texts: Iterable[str], count: int) -> Iterator[str]:
    """Yield lines of `count` comma-separated texts."""
    return map(", ".join, batched(texts, count, strict=False))


def _format_hardening(strength: Strength, modulus_mpa: float) -> list[str]:
    """Return rows of stress and plastic strain, from the last point that is elastic."""
    plastic = strength.strain - strength.stress_mpa / modulus_mpa
    first = max(np.flatnonzero(plastic < MIN_PLASTIC_STRAIN)[-1], 1)
    plastic[first] = 0
    rows = zip(strength.stress_mpa[first:], plastic[first:], strict=True)
    return [f"{stress:.6g}, {strain:.6e}" for stress, strain in rows]


def write_job(simulation: Simulation, stream: BinaryIO) -> None:
    """Write a job that repeats the compression: to yield if that is known, else to 1 MPa."""
    model, solid, strength = simulation.model, simulation.model.solid, simulation.strength
    n = model.resolution
    voxels = np.argwhere(model.cell.voxelize(n))
    corners = [np.ravel_multi_index((voxels + corner).T, (n + 1,) * 3) for corner in BRICK_CORNERS]
    node_indices, bricks = np.unique(np.transpose(corners), return_inverse=True)
    points = np.transpose(np.unravel_index(node_indices, (n + 1,) * 3))
    node_numbers = FIRST_LATTICE_NODE + np.arange(len(points))
    load_node = FIRST_LATTICE_NODE + len(points)

    write_lines(
        stream,
        *("*HEADING", f"gyropt: {simulation.title}; mm, N, MPa"),
        *("*NODE, NSET=STRAIN", *(f"{number}, 0., 0., 0." for number in (1, 2, 3))),
        *("*NODE, NSET=PRESSED", f"{load_node}, 0., 0., 0.", "*NODE, NSET=LATTICE"),
    )
    np.savetxt(stream, np.c_[node_numbers, points * model.cell_mm / n], "%d, %.9g, %.9g, %.9g")
    write_lines(stream, "*ELEMENT, TYPE=C3D8, ELSET=LATTICE")
    np.savetxt(stream, np.c_[1 + np.arange(len(voxels)), node_numbers[bricks]], "%d", ", ")

    spring_n_mm = LOAD_CELL_STIFFNESS * simulation.ideal_modulus_mpa * model.cell_mm
    strain = strength.yield_strain if strength else 1 / simulation.ideal_modulus_mpa
    write_lines(
        stream,
        "** A node and its image in the next cell differ by the motion of node 1, 2 or 3.",
        f"** Along z, node 3 acts through a stiff spring and node {load_node}, to measure the "
        "load.",
        *("*EQUATION", *_format_periodic_equations(points, node_numbers, n, load_node)),
        *("*ELEMENT, TYPE=SPRING2, ELSET=LOADCELL", f"{len(voxels) + 1}, 3, {load_node}"),
        *("*SPRING, ELSET=LOADCELL", "3, 3", f"{spring_n_mm:.6e}"),
        *("*MATERIAL, NAME=METAL", "*ELASTIC", f"{solid.modulus_mpa:.9g}, {solid.poisson:.9g}"),
        *("*PLASTIC", f"{solid.yield_strength_mpa:.9g}, 0."),
        "*SOLID SECTION, ELSET=LATTICE, MATERIAL=METAL",
        "** No rigid shift or turn.",
        *("*BOUNDARY", f"{FIRST_LATTICE_NODE}, 1, 3", "1, 2, 3", "2, 3, 3", f"{load_node}, 1, 2"),
        *("*STEP", "*STATIC", "0.1, 1., 1e-5, 0.1" if strength else "1., 1., 1e-5, 1."),
        *("*BOUNDARY", f"3, 3, 3, {-strain * model.cell_mm:.6e}"),
        "** The mean stress is RF3 of node 3 over the area of the cell's face.",
        *("*NODE PRINT, NSET=STRAIN", "U, RF", "*END STEP"),
    )


def _format_periodic_equations(
    points: np.ndarray, node_numbers: np.ndarray, n: int, load_node: int
) -> Iterator[str]:
    wrapped = np.ravel_multi_index(tuple(points.T), (n,) * 3, mode="wrap")
    _, first_indices, inverse = np.unique(wrapped, return_index=True, return_inverse=True)
    originals = first_indices[inverse]
    for image in np.flatnonzero(originals != np.arange(len(points))):
        cells_apart = (points[image] - points[originals[image]]) // n
        for dof in (1, 2, 3):
            edges = 1, 2, load_node if dof == 3 else 3
            terms = [(node_numbers[image], 1), (node_numbers[originals[image]], -1)]
            terms += [
                (edge, -offset) for edge, offset in zip(edges, cells_apart, strict=True) if offset
            ]
            formatted = [f"{node}, {dof}, {weight}." for node, weight in terms]
            yield str(len(terms))
            yield from join_in_lines(formatted, TERMS_PER_LINE)


def write_lines(stream: BinaryIO, *lines: str) -> None:
    stream.write("".join(f"{line}\n" for line in lines).encode())
