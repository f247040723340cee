// SPDX-License-Identifier: MIT
// Runs a kernel's threads, each on a fiber.
#pragma once

#include "cuda/double/abi.hpp"

namespace cuda_double {

struct Grid {
    const Kernel *kernel;
    const Thread **thread; ///< the module's `double_thread`
    unsigned char *shared; ///< the module's `double_shared`
    Triple blocks;
    Triple threads;
    unsigned shared_size;
};

/// False if a thread traps, a barrier is never met, or a block writes past its shared memory.
/// Blocks run last to first and threads in either direction, to upset code that counts on an order.
/// One grid runs at a time.
bool run(const Grid &grid, void **arguments);

} // namespace cuda_double
