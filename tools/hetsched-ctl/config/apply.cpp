// SPDX-License-Identifier: MIT
// hetsched-ctl apply
#include "base/spawn.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "hetsched-ctl/start_up/start_up.hpp"
#include "serve/server.hpp"

#include <fcntl.h>

#include <cstring>
#include <functional>

namespace hetsched::ctl {
namespace {

std::string action(const Config::UnitChange &change) {
    return fmt::format("{} unit {}", change.before ? "change" : "add",
                       detail::text(change.after.name));
}

std::string action(const Config::RuleChange &change) {
    const hetsched_rule &rule = change.after;
    return rule.value == 0
               ? "forget " + rule_text(rule)
               : fmt::format("give {} the {} {}{}", party_text(rule), setting_name(rule.setting),
                             value_text(rule), on_unit_text(rule));
}

void print_changes(const Config::Changes &changes, std::string_view prefix) {
    for (const auto &change : changes.units) {
        fmt::print("{}{}\n", prefix, action(change));
    }
    for (const auto &change : changes.rules) {
        fmt::print("{}{}\n", prefix, action(change));
    }
    if (changes.units.empty() && changes.rules.empty()) {
        fmt::print("nothing to change\n");
    }
}

/// Applies changes to a host, and rolls them back unless commit() is called. The file has been
/// checked by now, but the host may run out of memory, or someone else may change it meanwhile.
class Transaction {
  public:
    explicit Transaction(Host &host) : host_(host) {}
    Transaction(const Transaction &) = delete;
    Transaction &operator=(const Transaction &) = delete;
    ~Transaction() {
        for (; !undo_.empty(); undo_.pop_back()) {
            undo_.back()();
        }
    }

    void make(const Config::UnitChange &change) {
        hetsched_unit unit = change.after;
        host_.check(host_.call(change.before ? HETSCHED_UNIT_SET : HETSCHED_UNIT_ADD, unit),
                    action(change));
        if (change.before) {
            undo_with(HETSCHED_UNIT_SET, *change.before);
        } else {
            auto target = detail::sized<hetsched_target>();
            target.unit = unit.id;
            undo_with(HETSCHED_UNIT_REMOVE, target);
        }
    }

    void make(const Config::RuleChange &change) {
        host_.check(host_.set_rule(change.after), action(change));
        undo_.emplace_back([this, rule = change.before] { return host_.set_rule(rule); });
    }

    void commit() { undo_.clear(); }

  private:
    template <typename T> void undo_with(unsigned command, T arg) {
        undo_.emplace_back([this, command, arg]() mutable { return host_.call(command, arg); });
    }

    Host &host_;
    std::vector<std::function<int()>> undo_;
};

Config::HostState state_of(Host &host) {
    return {host.info(), host.units(), host.rules()};
}

/// If no host is running, the file is checked against an empty one.
void dry_run(const Config &config) {
    if (detail::connect_shared().connection) {
        Host host;
        const Config::Changes changes = config.changes(state_of(host));
        print_changes(changes, "would ");
        changes.print_warnings(host.snapshot());
    } else {
        const Config::Changes changes = config.changes({serve::Server().limits()});
        print_changes(changes, "a new host would ");
        changes.print_warnings({});
    }
}

/// Makes the first attempt, closes `ready` after writing a byte to it, and makes the others.
int start_up_in_background(const Config &config, Fd ready) {
    StartUp start_up(config);
    std::optional<Host> host;
    const Config::Changes changes =
        start_up.begin([&] { return StartUp::access_to(host.emplace()); });
    const std::string address = host->address();
    host.reset();
    start_up.publish(address);
    for (const auto &change : changes.units) {
        fmt::print("{}\n", action(change));
    }
    fmt::print("set {}\n", counted(changes.rules.size(), "rule"));
    // Whoever reads our output waits for its end.
    if (std::freopen("/dev/null", "w", stdout) == nullptr ||
        write(Fd(std::move(ready)).get(), "", 1) != 1) {
        return 1;
    }
    start_up.complete(address, [&]() -> std::optional<Host> {
        detail::Connected again = address == detail::device_path ? detail::connect_kernel()
                                                                 : detail::connect_socket(address);
        if (again.error == -ENOENT || again.error == -ECONNREFUSED) {
            return std::nullopt;
        }
        return StartUp::host_from(std::move(again));
    });
    return 0;
}

/// Returns after the first attempt. A child stays for as long as anything is pending.
void apply_at_start_up(const Config &config) {
    {
        // Otherwise every line would be skipped. A host refuses this before it looks at it.
        Host host;
        auto none = detail::sized<hetsched_target>();
        if (const int error = host.call(HETSCHED_UNIT_REMOVE, none); error == -EPERM) {
            host.check(error, "configure the host");
        }
    }
    std::array<int, 2> ends{-1, -1};
    const bool piped = pipe2(ends.data(), O_CLOEXEC) == 0;
    const Fd reader(ends[0]);
    const pid_t child =
        piped ? detail::fork_child([&] { return start_up_in_background(config, Fd(ends[1])); })
              : -errno;
    close(ends[1]);
    if (child < 0) {
        fail("cannot start a process: {}; raise `ulimit -u` or `ulimit -n`", std::strerror(-child));
    }
    if (char byte = 0; read(reader.get(), &byte, 1) != 1) {
        fail("the configuration has not been applied; mend what is named above, and try again");
    }
}

void apply(const Arguments &arguments) {
    const std::string path = arguments.has("FILE") ? arguments.at("FILE") : system_config;
    if (arguments.has("--start-up")) {
        if (arguments.has("--check")) {
            fail_usage("--check and --start-up contradict each other; give one of them");
        }
        apply_at_start_up(Config(path, Config::Names::later));
        return;
    }
    const Config config(path);
    if (arguments.has("--check")) {
        dry_run(config);
        return;
    }
    Host host;
    const Config::Changes changes = config.changes(state_of(host));
    Snapshot before = host.snapshot();
    Transaction transaction(host);
    // Rules come first: rolling one back disturbs no task, and a new unit's first grant obeys
    // them.
    for (const auto &change : changes.rules) {
        transaction.make(change);
    }
    for (const auto &change : changes.units) {
        transaction.make(change);
    }
    transaction.commit();
    print_changes(changes, "");
    changes.print_warnings(std::move(before));
}

} // namespace

Command apply_command() {
    return {"apply",
            "Set units and rules from a file: all, or none",
            {{"FILE", "", "Default: /etc/hetsched/hetsched.conf"},
             {"--check", nullptr, "Only say what would change, or what is wrong"},
             {"--start-up", nullptr, "Apply each line as soon as it can be"}},
            apply};
}

} // namespace hetsched::ctl
