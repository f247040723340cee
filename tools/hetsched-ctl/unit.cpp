// SPDX-License-Identifier: MIT
// hetsched-ctl unit list | scan | add | set | remove
#include "command.hpp"
#include "format.hpp"
#include "hetsched/scan.hpp"
#include "host.hpp"
#include "parse.hpp"
#include "table.hpp"
#include "unit_settings.hpp"

namespace hetsched::ctl {
namespace {

using detail::text;
using Units = std::vector<hetsched_unit>;

const hetsched_unit *named(const Units &units, std::string_view name) {
    const auto found =
        std::ranges::find_if(units, [&](const auto &unit) { return text(unit.name) == name; });
    return found != units.end() ? &*found : nullptr;
}

const hetsched_unit *identified(const Units &units, std::string_view identity) {
    const auto found = std::ranges::find_if(
        units, [&](const auto &unit) { return text(unit.identity) == identity; });
    return found != units.end() && !identity.empty() ? &*found : nullptr;
}

void set_name(hetsched_unit &unit, const std::string &name) {
    const auto allowed = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
    };
    if (std::isalnum(static_cast<unsigned char>(name[0])) == 0 ||
        !std::ranges::all_of(name, allowed) || !detail::set_text(unit.name, name)) {
        refuse("a unit cannot be named {}; use 1 to {} letters, digits and \"_-.\", beginning with "
               "a letter or digit",
               quote(name), HETSCHED_NAME_LEN - 1);
    }
}

void set_identity(hetsched_unit &unit, const std::string &identity) {
    if (!std::ranges::all_of(identity, [](unsigned char c) { return std::isprint(c) != 0; }) ||
        !detail::set_text(unit.identity, identity)) {
        refuse("--identity cannot be {}; use at most {} printable ASCII characters",
               quote(identity), HETSCHED_IDENTITY_LEN - 1);
    }
}

void list(const Arguments & /*none*/) {
    const Units units = Host().units();
    if (units.empty()) {
        print_wrapped("There are no units; `hetsched-ctl unit scan` adds this machine's devices.");
    }
    for (const hetsched_unit &unit : units) {
        const bool restricted = (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0;
        print_wrapped(
            fmt::format("{} ({}): {}, {}, for {}", text(unit.name), kinds_text(unit.kinds),
                        counted(unit.slots, "slot"),
                        unit.memory != 0 ? size_text(unit.memory) + " of memory"
                                         : "no memory limit",
                        restricted ? "group " + printable(group_name(unit.gid)) : "everyone"),
            Style::bold);
        print_wrapped(fmt::format("slice {}, max slice {}, hold limit {}, overrun {}",
                                  duration_text(unit.slice_ns), duration_text(unit.max_slice_ns),
                                  duration_text(unit.hold_limit_ns), overrun_name(unit.overrun)),
                      Style::plain, 2);
        if (!text(unit.identity).empty()) {
            fmt::print("  identity {}\n", text(unit.identity));
        }
    }
}

/// The unit that already stands for a device. One added by hand may have only the name to show it.
const hetsched_unit *counterpart(const Units &units, const hetsched_unit &device) {
    if (const hetsched_unit *unit = identified(units, text(device.identity))) {
        return unit;
    }
    const hetsched_unit *unit = named(units, text(device.name));
    const bool same = unit != nullptr && (unit->kinds & device.kinds) != 0 &&
                      (text(unit->identity).empty() || text(device.identity).empty());
    return same ? unit : nullptr;
}

/// Counts on from "gpu0" to "gpu1" and so on, until no unit has the name.
std::string free_name(const Units &units, std::string name) {
    const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    for (unsigned number = 0; named(units, name) != nullptr; ++number) {
        name = stem + std::to_string(number);
    }
    return name;
}

void scan(const Arguments & /*none*/) {
    Host host;
    const Units devices = detail::scan_units();
    Units units = host.units();
    for (hetsched_unit device : devices) {
        if (const hetsched_unit *unit = counterpart(units, device)) {
            fmt::print("{} is there already\n", text(unit->name));
            continue;
        }
        set_name(device, free_name(units, std::string(text(device.name))));
        host.check(host.call(HETSCHED_UNIT_ADD, device),
                   fmt::format("add unit {}", text(device.name)));
        units.push_back(device);
        fmt::print("added {} ({}), {}\n", text(device.name), kinds_text(device.kinds),
                   counted(device.slots, "slot"));
    }
}

void add(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    auto unit = detail::sized<hetsched_unit>();
    set_name(unit, name);
    unit.kinds = parse_kinds("--kind", arguments.at("--kind"));
    if (arguments.has("--identity")) {
        set_identity(unit, arguments.at("--identity"));
    }
    const UnitSettings settings(arguments);

    Host host;
    settings.apply(unit, host.info());
    const int error = host.call(HETSCHED_UNIT_ADD, unit);
    if (error == -EEXIST) {
        const Units units = host.units();
        if (named(units, name) != nullptr) {
            refuse("unit {0} exists already; choose another name, or change it with "
                   "`hetsched-ctl unit set {0}`",
                   name);
        }
        if (const hetsched_unit *other = identified(units, text(unit.identity))) {
            refuse("unit {} has that identity already; use that unit, or remove it first",
                   text(other->name));
        }
    }
    host.check(error, "add unit " + name);
}

void set(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    if (arguments.count() == 1) {
        refuse("no setting is named; see `hetsched-ctl unit set --help`");
    }
    const auto kinds = arguments.parsed("--kind", parse_kinds);
    const UnitSettings settings(arguments);

    Host host;
    hetsched_unit unit = host.unit(name);
    if (kinds.value_or(unit.kinds) != unit.kinds ||
        (arguments.has("--identity") && arguments.at("--identity") != text(unit.identity))) {
        refuse("a unit's kinds and identity cannot change; remove {} and add it again", name);
    }
    settings.apply(unit, host.info());
    host.check(host.call(HETSCHED_UNIT_SET, unit), "change unit " + name);
}

void remove(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    Host host;
    auto target = detail::sized<hetsched_target>();
    target.unit = host.unit(name).id;
    host.check(host.call(HETSCHED_UNIT_REMOVE, target), "remove unit " + name);
}

} // namespace

Command unit_command() {
    const Option name{"NAME", "", "The unit's name", true};
    const auto adding = UnitSettings::options(
        {name,
         {"--kind", "KINDS", "cpu, opencl, cuda, fpga, custom; join with commas", true},
         {"--identity", "TEXT", "Which device it is, as `unit list` shows it"}});
    const auto setting = UnitSettings::options({name,
                                                {"--kind", "KINDS", "Must be as it is"},
                                                {"--identity", "TEXT", "Must be as it is"}});
    return {.name = "unit",
            .summary = "List, add, change or remove units",
            .subcommands = {{"list", "Show each unit's settings", {}, list},
                            {"scan", "Add those of this machine's devices that are new", {}, scan},
                            {"add", "Add a unit", adding, add},
                            {"set", "Change the named settings, and no others", setting, set},
                            {"remove", "Remove a unit, revoking its grants", {name}, remove}}};
}

} // namespace hetsched::ctl
