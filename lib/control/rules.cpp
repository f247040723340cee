// SPDX-License-Identifier: MIT
#include "control/rules.hpp"

#include "base/abi.hpp"
#include "control/cgroup.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"

#include <sched/glob.h>

#include <utility>

namespace hetsched::ctl {
namespace {

bool is_percent(const hetsched_rule &rule) {
    return rule.setting == HETSCHED_SETTING_PRIORITY || rule.setting == HETSCHED_SETTING_TIME_LIMIT;
}

} // namespace

const char *party_type(const hetsched_rule &rule) {
    constexpr std::array names{"user", "cgroup", "group"};
    return rule.type < names.size() ? names[rule.type] : "unknown";
}

std::string party_name(const hetsched_rule &rule) {
    switch (rule.type) {
    case HETSCHED_GROUP_USER:
        return user_name(rule.id);
    case HETSCHED_GROUP_GID:
        return group_name(rule.id);
    default:
        return std::string(detail::text(rule.path));
    }
}

std::string party_text(const hetsched_rule &rule) {
    return fmt::format("{}{} {}", is_pattern(rule) ? "each " : "", party_type(rule),
                       printable(party_name(rule)));
}

const char *setting_name(std::uint32_t setting) {
    constexpr std::array names{"weight", "priority", "time limit", "memory limit"};
    return setting < names.size() ? names[setting] : "unknown";
}

std::string value_text(const hetsched_rule &rule) {
    if (rule.setting == HETSCHED_SETTING_MEMORY_LIMIT) {
        return size_text(rule.value);
    }
    return is_percent(rule) ? percent_text(rule.value) : std::to_string(rule.value);
}

std::string on_unit_text(const hetsched_rule &rule) {
    return rule.unit[0] != '\0' ? " on " + printable(detail::text(rule.unit)) : "";
}

std::string rule_text(const hetsched_rule &rule) {
    return fmt::format("the {} of {}{}", setting_name(rule.setting), party_text(rule),
                       on_unit_text(rule));
}

double value_number(const hetsched_rule &rule) {
    const auto value = static_cast<double>(rule.value);
    return is_percent(rule) ? value / HETSCHED_WHOLE_UNIT : value;
}

bool is_plain_weight(const hetsched_rule &rule) {
    return rule.setting == HETSCHED_SETTING_WEIGHT && rule.unit[0] == '\0' &&
           (rule.type == HETSCHED_GROUP_USER || rule.type == HETSCHED_GROUP_CGROUP);
}

bool is_pattern(const hetsched_rule &rule) {
    return rule.type == HETSCHED_GROUP_CGROUP && hs_is_glob(party_name(rule).c_str());
}

hetsched_rule cgroup_party(std::string_view path) {
    auto party = detail::sized<hetsched_rule>();
    party.type = HETSCHED_GROUP_CGROUP;
    detail::set_text(party.path, path);
    return party;
}

void check_footprints(const hetsched_info &host, std::string_view action) {
    if ((host.features & HETSCHED_FEATURE_FOOTPRINTS) == 0) {
        fail("cannot {}: the running host is too old to count programs' memory; upgrade it, then "
             "reload the module or restart `hetsched-ctl serve`",
             action);
    }
}

void check_supported(const hetsched_info &host, const hetsched_rule &rule) {
    if ((host.features & HETSCHED_FEATURE_RULES) == 0 && !is_plain_weight(rule)) {
        fail("cannot set {}: the running host is from before release 1.1, and has only weights "
             "for users and cgroups on all units; upgrade it, then reload the module or restart "
             "`hetsched-ctl serve`",
             rule_text(rule));
    }
    // Such a host would take the path for a name. It may have one like that to forget.
    if ((host.features & HETSCHED_FEATURE_PATTERNS) == 0 && is_pattern(rule) && rule.value != 0) {
        fail("cannot set {}: the running host is too old to know patterns; upgrade it, then reload "
             "the module or restart `hetsched-ctl serve`",
             rule_text(rule));
    }
    if (rule.setting == HETSCHED_SETTING_MEMORY_LIMIT) {
        check_footprints(host, "set " + rule_text(rule));
    }
}

Rules::Key Rules::key(const hetsched_rule &rule) {
    return {rule.setting, rule.type, rule.id, std::string(detail::text(rule.path)),
            std::string(detail::text(rule.unit))};
}

Rules::Rules(std::vector<hetsched_rule> rules) {
    // A later rule replaces an earlier one with the same key, and a value of zero forgets it.
    std::map<Key, std::size_t> latest;
    for (std::size_t i = 0; i < rules.size(); ++i) {
        const auto [entry, is_new] = latest.try_emplace(key(rules[i]), i);
        if (!is_new) {
            rules[entry->second].value = std::exchange(rules[i].value, 0);
        }
    }
    for (const hetsched_rule &rule : rules) {
        if (rule.value != 0) {
            index_[key(rule)] = rules_.size();
            rules_.push_back(rule);
        }
        if (rule.value != 0 && is_pattern(rule)) {
            patterns_.push_back(party_name(rule));
        }
    }
    std::ranges::sort(patterns_, [](const std::string &a, const std::string &b) {
        return hs_glob_overrides(a.c_str(), b.c_str());
    });
    patterns_.erase(std::unique(patterns_.begin(), patterns_.end()), patterns_.end());
}

const hetsched_rule *Rules::find(const hetsched_rule &like) const {
    const auto found = index_.find(key(like));
    return found != index_.end() ? &rules_[found->second] : nullptr;
}

const hetsched_rule *Rules::own(hetsched_rule party, std::uint32_t setting,
                                std::string_view unit) const {
    party.setting = setting;
    detail::set_text(party.unit, unit);
    if (const hetsched_rule *rule = find(party)) {
        return rule;
    }
    detail::set_text(party.unit, "");
    return find(party);
}

const hetsched_rule *Rules::in_force(const hetsched_rule &party, std::uint32_t setting,
                                     std::string_view unit) const {
    const hetsched_rule *rule = own(party, setting, unit);
    if (party.type != HETSCHED_GROUP_CGROUP || is_pattern(party)) {
        return rule;
    }
    for (const std::string &pattern : patterns_) {
        if (rule == nullptr && names_cgroup(pattern, detail::text(party.path))) {
            rule = own(cgroup_party(pattern), setting, unit);
        }
    }
    return rule;
}

std::vector<hetsched_rule> Rules::in_force(std::uint32_t setting, std::string_view unit) const {
    std::vector<hetsched_rule> found;
    for (const hetsched_rule &rule : rules_) {
        if (rule.setting == setting && in_force(rule, setting, unit) == &rule) {
            found.push_back(rule);
        }
    }
    return found;
}

void Rules::check_patterns() const {
    constexpr std::size_t most = 64;
    if (patterns_.size() > most) {
        fail_usage("that makes {} patterns for cgroups, and a host holds at most {}; forget some, "
                   "or let one stand for several",
                   patterns_.size(), most);
    }
}

std::vector<std::string> Rules::summary(std::string_view unit) const {
    constexpr std::size_t most = 8;
    std::vector<std::string> lines;
    for (const auto setting :
         {HETSCHED_SETTING_PRIORITY, HETSCHED_SETTING_TIME_LIMIT, HETSCHED_SETTING_MEMORY_LIMIT}) {
        const std::vector<hetsched_rule> rules = in_force(setting, unit);
        if (rules.empty()) {
            continue;
        }
        std::string &line = lines.emplace_back(setting_name(setting));
        for (std::size_t i = 0; i < std::min(rules.size(), most); ++i) {
            line += fmt::format("{} {} for {}", i == 0 ? ":" : ",", value_text(rules[i]),
                                party_text(rules[i]));
        }
        if (rules.size() > most) {
            line += fmt::format(", and {} more", rules.size() - most);
        }
    }
    return lines;
}

Rules Rules::with(const std::vector<hetsched_rule> &changes) const {
    std::vector<hetsched_rule> rules = rules_;
    rules.insert(rules.end(), changes.begin(), changes.end());
    return Rules(std::move(rules));
}

} // namespace hetsched::ctl
