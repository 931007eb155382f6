from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import openpyxl
import pytest
from hypothesis import given, settings, strategies as st

from gyropt import InputError, load_tests
from gyropt.tables.editing import edit_table
from gyropt.tables.storage import TableFile


def append_tests(path, rows):
    TableFile(path).update(partial(edit_table, add=rows))


def make_row(**changes):
    return {
        "specimen": "A1",
        "architecture": "sheet",
        "hatch_spacing_mm": 0.09,
        "relative_density_pct": 30.0,
        "youngs_modulus_mpa": 3437.0,
        "yield_strength_mpa": 126.5,
        "curve_id": "c1",
    } | changes


def load_user_tests(path):
    return load_tests(path, bundled=False)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tests.csv"


def test_new_file_round_trips(path):
    append_tests(path, [make_row(plateau_stress_mpa=None)])
    assert load_user_tests(path).iloc[0][list(make_row())].to_dict() == make_row()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_append_preserves_encoding_dialect_and_units(path, encoding):
    header = "Versuche März\r\n\r\nNotiz;Type;Porosity;hatch µm;E [GPa];Yield"
    old = '"a; b";skeletal;0,75;100;1,5;60'
    path.write_bytes(f"{header}\r\n{old}\r\n;;;;;\r\n".encode(encoding))
    append_tests(path, [make_row()])
    assert path.read_bytes() == (
        f"{header};specimen;curve_id\r\n{old};;\r\n;sheet;0,7;90;3,4370;126,5;A1;c1\r\n;;;;;\r\n"
    ).encode(encoding)
    assert load_user_tests(path)["youngs_modulus_mpa"].tolist() == [1500, 3437]


def test_append_handles_a_missing_final_newline(path):
    path.write_bytes(b"architecture\tdensity\tmodulus\n\t%\tGPa\nsheet\t20\t2")
    append_tests(path, [make_row()])
    assert b"\r" not in path.read_bytes()
    assert load_user_tests(path)["youngs_modulus_mpa"].tolist() == [2000, 3437]


def test_appended_formula_is_escaped(path):
    append_tests(path, [make_row(specimen="=1+1", lab="@home")])
    assert "'=1+1,'@home," in path.read_text()
    assert load_user_tests(path).loc[0, ["specimen", "lab"]].tolist() == ["=1+1", "@home"]


def test_rig_correction_does_not_change_the_lab(path):
    append_tests(path, [make_row(rig_corrected=False), make_row(curve_id="c2", rig_corrected=True)])
    assert load_user_tests(path)["lab"].tolist() == ["tests", "tests"]
    assert load_user_tests(path)["strain_method"].tolist() == ["crosshead", "corrected"]


@pytest.mark.parametrize(
    ("content", "row", "cause"),
    [
        (b"Time,Force\n0,1\n", make_row(), "not a table of tests"),
        (b"architecture,density\n", make_row(relative_density_pct=None), "'density'.*empty"),
        (b"architecture,density\n", make_row(youngs_modulus_mpa=2e5), "not a possible"),
        (b"architecture,density,hatch \xb5m\n", make_row(lab="東京"), "CSV UTF-8"),
    ],
)
def test_failed_append_leaves_the_file_unchanged(path, content, row, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        append_tests(path, [make_row(curve_id="good"), row])
    assert path.read_bytes() == content


def test_append_to_a_workbook_raises(tmp_path):
    openpyxl.Workbook().save(tmp_path / "old.xlsx")
    for name in ("old.xlsx", "new.xlsx"):
        with pytest.raises(InputError, match="workbook"):
            append_tests(tmp_path / name, [make_row()])
    assert not (tmp_path / "new.xlsx").exists()


def test_concurrent_appends_are_all_stored(path):
    appends = [partial(edit_table, add=[make_row(curve_id=f"c{number}")]) for number in range(6)]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(TableFile(path).update, appends))
    assert sorted(load_user_tests(path)["curve_id"]) == [f"c{number}" for number in range(6)]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(
    separator=st.sampled_from(",;\t"),
    modulus_mpa=st.integers(300, 30_000),
    name=st.text("=+-@'\",;\n aé1", min_size=1).map(lambda text: f"{text}x".strip()),
)
def test_arbitrary_row_round_trips(tmp_path_factory, separator, modulus_mpa, name):
    path = tmp_path_factory.mktemp("any") / "tests.csv"
    path.write_text(separator.join(["specimen", "architecture", "porosity", "E (GPa)"]))
    row = make_row(specimen=name, youngs_modulus_mpa=modulus_mpa)
    append_tests(path, [row])
    assert load_user_tests(path).iloc[0][list(row)].to_dict() == row


def test_lock_file_is_writable_by_other_users(path):
    def assert_lock_mode(table):
        assert [file.stat().st_mode & 0o666 for file in path.parent.glob(".*")] == [0o666]
        return table

    path.with_name(".tests.csv.lock").touch(0o444)  # as the first release left it
    append_tests(path, [make_row()])
    path.with_name(".tests.csv.lock").unlink()
    TableFile(path).update(assert_lock_mode)


def test_os_error_names_the_table_not_the_lock_file(path):
    path.touch()
    with pytest.raises(InputError, match=r"mine\.csv") as error:
        append_tests(path / "mine.csv", [make_row()])
    assert "lock" not in str(error.value)


def test_append_ignores_trailing_empty_rows(path):
    path.write_text("type;density;E\nsheet;30,5;3400\n" + ";;\n" * 20_000)
    append_tests(path, [make_row()])
    assert load_user_tests(path)["relative_density_pct"].tolist() == [30.5, 30]


def test_save_by_another_program_during_an_update_is_kept(path):
    def add_during_save(table):
        path.write_text("type,density,E\nsheet,40,4400\n")
        return edit_table(table, add=[make_row()])

    with pytest.raises(InputError, match="Another program has just changed"):
        TableFile(path).update(add_during_save)
    assert load_user_tests(path)["youngs_modulus_mpa"].tolist() == [4400]


@pytest.mark.parametrize("name", ["NA", "Na", "None", "null", "TBD"])
def test_name_that_resembles_a_missing_value_is_kept(path, name):
    append_tests(path, [make_row(specimen=name, lab=name)])
    assert load_user_tests(path).loc[0, ["specimen", "lab"]].tolist() == [name, name]


def test_name_that_would_be_read_as_missing_raises(path):
    with pytest.raises(InputError, match=r"^lab: 'n/a' would be read as an empty cell"):
        append_tests(path, [make_row(lab="n/a")])
