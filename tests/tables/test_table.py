import openpyxl
import pandas as pd
import pytest

from gyropt import InputError, load_tests
from gyropt.core.columns import ARCHITECTURE, HATCH, PROPERTIES, SETTINGS, validate_value
from gyropt.tables.csv_format import to_csv
from gyropt.tables.labs import compute_data_hash, select_lab
from gyropt.tables.published import load_published_tests
from gyropt.tables.schema import MAX_TESTS

COLUMNS = [ARCHITECTURE, *SETTINGS, *PROPERTIES]
HEADER = ",".join(COLUMNS)
SHEET, NETWORK = "sheet,200,1100,0.09,0.03,30,2,3437,126.5", "network,220,,0.1,0.03,37.5,2.5,2200,"
EXPECTED = pd.DataFrame(
    [
        ["sheet", 200.0, 1100, 0.09, 0.03, 30, 2, 3437.0, 126.5],
        ["network", 220.0, None, 0.1, 0.03, 37.5, 2.5, 2200.0, None],
    ],
    columns=COLUMNS,
)


def assert_expected_rows(tests):
    pd.testing.assert_frame_equal(tests[COLUMNS], EXPECTED, check_dtype=False, check_exact=True)


def test_pure_titanium_is_excluded_by_default():
    assert len(load_tests(all_materials=True)) == 83
    assert len(load_tests()) == 80
    assert "Ataee 2018" not in set(load_tests()["lab"])


@pytest.mark.parametrize(
    "lines",
    [
        [HEADER, SHEET, NETWORK],
        ["Our tests,,", "", HEADER, "", SHEET, ",,,", HEADER, NETWORK + ",,", "* ask Ann"],
        [
            "Type;P [kW];v (m/s);hatch µm;Layer (µm);Porosity (%);Cell (mm);E [GPa];Yield",
            "Sheet gyroid;0,2;1,1;90;30;70;2;3,437;126,5",
            " SKELETAL ;0,22;n/a;100;30;62,5;2,5;2,2;-",
        ],
        [
            "Structure\tPower\tSpeed\tHatch\tLayer\tDensity (%)\tCell size\tModulus\tYield",
            "\t[W]\t[mm/s]\t[µm]\t[µm]\t\t[mm]\t[GPa]\t[MPa]",
            "sheet\t200\t1,100\t90\t30\t0.3\t2\t3.437\t126.5",
            "solid\t220\t\t100\t30\t0.375\t2.5\t2.2",
        ],
        [
            "architecture, power, speed, hatch, layer, density, cell, modulus, yield",
            "sheet, 200 W, 1.1 m/s, 90um, 30 µm, 30%, 2mm, 3.437 GPa, 126.5 MPa",
            "network, 220 W, , 100um, 30 µm, 37.5 %, 2.5mm, 2200, ",
        ],
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_dialects_and_units_give_the_same_rows(write_table, lines, encoding):
    tests = load_tests(write_table(*lines, encoding=encoding), bundled=False)
    assert_expected_rows(tests)
    assert set(tests["lab"]) == {"mine"}


def test_every_sheet_of_a_workbook_is_read(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.title = "Cover"
    workbook.active.append(["Speed (rpm)", "E", "E"])
    for row in EXPECTED.astype(object).where(EXPECTED.notna(), None).to_numpy().tolist():
        worksheet = workbook.create_sheet(row[0])
        worksheet.append(COLUMNS)
        worksheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    tests = load_tests(tmp_path / "book.xlsx", bundled=False)
    assert_expected_rows(tests)
    assert tests["source"].tolist() == ["book.xlsx [sheet] row 2", "book.xlsx [network] row 2"]
    assert "book.xlsx [Cover]" in tests.attrs["notes"][0]


def test_spreadsheet_error_cell_is_invalid(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["architecture", "density", "modulus", "yield"])
    workbook.active.append(["sheet", 30, "#DIV/0!", 100])
    workbook.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="row 2, column 'modulus'"):
        load_tests(tmp_path / "book.xlsx")


def test_dataframe_is_read_like_a_file(write_table):
    assert_expected_rows(load_tests(EXPECTED.set_index(ARCHITECTURE), bundled=False))
    tests = load_tests(write_table(HEADER, SHEET))
    reloaded = load_tests(tests)
    assert (compute_data_hash(reloaded), select_lab(reloaded)) == (compute_data_hash(tests), "mine")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("200", "-200", "laser_power_w.*not a possible"),
        ("1100", "fast", "scan_speed_mm_s.*'fast'"),
        ("1100", "inf", "scan_speed_mm_s.*'inf'"),
        ("0.09", "9 W", "hatch_spacing_mm.*not a value in mm"),
        ("0.03", "30", "layer_thickness_mm.*µm"),
        (",30,", ",,", "relative_density_pct.*empty"),
        (",30,", ",0.3,", "relative_density_pct.*not a possible"),
        ("3437", "120000", "youngs_modulus_mpa.*not a possible"),
        ("3437", "3.4", "youngs_modulus_mpa.*GPa"),
        ("3437,126.5", "3.4,", "youngs_modulus_mpa.*GPa"),
        ("sheet", "", "architecture.*does not say"),
        ("sheet", "shet", "architecture.*sheet or network"),
        ("0.09", "0,09", "more cells than the header"),
        ("0.09", '"0.09', "stray quote"),
    ],
)
def test_invalid_cell_raises_with_its_location(write_table, old, new, cause):
    with pytest.raises(InputError, match=rf"mine\.csv row 3.*{cause}"):
        load_tests(write_table(HEADER, NETWORK, SHEET.replace(old, new), NETWORK))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([""], "is empty"),
        (["Time,Force", "0,1"], "no column for relative_density_pct"),
        (["architecture,density", "sheet,30"], "no column for youngs_modulus_mpa or yield"),
        (["architecture,density,modulus (bar)"], "'bar' is not a unit"),
        (["type,density,modulus,Young's modulus", "sheet,30,3000,4000"], "both 'modulus' and"),
        (["architecture,density,E (MPa)", ",%,GPa"], "State one unit"),
        (["architecture;density;E (GPa)", "sheet;30;3.437"], "row 2, column 'E .*could mean"),
        ([HEADER, *[SHEET] * (MAX_TESTS + 1)], "limit of 5,000"),
    ],
)
def test_unreadable_table_raises_with_its_cause(write_table, lines, cause):
    with pytest.raises(InputError, match=cause):
        load_tests(write_table(*lines))


