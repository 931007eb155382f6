"""`gyropt curve`: from machines' exports to each specimen's properties."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gyropt import tables  # lazy: pandas loads only if an annotation is evaluated
from gyropt.core import (
    AREA,
    COLUMNS,
    CONDITION,
    CROSSHEAD,
    HEIGHT,
    MATERIAL,
    SIZE_SOURCE,
    Alloy,
    AlloyLike,
    InputError,
    Role,
    SizeSource,
    get_column_names,
    match_alloy,
    parse_strain_method,
    prefix_errors,
    resolve_alloy,
)
from gyropt.curves.channels import Channel, Sensor
from gyropt.curves.diagnostics import diagnose_magnitudes, is_gauge_unmounted, validate_magnitudes
from gyropt.curves.exports import ReadOptions, SpecimenLog, read_export
from gyropt.curves.preamble import Dimensions
from gyropt.curves.preprocessing import orient_compression, remove_artifacts
from gyropt.curves.quantities import compute_quantities
from gyropt.curves.results import Curves, NamedTest, Size, Specimen
from gyropt.curves.rig import Rig, read_rig
from gyropt.curves.segmentation import is_label_header
from gyropt.curves.sizing import SizeResolver
from gyropt.curves.trace import Trace

_GAUGE_METHODS = ("extensometer", "dic")
_MIN_SIZE, _MAX_SIZE = 1e-6, 1e12  # in any unit; beyond them the arithmetic overflows


@dataclass(frozen=True)
class _AnalysisOptions:
    dimensions: Dimensions
    window_mpa: tuple[float, float] | None
    rig: Rig | None
    strain_method: str | None


@dataclass(frozen=True)
class _PlanEntry:
    """A specimen's cells on a plan, by column. `row` is empty if no row has the specimen's name."""

    row: dict[str, Any] = field(default_factory=dict)

    @property
    def sizes(self) -> dict[str, Size]:
        """The row's area and height. They count as planned unless the row gives another source."""
        source = SizeSource(self.row.get(SIZE_SOURCE, SizeSource.PLANNED))
        return {name: Size(self.row[name], source) for name in (AREA, HEIGHT) if name in self.row}

    @property
    def alloy(self) -> Alloy | None:
        return match_alloy(self.row[MATERIAL]) if MATERIAL in self.row else None

    @property
    def design(self) -> str:
        """The settings that replicates have in common, such as `sheet, 200 W, 30 %, HIP`."""
        names = [*get_column_names(Role.DESIGN), MATERIAL, CONDITION]
        cells = ((self.row[name], COLUMNS[name].unit) for name in names if name in self.row)
        return ", ".join(f"{cell:g} {unit}" if unit else cell for cell, unit in cells)


def curve(
    files: Sequence[Path | str] | Path | str,
    *,
    area_mm2: float | None = None,
    height_mm: float | None = None,
    gauge_length_mm: float | None = None,
    load_column: str | None = None,
    travel_column: str | None = None,
    window_mpa: tuple[float, float] | None = None,
    rig_stiffness_n_mm: float | None = None,
    rig_curve: Path | str | None = None,
    plan: tables.Table | tables.TestTable | None = None,
    lab: str | None = None,
    material: AlloyLike | None = None,
    strain_method: str | None = None,
    encoding: str | None = None,
) -> Curves:
    """Read test machines' exports, and compute the ISO 13314 quantities of each specimen.

    Parameters
    ----------
    files : path or sequence of paths
        Exports, as CSV, text or Excel.
    area_mm2, height_mm, gauge_length_mm : float, optional
        Measured sizes. Without them, sizes come from the export or from `plan`. Each specimen's
        `sizes` gives the source, and `record` requires planned and assumed ones to be confirmed.
    load_column, travel_column : str, optional
        A column's name or number, with a unit if it has none: `"3:kN"`.
    window_mpa : (float, float), optional
        The stresses to fit the modulus between.
    rig_stiffness_n_mm : float, optional
        Subtracts the rig's travel from the crosshead's.
    rig_curve : path, optional
        The same, from an export of platen on platen.
    plan : table, optional
        A sheet on which each specimen is found by name.
    lab : str, optional
        The lab whose rows of `plan` are matched first.
    material : str or Alloy, optional
        A result beyond this solid, or by default beyond any metal, is rejected as a misreading.
    strain_method : str, optional
        How the travel was measured, where the column's name does not say.
    encoding : str, optional
        The codec of exports that are not UTF-8; the default is detected.

    Returns
    -------
    Curves
        One specimen for each curve, in the order of `files`.

    Raises
    ------
    InputError
        If an argument is out of range, an export has no curve, its load or travel is ambiguous, a
        required size is missing, or a result is impossible for a metal.
    """
    paths = list_export_paths(files)
    dimensions = Dimensions(area_mm2, height_mm, gauge_length_mm)
    _validate_arguments(dimensions, window_mpa, rig_stiffness_n_mm, rig_curve)
    read_options = ReadOptions(load_column, travel_column, encoding)
    rig = Rig.from_stiffness(rig_stiffness_n_mm) if rig_stiffness_n_mm else None
    if rig_curve:
        rig = read_rig(Path(rig_curve), read_options)
    options = _AnalysisOptions(
        dimensions, window_mpa, rig, strain_method and parse_strain_method(strain_method)
    )
    alloy = resolve_alloy(material) if material else None

    find_plan_entry, specimens = _build_plan_lookup(plan, alloy, lab), []
    for log in (log for path in paths for log in read_export(path, read_options)):
        with prefix_errors(log.names[0]):
            entry = find_plan_entry(log)
            specimen = _analyze_best_travel(log, options, entry.sizes)
            validate_magnitudes(specimen, alloy or entry.alloy)
            warnings = (*diagnose_magnitudes(specimen, alloy or entry.alloy), *specimen.doubts)
            specimens.append(replace(specimen, design=entry.design, doubts=warnings))
    return Curves(tuple(disambiguate_names(specimens)))


