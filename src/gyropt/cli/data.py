"""The commands that read test results: `gyropt data` for tables and `curve` for exports."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import gyropt
from gyropt import options
from gyropt.cli import shared_flags as flags
from gyropt.cli.devices import run_device_curves
from gyropt.cli.output import print_notes, print_table
from gyropt.cli.parameters import Flag, FlagGroup, Positional, Values, drop_none, get_flag
from gyropt.core import Alloy, InputError, validate_output_paths, write_directory

if TYPE_CHECKING:
    from gyropt.curves import Specimen

_PARAGRAPH_WIDTH = 88
_DEVICE_RECORD_ARGUMENTS = "lab", "condition", "build", "accept"


def run_data(
    *,
    files: Annotated[
        list[Path] | None,
        Positional(metavar="[FILE]...", help="Tables to check, without the published tests."),
    ] = None,
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    material: Annotated[
        Alloy | None,
        Flag(options.MATERIAL, metavar="ALLOY", help="Your own alloy's file, if rows name it."),
    ] = None,
    bundled: Annotated[
        bool | None, Flag(help="Use the published tests.", show_default="without FILE")
    ] = None,
    out: Annotated[
        Path | None, Flag(metavar="DIR", help="Save the energy-density plot and the checked rows.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Check and summarise a table of tests, and find its gaps in energy density."""
    from gyropt.report import (
        SUMMARY_FILE_NAMES,
        describe_summary,
        render_summary_files,
        tabulate_summary,
    )

    if out:
        validate_output_paths([out / name for name in SUMMARY_FILE_NAMES], overwrite=overwrite)
    [tables] = flags.apply_table_flags(columns, encoding, [*(files or ()), *(data or ())])
    bundled = not files if bundled is None else bundled
    summary = gyropt.data(tables, bundled=bundled, alloys=[material] if material else [])
    if out:
        write_directory(out, render_summary_files(summary), overwrite=overwrite)
    if as_json:
        print(summary.to_json())
    else:
        for table in tabulate_summary(summary):
            print_table(*table)
        for paragraph in describe_summary(summary):
            _print_paragraph(paragraph)
    print_notes(*summary.notes)
    if out:
        print_notes(f"Saved {', '.join(SUMMARY_FILE_NAMES)} in {out}.")


