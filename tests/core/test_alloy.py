import pytest

from gyropt import InputError
from gyropt.core.alloy import ALLOYS, STEEL_316L, TI64, Solid, match_alloy, resolve_alloy
from gyropt.core.columns import MODULUS, YIELD, validate_value

NAMES = {
    "Ti-6Al-4V": "Ti64; TI-64; TC4; Ti-6Al-4V ELI; Ti6Al4VELI; Ti–6Al–4V; ti 6al 4v; Ti-6AI-4V; "
    "TiAl6V4; TA6V; Ti-6-4; Ti 6/4; grade 5; Grade 23 ELI; Gr.5; Ti Gr23; TiGr5; 3.7165; ВТ6; "
    "Titanium grade 5; Ti6Al4V (Grade 23); EOS Ti64 ELI, lot 7; Ti64 + HIP; Ti64_batch B; "
    "Ti64 50% recycled; UNS R56401; ASTM F136; Ti₆Al₄V; TC4钛合金; Ti64-2; AP&C Ti-6Al-4V 15-45um",
    "CP-Ti": "cpTi; CP Ti grade 2; c.p. titanium; TiCP; pure titanium; grade 2; Ti Gr 1; 3.7035; "
    "commercially pure Ti",
    "316L": "SS316L; 316L stainless steel; AISI 316 L; SUS316L; 1.4404; 1,4404; 316LVM; "
    "X2CrNiMo17-12-2; stainless steel 316L",
    "CoCrMo": "CoCr; Co-Cr-Mo; Co28Cr6Mo; Co-28Cr-6Mo; cobalt-chrome; ASTM F75; CoCr MP1",
    "AlSi10Mg": "Al-Si10-Mg; ALSI10MG; Al-10Si-0.3Mg; AlSi10Mg T6; AlSi10Mg0.3",
}
OTHER_ALLOY_NAMES = (
    "Ti-6Al-4V-5Cu; Ti6Al4V5Cu; TI6AL4V-3CU; Ti6Al4VCu; Ti64-0.1B; Ti64 + 2 wt% HA; Ti64/TiB2; "
    "TiC/Ti-6Al-4V; Ti-6Al-4V-10Mo; Ti64+B; Ti-6Al-7Nb; Ti6242; Ti-5553; TC11; TC41; Ti; "
    "titanium; grade 9; grade 25; Ti grade 12; Inconel 625 grade 1; Ti64 grade 2; 316LN; 304L; "
    "316L-Cu; 316L/Ti64; CoCrW; Co-Cr-W; CoCrFeMnNi; Co-Cr-Ni; AlSi7Mg; AlSi12; AlSi10MgSc; "
    "AlSi10Mg + SiC; NiTi; steel; "
)
ALLOY_TOML = """name = "Ti-6Al-7Nb"
modulus_mpa = "105 GPa"
yield_strength_mpa = 900
poisson = 0.34
density_g_cm3 = 4.52
"""


@pytest.mark.parametrize("name", ALLOYS)
def test_common_spellings_match_builtin_alloy(name):
    spellings = [name, *NAMES[name].split("; ")]
    assert [text for text in spellings if match_alloy(text) is not ALLOYS[name]] == []


def test_other_alloys_match_no_builtin_alloy():
    assert [text for text in OTHER_ALLOY_NAMES.split("; ") if match_alloy(text)] == []
    with pytest.raises(InputError, match=r"316L.*\.toml"):
        resolve_alloy("Ti-6Al-4V-5Cu")


def test_ti64_constants_match_release():
    assert TI64.solid == Solid(114_000, 970, 0.342, 4.43)


def test_column_limits_depend_on_alloy():
    assert validate_value(MODULUS, 150_000, STEEL_316L) == 150_000
    with pytest.raises(InputError, match=r"Ti-6Al-4V.*114,000"):
        validate_value(MODULUS, 150_000, TI64)
    with pytest.raises(InputError, match="AlSi10Mg"):
        validate_value(YIELD, 600, resolve_alloy("AlSi10Mg"))


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig"])
def test_toml_file_defines_alloy(tmp_path, encoding):
    (tmp_path / "custom.toml").write_text(ALLOY_TOML, encoding, newline="\r\n")
    alloy = resolve_alloy(str(tmp_path / "custom.toml"))
    assert alloy.solid == Solid(105_000, 900, 0.34, 4.52)
    assert (alloy.name, alloy.most_strength_mpa, alloy.melting) == ("Ti-6Al-7Nb", 1800, None)
    assert match_alloy("ti6al7nb", [alloy]) is alloy
    assert match_alloy(str(tmp_path / "custom.toml")) is None  # a cell never opens a file


def test_user_alloy_overrides_builtin_alloy(tmp_path):
    (tmp_path / "custom.toml").write_text(ALLOY_TOML.replace("Ti-6Al-7Nb", "Ti64"))
    alloy = resolve_alloy(tmp_path / "custom.toml")
    assert alloy.name == TI64.name
    assert match_alloy("grade 23", [alloy]) is alloy


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("poisson", "poison", "poison is unknown, poisson is missing"),
        ("density_g_cm3 = 4.52", "", "density_g_cm3 is missing"),
        ('"105 GPa"', "105", "114GPa"),
        ("4.52", "4520", "Check the unit"),
        ("0.34", "0,34", "decimal points"),
        ("0.34", "nan", "Poisson"),
        ("900", "true", "must be a number"),
        ("4.52", "4.52\n[melting]\nliquidus_k = 1920", "flat_absorptivity is missing"),
    ],
)
def test_invalid_toml_error_names_cause(tmp_path, old, new, cause):
    (tmp_path / "custom.toml").write_text(ALLOY_TOML.replace(old, new))
    with pytest.raises(InputError, match=cause) as error:
        resolve_alloy(tmp_path / "custom.toml")
    assert "custom.toml" in error.value.problem
    assert error.value.field == "material"


@pytest.mark.parametrize(
    ("name", "cited_range_mpa"),
    [
        ("CP-Ti", (330, 430)),
        ("316L", (420, 560)),
        ("CoCrMo", (840, 1200)),
        ("AlSi10Mg", (240, 270)),
    ],
)
def test_yield_strength_is_midpoint_of_cited_range(name, cited_range_mpa):
    assert resolve_alloy(name).solid.yield_strength_mpa == sum(cited_range_mpa) / 2
