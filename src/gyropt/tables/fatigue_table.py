"""The user's fatigue tests, of coupons and of devices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gyropt.core import (
    ALLOYS,
    ARCHITECTURE,
    COMPRESSION,
    CONDITION,
    CYCLES,
    DENSITY,
    DEVICE,
    FINISH,
    LAB,
    LOAD_MODE,
    MATERIAL,
    MAX_LOAD,
    RUNOUT,
    SETTINGS,
    SOURCE,
    SPECIMEN,
    STRESS_AMPLITUDE,
    STRESS_RATIO,
    SURFACE,
    TI64,
    Alloy,
    InputError,
    compute_amplitude_fraction,
)
from gyropt.tables.labs import unify_spellings
from gyropt.tables.notes import iter_row_notes, iter_sheet_notes
from gyropt.tables.schema import (
    LOAD_MEASURES,
    MAX_TESTS,
    RESULTS,
    STRESS_MEASURES,
    RowStatus,
)
from gyropt.tables.sheet.cells import Cells, NoTableError, read_source_cells
from gyropt.tables.sheet.fatigue_headers import FATIGUE_SCHEMA, UNSPECIFIED_MEASURE
from gyropt.tables.sheet.fatigue_rows import parse_fatigue_tests
from gyropt.tables.sheet.rows import SheetRows
from gyropt.tables.sources import Source, Table, Tables, to_source, to_sources

_REQUIRED_COLUMNS = [[CYCLES], [*STRESS_MEASURES, *LOAD_MEASURES, UNSPECIFIED_MEASURE]]
_TEXT_COLUMNS = [SPECIMEN, LAB, MATERIAL, SURFACE, ARCHITECTURE, FINISH, CONDITION]
_DEVICE_COLUMNS = [DEVICE, LOAD_MODE, MAX_LOAD]
_NUMERIC_COLUMNS = [*SETTINGS, STRESS_RATIO, STRESS_AMPLITUDE, CYCLES]
_COLUMNS = [*_TEXT_COLUMNS, *_DEVICE_COLUMNS, *_NUMERIC_COLUMNS, RUNOUT, SOURCE]


@dataclass(frozen=True, eq=False)
class FatigueTable:
    """The valid rows of the user's fatigue tables.

    Attributes
    ----------
    coupons : DataFrame
        The rows with a stress, as `stress_amplitude_mpa`. A solid has a density of 100. An empty
        cell is NaN, and so is `lab` throughout a sheet that names none.
    devices : DataFrame
        The rows with a load, as `max_load_kn`, with `load_mode`, and with `device`, the name of
        the design. They have the other columns of `coupons`, but no stress.
    compression_sources : tuple of Source
        The tables that hold compression tests, for `learn`.
    notes : tuple of str
        How the tables were interpreted.
    """

    coupons: pd.DataFrame
    devices: pd.DataFrame
    compression_sources: tuple[Source, ...]
    notes: tuple[str, ...]

    @classmethod
    def read(
        cls,
        data: Tables = (),
        *,
        alloys: Sequence[Alloy] = (),
        stress_ratio: float | None = None,
        encoding: str | None = None,
    ) -> FatigueTable:
        """Read the fatigue tests in `data`, which may include tables of compression tests.

        `stress_ratio` is that of the tests in a table with no column for it.

        Raises
        ------
        InputError
            If a table is of neither kind, a row is invalid, or there are over MAX_TESTS rows.
        """
        sheets, compression_sources, notes = [], [], []
        for source in to_sources(data, encoding):
            tables, has_compression_tests, source_notes = _read_tables(source)
            sheets += [parse_fatigue_tests(source, cells, alloys, stress_ratio) for cells in tables]
            compression_sources += [source] * has_compression_tests
            notes += source_notes
        frames = list(map(_select_tests, sheets))
        for sheet, frame in zip(sheets, frames, strict=True):
            notes += iter_row_notes(sheet, sheet.validations, sheet.source.path.stem)
            notes += iter_sheet_notes(sheet.cells, sheet.warnings)
            notes += _iter_load_notes(sheet, frame, ALLOYS | {item.name: item for item in alloys})
        rows = _concatenate_tests(frames)
        if duplicate_count := sum(map(len, frames)) - len(rows):
            notes.append(f"Rows given twice count once: {duplicate_count} in all.")
        if len(rows) > MAX_TESTS:
            problem = f"The tables hold {len(rows):,} tests, over the limit of {MAX_TESTS:,}."
            raise InputError(problem, "Give fewer.")
        is_device = rows[MAX_LOAD].notna()
        coupons = rows[~is_device].drop(columns=_DEVICE_COLUMNS).reset_index(drop=True)
        devices = rows[is_device].drop(columns=STRESS_AMPLITUDE).reset_index(drop=True)
        devices = devices.fillna({LOAD_MODE: COMPRESSION})
        return cls(coupons, devices, tuple(compression_sources), tuple(dict.fromkeys(notes)))


def is_pending_fatigue_table(table: Table) -> bool:
    """Return whether `table` holds only fatigue tests that are not run yet."""
    tables, has_compression_tests, _ = _read_tables(to_source(table))
    results = (cells.get_text(column) for cells in tables for column in (CYCLES, RUNOUT))
    return not has_compression_tests and all(values.isna().all() for values in results)


def _read_tables(source: Source) -> tuple[list[Cells], bool, list[str]]:
    """Return the fatigue tables, whether other sheets hold compression tests, and notes."""
    try:
        compression_names = {c.layout.sheet.name for c in read_source_cells(source, [RESULTS])[0]}
    except NoTableError:
        compression_names = set()
    # Compression tests may have columns `N` and `Max stress` too.
    required = [*_REQUIRED_COLUMNS, *[[RUNOUT, STRESS_RATIO]] * bool(compression_names)]
    try:
        tables, notes = read_source_cells(source, required, schema=FATIGUE_SCHEMA)
    except NoTableError:
        if not compression_names:
            raise
        return [], True, []
    compression_names -= {cells.layout.sheet.name for cells in tables}
    notes = [note for note in notes if not any(name in note for name in compression_names)]
    return tables, bool(compression_names), notes


def _select_tests(sheet: SheetRows) -> pd.DataFrame:
    """Return the rows that are tests, or raise InputError for the first invalid one."""
    for row_number, validation in sorted(sheet.validations.items()):
        if validation.status == RowStatus.INVALID:
            raise sheet.cells.make_error(row_number, validation)
    rows = sheet.values.drop(list(sheet.validations)).reindex(columns=_COLUMNS)
    default_lab = sheet.source.path.stem if sheet.values[LAB].notna().any() else np.nan
    return rows.astype({LAB: object, MATERIAL: object}).fillna(
        {LAB: default_lab, MATERIAL: TI64.name}
    )


def _concatenate_tests(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join the sheets' tests. A row that an earlier sheet holds too is dropped."""
    keys = [name for name in _COLUMNS if name != SOURCE]
    # Equal rows of one sheet are replicates, such as run-outs at one stress.
    numbered = [f.assign(replicate=f.groupby(keys, dropna=False).cumcount()) for f in frames]
    rows = pd.concat(numbered or [pd.DataFrame(columns=[*_COLUMNS, "replicate"])])
    rows = rows.drop_duplicates([*keys, "replicate"])[_COLUMNS].reset_index(drop=True)
    rows = rows.astype(
        dict.fromkeys([*_TEXT_COLUMNS, DEVICE, LOAD_MODE], object)
        | dict.fromkeys([*_NUMERIC_COLUMNS, MAX_LOAD], float)
        | {RUNOUT: bool}
    )
    names = [LAB, FINISH, CONDITION, DEVICE, LOAD_MODE]
    return rows.assign(**{name: unify_spellings(rows[name]) for name in names})


def _iter_load_notes(
    sheet: SheetRows, tests: pd.DataFrame, alloys: dict[str, Alloy]
) -> Iterator[str]:
    """Yield notes on how the stresses of one sheet's `tests` were interpreted."""
    coupons = tests[tests[STRESS_AMPLITUDE].notna()]
    if len(coupons) and not sheet.cells.has_column(DENSITY):
        yield f"{sheet.name} has no density, so its coupons count as solid."
    peaks_mpa = coupons[STRESS_AMPLITUDE] / compute_amplitude_fraction(coupons[STRESS_RATIO])
    strengths_mpa = np.array([alloys[name].most_strength_mpa for name in coupons[MATERIAL]])
    is_implausible = peaks_mpa > strengths_mpa * coupons[DENSITY] / 100
    if is_implausible.any():
        row_number = is_implausible.idxmax()
        yield (
            f"{coupons[SOURCE][row_number]}: a maximum stress of {peaks_mpa[row_number]:,.0f} MPa "
            "is more than the metal can carry. Check the unit, the density, and whether the "
            "column holds amplitudes."
        )
