import pytest

from gyropt.core.columns import CELL, DENSITY, HATCH, LAYER, MODULUS, POWER, SPEED, YIELD
from gyropt.tables.sheet.headers import get_column_unit_factor, match_header, split_header


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("E [GPa]", ("E", "GPa")),
        ("scan_speed_mm_s", ("scan_speed", "mm/s")),
        ("Force in kN", ("Force", "kN")),
        ("Stress/MPa", ("Stress", "MPa")),
        ("Strain mm/mm", ("Strain", "mm/mm")),
        ("Strain (%) (video)", ("Strain (video)", "%")),
        ("Load (stone)", ("Load", "stone")),
        ("(mm)", ("", "mm")),
        ("Remarks", ("Remarks", "")),
    ],
)
def test_header_splits_into_name_and_unit(header, expected):
    assert split_header(header) == expected


@pytest.mark.parametrize(
    ("text", "column", "unit_factor"),
    [
        ("Laser Power (W)", POWER, 1),
        ("Laser power (P)", POWER, 1),
        ("LaserPowerW", POWER, 1),
        ("Power setpoint, kW", POWER, 1000),
        ("Scan Speed Mm S", SPEED, 1),
        ("scanSpeedMmS", SPEED, 1),
        ("speed_m_per_s", SPEED, 1000),
        ("v (mm s⁻¹)", SPEED, 1),
        ("hatch µm", HATCH, 0.001),
        ("Layer height\n(microns)", LAYER, 0.001),
        ("Density%", DENSITY, 1),
        ("Volume fraction (-)", DENSITY, 1),
        ("Unit cell (mm)", CELL, 1),
        ("Young’s Modulus (E), GPa", MODULUS, 1000),
        ("E (N/mm²)", MODULUS, 1),
        ("Yield strength (0.2% offset)", YIELD, 1),
        ("0.2 % proof stress [MPa]", YIELD, 1),
        ("σy (MPa)", YIELD, 1),
    ],
)
def test_common_headers_match_their_column_and_unit(text, column, unit_factor):
    header = match_header(text)
    assert (header.column, get_column_unit_factor(column, header.unit)) == (column, unit_factor)


@pytest.mark.parametrize(
    "text",
    [
        "E (J/mm³)",
        "Energy density",
        "Stiffness (N/mm)",
        "Test speed (mm/min)",
        "Contour power (W)",
        "Wall thickness (mm)",
        "Compressive strength (MPa)",
        "proof_strength_mpa",
        "ideal_modulus_mpa",
        "youngs_modulus_mpa_low",
    ],
)
def test_headers_of_other_quantities_do_not_match(text):
    assert match_header(text) is None
