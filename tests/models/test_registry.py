import subprocess
import sys

import pytest

from gyropt import InputError, load_tests
from gyropt.core.columns import PROPERTIES
from gyropt.models.registry import (
    LAB_MODEL_NAMES,
    MODEL_NAMES,
    NETWORK_NAMES,
    load_model_class,
    make_model,
)

TESTS = load_tests()


@pytest.mark.parametrize("name", ["lab-aware", "lab-ratio", "power-law"])
def test_declared_responses_and_lab_support_match_predictions(name):
    model = make_model(name).fit(TESTS, TESTS[PROPERTIES])
    for with_intervals in (True, False):
        prediction = model.predict_responses(TESTS, with_intervals=with_intervals)
        assert tuple(prediction.names) == model.responses
        assert prediction.median.shape == (len(TESTS), len(model.responses))
    depends_on_lab = (model.predict(TESTS) != model.predict(TESTS.assign(lab="other"))).any()
    assert depends_on_lab == model.supports_labs


def test_model_families_match_declared_capabilities():
    classes = {name: load_model_class(name) for name in MODEL_NAMES}
    assert tuple(name for name in classes if classes[name].supports_labs) == LAB_MODEL_NAMES
    assert tuple(name for name in classes if classes[name].supports_ensemble) == NETWORK_NAMES


def test_unknown_name_or_unsupported_ensemble_raises():
    with pytest.raises(InputError, match=", ".join(MODEL_NAMES)):
        make_model("forest")
    with pytest.raises(InputError, match="ensemble is for the neural networks"):
        make_model("lab-aware", ensemble=5)


def test_default_model_imports_neither_sklearn_nor_numba():
    code = (
        "import sys; from gyropt.models.registry import make_model; make_model('lab-aware');"
        "assert not {'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
