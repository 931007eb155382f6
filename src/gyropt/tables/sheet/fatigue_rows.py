"""Parsing of a sheet's cells into fatigue tests: the outcome and the load cycle of each row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    CYCLES,
    DENSITY,
    DEVICE,
    FINISH,
    LOAD_MODE,
    MAX_LOAD,
    RUNOUT,
    STRESS_AMPLITUDE,
    STRESS_RATIO,
    SURFACE,
    Alloy,
    InputError,
    compute_amplitude_fraction,
    normalize_load_mode,
    normalize_name,
    parse_finish,
    validate_stress_ratio,
)
from gyropt.tables.schema import (
    LOAD_MEASURES,
    STRESS_MEASURES,
    RowStatus,
    RowValidation,
)
from gyropt.tables.sheet.cells import Cells, Diagnostics, ParsedColumn
from gyropt.tables.sheet.column_mapping import ColumnCandidate
from gyropt.tables.sheet.fatigue_headers import UNSPECIFIED_MEASURE, normalize_powers
from gyropt.tables.sheet.headers import HeaderMatch
from gyropt.tables.sheet.row_filters import find_hidden_rows, find_marked_rows
from gyropt.tables.sheet.rows import SheetRows, assign_sources, diagnose_missing, parse_rows
from gyropt.tables.sheet.values import NA_VALUES, has_value, map_unique, parse_boolean
from gyropt.tables.sources import Source

# These three are matched after `normalize_name`.
_RUNOUT_WORDS = (
    "runout|ro|(right)?censored|suspen(ded|sion)|surviv(ed|or|al)|intact|unbroken|dnf|stopped"
    "|pass(ed)?|(no|not|didnot|un)(fail(ed|ure)?|fractured?|br(eak|oken))|durchl(ä|ae?)ufer"
)
_FAILURE_WORDS = "fail(ed|ure)?|fractured?|broken?|break|ruptured?|cracked|bruch"
_FAILURE_HEADER = re.compile("fail|fract|broke")
_RUNOUT_HEADER = re.compile("runout|censor|suspend|surviv|durchl|^ro$")
_RUNOUT_MARK = re.compile(r"^\s*(>=?|≥)\s*|\s*(\+|→|\(?(run[- ]?out|r/?o)\)?)\s*$", re.IGNORECASE)
_POWER_OF_TEN = re.compile(r"\s*[x×*·]\s*10\^")
_MAX_SCALED_LIFE = 1_000  # a life under this with a fraction is in thousands or millions
_AGREEMENT_TOLERANCE = 0.03  # two measures of one cycle may be rounded differently


def parse_fatigue_tests(
    source: Source, cells: Cells, user_alloys: Sequence[Alloy], stress_ratio: float | None
) -> SheetRows:
    """Parse `cells` as fatigue tests. `stress_ratio` applies if the sheet has no such column.

    A coupon's row gets a stress amplitude and a device's a maximum load. The other is NaN.

    Raises
    ------
    InputError
        If the header does not say which measure it holds, or lacks the run-outs or the ratio.
    """
    _validate_measure(cells)
    cells = _map_finish(cells)
    values, diagnostics = parse_rows(cells, user_alloys, requires_density=False)
    lives, runouts = _parse_outcomes(cells)
    ratios = _parse_stress_ratios(cells, stress_ratio)
    fractions = compute_amplitude_fraction(ratios.values)
    stresses = _parse_amplitudes(cells, STRESS_MEASURES, fractions)
    loads = _parse_amplitudes(cells, LOAD_MEASURES, fractions)
    parsed = {
        CYCLES: lives,
        RUNOUT: runouts,
        STRESS_RATIO: ratios,
        STRESS_AMPLITUDE: stresses,
        MAX_LOAD: loads._replace(values=loads.values / fractions),
        FINISH: cells.parse_text(FINISH, parse_finish, NA_VALUES - {"none", "None", "NONE"}),
        DEVICE: ParsedColumn(cells.get_text(DEVICE)),
        LOAD_MODE: cells.parse_text(LOAD_MODE, normalize_load_mode),
    }
    values = values.assign(**{name: column.values for name, column in parsed.items()})
    is_named_device = values[MAX_LOAD].notna() & values[DEVICE].notna()
    values[STRESS_AMPLITUDE] = values[STRESS_AMPLITUDE].mask(is_named_device)
    diagnostics = sum((column.diagnostics for column in parsed.values()), diagnostics)
    diagnostics += _diagnose_specimens(cells, values)
    if not cells.has_column(DENSITY):
        values[DENSITY] = np.where(values[MAX_LOAD].isna(), 100.0, np.nan)

    is_pending = ~has_value(cells.get_column(CYCLES))
    validations = diagnostics.validations
    for row_number in values.index[is_pending]:
        validations[row_number] = RowValidation(RowStatus.PENDING, "no result yet.")
        if values[RUNOUT][row_number] is True:
            problem, fix = "the run-out has no cycles.", "Give the count at which it was stopped."
            validations[row_number] = RowValidation(RowStatus.INVALID, problem, fix, CYCLES)
    validations |= find_marked_rows(cells.mapping, cells.grid, allow_any_load=True)
    validations |= find_hidden_rows(cells.mapping, cells.grid)
    values = assign_sources(values, cells.layout.location_prefix)
    return SheetRows(source, cells, values, validations, diagnostics.warnings)


def _validate_measure(cells: Cells) -> None:
    """Raise InputError if the only stress or load may be an amplitude, a maximum or a range."""
    if not any(map(cells.has_column, [*STRESS_MEASURES, *LOAD_MEASURES])):
        title = cells.mapping.get_title(UNSPECIFIED_MEASURE)
        is_load = re.search(r"load|force|\bk?n\b", title.replace("_", " "), re.IGNORECASE)
        choices = [f'"{name}={title}"' for name in (LOAD_MEASURES if is_load else STRESS_MEASURES)]
        raise InputError(
            f"{cells.layout.sheet.name}, column {title!r}: is this the amplitude, the maximum or "
            "the range?",
            f"Rename it, or say which it is: {', '.join(choices)}.",
            "columns",
        )


def _map_finish(cells: Cells) -> Cells:
    """Return `cells` with a column `Surface` that names no lattice as the finish."""
    mapping = cells.mapping
    for position, header in enumerate(cells.layout.headers):
        is_free = position not in mapping.candidates.lattice_positions
        if header and header.column == SURFACE and is_free and not cells.has_column(FINISH):
            columns = {**mapping.columns, FINISH: ColumnCandidate(position, HeaderMatch(FINISH))}
            return replace(cells, mapping=replace(mapping, columns=columns))
    return cells


def _parse_outcomes(cells: Cells) -> tuple[ParsedColumn, ParsedColumn]:
    """Return the cycles and whether each is a run-out, which `>5e6` says as well."""
    position = cells.mapping.columns[CYCLES].position
    texts = map_unique(cells.grid[position], lambda cell: normalize_powers(str(cell)))
    is_marked = map_unique(texts, lambda text: bool(_RUNOUT_MARK.search(text)), bool)
    grid = cells.grid.copy()
    grid[position] = map_unique(texts, _to_plain_count)
    lives, diagnostics = replace(cells, grid=grid).parse_quantity(CYCLES)
    diagnostics += cells.diagnose_cells(
        CYCLES,
        lives[(lives < _MAX_SCALED_LIFE) & (lives % 1 > 0)],
        "{:g} is not a whole number of cycles.".format,
        "Remove a thousands point, or put the scale in the header, as in 'cycles (x1000)'.",
    )
    if cells.has_column(RUNOUT):
        runouts, runout_diagnostics = _parse_runouts(cells)
        runout_diagnostics += cells.diagnose_cells(
            RUNOUT,
            texts[is_marked & runouts.eq(False) & has_value(cells.get_column(RUNOUT))],
            "it is a failure, but its cycles are {!r}.".format,
            "Correct one of them.",
        )
    elif is_marked.any():
        runouts, runout_diagnostics = is_marked.astype(object), Diagnostics()
    else:
        raise InputError(
            f"{cells.layout.sheet.name} does not say which tests are run-outs.",
            'Add a column "runout" of yes and no, or say which it is, as in "runout=HEADER".',
            "columns",
        )
    runouts = runouts.mask(is_marked, True)
    runout_diagnostics += diagnose_missing(
        cells, runouts.to_frame(RUNOUT), RUNOUT, "the cell is empty."
    )
    return ParsedColumn(lives, diagnostics), ParsedColumn(runouts, runout_diagnostics)


def _to_plain_count(text: str) -> str:
    """Return `5x10^6` for `> 5 × 10^6`: a number, with its power of ten as a unit."""
    text = _POWER_OF_TEN.sub("x10^", _RUNOUT_MARK.sub("", text))
    return f"1x{text}" if text.startswith("10^") else text


def _parse_runouts(cells: Cells) -> ParsedColumn:
    """Parse words such as `failed`, or yes and no in the sense of the column's title."""
    title = normalize_name(cells.mapping.get_title(RUNOUT))
    is_inverted = bool(_FAILURE_HEADER.search(title))
    has_sense = is_inverted != bool(_RUNOUT_HEADER.search(title))

    def parse_runout(text: str) -> bool:
        for pattern, is_runout in ((_RUNOUT_WORDS, True), (_FAILURE_WORDS, False)):
            if re.fullmatch(pattern, normalize_name(text)):
                return is_runout
        if not has_sense:
            raise InputError(
                f"{text!r} says neither run-out nor failure.",
                'Write one of them, or rename a column of yes and no to "runout".',
            )
        return parse_boolean(text) != is_inverted

    runouts, diagnostics = cells.parse_text(RUNOUT, parse_runout)
    # In a column that marks only the run-outs, an empty cell is a failure.
    is_marker_column = runouts.dropna().all() and (runouts.notna().any() or not is_inverted)
    if is_marker_column and (has_sense or runouts.notna().any()):
        runouts = runouts.mask(cells.get_column(RUNOUT).isin(["", "-", "–", "—"]), False)
    return ParsedColumn(runouts, diagnostics)


