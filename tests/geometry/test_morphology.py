import numpy as np
import pytest
from scipy import ndimage

from gyropt.geometry.morphology import (
    Components,
    apply_gaussian_filter,
    compute_squared_distance,
    dilate_mask,
)


def make_mask(seed, fraction):
    rng = np.random.default_rng(seed)
    return rng.random(rng.integers(8, 30, 3)) < fraction


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("max_distance", [1, 3.5, 40])
def test_distance_transform_matches_scipy_up_to_max_distance(seed, max_distance):
    mask = make_mask(seed, 0.003)
    expected = ndimage.distance_transform_edt(~mask)
    is_near = expected <= max_distance
    squared = compute_squared_distance(mask, max_distance)
    assert squared[is_near] == pytest.approx(expected[is_near] ** 2)
    assert np.array_equal(dilate_mask(mask, max_distance), is_near)


@pytest.mark.parametrize("sigma", [1.3, 5.5])
def test_gaussian_filter_matches_scipy(sigma):
    values = make_mask(0, 0.5).astype(np.float32)
    expected = ndimage.gaussian_filter(values, sigma, mode="constant")
    apply_gaussian_filter(values, sigma)
    assert np.abs(values - expected).max() < 1e-3


@pytest.mark.parametrize("fraction", [0, 0.08, 0.3, 1])
@pytest.mark.parametrize("joins_corners", [False, True])
def test_components_match_scipy(fraction, joins_corners):
    mask = make_mask(1, fraction)
    other = np.random.default_rng(2).random(mask.shape) < 0.5
    labels, count = ndimage.label(mask, np.ones((3, 3, 3)) if joins_corners else None)
    components = Components(mask, joins_corners)
    assert np.array_equal(components.to_grid(np.arange(1, count + 1)), labels)
    assert np.array_equal(components.sizes, np.bincount(labels.ravel())[1:])
    expected_overlap = np.bincount(labels[other], minlength=count + 1)[1:]
    assert np.array_equal(components.count_overlap(other), expected_overlap)
