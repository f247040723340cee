// SPDX-License-Identifier: MIT
// How `serve` runs its watcher, and how the watcher runs its duties.
#include "ctl/fixture.hpp"
#include "hetsched-ctl/common/sleep.hpp"
#include "hetsched-ctl/watch/duty_threads.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

namespace hetsched::ctl::test {
namespace {

using namespace std::chrono_literals;

/// The state letter and the parent; zeroes if there is no such process.
std::pair<char, pid_t> state_and_parent(const std::string &pid) {
    std::string line;
    std::getline(std::ifstream("/proc/" + pid + "/stat"), line);
    std::pair<char, pid_t> found;
    std::istringstream(line.substr(line.rfind(')') + 1)) >> found.first >> found.second;
    return found;
}

/// An orphan stays a zombie where process 1 does not reap.
bool has_exited(pid_t pid) {
    const char state = state_and_parent(std::to_string(pid)).first;
    return state == 0 || state == 'Z';
}

/// `serve` from a copy of the program, whose files a test may take away or replace.
class Supervision : public testing::Test {
  protected:
    Supervision() {
        std::filesystem::create_directories(dir.file("lib/hetsched"));
        std::filesystem::create_directory(dir.file("bin"));
        std::filesystem::copy_file(program("hetsched-ctl"), copy);
        std::filesystem::create_symlink(program("../lib/hetsched/ctl-watch.so"), plugin);
    }

    void start(Words arguments = {}, const Options &options = {}) {
        arguments.insert(arguments.begin(), {copy, "serve", "--no-scan", "--socket", socket});
        serve = Process::spawn(arguments, options);
        EXPECT_TRUE(eventually([&] { return answers(); })) << serve->err();
    }

    [[nodiscard]] bool answers() const {
        return run({program("hetsched-ctl")}, {.env = {{"HETSCHED_HOST", socket}}}).status == 0;
    }

    /// Waits for a child of `serve` other than `former`.
    [[nodiscard]] pid_t watcher(pid_t former = 0) const {
        pid_t found = 0;
        const auto look = [&] {
            for (const auto &entry : std::filesystem::directory_iterator("/proc")) {
                const std::string name = entry.path().filename();
                if (state_and_parent(name).second == serve->pid() && std::stoi(name) != former) {
                    found = std::stoi(name);
                }
            }
            return found != 0;
        };
        if (!eventually(look)) {
            throw std::runtime_error("there is no watcher: " + serve->err());
        }
        return found;
    }

    /// Has `serve` restart its watcher as a script, which runs `on_term` for SIGTERM.
    pid_t replace_watcher(const std::string &on_term) {
        const pid_t real = watcher();
        std::filesystem::remove(copy);
        write_file(copy, "#!/usr/bin/env -S --default-signal sh\ntrap '" + on_term + "' TERM\n: >" +
                             dir.file("ready") + "\nwhile [ -e " + copy +
                             " ]; do sleep 0.1; done\n");
        chmod(copy.c_str(), 0755);
        kill(real, SIGKILL);
        EXPECT_TRUE(eventually([&] { return std::filesystem::exists(dir.file("ready")); }));
        return watcher(real);
    }

    const TempDir dir;
    const std::string copy = dir.file("bin/hetsched-ctl");
    const std::string plugin = dir.file("lib/hetsched/ctl-watch.so");
    const std::string socket = dir.file("socket");
    std::optional<Process> serve;
};

TEST_F(Supervision, AWatcherThatDiesIsReapedAndStartedAgain) {
    start();
    const pid_t first = watcher();
    kill(first, SIGKILL);
    const pid_t second = watcher(first);
    EXPECT_NE(kill(first, 0), 0);
    EXPECT_TRUE(contains(serve->err(), "the watcher was ended by signal 9"));

    serve->signal(SIGINT);
    EXPECT_EQ(serve->finish().status, 0);
    EXPECT_NE(kill(second, 0), 0);
}

TEST_F(Supervision, TheWatcherEndsWithAKilledHost) {
    start();
    const pid_t child = watcher();
    serve->signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return has_exited(child); }));
}

TEST_F(Supervision, TheHostAnswersUntilTheWatcherHasEnded) {
    start();
    replace_watcher("sleep 0.3; " + program("hetsched-ctl") + " >" + dir.file("last") + "; exit");
    serve->signal(SIGTERM);
    EXPECT_EQ(serve->finish().status, 0);
    EXPECT_TRUE(contains(read_file(dir.file("last")), "host: serve"));
}

