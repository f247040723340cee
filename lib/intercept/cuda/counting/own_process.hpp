// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>

namespace hetsched::intercept::cuda {

/// Finds this process among those that NVML lists on a card, where NVML's pids are those of another
/// namespace. It is the one that is always listed, with at least the bytes that are counted, and
/// whose figure follows the count. Not thread-safe.
class OwnProcessFinder {
  public:
    /// `processes` are bytes by pid, from while the process has a context and has `counted` bytes.
    void observe(const std::map<unsigned, std::uint64_t> &processes, std::uint64_t counted) {
        const std::int64_t change = std::abs(static_cast<std::int64_t>(counted - counted_));
        Excesses all;
        Excesses known;
        Excesses following;
        for (const auto &[pid, bytes] : processes) {
            const auto excess = static_cast<std::int64_t>(bytes - counted);
            if (excess < 0) {
                continue;
            }
            all[pid] = excess;
            if (const auto before = candidates_.find(pid); before != candidates_.end()) {
                known[pid] = excess;
                if (change >= telling_change && std::abs(excess - before->second) <= change / 8) {
                    following[pid] = excess;
                }
            }
        }
        candidates_ = !following.empty() ? following : !known.empty() ? known : all;
        counted_ = counted;
    }

    /// Zero unless only one is left.
    [[nodiscard]] unsigned pid() const {
        return candidates_.size() == 1 ? candidates_.begin()->first : 0;
    }

    /// What the process has beyond its count, at least.
    [[nodiscard]] std::uint64_t least_excess() const {
        const auto least = std::ranges::min_element(candidates_, {}, &Excesses::value_type::second);
        return least != candidates_.end() ? least->second : 0;
    }

  private:
    using Excesses = std::map<unsigned, std::int64_t>;

    /// The driver takes memory in pages of 2 MiB, which blurs a smaller change.
    static constexpr std::int64_t telling_change = 16 << 20;

    Excesses candidates_;
    std::uint64_t counted_ = 0;
};

} // namespace hetsched::intercept::cuda
