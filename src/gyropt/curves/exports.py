"""Reading of a machine's export into one log per specimen: its sensors, names and dimensions."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gyropt.core import InputError, format_names, prefix_errors
from gyropt.curves.channels import (
    AXIAL,
    Channel,
    ChannelUnits,
    Sensor,
    read_channels,
    select_load_sensor,
    select_travel_sensors,
)
from gyropt.curves.preamble import Dimensions, parse_dimensions, parse_specimen_names
from gyropt.curves.segmentation import (
    mask_summary_rows,
    select_specimens,
    split_columns,
    split_rows,
)
from gyropt.tabular import MIN_BLOCK_ROWS, Block, NumericSheet, Row, read_blocks, read_sheets

_MAX_FOOTER_ROWS = 10
_SIDE_NOTE_ROWS = 20  # sizes that are typed beside a curve are within its first rows
_MAX_PREAMBLE_ROWS = 1000  # searched for names and sizes


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `curve` that control how an export is read."""

    load_column: str | None = None
    travel_column: str | None = None
    encoding: str | None = None
    units: ChannelUnits = AXIAL


@dataclass(frozen=True)
class SpecimenLog:
    """One test, as an export records it.

    Attributes
    ----------
    file : Path
    names : list of str
        The specimen's names, in order of preference.
    channels : list of Channel
    load : Sensor
    travels : list of Sensor
        In order of preference.
    dimensions : Dimensions
        The sizes that the export states with a unit.
    assumed_dimensions : Dimensions
        The same, including those without a unit, which are taken as millimetres.
    curve_id : str
    notes : tuple of str
    """

    file: Path
    names: list[str]
    channels: list[Channel]
    load: Sensor
    travels: list[Sensor]
    dimensions: Dimensions
    assumed_dimensions: Dimensions
    curve_id: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Curve:
    """The rows and channels of one curve, before the text around it is read."""

    block: Block
    label: str
    channels: list[Channel]
    load: Sensor
    travels: list[Sensor]
    is_side_by_side: bool
    curve_id: str
    notes: tuple[str, ...]


def read_export(path: Path, options: ReadOptions) -> list[SpecimenLog]:
    """Return every specimen in a file: side by side, one under another, or one on each sheet.

    Raises
    ------
    InputError
        If the file has no curve, or its load or travel is missing or ambiguous.
    """
    sheets = []
    for sheet in read_sheets(path, options.encoding):
        with prefix_errors(sheet.name):
            sheets.append(NumericSheet(sheet))
    curves = _find_curves(sheets, options)
    if not curves:
        raise InputError(
            f"{path.name} holds no curve: that takes {MIN_BLOCK_ROWS} or more rows with a load "
            "and a travel, as plain numbers such as -1.5.",
            "Export the raw data from the machine, as CSV, text or Excel.",
        )
    # Text that belongs to no single curve: the top of each sheet, and whole sheets of results.
    shared_rows = [row for sheet in sheets for row in _read_preamble(sheet, None, curves)]
    specimens = _drop_statistics(curves) if len(curves) > 1 else curves
    logs = [_build_log(path, curve, curves, shared_rows) for curve in specimens]
    return list(_assign_names(logs, path.stem))


def _find_curves(sheets: list[NumericSheet], options: ReadOptions) -> list[_Curve]:
    curves: list[_Curve] = []
    errors: list[tuple[int, InputError]] = []
    for block in (block for sheet in sheets for block in read_blocks(sheet)):
        try:
            with prefix_errors(f"{block.sheet.name}, row {block.rows[0] + 1}"):
                curves += list(_iter_block_curves(block, options))
        except InputError as error:
            errors.append((len(block.rows), error))
    if errors:
        # A table of results is a block of numbers too, but far shorter than the curves beside it.
        row_count, longest_error = max(errors, key=lambda item: item[0])
        if row_count > min((len(curve.block.rows) for curve in curves), default=0) / 2:
            raise longest_error
    return curves


