"""Exports of whole devices, against curves whose stiffness and yield point are known exactly."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import gyropt
from gyropt import InputError

DESIGN = Path(__file__).parents[2] / "examples" / "framed_cube"
OFFSET_MM = 0.002 * 6
OFFSET_DEG = math.degrees(OFFSET_MM / math.hypot(3, 3))  # at a corner of the 6 mm cube


def write_export(path, header, stiffness, yield_load, offset, factors=(1, 1), end=1.25, noise=0):
    loads = np.linspace(0, end * yield_load, 500)
    travel = loads / stiffness + offset * (loads / yield_load) ** 16
    loads += np.random.default_rng(0).normal(0, noise * yield_load, len(loads))
    values = np.c_[travel, loads] * factors
    np.savetxt(path, values, "%.7g", ";", header=header, comments="", encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("header", "factors"),
    [
        ("Angle (deg);Torque (Nm)", (1, 1)),
        ("Drehwinkel [°];Drehmoment [N·mm]", (-1, -1000)),
        ("Rotation;Torque\nrad;in-lbf", (math.pi / 180, 8.850746)),
        ("Twist (mrad);Moment (kgf.cm)", (1000 * math.pi / 180, 10.19716)),
    ],
)
def test_torsion_is_read_in_any_unit_at_the_simulated_offset(tmp_path, header, factors):
    path = write_export(tmp_path / "T.csv", header, 4, 20, OFFSET_DEG, factors)
    [test] = gyropt.analyze_devices(path, DESIGN, load="torsion").to_dict()["specimens"]
    assert test["offset_deg"] == pytest.approx(OFFSET_DEG)
    assert test["torsional_test_stiffness_nm_deg"] == pytest.approx(4, rel=0.01)
    assert test["yield_torque_nm"] == pytest.approx(20, rel=0.02)
    assert test["doubts"] == []


@pytest.mark.parametrize("stiffness_kn_mm", [250, 50, 10])
def test_yield_load_does_not_depend_on_the_fixture(tmp_path, stiffness_kn_mm):
    path = write_export(tmp_path / "C.csv", "x (mm);F (kN)", stiffness_kn_mm, 15, OFFSET_MM)
    [test] = gyropt.analyze_devices(path, DESIGN, load="compression").specimens
    assert test.stiffness == pytest.approx(stiffness_kn_mm, rel=0.01)
    assert test.yield_load == pytest.approx(15, rel=0.04)


def test_test_that_stops_before_yield_has_only_a_stiffness(tmp_path):
    path = write_export(tmp_path / "S.csv", "x (mm);F (kN)", 20, 8, OFFSET_MM, end=0.6)
    [test] = gyropt.analyze_devices(path, DESIGN, load="shear").specimens
    assert (test.stiffness, test.yield_load) == (pytest.approx(20, rel=0.01), None)
    assert "no yield load" in test.notes[-1]


def test_offset_within_the_noise_gets_a_warning(tmp_path):
    path = write_export(tmp_path / "C.csv", "x (mm);F (kN)", 2, 15, OFFSET_MM, end=1.5, noise=0.004)
    [test] = gyropt.analyze_devices(path, DESIGN, load="compression").specimens
    assert any("too uncertain" in warning for warning in test.doubts)


@pytest.mark.parametrize(
    ("header", "factors", "load", "message"),
    [
        ("x (mm);F (kN)", (1, 1000), "compression", "times that simulated"),
        ("x (mm);F (kN)", (1, 1), "torsion", "known to be the torque"),
        ("Strain (%);Stress (MPa)", (1, 1), "shear", "needs a force and a displacement"),
        ("x (mm);F (kN)", (1, 1), None, "rated in compression, shear, torsion"),
        ("x (mm);F (kN)", (1, 1), "gait.toml", "one of compression"),
    ],
)
def test_export_that_does_not_fit_the_mode_raises(tmp_path, header, factors, load, message):
    path = write_export(tmp_path / "C.csv", header, 50, 15, OFFSET_MM, factors)
    with pytest.raises(InputError, match=message):
        gyropt.analyze_devices(path, DESIGN, load=load)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.pop("candidates"), "not the result of a design"),
        (lambda document: document.pop("part_reference"), "describes no part"),
        (lambda document: document["part_reference"]["modes"].pop("shear"), "not rated in shear"),
        (lambda document: document["part_reference"]["modes"]["shear"].clear(), "incomplete"),
        (
            lambda document: document["part_reference"]["modes"]["shear"].update(offset_mm=0),
            "incomplete",
        ),
    ],
)
def test_unusable_design_raises(tmp_path, change, message):
    document = json.loads((DESIGN / "candidates.json").read_bytes())
    change(document)
    (tmp_path / "candidates.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match=message):
        gyropt.analyze_devices(DESIGN / "C1.csv", tmp_path, load="shear")
