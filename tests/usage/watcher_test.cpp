// SPDX-License-Identifier: MIT
// The watcher's recording and its socket, beside a real host.
#include "usage/fixture.hpp"

#include "control/host.hpp"
#include "hetsched-ctl/usage/protocol.hpp"
#include "hetsched-ctl/usage/totals_reader.hpp"
#include "hetsched-ctl/watch/supervisor.hpp"

#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>

namespace hetsched::ctl::test {
namespace {

std::size_t occurrences(const std::string &text, std::string_view part) {
    std::size_t count = 0;
    for (auto at = text.find(part); at != text.npos; at = text.find(part, at + 1)) {
        ++count;
    }
    return count;
}

class UsageWatcher : public WithHost {
  protected:
    UsageWatcher() { add_dev(); }

    /// Returns once it answers.
    [[nodiscard]] Process start_watcher(const Options &options = {}) const {
        Process watcher =
            Process::spawn({program("hetsched-ctl"), "watch", "--state-dir", folder}, options);
        const bool answers = eventually([&] {
            return std::filesystem::exists(folder) && ask_watcher(StateFolder(folder), {}, 30s);
        });
        EXPECT_TRUE(answers) << watcher.err();
        return watcher;
    }

    /// Holds the unit for a moment, and has left it on return.
    void work(const Options &options = {}) {
        std::optional<Process> job = holder({.options = options});
        const pid_t pid = job->pid();
        std::this_thread::sleep_for(30ms);
        job.reset();
        EXPECT_TRUE(host.reaches(pid, ""));
    }

    /// By the host. The module's totals include those of earlier tests.
    static double counted(uid_t uid = geteuid()) {
        double seconds = 0;
        for (const hetsched_total &total : ctl::Host().totals()) {
            seconds += total.uid == uid ? static_cast<double>(total.busy_ns) / 1e9 : 0;
        }
        EXPECT_GT(seconds, 0.02);
        return seconds;
    }

    [[nodiscard]] Result ask(Words arguments = {}, const Options &options = {}) const {
        arguments.insert(arguments.begin(), {ctl, "usage", "--json", "--state-dir", folder});
        return run(arguments, options);
    }

    /// The user's row, by `usage`.
    [[nodiscard]] json shown() const {
        const Result result = ask({"--user", std::to_string(geteuid())});
        EXPECT_EQ(result.err, "");
        return json::parse(result.out).at(0);
    }

    void expect_all_recorded() const {
        EXPECT_NEAR(shown().at("device_seconds").get<double>(), counted(), 1e-5);
    }

    [[nodiscard]] std::string database() const { return folder + "/usage.db"; }

    std::string ctl = program("hetsched-ctl");
    std::string folder = host.dir().file("state");
};

TEST_F(UsageWatcher, ReportsAreUpToDateAndRestartsCountOnce) {
    for (const int signal : {SIGTERM, SIGKILL, SIGTERM}) {
        work(); // with no watcher
        const Process watcher = start_watcher();
        work();
        expect_all_recorded();
        work();
        watcher.signal(signal);
        EXPECT_EQ(watcher.finish().err, "");
        if (signal == SIGTERM) {
            expect_all_recorded();
        }
    }
}

TEST_F(UsageWatcher, WritesUnaskedAndNotWhileIdle) {
    work();
    const Process watcher =
        Process::spawn({program("hetsched-ctl"), "watch", "--state-dir", folder});
    ASSERT_TRUE(eventually([&] {
        return std::filesystem::exists(database()) &&
               !read_report(StateFolder(folder), {}, 30s).empty();
    }));
    ASSERT_TRUE(eventually([&] { // the name arrives later
        return shown().is_object() &&
               Database(database(), "", 30s).number("SELECT count(*) FROM users") ==
                   std::int64_t{account_name(geteuid()).has_value()};
    }));
    const auto written = std::filesystem::last_write_time(database());
    std::this_thread::sleep_for(50ms);
    expect_all_recorded();
    EXPECT_EQ(std::filesystem::last_write_time(database()), written);
}

TEST_F(UsageWatcher, ReadsALongListWholeOnlyNowAndThen) {
    const auto job_on = [&](const std::string &unit) {
        host.must({"unit", "remove", host.status()["units"][0]["name"]});
        host.must({"unit", "add", unit, "--kind", "custom"});
        return holder();
    };
    const std::string prefix = std::to_string(getpid()) + '-';
    for (int i = 0; i < 40; ++i) {
        job_on(prefix + std::to_string(i));
    }
    const Process running = job_on(prefix + "running");
    ctl::Host connection;
    TotalsReader reader;
    Backlog backlog;
    const auto start = TotalsReader::Clock::now();
    const auto units_read = [&](std::chrono::seconds later) {
        const TotalsReader::List list = reader.read(connection, false, start + later);
        backlog.add(list.totals, Moment::now(), list.is_whole);
        backlog.clear();
        std::set<std::string> units;
        for (const hetsched_total &total : list.totals) {
            if (detail::text(total.unit).starts_with(prefix)) {
                units.emplace(total.unit + prefix.size());
            }
        }
        return units;
    };
    EXPECT_EQ(units_read(0s).size(), 41);
    job_on(prefix + "new");
    EXPECT_EQ(units_read(0s), (std::set{"running"s, "new"s}));
    EXPECT_GE(backlog.totals().size(), 42);
    EXPECT_EQ(units_read(60s).size(), 42);
}

TEST_F(UsageWatcher, TwoOnOneFolderCountOnceAndOneTakesOver) {
    const Process first = start_watcher();
    const Process second = start_watcher();
    work();
    expect_all_recorded();
    first.signal(SIGTERM);
    EXPECT_EQ(first.finish().status, 0);
    work();
    ASSERT_TRUE(eventually([&] { return ask_watcher(StateFolder(folder), {}, 30s).has_value(); }));
    expect_all_recorded();
}

TEST_F(UsageWatcher, ServeRecordsToItsEndAndLoadsNoSqlite) {
    const std::string socket = host.dir().file("second");
    setenv("HETSCHED_HOST", socket.c_str(), 1);
    double all = 0;
    for (int round = 0; round < 2; ++round) {
        const Process serve =
            Process::spawn({ctl, "serve", "--no-scan", "--socket", socket, "--state-dir", folder});
        ASSERT_TRUE(eventually([&] {
            return run({ctl, "unit", "add", "dev", "--kind", "custom"}).status == 0;
        }));
        EXPECT_FALSE(contains(read_file(fmt::format("/proc/{}/maps", serve.pid())), "sqlite"));
        ASSERT_TRUE(eventually([&] {
            return std::filesystem::exists(folder) && ask_watcher(StateFolder(folder), {}, 30s);
        }));
        {
            // The host must end with the last reading, however long the writing takes.
            const Database slow_disk(database(), "", 30s);
            slow_disk.execute("BEGIN IMMEDIATE");
            {
                const Process job = holder();
                std::this_thread::sleep_for(30ms);
            }
            ASSERT_TRUE(eventually([] { return ctl::Host().tasks().empty(); }));
            all += counted();
            serve.signal(SIGTERM);
            EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(socket); }));
        }
        EXPECT_EQ(serve.finish().status, 0);
    }
    EXPECT_NEAR(shown().at("device_seconds").get<double>(), all, 1e-5);
}

