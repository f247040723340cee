// SPDX-License-Identifier: MIT
// Containers on a simulated card. The bounds lie far from the driver's equal shares.
#include "containers/podman.hpp"
#include "support/cuda_double.hpp"
#include "support/memory_job.hpp"

#include <sys/stat.h>

#include <list>

namespace hetsched::test {
namespace {

class Containers : public Podman {
  protected:
    void SetUp() override {
        if (!cuda::missing().empty()) {
            GTEST_SKIP() << cuda::missing();
        }
        Podman::SetUp();
        if (IsSkipped()) {
            return;
        }
        const std::string driver = built("tests/cuda-double/libcuda.so.1");
        add_program(built("tests/cuda-tenant"), "/bin/tenant");
        add_libraries(driver);
        describe_nvidia(driver);
        host.must({"unit", "remove", "card"});
    }

    void TearDown() override {
        Podman::TearDown();
        tenants.clear();
    }

    void add_card() const { host.must({"unit", "add", "gpu0", "--kind", "cuda"}); }

    /// In the cgroup NAME/libpod-ID. Returns its tag on the card once it has done a few steps.
    /// The card knows its users by their pids, so they stay in the machine's namespace.
    int start(const std::string &name) {
        const int tag = card.new_tag();
        const Process &tenant = tenants.emplace_back(Process::spawn(container(
            {nvidia_device, gate_device, "--name=" + name, "--cgroup-parent=" + cgroup + '/' + name,
             "--volume=" + card.path() + ":/card", "--env=CUDA_DOUBLE_CARD=/card", "--pid=host",
             "--env=CUDA_DOUBLE_TAG=" + std::to_string(tag)},
            {"/bin/tenant", "matmul"})));
        if (!eventually([&] { return !tenant.running() || card.usage(tag).kernels > 3; }, 2min) ||
            !tenant.running()) {
            throw std::runtime_error("a container does not compute: " + tenant.err());
        }
        return tag;
    }

    /// The first one's part of the next two seconds of computing.
    [[nodiscard]] double part(int first, int second) const {
        const auto both = [&] {
            return card.usage(first).computing + card.usage(second).computing;
        };
        const auto own = card.usage(first).computing;
        const auto all = both();
        EXPECT_TRUE(eventually([&] { return both() - all >= 2s; }));
        return std::chrono::duration<double>(card.usage(first).computing - own) / (both() - all);
    }

    [[nodiscard]] bool has_tasks(std::size_t count) const {
        return eventually([&] { return host.unit("gpu0").at("tasks").size() == count; });
    }

    support::SimulatedCard card;
    std::list<Process> tenants;
};

TEST_F(Containers, ShareByTheirWeightsAcrossARestartOfTheHost) {
    add_card();
    host.must({"weight", "--cgroup", cgroup + "/large", "900"});
    const int large = start("large");
    const int small = start("small");
    ASSERT_TRUE(has_tasks(2));
    EXPECT_GT(part(large, small), 0.7);

    host.restart_serve();
    add_card();
    host.must({"weight", "--cgroup", cgroup + "/sm*", "900"});
    ASSERT_TRUE(has_tasks(2));
    EXPECT_LT(part(large, small), 0.3);
}

TEST_F(Containers, StartWhileTheHostIsDownAndJoinItLater) {
    host.kill_serve(SIGTERM);
    start("early");
    host.restart_serve();
    add_card();
    EXPECT_TRUE(has_tasks(1));
}

TEST_F(Containers, AreNamedInTheRecordsOfUsage) {
    const std::string state = scratch.file("state");
    const Process watcher =
        Process::spawn({support::program("hetsched-ctl"), "watch", "--state-dir", state});
    add_card();
    for (const char *name : {"one", "two"}) {
        start(name);
        const std::string id = must_run(podman({"inspect", "--format={{.Id}}", name}));
        const std::string path = cgroup + '/' + name + "/libpod-" + id.substr(0, id.find('\n'));
        const Words query{"usage", "--state-dir", state, "--by", "cgroup", "--json"};
        EXPECT_TRUE(eventually([&] { return host.ctl(query).out.find(path) != std::string::npos; }))
            << host.ctl(query).out;
    }
}

TEST_F(Containers, AreParkedAndRestored) {
    const support::CardMemory memory({.total = support::GiB});
    add_program(built("tests/cuda-memory-job"), "/bin/job");
    add_program(built("tests/cuda-double/libnvidia-ml.so.1"), "/usr/lib/libnvidia-ml.so.1");
    add_program("/bin/sh", "/bin/sh");
    ASSERT_EQ(mkfifo((root + "/go").c_str(), 0600), 0);
    host.must({"unit", "add", "gpu0", "--kind", "cuda", "--memory", "1G"});
    Words flags{gate_device, nvidia_device, "--pid=host"};
    for (const auto &[name, file] : memory.environment()) {
        flags.insert(flags.end(), {"--env=" + name + "=/memory", "--volume=" + *file + ":/memory"});
    }
    const Process &job = tenants.emplace_back(Process::spawn(container(
        flags, {"/bin/sh", "-c",
                "{ echo use 0; echo alloc 1 1048576 1; read _ </go; echo check; } | /bin/job"})));
    ASSERT_TRUE(job.prints("0\n0", 2min)) << job.out() << job.err();
    nlohmann::json idle;
    ASSERT_TRUE(
        eventually([&] { return !(idle = host.unit("gpu0").at("idle_with_memory")).empty(); }));
    host.must({"park", idle[0].at("pid").dump()});
    EXPECT_EQ(memory.passed(support::card::Step::checkpointed, idle[0].at("pid")), 1U);
    support::write_file(root + "/go", "\n");
    const Result result = job.finish();
    EXPECT_THAT(result.out, testing::MatchesRegex("(0[^\n]*\n){3}")) << result.err;
}

} // namespace
} // namespace hetsched::test
