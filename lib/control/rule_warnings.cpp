// SPDX-License-Identifier: MIT
#include "control/rule_warnings.hpp"

#include "base/abi.hpp"
#include "control/cgroup.hpp"
#include "control/format.hpp"
#include "control/proc.hpp"

#include <fmt/core.h>

#include <fstream>
#include <iterator>

namespace hetsched::ctl {
namespace {

using detail::text;

bool children_have_cpu_weights(const std::filesystem::path &cgroup) {
    std::ifstream file(cgroup / "cgroup.subtree_control");
    const std::istream_iterator<std::string> end;
    return std::find(std::istream_iterator<std::string>(file), end, "cpu") != end;
}

/// The prolog names a job's cgroup before it exists, and by each name that Slurm might give it.
bool is_slurm_job(const hetsched_rule &rule) {
    return text(rule.path).find("/job_") != std::string_view::npos ||
           text(rule.path).find("slurmstepd.scope/") != std::string_view::npos;
}

class RuleChecker {
  public:
    RuleChecker(const Snapshot &snapshot, const Machine &machine)
        : snapshot_(snapshot), rules_(snapshot.rules), machine_(machine) {
        for (const hetsched_rule &rule : rules_.all()) {
            unit_names_.emplace(text(rule.unit));
            if (rule.setting != HETSCHED_SETTING_WEIGHT) {
                continue;
            }
            has_slurm_jobs_ |= is_slurm_job(rule);
            if (rule.type == HETSCHED_GROUP_GID) {
                group_weights_.push_back(rule);
            }
        }
    }

    void check(const hetsched_rule &rule) {
        if (rule.value != 0) {
            check_names(rule);
        }
        if (rule.setting == HETSCHED_SETTING_MEMORY_LIMIT) {
            check_memory_held(rule);
        } else if (rule.setting != HETSCHED_SETTING_WEIGHT) {
            // Forgetting a rule for one unit brings the one for all units into force there.
            for (const std::string &unit : unit_names_) {
                if (text(rule.unit).empty() || text(rule.unit) == unit) {
                    check_priorities(rule, unit);
                }
            }
        } else if (rule.value != 0 && rule.type != HETSCHED_GROUP_CGROUP) {
            check_cgroup_layout(rule);
            check_rivals(rule);
            check_overlapping_groups(rule);
        }
    }

    std::vector<std::string> warnings;

  private:
    template <typename... Args> void warn(fmt::format_string<Args...> format, Args &&...args) {
        std::string message = fmt::format(format, std::forward<Args>(args)...);
        if (seen_.insert(message).second) {
            warnings.push_back(std::move(message));
        }
    }

    void check_names(const hetsched_rule &rule) {
        const auto named = [&](const UnitView &view) {
            return text(view.unit.name) == text(rule.unit);
        };
        if (!text(rule.unit).empty() && std::ranges::none_of(snapshot_.units, named)) {
            warn("{} has no effect until there is such a unit; `hetsched-ctl unit list` shows the "
                 "names",
                 rule_text(rule));
        }
        // What a pattern matches comes and goes, so only the cgroup above must be there.
        const std::string_view path = text(rule.path);
        const std::string_view fixed =
            is_pattern(rule) ? path.substr(0, path.rfind('/', path.find_first_of("*?"))) : path;
        std::error_code error;
        if (rule.type == HETSCHED_GROUP_CGROUP && !machine_.cgroups.empty() &&
            !is_slurm_job(rule) && !fixed.empty() &&
            !exists(machine_.cgroups / fixed.substr(1), error) && !error) {
            warn("{} has no effect until there is such a cgroup; a process's cgroup follows "
                 "\"0::\" in /proc/PID/cgroup",
                 rule_text(rule));
        }
    }

