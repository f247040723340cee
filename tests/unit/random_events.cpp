// SPDX-License-Identifier: MIT
#include "unit/random_events.hpp"

#include <algorithm>
#include <array>

namespace hetsched::sim {
namespace {

constexpr unsigned kinds = 3;
constexpr std::array cgroups{"/a", "/a/b", "/a/b/c", "/d"};
constexpr std::array patterns{"/*", "/?", "/a/*", "/*/b/c*"};

} // namespace

RandomEvents::RandomEvents(u64 seed, const Scale &scale) : scale_(scale), random_(seed) {
    // Every invariant holds after each event only if the event is never cut short.
    sim_.sched().max_work = std::numeric_limits<s32>::max();
    sim_.after_call = [this] {
        checker_.check(units_);
        for (const auto &task : sim_.all()) {
            trace_ = trace_ * 1000003 + (task->holds() ? task->unit->config.id : 0);
        }
    };
    for (u64 count = 1 + below(4); count > 0; --count) {
        add_unit();
    }
    // Some seeds start with no rule, and some with many.
    for (u64 count = below(3) * below(8); count > 0; --count) {
        change_rule();
    }
    open_task();
}

void RandomEvents::hurry(u32 max_work) {
    sim_.sched().max_work = max_work;
    sim_.finishes_commands = false;
    sim_.after_call = [this] { checker_.check_unhurried(units_); };
}

u32 RandomEvents::random_overrun() {
    return below(4) < overlapping_ ? u64{HETSCHED_OVERRUN_SHARE} : 1 + below(3);
}

void RandomEvents::add_unit() {
    units_.push_back(
        sim_.add_unit({.kind = static_cast<unsigned>(below(kinds)),
                       .slots = static_cast<u32>(one_in(2) ? 1 : 1 + below(scale_.slots)),
                       .slice = 100us + up_to(27),
                       .hold_limit = 1ms + up_to(scale_.time_bits),
                       .overrun = random_overrun(),
                       .memory = one_in(2) ? 0 : scale_.memory,
                       .park_after = 1ms + up_to(31),
                       .memory_wait = 1ms + up_to(33)}));
}

void RandomEvents::set_slots(u32 unit, u32 slots) {
    hetsched_unit config = sim_.unit(unit)->config;
    config.slots = slots;
    require(sim_.request(HETSCHED_UNIT_SET, config) == 0, "a busy unit can be changed");
}

void RandomEvents::crowd() {
    // Random events may have removed or changed the last one.
    if (sim_.unit(wide_) == nullptr) {
        wide_ = units_.emplace_back(sim_.add_unit({.kind = 0, .hold_limit = 20ms}));
    }
    set_slots(wide_, scale_.slots);
    while (sim_.all().size() < scale_.tasks) {
        open_task();
    }
    for (const auto &task : sim_.all()) {
        if (task->state == HS_IDLE && task->footprint == nullptr && task->outsider == nullptr) {
            sim_.wait(*task, HETSCHED_ACQUIRE);
        }
    }
}

Identity RandomEvents::random_identity() {
    Identity identity{.uid = static_cast<u32>(below(scale_.users)),
                      .nice = static_cast<s32>(below(40)) - 20};
    for (u64 depth = below(4); depth > 0; --depth) {
        identity.levels.push_back({below(2), static_cast<u32>(one_in(4) ? 1 + below(10000) : 100)});
    }
    identity.cgroup = cgroups[below(cgroups.size())];
    identity.gids = {static_cast<u32>(below(8))};
    identity.process = one_in(2) ? 0 : 1 + identity.uid;
    return identity;
}

Requirements RandomEvents::random_requirements() {
    if (below(3) < overlapping_) {
        const hetsched_unit &unit = sim_.unit(units_[below(units_.size())])->config;
        return overlapping(unit.id, one_in(4) ? 1 + below(4) : 1, __builtin_ctz(unit.kinds));
    }
    Requirements requirements{{}, static_cast<u32>(below(4)), one_in(2) ? 0 : below(101)};
    for (u64 count = 1 + below(kinds); count > 0; --count) {
        const unsigned kind = below(kinds);
        requirements.affinity[kind] = one_in(2) ? 10 : 1 + below(100);
    }
    return requirements;
}

void RandomEvents::open_task() {
    // Most of a large crowd are tasks, as a unit has room for only 512 of the other kinds.
    const bool has_room = sim_.all().size() < 256;
    if (below(8) < outsiders_ && has_room) {
        const u32 unit = units_[below(units_.size())];
        sim_.open_outsider(random_identity(), unit);
        return;
    }
    Requirements requirements = random_requirements();
    if (below(8) < footprints_ && has_room) {
        const u32 unit = units_[below(units_.size())];
        const u64 limit = one_in(3) ? 20 + below(100) : 0;
        requirements = footprint(unit, limit, 1 + below(2));
    }
    sim_.open(random_identity(), requirements);
}

/// Mostly what a process might say next, and now and then anything at all.
void RandomEvents::exchange(Task &task) {
    const hs_footprint &fp = *task.footprint;
    if (task.unit == nullptr) {
        task.result = sim_.set_up(task, footprint(units_[below(units_.size())]));
        require(task.result == 0 || task.result == -ENOMEM || task.result == -EDQUOT ||
                    task.result == -ENOSPC,
                "a footprint can get a new unit");
        return;
    }
    const auto amount = [&](u64 usual) { return one_in(50) ? random_() >> below(64) : usual; };
    hetsched_memory state{};
    state.flags = one_in(10) ? below(32) : fp.flags & ~HETSCHED_MEMORY_TAKING;
    if (fp.order != 0 && one_in(2)) {
        state.flags = fp.order == HETSCHED_ORDER_UNPARK ? 0 : HETSCHED_MEMORY_PARKING;
    } else if (hs_is_parking(&fp) && one_in(2)) {
        state.flags = HETSCHED_MEMORY_PARKED | HETSCHED_MEMORY_PATIENT;
    } else if (fp.stage == HS_PROMISED) {
        state.flags = one_in(2) ? fp.flags | HETSCHED_MEMORY_TAKING : 0;
    }
    state.bytes = amount(one_in(4) ? below(60) : fp.bytes % 100);
    state.want = amount(fp.stage != HS_NO_REQUEST && !one_in(10) ? fp.want : below(2) * below(70));
    state.free = one_in(8) ? HETSCHED_UNLIMITED : amount(below(80));
    state.idle_ns = amount(up_to(34).count());
    state.swap_ns = amount(0);
    state.obstacle = one_in(8) ? below(14) : 0;
    state.failure = one_in(30) ? below(14) : 0;

    const u64 freed = task.unit->memory.freed;
    require(sim_.request(HETSCHED_MEMORY, state, &task) == 0, "any state is accepted");
    const bool granted = state.room == HETSCHED_ROOM_GRANTED && state.want != 0 &&
                         (state.flags & HETSCHED_MEMORY_TAKING) == 0;
    require(task.unit->memory.freed - freed <= HS_MAX_MEMORY, "amounts are clamped");
    require(!granted || hs_holds_back(task.unit) || state.allowance >= fp.bytes + fp.want,
            "a grant is within the allowance, unless room is being kept");
    require(!granted || hs_is_parked(&fp) || state.limit == HETSCHED_UNLIMITED ||
                state.want <= state.headroom,
            "nothing is granted beyond a limit");
    require(state.room != HETSCHED_ROOM_WAIT || hs_is_patient(&fp), "only the patient wait");
    require(!hs_is_parked(&fp) || state.room <= HETSCHED_ROOM_WAIT ||
                (!hs_is_patient(&fp) && state.room == HETSCHED_ROOM_BUSY),
            "a parked process that needs to come back is not refused");
}

/// A task mostly stays of one sort, as the policy acts on what it was last told.
void RandomEvents::report(Task &task) {
    constexpr u32 sorts = HETSCHED_REPORT_SATURATING | HETSCHED_REPORT_BURSTY;
    hetsched_report report{};
    report.flags = (one_in(6) ? below(16) : task.report.flags) & sorts;
    report.flags |= one_in(4) ? HETSCHED_REPORT_IN_FLIGHT : 0;
    report.flags |= one_in(10) ? HETSCHED_REPORT_STALLED : 0;
    const Time claimed = up_to(one_in(8) ? 62 : 26);
    report.device_ns = claimed.count();
    report.busy = below(HETSCHED_LOAD_SCALE * 3 / 2);
    report.demand = below(HETSCHED_LOAD_SCALE * 3 / 2);
    checker_.expect_report(task, claimed);
    require(sim_.report(task, report) < scale_.tasks * HETSCHED_LOAD_SCALE, "parts are clamped");
}

void RandomEvents::charge(Task &task) {
    hetsched_charge figures{};
    if (task.unit == nullptr) {
        require(sim_.request(HETSCHED_CHARGE, figures, &task) == -EIDRM, "the unit has gone");
        sim_.close(task);
        return;
    }
    const Time used = up_to(one_in(20) ? 62 : 30);
    figures.flags = one_in(4) ? below(8) : 0;
    figures.device_ns = used.count();
    figures.bytes = up_to(62).count();
    figures.busy = below(one_in(4) ? HETSCHED_LOAD_SCALE * 3 / 2 : HETSCHED_LOAD_SCALE / 2);
    checker_.expect_charge(task, used);
    const Time excess = sim_.charge(task, figures);
    trace_ = trace_ * 1000003 + excess.count();

    require(excess == 0s || hs_has_limit(&task) || task.unit->outside.nr_contenders > 1 ||
                (task.unit->outside.nr_contenders == 1 &&
                 task.unit->outside.contenders.next != &task.se.parent->contention.node),
            "only a limit or another contender causes an excess");
}

/// Makes a call that the program might make next.
void RandomEvents::act(Task &task) {
    const u32 nonblock = one_in(8) ? HETSCHED_WAIT_NONBLOCK : 0;
    if (task.was_killed) {
        sim_.close(task);
    } else if (task.unit != nullptr && task.unit->removed) {
        hetsched_info info{};
        sim_.request(HETSCHED_INFO, info, &task);
        require(task.unit == nullptr || !task.unit->removed, "a caller leaves a removed unit");
    } else if (task.outsider != nullptr) {
        charge(task);
    } else if (task.footprint != nullptr && !task.paused) {
        exchange(task);
    } else if (task.job != nullptr && !task.paused && one_in(2)) {
        report(task);
    } else if (task.blocked || task.paused) {
        task.paused = task.paused && !one_in(4);
    } else if (task.result == -ENODEV || one_in(50)) {
        const bool idle = task.state == HS_IDLE;
        task.result = sim_.set_up(task, random_requirements());
        require(task.result == 0 ? idle : task.result == (idle ? -ENOMEM : -EBUSY),
                "exactly an idle task can be set up again");
    } else if (one_in(6)) {
        sim_.release(task);
    } else if (!task.holds() && !task.revoked && !one_in(4)) {
        sim_.wait(task, HETSCHED_ACQUIRE, nonblock);
    } else if (task.grant().answer == HETSCHED_ANSWER_OFFER) {
        sim_.wait(task, HETSCHED_MOVE, nonblock | (one_in(4) ? HETSCHED_WAIT_REFUSE : 0));
    } else {
        const bool saves = task.grant().answer == HETSCHED_ANSWER_EVICT ? !one_in(8) : one_in(4);
        sim_.wait(task, HETSCHED_CHECKPOINT, nonblock | (saves ? HETSCHED_WAIT_SAVED : 0));
    }
}

/// Stops, reassigns, interrupts or closes the task, or sends a random hint.
void RandomEvents::disturb(Task &task) {
    switch (below(6)) {
    case 0:
        task.paused = true;
        break;
    case 1:
        task.identity = random_identity();
        break;
    case 2:
        if (task.blocked) {
            sim_.interrupt(task);
        }
        break;
    case 3: {
        hetsched_hint hint{};
        if (task.outsider != nullptr) {
            require(sim_.request(HETSCHED_HINT, hint, &task) == -ENXIO, "an outsider is no task");
            break;
        }
        hint.unit = task.holds() && one_in(2) && !task.unit->removed ? task.unit->config.id : 0;
        hint.rate = up_to(62).count();
        hint.left_ns = up_to(62).count();
        hint.switch_ns = up_to(34).count();
        hint.move_ns = one_in(2) ? up_to(34).count() : 0;
        if (one_in(4)) {
            hint.flags = HETSCHED_HINT_TRY;
            hint.unit = units_[below(units_.size())];
        }
        sim_.hint(task, hint);
        break;
    }
    default:
        sim_.close(task);
    }
}

void RandomEvents::change_rule() {
    Party party{.type = static_cast<u32>(below(HS_GROUP_TYPES))};
    if (party.type == HETSCHED_GROUP_CGROUP) {
        party.path = (one_in(2) ? cgroups : patterns)[below(cgroups.size())];
    } else {
        party.id = below(4);
    }
    if (one_in(3)) {
        party.unit = sim_.unit(units_[below(units_.size())])->config.name;
    }
    const u32 setting = below(footprints_ != 0 ? 5 : 3);
    if (setting >= HETSCHED_SETTING_MEMORY_LIMIT) {
        sim_.set_rule(party, HETSCHED_SETTING_MEMORY_LIMIT, one_in(3) ? 0 : 1 + below(200));
        return;
    }
    const u64 most = setting == HETSCHED_SETTING_WEIGHT ? HETSCHED_MAX_WEIGHT : HETSCHED_WHOLE_UNIT;
    sim_.set_rule(party, setting, one_in(3) ? 0 : 1 + below(one_in(8) ? 10 : most));
}

void RandomEvents::forget_rules() {
    while (hs_index *index = hs_index_from(&sim_.sched().rules, 0)) {
        const hs_rule &rule = *container_of(index, hs_rule, id);
        const hs_party &party = *rule.party;
        const u32 id = party.type == HETSCHED_GROUP_CGROUP ? 0 : party.name.key;
        sim_.set_rule({party.type, id, party.path, rule.unit}, rule.setting, 0);
    }
}

void RandomEvents::administer(Task &task) {
    const std::size_t which = below(units_.size());
    hetsched_target target{};
    switch (below(11)) {
    case 0:
        target.task = task.id.key;
        sim_.request(HETSCHED_REVOKE, target);
        break;
    case 1:
        target.task = task.id.key;
        target.unit = units_[which];
        if (task.footprint != nullptr) {
            target.unit = 0;
            target.flags = one_in(3) ? HETSCHED_PARK_UNDO : 0;
            sim_.request(HETSCHED_PARK, target);
        } else if (task.outsider != nullptr) {
            require(sim_.request(HETSCHED_MIGRATE, target) == -ESRCH, "an outsider is no task");
        } else if (one_in(2)) {
            sim_.request(HETSCHED_MIGRATE, target);
        } else {
            Task &caller = *sim_.all()[below(sim_.all().size())];
            const bool own = caller.admin || caller.identity.uid == task.user->uid.key;
            require(own == (sim_.request(HETSCHED_MIGRATE, target, &caller) != -EPERM),
                    "users may migrate exactly their own tasks");
        }
        break;
    case 2:
        target.unit = units_[which];
        require(sim_.request(HETSCHED_UNIT_REMOVE, target) == 0, "a busy unit can be removed");
        std::erase(units_, target.unit);
        add_unit();
        break;
    case 3:
        for (const u32 flags : {HETSCHED_SWITCH_OFF, 0}) {
            hetsched_switch power{0, flags};
            require(sim_.request(HETSCHED_SWITCH, power) == 0, "the switch works");
        }
        break;
    case 4:
        sim_.set_weight(below(4), below(10001));
        break;
    case 5:
    case 6:
    case 7:
        change_rule();
        break;
    default: {
        hetsched_unit config = sim_.unit(units_[which])->config;
        config.slots = one_in(2) ? 1 : 1 + below(scale_.slots);
        config.overrun = random_overrun();
        config.flags = one_in(8) ? HETSCHED_UNIT_DRAINING : 0;
        config.flags |= footprints_ != 0 && one_in(8) ? HETSCHED_UNIT_NO_PARKING : 0;
        require(sim_.request(HETSCHED_UNIT_SET, config) == 0, "a busy unit can be changed");
    }
    }
}

void RandomEvents::run(unsigned events) {
    for (; events > 0; --events) {
        const u64 roll = below(1000);
        if (sim_.all().empty() || (roll < 60 && sim_.all().size() < scale_.tasks)) {
            open_task();
            continue;
        }
        Task &task = *sim_.all()[below(sim_.all().size())];
        if (roll < 300) {
            sim_.run(up_to(one_in(200) ? scale_.time_bits + 1 : scale_.time_bits - 6));
        } else if (roll < 360) {
            disturb(task);
        } else if (roll < 368) {
            administer(task);
        } else {
            sim_.fail_in = one_in(200) ? 1 + below(3) : 0;
            act(task);
            sim_.fail_in = 0;
        }
    }
}

void RandomEvents::shift(u64 offset) {
    const auto shift_group = [&](hs_group &group) {
        group.se.vruntime += offset;
        group.min_vruntime += offset;
        group.last.vruntime += offset;
        for (u64 *vtime :
             {&group.se.residence.vtime, &group.turns.first, &group.turns.last, &group.turns.floor,
              &group.turns.next_floor, &group.contention.vtime, &group.contention.floor}) {
            *vtime += offset;
        }
    };
    for (hs_index *index = hs_index_from(&sim_.sched().groups, 0); index != nullptr;
         index = hs_index_from(&sim_.sched().groups, index->key + 1)) {
        shift_group(*container_of(index, hs_group, id));
    }
    for (const u32 id : units_) {
        shift_group(sim_.unit(id)->root);
    }
    for (const auto &task : sim_.all()) {
        task->se.vruntime += offset;
        task->se.residence.vtime += offset;
    }
}

/// Stops the tasks of one user. Nobody else may be left waiting for their memory.
void RandomEvents::outwait_stopped_user() {
    for (const auto &task : sim_.all()) {
        task->paused = task->user->uid.key == 1;
    }
    const auto waits_for_memory = [](const auto &task) {
        return !task->paused && task->state == HS_INELIGIBLE && task->job == nullptr;
    };
    for (int round = 0; std::ranges::any_of(sim_.all(), waits_for_memory); ++round) {
        require(round < 100, "a stopped task keeps no memory from others");
        for (const auto &task : sim_.all()) {
            if (!task->paused && !hs_task_waits(task.get())) {
                sim_.release(*task);
            }
        }
        sim_.run(100ms);
    }
}

void RandomEvents::drain() {
    // A time limit may rightly keep a task waiting for hours.
    forget_rules();
    for (std::size_t i = sim_.all().size(); i-- > 0;) {
        if (sim_.all()[i]->outsider != nullptr) {
            sim_.close(*sim_.all()[i]);
        }
    }
    // So may a park that never ends, for a minute. Footprints that merely exist may not.
    for (const auto &task : sim_.all()) {
        if (task->footprint != nullptr && task->unit != nullptr) {
            hetsched_memory state{};
            state.bytes = task->footprint->bytes;
            state.obstacle = HETSCHED_OBSTACLE_DRIVER;
            state.failure = HETSCHED_OBSTACLE_DRIVER;
            for (int repeat = 0; repeat < 2; ++repeat) {
                sim_.request(HETSCHED_MEMORY, state, task.get());
            }
        }
    }
    outwait_stopped_user();
    // Each task ends as soon as it has had a turn, or is not waiting for one.
    for (int round = 0; sim_.sched().nr_active != 0; ++round) {
        require(round < 200, "nobody starves");
        for (std::size_t i = sim_.all().size(); i-- > 0;) {
            Task &task = *sim_.all()[i];
            task.paused = false;
            if (!hs_task_waits(&task)) {
                sim_.release(task);
            }
        }
        sim_.run(20ms);
    }
    sim_.run(10s);
    require(sim_.sched().next_tick == HS_NEVER, "idle tasks cause no ticks");
    while (!sim_.all().empty()) {
        sim_.close(*sim_.all().back());
    }
    sim_.run(10s);
    std::set<u32> users;
    const auto totals = sim_.list<hetsched_total>(HETSCHED_LIST_TOTALS);
    for (const hetsched_total &total : totals) {
        require(total.flags == HETSCHED_TOTAL_IDLE, "totals become idle");
        users.insert(total.uid);
    }
    require(sim_.objects == static_cast<long>(units_.size() + sim_.sched().nr_accounts +
                                              totals.size() + users.size()),
            "only the units, their accounts and the users' totals are left");
    require(sim_.sched().next_tick == HS_NEVER, "an idle host does not tick");
}

} // namespace hetsched::sim
