"""One known test, written in each machine's export format."""

import numpy as np
import pytest
from openpyxl import Workbook
from pytest import approx

from gyropt import InputError, curve

SIZES = {"area_mm2": 225, "height_mm": 15}
PLAIN = "Travel (mm),Force (kN)", "{mm},{kn}"


def assert_matches_coupon(specimen, scale=1):
    assert specimen.points == 301
    assert specimen.youngs_modulus_mpa == approx(4000 * scale, rel=1e-3)
    assert specimen.yield_strength_mpa == approx(120 * scale, rel=1e-3)
    assert specimen.plateau_stress_mpa == approx(120 * scale, rel=1e-3)
    assert specimen.peak_stress_mpa == approx(300 * scale, rel=1e-3)


def read_specimen(path, **options):
    (specimen,) = curve(path, **options).specimens
    return specimen


WITH_SIZES = {
    "bluehill 3": (
        'Dimension : Final area,"300",mm^2\nDimension : Anvil height,"15.0",mm\n'
        'Dimension : Area,"225.0",mm^2\n\nTime,Extension,Load,Cycle Count\n(sec),(mm),(N),',
        '"{s}","-{mm}","-{n}","0"',
    ),
    "bluehill universal": (
        "Results Table 1\n,Maximum Force,Anvil height,Width,Thickness\n,(kN),(mm),(mm),(mm)\n"
        '"1","67.5","15","25","9"\n\n1,Time,Displacement,Force\n,(s),(mm),(kN)',
        '"","{s}","{mm}","{kn}"',
    ),
    "bluehill, unit before value": (
        'Specimen properties : Diameter,(mm),"16.9257"\nSpecimen properties : Anvil height,(cm),'
        '"1.5"\nTime,Displacement,Force\n(s),(in),(lbf)',
        "{s},{inch},{lbf}",
    ),
    "bluehill, both signs": (
        "Extension,Load,Compressive extension,Compressive load,Compressive strain (Extension),"
        "Compressive stress\n(mm),(N),(mm),(kN),(%),(MPa)",
        "-{mm},-{n},{mm},{kn},{pct},{mpa}",
    ),
    "merlin": (
        '"Area:",225.0,"mm*mm"\n"Height:",15,"mm"\n"Time sec","Extension mm","Load N"',
        "{s},{mm},{n}",
    ),
    "zwick": (
        '"Probenbezeichnung";"A7"\n"Probenhöhe h0";15,0;"mm"\n"Querschnitt";225,0;"mm²"\n'
        '"Prüfzeit";"Standardweg";"Standardkraft"\n"s";"mm";"N"',
        "{s};{mm};{n}",
        {"decimal": ",", "encoding": "cp1252"},
    ),
    "zwick, spaced preamble": (
        "Probenbreite   25,0 mm\nProbendicke   9,0 mm\nProbenhöhe   15 mm\nWeg in mm;Kraft in N",
        "{mm};{n}",
        {"decimal": ",", "encoding": "cp1252"},
    ),
    "zwick, force in MPa": (
        "Dehnung\tStandardkraft\n%\tN/mm²",
        "{pct}\t{mpa}",
        {"encoding": "utf-16"},
    ),
    "trapezium": (
        '"Shape:","Batch Size:"\n"Plate",1\n"Name","Thickness","Width","Height",\n'
        '"Unit","mm","mm","mm",\n" 1 - 1","9.0","25.0","15.0",\n\n" 1- 1"\n'
        '"Time","Force","Stroke",\n"sec","N","mm",',
        '"{s}",{n},{mm},',
    ),
    "trapezium in Japanese": (
        '"名前:","厚さ","幅","高さ",\n"寸法単位:","mm","mm","mm",\n"1","9","25","15",\n\n'
        '"時間","試験力","ｽﾄﾛｰｸ",\n"sec","N","mm",',
        "{s},{n},{mm},",
        {"encoding": "cp932"},
    ),
    "comments": ("# area_mm2: 225\n# height = 15 mm\n# travel_um,force_kN", "{um},{kn}"),
    "a cube": ("Length,15,mm\nWidth,15,mm\nThickness,15,mm\nx [mm],F [N]", "{mm},{n}"),
    "bare strain": ("strain,stress_mpa", "{e},{mpa}"),
    "bare strain and stress": ("strain,stress", "{e},{mpa}"),
    "symbols": ("eps (unitless),sigma", "{e},{mpa}"),
    "names with units": ("# area_mm2=225\n# height_mm=15\nx_mm,force_n", "{mm},{n}"),
    "an area and a length": ("Area,225,mm2\nInitial length,15,mm\nx (mm),F (N)", "{mm},{n}"),
    "bare strain in per cent": ("Stress/MPa,Strain", "{mpa},{pct}"),
    "true values too": (
        "Strain (-),Stress (MPa),True strain,True stress (MPa)",
        "{e},{mpa},{mm},{n}",
    ),
    "spaces": ("Strain (%)   Stress (MPa)", "  {pct}   {mpa}"),
    "units twice": ("Strain (%),Stress (MPa)\n%,-", "{pct},{mpa}"),
    "origin": ("Strain\tStress\n%\tMPa\nS01\tS01", "{pct}\t{mpa}"),
    "time stamps": ("When,Strain (%),Stress (MPa)", "2026-03-01 10:00:00,{pct},{mpa}"),
}
WITHOUT_SIZES = {
    "testsuite": (
        '"File Path: C:\\Tests"\n"Test Run: Test Run 3"\n\n"Crosshead ","Load ","Time "\n'
        '"mm","kN","sec"',
        "{mm},{kn},{s}",
    ),
    "a set point": (
        "Axial Force Command,Axial Displacement,Axial Force\nN,mm,N",
        "{ramp},{mm},{n}",
    ),
    "a short set point": ("Force SP (N),Force (N),Load point travel (mm)", "{ramp},{n},{mm}"),
    "units in words": ("Load (Newtons),Extension (millimeters)", "{n},{mm}"),
    "units in the cells": ("Travel,Force", "{mm} mm,{kn}kN"),
    "a bare stress beside a force": ("x (mm),F (N),stress", "{mm},{n},{pct}"),
    "an oil pressure": ("Position (mm),Load (N),Oil (MPa)", "{mm},{n},{ramp}"),
    "an unplugged extensometer": ("Crosshead (mm),Extensometer (mm),Load (N)", "{mm},{noise},{n}"),
    "russian": ("Перемещение, мм;Нагрузка, кН", "{mm};{kn}", {"decimal": ","}),
    "a maximum in the preamble": ("Force maximum,300,MPa\nTravel (mm),Force (kN)", "{mm},{kn}"),
}


