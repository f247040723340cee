// SPDX-License-Identifier: MIT
// hetsched-ctl weight, priority and limit
#include "hetsched-ctl/rule/commands.hpp"

#include "control/cgroup.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "control/rule_warnings.hpp"
#include "hetsched-ctl/common/table.hpp"
#include "hetsched-ctl/unit/names.hpp"

#include <fstream>
#include <utility>

namespace hetsched::ctl {
namespace {

/// How a setting is written. A command may have several, and its --forget forgets them all.
struct SettingSyntax {
    hetsched_setting setting;
    std::string_view command;
    Option option;
    const char *title;  ///< of its column in the list
    const char *wanted; ///< what to ask for if it is missing
    std::uint64_t (*parse)(const std::string &value);
};

constexpr std::array<SettingSyntax, 4> setting_syntax{{
    {HETSCHED_SETTING_WEIGHT,
     "weight",
     {"WEIGHT", "", "1 to 10000; the default is 100"},
     "WEIGHT",
     "a WEIGHT from 1 to 10000",
     [](const std::string &value) -> std::uint64_t {
         return parse_number("the weight", value, 1, HETSCHED_MAX_WEIGHT);
     }},
    {HETSCHED_SETTING_PRIORITY,
     "priority",
     {"PERCENT", "", "The part of each unit's time, as in 30%"},
     "PRIORITY",
     "a PERCENT, as in 30%",
     [](const std::string &value) { return parse_percent("the priority", value); }},
    {HETSCHED_SETTING_TIME_LIMIT,
     "limit",
     {"--time", "PERCENT", "The most of each unit's time, as in 25%"},
     "TIME",
     "--time PERCENT, as in --time 25%",
     [](const std::string &value) { return parse_percent("--time", value); }},
    {HETSCHED_SETTING_MEMORY_LIMIT,
     "limit",
     {"--memory", "SIZE", "The most of each unit's memory, as in 8G"},
     "MEMORY",
     "--memory SIZE, as in --memory 8G",
     [](const std::string &value) { return parse_memory_limit("--memory", value); }},
}};

/// A rule with only its party and its unit.
hetsched_rule party_from_arguments(std::string_view command, const Arguments &arguments) {
    const auto given = [&](const char *option) { return arguments.has(option); };
    if (std::ranges::count_if(std::array{"--user", "--group", "--cgroup"}, given) != 1) {
        fail_usage("a {} belongs to one party; give one of --group, --user or --cgroup", command);
    }
    auto rule = detail::sized<hetsched_rule>();
    if (given("--user")) {
        rule.type = HETSCHED_GROUP_USER;
        rule.id = parse_user("--user", arguments.at("--user"));
    } else if (given("--group")) {
        rule.type = HETSCHED_GROUP_GID;
        rule.id = parse_group("--group", arguments.at("--group"));
    } else {
        std::ifstream mountinfo("/proc/self/mountinfo");
        rule.type = HETSCHED_GROUP_CGROUP;
        detail::set_text(rule.path, cgroup_path(arguments.at("--cgroup"), mountinfo));
    }
    if (given("--unit")) {
        hetsched_unit unit{};
        set_name(unit, arguments.at("--unit"));
        detail::set_text(rule.unit, detail::text(unit.name));
    }
    return rule;
}

void print_rule_table(const SettingSyntax &syntax, const std::vector<hetsched_rule> &rules) {
    const bool by_unit = std::ranges::any_of(rules, [](auto &rule) { return rule.unit[0] != 0; });
    Table table({{syntax.title, Table::right}, {"TYPE"}, {"NAME"}, {by_unit ? "UNIT" : ""}});
    for (const hetsched_rule &rule : rules) {
        const std::string_view every_unit = by_unit ? "(all)" : "";
        table.add({value_text(rule), party_type(rule), printable(party_name(rule)),
                   printable(rule.unit[0] != 0 ? detail::text(rule.unit) : every_unit)});
    }
    table.print();
}

void list_rules(std::string_view command, const Rules &all) {
    bool any = false;
    for (const SettingSyntax &syntax : setting_syntax) {
        std::vector<hetsched_rule> rules = all.all();
        std::erase_if(rules, [&](const auto &rule) { return rule.setting != syntax.setting; });
        if (syntax.command == command && !rules.empty()) {
            fmt::print("{}", std::exchange(any, true) ? "\n" : "");
            print_rule_table(syntax, rules);
        }
    }
    if (!any && command == "weight") {
        fmt::print("No weights are set; the default is {}.\n", HETSCHED_DEFAULT_WEIGHT);
    } else if (!any) {
        fmt::print("No {} is set.\n", command);
    }
}

/// Sets all of them, or none.
void set_rules(Host &host, std::vector<hetsched_rule> rules) {
    const hetsched_info info = host.info();
    const Rules before = host.rules();
    // A host that cannot hold a memory limit has none to forget.
    std::erase_if(rules, [&](const hetsched_rule &rule) {
        return rule.setting == HETSCHED_SETTING_MEMORY_LIMIT && rule.value == 0 &&
               before.find(rule) == nullptr;
    });
    for (const hetsched_rule &rule : rules) {
        check_supported(info, rule);
    }
    before.with(rules).check_patterns();
    for (auto rule = rules.begin(); rule != rules.end(); ++rule) {
        const int error = host.set_rule(*rule);
        for (auto made = rules.begin(); error != 0 && made != rule; ++made) {
            const hetsched_rule *old = before.find(*made);
            made->value = old != nullptr ? old->value : 0;
            host.check(host.set_rule(*made), "restore " + rule_text(*made));
        }
        host.check(error, "change " + rule_text(*rule));
    }
}

/// --forget removes one rule, and whoever gave it may think that the party now has none.
void report_remaining_rules(const Rules &rules, const hetsched_rule &forgotten) {
    for (const hetsched_rule &rule : rules.all()) {
        hetsched_rule same_unit = rule;
        detail::set_text(same_unit.unit, detail::text(forgotten.unit));
        if (Rules::key(same_unit) == Rules::key(forgotten) &&
            (rule.unit[0] == 0 || forgotten.unit[0] == 0)) {
            print_message(fmt::format("{} is still {}{}", rule_text(rule), value_text(rule),
                                      rule.unit[0] == 0 ? " on every unit" : ""));
        }
    }
    const hetsched_rule *left =
        rules.in_force(forgotten, forgotten.setting, detail::text(forgotten.unit));
    if (left != nullptr && is_pattern(*left) && !is_pattern(forgotten)) {
        print_message(fmt::format("{} is still {}, as for {}", rule_text(forgotten),
                                  value_text(*left), party_text(*left)));
    }
}

void list_or_set(std::string_view command, const Arguments &arguments) {
    if (arguments.count() == 0) {
        list_rules(command, Host().rules());
        return;
    }
    const auto rules = rules_from_arguments(command, arguments);
    Host host;
    set_rules(host, rules);
    const Snapshot snapshot = host.snapshot();
    for (const hetsched_rule &rule : rules) {
        if (rule.value == 0) {
            report_remaining_rules(snapshot.rules, rule);
        }
    }
    print_rule_warnings(snapshot, rules);
}

} // namespace

std::vector<Option> rule_options(std::string_view command) {
    std::vector<Option> options;
    for (const SettingSyntax &syntax : setting_syntax) {
        if (syntax.command == command) {
            options.push_back(syntax.option);
        }
    }
    if (!options.empty()) {
        options.insert(options.begin(),
                       {{"--user", "NAME_OR_UID", "For a user"},
                        {"--group", "NAME_OR_GID", "For a Unix group's members, together"},
                        {"--cgroup", "PATH", "For a cgroup, /a/b, or for each that matches /a/*"},
                        {"--unit", "NAME", "On this unit only; overrides a setting for all"}});
        options.push_back({"--forget", nullptr, "Remove the setting"});
    }
    return options;
}

std::vector<hetsched_rule> rules_from_arguments(std::string_view command,
                                                const Arguments &arguments) {
    hetsched_rule rule = party_from_arguments(command, arguments);
    const bool forget = arguments.has("--forget");
    std::vector<hetsched_rule> rules;
    std::string wanted;
    bool contradicts = false;
    for (const SettingSyntax &syntax : setting_syntax) {
        if (syntax.command != command) {
            continue;
        }
        wanted += fmt::format("{}, or ", syntax.wanted);
        contradicts |= arguments.has(syntax.option.name) && forget;
        if (arguments.has(syntax.option.name) || forget) {
            rule.setting = syntax.setting;
            rule.value = forget ? 0 : syntax.parse(arguments.at(syntax.option.name));
            rules.push_back(rule);
        }
    }
    if (rules.empty() || contradicts) {
        fail_usage("a {} is either set or forgotten; give {}--forget", command, wanted);
    }
    return rules;
}

Command weight_command() {
    return {"weight", "Set a party's weight, or list the weights", rule_options("weight"),
            [](const Arguments &arguments) { list_or_set("weight", arguments); }};
}

Command priority_command() {
    return {"priority", "Let a party go first for part of the time", rule_options("priority"),
            [](const Arguments &arguments) { list_or_set("priority", arguments); }};
}

Command limit_command() {
    return {"limit", "Limit a party's time or memory on each unit", rule_options("limit"),
            [](const Arguments &arguments) { list_or_set("limit", arguments); }};
}

} // namespace hetsched::ctl
