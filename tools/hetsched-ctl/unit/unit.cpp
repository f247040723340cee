// SPDX-License-Identifier: MIT
// hetsched-ctl unit list | scan | add | set | remove
#include "control/command.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/common/table.hpp"
#include "hetsched-ctl/common/task_wait.hpp"
#include "hetsched-ctl/unit/drain.hpp"
#include "hetsched-ctl/unit/names.hpp"
#include "hetsched-ctl/unit/settings.hpp"

namespace hetsched::ctl {
namespace {

using detail::text;

std::string kinds_description(const hetsched_unit &unit) {
    return kinds_text(unit.kinds) +
           ((unit.flags & HETSCHED_UNIT_SIMULATED) != 0 ? ", simulated" : "");
}

void list_units(const Arguments & /*none*/) {
    const Units units = Host().units();
    if (units.empty()) {
        print_wrapped("There are no units; `hetsched-ctl unit scan` adds this machine's devices.");
    }
    for (const hetsched_unit &unit : units) {
        const bool restricted = (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0;
        print_wrapped(
            fmt::format("{} ({}): {}, {}, for {}", text(unit.name), kinds_description(unit),
                        counted(unit.slots, "slot"),
                        unit.memory != 0 ? size_text(unit.memory) + " of memory"
                                         : "no memory limit",
                        restricted ? "group " + printable(group_name(unit.gid)) : "everyone"),
            Style::bold);
        print_wrapped(fmt::format("slice {}, max slice {}, hold limit {}, overrun {}",
                                  duration_text(unit.slice_ns), duration_text(unit.max_slice_ns),
                                  duration_text(unit.hold_limit_ns), overrun_name(unit.overrun)),
                      Style::plain, 2);
        for (const std::string &line : {memory_settings_text(unit), outsider_settings_text(unit)}) {
            if (!line.empty()) {
                print_wrapped(line, Style::plain, 2);
            }
        }
        if (!text(unit.identity).empty()) {
            fmt::print("  identity {}\n", text(unit.identity));
        }
    }
}

void add_new_devices(const Arguments & /*none*/) {
    const Units devices = scan_devices();
    Host host;
    Units units = host.units();
    for (const hetsched_unit &found : devices) {
        if (const hetsched_unit *unit = find_by_device(units, found)) {
            fmt::print("{} is there already\n", text(unit->name));
            continue;
        }
        hetsched_unit &device = add_device(units, found);
        host.check(host.call(HETSCHED_UNIT_ADD, device),
                   fmt::format("add unit {}", text(device.name)));
        fmt::print("added {} ({}), {}\n", text(device.name), kinds_description(device),
                   counted(device.slots, "slot"));
    }
}

void add_unit(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    hetsched_unit unit = unit_from_arguments(arguments);
    const UnitSettings settings(arguments);

    Host host;
    settings.apply(unit, host.info());
    const int error = host.call(HETSCHED_UNIT_ADD, unit);
    if (error == -EEXIST) {
        const Units units = host.units();
        if (find_by_name(units, name) != nullptr) {
            fail_usage("unit {0} exists already; choose another name, or change it with "
                       "`hetsched-ctl unit set {0}`",
                       name);
        }
        if (const hetsched_unit *other = find_by_identity(units, text(unit.identity))) {
            fail_usage("unit {} has that identity already; use that unit, or remove it first",
                       text(other->name));
        }
    }
    host.check(error, "add unit " + name);
}

void set_unit(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    if (arguments.count() == 1) {
        fail_usage("no setting is named; see `hetsched-ctl unit set --help`");
    }
    const auto kinds = arguments.parsed("--kind", parse_kinds);
    const UnitSettings settings(arguments);

    Host host;
    hetsched_unit unit = host.unit(name);
    if (kinds.value_or(unit.kinds) != unit.kinds ||
        (arguments.has("--identity") && arguments.at("--identity") != text(unit.identity))) {
        fail_usage("a unit's kinds and identity cannot change; remove {} and add it again", name);
    }
    settings.apply(unit, host.info());
    host.check(host.call(HETSCHED_UNIT_SET, unit), "change unit " + name);
}

void remove_unit(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    Host host;
    auto target = detail::sized<hetsched_target>();
    target.unit = host.unit(name).id;
    Tasks with_memory;
    for (const hetsched_footprint &footprint : host.footprints()) {
        if (footprint.unit == target.unit && footprint.bytes != 0) {
            with_memory.push_back(as_task(footprint));
        }
    }
    host.check(host.call(HETSCHED_UNIT_REMOVE, target), "remove unit " + name);
    if (!with_memory.empty()) {
        print_message(fmt::format("the memory of {} is not freed, but is no longer counted",
                                  tasks_text(with_memory)));
    }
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
            .subcommands = {
                {"list", "Show each unit's settings", {}, list_units},
                {"scan", "Add those of this machine's devices that are new", {}, add_new_devices},
                {"add", "Add a unit", adding, add_unit},
                {"set", "Change the named settings, and no others", setting, set_unit},
                {"remove", "Remove a unit, revoking its grants", {name}, remove_unit},
                {"drain", "Move away every task that can go elsewhere", {name, wait_option}, drain},
                {"undrain", "Let tasks come back", {name}, undrain}}};
}

} // namespace hetsched::ctl
