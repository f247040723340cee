// SPDX-License-Identifier: MIT
// Status, and the commands whose effect it shows, with real clients.
#include "fixture.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

namespace hetsched::ctl::test {
namespace {

/// The line of a table that begins with the process's pid, with single spaces.
std::string row(const std::string &text, const Process &process) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream words(line);
        std::string joined;
        for (std::string word; words >> word;) {
            joined += word + ' ';
        }
        if (joined.starts_with(std::to_string(process.pid()) + ' ')) {
            return joined;
        }
    }
    return "(no row)";
}

using Status = WithHost;

TEST_F(Status, IsTheDefaultAndNamesTheHost) {
    const std::string text = host.must({});
    EXPECT_EQ(text, host.must({"status"}));
    EXPECT_TRUE(contains(text, host.is_kernel() ? "host: kernel" : "host: serve"));
    EXPECT_TRUE(contains(text, "unit scan"));
    const json status = host.status();
    EXPECT_EQ(status.at("host"), host.is_kernel() ? "kernel" : "serve");
    EXPECT_EQ(status.at("units"), json::array());
    const bool patched = bool(contains(read_file("/proc/self/sched"), "accel."));
    EXPECT_EQ(status.at("fair_class"), host.is_kernel() && patched);
}

TEST_F(Status, ShowsHoldersAndWaitersButNotIdleTasks) {
    add_dev({"--hold-limit", "1h"});
    const Process idle = holder({.behaviour = Client::leaves});
    ASSERT_TRUE(idle.prints("idle"));
    const Process first = holder({.name = "first", .behaviour = Client::ignores});
    const Process second = waiter({.name = "second", .options = {.nice = 3}});
    ASSERT_TRUE(eventually([&] { return host.task(first.pid()).at("asked_to_yield") == true; }));

    const json unit = host.unit("dev");
    ASSERT_EQ(unit.at("tasks").size(), 2U);
    const json &holding = unit.at("tasks").at(0);
    const json &waiting = unit.at("tasks").at(1);
    EXPECT_EQ(holding.at("pid"), first.pid());
    EXPECT_EQ(holding.at("uid"), geteuid());
    EXPECT_EQ(holding.at("name"), "first");
    EXPECT_EQ(holding.at("state"), "running");
    EXPECT_EQ(holding.at("switches"), 1);
    EXPECT_EQ(holding.at("migrations"), 0);
    EXPECT_TRUE(holding.at("vruntime_ns").is_number_unsigned());
    EXPECT_GT(holding.at("runtime_ns"), 0);
    EXPECT_GT(unit.at("busy_ns"), 0);
    EXPECT_EQ(waiting.at("waits_for"), "slot");
    EXPECT_EQ(waiting.at("nice"), std::min(getpriority(PRIO_PROCESS, 0) + 3, 19));
    EXPECT_EQ(waiting.at("runtime_ns"), 0);
    EXPECT_GT(waiting.at("wait_ns"), 0);

    const std::string text = host.must({});
    EXPECT_TRUE(contains(text, "dev (custom): 1 slot, 1 holding, 1 waiting"));
    EXPECT_TRUE(contains(row(text, first), "first running"));
    EXPECT_TRUE(contains(row(text, first), "asked to yield"));
    EXPECT_TRUE(contains(row(text, second), "second waiting"));
    EXPECT_TRUE(contains(host.must({"status", "--waiters", "0"}), "and 1 more waiting"));
}

TEST_F(Status, ExplainsAWaitBehindALateAndStoppedHolder) {
    add_dev({"--hold-limit", "20ms", "--overrun", "wait"});
    const Process late = holder({.behaviour = Client::ignores});
    late.signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return late.stopped(); }));
    const Process next = waiter();
    ASSERT_TRUE(host.reaches(late.pid(), "late"));
    ASSERT_TRUE(eventually([&] { return host.task(late.pid()).at("stopped") == true; }));
    EXPECT_EQ(host.task(next.pid()).at("waits_for"), "late_holder");
    const std::string text = host.must({});
    EXPECT_TRUE(contains(row(text, late), " late "));
    EXPECT_TRUE(contains(row(text, late), "stopped"));
    EXPECT_TRUE(contains(row(text, next), "for late holder"));
}

