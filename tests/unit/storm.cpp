// SPDX-License-Identifier: MIT
#include "unit/storm.hpp"

namespace hetsched::sim {
namespace {

constexpr unsigned events_between_surges = 500;

Scale storm_scale(u64 seed, std::size_t tasks) {
    return {.tasks = tasks,
            .users = static_cast<u32>(seed % 2 != 0 ? 4 + tasks / 3000 : tasks / 4),
            .slots = HS_MAX_SLOTS,
            .memory = u64{20} * HS_MAX_SLOTS,
            .time_bits = 26};
}

} // namespace

Storm::Storm(u64 seed, std::size_t tasks) : RandomEvents(seed, storm_scale(seed, tasks)) {
    sim_.sched().max_work = HS_EVENT_WORK;
    sim_.after_call = nullptr;
    // With more, hardly any task could use the wide unit.
    overlapping_ = seed / 2 % 3;
}

/// With those that open_task() adds, about as many as a unit takes, if the seed has any.
void Storm::add_footprints_and_outsiders() {
    wide_ = units_.emplace_back(sim_.add_unit({.kind = 0, .hold_limit = 20ms}));
    while (sim_.all().size() < 256) {
        open_task();
    }
    for (u32 i = 0; i < 320; ++i) {
        Identity identity = random_identity();
        identity.uid = scale_.users + i;
        if (footprints_ != 0) {
            act(sim_.open(identity, footprint(wide_)));
        }
        if (outsiders_ != 0) {
            act(sim_.open_outsider(identity, wide_));
        }
    }
}

void Storm::pause_if(const std::function<bool(const Task &)> &stops) {
    for (const auto &task : sim_.all()) {
        task->paused = stops(*task);
    }
}

/// Every task's cgroup is below one that the pattern matches. Waiters learn of it as they call.
void Storm::set_for_all(u32 setting, u64 value) {
    sim_.set_rule({.type = HETSCHED_GROUP_CGROUP, .path = "/*"}, setting, value);
    for (const auto &task : sim_.all()) {
        if (hs_task_waits(task.get()) && !task->paused) {
            sim_.wait(*task, HETSCHED_ACQUIRE);
        }
    }
}

void Storm::list_all() {
    // The smallest records, so that a call returns as many as it can.
    for (u32 what = 0; what <= HETSCHED_LIST_TOTALS; ++what) {
        sim_.list<u64>(what, nullptr, HETSCHED_MAX_LIST / sizeof(u64));
    }
}

void Storm::surge(const char *name, const std::function<void()> &action) {
    phase_ = name;
    crowd();
    action();
    sim_.run(120ms);
    phase_ = "random events";
    run(events_between_surges);
    checker_.check_counts(units_);
}

void Storm::blow() {
    add_footprints_and_outsiders();
    crowd();
    surge("every holder yields", [&] {
        sim_.run(10ms);
        for (const auto &task : sim_.all()) {
            if (task->holds() && !task->paused) {
                sim_.wait(*task, HETSCHED_CHECKPOINT);
            }
        }
    });
    surge("every holder stops", [&] { pause_if([](const Task &task) { return task.holds(); }); });
    surge("every task stops", [&] { pause_if([](const Task &) { return true; }); });
    surge("every task continues", [&] { pause_if([](const Task &) { return false; }); });
    surge("the slots go and return", [&] {
        set_slots(wide_, 1);
        sim_.run(50ms);
        set_slots(wide_, HS_MAX_SLOTS);
    });
    surge("every waiter gets priority",
          [&] { set_for_all(HETSCHED_SETTING_PRIORITY, HETSCHED_WHOLE_UNIT / 2); });
    surge("every waiter is limited", [&] { set_for_all(HETSCHED_SETTING_TIME_LIMIT, 1); });
    surge("every rule is forgotten", [&] { forget_rules(); });
    surge("everything is listed", [&] { list_all(); });
    surge("scheduling is switched off and on", [&] {
        for (const u32 flags : {HETSCHED_SWITCH_OFF, 0}) {
            hetsched_switch power{0, flags};
            require(sim_.request(HETSCHED_SWITCH, power) == 0, "the switch works");
        }
    });
    surge("the unit is removed", [&] {
        hetsched_target target{};
        target.unit = wide_;
        require(sim_.request(HETSCHED_UNIT_REMOVE, target) == 0, "a busy unit can be removed");
        std::erase(units_, wide_);
    });
}

} // namespace hetsched::sim
