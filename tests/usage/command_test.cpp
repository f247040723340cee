// SPDX-License-Identifier: MIT
// `hetsched-ctl usage` on a database, with no host and no watcher.
#include "usage/fixture.hpp"

#include <sys/stat.h>

namespace hetsched::ctl::test {
namespace {

class UsageCommand : public WithStore {
  protected:
    [[nodiscard]] Result ask(Words arguments, const Options &options = {}) const {
        arguments.insert(arguments.begin(), {ctl, "usage", "--state-dir", dir.path()});
        return run(arguments, options);
    }

    /// From each row's `key` to its device_seconds.
    [[nodiscard]] json shown(const std::string &key, Words arguments = {}) const {
        arguments.insert(arguments.end(), {"--by", key, "--json"});
        const Result result = ask(arguments);
        EXPECT_EQ(result.err, "");
        json found = json::object();
        for (const json &row : json::parse(result.out)) {
            found[row.at(key).get<std::string>()] = row.at("device_seconds");
        }
        return found;
    }

    void record_three_jobs() {
        hetsched_total &first = add_total(alice, "gpu0", "/slurm-jobs/job_1/step_0");
        first.outside_ns = 1'500'000'000;
        first.wait_ns = 120'000'000'000;
        first.memory_wait_ns = 250'000'000;
        first.memory_mib_ms = 2048ULL * 7'200'000;
        use(first, 2h);
        use(add_total(alice, "gpu1", "/slurm-jobs/job_1/step_1"), 60s);
        use(add_total(bob, "gpu1", "/slurm-jobs/job_10"), 30s);
        write({{alice, {"alice", now.wall}}});
    }

