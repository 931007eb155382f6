"""Training and evaluation of any number of tanh networks, packed into the kernel's SIMD lanes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gyropt.models.neural import kernel
from gyropt.models.neural.simd import LANE_COUNT

type Layers = list[np.ndarray]
"""One network's weights. Each has shape (units, inputs + 1), with the biases in the last column."""

_CHUNK_ROWS = 48  # in each lane, so that every layer's activations stay in the processor's cache
_CACHE_LINE_BYTES = 64


@dataclass(frozen=True)
class TrainingData:
    """One network's data. The last `validation_count` rows are used only for early stopping."""

    inputs: np.ndarray  # (rows, inputs)
    targets: np.ndarray  # (rows, outputs)
    validation_count: int = 0


@dataclass(frozen=True)
class TrainedNetwork:
    """A network after `epochs` steps. `history`, if requested, has `epochs` + 1 sets of weights."""

    layers: Layers
    epochs: int
    history: list[Layers]


def train_networks(
    networks: Sequence[Layers],
    data: Sequence[TrainingData],
    epochs: int,
    *,
    max_stalled_epochs: int = 0,
    only_layer: int | None = None,
    keep_history: bool = False,
) -> list[TrainedNetwork]:
    """Train networks of one shape by Rprop, each on its own data and independently of the rest.

    Parameters
    ----------
    networks : sequence of Layers
        The initial weights.
    data : sequence of TrainingData
        One for each network.
    epochs : int
        The maximum number of steps.
    max_stalled_epochs : int
        If not 0, stop this many epochs after the validation error last fell.
    only_layer : int, optional
        The index of the one layer to train. The others are frozen.
    keep_history : bool
        Whether to keep the weights at every epoch.

    Returns
    -------
    list of TrainedNetwork
    """
    results = []
    for start in range(0, len(networks), LANE_COUNT):
        batch = slice(start, start + LANE_COUNT)
        sizes, w = _pack_weights(networks[batch])
        trainable = (0, len(w)) if only_layer is None else (only_layer, only_layer + 1)
        a, state = _initialize_state(w, sizes, data[batch], epochs, keep_history)
        kernel.minimize_loss(w, sizes, a, state, trainable, max_stalled_epochs)
        for lane, last_epoch in enumerate(state.last_epoch[: len(networks[batch])]):
            layers, *history = (
                _unpack_weights(flat_w.reshape(w.shape), sizes, lane)
                for flat_w in (state.best_w, *state.history[: last_epoch + 1])
            )
            results.append(TrainedNetwork(layers, int(last_epoch), history))
    return results


def compute_outputs(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    """Return one network's outputs, shape (rows, outputs). The rows are spread over the lanes."""
    sizes, w = _pack_weights([layers] * LANE_COUNT)
    a = _allocate_activations(sizes, min(_CHUNK_ROWS, 1 + len(inputs) // LANE_COUNT))
    outputs = np.empty((sizes[-1], len(inputs)), np.float32)
    kernel.propagate_in_chunks(w, sizes, a, np.ascontiguousarray(inputs.T, np.float32), outputs)
    return outputs.T


def _initialize_state(
    w: np.ndarray, sizes: np.ndarray, data: Sequence[TrainingData], epochs: int, keep_history: bool
) -> tuple[np.ndarray, kernel.TrainingState]:
    """Return the activations, with the inputs filled in, and the state before the first epoch."""
    max_row_count = max(len(lane_data.inputs) for lane_data in data)
    a = _allocate_activations(sizes, max_row_count)
    targets = _allocate_aligned(sizes[-1], max_row_count * LANE_COUNT)
    loss_weights, validation_mask = _allocate_aligned(2, max_row_count * LANE_COUNT)
    for lane, lane_data in enumerate(data):
        row_count = len(lane_data.inputs)
        training_count = row_count - lane_data.validation_count
        a[0, : sizes[0], lane::LANE_COUNT][:, :row_count] = lane_data.inputs.T
        targets[:, lane::LANE_COUNT][:, :row_count] = lane_data.targets.T
        loss_weights[lane::LANE_COUNT][:training_count] = 2 / (training_count * sizes[-1])
        validation_mask[lane::LANE_COUNT][training_count:row_count] = 1
    gradient = _allocate_aligned(*w.shape)
    return a, kernel.TrainingState(
        targets,
        loss_weights,
        validation_mask,
        delta=_allocate_aligned(*a[1:].shape),
        gradient=gradient,
        flat_gradient=gradient.ravel(),
        flat_w=w.ravel(),
        last_sign=_allocate_aligned(w.size),
        step=np.full(w.size, kernel.INITIAL_STEP, np.float32),
        best_w=_allocate_aligned(w.size),
        history=_allocate_aligned(epochs + 1 if keep_history else 0, w.size),
        best_error=np.full(LANE_COUNT, np.inf),
        best_epoch=np.zeros(LANE_COUNT, np.int64),
        last_epoch=np.full(LANE_COUNT, epochs),
    )


def _pack_weights(networks: Sequence[Layers]) -> tuple[np.ndarray, np.ndarray]:
    """Return the layer sizes, input first, and the weights in the kernel's layout."""
    sizes = np.array([networks[0][0].shape[1] - 1, *map(len, networks[0])])
    w = _allocate_aligned(len(sizes) - 1, sizes[1:].max(), (sizes[:-1].max() + 1) * LANE_COUNT)
    for lane, layers in enumerate(networks):
        for padded, layer in zip(w, layers, strict=True):
            padded[: len(layer), lane::LANE_COUNT][:, : layer.shape[1]] = layer
    return sizes, w


def _unpack_weights(w: np.ndarray, sizes: np.ndarray, lane: int) -> Layers:
    return [
        padded[:unit_count, lane::LANE_COUNT][:, : input_count + 1].copy()
        for padded, input_count, unit_count in zip(w, sizes[:-1], sizes[1:], strict=True)
    ]


def _allocate_activations(sizes: np.ndarray, row_count: int) -> np.ndarray:
    a = _allocate_aligned(len(sizes), sizes.max() + 1, row_count * LANE_COUNT)
    a[np.arange(len(sizes)), sizes] = 1  # the bias input
    return a


def _allocate_aligned(*shape: int) -> np.ndarray:
    """Return float32 zeros aligned to a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + _CACHE_LINE_BYTES, np.float32)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)
