// SPDX-License-Identifier: MIT
// Outsiders on a simulated card, with `serve` and its watcher.
#include "base/abi.hpp"
#include "base/spawn.hpp"
#include "client/connection.hpp"
#include "support/simulated_card.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <sstream>

namespace hetsched::support {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::vector<pid_t> children_of(pid_t pid) {
    std::vector<pid_t> children;
    std::error_code gone;
    for (const auto &thread :
         std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task", gone)) {
        std::istringstream list(read_file(thread.path() / "children"));
        children.insert(children.end(), std::istream_iterator<pid_t>(list), {});
    }
    return children;
}

/// By a signal, or by tracing if the tests have a terminal.
bool is_paused(pid_t pid) {
    const std::string status = read_file("/proc/" + std::to_string(pid) + "/status");
    return status.find("State:\tT") != status.npos || status.find("State:\tt") != status.npos;
}

bool gets_paused(const Tenant &tenant, Duration timeout = default_timeout) {
    return eventually([&] { return is_paused(tenant.process().pid()); }, timeout);
}

/// For longer than any period of the throttle.
bool runs_freely(const Tenant &tenant) {
    return eventually([&] { return !gets_paused(tenant, 900ms); }) && tenant.process().running();
}

struct Watcher : testing::Test {
    Host host{Host::Kind::serve};
    CardPrograms programs{host};
    SimulatedCard card;

    void watch(const char *policy, const Environment &env = {}) {
        watch_card(host, programs, card, env);
        host.must({"unit", "set", "gpu0", "--outsiders", policy});
    }

    /// Gives the throttle a reason that needs no second user.
    void limit() const {
        host.must({"limit", "--user", std::to_string(geteuid()), "--time", "20%"});
    }

    Tenant outsider(const char *work = "1ms", std::optional<uid_t> uid = {}) {
        return {programs, card, {.work = work, .uid = uid, .scheduled = false, .stoppable = true}};
    }

    /// A copy of a program under another name.
    std::string renamed(const std::string &file, const char *name) const {
        std::filesystem::copy_file(file, host.dir().file(name));
        return host.dir().file(name);
    }

    static std::vector<hetsched_outsider> listed() {
        std::vector<hetsched_outsider> all;
        EXPECT_EQ(detail::connect_shared(30s).connection->list(HETSCHED_LIST_OUTSIDERS, all), 0);
        return all;
    }

    /// All zeros if it is not listed.
    static hetsched_outsider listed(const Process &process) {
        const std::vector<hetsched_outsider> all = listed();
        const auto found = std::ranges::find(all, process.pid(), &hetsched_outsider::pid);
        return found != all.end() ? *found : hetsched_outsider{};
    }

    static bool is_charged(const Tenant &tenant, Duration time) {
        return eventually([&] { return Duration(listed(tenant.process()).runtime_ns) >= time; });
    }

    bool logs(std::string_view text) const {
        return eventually([&] { return host.serve().err().find(text) != std::string::npos; });
    }

    pid_t watcher() const { return children_of(host.serve().pid()).at(0); }

    /// Whether the watcher or a child of its has NVML started.
    bool holds_card() const {
        std::vector<pid_t> pids = children_of(watcher());
        pids.push_back(watcher());
        return std::ranges::any_of(pids, [&](pid_t pid) {
            return read_file("/proc/" + std::to_string(pid) + "/maps").find(card.path()) !=
                   std::string::npos;
        });
    }
};

TEST_F(Watcher, ChargesAnOutsiderItsTimeAndHoldsNothingOnceItHasEnded) {
    watch("report");
    limit();
    {
        const Tenant tenant = outsider("bursts");
        ASSERT_TRUE(is_charged(tenant, 1s));
        EXPECT_FALSE(gets_paused(tenant, 300ms));
        EXPECT_TRUE(holds_card());
        tenant.process().signal(SIGSTOP);
        const auto error = [&] {
            return 1.0 * Duration(listed(tenant.process()).runtime_ns) / tenant.usage().computing -
                   1;
        };
        EXPECT_TRUE(eventually([&] { return std::abs(error()) < 0.25; })) << error();

        const hetsched_outsider found = listed(tenant.process());
        EXPECT_EQ(detail::text(found.name), "cuda-tenant");
        EXPECT_EQ(found.uid, geteuid());
        EXPECT_EQ(found.bytes, 64U << 20);
        EXPECT_EQ(found.flags, 0U);
    }
    EXPECT_TRUE(eventually([&] { return listed().empty() && !holds_card(); }));
}

TEST_F(Watcher, ThrottlesAnOutsiderOnlyWhileItDelaysAnotherUser) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "running as several users needs root";
    }
    watch("throttle");
    const Tenant greedy = outsider("1ms", 61000);
    ASSERT_TRUE(is_charged(greedy, 500ms));
    EXPECT_FALSE(gets_paused(greedy, 300ms));
    host.must({"weight", "--user", "61001", "400"});
    {
        const Tenant scheduled(programs, card, {.work = "1ms", .uid = 61001});
        EXPECT_TRUE(gets_paused(greedy));
        EXPECT_TRUE(eventually(
            [&] { return listed(greedy.process()).flags == HETSCHED_OUTSIDER_THROTTLED; }));
        EXPECT_EQ(listed().size(), 1U);
        scheduled.check();
    }
    EXPECT_TRUE(runs_freely(greedy));
}

