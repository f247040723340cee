# SPDX-License-Identifier: MIT
"""A task for NumPy and PyOpenCL, whose result shows any step that was lost, repeated or stale.

Usage: stirring.py STEPS [OPTIONS OF run(), AS JSON [OPTIONS OF Task, AS JSON]]

It prints "step N" at each step, and then the result and the report as JSON. STEP_SECONDS slows its
steps, and it ends early once the file STOP_FILE exists.
"""

import dataclasses
import functools
import hashlib
import json
import os
import random
import sys
import time

import numpy
import pyopencl
import pyopencl.array

import hetsched

SOURCE = """
kernel void stir(global uint *cells, uint noise) {
    cells[get_global_id(0)] = cells[get_global_id(0)] * 69069 + get_global_id(0) + noise;
}"""


def starting_state():
    random.seed(1)
    numpy.random.seed(2)
    return {"cells": numpy.ones(4096, numpy.uint32), "rng": numpy.random.default_rng(3), "log": []}


@functools.cache
def kernel(queue):
    return pyopencl.Program(queue.context, SOURCE).build().stir


def place(state, device):
    if isinstance(state["cells"], pyopencl.array.Array):
        state["cells"] = state["cells"].get()
    if device.kind == "opencl":
        state["cells"] = pyopencl.array.to_device(device.queue, state["cells"])


def stir(state, i, device):
    noise = numpy.uint32(
        i + random.getrandbits(20) + numpy.random.randint(1000) + state["rng"].integers(1000)
    )
    cells = state["cells"]
    if device.kind == "opencl":
        kernel(device.queue)(device.queue, cells.shape, None, cells.data, noise)
    else:
        cells *= 69069
        cells += numpy.arange(cells.size, dtype=numpy.uint32) + noise
    state["log"].append(int(noise))


def digest(state):
    return hashlib.sha256(state["cells"].tobytes() + repr(state["log"]).encode()).hexdigest()


def plain_result(steps):
    state = starting_state()
    for i in range(steps):
        stir(state, i, hetsched.Device())
    return digest(state)


def main(steps, run_options="{}", task_options="{}"):
    state = starting_state()

    def step(i, device):
        print("step", i, device.unit, flush=True)
        stir(state, i, device)
        time.sleep(float(os.environ.get("STEP_SECONDS", 0)))

    task = hetsched.Task(
        state,
        step,
        functools.partial(place, state),
        **{"problem": "stirring", "kinds": "cpu,opencl", **json.loads(task_options)},
    )
    stop_file = os.environ.get("STOP_FILE", "")
    report = task.run(
        int(steps), until=lambda: os.path.exists(stop_file), **json.loads(run_options)
    )
    print(json.dumps({"result": digest(state), **dataclasses.asdict(report)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
