import math
from pathlib import Path

import numpy as np
import pytest
import trimesh

from gyropt import InputError, Shape
from gyropt.simulation.conditions import build_load_cases

BAR = Shape((4, 4, 16))
TEXT = """
[[support]]
box = [[0, 0, -0.01], [4, 4, 0.01]]
fixed = "xyz"

[[load]]
name = "tip"
box = [[0, 0, 16], [4, 4, 16]]
force_n = [100, 0, 0]
"""
TIP_BOX = "box = [[0, 0, 16], [4, 4, 16]]"


@pytest.fixture
def read_case(tmp_path):
    def read(text, encoding="utf-8", shape=BAR):
        path = tmp_path / "case.toml"
        path.write_bytes(text.encode(encoding))
        return build_load_cases(shape, [path])[0]

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8-sig"),
        (TEXT.replace("\n", "\r\n"), "utf-8"),
        (TEXT.replace("force_n", "Force_N").replace("xyz", "X, Y, Z"), "utf-8"),
        (TEXT.replace("[[load]]", "[load]"), "utf-8"),
        (TEXT.replace(TIP_BOX, "box = [[4, 4, 16], [0, 0, 16]]"), "utf-8"),
    ],
)
def test_equivalent_spellings_give_the_same_case(read_case, text, encoding):
    case = read_case(text, encoding)
    [support], [load] = case.supports, case.loads
    assert (support.axes, support.patch.area_mm2) == ((0, 1, 2), pytest.approx(16.16, 1e-3))
    assert load.patch.center_mm == pytest.approx([2, 2, 16], abs=1e-3)
    assert load.resultant == pytest.approx([100, 0, 0, 0, 0, 0])


def test_sphere_mesh_and_outside_regions_select_their_surface(read_case, tmp_path):
    trimesh.creation.box(bounds=[[-1, -1, 14], [5, 5, 20]]).export(tmp_path / "cap.stl")
    regions = {
        "sphere = [[2, 2, 17], 2]": 3 * math.pi,
        "sphere = [2, 2, 17, 2]": 3 * math.pi,
        'file = "cap.stl"': 16 + 32,
        'file = "cap.stl"\noutside = true': 16 + 16 * 14,
    }
    for region, area_mm2 in regions.items():
        [load] = read_case(TEXT.replace(TIP_BOX, region)).loads
        assert load.patch.area_mm2 == pytest.approx(area_mm2, rel=0.01)


def test_pressure_pushes_inwards(read_case):
    [load] = read_case(TEXT.replace("force_n = [100, 0, 0]", "pressure_mpa = 2")).loads
    assert load.resultant == pytest.approx([0, 0, -32, 0, 0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "force_n",
            "forse_n",
            r"load 1 \(tip\): 'forse_n' is not a known key. Did you mean force_n",
        ),
        ("[[support]]", "[[supports]]", "'supports' is not a known key. Did you mean support"),
        (
            "16]",
            "17]",
            r"load 1 \(tip\): Its box selects nothing.*between \[0, 0, 0\] and \[4, 4, 16",
        ),
        (TIP_BOX, "box = [[1, 1, 4], [3, 3, 8]]", "selects nothing"),
        ('"xyz"', '"z"', r"free to move under load 1 \(tip\).*support 1"),
        ('"xyz"', '"w"', "support 1: fixed must be axes"),
        ('"xyz"', "true", "support 1: fixed must be axes"),
        ('fixed = "xyz"', "", "support 1: Give either fixed or foundation_mpa_mm"),
        ('fixed = "xyz"', "foundation_mpa_mm = -5", "must be positive, got -5"),
        ("[100, 0, 0]", "100", r"force_n must be \[x, y, z\]"),
        ("[100, 0, 0]", '["1 kN", 0, 0]', "no quotes or units"),
        ("[100, 0, 0]", "[nan, 0, 0]", "must be within"),
        ("[100, 0, 0]", "[0, 0, 0]", "that is not zero"),
        ("[100, 0, 0]", '[1, 0, 0]\nrigid = "yes"', "rigid must be true or false"),
        ("[100, 0, 0]", "[100, 0, 0", "not valid TOML"),
        (TIP_BOX, "", "Give one of box, sphere, file, got 0"),
        (TIP_BOX, 'file = "missing.stl"', r"load 1 \(tip\): There is no file"),
        (TEXT[: TEXT.index("[[load]]")], "", r"no \[\[support\]\], so the part is free to move"),
    ],
)
def test_invalid_entry_is_named(read_case, old, new, message):
    with pytest.raises(InputError, match=message) as caught:
        read_case(TEXT.replace(old, new))
    assert caught.value.field == "load"
    assert "case.toml" in caught.value.problem


def test_other_encodings_are_named(read_case):
    with pytest.raises(InputError, match="not UTF-8"):
        read_case(TEXT, "utf-16")


@pytest.mark.parametrize(
    ("loads", "options", "message"),
    [
        (["bending"], {}, "load must be compression, shear, torsion or a .toml file"),
        (["torsion"], {"load_angle_deg": 30}, "Only shear has an angle"),
        (["case.toml"], {"platens": "embedded"}, "uses no platens"),
    ],
)
def test_unused_option_raises(loads, options, message):
    with pytest.raises(InputError, match=message):
        build_load_cases(BAR, loads, **options)


def test_example_of_a_stem_holds_its_lower_third():
    path = Path(__file__).parents[2] / "examples/stem_bending.toml"
    [case] = build_load_cases(Shape(cylinder_mm=(10, 120)), [path])
    assert case.supports[0].patch.area_mm2 == pytest.approx(math.pi * (25 + 400), rel=0.01)
    assert np.linalg.norm(case.loads[0].force_n) == pytest.approx(2300, rel=0.001)