TEST_F(Supervision, AWatcherThatDoesNotStopIsKilled) {
    start();
    const pid_t child = replace_watcher("");
    serve->signal(SIGTERM);
    const Result result = serve->finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_TRUE(contains(result.err, "the watcher does not stop"));
    EXPECT_TRUE(has_exited(child));
}

TEST_F(Supervision, ARepeatedSignalLeavesTimeForTheLastRecord) {
    start();
    replace_watcher("kill $PPID; sleep 0.1; : >" + dir.file("last") + "; exit");
    serve->signal(SIGTERM);
    EXPECT_EQ(serve->finish().status, 0);
    EXPECT_TRUE(std::filesystem::exists(dir.file("last")));
}

TEST_F(Supervision, ASecondSignalShortensTheWait) {
    start();
    const pid_t child = replace_watcher(": >" + dir.file("asked"));
    serve->signal(SIGINT);
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(dir.file("asked")); }));
    serve->signal(SIGINT);
    const Result result = serve->finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_FALSE(contains(result.err, "does not stop"));
    EXPECT_TRUE(has_exited(child));
}

TEST_F(Supervision, SchedulingGoesOnWithoutThePlugin) {
    std::filesystem::remove(plugin);
    start();
    EXPECT_TRUE(eventually([&] { return contains(serve->err(), "exited with status 1"); }));
    EXPECT_TRUE(contains(serve->err(), "ctl-watch.so: No such file"));
    EXPECT_TRUE(answers());
    serve->signal(SIGTERM);
    EXPECT_EQ(serve->finish().status, 0);
}

TEST_F(Supervision, TheWatcherDoesNotKeepTheHostsPriority) {
    start({}, {.prepare = [] { setpriority(PRIO_PROCESS, 0, -10); }});
    if (getpriority(PRIO_PROCESS, serve->pid()) != -10) {
        GTEST_SKIP() << "raising a priority takes CAP_SYS_NICE";
    }
    const pid_t child = watcher();
    EXPECT_TRUE(eventually([&] { return getpriority(PRIO_PROCESS, child) == 0; }));
}

TEST_F(Supervision, TheStateFolderIsMadeForEveryoneToEnter) {
    start({"--state-dir", dir.file("a/b")}, {.prepare = [] { umask(077); }});
    for (const char *name : {"a", "a/b"}) {
        EXPECT_EQ(std::filesystem::status(dir.file(name)).permissions(),
                  std::filesystem::perms(0755));
    }
}

TEST(StateFolder, OneThatCannotDoIsRefused) {
    const TempDir dir;
    write_file(dir.file("file"), "");
    for (const char *command : {"serve", "watch"}) {
        for (const std::string &folder : {dir.file("file"), dir.file("file/below")}) {
            EXPECT_TRUE(exits_with(without_host({command, "--state-dir", folder}), 2,
                                   folder + "': Not a directory"));
        }
        EXPECT_TRUE(exits_with(without_host({command, "--state-dir", ""}), 2, "--state-dir"));
    }
}

TEST(Duties, OneThatThrowsIsCalledAgainAndOneThatReturnsIsNot) {
    std::atomic<int> throwing = 0;
    std::atomic<int> returning = 0;
    DutyThreads threads({{"throw",
                          [&](const std::stop_token &stop) {
                              if (++throwing < 3) {
                                  throw std::runtime_error("on purpose");
                              }
                              sleep_unless_stopped(1h, stop);
                          },
                          1min},
                         {"return", [&](const std::stop_token &) { ++returning; }, 1min}});
    EXPECT_TRUE(eventually([&] { return throwing == 3; }));
    EXPECT_TRUE(threads.stop());
    EXPECT_EQ(returning, 1);
}

TEST(Duties, OneThatHangsDelaysNeitherTheOthersNorTheExit) {
    const Result result =
        Process::fork([] {
            DutyThreads threads(
                {{"hang", [](const auto &) { std::this_thread::sleep_for(1h); }, 10ms},
                 {"record",
                  [](const std::stop_token &stop) {
                      sleep_unless_stopped(1h, stop);
                      std::this_thread::sleep_for(100ms);
                      std::puts("recorded");
                  },
                  1min}});
            return threads.stop() ? 0 : 1;
        }).finish();
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.out, "recorded\n");
    EXPECT_TRUE(contains(result.err, "the thread to hang is stuck"));
}

} // namespace
} // namespace hetsched::ctl::test
