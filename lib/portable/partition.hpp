// SPDX-License-Identifier: MIT
#pragma once

#include "portable/chunk_sizer.hpp"

namespace hetsched::portable::detail {

struct Worker;

/// Deals a launch out so that each worker gets the same groups every time, and finds their data in
/// its core's cache. One that has run its own part takes from the end of another's.
class Partition {
  public:
    struct Groups {
        std::uint64_t first = 0;
        std::uint64_t count = 0;
    };

    void enter(const Worker &worker) { part_of(worker).kept_until = Clock::time_point::max(); }

    /// A worker keeps its part across a checkpoint, unless it has to wait there.
    void leave(const Worker &worker) {
        part_of(worker).kept_until = Clock::now() + longest_absence;
    }

    /// Returns false, and deals nothing, if only one worker is there. No group may be untaken.
    bool deal(std::uint64_t groups) {
        std::erase_if(parts_, [now = Clock::now()](auto &one) { return one.kept_until < now; });
        const std::size_t count = parts_.size();
        if (count < 2) {
            return false;
        }
        for (std::size_t i = 0; i < count; ++i) {
            const std::uint64_t first = groups * i / count;
            parts_[i].groups = {first, groups * (i + 1) / count - first};
        }
        untaken_ = groups;
        return true;
    }

    [[nodiscard]] std::uint64_t untaken() const { return untaken_; }

    /// Takes half of a part, but `least` groups if it has so many. Some must be untaken.
    Groups take(const Worker &worker, std::uint64_t least) {
        Groups &own = part_of(worker).groups;
        Groups &from = own.count != 0 ? own : std::ranges::max_element(parts_, {}, size)->groups;
        const std::uint64_t count = from.count < 2 * least ? from.count : from.count / 2;
        from.count -= count;
        untaken_ -= count;
        return {&from == &own ? std::exchange(own.first, own.first + count)
                              : from.first + from.count,
                count};
    }

  private:
    static constexpr std::chrono::milliseconds longest_absence{1};

    struct Part {
        const Worker *owner; ///< it may be gone
        Clock::time_point kept_until{};
        Groups groups{};
    };

    static std::uint64_t size(const Part &part) { return part.groups.count; }

    Part &part_of(const Worker &worker) {
        const auto found = std::ranges::find(parts_, &worker, &Part::owner);
        return found != parts_.end() ? *found : parts_.emplace_back(Part{&worker});
    }

    std::vector<Part> parts_;
    std::uint64_t untaken_ = 0;
};

} // namespace hetsched::portable::detail
