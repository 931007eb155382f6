"""The virtual test of a part, against other solvers and on a spinal cage.

python benchmarks/virtual_test.py             # `pyamg`, then `cage`
python benchmarks/virtual_test.py pyamg       # CPU time against SciPy + PyAMG on the same voxels
python benchmarks/virtual_test.py cage        # time and memory of `gyropt simulate`
python benchmarks/virtual_test.py calculix    # compression against CalculiX (`ccx` on the path)
python benchmarks/virtual_test.py blocks      # shear and torsion against CalculiX
python benchmarks/virtual_test.py export      # CalculiX on the exported jobs of the cage
"""

import importlib
import json
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from peers.calculix_blocks import solve_shear, solve_torsion
from peers.calculix_compression import (
    build_primitive_cell,
    build_toothed_column,
    run_calculix,
    solve_compression,
)
from timing import BENCHMARK_DIRECTORY, GYROPT, install_peer, print_markdown, time_process

from gyropt import Shape, export_model, simulate_part
from gyropt.core.alloy import TI64
from gyropt.fem.adaptivity import SizeField
from gyropt.fem.octree import unpack_keys
from gyropt.geometry.part_factory import build_part
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.model import PartModel
from gyropt.simulation.regions import PartRegions
from gyropt.simulation.voxelization import BASE_LEVEL, voxelize
from gyropt.unit_cell.lattice_type import LatticeType

EXAMPLES = BENCHMARK_DIRECTORY.parent / "examples"
CAGE = ["--fill", EXAMPLES / "cage_core.stl", "--frame", EXAMPLES / "cage_frame.stl"]
CELL_MM = 2
CANTILEVER = {
    "support": [{"box": [[0, 0, 0], [4, 4, 0]], "fixed": "xyz"}],
    "load": [{"box": [[0, 0, 32], [4, 4, 32]], "force_n": [1, 0, 0], "rigid": True}],
}
PYAMG_CASES = {  # arguments of `measure_pyamg_case`
    "compression of a 6 mm cube": ("network", 30, 6, 16, "compression"),
    "compression of an 8 mm cube": ("sheet", 40, 8, 20, "compression"),
    "shear of a 6 mm cube": ("sheet", 40, 6, 16, "shear"),
    "torsion of a 6 mm cube": ("network", 30, 6, 16, "torsion"),
    "bending of a 4 × 4 × 32 mm bar": ("network", 30, (4, 4, 32), 12, CANTILEVER),
}
# Elements across half of a tooth, and across half of a strut
COLUMN_DIVISIONS, CELL_DIVISIONS = (4, 6, 9), (3, 5, 7)
# Between blocks: the divisions of the chamfered block's meshes, then of the cell's. Shear needs
# half of the part, not an eighth, and bends the cell's struts at their ends.
BLOCK_DIVISIONS = {"torsion": ((4, 6), (3, 5)), "shear": ((3,), (3,))}
CELL_GRADING = {"torsion": 1, "shear": 2.5}


def measure_pyamg_case(architecture, density_pct, size_mm, resolution, load):
    """Time one elastic solve on uniform voxels. Only gyropt's time includes voxelisation."""
    part = build_part(LatticeType(architecture), density_pct, cell_mm=CELL_MM, shape=Shape(size_mm))
    (conditions,) = build_load_cases(part.shape, [load])
    regions = PartRegions(part, conditions)
    for _ in range(2):  # the first solve loads the compiled kernels
        start = time.process_time()
        voxels = voxelize(
            regions, CELL_MM / resolution, SizeField.empty(), lambda xyz: np.ones(len(xyz), bool)
        )
        solution = PartModel(voxels).solve(PartMaterial())
        cpu_seconds = time.process_time() - start

    voxels = solution.model.voxelization
    indices = unpack_keys(voxels.keys) >> BASE_LEVEL
    fill = np.zeros(indices.max(axis=0) + 1)
    fill[*indices.T] = voxels.fill
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        constants = {"modulus_mpa": TI64.solid.modulus_mpa, "poisson": TI64.solid.poisson}
        for entry in conditions.loads:  # the peer takes its moment about the origin
            force_n, moment_n_mm = entry.resultant.reshape(2, 3)
            moment_n_mm = moment_n_mm + np.cross(entry.patch.center_mm, force_n)
            constants["resultant"] = np.append(force_n, moment_n_mm)
        np.savez(file, fill=fill, spacing_mm=voxels.voxel_sides_mm, **constants)
        file.flush()
        python = install_peer("pyamg", "pyamg>=5.2")
        command = [python, BENCHMARK_DIRECTORY / "peers/pyamg_stiffness.py", file.name]
        peer = time_process(command, 1, {"OMP_NUM_THREADS": "1"})
    peer_n_mm, peer_seconds = map(float, peer.output.split()[-2:])
    return [
        f"{architecture} {density_pct} %",
        f"{len(indices):,}",
        f"{cpu_seconds:.3g} against {peer_seconds:.3g} s: {peer_seconds / cpu_seconds:.1f}×",
        f"{solution.stiffness_n_mm * peer_n_mm / conditions.nominal_load_n**2 - 1:+.2%}",
    ]


