// SPDX-License-Identifier: MIT
#include "intercept/opencl/queue_lane.hpp"

#include "base/fork.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <utility>

namespace hetsched::intercept::opencl {
namespace {

/// In a queue that runs in order, the last event would do. The others show that it progresses.
constexpr std::size_t most_in_order = 256;

struct KnownQueue {
    /// The program's. It stays 0 if the layer did not see the queue made, and then any release is
    /// taken for the last.
    unsigned references = 0;
    std::shared_ptr<QueueLane> lane;
};

struct Queues {
    std::mutex mutex;
    std::unordered_map<cl_command_queue, KnownQueue> known;
};

Queues &queues() {
    return detail::per_process<Queues>();
}

} // namespace

SharedEvent adopt(cl_event event) {
    return {event, next.clReleaseEvent};
}

bool has_ended(cl_event event) {
    cl_int status = CL_COMPLETE;
    query_value(next.clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, status);
    return status <= CL_COMPLETE;
}

QueueLane::QueueLane(cl_command_queue queue, const Target &target)
    : Lane(*target.gate, is_in_order(queue)), memory(*target.memory),
      runs_in_caller(target.runs_in_caller), queue_(queue) {}

std::shared_ptr<QueueLane> QueueLane::of(cl_command_queue queue) {
    Queues &all = queues();
    std::unique_lock lock(all.mutex);
    if (const auto found = all.known.find(queue); found != all.known.end() && found->second.lane) {
        return found->second.lane;
    }
    lock.unlock();
    const std::optional<Target> target = target_of(queue);
    if (!target) {
        return nullptr;
    }
    auto fresh = std::make_shared<QueueLane>(queue, *target);
    lock.lock();
    std::shared_ptr<QueueLane> &lane = all.known[queue].lane;
    if (!lane) {
        lane = std::move(fresh);
    }
    return lane;
}

void QueueLane::created(cl_command_queue queue) {
    const std::lock_guard lock(queues().mutex);
    ++queues().known[queue].references; // asking for a default device queue again retains it
}

void QueueLane::retained(cl_command_queue queue) {
    Queues &all = queues();
    const std::lock_guard lock(all.mutex);
    if (const auto found = all.known.find(queue);
        found != all.known.end() && found->second.references != 0) {
        ++found->second.references;
    }
}

void QueueLane::before_release(cl_command_queue queue) {
    Queues &all = queues();
    std::unique_lock listing(all.mutex);
    const auto found = all.known.find(queue);
    if (found == all.known.end()) {
        return;
    }
    if (found->second.references > 1) {
        --found->second.references;
        return;
    }
    const std::shared_ptr<QueueLane> lane = std::move(found->second.lane);
    all.known.erase(found);
    listing.unlock();
    if (lane) {
        lane->flush();
        lane->drop_ended(); // they would keep the queue and its context alive
        const std::lock_guard lock(lane->mutex_);
        lane->queue_ = nullptr;
    }
}

bool QueueLane::is_alive(cl_command_queue queue) {
    const std::lock_guard lock(queues().mutex);
    return queues().known.contains(queue);
}

std::vector<cl_command_queue> QueueLane::retain_all() {
    std::vector<cl_command_queue> retained;
    const std::lock_guard lock(queues().mutex);
    for (const auto &[queue, known] : queues().known) {
        if (next.clRetainCommandQueue(queue) == CL_SUCCESS) {
            retained.push_back(queue);
        }
    }
    return retained;
}

bool QueueLane::idle() {
    if (drop_ended()) {
        return true;
    }
    flush();
    return false;
}

SharedEvent QueueLane::add(SharedEvent event) {
    std::unique_lock lock(mutex_);
    unflushed_ = true;
    if (in_order() && events_.size() >= most_in_order) {
        return std::exchange(events_.back(), std::move(event));
    }
    SharedEvent previous = in_order() && !events_.empty() ? events_.back() : nullptr;
    events_.push_back(std::move(event));
    if (events_.size() >= drop_at_) {
        drop_at_ = SIZE_MAX;
        lock.unlock();
        drop_ended();
    }
    return previous;
}

void QueueLane::flush() {
    std::unique_lock lock(mutex_);
    cl_command_queue queue = queue_;
    const bool due = std::exchange(unflushed_, false) && queue != nullptr &&
                     next.clRetainCommandQueue(queue) == CL_SUCCESS;
    lock.unlock(); // a flush may run callbacks
    if (due) {
        next.clFlush(queue);
        next.clReleaseCommandQueue(queue);
    }
}

/// Returns whether that leaves none.
bool QueueLane::drop_ended() {
    std::unique_lock lock(mutex_);
    std::vector<SharedEvent> ended = events_;
    lock.unlock();
    const auto is_over = [](const SharedEvent &event) { return has_ended(event.get()); };
    if (in_order()) {
        ended.erase(std::ranges::partition_point(ended, is_over), ended.end());
    } else {
        std::erase_if(ended, std::not_fn(is_over));
    }
    if (!ended.empty()) {
        progressed_ = true;
    }
    std::sort(ended.begin(), ended.end());

    const std::lock_guard again(mutex_); // unlocked before `ended` releases the events
    std::erase_if(events_, [&](const SharedEvent &event) {
        return std::binary_search(ended.begin(), ended.end(), event);
    });
    drop_at_ = 2 * events_.size() + 16;
    return events_.empty();
}

} // namespace hetsched::intercept::opencl
