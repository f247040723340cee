// SPDX-License-Identifier: MIT
#include "support/simulated_host.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace hetsched::sim {
namespace {

using detail::set_text;
using detail::sized;

Task &of(hs_task *task) {
    return *static_cast<Task *>(task);
}

void must(int error) {
    if (error != 0) {
        throw std::runtime_error(std::strerror(-error));
    }
}

} // namespace

const hs_ops Sim::host_ops{
    .alloc = [](hs_sched *hs, std::size_t size) -> void * {
        Sim &sim = *static_cast<Sim *>(hs);
        if (sim.fail_in != 0 && --sim.fail_in == 0) {
            return nullptr;
        }
        ++sim.objects;
        return std::calloc(1, size);
    },
    .free =
        [](hs_sched *hs, void *object) {
            Sim &sim = *static_cast<Sim *>(hs);
            --sim.objects;
            // glibc puts off merging what is freed, and then spends milliseconds in one call.
            // The kernel's allocator does not, so that is kept out of what is measured.
            if (sim.meter != nullptr) {
                sim.freed_ = new (object) void *(sim.freed_);
            } else {
                std::free(object);
            }
        },
    .identify =
        [](hs_task *task, hs_identity *who) {
            const Identity &known = of(task).identity;
            who->uid = known.uid;
            who->nice = known.nice;
            who->cgroup = std::hash<std::string>{}(known.cgroup);
            who->depth = known.levels.size();
            std::copy_n(known.levels.begin(), std::min<u32>(who->depth, HS_MAX_DEPTH), who->level);
            if (hs_has_named_cgroups(task->hs)) {
                hs_add_named_cgroups(task->hs, who, known.cgroup.c_str(), who->depth);
            }
        },
    .cgroup_path =
        [](hs_task *task) {
            ++static_cast<Sim *>(task->hs)->path_reads;
            return of(task).identity.cgroup.c_str();
        },
    .stopped =
        [](hs_task *task) {
            ++of(task).sim->stop_checks;
            return of(task).paused;
        },
    .orphaned = nullptr,
    .in_group =
        [](hs_task *task, u32 gid) {
            const Identity &known = of(task).identity;
            return known.uid == gid || std::ranges::count(known.gids, gid) != 0;
        },
    .mark = [](hs_task *task, bool marked) { of(task).favoured = marked; },
    .wake = [](hs_task *task) { of(task).sim->woken_.push_back(&of(task)); },
    .wake_early = [](hs_task *task) { of(task).early_wakes += of(task).favoured; },
    .attention = [](hs_task *task, bool raised) { of(task).attention = raised; },
    .sharing = [](hs_task *task, u32 flags) { of(task).page_sharing = flags; },
    .account = [](hs_task *task, u64 delta) { of(task).accounted += Time(delta); },
    .kill = [](hs_task *task) { of(task).was_killed = true; },
    .fault = [](hs_sched *hs) { ++static_cast<Sim *>(hs)->warnings; },
    .trace = nullptr,
    .view_pid = [](hs_task *, hs_task *) { return 1; },
    .view_uid = [](hs_task *, u32 uid) { return uid; },
    .view_gid = [](hs_task *, u32 gid) { return gid; },
};

Sim::Sim() : hs_sched{}, admin_{} {
    hs_init(this, &host_ops, 0);
    hs_task_open(this, &admin_);
    admin_.admin = true;
}

Sim::~Sim() {
    for (const auto &task : tasks_) {
        hs_task_close(task.get(), time_.count());
    }
    hs_destroy(this);
    while (freed_ != nullptr) {
        std::free(std::exchange(freed_, *static_cast<void **>(freed_)));
    }
    if (objects != 0) {
        std::fprintf(stderr, "the policy has leaked %ld objects\n", objects);
        std::abort();
    }
}

void Sim::deliver_wakeups() {
    for (Task *task : std::exchange(woken_, {})) {
        if (task->on_attention) {
            after({}, task->on_attention);
        }
        if (task->blocked && (task->result = hs_wait_check(task, &task->call)) != HS_BLOCKED) {
            task->blocked = false;
            if (task->on_return) {
                after({}, task->on_return);
            }
        }
    }
    if (warnings != 0 && !expects_fault) {
        throw std::logic_error(std::string("a check has failed: ") + fault);
    }
    if (after_call) {
        after_call();
    }
}

int Sim::request(unsigned command, void *arg, std::size_t size, Task &task, void *records) {
    hs_request call{};
    call.command = command;
    call.records = records;
    call.admin = task.admin;
    call.found = true;
    call.thread = task.id.key + 1;
    std::memcpy(&call.arg, arg, size);
    call.arg.header.size = size;
    int result = 0;
    metered(command, [&] { result = hs_handle(&task, &call, time_.count()); });
    std::memcpy(arg, &call.arg, size);
    while (finishes_commands && hs_has_backlog(this)) {
        metered(Meter::tick, [&] { hs_tick(this, time_.count()); });
    }
    deliver_wakeups();
    return result;
}

