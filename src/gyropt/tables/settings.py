"""Reading a table of settings to predict."""

from collections.abc import Sequence

import pandas as pd

from gyropt.core import CONDITION, DENSITY, LAB, Alloy, InputError
from gyropt.tables.labs import unify_spellings
from gyropt.tables.notes import iter_sheet_notes
from gyropt.tables.schema import MAX_SETTINGS, PUBLISHED, RESULTS, WEIGHING
from gyropt.tables.sheet.cells import read_source_cells
from gyropt.tables.sheet.rows import assign_sources, parse_rows
from gyropt.tables.sources import Source, Table, to_source


def read_settings(table: Table, alloys: Sequence[Alloy] = ()) -> tuple[pd.DataFrame, list[str]]:
    """Read a table of settings, in which only the density is required.

    Parameters
    ----------
    table
        A path or a DataFrame.
    alloys
        User-defined alloys that the rows may name.

    Returns
    -------
    settings : DataFrame
        The rows in the table's order, with the columns of `load_tests` but no results.
    notes : list of str
        How the table was interpreted.

    Raises
    ------
    InputError
        If the table is empty or a row is invalid. An unknown surface or alloy is an error too,
        since every row must get a prediction.
    """
    # The file's text is released first: for a million rows, it and the sources take 100 MB each.
    sheets, notes = _parse_sheets(to_source(table), alloys)
    frames = [assign_sources(values, location_prefix) for location_prefix, values in sheets]
    settings = pd.concat(frames) if len(frames) > 1 else frames[0]
    settings.index = pd.RangeIndex(len(settings))
    for column in (LAB, CONDITION):
        if settings[column].notna().any():
            settings[column] = unify_spellings(settings[column])
    return settings, notes


def _parse_sheets(
    source: Source, alloys: Sequence[Alloy]
) -> tuple[list[tuple[str, pd.DataFrame]], list[str]]:
    """Return each sheet's location prefix and rows, and the notes."""
    tables, notes = read_source_cells(source, [[DENSITY]], MAX_SETTINGS, [*RESULTS, *WEIGHING])
    sheets = []
    for cells in tables:
        values, diagnostics = parse_rows(cells, alloys)
        if validations := diagnostics.validations:
            raise cells.make_error(*min(validations.items()))
        values = values.drop(columns=PUBLISHED, errors="ignore")
        sheets.append((cells.layout.location_prefix, values))
        notes += iter_sheet_notes(cells, diagnostics.warnings, is_for_tests=False)
    if all(values.empty for _, values in sheets):
        name = tables[0].layout.sheet.name
        raise InputError(f"{name} has no rows under its header.", "Add some.")
    return sheets, notes
