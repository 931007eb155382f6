"""`gyropt design` against BayBE: fit a table and propose five settings, whole process."""

import tempfile
from functools import partial
from pathlib import Path

from timing import (
    BENCHMARK_DIRECTORY,
    GYROPT,
    install_peer,
    print_markdown,
    time_call,
    time_process,
)
from workloads import generate_tests

import gyropt
from gyropt.tables.published import load_published_tests


def design_in_process(table: Path) -> None:
    gyropt.design("sheet", gyropt.Target(6000), using=gyropt.learn(table, bundled=False))


def main() -> None:
    baybe = [
        install_peer("baybe", "torch==2.13.0", "baybe==0.15.*"),
        BENCHMARK_DIRECTORY / "peers/baybe_design.py",
    ]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name, tests in (
            ("published", load_published_tests()),
            ("simulated", generate_tests(10)),
        ):
            table = Path(directory, f"{name}.csv")
            tests.to_csv(table, index=False)
            command = [*GYROPT, "design", "--architecture", "sheet", "--modulus", "6GPa"]
            command += ["--data", table, "--no-bundled"]
            peer = time_process([*baybe, table], repeats=1)
            peer_compute_s = float(peer.output.split()[-1])
            call = partial(design_in_process, table)
            gyropt_times_s = [
                time_process(command + extra).seconds for extra in (["--json"], ["--out", "x"])
            ]
            pairs = zip(
                [*gyropt_times_s, time_call(call)],
                [peer.seconds] * 2 + [peer_compute_s],
                strict=True,
            )
            rows.append(
                [f"{len(tests)} rows, {name}", *(f"{s:.2f} s, {p / s:.0f}×" for s, p in pairs)]
            )
    print_markdown(["Against BayBE", "`--json`", "`--out`", "Both after their imports"], rows)


if __name__ == "__main__":
    main()
