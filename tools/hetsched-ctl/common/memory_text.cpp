// SPDX-License-Identifier: MIT
#include "hetsched-ctl/common/memory_text.hpp"

#include "base/abi.hpp"
#include "control/format.hpp"

#include <fmt/core.h>

namespace hetsched::ctl {
namespace {

/// A process that is idle for less is only between two calls.
constexpr std::uint64_t least_idle_shown_ns = 1'000'000'000;

bool is_hidden(const hetsched_footprint &footprint) {
    return footprint.pid == 0 && footprint.name[0] == '\0';
}

std::string memory_note(const MemoryHolder &holder) {
    const auto has = [&](std::uint32_t flag) { return (holder.flags & flag) != 0; };
    if (is_hidden(holder)) {
        return is_parked(holder) ? "parked, in another namespace" : "in another namespace";
    }
    if (has(HETSCHED_FOOTPRINT_STOPPED)) {
        return is_parked(holder) ? "parked, stopped" : "stopped";
    }
    if (has(HETSCHED_FOOTPRINT_RESTORING)) {
        return "coming back";
    }
    const std::string time = duration_text(holder.state_ns);
    if (is_parked(holder)) {
        return (waits_for_memory(holder) ? "parked, waited " : "parked for ") + time;
    }
    if (has(HETSCHED_FOOTPRINT_PARKING)) {
        return "being parked";
    }
    return waits_for_memory(holder) ? fmt::format("waited {} for {}", time, size_text(holder.want))
                                    : "";
}

} // namespace

std::string process_text(const hetsched_footprint &footprint) {
    return is_hidden(footprint)
               ? "a process in another namespace"
               : fmt::format("{} (pid {})", quote(detail::text(footprint.name)), footprint.pid);
}

std::string memory_use_text(const UnitView &view) {
    const std::uint64_t parked = view.memory.total().parked;
    // A scan leaves room for contexts, so a full card has more in use than the unit's memory.
    const bool bounded = view.unit.memory != 0 && view.usage.memory <= view.unit.memory;
    return size_text(view.usage.memory) + (bounded ? " of " + size_text(view.unit.memory) : "") +
           (parked != 0 ? fmt::format(", {} parked", size_text(parked)) : "");
}

std::vector<std::string> memory_cells(const MemoryHolder &holder) {
    if (is_hidden(holder)) {
        return {"-", "-", "-", size_text(holder.bytes), "-", "-", memory_note(holder)};
    }
    return {holder.pid != 0 ? std::to_string(holder.pid) : "-",
            printable(user_name(holder.uid)),
            printable(detail::text(holder.name)),
            size_text(holder.bytes),
            holder.limit != HETSCHED_UNLIMITED ? size_text(holder.limit) : "-",
            holder.idle_ns >= least_idle_shown_ns ? duration_text(holder.idle_ns) : "-",
            memory_note(holder)};
}

Style memory_style(const MemoryHolder &holder) {
    if (waits_for_memory(holder)) {
        return Style::warning;
    }
    return is_parked(holder) ? Style::faint : Style::plain;
}

std::vector<std::string> user_memory_lines(const UnitView &view) {
    std::map<std::uint32_t, MemoryTotal> users;
    for (const MemoryHolder &holder : view.memory.holders) {
        if (!is_hidden(holder) && holder.bytes != 0) {
            users[holder.uid].add(holder);
        }
    }
    std::vector<std::string> lines;
    lines.reserve(users.size());
    for (const auto &[uid, total] : users) {
        lines.push_back(fmt::format(
            "memory of {}: {}{}", printable(user_name(uid)), size_text(total.bytes),
            total.parked != 0 ? fmt::format(", of which {} parked", size_text(total.parked)) : ""));
    }
    return lines;
}

std::vector<std::string> obstacle_lines(const UnitView &view) {
    const auto &holders = view.memory.holders;
    const auto waiters = std::ranges::count_if(holders, waits_for_memory);
    if (waiters == 0) {
        return {};
    }
    if ((view.unit.flags & HETSCHED_UNIT_NO_PARKING) != 0) {
        return {"processes here are parked only by hand, with `hetsched-ctl park PID`"};
    }
    std::vector<std::string> lines;
    for (const MemoryHolder &holder : holders) {
        const bool is_in_the_way = holder.counted && holder.bytes != 0 && !is_parked(holder) &&
                                   (waiters > 1 || !waits_for_memory(holder));
        const bool stopped = (holder.flags & HETSCHED_FOOTPRINT_STOPPED) != 0;
        const std::uint32_t obstacle = holder.obstacle != 0 ? holder.obstacle : holder.failure;
        if (is_in_the_way && (stopped || obstacle != HETSCHED_OBSTACLE_NONE)) {
            lines.push_back(
                fmt::format("{} {} parked: {}", process_text(holder),
                            stopped || holder.obstacle != 0 ? "cannot be" : "could not be",
                            stopped ? "it is stopped" : obstacle_text(obstacle).cause));
        }
    }
    return lines;
}

} // namespace hetsched::ctl
