"""Every feature through Python, the command line and the page, at one and ten times its size.

A command's first run has empty Numba and Matplotlib caches. A Python call is timed once its
libraries are loaded.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import trimesh
from page import time_page
from timing import BENCHMARK_DIRECTORY, GYROPT, print_markdown, time_call, time_process
from workloads import generate_settings, generate_tests

import gyropt

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "examples"))
from simulate_exports import format_export

type Feature = tuple[str, str, list[object], Callable[[], object]]
"""A feature's name, the size of its input, its command and its Python call."""


def list_features(scale: int, directory: Path) -> Iterator[Feature]:
    tests, settings = directory / "tests.csv", directory / "settings.csv"
    curve, ball = directory / "S01.csv", directory / "ball.stl"
    generate_tests(scale).to_csv(tests, index=False)
    generate_settings(100_000 * scale).to_csv(settings, index=False)
    curve.write_text(format_export("S01", 3050, 172, point_count=100_000 * scale, seed=0))
    side_mm = 2 * round(8 * scale ** (1 / 3))
    trimesh.creation.icosphere(4, side_mm / 2).export(ball)
    voxels = 2 * round(32 * scale ** (1 / 3))
    plastic_voxels = 2 * round(16 * scale ** (1 / 3))

    row_count, data_options = f"{83 * scale} tests", ["--data", tests, "--no-bundled"]
    sheet, data_arguments = ["--architecture", "sheet"], {"data": tests, "bundled": False}

    def run_design() -> object:
        return gyropt.design("sheet", gyropt.Target(5000), using=gyropt.learn(**data_arguments))

    def make_mesh_call(name: str, **shape: object) -> Callable[[], None]:
        return lambda: gyropt.lattice("sheet", 62, cell_mm=2, **shape).save(
            directory / name, overwrite=True
        )

    design_command = ["design", *sheet, "--modulus", 5000, *data_options]
    yield "`design`", row_count, [*design_command, "--json"], run_design
    yield (
        "`design --out`",
        row_count,
        [*design_command, "--out", "report"],
        lambda: gyropt.save_design(run_design(), directory / "report", overwrite=True),
    )
    yield (
        "`predict`",
        f"{100_000 * scale:,} rows",
        ["predict", settings, "--json"],
        lambda: gyropt.predict(settings),
    )
    yield (
        "`plan --count 8`",
        row_count,
        ["plan", *sheet, "--count", 8, *data_options],
        lambda: gyropt.plan("sheet", 8, using=gyropt.learn(**data_arguments)),
    )
    yield (
        "`plan --out`",
        f"{2 * scale} coupons",
        ["plan", *sheet, "--cell", 2, "--count", 2 * scale, "--out", "plate"],
        lambda: gyropt.save_plan(
            gyropt.plan("sheet", 2 * scale, gyropt.Limits(unit_cell_size_mm=2)),
            directory / "plate",
            overwrite=True,
        ),
    )
    yield "`data`", row_count, ["data", tests], lambda: gyropt.data(tests, bundled=False)
    for model in ("lab-aware", "sae"):
        yield (
            f"`evaluate --model {model}`",
            row_count,
            ["evaluate", "--model", model, *data_options],
            lambda model=model: gyropt.evaluate(model, **data_arguments),
        )
    yield "`curve`", f"{100_000 * scale:,} points", ["curve", curve], lambda: gyropt.curve(curve)

    lattice = ["lattice", *sheet, "--density", 62, "--cell", 2]
    for name in ("cube.stl", "cube.3mf"):
        command = [*lattice, "--size", side_mm, "--out", name]
        yield (
            f"`lattice --out {name}`",
            f"{side_mm} mm",
            command,
            make_mesh_call(name, size_mm=side_mm),
        )
    command = [*lattice, "--fill", ball, "--out", "filled.stl"]
    yield "`lattice --fill`", f"{side_mm} mm ball", command, make_mesh_call("filled.stl", fill=ball)

    simulate = ["simulate", *sheet, "--density", 30, "--resolution"]
    yield (
        "`simulate`",
        f"{voxels}³",
        [*simulate, voxels],
        lambda: gyropt.simulate("sheet", 30, resolution=voxels),
    )
    yield (
        "`simulate --yield`",
        f"{plastic_voxels}³",
        [*simulate, plastic_voxels, "--yield"],
        lambda: gyropt.simulate("sheet", 30, resolution=plastic_voxels, strength=True),
    )
    yield from list_part_features(scale, directory)


