"""`gyropt.fatigue`: the strength at a life and the life at a stress, for one S-N curve."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gyropt.core import (
    CYCLES,
    DEFAULT_CYCLES,
    MAX_LOAD,
    MAX_STRESS,
    STRESS_AMPLITUDE,
    AlloyLike,
    InputError,
    Interval,
    Result,
    validate_value,
)
from gyropt.models import CurveSelection, iter_curve_notes, select_curve
from gyropt.tables import Tables


@dataclass(frozen=True, eq=False)
class FatigueAnalysis(Result):
    """The result of `fatigue`.

    A name with `_low` or `_high` bounds the 90 % interval of one new specimen. If it starts with
    `median_`, it bounds that of the median of many.

    Attributes
    ----------
    strengths : DataFrame
        For each of `cycles`: the amplitude, and the maximum stress or load.
    lives : DataFrame
        For each stress or load: `cycles`, which is infinite beyond 1e10.
    selection : CurveSelection
        The curve, its tests, and what it is of.
    notes : tuple of str
    """

    strengths: pd.DataFrame
    lives: pd.DataFrame
    selection: CurveSelection
    notes: tuple[str, ...]

    def get_contents(self) -> dict[str, Any]:
        return {
            "strengths": self.strengths,
            "lives": self.lives,
            "interval": "specimen",
            "notes": self.notes,
            **self.selection.describe_fit(),
        }


def fatigue(
    data: Tables = (),
    *,
    cycles: float | Sequence[float] = DEFAULT_CYCLES,
    stress_amplitude_mpa: float | Sequence[float] = (),
    max_stress_mpa: float | Sequence[float] = (),
    max_load_kn: float | Sequence[float] = (),
    stress_ratio: float | None = None,
    lab: str | None = None,
    material: AlloyLike | None = None,
    architecture: str | None = None,
    surface: str | None = None,
    finish: str | None = None,
    condition: str | None = None,
    device: str | None = None,
    load_mode: str | None = None,
    bundled: bool = True,
    encoding: str | None = None,
    **settings: float | None,
) -> FatigueAnalysis:
    """Estimate the S-N curve of a solid or a lattice, or the load-life curve of a device.

    An argument that selects the curve defaults to the value of the lab's tests. With no tests,
    the curve is of solid, as-built Ti-6Al-4V at a stress ratio of 0.1.

    Parameters
    ----------
    data : path, DataFrame or a sequence of them
        The user's fatigue tests, and any compression tests, which set a lattice's static strength.
    cycles : float or sequence of float
        The lives at which to give the strength.
    stress_amplitude_mpa, max_stress_mpa, max_load_kn : float or sequence of float
        The stresses, or a device's loads, at which to give the life.
    stress_ratio : float, optional
        The minimum over the maximum. A table with no column for it was tested at this ratio.
    lab : str, optional
        The default is the only lab in `data`, or else a new lab.
    material : Alloy, str or path, optional
        Any alloy but Ti-6Al-4V needs a failure in `data`.
    architecture, surface : str, optional
        The type of a lattice.
    finish, condition : str, optional
        The state of the surface, and the heat treatment. They also describe tests that state none.
    device, load_mode : str, optional
        Select device tests, by the columns of these names.
    bundled : bool
        False fits Basquin's line to the curve's own tests by maximum likelihood, with no prior.
    encoding : str, optional
        The codec of text files that are not UTF-8. The default is detected.
    **settings : float
        `relative_density_pct`, which is 100 for a solid, and a lattice's other settings.

    Returns
    -------
    FatigueAnalysis

    Raises
    ------
    InputError
        If a table or an argument is invalid, or the tests do not determine the curve.
    """
    lives, amplitudes_mpa, maxima_mpa, maxima_kn = (
        np.array([validate_value(name, value) for value in np.atleast_1d(values)], float)
        for name, values in (
            (CYCLES, cycles),
            (STRESS_AMPLITUDE, stress_amplitude_mpa),
            (MAX_STRESS, max_stress_mpa),
            (MAX_LOAD, max_load_kn),
        )
    )
    selection = select_curve(
        data,
        lab=lab,
        material=material,
        architecture=architecture,
        surface=surface,
        finish=finish,
        condition=condition,
        stress_ratio=stress_ratio,
        device=device,
        load_mode=load_mode,
        bundled=bundled,
        encoding=encoding,
        is_load_requested=bool(maxima_kn.size),
        **settings,
    )
    if selection.is_device and (amplitudes_mpa.size or maxima_mpa.size):
        raise InputError("A device's life follows from a load, not a stress.", field=MAX_LOAD)
    maxima = np.r_[maxima_mpa, maxima_kn]
    amplitudes = np.r_[amplitudes_mpa, maxima * selection.amplitude_fraction]
    strengths = _tabulate_strengths(selection, lives)
    life_rows = _tabulate_lives(selection, amplitudes)
    notes = iter_curve_notes(selection, np.r_[lives, life_rows[CYCLES]])
    return FatigueAnalysis(strengths, life_rows, selection, tuple(notes))


def _tabulate_strengths(selection: CurveSelection, cycles: np.ndarray) -> pd.DataFrame:
    strength = selection.curve.predict_strength(cycles, selection.stress_ratio)
    columns = {CYCLES: cycles}
    for name, divisor in (
        (selection.amplitude_column, 1),
        (selection.maximum_column, selection.amplitude_fraction),
    ):
        specimen, median = (
            Interval(*np.array(item.compute_interval()) / divisor) for item in strength
        )
        columns |= _iter_interval_columns(name, specimen, median)
    return pd.DataFrame(columns)


def _tabulate_lives(selection: CurveSelection, amplitudes: np.ndarray) -> pd.DataFrame:
    life = selection.curve.predict_life(amplitudes, selection.stress_ratio)
    columns = {
        selection.amplitude_column: amplitudes,
        selection.maximum_column: amplitudes / selection.amplitude_fraction,
    }
    return pd.DataFrame(columns | dict(_iter_interval_columns(CYCLES, *life)))


def _iter_interval_columns(
    name: str, specimen: Interval[np.ndarray], median: Interval[np.ndarray]
) -> Iterator[tuple[str, np.ndarray]]:
    yield from specimen.to_columns(name).items()
    yield f"median_{name}_low", median.low
    yield f"median_{name}_high", median.high
