"""Whole-process time and memory of `gyropt lattice`, beside plain marching-cubes scripts."""

import json
import sys
import tempfile
from pathlib import Path

from timing import BENCHMARK_DIRECTORY, GYROPT, Run, install_peer, print_markdown, time_process

EXAMPLES = BENCHMARK_DIRECTORY.resolve().parent / "examples"
LATTICE = [*GYROPT, "lattice", "--architecture", "sheet", "--cell", 2, "--json"]
SHEET = [*LATTICE, "--resolution", 32]
CUBE = ["--density", 62, "--size", 16]
WRITE_ZEROS = "f = open('x', 'wb')\nfor _ in range({}): f.write(bytes(1_000_000))"
MAKE_SPHERE = "import sys, trimesh; trimesh.creation.icosphere(4, 8).export(sys.argv[1])"


def time_gyropt(*options: object, out: object = "lattice.stl", repeats: int = 3) -> Run:
    return time_process([*SHEET, *options, "--out", out, "--overwrite"], repeats)


def get_triangle_count(run: Run) -> int:
    return json.JSONDecoder().raw_decode(run.output)[0]["triangles"]


def format_cost(run: Run) -> list[str]:
    return [f"{run.seconds:.2f}", f"{run.peak_mb:.0f}"]


def compare_with_peers(ball: Path) -> None:
    python = install_peer("meshers", "PyScaffolder", "scikit-image", "trimesh")
    jobs = [
        ("16 mm cube", CUBE, "cube", ["pyscaffolder", "scikit-image"]),
        ("Graded 30 to 62 %", ["--density", "30:62", "--size", 16], "graded", ["scikit-image"]),
        ("Cylinder", ["--density", 62, "--cylinder", "16x16"], "cylinder", ["scikit-image"]),
        ("Filled 16 mm ball", ["--density", 62, "--fill", ball], ball, ["scikit-image"]),
    ]
    rows = []
    for name, options, job, meshers in jobs:
        run = time_gyropt(*options)
        for mesher in meshers:
            peer = time_process(
                [python, BENCHMARK_DIRECTORY / "peers" / "gyroid_script.py", mesher, job], 1
            )
            ratio = f"{peer.seconds / run.seconds:.1f}"
            rows.append([name, *format_cost(run), mesher, *format_cost(peer), ratio])
    print_markdown(["Sheet gyroid as STL", "s", "MB", "Peer", "s", "MB", "Times as fast"], rows)


def measure_scaling() -> None:
    rows = []
    for size in ["4", "16", "32x32x40"]:
        run = time_gyropt("--density", 62, "--size", size, repeats=1 if "x" in size else 3)
        file_mb = 50 * get_triangle_count(run) // 10**6
        disk = time_process([sys.executable, "-c", WRITE_ZEROS.format(file_mb)], 1)
        rows.append(
            [size, file_mb, f"{run.seconds:.2f}", f"{disk.seconds:.2f}", f"{run.peak_mb:.0f}"]
        )
    print_markdown(
        ["Box (mm)", "STL (MB)", "s", "Writing the bytes alone (s)", "Memory (MB)"], rows
    )


def compare_formats(directory: Path) -> None:
    """Print the cost of an STL and of a 3MF, at the default resolution."""
    cage = ["--fill", EXAMPLES / "cage_core.stl", "--frame", EXAMPLES / "cage_frame.stl"]
    rows = []
    for name, part in [
        *((f"{mm} mm cube", ["--size", mm]) for mm in (4, 16, 34)),
        ("Cage", cage),
    ]:
        paths = [directory / "part.stl", directory / "part.3mf"]
        command = [*LATTICE, "--density", 35, *part, "--overwrite", "--out"]
        stl, threemf = (time_process([*command, path], 2) for path in paths)
        size_ratio = paths[1].stat().st_size / paths[0].stat().st_size
        ratio = f"{threemf.seconds / stl.seconds:.1f}"
        rows.append(
            [
                name,
                f"{get_triangle_count(stl):,}",
                *format_cost(stl),
                *format_cost(threemf),
                ratio,
                f"{size_ratio:.2f}",
            ]
        )
    header = ["Sheet, 35 %", "Triangles", "STL (s)", "MB", "3MF (s)", "MB", "Time over the STL's"]
    print_markdown([*header, "Size over the STL's"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        ball = Path(directory, "ball.stl")
        time_process([sys.executable, "-c", MAKE_SPHERE, ball], 1)
        compare_with_peers(ball)
        measure_scaling()
        compare_formats(Path(directory))
