"""The command line. A command parses its options, makes one library call and prints the result.

Commands import the library inside their function, so that `--help` imports no heavy library.
"""

import gc
import signal
import sys
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

import rich_click as click

from gyropt import __version__
from gyropt.cli.output import enable_ascii_fallback
from gyropt.cli.parameters import build_parameters, format_error, group_arguments
from gyropt.core import InputError, convert_os_error, isolate_inputs, mark_input

COMMANDS = {
    "design": "design",
    "predict": "design",
    "plan": "design",
    "fatigue": "fatigue",
    "data": "data",
    "evaluate": "evaluate",
    "reproduce": "evaluate",
    "simulate": "simulate",
    "lattice": "lattice",
    "curve": "data",
    "app": "app",
}
"""For each command, the module that defines its function `run_<command>`."""

_GC_THRESHOLD = 50_000  # at the default of 700 allocations, collection slows every import
_OUTPUT_PARAMETERS = {"out", "preview", "export"}  # any other path parameter is an input


def _protect_inputs(callback: Callable[..., None]) -> Callable[..., None]:
    """Mark the input paths before `callback` runs, so that overwriting one fails early."""

    @wraps(callback)
    def run_protected(**arguments: Any) -> None:
        with isolate_inputs():
            for name, argument in arguments.items():
                for value in argument if isinstance(argument, list) else [argument]:
                    if isinstance(value, Path) and name not in _OUTPUT_PARAMETERS:
                        mark_input(value)
            callback(**arguments)

    return run_protected


@cache
def _load_command(name: str) -> click.RichCommand:
    function = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), f"run_{name}")
    return click.RichCommand(
        name=name,
        callback=_protect_inputs(group_arguments(function)),
        params=build_parameters(function),
        help=function.__doc__,
    )


class _CommandGroup(click.RichGroup):
    """A group that imports and builds only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            return _load_command(cmd_name)
        self.commands = {name: _load_command(name) for name in COMMANDS}  # for "Did you mean"
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would exit 1, as for a failure
            ctx.exit(128 + signal.SIGINT)


@click.group(cls=_CommandGroup)
@click.version_option(__version__, message="%(prog)s %(version)s", help="Show the version.")
def _cli() -> None:
    """Print settings for metal lattices, learnt from compression tests."""


def run(arguments: list[str] | None = None) -> None:
    """Run one command. Invalid input exits with status 2, a message and no traceback."""
    enable_ascii_fallback()
    try:
        _cli(arguments, prog_name="gyropt")
    except InputError as error:
        message = format_error(error, _list_command_flags(arguments or sys.argv[1:]))
    except OSError as error:
        message = str(convert_os_error(error, error.filename or "a file", "use"))
    else:
        return
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)  # outside the handler, so that the error's frames are freed before Python exits


def _list_command_flags(arguments: list[str]) -> list[str]:
    """Return the flags of the command that `arguments` name."""
    name = next(argument for argument in arguments if argument in COMMANDS)
    return [flag for parameter in _load_command(name).params for flag in parameter.opts]


def _handle_hangup(signal_number: int, frame: object) -> None:
    """Defer to the SIGTERM handler, which is the web server's while that runs."""
    signal.signal(signal_number, signal.SIG_IGN)  # the kernel and the shell each send one
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    """Run the command in `sys.argv`, as the `gyropt` executable."""
    gc.set_threshold(_GC_THRESHOLD)
    # Unwind on SIGTERM as on Ctrl-C, so that partly written files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, _handle_hangup)
    try:
        run()
    finally:
        gc.freeze()  # skips the search for reference cycles in every library at exit
