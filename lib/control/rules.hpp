// SPDX-License-Identifier: MIT
// Rules: the weights, priorities and limits of parties. A party is a user, a Unix group or a
// cgroup.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace hetsched::ctl {

/// "user", "group" or "cgroup".
const char *party_type(const hetsched_rule &rule);

/// "alice", "/a/b". It is not escaped.
std::string party_name(const hetsched_rule &rule);

/// "user alice", "cgroup /a/b", "each cgroup /a/*".
std::string party_text(const hetsched_rule &rule);

/// "weight", "priority", "time limit" or "memory limit".
const char *setting_name(std::uint32_t setting);

/// "300", "12.5%", "8G".
std::string value_text(const hetsched_rule &rule);

/// " on gpu0", or nothing for a rule that holds on every unit.
std::string on_unit_text(const hetsched_rule &rule);

/// "the weight of user alice on gpu0".
std::string rule_text(const hetsched_rule &rule);

/// A weight, bytes, or a fraction of a unit's time from 0 to 1.
double value_number(const hetsched_rule &rule);

/// Whether this is a user's or a cgroup's weight on every unit, which is all that
/// HETSCHED_WEIGHT_SET and a host without HETSCHED_FEATURE_RULES know.
bool is_plain_weight(const hetsched_rule &rule);

/// Whether the rule is for each cgroup that matches its path.
bool is_pattern(const hetsched_rule &rule);

/// A rule that has only its party.
hetsched_rule cgroup_party(std::string_view path);

/// Throws "cannot ACTION: ..." if the host is too old to count, limit and park memory.
void check_footprints(const hetsched_info &host, std::string_view action);

/// Throws if the host is too old to hold the rule.
void check_supported(const hetsched_info &host, const hetsched_rule &rule);

/// A host's table of rules.
class Rules {
  public:
    /// What a host has at most one rule for: a setting, a party and a unit.
    using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::string, std::string>;
    static Key key(const hetsched_rule &rule);

    Rules() = default;
    explicit Rules(std::vector<hetsched_rule> rules);

    /// Oldest first.
    [[nodiscard]] const std::vector<hetsched_rule> &all() const { return rules_; }

    /// The rule with the same key, or null.
    [[nodiscard]] const hetsched_rule *find(const hetsched_rule &like) const;

    /// The rule that gives `party`'s party its `setting` on `unit`, or null. For a cgroup that may
    /// be a pattern's.
    [[nodiscard]] const hetsched_rule *in_force(const hetsched_rule &party, std::uint32_t setting,
                                                std::string_view unit) const;

    /// Every party's rule for `setting` on `unit`.
    [[nodiscard]] std::vector<hetsched_rule> in_force(std::uint32_t setting,
                                                      std::string_view unit) const;

    /// Throws if the table has more patterns than a host can hold.
    void check_patterns() const;

    /// The priorities and the two kinds of limit on `unit`, in a line each if there are any.
    [[nodiscard]] std::vector<std::string> summary(std::string_view unit) const;

    /// The table as it would be after HETSCHED_RULE_SET with each of `changes`.
    [[nodiscard]] Rules with(const std::vector<hetsched_rule> &changes) const;

  private:
    [[nodiscard]] const hetsched_rule *own(hetsched_rule party, std::uint32_t setting,
                                           std::string_view unit) const;

    std::vector<hetsched_rule> rules_;
    std::map<Key, std::size_t> index_;
    std::vector<std::string> patterns_; ///< each overrides those after it
};

} // namespace hetsched::ctl
