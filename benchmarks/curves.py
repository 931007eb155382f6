"""`gyropt curve` against a pandas and NumPy script, and its accuracy, on SIMULATED curves."""

import compileall
import json
import sys
import tempfile
from itertools import combinations
from pathlib import Path

import numpy as np
from simulated_curves import ARTIFACTS, SimulatedTest, simulate_test
from timing import BENCHMARK_DIRECTORY, GYROPT, print_markdown, time_process

import gyropt

sys.path.append(str(BENCHMARK_DIRECTORY.parent / "examples"))
from simulate_exports import format_export

MODULUS_MPA, YIELD_MPA = 3000.0, 170.0
CURVE_COUNT, SEED = 500, 13314


def benchmark_speed() -> None:
    compileall.compile_dir(Path(gyropt.__file__).parent, quiet=1)  # as an install does
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for point_count in 2_000, 20_000, 100_000, 1_000_000:
            path = Path(directory, "export.csv")
            path.write_text(format_export("S01", MODULUS_MPA, YIELD_MPA, point_count, seed=0))
            peer = time_process(
                [sys.executable, BENCHMARK_DIRECTORY / "peers" / "curve_pandas.py", path], 5
            )
            ours = time_process([*GYROPT, "curve", path, "--json"], 5)
            for name, run in [("pandas script", peer), ("gyropt", ours)]:
                (specimen,) = json.loads(run.output[run.output.index("{") :])["specimens"]
                rows.append(
                    [
                        f"{point_count:,}",
                        name,
                        f"{run.seconds:.2f}",
                        f"{peer.seconds / run.seconds:.2f}",
                        f"{run.peak_mb:.0f}",
                        f"{100 * (specimen['youngs_modulus_mpa'] / MODULUS_MPA - 1):+.1f}",
                        f"{100 * (specimen['yield_strength_mpa'] / YIELD_MPA - 1):+.1f}",
                    ]
                )
    error_headers = ["Modulus error, %", "Yield error, %"]
    print_markdown(["Points", "Tool", "Seconds", "Peer / tool", "Peak MB", *error_headers], rows)


def benchmark_accuracy() -> None:
    """Print how many results are over 10 % off, and how many of those have no warning."""
    rows = []
    singles = [(), *((artifact,) for artifact in ARTIFACTS)]
    pairs = list(combinations(ARTIFACTS, 2))
    cases = {" ".join(single) or "none": [single] * CURVE_COUNT for single in singles}
    cases["any two"] = pairs * (CURVE_COUNT // len(pairs))
    for index, (name, artifact_sets) in enumerate(cases.items()):
        rngs = (np.random.default_rng([SEED, index, i]) for i in range(len(artifact_sets)))
        tests = [
            simulate_test(rng, *artifacts)
            for rng, artifacts in zip(rngs, artifact_sets, strict=True)
        ]
        errors_pct, has_warning = map(
            np.array, zip(*map(SimulatedTest.compute_errors, tests), strict=True)
        )
        is_wrong = (errors_pct > 10).any(axis=1)
        medians = (f"{error:.1f}" for error in np.nanmedian(errors_pct, axis=0)[:2])
        counts = len(tests), has_warning.sum(), is_wrong.sum(), (is_wrong & ~has_warning).sum()
        rows.append([name, *counts, *medians])
    count_headers = ["Simulated curves", "With a doubt", "Over 10 % off", "Of those, with no doubt"]
    print_markdown(["Artifact", *count_headers, "Median modulus error, %", "Yield error, %"], rows)


if __name__ == "__main__":
    benchmark_accuracy()
    benchmark_speed()
