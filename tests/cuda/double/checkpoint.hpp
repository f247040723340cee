// SPDX-License-Identifier: MIT
// What the checkpoint calls need from the rest of the driver's double, and it from them.
#pragma once

#include "cuda/double/driver.hpp"

namespace cuda_double {

/// Joins the file, and starts the thread that carries out other processes' checkpoint calls.
/// Aborts if the file is no card's memory.
void share_memory(const char *path);

/// CUDA_DOUBLE_VERSION.
int driver_version();

/// While device memory is poisoned, touching it is a segmentation fault.
void poison_memory(bool poisoned);

/// Changes the first and the last byte of each allocation.
void corrupt_memory();

} // namespace cuda_double
