"""Per-fold scores, paired differences between models, and the answer to each claim."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from gyropt.core import ARCHITECTURE
from gyropt.evaluation import compute_scores
from gyropt.models import BASELINE_NAMES, DEFAULT_MODEL, NETWORK_NAMES
from gyropt.paper.trials import ADDED, ITERATION

_CONFIDENCE = 0.95
_SCORE_KEYS = [ARCHITECTURE, "property"]
_OUTCOMES = ["better", "worse", "unclear"]

_PREFERRED_NETWORKS = ("sae", "randwb")  # the paper's choices
# Each question, and its pairs (model, rival). A yes means that the model has the lower error.
_MODEL_QUESTIONS = {
    "Does autoencoder pre-training beat a random start?": [("sae", "randwb")],
    "Are the autoencoders better without the layer-wise pass?": [("sae", "glwpt")],
    "Do the deep networks beat the shallow one?": list(product(_PREFERRED_NETWORKS, ["snn"])),
    "Do the deep networks beat the baselines?": list(product(_PREFERRED_NETWORKS, BASELINE_NAMES)),
    "Does the lab-aware model beat the deep networks?": list(
        product([DEFAULT_MODEL], _PREFERRED_NETWORKS)
    ),
}
# Each question on Iteration 2 against 1, and whether it is scored on the added tests.
_ITERATION_QUESTIONS = {
    "Do the extra specimens help to predict the earlier tests?": False,
    "Do the extra specimens help to predict each other?": True,
}


def tabulate_scores(predictions: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Return each model's mean RMSE over folds, its standard deviation, and the median error."""
    keys = [*by, "model", *_SCORE_KEYS]
    table = compute_scores(_fill_invalid(predictions), keys).set_index(keys)
    table["rmse_sd_mpa"] = _compute_fold_rmse(predictions, keys).groupby(keys).std()
    table["unanswered"] = predictions.set_index(keys)["predicted_mpa"].isna().groupby(keys).sum()
    return table[["rmse_mpa", "rmse_sd_mpa", "median_error_pct", "unanswered"]].reset_index()


def tabulate_score_intervals(predictions: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Return `tabulate_scores`, with the 95 % confidence interval of each mean RMSE."""
    keys = [*by, "model", *_SCORE_KEYS]
    half_width = _compute_fold_rmse(predictions, keys).groupby(keys).apply(compute_half_width)
    table = tabulate_scores(predictions, by).set_index(keys)
    return table.assign(
        rmse_low_mpa=(table["rmse_mpa"] - half_width).clip(lower=0),
        rmse_high_mpa=table["rmse_mpa"] + half_width,
    ).reset_index()


def tabulate_paired_differences(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each model's RMSE minus its rival's on the same folds, with a 95 % interval."""
    rows, keys = [], ["protocol", *_SCORE_KEYS]
    for question, model, rival, differences in _iter_differences(predictions):
        for key, values in differences.dropna().groupby(keys):
            mean, half_width = values.mean(), compute_half_width(values)
            is_significant = abs(mean) > half_width
            rows.append(
                {"question": question, "model": model, "rival": rival}
                | dict(zip(keys, key, strict=True))
                | {
                    "difference_mpa": mean,
                    "low_mpa": mean - half_width,
                    "high_mpa": mean + half_width,
                    "outcome": ("better" if mean < 0 else "worse") if is_significant else "unclear",
                }
            )
    return pd.DataFrame(rows)


def tabulate_claims(differences: pd.DataFrame) -> pd.DataFrame:
    """Return the count of each outcome, and the answer, for each question and protocol."""
    is_outcome = pd.DataFrame({name: differences["outcome"] == name for name in _OUTCOMES})
    counts = is_outcome.groupby(
        [differences["question"], differences["protocol"]], sort=False
    ).sum()
    return counts.assign(answer=[_select_answer(*row) for row in counts.to_numpy()]).reset_index()


def compute_half_width(values: pd.Series) -> float:
    """Return the half-width of the 95 % interval of the mean of `values`, indexed by `fold`.

    Folds share most of their training rows, so they are far from independent. Nadeau and Bengio's
    correction adds the ratio of scored to training rows, 1 / (k − 1), to the usual 1 / n.
    """
    n, k = len(values), values.index.get_level_values("fold").nunique()
    if k < 2:
        return np.inf
    standard_error = np.sqrt(values.var() * (1 / n + 1 / (k - 1)))
    return standard_error * stdtrit(n - 1, (1 + _CONFIDENCE) / 2)


def _select_answer(better_count: int, worse_count: int, unclear_count: int) -> str:
    if bool(better_count) == bool(worse_count):
        return "mixed" if better_count else "no clear difference"
    if better_count:
        return "yes" if better_count > unclear_count else "in some cases"
    return "no, the reverse" if worse_count > unclear_count else "no, sometimes the reverse"


def _iter_differences(predictions: pd.DataFrame) -> Iterator[tuple[str, str, str, pd.Series]]:
    """Yield each question, model and rival, with the difference of their RMSE in each fold."""
    multi_fold = predictions[predictions["protocol"] != "split"]
    keys = [ITERATION, "model", "protocol", *_SCORE_KEYS]
    rmse = _compute_fold_rmse(multi_fold, keys)[2]
    for question, pairs in _MODEL_QUESTIONS.items():
        for model, rival in pairs:
            yield question, model, rival, rmse[model] - rmse[rival]

    is_comparable = multi_fold[ARCHITECTURE].isin(multi_fold.loc[multi_fold[ADDED], ARCHITECTURE])
    for question, is_added in _ITERATION_QUESTIONS.items():
        rmse = _compute_fold_rmse(multi_fold[is_comparable & (multi_fold[ADDED] == is_added)], keys)
        for model in NETWORK_NAMES:
            if (1, model) in rmse.index:
                yield question, model, "its Iteration 1", rmse[2, model] - rmse[1, model]


def _compute_fold_rmse(predictions: pd.DataFrame, by: Sequence[str]) -> pd.Series:
    rows = _fill_invalid(predictions).set_index([*by, "repeat", "fold"])
    squares = (rows["predicted_mpa"] - rows["measured_mpa"]) ** 2
    return np.sqrt(squares.groupby(rows.index.names).mean())


def _fill_invalid(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return `predictions` as `compute_scores` takes them, with `scored_mpa` as the prediction."""
    return predictions.assign(predicted_mpa=predictions["scored_mpa"], revealed=0)
