// SPDX-License-Identifier: MIT
// hetsched-ctl top, in a tmux server of the test's own.
#include "ctl/with_memory.hpp"
#include "ctl/with_outsider.hpp"

#include <unistd.h>

namespace hetsched::ctl::test {
namespace {

template <typename Fixture> struct InTmux : Fixture {
    using Fixture::host;

    ~InTmux() override { tmux({"kill-server"}); }

    std::string tmux(Words words) {
        words.insert(words.begin(), {"tmux", "-f", "/dev/null", "-S", host.dir().file("tmux")});
        return run(words).out;
    }

    void start(const std::string &settings = "") {
        tmux({"new-session", "-d", "-x", "80", "-y", "24",
              settings + " " + program("hetsched-ctl") +
                  " top --interval 50ms; echo ended with $?; sleep 600"});
    }

    testing::AssertionResult shows(const std::string &words) {
        const auto look = [&] {
            return contains(screen = tmux({"capture-pane", "-p", "-e"}), words);
        };
        return eventually(look) ? testing::AssertionSuccess() : look();
    }

    std::string screen;
};

using Top = InTmux<WithHost>;
using TopWithMemory = InTmux<WithMemory>;

TEST_F(Top, ShowsUseSharesAndWhyTasksWaitAndFollowsAResize) {
    add_dev({"--hold-limit", "1h", "--memory", "1K"});
    const auto first = holder({.name = "first\033[31m", .behaviour = Client::ignores});
    std::vector<Process> crowd;
    crowd.reserve(18);
    for (int i = 0; i < 18; ++i) {
        crowd.push_back(waiter());
    }
    start();
    ASSERT_TRUE(shows("100% |"));
    ASSERT_TRUE(shows("###"));
    for (const char *words : {"1/1 held, 18 waiting", "weight 100   asked 100%", "first\\x1b[31m",
                              "asked to yield", "for its turn", "more waiting", "\033[32m"}) {
        EXPECT_TRUE(shows(words));
    }

    tmux({"resize-window", "-x", "120", "-y", "50"});
    EXPECT_TRUE(shows(std::to_string(crowd.back().pid())));
    EXPECT_FALSE(contains(screen, "more waiting"));
    tmux({"resize-window", "-x", "40", "-y", "5"});
    EXPECT_TRUE(shows("the arrows"));
    tmux({"send-keys", "NPage"});
    EXPECT_TRUE(shows("first"));
    tmux({"send-keys", "q"});
    EXPECT_TRUE(shows("ended with 0"));
}

TEST_F(Top, WorksWithoutColourAndOutlivesTheHost) {
    add_dev();
    const auto job = holder();
    start("NO_COLOR=1");
    ASSERT_TRUE(shows("running"));
    EXPECT_FALSE(contains(screen, "\033[32m"));
    host.kill_serve();
    EXPECT_TRUE(shows("The host has gone"));
    host.restart_serve();
    EXPECT_TRUE(shows("There are no units"));
}

TEST_F(Top, ShowsALimitAndWhoWaitsForIt) {
    add_dev();
    const auto job = holder();
    host.must({"limit", "--user", std::to_string(geteuid()), "--time", "0.01%"});
    start();
    EXPECT_TRUE(shows("time limit: 0.01% for user"));
    EXPECT_TRUE(shows("for time limit"));
}

TEST_F(Top, ShowsAnOutsiderAndItsUsersShare) {
    add_dev();
    const ScriptedOutsider outsider("bypass");
    outsider.charge(std::chrono::milliseconds(20), 0.25, HETSCHED_OUTSIDER_THROTTLED);
    start();
    for (const char *words : {"outside the scheduler: 'bypass'", "weight 100   asked 100%",
                              "25% of the device, 20ms in all, throttled"}) {
        EXPECT_TRUE(shows(words));
    }
}

TEST_F(TopWithMemory, ShowsWhoIsParkedOnAnIdleUnit) {
    const Process job = WithMemory::start({.name = "notebook"});
    start();
    EXPECT_TRUE(shows("2M of 8M"));
    ASSERT_EQ(order("park", job.pid()).status, 0);
    for (const char *words : {"parked for", "notebook", "2M, of which 2M parked"}) {
        EXPECT_TRUE(shows(words));
    }
}

TEST_F(Top, NeedsATerminal) {
    EXPECT_TRUE(exits_with(host.ctl({"top"}), 2, "needs a terminal"));
}

} // namespace
} // namespace hetsched::ctl::test