def list_part_features(scale: int, directory: Path) -> Iterator[Feature]:
    """Yield the features of the example cage, enlarged to `scale` times its volume."""
    length_scale, size = scale ** (1 / 3), "the cage" if scale == 1 else f"{scale} times its volume"
    core, frame = (directory / f"cage_{name}.stl" for name in ("core", "frame"))
    for path in (core, frame):
        mesh = trimesh.load_mesh(BENCHMARK_DIRECTORY.parent / "examples" / path.name)
        mesh.apply_scale(length_scale).export(path)
    cage, target = (
        ["--fill", core, "--frame", frame],
        gyropt.Target(stiffness_kn_mm=490 * length_scale),
    )
    filled = [*cage, "--architecture", "network", "--density", 30, "--cell", 2]

    def read_shape() -> gyropt.Shape:
        return gyropt.Shape(fill=core, frame=frame)

    def build_lattice() -> object:
        return gyropt.lattice("network", 30, cell_mm=2, shape=read_shape(), meshed=False)

    yield (
        "`design --out`, a part",
        size,
        ["design", *cage, "--stiffness", 490 * length_scale, "--cell", "1.5:2.5", "--out", "cage"],
        lambda: gyropt.save_design(
            gyropt.design(
                None, target, gyropt.Limits(unit_cell_size_mm=(1.5, 2.5)), shape=read_shape()
            ),
            directory / "cage",
            overwrite=True,
        ),
    )
    yield (
        "`simulate`, homogenised",
        size,
        ["simulate", *filled, "--method", "homogenised"],
        lambda: gyropt.simulate_part(
            "network", 30, shape=read_shape(), cell_mm=2, method="homogenised"
        ),
    )
    yield (
        "`lattice --frame`",
        size,
        ["lattice", *filled, "--out", "cage.3mf"],
        lambda: build_lattice().save(directory / "cage.3mf", overwrite=True),
    )
    yield (
        "`lattice --hatch`",
        size,
        ["lattice", *filled, "--layer", 0.03, "--hatch", 0.1, "--out", "cage.cli"],
        lambda: gyropt.slices(
            build_lattice(), 0.03, 0.1, out=directory / "cage.cli", overwrite=True
        ),
    )


def time_cold_and_warm(command: list[object], repeats: int = 2) -> tuple[float, float]:
    """Return the seconds of the first run, with empty caches, and of a later one."""
    with tempfile.TemporaryDirectory() as cache:
        env = {"NUMBA_CACHE_DIR": cache, "MPLCONFIGDIR": cache}
        cold, warm = (time_process(GYROPT + command, count, env) for count in (1, repeats))
    return cold.seconds, warm.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-page", action="store_true", help="skip the part that needs Chromium")
    no_page = parser.parse_args().no_page

    rows = []
    with (
        tempfile.TemporaryDirectory() as small_directory,
        tempfile.TemporaryDirectory() as large_directory,
    ):
        for small, large in zip(
            list_features(1, Path(small_directory)),
            list_features(10, Path(large_directory)),
            strict=True,
        ):
            cold, warm = time_cold_and_warm(small[2])
            large_run = time_process(GYROPT + large[2], repeats=1)
            seconds = [
                cold,
                warm,
                large_run.seconds,
                time_call(small[3], 2),
                time_call(large[3], 1),
            ]
            rows.append([small[0], f"{small[1]}; {large[1]}", *(f"{s:.2f}" for s in seconds)])
    for name, command in (
        ("`--help`", ["--help"]),
        ("`reproduce`", ["reproduce", "--out", "study"]),
    ):
        cold, warm = time_cold_and_warm(command, repeats=1)
        rows.append([name, "", f"{cold:.2f}", f"{warm:.2f}", "", "", ""])
    header = ["Seconds", "Usual size; ten times", "Command, first run", "Command", "Command, ×10"]
    print_markdown([*header, "Python", "Python, ×10"], rows)

    if not no_page:
        small_page, large_page = time_page(1), time_page(10)
        print_markdown(
            ["Seconds, on the page", "Usual size", "×10"],
            [[name, f"{small_page[name]:.2f}", f"{large_page[name]:.2f}"] for name in small_page],
        )


if __name__ == "__main__":
    main()
