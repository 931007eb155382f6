"""The flags that several commands share, as type aliases for their signatures."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import rich_click as click

from gyropt import options
from gyropt.cli.parameters import Flag, FlagGroup, Values
from gyropt.core import Alloy, InputError

if TYPE_CHECKING:
    from gyropt.geometry import Shape

PART_PANEL = "Part"

Architecture = Annotated[str | None, Flag(options.ARCHITECTURE)]
Surface = Annotated[str, Flag(options.SURFACE)]
# None where a table can name the alloy too, so that "not given" differs from the default.
Material = Annotated[Alloy | None, Flag(options.MATERIAL, metavar="ALLOY")]
Settings = Annotated[Values, FlagGroup(*options.SETTINGS)]
PartShape = Annotated[Values, FlagGroup(*options.SHAPE, panel=PART_PANEL)]
DensityField = Annotated[Path | None, Flag(options.FIELD, panel=PART_PANEL)]

Data = Annotated[
    list[Path] | None,
    Flag(spelling="--data", metavar="FILE", help="Your tests, as CSV or Excel. Repeatable."),
]
Columns = Annotated[
    list[str] | None,
    Flag(
        metavar="NAME=HEADER",
        help='Say which column of your tables is which: "modulus=Measured E". Repeatable.',
    ),
]
Encoding = Annotated[
    str | None, Flag(metavar="CODEC", help="Of text files that are not UTF-8, such as cp1250.")
]
Bundled = Annotated[bool, Flag(help="Use the published tests.")]
Lab = Annotated[
    str | None, Flag(help="Whose machine and rig. Default: the one lab in --data, or new.")
]
Ensemble = Annotated[
    int,
    Flag(
        type=click.IntRange(1), metavar="N", help="Seeds for a network; 2 or more give intervals."
    ),
]
Seed = Annotated[
    int, Flag(type=click.IntRange(0, 2**32 - 1), metavar="N", help="Makes a run repeatable.")
]
Jobs = Annotated[int, Flag(help="Processes to use; -1 for every core.")]
Scheduler = Annotated[str | None, Flag(metavar="ADDRESS", help="Use this Dask cluster.")]
Json = Annotated[bool, Flag(spelling="--json", help="Print one JSON document.")]
Overwrite = Annotated[bool, Flag(help="Replace files that exist.")]


def build_shape(values: Values) -> Shape | None:
    """Return the shape that the `PartShape` flags describe, or None if none of them is given."""
    if not any(values.values()):
        return None
    from gyropt.geometry import Shape

    return Shape(**values)


def apply_table_flags(columns: list[str] | None, encoding: str | None, *tables: Any) -> list[Any]:
    """Return each of `tables` (a path, a list of paths or None) with --column and --encoding."""
    if not (columns or encoding):
        return list(tables)
    from gyropt.tables import with_columns

    headers = {}
    for text in columns or ():
        name, separator, header = text.partition("=")
        if not separator:
            raise InputError(
                f"Expected NAME=HEADER, got {text!r}.", 'Write "modulus=Measured E".', "columns"
            )
        headers[name.strip()] = header.strip()
    path_lists = [table if isinstance(table, list) else [table] for table in tables]
    paths = [path for path_list in path_lists for path in path_list if path]
    sources = dict(zip(paths, with_columns(paths, headers, encoding=encoding), strict=True))
    return [
        [sources[path] for path in table] if isinstance(table, list) else sources.get(table)
        for table in tables
    ]