def compare_pyamg():
    header = ["Against SciPy and PyAMG", "Lattice", "Voxels", "CPU time", "Stiffness differs by"]
    rows = [[name, *measure_pyamg_case(*case)] for name, case in PYAMG_CASES.items()]
    print_markdown(header, rows)


def measure_cage():
    lattice = ["--architecture", "network", "--density", 30, "--cell", CELL_MM]
    rows = []
    for method in "homogenised", "resolved":
        for options in [], ["--yield"]:
            arguments = [*lattice, *CAGE, "--json", "--method", method, *options]
            run = time_process([*GYROPT, "simulate", *arguments], 1)
            document = json.loads(run.output[run.output.index("{") :])
            values = run.seconds, run.peak_mb, document["stiffness_kn_mm"]
            rows.append([" ".join([method, *options]), *(f"{value:.1f}" for value in values)])
    print_markdown(["The cage", "Whole process (s)", "Peak memory (MB)", "kN/mm"], rows)


def import_reference_parts():
    """Return the test module that defines the parts, and holds CalculiX's results for them."""
    sys.path.insert(0, str(BENCHMARK_DIRECTORY.parent / "tests/simulation"))
    return importlib.import_module("test_calculix_reference")


def compare_calculix():
    parts = import_reference_parts()
    with tempfile.TemporaryDirectory() as directory:
        result = parts.simulate_toothed_column(Path(directory), **parts.TOOTHED_COLUMN)
    meshes = [build_toothed_column(count, **parts.TOOTHED_COLUMN) for count in COLUMN_DIVISIONS]
    print_comparison(
        "Toothed column", result, meshes, partial(solve_compression, max_strain=0.0065)
    )

    result = parts.simulate_primitive_cell(**parts.PRIMITIVE_CELL)
    meshes = [build_primitive_cell(count, **parts.PRIMITIVE_CELL) for count in CELL_DIVISIONS]
    print_comparison("Primitive cell", result, meshes, partial(solve_compression, max_strain=0.009))


def compare_blocks():
    parts = import_reference_parts()
    block, cell = parts.CHAMFERED_BLOCK, parts.PRIMITIVE_CELL
    for load, (block_divisions, cell_divisions) in BLOCK_DIVISIONS.items():
        with tempfile.TemporaryDirectory() as directory:
            result = parts.simulate_toothed_column(Path(directory), **block, load=load)
        meshes = [build_toothed_column(count, **block) for count in block_divisions]
        solve = partial(solve_shear, max_strain=0.014)
        if load == "torsion":
            solve = partial(solve_torsion, max_strain=0.02, radius_mm=block["tip_mm"] / 2**0.5)
        print_comparison(f"Chamfered block in {load}", result, meshes, solve)

        result = parts.simulate_primitive_cell(**cell, load=load)
        meshes = [
            build_primitive_cell(n, **cell, grading=CELL_GRADING[load]) for n in cell_divisions
        ]
        if load == "torsion":
            solve = partial(solve_torsion, max_strain=0.03, radius_mm=cell["cell_mm"] / 2**0.5)
        print_comparison(f"Primitive cell in {load}", result, meshes, solve)


def print_comparison(title, result, meshes, solve):
    rows = [(f"CalculiX, {8 * len(mesh.hexahedra):,} elements", *solve(mesh)) for mesh in meshes]
    results = result.response.results
    label = f"gyropt, estimated error {result.discretization_error_pct:.1f} %"
    rows.append((label, *results.values()))
    rows = [[label, *(f"{value:.4g}" for value in values)] for label, *values in rows]
    print_markdown([title, *results], rows)


def compare_exports():
    shape, rows = Shape(fill=CAGE[1], frame=CAGE[3]), []
    for load in "compression", "shear", "torsion":
        options = {"load": load, "method": "homogenised", "strength": False}
        result = simulate_part("network", 30, shape=shape, cell_mm=CELL_MM, **options)
        with tempfile.TemporaryDirectory() as directory:
            export_model(result, path := Path(directory, "cage.inp"))
            text = path.read_text()
        start = time.perf_counter()
        compliance_n_mm = float(run_calculix([text]).split()[-3])
        seconds, response = time.perf_counter() - start, result.response
        ratio = response.conditions.nominal_load_n**2 / compliance_n_mm / response.values[0]
        correction = re.search(r"MESH CORRECTION = (\S+)\. ", text)[1]
        rows.append([load, correction, f"{ratio - 1:+.2%}", f"{seconds:.0f}"])
    print_markdown(["The cage", "Mesh correction", "CalculiX differs by", "Its time (s)"], rows)


if __name__ == "__main__":
    jobs = {"pyamg": compare_pyamg, "cage": measure_cage, "calculix": compare_calculix}
    jobs |= {"blocks": compare_blocks, "export": compare_exports}
    for name in sys.argv[1:] or ["pyamg", "cage"]:
        jobs[name]()