TEST_F(Status, ExplainsAWaitForMemory) {
    add_dev({"--slots", "2", "--memory", "3M", "--hold-limit", "1h"});
    const Process first = holder({.behaviour = Client::ignores, .memory = 2 << 20});
    const Process second = waiter({.memory = 2 << 20});
    EXPECT_EQ(host.task(second.pid()).at("waits_for"), "memory");
    const std::string text = host.must({});
    EXPECT_TRUE(contains(text, "memory 2M of 3M"));
    EXPECT_TRUE(contains(row(text, second), "for memory"));
}

TEST_F(Status, ShowsAnIdleTasksMemoryUntilThatIsRevoked) {
    add_dev({"--memory", "3M", "--hold-limit", "1h"});
    const Process idle = holder({.behaviour = Client::gives_up, .memory = 2 << 20});
    const Process next = holder({.behaviour = Client::ignores});
    ASSERT_TRUE(idle.prints("idle"));
    EXPECT_EQ(host.unit("dev").at("idle_with_memory").at(0).at("pid"), idle.pid());
    EXPECT_TRUE(contains(host.must({}), "keeps 2M of the memory"));

    EXPECT_TRUE(contains(host.must({"revoke", "--pid", std::to_string(idle.pid())}), "memory"));
    EXPECT_EQ(host.unit("dev").at("memory_used_bytes"), 0);
}

TEST_F(Status, SaysWhyAHolderWasKilled) {
    add_dev({"--hold-limit", "20ms", "--overrun", "kill"});
    const Process late = holder({.name = "hog", .behaviour = Client::ignores});
    const Process next = holder();
    EXPECT_EQ(late.wait(), 128 + SIGKILL);
    const json last = host.unit("dev").at("last_revocation");
    EXPECT_EQ(last.at("name"), "hog");
    EXPECT_EQ(last.at("reason"), "killed");
    EXPECT_TRUE(contains(host.must({}), "killed at the hold limit"));
}

TEST_F(Status, ComparesSharesAskedAndGot) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    add_dev();
    host.must({"weight", "--user", std::to_string(alice), "300"});
    const Process first = holder({.options = {.uid = alice}});
    const Process second = holder({.options = {.uid = bob}});
    json shares;
    EXPECT_TRUE(eventually([&] {
        shares = host.unit("dev").at("shares");
        return std::abs(shares.at(0).at("got").get<double>() - 0.75) < 0.05;
    })) << shares;
    EXPECT_EQ(shares.at(0).at("uid"), alice);
    EXPECT_EQ(shares.at(0).at("asked"), 0.75);
    EXPECT_EQ(shares.at(1).at("asked"), 0.25);
    EXPECT_TRUE(contains(host.must({}), "share of 61001: weight 300, asked 75%"));
}

