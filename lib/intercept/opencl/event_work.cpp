// SPDX-License-Identifier: MIT
#include "intercept/opencl/event_work.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace hetsched::intercept::opencl {
namespace {

/// Queues that have had a launch and no release since, which are therefore alive.
class Queues {
  public:
    void launched(cl_command_queue queue) {
        if (marked_ != queue) {
            const std::lock_guard lock(mutex_);
            unflushed_[queue] = true;
            marked_ = queue;
        }
    }

    void flush(cl_command_queue queue, bool forget) {
        std::unique_lock lock(mutex_);
        const auto found = unflushed_.find(queue);
        if (found == unflushed_.end()) {
            return;
        }
        const bool due = found->second && next.clRetainCommandQueue(queue) == CL_SUCCESS;
        found->second = false;
        marked_ = nullptr;
        if (forget) {
            unflushed_.erase(found);
        }
        lock.unlock(); // a flush may run callbacks
        if (due) {
            next.clFlush(queue);
            next.clReleaseCommandQueue(queue);
        }
    }

  private:
    std::mutex mutex_;
    std::unordered_map<cl_command_queue, bool> unflushed_;
    std::atomic<cl_command_queue> marked_{}; ///< one of those that are unflushed, or null
};

Queues &queues() {
    static auto *const instance = new Queues;
    return *instance;
}

/// The event is polled, and gets a callback only if someone waits: a callback on every launch would
/// delay the program's own wake-up.
class EventWork final : public Work {
  public:
    EventWork(cl_command_queue queue, cl_event event) : queue_(queue), event_(event) {}
    EventWork(const EventWork &) = delete;
    EventWork &operator=(const EventWork &) = delete;
    ~EventWork() override { next.clReleaseEvent(event_); }

    bool done() override {
        cl_int status = CL_COMPLETE;
        query_value(next.clGetEventInfo, event_, CL_EVENT_COMMAND_EXECUTION_STATUS, status);
        return status <= CL_COMPLETE;
    }

    void flush() override { queues().flush(queue_, false); }

    bool wake_when_done(Gate &gate) override {
        const auto on_done = [](cl_event, cl_int, void *data) { wake(*static_cast<Gate *>(data)); };
        return next.clSetEventCallback(event_, CL_COMPLETE, on_done, &gate) == CL_SUCCESS;
    }

  private:
    cl_command_queue queue_;
    cl_event event_;
};

} // namespace

std::unique_ptr<Work> watch(cl_command_queue queue, cl_event event) {
    queues().launched(queue);
    return std::make_unique<EventWork>(queue, event);
}

void before_release(cl_command_queue queue) {
    queues().flush(queue, true);
}

} // namespace hetsched::intercept::opencl
