"""`gyropt.evaluate`: the accuracy of models on held-out tests or on new builds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gyropt import __version__
from gyropt.core import (
    ARCHITECTURE,
    BUILD,
    LAB,
    MATERIAL,
    PROPERTIES,
    SERIAL,
    SETTINGS,
    SOURCE,
    SURFACE,
    TI64,
    InputError,
    ProgressCallback,
    Result,
    Workers,
    format_names,
)
from gyropt.evaluation.cross_validation import CrossValidation, compute_scores, cross_validate
from gyropt.evaluation.protocols import (
    AGAINST,
    DEFAULT_PROTOCOL,
    FOLD_FACTORIES,
    Fold,
    filter_scored_rows,
)
from gyropt.models import (
    DEFAULT_MODEL,
    Model,
    load_model_class,
    make_model,
)
from gyropt.tables import (
    NEW_LAB,
    Table,
    Tables,
    TestTable,
    compute_data_hash,
    is_ti64_gyroid,
    load_published_tests,
    load_tests,
    resolve_labs,
    select_lab,
)

POOLED = "both"
"""The architecture of a score that pools sheet and network."""

_MATCH_DECIMALS = 6  # a unit conversion changes a value by less


@dataclass(frozen=True, eq=False)
class Evaluation(Result):
    """The result of `evaluate`.

    Attributes
    ----------
    protocol : str
    scores : DataFrame
        As `compute_scores` returns them, for each architecture and then pooled.
    predictions : DataFrame
        As in `CrossValidation`.
    tests : DataFrame
        The training and the scored tests.
    seed : int
    notes : tuple of str
    """

    protocol: str
    scores: pd.DataFrame
    predictions: pd.DataFrame
    tests: pd.DataFrame
    seed: int
    notes: tuple[str, ...]

    @property
    def scored_tests(self) -> int:
        """The number of `tests` that some model was scored on. The rest were only trained on."""
        return self.predictions.dropna(subset="predicted_mpa")["row"].nunique()

    def get_contents(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "scores": self.scores,
            "predictions": self.predictions,
            "notes": self.notes,
            "seed": self.seed,
            "tests": len(self.tests),
            "scored_tests": self.scored_tests,
            "data_hash": compute_data_hash(self.tests),
            "version": __version__,
        }


def evaluate(
    models: str | Sequence[str] = DEFAULT_MODEL,
    *,
    protocol: str | None = None,
    against: Table | None = None,
    data: Tables = (),
    bundled: bool = True,
    lab: str | None = None,
    ensemble: int = 1,
    seed: int = 0,
    workers: Workers = SERIAL,
    progress: ProgressCallback | None = None,
) -> Evaluation:
    """Score models by cross-validation, or against new builds.

    Parameters
    ----------
    models : str or sequence of str
        Names in the registry.
    protocol : {"split", "kfold", "new-lab"}, optional
        The default is "kfold". It cannot be combined with `against`.
    against : path or DataFrame, optional
        New builds to score, after training on all other tests.
    data : path, DataFrame or a sequence of them
        The user's tables of tests.
    bundled : bool
        Whether to include the published tests.
    lab : str, optional
        The lab of the rows of `against` that name none.
    ensemble : int
        The number of networks to train, for each neural network among `models`.
    seed : int
        Seed of the folds and of the models.
    workers : Workers
    progress : callable, optional

    Returns
    -------
    Evaluation

    Raises
    ------
    InputError
        If a name is unknown, the arguments conflict, or there are too few tests for the protocol.
    """
    estimators = _make_models([models] if isinstance(models, str) else models, ensemble, seed)
    protocol = _resolve_protocol(protocol, against, lab)
    notes: list[str] = []
    if against is not None:
        tests, folds = _append_new_builds(load_tests(data, bundled=bundled), against, lab, notes)
    else:
        tests = load_tests(data, bundled=bundled, all_materials=True)
        notes += tests.attrs["notes"]
        tests = relabel_pure_titanium(tests)
        folds = FOLD_FACTORIES[protocol](tests, seed)
    if restricted := [name for name, model in estimators.items() if not model.supports_any_lattice]:
        folds = _restrict_to_ti64_gyroids(tests, folds, restricted, notes)

    result = cross_validate(estimators, tests, folds, workers, progress)
    notes += _iter_warnings(result, tests)
    scores = _tabulate_scores(result.predictions)
    return Evaluation(protocol, scores, result.predictions, tests, seed, tuple(notes))


def relabel_pure_titanium(tests: pd.DataFrame) -> pd.DataFrame:
    """Return `tests` with the three published ones of pure titanium labelled as Ti-6Al-4V.

    The paper counts them so, and scores are comparable with its own only on the same 83 rows.
    """
    is_published = _match_rows(tests, load_published_tests(), [LAB, MATERIAL])
    return tests.assign(**{MATERIAL: tests[MATERIAL].mask(is_published, TI64.name)})


def _make_models(names: Sequence[str], ensemble: int, seed: int) -> dict[str, Model]:
    """Return the models by name. `ensemble` applies to those that support it."""
    if not names:
        raise InputError("There is no model to score.", "Choose one or more.", "models")
    # If none supports it, all receive it, so that make_model rejects any value but 1.
    ensembles = [name for name in names if load_model_class(name).supports_ensemble] or names
    return {
        name: make_model(name, seed=seed, ensemble=ensemble if name in ensembles else 1)
        for name in names
    }


def _resolve_protocol(protocol: str | None, against: Table | None, lab: str | None) -> str:
    if against is not None:
        if protocol:
            raise InputError(
                f"New builds and the protocol {protocol!r} each choose the rows to score.",
                "Give one.",
                ("against", "protocol"),
            )
        return AGAINST
    if protocol and protocol not in FOLD_FACTORIES:
        raise InputError(
            f"There is no protocol {protocol!r}.",
            f"Choose one of {', '.join(FOLD_FACTORIES)}.",
            "protocol",
        )
    if lab is not None:
        raise InputError(
            f"The lab {lab!r} applies only to new builds, and there are none.",
            "Give both, or neither.",
            ("lab", "against"),
        )
    return protocol or DEFAULT_PROTOCOL


def _append_new_builds(
    tests: pd.DataFrame, against: Table, lab: str | None, notes: list[str]
) -> tuple[pd.DataFrame, list[Fold]]:
    """Return `tests` followed by the builds in `against`, and the fold that separates them.

    A test that is also among the builds is not trained on. `notes` is extended in place.
    """
    table = TestTable.read(against, bundled=False)
    builds = table.select_tests(default_labs=False)
    notes += [*tests.attrs["notes"], *table.notes]
    builds[LAB] = resolve_labs(builds, select_lab(tests, lab) or NEW_LAB, known=tests[LAB])

    is_scored = _match_rows(tests, builds, [ARCHITECTURE, *SETTINGS, *PROPERTIES])
    is_scored |= _match_rows(tests, builds.dropna(subset=BUILD), [LAB, BUILD])
    if is_scored.all():
        raise InputError(
            f"All {len(tests)} tests are among the builds, which leaves none to learn from.",
            "Add other tests, or use the bundled ones too.",
            ("data", "against"),
        )
    if is_scored.any():
        sources = format_names(tests.loc[is_scored, SOURCE].tolist())
        notes.append(f"Not learnt from, since they are among the builds being scored: {sources}.")
    tests = tests[~is_scored]
    known_labs = set(tests[LAB]) | {NEW_LAB}
    labels = [
        name if name in known_labs else f"{name} ({NEW_LAB})" for name in builds[LAB].unique()
    ]
    notes.append(f"The builds were predicted for {format_names(labels)}.")
    fold = Fold(np.arange(len(tests)), len(tests) + np.arange(len(builds)))
    return pd.concat([tests, builds], ignore_index=True), [fold]


def _match_rows(rows: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> np.ndarray:
    """Return a mask of the `rows` that equal one of `others` in `columns`. NaN equals NaN."""
    left, right = (table[columns].round(_MATCH_DECIMALS).astype(object) for table in (rows, others))
    merged = left.merge(right.drop_duplicates(), how="left", indicator=True)
    return np.array(merged["_merge"] == "both")


def _restrict_to_ti64_gyroids(
    tests: pd.DataFrame, folds: list[Fold], model_names: list[str], notes: list[str]
) -> list[Fold]:
    """Return `folds`, scoring only what `model_names` support, so that scores are comparable."""
    is_supported = is_ti64_gyroid(tests).to_numpy()
    reason = f"The paper's models ({', '.join(model_names)}) support only Ti-6Al-4V gyroids"
    scored = np.unique(np.concatenate([fold.test for fold in folds]))
    if not is_supported[scored].any():
        raise InputError(
            f"{reason}, and none of the tests to score is one.",
            f"Score {DEFAULT_MODEL} without them.",
            "models",
        )
    if sources := tests[SOURCE].iloc[scored[~is_supported[scored]]].tolist():
        notes.append(f"{reason}, so no model here is scored on {format_names(sources)}.")
    return filter_scored_rows(folds, is_supported)


def _iter_warnings(result: CrossValidation, tests: pd.DataFrame) -> Iterator[str]:
    predictions = result.predictions
    for name, labels in result.unused_rows.items():
        if labels:
            yield f"{name} could not learn from {format_names(tests.loc[labels, SOURCE].tolist())}."
    for model, rows in predictions[predictions["predicted_mpa"].isna()].groupby("model"):
        yield (
            f"{model} has no valid answer in {len(rows)} of its predictions, which its scores "
            f"therefore leave out: {format_names(rows[SOURCE].unique().tolist())}."
        )
    if not (mask := is_ti64_gyroid(predictions)).all() and mask.any():
        yield (
            "The scores pool Ti-6Al-4V gyroids with other lattices. To score those alone, pick "
            f"them from the predictions by {SURFACE} and {MATERIAL}."
        )


def _tabulate_scores(predictions: pd.DataFrame) -> pd.DataFrame:
    """Return each architecture's scores and then the pooled ones, with the models in order."""
    keys = ["model", "revealed", ARCHITECTURE, "property"]
    separate = predictions.sort_values([ARCHITECTURE, "property"], ascending=[True, False])
    pooled = separate.assign(**{ARCHITECTURE: POOLED})
    scores = compute_scores(pd.concat([separate, pooled], ignore_index=True), keys)
    model_order = {name: index for index, name in enumerate(predictions["model"].unique())}
    order = np.lexsort([scores["revealed"], scores["model"].map(model_order)])
    return scores.iloc[order].reset_index(drop=True)
