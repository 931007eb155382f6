"""Voxels and their fields as legacy binary VTK, whose numbers are big-endian and run along x."""

from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from gyropt.fem import compute_affine_displacement
from gyropt.unit_cell import Simulation

if TYPE_CHECKING:
    from gyropt.simulation.part_simulation import PartSimulation

_VTK_VOXEL = 11
_VOXEL_CORNERS = [0, 4, 2, 6, 1, 5, 3, 7]  # VTK's corners run along x first, and the mesh's along z


def write_cell(simulation: Simulation, stream: BinaryIO) -> None:
    model, fields = simulation.model, simulation.fields
    n = model.resolution
    strain_tensor = (compute_affine_displacement(np.eye(3)) @ fields.mean_strain).astype(np.float32)
    uniform = np.tensordot(strain_tensor, np.indices((n + 1,) * 3, np.float32) / n, axes=1)
    _write_header(
        stream, f"{simulation.title}, under {fields.stress_mpa:.4g} MPa", "STRUCTURED_POINTS"
    )
    points, spacing = (" ".join([f"{value:.12g}"] * 3) for value in (n + 1, model.cell_mm / n))
    stream.write(f"DIMENSIONS {points}\nORIGIN 0 0 0\nSPACING {spacing}\n".encode())
    _write_fields(
        stream,
        model.cell.voxelize(n),
        {"von_mises_mpa": fields.von_mises_mpa, "plastic_strain": fields.plastic_strain},
        model.cell_mm * (uniform + fields.fluctuation),
    )


def write_part(simulation: PartSimulation, stream: BinaryIO) -> None:
    """Write each leaf as a VTK_VOXEL of an unstructured grid."""
    response = simulation.response
    fields, mesh = response.compute_final_fields(), response.mesh
    count = len(mesh.keys)
    load = f"{fields.load_factor:.4g} {response.conditions.load_unit}"
    _write_header(stream, f"{simulation.title}, under {load}", "UNSTRUCTURED_GRID")
    _write_block(stream, f"POINTS {mesh.node_count} float", mesh.nodes_mm.T)
    cells = np.column_stack([np.full(count, len(_VOXEL_CORNERS)), mesh.corners[:, _VOXEL_CORNERS]])
    _write_block(stream, f"CELLS {count} {cells.size}", cells.T, ">i4")
    _write_block(stream, f"CELL_TYPES {count}", np.full(count, _VTK_VOXEL), ">i4")
    results = {"von_mises_mpa": fields.von_mises_mpa, "plastic_strain": fields.plastic_strain}
    results["core"] = response.solution.model.voxelization.fractions.core
    _write_fields(stream, response.fill, results, fields.displacement_mm.T)


def _write_header(stream: BinaryIO, title: str, dataset: str) -> None:
    stream.write(
        f"# vtk DataFile Version 3.0\ngyropt: {title}\nBINARY\nDATASET {dataset}\n".encode()
    )


def _write_block(stream: BinaryIO, header: str, values: np.ndarray, dtype: str = ">f4") -> None:
    stream.writelines([f"{header}\n".encode(), values.astype(dtype).tobytes("F"), b"\n"])


def _write_fields(
    stream: BinaryIO, solid: np.ndarray, results: dict[str, np.ndarray], displacement_mm: np.ndarray
) -> None:
    _write_block(
        stream, f"CELL_DATA {solid.size}\nSCALARS solid float\nLOOKUP_TABLE default", solid
    )
    stream.write(f"FIELD results {len(results)}\n".encode())
    for name, values in results.items():
        _write_block(stream, f"{name} 1 {solid.size} float", values)
    header = f"POINT_DATA {displacement_mm[0].size}\nVECTORS displacement_mm float"
    _write_block(stream, header, displacement_mm)
