// SPDX-License-Identifier: MIT
#include "plan/gantt.hpp"
#include "plan/planners.hpp"
#include "support/files.hpp"
#include "support/plan_samples.hpp"
#include "support/process.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

namespace hetsched::plan {
namespace {

using nlohmann::json;
using support::Result;
using support::Words;

const std::string data = "tests/plan/data/";

class PlanCommand : public testing::Test {
  protected:
    [[nodiscard]] support::Options options() const {
        return {.env{{"HETSCHED_HOST", folder.file("no-host")}}};
    }

    [[nodiscard]] Result plan(Words words) const {
        words.insert(words.begin(), {support::program("hetsched-ctl"), "plan"});
        return support::run(words, options());
    }

    [[nodiscard]] json planned(Words words) const {
        words.emplace_back("--json");
        const Result result = plan(words);
        EXPECT_EQ(result.status, 0) << result.err;
        return json::parse(result.out);
    }

    [[nodiscard]] std::string file_with(const std::string &text) const {
        support::write_file(folder.file("input"), text);
        return folder.file("input");
    }

    support::TempDir folder;
};

void expect_in(const std::string &text, const std::string &part) {
    EXPECT_NE(text.find(part), text.npos) << "no " << part << " in " << text;
}

TEST_F(PlanCommand, JsonHasARowForEachPiece) {
    const std::string file = file_with(R"({"units": ["cpu", "gpu"], "tasks": [
        {"id": "a", "checkpoints": 20, "cost": {"cpu": 40, "gpu": {"init": 1, "compute": 10, "fini": 1}}},
        {"id": "busy", "cost": {"gpu": 10}}, {"id": "after", "cost": {"cpu": 0, "gpu": 100}}],
        "edges": [{"from": "busy", "to": "after"}]})");
    const json out = planned({file, "--algorithm", "migheft"});
    EXPECT_EQ(out["algorithm"], "migheft");
    EXPECT_EQ(out["makespan"], 19.5);
    EXPECT_EQ(out["migrations"], 1);
    EXPECT_GT(out["seconds"], 0);
    EXPECT_EQ(out["schedule"].size(), 4);
    EXPECT_EQ(
        out["schedule"][3],
        json::parse(
            R"({"task": "a", "unit": "gpu", "start": 10, "finish": 19.5, "checkpoints": 15})"));
}

TEST_F(PlanCommand, SummarisesStandardInput) {
    const Result result = support::run({"sh", "-c", R"("$0" plan - --processors 2 <"$1")",
                                        support::program("hetsched-ctl"), data + "diamond.stg"},
                                       options());
    EXPECT_EQ(result.status, 0) << result.err;
    for (const char *line :
         {"6 tasks, 6 edges and 2 units (STG)", "algorithm    best", "makespan     8\n",
          "lower bound  8 (the plan is optimal)", "utilisation  68.8%"}) {
        expect_in(result.out, line);
    }
}

TEST_F(PlanCommand, ComparesTheAlgorithmsThatApply) {
    const json matrix = planned({data + "times.csv", "--compare", "--iterations", "100"});
    EXPECT_EQ(matrix["compare"].size(), 8);
    for (const json &one : matrix["compare"]) {
        EXPECT_LE(matrix["makespan"], one["makespan"]);
    }
    const Result graph = plan({data + "small.json", "--compare", "--time", "1ms"});
    expect_in(graph.out, "\npeft ");
    EXPECT_EQ(graph.out.find("minmin"), graph.out.npos);
}

TEST_F(PlanCommand, RepeatsARunFromItsSeedAndIterations) {
    std::string matrix = "60 4\n";
    for (const double time : samples::large_graph(60, 4, 1).compute) {
        matrix += std::to_string(time) + '\n';
    }
    const json first = planned({file_with(matrix), "--time", "50ms", "--seed", "5"});
    EXPECT_EQ(planned({folder.file("input"), "--seed", "5", "--iterations",
                       first["iterations"].dump()})["schedule"],
              first["schedule"]);
}

TEST_F(PlanCommand, AVeryLargeBatchGetsMinMin) {
    std::string matrix = "8200 1\n";
    for (int i = 0; i < 8200; ++i) {
        matrix += std::to_string(i) + '\n';
    }
    const Result result = plan({file_with(matrix)});
    expect_in(result.out, "minmin on cpu");
    expect_in(result.err, "--algorithm best");
}

