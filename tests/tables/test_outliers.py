"""Simulated labs: a tenfold typo in any column is detected, and ordinary scatter is not."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt.core.alloy import ALLOYS
from gyropt.core.columns import CELL, DENSITY, MEASURED_DENSITY, MODULUS, PROCESS, YIELD
from gyropt.tables.outliers import validate_tests
from gyropt.tables.published import load_published_tests
from gyropt.tables.schema import RowStatus
from gyropt.tables.table import TestTable

TYPO_COLUMNS = [*PROCESS, CELL, DENSITY, MEASURED_DENSITY, MODULUS, YIELD]


def simulate_lab(name, random):
    """Return tests from power laws in series with a rig, with mixed methods and lattices."""
    count = random.integers(5, 13)
    is_sheet = random.random(count) < random.choice([0, 0.5, 1])
    has_rig = random.random(count) < random.choice([0, 0.7, 1])
    drawn = random.uniform(0.15, 0.55, count)
    printed = drawn + random.uniform(0, 0.08)
    lattice_mpa = 95_000 * np.where(is_sheet, 0.62 * printed**1.4, 0.85 * printed**2.1)
    rig_mpa = np.exp(random.uniform(np.log(4_000), np.log(60_000)))
    yield_mpa = 1_000 * np.where(is_sheet, 0.75 * printed**1.35, 0.7 * printed**1.65)
    quality = np.exp(random.normal(0, 0.15, count))
    centers = [200, 1100, 0.1, 0.04, 2.5]
    return pd.DataFrame(
        {
            "lab": name,
            "architecture": np.where(is_sheet, "sheet", "network"),
            **{
                setting: center * random.uniform(0.8, 1.25) * random.uniform(0.6, 1.5, count)
                for setting, center in zip([*PROCESS, CELL], centers, strict=True)
            },
            DENSITY: 100 * drawn,
            MEASURED_DENSITY: 100 * printed,
            MODULUS: 1 / (1 / (quality * lattice_mpa) + has_rig / rig_mpa),
            YIELD: quality * yield_mpa * random.choice([1, 0.8], count),
            "strain_method": np.where(has_rig, "crosshead", "extensometer"),
            "surface": random.choice(["gyroid", "diamond"], count),
            "material": "Ti-6Al-4V",
        }
    )


def test_simulated_labs_without_typos_have_no_outliers():
    random = np.random.default_rng(0)
    labs = pd.concat([simulate_lab(str(n), random) for n in range(300)], ignore_index=True)
    assert validate_tests(labs, {}, ALLOYS) == {}


def test_published_tests_read_as_user_data_have_no_outliers():
    user_tests = load_published_tests().drop(columns=["published", "source"])
    assert set(TestTable.read(user_tests, bundled=False).statuses) == {RowStatus.TESTED}


def test_tenfold_typos_are_detected_with_85_pct_recall():
    random, labs, typos = np.random.default_rng(1), [], {}
    for number in range(540):
        lab, column = simulate_lab(str(number), random), TYPO_COLUMNS[number % len(TYPO_COLUMNS)]
        is_per_cent = column in (
            DENSITY,
            MEASURED_DENSITY,
        )  # over 100 fails the parser's range check
        lab.loc[0, column] *= 0.1 if is_per_cent else random.choice([0.1, 10])
        typos[sum(map(len, labs))] = column
        labs.append(lab)
    validations = validate_tests(pd.concat(labs, ignore_index=True), {}, ALLOYS)
    detected_counts = Counter(column for row, column in typos.items() if row in validations)
    assert min(detected_counts[column] for column in TYPO_COLUMNS) >= 0.85 * 60
    assert len(validations.keys() - typos.keys()) <= 2


@pytest.mark.parametrize("modulus", [34_000, 340, 90_000])
def test_outlier_is_excluded_unless_confirmed(write_table, modulus):
    rows = ["sheet,20,2400,", "sheet,40,4400,", "sheet,50,5300,"]
    reference = gyropt.learn(write_table("type,density,E,confirmed", *rows))
    using = gyropt.learn(write_table("type,density,E,confirmed", *rows, f"sheet,30,{modulus},"))
    notes = gyropt.predict(architecture="sheet", relative_density_pct=30, using=using).notes
    assert "mine.csv row 5 as a suspect" in " ".join(notes)
    assert using.get_provenance()["data_hash"] == reference.get_provenance()["data_hash"]
    confirmed = write_table("type,density,E,confirmed", *rows, f"sheet,30,{modulus},yes")
    assert len(gyropt.load_tests(confirmed, bundled=False)) == 4
