from pathlib import Path

import pytest

pytest.importorskip("nicegui")

import gyropt
from gyropt.app.design_tab import PRESETS
from gyropt.app.fields import PROBLEM_FIELDS
from gyropt.app.problem_form import SearchRequest
from gyropt.app.store import TABLE_NAME, TableStore
from gyropt.tables.schema import SETTINGS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset.title)
def test_preset_stays_feasible_after_recording_the_sample_exports(preset, tmp_path):
    store = TableStore(tmp_path / TABLE_NAME, [])
    values = {name: PROBLEM_FIELDS[name].parse_text(text) for name, text in preset.entries.items()}
    request = SearchRequest(values, store.read_snapshot(), "mine")
    builds = gyropt.plan(count=2, target=request.target, **request.build_arguments()).candidates
    store.add_rows(builds[["specimen", "architecture", *SETTINGS]].to_dict("records"))
    for specimen in gyropt.curve([EXAMPLES / "S01.csv", EXAMPLES / "S02.csv"]).specimens:
        store.record_specimen(specimen, "mine")

    request = SearchRequest(values, store.read_snapshot(), "mine")
    design = gyropt.design(target=request.target, **request.build_arguments())
    assert len(design.predictor.lab_tests) == 2
    assert design.best["printability"] == []


@pytest.mark.parametrize("value", [0.125, 12_500.0, (4.6, 72.0), (None, 0.8), (1e-3, None)])
def test_formatted_value_parses_back_to_itself(value):
    field = PROBLEM_FIELDS["modulus_mpa"]
    assert field.option.parse(field.format_value(value)) == value
