from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from gyropt import InputError
from gyropt.core.alloy import TI64
from gyropt.physics.melt_pool import ROOM_TEMPERATURE_K, Laser, MeltPool

METAL = TI64.melting
RISE_K = METAL.liquidus_k - ROOM_TEMPERATURE_K
TRACKS_PATH = Path(__file__).parents[3] / "shared" / "data" / "melt_tracks.csv"


def build_pool(power_w, speed_mm_s, **laser):
    return MeltPool(power_w, speed_mm_s, Laser(**laser), METAL)


def compute_rosenthal_rise_k(pool, trailing_mm, lateral_mm, conductivity):
    diffusivity = conductivity / METAL.solid_heat_capacity_j_mm3_k
    distance = np.hypot(trailing_mm, lateral_mm)
    decay = np.exp(-pool.speed_mm_s * (distance - trailing_mm) / (2 * diffusivity))
    return pool.absorptivity * pool.power_w / (2 * np.pi * conductivity * distance) * decay


def test_point_source_pool_matches_the_rosenthal_liquidus():
    pool, trailing_mm = build_pool(280, 1200), np.linspace(0, 3, 3000)
    max_rise_k = compute_rosenthal_rise_k(
        pool, trailing_mm, pool.point_source_radius_mm, 7e-3
    ).max()
    tail_rise_k = compute_rosenthal_rise_k(
        pool, pool.length_mm, 0, METAL.liquid_conductivity_w_mm_k
    )
    assert [max_rise_k, tail_rise_k] == pytest.approx([RISE_K] * 2, rel=0.01)


@pytest.mark.parametrize("power_w", [100, 150, 280])
def test_depth_matches_the_liquidus_under_a_fast_gaussian_beam(power_w):
    pool, diffusion_mm = build_pool(power_w, 1200), np.linspace(1e-4, 0.3, 3000)  # √(2αt)
    heat = pool.absorptivity * power_w / 1200 / METAL.solid_heat_capacity_j_mm3_k
    lateral_mm = np.hypot(diffusion_mm, pool.laser.spot_mm / 4)
    depth_factor = np.exp(-((pool.conduction_depth_mm / diffusion_mm) ** 2) / 2) / diffusion_mm
    assert (heat / np.pi * depth_factor / lateral_mm).max() == pytest.approx(RISE_K, rel=0.08)


@given(st.floats(0.02, 0.4), st.floats(0.01, 0.2))
def test_fused_fraction_matches_sampled_track_coverage(hatch_mm, layer_mm):
    pool, points = build_pool(200, 1200), (np.arange(300) + 0.5) / 300
    is_covered = pool.compute_gap_number(hatch_mm * points[:, None], layer_mm * points) <= 1
    assert pool.compute_fused_fraction(hatch_mm, layer_mm) == pytest.approx(
        is_covered.mean(), abs=0.005
    )


@pytest.mark.skipif(not TRACKS_PATH.exists(), reason="the measured tracks may not be shipped")
def test_depths_agree_with_measured_tracks():
    tracks = pd.read_csv(TRACKS_PATH)
    spots_mm = tracks["beam_diameter_um"].replace(30, 100) / 1000  # 30 is a miscopied layer
    beams = zip(tracks["laser_power_w"], tracks["scan_speed_mm_s"], spots_mm, strict=True)
    ratio = [1000 * build_pool(p, v, spot_mm=d).depth_mm for p, v, d in beams] / tracks["depth_um"]
    assert ratio.median() == pytest.approx(1, abs=0.1)
    assert ratio[tracks["mode"] == "LOF"].median() < 1.4


def test_low_power_lacks_fusion_at_low_speed():
    assert build_pool(15, 10).compute_gap_number(0.09, 0.03) > 1


def test_keyhole_numbers_match_those_published_for_x_rayed_tracks():
    power_w, speed_mm_s = np.array([[260.2, 312.5, 364.8, 468], [600, 900, 700, 700]])
    pool = build_pool(power_w, speed_mm_s, spot_mm=0.095)
    assert pool.keyhole_number == pytest.approx([10.9, 9.8, 15.1, 20.7], rel=0.05)


@given(st.floats(0.05, 1), st.floats(50, 500), st.floats(200, 2500))
def test_given_absorptivity_acts_only_through_the_absorbed_power(absorptivity, power_w, speed_mm_s):
    pool = build_pool(power_w, speed_mm_s, absorptivity=absorptivity)
    equivalent = build_pool(absorptivity * power_w, speed_mm_s, absorptivity=1)
    for name in ("keyhole_number", "depth_mm", "width_mm", "slenderness"):
        assert getattr(pool, name) == pytest.approx(getattr(equivalent, name))


@pytest.mark.parametrize(
    "options", [{"spot_mm": 80}, {"spot_mm": np.nan}, {"absorptivity": 0}, {"absorptivity": 48}]
)
def test_out_of_range_laser_raises(options):
    with pytest.raises(InputError):
        Laser(**options)