u32 Sim::add_unit(const Unit &unit) {
    hetsched_unit config{};
    set_text(config.name, "unit" + std::to_string(++names_));
    config.kinds = 1U << unit.kind;
    config.slots = unit.slots;
    config.slice_ns = unit.slice.count();
    config.max_slice_ns = unit.max_slice.count();
    config.hold_limit_ns = unit.hold_limit.count();
    config.overrun = unit.overrun;
    config.memory = unit.memory;
    config.flags = unit.flags;
    config.park_after_ns = unit.park_after.count();
    config.memory_wait_ns = unit.memory_wait.count();
    must(request(HETSCHED_UNIT_ADD, config));
    return config.id;
}

hs_unit *Sim::unit(u32 id) {
    return hs_unit_find(this, id);
}

void Sim::set_weight(u32 uid, u32 weight) {
    hetsched_weight arg{};
    arg.uid = uid;
    arg.weight = weight;
    must(request(HETSCHED_WEIGHT_SET, arg));
}

void Sim::set_weight(const std::string &cgroup, u32 weight) {
    hetsched_weight arg{};
    arg.type = HETSCHED_GROUP_CGROUP;
    arg.weight = weight;
    set_text(arg.path, cgroup);
    must(request(HETSCHED_WEIGHT_SET, arg));
}

void Sim::set_rule(const Party &party, u32 setting, u64 value) {
    hetsched_rule arg{};
    arg.type = party.type;
    arg.id = party.id;
    arg.setting = setting;
    arg.value = value;
    set_text(arg.path, party.path);
    set_text(arg.unit, party.unit);
    must(request(HETSCHED_RULE_SET, arg));
}

Task &Sim::open_file(const Identity &identity) {
    Task &task = *tasks_.emplace_back(std::make_unique<Task>());
    hs_task_open(this, &task);
    hs_task_set_process(&task, identity.process);
    task.sim = this;
    task.identity = identity;
    return task;
}

Task &Sim::open(const Identity &identity, const Requirements &requirements) {
    Task &task = open_file(identity);
    must(set_up(task, requirements));
    return task;
}

Task &Sim::open_outsider(const Identity &identity, u32 unit) {
    Task &task = open_file(identity);
    task.admin = true;
    hetsched_process process{};
    process.pid = 1;
    process.unit = unit;
    must(request(HETSCHED_OUTSIDER_ADD, process, &task));
    return task;
}

int Sim::set_up(Task &task, const Requirements &requirements) {
    hetsched_setup setup{};
    setup.units[0] = requirements.unit;
    setup.job = requirements.job;
    setup.flags = requirements.flags;
    setup.memory = requirements.memory;
    for (const auto &[kind, affinity] : requirements.affinity) {
        setup.affinity[kind] = affinity;
    }
    return request(HETSCHED_SETUP, setup, &task);
}

void Sim::close(Task &task) {
    metered(Meter::close, [&] { hs_task_close(&task, time_.count()); });
    std::erase(woken_, &task);
    std::erase_if(tasks_, [&](const auto &owned) { return owned.get() == &task; });
    deliver_wakeups();
}

int Sim::wait(Task &task, unsigned command, u32 flags) {
    const u64 seq = command == HETSCHED_ACQUIRE ? 0 : task.grant().seq;
    const hetsched_wait before = task.grant();
    task.call.command = command;
    task.call.thread = task.id.key + 1;
    task.call.arg.wait = sized<hetsched_wait>();
    task.call.arg.wait.flags = flags;
    task.call.arg.wait.seq = seq;
    metered(command, [&] { task.result = hs_handle(&task, &task.call, time_.count()); });
    const int result = task.result;
    task.blocked = result == HS_BLOCKED;
    if (result < 0) {
        task.call.arg.wait = before;
    }
    deliver_wakeups();
    return result;
}

int Sim::interrupt(Task &task) {
    task.blocked = false;
    metered(Meter::abort,
            [&] { task.result = hs_wait_abort(&task, &task.call, -EINTR, time_.count()); });
    deliver_wakeups();
    return task.result;
}

void Sim::release(Task &task) {
    hetsched_leave arg{};
    must(request(HETSCHED_RELEASE, arg, &task));
}

void Sim::hint(Task &task, hetsched_hint hint) {
    must(request(HETSCHED_HINT, hint, &task));
}

u32 Sim::report(Task &task, hetsched_report report) {
    must(request(HETSCHED_REPORT, report, &task));
    return report.others;
}

Time Sim::charge(Task &task, hetsched_charge charge) {
    must(request(HETSCHED_CHARGE, charge, &task));
    return Time(charge.excess_ns);
}

void Sim::after(Time delay, std::function<void()> event) {
    events_.emplace(time_ + delay, std::move(event));
}

void Sim::stall(Time duration) {
    time_ += duration;
    hs_resume(this, time_.count(), duration.count());
}

void Sim::run(Time duration) {
    const Time end = time_ + duration;
    for (;;) {
        const Time event = events_.empty() ? Time::max() : events_.begin()->first;
        if (next_tick <= static_cast<u64>(std::min(event, end).count())) {
            time_ = std::max(time_, Time(next_tick));
            metered(Meter::tick, [&] { hs_tick(this, time_.count()); });
            if (next_tick <= static_cast<u64>(time_.count())) {
                throw std::logic_error("the next tick is due already, so a host would spin");
            }
            deliver_wakeups();
        } else if (event <= end) {
            time_ = event;
            events_.extract(events_.begin()).mapped()();
        } else {
            break;
        }
    }
    time_ = end;
}

} // namespace hetsched::sim
