"""Initial weights: random, from stacked autoencoders, or from greedy layer-wise pre-training."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gyropt.models.neural.training import Layers, TrainingData, compute_outputs, train_networks


def draw_random_layers(sizes: Sequence[int], rng: np.random.Generator) -> Layers:
    """Return Nguyen–Widrow weights for the tanh layers, and uniform on ±1 for the linear output."""
    hidden = [_draw_nguyen_widrow(*layer_sizes, rng) for layer_sizes in pairwise(sizes[:-1])]
    return [*hidden, rng.uniform(-1, 1, (sizes[-1], sizes[-2] + 1))]


def pretrain_autoencoders(
    sizes: Sequence[int],
    data: Sequence[TrainingData],
    rngs: Sequence[np.random.Generator],
    epochs: int,
    max_stalled_epochs: int,
) -> list[Layers]:
    """Return networks whose layers each encode the previous layer's output (section 2.4.1)."""
    networks: list[Layers] = [[] for _ in data]
    codes = [network_data.inputs for network_data in data]
    for input_count, unit_count in pairwise(sizes):
        autoencoders = train_networks(
            [draw_random_layers((input_count, unit_count, input_count), rng) for rng in rngs],
            [replace(item, inputs=x, targets=x) for item, x in zip(data, codes, strict=True)],
            epochs,
            max_stalled_epochs=max_stalled_epochs,
        )
        for network, autoencoder in zip(networks, autoencoders, strict=True):
            network.append(autoencoder.layers[0])
        codes = [_encode(network[-1], x) for network, x in zip(networks, codes, strict=True)]
    return networks


def pretrain_layerwise(
    networks: list[Layers], data: Sequence[TrainingData], epochs: int, max_stalled_epochs: int
) -> list[Layers]:
    """Return `networks` after training one layer at a time, from the input on (section 2.4.2)."""
    for depth in range(len(networks[0])):
        results = train_networks(
            networks, data, epochs, max_stalled_epochs=max_stalled_epochs, only_layer=depth
        )
        networks = [result.layers for result in results]
    return networks


def _draw_nguyen_widrow(input_count: int, unit_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return units with random directions, whose active regions evenly cover inputs of ±1."""
    norm = 2 * 0.7 * unit_count ** (1 / input_count)  # tanh's active region is −2 to 2
    directions = rng.uniform(-1, 1, (unit_count, input_count))
    weights = norm * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    biases = norm * np.linspace(-1, 1, unit_count) * np.sign(weights[:, 0]) * (unit_count > 1)
    return np.column_stack([weights, biases])


def _encode(layer: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Return a tanh layer's output, by appending the identity as the linear output layer."""
    return compute_outputs([layer, np.eye(len(layer), len(layer) + 1)], inputs)