def test_predicted_values_are_rejected_as_tests(write_table):
    header = f"{HEADER},youngs_modulus_mpa_low,youngs_modulus_mpa_high"
    with pytest.raises(InputError, match="is a prediction"):
        load_tests(write_table(header, f"{SHEET},1718.5,6874"))
    assert len(load_tests(write_table(header, f"{SHEET},2000,7000"))) == 81


def test_notes_list_the_excluded_rows(write_table):
    planned = "sheet,200,1100,0.09,0.03,30,2,,,"
    materials = ["Ti64", "Ti6Al4V ELI", "Grade 23", "TC4", "", "304L", "TiB/Ti-6Al-4V", "Grade 9"]
    path = write_table(
        f"{HEADER},Alloy", planned, planned, *(f"{SHEET},{name}" for name in materials)
    )
    tests = load_tests(path, bundled=False)
    assert len(tests) == 5
    assert tests.attrs["notes"] == [
        "Left out mine.csv rows 2-3: no result yet.",
        "Left out mine.csv row 9: 304L is not an alloy that gyropt knows.",
        "Left out mine.csv row 10: TiB/Ti-6Al-4V is not an alloy that gyropt knows.",
        "Left out mine.csv row 11: Grade 9 is not an alloy that gyropt knows.",
    ]


def test_unmapped_columns_are_passed_through(write_table):
    path = write_table(
        f"{HEADER},Ra,plate,source,remark", f'{SHEET},8.5,007,Ann,"bent, then\nbroke"'
    )
    row = load_tests(path).iloc[-1]
    passed_through = row[["Ra", "plate", "source (column 12)", "remark", "source"]]
    assert passed_through.tolist() == [8.5, "007", "Ann", "bent, then\nbroke", "mine.csv row 2"]


def test_duplicates_are_dropped_and_replicates_are_kept(write_table, tmp_path):
    path = write_table(HEADER, SHEET, SHEET)
    assert len(load_tests([path, path, write_table(HEADER, SHEET, name="copy.csv")])) == 82
    labs = [write_table(f"lab,{HEADER}", f"{lab},{SHEET}", name=f"{lab}.csv") for lab in "AB"]
    assert len(load_tests(labs)) == 82

    (tmp_path / "all.csv").write_bytes(to_csv(load_published_tests().query("material != 'CP-Ti'")))
    tests = load_tests(tmp_path / "all.csv")
    assert compute_data_hash(tests) == compute_data_hash(load_tests())
    assert "count once: 80" in tests.attrs["notes"][0]


def test_validate_value_rejects_an_out_of_range_setting():
    assert validate_value(HATCH, 0.09) == 0.09
    with pytest.raises(InputError, match=r"hatch_spacing_mm: 90 mm"):
        validate_value(HATCH, 90)
