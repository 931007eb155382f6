from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies as st

from gyropt.models.neural import initialization, kernel, training
from gyropt.models.neural.simd import LANE_COUNT
from gyropt.models.neural.training import TrainingData, compute_outputs, train_networks

SIZES = (6, 9, 9, 9, 2)
layer_sizes = st.lists(st.integers(1, 11), min_size=2, max_size=5)


def compute_reference_outputs(layers, x):
    """Return the forward pass in float64 NumPy, as the reference for the kernel."""
    for depth, layer in enumerate(layers):
        x = (np.tanh(x) if depth else x) @ layer[:, :-1].T + layer[:, -1]
    return x


def compute_mse(layers, data, rows=slice(None)):
    return np.mean((compute_reference_outputs(layers, data.inputs) - data.targets)[rows] ** 2)


def make_problem(seed, sizes=SIZES, row_count=20, validation_count=0):
    rng = np.random.default_rng(seed)
    layers = [rng.normal(0, 0.5, (units, inputs + 1)) for inputs, units in pairwise(sizes)]
    x = rng.uniform(-1, 1, (row_count, sizes[0]))
    y = np.sin(x @ rng.normal(size=(sizes[0], sizes[-1])))
    return layers, TrainingData(x, y, validation_count)


def is_equal(layers, others):
    return all(np.array_equal(np.float32(a), b) for a, b in zip(layers, others, strict=True))


def test_tanh_is_accurate_to_single_precision():
    z = np.float32([*np.linspace(-12, 12, 2001), -1e30, 1e30])
    np.testing.assert_allclose([kernel.tanh(v) for v in z], np.tanh(np.float64(z)), atol=3e-7)


@given(layer_sizes, st.integers(1, 1000))
def test_outputs_match_numpy(sizes, row_count):
    layers, data = make_problem(0, sizes, row_count)
    expected = compute_reference_outputs(layers, data.inputs)
    np.testing.assert_allclose(compute_outputs(layers, data.inputs), expected, atol=2e-5)


@given(layer_sizes, st.integers(3, 30), st.integers(0, 2))
def test_gradients_match_finite_differences(sizes, row_count, validation_count):
    layers, data = make_problem(1, sizes, row_count, validation_count)
    sizes, w = training._pack_weights([layers])
    a, state = training._initialize_state(w, sizes, [data], epochs=0, keep_history=False)
    kernel.minimize_loss(w, sizes, a, state, (0, len(layers)), 0)

    for layer, gradient in zip(
        layers, training._unpack_weights(state.gradient, sizes, 0), strict=True
    ):
        for index in np.ndindex(layer.shape):
            center, errors = layer[index], []
            for layer[index] in (center + 1e-5, center - 1e-5, center):
                errors.append(compute_mse(layers, data, slice(row_count - validation_count)))
            assert gradient[index] == pytest.approx((errors[0] - errors[1]) / 2e-5, abs=2e-5)


def test_rprop_matches_analytic_steps():
    # Fitting a single bias to 0.2: steps of 0.07, 0.084 and 0.1008 overshoot; then 0.0504 back and
    # 0.06048 back, which overshoots again; then 0.03024 forward.
    data = TrainingData(np.zeros((1, 1)), np.array([[0.2]]))
    (trained,) = train_networks([[np.array([[0.5, 0.0]])]], [data], epochs=6, keep_history=True)
    weights, biases = np.array(trained.history)[:, 0, 0].T
    np.testing.assert_allclose(biases, [0, 0.07, 0.154, 0.2548, 0.2044, 0.14392, 0.17416], 1e-5)
    assert (weights == 0.5).all()  # its gradient is zero


def test_rprop_step_is_capped_at_50():
    data = TrainingData(np.zeros((1, 1)), np.array([[1e4]]))
    (trained,) = train_networks([[np.zeros((1, 2))]], [data], epochs=60, keep_history=True)
    assert np.diff(np.array(trained.history)[:, 0, 0, 1]).max() == pytest.approx(50, rel=1e-4)


def test_training_stops_when_gradient_vanishes():
    x = np.linspace(-1, 1, 9)[:, None]
    (trained,) = train_networks([[np.zeros((1, 2))]], [TrainingData(x, 3 * x - 1)], epochs=1000)
    assert trained.epochs < 200
    np.testing.assert_allclose(trained.layers[0], [[3, -1]], atol=2e-5)


def test_early_stopping_keeps_best_epoch():
    layers, data = make_problem(2, validation_count=5)
    (trained,) = train_networks([layers], [data], 1000, max_stalled_epochs=6, keep_history=True)
    errors = [compute_mse(weights, data, slice(-5, None)) for weights in trained.history]
    assert trained.epochs == np.argmin(errors) + 6
    assert is_equal(trained.layers, trained.history[np.argmin(errors)])


@pytest.mark.parametrize("max_stalled_epochs", [0, 6])
def test_result_is_independent_of_batch(max_stalled_epochs):
    problems = [
        make_problem(k, row_count=8 + 3 * k, validation_count=3) for k in range(LANE_COUNT + 3)
    ]
    batch = train_networks(*zip(*problems, strict=True), 60, max_stalled_epochs=max_stalled_epochs)
    for (layers, data), batched in zip(problems, batch, strict=True):
        (single,) = train_networks([layers], [data], 60, max_stalled_epochs=max_stalled_epochs)
        assert is_equal(single.layers, batched.layers) and single.epochs == batched.epochs


@pytest.mark.parametrize("trainable_layer", range(4))
def test_frozen_layers_are_unchanged(trainable_layer):
    layers, data = make_problem(3)
    (trained,) = train_networks([layers], [data], 50, only_layer=trainable_layer)
    is_unchanged = [
        is_equal([before], [after]) for before, after in zip(layers, trained.layers, strict=True)
    ]
    assert is_unchanged == [depth != trainable_layer for depth in range(4)]
    assert compute_mse(trained.layers, data) < compute_mse(layers, data)


def test_nguyen_widrow_spaces_active_regions_evenly():
    hidden, _ = initialization.draw_random_layers((1, 10, 1), np.random.default_rng(0))
    np.testing.assert_allclose(np.abs(hidden[:, 0]), 14)
    np.testing.assert_allclose(-hidden[:, 1] / hidden[:, 0], np.linspace(1, -1, 10))
