# SPDX-License-Identifier: MIT
"""An ordinary PyOpenCL script, for the tests of real programs."""

import numpy
import pyopencl
import pyopencl.array

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
values = pyopencl.array.to_device(queue, numpy.arange(500_000, dtype=numpy.int32) % 1000)
total = values
for _ in range(50):
    total = total + values
print(total.get().sum())
