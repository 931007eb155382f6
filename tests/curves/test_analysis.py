"""Synthetic exports that are easy to misread, each modelled on a real format, and variations."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from gyropt import InputError, curve

EXPORTS = Path(__file__).parent / "exports"
SIZES = {"area_mm2": 100, "height_mm": 10}
MODULUS, YIELD = "youngs_modulus_mpa", "yield_strength_mpa"
PEAK, PLATEAU = "first_maximum_mpa", "plateau_stress_mpa"
STRAIN = np.linspace(0, 0.3, 901)
STRESS = np.interp(STRAIN, [0.005, 0.03, 0.3], [0, 100, 110])  # 4,000 MPa


def get_moduli(specimens):
    return approx([specimen.youngs_modulus_mpa for specimen in specimens], rel=0.01)


def read_specimen(name, **options):
    (specimen,) = curve(EXPORTS / name, **options).specimens
    return specimen


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("percent_format.xlsx", {}, {MODULUS: 760}),
        ("idle_extensometer.csv", {}, {MODULUS: 4000}),
        ("newtons_labelled_kn.csv", {"load_column": "Load:N"}, {MODULUS: 4000}),
        ("two_stress_columns.csv", {"load_column": "Stress"}, {MODULUS: 3000, "area_mm2": 100}),
        ("two_stress_columns.csv", {"area_mm2": 100}, {MODULUS: 3000}),
        ("numeric_channel_names.dat", SIZES, {MODULUS: 3000, YIELD: 60.4, "peak_stress_mpa": 63.8}),
        ("numeric_channel_names.dat", SIZES | {"travel_column": "4"}, {"peak_stress_mpa": 63.8}),
        ("travel_zeroed.csv", SIZES, {MODULUS: 3000, YIELD: 61.4}),
        ("start_kink.csv", SIZES, {MODULUS: 10, YIELD: None}),
        ("fit_on_seating.csv", SIZES, {MODULUS: 3.5, YIELD: None}),
        ("soft_knee.csv", SIZES, {MODULUS: 0.5, PLATEAU: 0.0877}),
        ("flat_top.csv", SIZES, {MODULUS: 2500, PEAK: 150, PLATEAU: 147.2}),
        ("densifies_to_39.csv", SIZES, {PLATEAU: 100, "plateau_end_strain_pct": 35}),
        ("densifies_to_50.csv", SIZES, {PLATEAU: 100, "plateau_end_strain_pct": 35}),
        ("unloading_loop.csv", SIZES, {"proof_strength_mpa": 96.3, YIELD: 89.6}),
        ("no_toe.csv", {}, {}),
        ("brittle.csv", SIZES, {MODULUS: 3000, YIELD: None}),
        ("sizes_without_units.dat", {}, {MODULUS: 3000, "area_mm2": 100}),
    ],
)
def test_export_gives_expected_quantities_without_warning(name, options, expected):
    specimen = read_specimen(name, **options)
    for key, value in expected.items():
        assert getattr(specimen, key) == (value and approx(value, rel=0.002))
    assert specimen.doubts == ()


@pytest.mark.parametrize(
    ("name", "options", "expected", "warning"),
    [
        (
            "slip.csv",
            {},
            {MODULUS: approx(6277, rel=0.01), YIELD: approx(114, rel=0.01)},
            "slipped",
        ),
        ("three_pops.csv", {}, {MODULUS: approx(6277, rel=0.01)}, "popped at 30.2, 55.2, 85.2 MPa"),
        ("long_toe.csv", {}, {MODULUS: approx(7838, rel=0.07)}, "window is short"),
        ("twenty_rows.csv", {}, {MODULUS: None}, "too few points"),
        ("coarse_load_steps.csv", SIZES, {PEAK: 20}, "coarse steps"),
    ],
)
def test_artifact_keeps_quantities_and_gives_warning(name, options, expected, warning):
    specimen = read_specimen(name, **options)
    assert {key: getattr(specimen, key) for key in expected} == expected
    assert warning in " ".join(specimen.doubts)


def test_label_column_splits_specimens():
    specimens = curve(EXPORTS / "three_specimens.csv").specimens
    assert [s.specimen for s in specimens] == [f"three_specimens {n}" for n in (1, 2, 3)]
    assert [s.youngs_modulus_mpa for s in specimens] == approx([3000, 5000, 8000])
    assert [s.yield_strength_mpa for s in specimens] == approx([45, 80, 130], rel=0.002)
    assert len({s.curve_id for s in specimens}) == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("newtons_labelled_kn.csv", r"unit, in Load \(kN\), is wrong"),
        ("two_stress_columns.csv", r"Normal stress \(MPa\) is the force over 50 mm².*100 mm²"),
    ],
)
def test_error_names_cause_and_argument(name, cause):
    with pytest.raises(InputError, match=cause) as error:
        read_specimen(name)
    assert error.value.field == "load_column"


def test_assumptions_are_reported():
    unmounted = read_specimen("idle_extensometer.csv")
    assert (unmounted.strain_method, unmounted.travel_column) == ("crosshead", "Crosshead (mm)")
    assert "not mounted" in unmounted.notes[0]
    assert "no unit" in read_specimen("sizes_without_units.dat").notes[0]
    assert "zeroed" in read_specimen("travel_zeroed.csv", **SIZES).notes[0]
    assert read_specimen("numeric_channel_names.dat", **SIZES).columns == {
        "1 = Laufzeit (s)": "not used",
        "2 = Kraft Sollwert (kN)": "not used",
        "3 = Kraft (kN)": "load",
        "4 = Weg (mm)": "travel",
        "5 = 4711 (mm)": "not used",
        "6 = 4712 (mm)": "not used",
    }


@pytest.mark.parametrize(
    ("name", "options", "stored_id"),
    [
        ("idle_extensometer.csv", {}, "c28ef36687238173"),
        ("slip.csv", {}, "c69ac3c5280fdde4"),
        ("travel_zeroed.csv", SIZES, "c4d17b607fd1c721"),
        ("two_stress_columns.csv", SIZES, "c77f1e21f05cfbec"),
    ],
)
def test_curve_id_matches_version_0_1(name, options, stored_id):
    assert read_specimen(name, **options).curve_id == stored_id


def test_label_with_any_header_splits_interleaved_specimens(read_columns):
    columns = ["a", "b"] * len(STRAIN), STRAIN.repeat(2), np.c_[STRESS, 1.5 * STRESS].ravel()
    assert get_moduli(read_columns("Probeta,Strain,Stress (MPa)", *columns)) == [4000, 6000]


@pytest.mark.parametrize("start_mm", [21.5, 28])
def test_restart_at_new_origin_splits_specimens(read_columns, start_mm):
    travel, stress = np.r_[20 + 10 * STRAIN, start_mm + 10 * STRAIN], np.r_[STRESS, 1.5 * STRESS]
    assert get_moduli(read_columns("Position (mm),Stress (MPa)", travel, stress, height_mm=10)) == [
        4000,
        6000,
    ]


def test_proportional_stresses_are_ambiguous(read_columns):
    with pytest.raises(InputError, match="Several columns could be"):
        read_columns("Strain,Stress (MPa),Net stress (MPa)", STRAIN, STRESS, 3.3 * STRESS)


def test_average_column_is_not_a_specimen(read_columns):
    header = "Strain,S1 (MPa),S2 (MPa),Average (MPa)"
    assert get_moduli(read_columns(header, STRAIN, STRESS, 2 * STRESS, 1.5 * STRESS)) == [
        4000,
        8000,
    ]


def test_gauge_proportional_to_load_is_unmounted(read_columns):
    header = "Crosshead (mm),Extensometer (%),Stress (MPa)"
    assert get_moduli(read_columns(header, 10 * STRAIN, STRESS / 1500, STRESS, height_mm=10)) == [
        4000
    ]


@pytest.mark.parametrize(
    "sizes",
    [
        "Probenbreite b0 10 mm\nProbendicke a0 10 mm",
        "Size,10 x 10 x 15 mm",
        "Outer diameter: 11.28 mm",
    ],
)
def test_sizes_are_parsed_from_plain_text_lines(read_columns, sizes):
    header = f"{sizes}\nDehnung (%),Standardkraft (N)"
    assert get_moduli(read_columns(header, 100 * STRAIN, 100 * STRESS)) == [4000]


@pytest.mark.parametrize(
    ("header", "columns", "warning"),
    [
        ("Strain (%),Stress (MPa)", (STRAIN, STRESS / 5), "may hold fractions"),
        ("Strain,Stress (MPa)", (20 * STRAIN[:140], STRESS[:140]), "may be per cent"),
        ("Strain,Stress (MPa)", (STRAIN, STRESS + 15), "not tared"),
        ("Area,100,mm2\nStrain,Force (N),Stress (MPa)", (STRAIN, 50 * STRESS, STRESS), "over 50"),
    ],
)
def test_likely_misreading_gives_warning(read_columns, header, columns, warning):
    (specimen,) = read_columns(header, *columns)
    assert warning in " ".join(specimen.doubts)


def test_gradual_shallow_drop_is_peak_not_pop_in(read_columns):
    stress = np.interp(STRAIN, [0, 0.005, 0.012, 0.022, 0.03, 0.3], [0, 96, 100, 96, 101, 200])
    (specimen,) = read_columns("Strain,Stress (MPa)", STRAIN, stress)
    assert specimen.first_maximum_mpa == approx(100)


def test_quickly_recovered_pop_in_gives_warning(read_columns):
    past = STRAIN - 0.02
    stress = STRESS - 7 * np.exp(-past.clip(0) / 0.001) * (past > 0)
    (specimen,) = read_columns("Strain,Stress (MPa)", STRAIN, stress)
    assert "falls suddenly" in " ".join(specimen.doubts)
