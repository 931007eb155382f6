"""End-to-end parsing of realistic spreadsheet layouts. All values are synthetic."""

from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import gyropt
from gyropt import InputError, with_columns
from gyropt.core.columns import (
    DENSITY,
    HATCH,
    LAYER,
    MEASURED_DENSITY,
    MODULUS,
    POWER,
    SPEED,
    YIELD,
)

INPUTS = Path(__file__).parents[1] / "inputs"
TWO_TESTS = {MODULUS: [3400, 4500], YIELD: [126, 190], DENSITY: [30, 40]}
PROCESS = {POWER: [200, 200], SPEED: [1200, 1200]}


def load_user_tests(table):
    return gyropt.load_tests(table, bundled=False)


def assert_columns(tests, columns, note):
    for name, cells in columns.items():
        expected = [approx(c, rel=1e-3) if isinstance(c, int | float) else c for c in cells]
        assert [None if pd.isna(cell) else cell for cell in tests[name]] == expected
    assert note in " ".join(tests.attrs["notes"])


@pytest.mark.parametrize(
    ("name", "columns", "note"),
    [
        ("average_row.csv", TWO_TESTS, "row 4: a summary"),
        ("crosshead_speed.csv", PROCESS, "'Speed (mm/min)' is not used"),
        ("diamond_in_topology.csv", {"surface": ["gyroid", "diamond"]}, ""),
        ("footnote_blocks_append.csv", TWO_TESTS, "row 4: a remark"),
        ("hatch_power.csv", PROCESS, "not used: Contour power (W)"),
        ("mean_sd_rows.csv", {MODULUS: [3400, 3700]}, "rows 4-5: a summary"),
        ("merged_cells.ods", {SPEED: [1200] * 3}, ""),
        ("modulus_typo.csv", {MODULUS: [2400, 4400, 5300, 6100]}, "row 3 as a suspect"),
        ("one_percent_cell.xlsx", {DENSITY: [70, 60, 50]}, ""),
        ("plus_minus.csv", {MODULUS: [3400], YIELD: [126]}, ""),
        ("prints_heavy.csv", {"strain_method": ["corrected"] * 3}, ""),
        ("t_is_wall.csv", {LAYER: [None, None]}, "'t (mm)' is not used"),
        ("transposed.csv", TWO_TESTS | PROCESS, "is transposed"),
        ("two_row_header_contour.csv", TWO_TESTS | PROCESS, "Power (W) Contour"),
        ("two_row_mean_sd.csv", TWO_TESTS, "E (MPa) SD"),
    ],
)
def test_sample_file_gives_expected_columns(name, columns, note):
    assert_columns(load_user_tests(INPUTS / name), columns, note)


def test_condition_strain_method_and_both_densities_are_read():
    tests = load_user_tests(INPUTS / "mixed_lab.csv")
    groups = tests.groupby(["condition", "strain_method"]).size()
    assert groups.to_dict() == {
        (condition, method): 3
        for condition in ("HIP", "stress-relieved")
        for method in ("crosshead", "extensometer")
    }
    assert tests[[DENSITY, MEASURED_DENSITY]].mean().tolist() == approx([30, 36], abs=0.1)
    assert tests.attrs["notes"] == []


