"""`gyropt.reproduce`: the paper's tables and figures, and paired comparisons that it lacks."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd

from gyropt import __version__
from gyropt.core import (
    ARCHITECTURE,
    LAB,
    PROPERTIES,
    SERIAL,
    SETTINGS,
    SOURCE,
    ProgressCallback,
    Result,
    Workers,
    compute_energy_density_j_mm3,
)
from gyropt.evaluation import make_split_folds
from gyropt.models import NETWORK_NAMES, PAPER_MODELS, SOLID_MPA, NeuralNetwork, make_model
from gyropt.paper.comparisons import (
    tabulate_claims,
    tabulate_paired_differences,
    tabulate_score_intervals,
    tabulate_scores,
)
from gyropt.paper.designs import (
    TargetDesign,
    design_targets,
    select_best_networks,
    tabulate_designs,
)
from gyropt.paper.published import join_published_values
from gyropt.paper.trials import ADDED, ITERATION, run_trials, select_study_tests
from gyropt.paper.validation_builds import format_largest_error, score_validation_builds
from gyropt.tables import (
    DataSummary,
    Tables,
    compute_data_hash,
    data as summarize_data,
    find_energy_gaps,
    is_published,
)

TABLE_NAMES: tuple[str, ...] = (
    *("claims", "paired_differences", "all_models"),
    *("fig7_energy_gaps", "fig10_11_learning_curves", "fig12_iterations", "fig13_validation"),
    *("table2_designs", "table3_top_five", "table4_sensitivity"),
    *("table5_fixed_split", "table6_cross_validation", "validation_builds"),
)
_MAX_GAP_COUNT = 4  # for each architecture
_CURVE_POINT_COUNT = 120  # evenly spaced on the figure's logarithmic axis


@dataclass(frozen=True, eq=False)
class Reproduction(Result):
    """The result of `reproduce`.

    Attributes
    ----------
    tables : dict of str to DataFrame
        Named as their CSV files are. A table with no rows is omitted.
    predictions : DataFrame
        Every held-out prediction, as `run_trials` returns them.
    designs : dict of str to TargetDesign
        By architecture.
    data_summary : DataSummary
        Of all tests that were loaded.
    tests : DataFrame
        Those that the study could use.
    seed : int
    notes : tuple of str
    """

    tables: dict[str, pd.DataFrame]
    predictions: pd.DataFrame
    designs: dict[str, TargetDesign]
    data_summary: DataSummary
    tests: pd.DataFrame
    seed: int
    notes: tuple[str, ...]

    @property
    def is_published_data(self) -> bool:
        """Whether the study ran on the published tests alone."""
        return bool(is_published(self.data_summary.tests).all())

    def get_contents(self) -> dict[str, Any]:
        return self.tables | {
            "notes": self.notes,
            "seed": self.seed,
            "tests": len(self.tests),
            "data_hash": compute_data_hash(self.tests),
            "version": __version__,
        }


def reproduce(
    data: Tables = (),
    *,
    bundled: bool = True,
    seed: int = 0,
    workers: Workers = SERIAL,
    progress: ProgressCallback | None = None,
) -> Reproduction:
    """Rerun the published study.

    On the published tests alone, the tables also hold the paper's values, and every model is
    scored on the paper's two validation builds.

    Parameters
    ----------
    data : path, DataFrame or a sequence of them
        The user's tables of tests.
    bundled : bool
        Whether to include the published tests.
    seed : int
        Seed of the folds and of the models.
    workers : Workers
    progress : callable, optional

    Returns
    -------
    Reproduction

    Raises
    ------
    InputError
        If no architecture has 8 complete tests, or there are more than 1,000 tests.
    """
    summary = summarize_data(data, bundled=bundled)
    notes = list(summary.tests.attrs["notes"])
    tests = select_study_tests(summary.tests, notes)
    predictions = run_trials(tests, seed, workers, progress)

    final = predictions[predictions[ITERATION] == 2]
    split, kfold = (final[final["protocol"] == name] for name in ("split", "kfold"))
    if not (final["protocol"] == "new-lab").any():
        notes.append("No lab can be left out, as too few tests come from any other.")
    split_scores = tabulate_scores(split).drop(columns="rmse_sd_mpa")
    iteration_scores = _tabulate_iterations(predictions)
    is_first = iteration_scores[ITERATION] == iteration_scores[ITERATION].min()
    designs = design_targets(tests, select_best_networks(iteration_scores[is_first]), seed, notes)
    differences = tabulate_paired_differences(predictions)

    tables = {
        "claims": tabulate_claims(differences),
        "paired_differences": differences,
        "all_models": tabulate_score_intervals(final[final["protocol"] != "split"], ["protocol"]),
        "fig7_energy_gaps": _tabulate_energy_gaps(tests),
        "fig10_11_learning_curves": _tabulate_learning_curves(tests, seed),
        "fig12_iterations": iteration_scores,
        "fig13_validation": _tabulate_parity(split, select_best_networks(split_scores)),
        **tabulate_designs(designs),
        "table5_fixed_split": split_scores[split_scores["model"].isin(PAPER_MODELS)],
        "table6_cross_validation": tabulate_scores(kfold[kfold["model"].isin(NETWORK_NAMES)]),
    }
    if is_published(summary.tests).all():
        tables["validation_builds"] = score_validation_builds(tests, seed, workers)
        notes.append(format_largest_error(tables["validation_builds"]))
        tables = {name: join_published_values(name, table) for name, table in tables.items()}
    tables = {name: table for name, table in tables.items() if len(table)}
    return Reproduction(tables, predictions, designs, summary, tests, seed, tuple(notes))


def _tabulate_energy_gaps(tests: pd.DataFrame) -> pd.DataFrame:
    """Return Fig. 7: Iteration 1's widest gaps in energy density, and the added tests in each."""
    rows = []
    for architecture, group in tests.groupby(ARCHITECTURE):
        added_j_mm3 = compute_energy_density_j_mm3(group[group[ADDED]]).round(6)
        for low, high in find_energy_gaps(group[~group[ADDED]], architecture)[:_MAX_GAP_COUNT]:
            rows.append((architecture, low, high, added_j_mm3.between(low, high, "neither").sum()))
    return pd.DataFrame(rows, columns=[ARCHITECTURE, "low_j_mm3", "high_j_mm3", "added_tests"])


