// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/placement.hpp"

#include "control/errors.hpp"
#include "control/format.hpp"
#include "control/status/status.hpp"
#include "hetsched-ctl/run/estimate.hpp"
#include "hetsched-ctl/run/reservation.hpp"
#include "hetsched-ctl/run/visible_devices.hpp"
#include "serve/process.hpp"

#include <fmt/format.h>

#include <unistd.h>

namespace hetsched::ctl {
namespace {

constexpr std::uint32_t intercepted_kinds = 1U << HETSCHED_KIND_CUDA | 1U << HETSCHED_KIND_OPENCL;

/// A unit whose device the program would see.
struct VisibleUnit {
    hetsched_unit unit;
    VisibleDevice device;
};

Caller this_caller() {
    Caller caller{.uid = geteuid()};
    caller.gids.resize(std::max(getgroups(0, nullptr), 0));
    getgroups(static_cast<int>(caller.gids.size()), caller.gids.data());
    caller.gids.push_back(getegid());
    caller.cgroup = serve::line_after(serve::read_file("/proc/self/cgroup"), "0::");
    return caller;
}

bool admits(const hetsched_unit &unit, const Caller &caller) {
    return (unit.flags & HETSCHED_UNIT_RESTRICTED) == 0 || caller.uid == 0 ||
           std::ranges::count(caller.gids, unit.gid) != 0;
}

std::vector<VisibleUnit> visible_units(const std::vector<hetsched_unit> &units) {
    const std::vector<VisibleDevice> devices = visible_devices();
    std::vector<VisibleUnit> visible;
    for (std::size_t i = 0; i < devices.size(); ++i) {
        const bool is_first =
            i == 0 || devices[i - 1].cuda_entry.empty() != devices[i].cuda_entry.empty();
        const unsigned kind =
            devices[i].cuda_entry.empty() ? HETSCHED_KIND_OPENCL : HETSCHED_KIND_CUDA;
        if (const hetsched_unit *unit =
                detail::unit_for_device(devices[i].id, kind, is_first, units)) {
            visible.push_back({*unit, devices[i]});
        }
    }
    return visible;
}

VisibleUnit named_unit(const std::string &name, const std::vector<hetsched_unit> &units) {
    const auto unit = std::ranges::find(
        units, name, [](const hetsched_unit &one) { return detail::text(one.name); });
    if (unit == units.end()) {
        fail_usage("there is no unit {}; give --on auto, or a name from `hetsched-ctl unit list`",
                   quote(name));
    }
    if ((unit->kinds & intercepted_kinds) == 0) {
        fail_usage("{} is a {} unit; --on takes a CUDA or OpenCL one", name,
                   kinds_text(unit->kinds));
    }
    if (!admits(*unit, this_caller())) {
        fail("{} is restricted to the group {}; ask the administrator, or give --on auto", name,
             group_name(unit->gid));
    }

    std::vector<std::string> others;
    for (const VisibleUnit &visible : visible_units(units)) {
        if (visible.unit.id == unit->id) {
            return visible;
        }
        others.emplace_back(detail::text(visible.unit.name));
    }
    const char *visibility = getenv("CUDA_VISIBLE_DEVICES");
    fail_usage("{} is not visible here{}; {}", name,
               visibility != nullptr && (unit->kinds >> HETSCHED_KIND_CUDA & 1) != 0
                   ? ", where CUDA_VISIBLE_DEVICES is " + quote(visibility)
                   : "",
               others.empty() ? "no unit is, so check the driver and the device's permissions"
                              : fmt::format("choose among {}", fmt::join(others, ", ")));
}

/// Those of the best class that admit the caller. A program that could use a card does not belong
/// on the CPU, however busy the cards are.
std::vector<VisibleUnit> eligible_units(const std::vector<hetsched_unit> &units,
                                        const Caller &caller) {
    std::vector<VisibleUnit> visible = visible_units(units);
    std::erase_if(visible, [&](const VisibleUnit &one) { return !admits(one.unit, caller); });
    DeviceClass best = DeviceClass::other;
    for (const VisibleUnit &one : visible) {
        best = std::min(best, one.device.device_class);
    }
    std::erase_if(visible, [&](const VisibleUnit &one) { return one.device.device_class != best; });
    return visible;
}

/// A list that the host does not give stays empty, and the estimate does without it.
HostLoad read_load(detail::Connection &host) {
    HostLoad load;
    host.list(HETSCHED_LIST_USAGE, load.usage);
    host.list(HETSCHED_LIST_TASKS, load.tasks);
    host.list(HETSCHED_LIST_GROUPS, load.groups);
    host.list(HETSCHED_LIST_RULES, load.rules);
    host.list(HETSCHED_LIST_FOOTPRINTS, load.footprints);
    return load;
}

std::vector<Candidate> with_outsiders(const std::vector<VisibleUnit> &eligible,
                                      detail::Connection &host) {
    Snapshot snapshot;
    for (const VisibleUnit &one : eligible) {
        snapshot.units.push_back({.unit = one.unit});
    }
    std::vector<hetsched_task> tasks;
    host.list(HETSCHED_LIST_TASKS, tasks);
    for (const hetsched_task &task : tasks) {
        snapshot.pids.push_back(task.pid);
    }
    Footprints footprints;
    host.list(HETSCHED_LIST_FOOTPRINTS, footprints);
    for (const hetsched_footprint &footprint : footprints) {
        snapshot.pids.push_back(footprint.pid);
    }
    find_outsiders(snapshot);

    std::vector<Candidate> candidates;
    for (std::size_t i = 0; i < eligible.size(); ++i) {
        Candidate candidate{eligible[i].unit, eligible[i].device.speed};
        for (const Outsider &outsider :
             snapshot.units[i].outsiders.value_or(std::vector<Outsider>())) {
            ++candidate.outsiders;
            candidate.outsiders_memory += outsider.memory.value_or(0);
        }
        candidates.push_back(candidate);
    }
    return candidates;
}

/// Others wait with their choice from now until the connection is closed.
std::optional<VisibleUnit> best_unit(const std::vector<hetsched_unit> &units, std::uint64_t memory,
                                     detail::Connection &host) {
    Caller caller = this_caller();
    caller.memory = memory;
    const std::vector<VisibleUnit> eligible = eligible_units(units, caller);
    if (eligible.empty()) {
        return std::nullopt;
    }
    std::vector<Candidate> candidates = with_outsiders(eligible, host);
    wait_for_turn_to_choose(host);
    const HostLoad load = read_load(host);
    for (Candidate &candidate : candidates) {
        candidate.starting = reservations(load.tasks, candidate.unit.id);
    }
    return eligible[best_candidate(candidates, load, caller)];
}

} // namespace

void place_program(const std::string &wanted, std::uint64_t memory) {
    const auto host = detail::connect_shared().connection;
    std::vector<hetsched_unit> units;
    if (!host || host->list(HETSCHED_LIST_UNITS, units) != 0) {
        print_message("--on has no effect without a host; the program chooses its own device");
        return;
    }
    const std::optional<VisibleUnit> chosen =
        wanted == "auto" ? best_unit(units, memory, *host) : named_unit(wanted, units);
    if (!chosen) {
        print_message("--on auto found no visible device with a unit that you may use; the program "
                      "chooses its own");
        return;
    }
    reserve_unit(chosen->unit.id);
    select_device(chosen->device);
}

} // namespace hetsched::ctl
