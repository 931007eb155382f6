"""Tables and exports in any encoding keep their names, symbols and bytes."""

from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from gyropt import InputError, curve, load_tests, predict
from gyropt.tables.editing import edit_table
from gyropt.tables.storage import TableFile
from gyropt.tabular.sheets import read_text_sheet

EXPORT = Path(__file__).parents[2] / "examples" / "S01.csv"
NEW_TEST = {"architecture": "sheet", "relative_density_pct": 31, "youngs_modulus_mpa": 3500}
POLISH = ["lab,type,density,E", "Łódź,sheet,30,3400"]


@pytest.mark.parametrize("row_count", [1, 3, 60])
@pytest.mark.parametrize(
    ("encoding", "lab"),
    [
        *(("cp949", lab) for lab in ("김민수", "이영희", "서울대학교", "한국재료연구원 2")),
        *(("cp1252", lab) for lab in ("Müller", "Søren", "Größe", "São José")),
        ("cp932", "東京大学"),
    ],
)
def test_lab_name_is_decoded(write_table, encoding, lab, row_count):
    rows = [f"{lab},sheet,30,{3400 + index}" for index in range(row_count)]
    path = write_table("lab,type,density,E", *rows, encoding=encoding)
    assert set(load_tests(path, bundled=False)["lab"]) == {lab}


@pytest.mark.parametrize("row_count", [2, 3000])
@pytest.mark.parametrize("title", ["Travel (µm)", "E ± SD", "T (°C)", "N/mm²", "Größe (µm)"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le"])
def test_symbol_in_a_header_is_decoded(encoding, title, row_count):
    text = f"Force,{title}\r\n" + "".join(
        f"{n * 1.7:.1f},{n / 300:.4f}\r\n" for n in range(row_count)
    )
    assert read_text_sheet("t", text.encode(encoding)).head(1) == [["Force", title]]


def test_korean_table_keeps_its_symbols(write_table):
    lines = ["lab,type,density,hatch (μm),E ± SD,T (°C)", "김민수,sheet,30,90,3400 ± 50,21"]
    row = load_tests(write_table(*lines, encoding="cp949"), bundled=False).iloc[0]
    assert row[["hatch_spacing_mm", "youngs_modulus_mpa", "T (°C)"]].tolist() == [0.09, 3400, 21]


@given(st.text("µ±°σé김민王Ж😀²Łş℃a", min_size=1), st.sampled_from([None, "cp1252"]))
def test_utf_8_is_never_decoded_as_a_code_page(name, encoding):
    assert read_text_sheet("t", f"{name},1\n".encode(), encoding).head(1) == [[name, "1"]]


def test_encoding_argument_overrides_detection(write_table, gyropt):
    path = write_table(*POLISH, encoding="cp1250")
    assert load_tests(path, bundled=False, encoding="cp1250")["lab"][0] == "Łódź"
    assert predict(path, encoding="cp1250").rows["lab"][0] == "Łódź"
    assert gyropt("data", path, "--encoding", "cp1250", "--json").json["labs"][0]["lab"] == "Łódź"


def test_encoding_option_reaches_the_export_and_the_table(write_table, gyropt):
    table = write_table(*POLISH, encoding="cp1250")
    export = write_table(
        EXPORT.read_text().replace("S01", "Śląsk"), name="a.csv", encoding="cp1250"
    )
    assert "Śląsk" in curve(export, encoding="cp1250").specimens[0].names
    options = ["--architecture", "sheet", "--density", "30", "--lab", "Łódź", "--accept"]
    assert gyropt("curve", export, "--append", table, "--encoding", "cp1250", *options).code == 0
    assert table.read_text("cp1250").count("Łódź") == 2


@pytest.mark.parametrize("encoding", ["ascii", "no-such-codec", "hex"])
def test_wrong_encoding_is_named(write_table, gyropt, encoding):
    outcome = gyropt("data", write_table(*POLISH, encoding="cp1250"), "--encoding", encoding)
    assert (
        outcome.code == 2 and f"--encoding: Cannot decode mine.csv as {encoding!r}" in outcome.err
    )


def test_error_in_a_detected_code_page_names_it(write_table):
    with pytest.raises(InputError, match="decoded as cp1252"):
        load_tests(write_table("Gęstość,type,E", "30,sheet,3400", encoding="cp1250"))


@pytest.mark.parametrize(
    "content",
    [
        "lab,type,density,E\r\n김민수,sheet,30,3400\r\n".encode("cp949"),
        "\ufefflab,type,density,E\r\nMüller,sheet,30,3400\r\n".encode("utf-16-be"),
        "\ufefflab,type,density,E\nMüller,sheet,30,3400\n".encode("utf-32-le"),
        "\ufefflab,type,density,E\nMüller,sheet,30,3400\n".encode(),
        # Windows writes this surname's first character as FB FC, and Python as EE E0.
        b"lab,type,density,E\r\n\xfb\xfc" + "橋研究室,sheet,30,3400\r\n".encode("cp932"),
    ],
    ids=["cp949", "utf-16-be", "utf-32-le", "utf-8-sig", "cp932"],
)
def test_append_keeps_the_existing_bytes(tmp_path, content):
    (path := tmp_path / "tests.csv").write_bytes(content)
    TableFile(path).update(partial(edit_table, add=[NEW_TEST]))
    assert path.read_bytes().startswith(content)
    assert load_tests(path, bundled=False)["youngs_modulus_mpa"].tolist() == [3400, 3500]
