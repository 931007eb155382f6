"""The lattice type of each row: its architecture, its surface and its alloy.

A row with no surface or alloy counts as a Ti-6Al-4V gyroid, so captions, the sheet's title and
specimen names are searched for them too.
"""

import re
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd

from gyropt.core import ARCHITECTURE, MATERIAL, SPECIMEN, SURFACE, SURFACES, Alloy, match_alloy
from gyropt.tables.schema import DEFAULTS, MAX_TESTS, RowStatus, RowValidation
from gyropt.tables.sheet.categories import (
    LatticeName,
    is_alloy_column,
    is_finish,
    parse_lattice_name,
    search_surface,
)
from gyropt.tables.sheet.cells import Cells, Diagnostics, ParsedColumn
from gyropt.tables.sheet.values import NA_VALUES, drop_missing, map_unique

_THREE_LETTERS = re.compile(r"[a-z]\W?[a-z]{2}", re.IGNORECASE)
_ALLOY_CAPTION = re.compile(r"^(?:material|alloy) ?[:=]+ ?([^:]*\w)", re.IGNORECASE)
_MAX_CAPTION_WORD_COUNT = 6  # a longer sentence may mention a lattice other than the rows'


def parse_lattices(cells: Cells) -> tuple[pd.Series, pd.Series, Diagnostics]:
    """Return the architectures and the surfaces. A row with an unsupported surface is excluded."""
    main_column = cells.mapping.columns.get(ARCHITECTURE)
    main_position = main_column.position if main_column else None
    architectures, surfaces = cells.make_empty_column(), cells.make_empty_column()
    diagnostics = Diagnostics()
    positions = cells.mapping.candidates.lattice_positions
    for position in sorted(positions, key=lambda position: position != main_position):
        texts = cells.grid[position]
        if position == main_position:
            is_invalid = map_unique(texts, lambda text: _parse_cell(text).is_unrecognized, bool)
            problem = "the architecture must be sheet or network, not {!r}.".format
            diagnostics += cells.diagnose_cells(
                ARCHITECTURE, texts[is_invalid], problem, "Correct it."
            )
            texts = texts.mask(is_invalid, "")
        values = map_unique(texts, lambda text: _parse_cell(text).architecture or np.nan)
        architectures, conflicts = _combine(cells, ARCHITECTURE, architectures, values, position)
        diagnostics += conflicts
        values = map_unique(texts, lambda text: _parse_cell(text).surface or np.nan)
        surfaces, conflicts = _combine(cells, SURFACE, surfaces, values, position)
        diagnostics += conflicts

    surfaces, inferences = _fill_from_context(cells, SURFACE, surfaces, search_surface)
    reason = f"is none of gyropt's surfaces ({', '.join(SURFACES)})."
    diagnostics += inferences + _exclude_unsupported(SURFACE, surfaces, SURFACES, reason)
    return architectures, surfaces, diagnostics


def parse_materials(
    cells: Cells, user_alloys: Sequence[Alloy]
) -> tuple[pd.Series, dict[str, Alloy], Diagnostics]:
    """Return each row's alloy name, and the alloys by name. An unknown alloy's row is excluded."""

    def search_alloy(caption: str) -> str:
        match = _ALLOY_CAPTION.search(caption)
        return str(match[1] if match else match_alloy(caption, user_alloys) or "")

    texts, diagnostics = _fill_from_context(cells, MATERIAL, cells.get_text(MATERIAL), search_alloy)
    alloys = {
        text: alloy for text in texts.dropna().unique() if (alloy := match_alloy(text, user_alloys))
    }
    reason = "is not an alloy that gyropt knows."
    diagnostics += _exclude_unsupported(MATERIAL, texts, alloys, reason)
    names = map_unique(texts, lambda text: alloys[text].name if text in alloys else text)
    return names, {alloy.name: alloy for alloy in alloys.values()}, diagnostics


