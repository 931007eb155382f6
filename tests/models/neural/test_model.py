import numpy as np
import pandas as pd
import pytest

from gyropt.core.columns import DENSITY, LAB, POWER, PROPERTIES
from gyropt.core.errors import InputError
from gyropt.evaluation.evaluation import relabel_pure_titanium
from gyropt.models.neural import initialization, model, training
from gyropt.models.neural.model import NeuralNetwork
from gyropt.models.registry import make_model
from gyropt.tables.published import load_published_tests

SHEETS = relabel_pure_titanium(load_published_tests()).query("architecture == 'sheet'")


@pytest.fixture
def runs(monkeypatch):
    """Each training run of one network: (initial weights, data, options, trained weights)."""
    calls = []

    def record_training(networks, data, epochs, **options):
        trained = training.train_networks(networks, data, epochs, **options)
        calls.append((networks[0], data[0], options, trained[0].layers))
        return trained

    monkeypatch.setattr(initialization, "train_networks", record_training)
    monkeypatch.setattr(model, "train_networks", record_training)
    return calls


def get_layer_sizes(layers):
    return (layers[0].shape[1] - 1, *map(len, layers))


def simulate_tests(rows, seed, lab_scatter=0.0):
    """Return sheets on a power law with 10 % noise, from labs that differ by `lab_scatter`."""
    rng = np.random.default_rng(seed)
    lab = rng.integers(rows // 5, size=rows)
    X = SHEETS.iloc[[0] * rows].reset_index(drop=True)
    X[LAB], X[DENSITY] = [f"{seed}-{k}" for k in lab], rng.uniform(25, 50, rows)
    X[POWER] = rng.uniform(100, 300, rows)[lab]
    noise = rng.normal(0, 0.1, (rows, 2)) + rng.normal(0, lab_scatter, (rows, 2))[lab]
    return X, [30_000, 600] * (X[[DENSITY]].to_numpy() / 100) ** 1.5 * np.exp(noise)


@pytest.mark.parametrize(("name", "sizes"), [("snn", (6, 10, 2)), ("randwb", (6, 9, 9, 9, 2))])
def test_random_initialization_trains_once(runs, name, sizes):
    make_model(name).fit(SHEETS, SHEETS[PROPERTIES])
    assert [get_layer_sizes(initial) for initial, *_ in runs] == [sizes]


def test_encoder_weights_initialize_network(runs):
    make_model("sae").fit(SHEETS, SHEETS[PROPERTIES])
    *autoencoders, (initial, data, _, _) = runs
    assert [get_layer_sizes(run[0]) for run in autoencoders] == [
        (6, 9, 6),
        (9, 9, 9),
        (9, 9, 9),
        (9, 2, 9),
    ]
    code = data.inputs
    for layer, (_, autoencoder_data, _, (encoder, decoder)) in zip(
        initial, autoencoders, strict=True
    ):
        np.testing.assert_array_equal(layer, encoder)
        np.testing.assert_allclose(
            [autoencoder_data.inputs, autoencoder_data.targets], [code, code], atol=1e-4
        )
        code = np.tanh(code @ encoder[:, :-1].T + encoder[:, -1])
        reconstructed = code @ decoder[:, :-1].T + decoder[:, -1]
        assert (
            np.mean((reconstructed - autoencoder_data.inputs) ** 2)
            < 0.6 * autoencoder_data.inputs.var(axis=0).mean()
        )


def test_layerwise_pass_runs_between_autoencoders_and_joint_training(runs):
    make_model("glwpt").fit(SHEETS, SHEETS[PROPERTIES])
    assert [options.get("only_layer") for _, _, options, _ in runs[4:]] == [0, 1, 2, 3, None]
    previous = [final[0] for *_, final in runs[:4]]
    for initial, _, _, final in runs[4:]:
        np.testing.assert_equal(initial, previous)
        previous = final


def test_layer_sizes_epochs_and_early_stopping_are_configurable():
    def fit_member(**parameters):
        fitted = NeuralNetwork(**parameters).fit(SHEETS, SHEETS[PROPERTIES])
        return fitted.get_ensemble("sheet").members[0]

    assert get_layer_sizes(fit_member(hidden=(4, 13), start="layer-wise").layers) == (6, 4, 13, 2)
    assert fit_member(epochs=17).epochs == 17
    assert 6 <= fit_member(patience=6).epochs < 200


@pytest.mark.parametrize(
    "parameters",
    [{"hidden": ()}, {"start": "warm"}, {"epochs": -1}, {"ensemble": 0}, {"ensemble": 501}],
)
def test_invalid_parameters_raise(parameters):
    with pytest.raises(InputError, match=next(iter(parameters))):
        NeuralNetwork().set_params(**parameters).fit(SHEETS, SHEETS[PROPERTIES])


def test_only_ensemble_has_intervals():
    single, ensemble = (
        make_model("snn", ensemble=n).fit(SHEETS, SHEETS[PROPERTIES]) for n in (1, 5)
    )
    assert single.predict_distribution(SHEETS).log_scale is None
    prediction = ensemble.predict_distribution(SHEETS)
    low, high = prediction.interval_mpa()
    assert ((low < prediction.median) & (prediction.median < high)).all()


@pytest.mark.parametrize("has_new_labs", [False, True])
def test_ensemble_intervals_cover_90_pct(has_new_labs):
    is_covered = []
    for seed in range(12):
        X, y = simulate_tests(80, seed, lab_scatter=0.3)
        is_training = X[LAB].isin(X[LAB].unique()[::2]).to_numpy() if has_new_labs else X.index < 40
        fitted = NeuralNetwork(seed, hidden=(10,), epochs=200, ensemble=4).fit(
            X[is_training], y[is_training]
        )
        low, high = fitted.predict_distribution(X[~is_training]).interval_mpa()
        is_covered.append((low <= y[~is_training]) & (y[~is_training] <= high))
    assert 0.85 < np.vstack(is_covered).mean() < 0.97


def test_replicates_do_not_narrow_ensemble_interval():
    X, y = simulate_tests(15, seed=0)
    copies = np.repeat(np.arange(15), 4)
    unique, repeated = (
        NeuralNetwork(hidden=(10,), ensemble=4).fit(X.iloc[rows], y[rows]).predict_distribution(X)
        for rows in (np.arange(15), copies)
    )
    assert np.median(repeated.log_scale / unique.log_scale) > 0.5


def test_ensemble_fits_five_tests_from_one_lab():
    X, y = simulate_tests(5, seed=0)
    fitted = make_model("randwb", ensemble=2).fit(X, y)
    rows = pd.concat([X, X.assign(lab=None)])
    assert (fitted.predict_distribution(rows).log_scale > 0).all()
