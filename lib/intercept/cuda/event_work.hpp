// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/context.hpp"

namespace hetsched::intercept::cuda {

/// A launch with an event after it, and one before it if it is timed.
class EventWork final : public Work {
  public:
    /// Call it just before the launch. Null if the driver cannot record events.
    static std::unique_ptr<EventWork> start(const std::shared_ptr<Context> &context, Stream stream,
                                            EventKind kind) {
        auto work = std::make_unique<EventWork>(context, kind);
        // Creating the second event later would add to the time between the two.
        const bool ready = work->end_.reserve() && (!work->start_ || work->start_->record(stream));
        return ready ? std::move(work) : nullptr;
    }

    EventWork(const std::shared_ptr<Context> &context, EventKind kind) : end_(context, kind) {
        if (kind == EventKind::timed) {
            start_.emplace(context, kind);
        }
    }

    /// Call it just after the launch. If it fails, the object is of no use.
    bool stop(Stream stream) { return end_.record(stream); }

    bool done() override { return end_.reached(); }
    std::optional<std::chrono::nanoseconds> duration() override {
        return start_ ? end_.since(*start_) : std::nullopt;
    }

  private:
    std::optional<PooledEvent> start_;
    PooledEvent end_;
};

} // namespace hetsched::intercept::cuda