@pytest.mark.parametrize("layout", WITH_SIZES | WITHOUT_SIZES)
def test_every_layout_gives_same_quantities(write_export, layout):
    header, row, *file_options = (WITH_SIZES | WITHOUT_SIZES)[layout]
    path = write_export(header, row, **dict(*file_options))
    assert_matches_coupon(read_specimen(path, **SIZES))
    if layout in WITH_SIZES:
        assert_matches_coupon(read_specimen(path))


@pytest.mark.parametrize(
    "header",
    [
        "Crosshead (mm),Force (N),Extensometer (mm)",
        "Displacement (mm),Force (N),LVDT (mm)",
        "Machine Displacement (mm),Force (N),Displacement (mm)",
        "Traversenweg (mm),Kraft (N),Standardweg (mm)",
    ],
)
def test_extensometer_is_preferred_to_crosshead(write_export, header):
    path = write_export(header, "{crosshead},{n},{mm}")
    assert_matches_coupon(read_specimen(path, **SIZES))
    assert read_specimen(path, **SIZES).rig_corrected
    assert read_specimen(path, **SIZES, gauge_length_mm=7.5).youngs_modulus_mpa == approx(2000)
    crosshead = read_specimen(path, **SIZES, travel_column="1")
    assert crosshead.youngs_modulus_mpa == approx(2000)
    assert not crosshead.rig_corrected


def test_extensometer_strain_ignores_height_and_rig(write_export):
    by_strain = write_export("Extension (mm),Load (N),Strain 1 (%)", "{crosshead},{n},{pct}")
    by_gauge = write_export("Gauge length,15,mm\nClip gauge (mm),Load (N)", "{mm},{n}", "b.csv")
    for path in by_strain, by_gauge:
        specimen = read_specimen(path, area_mm2=225, height_mm=40, rig_stiffness_n_mm=1e5)
        assert_matches_coupon(specimen)
        assert "height given does not change" in str(specimen.notes)
        assert "rig is not subtracted" in str(specimen.notes)


