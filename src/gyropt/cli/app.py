"""`gyropt app`: the page's server."""

from pathlib import Path
from typing import Annotated

from gyropt.cli import shared_flags as flags
from gyropt.cli.parameters import Flag


def run_app(
    *,
    port: Annotated[int, Flag(help="The port on this machine; 0 for any free one.")] = 8080,
    browser: Annotated[bool, Flag(help="Open the page in your browser.")] = True,
    data: Annotated[
        list[Path] | None,
        Flag(metavar="FILE", help="Tests to start from; never changed. Repeatable."),
    ] = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
) -> None:
    """Design, record tests and compare models on a page in your browser."""
    from gyropt.app.server import serve

    [data] = flags.apply_table_flags(columns, encoding, data)
    serve(data or (), port=port, browser=browser)
