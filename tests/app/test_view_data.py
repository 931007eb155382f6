"""The data that the page's map, mesh and ranking views are drawn from."""

import numpy as np
import pytest
from matplotlib.path import Path

import gyropt
from gyropt.report.evaluation import tabulate_model_ranking
from gyropt.report.process_map import (
    build_map_drawing,
    from_map_coordinates,
    tabulate_map_point,
    to_map_coordinates,
)
from gyropt.report.scene import build_scene


def is_inside(rings, point):
    return sum(Path(ring).contains_point(point) for ring in rings) % 2 == 1


def test_map_bands_agree_with_the_prediction_at_each_point():
    design = gyropt.design("sheet", gyropt.Target(12_000))
    drawing, process_map = build_map_drawing(design), design.map
    best_point = design.best["laser_power_w"], design.best["scan_speed_mm_s"]
    assert from_map_coordinates(process_map, *drawing["candidate"]) == best_point
    _, [row] = tabulate_map_point(design, *best_point)
    assert f"{100 * design.best['probability']:.0f} %" in row

    layer = drawing["layers"]["modulus"]
    (_, min_mpa), (fraction, second_mpa) = layer["levels"][:2]
    min_mpa, second_mpa = (float(text.replace(",", "")) for text in (min_mpa, second_mpa))
    step = (second_mpa - min_mpa) / fraction / len(layer["bands"])
    for row in process_map.rows[65::97].itertuples():
        point = to_map_coordinates(process_map, row.laser_power_w, row.scan_speed_mm_s).clip(
            1e-4, 1 - 1e-4
        )
        [band_index] = [
            index for index, band in enumerate(layer["bands"]) if is_inside(band["rings"], point)
        ]
        assert abs(min_mpa + (band_index + 0.5) * step - row.lattice_modulus_mpa) <= 0.55 * step
    assert is_inside(drawing["failing"]["lack-of-fusion"], (0.95, 0.05))
    assert not is_inside(drawing["failing"]["lack-of-fusion"], drawing["candidate"])


def test_scene_buffers_hold_the_mesh_and_its_aligned_stress():
    shape = gyropt.Shape((8, 6, 4), skin_mm=1)
    lattice = gyropt.lattice("network", 20, cell_mm=2, shape=shape)
    simulation = gyropt.simulate_part("network", 20, shape=shape, cell_mm=2, method="homogenised")
    metadata, content = build_scene(lattice, simulation.response)
    vertices = np.frombuffer(content, "<f4", 3 * metadata["vertices"]).reshape(-1, 3)
    faces = np.frombuffer(content, "<u4", 3 * metadata["triangles"], vertices.nbytes).reshape(-1, 3)
    assert np.linalg.det(vertices[faces]).sum() / 6 == pytest.approx(lattice.volume_mm3, rel=1e-3)

    nx, ny, nz = metadata["stress"]["shape"]
    voxels = np.frombuffer(content, np.uint8, offset=vertices.nbytes + faces.nbytes)
    green = voxels.reshape(nz, ny, nx, 4)[nz // 2, ny // 2, :, 1]  # it rises with the stress
    assert min(green[0], green[-1]) > 2 * int(green[nx // 2])  # the skin carries the load


def test_ranking_puts_the_lowest_error_first():
    result = gyropt.evaluate(["power-law", "lab-aware"], protocol="split")
    _, rows = tabulate_model_ranking(result)
    assert [row[0] for row in rows] == ["lab-aware", "power-law"]
    held_out = result.predictions.query("model == 'power-law' and property.str.contains('modulus')")
    error_pct = 100 * (held_out["predicted_mpa"] / held_out["measured_mpa"] - 1).abs().median()
    assert float(rows[1][1]) == pytest.approx(error_pct, rel=0.01)
