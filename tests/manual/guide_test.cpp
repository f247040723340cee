// SPDX-License-Identifier: MIT
// The steps of docs/admin/guide.md and containers.md, as they are written, on a simulated card.
// `make check-deb` takes the first, which changes the machine.
#include "support/memory_job.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <filesystem>
#include <regex>

namespace hetsched::support {
namespace {

using testing::HasSubstr;

struct Guide : testing::Test {
    Host host{Host::Kind::serve};
    const std::string me = std::to_string(geteuid());

    /// Returns what the block prints. `example` is the page's word for what is `ours` here.
    std::string follow(const CardPrograms &programs, const std::string &block,
                       const std::string &example = "bob", const std::string &ours = {}) const {
        const std::string text =
            read_file(program("../obj/tests/manual/blocks") + '/' + block + ".inc");
        if (text.empty()) {
            throw std::runtime_error("the manual has no block " + block);
        }
        Options options = programs.options();
        options.env["PATH"] = std::filesystem::path(programs.under_run({}).at(0)).parent_path();
        const std::string script =
            std::regex_replace(text, std::regex(example), ours.empty() ? me : ours);
        const Result result = run({"/bin/sh", "-ec", script}, options);
        if (result.status != 0) {
            throw std::runtime_error(block + " failed: " + result.err);
        }
        return result.out;
    }

    /// The value of each rule, by its setting and its cgroup or uid.
    [[nodiscard]] std::map<std::string, double> rules() const {
        std::map<std::string, double> all;
        const nlohmann::json status = host.status();
        for (const auto &rule : status["rules"]) {
            all[rule["setting"].get<std::string>() + ' ' +
                (rule.contains("path") ? rule["path"].get<std::string>() : rule["uid"].dump())] =
                rule["value"];
        }
        return all;
    }
};

TEST_F(Guide, GivesAServicePriorityAndContainersTheirRules) {
    const CardPrograms programs(host);
    follow(programs, "guide-sh-2");
    follow(programs, "containers-sh-1");
    EXPECT_EQ(rules(), (std::map<std::string, double>{
                           {"priority /system.slice/inference.service", 0.3},
                           {"weight /system.slice/docker-*.scope", 100},
                           {"memory_limit /system.slice/docker-*.scope", 20.0 * GiB}}));
}

TEST_F(Guide, CapsAUser) {
    const CardMemory memory({.total = 80 * GiB});
    const CardPrograms programs(host, 1, memory.environment());
    follow(programs, "guide-sh-3");
    EXPECT_EQ(rules().at("time_limit " + me), 0.25);
    MemoryJob job(programs);
    EXPECT_EQ(job.must("meminfo").at(1), 20 * GiB);
    EXPECT_EQ(job.ask(MemoryJob::alloc(1, 21 * GiB)).code, MemoryJob::out_of_memory);
}

TEST_F(Guide, FreesAnIdleNotebooksMemory) {
    const CardMemory memory({.total = 1 * GiB});
    const CardPrograms programs(host, 1, memory.environment());
    MemoryJob notebook(programs);
    notebook.must(MemoryJob::alloc(1, 600 * MiB));
    follow(programs, "guide-sh-4", "4117", std::to_string(notebook.pid()));
    EXPECT_EQ(memory.passed(card::Step::checkpointed, notebook.pid()), 1U);
    EXPECT_EQ(host.unit("gpu0")["park_after_ns"], 300e9);
    notebook.must("check");
}

TEST_F(Guide, CatchesABypassAndReportsItsUse) {
    const CardPrograms programs(host);
    SimulatedCard card;
    watch_card(host, programs, card, {}, {"--state-dir", host.dir().file("state")});
    const Tenant bypass(programs, card, {.work = "1ms", .scheduled = false, .stoppable = true});
    ASSERT_TRUE(eventually([&] { return host.unit("gpu0")["busy_ns"] > 0; }));

    EXPECT_THAT(follow(programs, "guide-sh-5"),
                HasSubstr("outside the scheduler: 'cuda-tenant' (pid " +
                          std::to_string(bypass.process().pid())));
    EXPECT_EQ(host.unit("gpu0")["outsider_policy"], "throttle");

    const std::string reports =
        follow(programs, "guide-sh-6", "usage", "usage --state-dir " + host.dir().file("state"));
    EXPECT_THAT(reports, HasSubstr("OUTSIDE"));
    EXPECT_TRUE(std::regex_search(reports, std::regex("cgroup,device_seconds.*\r\n.*,[0.]*[1-9]")))
        << reports;
}

} // namespace
} // namespace hetsched::support
