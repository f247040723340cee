// SPDX-License-Identifier: MIT
#include "hetsched-ctl/top/screen.hpp"

#include "base/abi.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/common/memory_text.hpp"
#include "hetsched-ctl/common/outsider_text.hpp"
#include "hetsched-ctl/common/task_text.hpp"

#include <fmt/core.h>

#include <cmath>

namespace hetsched::ctl {
namespace {

using detail::text;
using Lines = std::vector<Line>;

constexpr std::size_t longest_history = 1000;
constexpr std::size_t margin = 7; ///< left of a graph

std::string bar(double part, std::size_t width) {
    const auto full = std::lround(std::clamp(part, 0.0, 1.0) * static_cast<double>(width));
    return fmt::format("[{:<{}}]", std::string(full, '|'), width);
}

Line heading(const UnitView &view, double use) {
    const hetsched_unit &unit = view.unit;
    std::string line = fmt::format("{:<8} {} {:3.0f}%  {}/{} held, {} waiting  {}", text(unit.name),
                                   bar(use, 10), 100 * use, view.usage.running, unit.slots,
                                   view.waiters.size(), kinds_text(unit.kinds));
    line += (unit.flags & HETSCHED_UNIT_SIMULATED) != 0 ? ", simulated" : "";
    line += (unit.flags & HETSCHED_UNIT_DRAINING) != 0 ? ", draining" : "";
    if (view.memory.any_counted() || (unit.memory != 0 && view.usage.memory != 0)) {
        line += ", " + memory_use_text(view);
    }
    return {line, Style::bold};
}

/// A column for each sample, the latest on the right.
void add_graph(Lines &lines, const std::deque<double> &use, std::size_t columns, std::size_t rows) {
    constexpr std::string_view levels = " .:#";
    const std::size_t width = columns - std::min(columns, margin);
    const std::size_t shown = std::min(width, use.size());
    for (std::size_t row = rows; row-- > 0;) {
        std::string line = fmt::format("{:>5} |", row + 1 == rows ? "100%" : row == 0 ? "0%" : "");
        line.append(width - shown, ' ');
        for (std::size_t i = use.size() - shown; i < use.size(); ++i) {
            const double fill = use[i] * static_cast<double>(rows) - static_cast<double>(row);
            line +=
                levels[static_cast<std::size_t>(std::ceil(std::clamp(fill - 0.01, 0.0, 1.0) * 3))];
        }
        lines.push_back({line, Style::good});
    }
}

void add_shares(Lines &lines, const UnitView &view) {
    const char *bound = view.all_use_measured() ? "" : "<=";
    for (const auto &[share, is_member] : view.share_tree) {
        if (share.asked > 0) {
            lines.push_back(
                {fmt::format("  {:<16.16} weight {:<5} asked {:3.0f}%  got {}{:3.0f}% {}",
                             (is_member ? "  " : "") + share.label(), share.weight,
                             100 * share.asked, bound, 100 * share.got, bar(share.got, 20))});
        }
    }
}

void add_outsiders(Lines &lines, const UnitView &view, std::size_t most) {
    const std::vector<Outsider> outsiders = view.all_outsiders();
    const std::size_t shown = std::min(outsiders.size(), most);
    for (std::size_t i = 0; i < shown; ++i) {
        lines.push_back({"  " + outsider_heading(outsiders[i]), Style::warning});
        lines.push_back({"    " + outsider_use_text(outsiders[i]), Style::warning});
    }
    if (shown < outsiders.size()) {
        lines.push_back(
            {fmt::format("  and {} more outside the scheduler", outsiders.size() - shown),
             Style::faint});
    }
}

void add_tasks(Lines &lines, const UnitView &view, std::size_t columns, std::size_t most_waiters) {
    const std::size_t name_width = std::clamp<std::size_t>(columns, 72, 96) - 64;
    const auto row = [&](const std::vector<std::string> &cells) {
        return fmt::format("  {1:>7} {2:<10.10} {3:>3} {4:<{0}.{0}} {5:<7} {6:>6} {7:>6} {8}",
                           name_width, cells[0], cells[1], cells[2], cells[3], cells[4], cells[5],
                           cells[6], cells[7]);
    };
    const auto add = [&](const hetsched_task &task) {
        lines.push_back({row(task_cells(view, task)), task_style(task)});
    };
    lines.push_back(
        {row({"PID", "USER", "NI", "TASK", "STATE", "FOR", "USED", "NOTE"}), Style::faint});
    const std::size_t shown = std::min(view.waiters.size(), most_waiters);
    std::ranges::for_each(view.holders, add);
    std::for_each_n(view.waiters.begin(), shown, add);
    if (shown < view.waiters.size()) {
        lines.push_back(
            {fmt::format("  and {} more waiting", view.waiters.size() - shown), Style::faint});
    }
}

void add_memory(Lines &lines, const UnitView &view, std::size_t columns, std::size_t most) {
    const std::size_t name_width = std::clamp<std::size_t>(columns, 72, 96) - 68;
    const auto row = [&](const std::vector<std::string> &cells) {
        return fmt::format("  {1:>7} {2:<10.10} {3:<{0}.{0}} {4:>6} {5:>6} {6:>6} {7}", name_width,
                           cells[0], cells[1], cells[2], cells[3], cells[4], cells[5], cells[6]);
    };
    lines.push_back(
        {row({"PID", "USER", "TASK", "MEMORY", "LIMIT", "IDLE", "NOTE"}), Style::faint});
    const auto &holders = view.memory.holders;
    const std::size_t shown = std::min(holders.size(), most);
    for (std::size_t i = 0; i < shown; ++i) {
        lines.push_back({row(memory_cells(holders[i])), memory_style(holders[i])});
    }
    if (shown < holders.size()) {
        lines.push_back(
            {fmt::format("  and {} more with memory", holders.size() - shown), Style::faint});
    }
    for (const std::string &line : user_memory_lines(view)) {
        lines.push_back({"  " + line});
    }
    for (const std::string &line : obstacle_lines(view)) {
        lines.push_back({"  " + line, Style::warning});
    }
}

} // namespace

void TopScreen::add(Snapshot snapshot, std::chrono::steady_clock::time_point now) {
    const double elapsed = std::chrono::duration<double, std::nano>(now - taken_).count();
    std::map<std::uint32_t, History> histories;
    for (const UnitView &view : snapshot.units) {
        History &history = histories[view.unit.id];
        // A counter that has decreased means that the host has restarted.
        if (const auto old = histories_.find(view.unit.id);
            old != histories_.end() && old->second.busy_ns <= view.usage.busy_ns) {
            history = std::move(old->second);
            const auto busy = static_cast<double>(view.usage.busy_ns - history.busy_ns);
            history.use.push_back(std::min(busy / elapsed / view.unit.slots, 1.0));
        }
        if (history.use.size() > longest_history) {
            history.use.pop_front();
        }
        history.busy_ns = view.usage.busy_ns;
    }
    histories_ = std::move(histories);
    snapshot_ = std::move(snapshot);
    taken_ = now;
}

std::vector<Line> TopScreen::lay_out(std::size_t columns, Detail detail) const {
    Lines lines;
    if ((snapshot_.info.state & HETSCHED_HOST_FAULT) != 0) {
        lines.push_back({"Scheduling is off after a bug; see `hetsched-ctl doctor`.", Style::bad});
    } else if (snapshot_.off()) {
        lines.push_back({"Scheduling is off; `hetsched-ctl on` resumes it.", Style::bad});
    }
    if (snapshot_.units.empty()) {
        lines.push_back({"There are no units; `hetsched-ctl unit scan` adds this machine's."});
    }
    for (const UnitView &view : snapshot_.units) {
        const auto &use = histories_.at(view.unit.id).use;
        const bool active = view.in_use();
        lines.push_back(heading(view, use.empty() ? 0 : use.back()));
        if (active || std::ranges::any_of(use, [](double part) { return part > 0; })) {
            add_graph(lines, use, columns, detail.graph_rows);
        }
        if (active) {
            add_shares(lines, view);
        }
        if (active || view.memory.any_counted()) {
            for (const std::string &line : snapshot_.rules.summary(text(view.unit.name))) {
                lines.push_back({"  " + line});
            }
        }
        if (!view.holders.empty() || !view.waiters.empty()) {
            add_tasks(lines, view, columns, detail.waiters);
        }
        add_outsiders(lines, view, detail.waiters);
        if (view.memory.any_counted()) {
            add_memory(lines, view, columns, detail.waiters);
        }
    }
    return lines;
}

std::vector<Line> TopScreen::lines(std::size_t columns, std::size_t rows) const {
    Detail detail{5, rows};
    for (;;) {
        Lines lines = lay_out(columns, detail);
        if (lines.size() <= rows || (detail.graph_rows == 1 && detail.waiters <= 2)) {
            return lines;
        }
        // The graphs' height follows the limit on waiters, not their number, so that it stays
        // steady as they come and go.
        detail.waiters = std::max<std::size_t>(detail.waiters * 3 / 4, 2);
        detail.graph_rows = std::clamp<std::size_t>(detail.waiters / 2, 1, 5);
    }
}

} // namespace hetsched::ctl
