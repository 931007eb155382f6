import itertools
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
import trimesh
from lxml import etree, html

import gyropt
from gyropt import InputError
from gyropt.tables import storage

SETTINGS = {
    "specimen": ["S01", "S02", "<S&3>"],
    "architecture": "network",
    "surface": ["primitive", "primitive", "diamond"],  # a primitive has the fewest triangles
    "build": "B7",
    "laser_power_w": [150, 175, 200],
    "scan_speed_mm_s": [900, 1000, 1100],
    "hatch_spacing_mm": [0.08, 0.08, 0.11],
    "layer_thickness_mm": 0.1,
    "relative_density_pct": [50, 50, 40],
    "unit_cell_size_mm": [1.2, 1.2, 1],
}


@pytest.fixture(scope="module")
def plan():
    planned = gyropt.plan("network", 3)
    return replace(planned, candidates=planned.candidates.assign(**SETTINGS))


@pytest.mark.parametrize("coupon", ["cube", "cylinder"])
def test_sheet_mesh_slices_and_map_are_consistent(plan, read_cli, tmp_path, coupon):
    progress_calls = []
    sheet = gyropt.save_plan(
        plan,
        tmp_path,
        coupon=coupon,
        cells=5,
        progress=lambda *counts: progress_calls.append(counts),
    )
    assert progress_calls[-1] == (110, 110)  # the first two coupons are sliced once
    rows, sides_mm = pd.read_csv(sheet), np.array([6, 6, 5])
    assert rows["height_mm"].tolist() == sides_mm.tolist()
    area_fraction = np.pi / 4 if coupon == "cylinder" else 1
    assert rows["area_mm2"].tolist() == pytest.approx(area_fraction * sides_mm**2, abs=1e-3)
    assert (rows["surface"][2], rows["build"][0]) == ("diamond", "B7")
    assert len(list(tmp_path.glob("*.3mf"))) == 4

    model = etree.fromstring(zipfile.ZipFile(tmp_path / "plate.3mf").read("3D/3dmodel.model"))
    objects = model.findall(".//{*}object")
    assert [element.get("name") for element in objects] == SETTINGS["specimen"]
    meshes = trimesh.load_scene(tmp_path / "plate.3mf").dump()
    meshes = {mesh.metadata["name"]: mesh for mesh in meshes}
    sliced = read_cli(tmp_path / "plate.cli")
    assert sliced.labels == {1: "S01", 2: "S02", 3: "_S_3_"}
    page = html.fromstring((tmp_path / "plate.html").read_bytes())
    map_rows = [[cell.text for cell in row] for row in page.findall(".//tr")[1:]]

    footprints = []
    for index, row in plan.candidates.iterrows():
        metadata = {m.get("name"): m.text for m in objects[index].findall(".//{*}metadata")}
        assert float(metadata["gyropt:laser_power_w"]) == row["laser_power_w"]
        mesh = meshes[row["specimen"]]
        assert mesh.is_volume and mesh.bounds[:, 2] == pytest.approx([0, sides_mm[index]])

        tracks = [t for layer in sliced.layers for t in layer.tracks if t.part == index + 1]
        assert {(t.power, t.speed) for t in tracks} == {
            (row["laser_power_w"], row["scan_speed_mm_s"])
        }
        points = np.concatenate([track.points for track in tracks])
        track_bounds_mm = np.array([points.min(axis=0), points.max(axis=0)])
        assert track_bounds_mm == pytest.approx(mesh.bounds[:, :2], abs=0.06)
        [first_hatches] = sliced.layers[0].get_points("hatches", part=index + 1)
        assert np.diff(np.unique(first_hatches[:, 1])).min() == pytest.approx(
            row["hatch_spacing_mm"]
        )

        assert map_rows[index][0] == row["specimen"]
        assert np.array(map_rows[index][1:3], float) == pytest.approx(
            track_bounds_mm.mean(axis=0), abs=0.05
        )
        footprints.append(shapely.box(*mesh.bounds[:, :2].flat))
    assert all(a.distance(b) > 4.99 for a, b in itertools.combinations(footprints, 2))


@pytest.mark.parametrize(
    ("options", "field"), [({"cells": 4}, "cells"), ({"coupon": "ball"}, "coupon")]
)
def test_invalid_coupon_option_raises_and_writes_nothing(plan, tmp_path, options, field):
    with pytest.raises(InputError) as raised:
        gyropt.save_plan(plan, tmp_path, **options)
    assert raised.value.field == field and not list(tmp_path.iterdir())


def test_mixed_layer_thicknesses_raise(plan, tmp_path):
    mixed = plan.candidates.assign(layer_thickness_mm=[0.03, 0.06, 0.03])
    with pytest.raises(InputError, match="one layer thickness"):
        gyropt.save_plan(replace(plan, candidates=mixed), tmp_path)


def test_overwrite_removes_only_stale_files_of_the_same_plan(plan, tmp_path):
    first, second = (replace(plan, candidates=plan.candidates[k : k + 1]) for k in (0, 1))
    gyropt.save_plan(first, tmp_path, cells=5)
    gyropt.save_plan(second, tmp_path / "next.csv", cells=5)
    sheet = gyropt.save_plan(first, tmp_path, cells=5, slices=False, overwrite=True)
    assert [path.name for path in tmp_path.glob("*.cli")] == ["next_plate.cli"]

    pd.read_csv(sheet).assign(mass_g=0.48).to_csv(sheet, index=False)
    with pytest.raises(InputError, match="holds test results"):
        gyropt.save_plan(first, tmp_path, overwrite=True)


@pytest.mark.parametrize("has_earlier_plan", [True, False])
def test_result_recorded_during_an_overwrite_is_kept(plan, tmp_path, has_earlier_plan):
    def record_result(done, total):
        if done == total:
            sheet.write_text(recorded)

    single = replace(plan, candidates=plan.candidates[:1])
    sheet, recorded = tmp_path / "builds.csv", "specimen,type,density,E\nS01,sheet,30,3400\n"
    if has_earlier_plan:
        gyropt.save_plan(single, tmp_path, cells=5, slices=False)
    with pytest.raises(InputError, match="holds test results"):
        gyropt.save_plan(single, tmp_path, cells=5, overwrite=True, progress=record_result)
    assert sheet.read_text() == recorded


def test_plan_does_not_replace_a_locked_sheet(plan, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_LOCK_TIMEOUT_S", 0)
    single = replace(plan, candidates=plan.candidates[:1])
    lock = storage.lock_table(tmp_path / "builds.csv")
    with lock, pytest.raises(InputError, match="still writing"):
        gyropt.save_plan(single, tmp_path, cells=5, slices=False, overwrite=True)
    assert not (tmp_path / "builds.csv").exists()
