"""`gyropt simulate`: the ideal stiffness and strength of a unit cell, or of a whole part."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import gyropt
from gyropt import options
from gyropt.cli import shared_flags as flags
from gyropt.cli.output import print_notes, print_table, show_progress
from gyropt.cli.parameters import Flag, FlagGroup, Values, drop_none
from gyropt.core import (
    COMPRESSION,
    FRACTION,
    SERIAL,
    TI64,
    Alloy,
    InputError,
    Unit,
    Workers,
    make_safe_stems,
    parse_quantity,
    parse_series,
    parse_value,
    validate_output_paths,
)
from gyropt.options import Option

_SOLID_PANEL = "Constants in place of the alloy's"
_SWEEP_HINT = "Write a sweep as LOW:HIGH:STEP, such as 10:60:5."
_MIN_SWEEP_STEP_PCT = 0.01


class _GradedDensity(list[float]):
    """The densities at the two ends of a graded part, as opposed to a sweep of two."""


def _parse_densities(text: str, unit: Unit) -> list[float]:
    """Parse one density, the two of a grade, or the sweep LOW:HIGH:STEP."""
    if text.count(":") < 2:
        densities = parse_series(text, unit)
        if len(densities) > 2:
            raise InputError(f"Cannot read {text!r}.", _SWEEP_HINT)
        return _GradedDensity(densities) if len(densities) == 2 else densities
    if text.count(":") > 2:
        raise InputError(f"Cannot read {text!r}.", _SWEEP_HINT)
    low_text, high_text, step_text = text.split(":")
    low, high = parse_series(f"{low_text}:{high_text}", unit)
    is_in_fractions = low != parse_quantity(low_text, "%")
    step = parse_value(step_text, unit) if is_in_fractions else parse_quantity(step_text, "%")
    if not (0 < low <= high <= 100 and step >= _MIN_SWEEP_STEP_PCT):
        raise InputError(
            f"{text} must rise, within 0 to 100 %, in steps of {_MIN_SWEEP_STEP_PCT} % or more."
        )
    step_count = math.floor((high - low) / step + 1e-9)
    return [round(low + index * step, 9) for index in range(step_count + 1)]


def _parse_direction(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, re.split(r"[,\s]+", text.strip("[]() "))))
    except ValueError:
        raise InputError(f"Cannot read {text!r}. Write three numbers, such as 1,2,0.") from None


_DENSITIES = replace(
    options.DENSITY,
    help="62, 62% or 0.62. Repeat it, or write 10:60:5, for a sweep. 30:60 grades a part.",
    example="",
    parser=_parse_densities,
)
_DIRECTIONS = Option(
    "directions", "Direction", "Add the modulus along it. Repeatable.", parser=_parse_direction
)
_SOLID_MODULUS = Option("solid_modulus_mpa", "Solid modulus", "Young's modulus.", "MPa")
_SOLID_YIELD = Option("solid_yield_mpa", "Solid yield", "Yield strength.", "MPa")
_POISSON = Option("poisson", "Poisson's ratio", "Poisson's ratio.", FRACTION)


def run_simulate(
    *,
    architecture: Annotated[str, Flag(options.ARCHITECTURE)],
    density_lists: Annotated[list[Any] | None, Flag(_DENSITIES)] = None,
    cell_mm: Annotated[
        float | None, Flag(options.CELL, help="Unit cell size. With no part, it scales exports.")
    ] = None,
    surface: flags.Surface = "gyroid",
    material: Annotated[Alloy, Flag(options.MATERIAL, metavar="ALLOY")] = TI64,
    strength: Annotated[
        bool | None,
        Flag(
            spelling="--yield/--no-yield",
            help="Add the 0.2 % offset strength, or a part's yield load. "
            "Default: only under a --load other than compression.",
        ),
    ] = None,
    resolution: Annotated[
        int | None, Flag(help="Voxels along a cell: by default 64. For a part, the minimum.")
    ] = None,
    directions: Annotated[list[Any] | None, Flag(_DIRECTIONS, metavar="X,Y,Z")] = None,
    shape: flags.PartShape,
    part_arguments: Annotated[
        Values,
        FlagGroup(
            options.FIELD,
            *options.GRADING,
            options.METHOD,
            options.LOAD,
            options.LOAD_ANGLE,
            options.PLATENS,
            panel=flags.PART_PANEL,
        ),
    ],
    solid_modulus_mpa: Annotated[float | None, Flag(_SOLID_MODULUS, panel=_SOLID_PANEL)] = None,
    solid_yield_mpa: Annotated[float | None, Flag(_SOLID_YIELD, panel=_SOLID_PANEL)] = None,
    poisson: Annotated[float | None, Flag(_POISSON, metavar="RATIO", panel=_SOLID_PANEL)] = None,
    out: Annotated[
        Path | None, Flag(metavar="DIR", help="Write the figures and tables here.")
    ] = None,
    export: Annotated[
        list[Path] | None,
        Flag(
            metavar="FILE",
            help="Fields (.vtk), an Abaqus or CalculiX job (.inp), a part's Ansys job (.cdb), or "
            "a cell's material card (.inc). Repeatable.",
        ),
    ] = None,
    jobs: flags.Jobs = 1,
    scheduler: flags.Scheduler = None,
    as_json: flags.Json = False,
    overwrite: flags.Overwrite = False,
) -> None:
    """Find the stiffness and strength of an endless lattice, or of a part, by finite elements."""
    from gyropt.report import list_simulation_files, tabulate_simulation
    from gyropt.simulation import validate_export_paths

    part_shape = flags.build_shape(shape)
    density_lists, export_paths = density_lists or [], export or []
    workers = Workers(jobs, scheduler)
    densities = [density for density_list in density_lists for density in density_list]
    has_grade = any(isinstance(density_list, _GradedDensity) for density_list in density_lists)
    if part_shape:
        simulation_type = "part"
        cell_arguments = {"directions": directions, "jobs": jobs != 1, "scheduler": scheduler}
        is_sweep = len(density_lists) > 1 or (len(densities) > 1 and not has_grade)
        _raise_if_any(cell_arguments, "This is for an endless lattice, not for a part.")
        _raise_if_any({"density_pct": is_sweep}, "A part is not swept.")
        _raise_if_any({"cell_mm": cell_mm is None}, "A part needs the size of its cell.")
    else:
        is_sweep = len(densities) > 1
        simulation_type = "sweep" if is_sweep else "cell"
        _raise_if_any(
            part_arguments, "This needs a part: give a size, a cylinder or a file to fill."
        )
        _raise_if_any({"density_pct": not densities}, "Give a density.")
        _raise_if_any({"density_pct": has_grade}, _SWEEP_HINT)
        _raise_if_any(
            {"export": export_paths and is_sweep}, "It writes one cell. Give one --density."
        )
    validate_export_paths(export_paths, is_part=simulation_type == "part", overwrite=overwrite)
    loads = list(dict.fromkeys(part_arguments.pop("load", [COMPRESSION])))
    _raise_if_any({"export": export_paths and loads[1:]}, "It writes one case. Give one --load.")
    stems = make_safe_stems(Path(load).stem for load in loads) if loads[1:] else [""]
    directories = [out / stem for stem in stems] if out else []
    output_paths = [
        d / name for d in directories for name in list_simulation_files(simulation_type)
    ]
    validate_output_paths(output_paths, overwrite=overwrite)
    export_paths = [path for path in export_paths if path not in output_paths]

    constants = drop_none(
        {
            "modulus_mpa": solid_modulus_mpa,
            "yield_strength_mpa": solid_yield_mpa,
            "poisson": poisson,
        }
    )
    if constants:
        material = Alloy(f"modified {material}", replace(material.solid, **constants))
    arguments: Values = drop_none(
        {
            "cell_mm": cell_mm,
            "resolution": resolution,
            "directions": directions,
            "strength": strength,
        }
    ) | {"surface": surface, "material": material}
    result: Any
    if part_shape:
        result = gyropt.simulate_part(
            architecture,
            densities or None,
            shape=part_shape,
            load=loads if loads[1:] else loads[0],
            **part_arguments,
            **arguments,
        )
    else:
        result = _simulate_cells(architecture, densities, workers, arguments)

    simulations = result.simulations if loads[1:] else [result]
    for simulation, directory in zip(simulations, directories, strict=False):
        gyropt.save_simulation(simulation, directory, overwrite=overwrite)
    export_notes = [gyropt.export_model(result, path, overwrite=overwrite) for path in export_paths]
    print_notes(*result.notes, *dict.fromkeys(chain.from_iterable(export_notes)))
    if as_json:
        print(result.to_json())
    else:
        for table in chain.from_iterable(map(tabulate_simulation, simulations)):
            print_table(*table)


def _simulate_cells(
    architecture: str, densities: list[float], workers: Workers, arguments: Values
) -> Any:
    """Return the simulation of one unit cell, or the sweep of several."""
    if len(densities) == 1 and workers == SERIAL:
        return gyropt.simulate(architecture, densities[0], **arguments)
    with show_progress("Solving") as progress:
        sweep = gyropt.simulate_sweep(
            architecture, densities, workers=workers, progress=progress, **arguments
        )
    return sweep if len(densities) > 1 else sweep.simulations[0]


def _raise_if_any(conditions: Mapping[str, Any], problem: str) -> None:
    """Raise InputError for the fields whose value in `conditions` is true."""
    if fields := [field for field, is_invalid in conditions.items() if is_invalid]:
        raise InputError(problem, field=fields)
