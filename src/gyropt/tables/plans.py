"""Lookup of a tested specimen among the planned builds of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gyropt.core import CURVE_ID, DENSITY, LAB, SOURCE, SPECIMEN, Alloy, InputError
from gyropt.tables.identity import has_result, to_rows
from gyropt.tables.labs import to_name_key
from gyropt.tables.sources import Table, to_source
from gyropt.tables.table import TestTable


@dataclass(frozen=True, eq=False)
class PlannedBuilds:
    """The user's rows of `table`, searchable by specimen name and by curve."""

    table: TestTable

    @cached_property
    def rows(self) -> dict[int, dict[str, Any]]:
        """The user's rows by index, each without its empty cells."""
        rows = to_rows(self.table.raw_rows)
        return {index: rows[index] for index in self.table.user_indices}

    def find_index(self, names: Sequence[str], curve_id: str, lab: str | None) -> int | None:
        """Return the index of the row with `curve_id`, or of the pending row with one of `names`.

        A row with another curve's result is no match: names are reused from build to build.
        Rows of `lab` are matched first, then rows that name no lab, then those of other labs.
        """
        for index, row in self.rows.items():
            if row.get(CURVE_ID) == curve_id:
                return index
        name_keys = set(map(to_name_key, names))
        matches = [
            index
            for index, row in self.rows.items()
            if not has_result(row) and to_name_key(row.get(SPECIMEN, "")) in name_keys
        ]
        if lab:
            matches = self._filter_lab(matches, lab) or self._filter_lab(matches, "") or matches
        if len(matches) > 1:
            first, second = (self.rows[index][SOURCE] for index in matches[:2])
            raise InputError(
                f"{names[0]} could be {first} or {second}.",
                "Choose its lab, or give each specimen a unique name: on the sheet, in the "
                "file's name and in the export.",
            )
        return matches[0] if matches else None

    def _filter_lab(self, indices: list[int], lab: str) -> list[int]:
        key = to_name_key(lab)
        return [index for index in indices if to_name_key(self.rows[index].get(LAB, "")) == key]


def read_plan(table: Table | TestTable | None, alloys: Sequence[Alloy] = ()) -> PlannedBuilds:
    """Return the builds in `table`, which needs only a density column. None gives no builds."""
    if not isinstance(table, TestTable):
        tables = [] if table is None else [table]
        table = TestTable.read(tables, bundled=False, alloys=alloys, required_columns=[[DENSITY]])
    return PlannedBuilds(table)


def find_planned_row(
    plan: PlannedBuilds, names: Sequence[str], curve_id: str, lab: str | None
) -> dict[str, Any]:
    """Return the cells of the row that `plan.find_index` matches, or {} if there is none."""
    index = plan.find_index(names, curve_id, lab)
    return {} if index is None else plan.rows[index]


def select_plan_table(plan: Table | None, tests: Table | None) -> Table | None:
    """Return `plan` if it is given, or else `tests` if that is an existing, non-empty file."""
    if plan is not None or tests is None:
        return plan
    path = to_source(tests).path
    return tests if path.is_file() and path.stat().st_size else None