def test_zwick_extensometer_is_selected_among_length_channels(write_export):
    path = write_export(
        '"Messlänge Standardweg"\t15\t"mm"\n"Probendicke"\t9\t"mm"\n"Probenbreite"\t25\t"mm"\n'
        '"Standardkraft"\t"Traversenweg absolut"\t"Standardweg"\t"Breitenänderung"\t"Dehnung"\n'
        '"N"\t"mm"\t"mm"\t"mm"\t"mm"',
        "{n}\t{crosshead}\t{mm}\t{e}\t{mm}",
    )
    assert_matches_coupon(read_specimen(path))


def test_unknown_selector_error_lists_columns(write_export):
    with pytest.raises(InputError, match=r"load_column.*Froce. is none of the columns: 1 = Travel"):
        curve(write_export(*PLAIN), **SIZES, load_column="Froce")


def test_inferred_unit_is_reported(write_export):
    specimen = read_specimen(write_export("strain,stress", "{pct},{mpa}"))
    assert specimen.load_column == "stress (taken as MPa)"
    assert specimen.travel_column == "strain (taken as %)"


def test_given_area_overrides_export(write_export):
    path = write_export("Travel (mm),Load (N),Strain (%),Stress (MPa)", "{mm},{n},{pct},{mpa}")
    specimen = read_specimen(path, area_mm2=450)
    assert_matches_coupon(specimen, scale=0.5)
    assert specimen.notes == ("The area given, 450, replaces the file's 225.",)


@pytest.mark.parametrize(
    ("header", "row", "message", "selectors"),
    [
        ("", "{mm},{kn}", "2 = column 2", {"load_column": "2:kN", "travel_column": "1:mm"}),
        ("x,F", "{mm},{kn}", "load_column, travel_column",
         {"load_column": "F:kN", "travel_column": "x:mm"}),
        ("Travel (mm),Force", "{mm},{kn}", "load_column", {"load_column": "force:kN"}),
        ("x (mm),A (N),B (N)", "{mm},{ramp},{n}", r"2 = A \(N\), 3 = B", {"load_column": "B"}),
        ("A (mm),B (mm),F (N)", "{crosshead},{mm},{n}", "travel_column",
         {"travel_column": "b (mm)"}),
        ("x (mm),Humidity (%),F (N)", "{mm},{crosshead},{n}", "travel_column",
         {"travel_column": "x"}),
    ],
)  # fmt: skip
def test_ambiguous_columns_raise_until_selected(write_export, header, row, message, selectors):
    path = write_export(header, row)
    with pytest.raises(InputError, match=message):
        curve(path, **SIZES)
    assert_matches_coupon(read_specimen(path, **SIZES, **selectors))


@pytest.mark.parametrize(
    ("preamble", "option"),
    [
        ("", "area_mm2.*height_mm"),
        ("Height,15,mm", "area_mm2"),
        ("Area,225,mm2", "height_mm"),
        ("Area,225,mm2\nArea,100,mm2\nHeight,15,mm", "area_mm2"),
        ("Length,25,mm\nWidth,9,mm\nThickness,15,mm", "area_mm2"),
        ("Width,15,mm\nThickness,15,mm\nDiameter,10,mm\nHeight,15,mm", "area_mm2"),
    ],
)
def test_missing_or_ambiguous_dimension_raises(write_export, preamble, option):
    with pytest.raises(InputError, match=option):
        curve(write_export(f"{preamble}\n{PLAIN[0]}", PLAIN[1]))


@pytest.mark.parametrize("row", ["{e},{n}", "{um},{mpa}"])
def test_unitless_stress_or_strain_out_of_range_raises(write_export, row):
    with pytest.raises(InputError, match="adding the unit"):
        curve(write_export("strain,stress", row))


def concatenate_files(path, *parts):
    path.write_bytes(b"".join(p.encode() if isinstance(p, str) else p.read_bytes() for p in parts))
    return path


@pytest.mark.parametrize(
    "interruption",
    ["", "\n", "paused,by operator", "Data Acquisition,,Time:,34.3\nTravel (mm),Force (kN)"],
)
def test_interrupted_block_is_one_specimen(write_export, tmp_path, interruption):
    first = write_export(*PLAIN, "a.csv", rows=slice(40))
    second = write_export(interruption, PLAIN[1], "b.csv", rows=slice(40, None))
    assert_matches_coupon(
        read_specimen(concatenate_files(tmp_path / "S01.csv", first, second), **SIZES)
    )


