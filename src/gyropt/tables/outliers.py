"""Outliers: rows that the other rows of their lab contradict, as a misplaced decimal point does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gyropt.core import (
    CELL,
    COLUMNS,
    CROSSHEAD,
    DENSITY,
    LAB,
    MATERIAL,
    MODULUS,
    PROCESS,
    STRAIN_METHOD,
    YIELD,
    Alloy,
    group_rows,
)
from gyropt.tables.schema import (
    CONFIRMED,
    FATIGUE_QUANTITIES,
    QUANTITIES,
    TYPICAL_RANGES,
    RowStatus,
    RowValidation,
    fill_default,
    select_confirmed,
    select_modulus_mpa,
)
from gyropt.tables.validation import (
    compute_ideal_results_mpa,
    find_implausible_rows,
    find_rows_exceeding_solid,
)

_CONFIRM_HINT = f"If the row is right, write yes in a column named {CONFIRMED}."
_TYPO_HINT = "Look for a typo."
_MIN_REFERENCE_COUNT = 2  # the other rows that it takes to decide which of two rows is wrong
# Valid rows per implausible one, for it to count as an outlier. A tenfold typo needs fewer.
_MIN_VALID_ROWS_PER_ERROR = 3

# Settings. Labs vary them on purpose, but not in one step of this ratio:
_MIN_GAP_RATIO = 7
_MIN_ATYPICAL_GAP_RATIO = 2  # enough if the value is atypical, and a tenth or ten times it is not
_CORRECTED_MARGIN = 1.6  # the factor by which that corrected value may exceed the others' range
_INVALID_ROW_MARGIN = 2.5  # the same, in a row that has failed validation

# Results. A poor build or another heat treatment can halve one, and a rig can take three quarters.
_MIN_LOG_RESIDUAL = np.log(5)
_MIN_RESIDUAL_OVER_SCATTER = 3
_SCATTER_TOLERANCE = 0.1  # exponents whose scatter is within this of the best are all accepted
# The candidate exponents in result ∝ ideal ** exponent. A compliant rig reads a constant modulus.
_EXPONENTS = {MODULUS: np.linspace(0, 1.1, 12), YIELD: np.linspace(0.5, 1.2, 8)}


def validate_tests(
    rows: pd.DataFrame, errors: Mapping[int, RowValidation], alloys: Mapping[str, Alloy]
) -> dict[int, RowValidation]:
    """Return the validation, by index, of each invalid row and each outlier among `rows`.

    `errors` has the rows that failed parsing. An isolated error among a lab's valid rows is a
    typo, so the row is an OUTLIER and is only excluded. Frequent errors mean that a whole column
    was misread, so they stay INVALID.
    """
    tests = rows.drop(list(errors))
    if tests.empty:
        return {}
    errors = {**errors, **find_rows_exceeding_solid(tests, alloys)}
    confirmed = select_confirmed(tests)
    failures = _drop_keys(find_implausible_rows(tests, alloys), confirmed) | errors
    valid_rows = rows.drop(list(failures))
    validations = _drop_keys(_find_outliers(valid_rows, alloys), confirmed)

    for lab, failed_rows in rows.loc[list(failures)].groupby(LAB):
        reference_rows = valid_rows[valid_rows[LAB] == lab]
        valid_rows_per_error = len(reference_rows) / len(failed_rows)
        for index, cells in failed_rows.to_dict("index").items():
            validation, is_confirmable = failures[index], index not in errors
            values = cells if is_confirmable else {validation.column: validation.invalid_value or 0}
            if (is_confirmable and valid_rows_per_error >= _MIN_VALID_ROWS_PER_ERROR) or (
                valid_rows_per_error >= _MIN_REFERENCE_COUNT
                and _is_tenfold_typo(values, reference_rows)
            ):
                validation = replace(validation, status=RowStatus.OUTLIER, fix=_TYPO_HINT)
            if is_confirmable:
                validation = replace(validation, fix=f"{validation.fix} {_CONFIRM_HINT}")
            validations[index] = validation
    return validations


def _drop_keys(
    validations: Mapping[int, RowValidation], indices: set[int]
) -> dict[int, RowValidation]:
    return {index: validations[index] for index in validations if index not in indices}


def _find_outliers(tests: pd.DataFrame, alloys: Mapping[str, Alloy]) -> dict[int, RowValidation]:
    """Return a validation, by index, for each row that is an outlier within its lab and alloy."""
    ideal_mpa = compute_ideal_results_mpa(tests, alloys, tests[DENSITY])
    is_rig_free = tests[STRAIN_METHOD].notna() & (tests[STRAIN_METHOD] != CROSSHEAD)
    keys = pd.DataFrame(
        {LAB: tests[LAB], MATERIAL: fill_default(tests, MATERIAL), "is_rig_free": is_rig_free}
    )
    lab_groups = [indices for _, indices in group_rows(keys, [LAB, MATERIAL])]
    rig_groups = [indices for _, indices in group_rows(keys, list(keys))]
    outliers: dict[int, RowValidation] = {}

    def add_outlier(position: int, column: str, value: float, comparison: str) -> None:
        reason = f"its {COLUMNS[column].label} of {value:,g} {COLUMNS[column].unit} {comparison}"
        validation = RowValidation(
            RowStatus.OUTLIER, reason, f"{_TYPO_HINT} {_CONFIRM_HINT}", column
        )
        outliers.setdefault(tests.index[position], validation)

    for column in [*PROCESS, CELL]:
        for positions, values in _iter_comparable_groups(tests[column], lab_groups):
            for member, (low, high) in _find_setting_outliers(values, TYPICAL_RANGES[column]):
                span = f"{low:,g}" if low == high else f"{low:,g} to {high:,g}"
                comparison = f"is far from the {span} of the lab's other rows."
                add_outlier(positions[member], column, values[member], comparison)

    for column, results_mpa, groups in [
        (MODULUS, select_modulus_mpa(tests), rig_groups),
        (YIELD, tests[YIELD], lab_groups),
    ]:
        log_ideal = np.log(ideal_mpa[column].to_numpy())
        for positions, values in _iter_comparable_groups(results_mpa, groups):
            for member, residual in _find_result_outliers(
                np.log(values), log_ideal[positions], _EXPONENTS[column]
            ):
                comparison = (
                    f"is {np.exp(abs(residual)):.0f} times "
                    f"{'higher' if residual > 0 else 'lower'} than the lab's other rows lead one "
                    f"to expect at a density of {tests[DENSITY].iloc[positions[member]]:g} %."
                )
                add_outlier(positions[member], column, values[member], comparison)
    return outliers


def _is_tenfold_typo(values: Mapping[str, float], reference_rows: pd.DataFrame) -> bool:
    """Return whether a value is outside the rows' range, and a tenth or ten times it is inside."""
    for column in (values.keys() & QUANTITIES.keys() & set(reference_rows)) - {*FATIGUE_QUANTITIES}:
        low = reference_rows[column].min() / _INVALID_ROW_MARGIN
        high = reference_rows[column].max() * _INVALID_ROW_MARGIN
        is_tenth_inside, is_inside, is_tenfold_inside = (
            low <= values[column] * factor <= high for factor in (0.1, 1, 10)
        )
        if (is_tenth_inside or is_tenfold_inside) and not is_inside:
            return True
    return False