TEST_F(UsageWatcher, APlainUsersServeIsRecordedHoweverItEnds) {
    Options owner;
    const TempDir home;
    if (geteuid() == 0) {
        owner.uid = alice;
        ASSERT_EQ(chown(home.path().c_str(), alice, alice), 0);
    }
    ctl = install_ctl(host.dir());
    folder = home.file("state");
    const std::string socket = home.file("socket");
    setenv("HETSCHED_HOST", socket.c_str(), 1);
    double all = 0;
    const auto expect_recorded = [&] {
        const Result result = ask({"--since", "1h", "--by", "user"}, owner);
        EXPECT_EQ(result.err, "");
        EXPECT_NEAR(json::parse(result.out).at(0).at("device_seconds").get<double>(), all, 1e-5);
    };
    for (const int signal : {SIGKILL, SIGTERM}) {
        const Process serve = Process::spawn(
            {ctl, "serve", "--no-scan", "--socket", socket, "--state-dir", folder}, owner);
        ASSERT_TRUE(eventually([&] {
            return run({ctl, "unit", "add", "dev", "--kind", "custom"}, owner).status == 0;
        }));
        ASSERT_TRUE(
            eventually([&] { return ask_watcher(StateFolder(folder), {}, 30s).has_value(); }));
        {
            const Process job = holder({.options = owner});
            std::this_thread::sleep_for(30ms);
        }
        ASSERT_TRUE(eventually([] { return ctl::Host().tasks().empty(); }));
        all += counted(geteuid() == 0 ? alice : geteuid());
        expect_recorded();
        serve.signal(signal);
        serve.finish();
        expect_recorded();
        ASSERT_TRUE(eventually([&] { return !std::filesystem::exists(folder + "/usage.sock"); }));
    }
}