def run_curve(
    *,
    files: Annotated[
        list[Path], Positional(metavar="FILE...", help="Exports, as CSV, text or Excel.")
    ],
    sizes: Annotated[Values, FlagGroup(options.AREA, options.HEIGHT, options.GAUGE_LENGTH)],
    channels: Annotated[
        Values, FlagGroup(options.LOAD_COLUMN, options.TRAVEL_COLUMN, metavar="COLUMN")
    ],
    fit: Annotated[Values, FlagGroup(options.FIT_WINDOW, options.CURVE_RIG_STIFFNESS)],
    rig_curve: Annotated[
        Path | None, Flag(metavar="FILE", help="Subtracts this test of platen on platen.")
    ] = None,
    strain_method: Annotated[str | None, Flag(options.CURVE_STRAIN_METHOD)] = None,
    device: Annotated[Values, FlagGroup(*options.DEVICE_TEST, panel="Whole devices")],
    material: flags.Material = None,
    out: Annotated[
        Path | None,
        Flag(metavar="DIR", help="Write a test report, and a figure for each specimen."),
    ] = None,
    append: Annotated[
        Path | None, Flag(metavar="TESTS.csv", help="Record the results in this table.")
    ] = None,
    plan: Annotated[
        Path | None, Flag(metavar="SHEET.csv", help="Settings and dimensions, by specimen name.")
    ] = None,
    architecture: flags.Architecture = None,
    settings: flags.Settings,
    lab: Annotated[str | None, Flag(help="The lab to record the results under.")] = None,
    surface: Annotated[str | None, Flag(options.SURFACE)] = None,
    condition: Annotated[str | None, Flag(options.CONDITION)] = None,
    build: Annotated[
        str | None, Flag(options.BUILD, help="A name for the plate that they shared.")
    ] = None,
    mass_g: Annotated[list[float] | None, Flag(options.MASS)] = None,
    accept: Annotated[bool, Flag(help="Record doubtful results too.")] = False,
    confirm_sizes: Annotated[
        bool, Flag(help="Record with planned or assumed sizes: they are right.")
    ] = False,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Turn a test machine's export into the modulus and strength of a coupon or a device."""
    from gyropt.report import render_curve_files, tabulate_recording, tabulate_specimens

    record_arguments = settings | drop_none(
        {
            "architecture": architecture,
            "lab": lab,
            "surface": surface,
            "build": build,
            "condition": condition,
            "mass_g": mass_g,
            "accept": accept or None,
            "confirm_sizes": confirm_sizes or None,
        }
    )
    if record_arguments and not append:
        flag = get_flag(next(iter(record_arguments)))
        raise InputError(f"{flag} is for recording.", "Add --append TESTS.csv.")
    table, plan_table = flags.apply_table_flags(columns, encoding, append, plan)
    if device:
        coupon_only = sizes | fit | drop_none({"rig_curve": rig_curve, "plan": plan})
        _validate_device_flags(device, coupon_only | record_arguments)
        run_device_curves(
            files,
            device | channels | {"strain_method": strain_method, "encoding": encoding},
            table,
            record_arguments | {"material": material},
            out=out,
            overwrite=overwrite,
            as_json=as_json,
        )
        return
    lookup_table = plan_table
    if append:
        from gyropt.tables import select_plan_table

        lookup_table = select_plan_table(plan_table, table)
    curves = gyropt.curve(
        files,
        rig_curve=rig_curve,
        plan=lookup_table,
        lab=lab,
        material=material,
        strain_method=strain_method,
        encoding=encoding,
        **sizes,
        **channels,
        **fit,
    )
    output_files = render_curve_files(curves) if out else {}
    if out:
        validate_output_paths([out / name for name in output_files], overwrite=overwrite)
    recording = None
    if append:
        recording = gyropt.record(
            curves, table, plan=plan_table, material=material, **record_arguments
        )
    if out:
        write_directory(out, output_files, overwrite=overwrite)

    for specimen in curves.specimens:
        _print_specimen_notes(specimen, confirm_sizes)
    if recording:
        print_notes(*recording.notes)
        if names := ", ".join(recording.doubtful):
            print_notes(f"To record {names}, add --accept or give a --window.")
    if out:
        print_notes(f"Wrote {', '.join(output_files)} in {out}.")
    if as_json:
        print((recording or curves).to_json())
        return
    print_table(*tabulate_specimens(curves.specimens))
    if recording and recording.comparisons:
        print_table(*tabulate_recording(recording), title="Measured against predicted")


def _validate_device_flags(device: Values, other_arguments: Values) -> None:
    if "design" not in device:
        problem = "This is for a test of a whole device."
        raise InputError(problem, "Add the --design that made it.", list(device))
    if names := [name for name in other_arguments if name not in _DEVICE_RECORD_ARGUMENTS]:
        raise InputError(
            "This is for coupons. A device has its design's settings and sizes, and its fixture is "
            "learnt, not subtracted.",
            "Leave it out. To fit between two loads, give --load-window.",
            names,
        )


def _print_paragraph(text: str) -> None:
    if text.startswith("- "):
        print(textwrap.fill(text, _PARAGRAPH_WIDTH, subsequent_indent="  "))
    else:
        print(textwrap.fill(text, _PARAGRAPH_WIDTH), end="\n\n")


def _print_specimen_notes(specimen: Specimen, has_confirmed_sizes: bool) -> None:
    from gyropt.curves import select_unconfirmed_sizes
    from gyropt.report import describe_specimen

    notes = list(describe_specimen(specimen))
    if not has_confirmed_sizes and (sizes := select_unconfirmed_sizes(specimen.sizes)):
        notes.append(f"Give the measured {' and '.join(map(get_flag, sizes))}.")
    print_notes(*(f"{specimen.specimen}: {note}" for note in notes))
