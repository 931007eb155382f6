"""Training the 6-9-9-9-2 network for 1,000 Rprop epochs, against PyTorch and JAX.

All start from the same weights and rows, in float32. Imports and compilation are not timed.
Linux only, because it pins processes to cores.
"""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
from timing import BENCHMARK_DIRECTORY, install_peer, print_markdown, time_call, time_process

from gyropt.core.columns import PROPERTIES, SETTINGS
from gyropt.core.parallel import Workers
from gyropt.models.neural.initialization import draw_random_layers
from gyropt.models.neural.training import TrainingData, compute_outputs, train_networks
from gyropt.models.per_architecture import MinMaxScaler
from gyropt.tables.published import load_published_tests

EPOCHS = 1000
CORES = os.sched_getaffinity(0)
CASES = [(96, 36, 1), (96, 36, len(CORES)), (1, 36, 1), (16, 360, 1)]  # networks, rows, cores
PEERS = {"torch": ("torch==2.13.0", "numpy"), "jax": ("jax", "optax")}


def make_problem(network_count, row_count):
    """Return networks and sheet tests, repeated as needed, with 5 % noise to avoid early stops."""
    rng = np.random.default_rng(0)
    sheets = load_published_tests().query("architecture == 'sheet'")
    x, y = (sheets[names].to_numpy()[np.arange(row_count) % 45] for names in (SETTINGS, PROPERTIES))
    y = y * rng.lognormal(0, 0.05, y.shape)
    data = TrainingData(
        *(
            MinMaxScaler.from_values(values).transform(values).astype(np.float32)
            for values in (x, y)
        )
    )
    return [draw_random_layers((6, 9, 9, 9, 2), rng) for _ in range(network_count)], data


def run_peer(name, networks, data):
    layers = {f"layer{k}": np.float32(layer) for k, layer in enumerate(zip(*networks, strict=True))}
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "problem.npz")
        np.savez(path, inputs=data.inputs, targets=data.targets, **layers)
        command = [
            install_peer(name, *PEERS[name]),
            BENCHMARK_DIRECTORY / "peers" / f"rprop_{name}.py",
            path,
        ]
        return json.loads(time_process(command, repeats=1).output.splitlines()[-1])


def measure_seconds_per_network(networks, data, core_count):
    def train_batch(batch):
        trained = train_networks(batch, [data] * len(batch), EPOCHS)
        assert all(network.epochs == EPOCHS for network in trained)

    batches = [networks[k::core_count] for k in range(core_count)]
    return time_call(lambda: Workers(core_count).map(train_batch, batches), 5) / len(networks)


def compare_speed():
    rows, torch_seconds = [], {}
    for network_count, row_count, core_count in CASES:
        os.sched_setaffinity(0, sorted(CORES)[:core_count])
        problem = make_problem(network_count, row_count)
        if row_count not in torch_seconds:
            torch_seconds[row_count] = run_peer("torch", *problem)["seconds"]
        gyropt_seconds = measure_seconds_per_network(*problem, core_count)
        # PyTorch is credited with one loop on each core.
        peer_seconds = torch_seconds[row_count] / core_count, run_peer("jax", *problem)["seconds"]
        cells = [
            f"{1e3 * seconds:.1f} ({seconds / gyropt_seconds:.1f}×)" for seconds in peer_seconds
        ]
        rows.append([network_count, row_count, core_count, f"{1e3 * gyropt_seconds:.2f}", *cells])
    os.sched_setaffinity(0, CORES)
    header = ["Networks", "Rows", "Cores", "gyropt, ms each", "PyTorch loop", "JAX, vmapped"]
    print_markdown(header, rows)


def compare_losses():
    networks, data = make_problem(1, 36)
    torch = run_peer("torch", networks, data)
    history = train_networks(networks, [data], EPOCHS, keep_history=True)[0].history
    losses = [
        np.mean((compute_outputs(weights, data.inputs) - data.targets) ** 2) for weights in history
    ]
    runs = (losses, torch["as_matlab"], torch["losses"])
    print_markdown(
        ["Epoch", "gyropt, mean squared error", "PyTorch, stepping on sign changes", "PyTorch"],
        [[k, *(f"{run[k]:.6g}" for run in runs)] for k in (0, 1, 2, 10, 30, 100, 300, 999)],
    )
    np.testing.assert_allclose(losses[:20], torch["as_matlab"][:20], rtol=1e-3)


if __name__ == "__main__":
    compare_speed()
    compare_losses()