TEST_F(Status, EscapesNamesAndFits80Columns) {
    const std::string unit(31, 'u');
    host.must({"unit", "add", unit, "--kind", "cpu,opencl,cuda,custom", "--slots", "3"});
    const Process mixed =
        holder({.name = "\033[2J\"\\\xc3\xa9\xff\x7f\n", .behaviour = Client::ignores});
    const Process wide = holder({.name = std::string(31, '\x9b'), .behaviour = Client::ignores});
    const Process revoked = holder({.name = std::string(31, '\a'), .behaviour = Client::ignores});
    EXPECT_TRUE(contains(host.must({"revoke", "--pid", std::to_string(revoked.pid())}), "\\x07"));

    const std::string text = host.must({});
    EXPECT_TRUE(fits_a_terminal(text));
    EXPECT_TRUE(contains(text, R"(\x1b[2J"\\\xc3)"));
    EXPECT_TRUE(
        contains(host.must({"status", "--json"}), R"("\u001b[2J\"\\\u00e9\ufffd\u007f\n")"));
    EXPECT_EQ(host.task(mixed.pid()).at("name"), "\033[2J\"\\\u00e9\ufffd\x7f\n");
}

TEST_F(Status, HasColourOnlyOnATerminal) {
    add_dev();
    const auto on_terminal = [&](const char *no_colour) {
        const int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
        EXPECT_EQ(unlockpt(master), 0);
        const auto attach = [&] {
            dup2(open(ptsname(master), O_WRONLY | O_NOCTTY), STDOUT_FILENO);
        };
        const Result result =
            host.ctl({}, {.env = {{"TERM", "xterm"}, {"NO_COLOR", no_colour}}, .prepare = attach});
        EXPECT_EQ(result.status, 0);
        std::string text;
        for (char byte = 0; read(master, &byte, 1) == 1;) {
            text += byte;
        }
        close(master);
        return text;
    };
    EXPECT_TRUE(contains(on_terminal(""), "\033[1mdev (custom)"));
    EXPECT_TRUE(contains(on_terminal("1"), "\ndev (custom)"));
    EXPECT_TRUE(contains(host.must({}), "\ndev (custom)"));
}

TEST_F(Status, FailsIfItsOutputIsLost) {
    const auto to_full_disk = [] { dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO); };
    EXPECT_TRUE(exits_with(host.ctl({}, {.prepare = to_full_disk}), 1, "cannot write"));
}

using Revoke = WithHost;

TEST_F(Revoke, ByPidFreesOnlyTheSlotOfThatProcess) {
    add_dev({"--slots", "2", "--hold-limit", "1h"});
    const Process kept = holder({.behaviour = Client::ignores});
    const Process hit = holder({.name = "hit", .behaviour = Client::ignores});
    const Process next = waiter();
    EXPECT_TRUE(
        exits_with(host.ctl({"revoke", "--pid", std::to_string(next.pid())}), 1, "holds no"));

    host.must({"revoke", "--pid", std::to_string(hit.pid())});
    EXPECT_TRUE(next.prints("granted"));
    EXPECT_EQ(host.state(kept.pid()), "running");
    EXPECT_EQ(host.state(hit.pid()), "");
    const json revoked = host.status().at("revoked");
    ASSERT_EQ(revoked.size(), 1U);
    EXPECT_EQ(revoked.at(0).at("pid"), hit.pid());
    EXPECT_EQ(revoked.at(0).at("unit"), "dev");
    EXPECT_EQ(revoked.at(0).at("revoke_reason"), "admin");
    EXPECT_TRUE(contains(row(host.must({}), hit), "hit dev by an administrator"));
}

TEST_F(Revoke, ByUnitFreesAllOfItsSlotsAndNoOthers) {
    add_dev({"--slots", "2"});
    const Process first = holder({.behaviour = Client::ignores});
    const Process second = holder({.behaviour = Client::ignores});
    host.must({"unit", "add", "other", "--kind", "custom"});
    EXPECT_TRUE(exits_with(host.ctl({"revoke", "--unit", "other"}), 1, "nobody holds"));
    host.must({"revoke", "--unit", "dev"});
    EXPECT_EQ(host.unit("dev").at("revocations"), 2);
    EXPECT_EQ(host.unit("dev").at("tasks"), json::array());
}

TEST_F(Revoke, RemovingABusyUnitShowsAsTheReason) {
    add_dev();
    const Process job = holder({.behaviour = Client::ignores});
    host.must({"unit", "remove", "dev"});
    const json revoked = host.status().at("revoked").at(0);
    EXPECT_EQ(revoked.at("revoke_reason"), "removed");
    EXPECT_TRUE(revoked.at("unit").is_null());
}

using Switch = WithHost;

TEST_F(Switch, OffRevokesAndOnSchedulesAgain) {
    add_dev();
    const Process job = holder();
    host.must({"off"});
    EXPECT_EQ(host.status().at("off"), true);
    EXPECT_EQ(host.state(job.pid()), "");
    EXPECT_EQ(host.unit("dev").at("last_revocation").at("reason"), "off");
    EXPECT_TRUE(contains(host.must({}), "Scheduling is off"));
    host.must({"on"});
    EXPECT_EQ(host.status().at("off"), false);
    const Process later = holder();
    EXPECT_NE(host.state(later.pid()), "");
}

} // namespace
} // namespace hetsched::ctl::test