def list_export_paths(files: Sequence[Path | str] | Path | str) -> list[Path]:
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else list(map(Path, files))
    if not paths:
        raise InputError("There is no file to read.", "Name one or more exports.", "files")
    return paths


def _validate_arguments(
    dimensions: Dimensions,
    window_mpa: tuple[float, float] | None,
    rig_stiffness_n_mm: float | None,
    rig_curve: Path | str | None,
) -> None:
    for name, value in (asdict(dimensions) | {"rig_stiffness_n_mm": rig_stiffness_n_mm}).items():
        if value is not None and not _MIN_SIZE <= value <= _MAX_SIZE:
            raise InputError(
                f"{name} must be between {_MIN_SIZE:g} and {_MAX_SIZE:g}, got {value:g}.",
                "Give a positive value.",
                name,
            )
    if window_mpa and not 0 <= window_mpa[0] < window_mpa[1] < math.inf:
        raise InputError(
            "The window must be two finite stresses with 0 ≤ low < high, "
            f"got {window_mpa[0]:g} and {window_mpa[1]:g} MPa.",
            "Give the lower first.",
            "window_mpa",
        )
    if rig_stiffness_n_mm and rig_curve:
        raise InputError(
            "The rig is given twice.",
            "Give its stiffness or its curve, not both.",
            ["rig_stiffness_n_mm", "rig_curve"],
        )


def _build_plan_lookup(
    plan: tables.Table | tables.TestTable | None, alloy: Alloy | None, lab: str | None
) -> Callable[[SpecimenLog], _PlanEntry]:
    """Return a function that finds a specimen on `plan`. `alloy` may be a user-defined one."""
    if plan is None:
        return lambda log: _PlanEntry()
    # Imported here because pandas would double the time of a run without a plan.
    from gyropt.tables import find_planned_row, read_plan

    rows = read_plan(plan, [alloy] if alloy else [])
    return lambda log: _PlanEntry(find_planned_row(rows, log.names, log.curve_id, lab))


def _analyze_best_travel(
    log: SpecimenLog, options: _AnalysisOptions, planned_sizes: dict[str, Size]
) -> Specimen:
    """Use a gauge on the specimen, unless it was not mounted or the crosshead is requested."""
    preferred, *crossheads = log.travels
    if crossheads and options.strain_method == CROSSHEAD:
        return _analyze_log(log, crossheads[0], options, planned_sizes)
    specimen = _analyze_log(log, preferred, options, planned_sizes)
    is_valid = specimen.yield_strength_mpa and not (specimen.doubts or is_gauge_unmounted(specimen))
    if is_valid or not crossheads or options.strain_method in _GAUGE_METHODS:
        return specimen
    options = replace(options, dimensions=replace(options.dimensions, gauge_length_mm=None))
    try:
        with prefix_errors(f"{preferred} gives no possible modulus, so the crosshead is needed"):
            fallback = _analyze_log(log, crossheads[0], options, planned_sizes)
    except InputError:
        if is_gauge_unmounted(specimen):
            raise
        return specimen
    if is_gauge_unmounted(fallback) or not is_gauge_unmounted(specimen, fallback):
        return specimen
    note = f"{preferred} is passed over: it gives no possible modulus, as if it was not mounted."
    return replace(fallback, notes=(note, *fallback.notes))


