from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from gyropt.core.interval import Interval


def test_from_quantiles_spans_central_90_pct():
    interval = Interval.from_quantiles(10.0, NormalDist(10, 2).inv_cdf)
    assert interval == pytest.approx((10 - 2 * 1.644854, 10, 10 + 2 * 1.644854))


def test_columns_round_trip_with_median_first():
    interval = Interval(np.array([1.0, 4.0]), np.array([2.0, 5.0]), np.array([3.0, 6.0]))
    table = pd.DataFrame(interval.to_columns("load_kn"))
    assert list(table) == ["load_kn", "load_kn_low", "load_kn_high"]
    assert Interval.from_columns(table.iloc[1], "load_kn") == (4, 5, 6)


def test_map_converts_each_field():
    assert Interval(1, 2, 3).map(lambda load_kn: 1000 * load_kn) == Interval(1000, 2000, 3000)


def test_contains_includes_ends_and_rejects_nan():
    values = np.array([0.9, 1, 3, 3.1, np.nan])
    assert Interval(1, 2, 3).contains(values).tolist() == [False, True, True, False, False]
    assert not Interval(np.nan, 2, np.nan).contains(2)
