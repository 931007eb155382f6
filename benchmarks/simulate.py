"""Benchmark of `gyropt simulate` against FANS and muGrid, on equal voxels and one thread each.

Run `python benchmarks/simulate.py`. Installing FANS needs `micromamba` on the path.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import (
    BENCHMARK_DIRECTORY,
    GYROPT,
    PEER_DIRECTORY,
    install_peer,
    print_markdown,
    time_call,
    time_process,
)

from gyropt import Solid
from gyropt.fem.material import compute_isotropic_moduli
from gyropt.fem.periodic import PeriodicCell
from gyropt.unit_cell.lattice_type import LatticeType

FANS_DIRECTORY = PEER_DIRECTORY / "fans"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
SOLID = Solid(poisson=0.3)
# The peers stop at a relative residual of 0.001, which is about as accurate as gyropt.
PEER_TOLERANCE = 1e-3


def run_gyropt(cell, resolution, *extra_options, repeats=3):
    options = ["--architecture", cell.level_set.architecture, "--density", cell.density_pct]
    options += ["--resolution", resolution, "--poisson", SOLID.poisson, "--json", *extra_options]
    run = time_process([*GYROPT, "simulate", *options], repeats, ONE_THREAD)
    return run, json.loads(run.output[run.output.index("{") :])


def run_fans(voxels, loads, model="LinearElasticIsotropic", repeats=1, **properties):
    """Run FANS; return its timing and the mean stress after each load step (Mandel notation)."""
    if not FANS_DIRECTORY.exists():
        install = [
            "micromamba",
            "create",
            "-qy",
            "-p",
            FANS_DIRECTORY,
            "-c",
            "conda-forge",
            "fans=0.6.2",
        ]
        subprocess.run(install, check=True)
    bulk, shear = (compute_isotropic_moduli(SOLID.poisson)[:2] / [3, 2]).tolist()

    def build_material(phase, model, **values):
        property_lists = {name: [value] for name, value in values.items()}
        return {"phases": [phase], "matmodel": model, "material_properties": property_lists}

    with tempfile.TemporaryDirectory() as name:
        directory, size = Path(name), " ".join(map(str, voxels.shape))
        voxels.T.astype(np.uint8).tofile(directory / "raw")
        (directory / "layout").write_text(
            f"PATH ms\nINPUT-CLASS UIN\nINPUT-SIZE 8\nRANK 3\nDIMENSION-SIZES {size}\n"
            "OUTPUT-CLASS UIN\nOUTPUT-SIZE 16\n"
        )
        convert = [FANS_DIRECTORY / "bin/h5import", "raw", "-c", "layout", "-o", "cell.h5"]
        subprocess.run(convert, cwd=directory, check=True)
        job = {
            "microstructure": {"filepath": f"{name}/cell.h5", "datasetname": "/ms", "L": [1, 1, 1]},
            "problem_type": "mechanical",
            "strain_type": "small",
            "FE_type": "HEX8",
            "materials": [
                build_material(0, "LinearElasticIsotropic", bulk_modulus=0, shear_modulus=0),
                build_material(1, model, bulk_modulus=bulk, shear_modulus=shear, **properties),
            ],
            "method": "cg",
            "error_parameters": {"measure": "L2", "type": "relative", "tolerance": PEER_TOLERANCE},
            "n_it": 1000,
            "macroscale_loading": loads,
            "results": ["stress_average"],
        }
        (directory / "job.json").write_text(json.dumps(job))
        run = time_process(
            [FANS_DIRECTORY / "bin/FANS", directory / "job.json", "out.h5"], repeats, ONE_THREAD
        )
    stresses = re.findall(r"Effective Stress \.\. \((.*)\)", run.output)
    return run, np.array([line.split() for line in stresses], float)


def run_mugrid(voxels):
    python = install_peer("mugrid", "muGrid==1.6.1")
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, voxels)
        command = [
            python,
            BENCHMARK_DIRECTORY / "peers/mugrid_stiffness.py",
            file.name,
            SOLID.poisson,
        ]
        run = time_process(command, 1, ONE_THREAD)
    return run, np.array(json.loads(run.output))


def benchmark_full_tensor():
    rows = []
    for cell, resolution in (
        (LatticeType("sheet").build_cell(30), 32),
        (LatticeType("sheet").build_cell(30), 64),
        (LatticeType("network").build_cell(20), 64),
    ):
        gyropt_run, document = run_gyropt(cell, resolution)
        constants = np.array(document["stiffness_mpa"])[[0, 0, 3], [0, 1, 3]] / SOLID.modulus_mpa
        fans, mandel = run_fans(cell.voxelize(resolution), np.eye(6)[:, None].tolist())
        peers = {
            "FANS": (fans, mandel[[0, 0, 3], [0, 1, 3]] / [1, 1, 2]),
            "muGrid": run_mugrid(cell.voxelize(resolution)),
        }
        for peer, (run, peer_constants) in peers.items():
            relative_error = np.abs(constants / peer_constants - 1).max()
            rows.append(
                [
                    format_case(cell, resolution),
                    peer,
                    *format_timings(gyropt_run.seconds, run.seconds),
                    f"{relative_error:.3%}",
                ]
            )
    header = [
        "Full tensor, whole process (gyropt uses symmetry, the peers solve six cases)",
        "Peer",
        "gyropt (s)",
        "Peer (s)",
        "Ratio",
    ]
    print_markdown([*header, "Constants differ by"], rows)


def benchmark_single_load_case(cell, resolution):
    """Time one load case in each solver. One voxel is removed to break the cell's symmetry."""
    voxels = cell.voxelize(resolution).copy()
    voxels.flat[np.flatnonzero(voxels)[1]] = False
    fans, _ = run_fans(voxels, [[[1, 0, 0, 1, 0, 0]]], repeats=3)
    fans_iteration_s = float(re.search(r"Total Time \.+ +([\d.]+)", fans.output)[1])
    periodic_cell = PeriodicCell(voxels, SOLID.poisson)
    row = [
        format_case(cell, resolution),
        *format_timings(
            time_call(lambda: periodic_cell.solve_elastic([1, 0, 0, 1, 0, 0])), fans_iteration_s
        ),
    ]
    header = ["One load case, no symmetry, iterations alone", "gyropt (s)", "FANS (s)", "Ratio"]
    print_markdown(header, [row])