def _parse_cell(text: str) -> LatticeName:
    return LatticeName() if text in NA_VALUES or is_finish(text) else parse_lattice_name(text)


def _exclude_unsupported(
    column: str, names: pd.Series, supported: Collection[str], reason: str
) -> Diagnostics:
    unsupported = names[~names.isin([*supported, np.nan])].head(MAX_TESTS)
    return Diagnostics(
        exclusions={
            row_number: RowValidation(RowStatus.EXCLUDED, f"{name} {reason}", column=column)
            for row_number, name in unsupported.items()
        }
    )


def _combine(
    cells: Cells, column: str, earlier: pd.Series, values: pd.Series, position: int
) -> ParsedColumn:
    """Fill the gaps in `earlier` with the `values` at `position`. A contradiction is an error."""
    overrides = cells.mapping.candidates.overrides
    if column in overrides:
        override = overrides[column]
        return ParsedColumn(values if override and override.position == position else earlier)
    if earlier.isna().all():
        return ParsedColumn(values)
    if column == SURFACE:  # of "gyroid" and "graded", the second is kept and excludes the row
        earlier = earlier.mask(values.notna() & ~values.isin(SURFACES))
    errors, title = {}, cells.layout.titles[position]
    if column == SURFACE or cells.mapping.get_title(column) != column:
        is_conflict = earlier.notna() & values.notna() & (earlier != values)
        for row_number in earlier.index[is_conflict][:MAX_TESTS]:
            first, second = earlier[row_number], values[row_number]
            reason = f"the row says both {first} and, in {title!r}, {second}."
            fix = "Correct one of them."
            errors[row_number] = RowValidation(RowStatus.INVALID, reason, fix, column)
    return ParsedColumn(earlier.fillna(values), Diagnostics(errors))


def _fill_from_context(
    cells: Cells, column: str, values: pd.Series, search: Callable[[str], str]
) -> ParsedColumn:
    """Fill missing `values` by `search` of the specimen's name, else of the last caption above."""
    layout = cells.layout
    if column in cells.mapping.candidates.overrides or len(cells.grid) > MAX_TESTS:
        return ParsedColumn(values)
    title_rows = [": ".join(filter(None, row)) for row in layout.sample[: layout.header_index]]
    titles = [layout.sheet.title, *title_rows]
    captions = dict(enumerate(titles, layout.first_row_number - len(titles)))
    names_by_row = {
        row_number: name
        for row_number, text in (captions | cells.remarks.to_dict()).items()
        if len(text.split()) <= _MAX_CAPTION_WORD_COUNT and text.strip()[:1].isalnum()
        if (name := search(text))
    }
    inferred = pd.Series(names_by_row, pd.Index(list(names_by_row), dtype=int), dtype=object)
    inferred = inferred.reindex(cells.grid.index, method="ffill")
    if cells.has_column(SPECIMEN) and _is_searchable(cells.get_column(SPECIMEN), column):
        from_names = map_unique(cells.get_column(SPECIMEN), lambda name: search(name) or np.nan)
        inferred = from_names.fillna(inferred)
    non_default = inferred[values.isna() & (inferred != DEFAULTS[column])].dropna().unique()
    if not len(non_default):
        return ParsedColumn(values)
    warning = (
        f"{layout.sheet.name}: took the {column} ({', '.join(non_default)}) from a caption or a "
        "name. If that is wrong, give it in a column."
    )
    return ParsedColumn(values.fillna(inferred), Diagnostics(warnings=(warning,)))


def _is_searchable(specimen_names: pd.Series, column: str) -> bool:
    """Return whether the names may state `column`.

    A single name that resembles an alloy's may be a coincidence, and a lattice's name has at
    least three letters.
    """
    if column == MATERIAL:
        return is_alloy_column(SPECIMEN, drop_missing(specimen_names))
    return bool(_THREE_LETTERS.search(" ".join(specimen_names)))
