// SPDX-License-Identifier: MIT
// How long a process's kernels take.
#pragma once

#include "intercept/clock.hpp"
#include "intercept/gate.hpp"

#include <array>
#include <unordered_map>

namespace hetsched::intercept {

/// The latest measured times of each kernel and size. Not thread-safe.
class KernelTimes {
  public:
    struct Prediction {
        /// Its device time, without other processes' time slices.
        Time cost;
        /// The median of its recent times, for judging whether a launch is late.
        Time typical;
        /// False if more measurements are needed.
        bool settled;
    };

    /// From launches of the same code and size; else from the same code's last, scaled up.
    [[nodiscard]] std::optional<Prediction> predict(const Launch &launch) const;

    /// Other processes may have made it take up to `slowdown` times as long.
    void learn(const Launch &launch, Time taken, double slowdown);

  private:
    struct History {
        std::array<Time, 3> measured{};
        std::array<Time, 3> unshared{}; ///< the least that each would have been alone
        std::uint64_t count = 0;
        Prediction prediction{};
    };
    struct Latest {
        std::uint64_t size;
        Prediction prediction;
    };

    std::unordered_map<std::uint64_t, History> by_size_;
    std::unordered_map<std::uint64_t, Latest> by_code_;
};

} // namespace hetsched::intercept
