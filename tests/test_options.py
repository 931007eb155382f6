"""The front ends' options agree with the library calls that receive them."""

import inspect

import pytest

import gyropt
from gyropt import options

TARGETS = (
    *options.LATTICE_TARGETS,
    *options.PART_TARGETS,
    *options.LOAD_TARGETS,
    *options.FATIGUE_TARGETS,
    *options.TARGET_MARGINS,
)


@pytest.mark.parametrize(
    ("class_name", "group"),
    [
        ("Target", TARGETS),
        ("Limits", options.LIMITS),
        ("Laser", options.LASER),
        ("Shape", options.SHAPE),
    ],
)
def test_group_has_the_names_and_defaults_of_its_class(class_name, group):
    parameters = inspect.signature(getattr(gyropt, class_name)).parameters
    assert {option.name for option in group} == set(parameters) - {"validate_core"}  # a callback
    for option in group:
        assert option.default in (None, parameters[option.name].default)


@pytest.mark.parametrize(
    ("option", "valid", "invalid"),
    [
        (options.HATCH, "90um", "90"),
        (options.MIN_WALL, "0.3", "-1"),
        (options.SPOT, "80um", "80"),
        (options.LATTICE_TARGETS[0], "15:20GPa", "-5"),
        (options.TARGET_MARGINS[1], "0.9", "40"),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_option_validates_one_value_alone(option, valid, invalid):
    option.validate(option.parse(valid))
    with pytest.raises(gyropt.InputError) as error:
        option.validate(option.parse(invalid))
    assert error.value.fields == (option.name,)
