// SPDX-License-Identifier: MIT
#include "control/snapshot.hpp"

#include "base/abi.hpp"

#include <map>
#include <utility>

namespace hetsched::ctl {
namespace {

void sort_longest_first(std::vector<hetsched_task> &tasks) {
    std::sort(tasks.begin(), tasks.end(), [](const hetsched_task &a, const hetsched_task &b) {
        return a.state_ns != b.state_ns ? a.state_ns > b.state_ns : a.id < b.id;
    });
}

} // namespace

WaitsFor UnitView::waits_for(const hetsched_task &task) const {
    if (task.state != HETSCHED_STATE_WAITING) {
        return WaitsFor::nothing;
    }
    if ((task.flags & HETSCHED_TASK_LIMITED) != 0) {
        return WaitsFor::limit;
    }
    if ((task.flags & HETSCHED_TASK_NO_ROOM) != 0) {
        return WaitsFor::memory;
    }
    const auto late = std::ranges::count(holders, HETSCHED_STATE_LATE, &hetsched_task::state);
    const bool blocked =
        unit.overrun == HETSCHED_OVERRUN_WAIT && std::cmp_less_equal(unit.slots, late);
    return blocked ? WaitsFor::late_holder : WaitsFor::slot;
}

std::vector<Outsider> UnitView::all_outsiders() const {
    std::vector<Outsider> all;
    all.reserve(charged_outsiders.size());
    for (const hetsched_outsider &charged : charged_outsiders) {
        all.push_back({static_cast<unsigned>(charged.pid), std::string(detail::text(charged.name)),
                       charged.bytes != 0 ? std::optional(charged.bytes) : std::nullopt, charged});
    }
    const auto is_charged = [&](unsigned pid) {
        return std::ranges::count(charged_outsiders, static_cast<pid_t>(pid),
                                  &hetsched_outsider::pid) != 0;
    };
    // One in another namespace may be any of those that NVML shows.
    if (outsiders && !is_charged(0)) {
        std::ranges::copy_if(*outsiders, std::back_inserter(all),
                             [&](const Outsider &found) { return !is_charged(found.pid); });
    }
    return all;
}

bool UnitView::all_use_measured() const {
    return std::ranges::all_of(all_outsiders(), [](const Outsider &outsider) {
        return outsider.charged && is_measured(*outsider.charged);
    });
}

bool UnitView::in_use() const {
    return !holders.empty() || !waiters.empty() || std::ranges::any_of(charged_outsiders, competes);
}

void Snapshot::join(const std::vector<hetsched_unit> &listed,
                    const std::vector<hetsched_usage> &usage, std::vector<hetsched_task> tasks,
                    const std::vector<hetsched_group> &groups, const Footprints &footprints,
                    const std::vector<hetsched_outsider> &outsiders) {
    std::map<std::uint32_t, UnitView> views;
    for (const hetsched_unit &unit : listed) {
        const auto counters = std::ranges::find(usage, unit.id, &hetsched_usage::unit);
        if (counters != usage.end()) {
            const GroupTree tree(unit.id, groups, outsiders);
            views[unit.id] = {.unit = unit,
                              .usage = *counters,
                              .memory = {unit.id, footprints, tasks},
                              .shares = tree.shares(HETSCHED_GROUP_USER),
                              .group_shares = tree.shares(HETSCHED_GROUP_GID),
                              .share_tree = tree.rows()};
        }
    }
    for (const hetsched_footprint &footprint : footprints) {
        pids.push_back(footprint.pid);
    }
    for (const hetsched_task &task : tasks) {
        pids.push_back(task.pid);
        const auto found = views.find(task.unit);
        UnitView *view = found != views.end() ? &found->second : nullptr;
        if (task.state == HETSCHED_STATE_REVOKED) {
            revoked.push_back(
                {task, view != nullptr ? std::string(detail::text(view->unit.name)) : ""});
        } else if (view != nullptr && task.state != HETSCHED_STATE_IDLE) {
            (task.state == HETSCHED_STATE_WAITING ? view->waiters : view->holders).push_back(task);
        } else if (view != nullptr &&
                   (takes_memory(task) ||
                    (task.memory != 0 && view->memory.footprint_of(task) != nullptr))) {
            view->idle_with_memory.push_back(task);
        }
    }
    for (const hetsched_outsider &outsider : outsiders) {
        if (const auto found = views.find(outsider.unit); found != views.end()) {
            found->second.charged_outsiders.push_back(outsider);
        }
    }
    for (auto &[id, view] : views) {
        std::ranges::sort(view.charged_outsiders, [](const auto &a, const auto &b) {
            return a.busy != b.busy ? a.busy > b.busy : a.id < b.id;
        });
        sort_longest_first(view.holders);
        sort_longest_first(view.waiters);
        units.push_back(std::move(view));
    }
}

const char *state_name(std::uint32_t state) {
    constexpr std::array names{"idle", "waiting", "running", "late", "revoked"};
    return state < names.size() ? names[state] : "unknown";
}

} // namespace hetsched::ctl
