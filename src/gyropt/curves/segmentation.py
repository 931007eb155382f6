"""Segmentation of a block of numbers into specimens, by columns or by rows.

Numbers that only summarise tests are excluded: rows that are not samples, and statistical curves.
"""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import compress, groupby, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gyropt.core import InputError, normalize_name
from gyropt.curves.channels import (
    LOADS,
    STRAIN,
    STRESS,
    STRESS_PATTERN,
    TRAVELS,
    Channel,
    fit_ratio,
    is_same_signal,
    matches_name,
)
from gyropt.tabular import MIN_BLOCK_ROWS, Block, has_words

_LABEL_HEADER = re.compile(
    "(specimen|sample|coupon|proben?|batch|test|trial|run|replicate|file|design|group|part)?"
    "(name|label|id|no|nr|number|bezeichnung)?"
)
_TEST_STAGE = re.compile(
    "load|cycle|step|segment|stage|phase|stat(e|us)|mode|zyklus", re.IGNORECASE
)
_CENTER_STATISTIC = re.compile(r"\b(mean|average|avg|median|mittelwert|[pq] 50)\b")
_SPREAD_STATISTIC = re.compile(
    r"±|\b(s(td?)?d(ev)?(?! \d)|std|dev(iation)?|sem|ci|iqr|(percen|quar|quan)tile|upper|lower"
    r"|band|bound|envelope|plus|minus|[pq] (0?5|10|25|75|90|95))\b"
)

_LABEL_SAMPLE_ROWS = 41  # a prime, so that interleaved labels are all sampled
_MAX_START_LOAD = 0.25  # of its peak load: a specimen starts lower, and a stage of a test may not
_MIN_JUMP_FRACTION = 0.02  # of a channel's range; a smaller discontinuity changes no result
_MIN_JUMP_RATIO = 10  # to the typical step on each side; a new sampling rate changes only one side

# A restart returns to the origin in one step, unlike an unloading. These are fractions of the
# maximum travel so far.
_MIN_RESTART_DEPARTURE, _MAX_RESTART_ARRIVAL = 0.6, 0.2
_RESTART_ROWS = 3  # a dropped sample also jumps back, but only for one row
# A specimen of another height has another origin. Then the travel jumps by this fraction of its
# maximum, and the load is below this fraction of its maximum.
_MIN_NEW_ORIGIN_JUMP, _MAX_NEW_ORIGIN_LOAD = 0.3, 0.05
_MIN_PEAK_FRACTION, _MIN_WORK_FRACTION = 0.2, 0.01  # of the block's maximum; a preload has neither

_MAX_SUMMARY_ROWS = 4  # consecutive; a longer run is a part of the test
_RANGE_SAMPLE_COUNT = 1000  # enough to estimate a range that the summary rows do not inflate


