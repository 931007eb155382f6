import numpy as np
import pytest

from gyropt import InputError, Limits, Target
from gyropt.optimization.problem import DesignProblem


@pytest.mark.parametrize(
    ("keyword", "limit", "expected_text"),
    [
        ("laser_power_w", "200 W", "got '200 W'"),
        ("laser_power_w", (300, 100), "reversed: 300 to 100"),
        ("pore_size_mm", 0.5, "takes a range"),
        ("min_wall_mm", np.inf, "got inf"),
    ],
)
def test_invalid_limit_error_names_keyword_and_value(keyword, limit, expected_text):
    with pytest.raises(InputError, match=expected_text) as error:
        Limits(**{keyword: limit})
    assert error.value.field == keyword


def test_changes_apply_to_lattice_types_limits_and_constraints(new_lab):
    target = Target(6000, 8000, min_yield_mpa=50)
    problem = DesignProblem(new_lab, None, "gyroid", Limits(200), target.constraints)
    changed = problem.with_changes(
        {
            "architecture": "sheet",
            "min_wall_mm": 0.1,
            "modulus_mpa": 7000,
            "ideal_modulus_mpa": None,
            "confidence_pct": 80,
        }
    )
    expected = Target(7000, min_yield_mpa=50, confidence_pct=80)
    assert list(map(str, changed.constraints)) == list(map(str, expected.constraints))
    assert list(map(str, changed.lattice_types)) == ["sheet gyroid"]
    assert changed.limits == Limits(200, min_wall_mm=0.1)
