"""Text output for tables of tests: the data summary, and the changes of a merge or an edit."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from gyropt.core import (
    ARCHITECTURE,
    COLUMNS,
    DENSITY,
    ENERGY,
    LAB,
    PROPERTIES,
    SOURCE,
    SPECIMEN,
    format_names,
)
from gyropt.report.formatting import TextTable, TitledTable, format_count, format_number
from gyropt.tables import (
    CAVEATS,
    CREDIT,
    SPECIFICATION,
    DataSummary,
    MergeAction,
    Revision,
    Row,
    RowChange,
    get_label,
    to_csv,
    to_rows,
)

SUMMARY_FILE_NAMES = ("energy_density.png", "checked_rows.csv", "labs.csv", "data.json")

_COLUMN_LABELS = {
    name: f"{column.label}, {column.unit}" for name, column in COLUMNS.items() if column.unit
}
_COLUMN_LABELS[ENERGY] = "energy density, J/mm³"


_MAX_LISTED_ITEMS = 3  # rows, or cells of one row, that fit in a one-line description
_ACTION_LABELS = {  # in descending order of importance
    MergeAction.CONFLICT: "in conflict",
    MergeAction.UPDATE: "changed",
    MergeAction.FILL: "given a result",
    MergeAction.ADD: "added",
    MergeAction.SKIP: "passed over",
    MergeAction.UNCHANGED: "here already",
}


def tabulate_summary(summary: DataSummary) -> list[TitledTable]:
    """Return the non-empty tables of column mappings, value ranges, energy gaps and labs."""
    range_tables = [
        (
            ["", "known", "least", "median", "most"],
            [
                [
                    _COLUMN_LABELS[row.column],
                    str(row.known),
                    *(format_number(value, 4) for value in (row.least, row.median, row.most)),
                ]
                for row in rows.itertuples()
            ],
            f"{architecture.capitalize()} gyroids of Ti-6Al-4V",
        )
        for architecture, rows in summary.ranges.groupby("architecture")
    ]
    gap_rows = [
        [gap.architecture, format_number(gap.low_j_mm3), format_number(gap.high_j_mm3)]
        for gap in summary.gaps.itertuples()
    ]
    lab_rows = [
        [
            lab.lab,
            str(lab.sheet_tests),
            str(lab.network_tests),
            format_number(lab.test_over_ideal_modulus, 2),
            format_number(lab.yield_strain_pct, 2),
        ]
        for lab in summary.labs.itertuples()
    ]
    lab_header = [
        "lab",
        "sheet\ntests",
        "network\ntests",
        "test / ideal\nmodulus",
        "yield\nstrain, %",
    ]
    column_tables = [
        (["column", "read as"], rows.to_numpy().tolist(), f"Columns of {name}")
        for name, rows in summary.columns.groupby("table", sort=False)[["header", "read_as"]]
    ]
    tables = [
        *column_tables,
        *range_tables,
        (["", "from\nJ/mm³", "to\nJ/mm³"], gap_rows, "Widest gaps in energy density"),
        (lab_header, lab_rows, f"Tests: {len(summary.tests):,}. Labs: {len(lab_rows):,}."),
    ]
    return [table for table in tables if table[1]]


def describe_summary(summary: DataSummary) -> list[str]:
    """Return paragraphs on the lab table, the published tests' credit and caveats, and outliers."""
    explanation = (
        "Yield strain is yield strength over test modulus; solid Ti-6Al-4V yields near 1 %. A lab "
        "far above that, and far under the ideal modulus, has probably measured its rig's "
        "flexing along with the lattice's."
    )
    outliers = [f"- {row.source}: {row.reason}" for row in summary.suspects.itertuples()]
    if outliers:
        outliers.insert(0, "Suspects, which are not learnt from:")
    caveats = [f"- {subject}: {caveat}" for subject, caveat in CAVEATS.items()]
    credit = [f"{CREDIT} Known doubts:", *caveats] if summary.has_published else []
    return [explanation, *credit, *outliers]


