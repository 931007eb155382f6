import numpy as np
import pytest
from scipy import stats

from gyropt.core.columns import MODULUS
from gyropt.models.prediction import Prediction


def test_probability_above_upper_bound_is_zero():
    prediction = Prediction(
        np.array([[95.0]]), np.array([[0.3]]), 5, None, [MODULUS], np.array([100])
    )
    assert prediction.compute_probability({MODULUS: (101, np.inf)}) == 0
    assert prediction.compute_probability({MODULUS: (95, 100)}) == pytest.approx(0.5)


@pytest.mark.parametrize("dimension_count", [2, 3])
@pytest.mark.parametrize("high_yield_mpa", [115, np.inf])
def test_joint_probability_matches_scipy_multivariate_t(dimension_count, high_yield_mpa):
    median, scale = (
        np.array([3000, 100, 5000])[:dimension_count],
        np.array([0.08, 0.2, 0.3])[:dimension_count],
    )
    low, high = np.array([[2800, 90, 4000], [3400, high_yield_mpa, 6000]])[:, :dimension_count]
    correlation = np.array([[1, 0.6, 0.4], [0.6, 1, 0.5], [0.4, 0.5, 1]])[
        :dimension_count, :dimension_count
    ]
    names = "abc"[:dimension_count]
    prediction = Prediction(median[None], scale[None], 4.0, correlation[None], names, 9 * median)
    distribution = stats.multivariate_t(np.log(median), np.outer(scale, scale) * correlation, df=4)
    expected = distribution.cdf(
        np.log(high), lower_limit=np.log(low), maxpts=100_000, random_state=0
    )
    bounds = dict(zip(names, zip(low, high, strict=True), strict=True))
    assert prediction.compute_probability(bounds) == pytest.approx([expected], abs=1e-3)
