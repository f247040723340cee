// SPDX-License-Identifier: MIT
#include "intercept/opencl/event_work.hpp"

#include <algorithm>

namespace hetsched::intercept::opencl {
namespace {

using std::chrono::nanoseconds;
using Instant = std::atomic<nanoseconds>;

/// Moves an instant forward to now. Returns its old value, and now.
std::pair<nanoseconds, nanoseconds> advance(Instant &instant) {
    const nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    nanoseconds before = instant;
    while (before < now && !instant.compare_exchange_weak(before, now)) {
    }
    return {before, now};
}

/// What a Work shares with the driver's callbacks.
struct Timing {
    Instant start;
    std::shared_ptr<Instant> lane_end;
    std::once_flag once;
    nanoseconds duration{};
    std::atomic<bool> ended = false;
    std::atomic<Gate *> waiter = nullptr;

    /// Called by the callback, and by a poll that is ahead of it.
    void end() {
        std::call_once(once, [this] {
            const auto [previous, now] = advance(*lane_end);
            duration = std::max(now - std::max(previous, start.load()), nanoseconds{});
            ended = true;
        });
    }
};

class EventWork final : public Work {
  public:
    EventWork(const Enqueued &launch, nanoseconds start, std::span<const cl_event> waits)
        : lane_(launch.lane), event_(launch.event) {
        timing_->start = start;
        timing_->lane_end = lane_->last_end;
        for (cl_event awaited : waits) {
            if (!has_ended(awaited)) {
                when_ended(awaited, [timing = timing_] { advance(timing->start); });
            }
        }
        timed_ = when_ended(event_.get(), [timing = timing_] {
            timing->end();
            if (Gate *gate = timing->waiter) {
                wake(*gate);
            }
        });
    }

    bool done() override {
        if (!timing_->ended && has_ended(event_.get())) {
            timing_->end();
        }
        return timing_->ended;
    }

    std::optional<nanoseconds> duration() override {
        return timed_ ? std::optional(timing_->duration) : std::nullopt;
    }

    void flush() override { lane_->flush(); }

    bool wake_when_done(Gate &gate) override {
        timing_->waiter = &gate;
        if (timing_->ended) {
            wake(gate);
        }
        return timed_;
    }

  private:
    std::shared_ptr<QueueLane> lane_;
    SharedEvent event_;
    std::shared_ptr<Timing> timing_ = std::make_shared<Timing>();
    bool timed_ = false;
};

} // namespace

void submit(LaunchGuard &guard, const Enqueued &launch, std::chrono::steady_clock::time_point start,
            std::span<const cl_event> waits) {
    QueueLane &lane = *launch.lane;
    const SharedEvent previous = launch.event ? lane.add(launch.event) : nullptr;
    const bool timed = guard.metered() && launch.event;
    // The queue may be full of launches from before the gate began to meter.
    if (!lane.timing.exchange(timed) && timed && previous && !has_ended(previous.get())) {
        when_ended(previous.get(), [end = lane.last_end] { advance(*end); });
    }
    guard.launched(lane, launch.what,
                   timed ? std::make_unique<EventWork>(launch, start.time_since_epoch(), waits)
                         : nullptr);
}

} // namespace hetsched::intercept::opencl