    /// The weights of users and Unix groups divide only what their innermost cgroup gets.
    void check_cgroup_layout(const hetsched_rule &rule) {
        const char *type = party_type(rule);
        if (snapshot_.fair_class() && !machine_.cgroups.empty() &&
            children_have_cpu_weights(machine_.cgroups / "user.slice")) {
            warn("weights for {}s have no effect on login sessions, because shares follow "
                 "cpu.weight on this kernel and each user is alone in a slice; use `weight "
                 "--cgroup /user.slice/user-UID.slice`",
                 type);
        }
        if (has_slurm_jobs_) {
            warn("weights for {}s have no effect on Slurm's jobs, because each job has a cgroup "
                 "and a weight of its own; ask Slurm for more shards",
                 type);
        }
    }

    void check_rivals(const hetsched_rule &rule) {
        for (const UnitView &view : snapshot_.units) {
            const auto &shares = rule.type == HETSCHED_GROUP_USER ? view.shares : view.group_shares;
            const auto share = std::ranges::find(shares, rule.id, &Share::id);
            if (share != shares.end() && share->isolated &&
                rules_.in_force(rule, rule.setting, text(view.unit.name)) == rules_.find(rule)) {
                const char *level = rule.type == HETSCHED_GROUP_USER && !view.group_shares.empty()
                                        ? "cgroup or Unix group"
                                        : "cgroup";
                warn("the weight of {0} has no effect on {1} at present, because the {2} is alone "
                     "in each {3} and competes only with others outside it; give the weight to "
                     "that {3}",
                     party_text(rule), text(view.unit.name), party_type(rule), level);
            }
        }
    }

    /// A task counts in only one Unix group: the heaviest, and of equal ones the lowest gid.
    void check_overlapping_groups(const hetsched_rule &rule) {
        if (rule.type != HETSCHED_GROUP_GID) {
            return;
        }
        for (const hetsched_rule &other : group_weights_) {
            const std::string_view unit = text(rule.unit[0] != 0 ? rule.unit : other.unit);
            const hetsched_rule *winner = rules_.in_force(rule, rule.setting, unit);
            const hetsched_rule *loser = rules_.in_force(other, rule.setting, unit);
            if (other.id == rule.id || winner != rules_.find(rule) || loser != rules_.find(other)) {
                continue;
            }
            if (std::pair(winner->value, loser->id) < std::pair(loser->value, winner->id)) {
                std::swap(winner, loser);
            }
            std::vector<std::string> both;
            std::ranges::set_intersection(members(rule.id), members(other.id),
                                          std::back_inserter(both));
            if (!both.empty()) {
                warn("{} has no effect for {}{}, who count{} in {} instead; give weights to "
                     "groups with no members in common",
                     rule_text(*loser), printable(both.front()),
                     both.size() > 1 ? fmt::format(" and {} more", both.size() - 1) : "",
                     both.size() > 1 ? "" : "s", party_text(*winner));
            }
        }
    }

    /// An empty `unit` stands for the units that no rule names.
    void check_priorities(const hetsched_rule &rule, const std::string &unit) {
        const hetsched_rule *priority = rules_.in_force(rule, HETSCHED_SETTING_PRIORITY, unit);
        const hetsched_rule *limit = rules_.in_force(rule, HETSCHED_SETTING_TIME_LIMIT, unit);
        if (priority != nullptr && limit != nullptr && priority->value > limit->value) {
            warn("{}, {}, is above its time limit{}, {}, and the limit wins; lower the priority or "
                 "raise the limit",
                 rule_text(*priority), value_text(*priority), on_unit_text(*limit),
                 value_text(*limit));
        }
        if (rule.setting != HETSCHED_SETTING_PRIORITY || !summed_units_.insert(unit).second) {
            return;
        }
        std::uint64_t sum = 0;
        std::string where;
        for (const hetsched_rule &one : rules_.in_force(HETSCHED_SETTING_PRIORITY, unit)) {
            sum += one.value * (is_pattern(one) ? occupied(one, unit).size() : 1);
            where = std::max(where, on_unit_text(one));
        }
        if (sum > HETSCHED_WHOLE_UNIT) {
            warn("the priorities{} add up to {}, so they cannot all be met at once, and may leave "
                 "nothing for others; lower some",
                 where, percent_text(sum));
        }
    }