def render_summary_files(summary: DataSummary) -> dict[str, bytes]:
    """Return the contents of `SUMMARY_FILE_NAMES`, by file name."""
    from gyropt.report.property_figures import plot_energy_density

    contents = [
        plot_energy_density(summary),
        to_csv(summary.tests),
        to_csv(summary.labs),
        summary.to_json().encode(),
    ]
    return dict(zip(SUMMARY_FILE_NAMES, contents, strict=True))


def summarize_changes(changes: Sequence[RowChange]) -> str:
    """Return the row count of each action, such as "1 row changed, 2 rows added"."""
    counts = Counter(change.action for change in changes)
    phrases = [
        f"{format_count(counts[action])} {label}"
        for action, label in _ACTION_LABELS.items()
        if counts[action]
    ]
    return ", ".join(phrases) or "no rows"


def tabulate_changes(changes: Sequence[RowChange], labs: Sequence[str]) -> TextTable:
    """Return a row for each change, with its lab, in descending order of importance."""
    order = list(_ACTION_LABELS)
    pairs = sorted(zip(changes, labs, strict=True), key=lambda pair: order.index(pair[0].action))
    rows = [
        [_get_row_name(change.row), _ACTION_LABELS[change.action], lab, describe_change(change)]
        for change, lab in pairs
    ]
    return ["row", "will be", "lab", "what"], rows


def describe_change(change: RowChange) -> str:
    """Return the changed cells as old → new, else the change's reason, else its main values."""
    if change.differences:
        return "; ".join(
            f"{get_label(name)} {_format_cell(name, old)} → {_format_cell(name, new)}"
            for name, (old, new) in change.differences.items()
        )
    names = [name for name in (ARCHITECTURE, DENSITY, *PROPERTIES) if name in change.row]
    return change.reason or ", ".join(_format_cell(name, change.row[name]) for name in names)


def describe_revision(revision: Revision) -> str:
    """Return what a revision did, such as "S01: laser power 200 W → 210 W; added S02"."""
    before, after = to_rows(revision.before.values), to_rows(revision.after.values)
    if len(after) < len(before):
        remaining = Counter(map(_make_row_key, after))
        removed = []
        for row in before:
            remaining[key := _make_row_key(row)] -= 1
            removed += [row] if remaining[key] < 0 else []
        return f"removed {format_row_names(removed)}"
    phrases = []
    for old, new in zip(before, after, strict=False):  # added rows come last
        names = [name for name in old | new if name != SOURCE and old.get(name) != new.get(name)]
        if len(names) > _MAX_LISTED_ITEMS:
            names = [name for name in names if name in (*SPECIFICATION, *PROPERTIES)] or names
        if differences := {name: (old.get(name), new.get(name)) for name in names}:
            change = RowChange(MergeAction.UPDATE, old, differences=differences)
            phrases.append(f"{_get_row_name(old)}: {describe_change(change)}")
    if len(phrases) > _MAX_LISTED_ITEMS:
        phrases[_MAX_LISTED_ITEMS:] = [
            f"changed {format_count(len(phrases) - _MAX_LISTED_ITEMS, 'more row')}"
        ]
    if added := after[len(before) :]:
        phrases.append(f"added {format_row_names(added)}")
    return "; ".join(phrases) or "the spelling of a cell"


def format_row_names(rows: Sequence[Row]) -> str:
    """Return the specimen names of `rows`, or their sources, as one phrase."""
    return format_names(list(map(_get_row_name, rows)))


def _make_row_key(row: Row) -> tuple[Any, ...]:
    """Return a key from the columns whose parsed values do not depend on the other rows."""
    return tuple(row.get(name) for name in (SPECIMEN, LAB, *SPECIFICATION, *PROPERTIES))


def _get_row_name(row: Row) -> str:
    return str(row.get(SPECIMEN) or row.get(SOURCE, ""))


def _format_cell(name: str, cell: Any) -> str:
    if not isinstance(cell, float):
        return "empty" if cell is None else str(cell)
    return f"{cell:,.6g} {COLUMNS[name].unit if name in COLUMNS else ''}".strip()
