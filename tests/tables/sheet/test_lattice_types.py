"""The alloy is inferred from a column's cells under any header."""

from pathlib import Path

import pytest

import gyropt

INPUTS = Path(__file__).parents[1] / "inputs"
TI64 = "Ti-6Al-4V"


def test_plural_header_gives_the_alloy():
    tests = gyropt.load_tests(INPUTS / "alloy_column_plural.csv", bundled=False)
    assert tests["material"].tolist() == [TI64, TI64, "316L", "316L"]


@pytest.mark.parametrize("title", ["Made of", "Type", "Condition", "Sample", "재료"])
def test_column_of_alloys_gives_the_alloy_under_any_header(load_with_column, title):
    tests = load_with_column(title, "Ti64", "SS316L", "CoCrMo")
    assert tests["material"].tolist() == [TI64, "316L", "CoCrMo"]


def test_unknown_alloy_in_an_inferred_column_is_excluded(load_with_column):
    tests = load_with_column("Made of", "Ti64", "Inconel 718", "PEEK")
    assert len(tests) == 1 and "took 'Made of' to name the alloy" in tests.attrs["notes"][-1]


def test_one_known_alloy_among_unknown_ones_maps_the_column(load_with_column):
    assert load_with_column("Materials", "Zn", "316L", "Zn")["material"].tolist() == ["316L"]


@pytest.mark.parametrize(
    "column",
    [
        ("Group", "Gr1", "Gr2"),
        ("Platens", "steel", "steel"),
        ("Notes", "cracked", "cosine fit", "like 316L"),
        ("Sample", "TC3", "TC4", "TC5"),
    ],
)
def test_other_columns_do_not_give_the_alloy(load_with_column, column):
    tests = load_with_column(*column)
    assert len(tests) == len(column) - 1 and tests["material"].isna().all()
