// SPDX-License-Identifier: MIT
#include "hetsched-ctl/start_up/pending_lines.hpp"

#include "base/abi.hpp"
#include "control/format.hpp"

#include <algorithm>

namespace hetsched::ctl {
namespace {

using detail::text;

std::string identity_of(const hetsched_unit &unit) {
    return std::string(text(unit.identity));
}

std::uint64_t value_in(const Rules &rules, const hetsched_rule &rule) {
    const hetsched_rule *found = rules.find(rule);
    return found != nullptr ? found->value : 0;
}

bool admits_only(const hetsched_unit &unit, std::uint32_t gid) {
    return (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0 && unit.gid == gid;
}

} // namespace

PendingLines::PendingLines(const Config &config) : path_(config.path()) {
    for (const Config::UnitLine &line : config.unit_lines()) {
        units_.push_back({line});
    }
    for (const Config::RuleLine &line : config.rule_lines()) {
        rules_.push_back({line});
    }
}

std::set<AccountName> PendingLines::names() const {
    std::set<AccountName> names;
    const auto add = [&](const auto &pending) {
        if (pending.line.account) {
            names.insert(*pending.line.account);
        }
    };
    std::ranges::for_each(units_, add);
    std::ranges::for_each(rules_, add);
    return names;
}

bool PendingLines::needs_scan() const {
    return !device_problems_.empty() ||
           std::ranges::any_of(units_, [](const PendingUnit &unit) { return !unit.interim_gid; });
}

void PendingLines::follow_edits(const Config &now) {
    const auto follow = [&](auto &pending_lines, const auto &lines) {
        std::map<std::vector<std::string>, unsigned> numbers;
        for (const auto &line : lines) {
            numbers[line.words] = line.number;
        }
        for (auto &pending : pending_lines) {
            const auto found = numbers.find(pending.line.words);
            pending.times_missing = found == numbers.end() ? pending.times_missing + 1 : 0;
            pending.line.number = found == numbers.end() ? pending.line.number : found->second;
        }
        std::erase_if(pending_lines, [](const auto &pending) { return pending.times_missing > 1; });
    };
    follow(units_, now.unit_lines());
    follow(rules_, now.rule_lines());
}

Config::Changes PendingLines::attempt(const HostAccess &host, const Units &devices,
                                      const NameLookup &lookup) {
    if (is_first_attempt_) {
        rules_at_start_ = host.state.rules;
    }
    // Rules come first, so that a new unit's first grant obeys them.
    Config::Changes made;
    attempt_rules(host, lookup, made);
    attempt_units(host, devices, lookup, made);
    drop_applied(rules_);
    drop_applied(units_);
    is_first_attempt_ = false;
    return made;
}

void PendingLines::attempt_rules(const HostAccess &host, const NameLookup &lookup,
                                 Config::Changes &made) {
    for (auto &pending : rules_) {
        if (pending.times_missing != 0) {
            continue;
        }
        try {
            hetsched_rule rule = pending.line.rule;
            rule.id = pending.line.account ? lookup.id(*pending.line.account) : rule.id;
            hetsched_rule before = rule;
            before.value = value_in(host.state.rules, rule);
            if (rules_applied_.contains(Rules::key(rule)) ||
                before.value != value_in(rules_at_start_, rule)) {
                report(pending.line.number, "this rule has been set already, and stays as it is");
            } else if (before.value != rule.value) {
                check_supported(host.state.limits, rule);
                if (const int error = host.set_rule(rule)) {
                    fail("the host refuses the rule: {}", detail::explain(error));
                }
                made.rules.push_back({before, rule});
            }
            rules_applied_.insert(Rules::key(rule));
            pending.problem.clear();
        } catch (const std::runtime_error &error) {
            pending.problem = error.what();
        }
    }
}

void PendingLines::attempt_units(const HostAccess &host, const Units &devices,
                                 const NameLookup &lookup, Config::Changes &made) {
    Units units = host.state.units;
    const auto plan_lines = [&](bool before_scan) {
        for (PendingUnit &pending : units_) {
            if (pending.line.names_device() != before_scan || pending.times_missing != 0) {
                continue;
            }
            try {
                Units planned = units;
                plan_line(pending, planned, host.state, lookup);
                units = std::move(planned);
            } catch (const UsageError &error) {
                pending.problem = error.what();
            }
        }
    };
    plan_lines(true);
    plan_devices(devices, units);
    plan_lines(false);

    device_problems_.clear();
    for (const Config::UnitChange &change : Config::differences(host.state.units, units)) {
        if (const int error = host.change_unit(change)) {
            note_refusal(change, error);
        } else {
            made.units.push_back(change);
        }
    }
}

/// A unit whose group is not known gets its other settings, and admits only root's group, or the
/// one that it admits already. To skip the line would open the unit to everyone.
void PendingLines::plan_line(PendingUnit &pending, Units &units, const Config::HostState &host,
                             const NameLookup &lookup) const {
    const Config::UnitLine &line = pending.line;
    const hetsched_unit *on_host = find_by_name(host.units, text(line.unit.name));
    if (pending.interim_gid &&
        (on_host == nullptr || !admits_only(*on_host, *pending.interim_gid))) {
        pending.problem.clear(); // someone has removed the unit, or has chosen its group
        return;
    }

    hetsched_unit &unit = Config::find_or_add(units, line.unit);
    const bool was_restricted = (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0;
    const std::uint32_t gid_before = unit.gid;
    if (!pending.interim_gid) {
        const bool keep_settings = !is_first_attempt_ && on_host != nullptr;
        const auto scanned = scanned_memory_.find(identity_of(unit));
        const std::uint64_t memory = scanned != scanned_memory_.end() ? scanned->second : 0;
        (keep_settings ? line.settings.except_changed(unit, memory) : line.settings)
            .apply(unit, host.limits);
        if (!line.account || (keep_settings && was_restricted)) {
            pending.problem.clear();
            return;
        }
    }
    try {
        unit.gid = line.account ? lookup.id(*line.account) : unit.gid;
        pending.problem.clear();
    } catch (const UsageError &error) {
        unit.gid = pending.interim_gid.emplace(was_restricted ? gid_before : 0);
        pending.problem = fmt::format("{}. Until then, {} admits only root and gid {}",
                                      error.what(), text(unit.name), unit.gid);
    }
}

void PendingLines::plan_devices(const Units &devices, Units &units) {
    for (const hetsched_unit &unit : units) {
        devices_seen_.insert(identity_of(unit));
    }
    for (const hetsched_unit &device : devices) {
        const std::string identity = identity_of(device);
        scanned_memory_[identity] = device.memory;
        const auto added = devices_added_.find(identity);
        if (const hetsched_unit *known = find_by_device(units, device); known == nullptr) {
            // A device that has had a unit has lost it to an administrator.
            if (!devices_seen_.contains(identity)) {
                devices_added_[identity] = add_device(units, device);
            }
        } else if (added != devices_added_.end() && (device.kinds & ~known->kinds) != 0) {
            // OpenCL showed the card before CUDA had started.
            hetsched_unit &unit = units[known - units.data()];
            unit.kinds |= device.kinds;
            unit.memory = unit.memory == added->second.memory ? device.memory : unit.memory;
        }
        devices_seen_.insert(identity);
    }
}

void PendingLines::note_refusal(const Config::UnitChange &change, int error) {
    const std::string_view name = text(change.after.name);
    const std::string problem =
        fmt::format("the host refuses unit {}: {}", name, detail::explain(error));
    const auto line = std::ranges::find(
        units_, name, [](const PendingUnit &pending) { return text(pending.line.unit.name); });
    (line != units_.end() ? line->problem : device_problems_.emplace_back()) = problem;
    if (!change.before) {
        devices_seen_.erase(identity_of(change.after));
    }
    if (line != units_.end() && line->interim_gid &&
        !(change.before && admits_only(*change.before, *line->interim_gid))) {
        line->interim_gid.reset();
    }
}

void PendingLines::report(unsigned line, std::string_view what) const {
    print_message(fmt::format("{}:{}: {}", printable(path_), line, what));
}

template <typename Line> void PendingLines::drop_applied(std::vector<Pending<Line>> &lines) const {
    std::set<unsigned> applied; // a line may have two rules
    std::erase_if(lines, [&](const Pending<Line> &pending) {
        if (pending.problem.empty() && !is_first_attempt_ &&
            applied.insert(pending.line.number).second) {
            report(pending.line.number, "no longer pending");
        }
        return pending.problem.empty();
    });
}

std::vector<std::string> PendingLines::problems() const {
    std::vector<std::string> all = device_problems_;
    const auto add = [&](const auto &pending) {
        all.push_back(
            fmt::format("{}:{}: {}", printable(path_), pending.line.number, pending.problem));
    };
    std::ranges::for_each(units_, add);
    std::ranges::for_each(rules_, add);
    all.erase(std::unique(all.begin(), all.end()), all.end()); // a line may have two rules
    return all;
}

} // namespace hetsched::ctl
