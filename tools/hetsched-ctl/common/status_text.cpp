// SPDX-License-Identifier: MIT
#include "hetsched-ctl/common/status_text.hpp"

#include "base/abi.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "hetsched-ctl/common/memory_text.hpp"
#include "hetsched-ctl/common/outsider_text.hpp"
#include "hetsched-ctl/common/task_text.hpp"

#include <fmt/core.h>

namespace hetsched::ctl {
namespace {

using detail::text;

constexpr std::size_t detail_indent = 2;

void print_host(const Snapshot &snapshot) {
    print_wrapped(fmt::format("host: {} at {}, {} the fair class",
                              snapshot.kernel ? "kernel" : "serve", printable(snapshot.address),
                              snapshot.fair_class() ? "with" : "without"));
    if (const auto fault = fault_text(snapshot.info, snapshot.kernel)) {
        print_wrapped("Scheduling is off, and tasks run unscheduled: " + *fault + ".", Style::bad);
    } else if (snapshot.off()) {
        print_wrapped("Scheduling is off, and tasks run unscheduled; `hetsched-ctl on` resumes it.",
                      Style::bad);
    }
    if (snapshot.units.empty()) {
        print_wrapped("There are no units; `hetsched-ctl unit scan` adds this machine's devices.");
    }
}

bool memory_matters(const UnitView &view) {
    const auto no_room = [&](const auto &task) { return view.waits_for(task) == WaitsFor::memory; };
    return view.unit.memory != 0 && (view.usage.memory > view.unit.memory / 10 ||
                                     std::ranges::any_of(view.waiters, no_room));
}

void print_heading(const UnitView &view) {
    const hetsched_unit &unit = view.unit;
    std::string line =
        fmt::format("{} ({}{}): ", text(unit.name), kinds_text(unit.kinds),
                    (unit.flags & HETSCHED_UNIT_SIMULATED) != 0 ? ", simulated" : "");
    if (!view.in_use()) {
        line += fmt::format("idle, {}", counted(unit.slots, "slot"));
    } else {
        line += fmt::format("{}, {} holding, {} waiting", counted(unit.slots, "slot"),
                            view.holders.size(), view.waiters.size());
    }
    if (view.usage.busy_ns != 0) {
        line += fmt::format(", busy {}", duration_text(view.usage.busy_ns));
    }
    if (view.usage.migrations != 0) {
        line += fmt::format(", {} moved in", view.usage.migrations);
    }
    if (view.memory.any_counted() || memory_matters(view)) {
        line += ", memory " + memory_use_text(view);
    }
    if ((unit.flags & HETSCHED_UNIT_DRAINING) != 0) {
        line += ", draining";
    }
    if ((unit.flags & HETSCHED_UNIT_RESTRICTED) != 0) {
        line += fmt::format(", only for group {}", printable(group_name(unit.gid)));
    }
    print_wrapped(line, Style::bold);
}

void print_tasks(const UnitView &view, std::size_t most_waiters) {
    Table table({{"PID", Table::right, 7},
                 {"USER", Table::elastic, 6},
                 {"NI", Table::right},
                 {"TASK", Table::elastic, 8},
                 {"STATE", Table::left, 7},
                 {"FOR", Table::right, 6},
                 {"USED", Table::right, 6},
                 {"NOTE"}},
                detail_indent);
    const auto add = [&](const hetsched_task &task) {
        table.add(task_cells(view, task), task_style(task));
    };
    const std::size_t shown = std::min(view.waiters.size(), most_waiters);
    std::ranges::for_each(view.holders, add);
    std::for_each_n(view.waiters.begin(), shown, add);
    table.print();
    if (shown < view.waiters.size()) {
        print_wrapped(
            fmt::format("and {} more waiting (--waiters all)", view.waiters.size() - shown),
            Style::faint, detail_indent);
    }
}

void print_shares(const UnitView &view) {
    constexpr double visible = 0.005;
    const bool exact = view.all_use_measured();
    for (const auto &[share, is_member] : view.share_tree) {
        if (share.asked > 0 || share.got >= visible) {
            print_wrapped(
                fmt::format("share of {}: weight {}, asked {:.0f}%, recently got {}{:.0f}%",
                            share.label(), share.weight, 100 * share.asked, exact ? "" : "at most ",
                            100 * share.got),
                Style::plain, is_member ? 2 * detail_indent : detail_indent);
        }
    }
}

void print_memory(const UnitView &view) {
    Table table({{"PID", Table::right, 7},
                 {"USER", Table::elastic, 6},
                 {"TASK", Table::elastic, 8},
                 {"MEMORY", Table::right},
                 {"LIMIT", Table::right},
                 {"IDLE", Table::right, 5},
                 {"NOTE"}},
                detail_indent);
    for (const MemoryHolder &holder : view.memory.holders) {
        table.add(memory_cells(holder), memory_style(holder));
    }
    table.print();
    for (const std::string &line : user_memory_lines(view)) {
        print_wrapped(line, Style::plain, detail_indent);
    }
    for (const std::string &line : obstacle_lines(view)) {
        print_wrapped(line, Style::warning, detail_indent);
    }
}

void print_warnings(const std::vector<std::string> &warnings) {
    constexpr std::size_t most = 5;
    for (std::size_t i = 0; i < std::min(warnings.size(), most); ++i) {
        print_wrapped("warning: " + warnings[i], Style::warning);
    }
    if (warnings.size() > most) {
        print_wrapped(fmt::format("and {} more (`hetsched-ctl doctor`)", warnings.size() - most),
                      Style::faint);
    }
}

void print_outsiders(const UnitView &view) {
    for (const Outsider &outsider : view.all_outsiders()) {
        print_wrapped(outsider_heading(outsider), Style::warning, detail_indent);
        print_wrapped(outsider_use_text(outsider), Style::warning, 2 * detail_indent);
    }
}

void print_last_revocation(const hetsched_usage &usage) {
    print_wrapped(fmt::format("last revoked: {}, {} ago, {} ({} in all)",
                              quote(text(usage.last_name)), duration_text(usage.last_ago_ns),
                              reason_text(usage.last_reason), usage.revocations),
                  Style::warning, detail_indent);
}

void print_revoked(const std::vector<Revoked> &revoked) {
    print_wrapped("revoked, and not yet back at a checkpoint:", Style::bold);
    Table table({{"PID", Table::right, 7},
                 {"USER", Table::elastic},
                 {"TASK", Table::elastic},
                 {"UNIT", Table::elastic},
                 {"WHY"}},
                detail_indent);
    for (const auto &[task, unit] : revoked) {
        table.add({pid_text(task), printable(user_name(task.uid)), printable(text(task.name)),
                   unit.empty() ? "-" : unit, reason_text(task.reason)},
                  Style::warning);
    }
    table.print();
}

} // namespace

void print_text(const Snapshot &snapshot, std::size_t most_waiters) {
    print_host(snapshot);
    for (const UnitView &view : snapshot.units) {
        fmt::print("\n");
        print_heading(view);
        if (!view.holders.empty() || !view.waiters.empty()) {
            print_tasks(view, most_waiters);
        }
        if (view.in_use()) {
            print_shares(view);
        }
        if (view.memory.any_counted()) {
            print_memory(view);
        }
        for (const std::string &line : snapshot.rules.summary(text(view.unit.name))) {
            print_wrapped(line, Style::plain, detail_indent);
        }
        for (const hetsched_task &task : view.idle_with_memory) {
            if (view.memory.footprint_of(task) != nullptr) {
                continue;
            }
            print_wrapped(fmt::format("{} (pid {}) is not queued, but keeps {} of the memory",
                                      quote(detail::text(task.name)), task.pid,
                                      size_text(task.memory)),
                          Style::warning, detail_indent);
        }
        print_outsiders(view);
        if (view.usage.last_reason != HETSCHED_REASON_NONE) {
            print_last_revocation(view.usage);
        }
    }
    if (!snapshot.revoked.empty()) {
        fmt::print("\n");
        print_revoked(snapshot.revoked);
    }
    if (!snapshot.warnings.empty()) {
        fmt::print("\n");
        print_warnings(snapshot.warnings);
    }
}

} // namespace hetsched::ctl
