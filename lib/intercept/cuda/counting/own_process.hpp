// SPDX-License-Identifier: MIT
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>

namespace hetsched::intercept::cuda {

/// Finds this process among those that NVML lists on a card, where NVML's pids are those of another
/// namespace. It is the one whose figure has most often followed the count, or else has most often
/// covered it. A neighbour may do so by chance, so the answer can change. Not thread-safe.
class OwnProcessFinder {
  public:
    /// `processes` are bytes by pid, from while the process has a context and has `counted` bytes.
    void observe(const std::map<unsigned, std::uint64_t> &processes, std::uint64_t counted) {
        const std::int64_t change = std::abs(static_cast<std::int64_t>(counted - counted_));
        std::map<unsigned, Candidate> listed;
        for (const auto &[pid, bytes] : processes) {
            const auto excess = static_cast<std::int64_t>(bytes - counted);
            Score score;
            if (const auto before = candidates_.find(pid); before != candidates_.end()) {
                score = before->second.score;
                if (change >= telling_change &&
                    std::abs(excess - before->second.excess) <= change / 8) {
                    ++score.followed;
                }
            }
            score.covered += excess >= 0 ? 1 : 0;
            listed[pid] = {score, excess};
        }
        candidates_ = std::move(listed);
        counted_ = counted;
        choose();
    }

    /// Zero unless one is ahead of the others.
    [[nodiscard]] unsigned pid() const { return pid_; }

    /// What the process has beyond its count, at least.
    [[nodiscard]] std::uint64_t least_excess() const { return least_excess_; }

  private:
    struct Score {
        std::uint64_t followed = 0;
        std::uint64_t covered = 0;

        auto operator<=>(const Score &) const = default;
    };

    struct Candidate {
        Score score;
        std::int64_t excess = 0;
    };

    /// The driver takes memory in pages of 2 MiB, which blurs a smaller change.
    static constexpr std::int64_t telling_change = 16 << 20;

    void choose() {
        Score best;
        pid_ = 0;
        least_excess_ = 0;
        for (const auto &[pid, candidate] : candidates_) {
            const std::uint64_t excess = std::max<std::int64_t>(candidate.excess, 0);
            if (candidate.score > best) {
                best = candidate.score;
                pid_ = pid;
                least_excess_ = excess;
            } else if (candidate.score == best) {
                pid_ = 0;
                least_excess_ = std::min(least_excess_, excess);
            }
        }
    }

    std::map<unsigned, Candidate> candidates_;
    std::uint64_t counted_ = 0;
    unsigned pid_ = 0;
    std::uint64_t least_excess_ = 0;
};

} // namespace hetsched::intercept::cuda
