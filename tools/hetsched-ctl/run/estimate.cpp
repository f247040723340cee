// SPDX-License-Identifier: MIT
// The host divides a unit along a tree of groups, in which a program has no place until it
// launches. So the estimate flattens the tree: each user's weight is scaled by those above it.
#include "hetsched-ctl/run/estimate.hpp"

#include "base/abi.hpp"
#include "control/cgroup.hpp"
#include "control/memory.hpp"
#include "control/rules.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace hetsched::ctl {
namespace {

/// The mean recent_ns of a group that holds a slot all the time.
constexpr double recent_when_busy_ns = 1.6e9;
/// A first grant that is younger than this says nothing yet about the task's demand.
constexpr std::uint64_t warm_up_ns = 1'000'000'000;
/// With less of its memory free than this, a unit is nearly full.
constexpr double least_free_memory = 0.1;

/// What one user, or one outsider, wants of a unit. Amounts of time are in slots.
struct Competitor {
    double weight = HETSCHED_DEFAULT_WEIGHT;
    double priority = 0;
    double demand = 0;
    unsigned tasks = 0;  ///< idle ones and starting programs too
    unsigned active = 0; ///< tasks that hold or wait, and starting programs
};

struct Competition {
    Competitor own;
    std::vector<Competitor> others;
};

/// A rule for each party that the caller belongs to, with only that party in it.
std::vector<hetsched_rule> parties_of(const Caller &caller) {
    std::vector<hetsched_rule> parties;
    const auto add = [&](hetsched_group_type type, std::uint32_t id) {
        hetsched_rule &party = parties.emplace_back();
        party.type = type;
        party.id = id;
    };
    add(HETSCHED_GROUP_USER, caller.uid);
    for (const std::uint32_t gid : std::set(caller.gids.begin(), caller.gids.end())) {
        add(HETSCHED_GROUP_GID, gid);
    }
    std::ranges::transform(cgroups_along(caller.cgroup), std::back_inserter(parties), cgroup_party);
    return parties;
}

/// The value in force on the unit for each party that the caller belongs to.
std::vector<double> settings(hetsched_setting setting, const hetsched_unit &unit,
                             const HostLoad &load, const Caller &caller) {
    const Rules rules(load.rules);
    std::vector<double> values;
    for (const hetsched_rule &party : parties_of(caller)) {
        if (const hetsched_rule *rule = rules.in_force(party, setting, detail::text(unit.name))) {
            values.push_back(static_cast<double>(rule->value));
        }
    }
    return values;
}

/// A user as the rules alone describe them.
Competitor from_rules(const hetsched_unit &unit, const HostLoad &load, const Caller &user) {
    Competitor competitor;
    for (const double weight : settings(HETSCHED_SETTING_WEIGHT, unit, load, user)) {
        competitor.weight *= weight / HETSCHED_DEFAULT_WEIGHT;
    }
    for (const double parts : settings(HETSCHED_SETTING_PRIORITY, unit, load, user)) {
        competitor.priority =
            std::max(competitor.priority, unit.slots * parts / HETSCHED_WHOLE_UNIT);
    }
    return competitor;
}

double flattened_weight(const hetsched_group &user, const HostLoad &load) {
    double weight = user.weight;
    for (auto above = std::ranges::find(load.groups, user.parent, &hetsched_group::id);
         above != load.groups.end();
         above = std::ranges::find(load.groups, above->parent, &hetsched_group::id)) {
        weight *= static_cast<double>(above->weight) / HETSCHED_DEFAULT_WEIGHT;
    }
    return weight;
}

/// Whether the task may want more than it has had lately. A light job holds a grant too, so that
/// alone does not tell.
bool may_want_more(const hetsched_task &task) {
    if (task.state == HETSCHED_STATE_WAITING) {
        return (task.flags & HETSCHED_TASK_LIMITED) == 0;
    }
    return task.state != HETSCHED_STATE_IDLE && task.switches <= 1 && task.state_ns < warm_up_ns;
}

Competition competition_on(const Candidate &candidate, const HostLoad &load, const Caller &caller) {
    const hetsched_unit &unit = candidate.unit;
    std::map<std::uint32_t, Competitor> users{{caller.uid, from_rules(unit, load, caller)}};
    const auto user = [&](std::uint32_t uid) -> Competitor & {
        return users.contains(uid) ? users[uid] : users[uid] = from_rules(unit, load, {uid});
    };

    std::map<std::uint32_t, double> unmet;
    for (const hetsched_task &task : load.tasks) {
        if (task.unit == unit.id) {
            ++user(task.uid).tasks;
            user(task.uid).active += task.state != HETSCHED_STATE_IDLE ? 1 : 0;
            unmet[task.uid] += may_want_more(task) ? 1 : 0;
        }
    }
    // A group outlasts its tasks. The time of a user who has left predicts nothing.
    for (const hetsched_group &group : load.groups) {
        if (group.unit == unit.id && group.type == HETSCHED_GROUP_USER &&
            unmet.contains(group.uid)) {
            user(group.uid).weight = flattened_weight(group, load);
            user(group.uid).demand += static_cast<double>(group.recent_ns) / recent_when_busy_ns;
        }
    }
    for (const auto &[uid, slots] : unmet) {
        user(uid).demand = std::min<double>(user(uid).demand + slots, user(uid).tasks);
    }
    for (const std::uint32_t uid : candidate.starting) {
        ++user(uid).demand;
        ++user(uid).tasks;
        ++user(uid).active;
    }

    Competition competition{users.extract(caller.uid).mapped(), {}};
    for (const auto &[uid, other] : users) {
        competition.others.push_back(other);
    }
    for (std::size_t i = 0; i < candidate.outsiders; ++i) {
        competition.others.push_back({.demand = 1, .tasks = 1, .active = 1});
    }
    return competition;
}

/// The slots that a user of this weight gets. Others take their priority first, and then their
/// demand or their fair part, whichever is less.
double fair_part(double slots, double weight, std::vector<Competitor> others) {
    double weights = weight;
    for (Competitor &other : others) {
        const double first = std::min({other.priority, other.demand, slots});
        slots -= first;
        other.demand -= first;
        weights += other.weight;
    }
    std::ranges::sort(others, {}, [](const Competitor &one) { return one.demand / one.weight; });
    for (const Competitor &other : others) {
        slots -= std::min(other.demand, slots * other.weight / weights);
        weights -= other.weight;
    }
    return slots;
}

/// As a part of the unit's memory.
double free_memory(const Candidate &candidate, const HostLoad &load) {
    const auto usage = std::ranges::find(load.usage, candidate.unit.id, &hetsched_usage::unit);
    const std::uint64_t used =
        candidate.outsiders_memory + (usage != load.usage.end() ? usage->memory : 0);
    return candidate.unit.memory != 0
               ? 1 - static_cast<double>(used) / static_cast<double>(candidate.unit.memory)
               : 1;
}

enum class Room { never, after_waiting, after_parking, now };

bool would_be_parked(const hetsched_footprint &footprint, const hetsched_unit &unit) {
    constexpr std::uint32_t unavailable = HETSCHED_FOOTPRINT_PARKED | HETSCHED_FOOTPRINT_STOPPED;
    return (unit.flags & HETSCHED_UNIT_NO_PARKING) == 0 && (footprint.flags & unavailable) == 0 &&
           footprint.obstacle == HETSCHED_OBSTACLE_NONE && footprint.idle_ns >= unit.park_after_ns;
}

/// When the unit would have this part of its memory for a newcomer.
Room room_for(double part, const Candidate &candidate, const HostLoad &load) {
    if (candidate.unit.memory == 0) {
        return Room::now;
    }
    double free = free_memory(candidate, load);
    double idle = 0;
    const auto whole = static_cast<double>(candidate.unit.memory);
    for (const hetsched_footprint &footprint : load.footprints) {
        if (footprint.unit != candidate.unit.id) {
            continue;
        }
        if (waits_for_memory(footprint)) {
            free -= static_cast<double>(footprint.want) / whole;
        } else if (would_be_parked(footprint, candidate.unit)) {
            idle += static_cast<double>(footprint.bytes) / whole;
        }
    }
    if (part <= free) {
        return Room::now;
    }
    return part <= free + idle ? Room::after_parking
           : part <= 1         ? Room::after_waiting
                               : Room::never;
}

/// The same for the caller's --memory, which the caller's limits must allow too.
Room room_for_caller(const Candidate &candidate, const HostLoad &load, const Caller &caller) {
    const hetsched_unit &unit = candidate.unit;
    if (caller.memory == 0) {
        return room_for(least_free_memory, candidate, load);
    }
    std::uint64_t own = caller.memory;
    for (const hetsched_footprint &footprint : load.footprints) {
        own += footprint.unit == unit.id && footprint.uid == caller.uid ? footprint.bytes : 0;
    }
    for (const double limit : settings(HETSCHED_SETTING_MEMORY_LIMIT, unit, load, caller)) {
        if (static_cast<double>(own) > limit) {
            return Room::never;
        }
    }
    return room_for(static_cast<double>(caller.memory) /
                        static_cast<double>(std::max<std::uint64_t>(unit.memory, 1)),
                    candidate, load);
}

} // namespace

