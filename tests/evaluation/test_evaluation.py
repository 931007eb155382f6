import pytest

from gyropt.evaluation.protocols import FOLD_FACTORIES, PROTOCOLS
from gyropt.models.registry import MODELS

HEADER = "architecture,power,speed,hatch,layer,density,cell,modulus,yield"
ROWS = [
    "sheet,200,1100,0.09,0.03,30,2,1500,90",
    "sheet,200,1100,0.09,0.03,40,2,2100,140",
    "sheet,200,1100,0.09,0.03,35,2,1800,",
]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.csv").write_text("\n".join([HEADER, *ROWS[:2]]))
    (tmp_path / "builds.csv").write_text("\n".join([HEADER, ROWS[2]]))
    return tmp_path


def test_power_law_scores_match_independent_run(gyropt):
    document = gyropt("evaluate", "--model", "power-law", "--json").json["scores"]
    assert [row["rmse_mpa"] for row in document[:4]] == pytest.approx(
        [522, 24.9, 4274, 118], rel=0.005
    )


@pytest.mark.parametrize(
    ("options", "lab"), [([], "mine"), (["--lab", "kelly 2019"], "Kelly 2019")]
)
def test_new_builds_get_same_prediction_as_predict(gyropt, options, lab):
    common = ["builds.csv", "--data", "mine.csv", "--json", *options]
    (scored,) = gyropt("evaluate", "--against", *common).json["predictions"]
    (predicted,) = gyropt("predict", *common).json["predictions"]
    assert (scored["lab"], scored["measured_mpa"]) == (lab, 1800)
    assert scored["predicted_mpa"] == pytest.approx(predicted["youngs_modulus_mpa"])


def test_scored_build_in_data_is_excluded_from_training(gyropt):
    baseline = gyropt("evaluate", "--against", "mine.csv", "--json")
    overlapping = gyropt("evaluate", "--against", "mine.csv", "--data", "mine.csv", "--json")
    assert overlapping.json["scores"] == baseline.json["scores"]
    assert "Not learnt from" in overlapping.err


def test_unused_and_unanswered_rows_are_reported(gyropt, directory):
    (directory / "blank.csv").write_text(f"{HEADER}\nsheet,,,,,30,2,1500,90")
    arguments = ["--model", "linear", "--data", "blank.csv", "--against", "blank.csv", "--json"]
    result = gyropt("evaluate", *arguments)
    assert {(row["unanswered"], row["rmse_mpa"]) for row in result.json["scores"]} == {(1, None)}
    assert "no valid answer" in result.err
    result = gyropt("evaluate", *arguments[:4], "--against", "builds.csv")
    assert "could not learn from blank.csv row 2" in result.err


def test_replicate_of_scored_build_is_excluded_from_training(gyropt, directory):
    (directory / "mine.csv").write_text(f"{HEADER},build\n{ROWS[0]},A\n{ROWS[1]},B")
    (directory / "builds.csv").write_text(f"{HEADER},build\n{ROWS[2]},B")
    arguments = ["--model", "lab-ratio", "--against", "builds.csv", "--data", "mine.csv"]
    assert "being scored: mine.csv row 3." in gyropt("evaluate", *arguments).err


@pytest.mark.parametrize(("protocol", "scored_count"), [("split", 17), ("kfold", 83)])
def test_result_reports_scored_test_count(gyropt, protocol, scored_count):
    arguments = ["evaluate", "--model", "lab-ratio", "--protocol", protocol]
    document = gyropt(*arguments, "--json").json
    assert (document["scored_tests"], document["tests"]) == (scored_count, 83)
    assert {row["tests"] for row in document["scores"] if row["architecture"] == "both"} == {
        scored_count
    }
    assert f"{scored_count} of 83 tests scored" in gyropt(*arguments).out


@pytest.mark.parametrize("cell", ["surface\n{},diamond", "material\n{},316L"])
def test_other_lattices_are_scored_only_if_every_model_supports_them(gyropt, directory, cell):
    (directory / "other.csv").write_text(f"{HEADER},{cell.format(ROWS[0])}")
    arguments = ["evaluate", "--data", "other.csv", "--json", "--model"]
    baseline, combined = gyropt(*arguments, "lab-ratio"), gyropt(*arguments, "lab-ratio,power-law")
    assert baseline.json["scored_tests"] == 84 and "pool" in baseline.err
    assert combined.json["scored_tests"] == 83
    assert "no model here is scored on other.csv row 2" in combined.err
    assert "power-law could not learn from other.csv row 2" in combined.err
    rejected = gyropt("evaluate", "--against", "other.csv", "--model", "power-law")
    assert rejected.code == 2 and "only Ti-6Al-4V gyroids" in rejected.err


def test_model_and_protocol_descriptions_are_one_sentence():
    assert PROTOCOLS.keys() >= FOLD_FACTORIES.keys()
    for entry in [*MODELS.values(), *PROTOCOLS.values()]:
        assert entry.description.endswith(".") and ". " not in entry.description


def test_each_model_gets_parity_plot(gyropt, directory):
    arguments = ["evaluate", "--protocol", "split", "--model", "power-law,lab-aware", "--out", "o"]
    result = gyropt(*arguments)
    assert result.out.index("power-law") < result.out.index("lab-aware")
    for model in ("power-law", "lab-aware"):
        assert (directory / "o" / f"parity_{model}.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in gyropt(*arguments).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--protocol", "loo"], "split, kfold, new-lab"),
        (["--protocol", "split", "--against", "builds.csv"], "Give one"),
        (["--lab", "Kelly 2019"], "--against"),
        (["--ensemble", 3], "neural networks"),
        (["--model", "oracle"], "no model 'oracle'"),
        (["--no-bundled"], "no tests"),
        (["--no-bundled", "--data", "mine.csv", "--against", "mine.csv"], "none to learn from"),
    ],
)
def test_invalid_arguments_exit_with_code_2(gyropt, arguments, message):
    result = gyropt("evaluate", *arguments)
    assert result.code == 2
    assert message in result.err
