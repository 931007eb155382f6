"""Text tables and output files of a model evaluation."""

import os
from collections.abc import Sequence
from pathlib import Path

from gyropt.core import ARCHITECTURE, COLUMNS, MODULUS, YIELD, write_directory
from gyropt.evaluation import AGAINST, POOLED, PROTOCOLS, Evaluation
from gyropt.models import MODEL_NAMES
from gyropt.report.formatting import TextTable, TitledTable, build_table, format_number
from gyropt.tables import to_csv

_PROPERTY_LABELS = {MODULUS: "modulus", YIELD: "yield"}
_SCORE_FORMATS = {  # header and significant digits
    "median_error_pct": ("median\nerror, %", 3),
    "rmse_mpa": ("RMSE\nMPa", 4),
    "coverage_pct": ("inside 90 %\ninterval, %", 2),
}


def format_evaluation_title(result: Evaluation) -> str:
    """Return the protocol's title and the number of tests that were scored."""
    count_text = f"{result.scored_tests:,} of {len(result.tests):,} tests scored"
    return f"{PROTOCOLS[result.protocol].title}: {count_text}"


def tabulate_evaluation(result: Evaluation) -> list[TitledTable]:
    """Return the score table, preceded by the per-build table when scoring new builds."""
    scores = result.scores
    if result.predictions[ARCHITECTURE].nunique() == 1:  # pooling would only repeat its scores
        scores = scores[scores[ARCHITECTURE] != POOLED]
    columns = {
        "model": scores["model"],
        "revealed": scores["revealed"].astype(str),
        "architecture": scores[ARCHITECTURE],
        "property": [COLUMNS[name].label for name in scores["property"]],
        "tests\nscored": scores["tests"].astype(str),
        "no\nanswer": scores["unanswered"].astype(str),
        "RMSE\nMPa": [format_number(value, 4) for value in scores["rmse_mpa"]],
        "median\nerror, %": map(format_number, scores["median_error_pct"]),
        "inside 90 %\ninterval, %": map(format_number, scores["coverage_pct"]),
    }
    if result.protocol != "new-lab":
        del columns["revealed"]
    if not scores["unanswered"].any():
        del columns["no\nanswer"]
    tables = [(*build_table(columns), format_evaluation_title(result))]
    return [_tabulate_builds(result), *tables] if result.protocol == AGAINST else tables


def list_evaluation_files(models: Sequence[str]) -> list[str]:
    """Return the names of the files that `save_evaluation` writes for `models`."""
    figure_names = [f"parity_{model}.png" for model in dict.fromkeys(models)]
    return ["scores.csv", "predictions.csv", "evaluation.json", *figure_names]


def save_evaluation(
    result: Evaluation, folder: str | os.PathLike, *, overwrite: bool = False
) -> None:
    """Write the scores, every prediction, and a parity plot for each model.

    Parameters
    ----------
    result : Evaluation
        Result of `gyropt.evaluate`.
    folder : str or path
        Output directory. It is created if it does not exist.
    overwrite : bool, default False
        Whether to replace existing files.

    Raises
    ------
    InputError
        If a file exists and `overwrite` is false, or the directory cannot be written.
    """
    from gyropt.report.evaluation_figures import plot_model_parity

    models = list(result.predictions["model"].unique())
    contents = [
        to_csv(result.scores),
        to_csv(result.predictions),
        result.to_json().encode(),
        *(plot_model_parity(result, model) for model in models),
    ]
    files = dict(zip(list_evaluation_files(models), contents, strict=True))
    write_directory(
        Path(folder), files, overwrite=overwrite, replaces=list_evaluation_files(MODEL_NAMES)
    )


def tabulate_model_ranking(result: Evaluation) -> TextTable:
    """Return the pooled scores by model, sorted by the mean of the two median errors."""
    pooled = result.scores[result.scores[ARCHITECTURE] == POOLED]
    scores = pooled.pivot(
        index=["revealed", "model"], columns="property", values=list(_SCORE_FORMATS)
    )
    error_pct = scores["median_error_pct"].mean(axis=1).groupby("model").mean().sort_values()
    scores = scores.swaplevel().loc[error_pct.index]
    columns = {"model": list(scores.index.get_level_values("model"))}
    if result.protocol == "new-lab":
        columns["specimens\nrevealed"] = list(map(str, scores.index.get_level_values("revealed")))
    for name, label in _PROPERTY_LABELS.items():
        for score, (header, digits) in _SCORE_FORMATS.items():
            columns[f"{label}\n{header}"] = [
                format_number(value, digits) for value in scores[score, name]
            ]
    return build_table(columns)


def _tabulate_builds(result: Evaluation) -> TitledTable:
    """Return each new build's measurement, prediction, interval and relative error."""
    header = ["build", "model", "property", "measured\nMPa", "predicted\nMPa", "90 % from", "to"]
    rows = [
        [
            row.source,
            row.model,
            COLUMNS[row.property].label,
            *map(format_number, (row.measured_mpa, row.predicted_mpa, row.low_mpa, row.high_mpa)),
            format_number(100 * (row.predicted_mpa / row.measured_mpa - 1), 2),
        ]
        for row in result.predictions.itertuples()
    ]
    return [*header, "error\n%"], rows, "Each build"
