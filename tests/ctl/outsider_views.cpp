// SPDX-License-Identifier: MIT
// A unit's policy for outsiders, and how `status` and `metrics` show them.
#include "ctl/with_outsider.hpp"

namespace hetsched::ctl::test {
namespace {

using namespace std::chrono_literals;

using OutsiderViews = WithHost;

TEST_F(OutsiderViews, ThePolicyIsSetByOptionOrByFile) {
    add_dev();
    EXPECT_EQ(host.unit("dev").at("outsider_policy"), "report");
    host.must({"unit", "set", "dev", "--outsiders", "throttle"});
    host.must({"unit", "set", "dev", "--slots", "2"});
    EXPECT_TRUE(contains(host.must({"unit", "list"}), "  outsiders throttle\n"));
    EXPECT_TRUE(exits_with(host.ctl({"unit", "set", "dev", "--outsiders", "stop"}), 2,
                           "report, throttle or kill"));

    write_file(host.dir().file("conf"), "unit dev --outsiders kill\n");
    host.must({"apply", host.dir().file("conf")});
    EXPECT_EQ(host.unit("dev").at("outsider_policy"), "kill");
    EXPECT_TRUE(contains(host.must({"metrics"}),
                         "hetsched_unit_outsider_policy{unit=\"dev\",policy=\"kill\"} 1\n"));
}

TEST_F(OutsiderViews, ShowWhatTheWatcherHasCharged) {
    add_dev();
    EXPECT_EQ(host.unit("dev").at("outsiders"), nullptr);
    const ScriptedOutsider outsider("py\033thon");
    outsider.charge(20ms, 0.5, HETSCHED_OUTSIDER_THROTTLED | HETSCHED_OUTSIDER_MPS);
    const std::string pid = std::to_string(outsider.pid());

    const json entry = host.unit("dev").at("outsiders").at(0);
    const std::string user = entry.at("user");
    EXPECT_EQ(entry, (json{{"pid", outsider.pid()},
                           {"name", "py\033thon"},
                           {"memory_bytes", 1 << 20},
                           {"charged", true},
                           {"uid", geteuid()},
                           {"user", user},
                           {"busy", 0.5},
                           {"runtime_ns", 20'000'000},
                           {"throttled", true},
                           {"mps", true}}));

    const std::string text = host.must({"status"});
    EXPECT_TRUE(fits_a_terminal(text));
    EXPECT_FALSE(contains(text, "idle"));
    EXPECT_TRUE(contains(text, "outside the scheduler: 'py\\x1bthon' (pid " + pid + "), with 1M"));
    EXPECT_TRUE(contains(text, "user " + user +
                                   ", 50% of the device, 20ms in all, throttled, through MPS"));

    const std::string metrics = host.must({"metrics"});
    EXPECT_TRUE(contains(metrics, "hetsched_unit_outsiders{unit=\"dev\"} 1\n"));
    for (const auto &[name, value] : {std::pair{"busy_ratio", "0.5"},
                                      {"busy_seconds_total", "0.02"},
                                      {"memory_bytes", "1048576"},
                                      {"measured", "1"},
                                      {"throttled", "1"},
                                      {"mps", "1"}}) {
        EXPECT_TRUE(contains(metrics, (std::ostringstream()
                                       << "hetsched_outsider_" << name << R"({unit="dev",uid=")"
                                       << geteuid() << R"(",user=")" << user << R"(",pid=")" << pid
                                       << R"(",name="py\\x1bthon"} )" << value << '\n')
                                          .str()));
    }
}

TEST_F(OutsiderViews, AnOutsidersUserHasAShare) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    add_dev();
    host.must({"weight", "--user", std::to_string(alice), "300"});
    const Process scheduled = holder({.options = {.uid = alice}});
    const ScriptedOutsider outsider("bypass", {.uid = bob});
    json shares;
    EXPECT_TRUE(eventually([&] {
        outsider.charge(1s, 0.75);
        shares = host.unit("dev").at("shares");
        return shares.at(0).at("got") < 0.5;
    })) << shares;
    EXPECT_EQ(shares.at(0).at("asked"), 0.75);
    EXPECT_EQ(shares.at(1).at("uid"), bob);
    EXPECT_EQ(shares.at(1).at("asked"), 0.25);
}

TEST_F(OutsiderViews, BesideUnmeasuredUseAShareIsOnlyABound) {
    add_dev();
    const Process scheduled = holder();
    EXPECT_EQ(host.unit("dev").at("all_use_measured"), true);
    const ScriptedOutsider outsider("bypass");
    outsider.charge(0s, 0, HETSCHED_OUTSIDER_UNMEASURED);

    const json unit = host.unit("dev");
    EXPECT_EQ(unit.at("all_use_measured"), false);
    EXPECT_EQ(unit.at("outsiders").at(0).at("busy"), nullptr);
    const std::string text = host.must({"status"});
    EXPECT_TRUE(contains(text, "recently got at most"));
    EXPECT_TRUE(contains(text, "device time unknown"));
}

} // namespace
} // namespace hetsched::ctl::test
