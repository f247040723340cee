// SPDX-License-Identifier: MIT
// `status --json`. Scripts depend on the keys and on the names of states and reasons, so those
// never change. docs/reference/commands.md lists them.
#include "base/abi.hpp"
#include "control/format.hpp"
#include "control/obstacle.hpp"
#include "control/status/status.hpp"

#include <nlohmann/json.hpp>

namespace hetsched::ctl {
namespace {

using detail::text;
using Json = nlohmann::ordered_json;

Json reason_json(std::uint32_t reason) {
    constexpr std::array names{"", "late", "killed", "admin", "removed", "off"};
    if (reason == HETSCHED_REASON_NONE) {
        return nullptr;
    }
    return reason < names.size() ? names[reason] : "unknown";
}

Json waits_for_json(WaitsFor cause) {
    switch (cause) {
    case WaitsFor::slot:
        return "slot";
    case WaitsFor::memory:
        return "memory";
    case WaitsFor::late_holder:
        return "late_holder";
    case WaitsFor::limit:
        return "limit";
    case WaitsFor::nothing:
        break;
    }
    return nullptr;
}

void add_memory_json(Json &out, const hetsched_task &task, const hetsched_footprint *counted) {
    hetsched_footprint none{};
    none.idle_ns = task.state == HETSCHED_STATE_IDLE ? task.state_ns : 0;
    const hetsched_footprint &footprint = counted != nullptr ? *counted : none;
    const bool waits = waits_for_memory(footprint);
    out["memory_bytes"] = task.memory;
    out["memory_limit_bytes"] = footprint.limit != 0 && footprint.limit != HETSCHED_UNLIMITED
                                    ? Json(footprint.limit)
                                    : Json();
    out["memory_wanted_bytes"] = waits ? footprint.want : 0;
    out["memory_wait_ns"] = waits ? footprint.state_ns : 0;
    out["idle_ns"] = footprint.idle_ns;
    out["parked"] = is_parked(footprint);
    out["parks"] = footprint.parks;
    out["park_obstacle"] = footprint.obstacle != HETSCHED_OBSTACLE_NONE
                               ? Json(obstacle_text(footprint.obstacle).name)
                               : Json();
}

Json task_json(const hetsched_task &task, WaitsFor cause, const hetsched_footprint *footprint) {
    Json out;
    out["id"] = task.id;
    out["pid"] = task.pid;
    out["uid"] = task.uid;
    out["user"] = user_name(task.uid);
    out["name"] = text(task.name);
    out["nice"] = task.nice;
    out["state"] = state_name(task.state);
    out["state_ns"] = task.state_ns;
    out["waits_for"] = waits_for_json(cause);
    out["asked_to_yield"] = (task.flags & HETSCHED_TASK_ASKED) != 0;
    out["beside"] = (task.flags & HETSCHED_TASK_BESIDE) != 0;
    out["priority"] = (task.flags & HETSCHED_TASK_PRIORITY) != 0;
    out["stopped"] = (task.flags & HETSCHED_TASK_STOPPED) != 0;
    out["resident"] = (task.flags & HETSCHED_TASK_RESIDENT) != 0;
    add_memory_json(out, task, footprint);
    out["vruntime_ns"] = task.vruntime_ns;
    out["runtime_ns"] = task.runtime_ns;
    out["wait_ns"] = task.wait_ns;
    out["switches"] = task.switches;
    out["migrations"] = task.migrations;
    out["revoke_reason"] = reason_json(task.reason);
    return out;
}

Json share_json(const Share &share) {
    Json out;
    if (share.type == HETSCHED_GROUP_USER) {
        out["uid"] = share.id;
        out["user"] = user_name(share.id);
    } else {
        out["gid"] = share.id;
        out["group"] = group_name(share.id);
    }
    out["weight"] = share.weight;
    out["asked"] = share.asked;
    out["got"] = share.got;
    out["runtime_ns"] = share.runtime_ns;
    return out;
}

Json group_shares_json(const UnitView &view) {
    Json out = Json::array();
    for (const auto &[share, is_member] : view.share_tree) {
        if (share.type == HETSCHED_GROUP_GID) {
            out.emplace_back(share_json(share))["shares"] = Json::array();
        } else if (is_member) {
            out.back()["shares"].push_back(share_json(share));
        }
    }
    return out;
}

Json last_revocation_json(const hetsched_usage &usage) {
    Json out;
    if (usage.last_reason != HETSCHED_REASON_NONE) {
        out["name"] = text(usage.last_name);
        out["reason"] = reason_json(usage.last_reason);
        out["ago_ns"] = usage.last_ago_ns;
    }
    return out;
}

Json outsider_json(const Outsider &outsider) {
    const hetsched_outsider charged = outsider.charged.value_or(hetsched_outsider{});
    const bool measured = outsider.charged && is_measured(charged);
    const bool shown = !is_hidden(charged);
    Json out;
    out["pid"] = outsider.pid;
    out["name"] = outsider.name.empty() ? Json() : Json(outsider.name);
    out["memory_bytes"] = outsider.memory ? Json(*outsider.memory) : Json();
    out["charged"] = outsider.charged.has_value();
    out["uid"] = shown ? Json(charged.uid) : Json();
    out["user"] = shown ? Json(user_name(charged.uid)) : Json();
    out["busy"] = measured ? Json(busy_part(charged)) : Json();
    out["runtime_ns"] = measured && shown ? Json(charged.runtime_ns) : Json();
    out["throttled"] = is_throttled(charged);
    out["mps"] = shown ? Json(uses_mps(charged)) : Json();
    return out;
}

/// Null if nothing is known.
Json outsiders_json(const UnitView &view) {
    Json out = view.outsiders ? Json::array() : Json();
    for (const Outsider &outsider : view.all_outsiders()) {
        out.push_back(outsider_json(outsider));
    }
    return out;
}

Json user_memory_json(const UnitMemory &memory) {
    Json out = Json::array();
    for (const auto &[uid, total] : memory.by_user()) {
        Json &entry = out.emplace_back();
        entry["uid"] = uid;
        entry["user"] = user_name(uid);
        entry["memory_bytes"] = total.bytes;
        entry["parked_bytes"] = total.parked;
    }
    return out;
}

Json unit_json(const UnitView &view) {
    const hetsched_unit &unit = view.unit;
    Json out;
    out["name"] = text(unit.name);
    out["id"] = unit.id;
    out["identity"] = text(unit.identity);
    out["kinds"] = kind_list(unit.kinds);
    out["slots"] = unit.slots;
    out["slice_ns"] = unit.slice_ns;
    out["max_slice_ns"] = unit.max_slice_ns;
    out["hold_limit_ns"] = unit.hold_limit_ns;
    out["overrun"] = overrun_name(unit.overrun);
    out["outsider_policy"] = outsider_policy_name(unit.outsiders);
    out["memory_bytes"] = unit.memory;
    out["park_after_ns"] = (unit.flags & HETSCHED_UNIT_NO_PARKING) == 0 && unit.park_after_ns != 0
                               ? Json(unit.park_after_ns)
                               : Json();
    out["memory_wait_ns"] = unit.memory_wait_ns;
    out["gid"] = (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0 ? Json(unit.gid) : Json();
    out["simulated"] = (unit.flags & HETSCHED_UNIT_SIMULATED) != 0;
    out["draining"] = (unit.flags & HETSCHED_UNIT_DRAINING) != 0;
    out["memory_used_bytes"] = view.usage.memory;
    out["memory_parked_bytes"] = view.memory.total().parked;
    out["memory_by_user"] = user_memory_json(view.memory);
    out["busy_ns"] = view.usage.busy_ns;
    out["grants"] = view.usage.grants;
    out["migrations"] = view.usage.migrations;
    out["evictions"] = view.usage.evictions;
    out["revocations"] = view.usage.revocations;
    out["last_revocation"] = last_revocation_json(view.usage);
    out["shares"] = Json::array();
    for (const Share &share : view.shares) {
        out["shares"].push_back(share_json(share));
    }
    out["all_use_measured"] = view.all_use_measured();
    out["group_shares"] = group_shares_json(view);
    out["tasks"] = Json::array();
    for (const auto *tasks : {&view.holders, &view.waiters}) {
        for (const hetsched_task &task : *tasks) {
            out["tasks"].push_back(
                task_json(task, view.waits_for(task), view.memory.footprint_of(task)));
        }
    }
    out["idle_with_memory"] = Json::array();
    for (const hetsched_task &task : view.idle_with_memory) {
        out["idle_with_memory"].push_back(
            task_json(task, WaitsFor::nothing, view.memory.footprint_of(task)));
    }
    out["outsiders"] = outsiders_json(view);
    return out;
}

Json party_json(const hetsched_rule &rule) {
    Json out;
    out["type"] = party_type(rule);
    if (rule.type == HETSCHED_GROUP_CGROUP) {
        out["path"] = party_name(rule);
    } else {
        out[rule.type == HETSCHED_GROUP_USER ? "uid" : "gid"] = rule.id;
        out[party_type(rule)] = party_name(rule);
    }
    return out;
}

Json rule_json(const hetsched_rule &rule) {
    constexpr std::array names{"weight", "priority", "time_limit", "memory_limit"};
    Json out = party_json(rule);
    out["unit"] = text(rule.unit).empty() ? Json() : Json(text(rule.unit));
    out["setting"] = rule.setting < names.size() ? names[rule.setting] : "unknown";
    out["value"] =
        rule.setting == HETSCHED_SETTING_WEIGHT || rule.setting == HETSCHED_SETTING_MEMORY_LIMIT
            ? Json(rule.value)
            : Json(value_number(rule));
    return out;
}

Json limits_json(const hetsched_info &info) {
    Json out;
    out["units"] = info.max_units;
    out["slots_per_unit"] = info.max_slots;
    out["tasks_per_user"] = info.max_tasks;
    out["groups_per_user"] = info.max_groups;
    out["cgroup_depth"] = info.max_depth;
    out["weights"] = info.max_weights;
    return out;
}

} // namespace

std::string status_json(const Snapshot &snapshot) {
    Json out;
    out["host"] = snapshot.kernel ? "kernel" : "serve";
    out["address"] = snapshot.address;
    out["fair_class"] = snapshot.fair_class();
    out["off"] = snapshot.off();
    const std::string_view fault = detail::text(snapshot.info.fault);
    out["fault"] = fault.empty() ? Json() : Json(fault);
    out["limits"] = limits_json(snapshot.info);
    out["units"] = Json::array();
    for (const UnitView &view : snapshot.units) {
        out["units"].push_back(unit_json(view));
    }
    out["revoked"] = Json::array();
    for (const auto &[task, unit] : snapshot.revoked) {
        Json entry = task_json(task, WaitsFor::nothing, nullptr);
        entry["unit"] = unit.empty() ? Json() : Json(unit);
        out["revoked"].push_back(std::move(entry));
    }
    out["weights"] = Json::array();
    out["rules"] = Json::array();
    for (const hetsched_rule &rule : snapshot.rules.all()) {
        if (is_plain_weight(rule)) {
            out["weights"].emplace_back(party_json(rule))["weight"] = rule.value;
        }
        out["rules"].push_back(rule_json(rule));
    }
    out["warnings"] = snapshot.warnings;
    const bool ascii_only = true; // so that it is safe on a terminal too
    return out.dump(2, ' ', ascii_only, Json::error_handler_t::replace);
}

} // namespace hetsched::ctl
