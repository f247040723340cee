// SPDX-License-Identifier: MIT
// How the benchmarks direct an OpenCL program, through a file that both map.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace hetsched::bench {

struct Load {
    std::uint32_t rounds;             ///< the kernel's length; zero for an empty one
    std::uint32_t depth;              ///< launches that the program keeps enqueued
    std::uint64_t launches;           ///< to make in all
    bool counts = false;              ///< updates ControlBlock's totals, which needs events
    std::chrono::nanoseconds pause{}; ///< after each launch, if it counts
    /// The launches go behind a kernel that waits for the host, and only their queueing is timed.
    bool parks = false;
    bool allocates = false; ///< makes and releases a buffer in place of each launch
};

struct ControlBlock {
    sem_t go;
    sem_t done;
    Load load;
    std::int64_t elapsed_ns;
    std::atomic<std::uint64_t> finished;
};

} // namespace hetsched::bench
