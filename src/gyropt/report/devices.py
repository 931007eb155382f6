"""The text table, the remarks and the figures of tests of whole devices."""

from pathlib import Path

from gyropt.core import COLUMNS, ELASTICITIES, MODE_COLUMNS, make_safe_stems, write_directory
from gyropt.curves import DeviceCurves, DeviceTest
from gyropt.report.formatting import TextTable, build_table, format_number


def tabulate_devices(curves: DeviceCurves) -> TextTable:
    """Return each test's readings beside the part's simulated values. "?" marks a warning."""
    tests, mode = curves.specimens, MODE_COLUMNS[curves.load]
    table = {"specimen": [test.specimen + " ?" * bool(test.doubts) for test in tests]}
    for name in ELASTICITIES:
        column = COLUMNS[mode.get_measured(name)]
        simulated = curves.design.modes[curves.load][mode.get_simulated(name)]
        table[f"{column.label}\n{column.unit}"] = [
            format_number(test.readings[name], 4) for test in tests
        ]
        table[f"part, simulated\n{column.unit}"] = [format_number(simulated)] * len(tests)
    return build_table(table)


def describe_device(test: DeviceTest) -> list[str]:
    """Return remarks on how the curve was read, and its warnings."""
    return [
        f"Read {test.points:,} points of {test.load_column} and {test.travel_column} in "
        f"{test.load}; method {test.strain_method}; yield offset {test.offset:.3g} "
        f"{test.columns.travel_unit}.",
        *test.notes,
        *(f"Doubt: {warning}" for warning in test.doubts),
    ]


def render_device_files(curves: DeviceCurves) -> dict[str, bytes]:
    """Return a PNG for each test, by portable file name."""
    from gyropt.report.curve_figures import plot_device_curve

    stems = make_safe_stems(test.specimen for test in curves.specimens)
    pairs = zip(stems, curves.specimens, strict=True)
    return {f"{stem}.png": plot_device_curve(test) for stem, test in pairs}


def save_devices(curves: DeviceCurves, directory: Path | str, *, overwrite: bool = False) -> None:
    """Write a PNG figure for each test of a device.

    Parameters
    ----------
    curves : DeviceCurves
        Result of `gyropt.analyze_devices`.
    directory : str or path
        It is created if it does not exist.
    overwrite : bool, default False
        Whether to replace existing files.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the directory cannot be written.
    """
    write_directory(Path(directory), render_device_files(curves), overwrite=overwrite)
