"""`gyropt.record_devices`: add tests of whole devices to a table, and say what they teach."""

from dataclasses import dataclass, replace
from typing import Any

from gyropt.api.appending import (
    AppendResult,
    append_curves,
    find_doubt_error,
    infer_lab_cell,
    round_significant,
)
from gyropt.core import (
    ALLOYS,
    BUILD,
    CONDITION,
    CURVE_ID,
    LAB,
    MATERIAL,
    SPECIMEN,
    STRAIN_METHOD,
    Alloy,
    AlloyLike,
    InputError,
    Result,
    parse_condition,
    resolve_alloy,
)
from gyropt.curves import DeviceCurves, DeviceTest
from gyropt.models import DeviceCalibration, PredictionContext, calibrate_devices, learn
from gyropt.tables import Table, TableFile, TestTable, edit_table, to_source


@dataclass(frozen=True)
class DeviceRecording(AppendResult, Result):
    """The result of `record_devices`, with the attributes of `AppendResult`.

    Attributes
    ----------
    curves : DeviceCurves
    calibration : DeviceCalibration or None
        What this table alone teaches about the parts of that lab.
    """

    curves: DeviceCurves
    calibration: DeviceCalibration | None

    def get_contents(self) -> dict[str, Any]:
        calibration = self.calibration and self.calibration.get_contents()
        return self.curves.get_contents() | self.to_members() | {"device_calibration": calibration}


def record_devices(
    curves: DeviceCurves,
    table: Table,
    *,
    lab: str | None = None,
    material: AlloyLike | None = None,
    condition: str | None = None,
    build: str | None = None,
    accept: bool = False,
    encoding: str | None = None,
) -> DeviceRecording:
    """Add the results of `gyropt.analyze_devices` to a table of tests.

    Each row keeps what it needs of the design, whose files may then be deleted. A curve that is
    already in the table is skipped.

    Parameters
    ----------
    curves : DeviceCurves
    table : path
        A CSV file, which is created if it does not exist. It may hold coupons too.
    lab : str, optional
        The default is the design's lab, or else the table's only one.
    material : Alloy, str or path, optional
        The design's alloy. It is required only if that is a user-defined one.
    condition : str, optional
        The heat treatment of the devices. The default is the design's.
    build : str, optional
        A name for the plate that they shared.
    accept : bool
        Whether to record a test with warnings. One that was given a window is recorded anyway.
    encoding : str, optional
        The codec of a `table` that is not UTF-8. The default is detected.

    Returns
    -------
    DeviceRecording

    Raises
    ------
    InputError
        If a value or a row of `table` is invalid, or no test can be recorded and none is in the
        table already. The table is then unchanged.
    """
    cells = curves.design.get_cells(curves.load)
    alloy = _resolve_design_alloy(cells.get(MATERIAL), material)
    labels = {LAB: lab, CONDITION: condition and parse_condition(condition), BUILD: build}
    cells |= {column: str(label) for column, label in labels.items() if label}

    def add_rows(current: TestTable, indices: list[int]) -> TestTable:
        shared_cells = cells if LAB in cells else cells | infer_lab_cell(current)
        rows = [_build_row(curves.specimens[index], shared_cells) for index in indices]
        return edit_table(current, add=rows)

    table_file = TableFile(to_source(table, encoding), alloys=[alloy])
    skip_reasons = [_find_skip_reason(test, accept) for test in curves.specimens]
    updated, _, result = append_curves(table_file, curves.specimens, skip_reasons, add_rows)

    tests, calibration, notes = updated.select_device_tests(), None, list(result.notes)
    tests = tests[tests[CURVE_ID].isin([test.curve_id for test in curves.specimens])]
    if len(tests):
        row = tests.iloc[-1].dropna()
        predictor = learn(updated, lab=row[LAB], material=alloy)
        context = PredictionContext(condition=row.get(CONDITION))
        try:
            calibration = calibrate_devices(predictor.with_context(context))
            notes += calibration.describe() if calibration else []
        except InputError as error:  # the rows are written, so this call has succeeded
            notes.append(error.message)
    result = replace(result, notes=tuple(notes))
    return DeviceRecording(**vars(result), curves=curves, calibration=calibration)


def _resolve_design_alloy(name: str | None, material: AlloyLike | None) -> Alloy:
    if material is None and name not in ALLOYS:
        raise InputError(f"The design is in your own alloy, {name}.", "Give its file.", MATERIAL)
    alloy = ALLOYS[str(name)] if material is None else resolve_alloy(material)
    if alloy.name != name:
        raise InputError(f"The design is in {name}, not in {alloy.name}.", field=MATERIAL)
    return alloy


def _build_row(test: DeviceTest, shared_cells: dict[str, Any]) -> dict[str, Any]:
    row = {SPECIMEN: test.specimen, **shared_cells}
    row |= {test.columns.get_measured(name): value for name, value in test.readings.items()}
    row |= {STRAIN_METHOD: test.strain_method, CURVE_ID: test.curve_id}
    return {
        column: round_significant(cell) if isinstance(cell, float) else cell
        for column, cell in row.items()
    }


def _find_skip_reason(test: DeviceTest, accept: bool) -> InputError | None:
    if not test.stiffness:
        problem = f"{test.specimen} has no result to record. {' '.join(test.doubts)}"
        return InputError(problem, "Look at its figure, and try a window.", "load_window")
    return find_doubt_error(test, accept, "load_window")
