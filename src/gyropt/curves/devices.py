"""`gyropt.analyze_devices`: from exports of whole devices to their stiffness and yield load.

A device's curve is analysed as a coupon's. Its load, in kN or N·m, stands for the stress, and its
travel is scaled so that the design's yield offset is the coupon's offset strain.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from gyropt import __version__
from gyropt.core import (
    CROSSHEAD,
    LATTICE_MODULUS,
    MODE_COLUMNS,
    MODULUS,
    TORSION,
    YIELD,
    InputError,
    ModeColumns,
    Result,
    parse_strain_method,
    prefix_errors,
)
from gyropt.curves.analysis import build_trace, disambiguate_names, list_export_paths
from gyropt.curves.channels import AXIAL, TORSIONAL, Sensor
from gyropt.curves.elastic import ElasticLine
from gyropt.curves.exports import ReadOptions, SpecimenLog, read_export
from gyropt.curves.preprocessing import remove_artifacts
from gyropt.curves.quantities import YIELD_OFFSET, compute_quantities
from gyropt.curves.results import NamedTest, Quantities
from gyropt.curves.trace import Trace
from gyropt.tables import DesignReference, DesignSource

_N_PER_KN = 1000
# A reading over the simulated value. Outside the first range it gets a warning, and outside the
# second it is a misread export. Plastic blocks can be 200 times as compliant as a cage, and a cage
# that slips in its pockets can yield at a tenth of its simulated torque.
_RATIO_RANGES = {
    LATTICE_MODULUS: ((1 / 300, 2), (1 / 1000, 8)),
    YIELD: ((1 / 2, 2), (1 / 30, 8)),
}
_MAX_OFFSET_ERROR = 0.25  # of the offset: the standard error of the elastic line's travel at yield


@dataclass(frozen=True, kw_only=True)
class DeviceTest(NamedTest):
    """One test of a whole device. Loads are in kN and travels in mm or, in torsion, N·m and °.

    Attributes
    ----------
    load_column, travel_column, strain_method
        As for a coupon's `Specimen`.
    load : str
        The load mode.
    stiffness, yield_load : float or None
        As read, with the fixture. The JSON document has them under the mode's column names.
    offset : float
        The permanent travel that defines yield.
    window : (float, float) or None
        The loads between which the stiffness is fitted.
    doubts : tuple of str
        Warnings: reasons to inspect the curve before its results are used.
    trace, quantities
        The samples and their analysis, as those of a coupon; see `travel_per_strain`.
    """

    load: str
    stiffness: float | None
    yield_load: float | None
    offset: float
    window: tuple[float, float] | None
    window_given: bool
    load_column: str
    travel_column: str
    strain_method: str
    doubts: tuple[str, ...]
    notes: tuple[str, ...]
    trace: Trace = field(repr=False, compare=False)
    quantities: Quantities = field(repr=False, compare=False)

    @property
    def columns(self) -> ModeColumns:
        return MODE_COLUMNS[self.load]

    @property
    def travel_per_strain(self) -> float:
        return self.offset / YIELD_OFFSET

    @property
    def readings(self) -> dict[str, float | None]:
        """The stiffness and the yield load, by the lattice property that each depends on."""
        return {LATTICE_MODULUS: self.stiffness, YIELD: self.yield_load}

    def get_contents(self) -> dict[str, Any]:
        columns = self.columns
        keys = {
            "stiffness": columns.test_stiffness,
            "yield_load": columns.yield_load,
            "offset": columns.offset,
            "window": "window_nm" if self.load == TORSION else "window_kn",
        }
        names = (member.name for member in fields(self) if member.compare)
        return {keys.get(name, name): getattr(self, name) for name in names}


@dataclass(frozen=True)
class DeviceCurves(Result):
    """The result of `analyze_devices`.

    Attributes
    ----------
    specimens : tuple of DeviceTest
        In the order of the files.
    design : DesignReference
    load : str
        The load mode.
    """

    specimens: tuple[DeviceTest, ...]
    design: DesignReference
    load: str

    def get_contents(self) -> dict[str, Any]:
        return {
            "specimens": [specimen.get_contents() for specimen in self.specimens],
            "design": self.design.get_cells(self.load),
            "version": __version__,
        }


def analyze_devices(
    files: Sequence[Path | str] | Path | str,
    design: DesignSource,
    *,
    load: str | None = None,
    load_column: str | None = None,
    travel_column: str | None = None,
    load_window: tuple[float, float] | None = None,
    strain_method: str | None = None,
    encoding: str | None = None,
) -> DeviceCurves:
    """Read tests of whole devices, and find the stiffness and the yield load of each.

    Yield is at the permanent travel that defines it in the design's own simulation.

    Parameters
    ----------
    files : path or sequence of paths
        Exports of force and displacement or, in torsion, of torque and angle.
    design : path or Design
        The design that made the devices: its output directory, its candidates.json, or itself.
    load : {"compression", "shear", "torsion"}, optional
        The mode of the tests. It is required if the design was rated in several.
    load_column, travel_column : str, optional
        A column's name or number, with a unit if it has none: `"3:kN"`, `"2:deg"`.
    load_window : (float, float), optional
        The loads to fit the stiffness between, in kN or N·m.
    strain_method : str, optional
        The default is the crosshead, if the export has one. Any other method leaves the fixture
        out, and so cannot teach its stiffness.
    encoding : str, optional
        The codec of exports that are not UTF-8; the default is detected.

    Returns
    -------
    DeviceCurves

    Raises
    ------
    InputError
        If the design has no part or was not rated in `load`, an export has no such curve, or a
        result is impossibly far from the design's simulation.
    """
    paths, reference = list_export_paths(files), DesignReference.read(design)
    mode, method = reference.select_mode(load), strain_method and parse_strain_method(strain_method)
    if load_window and not 0 <= load_window[0] < load_window[1] < math.inf:
        raise InputError(
            "load_window must be two finite loads with 0 ≤ low < high, got "
            f"{load_window[0]:g} and {load_window[1]:g}.",
            "Give the lower first.",
            "load_window",
        )
    units = TORSIONAL if mode == TORSION else AXIAL
    options, tests = ReadOptions(load_column, travel_column, encoding, units), []
    for log in (log for path in paths for log in read_export(path, options)):
        with prefix_errors(log.names[0]):
            offset = reference.modes[mode][MODE_COLUMNS[mode].offset]
            test = _analyze_device_log(log, mode, offset, load_window, method)
            warnings = (*_compare_with_simulation(test, reference), *test.doubts)
            tests.append(replace(test, doubts=warnings))
    return DeviceCurves(tuple(disambiguate_names(tests)), reference, mode)


def _analyze_device_log(
    log: SpecimenLog,
    mode: str,
    offset: float,
    window: tuple[float, float] | None,
    strain_method: str | None,
) -> DeviceTest:
    sensor = _select_travel(log, strain_method)
    load, travel = log.load.measured, sensor.measured
    if not (load and travel):
        raise InputError(
            f"A device test needs a force and a displacement, got {log.load} and {sensor}.",
            "Export those channels, and not a stress or a strain.",
            ("load_column", "travel_column"),
        )
    columns, travel_per_strain = MODE_COLUMNS[mode], offset / YIELD_OFFSET
    loads = load.values if mode == TORSION else load.values / _N_PER_KN
    raw, row_notes = build_trace(travel.values / travel_per_strain, loads)
    trace, artifact_notes = remove_artifacts(raw)
    quantities = compute_quantities(trace, window, columns.load_unit)
    slope, notes = quantities.youngs_modulus_mpa, [*log.notes, *row_notes, *artifact_notes]
    warnings = (*quantities.doubts, *_diagnose_offset(quantities))
    if not slope:
        warnings = (f"There is no stiffness: {quantities.reasons[MODULUS]}.",)
    elif not quantities.yield_strength_mpa:
        notes.append(
            f"There is no yield load: the test ends, or the device breaks, before a permanent "
            f"travel of {offset:.3g} {columns.travel_unit}."
        )
    return DeviceTest(
        specimen=log.names[0],
        other_names=tuple(log.names[1:]),
        file=log.file,
        curve_id=log.curve_id,
        points=len(load.finite_values),
        load=mode,
        stiffness=slope and slope / travel_per_strain,
        yield_load=quantities.yield_strength_mpa,
        offset=offset,
        window=quantities.window_mpa,
        window_given=window is not None,
        load_column=str(load),
        travel_column=str(travel),
        strain_method=strain_method or sensor.strain_method,
        doubts=warnings,
        notes=tuple(notes),
        trace=trace,
        quantities=quantities,
    )


def _select_travel(log: SpecimenLog, strain_method: str | None) -> Sensor:
    """Return the crosshead, by which devices are quoted, unless a gauge is requested."""
    return log.travels[-1 if strain_method in (None, CROSSHEAD, "corrected") else 0]


def _diagnose_offset(quantities: Quantities) -> Iterator[str]:
    """Warn if the offset, which a compliant fixture dwarfs, is within the elastic line's error."""
    curve, window, yield_load = (
        quantities.loading,
        quantities.window_mpa,
        quantities.yield_strength_mpa,
    )
    if not (curve and window and yield_load):
        return
    first, last = curve.find_crossings(list(window))
    line = ElasticLine.fit(curve[first : last + 1])
    elastic_strain = yield_load / line.modulus_mpa
    error = elastic_strain * line.standard_error_mpa / line.modulus_mpa
    if error > _MAX_OFFSET_ERROR * YIELD_OFFSET:
        yield (
            f"The yield offset is only {100 * YIELD_OFFSET / elastic_strain:.2g} % of the elastic "
            "travel, and the slope is too uncertain to locate it."
        )


def _compare_with_simulation(test: DeviceTest, design: DesignReference) -> Iterator[str]:
    """Yield a warning for an unlikely reading, and raise InputError for an impossible one."""
    for name, reading in test.readings.items():
        if not reading:
            continue
        simulated = design.modes[test.load][test.columns.get_simulated(name)]
        unit = test.columns.load_unit + ("" if name == YIELD else f"/{test.columns.travel_unit}")
        message = (
            f"Its {'yield' if name == YIELD else 'stiffness'} of {reading:.3g} {unit} is "
            f"{reading / simulated:.2g} times that simulated for {design.name} in {test.load}."
        )
        (low, high), (min_ratio, max_ratio) = _RATIO_RANGES[name]
        if not min_ratio <= reading / simulated <= max_ratio:
            raise InputError(
                f"{message} The limits are {min_ratio:.2g} and {max_ratio:g}.",
                f"Check the design, the mode, and the units of {test.load_column} and "
                f"{test.travel_column}.",
                ("load_column", "travel_column"),
            )
        if not low <= reading / simulated <= high:
            yield message
