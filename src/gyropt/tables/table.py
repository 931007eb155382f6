"""The published tests and the user's tests as one immutable table, with each row's status."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gyropt.core import (
    ALLOYS,
    ARCHITECTURE,
    CONDITION,
    CURVE_ID,
    DENSITY,
    LAB,
    MODULUS,
    SOURCE,
    SPECIMEN,
    YIELD,
    Alloy,
    InputError,
)
from gyropt.tables.identity import find_duplicates, to_rows
from gyropt.tables.labs import unify_spellings
from gyropt.tables.notes import iter_row_notes, iter_sheet_notes
from gyropt.tables.outliers import validate_tests
from gyropt.tables.published import load_published_tests
from gyropt.tables.schema import (
    MAX_TESTS,
    PUBLISHED,
    RESULTS,
    RowStatus,
    RowValidation,
    is_ti64_gyroid,
    select_modulus_mpa,
)
from gyropt.tables.sheet.cells import RequiredColumns, read_source_cells
from gyropt.tables.sheet.rows import SheetRows, parse_tests
from gyropt.tables.sheet.values import has_value
from gyropt.tables.sources import Tables, to_sources

_REQUIRED_COLUMNS = [[DENSITY], [ARCHITECTURE], RESULTS]
_TESTED = RowValidation(RowStatus.TESTED)
_PURE_TITANIUM = RowValidation(RowStatus.EXCLUDED, "it is reported to be pure titanium.")


@dataclass(frozen=True)
class RowOrigin:
    """The sheet that holds a row, and the row's number there as the user sees it."""

    sheet: SheetRows
    row_number: int


