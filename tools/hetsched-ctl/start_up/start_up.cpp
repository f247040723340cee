// SPDX-License-Identifier: MIT
#include "hetsched-ctl/start_up/start_up.hpp"

#include "control/format.hpp"
#include "control/status/pending_file.hpp"
#include "hetsched-ctl/common/sleep.hpp"

#include <filesystem>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;
using Duration = ChildJob::Clock::duration;

constexpr Duration patience_with_drivers = 10s;
constexpr Duration patience_with_names = 2s;
constexpr Duration shortest_pause = 500ms;
constexpr Duration longest_pause = 30s;

/// The warnings name users and groups, so they too come from a child.
void print_warnings_in_child(const Config::Changes &changes, const Config::HostState &host) {
    if (changes.rules.empty()) {
        return;
    }
    Snapshot before;
    before.info = host.limits;
    before.rules = host.rules;
    for (const hetsched_unit &unit : host.units) {
        before.units.push_back({.unit = unit});
    }
    ChildJob([&] {
        changes.print_warnings(before);
        return std::string();
    }).wait(patience_with_names);
}

/// A unit's kinds cannot be changed in place.
int change_unit(Host &host, const Config::UnitChange &change) {
    hetsched_unit unit = change.after;
    if (change.before && change.before->kinds == unit.kinds) {
        return host.call(HETSCHED_UNIT_SET, unit);
    }
    auto old = detail::sized<hetsched_target>();
    old.unit = std::exchange(unit.id, 0);
    const int error = change.before ? host.call(HETSCHED_UNIT_REMOVE, old) : 0;
    return error != 0 ? error : host.call(HETSCHED_UNIT_ADD, unit);
}

} // namespace

StartUp::StartUp(const Config &config)
    : path_(config.path()), scans_(config.scans()), lines_(config) {}

HostAccess StartUp::access_to(Host &host) {
    return {{host.info(), host.units(), host.rules()},
            [&host](const Config::UnitChange &change) { return change_unit(host, change); },
            [&host](const hetsched_rule &rule) { return host.set_rule(rule); }};
}

Host StartUp::host_from(detail::Connected connected) {
    if (!connected.connection) {
        fail("{}", connected.problem);
    }
    return Host(std::move(connected.connection));
}

Config::Changes StartUp::begin(const std::function<HostAccess()> &access) {
    ask_system({});
    return attempt(access());
}

void StartUp::publish(const std::string &address) const {
    write_pending(address, problems_);
}

void StartUp::complete(const std::string &address,
                       const std::function<std::optional<Host>()> &connect,
                       const std::stop_token &stop) {
    const auto start = ChildJob::Clock::now();
    // A scan wakes every card, so attempts become rare. An answer is fetched promptly all the same.
    const auto pause = [&] {
        return scanner_.is_busy() || names_.is_busy()
                   ? shortest_pause
                   : std::clamp((ChildJob::Clock::now() - start) / 4, shortest_pause,
                                longest_pause);
    };
    std::string last_error;
    while (!is_complete() && sleep_unless_stopped(pause(), stop)) {
        try {
            follow_edits();
            ask_system(stop);
            std::optional<Host> host = stop.stop_requested() ? std::nullopt : connect();
            if (!host) {
                break;
            }
            attempt_again(*host);
            publish(address);
        } catch (const std::runtime_error &error) {
            // A host that is stopping drops the call that it was answering.
            if (!stop.stop_requested() && std::exchange(last_error, error.what()) != error.what()) {
                print_message("cannot apply what is pending for now: " + last_error);
            }
        }
    }
    write_pending(address, {});
}

void StartUp::attempt_again(Host &host) {
    for (const Config::UnitChange &change : attempt(access_to(host)).units) {
        print_message(fmt::format("{} unit {}", change.before ? "changed" : "added",
                                  detail::text(change.after.name)));
    }
}

void StartUp::ask_system(const std::stop_token &stop) {
    names_.look_up(lines_.names(), patience_with_names, stop);
    if (scans_ && (!scan_ || !scan_->problems.empty() || lines_.needs_scan())) {
        scan_ = scanner_.scan(patience_with_drivers, stop);
    }
}

Config::Changes StartUp::attempt(const HostAccess &host) {
    const detail::MachineScan scan = scan_.value_or(detail::MachineScan());
    Config::Changes changes = lines_.attempt(host, scan.units, names_);
    print_warnings_in_child(changes, host.state);

    std::vector<std::string> problems = scan.problems;
    std::ranges::copy(lines_.problems(), std::back_inserter(problems));
    const std::set<std::string> reported(problems_.begin(), problems_.end());
    for (const std::string &problem : problems) {
        if (!reported.contains(problem)) {
            print_message("skipped for now: " + problem);
        }
    }
    problems_ = std::move(problems);
    return changes;
}

/// Taking a line out of the file is how an administrator gives up on it.
void StartUp::follow_edits() {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path_, error)) {
        return;
    }
    try {
        const Config now(path_, Config::Names::later);
        lines_.follow_edits(now);
    } catch (const UsageError &) {
        // `apply` tells whoever is editing it.
    }
}

} // namespace hetsched::ctl
