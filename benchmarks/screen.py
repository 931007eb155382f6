"""The printability screen: its speed, its flags on the published builds, and its melt pool.

Run `python benchmarks/screen.py [TRACKS.csv]`. The tracks are those of BaratiLab/MeltpoolNet,
which states no licence, so they are not shipped.
"""

import sys

import numpy as np
import pandas as pd
from timing import print_markdown, time_call

from gyropt.core.alloy import TI64
from gyropt.core.columns import (
    ARCHITECTURE,
    ARCHITECTURES,
    DENSITY,
    POWER,
    SETTINGS,
    SPEED,
    YIELD,
)
from gyropt.physics.ideal import ideal_yield_mpa
from gyropt.physics.melt_pool import Laser, MeltPool
from gyropt.physics.printability import failed_checks
from gyropt.report.formatting import format_number
from gyropt.tables.published import load_published_tests


def print_timings(tests):
    rng, rows = np.random.default_rng(0), []
    for row_count in 1_000, 1_000_000:
        samples = rng.uniform(
            tests[SETTINGS].min(), tests[SETTINGS].max(), (row_count, len(SETTINGS))
        )
        settings = pd.DataFrame(samples, columns=SETTINGS)
        settings[ARCHITECTURE] = rng.choice(ARCHITECTURES, row_count)
        seconds = [
            time_call(lambda s=settings, p=proven: failed_checks(s, proven=p))
            for proven in (None, tests)
        ]
        rows.append([f"{row_count:,}", *(f"{value:.3f}" for value in seconds)])
    print_markdown(["Settings screened", "Formulae alone (s)", "With a lab's 83 tests (s)"], rows)


def print_flagged_builds(tests):
    failed = failed_checks(tests)
    failed["no check"] = ~failed.any(axis=1)
    ratio = tests[YIELD] / [*map(ideal_yield_mpa, tests[ARCHITECTURE], tests[DENSITY], strict=True)]
    rows = [
        [check, mask.sum(), format_number(ratio[mask].median(), 2)]
        for check, mask in failed.items()
    ]
    print_markdown(["Flagged by", "Builds", "Median strength over ideal"], rows)


def print_track_errors(tracks):
    """Compare predicted and measured tracks.

    A beam diameter equal to the layer thickness is taken as miscopied, and as unknown.
    """
    is_miscopied = tracks["beam_diameter_um"] == tracks["layer_thickness_um"]
    spots_mm = (tracks["beam_diameter_um"] / 1000).mask(is_miscopied, Laser().spot_mm)
    pools = [
        MeltPool(power_w, speed_mm_s, Laser(spot_mm), TI64.melting)
        for power_w, speed_mm_s, spot_mm in zip(tracks[POWER], tracks[SPEED], spots_mm, strict=True)
    ]
    depth = [1000 * pool.depth_mm for pool in pools] / tracks["depth_um"]
    width = [1000 * pool.width_mm for pool in pools] / tracks["width_um"]
    ratios = {
        f"depth, {mode}": depth[tracks["mode"] == mode] for mode in ("LOF", "desirable", "keyhole")
    }
    ratios |= {"depth, all": depth, "width, all": width.dropna()}
    rows = [
        [name, len(ratio), f"{ratio.median():.2f}", f"{ratio.min():.2f} to {ratio.max():.2f}"]
        for name, ratio in ratios.items()
    ]
    print_markdown(["Predicted over measured", "Tracks", "Median", "Range"], rows)


if __name__ == "__main__":
    print_flagged_builds(load_published_tests())
    if len(sys.argv) > 1:
        print_track_errors(pd.read_csv(sys.argv[1]))
    print_timings(load_published_tests())
