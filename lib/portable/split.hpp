// SPDX-License-Identifier: MIT
// Outputs that several units share, and the check of what split() promises.
#pragma once

#include "portable/executor.hpp"

namespace hetsched::portable::detail {

/// Joins the results of units that each have a copy of a launch's outputs. It does not rely on
/// split(): a device starts with the whole outputs as they were before the launch, and whatever it
/// has changed is taken. Groups cannot count on each other's writes, so that is right wherever they
/// read or write, unless two units change the same element.
class SharedOutputs {
  public:
    explicit SharedOutputs(const Sequence &sequence) : sequence_(sequence) {}

    /// Call before any piece of the launch runs.
    void start(const Operation &launch);

    /// Call before a device's first piece. Other units may be running.
    void copy_to(Executor &device) const;

    /// Call while no piece runs. Throws Errc::usage if another unit has changed the same element.
    void merge_from(Executor &device);

    /// Makes the host's outputs what they were at start().
    void roll_back() const;

  private:
    const Sequence &sequence_;
    const Operation *launch_ = nullptr;
    std::vector<std::vector<std::byte>> before_; ///< for each argument; empty unless it is split
    std::vector<std::byte> chunk_;
};

/// Runs the launch on the CPU many times, and throws Errc::usage if a group writes outside its part
/// of a split output, or if its results depend on another part. The buffers end up unchanged.
void check_split(const Sequence &sequence, const Tuning &tuning, const Operation &launch,
                 const Cursor &at);

} // namespace hetsched::portable::detail
