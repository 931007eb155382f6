"""PyTorch's Rprop on the first network in a file from training.py. Prints JSON."""

import json
import sys
import time

import numpy as np
import torch

torch.set_num_threads(1)
problem = np.load(sys.argv[1])
x, y = torch.tensor(problem["inputs"]), torch.tensor(problem["targets"])


def train_network(epochs, steps_on_sign_change=False):
    modules = []
    for depth in range(4):
        initial_weights = torch.tensor(problem[f"layer{depth}"][0])
        linear = torch.nn.Linear(initial_weights.shape[1] - 1, len(initial_weights))
        linear.weight.data, linear.bias.data = (
            initial_weights[:, :-1].clone(),
            initial_weights[:, -1].clone(),
        )
        modules += [linear, torch.nn.Tanh()]
    network = torch.nn.Sequential(*modules[:-1])
    optimizer = torch.optim.Rprop(network.parameters(), lr=0.07, step_sizes=(1e-9, 50))
    losses = []
    for _ in range(epochs):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(network(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if steps_on_sign_change:
            # Where a gradient changes sign, PyTorch shrinks the step and skips the update.
            # MATLAB applies it.
            for weights, state in optimizer.state.items():
                weights.data -= (state["prev"] == 0) * weights.grad.sign() * state["step_size"]
                state["prev"].copy_(weights.grad)
    return losses


train_network(10)
times = []
for _ in range(3):
    start = time.perf_counter()
    losses = train_network(1000)
    times.append(time.perf_counter() - start)
print(json.dumps({"seconds": min(times), "losses": losses, "as_matlab": train_network(1000, True)}))
