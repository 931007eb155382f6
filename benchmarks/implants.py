"""The virtual test and `design` against finer resolved solves, on generated implant-like parts.

python benchmarks/implants.py accuracy FIRST_SEED STOP_SEED    # one JSON line for each part
python benchmarks/implants.py shift FIRST_SEED STOP_SEED
python benchmarks/implants.py design FIRST_SEED STOP_SEED
python benchmarks/implants.py summary FILE...
"""

import json
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gyropt
from gyropt.core.solid_scatter import get_strength_scatter
from gyropt.geometry.part_factory import build_part
from gyropt.simulation.conditions import build_load_cases
from gyropt.simulation.convergence import compute_min_resolution, solve_part
from gyropt.simulation.materials import PartMaterial
from gyropt.simulation.regions import PartRegions
from gyropt.unit_cell.lattice_type import LatticeType

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from implant_parts import generate_part

REFERENCE_RATIO = math.sqrt(2)  # of the reference's resolution to the default's
MIN_REFERENCE_RESOLUTION = 23
MAX_SHIFT_MM = 0.3  # of the grid, on each side of the part
PRINTED = PartMaterial(lattice_modulus_scale=0.6)  # for a stiffness that a design can reach
PROCESS = {
    "laser_power_w": 280,
    "scan_speed_mm_s": 1200,
    "hatch_spacing_mm": 0.1,
    "layer_thickness_mm": 0.03,
}
RESPONSES = "stiffness_kn_mm", "yield_load_kn"


def build_regions(part):
    return PartRegions(part, *build_load_cases(part.shape, ["compression"]))


def solve_regions(regions, material=None, **options):
    start = time.perf_counter()
    response = solve_part(regions, material or PartMaterial(), strength=True, **options)
    return {
        "values": response.values.tolist(),
        "method": response.method,
        "resolution": response.resolution,
        "errors": [response.discretization_error, response.homogenization_error],
        "seconds": round(time.perf_counter() - start, 1),
    }


def choose_reference_resolution(part, default_resolution):
    resolution = default_resolution or math.sqrt(2) * compute_min_resolution(part)
    return max(MIN_REFERENCE_RESOLUTION, math.ceil(REFERENCE_RATIO * resolution))


def measure_accuracy(generated, seed):
    """Return the default result, and a resolved one on a finer grid."""
    regions = build_regions(generated.build_part())
    default = solve_regions(regions)
    resolution = choose_reference_resolution(regions.part, default["resolution"])
    return default, solve_regions(regions, resolution=resolution)


def measure_shift(generated, seed):
    """Return the default result on two grids. A grid follows the part, so it is what is moved."""
    regions, shifted = (build_regions(generated.build_part()) for _ in range(2))
    margins_mm = np.random.default_rng(seed).uniform(0, MAX_SHIFT_MM, (2, 3))
    shifted.bounds_mm = shifted.bounds_mm + margins_mm * [[-1], [1]]
    return solve_regions(regions), solve_regions(shifted)


def measure_design(generated, seed):
    """Return a candidate for a stiffness, and its part resolved with the predicted lattice.

    An even seed takes the first candidate, and an odd one the last, which may be an estimate.
    """
    part, start = generated.build_part(), time.perf_counter()
    stiffness_kn_mm = (
        solve_part(build_regions(part), PRINTED, method="homogenised").values[0] / 1000
    )
    cells_mm = generated.cell_mm, 1.25 * generated.cell_mm
    design = gyropt.design(
        generated.architecture,
        gyropt.Target(stiffness_kn_mm=stiffness_kn_mm),
        gyropt.Limits(unit_cell_size_mm=cells_mm, **PROCESS),
        shape=part.shape,
        top=2,
    )
    index = -(seed % 2)
    row, response = design.candidates.iloc[index], design.ratings[index].response
    default = {
        "values": [1000 * row[name] for name in RESPONSES],
        "intervals": [[1000 * row[name + end] for name in RESPONSES] for end in ("_low", "_high")],
        "method": row["solver"],
        "errors": [row["solver_error_pct"] / 100],
        "seconds": round(time.perf_counter() - start, 1),
    }
    lattice_type, density_pct = LatticeType(generated.architecture), row["relative_density_pct"]
    part = build_part(lattice_type, density_pct, cell_mm=row["unit_cell_size_mm"], shape=part.shape)
    material = PartMaterial(
        float(row["lattice_modulus_mpa"] / lattice_type.compute_ideal_modulus_mpa(density_pct)),
        float(row["yield_strength_mpa"] / lattice_type.compute_ideal_yield_mpa(density_pct)),
        get_strength_scatter(lattice_type.alloy, row["condition"]).median,
    )
    resolution = choose_reference_resolution(part, response and response.resolution)
    return default, solve_regions(build_regions(part), material, resolution=resolution)


def print_summary(paths):
    rows = [json.loads(line) for path in paths for line in Path(path).read_text().splitlines()]
    errors = np.array([np.divide(r["default"]["values"], r["other"]["values"]) - 1 for r in rows])
    for row, error in zip(rows, 100 * errors, strict=True):
        default = row["default"]
        print(
            f"{row['seed']:4} {row['family']:18} {default['method']:12} {error[0]:+5.1f} "
            f"{error[1]:+5.1f} %, estimated {np.round(100 * np.array(default['errors']), 1)}, "
            f"{default['seconds']} s"
        )
    max_errors = np.abs(errors).max(axis=1)
    estimates = np.array([sum(row["default"]["errors"]) for row in rows])
    print(f"{len(rows)} parts: median {np.median(max_errors):.1%}, maximum {max_errors.max():.1%}")
    print(*(f"within {pct} %: {np.sum(100 * max_errors <= pct)};" for pct in (1, 2, 3, 5, 10)))
    print(f"within the reported error: {np.sum(max_errors <= estimates)}")
    if "intervals" in rows[0]["default"]:
        lows, highs = np.transpose([row["default"]["intervals"] for row in rows], (1, 0, 2))
        values = np.array([row["other"]["values"] for row in rows])
        print(f"inside both intervals: {((lows <= values) & (values <= highs)).all(axis=1).sum()}")


JOBS = {"accuracy": measure_accuracy, "shift": measure_shift, "design": measure_design}

if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    if job == "summary":
        print_summary(arguments)
        sys.exit()
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(*map(int, arguments)):
            generated = generate_part(seed, Path(directory))
            try:
                default, other = JOBS[job](generated, seed)
            except gyropt.OutOfReach as error:  # the generated density may be an untested one
                print(f"Seed {seed} is skipped: {error}", file=sys.stderr)
                continue
            row = {"seed": seed, "family": generated.family, "default": default, "other": other}
            print(json.dumps(row), flush=True)
