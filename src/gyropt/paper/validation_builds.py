"""The paper's last section (3.6): the two lattices that it designed, printed and tested.

They are separate from the bundled tests, so that no model is trained or tuned on them.
"""

from importlib.resources import files

import numpy as np
import pandas as pd

from gyropt.core import ARCHITECTURE, COLUMNS, SOURCE, Workers
from gyropt.evaluation import Fold, cross_validate, get_interval_mpa
from gyropt.models import DEFAULT_MODEL, MODEL_NAMES, make_model

VALIDATION_CREDIT = (
    "The two builds, one specimen each, are the work of the paper's authors (section 3.6 of "
    "doi:10.3390/jmmp10030092). Their results and the paper's predictions are from Tables 7 and 8 "
    "of A. Dawes's MEng report at the University of Birmingham, unaltered."
)


def load_validation_builds() -> pd.DataFrame:
    with files(__package__).joinpath("validation_builds.csv").open("rb") as stream:
        builds = pd.read_csv(stream)
    return builds.assign(**{SOURCE: "the paper's " + builds[ARCHITECTURE] + " build"})


def score_validation_builds(tests: pd.DataFrame, seed: int, workers: Workers) -> pd.DataFrame:
    """Return the error of each model, fitted to all of `tests`, on each result of the two builds.

    `error_pct` is the prediction minus the measurement, relative to the measurement.
    """
    table = pd.concat([tests, load_validation_builds()], ignore_index=True)
    fold = Fold(np.arange(len(tests)), np.arange(len(tests), len(table)))
    models = {name: make_model(name, seed=seed) for name in MODEL_NAMES}
    rows = cross_validate(models, table, [fold], workers).predictions
    value_columns = ["measured_mpa", "predicted_mpa", "low_mpa", "high_mpa"]
    return rows[["model", ARCHITECTURE, "property", *value_columns]].assign(
        error_pct=100 * (rows["predicted_mpa"] / rows["measured_mpa"] - 1)
    )


def format_largest_error(errors: pd.DataFrame) -> str:
    """Return a note on the default model's largest error in `score_validation_builds`."""
    rows = errors.set_index("model").loc[DEFAULT_MODEL]
    row = rows.iloc[rows["error_pct"].abs().argmax()]
    side = "inside" if get_interval_mpa(row).contains(row["measured_mpa"]) else "outside"
    return (
        f"On the paper's two validation builds, {DEFAULT_MODEL}'s largest miss is "
        f"{abs(row['error_pct']):.0f} %. It predicts {row['predicted_mpa']:,.0f} MPa for the "
        f"{row[ARCHITECTURE]}'s {COLUMNS[row['property']].label}; the test gave "
        f"{row['measured_mpa']:,.0f} MPa, {side} its 90 % interval."
    )
