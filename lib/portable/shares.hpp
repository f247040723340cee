// SPDX-License-Identifier: MIT
#pragma once

#include "portable/chunk_sizer.hpp"

namespace hetsched::portable::detail {

struct Worker;

/// Deals a launch out so that each worker gets the same groups every time, and finds their data in
/// its core's cache. One that has run its own share takes from the end of another's.
class Shares {
  public:
    struct Groups {
        std::uint64_t first = 0;
        std::uint64_t count = 0;
    };

    void enter(const Worker &worker) { share_of(worker).kept_until = Clock::time_point::max(); }

    /// A worker keeps its share across a checkpoint, unless it has to wait there.
    void leave(const Worker &worker) { share_of(worker).kept_until = Clock::now() + checkpoint; }

    /// Returns false, and deals nothing, if only one worker is there. Nothing may be left().
    bool deal(std::uint64_t groups) {
        std::erase_if(shares_, [now = Clock::now()](auto &one) { return one.kept_until < now; });
        const std::size_t count = shares_.size();
        if (count < 2) {
            return false;
        }
        for (std::size_t i = 0; i < count; ++i) {
            const std::uint64_t first = groups * i / count;
            shares_[i].groups = {first, groups * (i + 1) / count - first};
        }
        left_ = groups;
        return true;
    }

    [[nodiscard]] std::uint64_t left() const { return left_; }

    /// Takes half of a share, but `least` groups if it has so many. Some must be left().
    Groups take(const Worker &worker, std::uint64_t least) {
        Groups &own = share_of(worker).groups;
        Groups &from = own.count != 0 ? own : std::ranges::max_element(shares_, {}, size)->groups;
        const std::uint64_t count = from.count < 2 * least ? from.count : from.count / 2;
        from.count -= count;
        left_ -= count;
        return {&from == &own ? std::exchange(own.first, own.first + count)
                              : from.first + from.count,
                count};
    }

  private:
    static constexpr std::chrono::milliseconds checkpoint{1};

    struct Share {
        const Worker *owner; ///< it may be gone
        Clock::time_point kept_until{};
        Groups groups{};
    };

    static std::uint64_t size(const Share &share) { return share.groups.count; }

    Share &share_of(const Worker &worker) {
        const auto found = std::ranges::find(shares_, &worker, &Share::owner);
        return found != shares_.end() ? *found : shares_.emplace_back(Share{&worker});
    }

    std::vector<Share> shares_;
    std::uint64_t left_ = 0;
};

} // namespace hetsched::portable::detail