@pytest.mark.parametrize("cell", ["", "NaN", "#DIV/0!"])
@pytest.mark.parametrize("row", [0, 2])
def test_header_is_found_above_unreadable_cell(write_export, tmp_path, cell, row):
    start = write_export(*PLAIN, "a.csv", rows=slice(row))
    rest = write_export("", PLAIN[1], "b.csv", rows=slice(row, None))
    assert_matches_coupon(
        read_specimen(concatenate_files(tmp_path / "c.csv", start, f"0,{cell}\n", rest), **SIZES)
    )


def test_footer_row_is_dropped(write_export, tmp_path):
    body = write_export("Time (s),Travel (mm),Force (kN)", "{s},{mm},{kn}", "a.csv")
    assert_matches_coupon(
        read_specimen(concatenate_files(tmp_path / "S01.csv", body, "Total,1354,8700\n"), **SIZES)
    )


def test_stacked_specimens_keep_names_and_sizes(write_export, tmp_path):
    parts = [
        write_export(f"Specimen label,{name}\nArea,{area},mm2\n{PLAIN[0]}", PLAIN[1], f"{name}.csv")
        for name, area in [("A", 225), ("B", 450)]
    ]
    a, b = curve(concatenate_files(tmp_path / "plate.csv", *parts), height_mm=15).specimens
    assert (a.specimen, b.specimen) == ("A", "B")
    assert_matches_coupon(a)
    assert_matches_coupon(b, scale=0.5)


def test_numbered_specimens_take_sizes_from_results_table(write_export, tmp_path):
    results = ',Area,Anvil height\n,(mm^2),(mm)\n"1",225,15\n"2",450,15\n\n'
    parts = [
        write_export(f"{n},Time,Displacement,Force\n,(s),(mm),(kN)", ",{s},{mm},{kn}", f"{n}.csv")
        for n in (1, 2)
    ]
    a, b = curve(concatenate_files(tmp_path / "plate.csv", results, *parts)).specimens
    assert (a.specimen, b.specimen) == ("plate 1", "plate 2")
    assert_matches_coupon(a)
    assert_matches_coupon(b, scale=0.5)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("A,,,B,\nStrain (%),Stress (MPa),,Strain (%),Stress (MPa)", "{pct},{mpa},,{pct},{kn}"),
        ("A strain (%),A (MPa),B strain (%),B (MPa)", "{pct},{mpa},{pct},{kn}"),
        ("Strain (%),A (MPa),B (MPa)", "{pct},{mpa},{kn}"),
    ],
)
def test_side_by_side_specimens_are_split(write_export, header, row):
    a, b = curve(write_export(header, row)).specimens
    assert (a.specimen, b.specimen) == ("A", "B")
    assert_matches_coupon(a)
    assert_matches_coupon(b, scale=0.225)


def test_specimen_sheets_take_sizes_from_results_sheet(coupon, tmp_path):
    workbook = Workbook()
    for row in [
        ["", "Fmax", "S0", "h0"],
        ["", "N", "mm²", "mm"],
        ["A", 1, 225, 15],
        ["B", 1, 450, 15],
    ]:
        workbook.active.append(row)
    for name in "AB":
        sheet = workbook.create_sheet(name)
        header = [[name, name], ["Deformation", "Standard force"], ["mm", "N"]]
        for row in [*header, *np.c_[coupon["mm"], coupon["n"]].tolist()]:
            sheet.append(row)
    workbook.save(tmp_path / "plate.xlsx")
    a, b = curve(tmp_path / "plate.xlsx").specimens
    assert (a.specimen, b.specimen) == ("A", "B")
    assert_matches_coupon(a)
    assert_matches_coupon(b, scale=0.5)


def test_thousands_separator_requires_quotes(coupon, tmp_path):
    path = tmp_path / "S01.csv"
    samples = list(zip(coupon["mm"], coupon["n"], strict=True))
    path.write_text("x (mm),F (N)\n" + "".join(f'{x:.4f},"{f:,.1f}"\n' for x, f in samples))
    assert_matches_coupon(read_specimen(path, **SIZES))
    path.write_text(path.read_text().replace('"', ""))
    with pytest.raises(InputError, match="more numbers than the header"):
        curve(path, **SIZES)


def test_curve_id_depends_only_on_samples(write_export):
    paths = [
        write_export(*PLAIN, "a/specimen.csv"),
        write_export("Kraft (kN);Weg (mm)", "{kn};{mm}", "b/specimen.csv", decimal=","),
        write_export(PLAIN[0], "{crosshead},{kn}", "c.csv"),
    ]
    a, b, c = curve(paths, **SIZES).specimens
    assert a.curve_id == b.curve_id != c.curve_id
    assert (a.specimen, b.specimen) == ("a/specimen", "b/specimen")