def _iter_block_curves(block: Block, options: ReadOptions) -> Iterator[_Curve]:
    all_channels = read_channels(block, options.load_column, options.travel_column, options.units)
    selector_count = bool(options.load_column) + bool(options.travel_column)
    groups = [
        group
        for group in split_columns(all_channels)
        if sum(channel.is_selected for channel in group) >= selector_count
    ] or [all_channels]
    is_side_by_side = len(groups) > 1
    for group in groups:
        body = block if is_side_by_side else _strip_footer(block, group[0].column)
        unmasked = group if body is block else _reread_channels(group, body, options)
        body, summary_rows = mask_summary_rows(body, unmasked)
        # A summary's numbers would have distorted the range of their columns.
        masked = _reread_channels(group, body, options) if len(summary_rows) else unmasked
        if selector_count < 2:
            _validate_row_width(body)
        parts = [("", body)] if is_side_by_side else split_rows(body, masked)
        for label, part in parts if len(parts) > 1 else [(parts[0][0], body)]:
            channels = _slice_channels(masked, body, part)
            row_numbers = format_names([str(row + 1) for row in summary_rows if row in part.rows])
            note = f"Rows that do not continue the samples are left out: {row_numbers}."
            yield _Curve(
                block=part,
                label=label,
                channels=channels,
                load=select_load_sensor(channels, options.load_column, options.units),
                travels=select_travel_sensors(channels, options.travel_column, options.units),
                is_side_by_side=is_side_by_side,
                curve_id=_compute_curve_id(_slice_channels(unmasked, body, part)),
                notes=(note,) if row_numbers else (),
            )


def _reread_channels(channels: list[Channel], block: Block, options: ReadOptions) -> list[Channel]:
    columns = {channel.column for channel in channels}
    all_channels = read_channels(block, options.load_column, options.travel_column, options.units)
    return [channel for channel in all_channels if channel.column in columns]


def _slice_channels(channels: list[Channel], block: Block, part: Block) -> list[Channel]:
    """Return the channels of `block`, restricted to the rows of `part`."""
    if part is block:
        return channels
    indices = np.searchsorted(block.rows, part.rows)
    return [replace(channel, values=channel.values[indices]) for channel in channels]


def _strip_footer(block: Block, first_column: int) -> Block:
    """Drop closing rows such as `Total, …`, which have a word in place of a number or a label."""
    labels = [block.sheet.get_cell(row, 0) for row in block.rows[-MIN_BLOCK_ROWS:]]
    is_sample = np.isfinite(block.values[-_MAX_FOOTER_ROWS - 1 :, first_column])
    is_sample[-MIN_BLOCK_ROWS:] &= [label == labels[0] or not label.isalpha() for label in labels]
    footer_row_count = int(np.argmax(is_sample[::-1]))
    return block.select_rows(slice(-footer_row_count)) if footer_row_count else block


def _validate_row_width(block: Block) -> None:
    columns = [column for column, header in block.headers.items() if header.name or header.unit]
    if columns and np.isfinite(block.values[:, columns[-1] + 1 : columns[-1] + 2]).any():
        raise InputError(
            "Some rows have more numbers than the header has names.",
            "Name every column. If a comma splits numbers, export with another separator.",
        )


def _compute_curve_id(channels: list[Channel]) -> str:
    """Return a hash of the samples that ignores the file's name, separator and column order.

    Stored tables hold it, so it must never change for an export that was read before.
    """
    # Adding 0 converts −0 to 0.
    samples = [(c.finite_values + 0.0).astype("<f4").tobytes() for c in channels if c.quantity]
    digest = hashlib.sha256(b"".join(sorted(samples)))
    return "c" + digest.hexdigest()[:15]  # the letter stops a spreadsheet parsing it as a number


def _drop_statistics(curves: list[_Curve]) -> list[_Curve]:
    """Return the curves that are specimens. The first gets a note that names the others."""
    candidates = [dict.fromkeys([c.label] if c.label else _read_titles(c)) for c in curves]
    common = set(candidates[0]).intersection(*candidates)
    titles = [" ".join(name for name in names if name not in common) for names in candidates]
    indices = select_specimens(titles, is_side_by_side=all(c.is_side_by_side for c in curves))
    first, *rest = (curves[index] for index in indices)
    if dropped := [title for index, title in enumerate(titles) if index not in indices]:
        note = f"Left out as statistics: {format_names(dropped)}."
        first = replace(first, notes=(*first.notes, note))
    return [first, *rest]


