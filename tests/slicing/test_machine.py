import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import gyropt
from gyropt.geometry.part_factory import build_part
from gyropt.geometry.shape import Shape
from gyropt.slicing.machine import estimate_build_time
from gyropt.unit_cell.lattice_type import LatticeType

COLUMNS = ["surface", "architecture", "relative_density_pct", "unit_cell_size_mm"]
PROCESS = {"hatch_spacing_mm": 0.09, "layer_thickness_mm": 0.07, "scan_speed_mm_s": 900}
DESIGNS = pd.DataFrame(
    [
        ("gyroid", "sheet", 35, 2),
        ("gyroid", "sheet", 10, 1),
        ("gyroid", "sheet", 70, 1.5),
        ("gyroid", "network", 10, 1),
        ("gyroid", "network", 19, 1.2),
        ("gyroid", "network", 60, 2),
        ("diamond", "network", 20, 2),
        ("iwp", "sheet", 30, 2),
        ("primitive", "sheet", 30, 2),
    ],
    columns=COLUMNS,
).assign(**PROCESS)


@pytest.mark.parametrize("row", DESIGNS.index)
def test_estimate_matches_sliced_part(row):
    surface, architecture, density_pct, cell_mm = DESIGNS.loc[row, COLUMNS]
    shape = Shape((4 * cell_mm, 4 * cell_mm, cell_mm))
    part = build_part(
        LatticeType.from_names(architecture, surface), density_pct, cell_mm=cell_mm, shape=shape
    )
    sliced = gyropt.slices(part, 0.07, 0.09, speed_mm_s=900)
    estimate = estimate_build_time(DESIGNS, shape.volume_mm3, 0, sliced.layers * 0.07).loc[row]
    assert estimate["scan_length_m"] == pytest.approx(sliced.scan_length_m, rel=0.07)
    assert estimate["laser_time_s"] == pytest.approx(sliced.laser_time_s, rel=0.15)
    assert estimate["build_time_s"] == pytest.approx(sliced.build_time_s, rel=0.01)
    assert estimate["contour_share_pct"] == pytest.approx(sliced.contour_share_pct, abs=5)


def test_estimate_accounts_for_solid_volume_and_machine():
    machine = gyropt.Machine(spot_mm=0.07, recoat_s=0, jump_ms=0.2)
    part = build_part(LatticeType("sheet"), 35, cell_mm=2, shape=Shape((8, 8, 2.1), skin_mm=1))
    sliced = gyropt.slices(part, 0.07, 0.09, speed_mm_s=900, machine=machine)
    estimate = estimate_build_time(DESIGNS, 36 * 2.1, 28 * 2.1, 2.1, machine=machine).loc[0]
    assert estimate["build_time_s"] == pytest.approx(sliced.build_time_s, rel=0.1)


def test_missing_surface_uses_default_and_missing_setting_gives_nan():
    rows = DESIGNS.loc[[6, 6]].assign(surface=None, scan_speed_mm_s=[900, np.nan])
    times = estimate_build_time(rows, surface="diamond")["laser_time_s"]
    assert times.iloc[0] == estimate_build_time(DESIGNS)["laser_time_s"][6]
    assert np.isnan(times.iloc[1])


def test_import_loads_no_geometry_library():
    code = "import sys, gyropt.slicing.machine, gyropt.slicing.result; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "manifold3d"} & set(loaded)
