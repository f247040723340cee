# SPDX-License-Identifier: MIT
"""Trains a small network on whichever card or CPU is best, and survives being killed."""

import torch

import hetsched

model = torch.nn.Sequential(torch.nn.Linear(8, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1))
optimizer = torch.optim.Adam(model.parameters())


def step(i: int, device: str) -> None:
    x = torch.randn(256, 8).to(device)
    loss = torch.nn.functional.mse_loss(model(x), x.norm(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if i % 1000 == 0:
        print(f"step {i} on {device}: loss {loss.item():.4f}")


task = hetsched.Task([model, optimizer], step, place=model.to, problem="norms, 64 wide")
task.run(steps=5000, state_file="norms.state")
