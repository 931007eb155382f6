"""`gyropt.predict`: properties with intervals, for given settings."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    COLUMNS,
    CONDITION,
    DENSITY,
    GYROID,
    INTERVAL_SUFFIXES,
    LAB,
    MATERIAL,
    MEASURED_DENSITY,
    SETTINGS,
    STRAIN_METHOD,
    SURFACE,
    AlloyLike,
    InputError,
    Result,
    Role,
    Surface,
    format_names,
    get_column_names,
    resolve_surface,
    validate_settings,
)
from gyropt.models.base import single_blas_thread
from gyropt.models.context import PredictionContext
from gyropt.models.notes import collect_notes
from gyropt.models.predictor import INPUTS, Predictor, learn
from gyropt.tables import NEW_LAB, Table, read_settings, resolve_labs, to_source

_CHUNK_ROWS = 24_576  # so that the work on a large table takes little more memory than its result
_THREAD_COUNT = 2  # about half of the work holds the GIL, so more would not help


@dataclass(frozen=True, eq=False)
class Predictions(Result):
    """The result of `predict`.

    Attributes
    ----------
    rows : DataFrame
        One row for each row of settings, in the same order.
    predictor : Predictor
    notes : tuple of str
    """

    rows: pd.DataFrame
    predictor: Predictor
    notes: tuple[str, ...]

    def get_contents(self) -> dict[str, Any]:
        return {"predictions": self.rows, "notes": self.notes, **self.predictor.get_provenance()}


def predict(
    table: Table | None = None,
    *,
    using: Predictor | None = None,
    architecture: str | None = None,
    surface: Surface | str = "gyroid",
    material: AlloyLike | None = None,
    condition: str | None = None,
    strain_method: str | None = None,
    build: str | None = None,
    encoding: str | None = None,
    **settings: float | None,
) -> Predictions:
    """Predict the properties of each row of `table`, or of the one row that the keywords give.

    With a table, the keywords fill only its empty cells. The architecture and the density are
    required; any other setting may be unknown.

    Parameters
    ----------
    table : path or DataFrame, optional
    using : Predictor, optional
        From `learn`. The default is fitted to the published tests, and predicts for a new lab.
    architecture : {"sheet", "network"}, optional
    surface : Surface or str
    material : Alloy, str or path, optional
    condition, strain_method : str, optional
        The defaults, like that of `material`, are those of the lab's tests.
    build : str, optional
        A tested build, to predict one more specimen from it. The default is a new build.
    encoding : str, optional
        The codec of a text file that is not UTF-8. The default is detected.
    **settings : float
        Named as the columns are, such as `relative_density_pct=30`.

    Returns
    -------
    Predictions

    Raises
    ------
    InputError
        If a value is out of range, or a row has no architecture or density.
    """
    keyword_values, surface = validate_settings(architecture, settings), resolve_surface(surface)
    predictor = (using or learn(material=material)).with_context(
        PredictionContext.parse(material, condition, strain_method, build), [surface]
    )
    notes: list[str]
    if table is None:
        rows, notes = pd.DataFrame(index=[0], columns=INPUTS, dtype=object), []
    else:
        rows, notes = read_settings(to_source(table, encoding), alloys=[predictor.alloy])
    notes += _collect_override_notes(rows, keyword_values, surface, predictor.context)
    for name, value in (keyword_values | {SURFACE: surface.name}).items():
        rows[name] = _fill_missing(rows[name], value)
    for name in (ARCHITECTURE, DENSITY):
        if rows[name].isna().any():
            raise InputError(
                f"The {COLUMNS[name].label} is needed.",
                "Give it, or a table that has it in every row.",
                name,
            )

    rows[LAB] = resolve_labs(rows, predictor.lab, predictor.tests[LAB])
    if new_labs := sorted(set(rows[LAB].dropna().unique()) - set(predictor.tests[LAB])):
        notes.append(f"No tests come from {format_names(new_labs)}, so each counts as {NEW_LAB}.")
    columns = _predict_in_chunks(predictor, rows)
    # The input may be an earlier result's table, whose derived columns are out of date.
    stale = [name + end for name in get_column_names(Role.DERIVED) for end in INTERVAL_SUFFIXES]
    if MEASURED_DENSITY in rows and rows[MEASURED_DENSITY].isna().all():
        stale.append(MEASURED_DENSITY)
    extra_columns = {name: rows[name] for name in rows if name not in (*columns, *stale)}
    predictions = pd.DataFrame(columns | extra_columns, copy=False)
    return Predictions(predictions, predictor, (*notes, *collect_notes(predictor, predictions)))


def _collect_override_notes(
    rows: pd.DataFrame, keyword_values: dict[str, Any], surface: Surface, context: PredictionContext
) -> list[str]:
    """Return a note for each argument that a cell of `rows` overrides."""
    arguments = keyword_values | {
        SURFACE: None if surface == GYROID else surface.name,
        MATERIAL: context.material and context.material.name,
        CONDITION: context.condition,
        STRAIN_METHOD: context.strain_method,
        BUILD: context.build,
    }
    return [
        f"The {COLUMNS[name].label} given fills only the empty cells."
        for name, value in arguments.items()
        if value is not None and (rows[name].dropna() != value).any()
    ]


def _fill_missing(column: pd.Series, value: Any) -> pd.Series:
    cells = np.where(column.isna(), np.array(value, object), column.to_numpy(object))
    return pd.Series(cells, dtype=object if isinstance(value, str) else float)


@single_blas_thread
def _predict_in_chunks(predictor: Predictor, rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the columns of `Predictor.predict_table`. Pops INPUTS from `rows` to save memory."""
    arrays = {
        name: np.array(rows.pop(name), float if name in SETTINGS else object) for name in INPUTS
    }

    def slice_columns(names: list[str], chunk: slice) -> dict[str, pd.Series]:
        return {
            name: pd.Series(arrays[name][chunk], dtype=arrays[name].dtype, copy=False)
            for name in names
        }

    def predict_chunk(start: int) -> None:
        chunk = slice(start, start + _CHUNK_ROWS)
        predictions = predictor.predict_table(pd.DataFrame(slice_columns(INPUTS, chunk)))
        for name, cells in predictions.items():
            if name not in arrays:
                arrays[name] = np.empty(len(rows), cells.dtype)
            arrays[name][chunk] = cells

    predict_chunk(0)  # before the threads start, since it allocates the columns in order
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        list(executor.map(predict_chunk, range(_CHUNK_ROWS, len(rows), _CHUNK_ROWS)))
    return slice_columns(list(arrays), slice(None))