def benchmark_yield(cell, resolution):
    """Time the yield solve. FANS uses gyropt's strain steps, in units of the yield strain."""
    gyropt_run, document = run_gyropt(cell, resolution, "--yield")
    strain, stress_mpa = (np.array(values[1:]) for values in document["curve"].values())
    load = {"strain_indices": [2], "stress_indices": [0, 1, 3, 4, 5]}
    load["strain"] = (-strain[:, None] * SOLID.modulus_mpa / SOLID.yield_strength_mpa).tolist()
    load["stress"] = np.zeros((len(strain), 5)).tolist()
    model = "J2PlasticityNew_LinearIsotropicHardening"
    fans, mandel = run_fans(
        cell.voxelize(resolution), [load], model, yield_stress=1, isotropic_hardening_parameter=0
    )
    relative_error = np.abs(stress_mpa / (-mandel[:, 2] * SOLID.yield_strength_mpa) - 1).max()
    row = [
        format_case(cell, resolution),
        *format_timings(gyropt_run.seconds, fans.seconds),
        f"{relative_error:.2%}",
    ]
    header = ["Yield, whole process", "gyropt (s)", "FANS (s)", "Ratio", "Curves differ by"]
    print_markdown(header, [row])


def benchmark_large_grids():
    rows, cell = [], LatticeType("sheet").build_cell(30)
    for resolution, extra_options in (48, ["--yield"]), (128, []), (256, []):
        run, _ = run_gyropt(cell, resolution, *extra_options, repeats=1)
        rows.append(
            [
                " ".join([format_case(cell, resolution), *extra_options]),
                f"{run.seconds:.2f}",
                f"{run.peak_mb:.0f}",
            ]
        )
    print_markdown(["gyropt alone", "Whole process (s)", "Peak memory (MB)"], rows)


def benchmark_odd_grids():
    """Time odd grids, whose lower symmetry needs two full-cell load cases, on a thread each."""
    rows, cell = [], LatticeType("sheet").build_cell(30)
    for resolution in 31, 63, 95, 127:
        odd, even = (
            run_gyropt(cell, size, repeats=2)[0].seconds for size in (resolution, resolution + 1)
        )
        rows.append([format_case(cell, resolution), *format_timings(even, odd)])
    print_markdown(["Whole process", "Next even grid (s)", "Odd grid (s)", "Odd over even"], rows)


def format_case(cell, resolution):
    return f"{cell.level_set.architecture} {cell.density_pct} %, {resolution}³"


def format_timings(reference_s, other_s):
    return f"{reference_s:.2f}", f"{other_s:.2f}", f"{other_s / reference_s:.1f}×"


if __name__ == "__main__":
    threadpool_limits(1)
    benchmark_full_tensor()
    benchmark_single_load_case(LatticeType("sheet").build_cell(30), 64)
    benchmark_yield(LatticeType("network").build_cell(30), 32)
    benchmark_odd_grids()
    benchmark_large_grids()
