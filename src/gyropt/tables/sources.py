"""The source of a table: a file or a DataFrame, with optional column overrides and encoding."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from gyropt.tabular import Sheet, read_sheets

_FRAME_NAME = "table"


@dataclass(frozen=True, eq=False)
class Source:
    """A table and the options for reading it.

    Attributes
    ----------
    table
        A path or a DataFrame.
    columns
        Maps any recognised name of a schema column to the header that holds it in this table.
    encoding
        The codec of a text file that is not UTF-8. None detects it.
    """

    table: Path | pd.DataFrame
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None

    @property
    def path(self) -> Path:
        return self.table if isinstance(self.table, Path) else Path(_FRAME_NAME)

    def read_sheets(self) -> list[AnySheet]:
        if isinstance(self.table, Path):
            return list(read_sheets(self.table, self.encoding))
        levels = [name for name in self.table.index.names if name and name not in self.table]
        return [FrameSheet(self.table.reset_index(levels))]  # a named index is a column too


type Table = str | os.PathLike[str] | pd.DataFrame | Source
type Tables = Sequence[Table] | Table


@dataclass(frozen=True, eq=False)
class FrameSheet:
    """Adapts a DataFrame to the interface of `Sheet`, so that it is validated as a file is."""

    frame: pd.DataFrame
    name: str = _FRAME_NAME
    separator: None = None
    title: str = ""
    hidden_row_numbers: tuple[int, ...] = ()
    warnings: tuple[str, ...] = ()

    def head(self, count: int) -> list[list[str]]:
        """Return the first `count` rows as text, starting with one for each level of the header."""
        titles = self.frame.columns
        header = [titles.get_level_values(level) for level in range(titles.nlevels)]
        rows = [*header, *self.frame.head(count).to_numpy(object).tolist()]
        return [list(map(format_cell, row)) for row in rows[:count]]


type AnySheet = Sheet | FrameSheet


def format_cell(cell: Any) -> str:
    """Return a DataFrame's cell as the text that a CSV file would hold."""
    if isinstance(cell, list | tuple):
        return " ".join(map(str, cell))
    if pd.isna(cell) is True:
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def to_source(table: Table, encoding: str | None = None) -> Source:
    """Return `table` as a Source. `encoding`, if given, replaces its encoding."""
    if not isinstance(table, Source):
        table = Source(table if isinstance(table, pd.DataFrame) else Path(table))
    return replace(table, encoding=encoding) if encoding else table


def to_sources(tables: Tables, encoding: str | None = None) -> list[Source]:
    """Return one table, or a sequence of them, as a list of Source."""
    if isinstance(tables, str | os.PathLike | pd.DataFrame | Source):
        return [to_source(tables, encoding)]
    return [to_source(table, encoding) for table in tables]