    /// The cgroups that have their setting on `unit` from a pattern, and have processes there.
    std::set<std::string> occupied(const hetsched_rule &pattern, std::string_view unit) {
        std::set<std::string> cgroups;
        const hetsched_rule *rule = rules_.find(pattern);
        const auto add = [&](pid_t pid) {
            for (std::string &cgroup : cgroups_along(process_cgroup(pid))) {
                if (rules_.in_force(cgroup_party(cgroup), pattern.setting, unit) == rule) {
                    cgroups.insert(std::move(cgroup));
                }
            }
        };
        for (const UnitView &view : snapshot_.units) {
            if (unit.empty() || unit == text(view.unit.name)) {
                std::ranges::for_each(view.holders, add, &hetsched_task::pid);
                std::ranges::for_each(view.waiters, add, &hetsched_task::pid);
                std::ranges::for_each(view.memory.holders, add, &MemoryHolder::pid);
            }
        }
        return cgroups;
    }

    void check_memory_held(const hetsched_rule &rule) {
        for (const UnitView &view : snapshot_.units) {
            const std::string_view unit = text(view.unit.name);
            const hetsched_rule *limit = rules_.in_force(rule, rule.setting, unit);
            if (limit == nullptr || (!text(rule.unit).empty() && text(rule.unit) != unit)) {
                continue;
            }
            if (!is_pattern(rule)) {
                check_memory_held(rule, view, *limit);
                continue;
            }
            for (const std::string &cgroup : occupied(*limit, unit)) {
                check_memory_held(cgroup_party(cgroup), view, *limit);
            }
        }
    }

    void check_memory_held(const hetsched_rule &party, const UnitView &view,
                           const hetsched_rule &limit) {
        MemoryTotal held;
        for (const MemoryHolder &holder : view.memory.holders) {
            if (party.type == HETSCHED_GROUP_USER ? holder.uid == party.id
                                                  : is_member(holder.pid, party)) {
                held.add(holder);
            }
        }
        if (held.bytes > limit.value) {
            warn("{} has {} on {}, which is above its memory limit of {}; it keeps that, but its "
                 "allocations fail until it is below the limit",
                 party_text(party), size_text(held.bytes), text(view.unit.name), value_text(limit));
        }
    }

    /// A look-up may cross the network.
    const std::set<std::string> &members(std::uint32_t gid) {
        const auto [entry, is_new] = members_.try_emplace(gid);
        if (is_new) {
            entry->second = machine_.members(gid);
        }
        return entry->second;
    }

    const Snapshot &snapshot_;
    const Rules &rules_;
    const Machine &machine_;
    std::set<std::string> unit_names_;
    std::vector<hetsched_rule> group_weights_;
    bool has_slurm_jobs_ = false;
    std::map<std::uint32_t, std::set<std::string>> members_;
    std::set<std::string> summed_units_;
    std::set<std::string> seen_;
};

} // namespace

Machine Machine::local() {
    Machine machine{{}, listed_members};
    for (const std::filesystem::path root : {"/sys/fs/cgroup/unified", "/sys/fs/cgroup"}) {
        // Every cgroup has the first file, and every one but the root has the second. A container
        // may have another cgroup mounted here, under which the paths of rules mean nothing.
        std::error_code error;
        if (exists(root / "cgroup.controllers", error) && !exists(root / "cgroup.type", error)) {
            machine.cgroups = root;
        }
    }
    return machine;
}

std::vector<std::string> rule_warnings(const Snapshot &snapshot,
                                       const std::vector<hetsched_rule> &rules,
                                       const Machine &machine) {
    RuleChecker checker(snapshot, machine);
    for (const hetsched_rule &rule : rules) {
        checker.check(rule);
    }
    return std::move(checker.warnings);
}

void print_rule_warnings(const Snapshot &snapshot, const std::vector<hetsched_rule> &rules) {
    for (const std::string &warning : rule_warnings(snapshot, rules)) {
        print_message("warning: " + warning);
    }
}

} // namespace hetsched::ctl