def _tabulate_learning_curves(tests: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return Figs. 10 and 11: Iteration 2's RMSE on the fixed split, over the solid's values.

    The epochs are those of the last, joint training pass.
    """
    (split,) = make_split_folds(tests)
    subsets = {"training": tests.iloc[split.train], "validation": tests.iloc[split.test]}
    curves = []
    for name in NETWORK_NAMES:
        model = cast(NeuralNetwork, make_model(name, seed=seed)).set_params(keep_history=True)
        model.fit(subsets["training"], subsets["training"][PROPERTIES])
        for architecture in model.regressors_:
            ensemble = model.get_ensemble(architecture)
            points = np.geomspace(1, ensemble.members[0].epochs + 1, _CURVE_POINT_COUNT)
            epochs = np.unique(points.round().astype(int)) - 1
            curve = {"model": name, ARCHITECTURE: architecture, "epoch": epochs}
            for subset, rows in subsets.items():
                rows = rows[rows[ARCHITECTURE] == architecture]
                predicted_mpa = ensemble.predict_history_mpa(rows[SETTINGS].to_numpy(), epochs)
                errors = (predicted_mpa - rows[PROPERTIES].to_numpy()) / SOLID_MPA
                curve[f"{subset}_rmse"] = np.sqrt((errors**2).mean(axis=(1, 2)))
            curves.append(pd.DataFrame(curve))
    return pd.concat(curves, ignore_index=True)


def _tabulate_iterations(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return Fig. 12: the networks' scores in each iteration, on the test rows that both have."""
    split = predictions[(predictions["protocol"] == "split") & ~predictions[ADDED]]
    networks = split[split["model"].isin(NETWORK_NAMES)]
    return tabulate_scores(networks, [ITERATION]).drop(columns="rmse_sd_mpa")


def _tabulate_parity(split: pd.DataFrame, networks: dict[str, str]) -> pd.DataFrame:
    """Return Fig. 13: the predictions of each architecture's network on the fixed split."""
    rows = split[split["model"] == split[ARCHITECTURE].map(networks)]
    return rows[["model", SOURCE, LAB, ARCHITECTURE, "property", "measured_mpa", "predicted_mpa"]]
