"""Reading tables of fatigue tests."""

import pandas as pd
import pytest

from gyropt import InputError, load_tests, with_columns
from gyropt.tables.fatigue_table import FatigueTable

HEADER = "stress_amplitude_mpa,stress_ratio,cycles,runout\n"


@pytest.fixture
def write_table(tmp_path):
    def write_text(text, name="tests.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "180,0.1,20000,no\n90,0.1,5e6,yes",
        "Max stress (MPa),R,Nf,Status\n400,0.1,20000,Failed\n200,0.1,5000000,Run-out",
        "σmax [MPa],R (-),N,Failed?\n400,10,20000,yes\n200,10,5000000,no",
        "Δσ (MPa);Load ratio;Cycles to failure\n360;0,1;20 000\n180;0,1;>5×10⁶",
        "Rig 2\n\nAmplitude,R,kilocycles,Run-out\nGPa,-,-,-\n0.18,-1,20,\n0.09,-1,5000,x",
        "Sa (MPa),Smax (MPa),R,Life (×10⁶),censored\n180,400,0.1,0.02,0\n90,200,0.1,5,1",
    ],
)
def test_each_measure_and_spelling_gives_the_same_tests(text, write_table):
    coupons = FatigueTable.read(write_table(text)).coupons
    assert coupons["stress_amplitude_mpa"].tolist() == pytest.approx([180, 90])
    assert coupons["cycles"].tolist() == [20_000, 5_000_000]
    assert coupons["runout"].tolist() == [False, True]


def test_unspecified_stress_needs_a_column_override(write_table):
    path = write_table("Stress (MPa),R,cycles,runout\n400,0.1,20000,no")
    with pytest.raises(InputError, match="the amplitude, the maximum or the range"):
        FatigueTable.read(path)
    table = FatigueTable.read(with_columns(path, {"max_stress": "Stress"}))
    assert table.coupons["stress_amplitude_mpa"].tolist() == [180]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "180,1,20000,no", "row 2, column 'stress_ratio'.*static load"),
        (HEADER + "180,(0.5),20000,no", "may be negative"),
        (HEADER + "180,,20000,no", "column 'stress_ratio': the cell is empty"),
        (HEADER + ",0.1,20000,no", "column 'stress_amplitude_mpa': the cell is empty"),
        (HEADER + "180,0.1,20.4,no", "not a whole number"),
        (HEADER + "180,0.1,,yes", "run-out has no cycles"),
        (HEADER + "180,0.1,>5e6,no", "it is a failure"),
        (HEADER + "180,0.1,20000,no\n90,0.1,5e6,", "row 3, column 'runout': the cell is empty"),
        ("max_load_kn,R,cycles,runout\n-3,10,20000,no", "is negative"),
        ("stress_amplitude_mpa,R,cycles\n180,0.1,20000", "which tests are run-outs"),
        ("stress_amplitude_mpa,R,cycles,status\n180,0.1,20000,1", "neither run-out nor failure"),
        ("stress_amplitude_mpa,cycles,runout\n180,20000,no", "no column for stress_ratio"),
        ("max_stress_mpa," + HEADER + "180,180,0.1,20000,no", "contradicts"),
        ("max_load_kn," + HEADER + "3,180,0.1,20000,no", "as a device does"),
        ("architecture," + HEADER + "sheet,20,0.1,20000,no", "has no density"),
    ],
)
def test_invalid_table_names_the_cause(text, message, write_table):
    with pytest.raises(InputError, match=message):
        FatigueTable.read(write_table(text))


def test_device_rows_are_separate_from_coupons(write_table):
    text = "Design,Load mode,Max load (N)," + HEADER
    text += "A,Compression-shear,3000,,10,20000,no\nB,,2000,50,10,5e6,yes\n,,,180,0.1,20000,no"
    table = FatigueTable.read(write_table(text))
    devices = table.devices[["device", "load_mode", "max_load_kn"]].to_numpy().tolist()
    assert devices == [["A", "shear", 3], ["B", "compression", 2]]
    assert table.coupons["stress_amplitude_mpa"].tolist() == [180]


def test_repeated_table_counts_once_and_keeps_replicates(write_table):
    path = write_table(HEADER + "90,0.1,5e6,yes\n" * 2)
    assert len(FatigueTable.read([path, path]).coupons) == 2


def test_compression_table_with_similar_headers_is_not_a_fatigue_table():
    columns = {"architecture": "sheet", "density": 30, "yield (MPa)": 90, "N": 3, "Max stress": 110}
    frame = pd.DataFrame([columns])
    table = FatigueTable.read(frame)
    assert (len(table.coupons), len(table.compression_sources)) == (0, 1)
    assert load_tests(frame, bundled=False)["Max stress"].tolist() == [110]
