"""The commands that query a fitted model: `gyropt design`, `predict` and `plan`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import rich_click as click

import gyropt
from gyropt import options
from gyropt.cli import shared_flags as flags
from gyropt.cli.fatigue import run_fatigue_plan
from gyropt.cli.output import print_notes, print_table, sanitize_text, show_stages
from gyropt.cli.parameters import Flag, FlagGroup, Positional, Values
from gyropt.core import InputError, atomic_write

if TYPE_CHECKING:
    import pandas as pd

    from gyropt.models import Predictor

_LIMITS_PANEL = "Limits: a value fixes a setting; LOW:HIGH, LOW: or :HIGH bounds it"

_Limits = Annotated[Values, FlagGroup(*options.LIMITS, panel=_LIMITS_PANEL)]
_TestContext = Annotated[Values, FlagGroup(*options.TEST_CONTEXT, panel="Your lab")]
_Laser = Annotated[Values, FlagGroup(*options.LASER, panel="Your lab")]
_SurfaceOrAny = Annotated[str, Flag(options.SURFACE_OR_ANY)]
_Model = Annotated[
    str,
    Flag(
        help="lab-aware, snn, randwb, sae, glwpt, linear, svr, random-forest, "
        "gradient-boosting, gaussian-process or power-law."
    ),
]


def run_design(
    *,
    architecture: Annotated[
        str | None, Flag(options.ARCHITECTURE, help="sheet or network. Default: either.")
    ] = None,
    surface: _SurfaceOrAny = "gyroid",
    material: flags.Material = None,
    target: Annotated[
        Values,
        FlagGroup(
            *options.LATTICE_TARGETS,
            *options.PART_TARGETS,
            *options.LOAD_TARGETS,
            *options.FATIGUE_TARGETS,
            *options.TARGET_MARGINS,
            panel="Target",
        ),
    ],
    limits: _Limits,
    shape: flags.PartShape,
    field: flags.DensityField = None,
    part_test: Annotated[
        Values,
        FlagGroup(
            *options.PART_TEST, options.LOAD_ANGLE, *options.PART_FATIGUE, panel=flags.PART_PANEL
        ),
    ],
    top: Annotated[int, Flag(help="How many candidates.")] = 5,
    rank: Annotated[str, Flag(help="probability, or paper for its Eq. 7.")] = "probability",
    grid_points: Annotated[
        int | None,
        Flag(
            type=click.IntRange(1),
            metavar="N",
            help="Maximum points for --rank paper. Default: 500000.",
        ),
    ] = None,
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    bundled: flags.Bundled = True,
    lab: flags.Lab = None,
    model: _Model = "lab-aware",
    ensemble: flags.Ensemble = 1,
    context: _TestContext,
    seed: flags.Seed = 0,
    laser: _Laser,
    out: Annotated[
        Path | None, Flag(metavar="DIR", help="Write the report and the file to print here.")
    ] = None,
    candidate: Annotated[int, Flag(help="Which one the report and the files are of.")] = 1,
    slices: Annotated[bool, Flag(help="Add its laser tracks to --out.")] = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Print settings for a target stiffness or strength, of a lattice or of a whole part."""
    from gyropt.report import tabulate_sensitivity

    if slices and not out:
        raise InputError(
            "Slices are files, so they need an output directory.", field=("slices", "out")
        )
    design_target, design_limits = gyropt.Target(**target), gyropt.Limits(**limits)
    [sources] = flags.apply_table_flags(columns, encoding, data)
    if design_target.has_fatigue:
        from gyropt.tables import FatigueTable

        table = FatigueTable.read(
            sources or (),
            stress_ratio=design_target.stress_ratio,
            alloys=[material] if material else [],
        )
        part_test["fatigue_using"] = gyropt.learn_fatigue(table, lab=lab, material=material)
        sources, lab = list(table.compression_sources), lab if table.compression_sources else None
    predictor = _fit_predictor(
        sources,
        laser,
        bundled=bundled,
        lab=lab,
        model=model,
        ensemble=ensemble,
        seed=seed,
        material=material,
    )
    design = gyropt.design(
        architecture,
        design_target,
        design_limits,
        using=predictor,
        top=top,
        rank=rank,
        grid_points=grid_points,
        surface=surface,
        shape=flags.build_shape(shape),
        field=field,
        **context,
        **part_test,
    ).choose(candidate - 1)
    if out:
        with show_stages() as progress:
            gyropt.save_design(design, out, slices=slices, overwrite=overwrite, progress=progress)
    if as_json:
        print(design.to_json())
    else:
        _print_candidates(design.candidates, predictor, f"Target: {design_target}")
        title = f"Sensitivity of candidate {candidate}"
        print_table(*tabulate_sensitivity(design.sensitivity), title=title)
    print_notes(*design.notes)
    if out:
        print_notes(f"Saved in {out}; open {out / 'report.html'}.")


