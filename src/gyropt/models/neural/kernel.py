"""Compiled forward pass, backpropagation and Rprop, for eight networks at once.

Arrays are float32 and zero-padded to the widest layer. The lanes are interleaved along the last
axis, so it has eight entries for each input or row:

    w, gradient   [layer, unit, input]   the input after the last real one is the bias
    a             [layer, unit, row]     a[0] holds the inputs; the unit after the last is 1
    delta         [layer, unit, row]     ∂loss/∂(a unit's weighted sum)

Loops are explicit because array expressions take seconds to compile.
"""

from typing import NamedTuple

import numpy as np
from numba import float32

from gyropt.core import jit_kernel
from gyropt.models.neural.simd import LANE_COUNT, make_matmul

# The defaults of MATLAB's trainrp.
INITIAL_STEP, STEP_INCREASE, STEP_DECREASE, MAX_STEP = 0.07, 1.2, 0.5, 50.0
GRADIENT_TOLERANCE = 1e-5
MIN_STEP = 1e-9  # trainrp has none; it prevents underflow

Array = np.ndarray
multiply_a_b = make_matmul("ik", "kj")
multiply_a_bt = make_matmul("ik", "jk")
multiply_at_b = make_matmul("ki", "kj")


@jit_kernel
def tanh(z: np.float32) -> np.float32:
    """Return tanh z from the [7/6] Padé approximant at z/2. Unlike libm's, it vectorises."""
    x = float32(0.5) * z
    x = float32(5) if x > 5 else float32(-5) if x < -5 else x
    s = x * x
    p = x * (float32(135135) + s * (float32(17325) + s * (float32(378) + s)))
    q = float32(135135) + s * (float32(62370) + s * (float32(3150) + s * float32(28)))
    return float32(2) * p * q / (p * p + q * q)  # the double-angle formula


