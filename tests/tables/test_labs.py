"""Lab selection and the data hash."""

import pytest

from gyropt import InputError, load_tests
from gyropt.core.columns import ARCHITECTURE, PROPERTIES, SETTINGS
from gyropt.tables.labs import compute_data_hash, select_lab

COLUMNS = [ARCHITECTURE, *SETTINGS, *PROPERTIES]
HEADER = ",".join(COLUMNS)
SHEET, NETWORK = "sheet,200,1100,0.09,0.03,30,2,3437,126.5", "network,220,,0.1,0.03,37.5,2.5,2200,"


def test_select_lab_matches_names_and_defaults_to_the_only_user_lab(write_table):
    assert select_lab(load_tests()) is None
    assert select_lab(load_tests(), " KELLY  2019") == "Kelly 2019"
    with pytest.raises(InputError, match=r"'Kely'.*Kelly 2019"):
        select_lab(load_tests(), "Kely")
    two_spellings = write_table(
        f"lab,{HEADER}", f"Caf\u00e9 A,{SHEET}", f"cafe\u0301  a ,{NETWORK}"
    )
    assert select_lab(load_tests(two_spellings)) == "Café A"

    same_stems = [
        write_table(HEADER, SHEET, name="a/t.csv"),
        write_table(HEADER, NETWORK, name="b/t.csv"),
    ]
    assert load_tests(same_stems, bundled=False)["lab"].tolist() == ["a/t", "b/t"]
    assert select_lab(load_tests(same_stems)) is None


def test_data_hash_depends_on_values_not_formatting(write_table):
    hashes = [
        compute_data_hash(load_tests(write_table(HEADER, row)))
        for row in (SHEET, SHEET + "0", SHEET + "1")
    ]
    assert hashes[0] == hashes[1] != hashes[2]
