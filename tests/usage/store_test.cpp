// SPDX-License-Identifier: MIT
// The usage database: exactly-once differences, periods, merging, and the schema.
#include "usage/fixture.hpp"

#include "hetsched-ctl/usage/job_cgroup.hpp"

#include <filesystem>

namespace hetsched::ctl::test {
namespace {

using UsageStore = WithStore;

TEST_F(UsageStore, KeepsEveryCounterToTheLastDigit) {
    hetsched_total &total = add_total(alice);
    for (int i = 0; i < 50; ++i) {
        total.outside_ns += 3;
        total.wait_ns += 5;
        total.memory_wait_ns += 7;
        total.memory_mib_ms += 11;
        use(total, 3'333'333ms);
        write();
    }
    EXPECT_EQ(report().at(0).amounts, (std::array{50 * 3'333'333e6, 150., 250., 350., 550.}));
}

TEST_F(UsageStore, AnotherWatcherGoesOnWhereTheLastWriteEnded) {
    hetsched_total &total = add_total(alice);
    use(total, 10s);
    write();
    use(total, 5s); // which a crash loses from memory
    backlog = Backlog();
    use(total, 20s);
    write();
    EXPECT_DOUBLE_EQ(seconds(), 35);
    EXPECT_NEAR(seconds(now.wall - 25s), 25, 1e-6);
}

TEST_F(UsageStore, TwoWatchersCountOnce) {
    hetsched_total &total = add_total(alice);
    Backlog other;
    for (int i = 1; i <= 30; ++i) {
        read_into(other);
        use(total, 1s);
        if (i % 3 == 0) {
            write();
        }
        if (i % 7 == 0) {
            store.write(other, {}, now.wall);
        }
    }
    EXPECT_DOUBLE_EQ(seconds(), 30);
}

TEST_F(UsageStore, ANewHostOrBootCountsFromZero) {
    use(add_total(alice), 10s);
    write();
    const std::deque<hetsched_total> first_host = std::exchange(totals, {});
    use(add_total(alice), 30s); // the same id, since a later time
    write();
    EXPECT_DOUBLE_EQ(seconds(), 40);

    totals = first_host;
    use(totals[0], 1s);
    write();
    EXPECT_DOUBLE_EQ(seconds(), 41) << "the first host is watched again";

    store.boot = "";
    use(totals[0], 1s);
    write();
    EXPECT_DOUBLE_EQ(seconds(), 42) << "a boot id that cannot be read is not a new boot";

    totals.clear();
    backlog = Backlog();
    store.boot = "second boot";
    now.monotonic = 100s;
    use(add_total(alice), 100s); // the same id and time as the first
    write();
    EXPECT_DOUBLE_EQ(seconds(), 142);
}

TEST_F(UsageStore, ForgetsOnlyTotalsThatTheHostHasDropped) {
    use(add_total(alice), 10s);
    write();
    for (int round = 0; round < 3; ++round) {
        totals.resize(1);
        pass(1s);
        for (int i = 0; i < 6000; ++i) {
            add_total(bob);
        }
        read_into(backlog);
        write();
    }
    totals.resize(1);
    use(totals[0], 1s);
    write();
    EXPECT_DOUBLE_EQ(seconds(), 11);
    EXPECT_LT(open().number("SELECT count(*) FROM totals"), 10'000);
}

TEST_F(UsageStore, ClockStepsLoseAndDoubleNothing) {
    hetsched_total &total = add_total(alice);
    for (const std::chrono::seconds step : {-5s, -3600s, 86'400s, -400 * 86'400s, 9000 * 86'400s}) {
        use(total, 10s);
        now.wall += step;
        use(total, 10s);
        write();
        EXPECT_GE(seconds(now.wall - 10s, now.wall), 10 - 1e-6);
    }
    EXPECT_DOUBLE_EQ(seconds(), 100);
    EXPECT_NEAR(seconds(now.wall - 1h), 10, 1e-6) << "use is not spread over a suspension";
}

TEST_F(UsageStore, RecentPeriodsAreRightToTheSecond) {
    hetsched_total &total = add_total(alice);
    pass(250ms);
    read_into(backlog);
    pass(1h);
    EXPECT_FALSE(read_into(backlog));
    const WallTime start = now.wall;
    for (int i = 0; i < 13; ++i) {
        total.memory_mib_ms += 1000;
        total.busy_ns += i < 3 ? 1'000'000'000 : 0;
        pass(1s);
        EXPECT_TRUE(read_into(backlog));
    }
    write();
    EXPECT_EQ(seconds(WallTime::min(), start), 0);
    EXPECT_NEAR(seconds(start, start + 1750ms), 1.75, 1e-6);
    EXPECT_EQ(seconds(now.wall - 9s), 0);
}

TEST_F(UsageStore, OldRecordsMergeIntoLocalDays) {
    // Half an hour from UTC's hours, and 29 March has 23 hours.
    set_zone("AAA-5:30BBB,M3.5.0,M10.5.0");
    now.wall = date("2026-03-27 23:00");
    hetsched_total &total = add_total(alice);
    while (now.wall < date("2026-03-30 01:00")) {
        use(total, 7s);
        if (backlog.size() >= 1000) {
            write();
        }
    }
    for (const auto time : {0h, 1h, 4h, 26h, 1000h}) {
        pass(time);
        write();
        EXPECT_NEAR(seconds(WallTime::min(), date("2026-03-28")), 3600, 1e-3);
        EXPECT_NEAR(seconds(date("2026-03-28"), date("2026-03-29")), 24 * 3600, 1e-3);
        EXPECT_NEAR(seconds(date("2026-03-29"), date("2026-03-30")), 23 * 3600, 1e-3);
        EXPECT_NEAR(seconds(date("2026-03-30 00:30")), 1800, 7) << "a record knows when it ended";
        EXPECT_NEAR(seconds(), static_cast<double>(total.busy_ns) / 1e9, 1e-6);
    }
    EXPECT_EQ(open().number("SELECT count(*) FROM records"), 4);
    EXPECT_EQ(open().number("SELECT count(DISTINCT start) FROM records"), 4);
}

TEST_F(UsageStore, AYearWithNoWatcherIsSpreadOverFewRecords) {
    use(add_total(alice), 365 * 24h);
    write();
    EXPECT_NEAR(seconds(now.wall - 7 * 24h), 7 * 86'400, 1e-3);
    EXPECT_LT(open().number("SELECT count(*) FROM records"), 500);
}

TEST_F(UsageStore, AbsurdClaimsDoNotStopTheRecording) {
    for (int i = 0; i < 4; ++i) {
        add_total(bob).busy_ns = ~0ULL;
    }
    hetsched_total &total = add_total(alice);
    use(total, 1ms);
    write();
    use(total, 2400h);
    write();
    const std::vector<Row> rows = report({.by = {.user = true}});
    EXPECT_GT(rows.at(0).amounts[device_ns], 4e18);
    EXPECT_DOUBLE_EQ(rows.at(1).amounts[device_ns], static_cast<double>(total.busy_ns));
}

TEST_F(UsageStore, AFailedWriteIsMadeUpFromABoundedBacklog) {
    backlog = Backlog(100);
    hetsched_total &total = add_total(alice);
    write();
    {
        const Database other = open();
        other.execute("BEGIN; SELECT * FROM records"); // so that only the commit fails
        for (int i = 0; i < 5000; ++i) {
            use(total, 1s);
            ASSERT_LE(backlog.size(), 100);
        }
        EXPECT_THROW(write(), DatabaseError);
    }
    totals.clear(); // the host has restarted
    read_into(backlog);
    write();
    EXPECT_DOUBLE_EQ(seconds(), 5000);
    EXPECT_TRUE(backlog.totals().empty());
}

TEST_F(UsageStore, TheBacklogHoldsOnlySoManyTotals) {
    backlog = Backlog(100, 10);
    for (int i = 0; i < 50; ++i) {
        totals.clear();
        use(add_total(alice), 1s);
    }
    write();
    EXPECT_DOUBLE_EQ(seconds(), 10);
}

TEST_F(UsageStore, AUidThatIsGivenAwayKeepsItsEarlierName) {
    hetsched_total &total = add_total(alice);
    use(total, 30s);
    write();
    write({{alice, {"alice", now.wall}}}); // a late answer
    pass(48h);
    read_into(backlog);
    write({{alice, {"carol", now.wall}}});
    use(total, 10s);
    write({{alice, {"carol", now.wall}}});
    const std::vector<Row> rows = report({.by = {.user = true}});
    ASSERT_EQ(rows.size(), 2);
    EXPECT_EQ(std::pair(rows[0].user, rows[0].amounts[device_ns]), std::pair("alice"s, 30e9));
    EXPECT_EQ(std::pair(rows[1].user, rows[1].amounts[device_ns]), std::pair("carol"s, 10e9));
}

/// tests/usage/version-1.db has records at every level. It is never written again.
TEST_F(UsageStore, Version1OpensWholeAndIsWrittenTo) {
    write();
    const char *columns = "SELECT group_concat(t.name || c.name || c.type || c.pk) "
                          "FROM sqlite_master t, pragma_table_info(t.name) c";
    const auto schema = [&] {
        const Database database = open();
        Statement statement(database, columns);
        return statement.step() ? statement.text(0) : "";
    };
    const std::string of_this_release = schema();
    write_file(path(), read_file("tests/usage/version-1.db"));
    ASSERT_EQ(open().number("PRAGMA user_version"), 1);

    const Query all{.by = {true, true, true}};
    const auto fields = [](const Row &row) {
        return std::tuple(row.uid, row.user, row.cgroup, row.unit, row.amounts);
    };
    const std::vector<Row> rows = report(all);
    ASSERT_EQ(rows.size(), 2);
    EXPECT_EQ(fields(rows[0]), fields({alice,
                                       "alice",
                                       "/system.slice/slurmstepd.scope/job_7",
                                       "gpu0",
                                       {600e9, 0, 60e9, 6e9, 6144e3}}));
    EXPECT_EQ(fields(rows[1]), fields({bob, "", "/caf\xe9", "gpu1", {30e9, 30e9, 0, 0, 0}}));
    EXPECT_DOUBLE_EQ(seconds(date("2026-01-01"), date("2026-01-02")), 105);

    // The host that it was recording is still running.
    hetsched_total &total = add_total(alice, "gpu0", rows[0].cgroup);
    total.busy_ns = 600'000'000'000;
    now = {100s + 60 * 24h, date("2026-03-02")};
    use(total, 5s);
    pass(100 * 24h);
    write();
    EXPECT_DOUBLE_EQ(seconds(), 635);
    EXPECT_EQ(schema(), of_this_release);
}

TEST_F(UsageStore, ANewerOrForeignDatabaseIsLeftAsItIs) {
    use(add_total(alice), 1s);
    write();
    for (const auto &[change, cause] :
         {std::pair("PRAGMA user_version = 2", "schema version 2"),
          std::pair("PRAGMA application_id = 5", "another program")}) {
        open().execute(change);
        const std::string before = read_file(path());
        use(totals[0], 1s);
        try {
            write();
            ADD_FAILURE() << "it was written to";
        } catch (const std::runtime_error &error) {
            EXPECT_TRUE(contains(error.what(), cause));
        }
        EXPECT_TRUE(exits_with(without_host({"usage", "--state-dir", dir.path()}), 1, cause));
        EXPECT_EQ(read_file(path()), before);
    }
}

TEST_F(UsageStore, TheFileIsPrivate) {
    namespace fs = std::filesystem;
    for (const char *file : {"new", "restored"}) {
        write();
        EXPECT_EQ(fs::status(path()).permissions(), fs::perms(0600)) << file;
        fs::permissions(path(), fs::perms(0644));
    }
}

TEST(UsageCgroups, AreThoseOfJobsAndContainers) {
    const std::string id(64, 'a');
    // The bar marks the end of the job or container.
    for (std::string path :
         Words{"/system.slice/slurmstepd.scope/job_42|/step_0/user/task_3",
               "/system.slice/node1_slurmstepd.scope/s5K1KKYAYG5D00|/step_batch/user/task_0",
               "/system.slice/slurmstepd.scope/job_42|/step_0/libpod-" + id + ".scope",
               "/slurm-jobs/job_42|", "/system.slice/docker-" + id + ".scope|/init.scope",
               "/docker/" + id + "|/system.slice/cron.service",
               "/user.slice/user-7.slice/user@7.service/user.slice/libpod-" + id +
                   ".scope|/container",
               "/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" + id + ".scope|/a",
               "/machine.slice/systemd-nspawn@box.service|/payload", "/lxc.payload.box|/user.slice",
               "/system.slice/apptainer-123.scope|/a", "/user.slice/user-7.slice/session-3.scope|",
               "/system.slice/docker.service/job_1/a|", "/|", "|"}) {
        const std::size_t end = path.find('|');
        path.erase(end, 1);
        EXPECT_EQ(job_cgroup(path), path.substr(0, end));
    }
}

} // namespace
} // namespace hetsched::ctl::test