TEST_F(PlanCommand, ShowsProgressOnALongRun) {
    const auto child =
        support::Process::spawn({support::program("hetsched-ctl"), "plan", data + "diamond.dot",
                                 "--speeds", "1,1.1", "--time", "1h"},
                                options());
    EXPECT_TRUE(support::eventually(
        [&] { return child.err().find("best: 0%, makespan") != std::string::npos; }));
    EXPECT_EQ(child.out(), "");
}

TEST_F(PlanCommand, RefusesWhatItCannotDo) {
    const std::string graph = data + "small.json";
    const std::string bad = file_with("task,x\na,-1\n");
    for (const auto &[words, cause] : std::vector<std::pair<Words, std::string>>{
             {{}, "FILE"},
             {{bad}, bad + ":2: "},
             {{bad, "--gantt", bad}, "would overwrite"},
             {{folder.file("missing")}, "No such file"},
             {{folder.path()}, "Is a directory"},
             {{graph, "--algorithm", "fast"}, "sufferage"},
             {{graph, "--algorithm", "minmin"}, "independent tasks"},
             {{graph, "--device", "opencl"}, "leave out --device"},
             {{graph, "--processors", "0"}, "--processors"},
             {{graph, "--speeds", "1,,2"}, "--speeds"},
             {{graph, "--speeds", "1,2", "--processors", "3"}, "2 units"},
             {{graph, "--bandwidth", "nan"}, "--bandwidth"},
             {{graph, "--time", "5"}, "--time"},
             {{graph, "--time", "1s", "--iterations", "1"}, "one of the two"},
             {{graph, "--compare", "--algorithm", "heft"}, "leave out --algorithm"}}) {
        const Result result = plan(words);
        EXPECT_EQ(result.status, 2) << cause;
        EXPECT_EQ(result.out, "");
        expect_in(result.err, cause);
    }
    EXPECT_EQ(plan({graph, "--algorithm", "heft", "--gantt", folder.file("no/chart.svg")}).status,
              1);
}

TEST_F(PlanCommand, NamesStayText) {
    const std::string name = "<script>&\"\\é</script>";
    const std::string file = file_with("task;]]>\x1b\xe9\n" + name + ";5\n");
    const json out = planned({file, "--gantt", folder.file("chart.svg")});
    EXPECT_EQ(out["schedule"][0]["task"], name);
    EXPECT_EQ(out["schedule"][0]["unit"], "]]>\x1b\\xe9");
    EXPECT_EQ(plan({file}).out.find('\x1b'), std::string::npos);

    pugi::xml_document svg;
    ASSERT_TRUE(svg.load_file(folder.file("chart.svg").c_str()));
    EXPECT_TRUE(svg.select_nodes("//script").empty());
    EXPECT_EQ(svg.select_node("//g/text").node().child_value(), name);
    EXPECT_EQ(support::read_file(folder.file("chart.svg")).find_first_of("\x1b\xe9"),
              std::string::npos);
}

TEST_F(PlanCommand, AFilesNameCannotDriveTheTerminal) {
    const std::string path = folder.file("é\x1b[2J\n\xc2\x9b\x9b");
    // Missing, malformed, and with a note.
    for (const char *text : {"", "{", "task,x,y\na,,1\nb,2,3\n"}) {
        if (*text != '\0') {
            support::write_file(path, text);
        }
        const Result result = plan({path, "--algorithm", "heft"});
        expect_in(result.err, R"(é\x1b[2J\x0a\xc2\x9b\x9b:)");
        EXPECT_EQ((result.out + result.err).find_first_of("\x1b\x9b"), std::string::npos);
    }
}

TEST(Gantt, DrawsAMigrationAsAnArrowBetweenItsPieces) {
    Workload workload;
    workload.units = 2;
    workload.add_task(std::array{Cost{0, 10, 0}, Cost{0, 10, 0}}, 2);
    pugi::xml_document svg;
    ASSERT_TRUE(svg.load_string(
        to_svg(chart_of(workload, {{{0, 0, 0, 1, 0, 5}, {0, 1, 1, 1, 5, 10}}}, "")).c_str()));
    const pugi::xpath_node_set bars = svg.select_nodes("//g/rect");
    ASSERT_EQ(bars.size(), 2);
    const std::string arrow =
        svg.select_node("//path[@class='arrow']").node().attribute("d").value();
    EXPECT_EQ(std::stod(arrow.substr(1)), bars[1].node().attribute("x").as_double());
}

TEST(Gantt, StaysSmallForALargePlan) {
    const Workload workload = samples::large_graph(30'000, 4, 10);
    EXPECT_LT(to_svg(chart_of(workload, heft(workload), "")).size(), 500'000);
}

} // namespace
} // namespace hetsched::plan
