// SPDX-License-Identifier: MIT
// The gate's view of a command queue.
//
// OpenCL cannot say whether a queue is idle. A marker cannot either without a wait, because a
// driver completes it on a thread of its own, which may take milliseconds on a busy machine. So the
// lane keeps the events of its launches in flight. While the gate meters, a callback notes when
// each launch ends, so its time includes copies queued just before it.
#pragma once

#include "intercept/opencl/driver.hpp"

#include <mutex>
#include <vector>

namespace hetsched::intercept::opencl {

using SharedEvent = std::shared_ptr<std::remove_pointer_t<cl_event>>;

/// Takes over one reference to the event.
SharedEvent adopt(cl_event event);

/// True after a failure too.
bool has_ended(cl_event event);

/// Has the driver call `action` when the event ends. False if it refuses.
template <typename Action> bool when_ended(cl_event event, Action action) {
    const auto relay = [](cl_event, cl_int, void *data) {
        (*std::unique_ptr<Action>(static_cast<Action *>(data)))();
    };
    auto *copy = new Action(std::move(action));
    const bool set = next.clSetEventCallback(event, CL_COMPLETE, relay, copy) == CL_SUCCESS;
    if (!set) {
        delete copy;
    }
    return set;
}

/// Thread-safe. It holds no reference to its queue, since that would change what the last release
/// does.
class QueueLane final : public Lane {
  public:
    /// Null if the queue is not valid; the driver will then report the error.
    static std::shared_ptr<QueueLane> of(cl_command_queue queue);

    /// These follow the program's references. Call the last before the driver's function.
    static void created(cl_command_queue queue);
    static void retained(cl_command_queue queue);
    static void before_release(cl_command_queue queue);

    /// Whether the program is known to hold a reference.
    static bool is_alive(cl_command_queue queue);

    /// Those queues, each with a new reference.
    static std::vector<cl_command_queue> retain_all();

    QueueLane(cl_command_queue queue, const Target &target);

    bool idle() override;
    bool progressed() override { return progressed_.exchange(false); }

    /// Notes a launch that no user event holds. Returns the one before it, if the queue is in order
    /// and the lane has not seen that one end.
    SharedEvent add(SharedEvent event);

    /// Flushes the queue if it has had a launch since the last time.
    void flush();

    GlobalMemory &memory;
    const bool runs_in_caller;

    /// Whether the latest launch got a Work.
    std::atomic<bool> timing = false;

    /// When the latest of the timed launches ended, on the steady clock. The driver's callbacks
    /// share it, and may outlive the lane.
    const std::shared_ptr<std::atomic<std::chrono::nanoseconds>> last_end =
        std::make_shared<std::atomic<std::chrono::nanoseconds>>();

  private:
    bool drop_ended();

    std::atomic<bool> progressed_ = false;

    /// Never held while an event is used: a driver may run a callback with the event locked.
    std::mutex mutex_;
    cl_command_queue queue_; ///< null once the program may have released it
    bool unflushed_ = false;
    std::vector<SharedEvent> events_;
    std::size_t drop_at_ = 0; ///< the size at which add() drops the events that have ended
};

} // namespace hetsched::intercept::opencl
