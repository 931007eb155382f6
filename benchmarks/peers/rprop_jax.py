"""Optax's Rprop, compiled and vmapped over the networks in a file from training.py. Prints JSON."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax

problem = np.load(sys.argv[1])
x, y = jnp.asarray(problem["inputs"]), jnp.asarray(problem["targets"])
initial_layers = [(problem[f"layer{k}"][..., :-1], problem[f"layer{k}"][..., -1]) for k in range(4)]
optimizer = optax.rprop(0.07, min_step_size=1e-9)


def compute_loss(layers, x, y):
    for depth, (weights, biases) in enumerate(layers):
        x = (jnp.tanh(x) if depth else x) @ weights.T + biases
    return jnp.mean((x - y) ** 2)


@jax.jit
@jax.vmap
def train_networks(layers, x, y):
    def run_epoch(_, carry):
        layers, state = carry
        updates, state = optimizer.update(jax.grad(compute_loss)(layers, x, y), state)
        return optax.apply_updates(layers, updates), state

    return jax.lax.fori_loop(0, 1000, run_epoch, (layers, optimizer.init(layers)))[0]


network_count = len(initial_layers[0][0])
batch = (
    initial_layers,
    jnp.stack([x] * network_count),
    jnp.stack([y] * network_count),
)  # folds each have their own rows
times = []
for _ in range(4):  # the first compiles
    start = time.perf_counter()
    jax.block_until_ready(train_networks(*batch))
    times.append(time.perf_counter() - start)
print(json.dumps({"seconds": min(times) / network_count}))