@dataclass(frozen=True, eq=False)
class TestTable:
    """An immutable table of every specimen, whatever its status.

    A row is identified by its index in `rows`, which also indexes `origins` and `validations`.

    Attributes
    ----------
    sheets
        The user's sheets. Only the last can be edited.
    bundled
        Whether the published tests precede the user's.
    user_alloys
        User-defined alloys that the rows may name.
    skipped_sheet_notes
        A note on each sheet that holds no table.
    """

    __test__ = False  # prevents collection by pytest

    sheets: tuple[SheetRows, ...] = ()
    bundled: bool = True
    user_alloys: tuple[Alloy, ...] = ()
    skipped_sheet_notes: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        data: Tables | TestTable = (),
        *,
        bundled: bool = True,
        alloys: Iterable[Alloy] = (),
        required_columns: RequiredColumns = _REQUIRED_COLUMNS,
        encoding: str | None = None,
    ) -> TestTable:
        """Read tables with the arguments of `load_tests`. A TestTable is returned unchanged.

        A sheet that lacks `required_columns` is skipped. An invalid row raises no error here;
        see `validate_rows`.
        """
        if isinstance(data, TestTable):
            return data
        sheets, notes, alloys = [], [], tuple(alloys)
        for source in to_sources(data, encoding):
            tables, source_notes = read_source_cells(source, required_columns)
            sheets += [parse_tests(source, cells, alloys) for cells in tables]
            notes += source_notes
        if (row_count := sum(len(sheet.values) for sheet in sheets)) > MAX_TESTS:
            problem = f"The tables hold {row_count:,} tests, over the limit of {MAX_TESTS:,}."
            raise InputError(problem, "Give fewer.")
        return cls(tuple(sheets), bundled, alloys, tuple(notes))

    @cached_property
    def raw_rows(self) -> pd.DataFrame:
        """As `rows`, but with names spelt as in the sheets, and NaN for a missing `lab`."""
        frames = [load_published_tests().head(None if self.bundled else 0)]
        frames += [sheet.values for sheet in self.sheets]
        rows = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
        rows[PUBLISHED] = rows.pop(PUBLISHED).eq(True) if PUBLISHED in rows else False
        rows[SOURCE] = rows.pop(SOURCE)
        return rows

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Every row, whatever its status, in the schema's names and units."""
        if not self.sheets:
            return self.raw_rows
        labs_by_sheet = {sheet: self.get_default_lab(sheet) for sheet in self.sheets}
        default_labs = [origin and labs_by_sheet[origin.sheet] for origin in self.origins]
        labs = self.raw_rows[LAB].astype(object).fillna(pd.Series(default_labs, dtype=object))
        conditions = unify_spellings(self.raw_rows[CONDITION])
        return self.raw_rows.assign(**{LAB: unify_spellings(labs), CONDITION: conditions})

    @cached_property
    def origins(self) -> list[RowOrigin | None]:
        """The origin of each row, which is None for a bundled row."""
        origins = [RowOrigin(sheet, n) for sheet in self.sheets for n in sheet.values.index]
        return [*[None] * (len(self.raw_rows) - len(origins)), *origins]

    @cached_property
    def user_indices(self) -> list[int]:
        """The indices of the rows in `sheets`, without the duplicates."""
        return [i for i, origin in enumerate(self.origins) if origin and i not in self._duplicates]

    @cached_property
    def validations(self) -> list[RowValidation]:
        """The validation of each row, including the checks that compare rows."""
        validations = list(self._parser_validations)
        for index, replacement in self._duplicates.items():
            reason = f"{self.rows[SOURCE][replacement]} is the same specimen."
            validations[index] = RowValidation(RowStatus.DUPLICATE, reason)
        errors = {
            index: validation
            for index, validation in enumerate(validations)
            if validation.status == RowStatus.INVALID
        }
        is_tested = np.array([validation is _TESTED for validation in validations], bool)
        is_checked = (is_tested & ~self.rows[PUBLISHED]) | self.rows.index.isin(errors)
        for index, validation in validate_tests(self.rows[is_checked], errors, self.alloys).items():
            validations[index] = validation
        return validations

    @cached_property
    def statuses(self) -> pd.Series:
        statuses = [validation.status for validation in self.validations]
        return pd.Series(statuses, self.rows.index, object)

    @cached_property
    def alloys(self) -> dict[str, Alloy]:
        """Every alloy that a row can name, by name."""
        return ALLOYS | {alloy.name: alloy for alloy in self.user_alloys}

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The notes on each of the user's rows that is not a test, then `reading_notes`."""
        by_sheet: dict[SheetRows, dict[int, RowValidation]] = {sheet: {} for sheet in self.sheets}
        for origin, validation in zip(self.origins, self.validations, strict=True):
            if origin:
                by_sheet[origin.sheet][origin.row_number] = validation
        notes = [
            note
            for sheet in self.sheets
            for note in iter_row_notes(sheet, by_sheet[sheet], self.get_default_lab(sheet))
        ]
        if self._duplicates:
            first = min(self._duplicates)
            notes.append(
                f"Rows given twice count once: {len(self._duplicates)} in all. The first is "
                f"{self.rows[SOURCE][first]}: {self.validations[first].reason}"
            )
        return tuple(dict.fromkeys([*notes, *self.reading_notes]))

    @cached_property
    def reading_notes(self) -> tuple[str, ...]:
        """The notes on how the sheets and their columns were interpreted."""
        notes = (n for sheet in self.sheets for n in iter_sheet_notes(sheet.cells, sheet.warnings))
        return (*self.skipped_sheet_notes, *notes)

    @property
    def specimen_names(self) -> tuple[str, ...]:
        """The name of each specimen, tested or not."""
        return tuple(self.rows[SPECIMEN].dropna()) if SPECIMEN in self.rows else ()

    def has_values(self, columns: Collection[str]) -> bool:
        """Return whether any sheet has a non-empty cell in `columns`, valid or not."""
        return any(
            has_value(sheet.cells.get_column(column)).any()
            for sheet in self.sheets
            for column in filter(sheet.cells.has_column, columns)
        )

    def get_default_lab(self, sheet: SheetRows) -> str:
        """Return the lab of rows that name none: the file's stem, with its directory if needed."""
        path = sheet.source.path.absolute()
        directories = {
            other.source.path.absolute().parent.resolve()
            for other in self.sheets
            if other.source.path.stem == path.stem and other.values[LAB].isna().any()
        }
        return f"{path.parent.resolve().name}/{path.stem}" if len(directories) > 1 else path.stem

    def is_editable(self, index: int) -> bool:
        """Return whether the row is in the last sheet, the only one that gyropt writes to."""
        origin = self.origins[index]
        return origin is not None and origin.sheet is self.sheets[-1]

    def validate_cells(self, index: int, columns: Collection[str]) -> None:
        """Raise InputError if the row has an invalid cell in `columns`, even with no result."""
        origin, validation = self.origins[index], self._parser_validations[index]
        if origin and validation.fix and validation.column in columns:
            raise origin.sheet.cells.make_error(origin.row_number, validation)

    def validate_rows(self, indices: Iterable[int] | None = None) -> None:
        """Raise InputError for the first invalid row among `indices`, by default among all."""
        for index in range(len(self.validations)) if indices is None else indices:
            origin, validation = self.origins[index], self.validations[index]
            if origin and validation.status == RowStatus.INVALID:
                raise origin.sheet.cells.make_error(origin.row_number, validation)

    def select_tests(
        self, *, all_materials: bool = False, default_labs: bool = True
    ) -> pd.DataFrame:
        """Return the rows to fit a model to.

        `all_materials` adds the published tests of pure titanium. Without `default_labs`, `lab`
        is NaN where a row names none.
        """
        self.validate_rows()
        indices = [
            index
            for index, validation in enumerate(self.validations)
            if validation is _TESTED or (all_materials and validation is _PURE_TITANIUM)
        ]
        if not indices:
            raise InputError(
                " ".join(["There are no tests.", *self.notes]),
                "Give a table with results, or use the bundled tests.",
                "data",
            )
        # A row that supersedes duplicates takes the position of the first of them.
        positions = np.arange(len(self.rows))
        for index, replacement in self._duplicates.items():
            positions[replacement] = min(positions[replacement], positions[index])
        rows = self.rows if default_labs else self.raw_rows
        tests = rows.loc[sorted(indices, key=positions.__getitem__)].reset_index(drop=True)
        return tests.assign(**{MODULUS: select_modulus_mpa(tests)})

    def select_device_tests(self) -> pd.DataFrame:
        """Return the valid tests of whole devices. A curve that two tables hold counts once."""
        rows = self.rows[self.statuses == RowStatus.DEVICE]
        curve_ids = rows.reindex(columns=[CURVE_ID])[CURVE_ID]
        return rows[curve_ids.isna() | ~curve_ids.duplicated(keep="last")].reset_index(drop=True)

    def replace_last_sheet(self, sheet: SheetRows) -> Self:
        return replace(self, sheets=(*self.sheets[:-1], sheet))

    @cached_property
    def _parser_validations(self) -> list[RowValidation]:
        """The validation of each row by itself."""
        ti64_mask = is_ti64_gyroid(self.raw_rows)
        defaults = [_TESTED if is_ti64 else _PURE_TITANIUM for is_ti64 in ti64_mask]
        return [
            origin.sheet.validations.get(origin.row_number, _TESTED) if origin else default
            for origin, default in zip(self.origins, defaults, strict=True)
        ]

    @cached_property
    def _duplicates(self) -> dict[int, int]:
        """The index of the row that supersedes each duplicate."""
        if len(self.sheets) + self.bundled < 2:
            return {}
        sheets, frame = [origin and origin.sheet for origin in self.origins], self.raw_rows
        if len(self.sheets) == 1:  # fast path: only a published result can be duplicated
            is_user_row = np.array(list(map(bool, sheets)))
            keys = select_modulus_mpa(frame).fillna(0).round() + frame[YIELD].fillna(0).round()
            has_published_key = keys.isin(keys[~is_user_row])
            frame = frame[has_published_key & has_published_key[is_user_row].any()]
        rows = {
            index: row
            for index, row in zip(frame.index, to_rows(frame), strict=True)
            if self._parser_validations[index].status in (RowStatus.TESTED, RowStatus.PENDING)
        }
        return find_duplicates(rows, sheets)


def load_tests(
    data: Tables | TestTable = (),
    *,
    bundled: bool = True,
    all_materials: bool = False,
    alloys: Sequence[Alloy] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """Return the published tests, followed by the valid tests in `data`.

    Parameters
    ----------
    data
        Paths of CSV files or workbooks, or DataFrames.
    bundled
        Whether to include the published tests.
    all_materials
        Whether to include the published tests of pure titanium.
    alloys
        User-defined alloys that the rows may name.
    encoding
        The codec of text files that are not UTF-8. The default is detected.

    Returns
    -------
    DataFrame
        One row for each test, without the outliers. The columns are those of docs/tables.md (NaN
        where unknown), any others that the tables have, `published`, and `source`, the file and
        row. `attrs["notes"]` has messages for the user, which name each row that was left out.

    Raises
    ------
    InputError
        If a table cannot be read, a row is invalid, or there are no tests.
    """
    table = TestTable.read(data, bundled=bundled, alloys=alloys, encoding=encoding)
    tests = table.select_tests(all_materials=all_materials)
    tests.attrs["notes"] = list(table.notes)
    return tests