    std::string ctl = program("hetsched-ctl");
};

TEST_F(UsageCommand, PrintsEachFormat) {
    record_three_jobs();
    EXPECT_EQ(ask({"--since", "2026-03", "--until", "2026-04"}).out,
              "Use since 2026-03-01 00:00:00 until 2026-04-01 00:00:00\n"
              "USER     DEVICE  OUTSIDE  WAITING  MEMORY-WAIT  GIB-HOURS\n"
              "alice     2.02h    1.50s    2.00m        0.25s       4.00\n"
              "61002    30.00s        -        -            -          -\n"
              "(total)   2.02h    1.50s    2.00m        0.25s       4.00\n");
    EXPECT_EQ(json::parse(ask({"--by", "user", "--json"}).out).at(0), json::parse(R"({
        "uid": 61001, "user": "alice", "device_seconds": 7260, "outsider_seconds": 1.5,
        "wait_seconds": 120, "memory_wait_seconds": 0.25, "memory_gib_seconds": 14400})"));
    EXPECT_EQ(ask({"--by", "unit,cgroup,user", "--csv", "--user", "61002"}).out,
              "uid,user,cgroup,unit,device_seconds,outsider_seconds,wait_seconds,"
              "memory_wait_seconds,memory_gib_seconds\r\n"
              R"(61002,"61002","/slurm-jobs/job_10","gpu1",30.000000,0.000000,0.000000,0.000000,)"
              "0.000000\r\n");
}

TEST_F(UsageCommand, GroupsAndFilters) {
    record_three_jobs();
    EXPECT_EQ(shown("cgroup"), json({{"/slurm-jobs/job_1", 7260}, {"/slurm-jobs/job_10", 30}}));
    EXPECT_EQ(shown("unit"), json({{"gpu0", 7200}, {"gpu1", 90}}));
    EXPECT_EQ(shown("unit", {"--user", "alice"}), json({{"gpu0", 7200}, {"gpu1", 60}}));
    EXPECT_EQ(shown("user", {"--unit", "gpu1"}), json({{"alice", 60}, {"61002", 30}}));
    EXPECT_EQ(shown("user", {"--cgroup", "/slurm-jobs/job_1/"}), json({{"alice", 7260}}));
    EXPECT_EQ(shown("user", {"--cgroup", "/*/job_1?"}), json({{"61002", 30}}));
    EXPECT_EQ(shown("unit", {"--cgroup", "/slurm-jobs"}), shown("unit"));
    EXPECT_EQ(
        shown("unit", {"--since", "2026-03-01 13:30", "--until", "2026-03-01T15:00:20+01:00"}),
        json({{"gpu0", 1800}, {"gpu1", 20}}));
    EXPECT_EQ(shown("unit", {"--until", "2026-03-01"}), json::object());
}

TEST_F(UsageCommand, NamesAreOnlyText) {
    UserNames names;
    for (const char *name : {"=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", "a,\"b\"\n", "\xff\033[2J",
                             "Zo\u00eb\u009b"}) {
        const uid_t uid = alice + names.size();
        names[uid] = {name, now.wall};
        use(add_total(uid, "gpu0", "/"s + name), 1s);
    }
    write(names);
    const std::string csv = ask({"--csv"}).out;
    for (const char *field :
         {R"(,"'=1+1",)", R"(,"'+1",)", R"(,"'-1",)", R"(,"'@A1",)", R"(,"\x09=1",)",
          R"(,"\x0d=1",)", R"(,"a,""b""\x0a",)", R"(,"\xff\x1b[2J",)", ",\"Zo\u00eb\\x9b\","}) {
        EXPECT_TRUE(contains(csv, field));
    }
    const json users = shown("user");
    EXPECT_EQ(users.size(), names.size());
    for (const char *name : {"=1+1", "a,\"b\"\n", "\\xff\033[2J", "Zo\u00eb\u009b"}) {
        EXPECT_TRUE(users.contains(name)) << name;
    }
    EXPECT_TRUE(shown("cgroup").contains("/\\xff\033[2J"));
    EXPECT_TRUE(fits_a_terminal(ask({"--by", "user"}).out));
    EXPECT_TRUE(fits_a_terminal(ask({"--by", "cgroup"}).out));
}

TEST_F(UsageCommand, ReadsTimesAndDates) {
    set_zone("CET-1CEST,M3.5.0,M10.5.0/3");
    const WallTime noon = date("2026-03-30 12:00");
    for (const auto &[given, meant] :
         std::map<std::string, std::string>{{"10s", "2026-03-30 11:59:50"},
                                            {"90m", "2026-03-30 10:30:00"},
                                            {"1.5h", "2026-03-30 10:30:00"},
                                            {"1d2h", "2026-03-29 10:00:00"},
                                            {"1w", "2026-03-23 11:00:00"},
                                            {"now", "2026-03-30 12:00:00"},
                                            {"today", "2026-03-30 00:00:00"},
                                            {"yesterday", "2026-03-29 00:00:00"},
                                            {"2024-02", "2024-02-01 00:00:00"},
                                            {"2024-02-29", "2024-02-29 00:00:00"},
                                            {"2026-07-01T08:09:10", "2026-07-01 08:09:10"},
                                            {"2026-07-01T08:09Z", "2026-07-01 10:09:00"},
                                            {"2026-07-01 08:09:10 -0500", "2026-07-01 15:09:10"}}) {
        EXPECT_EQ(time_text(parse_time("--since", given, noon)), meant) << given;
    }
    for (const char *given : {"", "7", "d", "-1h", "1M", "1.2.3h", "1h5", "26-03-01", "01/03/2026",
                              "2026-02-29", "2026-13", "2026-03-01 25:00", "2026-03-01x"}) {
        EXPECT_THROW(parse_time("--since", given, noon), UsageError) << given;
    }
}

TEST_F(UsageCommand, RefusesBadInput) {
    record_three_jobs();
    EXPECT_TRUE(exits_with(ask({"--since", "a week"}), 2, "--since cannot be 'a week'"));
    EXPECT_TRUE(exits_with(ask({"--since", "1d", "--until", "2d"}), 2, "after the start"));
    EXPECT_TRUE(exits_with(ask({"--by", "user,"}), 2, "choose user, cgroup or unit"));
    EXPECT_TRUE(exits_with(ask({"--json", "--csv"}), 2, "choose one"));
    EXPECT_TRUE(exits_with(ask({"--user", "no-such-user"}), 2, "there is no user"));
    EXPECT_TRUE(exits_with(ask({"--cgroup", "a"}), 2, "does not begin with '/'"));
}

TEST_F(UsageCommand, SaysWhenThereIsNothingToReport) {
    EXPECT_TRUE(exits_with(without_host({"usage", "--state-dir", dir.file("absent")}), 1,
                           "absent': No such file"));
    const Result missing = ask({"--json"});
    EXPECT_EQ(std::pair(missing.status, missing.out), std::pair(0, "[]\n"s));
    EXPECT_TRUE(contains(missing.err, "nothing has been recorded"));
    EXPECT_NE(access(path().c_str(), F_OK), 0);

    write_file(path(), "");
    EXPECT_EQ(ask({}).out, "No use is recorded so far.\n");
    write();
    EXPECT_EQ(std::ranges::count(ask({"--csv"}).out, '\n'), 1);
    write_file(path(), std::string(5000, 'x'));
    EXPECT_TRUE(exits_with(ask({}), 1, "is damaged"));
}

TEST_F(UsageCommand, OnlyTheOwnerReportsWithNoWatcherEvenFromAReadOnlyCopy) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "other users need root";
    }
    const TempDir programs;
    ctl = install_ctl(programs);
    record_three_jobs();
    ASSERT_EQ(chown(path().c_str(), bob, bob), 0);
    ASSERT_EQ(chmod(path().c_str(), 0400), 0);
    ASSERT_EQ(chmod(dir.path().c_str(), 0555), 0);
    EXPECT_EQ(json::parse(ask({"--json"}, {.uid = bob}).out).size(), 2);
    EXPECT_TRUE(exits_with(ask({}, {.uid = alice}), 1, "no watcher is running"));
}

} // namespace
} // namespace hetsched::ctl::test
