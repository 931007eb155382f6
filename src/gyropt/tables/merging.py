"""Merging of another table into the user's: which rows it adds, updates or conflicts with."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from gyropt.core import (
    AREA,
    BUILD,
    CURVE_ID,
    HEIGHT,
    LAB,
    PROPERTIES,
    SETTINGS,
    SIZE_SOURCE,
    SOURCE,
    SPECIMEN,
    SizeSource,
)
from gyropt.tables.editing import edit_table
from gyropt.tables.identity import (
    SPECIFICATION,
    Row,
    RowIndex,
    find_conflicts,
    has_result,
    has_same_name,
    has_same_results,
    is_same_cell,
    is_same_test,
    select_changed_cells,
    to_rows,
)
from gyropt.tables.labs import to_name_key
from gyropt.tables.schema import PUBLISHED, RESULTS, RowStatus, get_label
from gyropt.tables.table import TestTable

# Rounded results coincide by chance, so with more settings changed they suggest no correction.
_MAX_CHANGED_SETTINGS = 2


class MergeAction(StrEnum):
    """What a merge does with one incoming row."""

    ADD = "add"
    FILL = "fill"  # a pending build gets its result
    UPDATE = "change"  # a stored row is corrected or completed
    CONFLICT = "conflict"  # not applied, unless the user resolves it to ADD or UPDATE
    UNCHANGED = "same"
    SKIP = "skip"


@dataclass(frozen=True)
class RowChange:
    """The action for the incoming `row`. `target` is the index of the stored row that it matches.

    `differences` maps a column to the target's cell (None if empty) and the incoming cell.
    """

    action: MergeAction
    row: Row
    target: int | None = None
    differences: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    reason: str = ""


def preview_merge(table: TestTable, incoming: TestTable, lab: str) -> list[RowChange]:
    """Return the change that each of the user's rows in `incoming` would make to `table`.

    Parameters
    ----------
    table
        The stored table.
    incoming
        The table to merge into it.
    lab
        The lab of new rows that name none.

    Returns
    -------
    list of RowChange
        In the order of the rows, for `apply_changes`.

    Raises
    ------
    InputError
        If `incoming` has an invalid row.
    """
    incoming.validate_rows()
    rows = {i: row for i, row in enumerate(to_rows(incoming.raw_rows)) if incoming.origins[i]}
    changes = {}
    for index, row in rows.items():
        validation = incoming.validations[index]
        # A row that no schema column excludes, such as a hidden one, would be a test once copied.
        is_excluded = validation.status == RowStatus.EXCLUDED and not validation.column
        is_unreadable = validation.fix and not has_result(row)
        if validation.status == RowStatus.DUPLICATE or is_excluded or is_unreadable:
            changes[index] = RowChange(MergeAction.SKIP, row, reason=validation.reason)
    usable_rows = {index: row for index, row in rows.items() if index not in changes}
    changes |= dict(zip(usable_rows, compute_changes(table, usable_rows, lab), strict=True))
    return [changes[index] for index in rows]


def compute_changes(
    table: TestTable, incoming: Mapping[int, Row], lab: str | None
) -> list[RowChange]:
    """Return a change for each row of `incoming`, whose keys are the rows' positions."""
    rows = to_rows(table.rows)
    unmatched = {index: rows[index] for index in table.user_indices}
    row_index = RowIndex(unmatched)

    def find_match(row: Row, is_match: Callable[[Row, Row], bool]) -> int | None:
        candidates = (index for index in row_index.find_candidates(row) if index in unmatched)
        return next((index for index in candidates if is_match(unmatched[index], row)), None)

    def match_changed_row(row: Row) -> RowChange:
        if (target := find_match(row, _is_correction)) is not None:
            return _make_update(MergeAction.UPDATE, table, row, target, unmatched.pop(target))
        if (target := find_match(row, _has_pending_name)) is None:
            target = find_match(row, _is_retest)
        if target is None:
            return RowChange(MergeAction.ADD, row)
        old = unmatched.pop(target)
        if not has_result(old) and not find_conflicts(old, row, SPECIFICATION):
            return _make_update(MergeAction.FILL, table, row, target, old)
        return _make_conflict(row, target, old)

    changes: dict[int, RowChange] = {}
    # Exact copies are matched first, so that a replicate is not taken for a correction of one.
    for position, row in incoming.items():
        if (target := find_match(row, _is_copy)) is not None:
            old = unmatched.pop(target)
            changes[position] = _make_update(MergeAction.UPDATE, table, row, target, old)
    for position, row in incoming.items():
        if position not in changes:
            changes[position] = match_changed_row({LAB: lab, **row} if lab else row)

    added = {i: change.row for i, change in changes.items() if change.action == MergeAction.ADD}
    targets = {i: change.target for i, change in changes.items() if change.target is not None}
    neighbors = {
        position: [
            targets[position + step] - step for step in (-1, 1) if position + step in targets
        ]
        for position in added
    }
    for position, target in _match_possible_corrections(unmatched, added, neighbors).items():
        changes[position] = _make_conflict(added[position], target, unmatched[target])
    return [changes[position] for position in incoming]


def apply_changes(table: TestTable, changes: Iterable[RowChange]) -> TestTable:
    """Return `table` after the `changes` that `preview_merge` computed for it."""
    added_rows, edits = [], {}
    for change in changes:
        if change.action == MergeAction.ADD:
            added_rows.append(change.row)
        elif change.action in (MergeAction.FILL, MergeAction.UPDATE):
            assert change.target is not None
            cells = {column: new for column, (_, new) in change.differences.items()}
            if change.action == MergeAction.FILL and not table.is_editable(change.target):
                added_rows.append(to_rows(table.rows.loc[[change.target]])[0] | cells)
            else:
                edits[change.target] = cells
    return edit_table(table, add=added_rows, edit=edits)


