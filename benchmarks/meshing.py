"""Whole-process time and memory of meshing implants, beside scikit-image with manifold3d.

python benchmarks/meshing.py [DIRECTORY [NAME...]]

DIRECTORY holds NAME_core.stl and NAME_frame.stl for each implant. Without it, a cup and a stem are
generated.
"""

import json
import sys
import tempfile
from pathlib import Path

import trimesh
from manifold3d import CrossSection, Manifold
from timing import BENCHMARK_DIRECTORY, GYROPT, Run, install_peer, print_markdown, time_process

CELL_MM = 1.5
LATTICE = [*GYROPT, "lattice", "--architecture", "network", "--density", 30, "--cell", CELL_MM]
EXAMPLES = BENCHMARK_DIRECTORY.resolve().parent / "examples"


def save_solid(solid: Manifold, path: Path) -> Path:
    mesh = solid.to_mesh()
    trimesh.Trimesh(mesh.vert_properties, mesh.tri_verts, process=False).export(path)
    return path


def generate_implants(directory: Path) -> None:
    """Write a 52 mm cup with a 1.5 mm porous layer, and a 120 mm stem with a solid spine."""
    outer, middle, inner = (
        Manifold.sphere(radius, 96).trim_by_plane((0, 0, 1), 0) for radius in (26, 24.5, 21.5)
    )
    stem = CrossSection.circle(1, 48).scale((10, 7)).extrude(120, scale_top=(0.6, 0.6))
    spine = CrossSection.circle(1, 48).scale((6, 4)).extrude(120, scale_top=(0.6, 0.6))
    implants = {"cup": (outer - middle, middle - inner), "stem": (stem - spine, spine)}
    for name, (core, frame) in implants.items():
        save_solid(core, directory / f"{name}_core.stl")
        save_solid(frame, directory / f"{name}_frame.stl")


def time_gyropt(core: Path, frame: Path, repeats: int = 2) -> tuple[Run, int]:
    """Return the fastest run, and its triangle count."""
    command = [*LATTICE, "--fill", core, "--frame", frame, "--out", "lattice.stl", "--json"]
    run = time_process(command, repeats)
    return run, json.JSONDecoder().raw_decode(run.output, run.output.index("{"))[0]["triangles"]


def format_cost(run: Run, triangle_count: int) -> list[str]:
    return [f"{run.seconds:.1f}", f"{run.peak_mb:.0f}", f"{triangle_count / 1e6:.2f}"]


def compare_with_peer(directory: Path, names: list[str]) -> None:
    python = install_peer("implant_meshers", "scikit-image", "manifold3d", "trimesh")
    script, rows = BENCHMARK_DIRECTORY.resolve() / "peers" / "implant_script.py", []
    for name in names or sorted(path.name[:-9] for path in directory.glob("*_core.stl")):
        core, frame = (directory.resolve() / f"{name}_{body}.stl" for body in ("core", "frame"))
        run, triangle_count = time_gyropt(core, frame)
        peer = time_process([python, script, core, frame, CELL_MM], 1)
        costs = [*format_cost(run, triangle_count), *format_cost(peer, int(peer.output))]
        rows.append([name, *costs, f"{peer.seconds / run.seconds:.1f}"])
    columns = ["s", "MB", "Million triangles"]
    print_markdown(["Part", *columns, *(f"Peer: {c}" for c in columns), "Times as fast"], rows)


def measure_scaling(directory: Path) -> None:
    """Print the cost of the example cage at multiples of its volume."""
    rows = []
    for factor in 1, 10, 30:
        core, frame = directory / "core.stl", directory / "frame.stl"
        for path in core, frame:
            mesh = trimesh.load_mesh(EXAMPLES / f"cage_{path.name}")
            mesh.apply_scale(factor ** (1 / 3)).export(path)
        rows.append([factor, *format_cost(*time_gyropt(core, frame, repeats=1))])
    print_markdown(["The cage's volume times", "s", "MB", "Million triangles"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        generate_implants(Path(name))
        compare_with_peer(Path(sys.argv[1] if sys.argv[1:] else name), sys.argv[2:])
        measure_scaling(Path(name))