double expected_share(const Candidate &candidate, const HostLoad &load, const Caller &caller) {
    const hetsched_unit &unit = candidate.unit;
    const auto [own, others] = competition_on(candidate, load, caller);
    double slots = std::max(own.priority, fair_part(unit.slots, own.weight, others));
    for (const double parts : settings(HETSCHED_SETTING_TIME_LIMIT, unit, load, caller)) {
        slots = std::min(slots, unit.slots * parts / HETSCHED_WHOLE_UNIT);
    }
    // The user's own tasks get equal parts, or their demand if that is less.
    const unsigned siblings = std::max(own.active, std::min(own.tasks, 1U));
    return std::min(1.0, std::max(slots / (siblings + 1), slots - own.demand));
}

std::size_t best_candidate(const std::vector<Candidate> &candidates, const HostLoad &load,
                           const Caller &caller) {
    const auto merit = [&](const Candidate &candidate) {
        auto [total, others] = competition_on(candidate, load, caller);
        for (const Competitor &other : others) {
            total.demand += other.demand;
            total.tasks += other.tasks;
        }
        const Room room = room_for_caller(candidate, load, caller);
        const double memory = free_memory(candidate, load);
        return std::tuple((candidate.unit.flags & HETSCHED_UNIT_DRAINING) == 0, room,
                          room == Room::now || memory >= least_free_memory,
                          candidate.speed * expected_share(candidate, load, caller), -total.demand,
                          -static_cast<int>(total.tasks), memory);
    };
    return std::ranges::max_element(candidates, {}, merit) - candidates.begin();
}

} // namespace hetsched::ctl