TEST_F(Watcher, ContinuesAProcessWhenItAndTheHostAreKilled) {
    watch("throttle");
    limit();
    const Tenant tenant = outsider();
    const pid_t pid = watcher();
    // Stopped, the watcher cannot continue the process by itself.
    ASSERT_TRUE(eventually([&] {
        kill(pid, SIGCONT);
        return gets_paused(tenant) && kill(pid, SIGSTOP) == 0 &&
               eventually([&] { return is_paused(pid); }) && is_paused(tenant.process().pid());
    }));
    host.serve().signal(SIGKILL);
    kill(pid, SIGKILL);
    EXPECT_TRUE(runs_freely(tenant));
}

TEST_F(Watcher, ContinuesAProcessWhenThePolicyChangesOrSchedulingGoesOffOrNvmlHangs) {
    const std::string hang = host.dir().file("hang");
    watch("throttle", {{"NVML_DOUBLE_HANG", hang}});
    limit();
    const Tenant tenant = outsider();
    ASSERT_TRUE(gets_paused(tenant));
    host.must({"unit", "set", "gpu0", "--outsiders", "report"});
    EXPECT_TRUE(runs_freely(tenant));

    host.must({"unit", "set", "gpu0", "--outsiders", "throttle"});
    ASSERT_TRUE(gets_paused(tenant));
    host.must({"off"});
    EXPECT_TRUE(runs_freely(tenant));

    host.must({"on"});
    ASSERT_TRUE(gets_paused(tenant));
    write_file(hang, "");
    EXPECT_TRUE(runs_freely(tenant));
    const Result ended = host.kill_serve(SIGTERM);
    EXPECT_EQ(ended.status, 0);
    EXPECT_THAT(ended.err, testing::Not(HasSubstr("stuck")));
}

TEST_F(Watcher, KillsOnlyAnOutsiderThatComputes) {
    const Process idle = Process::spawn({"sleep", "1000"});
    const Process helper = Process::spawn({renamed("/bin/sleep", "hetsched-park-x"), "1000"});
    const Environment env{
        {"NVML_DOUBLE_PIDS", std::to_string(idle.pid()) + ' ' + std::to_string(helper.pid())}};
    watch("report");
    const Tenant scheduled(programs, card, {.work = "1ms"});
    scheduled.wait_for_steps(1);
    watch("kill", env); // so the scheduled one has to rejoin

    const auto named = [&](const char *name) {
        return Process::spawn({renamed(programs.file("tests/cuda-tenant"), name), "1ms"},
                              programs.options({}, {{"CUDA_DOUBLE_CARD", card.path()}}));
    };
    const Process display = named("Xorg");
    const Process false_helper = named("hetsched-park");
    const Tenant tenant = outsider();
    EXPECT_EQ(tenant.process().wait(), 128 + SIGKILL);
    EXPECT_TRUE(logs("killed 'cuda-tenant' (pid " + std::to_string(tenant.process().pid()) +
                     ", uid " + std::to_string(geteuid()) +
                     "): it used gpu0 outside the scheduler"));

    EXPECT_EQ(false_helper.wait(), 128 + SIGKILL);
    EXPECT_FALSE(display.wait(1s)) << host.serve().err();
    EXPECT_TRUE(idle.running() && helper.running() && scheduled.process().running());
    EXPECT_NE(listed(display).runtime_ns, 0U);
    EXPECT_NE(listed(idle).bytes, 0U);
    EXPECT_TRUE(eventually([&] { return listed().size() == 2; }));
}