def _build_log(
    path: Path, curve: _Curve, curves: list[_Curve], shared_rows: list[Row]
) -> SpecimenLog:
    sheet, channels, label = curve.block.sheet, curve.channels, curve.label
    preamble = specimen_preamble = _read_preamble(sheet, curve.block, curves)
    if curve.is_side_by_side:
        specimen_preamble = [row[channels[0].column : channels[-1].column + 2] for row in preamble]
    names = [label if any(map(str.isalpha, label)) else f"{path.stem} {label}"] if label else []
    names += parse_specimen_names(specimen_preamble)
    if len(curves) > 1 and not label:
        names += _read_titles(curve)
    sources = [_read_side_notes(curve), specimen_preamble, preamble, shared_rows]
    dimensions, assumed_dimensions = (
        Dimensions.merge(parse_dimensions(rows, names, sheet.decimal, unit) for rows in sources)
        for unit in ("", "mm")
    )
    return SpecimenLog(
        file=path,
        names=names,
        channels=channels,
        load=curve.load,
        travels=curve.travels,
        dimensions=dimensions,
        assumed_dimensions=assumed_dimensions,
        curve_id=curve.curve_id,
        notes=curve.notes,
    )


def _read_preamble(sheet: NumericSheet, block: Block | None, curves: list[_Curve]) -> list[Row]:
    """Return the rows between `block` and the previous curve; for None, those above the first."""
    spans = [curve.block.rows for curve in curves if curve.block.sheet is sheet]
    end = block.rows[0] if block else min((rows[0] for rows in spans), default=len(sheet.values))
    start = max((rows[-1] + 1 for rows in spans if rows[-1] < end), default=0)
    return [sheet.get_row(row) for row in range(start, min(end, start + _MAX_PREAMBLE_ROWS))]


def _read_side_notes(curve: _Curve) -> list[Row]:
    """Return what a hand-made sheet states beside its curve: constant columns and single cells."""
    block, channels = curve.block, [] if curve.is_side_by_side else curve.channels
    constant_rows = [
        [c.header.name, block.headers[c.column].unit, block.sheet.get_cell(row, c.column)]
        for c in channels
        if len(c.finite_values) and not np.ptp(c.finite_values)
        for row in block.rows[np.isfinite(block.values[:, c.column])][:1]
    ]
    end = 1 + max(
        (c.column for c in channels if len(c.finite_values) >= MIN_BLOCK_ROWS), default=-1
    )
    top_rows = [block.names, *map(block.sheet.get_row, block.rows[:_SIDE_NOTE_ROWS])]
    return constant_rows + [row[end:] for row in top_rows if end and any(row[end:])]


def _read_titles(curve: _Curve) -> list[str]:
    """Return text that distinguishes a curve in its file: that above its columns, or its sheet."""
    block, sheet = curve.block, curve.block.sheet
    if curve.is_side_by_side:
        channel = curve.load.measured or curve.load.normalized
        assert channel
        titles = [next(filter(None, row[: channel.column + 1][::-1]), "") for row in block.titles]
        return list(filter(None, [*titles[::-1], " ".join(titles).strip(), channel.header.name]))
    indices = range(max(block.rows[0] - 2, 0), block.rows[0])
    text_rows = [sheet.get_row(i) for i in indices if np.isfinite(sheet.values[i]).sum() < 2]
    row_labels = [row[0] for row in text_rows if row and 0 not in block.headers]
    single_cells = [
        cells.pop() for row in block.titles[-1:] + text_rows if len(cells := {*row} - {""}) == 1
    ]
    return list(filter(None, [sheet.title, *row_labels, *single_cells]))


def _assign_names(logs: list[SpecimenLog], stem: str) -> Iterator[SpecimenLog]:
    """Name a single specimen after its file, and each of several by the names unique to it."""
    counts = Counter(name for log in logs for name in set(log.names))
    for number, log in enumerate(logs, 1):
        unique_names = [name for name in dict.fromkeys(log.names) if counts[name] == 1]
        if len(logs) == 1:
            yield replace(log, names=[stem, *unique_names])
        else:
            names = [name for name in unique_names if not name.isdigit()]
            is_numbered = any(name.startswith(f"{stem} ") for name in names)
            yield replace(log, names=names if is_numbered else [*names, f"{stem} {number}"])
