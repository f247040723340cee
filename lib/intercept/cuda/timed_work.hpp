// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/context.hpp"

namespace hetsched::intercept::cuda {

/// A launch between two timing events.
class TimedWork final : public Work {
  public:
    /// Call it just before the launch. Null if the driver cannot record events.
    static std::unique_ptr<TimedWork> start(const std::shared_ptr<Context> &context,
                                            Stream stream) {
        auto work = std::make_unique<TimedWork>(context);
        // Creating the second event later would add to the time between the two.
        return work->end_.reserve() && work->start_.record(stream) ? std::move(work) : nullptr;
    }

    explicit TimedWork(const std::shared_ptr<Context> &context)
        : start_(context, EventKind::timed), end_(context, EventKind::timed) {}

    /// Call it just after the launch. If it fails, the object is of no use.
    bool stop(Stream stream) { return end_.record(stream); }

    bool done() override { return end_.reached(); }
    std::optional<std::chrono::nanoseconds> duration() override { return end_.since(start_); }

  private:
    PooledEvent start_;
    PooledEvent end_;
};

} // namespace hetsched::intercept::cuda