TEST_F(Watcher, GivesAProcessWithOurLibrariesTimeToRejoinOnlyIfItIsOlderThanTheUnit) {
    const TenantPlan plan{.work = "1ms",
                          .scheduled = false,
                          .env = {{"LD_PRELOAD", programs.file("lib/hetsched/libhetsched-gate.so")},
                                  {"ASAN_OPTIONS", "verify_asan_link_order=0"}}};
    const Tenant lost(programs, card, plan);
    watch("kill");
    const Tenant plain = outsider();
    EXPECT_EQ(plain.process().wait(), 128 + SIGKILL);
    EXPECT_EQ(listed(lost.process()).pid, 0);
    EXPECT_TRUE(lost.process().running());

    const Tenant late(programs, card, plan);
    ASSERT_TRUE(is_charged(late, 500ms));
    const Duration missed = late.usage().computing - Duration(listed(late.process()).runtime_ns);
    EXPECT_LT(missed, 3s) << "its first use is charged too";
}

TEST_F(Watcher, NeverTakesAScheduledProcessForAnOutsider) {
    watch("kill");
    const Tenant scheduled(programs, card, {.work = "long"});
    // That is more than idle tasks would excuse.
    EXPECT_TRUE(
        eventually([&] { return !listed().empty() || scheduled.usage().computing > 7s; }, 2min));
    EXPECT_TRUE(listed().empty());
    scheduled.check();
}

TEST_F(Watcher, ChargesButNeverKillsAProcessThatComputesBesideAnIdleTask) {
    watch("kill");
    limit();
    const Process cheat = Process::fork(
        [&] {
            const detail::Connected task = detail::connect_shared(30s);
            auto setup = detail::sized<hetsched_setup>();
            setup.affinity[HETSCHED_KIND_CUDA] = 1;
            for (int fd = STDERR_FILENO + 1; fd < 1024; ++fd) {
                fcntl(fd, F_SETFD, 0);
            }
            return task.connection->call(HETSCHED_SETUP, &setup) != 0
                       ? 1
                       : detail::execute({programs.file("tests/cuda-tenant"), "-s", "1ms"});
        },
        programs.options({}, {{"CUDA_DOUBLE_CARD", card.path()}}));
    ASSERT_TRUE(logs("throttled instead of killed: it has or had a task")) << cheat.err();
    EXPECT_TRUE(eventually([&] { return Duration(listed(cheat).runtime_ns) >= 5s; }));
    EXPECT_TRUE(eventually([&] { return is_paused(cheat.pid()); }));
}

TEST_F(Watcher, GivesAnMpsServersTimeToItsClientAndThrottlesThatInsteadOfKillingIt) {
    const Process server =
        Process::spawn({renamed("/bin/sleep", "nvidia-cuda-mps-server"), "1000"});
    watch("kill", {{"NVML_DOUBLE_MPS", std::to_string(server.pid())}});
    limit();
    const Tenant client = outsider();
    EXPECT_TRUE(is_charged(client, 1s));
    EXPECT_NE(listed(client.process()).flags & HETSCHED_OUTSIDER_MPS, 0U);
    EXPECT_EQ(listed().size(), 1U);
    EXPECT_TRUE(logs("throttled instead of killed: killing an MPS client"));
    EXPECT_TRUE(gets_paused(client));
    EXPECT_TRUE(client.process().running() && server.running());
}

TEST_F(Watcher, EstimatesFromTheWholeCardWhereProcessesHaveNoFigures) {
    const Process idle = Process::spawn({"sleep", "1000"});
    watch("report",
          {{"NVML_DOUBLE_LACKS", "samples"}, {"NVML_DOUBLE_PIDS", std::to_string(idle.pid())}});
    const Tenant tenant = outsider();
    EXPECT_TRUE(is_charged(tenant, 500ms));
    EXPECT_EQ(listed(tenant.process()).flags, HETSCHED_OUTSIDER_UNMEASURED);
    EXPECT_EQ(listed(idle).pid, idle.pid());
    EXPECT_EQ(listed(idle).runtime_ns, 0U);
}

TEST_F(Watcher, ChargesNoTimeButStillKillsWhereThereAreNoFigures) {
    watch("report", {{"NVML_DOUBLE_LACKS", "samples rates"}});
    const Tenant tenant = outsider();
    ASSERT_TRUE(
        eventually([&] { return listed(tenant.process()).flags == HETSCHED_OUTSIDER_UNMEASURED; }));
    EXPECT_EQ(listed(tenant.process()).runtime_ns, 0U);
    host.must({"unit", "set", "gpu0", "--outsiders", "kill"});
    EXPECT_EQ(tenant.process().wait(), 128 + SIGKILL);
}

} // namespace
} // namespace hetsched::support
