"""A table longer than the sample is parsed by another code path, with identical results."""

import numpy as np
import pandas as pd
import pytest

from gyropt import InputError
from gyropt.core.columns import ARCHITECTURE
from gyropt.tables.settings import read_settings

COPIES = 3_400  # of three rows each, which just exceeds the sample of 10,050 rows


@pytest.mark.parametrize(
    "lines",
    [
        ["type,hatch (µm),porosity,id,Ra", "sheet,90,0.7,007,8.5", "solid,n/a,0.625,008,", ",,,,"],
        ["type;hatch;density;note", 'sheet;0,09;30;"a; b"', "solid;100 µm;37,5 ± 1;", "* remark"],
    ],
)
def test_long_file_gives_the_same_rows_as_a_short_one(write_table, lines):
    short, _ = read_settings(write_table(*lines))
    long, _ = read_settings(write_table(lines[0], *lines[1:] * COPIES))
    assert short["relative_density_pct"].tolist() == [30, 37.5]
    assert long["source"].iloc[-1] == f"mine.csv row {3 * COPIES}"
    expected = pd.concat([short] * COPIES, ignore_index=True)
    pd.testing.assert_frame_equal(long.drop(columns="source"), expected.drop(columns="source"))


def test_long_dataframe_keeps_its_exact_values():
    density_pct = np.linspace(10, 60, 3 * COPIES).round(6)
    settings, _ = read_settings(pd.DataFrame({"type": "Sheet diamond", "density": density_pct}))
    assert settings["relative_density_pct"].tolist() == density_pct.tolist()
    assert set(settings["surface"]) == {"diamond"}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("sheet,high", "'high' is not a value"),
        ("sheet,300", "not a possible"),
        ("sheet,", "the cell is empty"),
        ("BCC,30", "BCC is none of"),
        ("sheet,30,5", "more cells than the header"),
    ],
)
def test_error_beyond_the_sample_reports_its_row(write_table, row, cause):
    with pytest.raises(InputError, match=f"row {3 * COPIES + 2}.*{cause}"):
        read_settings(write_table("type,density", *["sheet,30"] * 3 * COPIES, row, "sheet,30"))


def test_settings_keep_their_order_and_may_lack_a_lab(write_table):
    settings, _ = read_settings(write_table("lab,density,modulus", "A,40,", ",20,oops"))
    assert settings["relative_density_pct"].tolist() == [40, 20]
    assert settings["lab"].isna().tolist() == [False, True]
    assert settings[ARCHITECTURE].isna().all()