def _parse_stress_ratios(cells: Cells, default: float | None) -> ParsedColumn:
    name = cells.layout.sheet.name
    if not cells.has_column(STRESS_RATIO):
        if default is None:
            raise InputError(
                f"{name} has no column for {STRESS_RATIO}.",
                "Add one, or give the ratio at which all its tests were run.",
                STRESS_RATIO,
            )
        warning = f"{name} has no stress ratio, so its tests count as run at {default:g}."
        return ParsedColumn(
            pd.Series(default, cells.grid.index, float), Diagnostics({}, {}, (warning,))
        )
    ratios, diagnostics = cells.parse_quantity(STRESS_RATIO)
    texts = cells.get_column(STRESS_RATIO).astype(str)
    diagnostics += cells.diagnose_cells(
        STRESS_RATIO,
        texts[texts.str.startswith("(")],
        "{!r} may be negative.".format,
        "Write it without brackets, with a minus sign if it is.",
    )
    for ratio in ratios.dropna().unique():
        try:
            validate_stress_ratio(ratio)
        except InputError as error:
            problems = pd.Series(error.problem, ratios.index[ratios == ratio])
            diagnostics += cells.diagnose_cells(STRESS_RATIO, problems, str, error.fix)
    diagnostics += diagnose_missing(
        cells, ratios.to_frame(STRESS_RATIO), STRESS_RATIO, "the cell is empty."
    )
    return ParsedColumn(ratios, diagnostics)


