// SPDX-License-Identifier: MIT
#include <hetsched/units.hpp>

#include "client/connection.hpp"
#include "devices/scan.hpp"
#include "runtime/task/unit_set.hpp"

#include <algorithm>

namespace hetsched {

std::vector<UnitInfo> units() {
    std::vector<hetsched_unit> found;
    const detail::Connected host = detail::connect_shared();
    if (!host.connection || host.connection->list(HETSCHED_LIST_UNITS, found) != 0) {
        found = detail::scan_units();
    }
    std::vector<UnitInfo> all(found.size());
    std::ranges::transform(found, all.begin(), detail::unit_info);
    return all;
}

bool untyped::Task::can_use(const UnitInfo &unit, const Options &options) const {
    return !detail::usable_kinds(*definition_, detail::Settings::of(options), unit).empty();
}

} // namespace hetsched