SHEETS = {
    "groups over the names": (
        """,,Contour,,Infill,,,FE,,Experiment,
        Sample,Type,Power,Speed,Power,Speed,Density,E,Yield,E,Yield
        ,,W,mm/s,W,mm/s,%,GPa,MPa,GPa,MPa
        A1,sheet,100,500,200,1200,30,13,140,3.4,126""",
        {POWER: [200], SPEED: [1200], MODULUS: [3400], YIELD: [126]},
        "FE E",
    ),
    "finer names under them": (
        """Sample,Type,Relative density (%),,E (GPa),,σy (MPa),
        ,,Designed,Measured,Avg.,St. dev.,Mean,±
        A1,sheet,30,34.2,3.4,0.1,126,3""",
        {DENSITY: [30], MEASURED_DENSITY: [34.2], MODULUS: [3400], YIELD: [126]},
        "",
    ),
    "a paper's table": (
        """Name;Structure;Nominal porosity [%];Porosity (measured) [%];E, mean ± SD [GPa];Yield
        G;Gyroid sheet;70;66,1 ± 0,4;3,41 ± 0,12;126*
        D;Sheet diamond;70;65,1 +/- 0,4;4,41 (0,12);~146
        B;BCC;70;65,1 ± 0,4;1,41 ± 0,12;46
        S;Split-P sheet;70;65,1 ± 0,4;1,41 ± 0,12;46""",
        {"surface": ["gyroid", "diamond"], MEASURED_DENSITY: [33.9, 34.9], MODULUS: [3410, 4410]},
        "row 5: Split-P sheet is none of",
    ),
    "weighed cylinders of two alloys": (
        """Type,Density,Mass (g),Diameter (mm),Height (mm),E,Heat treatment,Powder
        sheet,30,1.83,10,15,3400,none,Ti64 ELI
        sheet,30,3.3,10,15,5400,Stress relieved,316L
        sheet,30,,10,15,3400,HIP 920C,Ti-6Al-4V-5Cu""",
        {
            MEASURED_DENSITY: [35.06, 35.06],
            "material": ["Ti-6Al-4V", "316L"],
            "condition": ["as built", "stress-relieved"],
        },
        "Ti-6Al-4V-5Cu is not an alloy",
    ),
    "sizes in one cell": (
        """Type,RD,Weight (mg),Size (mm),E
        sheet,0.3,1550,10 x 10 x 10,3400
        sheet,0.3,1830,Ø10×15,3400""",
        {DENSITY: [30, 30], MEASURED_DENSITY: [34.99, 35.06]},
        "as fractions",
    ),
    "three kinds of density": (
        """Type,Porosity (%),Archimedes density (%),Density (g/cm3),E
        sheet,70,99.6,1.5,3400""",
        {DENSITY: [30], MEASURED_DENSITY: [33.86]},
        "the metal itself",
    ),
    "a density and a porosity that agree": (
        "Type,Porosity,Density,E\nsheet,70,30,3400",
        {DENSITY: [30]},
        "taken from 'Density'",
    ),
    "sections with their statistics": (
        """Specimen,Type,Density,E
        Gyroid,,,
        Max,sheet,30,3400
        Diamond,,,
        SD-1,sheet,30,4400""",
        {"surface": ["gyroid", "diamond"], "specimen": ["Max", "SD-1"]},
        "took the surface (diamond)",
    ),
    "statistics of every kind": (
        """Specimen,Type,Density,E
        1,sheet,30,3400
        Mean (n=1),,,3450
        st.dev.,,,70
        CoV (%),,,2
        ,,,3450
        Note: rig 2, new platens, see log, page three, or ask""",
        {MODULUS: [3400]},
        "rows 3-6: a summary",
    ),
    "a total": ("Sample,Type,Density,E\n1,sheet,30,3400\nTotal,,30,3400", {MODULUS: [3400]}, ""),
    "only means": ("Sample,Type,Density,E\nMean of A,sheet,30,3400", {MODULUS: [3400]}, ""),
    "letters for surfaces": (
        "Type,surface,density,E\nsheet,G,30,3400\nsheet,D,30,4400",
        {"surface": ["gyroid", "diamond"]},
        "",
    ),
    "surfaces among finishes": (
        "Type,surface,density,E\nsheet,gyroid,30,3400\nsheet,etched,30,3300\nsheet,Ours,30,3000",
        {MODULUS: [3400, 3300]},
        "Ours is none of",
    ),
    "lattices under any header": (
        "Design,Form,Density,E\nDiamond,sheet,30,3400\nFCC,strut,30,3400",
        {"surface": ["diamond"]},
        "FCC is none of",
    ),
    "lattices in the names": (
        "Sample,Type,Density,E\nG30-1,sheet,30,3400\nBCC-30,strut,30,1400",
        {MODULUS: [3400]},
        "BCC is none of",
    ),
    "the alloy above the table": (
        "Material:,316L\nMachine:,ours\nSample,Type,Density,E\n1,sheet,30,5400",
        {"material": ["316L"]},
        "took the material",
    ),
    "transposed, with units": (
        "Parameter,Unit,A1,A2\nType,,sheet,sheet\nHatch,µm,100,90\nDensity,%,30,40\nE,GPa,3.4,4.5",
        {
            HATCH: [0.1, 0.09],
            MODULUS: [3400, 4500],
            "source": ["mine.csv column 3", "mine.csv column 4"],
        },
        "",
    ),
    "h is the height": (
        "Type,P,v,h,t,Density,E\nsheet,200,1200,15,0.03,30,3400",
        {POWER: [200], HATCH: [None], LAYER: [0.03]},
        "'h' is not used",
    ),
    "an unloading loop": (
        "Type,Density,E (GPa),Unloading modulus (GPa)\nsheet,30,10.8,15.5\nsheet,30,10.8,",
        {MODULUS: [15500, 10800]},
        "row 2: the unloading modulus",
    ),
    "a stored plan of a corrected lab": (
        "lab,Type,Density,E\nOurs (rig-corrected),sheet,30,9000\nOurs,sheet,30,3400",
        {"lab": ["Ours", "Ours"], "strain_method": ["corrected", None]},
        "",
    ),
    "columns of the user's with names like ours": (
        """architecture,relative_density_pct,E,Weight,Strain method,Porosity,Type,Height
        sheet,30,3400,heavy,ISO,0.2,solid,tall""",
        {"architecture": ["sheet"], DENSITY: [30], "strain_method": [None]},
        "'Weight' is not used",
    ),
}


