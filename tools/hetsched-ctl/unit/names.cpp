// SPDX-License-Identifier: MIT
#include "hetsched-ctl/unit/names.hpp"

#include "base/abi.hpp"
#include "base/text.hpp"
#include "control/format.hpp"
#include "control/parse.hpp"
#include "devices/fpga.hpp"
#include "devices/scan.hpp"
#include "hetsched-ctl/start_up/direct_scan.hpp"

#include <hetsched/error.hpp>

#include <algorithm>

namespace hetsched::ctl {
namespace {

using detail::text;

void set_identity(hetsched_unit &unit, const std::string &identity) {
    if (!std::ranges::all_of(identity, [](unsigned char c) { return std::isprint(c) != 0; }) ||
        !detail::set_text(unit.identity, identity)) {
        fail_usage("--identity cannot be {}; use at most {} printable ASCII characters",
                   quote(identity), HETSCHED_IDENTITY_LEN - 1);
    }
}

} // namespace

const hetsched_unit *find_by_name(const Units &units, std::string_view name) {
    const auto found =
        std::ranges::find_if(units, [&](const auto &unit) { return text(unit.name) == name; });
    return found != units.end() ? &*found : nullptr;
}

const hetsched_unit *find_by_identity(const Units &units, std::string_view identity) {
    const auto found = std::ranges::find_if(
        units, [&](const auto &unit) { return text(unit.identity) == identity; });
    return found != units.end() && !identity.empty() ? &*found : nullptr;
}

void set_name(hetsched_unit &unit, const std::string &name) {
    if (!detail::is_plain_name(name, HETSCHED_NAME_LEN - 1)) {
        fail_usage(
            "a unit cannot be named {}; use 1 to {} letters, digits and \"_-.\", beginning with "
            "a letter or digit",
            quote(name), HETSCHED_NAME_LEN - 1);
    }
    detail::set_text(unit.name, name);
}

const hetsched_unit *find_by_device(const Units &units, const hetsched_unit &device) {
    if (const hetsched_unit *unit = find_by_identity(units, text(device.identity))) {
        return unit;
    }
    const hetsched_unit *unit = find_by_name(units, text(device.name));
    const bool same = unit != nullptr && (unit->kinds & device.kinds) != 0 &&
                      (text(unit->identity).empty() || text(device.identity).empty());
    return same ? unit : nullptr;
}

hetsched_unit &add_device(Units &units, hetsched_unit device) {
    std::string name(text(device.name));
    const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (unsigned number = 0; find_by_name(units, name) != nullptr; ++number) {
        name = stem + std::to_string(number);
    }
    set_name(device, name);
    return units.emplace_back(device);
}

hetsched_unit unit_from_arguments(const Arguments &arguments) {
    auto unit = detail::sized<hetsched_unit>();
    set_name(unit, arguments.at("NAME"));
    unit.kinds = arguments.parsed("--kind", parse_kinds).value_or(0);
    if (arguments.has("--identity")) {
        set_identity(unit, arguments.at("--identity"));
    }
    if (text(unit.identity) == detail::simulator_identity) {
        unit.flags |= HETSCHED_UNIT_SIMULATED;
    }
    return unit;
}

Units scan_devices() {
    try {
        detail::check_scan_config();
    } catch (const Error &error) {
        fail_usage("{}", error.what());
    }
    detail::MachineScan scan = scan_drivers_directly();
    for (const std::string &problem : scan.problems) {
        print_message(problem);
    }
    return std::move(scan.units);
}

} // namespace hetsched::ctl
