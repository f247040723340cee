// SPDX-License-Identifier: MIT
#include <hetsched/units.hpp>

#include "client/connection.hpp"
#include "devices/scan.hpp"
#include "runtime/task/definition.hpp"

namespace hetsched {

std::vector<UnitInfo> units() {
    std::vector<hetsched_unit> found;
    const detail::Connected host = detail::connect_shared();
    if (!host.connection || host.connection->list(HETSCHED_LIST_UNITS, found) != 0) {
        found = detail::scan_units();
    }
    std::vector<UnitInfo> all;
    for (const hetsched_unit &unit : found) {
        UnitInfo &info = all.emplace_back();
        info.name = detail::text(unit.name);
        info.slots = unit.slots;
        info.simulated = (unit.flags & HETSCHED_UNIT_SIMULATED) != 0;
        for (unsigned kind = 0; kind < detail::kind_names.size(); ++kind) {
            if ((unit.kinds & (1U << kind)) != 0) {
                info.kinds.push_back(static_cast<Kind>(kind));
            }
        }
    }
    return all;
}

bool untyped::Task::can_use(const UnitInfo &unit, const Options &options) const {
    const std::vector<std::string> &on = detail::Settings::of(options).on;
    const auto allows = [&](std::string_view item) {
        return on.empty() || std::ranges::find(on, item) != on.end();
    };
    // As in Places: a simulated FPGA takes only tasks that ask for it, or have no other code.
    const auto has_code = [](const Loader &loader) { return static_cast<bool>(loader); };
    if (unit.simulated && unit.kinds == std::vector{Kind::fpga} && on.empty() &&
        std::ranges::count_if(definition_->loaders, has_code) > 1) {
        return false;
    }
    return std::ranges::any_of(unit.kinds, [&](Kind kind) {
        const auto index = static_cast<std::size_t>(kind);
        return index < detail::kind_names.size() && definition_->loaders[index] &&
               (allows(unit.name) || allows(detail::kind_names[index]));
    });
}

} // namespace hetsched
