"""The labs, builds, lattices and conditions of the training tests, as integer indices."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    CELL,
    CONDITION,
    DENSITY,
    GYROID,
    HATCH,
    LAB,
    LAYER,
    MATERIAL,
    POWER,
    SETTINGS,
    SPEED,
    SURFACE,
    TI64,
    InputError,
    factorize_column,
    group_rows,
)

NEW = -1
"""The index of a lab or a build that is not in the training tests."""

MAX_CONDITIONS = 40  # in one lab; each adds weights, and a fit's time is cubic in the weights

# Imputed for a setting that no row of the table gives.
_DEFAULT_SETTINGS = {POWER: 200, SPEED: 1000, HATCH: 0.1, LAYER: 0.03, DENSITY: 30, CELL: 3}


@dataclass
class _Lab:
    """One machine, powder and rig. Another alloy is another powder, and so another `_Lab`."""

    index: int
    lattices: list[tuple[str, str]] = field(default_factory=list)  # surface and architecture
    conditions: list[str | None] = field(default_factory=list)


@dataclass(frozen=True)
class GroupIndices:
    """Each row's groups, each of shape (rows,).

    An unknown lab is NEW. An unknown alloy, lattice or condition has the index after the last.
    """

    lab: np.ndarray
    alloy: np.ndarray
    lattice: np.ndarray  # within its lab
    condition: np.ndarray  # within its lab


class LabEncoder:
    """Assigns indices to the groups in `tests`, and looks up those of other rows.

    Attributes
    ----------
    alloys : list of str
    max_lattice_count, max_condition_count : int
        The maxima over the labs.
    test_labs, test_builds : ndarray, shape (tests,)
        The lab and the build of each test.
    build_labs : ndarray, shape (builds,)
        The lab of each build.
    mean_log_settings : ndarray, shape (labs + 1, SETTINGS)
        Each lab's mean. The last row, at index NEW, is the mean of the labs.
    """

    def __init__(self, tests: pd.DataFrame) -> None:
        self.alloys: list[str] = []
        self._labs: dict[tuple[str | None, str], _Lab] = {}
        for name, alloy, lattice, condition, _ in _iter_groups(tests):
            lab = self._labs.setdefault((name, alloy), _Lab(len(self._labs)))
            _append_unique(self.alloys, alloy)
            _append_unique(lab.lattices, lattice)
            _append_unique(lab.conditions, condition)
            if len(lab.conditions) > MAX_CONDITIONS:
                raise InputError(
                    f"The tests of {name} have over {MAX_CONDITIONS} conditions.",
                    "Give specimens that were treated alike the same condition.",
                    CONDITION,
                )
        labs = self._labs.values()
        self.max_lattice_count = max((len(lab.lattices) for lab in labs), default=0)
        self.max_condition_count = max((len(lab.conditions) for lab in labs), default=0)

        self.test_labs = self.encode_groups(tests).lab
        log_settings = compute_log_settings(tests)
        means = pd.DataFrame(log_settings).groupby(self.test_labs).mean().to_numpy()
        log_defaults = np.log([_DEFAULT_SETTINGS[name] for name in SETTINGS])
        grand_mean = _compute_nanmean(means, log_defaults)
        self.mean_log_settings = np.vstack(
            [np.where(np.isnan(means), grand_mean, means), grand_mean]
        )

        # Specimens with no build name share a build if their lattices and settings are equal.
        name_codes, names = factorize_column(tests, BUILD)
        is_named = np.array([name is not None for name in names])[name_codes]
        lattice_codes = [factorize_column(tests, name)[0] for name in (SURFACE, ARCHITECTURE)]
        specifications = np.nan_to_num(np.column_stack([*lattice_codes, log_settings]))
        keys = [self.test_labs, name_codes, np.where(is_named[:, None], 0, specifications)]
        builds, self.test_builds = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
        self.build_labs = builds[:, 0].astype(int)
        self._named_builds = {
            (int(lab), names[int(code)]): index
            for index, (lab, code) in enumerate(builds[:, :2])
            if names[int(code)] is not None
        }

    def __len__(self) -> int:
        return len(self._labs)

    def encode_groups(self, rows: pd.DataFrame) -> GroupIndices:
        """Return each row's groups. A row with no condition gets its lab's only one, if any."""
        codes = np.empty((4, len(rows)), int)
        for name, alloy, lattice, condition, indices in _iter_groups(rows):
            lab = self._labs.get((name, alloy), _Lab(NEW))
            if condition is None and len(lab.conditions) == 1:
                condition = lab.conditions[0]
            codes[:, indices] = [
                [lab.index],
                [_find_index(self.alloys, alloy)],
                [_find_index(lab.lattices, lattice)],
                [_find_index(lab.conditions, condition)],
            ]
        return GroupIndices(*codes)

    def encode_builds(self, rows: pd.DataFrame, labs: np.ndarray) -> np.ndarray:
        """Return the index of the tested build that each row names, or NEW."""
        builds = np.full(len(rows), NEW)
        if self._named_builds:
            for (_, _, name), indices in group_rows(rows, [LAB, MATERIAL, BUILD]):
                builds[indices] = self._named_builds.get((labs[indices[0]], name), NEW)
        return builds


def compute_log_settings(rows: pd.DataFrame) -> np.ndarray:
    """Return the logarithms of the settings, shape (rows, SETTINGS). An unknown one is NaN."""
    return np.log(np.column_stack([rows[name].to_numpy(float) for name in SETTINGS]))


def _iter_groups(rows: pd.DataFrame) -> Iterator[tuple[Any, str, tuple[str, str], Any, np.ndarray]]:
    """Yield each combination of lab, alloy, lattice and condition, with its row indices."""
    columns = [LAB, MATERIAL, SURFACE, ARCHITECTURE, CONDITION]
    for (lab, material, surface, architecture, condition), indices in group_rows(rows, columns):
        yield lab, str(material or TI64), (str(surface or GYROID), architecture), condition, indices


def _append_unique(items: list, item: Any) -> None:
    if item not in items:
        items.append(item)


def _find_index(items: list, item: Any) -> int:
    """Return the index of `item`, or `len(items)` if it is absent."""
    return items.index(item) if item in items else len(items)


def _compute_nanmean(values: np.ndarray, defaults: np.ndarray) -> np.ndarray:
    """Return the mean of each column's finite values, or its default if it has none."""
    counts = np.isfinite(values).sum(axis=0)
    return np.where(counts, np.nansum(values, axis=0) / np.maximum(counts, 1), defaults)
