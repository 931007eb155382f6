"""Detection of rows that are not compression tests.

Remarks and summary statistics are not specimens, and are dropped from the grid. Hidden rows,
simulations and tests under another load stay in it, with the status EXCLUDED.
"""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CURVE_ID,
    SETTINGS,
    SPECIMEN,
    InputError,
    normalize_name,
    parse_number,
)
from gyropt.tables.schema import QUANTITIES, RowStatus, RowValidation
from gyropt.tables.sheet.categories import parse_lattice_name
from gyropt.tables.sheet.column_mapping import ColumnMapping
from gyropt.tables.sheet.layout import MIN_HEADER_NAME_COUNT
from gyropt.tables.sheet.values import TRUE_VALUES, has_value, map_unique
from gyropt.tables.sources import format_cell
from gyropt.tabular import strip_uncertainty

HIDDEN_ROW = RowValidation(RowStatus.EXCLUDED, "it is hidden in the workbook.")

_CODE_LABEL = re.compile(r"[A-Z]?[\d.,_-]+")  # most labels; skipped for speed
_MEAN = re.compile(
    r"\b(means?|averages?|avg|median|mittel(wert)?|moyenne|m[eé]di[ao]|promedio|gemiddelde|średnia"
    r"|среднее)\b|平均|均值|^(x̄|ø|mw|ave\.?)$",
    re.IGNORECASE,
)
_DISPERSION_OR_TOTAL = re.compile(
    r"\b(std|stdev|stddev|st\.? ?dev|standard (deviation|dev|error)|variance|standardabw\w*|stabw"
    r"|[eé]cart.type|desv|desvi\w+|dev\w*\.? st\w*|odch\w*)\b|[标標][准準]偏?差"
    r"|^(±\s*)?(s\.?d\.?|σ)( ?\(.*\))?$|^(±|(grand |sub-?)?total|sum)$",
    re.IGNORECASE,
)
# These may also name a specimen or a person, so they count only in a table that has means.
_OTHER_STATISTIC = re.compile(
    r"\b(s\.?d|sem|cov|cv|rsd|min(imum)?|max(imum)?|range|count|total|sum|ci)\b(?![ _-]?\d)"
    r"|^(n|s|se)$",
    re.IGNORECASE,
)

# Each is matched against single words. A cell counts only if all its words are listed here.
_SIMULATED = "numerical(ly)?|numerisch|simul[ai][ctz]\\w+|fe[am]|finite|abaqus|ansys|comsol"
_OTHER_LOAD = "tension|tensile|zug(versuch)?|traction"
# These also name a failure mode or a metal, so the header or another cell must confirm them.
_POSSIBLY_SIMULATED = "fe|sim|num|model(l?ed)?|predict\\w+|analytical|theor\\w+|comput\\w+|calc\\w*"
_POSSIBLY_OTHER_LOAD = "shear|torsion(al)?|bend(ing)?|flex(ure|ural)|fatigue|impact"
_EXPECTED = "exp(erim\\w+)?|measured|physical|comp(ress\\w+)?|druck(versuch)?"
_NEUTRAL = (
    "test\\w*|data|results?|analysis|method|study|only|elements?|uniaxial|quasi|static|load(ing)?"
    "|three|four|point|pt|linear|nonlinear"
)
_MARKER = f"{_SIMULATED}|{_OTHER_LOAD}|{_POSSIBLY_SIMULATED}|{_POSSIBLY_OTHER_LOAD}"
_CATEGORY_HEADER = re.compile("test|load|analys|data|source|origin|approach", re.IGNORECASE)
_OTHER_SUBJECT_HEADER = re.compile(
    "fail|fract|deform|collaps|mechanism|densit|poros|strain|size", re.IGNORECASE
)


def find_remarks(mapping: ColumnMapping, grid: pd.DataFrame) -> pd.Series:
    """Return the text, by row number, of each row with neither a quantity nor an architecture.

    An empty row, or a repetition of the header, has the text "".

    Raises
    ------
    InputError
        If such a row is a second header that differs from the first.
    """
    layout, architecture = mapping.layout, mapping.columns.get(ARCHITECTURE)
    rows = grid
    for position in mapping.get_positions(QUANTITIES):
        rows = rows[~_is_number(rows[position])] if len(rows) else rows
    remarks = {}
    for row_number, cells in zip(rows.index, rows.to_numpy(object).tolist(), strict=True):
        cells = list(map(format_cell, cells))
        if (
            layout.schema.count_names(cells) >= MIN_HEADER_NAME_COUNT
            and row_number < grid.index[-1]
        ):
            if cells != layout.titles:
                raise InputError(
                    f"{layout.format_location(row_number)} is a second header, unlike the first.",
                    "Give each table a sheet or a file of its own.",
                )
            remarks[row_number] = ""
            continue
        lattice = parse_lattice_name(cells[architecture.position] if architecture else "")
        is_caption = lattice.surface and sum(map(bool, cells)) == 1
        if is_caption or not lattice.is_certain:
            remarks[row_number] = " ".join(filter(None, cells))
    return pd.Series(remarks, pd.Index(list(remarks), dtype=int), dtype=object)