@pytest.mark.parametrize(
    "content", [b"", b"\n\n", b"Force (N)\n1\n2\n", b"a,b\n1,2\n", bytes(range(256))]
)
def test_file_without_curve_raises(tmp_path, content):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.csv"):
        curve(tmp_path / "x.csv", **SIZES)


def test_blank_lines_and_unreadable_cells_drop_no_other_rows(write_export):
    path = write_export(PLAIN[0], PLAIN[1] + "\r\n")
    assert_matches_coupon(read_specimen(path, **SIZES))
    lines = path.read_text().splitlines()
    for row, cell in [(201, "nan"), (203, ""), (301, "9.9e37")]:
        lines[row] = f"{lines[row].split(',')[0]},{cell}"
    path.write_text("\n".join(lines))
    specimen = read_specimen(path, **SIZES)
    assert (specimen.points, specimen.peak_stress_mpa) == (298, approx(300))
    assert "3 in all" in specimen.notes[0]


@pytest.mark.parametrize(
    ("header", "given", "method", "modulus_mpa"),
    [
        ("Crosshead (mm),Force (N),DIC (mm)", None, "dic", 4000),
        ("Crosshead (mm),Force (N),DIC (mm)", "crosshead", "crosshead", 2000),
        ("Crosshead (mm),Force (N),Channel 2 (mm)", None, "crosshead", 2000),
        ("Time (s),Force (N),Ch 1 LVDT (mm)", None, "crosshead", 4000),
        ("Time (s),Force (N),Travel (mm)", "corrected", "corrected", 4000),
    ],
)
def test_strain_method_follows_header_or_argument(write_export, header, given, method, modulus_mpa):
    specimen = read_specimen(
        write_export(header, "{crosshead},{n},{mm}"), **SIZES, strain_method=given
    )
    assert (specimen.strain_method, specimen.youngs_modulus_mpa) == (method, approx(modulus_mpa))


def test_volume_uses_height_not_gauge_length(write_export):
    path = write_export("Clip gauge (mm),Force (N)", "{mm},{n}")
    assert read_specimen(path, area_mm2=225, gauge_length_mm=15, height_mm=20).volume_mm3 == 4500
    assert read_specimen(path, area_mm2=225, gauge_length_mm=15).volume_mm3 is None


def test_replicates_are_grouped_by_plan_settings(write_export, tmp_path):
    plan = tmp_path / "plan.csv"
    plan.write_text("specimen,architecture,density\nA,sheet,30\nB,sheet,40\nC,sheet,30\n")
    paths = [write_export(*PLAIN, f"{name}.csv") for name in "ABC"]
    groups = curve(paths, **SIZES, plan=plan).group_replicates()
    assert {title: [s.specimen for s in group.specimens] for title, group in groups.items()} == {
        "sheet, 30 %; crosshead": ["A", "C"],
        "sheet, 40 %; crosshead": ["B"],
    }


def test_two_strains_from_one_travel_are_ambiguous(coupon, write_export):
    coupon["half"] = coupon["pct"] / 2
    path = write_export(
        "Travel (mm),Strain (%),Strain B (%),Stress (MPa)", "{mm},{pct},{half},{mpa}"
    )
    with pytest.raises(InputError, match="Several columns could be the travel"):
        curve(path)


def test_unitless_sizes_raise_if_travel_is_in_inches(write_export):
    with pytest.raises(InputError, match="with no unit"):
        curve(write_export("Area,0.35\nHeight,0.6\nTravel (in),Force (lbf)", "{inch},{lbf}"))


@pytest.mark.parametrize(
    "notes",
    [
        [",,Area,225,mm2", ",,Height,15,mm"],
        ["", ",,Area (mm²),225", ",,Height (mm),15"],
        [",,Area (mm2),Height (mm)", ",,225,15"],
    ],
)
def test_sizes_are_read_from_cells_beside_curve(write_export, notes):
    path = write_export(*PLAIN)
    lines = path.read_text().splitlines()
    lines[: len(notes)] = map(str.__add__, lines, notes, strict=False)
    path.write_text("\n".join(lines), "utf-8")
    assert_matches_coupon(read_specimen(path))
