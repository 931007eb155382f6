"""`gyropt curve --design`: tests of whole devices."""

from pathlib import Path
from typing import TYPE_CHECKING

import gyropt
from gyropt.cli.output import print_notes, print_table
from gyropt.cli.parameters import Values
from gyropt.core import validate_output_paths, write_directory

if TYPE_CHECKING:
    from gyropt.tables import Table


def run_device_curves(
    files: list[Path],
    read_arguments: Values,
    table: Table | None,
    record_arguments: Values,
    *,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Analyse the exports, record them in `table` if one is given, and print the results."""
    from gyropt.report import describe_device, render_device_files, tabulate_devices

    curves = gyropt.analyze_devices(files, **read_arguments)
    output_files = render_device_files(curves) if out else {}
    if out:
        validate_output_paths([out / name for name in output_files], overwrite=overwrite)
    recording = None if table is None else gyropt.record_devices(curves, table, **record_arguments)
    if out:
        write_directory(out, output_files, overwrite=overwrite)
    for test in curves.specimens:
        print_notes(*(f"{test.specimen}: {note}" for note in describe_device(test)))
    if recording:
        print_notes(*recording.notes)
        if names := ", ".join(recording.doubtful):
            print_notes(f"To record {names}, add --accept or give a --load-window.")
    if out:
        print_notes(f"Wrote {', '.join(output_files)} in {out}.")
    if as_json:
        print((recording or curves).to_json())
    else:
        print_table(*tabulate_devices(curves))
