// SPDX-License-Identifier: MIT
#include "control/memory.hpp"

#include "base/abi.hpp"

#include <tuple>

namespace hetsched::ctl {
namespace {

bool is_queued(const hetsched_task &task) {
    return task.state != HETSCHED_STATE_IDLE && task.state != HETSCHED_STATE_REVOKED;
}

/// A pid of zero matches nothing, since many processes may have it.
MemoryHolder *holder_with_pid(std::vector<MemoryHolder> &holders, std::int32_t pid) {
    const auto found = std::ranges::find(holders, pid, &MemoryHolder::pid);
    return pid != 0 && found != holders.end() ? &*found : nullptr;
}

void combine(hetsched_footprint &sum, const hetsched_footprint &more) {
    sum.flags |= more.flags;
    sum.bytes += more.bytes;
    sum.want += more.want;
    sum.idle_ns = std::min(sum.idle_ns, more.idle_ns);
}

/// Which of a process's tasks stands for its footprint: a listed one, and the gate's if it can be.
auto suitability(const hetsched_task &task) {
    return std::tuple(is_queued(task), task.state == HETSCHED_STATE_IDLE && takes_memory(task),
                      task.memory == 0);
}

/// Without a pid, a footprint may belong to any such task, which would then be listed twice.
bool may_be_listed(const hetsched_footprint &footprint, const std::vector<hetsched_task> &tasks) {
    return footprint.pid == 0 && !is_parked(footprint) && !waits_for_memory(footprint) &&
           std::ranges::any_of(tasks, [&](const hetsched_task &task) {
               return task.unit == footprint.unit && task.pid == 0 && is_queued(task) &&
                      (task.flags & HETSCHED_TASK_NO_ROOM) == 0 &&
                      detail::text(task.name) == detail::text(footprint.name);
           });
}

} // namespace

hetsched_task as_task(const hetsched_footprint &footprint) {
    auto task = detail::sized<hetsched_task>();
    task.flags = HETSCHED_TASK_RESIDENT;
    task.id = footprint.id;
    task.pid = footprint.pid;
    task.uid = footprint.uid;
    task.unit = footprint.unit;
    detail::set_text(task.name, detail::text(footprint.name));
    task.memory = footprint.bytes;
    task.state_ns = footprint.idle_ns;
    return task;
}

void MemoryTotal::add(const hetsched_footprint &holder) {
    bytes += holder.bytes;
    parked += is_parked(holder) ? holder.bytes : 0;
    wanted += waits_for_memory(holder) ? holder.want : 0;
}

UnitMemory::UnitMemory(std::uint32_t unit, const Footprints &all,
                       std::vector<hetsched_task> &tasks) {
    for (const hetsched_footprint &footprint : all) {
        if (footprint.unit != unit) {
            continue;
        }
        if (MemoryHolder *same = holder_with_pid(holders, footprint.pid)) {
            combine(*same, footprint);
        } else {
            holders.push_back({footprint});
        }
    }
    add_declared(unit, tasks);
    for (MemoryHolder &holder : holders) {
        if (holder.counted && !may_be_listed(holder, tasks)) {
            attach(holder, tasks);
        }
    }
    std::erase_if(holders, [](const MemoryHolder &holder) {
        return holder.bytes == 0 && !waits_for_memory(holder);
    });
    std::ranges::sort(holders, {}, [](const MemoryHolder &holder) {
        return std::tuple(!waits_for_memory(holder), ~holder.bytes, holder.id);
    });
}

void UnitMemory::add_declared(std::uint32_t unit, const std::vector<hetsched_task> &tasks) {
    for (const hetsched_task &task : tasks) {
        if (task.unit != unit || !takes_memory(task)) {
            continue;
        }
        MemoryHolder state{{}, false};
        state.id = task.id;
        state.pid = task.pid;
        state.uid = task.uid;
        state.unit = unit;
        detail::set_text(state.name, detail::text(task.name));
        state.bytes = task.memory;
        state.limit = HETSCHED_UNLIMITED;
        state.idle_ns = task.state == HETSCHED_STATE_IDLE ? task.state_ns : 0;
        if (MemoryHolder *same = holder_with_pid(holders, task.pid); same == nullptr) {
            holders.push_back(state);
        } else if (!same->counted) {
            combine(*same, state);
        }
    }
}

void UnitMemory::attach(MemoryHolder &holder, std::vector<hetsched_task> &tasks) {
    hetsched_task *task = nullptr;
    std::uint64_t declared = 0;
    for (hetsched_task &own : tasks) {
        if (own.pid == holder.pid && own.pid != 0 && own.unit == holder.unit) {
            declared += takes_memory(own) ? own.memory : 0;
            if (own.state != HETSCHED_STATE_REVOKED &&
                (task == nullptr || suitability(own) > suitability(*task))) {
                task = &own;
            }
        }
    }
    // When `run` starts a program that uses the library, its declared state is counted too.
    const std::uint64_t beyond = holder.bytes - std::min<std::uint64_t>(declared, holder.bytes);
    holder.bytes = declared + beyond;
    if (task == nullptr) {
        task = &tasks.emplace_back(as_task(holder));
        task->memory = 0;
    }
    if (takes_memory(*task) || beyond != 0) {
        task->memory = (takes_memory(*task) ? task->memory : 0) + beyond;
        task->flags |= HETSCHED_TASK_RESIDENT;
    }
    if (is_parked(holder)) {
        task->flags &= ~HETSCHED_TASK_RESIDENT;
    }
    if ((holder.flags & HETSCHED_FOOTPRINT_STOPPED) != 0) {
        task->flags |= HETSCHED_TASK_STOPPED;
    }
    if (waits_for_memory(holder) && task->state == HETSCHED_STATE_IDLE) {
        task->state = HETSCHED_STATE_WAITING;
        task->state_ns = holder.state_ns;
        task->flags |= HETSCHED_TASK_NO_ROOM;
    }
    footprints[task->id] = holder;
}

const hetsched_footprint *UnitMemory::footprint_of(const hetsched_task &task) const {
    const auto found = footprints.find(task.id);
    return found != footprints.end() ? &found->second : nullptr;
}

bool UnitMemory::any_counted() const {
    return std::ranges::any_of(holders, &MemoryHolder::counted);
}

MemoryTotal UnitMemory::total() const {
    MemoryTotal sum;
    for (const MemoryHolder &holder : holders) {
        sum.add(holder);
    }
    return sum;
}

std::map<std::uint32_t, MemoryTotal> UnitMemory::by_user() const {
    std::map<std::uint32_t, MemoryTotal> users;
    for (const MemoryHolder &holder : holders) {
        users[holder.uid].add(holder);
    }
    return users;
}

} // namespace hetsched::ctl
