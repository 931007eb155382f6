"""Variations in wording and layout of each case in tests/tables/inputs. All are synthetic."""

import pytest

import gyropt
from gyropt import InputError

HEADER = (
    "Sample,Type,Power (W),Speed (mm/s),Hatch (mm),Layer (mm),Density (%),Cell (mm),E (MPa),Yield"
)
ROWS = [
    "A1,sheet,200,1200,0.1,0.03,20,2.5,2400,78",
    "A2,sheet,200,1200,0.1,0.03,30,2.5,3400,126",
    "A3,sheet,200,1200,0.1,0.03,40,2.5,4500,187",
]
PROCESS = ["laser_power_w", "scan_speed_mm_s", "hatch_spacing_mm", "layer_thickness_mm"]


@pytest.fixture
def summarize(write_table):
    return lambda *lines: gyropt.data(write_table(*lines), bundled=False)


def add_column(title, *cells):
    return [f"{HEADER},{title}", *(f"{row},{cell}" for row, cell in zip(ROWS, cells, strict=False))]


def scale_cell(row, position, factor):
    cells = row.split(",")
    cells[position] = f"{float(cells[position]) * factor:g}"
    return ",".join(cells)


@pytest.mark.parametrize("factor", [10, 0.1])
@pytest.mark.parametrize("position", range(2, 10))
def test_tenfold_typo_in_any_column_is_an_outlier(summarize, position, factor):
    summary = summarize(HEADER, *ROWS[:2], scale_cell(ROWS[2], position, factor))
    assert summary.suspects["row"].tolist() == [4]
    assert summary.tests["specimen"].tolist() == ["A1", "A2"]


@pytest.mark.parametrize("factors", [(1, 1, -1), (1, 1, 0), (1, 10, 10), (10, 10, 10)])
def test_out_of_range_values_raise_unless_an_isolated_typo(summarize, factors):
    with pytest.raises(InputError, match="not a possible relative density"):
        summarize(HEADER, *(scale_cell(row, 6, f) for row, f in zip(ROWS, factors, strict=True)))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [(["0.9,1.2", "1.3,2.2"], "g/cm³"), (["1330,3.4"], "kg/m³"), (["99.6,14"], "metal itself")],
)
def test_density_in_wrong_unit_raises_with_its_cause(summarize, rows, cause):
    with pytest.raises(InputError, match=cause):
        summarize("Type,Density,E (GPa)", *(f"sheet,{row}" for row in rows))


@pytest.mark.parametrize(
    "titles",
    [
        "In-skin power (W),In-skin speed (mm/s),Hatch offset (µm),Slice thickness (µm)",
        "P_hatch (W),v_hatch (mm/s),h (µm),t (µm)",
        "Laserleistung (W),Scangeschwindigkeit (mm/s),Spurabstand (µm),Schichtdicke (µm)",
    ],
)
def test_keyword_with_compatible_unit_maps_a_column(summarize, titles):
    header = f"Type,Power (contour),Down-skin speed (mm/s),{titles},Density,E-Modul (GPa)"
    tests = summarize(header, "sheet,100,500,200,1200,100,30,30,3.4").tests
    assert tests.loc[0, [*PROCESS, "youngs_modulus_mpa"]].tolist() == [200, 1200, 0.1, 0.03, 3400]


@pytest.mark.parametrize(
    "title", ["Modulus from test (GPa)", "E (DIC) (GPa)", "Yield obtained (MPa)"]
)
def test_second_result_column_is_ambiguous(summarize, title):
    with pytest.raises(InputError, match="disagree"):
        summarize(*add_column(title, 8.4, 11.5))


@pytest.mark.parametrize(
    "title",
    ["Shear modulus (GPa)", "Target E (GPa)", "E_err (GPa)", "E (GPa) ±", "Unload at (MPa)"],
)
def test_qualified_modulus_is_not_a_candidate(summarize, title):
    assert summarize(*add_column(title, 8.4, 11.5)).tests["youngs_modulus_mpa"][0] == 2400


@pytest.mark.parametrize("column", [("Geometry", "D10", "D12"), ("Cutting", "EDM", "diamond")])
def test_coincidental_lattice_name_is_ignored(summarize, column):
    assert summarize(*add_column(*column)).ranges["known"].max() == 2


@pytest.mark.parametrize(("title", "cell"), [("P", 70), ("V", 1000), ("t (mm)", 0.12)])
def test_isolated_single_letter_header_is_not_a_laser_setting(summarize, title, cell):
    tests = summarize(f"Type,{title},Density,E (GPa)", f"sheet,{cell},30,3.4").tests
    assert tests[PROCESS].isna().all(axis=None)


@pytest.mark.parametrize(
    "column",
    [
        ("Shape", "G", "D"),
        ("Unit cell", "G", "P"),
        ("Gitter", "Gyroid", "Diamant"),
        ("Design", "Gyroid", "Cubic"),
        ("Werkstoff", "Ti64", "316L"),
        ("Material grade", "Grade 23", "Grade 2"),
        ("Mat.", "Ti64", "Inconel 718"),
    ],
)
def test_other_surface_or_alloy_is_detected_under_any_header(summarize, column):
    assert summarize(*add_column(*column)).ranges["known"].max() == 1


@pytest.mark.parametrize(
    "rows",
    [
        ["Media,sheet,200,1200,0.1,0.03,30,2.5,3433,130", "Desv. est.,sheet,,,,,30,,1050,55"],
        ["平均,sheet,200,1200,0.1,0.03,30,2.5,3433,130"],
        ["Min,,,,,,20,,2400,78", "Max,,,,,,40,,4500,187"],
        ["Keskiarvo,,,,,,,,3433,130"],
    ],
)
def test_summary_rows_are_dropped_in_any_language(summarize, rows):
    summary = summarize(HEADER, *ROWS, *rows)
    assert len(summary.tests) == 3
    assert any("a summary" in note for note in summary.notes)


@pytest.mark.parametrize(
    "cell", ["126 ± 4ᵃ", "126 ± 4 b", "126 (SD 4)", "126 [120-131]", "126±4 (n=3)"]
)
def test_uncertainty_is_stripped_from_a_cell(summarize, cell):
    assert summarize("Type,Density,Yield", f"sheet,30,{cell}").tests["yield_strength_mpa"][0] == 126


def test_replicate_columns_are_ambiguous(summarize):
    with pytest.raises(InputError, match="disagree"):
        summarize("Type,Density,E (GPa),,", ",,1,2,3", "sheet,30,3.4,3.9,3.1")


@pytest.mark.parametrize(
    ("encoding", "unit"), [("cp949", "μm"), ("cp950", "μm"), ("cp1253", "μm"), ("cp850", "µm")]
)
def test_lone_micro_sign_in_another_code_page_needs_the_encoding(write_table, encoding, unit):
    path = write_table(f"type,hatch ({unit}),density,E", "sheet,100,30,3400", encoding=encoding)
    with pytest.raises(gyropt.InputError, match="give the encoding"):
        gyropt.load_tests(path)
    assert gyropt.load_tests(path, bundled=False, encoding=encoding)["hatch_spacing_mm"][0] == 0.1
