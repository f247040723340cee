// SPDX-License-Identifier: MIT
// weight, priority and limit, and how the other commands show their rules, with real clients.
#include "fixture.hpp"

#include <unistd.h>

namespace hetsched::ctl::test {
namespace {

struct RuleCommands : WithHost {
    /// Standard error of a command that must succeed.
    std::string warnings(const Words &arguments) {
        const Result result = host.ctl(arguments);
        EXPECT_EQ(result.status, 0) << result.err;
        return result.err;
    }

    const std::string me = std::to_string(geteuid());
};

TEST_F(RuleCommands, SetListAndForgetEachRuleByItself) {
    add_dev();
    EXPECT_EQ(host.must({"priority"}), "No priority is set.\n");
    host.must({"weight", "--user", "61001", "5"});
    host.must({"weight", "--group", "61003", "--unit", "dev", "300"});
    host.must({"priority", "--user", "61001", "12.5%"});
    host.must({"limit", "--cgroup", "/a", "--time", "25%"});
    host.must({"limit", "--cgroup", "/a", "--unit", "dev", "--time=100%"});
    const json status = host.status();
    EXPECT_EQ(status.at("rules"), json::parse(R"([
      {"type": "user", "uid": 61001, "user": "61001", "unit": null, "setting": "weight", "value": 5},
      {"type": "group", "gid": 61003, "group": "61003", "unit": "dev", "setting": "weight",
       "value": 300},
      {"type": "user", "uid": 61001, "user": "61001", "unit": null, "setting": "priority",
       "value": 0.125},
      {"type": "cgroup", "path": "/a", "unit": null, "setting": "time_limit", "value": 0.25},
      {"type": "cgroup", "path": "/a", "unit": "dev", "setting": "time_limit", "value": 1}])"));
    EXPECT_EQ(status.at("weights"),
              json::parse(R"([{"type": "user", "uid": 61001, "user": "61001", "weight": 5}])"));
    EXPECT_EQ(host.must({"limit"}), "TIME  TYPE    NAME  UNIT\n"
                                    " 25%  cgroup  /a    (all)\n"
                                    "100%  cgroup  /a    dev\n");
    const std::string text = host.must({});
    EXPECT_TRUE(contains(text, "  priority: 12.5% for user 61001\n"));
    EXPECT_TRUE(contains(text, "  time limit: 100% for cgroup /a\n"));
    const std::string metrics = host.must({"metrics"});
    for (const char *line : {R"(rule_weight{unit="dev",type="group",party="61003"} 300)",
                             R"(rule_priority_ratio{unit="",type="user",party="61001"} 0.125)",
                             R"(rule_time_limit_ratio{unit="",type="cgroup",party="/a"} 0.25)"}) {
        EXPECT_TRUE(contains(metrics, line));
    }

    EXPECT_TRUE(contains(warnings({"limit", "--cgroup", "/a", "--forget"}), "dev is still 100%"));
    EXPECT_EQ(warnings({"priority", "--user", "61001", "--forget"}), "");
    EXPECT_EQ(host.status().at("rules").size(), 3U);
    EXPECT_EQ(host.status().at("weights").size(), 1U);
}

TEST_F(RuleCommands, APatternIsShownAsARuleForEachCgroup) {
    add_dev();
    EXPECT_EQ(warnings({"limit", "--cgroup", "/sys/fs/cgroup/c-*.scope", "--time", "25%"}), "");
    EXPECT_TRUE(contains(host.must({}), "  time limit: 25% for each cgroup /c-*.scope\n"));
    EXPECT_TRUE(contains(host.must({"metrics"}), R"(type="cgroup",party="/c-*.scope"} 0.25)"));
    host.must({"limit", "--cgroup", "/c-1.scope", "--time", "50%"});
    EXPECT_TRUE(contains(warnings({"limit", "--cgroup", "/c-1.scope", "--forget"}),
                         "is still 25%, as for each cgroup /c-*.scope"));
    EXPECT_EQ(warnings({"limit", "--cgroup", "/c-*.scope", "--forget"}), "");
    EXPECT_EQ(host.status().at("rules").size(), 0U);
}

TEST_F(RuleCommands, WarnWhenSetAndInStatusAndDoctorUntilTheCauseGoes) {
    const char *cause = "on dev has no effect";
    EXPECT_TRUE(contains(warnings({"priority", "--user", "0", "--unit", "dev", "5%"}), cause));
    EXPECT_EQ(warnings({"priority", "--user", "61001", "5%"}), "") << "it is about another rule";
    EXPECT_TRUE(contains(host.must({}), cause));
    EXPECT_TRUE(fits_a_terminal(host.must({})));
    EXPECT_TRUE(contains(host.must({"doctor"}), cause));
    EXPECT_TRUE(contains(host.status().at("warnings").at(0), cause));
    add_dev();
    EXPECT_EQ(host.status().at("warnings"), json::array());
}

TEST_F(RuleCommands, ALimitHoldsBackARunningTaskUntilItIsForgotten) {
    add_dev();
    const Process job = holder();
    host.must({"limit", "--user", me, "--time", "0.01%"});
    ASSERT_TRUE(eventually([&] { return host.task(job.pid()).at("waits_for") == "limit"; }));
    EXPECT_TRUE(eventually([&] { return contains(host.must({}), "for time limit"); }));
    EXPECT_TRUE(eventually(
        [&] { return contains(host.must({"metrics"}), "unit_limited_tasks{unit=\"dev\"} 1"); }));
    host.must({"limit", "--user", me, "--forget"});
    EXPECT_TRUE(host.reaches(job.pid(), "running"));
}

TEST_F(RuleCommands, ATaskWithPriorityIsShownSo) {
    add_dev();
    const Process job = holder();
    EXPECT_EQ(host.task(job.pid()).at("priority"), false);
    host.must({"priority", "--user", me, "100%"});
    ASSERT_TRUE(eventually([&] { return host.task(job.pid()).at("priority") == true; }));
    EXPECT_TRUE(contains(host.must({}), "with priority"));
    EXPECT_TRUE(contains(host.must({"metrics"}), "unit_priority_tasks{unit=\"dev\"} 1"));
}

TEST_F(RuleCommands, AUnixGroupIsALevelOfTheShares) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    add_dev();
    host.must({"weight", "--group", "61003", "400"});
    const Process outsider = holder();
    const Process first = holder({.options = {.uid = alice, .groups = {61003}}});
    EXPECT_TRUE(contains(warnings({"weight", "--user", "61001", "300"}), "is alone in each"));
    const Process second = holder({.options = {.uid = bob, .groups = {61003}}});
    json group;
    ASSERT_TRUE(eventually([&] {
        group = host.unit("dev").at("group_shares").at(0);
        return group.at("shares").at(0).at("weight") == 300;
    }));
    EXPECT_EQ(group.at("gid"), 61003);
    EXPECT_DOUBLE_EQ(group.at("asked"), 0.8);
    EXPECT_DOUBLE_EQ(group.at("shares").at(1).at("asked"), 0.2);
    const std::string text = host.must({});
    EXPECT_TRUE(contains(text, "\n  share of group 61003: weight 400, asked 80%"));
    EXPECT_TRUE(contains(text, "\n    share of 61001: weight 300, asked 60%"));
    EXPECT_FALSE(contains(text, "is alone"));
}

} // namespace
} // namespace hetsched::ctl::test
