// SPDX-License-Identifier: MIT
// A process's side of hetsched-park, the helper that makes the driver's checkpoint calls on it.
#pragma once

#include "intercept/memory/memory.hpp"

namespace hetsched::intercept::park {

/// Starts the helper when it is needed, and again if it has died or hangs. The helper runs as the
/// process's user, is not its child, and ends with it. Not thread-safe.
class HelperClient {
  public:
    /// `program` is the helper's path, and `driver` that of the real libcuda.so.1.
    HelperClient(std::string program, std::string driver);

    /// Starts the helper, and does not wait for it.
    void start();

    /// As Parker's. The caller keeps the program's calls out of the driver meanwhile.
    hetsched_obstacle park(std::uint64_t bytes, Time patience);
    std::optional<std::uint64_t> free_bytes(const Device &device);
    Parker::Restored restore(std::span<const Parker::Need> needs);
};

/// Whether a throwaway process survives parking on this driver. The answer is kept in the user's
/// cache, so that it is sought once for each driver. Thread-safe.
class Probe {
  public:
    Probe(std::string program, std::string driver);

    /// Unless the answer is known or being sought, tries on this card, and does not wait.
    void start(const Device &device);

    /// Returns once no probe of ours needs room on a card, or after a few seconds. It is cheap
    /// when there is none.
    void wait();

    /// HETSCHED_OBSTACLE_NONE, UNPROVEN, PROBE_FAILED, DRIVER or HELPER. It is cheap.
    hetsched_obstacle result();
};

} // namespace hetsched::intercept::park
