import numpy as np
import pytest
from scipy import ndimage

from gyropt.core.columns import ARCHITECTURES
from gyropt.core.surface import SURFACES
from gyropt.unit_cell.level_set import LevelSet


def is_percolating(mask):
    """Return whether a mask of two cells a side connects equivalent nodes along x."""
    labels, period = ndimage.label(mask, np.ones((3, 3, 3)))[0], len(mask) // 2
    return np.any((labels[:period] == labels[period:]) & (labels[period:] > 0))


@pytest.mark.parametrize("surface", SURFACES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_level_gives_the_density_of_random_points(architecture, surface):
    g = SURFACES[surface].field(*np.random.default_rng(0).uniform(0, 2 * np.pi, (3, 200_000)))
    for density_pct in (25, 40, 55):
        level = LevelSet(architecture, SURFACES[surface]).compute_level(density_pct)
        is_solid = np.abs(g) <= level if architecture == "sheet" else g <= level
        assert 100 * is_solid.mean() == pytest.approx(density_pct, abs=0.4)


@pytest.mark.parametrize("surface", SURFACES)
def test_labyrinth_disconnects_at_the_pinch_level(surface):
    g = SURFACES[surface].field(*np.ix_(*[np.arange(48) * 2 * np.pi / 24] * 3))
    assert is_percolating(g <= 0.01 - SURFACES[surface].pinch_level)
    assert not is_percolating(g <= -0.01 - SURFACES[surface].pinch_level)


def test_gyroid_density_limits():
    assert LevelSet("network").density_limits_pct == (1.7, 98.3)
    assert LevelSet("sheet").density_limits_pct == (1, 96.6)
