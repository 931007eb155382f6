"""Synthetic inputs for the benchmarks. None of these values was measured."""

import numpy as np
import pandas as pd

from gyropt.core.columns import LAB, PROPERTIES, SETTINGS
from gyropt.tables.published import load_published_tests


def generate_tests(copies: int) -> pd.DataFrame:
    """Return `copies` copies of the published tests, with new lab names and 5 % noise."""
    rng = np.random.default_rng(0)
    published = load_published_tests()[[LAB, "architecture", *SETTINGS, *PROPERTIES]]
    tables = [published.assign(lab=f"simulated {n}: " + published[LAB]) for n in range(copies)]
    tests = pd.concat(tables, ignore_index=True)
    tests[SETTINGS + PROPERTIES] *= rng.lognormal(0, 0.05, (len(tests), 8))
    return tests.round(4)


def generate_settings(rows: int) -> pd.DataFrame:
    """Return `rows` rows of uniformly distributed settings."""
    rng = np.random.default_rng(0)
    values = rng.uniform([80, 300, 0.05, 0.03, 10, 1.5], [370, 2500, 0.14, 0.06, 60, 6], (rows, 6))
    table = pd.DataFrame(values.round(3), columns=SETTINGS)
    return table.assign(architecture=rng.choice(["sheet", "network"], rows))
