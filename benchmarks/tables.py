"""Reading and checking a table of settings, against a bare `pandas.read_csv`."""

import sys
import tempfile
from pathlib import Path

from timing import print_markdown, time_process

# In a process of its own, since a child's peak memory starts from its parent's.
WRITE_SCRIPT = """
import sys, numpy as np, pandas as pd
random, rows = np.random.default_rng(0), int(sys.argv[2])
pd.DataFrame({
    "architecture": random.choice(["sheet", "network"], rows),
    "laser_power_w": random.uniform(100, 350, rows),
    "scan_speed_mm_s": random.uniform(600, 1800, rows),
    "hatch_spacing_mm": random.uniform(0.06, 0.14, rows),
    "layer_thickness_mm": 0.03,
    "relative_density_pct": random.uniform(15, 60, rows),
    "unit_cell_size_mm": random.uniform(1, 4, rows),
}).to_csv(sys.argv[1], index=False, float_format=f"%.{sys.argv[3]}g")
"""
READ_SCRIPTS = {
    "gyropt": "import sys; from gyropt.tables.settings import read_settings as r; r(sys.argv[1])",
    "pandas": "import sys, pandas; pandas.read_csv(sys.argv[1])",
}


def main() -> None:
    results = []
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "settings.csv")
        for row_count, digit_count in [(100_000, 5), (1_000_000, 5), (1_000_000, 17)]:
            time_process(
                [sys.executable, "-c", WRITE_SCRIPT, path, row_count, digit_count], repeats=1
            )
            timing, baseline = (
                time_process([sys.executable, "-c", script, path])
                for script in READ_SCRIPTS.values()
            )
            size_mb, ratio = path.stat().st_size / 1e6, timing.seconds / baseline.seconds
            measurements = [f"{size_mb:.0f}", f"{timing.seconds:.2f}", f"{timing.peak_mb:.0f}"]
            results.append([f"{row_count:,}", *measurements, f"{ratio:.1f}"])
    print_markdown(["Rows", "File, MB", "Seconds", "Peak, MB", "Times bare pandas"], results)


if __name__ == "__main__":
    main()
