# SPDX-License-Identifier: MIT
"""A PyTorch training loop with all that makes resuming hard.

Usage: training.py STEPS [OPTIONS OF run(), AS JSON]

It prints "step N DEVICE" at each step, and then its weights and its report as JSON. With WORKERS set,
its batches pass through a DataLoader's processes.
"""

import dataclasses
import itertools
import json
import os
import sys
import time

import torch

import hetsched


class Training:
    def __init__(self, dropout=0.2, dtype=torch.float32):
        torch.manual_seed(0)
        self.dtype = dtype
        self.model = torch.nn.Sequential(
            torch.nn.Conv2d(2, 4, 3, bias=False),
            torch.nn.BatchNorm2d(4),
            torch.nn.Dropout(dropout),
            torch.nn.Flatten(),
            torch.nn.utils.spectral_norm(torch.nn.Linear(16, 1)),
        ).to(dtype=dtype, memory_format=torch.channels_last)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=0.01)
        self.schedule = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [3, 7, 20], 0.5)
        self.noise = torch.Generator().manual_seed(1)
        self.state = [self.schedule, self.optimizer, self.model, self.noise]

    def step(self, i, device):
        x = torch.randn(8, 2, 4, 4, dtype=self.dtype).to(device)
        y = x.sum((1, 2, 3)) + torch.randn(8, generator=self.noise, dtype=self.dtype).to(device)
        self.optimizer.zero_grad()
        torch.nn.functional.mse_loss(self.model(x).squeeze(1), y).backward()
        self.optimizer.step()
        self.schedule.step()

    def task(self, step=None):
        return hetsched.Task(self.state, step or self.step, self.model.to, problem="sums")

    def weights(self):
        return torch.cat([t.flatten().cpu() for t in self.model.state_dict().values()]).tolist()

    def plain_weights(self, steps, device="cpu"):
        self.model.to(device)
        for i in range(steps):
            self.step(i, device)
        return self.weights()


def main(steps, options="{}"):
    training = Training()
    workers = []

    def step(i, device):
        if "WORKERS" in os.environ and not workers:
            loader = torch.utils.data.DataLoader(
                range(100), num_workers=2, generator=torch.Generator()
            )
            workers.append(itertools.cycle(loader))
            next(workers[0])
        print("step", i, device, flush=True)
        training.step(i, device)
        time.sleep(0.5 if workers else 0)

    report = training.task(step).run(int(steps), **json.loads(options))
    print(json.dumps({"weights": training.weights(), **dataclasses.asdict(report)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
