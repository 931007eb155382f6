"""The steps that recording coupons and devices share: which curves are new, and what is said."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gyropt.core import CURVE_ID, LAB, InputError
from gyropt.curves import DeviceTest, Specimen
from gyropt.tables import TableFile, TestTable, to_name_key

_SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True)
class AppendResult:
    """What one call did to a table.

    Attributes
    ----------
    table : Path
    recorded, skipped : tuple of str
        The names of the specimens that the call wrote, and of those that it did not.
    doubtful : tuple of str
        The skipped specimens that `accept=True` would record.
    notes : tuple of str
    """

    table: Path
    recorded: tuple[str, ...]
    skipped: tuple[str, ...]
    doubtful: tuple[str, ...]
    notes: tuple[str, ...]

    def to_members(self) -> dict[str, Any]:
        """Return the attributes as members of a JSON document."""
        names = "recorded", "skipped", "doubtful", "notes"
        return {"table": str(self.table)} | {name: list(getattr(self, name)) for name in names}


def append_curves(
    table: TableFile,
    specimens: Sequence[Specimen | DeviceTest],
    skip_reasons: Sequence[InputError | None],
    add_rows: Callable[[TestTable, list[int]], TestTable],
) -> tuple[TestTable, list[int], AppendResult]:
    """Store `add_rows` of the specimens that have no skip reason and are not in `table` yet.

    Returns
    -------
    updated : TestTable
    new_indices : list of int
        The indices of those specimens, which `add_rows` is given too.
    result : AppendResult
    """
    path, reasons, new_indices = table.path, list(skip_reasons), list[int]()

    def add_new_specimens(current: TestTable) -> TestTable:
        current.validate_rows()  # an invalid row elsewhere must stop the call before it writes
        known_ids = set(current.rows.get(CURVE_ID, ()))
        for index, specimen in enumerate(specimens):
            if specimen.curve_id in known_ids:
                reasons[index] = InputError(
                    f"{specimen.specimen} is in {path} already.",
                    "To record it afresh, delete its row.",
                )
            elif not reasons[index]:
                known_ids.add(specimen.curve_id)
                new_indices.append(index)
        if known_ids.isdisjoint(specimen.curve_id for specimen in specimens):
            errors = list(filter(None, reasons))
            problem = " ".join(error.problem for error in errors)
            raise InputError(problem, errors[-1].fix, errors[-1].fields)
        return add_rows(current, new_indices) if new_indices else current

    try:
        updated = table.update(add_new_specimens)
    except InputError as error:
        problem = f"Nothing was recorded. {error.problem}"
        raise InputError(problem, error.fix, error.fields) from None

    names = [specimen.specimen for specimen in specimens]
    recorded = tuple(names[index] for index in new_indices)
    skipped = tuple(name for index, name in enumerate(names) if index not in new_indices)
    doubtful = tuple(
        name
        for name, reason in zip(names, reasons, strict=True)
        if reason and "accept" in reason.fields
    )
    notes = [f"Not recorded: {reason.message}" for reason in reasons if reason]
    if recorded:
        notes.append(f"Recorded {', '.join(recorded)} in {path}.")
    return updated, new_indices, AppendResult(path, recorded, skipped, doubtful, tuple(notes))


def find_doubt_error(
    specimen: Specimen | DeviceTest, accept: bool, window_name: str
) -> InputError | None:
    """Return the reason to skip a specimen whose warnings the user has not answered."""
    if not specimen.doubts or accept or specimen.window_given:
        return None
    return InputError(
        f"{specimen.specimen} is doubtful. {' '.join(specimen.doubts)}",
        "Look at its figure. Then accept it, or give a window.",
        ["accept", window_name],
    )


def round_significant(value: float) -> float:
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")


def infer_lab_cell(table: TestTable) -> dict[str, str]:
    """Return the cell for the only lab in the last sheet, or {} if that sheet names no lab."""
    sheet = table.sheets[-1]
    names = sheet.values[LAB]
    names = names[names.notna() | ~names.index.isin(sheet.validations)]  # a plan may name none
    labs = {to_name_key(name): name for name in names.fillna(table.get_default_lab(sheet))}
    if len(labs) > 1:
        problem = f"{sheet.source.path} holds several labs: {', '.join(labs.values())}."
        raise InputError(problem, "Say which.", LAB)
    return {LAB: labs.popitem()[1]} if names.notna().any() else {}