def run_predict(
    *,
    table: Annotated[
        Path | None, Positional(metavar="[SETTINGS]", help="Rows of settings: CSV or Excel.")
    ] = None,
    architecture: flags.Architecture = None,
    settings: flags.Settings,
    surface: flags.Surface = "gyroid",
    material: flags.Material = None,
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    bundled: flags.Bundled = True,
    lab: flags.Lab = None,
    model: _Model = "lab-aware",
    ensemble: flags.Ensemble = 1,
    context: _TestContext,
    seed: flags.Seed = 0,
    laser: _Laser,
    out: Annotated[Path | None, Flag(metavar="FILE", help="Save the rows as CSV.")] = None,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Lattice modulus and yield strength, with 90 % intervals, for given settings."""
    from gyropt.tables import write_csv

    if out and out.suffix.lower() != ".csv":
        raise InputError(f"Predictions are saved as CSV, not as {out.name}.", field="out")
    data, table = flags.apply_table_flags(columns, encoding, data, table)
    predictor = _fit_predictor(
        data,
        laser,
        bundled=bundled,
        lab=lab,
        model=model,
        ensemble=ensemble,
        seed=seed,
        material=material,
    )
    predictions = gyropt.predict(
        table, using=predictor, architecture=architecture, surface=surface, **context, **settings
    )
    if out:
        with atomic_write(out, overwrite=overwrite) as stream:
            write_csv(predictions.rows, stream)
    if as_json:
        sys.stdout.writelines(predictions.iter_json())
        print()
    elif not out:
        _print_candidates(predictions.rows, predictor, "Predictions")
    print_notes(*predictions.notes)
    if out:
        print_notes(f"Saved {len(predictions.rows):,} predictions in {out}.")


def run_plan(
    *,
    architecture: Annotated[
        str | None, Flag(options.ARCHITECTURE, help="sheet or network. Default: both.")
    ] = None,
    count: Annotated[int, Flag(options.COUNT)] = 4,
    replicates: Annotated[int, Flag(options.REPLICATES)] = 1,
    strategy: Annotated[str | None, Flag(options.STRATEGY)] = None,
    surface: _SurfaceOrAny = "gyroid",
    material: flags.Material = None,
    target: Annotated[
        Values, FlagGroup(*options.LATTICE_TARGETS, *options.TARGET_MARGINS, panel="Target")
    ],
    limits: _Limits,
    fatigue: Annotated[Values, FlagGroup(*options.FATIGUE_PLAN, panel="Fatigue tests")],
    data: flags.Data = None,
    columns: flags.Columns = None,
    encoding: flags.Encoding = None,
    bundled: flags.Bundled = True,
    lab: flags.Lab = None,
    context: _TestContext,
    seed: flags.Seed = 0,
    laser: _Laser,
    out: Annotated[
        Path | None,
        Flag(metavar="DIR", help="Write the sheet and the plate here; or name the .csv."),
    ] = None,
    coupon: Annotated[str, Flag(options.COUPON)] = "cube",
    cells: Annotated[
        int | None, Flag(help="Cells across a coupon, 5 to 20. Default: 5 to 8.")
    ] = None,
    slices: Annotated[bool, Flag(help="Slice the plate too.")] = True,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Choose the next specimens to build, as one plate, or the next fatigue tests."""
    has_target = target != {option.name: option.default for option in options.TARGET_MARGINS}
    [data] = flags.apply_table_flags(columns, encoding, data)
    if fatigue or strategy == "fatigue":
        limits.pop(options.MIN_WALL.name)
        static_only = {
            "modulus_mpa": has_target,
            "replicates": replicates != 1,
            "strategy": strategy not in (None, "fatigue"),
            options.PORE.name: options.PORE.name in limits,
        } | {name: True for name, value in limits.items() if isinstance(value, tuple)}
        if names := [name for name, is_given in static_only.items() if is_given]:
            problem = "A fatigue plan takes no target, range, pore size, replicates or strategy."
            raise InputError(problem, "Give single settings, and a count.", names)
        run_fatigue_plan(
            data,
            out,
            overwrite=overwrite,
            as_json=as_json,
            count=count,
            seed=seed,
            lab=lab,
            bundled=bundled,
            material=material,
            architecture=architecture,
            surface=None if surface == "gyroid" else surface,
            condition=context.get(options.CONDITION.name),
            **fatigue,
            **limits,
        )
        return
    plan_target = gyropt.Target(**target) if has_target else None
    plan_limits = gyropt.Limits(**limits)
    predictor = _fit_predictor(data, laser, bundled=bundled, lab=lab, seed=seed, material=material)
    plan = gyropt.plan(
        architecture,
        count,
        plan_limits,
        target=plan_target,
        strategy=strategy,
        using=predictor,
        replicates=replicates,
        surface=surface,
        **context,
    )
    sheet_path = None
    if out:
        with show_stages() as progress:
            sheet_path = gyropt.save_plan(
                plan,
                out,
                coupon=coupon,
                cells=cells,
                slices=slices,
                overwrite=overwrite,
                progress=progress,
            )
    if as_json:
        print(plan.to_json())
    else:
        _print_candidates(plan.candidates, predictor, f"Next builds, by strategy {plan.strategy}")
    print_notes(*plan.notes)
    if sheet_path:
        print_notes(
            f"Saved {sheet_path} and its plate. "
            f"To record: gyropt curve FILE... --append {sheet_path}"
        )


def _fit_predictor(data: list[Path] | None, laser: Values, **arguments: Any) -> Predictor:
    return gyropt.learn(data or (), laser=gyropt.Laser(**laser), **arguments)


def _print_candidates(rows: pd.DataFrame, predictor: Predictor, title: str) -> None:
    from gyropt.report import (
        format_provenance,
        tabulate_details,
        tabulate_predictions,
        tabulate_settings,
    )

    print(title, sanitize_text(format_provenance(predictor, rows)), sep="\n", end="\n\n")
    print_table(*tabulate_settings(rows))
    print_table(*tabulate_predictions(rows))
    print_table(*tabulate_details(rows))
