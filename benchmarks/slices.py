"""Whole-process time and memory of slicing, beside peers that slice the same lattice's STL.

python benchmarks/slices.py [DIRECTORY [NAME...]]

DIRECTORY holds NAME_core.stl and NAME_frame.stl for each implant. Without it, a cup and a stem are
generated.
"""

import sys
import tempfile
from pathlib import Path

from timing import BENCHMARK_DIRECTORY, GYROPT, Run, install_peer, print_markdown, time_process

NETWORK = ["--architecture", "network", "--density", 30, "--cell", 1.5]
CUBE = ["--architecture", "sheet", "--density", 35, "--cell", 2, "--size", 10]
LAYER_MM, HATCH_MM = 0.03, 0.1
PYSLM_LAYER_COUNT = 8  # evenly spaced; the time of the other layers is extrapolated from their mean
# Run as subprocesses, since a child's peak memory includes its parent's.
GENERATE = """import sys, pathlib; sys.path.insert(0, sys.argv[1]); import meshing
meshing.generate_implants(pathlib.Path(sys.argv[2]))"""
SCALE = """import sys, trimesh
trimesh.load_mesh(sys.argv[1]).apply_scale(float(sys.argv[2])).export(sys.argv[3])"""


def list_part_options(directory: Path, name: str) -> list[object]:
    core, frame = (directory.resolve() / f"{name}_{body}.stl" for body in ("core", "frame"))
    return [*NETWORK, "--fill", core, "--frame", frame]


def time_gyropt(options: list[object], repeats: int) -> list[Run]:
    """Return the fastest run for contours, and for hatches."""
    command = [*GYROPT, "lattice", *options, "--layer", LAYER_MM, "--out", "part.cli"]
    return [time_process([*command, *hatch], repeats) for hatch in ([], ["--hatch", HATCH_MM])]


def format_cost(run: Run) -> str:
    return f"{run.seconds:.1f} s, {run.peak_mb:.0f} MB"


def compare_with_peers(parts: dict[str, list[object]], stl: Path) -> None:
    script = [install_peer("slicers", "manifold3d", "trimesh", "PythonSLM")]
    script.append(BENCHMARK_DIRECTORY.resolve() / "peers" / "slice_stl.py")
    peers = {"manifold3d": [], "pyslm": [HATCH_MM, PYSLM_LAYER_COUNT]}
    rows = []
    for name, options in parts.items():
        time_process([*GYROPT, "lattice", *options, "--out", stl, "--overwrite"], 1)
        row = [name, f"{stl.stat().st_size / 1e6:.0f} MB"]
        for run, (peer, arguments) in zip(time_gyropt(options, 2), peers.items(), strict=True):
            peer_run = time_process([*script, peer, stl, LAYER_MM, *arguments], 1)
            seconds = peer_run.seconds + float(peer_run.output.split()[-1])
            row += [format_cost(run), f"{seconds:.1f} s", f"{seconds / run.seconds:.1f}"]
        rows.append(row)
    columns = ["Contours", "manifold3d", "Times as fast", "Hatches", "PySLM", "Times as fast"]
    print_markdown(["Part", "STL", *columns], rows)


def measure_scaling(directory: Path) -> None:
    """Print the cost of the example cage at multiples of its volume."""
    rows = []
    for factor in 1, 10, 30:
        for body in "core", "frame":
            source = BENCHMARK_DIRECTORY.resolve().parent / "examples" / f"cage_{body}.stl"
            target = directory / f"scaled_{body}.stl"
            time_process([sys.executable, "-c", SCALE, source, factor ** (1 / 3), target], 1)
        runs = time_gyropt(list_part_options(directory, "scaled"), repeats=1)
        rows.append([factor, *map(format_cost, runs)])
    print_markdown(["The cage's volume times", "Contours", "Hatches"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        directory = Path(sys.argv[1]) if sys.argv[1:] else scratch
        if directory is scratch:
            time_process([sys.executable, "-c", GENERATE, BENCHMARK_DIRECTORY.resolve(), name], 1)
        cores = sorted(directory.glob("*_core.stl"))
        names = sys.argv[2:] or [path.name.removesuffix("_core.stl") for path in cores]
        parts = {name: list_part_options(directory, name) for name in names}
        compare_with_peers(parts | {"10 mm cube": CUBE}, scratch / "lattice.stl")
        measure_scaling(scratch)