def _make_conflict(row: Row, target: int, old: Row) -> RowChange:
    state = "was tested already" if has_result(old) else "awaits its test"
    columns = find_conflicts(old, row, [SPECIMEN, *SPECIFICATION, *RESULTS])
    labels = ", ".join(map(get_label, columns)) or "result"
    name = old.get(SPECIMEN, "A similar specimen")
    reason = f"{name} {state} in {old[SOURCE]}, with another {labels}."
    return RowChange(MergeAction.CONFLICT, row, target, _compute_differences(old, row), reason)


def _make_update(
    action: MergeAction, table: TestTable, row: Row, target: int, old: Row
) -> RowChange:
    """Return a change with `action`, unless `row` adds nothing or `target` is read-only."""
    differences = _compute_differences(old, row)
    if not differences or (has_result(old) and not has_result(row)):
        return RowChange(MergeAction.UNCHANGED, row, target)
    if action == MergeAction.UPDATE and not table.is_editable(target):
        if not find_conflicts(old, row, differences):
            return RowChange(MergeAction.UNCHANGED, row, target)
        reason = f"It differs from {old[SOURCE]}, in a table that gyropt never changes."
        return RowChange(MergeAction.CONFLICT, row, target, differences, reason)
    return RowChange(action, row, target, differences)


def _compute_differences(old: Row, new: Row) -> dict[str, tuple[Any, Any]]:
    ignored = {SOURCE, PUBLISHED}
    if new.get(SIZE_SOURCE) == SizeSource.PLANNED and HEIGHT in old:
        ignored |= {AREA, HEIGHT, SIZE_SOURCE}  # a planned size never replaces a known one
    return {
        column: (old.get(column), cell)
        for column, cell in select_changed_cells(old, new).items()
        if column not in ignored
    }


def _is_copy(old: Row, new: Row) -> bool:
    if has_result(new):
        return is_same_test(old, new)
    is_unnamed_build = not (SPECIMEN in old or SPECIMEN in new or has_result(old))
    has_conflict = find_conflicts(old, new, [LAB, *SPECIFICATION])
    return (has_same_name(old, new) or is_unnamed_build) and not has_conflict


def _is_correction(old: Row, new: Row) -> bool:
    """Match by results: two specimens hardly ever have the same modulus and strength."""
    is_identifiable = has_same_name(old, new) or all(column in new for column in PROPERTIES)
    return (
        is_identifiable
        and has_same_results(old, new)
        and not find_conflicts(old, new, [SPECIMEN, LAB])
    )


def _has_pending_name(old: Row, new: Row) -> bool:
    return has_same_name(old, new) and not has_result(old)


def _is_retest(old: Row, new: Row) -> bool:
    """Match a corrected result or a new specimen: names are reused from build to build."""
    return (
        has_same_name(old, new) and has_result(new) and not find_conflicts(old, new, SPECIFICATION)
    )


def _match_possible_corrections(
    stored: Mapping[int, Row], incoming: Mapping[int, Row], neighbors: Mapping[int, list[int]]
) -> dict[int, int]:
    """Map the position of each incoming row that resembles a stored row to that row's index.

    `neighbors` gives the stored rows at an incoming row's position, as inferred from the matches
    of the rows before and after it. The pairs that differ in the fewest cells are matched first.
    """
    indices_by_key = defaultdict(list)
    for index, row in stored.items():
        for key in _iter_similarity_keys(row):
            indices_by_key[key].append(index)
    pairs = []
    for position, new in incoming.items():
        adjacent = stored.keys() & neighbors[position]
        similar = {index for key in _iter_similarity_keys(new) for index in indices_by_key[key]}
        pairs += [
            (len(find_conflicts(stored[index], new, [*SPECIFICATION, *RESULTS])), position, index)
            for index in similar | adjacent
            if _is_possible_correction(stored[index], new, is_adjacent=index in adjacent)
        ]
    matches, matched_indices = dict[int, int](), set[int]()
    for _, position, index in sorted(pairs):
        if position not in matches and index not in matched_indices:
            matches[position] = index
            matched_indices.add(index)
    return matches


def _iter_similarity_keys(row: Row) -> Iterator[tuple[str, Any]]:
    """Yield the row's name, each result and its settings. A correction keeps at least one."""
    if SPECIMEN in row:
        yield SPECIMEN, to_name_key(row[SPECIMEN])
    yield from ((column, f"{row[column]:.4g}") for column in RESULTS if column in row)
    yield "settings", tuple(f"{row.get(column, 0):.4g}" for column in SETTINGS)


def _is_possible_correction(old: Row, new: Row, *, is_adjacent: bool) -> bool:
    is_result_removed = has_result(old) and not has_result(new)
    if is_result_removed or find_conflicts(old, new, [LAB, BUILD, CURVE_ID]):
        return False
    if has_same_name(old, new):
        return True
    changed_count = len(find_conflicts(old, new, SPECIFICATION))
    equal_count = sum(
        column in old and column in new and is_same_cell(old[column], new[column])
        for column in RESULTS
    )
    if SPECIMEN in old and SPECIMEN in new:  # the name itself may be what was corrected
        return changed_count == 0 and equal_count > 1
    if equal_count:
        return changed_count <= _MAX_CHANGED_SETTINGS
    return changed_count == 0 or (is_adjacent and changed_count == 1)