def find_summary_rows(mapping: ColumnMapping, grid: pd.DataFrame) -> pd.Index:
    """Return the numbers of the rows of statistics. In a table of only means, those are tests."""
    empty_mask = np.zeros(len(grid), bool)

    def has_any_value(*columns: str) -> np.ndarray:
        masks = [has_value(grid[i]).to_numpy() for i in mapping.get_positions(columns)]
        return np.any([empty_mask, *masks], axis=0)

    positions = set(mapping.get_positions([SPECIMEN, ARCHITECTURE, *SETTINGS]))
    positions |= {0, *range(min(positions, default=0))}
    labels = grid[[i for i in positions if grid[i].dtype == object]].to_numpy()  # (rows, columns)
    texts_by_label = {
        label: label.replace("_", " ").strip(" :")
        for label in set(labels.flat)
        if not _CODE_LABEL.fullmatch(label)
    }

    def has_label(pattern: re.Pattern[str]) -> np.ndarray:
        matches = [label for label, text in texts_by_label.items() if pattern.search(text)]
        if not matches:
            return empty_mask
        return np.isin(labels, matches).any(axis=1) & ~has_any_value(CURVE_ID)

    schema = mapping.layout.schema
    has_result = has_any_value(*schema.results)
    is_mean, is_statistic = has_label(_MEAN), has_label(_DISPERSION_OR_TOTAL)
    stems = {re.sub(r"(imum|\.)$", "", text.lower()) for text in texts_by_label.values()}
    if {"min", "max"} <= stems or (is_mean | is_statistic).any():
        is_statistic = (is_statistic | has_label(_OTHER_STATISTIC)) & ~is_mean
    # Results with no lattice, under no label or under a word in any language, are a summary too.
    word_labels = [label for label in texts_by_label if not re.search(r"\d", label)]
    is_unnamed = np.isin(labels, word_labels).all(axis=1) | ~has_any_value(SPECIMEN)
    is_bare_result = has_result & ~has_any_value(*schema.inputs) & is_unnamed
    has_tests = (has_result & ~(is_mean | is_statistic | is_bare_result)).any()
    return grid.index[is_statistic | ((is_mean | is_bare_result) & has_tests)]


def find_marked_rows(
    mapping: ColumnMapping, grid: pd.DataFrame, *, allow_any_load: bool = False
) -> dict[int, RowValidation]:
    """Return an exclusion for each row that is marked as simulated or as not in compression."""
    exclusions: dict[int, RowValidation] = {}
    for row_numbers, evidence, words in _iter_markers(mapping, grid):
        is_simulated = _has_word(words, f"{_SIMULATED}|{_POSSIBLY_SIMULATED}")
        if allow_any_load and not is_simulated:
            continue
        reason = f"{evidence}, so it is {'simulated' if is_simulated else 'not in compression'}."
        exclusions |= dict.fromkeys(row_numbers, RowValidation(RowStatus.EXCLUDED, reason))
    return exclusions


def find_hidden_rows(mapping: ColumnMapping, grid: pd.DataFrame) -> dict[int, RowValidation]:
    """Return an exclusion for each row that is hidden or filtered out in a workbook."""
    row_numbers = mapping.layout.sheet.hidden_row_numbers
    return {row_number: HIDDEN_ROW for row_number in row_numbers if row_number in grid.index}


def _is_number(cells: pd.Series) -> pd.Series:
    if cells.dtype != object:
        return cells.notna()
    return map_unique(cells, lambda cell: parse_number(strip_uncertainty(cell)) is not None, bool)


def _iter_markers(
    mapping: ColumnMapping, grid: pd.DataFrame
) -> Iterator[tuple[pd.Index, str, list[str]]]:
    """Yield the marked rows' numbers, the evidence to quote, and the marker's words."""
    layout, certain_marker = mapping.layout, f"{_SIMULATED}|{_OTHER_LOAD}"
    if _has_word(words := _split_marker(layout.sheet.title), certain_marker):
        yield grid.index, f"its sheet is named {layout.sheet.title!r}", words
    numeric_positions = mapping.get_positions(QUANTITIES)
    for position, cells in grid.items():
        title = layout.titles[position]
        is_text = position not in numeric_positions and cells.dtype == object
        if not is_text or _OTHER_SUBJECT_HEADER.search(title):
            continue
        words_by_cell = {cell: _split_marker(cell) for cell in cells.unique()}
        if re.fullmatch("(is)?(simulat(ed|ion)|numerical)", normalize_name(title)):
            words_by_cell |= {
                cell: ["simulated"] for cell in words_by_cell if normalize_name(cell) in TRUE_VALUES
            }
        is_category = _CATEGORY_HEADER.search(title) or any(
            _has_word(words, _EXPECTED) for words in words_by_cell.values()
        )
        for cell, words in words_by_cell.items():
            if _has_word(words, _MARKER if is_category else certain_marker):
                yield cells.index[cells == cell], f"its column {title!r} says {cell!r}", words


def _split_marker(text: str) -> list[str]:
    """Return the words of `text`, or none if it is free text such as "simulated body fluid"."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=\w)\s*\(.*\)", "", text).casefold())
    is_code = re.search(r"[^\W\d]\d", text)  # such as the specimen FE2
    vocabulary = f"{_MARKER}|{_EXPECTED}|{_NEUTRAL}"
    return words if not is_code and all(re.fullmatch(vocabulary, word) for word in words) else []


def _has_word(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)
