// SPDX-License-Identifier: MIT
// hetsched-ctl plan with files that expand, and with little memory or no threads.
#include "support/files.hpp"
#include "support/process.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <unistd.h>

namespace hetsched::plan {
namespace {

class PlanLimits : public testing::Test {
  protected:
    void SetUp() override {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
        GTEST_SKIP() << "a sanitizer needs much address space, and a thread";
#endif
    }

    /// `command` is what starts hetsched-ctl.
    [[nodiscard]] support::Result plan(support::Words command, const std::string &text,
                                       const support::Words &options) const {
        support::write_file(folder.file("input"), text);
        command.insert(command.end(),
                       {support::program("hetsched-ctl"), "plan", folder.file("input")});
        command.insert(command.end(), options.begin(), options.end());
        return support::run(command, {.env{{"HETSCHED_HOST", folder.file("no-host")}}});
    }

    [[nodiscard]] support::Result plan_in_little_memory(const std::string &text) const {
        return plan({"prlimit", "--core=0", "--as=120000000"}, text,
                    {"--processors", "2", "--algorithm", "heft"});
    }

    /// The pattern with each number from 0 to count - 1.
    static std::string numbered(std::string_view pattern, int count) {
        std::string text;
        for (int i = 0; i < count; ++i) {
            text += fmt::format(fmt::runtime(pattern), i);
        }
        return text;
    }

    static std::string digraph(const std::string &body) {
        return "digraph { node [Weight=1]; " + body + " }";
    }

    support::TempDir folder;
};

TEST_F(PlanLimits, TooManyEdgesAreRefusedBeforeTheyAreMade) {
    const std::string a = numbered("a{} ", 7100);
    const std::string b = numbered("b{} ", 7100);
    const std::string writers =
        numbered(R"(<job id="w{}" runtime="1"><uses file="f" link="output"/></job>)", 7100);
    const std::string readers =
        numbered(R"(<job id="r{}" runtime="1"><uses file="f" link="input"/></job>)", 7100);
    const std::vector<std::string> texts{
        digraph("{" + a + "} -> {" + b + "}"),
        digraph(numbered("a{}:n, ", 7100) + "a -> " + numbered("\"b\" + \"{}\", ", 7100) + "b"),
        digraph("{ x { subgraph s {" + a + "} } } -> { {" + numbered("-{} ", 7100) + "} y }"),
        digraph("subgraph s {" + a + "} subgraph t {" + b + "} subgraph s {} -> Subgraph \"t\" {}"),
        digraph("subgraph s {} -> {" + b + "} -> subgraph s {" + numbered("a{} ", 3600) + "}"),
        digraph("subgraph s {" + a + "}" + numbered("subgraph s {{}} -> b{} ", 7100)),
        digraph(numbered("{{" + numbered("n{{0}}_{} ", 1000) + "}} -> ", 52) + "end"),
        "<adag>" + writers + readers + "</adag>",
        R"({"workflow": {"specification": {"tasks": [)" +
            numbered(R"({{"id": "w{}", "outputFiles": ["f"]}},)", 7100) +
            numbered(R"({{"id": "r{}", "inputFiles": ["f"]}},)", 7100) + R"({"id": "z"}]}}})"};
    for (const std::string &text : texts) {
        const support::Result result = plan_in_little_memory(text);
        EXPECT_EQ(result.status, 2) << text.substr(0, 80);
        EXPECT_THAT(result.err, testing::HasSubstr("input:1: there are too many edges"));
    }
}

TEST_F(PlanLimits, ANodeCountsOnceInASubgraphAndAttributesDoNotCount) {
    const std::string a = numbered("a; \"a\" [label=x{0}]; rank=x{0}; ", 7100);
    const support::Result result =
        plan_in_little_memory(digraph("{" + a + "} -> {" + numbered("b{} ", 7100) + "}"));
    EXPECT_THAT(result.out, testing::HasSubstr("7101 tasks, 7100 edges")) << result.err;
}

TEST_F(PlanLimits, RunningOutOfMemoryIsAnError) {
    for (const std::string &body :
         {"{" + numbered("a{} ", 3000) + "} -> {" + numbered("b{} ", 3000) + "}",
          numbered("{{a{}}}", 300'000)}) {
        const support::Result result = plan_in_little_memory(digraph(body));
        EXPECT_EQ(result.status, 1) << body.substr(0, 80);
        EXPECT_THAT(result.err, testing::HasSubstr("not enough memory"));
    }
}

TEST_F(PlanLimits, ALargeBatchNeedsNoThreadButTheFirst) {
    std::string matrix = "4096 256\n";
    for (unsigned i = 0; i < 4096 * 256; ++i) {
        matrix += std::to_string(i * 2654435761U % 9973) + '\n';
    }
    support::Words limited{"prlimit", "--nproc=1"};
    if (getuid() == 0) {
        // The limit binds no process whose real user is root, or that has root's capabilities.
        limited.insert(limited.begin(), {"setpriv", "--ruid=61001", "--securebits=+noroot"});
    }
    for (const char *rule : {"minmin", "maxmin"}) {
        const support::Words options{"--algorithm", rule};
        const std::string free = plan({}, matrix, options).out;
        const support::Result result = plan(limited, matrix, options);
        ASSERT_EQ(result.status, 0) << result.err;
        EXPECT_EQ(result.out.substr(result.out.find("makespan")),
                  free.substr(free.find("makespan")));
    }
}

} // namespace
} // namespace hetsched::plan
