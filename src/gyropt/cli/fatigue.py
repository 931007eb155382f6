"""The command `gyropt fatigue`, and the fatigue form of `gyropt plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import gyropt
from gyropt import options
from gyropt.cli import shared_flags as flags
from gyropt.cli.output import print_notes, print_table, sanitize_text
from gyropt.cli.parameters import Flag, FlagGroup, Values, drop_none

if TYPE_CHECKING:
    from gyropt.models import CurveSelection

_QUERY_PANEL = "Results; each is repeatable"


def run_fatigue(
    *,
    cycles: Annotated[list[float] | None, Flag(options.CYCLES, panel=_QUERY_PANEL)] = None,
    stress_amplitude_mpa: Annotated[
        list[float] | None, Flag(options.STRESS_AMPLITUDE, panel=_QUERY_PANEL)
    ] = None,
    max_stress_mpa: Annotated[
        list[float] | None, Flag(options.MAX_STRESS, panel=_QUERY_PANEL)
    ] = None,
    max_load_kn: Annotated[list[float] | None, Flag(options.MAX_LOAD, panel=_QUERY_PANEL)] = None,
    specimen: Annotated[
        Values,
        FlagGroup(
            options.FATIGUE_DENSITY,
            options.CONDITION,
            *options.FATIGUE_SPECIMEN,
            panel="Specimen; the defaults follow your tests",
        ),
    ],
    material: flags.Material = None,
    lattice: Annotated[
        Values,
        FlagGroup(
            options.ARCHITECTURE,
            options.SURFACE,
            *(option for option in options.SETTINGS if option is not options.DENSITY),
            panel="Lattice, for its static strength",
        ),
    ],
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    bundled: Annotated[
        bool, Flag(help="Use the published prior. Without it, fit a straight line to your tests.")
    ] = True,
    lab: flags.Lab = None,
    out: Annotated[
        Path | None, Flag(metavar="DIR", help="Write the S-N figure and the tables here.")
    ] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Fatigue strength at a life, and life at a stress, with intervals."""
    from gyropt.report import tabulate_fatigue

    [data] = flags.apply_table_flags(columns, encoding, data)
    queries = {
        "cycles": cycles,
        "stress_amplitude_mpa": stress_amplitude_mpa,
        "max_stress_mpa": max_stress_mpa,
        "max_load_kn": max_load_kn,
    }
    analysis = gyropt.fatigue(
        data or (),
        lab=lab,
        material=material,
        bundled=bundled,
        **drop_none(queries),
        **specimen,
        **lattice,
    )
    if out:
        gyropt.save_fatigue(analysis, out, overwrite=overwrite)
    if as_json:
        print(analysis.to_json())
    else:
        _print_subject(analysis.selection)
        for table in tabulate_fatigue(analysis):
            print_table(*table)
    print_notes(*analysis.notes)
    if out:
        print_notes(f"Saved in {out}; open {out / 'sn_curve.png'}.")


def run_fatigue_plan(
    data: list[Path] | None, out: Path | None, *, overwrite: bool, as_json: bool, **arguments: Any
) -> None:
    """Print `plan_fatigue` of `arguments`, and save its table to `out`."""
    from gyropt.report import format_fatigue_plan_summary, tabulate_fatigue_plan

    plan = gyropt.plan_fatigue(data or (), **arguments)
    path = gyropt.save_fatigue_plan(plan, out, overwrite=overwrite) if out else None
    if as_json:
        print(plan.to_json())
    else:
        _print_subject(plan.selection)
        print_table(*tabulate_fatigue_plan(plan))
        print(format_fatigue_plan_summary(plan))
    print_notes(*plan.notes)
    if path:
        print_notes(f"Saved {path}. Fill in cycles and runout, and give it to --data.")


def _print_subject(selection: CurveSelection) -> None:
    from gyropt.report import format_fatigue_evidence, format_fatigue_subject

    lines = format_fatigue_subject(selection), format_fatigue_evidence(selection)
    print(*map(sanitize_text, lines), sep="\n", end="\n\n")
