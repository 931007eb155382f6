import numpy as np
import pytest

from gyropt import InputError, Target


@pytest.mark.parametrize(
    ("target", "bounds", "text"),
    [
        (Target(6000), (5400, 6000, 6600), "lattice modulus 6,000 MPa ± 10 %"),
        (Target((4000, 9000)), (4000, 6000, 9000), "lattice modulus 4,000 to 9,000 MPa"),
        (Target((None, 500)), (0, None, 500), "lattice modulus at most 500 MPa, 95 % sure"),
        (Target(None, (500, None)), (500, None, np.inf), "ideal modulus at least 500 MPa"),
        (
            Target(min_load_kn=3, confidence_pct=80),
            (3, None, np.inf),
            "yield load at least 3 kN, 80 % sure",
        ),
    ],
)
def test_aim_is_parsed_into_bounds(target, bounds, text):
    [constraint] = target.constraints
    assert (constraint.low, constraint.center, constraint.high) == bounds
    assert str(target) == text


@pytest.mark.parametrize(
    ("keyword", "aim", "expected_text"),
    [
        ("modulus_mpa", "6GPa", "got '6GPa'"),
        ("modulus_mpa", (None, None), "positive value"),
        ("modulus_mpa", (9000, 4000), "reversed: 9,000 to 4,000"),
        ("min_yield_mpa", -1, "got -1"),
        ("min_yield_mpa", (1, 2), "positive value"),
    ],
)
def test_invalid_aim_error_names_keyword_and_value(keyword, aim, expected_text):
    with pytest.raises(InputError, match=expected_text) as error:
        Target(**{keyword: aim})
    assert error.value.field == keyword