def _iter_comparable_groups(
    column: pd.Series, groups: Sequence[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the positions and values of the non-missing cells of each group with two or more."""
    values = column.to_numpy()
    for members in groups:
        positions = members[~np.isnan(values[members])]
        if len(positions) > 1:
            yield positions, values[positions]


def _find_setting_outliers(
    values: np.ndarray, typical_range: tuple[float, float]
) -> Iterator[tuple[int, tuple[float, float]]]:
    """Yield the index of each outlier in `values`, with the (min, max) of the other values."""
    is_typical = (typical_range[0] <= values) & (values <= typical_range[1])
    if 2 * is_typical.sum() >= len(values) and not is_typical.all():
        low, high = values[is_typical].min(), values[is_typical].max()
        for index in np.flatnonzero(~is_typical).tolist():
            gap_ratio = max(values[index] / high, low / values[index])
            corrected = values[index] / 10 if values[index] > high else values[index] * 10
            is_tenfold = low / _CORRECTED_MARGIN <= corrected <= high * _CORRECTED_MARGIN
            if gap_ratio >= _MIN_GAP_RATIO or (gap_ratio >= _MIN_ATYPICAL_GAP_RATIO and is_tenfold):
                yield index, (low, high)
    if len(values) > _MIN_REFERENCE_COUNT:
        order = np.argsort(values)
        ranked = values[order]
        if ranked[1] / ranked[0] >= _MIN_GAP_RATIO > ranked[-1] / ranked[1]:
            yield order[0], (ranked[1], ranked[-1])
        if ranked[-1] / ranked[-2] >= _MIN_GAP_RATIO > ranked[-2] / ranked[0]:
            yield order[-1], (ranked[0], ranked[-2])


def _find_result_outliers(
    log_result: np.ndarray, log_ideal: np.ndarray, exponents: np.ndarray
) -> Iterator[tuple[int, float]]:
    """Yield the index of each outlier in `log_result`, with its smallest signed log residual.

    This is backward elimination. The row with the largest residual is compared with every power
    law that fits the remaining rows. If it is far from all of them it is removed, and the next
    largest is tried.
    """
    intercepts = log_result - exponents[:, None] * log_ideal  # (exponents, rows)
    remaining = np.arange(len(log_result))
    while len(remaining) > max(_MIN_REFERENCE_COUNT, len(log_result) / 2):
        medians = np.median(intercepts[:, remaining], axis=1, keepdims=True)
        deviations = np.abs(intercepts[:, remaining] - medians)
        worst = remaining[deviations[deviations.mean(axis=1).argmin()].argmax()]
        remaining = remaining[remaining != worst]
        medians = np.median(intercepts[:, remaining], axis=1)
        scatter = np.abs(intercepts[:, remaining] - medians[:, None]).mean(axis=1)
        residuals = (intercepts[:, worst] - medians)[scatter <= scatter.min() + _SCATTER_TOLERANCE]
        residual = residuals[np.abs(residuals).argmin()]
        if abs(residual) < max(_MIN_LOG_RESIDUAL, _MIN_RESIDUAL_OVER_SCATTER * scatter.min()):
            return
        yield worst, residual