def _analyze_log(
    log: SpecimenLog, travel: Sensor, options: _AnalysisOptions, planned_sizes: dict[str, Size]
) -> Specimen:
    method, rig, rig_notes = options.strain_method or travel.strain_method, options.rig, []
    if rig and method in _GAUGE_METHODS:
        rig = None
        rig_notes.append("The rig is not subtracted, as an extensometer's reading excludes it.")
    resolver = SizeResolver(log, travel, options.dimensions, planned_sizes)
    area_mm2 = resolver.resolve_area_mm2(is_required=bool(rig))
    if method in _GAUGE_METHODS:
        length_mm = resolver.resolve_gauge_length_mm()
    else:
        length_mm = resolver.resolve_height_mm(is_required=bool(rig))
    height = resolver.sizes.get(HEIGHT)
    load_channel, stress_mpa = log.load.normalize_values(area_mm2)
    travel_channel, strain = travel.normalize_values(length_mm)

    raw, row_notes = build_trace(strain, stress_mpa)
    peak_mpa = float(raw.stress_mpa.max())
    trace, artifact_notes = remove_artifacts(raw)
    quantities = compute_quantities(trace, options.window_mpa)
    if rig and area_mm2 and length_mm:
        trace, method = rig.subtract_deflection(trace, quantities, area_mm2, length_mm), "corrected"
        quantities = compute_quantities(trace, options.window_mpa)
    return Specimen(
        **vars(replace(quantities, doubts=(*resolver.warnings, *quantities.doubts))),
        specimen=log.names[0],
        other_names=tuple(log.names[1:]),
        file=log.file,
        curve_id=log.curve_id,
        points=len(load_channel.finite_values),
        peak_stress_mpa=peak_mpa,
        peak_force_n=peak_mpa * area_mm2 if area_mm2 else None,
        area_mm2=area_mm2,
        height_mm=length_mm,
        volume_mm3=area_mm2 * height.value if area_mm2 and height else None,
        sizes=resolver.sizes,
        load_column=str(load_channel),
        travel_column=str(travel_channel),
        columns=_describe_columns(log, travel, load_channel, travel_channel),
        strain_method=method,
        rig_corrected=method != CROSSHEAD,
        window_given=options.window_mpa is not None,
        notes=(*log.notes, *rig_notes, *resolver.notes, *row_notes, *artifact_notes),
        trace=trace,
    )


def build_trace(strain: np.ndarray, stress_mpa: np.ndarray) -> tuple[Trace, list[str]]:
    """Return the rows that have both values, with compression positive, and notes on the rest."""
    has_strain, has_stress = np.isfinite(strain), np.isfinite(stress_mpa)
    is_complete, notes = has_strain & has_stress, []
    if np.count_nonzero(is_complete) < 3:
        raise InputError(
            "The load and the travel share no rows.", "Choose another column.", "travel_column"
        )
    if row_count := np.count_nonzero(has_strain != has_stress):
        notes.append(
            f"Rows that lack a readable load or travel are left out: {row_count:,} in all."
        )
    if not is_complete.all():
        strain, stress_mpa = strain[is_complete], stress_mpa[is_complete]
    return Trace(*orient_compression(strain, stress_mpa)), notes


def _describe_columns(
    log: SpecimenLog, travel: Sensor, load_channel: Channel, travel_channel: Channel
) -> dict[str, str]:
    """Return the role of each column of the export, by its numbered label."""
    roles = {
        log.load.measured: "area",
        log.load.normalized: "area",
        travel.measured: "length",
        travel.normalized: "length",
    }
    roles |= {channel: "label" for channel in log.channels if is_label_header(channel.header.name)}
    roles |= {load_channel: "load", travel_channel: "travel"}
    return {channel.numbered_label: roles.get(channel, "not used") for channel in log.channels}


def disambiguate_names[T: NamedTest](specimens: list[T]) -> Iterator[T]:
    """Prefix a repeated name with its directory or file: some machines write `*/specimen.dat`."""
    name_counts = Counter(s.specimen for s in specimens)
    directory_counts = Counter((s.specimen, s.file.absolute().parent) for s in specimens)
    for specimen in specimens:
        name, directory = specimen.specimen, specimen.file.absolute().parent
        if name_counts[name] == 1:
            yield specimen
        else:
            prefix = (
                directory.name if directory_counts[name, directory] == 1 else specimen.file.stem
            )
            yield replace(specimen, specimen=f"{prefix}/{name}", other_names=specimen.names)
