"""The warnings that accompany a table of predictions."""

import numpy as np
import pandas as pd

from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    COLUMNS,
    CONDITION,
    EXTRAPOLATION,
    GYROID,
    LAB,
    LATTICE_MODULUS,
    MATERIAL,
    PROPERTIES,
    SOURCE,
    SURFACE,
    TI64,
    UNTESTED,
    format_names,
    group_rows,
)
from gyropt.models.context import get_conditions, get_surface_names
from gyropt.models.predictor import Predictor
from gyropt.models.ranges import compute_ranges, is_within_ranges
from gyropt.tables import NEW_LAB, is_published


def collect_notes(predictor: Predictor, predictions: pd.DataFrame) -> list[str]:
    """Return the notes on the fit, and then on `predictions` from `Predictor.predict_table`."""
    notes = _collect_fit_notes(predictor)
    if predictions[LAB].isna().any():
        notes += filter(None, [explain_new_lab(predictor)])
    notes += _collect_context_notes(predictor, predictions)
    notes += _collect_extrapolation_notes(predictor, predictions)
    if invalid_count := predictions[PROPERTIES].isna().any(axis=1).sum():
        notes.append(
            f"{predictor.model_name} has no valid answer for {invalid_count} of "
            f"{len(predictions)} rows: a setting is missing, or its value is negative or above "
            "what that much metal allows."
        )
    return notes


def explain_new_lab(predictor: Predictor) -> str:
    """Return why the prediction is for a new lab despite the user's tests, or "" if it is not."""
    labs = list(predictor.tests.loc[~is_published(predictor.tests), LAB].unique())
    if predictor.lab or len(labs) < 2:
        return ""
    return (
        f"Your tests come from {len(labs)} labs ({format_names(labs)}), so this is for {NEW_LAB}. "
        "Choose one lab or, if they are one lab, give them one name in a lab column."
    )


def _collect_fit_notes(predictor: Predictor) -> list[str]:
    model, name = predictor.model, predictor.model_name
    notes = list(predictor.tests.attrs.get("notes", ()))
    if model.unused_rows_:
        sources = format_names(list(predictor.tests.loc[model.unused_rows_, SOURCE]))
        notes.append(f"{name} cannot use these rows, and left them out: {sources}.")
    if not model.can_predict(LATTICE_MODULUS):
        notes.append(f"{name} predicts only the test modulus, which includes the rig's compliance.")
    if predictor.lab and not model.supports_labs:
        notes.append(f"{name} pools all labs and conditions, so this is not {predictor.lab}'s own.")
    return notes


def _collect_context_notes(predictor: Predictor, predictions: pd.DataFrame) -> list[str]:
    """Return a note for each alloy, condition, build or surface that the lab has not tested."""
    notes = []
    groups = group_rows(predictions, [LAB, MATERIAL, CONDITION, BUILD])
    for (lab, material, condition, build), indices in groups:
        lab_tests = predictor.get_lab_tests(lab, material)
        if predictions[UNTESTED].iloc[indices[0]]:
            notes.append(
                f"The prediction for {material} rests on no test. It is the ideal curve, with the "
                "usual loss in printing and a wide interval."
            )
        all_lab_tests = predictor.tests[predictor.tests[LAB] == lab]
        if lab_tests.empty and len(all_lab_tests):
            has_blanks = MATERIAL not in all_lab_tests or all_lab_tests[MATERIAL].isna().any()
            hint = f" Tests that name no material count as {TI64}." if has_blanks else ""
            notes.append(f"{lab} has no tests of {material}, so it counts as {NEW_LAB}.{hint}")
        elif condition and condition not in get_conditions(lab_tests):
            notes.append(f"No test of {lab or 'yours'} is in the condition {condition}.")
        if build and build in set(lab_tests.get(BUILD, ())):
            notes.append(f"This is for one more specimen from build {build}, not for a new build.")
        elif build:
            notes.append(f"No test is from build {build}, so it counts as a new build.")
        surfaces = list(get_surface_names(lab_tests).unique())
        is_gyroid_untested = surfaces and GYROID.name not in surfaces
        if is_gyroid_untested and (predictions[SURFACE].to_numpy()[indices] == GYROID.name).all():
            notes.append(
                f"This is for the gyroid, which {lab} has not tested. Choose the surface of its "
                f"tests ({format_names(surfaces)}) for a narrower interval."
            )
    return list(dict.fromkeys(notes))


def _collect_extrapolation_notes(predictor: Predictor, predictions: pd.DataFrame) -> list[str]:
    """Return a note for each lattice type with rows outside its tested ranges."""
    notes = []
    is_extrapolated = predictions[EXTRAPOLATION].to_numpy() & ~predictions[UNTESTED].to_numpy()
    for _, indices in group_rows(predictions, [MATERIAL, SURFACE, ARCHITECTURE]):
        if not len(indices := indices[is_extrapolated[indices]]):
            continue
        lattice_type = predictor.get_lattice_type(predictions.iloc[indices[0]])
        tests = predictor.get_lattice_tests(lattice_type)
        prefix = f"Extrapolation in {len(indices):,} of {len(predictions):,} rows"
        if tests.empty:
            notes.append(
                f"{prefix}: no test is of a {lattice_type}, so its ideal curve is scaled as those "
                "of the tested lattices are."
            )
            continue
        settings = [
            f"{COLUMNS[name].label} in {COLUMNS[name].unit} ({_format_range(*ends)})"
            for name, ends in compute_ranges(tests).items()
            if not is_within_ranges(
                {name: predictions[name].to_numpy()[indices]}, {name: ends}
            ).all()
        ]
        notes.append(f"{prefix}: outside the {lattice_type} tests in {', '.join(settings)}.")
    return notes


def _format_range(low: float, high: float) -> str:
    if np.isnan(low):
        return "none tested"
    return f"tested only at {low:.4g}" if low == high else f"tested from {low:.4g} to {high:.4g}"