def split_columns(channels: list[Channel]) -> list[list[Channel]]:
    """Return each specimen's channels: repeating quantities, or several stresses for one strain."""
    identified = [channel for channel in channels if channel.quantity]
    quantities = [channel.quantity for channel in identified]
    has_travel = not set(quantities).isdisjoint(TRAVELS)
    for period in range(2, len(identified) // 2 + 1):
        groups = [identified[i : i + period] for i in range(0, len(identified), period)]
        first, second = (next((c for c in g if c.quantity in LOADS), None) for g in groups[:2])
        is_periodic = has_travel and quantities == quantities[:period] * len(groups)
        if is_periodic and first and second and _is_different_specimen(first, second):
            return groups
    stresses = [channel for channel in identified if channel.quantity == STRESS]
    has_shared_strain = len(stresses) == len(identified) - 1 > 1 and STRAIN in quantities
    if has_shared_strain and _is_different_specimen(*stresses[:2]):
        return [[identified[quantities.index(STRAIN)], stress] for stress in stresses]
    return [channels]


def split_rows(block: Block, channels: list[Channel]) -> list[tuple[str, Block]]:
    """Return each specimen's label and rows, split where a label changes or the travel restarts."""
    load, travel = _select_channel(channels, LOADS), _select_channel(channels, TRAVELS)
    if not (load and travel):
        return [("", block)]
    parts = []
    for label, group in _group_by_best_label(block, load.column).items():
        edges = _find_specimen_edges(group.values[:, travel.column], group.values[:, load.column])
        parts += [(label, group.select_rows(slice(*ends))) for ends in pairwise(edges)]
    return [(label or _find_constant_text(part), replace(part, titles=[])) for label, part in parts]


def is_label_header(name: str) -> bool:
    """Return whether a column of this name identifies the specimen of each row."""
    name = normalize_name(name)
    return bool(name and _LABEL_HEADER.fullmatch(name))


def _select_channel(channels: list[Channel], quantities: tuple[str, str]) -> Channel | None:
    candidates = (channel for channel in channels if channel.quantity in quantities)
    return max(candidates, key=lambda c: (c.is_selected, c.is_active), default=None)


def _is_different_specimen(a: Channel, b: Channel) -> bool:
    """Compare two loads. Proportional `Stress` and `Net stress` are one load over two areas."""
    has_different_names = len({re.sub(r"\d", "", channel.header.name) for channel in (a, b)}) > 1
    if has_different_names and all(matches_name(c.header, STRESS_PATTERN) for c in (a, b)):
        return not fit_ratio(a, b)
    return a.header == b.header or not is_same_signal(a, b)


def _group_by_best_label(block: Block, load_column: int) -> dict[str, Block]:
    """Return the rows of each label, from the label column that separates the most curves."""
    best = {"": block}
    for column, name in enumerate(block.names):
        if is_label_header(name) or (column not in block.headers and _has_labels(block, column)):
            groups = _group_by_column(block, column)
            is_valid = all(_is_unloaded_at_start(g.values[:, load_column]) for g in groups.values())
            if groups and is_valid and (len(groups) > len(best) or "" in best):
                best = groups
    return best


def _has_labels(block: Block, column: int) -> bool:
    """Return whether a text column, whatever its name, has a few values that each repeat."""
    rows = block.rows[np.linspace(0, len(block.rows) - 1, _LABEL_SAMPLE_ROWS).astype(int)]
    labels = {block.sheet.get_cell(row, column) for row in rows} - {""}
    is_stage = _TEST_STAGE.search(" ".join([block.names[column], *labels]))
    return 1 < len(labels) < _LABEL_SAMPLE_ROWS / 2 and has_words(list(labels)) and not is_stage


def _group_by_column(block: Block, column: int) -> dict[str, Block]:
    """Return the rows for each text in a column, or {} if it is so varied that it counts rows."""
    row_mask = np.zeros(block.rows[-1] + 1, bool)
    row_mask[block.rows] = True
    indices: dict[str, list[int]] = defaultdict(list)
    label, start = "", 0
    for text, cells in groupby(compress(block.sheet.iter_column(column), row_mask.tolist())):
        label, end = text or label, start + len(list(cells))  # a label may be written only once
        indices[label] += range(start, end)
        start = end
        if len(indices) > len(block.rows) / MIN_BLOCK_ROWS:
            return {}
    return {label: block.select_rows(np.array(group)) for label, group in indices.items()}


def _is_unloaded_at_start(load: np.ndarray) -> bool:
    load = np.abs(load[np.isfinite(load)])
    return len(load) >= MIN_BLOCK_ROWS and bool(load[0] < _MAX_START_LOAD * load.max())


def _find_specimen_edges(travel: np.ndarray, load: np.ndarray) -> list[int]:
    """Return the first index of each specimen, followed by the row count."""
    row_count, is_finite = len(travel), np.isfinite(travel) & np.isfinite(load)
    if not is_finite.all():
        travel, load = travel[is_finite], load[is_finite]
    if len(travel) < 2 * MIN_BLOCK_ROWS or len(starts := _find_restarts(travel, load)) == 1:
        return [0, row_count]

    segments = [slice(*ends) for ends in pairwise([*starts, len(travel)])]
    peak = np.array([np.ptp(load[segment]) for segment in segments])
    work = np.array([np.abs(load[s]).mean() * np.ptp(travel[s]) for s in segments])
    is_test = (peak >= _MIN_PEAK_FRACTION * peak.max()) | (work >= _MIN_WORK_FRACTION * work.max())
    return [0, *np.flatnonzero(is_finite)[np.array(starts)[is_test][1:]].tolist(), row_count]


def _find_restarts(travel: np.ndarray, load: np.ndarray) -> list[int]:
    """Return 0, and each index where the travel restarts in one step at a low load."""
    steps, threshold = np.diff(travel), _MIN_JUMP_FRACTION * np.ptp(travel)
    jumps = 1 + np.flatnonzero((steps > threshold) | (steps < -threshold))
    starts, max_travel, max_load = [0], 0.0, 0.0
    for previous, jump in pairwise([0, *jumps[jumps <= len(travel) - MIN_BLOCK_ROWS].tolist()]):
        origin = travel[starts[-1]]
        max_travel = max(max_travel, np.abs(travel[previous:jump] - origin).max())
        max_load = max(max_load, np.abs(load[previous:jump]).max())
        before, *after = np.abs(travel[jump - 1 : jump + _RESTART_ROWS] - origin)
        is_return = (
            before > _MIN_RESTART_DEPARTURE * max_travel > max(after)
            and after[0] < _MAX_RESTART_ARRIVAL * max_travel
        )
        adjacent_step = np.abs(steps[[max(jump - 2, 0), jump]]).max()
        is_new_origin = abs(steps[jump - 1]) > max(
            _MIN_NEW_ORIGIN_JUMP * max_travel, _MIN_JUMP_RATIO * adjacent_step
        )
        fraction = _MAX_START_LOAD if is_return else _MAX_NEW_ORIGIN_LOAD if is_new_origin else 0
        if abs(load[jump]) < max_load * fraction and jump - starts[-1] >= MIN_BLOCK_ROWS:
            starts, max_travel, max_load = [*starts, jump], 0.0, 0.0
    return starts


def _find_constant_text(block: Block) -> str:
    """Return text that is in both the first and the last row, and so labels the block."""
    first, last = map(block.sheet.get_row, block.rows[[0, -1]])
    return next((a for a, b in zip(first, last, strict=False) if a == b and has_words([a])), "")


def mask_summary_rows(block: Block, channels: list[Channel]) -> tuple[Block, np.ndarray]:
    """Return `block` with NaN in the rows that are not samples, and those rows of the sheet."""
    load, travel = _select_channel(channels, LOADS), _select_channel(channels, TRAVELS)
    if not (load and travel and len(indices := _find_summary_rows(travel.values, load.values))):
        return block, block.rows[:0]
    values = block.values.copy()
    values[indices] = np.nan
    return replace(block, values=values), block.rows[indices]


def _find_summary_rows(travel: np.ndarray, load: np.ndarray) -> np.ndarray:
    """Return the indices of short runs of rows that do not continue the adjacent samples."""
    indices = np.flatnonzero(np.isfinite(travel + load))
    if len(indices) <= MIN_BLOCK_ROWS:
        return indices[:0]
    if not (travel_jumps := _find_discontinuities(travel[indices])):
        return indices[:0]
    magnitude = np.abs(load[indices])
    load_drops = (i for i in _find_discontinuities(magnitude) if magnitude[i] < magnitude[i - 1])
    edges = sorted({0, len(indices), *travel_jumps, *load_drops})
    is_summary = np.zeros(len(indices), bool)
    for start, end in pairwise(edges):
        is_summary[start:end] = end - start <= _MAX_SUMMARY_ROWS and {start, end} & travel_jumps
    # Frequent discontinuities are interleaved specimens.
    return indices[is_summary] if is_summary.mean() < 1 / MIN_BLOCK_ROWS else indices[:0]


def _find_discontinuities(values: np.ndarray) -> set[int]:
    """Return each index whose step from the previous value far exceeds the steps around it."""
    sample = values[:: len(values) // _RANGE_SAMPLE_COUNT + 1]
    steps, width = np.abs(np.diff(values)), 2 * _MAX_SUMMARY_ROWS + 1
    threshold = _MIN_JUMP_FRACTION * np.ptp(np.quantile(sample, [0.05, 0.95]))
    indices = np.flatnonzero(steps > threshold)
    windows = sliding_window_view(np.pad(steps, width), width)
    median_steps = np.median(windows[[indices, indices + width + 1]], axis=2).max(axis=0)
    return set((1 + indices[steps[indices] > _MIN_JUMP_RATIO * median_steps]).tolist())


def select_specimens(titles: list[str], *, is_side_by_side: bool) -> list[int]:
    """Return the indices of the curves that are specimens, or else the index of their mean."""
    names = [" ".join(re.findall(r"[^\W\d_]+|\d+|±", title.lower())) for title in titles]
    # The titles of one series, such as `P4` and `P5`, differ only in a number or a letter.
    series = [frozenset(re.findall(r"[^\W\d]{2,}", name)) for name in names]
    candidates = [i for i, name in enumerate(names) if not _SPREAD_STATISTIC.search(name)]
    centers = [i for i in candidates if _CENTER_STATISTIC.search(names[i])]
    stems = [re.sub(r"\d+", "0", name) for name in names]
    specimen_stems = {stems[i] for i in candidates if i not in centers}
    specimens = [i for i, stem in enumerate(stems) if stem in specimen_stems]
    has_reference = centers or any(
        re.search(STRESS_PATTERN, names[i]) and sum(series[i] < s for s in series) == len(names) - 1
        for i in specimens
    )
    is_ambiguous = is_side_by_side and has_reference and len({series[i] for i in specimens}) > 1
    if is_ambiguous or not (specimens or centers):
        raise InputError(
            f"These curves may be statistical bands, not specimens: {', '.join(titles)}.",
            "Choose one column by name or number, or name the specimens alike, as in S1 and S2.",
            "load_column",
        )
    return specimens or centers
