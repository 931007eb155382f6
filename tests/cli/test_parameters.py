from pathlib import Path
from typing import Annotated

import click
import pytest

from gyropt import options
from gyropt.cli.parameters import (
    Flag,
    FlagGroup,
    Positional,
    Values,
    build_parameters,
    group_arguments,
)


def run_example(
    *,
    files: Annotated[list[Path] | None, Positional()] = None,
    cell_count: Annotated[int, Flag()],
    names: Annotated[list[str] | None, Flag(spelling="--name")] = None,
    browser: Annotated[bool, Flag()] = True,
    as_json: Annotated[bool, Flag(spelling="--json")] = False,
    ascii: Annotated[bool | None, Flag(spelling="--ascii/--binary")] = None,
): ...


def parse_arguments(command_line):
    command = click.Command("example", params=build_parameters(run_example))
    return command.make_context("example", command_line.split()).params


def test_omitted_parameters_take_the_signature_defaults():
    expected = {"files": None, "names": None, "browser": True, "as_json": False, "ascii": None}
    assert parse_arguments("--cell-count 3") == expected | {"cell_count": 3}


def test_values_are_converted_to_the_annotated_types():
    parsed = parse_arguments("a b --cell-count 3 --name x --name y --no-browser --json --binary")
    assert parsed == {
        "files": [Path("a"), Path("b")],
        "cell_count": 3,
        "names": ["x", "y"],
        "browser": False,
        "as_json": True,
        "ascii": False,
    }


def test_parameter_without_default_is_required():
    with pytest.raises(click.MissingParameter):
        parse_arguments("")


def test_flag_group_passes_parsed_values_and_defaults_by_library_name():
    received = {}

    def run_grouped(*, shape: Annotated[Values, FlagGroup(*options.SHAPE)]):
        received.update(shape)

    command = click.Command(
        "example", callback=group_arguments(run_grouped), params=build_parameters(run_grouped)
    )
    command.main(["--plates", "500um", "--frame", "a.stl"], standalone_mode=False)
    assert received == {"frame": [Path("a.stl")], "skin_mm": 0, "plate_mm": 0.5}


def test_misspelt_command_gets_a_suggestion(gyropt):
    outcome = gyropt("desing")
    assert outcome.code == 2
    assert "Did you mean 'design'" in outcome.err


def test_keyboard_interrupt_exits_130(gyropt, monkeypatch):
    def raise_interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr("gyropt.app.server.serve", raise_interrupt)
    assert gyropt("app").code == 130
