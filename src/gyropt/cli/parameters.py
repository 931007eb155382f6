"""Click parameters from a command function's signature, and the flag for each library name.

A parameter is declared as `name: Annotated[type, Flag(...)] = default`, so that commands share it
through a type alias. `bool` makes a switch, `list` makes it repeatable, and no default makes it
required. `Annotated[Values, FlagGroup(...)]` declares several flags, whose values arrive as keyword
arguments for the library.
"""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, Union, get_args, get_origin

import rich_click as click

from gyropt.core import InputError, OutOfReach
from gyropt.options import Option

type Values = dict[str, Any]
"""The values of a group's options that are not None, by library name."""

# The flag of any other name is that name without its unit: `min_wall_mm` is --min-wall.
_IRREGULAR_FLAGS = {
    "laser_power_w": "--power",
    "scan_speed_mm_s": "--speed",
    "hatch_spacing_mm": "--hatch",
    "layer_thickness_mm": "--layer",
    "relative_density_pct": "--density",
    "unit_cell_size_mm": "--cell",
    "pore_size_mm": "--pore",
    "recoat_s": "--recoat",
    "models": "--model",
    "columns": "--column",
    "plate_mm": "--plates",
    "solid": "--solid-modulus",
    "directions": "--direction",
}
_UNIT_SUFFIX = re.compile(r"_(mpa|pct|mm2?|k?n_mm|kn|nm|deg|g|hz)$")


def get_flag(name: str) -> str:
    """Return the flag for one of the library's parameter or column names."""
    return _IRREGULAR_FLAGS.get(name) or "--" + _UNIT_SUFFIX.sub("", name).replace("_", "-")


class Flag:
    """The declaration of a command-line option.

    Parameters
    ----------
    option
        Supplies the flag's name, unit, parser and help.
    spelling
        The flag, if it follows from neither `option` nor the parameter's name.
    **settings
        Click's keyword arguments, which override those of `option` and of the signature.
    """

    def __init__(
        self, option: Option | None = None, *, spelling: str | None = None, **settings: Any
    ) -> None:
        self.spelling = spelling or (option and get_flag(option.name))
        self.settings = (_to_click_settings(option) if option else {}) | settings


class Positional:
    """The declaration of a positional argument. `settings` are Click's keyword arguments."""

    def __init__(self, **settings: Any) -> None:
        self.settings = settings


class FlagGroup:
    """The declaration of one flag for each of `options`, all with Click's `settings`."""

    def __init__(self, *options: Option, **settings: Any) -> None:
        self.options, self.settings = options, settings


def build_parameters(command: Callable[..., None]) -> list[click.Parameter]:
    """Return the Click parameters that the signature of `command` declares, in order."""
    parameters = []
    for parameter, value_type, declaration in _iter_declarations(command):
        if isinstance(declaration, FlagGroup):
            for option in declaration.options:
                flag = Flag(option, **declaration.settings)
                parameters.append(
                    _build_parameter(option.name, option.value_type, option.default, flag)
                )
        else:
            parameters.append(
                _build_parameter(parameter.name, value_type, parameter.default, declaration)
            )
    return parameters


def group_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Return a Click callback that calls `command` with one dictionary for each FlagGroup."""

    @wraps(command)
    def call_with_groups(**arguments: Any) -> None:
        groups = {
            parameter.name: drop_none({o.name: arguments.pop(o.name) for o in declaration.options})
            for parameter, _, declaration in _iter_declarations(command)
            if isinstance(declaration, FlagGroup)
        }
        command(**arguments, **groups)

    return call_with_groups


def drop_none(values: Mapping[str, Any]) -> Values:
    """Return the items of `values` that are not None."""
    return {name: value for name, value in values.items() if value is not None}


def format_error(error: InputError, command_flags: Collection[str]) -> str:
    """Return the error's message, prefixed with those of its fields that are `command_flags`."""
    message = error.message
    if isinstance(error, OutOfReach) and error.remedies:
        lines = [
            f"  {_format_arguments(remedy.changes):<24}  ({remedy.text})"
            for remedy in error.remedies
        ]
        message = "\n".join([f"{error.problem} {error.fix}", *lines])
    flags = [flag for flag in dict.fromkeys(map(get_flag, error.fields)) if flag in command_flags]
    return f"{', '.join(flags)}: {message}" if flags else message


def _format_arguments(values: Mapping[str, Any]) -> str:
    """Return the command-line arguments that set `values`."""
    return " ".join(
        f"{get_flag(name)} {_format_value(value)}" for name, value in drop_none(values).items()
    )


def _format_value(value: Any) -> str:
    if isinstance(value, tuple):
        return ":".join("" if bound is None else _format_value(bound) for bound in value)
    return value if isinstance(value, str) else f"{value:.10g}"


def _iter_declarations(
    command: Callable[..., None],
) -> Iterator[tuple[inspect.Parameter, Any, Any]]:
    """Yield each parameter of `command` with the type and the declaration in its annotation."""
    for parameter in inspect.signature(command).parameters.values():
        value_type, declaration = get_args(parameter.annotation)
        yield parameter, value_type, declaration


def _to_click_settings(option: Option) -> dict[str, Any]:
    def convert_text(text: Any) -> Any:
        try:
            return option.parse(text) if isinstance(text, str) else text  # a default is parsed
        except InputError as error:
            # Click would replace a ValueError's message with its own.
            click.echo(f"Error: {get_flag(option.name)}: {error.message}", err=True)
            raise SystemExit(2) from None

    help = f"{option.help.removesuffix('.')}: {option.example}." if option.example else option.help
    if option.unit or option.parser:
        return {"help": help, "type": convert_text, "metavar": option.unit_label or "NAME"}
    if option.value_type == list[Path]:
        return {"help": f"{help} Repeatable.", "metavar": "FILE"}
    return {"help": help, "metavar": "FILE" if option.value_type is Path else None}


def _build_parameter(
    name: str, value_type: Any, default: Any, declaration: Flag | Positional
) -> click.Parameter:
    if get_origin(value_type) is Union:  # X | None
        value_type = get_args(value_type)[0]
    settings: dict[str, Any] = {"required": default is inspect.Parameter.empty}
    if not settings["required"]:
        settings["default"] = default
    if is_list := get_origin(value_type) is list:
        value_type = get_args(value_type)[0]
        settings["callback"] = lambda context, parameter, values: list(values or ()) or None
    # The file readers report an unreadable file themselves, with the cause.
    settings["type"] = (
        click.Path(readable=False, path_type=Path) if value_type is Path else value_type
    )
    if isinstance(declaration, Positional):
        settings["nargs"] = -1 if is_list else 1
        return click.RichArgument([name], **settings | declaration.settings)

    spelling = get_flag(name)
    settings |= {"multiple": is_list, "show_default": True}
    if value_type is bool:
        settings["is_flag"] = True
        if default is not False:
            spelling += f"/--no-{spelling.removeprefix('--')}"
    spelling = declaration.spelling or spelling
    return click.RichOption([spelling, name], **settings | declaration.settings)