@pytest.mark.parametrize("name", SHEETS)
def test_sheet_layout_gives_expected_columns(write_table, name):
    text, columns, note = SHEETS[name]
    assert_columns(load_user_tests(write_table(*map(str.strip, text.splitlines()))), columns, note)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ((INPUTS / "density_gcm3_bare.csv").read_text(), "8.6 times the ideal.*g/cm³"),
        ((INPUTS / "measured_e_ignored.csv").read_text(), "both 'Measured E .* disagree"),
        ("Type,Density,E,Yield\nsheet,0.66,1800,55\nsheet,0.89,2400,78", "too weak.*g/cm³"),
        ("Type,Density,E,Yield\nsheet,99.6,3400,126", "the metal itself"),
        ("Type,Porosity,E\nsheet,0.3,3400\nsheet,60,4400", "99.7 %.*per-cent format"),
        ("Type,Density,E\nnetwork,20,76000", "times the ideal.*N that was read as kN"),
        ("Type,Density,E,Alloy\nsheet,90,80000,AlSi10Mg", "in AlSi10Mg.*72,000"),
        ("Type,Density,E,Yield\nsheet,30,126,3400", "Ti-6Al-4V"),
        ("Type,Density,E,measured_density_pct\nsheet,30,3400,99.5", "nor for the metal itself"),
        ("Type,Density,E,strain_method\nsheet,30,3400,by eye", "not a strain method"),
        ("Type,Density,Porosity,E\nsheet,30,60,3400", "both 'Density' and 'Porosity'"),
        ("Type,Topology,Density,E\nsheet gyroid,Diamond,30,3400", "both gyroid and"),
        ("Type,Density,E\nsheet,30,3400\n\nType,E (GPa),Porosity\nsheet,30,60", "second header"),
        ("Material,Inconel 718\nType,Density,E\nsheet,30,3400", "no tests.*Inconel 718"),
    ],
)
def test_misinterpreted_column_raises_with_its_likely_cause(write_table, text, cause):
    with pytest.raises(InputError, match=cause):
        load_user_tests(write_table(text))


def test_valid_range_depends_on_the_alloy(write_table):
    tungsten = gyropt.Alloy("W", gyropt.Solid(400_000, 900, 0.28, 19.3))
    path = write_table("Type,Density,E,Alloy", "sheet,85,125000,316L", "sheet,85,250000,W")
    assert len(gyropt.load_tests(path, bundled=False, alloys=[tungsten])) == 2
    assert len(load_user_tests(path)) == 1


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"modulus": "Measured E"}, {MODULUS: [3400, 4500]}),
        ({"youngs_modulus_mpa": "11"}, {MODULUS: [6000, 6000]}),
        ({"E": "measured e (mpa)", "layer": ""}, {LAYER: [None, None]}),
    ],
)
def test_override_selects_the_column(columns, expected):
    assert_columns(
        load_user_tests(with_columns(INPUTS / "measured_e_ignored.csv", columns)), expected, ""
    )


def test_override_accepts_any_header_and_unit(write_table):
    path = write_table("Art;Hohlraum;E-Modul [GPa];Spur", "sheet;70;3,4;90")
    columns = {"architecture": "Art", "porosity": "Hohlraum", "modulus": "E-Modul"}
    tests = load_user_tests(with_columns(path, columns | {"hatch (µm)": "Spur"}))
    assert_columns(tests, {DENSITY: [30], MODULUS: [3400], HATCH: [0.09]}, "")
    for overrides, cause in [
        ({"modulus": "Modul"}, "Choose from: Art"),
        ({"hue": "Art"}, "no column"),
    ]:
        with pytest.raises(InputError, match=cause):
            with_columns(path, overrides)


@pytest.mark.parametrize(
    "command", ["data", "predict", "design", "plan", "evaluate", "reproduce", "curve", "app"]
)
def test_every_table_command_accepts_the_column_option(gyropt, command):
    table = INPUTS / "measured_e_ignored.csv"
    arguments = ["x.csv", "--plan", table] if command == "curve" else ["--data", table]
    arguments += {"design": ["--modulus", "6GPa"]}.get(command, [])
    arguments += ["--architecture", "sheet"] if command in ("design", "plan") else []
    assert "No table has a column 'Nope'" in gyropt(command, *arguments, "--column", "E=Nope").err


def test_data_reports_column_mapping_and_outliers(gyropt):
    document = gyropt("data", INPUTS / "modulus_typo.csv", "--json").json
    [outlier] = document["suspects"]
    assert (outlier["row"], outlier["column"]) == (3, MODULUS)
    assert "34,000 MPa" in outlier["reason"]
    read_as = {column["header"]: column["read_as"] for column in document["columns"]}
    assert read_as["E"] == "test modulus in MPa"
    assert "34,000 MPa" in gyropt("data", INPUTS / "modulus_typo.csv").out
