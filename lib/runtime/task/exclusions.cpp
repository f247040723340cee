// SPDX-License-Identifier: MIT
#include "runtime/task/exclusions.hpp"

#include "base/abi.hpp"
#include "base/fork.hpp"
#include "client/connection.hpp"
#include "devices/hardware.hpp"

#include <grp.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace hetsched::detail {
namespace {

struct KnownUnits {
    std::mutex mutex;
    std::vector<hetsched_unit> units; ///< empty unless one of them excludes the user
};

bool excludes_this_user(const hetsched_unit &unit) {
    return (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0 && geteuid() != 0 &&
           getegid() != unit.gid && group_member(unit.gid) == 0;
}

/// A unit may know its device by UUID, by address, or only as the first of its kind.
std::string_view device_identity(const hetsched_unit &unit) {
    const std::string_view identity = text(unit.identity);
    for (const Hardware &device : local_hardware()) {
        if (identity.empty() ? (device.kinds & unit.kinds) != 0
                             : identity == device.pci || identity == device.position) {
            return device.identity();
        }
    }
    return identity.empty() ? text(unit.name) : identity;
}

bool is_same_device(const hetsched_unit &a, const hetsched_unit &b) {
    constexpr std::uint32_t cpu = 1U << HETSCHED_KIND_CPU;
    return ((a.kinds | b.kinds) & cpu) != 0 ? (a.kinds & b.kinds & cpu) != 0
                                            : device_identity(a) == device_identity(b);
}

std::string explain_exclusion(const hetsched_unit &unit) {
    group entry{};
    group *found = nullptr;
    std::vector<char> members(1 << 20);
    getgrgid_r(unit.gid, &entry, members.data(), members.size(), &found);
    return "unit " + std::string(text(unit.name)) + " is limited to group " +
           (found != nullptr ? entry.gr_name : std::to_string(unit.gid)) +
           ", which this user is not in; join the group, or use another unit";
}

} // namespace

void remember_units(const std::vector<hetsched_unit> &units) {
    auto &known = per_process<KnownUnits>();
    const std::lock_guard lock(known.mutex);
    // A host that has just restarted may not have all of its units yet.
    std::erase_if(known.units, [&](const hetsched_unit &old) {
        return !excludes_this_user(old) || std::ranges::any_of(units, [&](const auto &unit) {
            return text(unit.name) == text(old.name);
        });
    });
    if (!known.units.empty() || std::ranges::any_of(units, excludes_this_user)) {
        known.units.insert(known.units.end(), units.begin(), units.end());
    }
}

void ask_for_units() {
    std::vector<hetsched_unit> units;
    if (const Connected host = connect_shared();
        host.connection && host.connection->list(HETSCHED_LIST_UNITS, units) == 0) {
        remember_units(units);
    }
}

std::optional<std::string> why_excluded(const hetsched_unit &unit) {
    auto &known = per_process<KnownUnits>();
    std::vector<hetsched_unit> same;
    {
        const std::lock_guard lock(known.mutex);
        same = known.units;
    }
    std::erase_if(same, [&](const hetsched_unit &other) { return !is_same_device(unit, other); });
    // Of several units for one device, the one with this name decides; or else any that is open.
    const auto named = std::ranges::find_if(
        same, [&](const hetsched_unit &other) { return text(other.name) == text(unit.name); });
    if (named != same.end()) {
        same = {*named};
    }
    if (same.empty() || !std::ranges::all_of(same, excludes_this_user)) {
        return std::nullopt;
    }
    return explain_exclusion(same.front());
}

} // namespace hetsched::detail
