// SPDX-License-Identifier: MIT
#include "hetsched-ctl/trace/recording.hpp"

#include "base/abi.hpp"
#include "control/format.hpp"

namespace hetsched::ctl {

void Recording::begin(std::uint64_t task, std::uint32_t unit, bool holds, std::int64_t time) {
    end(task, time);
    Interval interval{.task = task, .unit = unit, .holds = holds, .start = time};
    if (holds) {
        std::vector<bool> &slots = slots_in_use_[unit];
        interval.slot = std::find(slots.begin(), slots.end(), false) - slots.begin();
        slots.resize(std::max(slots.size(), interval.slot + 1));
        slots[interval.slot] = true;
    }
    open_[task] = intervals.size();
    intervals.push_back(interval);
}

void Recording::end(std::uint64_t task, std::int64_t time) {
    const auto found = open_.find(task);
    if (found == open_.end()) {
        return;
    }
    Interval &interval = intervals[found->second];
    interval.end = std::max(time, interval.start);
    if (interval.holds) {
        slots_in_use_[interval.unit][interval.slot] = false;
    }
    open_.erase(found);
}

void Recording::add(const hetsched_task &task) {
    if (task.state != HETSCHED_STATE_IDLE && task.state != HETSCHED_STATE_REVOKED) {
        tasks[task.id] = {printable(detail::text(task.name)), task.pid, task.uid};
        begin(task.id, task.unit, task.state != HETSCHED_STATE_WAITING, 0);
    }
}

void Recording::add(const hetsched_event &event, std::int64_t time) {
    Task &task = tasks[event.task];
    task = {printable(detail::text(event.name)), event.pid != 0 ? event.pid : task.pid, event.uid};
    switch (event.type) {
    case HETSCHED_EVENT_ENQUEUE:
    case HETSCHED_EVENT_GRANT:
        begin(event.task, event.unit, event.type == HETSCHED_EVENT_GRANT, time);
        break;
    case HETSCHED_EVENT_DEQUEUE:
    case HETSCHED_EVENT_YIELD:
        end(event.task, time);
        break;
    case HETSCHED_EVENT_MIGRATE:
    case HETSCHED_EVENT_REVOKE:
        instants.push_back({event.task, event.unit, event.type, event.detail, time});
        break;
    default:
        break;
    }
}

void Recording::close(std::int64_t time) {
    while (!open_.empty()) {
        end(open_.begin()->first, time);
    }
}

} // namespace hetsched::ctl
