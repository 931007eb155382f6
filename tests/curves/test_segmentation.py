"""Splitting of exports into specimens, and exclusion of summaries. All data are synthetic."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx

from gyropt import InputError, curve

EXPORTS = Path(__file__).parent / "exports"
SIZES = {"area_mm2": 100, "height_mm": 10}
STRAIN = np.linspace(0, 0.12, 121)
STRESS = np.interp(STRAIN, [0, 0.025, 0.12], [0, 100, 110])  # 4,000 MPa


def format_rows(*columns):
    return [",".join(f"{cell:.6g}" for cell in row) for row in zip(*columns, strict=True)]


def get_moduli(specimens):
    return approx([specimen.youngs_modulus_mpa for specimen in specimens], rel=0.01)


def test_summary_row_between_specimens_is_not_a_sample():
    specimens = curve(
        EXPORTS / "numbers_between_specimens.csv", area_mm2=121, height_mm=15
    ).specimens
    assert [s.trace.strain[-1] for s in specimens] == approx([0.12] * 3)
    assert [(s.points, s.plateau_stress_mpa) for s in specimens] == [(240, None)] * 3
    assert "left out: 244." in specimens[0].notes[0]


@given(
    summary=st.tuples(st.floats(0.2, 0.9) | st.floats(1.5, 500), st.floats(0, 1e5)),
    extra_cells=st.sampled_from(["", ",7.5", ",7.5,3"]),
    position=st.sampled_from(["above header", "below header", "below samples"]),
    repeats_header=st.booleans(),
    blank_line_count=st.integers(0, 1),
)
def test_summary_rows_change_no_result(
    read_lines, summary, extra_cells, position, repeats_header, blank_line_count
):
    summary_lines = [""] * blank_line_count + [f"{summary[0]:.2f},{summary[1]:.1f}{extra_cells}"]
    lines = []
    for scale in 1, 1.2, 1.5:
        header = ["Travel (mm),Force (N)"] * (repeats_header or not lines)
        sections = [header, format_rows(10 * STRAIN, 100 * scale * STRESS)]
        sections.insert(
            ["above header", "below header", "below samples"].index(position), summary_lines
        )
        lines += [line for section in sections for line in section]
    specimens = read_lines(lines, **SIZES)
    assert get_moduli(specimens) == [4000, 4800, 6000]
    assert [s.points for s in specimens] == [121] * 3


def test_summary_row_does_not_set_unit_of_strain(read_lines):
    assert get_moduli(read_lines(["strain,stress", *format_rows(STRAIN, STRESS), "15,225"])) == [
        4000
    ]


def test_change_of_sampling_rate_drops_no_row(read_lines):
    strain = np.r_[np.linspace(0, 0.04, 200), np.linspace(0.07, 0.4, 12)]
    lines = ["strain,stress", *format_rows(strain, np.interp(strain, STRAIN, STRESS))]
    assert read_lines(lines)[0].points == 212


def test_header_is_found_above_channel_notes():
    (specimen,) = curve(
        EXPORTS / "channel_notes_under_header.csv", area_mm2=100, height_mm=15
    ).specimens
    assert (specimen.load_column, specimen.travel_column) == ("Force (kN)", "Travel (mm)")
    assert get_moduli([specimen]) == [3500]


@pytest.mark.parametrize("header", [["Travel,Force", "mm,N"], ["Travel (mm),Force (N)"]])
@pytest.mark.parametrize(
    "notes",
    [
        ["Range: 25 in,Range: 50 kN"],
        ["Tare = 0.1 mm,Tare = 0.02 kN", "Filter: off,Filter: 10 Hz"] * 6,
        ["LVDT,load cell", "inductive,full bridge", "off,Bessel", "left,top", "A,B"],
        ["Sensor: LVDT,Sensor: cell", "25,50", "none,none"],
        ["Sensor: LVDT,", ",Bridge: full", "Operator: AB", "x,", "none,none", "a: b,"],
    ],
)
def test_channel_notes_do_not_replace_header(read_lines, header, notes):
    (specimen,) = read_lines([*header, *notes, *format_rows(10 * STRAIN, 100 * STRESS)], **SIZES)
    assert (specimen.load_column, specimen.points) == ("Force (N)", 121)
    assert get_moduli([specimen]) == [4000]


def test_results_table_does_not_replace_header_without_units(read_lines):
    lines = ["Force (N),Travel (mm)", "11000,1.2", "strain,stress", *format_rows(STRAIN, STRESS)]
    assert get_moduli(read_lines(lines)) == [4000]


def test_header_over_first_block_applies_to_all():
    path = EXPORTS / "header_over_first_block_only.csv"
    specimens = curve(path, area_mm2=100, height_mm=15).specimens
    assert [s.specimen for s in specimens] == ["Piece 1", "Piece 2", "Piece 3"]
    assert get_moduli(specimens) == [2500, 2800, 3100]


@pytest.mark.parametrize("separator", [",", ",,"])
def test_header_over_first_block_with_unequal_lengths(read_lines, separator):
    first, second = format_rows(STRAIN, STRESS), format_rows(STRAIN, 2 * STRESS)[:80] + [","] * 41
    second[0] = "0,#N/A"
    rows = map(separator.join, zip(first, second, strict=True))
    assert get_moduli(read_lines(["Strain,Stress (MPa)", *rows])) == [4000, 8000]


@pytest.mark.parametrize(
    "rows",
    [
        [
            f"{10 * e:.3f},{s / 50:.3f}".replace(".", ",")
            for e, s in zip(STRAIN, STRESS, strict=True)
        ],
        format_rows(10 * STRAIN, STRESS / 10, STRAIN, STRESS),
    ],
    ids=["decimal commas", "other quantities"],
)
def test_unnamed_columns_that_are_not_specimens_are_rejected(read_lines, rows):
    with pytest.raises(InputError, match="more numbers than the header"):
        read_lines(["Travel (mm),Force (kN)", *rows], **SIZES)


def test_mean_curve_with_bands_is_one_curve():
    (specimen,) = curve(EXPORTS / "mean_curve_with_bands.csv").specimens
    assert specimen.load_column == "Stress (MPa)"
    assert "q25_Stress" in specimen.notes[0]


def format_layout(layout, names):
    stresses = [STRESS, 0.8 * STRESS, 1.2 * STRESS]
    if layout == "shared strain":
        return ["Strain," + ",".join(f"{n} (MPa)" for n in names), *format_rows(STRAIN, *stresses)]
    if layout == "pairs":
        columns = (column for stress in stresses for column in (STRAIN, stress))
        return [",,".join(names), ",".join(["Strain,Stress (MPa)"] * 3), *format_rows(*columns)]
    rows = (
        f"{n},{row}" for n, s in zip(names, stresses, strict=True) for row in format_rows(STRAIN, s)
    )
    return ["Name,Strain,Stress (MPa)", *rows]


@pytest.mark.parametrize("layout", ["shared strain", "pairs", "labels"])
@pytest.mark.parametrize(
    ("names", "expected_moduli"),
    [
        (["Mean", "Lower", "Upper"], [4000]),
        (["Mean", "Mean-SD", "Mean+SD"], [4000]),
        (["median", "p5", "p95"], [4000]),
        (["G30", "CI95 low", "CI95 high"], [4000]),
        (["Average", "S1", "S2"], [3200, 4800]),
        (["P4", "P5", "P10"], [4000, 3200, 4800]),
        (["SD1", "SD2", "SG1"], [4000, 3200, 4800]),
        (["Gyroid", "Gyroid HIP", "Diamond"], [4000, 3200, 4800]),
    ],
)
def test_statistics_are_not_specimens(read_lines, layout, names, expected_moduli):
    assert get_moduli(read_lines(format_layout(layout, names))) == expected_moduli


@pytest.mark.parametrize(
    "names", [["Mittelwert", "unten", "oben"], ["Spannung", "Spannung unten", "Spannung oben"]]
)
def test_unrecognized_bands_require_load_column(read_lines, names):
    lines = format_layout("shared strain", names)
    with pytest.raises(InputError, match=r"^load_column"):
        read_lines(lines)
    assert get_moduli(read_lines(lines, load_column="2")) == [4000]


SHORT_STRAIN = np.linspace(0, 0.1, 51)
MODULI = {"A": 3000, "B": 5000, "C": 8000}


def sample_curve(modulus):
    return list(
        zip(
            SHORT_STRAIN, modulus * (SHORT_STRAIN.clip(max=0.02) + SHORT_STRAIN / 1000), strict=True
        )
    )


def get_moduli_by_name(specimens):
    return {s.specimen: s.youngs_modulus_mpa for s in specimens}


@pytest.mark.parametrize("label", ["Specimen", "sample_id", "Geometry"])
def test_label_column_names_specimens(read_lines, label):
    rows = [f"{name},{e},{s}" for name, m in MODULI.items() for e, s in sample_curve(m)]
    assert get_moduli_by_name(read_lines([f"{label},strain,stress", *rows])) == approx(
        MODULI, rel=0.002
    )


def test_labeled_rows_may_be_interleaved(read_lines):
    rows = sorted(f"{e:.4f},{s},{name}" for name, m in MODULI.items() for e, s in sample_curve(m))
    assert get_moduli_by_name(read_lines(["strain,stress,Sample", *rows])) == approx(
        MODULI, rel=0.002
    )


def test_footer_and_invalid_first_cell_change_no_result(read_lines):
    rows = [f"{name},{e},{s}" for name, m in MODULI.items() for e, s in sample_curve(m)]
    lines = ["Specimen,strain,stress", "A,#N/A,0", *rows, "Total,0.77,15000"]
    assert get_moduli_by_name(read_lines(lines)) == approx(MODULI, rel=0.002)


def test_label_is_forward_filled(read_lines):
    rows = [
        f"{'' if e else name},{e},{s}" for name, m in MODULI.items() for e, s in sample_curve(m)
    ]
    assert get_moduli_by_name(read_lines(["Name,strain,stress", *rows])) == approx(
        MODULI, rel=0.002
    )


@pytest.mark.parametrize(
    ("separator_lines", "names"),
    [([], ["t 1", "t 2", "t 3"]), ([""], ["t 1", "t 2", "t 3"]), (["{},"], [*MODULI])],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_strain_restart_splits_specimens(read_lines, separator_lines, names, sign):
    lines = ["strain,stress"]
    for name, modulus in MODULI.items():
        lines += [line.format(name) for line in separator_lines]
        lines += [f"{sign * e},{sign * s}" for e, s in sample_curve(modulus)]
    expected = dict(zip(names, MODULI.values(), strict=True))
    assert get_moduli_by_name(read_lines(lines)) == approx(expected, rel=0.002)


def test_each_specimen_has_its_own_size(read_lines):
    rows = [
        f"{name},{area},10,{10 * e},{area * s}"
        for name, area in [("A", 100), ("B", 225)]
        for e, s in sample_curve(MODULI[name])
    ]
    header = "Specimen,Area (mm2),Height (mm),Travel (mm),Force (N)"
    assert get_moduli_by_name(read_lines([header, *rows])) == approx(
        {"A": 3000, "B": 5000}, rel=0.002
    )


SAMPLES = sample_curve(3000)
ONE_SPECIMEN = {
    "a lost sample": [*SAMPLES[:30], (0, 0), *SAMPLES[30:]],
    "a preload, then a tare": [*((e / 50, 60 * e) for e in SHORT_STRAIN), *SAMPLES],
    "the crosshead returns": [*SAMPLES, *[(0, 0)] * 20],
    "the extensometer comes off": [*SAMPLES[:30], *((0, s) for _, s in SAMPLES[30:])],
    "a cycle first": [*SAMPLES[:9], *SAMPLES[7:0:-1], *SAMPLES],
}


@pytest.mark.parametrize("case", ONE_SPECIMEN)
def test_travel_reset_within_test_does_not_split(read_lines, case):
    lines = ["strain,stress", *(f"{e},{s}" for e, s in ONE_SPECIMEN[case])]
    assert get_moduli_by_name(read_lines(lines)) == approx({"t": 3000}, rel=0.005)


@pytest.mark.parametrize("label", [lambda i: i, lambda i: i // 20], ids=["counter", "stages"])
def test_counter_or_stage_column_does_not_split(read_lines, label):
    lines = ["Sample,strain,stress", *(f"{label(i)},{e},{s}" for i, (e, s) in enumerate(SAMPLES))]
    assert get_moduli_by_name(read_lines(lines)) == approx({"t": 3000}, rel=0.002)
