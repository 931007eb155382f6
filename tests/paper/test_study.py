import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from gyropt.core.columns import DENSITY, MODULUS, POWER, PROPERTIES, YIELD
from gyropt.core.errors import InputError
from gyropt.core.parallel import SERIAL
from gyropt.evaluation.evaluation import relabel_pure_titanium
from gyropt.evaluation.protocols import make_kfold_folds, make_split_folds
from gyropt.models import baselines
from gyropt.models.registry import MODEL_NAMES, NETWORK_NAMES, make_model
from gyropt.paper import comparisons, trials
from gyropt.paper.study import reproduce
from gyropt.paper.validation_builds import load_validation_builds
from gyropt.report.reproduction import REPRODUCTION_FILE_NAMES, save_reproduction
from gyropt.tables.published import load_published_tests

PUBLISHED = relabel_pure_titanium(load_published_tests())
SHEETS = PUBLISHED[PUBLISHED.architecture == "sheet"].drop(columns="iteration")


@pytest.fixture(scope="module")
def fast_baselines():
    """One repeat, and a single tree in place of the slowest baselines."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trials, "REPEAT_COUNT", 1)
        for model_class in (
            baselines.RandomForest,
            baselines.GradientBoosting,
            baselines.GaussianProcess,
        ):
            patch.setattr(
                model_class, "_make_estimator", lambda _: DecisionTreeRegressor(random_state=0)
            )
        yield


@pytest.fixture(scope="module")
def study(fast_baselines):
    return reproduce()


def get_row(table, model, architecture, name):
    return table.set_index(["model", "architecture", "property"]).loc[model, architecture, name]


def test_tables_include_published_values(study):
    linear = get_row(study.tables["table5_fixed_split"], "linear", "network", MODULUS)
    assert linear.rmse_mpa == pytest.approx(504.1, abs=0.05) == linear.published_rmse_mpa
    sheet = get_row(study.tables["table6_cross_validation"], "randwb", "sheet", YIELD)
    assert (sheet.published_rmse_mpa, sheet.published_rmse_sd_mpa) == (85.5, 18.8)
    for name in "table2_designs", "table3_top_five", "table4_sensitivity":
        assert study.tables[name].filter(like="published_").notna().all(axis=None)
    assert study.tables["table4_sensitivity"].notna().all(axis=None)


def test_five_network_ensembles_are_within_table_6():
    y, folds = PUBLISHED[PROPERTIES].to_numpy(), make_kfold_folds(PUBLISHED, repeats=1)
    for name, architecture, mean_mpa, sd_mpa in (
        ("sae", "network", [338.8, 16.4], [108.3, 8.5]),
        ("randwb", "sheet", [4956.0, 85.5], [2236.2, 18.8]),
    ):
        has_architecture, rmse = (PUBLISHED.architecture == architecture).to_numpy(), []
        for fold in folds:
            train, test = (
                fold.train[has_architecture[fold.train]],
                fold.test[has_architecture[fold.test]],
            )
            model = make_model(name, ensemble=5).set_params(clip=True)
            predicted = model.fit(PUBLISHED.iloc[train], y[train]).predict(PUBLISHED.iloc[test])
            rmse.append(np.sqrt(np.mean((predicted - y[test]) ** 2, axis=0)))
        assert (np.mean(rmse, axis=0) < np.add(mean_mpa, sd_mpa)).all()


def test_every_model_is_scored_on_every_row(study):
    final = study.predictions.query("iteration == 2 and protocol != 'split'")
    counts = final.groupby(["protocol", "model", "row"])["scored_mpa"].count()
    assert len(counts) == 2 * len(MODEL_NAMES) * 83 and (counts == 2).all()
    invalid = final[final.predicted_mpa.isna()]
    assert len(invalid) and invalid.scored_mpa.isin([0, 970, 114_000]).all()
    assert study.tables["all_models"].unanswered.sum() == len(invalid)


def test_iteration_1_trains_and_scores_on_literature_rows(study):
    (split,) = make_split_folds(PUBLISHED)
    training, scored = (
        PUBLISHED.iloc[rows].query("iteration == 1 and architecture == 'network'")
        for rows in (split.train, split.test)
    )
    errors = (
        make_model("sae").set_params(clip=True).fit(training, training[PROPERTIES]).predict(scored)
        - scored[PROPERTIES].to_numpy()
    )
    first = study.tables["fig12_iterations"].query("iteration == 1")
    expected = np.sqrt(np.mean(errors[:, 0] ** 2))
    assert get_row(first, "sae", "network", MODULUS).rmse_mpa == pytest.approx(expected)
    assert study.tables["fig7_energy_gaps"].added_tests.sum() == 8


def test_learning_curves_end_at_scored_networks(study):
    rows = study.predictions.query("protocol == 'split' and iteration == 2 and model == 'sae'")
    rows = rows[rows.architecture == "sheet"]
    errors = (rows.predicted_mpa - rows.measured_mpa) / rows["property"].map(
        {MODULUS: 114_000, YIELD: 970}
    )
    curves = study.tables["fig10_11_learning_curves"]
    last = curves.query("model == 'sae' and architecture == 'sheet'").iloc[-1]
    assert last.validation_rmse == pytest.approx(np.sqrt(np.mean(errors.to_numpy() ** 2)))


def test_designs_use_best_first_iteration_networks_within_tested_ranges(study):
    first = study.tables["fig12_iterations"].query("iteration == 1 and property == @MODULUS")
    for design in study.tables["table2_designs"].itertuples():
        errors = first[first.architecture == design.architecture].set_index("model").rmse_mpa
        assert design.model == errors.idxmin()
        tested = PUBLISHED[PUBLISHED.architecture == design.architecture][DENSITY]
        assert tested.min() <= design.relative_density_pct <= tested.max()
        is_on_target = design.youngs_modulus_mpa == pytest.approx(design.target_mpa, rel=0.01)
        assert is_on_target != any(f"{design.architecture} target" in note for note in study.notes)


def test_validation_builds_are_held_out(study):
    errors, builds = study.tables["validation_builds"], load_validation_builds()
    assert errors.model.value_counts().to_dict() == dict.fromkeys(MODEL_NAMES, 4)
    assert not PUBLISHED[MODULUS].isin(builds[MODULUS]).any()

    sheets = PUBLISHED[PUBLISHED.architecture == "sheet"]
    line = np.polyfit(np.log(sheets[DENSITY]), np.log(sheets[MODULUS]), 1)
    expected_pct = 100 * (np.exp(np.polyval(line, np.log(62))) / 5214.9 - 1)
    assert get_row(errors, "power-law", "sheet", MODULUS).error_pct == pytest.approx(expected_pct)

    worst_pct = errors[errors.model == "lab-aware"].error_pct.abs().max()
    assert f"largest miss is {worst_pct:.0f} %" in " ".join(study.notes)


def test_published_errors_follow_from_published_predictions(study):
    rows = study.tables["validation_builds"]
    error_mpa = rows.published_predicted_mpa - rows.measured_mpa
    np.testing.assert_allclose(
        rows.published_error_pct, 100 * error_mpa / rows.measured_mpa, atol=0.01
    )
    divisor = rows.measured_mpa.where(rows.architecture == "network", rows.published_predicted_mpa)
    np.testing.assert_allclose(
        rows.published_stated_error_pct, 100 * abs(error_mpa) / divisor, atol=0.01
    )


def test_rmse_interval_uses_corrected_half_width(study):
    row = get_row(study.tables["all_models"].query("protocol == 'kfold'"), "linear", "sheet", YIELD)
    half_width = stats.t.ppf(0.975, 4) * row.rmse_sd_mpa * np.sqrt(1 / 5 + 1 / 4)
    assert row.rmse_high_mpa == pytest.approx(row.rmse_mpa + half_width)
    assert row.rmse_low_mpa == pytest.approx(max(0, row.rmse_mpa - half_width))


def test_other_surfaces_are_excluded_and_reported():
    notes = []
    diamond = SHEETS[:1].assign(source="mine row 2", surface="diamond")
    assert (
        len(trials.select_study_tests(pd.concat([PUBLISHED, diamond], ignore_index=True), notes))
        == 83
    )
    assert "mine row 2" in notes[0]


def test_output_directory_contains_every_figure_and_table(study, tmp_path):
    save_reproduction(study, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(REPRODUCTION_FILE_NAMES)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 8 and "<td>504 (504)</td>" in page
    assert all(f"<b>{name}</b>" in page for name in MODEL_NAMES)
    assert "Only lab-aware is told the lab" in page and "<td>6,989 / +34 %</td>" in page


def test_existing_output_is_rejected_before_fitting(gyropt, tmp_path):
    (tmp_path / "claims.csv").write_text("mine")
    result = gyropt("reproduce", "--out", tmp_path)
    assert result.code == 2 and "--overwrite" in result.err and "Fitting" not in result.err


@pytest.mark.slow
def test_small_single_lab_table_gives_partial_study(fast_baselines, gyropt, tmp_path):
    user_tests = pd.concat([SHEETS[:11], PUBLISHED[3:5]]).drop(
        columns=["lab", "source", "iteration"]
    )
    user_tests[PROPERTIES] = user_tests[[DENSITY]].to_numpy() * [100, 4]  # consistent with one lab
    user_tests.loc[0, POWER] = np.nan
    user_tests.to_csv(tmp_path / "mine.csv", index=False)
    options = ["--no-bundled", "--jobs", 1, "--json", "--out", tmp_path / "study"]
    document = gyropt("reproduce", "--data", tmp_path / "mine.csv", *options).json
    assert document["tests"] == 10
    assert "published_" not in str(document)
    assert {row["protocol"] for row in document["claims"]} == {"kfold"}
    for reason in "empty cell: mine.csv row 2", "Left out network", "are the same", "No lab":
        assert reason in " ".join(document["notes"])
    assert "Fig. 12" not in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")


def test_scored_row_does_not_affect_its_own_prediction(fast_baselines, monkeypatch):
    monkeypatch.setattr(trials, "MODEL_NAMES", (*NETWORK_NAMES[2:], "svr"))
    tests = trials.select_study_tests(SHEETS[:12].assign(lab="one"), [])
    changed = tests.copy()
    changed.loc[4, PROPERTIES] /= 3
    before, after = (trials.run_trials(table, 0, SERIAL, None) for table in (tests, changed))
    is_changed = before.scored_mpa != after.scored_mpa
    assert is_changed.any() and not is_changed[before.row == 4].any()


def test_rows_without_iteration_belong_to_second():
    tests = pd.concat([PUBLISHED, SHEETS[:3].assign(source="mine")], ignore_index=True)
    assert trials.select_study_tests(tests, []).added.sum() == 8 + 3


@pytest.mark.parametrize(
    ("row_count", "message"), [(7, "needs 8 complete"), (1001, "at most 1,000")]
)
def test_too_few_or_too_many_tests_raise(row_count, message):
    with pytest.raises(InputError, match=message):
        trials.select_study_tests(
            SHEETS.sample(row_count, replace=True, random_state=0, ignore_index=True), []
        )


def test_half_width_is_student_t_with_nadeau_bengio_correction():
    index = pd.MultiIndex.from_product([range(5), range(5)], names=["repeat", "fold"])
    values = pd.Series(np.random.default_rng(0).normal(1, 2, 25), index)
    uncorrected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    half_width = comparisons.compute_half_width(values)
    assert half_width == pytest.approx((uncorrected.high - values.mean()) * np.sqrt(1 + 25 / 4))


@pytest.mark.parametrize(("winner", "answer"), [("sae", "yes"), ("randwb", "no, the reverse")])
def test_significant_difference_is_detected_in_either_direction(study, winner, answer):
    rows = study.predictions.copy()
    scored_mpa = rows.measured_mpa + np.where(rows.model == winner, 1, 10) * (1 + rows.fold / 100)
    differences = comparisons.tabulate_paired_differences(rows.assign(scored_mpa=scored_mpa))
    answers = comparisons.tabulate_claims(differences).groupby("question")["answer"].agg(set)
    assert answers["Does autoencoder pre-training beat a random start?"] == {answer}
    assert answers["Do the extra specimens help to predict each other?"] == {"no clear difference"}
