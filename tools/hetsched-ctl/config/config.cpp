// SPDX-License-Identifier: MIT
#include "hetsched-ctl/config/config.hpp"

#include "base/abi.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "control/format.hpp"
#include "control/parse.hpp"
#include "control/rule_warnings.hpp"
#include "hetsched-ctl/config/words.hpp"
#include "hetsched-ctl/parser.hpp"
#include "hetsched-ctl/rule/commands.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

namespace hetsched::ctl {
namespace {

using detail::text;

std::string contents(const std::string &path) {
    constexpr std::size_t longest = 4U << 20;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string all;
    std::array<char, 4096> block{};
    for (ssize_t got = 1; got != 0;) {
        if (!file || (got = read(file.get(), block.data(), block.size())) < 0) {
            const char *cause = std::strerror(errno);
            fail_usage("cannot read {}: {}; name a file as hetsched.conf(5) describes", quote(path),
                       cause);
        }
        if (all.append(block.data(), got).size() > longest) {
            fail_usage("{} is longer than {}; name a configuration file", quote(path),
                       size_text(longest));
        }
    }
    return all;
}

const std::vector<Option> &unit_options() {
    static const auto options = UnitSettings::options(
        {{"NAME", "", "", true}, {"--kind", "KINDS", ""}, {"--identity", "TEXT", ""}});
    return options;
}

void check_count(std::size_t count, std::size_t most, std::string_view noun) {
    if (count > most) {
        fail_usage("the host has room for {}; name fewer", counted(most, noun));
    }
}

} // namespace

hetsched_unit &Config::find_or_add(Units &units, const hetsched_unit &wanted) {
    const std::string_view name = text(wanted.name);
    const std::string_view identity = text(wanted.identity);
    if (const hetsched_unit *unit = find_by_name(units, name)) {
        if ((wanted.kinds != 0 && wanted.kinds != unit->kinds) ||
            (!identity.empty() && identity != text(unit->identity))) {
            fail_usage(
                "unit {} has other kinds or another identity, which cannot change; leave them "
                "out, or remove the unit first",
                name);
        }
        return units[unit - units.data()];
    }
    if (wanted.kinds == 0) {
        fail_usage("there is no unit {}; give --kind to add it, or use a name that `scan` finds",
                   name);
    }
    if (const hetsched_unit *other = find_by_identity(units, identity)) {
        fail_usage("unit {} has that identity already; use that unit, or remove it first",
                   text(other->name));
    }
    return units.emplace_back(wanted);
}

template <typename Action> void Config::at_line(unsigned line, Action action) const {
    try {
        action();
    } catch (const UsageError &error) {
        fail_usage("{}:{}: {}", printable(path_), line, error.what());
    }
}

Config::Config(std::string path, Names names) : path_(std::move(path)), names_(names) {
    const std::string all = contents(path_);
    unsigned number = 0;
    for (std::string_view rest = all; !rest.empty();) {
        const std::string_view line = detail::without_byte_order_mark(detail::take_line(rest));
        at_line(++number, [&] { read_line({number, split_words(line)}); });
    }
}

Config Config::without_file(bool scans) {
    Config config;
    if (scans) {
        config.scan_line_ = 0;
    }
    return config;
}

Arguments Config::parse(Line &line, const std::vector<Option> &options) const {
    Arguments arguments = parse_config_line(line.words, options);
    for (const char *option : {"--user", "--group"}) {
        if (names_ == Names::later && arguments.has(option) && !is_numeric(arguments.at(option))) {
            line.account = {option, arguments.at(option)};
            arguments.set(option, "0");
        }
    }
    return arguments;
}

void Config::add_rule(const Line &line, const hetsched_rule &rule) {
    const std::string name = line.account ? line.account->name : "";
    const auto [other, is_new] = rule_numbers_.try_emplace({Rules::key(rule), name}, line.number);
    if (!is_new) {
        fail_usage("line {} is about {}{} too, with the same setting; keep one of them",
                   other->second,
                   line.account ? party_type(rule) + (' ' + printable(name)) : party_text(rule),
                   on_unit_text(rule));
    }
    rules_.push_back({line, rule});
}

void Config::read_line(Line line) {
    const std::vector<std::string> &words = line.words;
    if (words.empty()) {
        return;
    }
    if (words[0] == "scan") {
        parse(line, {});
        scan_line_ = line.number;
    } else if (words[0] == "unit") {
        const Arguments arguments = parse(line, unit_options());
        const hetsched_unit unit = unit_from_arguments(arguments);
        for (const UnitLine &other : units_) {
            if (text(other.unit.name) == text(unit.name)) {
                fail_usage("line {} is about unit {} too; make the two one", other.number,
                           text(unit.name));
            }
        }
        units_.push_back({line, unit, UnitSettings(arguments)});
    } else if (const auto options = rule_options(words[0]); !options.empty()) {
        for (const hetsched_rule &rule : rules_from_arguments(words[0], parse(line, options))) {
            add_rule(line, rule);
        }
    } else {
        fail_usage("a line cannot begin with {}; use scan, unit, weight, priority, limit or #",
                   quote(words[0]));
    }
}

std::vector<Config::UnitChange> Config::unit_changes(const HostState &host) const {
    Units units = host.units;
    const auto apply_lines = [&](bool before_scan) {
        for (const UnitLine &line : units_) {
            if (line.names_device() != before_scan) {
                continue;
            }
            at_line(line.number, [&] {
                line.settings.apply(find_or_add(units, line.unit), host.limits);
                check_count(units.size(), host.limits.max_units, "unit");
            });
        }
    };
    apply_lines(true);
    if (scan_line_) {
        at_line(*scan_line_, [&] {
            for (const hetsched_unit &device : scan_devices()) {
                if (find_by_device(units, device) == nullptr) {
                    add_device(units, device);
                }
            }
            check_count(units.size(), host.limits.max_units, "unit");
        });
    }
    apply_lines(false);
    return differences(host.units, units);
}

std::vector<Config::UnitChange> Config::differences(const Units &before, const Units &after) {
    std::vector<UnitChange> changes;
    for (std::size_t i = 0; i < after.size(); ++i) {
        if (i >= before.size()) {
            changes.push_back({std::nullopt, after[i]});
        } else if (std::memcmp(&after[i], &before[i], sizeof after[i]) != 0) {
            changes.push_back({before[i], after[i]});
        }
    }
    return changes;
}

std::vector<Config::RuleChange> Config::rule_changes(const HostState &host) const {
    std::vector<RuleChange> changes;
    std::size_t count = host.rules.all().size();
    for (const RuleLine &line : rules_) {
        const hetsched_rule *found = host.rules.find(line.rule);
        hetsched_rule before = line.rule;
        before.value = found != nullptr ? found->value : 0;
        if (before.value != line.rule.value) {
            count += before.value == 0 ? 1 : 0;
            count -= line.rule.value == 0 ? 1 : 0;
            check_supported(host.limits, line.rule);
            at_line(line.number, [&] { check_count(count, host.limits.max_weights, "rule"); });
            changes.push_back({before, line.rule});
        }
    }
    std::vector<hetsched_rule> changed;
    std::ranges::transform(changes, std::back_inserter(changed), &RuleChange::after);
    host.rules.with(changed).check_patterns();
    return changes;
}

void Config::Changes::print_warnings(Snapshot before) const {
    std::vector<hetsched_rule> changed;
    std::ranges::transform(rules, std::back_inserter(changed), &RuleChange::after);
    Snapshot after = std::move(before);
    after.rules = after.rules.with(changed);
    for (const UnitChange &change : units) {
        if (!change.before) {
            after.units.push_back({.unit = change.after});
        }
    }
    print_rule_warnings(after, changed);
}

Config::Changes Config::changes(const HostState &host) const {
    return {unit_changes(host), rule_changes(host)};
}

} // namespace hetsched::ctl