TEST_F(UsageWatcher, CatchesUpAfterAFullDiskAndSaysSoOnce) {
    const Process watcher = start_watcher();
    rlimit limit{2000, RLIM_INFINITY}; // enough for its messages
    ASSERT_EQ(prlimit(watcher.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
    for (int i = 0; i < 3; ++i) {
        work();
        EXPECT_TRUE(contains(ask().err, "recent use may be missing"));
    }
    limit.rlim_cur = RLIM_INFINITY;
    ASSERT_EQ(prlimit(watcher.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
    expect_all_recorded();
    EXPECT_EQ(occurrences(watcher.err(), "kept in memory"), 1) << watcher.err();
    EXPECT_EQ(occurrences(watcher.err(), "recorded again"), 1) << watcher.err();
}

TEST_F(UsageWatcher, CatchesUpAfterALock) {
    const Process watcher = start_watcher();
    {
        const Database other(database(), "", 30s);
        other.execute("BEGIN IMMEDIATE");
        work();
        EXPECT_TRUE(contains(ask_watcher(StateFolder(folder), {}, 30s).value().warning, "locked"));
    }
    expect_all_recorded();
}

TEST_F(UsageWatcher, SetsADamagedFileAsideAndMakesALostFolderAgain) {
    const Process watcher = start_watcher();
    for (const char *name : {"usage.db.damaged-1", "usage.db.damaged-2"}) {
        const std::string damaged = std::string(5000, 'x') + name;
        write_file(host.dir().file("damaged"), damaged);
        std::filesystem::rename(host.dir().file("damaged"), database());
        work();
        expect_all_recorded();
        EXPECT_EQ(read_file(folder + '/' + name), damaged);
        EXPECT_EQ(occurrences(watcher.err(), name), 1) << watcher.err();
    }
    std::filesystem::rename(folder, folder + "-moved");
    work();
    ASSERT_TRUE(eventually([&] {
        return std::filesystem::exists(folder) && ask_watcher(StateFolder(folder), {}, 30s);
    }));
    expect_all_recorded();
}

TEST_F(UsageWatcher, DoesNotWaitForTheNameService) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "a sanitizer's library must be loaded first";
#endif
    const std::string name = host.dir().file("name");
    const Process watcher = start_watcher(
        {.env = {{"LD_PRELOAD", program("../tests/usage-names.so")}, {"USAGE_NAME", name}}});
    work();
    expect_all_recorded();
    write_file(name, "since-deleted\n");
    EXPECT_TRUE(eventually([&] { return shown().at("user") == "since-deleted"; }));
}

TEST_F(UsageWatcher, SilentAndBrokenClientsDelayNobody) {
    const Process watcher = start_watcher();
    const StateFolder state(folder);
    std::vector<Fd> clients;
    for (std::size_t i = 0; i < 200; ++i) {
        const Fd &client = clients.emplace_back(connect_to_watcher(state, 30s));
        const std::string junk(i % 3 * 400, '\xff');
        send(client.get(), junk.data(), junk.size(), MSG_NOSIGNAL);
    }
    const Fd last = connect_to_watcher(state, 30s);
    work();
    expect_all_recorded();
    // It was answered while this one, which is silent, was still waited for.
    const Request request;
    char byte = 0;
    EXPECT_EQ(send(last.get(), &request, sizeof(request), MSG_NOSIGNAL), sizeof(request));
    EXPECT_EQ(read(last.get(), &byte, 1), 1);
    EXPECT_TRUE(contains(ask_watcher(state, {.version = 2}, 30s).value().error, "another release"));
}

TEST_F(UsageWatcher, RefusesAReportThatWouldFillItsMemory) {
    const Process watcher = start_watcher();
    Database(database(), "", 30s)
        .execute(fmt::format(R"(
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i <= 100000)
        INSERT INTO records SELECT 5, 0, {}, 1, i, 0, 1, 1, 0, 0, 0, 0 FROM n)",
                             geteuid()));
    const Request request = request_for({.by = {.cgroup = true}});
    EXPECT_TRUE(
        contains(ask_watcher(StateFolder(folder), request, 60s).value().error, "too large"));
}

TEST_F(UsageWatcher, ReleasesItsParentsHostWhoeverStopsIt) {
    const auto is_released = [&] {
        sigset_t released;
        sigemptyset(&released);
        sigaddset(&released, WatcherSupervisor::host_released);
        sigprocmask(SIG_BLOCK, &released, nullptr);
        const Process watcher = start_watcher();
        Process::fork([&] { return kill(watcher.pid(), SIGTERM); }).finish();
        watcher.finish();
        const timespec none{};
        return sigtimedwait(&released, nullptr, &none) > 0;
    };
    EXPECT_EQ(Process::fork(is_released).finish().status, 1);
}

TEST_F(UsageWatcher, PlainUsersSeeOnlyTheirOwnInAFolderWithALongPath) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "other users need root";
    }
    ctl = install_ctl(host.dir());
    for (int i = 0; i < 3; ++i) {
        folder += '/' + std::string(200, 'x');
    }
    const Process watcher = start_watcher({.prepare = [] { umask(077); }});
    work({.uid = bob});
    work({.uid = alice});
    for (const char *by : {"user", "unit", "cgroup"}) {
        const Result result = ask({"--by", by}, {.uid = alice});
        ASSERT_EQ(result.status, 0) << result.err;
        double seconds = 0;
        for (const json &row : json::parse(result.out)) {
            seconds += row.at("device_seconds").get<double>();
        }
        EXPECT_NEAR(seconds, counted(alice), 1e-5) << by;
    }
    EXPECT_TRUE(exits_with(ask({"--user", std::to_string(bob)}, {.uid = alice}), 1, "your own"));

    const auto reads_bobs = [&] {
        const Request request = request_for({.uid = bob});
        return !read_file(database()).empty() ||
               !ask_watcher(StateFolder(folder), request, 30s).value().rows.empty();
    };
    EXPECT_EQ(Process::fork(reads_bobs, {.uid = alice}).finish().status, 0);
    EXPECT_EQ(Process::fork(reads_bobs, {.uid = bob}).finish().status, 1);
}

} // namespace
} // namespace hetsched::ctl::test
