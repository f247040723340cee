// SPDX-License-Identifier: MIT
// hetsched-ctl apply
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/host.hpp"
#include "hetsched-ctl/config/config.hpp"
#include "serve/server.hpp"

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

void apply(const Arguments &arguments) {
    const Config config(arguments.has("FILE") ? arguments.at("FILE") : system_config);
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
             {"--check", nullptr, "Only say what would change, or what is wrong"}},
            apply};
}

} // namespace hetsched::ctl
