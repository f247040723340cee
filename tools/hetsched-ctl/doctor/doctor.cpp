// SPDX-License-Identifier: MIT
// hetsched-ctl doctor
#include "control/format.hpp"
#include "control/host.hpp"
#include "control/rule_warnings.hpp"
#include "control/status/pending_file.hpp"
#include "hetsched-ctl/common/table.hpp"
#include "hetsched-ctl/doctor/parking.hpp"
#include "hetsched-ctl/doctor/routes.hpp"
#include "hetsched-ctl/doctor/slurm.hpp"
#include "hetsched-ctl/doctor/watcher.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/start_up/scanner.hpp"
#include "hetsched-ctl/unit/names.hpp"
#include "runtime/task/backend.hpp"
#include "serve/process.hpp"

#include <unistd.h>

namespace hetsched::ctl {
namespace {

using detail::text;

constexpr std::chrono::seconds patience{20}; // with the drivers

void print_ok(std::string_view topic, const std::string &what) {
    print_wrapped(fmt::format("ok       {}: {}", topic, printable(what)), Style::good);
}

/// `what` is a cause, then a semicolon and the remedy.
void print_missing(std::string_view topic, const std::string &what, bool tried = true) {
    const auto remedy = what.find("; ");
    print_wrapped(fmt::format("{}  {}: {}", tried ? "missing" : "untried", topic,
                              printable(what.substr(0, remedy))),
                  tried ? Style::warning : Style::plain);
    if (remedy != std::string::npos) {
        print_wrapped("To do: " + printable(what.substr(remedy + 2)), Style::plain, 9);
    }
}

void print_findings(const std::vector<Finding> &findings) {
    for (const Finding &finding : findings) {
        if (finding.ok) {
            print_ok(finding.topic, finding.what);
        } else {
            print_missing(finding.topic, finding.what, finding.tried);
        }
    }
}

std::optional<Host> check_host() {
    try {
        Host host;
        const hetsched_info info = host.info();
        print_ok("host", (host.is_kernel() ? "kernel, at " : "serve, at ") + host.address());
        if (const auto fault = fault_text(info, host.is_kernel())) {
            print_missing("scheduling", "it is off: " + *fault);
        } else if ((info.state & HETSCHED_HOST_OFF) != 0) {
            print_missing("scheduling", "it is switched off; run `hetsched-ctl on`");
        }
        return host;
    } catch (const std::runtime_error &error) {
        print_missing("host", error.what());
        print_wrapped("Until then, each program schedules only its own tasks.", Style::plain, 9);
        return std::nullopt;
    }
}

/// The module knows for certain. Without it, look for a line that only the patch adds to
/// /proc/self/sched, a file that some kernels lack.
bool kernel_has_patch(std::optional<Host> &host) {
    if (host && host->is_kernel()) {
        return (host->info().features & HETSCHED_FEATURE_FAIR_CLASS) != 0;
    }
    return serve::read_file("/proc/self/sched").find("accel.sum_exec_runtime") != std::string::npos;
}

void check_kernel(std::optional<Host> &host) {
    const bool in_use = host && host->is_kernel();
    if (!in_use) {
        print_missing("module",
                      access(detail::device_path, F_OK) == 0
                          ? "it is loaded, but not in use; unset HETSCHED_HOST"
                          : "it is not loaded, and is optional; for faster hand-overs, install "
                            "hetsched-dkms, or `make module` and insmod build/hetsched.ko");
    }
    if (!kernel_has_patch(host)) {
        print_missing("fair-class patch",
                      "this kernel has none, and it is optional; for shares by "
                      "cpu.weight and a prompt CPU for holders, `make kernel-deb`");
    } else if (in_use) {
        print_ok("fair-class patch", "in use");
    } else {
        print_missing("fair-class patch",
                      "this kernel has it, but only the module uses it; load that");
    }
}

std::string names_of(const Units &devices, unsigned kind) {
    std::string names;
    for (const hetsched_unit &device : devices) {
        if ((device.kinds & (1U << kind)) != 0) {
            names +=
                fmt::format("{}{}{}", names.empty() ? "" : ", ", text(device.name),
                            (device.flags & HETSCHED_UNIT_SIMULATED) != 0 ? " (simulated)" : "");
        }
    }
    return names;
}

/// Asked in a child, as the scan is, so that a driver that hangs or crashes does not stop us.
std::string why_back_end_is_missing(unsigned kind) {
    ChildJob child([&]() -> std::string {
        const char *absence = detail::backends[kind]->why_unavailable();
        return absence != nullptr ? absence : "";
    });
    return child.wait(patience) ? child.answer().value_or("") : "";
}

void check_back_ends(const detail::MachineScan &scan, bool drivers_answer) {
    std::vector<std::string> problems = scan.problems;
    for (unsigned kind = 0; kind < detail::backends.size(); ++kind) {
        const std::string topic = fmt::format("{} back end", detail::kind_names[kind]);
        const bool has_driver = kind == HETSCHED_KIND_OPENCL || kind == HETSCHED_KIND_CUDA;
        const std::string absence =
            has_driver && drivers_answer ? why_back_end_is_missing(kind) : "";
        if (!absence.empty()) {
            print_missing(topic, absence);
            std::erase(problems, absence);
        } else if (const std::string names = names_of(scan.units, kind); !names.empty()) {
            print_ok(topic, names);
        } else if (drivers_answer) {
            print_missing(topic, "it finds no device; install the device's driver, or ignore this");
        }
    }
    for (const std::string &problem : problems) {
        print_missing("devices", problem);
    }
}

void check_units(const Units &units, const Units &devices) {
    for (const hetsched_unit &device : devices) {
        const auto represents_device = [&](const hetsched_unit &unit) {
            return !text(unit.identity).empty() ? text(unit.identity) == text(device.identity)
                                                : (unit.kinds & device.kinds) != 0;
        };
        if (std::ranges::none_of(units, represents_device)) {
            print_missing(fmt::format("unit {}", text(device.name)),
                          "the host does not have this device; run `hetsched-ctl unit scan`");
        }
    }
    for (const hetsched_unit &unit : units) {
        const std::string topic = fmt::format("unit {}", text(unit.name));
        const auto same_identity = [&](const auto &one) {
            return text(one.identity) == text(unit.identity);
        };
        if ((unit.flags & HETSCHED_UNIT_DRAINING) != 0) {
            print_missing(topic, fmt::format("it is draining; run `hetsched-ctl unit undrain {}`",
                                             text(unit.name)));
        } else if (!text(unit.identity).empty() && unit.kinds != 1U << HETSCHED_KIND_CUSTOM &&
                   std::ranges::none_of(devices, same_identity)) {
            print_missing(topic,
                          fmt::format("this process sees no device {}; check the driver, the "
                                      "device's permissions and CUDA_VISIBLE_DEVICES",
                                      text(unit.identity)));
        } else {
            print_ok(topic, kinds_text(unit.kinds) + ", " + counted(unit.slots, "slot"));
        }
    }
}

void check_rules(const Snapshot &snapshot) {
    const std::vector<std::string> warnings = rule_warnings(snapshot, snapshot.rules.all());
    for (const std::string &warning : warnings) {
        const auto remedy = warning.rfind("; ");
        print_wrapped("warning  rules: " + warning.substr(0, remedy), Style::warning);
        print_wrapped("To do: " + warning.substr(remedy + 2), Style::plain, 9);
    }
    if ((snapshot.info.features & HETSCHED_FEATURE_RULES) == 0) {
        print_missing("rules", "the host is from before release 1.1, and has no priorities or "
                               "limits; upgrade it, then reload the module or restart `serve`");
    } else if (warnings.empty() && !snapshot.rules.all().empty()) {
        print_ok("rules", counted(snapshot.rules.all().size(), "rule"));
    }
}

std::uint32_t kinds_of(const Units &units) {
    std::uint32_t kinds = 0;
    for (const hetsched_unit &unit : units) {
        kinds |= unit.kinds;
    }
    return kinds;
}

} // namespace

void hetsched_ctl_run(const Arguments & /*none*/) {
    std::optional<Host> host = check_host();
    check_kernel(host);
    Scanner scanner;
    const detail::MachineScan scan = scanner.scan(patience);
    check_back_ends(scan, !scanner.is_busy());
    print_findings(parking_on_devices(scan.units));
    if (host) {
        check_units(host->units(), scan.units);
        print_findings(parking_on_host(host->info(), host->units()));
        for (const std::string &problem : read_pending(host->address())) {
            print_missing("pending since start-up", problem);
        }
        for (const std::string &problem : slurm_problems(host->rules())) {
            print_missing("Slurm", problem);
        }
        check_rules(host->snapshot());
        print_findings({check_watcher(*host)});
    }
    print_findings(check_routes(host ? kinds_of(host->units()) & kinds_of(scan.units) : 0));
}

} // namespace hetsched::ctl
