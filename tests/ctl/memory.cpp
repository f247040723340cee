// SPDX-License-Identifier: MIT
// Memory limits and settings, and how each command treats a process that has a footprint.
#include "ctl/with_memory.hpp"

#include <csignal>

namespace hetsched::ctl::test {
namespace {

struct Memory : WithMemory {
    /// The text of `status`, with single spaces and on one line.
    [[nodiscard]] std::string status_words() const {
        const std::string text = host.must({});
        EXPECT_TRUE(fits_a_terminal(text));
        std::string words;
        for (const char c : text) {
            if (std::isspace(c) == 0 || !words.ends_with(' ')) {
                words += std::isspace(c) != 0 ? ' ' : c;
            }
        }
        return words;
    }

    [[nodiscard]] json limits() const {
        json values = json::object();
        const json status = host.status();
        for (const json &rule : status.at("rules")) {
            values[rule.at("setting").get<std::string>()] = rule.at("value");
        }
        return values;
    }

    std::string apply(const std::string &lines) const {
        write_file(host.dir().file("conf"), lines);
        return host.must({"apply", host.dir().file("conf")});
    }

    const std::string me = std::to_string(geteuid());
};

TEST_F(Memory, EachLimitLeavesTheOtherAndForgetTakesBoth) {
    host.must({"limit", "--user", "61001", "--time", "25%", "--memory", "1G"});
    host.must({"limit", "--user", "61001", "--memory", "1.5GiB"});
    EXPECT_EQ(limits(), (json{{"time_limit", 0.25}, {"memory_limit", 1536 * mebibyte}}));
    host.must({"limit", "--user", "61001", "--time", "50%"});
    EXPECT_EQ(host.must({"limit"}), "TIME  TYPE  NAME\n 50%  user  61001\n\n"
                                    "MEMORY  TYPE  NAME\n  1.5G  user  61001\n");
    EXPECT_TRUE(contains(status_words(), "memory limit: 1.5G for user 61001"));
    EXPECT_TRUE(
        contains(host.must({"metrics"}),
                 R"(rule_memory_limit_bytes{unit="",type="user",party="61001"} 1610612736)"));
    host.must({"limit", "--user", "61001", "--forget"});
    EXPECT_EQ(host.must({"limit"}), "No limit is set.\n");
}

TEST_F(Memory, TheFileTakesTheSameWords) {
    const std::string lines = "limit --user 61001 --memory 4M --time 25%\n"
                              "unit dev --park-after never --memory-wait 1h\n";
    EXPECT_TRUE(contains(apply(lines), "give user 61001 the memory limit 4M\n"));
    EXPECT_EQ(apply(lines), "nothing to change\n");
    EXPECT_EQ(host.unit("dev").at("park_after_ns"), nullptr);
    apply("limit --user 61001 --time 50%");
    EXPECT_EQ(limits(), (json{{"time_limit", 0.5}, {"memory_limit", 4 * mebibyte}}));
    apply("limit --user 61001 --forget");
    EXPECT_EQ(limits(), json::object());
}

TEST_F(Memory, ALimitBelowWhatThePartyHasGivesAWarning) {
    const Process first = start();
    const Process second = start();
    ASSERT_EQ(order("park", second.pid()).status, 0);
    const auto warning = [&](const char *party, const std::string &id, const char *size) {
        return host.ctl({"limit", party, id, "--memory", size}).err;
    };
    EXPECT_EQ(warning("--user", me, "4M"), "");
    EXPECT_EQ(warning("--user", "61001", "1M") + warning("--group", "61003", "1M"), "");
    const char *words = "has 4M on dev, which is above its memory limit of 3M";
    EXPECT_TRUE(contains(warning("--user", me, "3M"), words));
    EXPECT_TRUE(contains(warning("--group", std::to_string(getegid()), "3M"), words));
    EXPECT_EQ(entry(first.pid()).at("memory_limit_bytes"), 3 * mebibyte);
}

TEST_F(Memory, AUnitKeepsItsSettingsWhenOthersChange) {
    const auto settings = [&] {
        const json unit = host.unit("dev");
        return json{unit.at("park_after_ns"), unit.at("memory_wait_ns")};
    };
    EXPECT_EQ(settings(), (json{30'000'000'000, 600'000'000'000}));
    host.must({"unit", "set", "dev", "--park-after", "never", "--memory-wait", "0"});
    host.must({"unit", "set", "dev", "--slots", "3"});
    host.must({"unit", "drain", "dev"});
    EXPECT_EQ(settings(), (json{nullptr, 1'000'000}));
    host.must({"unit", "set", "dev", "--park-after", "2s"});
    EXPECT_EQ(settings(), (json{2'000'000'000, 1'000'000}));
    host.must({"unit", "add", "card", "--kind", "cuda", "--park-after", "never"});
    const std::string list = host.must({"unit", "list"});
    EXPECT_TRUE(contains(list, "  park after 2s, memory wait 1ms\n"));
    EXPECT_TRUE(contains(list, "  park after never, memory wait 10m\n"));
}

TEST_F(Memory, AProgramIsOneTaskWhetherItRunsOrIsIdleOrParked) {
    const Process running = start({.name = "train", .bytes = 3 * mebibyte, .holds_grant = true});
    const Process idle =
        start({.name = "notebook", .bytes = mebibyte, .idle_ns = 7'200'000'000'000});
    const Process parked = start({.name = "old"});
    const Process empty = start({.bytes = 0});
    const Process other = holder({.behaviour = Client::ignores});
    ASSERT_EQ(order("park", parked.pid()).status, 0);

    const auto summary = [&](const Process &process) {
        const json task = entry(process.pid());
        return json{task.at("list"), task.at("state"), task.at("memory_bytes"), task.at("parked")};
    };
    EXPECT_EQ(summary(running), (json{"tasks", "running", 3 * mebibyte, false}));
    EXPECT_EQ(summary(idle), (json{"idle_with_memory", "idle", mebibyte, false}));
    EXPECT_EQ(summary(parked), (json{"idle_with_memory", "idle", 2 * mebibyte, true}));
    EXPECT_EQ(summary(other), (json{"tasks", "running", 0, false}));
    EXPECT_EQ(entry(empty.pid()), nullptr);
    EXPECT_GE(entry(idle.pid()).at("idle_ns"), 7'200'000'000'000);
    const json unit = host.unit("dev");
    EXPECT_EQ(unit.at("memory_used_bytes"), 4 * mebibyte);
    EXPECT_EQ(unit.at("memory_by_user").at(0).at("memory_bytes"), 6 * mebibyte);

    const std::string text = status_words();
    for (const char *words : {"memory 4M of 8M, 2M parked", "train 3M - ", "notebook 1M - 120m",
                              "parked for", ": 6M, of which 2M parked"}) {
        EXPECT_TRUE(contains(text, words));
    }
    const std::string metrics = host.must({"metrics"});
    const std::string user = "{unit=\"dev\",uid=\"" + me +
                             "\",user=" + unit.at("memory_by_user").at(0).at("user").dump();
    const std::string old = user + ",pid=\"" + std::to_string(parked.pid()) + R"(",name="old"} )";
    for (const std::string &line :
         {std::string("unit_memory_bytes{unit=\"dev\"} 4194304\n"),
          "user_memory_bytes" + user + "} 6291456\n", "user_parked_bytes" + user + "} 2097152\n",
          "task_memory_bytes" + old + "2097152\n", "task_parked" + old + "1\n",
          std::string("name=\"notebook\"} 72")}) {
        EXPECT_TRUE(contains(metrics, line));
    }
}

TEST_F(Memory, AFullCardIsNotShownAsOverfull) {
    const Process job = start({.bytes = 9 * mebibyte});
    EXPECT_TRUE(contains(status_words(), "memory 9M"));
    EXPECT_FALSE(contains(status_words(), "of 8M"));
}

TEST_F(Memory, StateThatIsBothDeclaredAndCountedCountsOnce) {
    const Process job = start({.bytes = 3 * mebibyte, .holds_grant = true, .declared = mebibyte});
    EXPECT_EQ(entry(job.pid()).at("memory_bytes"), 3 * mebibyte);
    EXPECT_EQ(host.unit("dev").at("memory_used_bytes"), 3 * mebibyte);
    EXPECT_EQ(host.unit("dev").at("memory_by_user").at(0).at("memory_bytes"), 3 * mebibyte);
}

TEST_F(Memory, AWaiterIsShownWithWhatIsInItsWay) {
    const Process full =
        start({.name = "full", .bytes = 7 * mebibyte, .obstacle = HETSCHED_OBSTACLE_NCCL});
    EXPECT_FALSE(contains(status_words(), "cannot be parked"));
    set_full(true);
    const Process next = start({.bytes = 0, .want = 4 * mebibyte});
    ASSERT_TRUE(host.reaches(next.pid(), "waiting"));
    const json task = entry(next.pid());
    EXPECT_EQ(task.at("waits_for"), "memory");
    EXPECT_EQ(task.at("memory_wanted_bytes"), 4 * mebibyte);
    EXPECT_GT(task.at("memory_wait_ns"), 0);
    EXPECT_EQ(entry(full.pid()).at("park_obstacle"), "nccl");
    const std::string text = status_words();
    EXPECT_TRUE(contains(text, "s for 4M"));
    EXPECT_TRUE(contains(text, "cannot be parked: it uses NCCL"));
    EXPECT_TRUE(contains(host.must({"metrics"}), "memory_wanted_bytes{unit=\"dev\"} 4194304"));
}

TEST_F(Memory, RevokeMigrateDrainAndRemoveNameAProgramThatOnlyHasMemory) {
    host.must({"unit", "add", "other", "--kind", "custom"});
    const Process job = start();
    const std::string pid = std::to_string(job.pid());
    EXPECT_TRUE(exits_with(host.ctl({"revoke", "--pid", pid}), 1, "hetsched-ctl park " + pid));
    EXPECT_TRUE(exits_with(host.ctl({"migrate", pid, "other"}), 1, "its memory cannot move"));
    EXPECT_TRUE(
        exits_with(host.ctl({"unit", "drain", "dev", "--wait", "20ms"}), 1, "still has 'program'"));
    EXPECT_TRUE(exits_with(host.ctl({"unit", "remove", "dev"}), 0, "is not freed"));
    EXPECT_EQ(host.unit("other").at("idle_with_memory"), json::array());
}

} // namespace
} // namespace hetsched::ctl::test
