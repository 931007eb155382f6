import numpy as np
import pytest

from gyropt.geometry.fields import SampledField


def test_sampled_field_is_exact_for_a_plane_and_constant_beyond():
    def evaluate_plane(x, y, z):
        return sum(slope * axis for slope, axis in zip((1, -2, 3), np.ix_(x, y, z), strict=True))

    axes = [np.linspace(0, 4, count) for count in (3, 5, 9)]
    requested = np.array([-1, 0.3, 4, 5]), np.array([1.7]), np.array([0.1, 3.9])
    expected = evaluate_plane(*(axis.clip(0, 4) for axis in requested))
    assert SampledField(axes, evaluate_plane(*axes))(*requested) == pytest.approx(
        expected, abs=1e-5
    )