def _parse_amplitudes(cells: Cells, measures: Sequence[str], fractions: pd.Series) -> ParsedColumn:
    """Return the amplitudes from `measures`: an amplitude, a maximum and a range, which agree."""
    amplitudes, diagnostics = cells.make_empty_column(float), Diagnostics()
    for column, factor in zip(measures, (1, fractions, 0.5), strict=True):
        if not cells.has_column(column):
            continue
        texts = cells.get_column(column).astype(str)
        diagnostics += cells.diagnose_cells(
            column,
            texts[texts.str.match(r"[-−][.,]?\d")],
            "{} is negative.".format,
            "Give a magnitude. In compression the maximum is that of the largest load.",
        )
        values, value_diagnostics = cells.parse_quantity(column)
        errors = (factor * values / amplitudes - 1).abs()
        diagnostics += value_diagnostics + cells.diagnose_cells(
            column,
            texts[errors > _AGREEMENT_TOLERANCE],
            "{} contradicts the row's stress ratio and its other measure of the cycle.".format,
            f'Correct one of them, or leave this column out with "{column}=".',
        )
        amplitudes = amplitudes.fillna(factor * values)
    return ParsedColumn(amplitudes, diagnostics)


def _diagnose_specimens(cells: Cells, values: pd.DataFrame) -> Diagnostics:
    """Check that each row is either a device, or a coupon of known density."""
    is_coupon, is_device = values[STRESS_AMPLITUDE].notna(), values[MAX_LOAD].notna()
    measures = list(filter(cells.has_column, [*STRESS_MEASURES, *LOAD_MEASURES]))
    needs_density = is_coupon & (values[ARCHITECTURE].notna() | cells.has_column(DENSITY))
    checks = [  # failure mask, column, problem, fix hint
        (~(is_coupon | is_device), measures[0], "the cell is empty.", "Fill it in."),
        (
            is_coupon & is_device,
            measures[-1],
            "the row has a stress, as a coupon does, and a load, as a device does.",
            f'For coupons, leave the load out with "{measures[-1]}="; for devices, name each in a '
            'column "device".',
        ),
        (
            needs_density & values[DENSITY].isna(),
            DENSITY,
            "the coupon has no density.",
            "Give it in per cent; 100 is solid.",
        ),
    ]
    diagnostics = Diagnostics()
    for is_failed, column, problem, fix in checks:
        problems = pd.Series(problem, values.index[is_failed], object)
        diagnostics += cells.diagnose_cells(column, problems, str, fix)
    return diagnostics