@jit_kernel
def propagate_forward(w: Array, sizes: Array, a: Array) -> None:
    """Fill a[1:] from a[0], with tanh in the hidden layers and a linear output."""
    for layer in range(len(w)):
        input_count, unit_count, z = sizes[layer], sizes[layer + 1], a[layer + 1]
        multiply_a_b(z, w[layer], a[layer], (unit_count, a.shape[2] // LANE_COUNT, input_count + 1))
        if layer < len(w) - 1:
            for unit in range(unit_count):
                for i in range(a.shape[2]):
                    z[unit, i] = tanh(z[unit, i])


@jit_kernel
def propagate_in_chunks(w: Array, sizes: Array, a: Array, inputs: Array, outputs: Array) -> None:
    """Fill outputs[unit, row] from inputs[unit, row], in chunks of as many rows as `a` holds."""
    for start in range(0, inputs.shape[1], a.shape[2]):
        row_count = min(a.shape[2], inputs.shape[1] - start)
        for unit in range(len(inputs)):
            for i in range(row_count):
                a[0, unit, i] = inputs[unit, start + i]
        propagate_forward(w, sizes, a)
        for unit in range(len(outputs)):
            for i in range(row_count):
                outputs[unit, start + i] = a[len(w), unit, i]


@jit_kernel
def propagate_backward(
    w: Array, sizes: Array, a: Array, delta: Array, gradient: Array, trainable: tuple[int, int]
) -> None:
    """Fill the gradient of the layers in range(*trainable) from delta[-1]. The rest stay zero."""
    row_count = a.shape[2] // LANE_COUNT
    for layer in range(len(w) - 1, trainable[0] - 1, -1):
        input_count, unit_count = sizes[layer], sizes[layer + 1]
        if layer < trainable[1]:
            shape = unit_count, input_count + 1, row_count
            multiply_a_bt(gradient[layer], delta[layer], a[layer], shape)
        if layer > trainable[0]:
            shape = input_count, row_count, unit_count
            multiply_at_b(delta[layer - 1], w[layer], delta[layer], shape)
            for unit in range(input_count):
                for i in range(a.shape[2]):
                    delta[layer - 1, unit, i] *= float32(1) - a[layer, unit, i] * a[layer, unit, i]


@jit_kernel
def apply_rprop_step(w: Array, gradient: Array, last_sign: Array, step: Array) -> None:
    """Move each weight against its gradient by its own step, which grows until the sign flips."""
    for i in range(len(w)):
        sign = float32(gradient[i] > 0) - float32(gradient[i] < 0)
        agreement = sign * last_sign[i]
        factor = STEP_INCREASE if agreement > 0 else STEP_DECREASE if agreement < 0 else 1.0
        size = step[i] * float32(factor)
        size = float32(MAX_STEP) if size > float32(MAX_STEP) else size
        step[i] = float32(MIN_STEP) if size < float32(MIN_STEP) else size
        w[i] -= sign * step[i]
        last_sign[i] = sign


class TrainingState(NamedTuple):
    """The arrays of one training run, besides the weights and activations."""

    targets: Array  # [output, row]
    loss_weights: Array  # [row]: 2 / (rows × outputs) for a training row, else 0
    validation_mask: Array  # [row]: 1 for a validation row, else 0
    delta: Array
    gradient: Array
    flat_gradient: Array  # from here on, each array of weights is flattened
    flat_w: Array
    last_sign: Array
    step: Array
    best_w: Array  # output: the trained weights
    history: Array  # [epoch], output: the weights at each epoch, unless it is empty
    best_error: Array  # [lane]
    best_epoch: Array  # [lane]
    last_epoch: Array  # [lane]: the epoch limit, lowered when the lane stops


@jit_kernel
def minimize_loss(
    w: Array,
    sizes: Array,
    a: Array,
    state: TrainingState,
    trainable: tuple[int, int],
    max_stalled_epochs: int,
) -> None:
    """Minimise the mean squared error of the training rows.

    A lane stops when its gradient vanishes. If `max_stalled_epochs` is not 0, it also stops that
    many epochs after its validation error last fell, and keeps the weights of that best epoch.
    """
    output, delta = a[len(w)], state.delta[len(w) - 1]
    targets, loss_weights = state.targets, state.loss_weights
    epoch, is_running = 0, True
    while is_running:
        propagate_forward(w, sizes, a)
        for unit in range(len(targets)):
            for i in range(len(loss_weights)):
                delta[unit, i] = loss_weights[i] * (output[unit, i] - targets[unit, i])
        propagate_backward(w, sizes, a, state.delta, state.gradient, trainable)
        if len(state.history):
            for i in range(w.size):
                state.history[epoch, i] = state.flat_w[i]

        is_running = False
        for lane in range(LANE_COUNT):
            if epoch > state.last_epoch[lane]:
                continue
            if _is_stationary(state.flat_gradient, lane):
                state.last_epoch[lane] = epoch
            if max_stalled_epochs:
                error = _compute_validation_error(output, targets, state.validation_mask, lane)
                if error < state.best_error[lane]:
                    state.best_error[lane], state.best_epoch[lane] = error, epoch
                elif epoch - state.best_epoch[lane] >= max_stalled_epochs:
                    state.last_epoch[lane] = epoch
            if epoch == (state.best_epoch[lane] if max_stalled_epochs else state.last_epoch[lane]):
                for i in range(lane, w.size, LANE_COUNT):
                    state.best_w[i] = state.flat_w[i]
            is_running |= epoch < state.last_epoch[lane]

        apply_rprop_step(state.flat_w, state.flat_gradient, state.last_sign, state.step)
        epoch += 1


@jit_kernel
def _is_stationary(gradient: Array, lane: int) -> bool:
    squared_norm = 0.0
    for i in range(lane, len(gradient), LANE_COUNT):
        squared_norm += gradient[i] * gradient[i]
        if squared_norm >= GRADIENT_TOLERANCE**2:
            return False
    return True


@jit_kernel
def _compute_validation_error(output: Array, targets: Array, mask: Array, lane: int) -> float:
    squared_error = 0.0
    for unit in range(len(targets)):
        for i in range(lane, len(mask), LANE_COUNT):
            error = output[unit, i] - targets[unit, i]
            squared_error += mask[i] * error * error
    return squared_error
