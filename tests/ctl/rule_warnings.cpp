// SPDX-License-Identifier: MIT
// The warnings about rules, on made-up hosts and machines.
#include "control/rule_warnings.hpp"
#include "base/abi.hpp"
#include "fixture.hpp"

namespace hetsched::ctl::test {
namespace {

class RuleWarnings : public testing::Test {
  protected:
    static constexpr auto user = HETSCHED_GROUP_USER;
    static constexpr auto group = HETSCHED_GROUP_GID;
    static constexpr auto cgroup = HETSCHED_GROUP_CGROUP;
    static constexpr auto weight = HETSCHED_SETTING_WEIGHT;
    static constexpr auto priority = HETSCHED_SETTING_PRIORITY;
    static constexpr auto limit = HETSCHED_SETTING_TIME_LIMIT;
    static constexpr std::uint64_t percent = HETSCHED_WHOLE_UNIT / 100;

    /// Sets a rule on a host that has gpu0 and `groups`, and returns its warnings, one a line.
    std::string set(hetsched_group_type type, std::uint32_t id, hetsched_setting setting,
                    std::uint64_t value, const char *unit = "", const char *path = "") {
        auto rule = detail::sized<hetsched_rule>();
        rule.type = type;
        rule.id = id;
        rule.setting = setting;
        rule.value = value;
        detail::set_text(rule.unit, unit);
        detail::set_text(rule.path, path);
        snapshot.rules = snapshot.rules.with({rule});

        hetsched_unit gpu{};
        detail::set_text(gpu.name, "gpu0");
        snapshot.units.clear();
        snapshot.join({gpu}, {hetsched_usage{}}, {}, groups);
        std::string lines;
        const Machine machine{dir.path(), [&](std::uint32_t gid) { return members[gid]; }};
        for (const std::string &warning : rule_warnings(snapshot, {rule}, machine)) {
            lines += warning + '\n';
        }
        return lines;
    }

    /// Adds a group with a waiter in it, and returns its id.
    std::uint64_t add_active(std::uint64_t parent, hetsched_group_type type, std::uint32_t id = 0) {
        hetsched_group &added = groups.emplace_back();
        added.id = groups.size();
        added.parent = parent;
        added.type = type;
        added.uid = id;
        added.weight = HETSCHED_DEFAULT_WEIGHT;
        added.waiting = 1;
        return added.id;
    }

    TempDir dir; ///< stands for the root cgroup
    Snapshot snapshot;
    std::vector<hetsched_group> groups;
    std::map<std::uint32_t, std::set<std::string>> members;
};

TEST_F(RuleWarnings, AUnitOrACgroupThatIsNotThere) {
    EXPECT_EQ(set(user, alice, weight, 5, "gpu0"), "");
    EXPECT_TRUE(contains(set(user, alice, weight, 5, "gpu1"), "until there is such a unit"));
    EXPECT_EQ(set(user, alice, weight, 0, "gpu1"), "");
    EXPECT_TRUE(contains(set(cgroup, 0, limit, 5, "", "/a"), "until there is such a cgroup"));
    std::filesystem::create_directory(dir.file("a"));
    EXPECT_EQ(set(cgroup, 0, limit, 5, "", "/a"), "");
}

TEST_F(RuleWarnings, APatternNeedsOnlyTheCgroupAboveAndCountsWithACgroupsOwnRules) {
    EXPECT_TRUE(contains(set(cgroup, 0, limit, 5, "", "/a/b*/c"), "until there is such a cgroup"));
    std::filesystem::create_directories(dir.file("a/b1"));
    EXPECT_EQ(set(cgroup, 0, limit, 5, "", "/a/x*/c"), "");
    EXPECT_EQ(set(cgroup, 0, limit, 10 * percent, "", "/a/b?"), "");
    EXPECT_TRUE(contains(set(cgroup, 0, priority, 20 * percent, "", "/a/b1"),
                         "20%, is above its time limit, 10%"));
}

TEST_F(RuleWarnings, AUserWhoCompetesOnlyFromCgroupsOfTheirOwn) {
    const auto first = add_active(0, cgroup);
    add_active(first, user, alice);
    add_active(add_active(0, cgroup), user, alice);
    EXPECT_EQ(set(user, alice, weight, 300), "") << "nobody else wants the unit";
    add_active(add_active(0, cgroup), user, bob);
    EXPECT_TRUE(contains(set(user, alice, weight, 300), "user is alone in each cgroup"));
    EXPECT_EQ(set(user, alice, limit, percent), "") << "a limit does not need siblings";
    add_active(first, user, bob);
    EXPECT_EQ(set(user, alice, weight, 300), "");
}

TEST_F(RuleWarnings, UserSlicesMatterOnlyWithThePatchAndTheCpuController) {
    std::filesystem::create_directory(dir.file("user.slice"));
    write_file(dir.file("user.slice/cgroup.subtree_control"), "cpu memory\n");
    EXPECT_EQ(set(user, alice, weight, 300), "");
    snapshot.info.features = HETSCHED_FEATURE_FAIR_CLASS;
    EXPECT_TRUE(contains(set(user, alice, weight, 300), "--cgroup /user.slice/user-UID.slice"));
    write_file(dir.file("user.slice/cgroup.subtree_control"), "cpuset memory\n");
    EXPECT_EQ(set(user, alice, weight, 300), "");
}

TEST_F(RuleWarnings, SlurmsJobsHaveTheirOwnWeights) {
    set(cgroup, 0, weight, 3, "", "/system.slice/slurmstepd.scope/job_7");
    EXPECT_TRUE(contains(set(group, 61003, weight, 300), "groups have no effect on Slurm's jobs"));
}

TEST_F(RuleWarnings, AMemberOfTwoGroupsCountsInTheHeavierOrTheLowerGid) {
    members = {{61003, {"ann", "ben"}}, {61004, {"ben"}}, {61005, {"cy"}}};
    EXPECT_EQ(set(group, 61003, weight, 200), "");
    EXPECT_EQ(set(group, 61005, weight, 300), "");
    EXPECT_TRUE(contains(set(group, 61004, weight, 200), "61004 has no effect for ben"));
    EXPECT_TRUE(contains(set(group, 61004, weight, 201, "gpu0"),
                         "61003 has no effect for ben, who counts in group 61004"));
}

TEST_F(RuleWarnings, PrioritiesThatAddUpToMoreThanAUnit) {
    set(user, alice, priority, 60 * percent);
    EXPECT_EQ(set(user, bob, priority, 40 * percent), "");
    EXPECT_EQ(set(user, alice, priority, 10 * percent, "gpu0"), "") << "it replaces the 60%";
    EXPECT_EQ(set(user, bob, priority, 90 * percent, "gpu0"), "");
    EXPECT_TRUE(contains(set(user, alice, priority, 0, "gpu0"), "on gpu0 add up to 150%"));
    EXPECT_TRUE(contains(set(user, bob, priority, 41 * percent), "priorities add up to 101%"));
}

TEST_F(RuleWarnings, APriorityAboveTheLimitWhicheverIsSetLast) {
    set(user, alice, priority, 30 * percent);
    EXPECT_EQ(set(user, alice, limit, 30 * percent), "");
    EXPECT_EQ(set(user, bob, limit, 10 * percent), "");
    EXPECT_TRUE(contains(set(user, alice, limit, 20 * percent, "gpu0"), "limit on gpu0, 20%"));
    EXPECT_TRUE(contains(set(user, bob, priority, 11 * percent), "11%, is above its time limit"));
}

} // namespace
} // namespace hetsched::ctl::test
