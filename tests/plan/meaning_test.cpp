// SPDX-License-Identifier: MIT
// Files that say less than they mean, or could be taken for something else.
#include "reading.hpp"

#include <gmock/gmock.h>

namespace hetsched::plan::test {
namespace {

using testing::HasSubstr;

TEST(Commas, AnotherNumberMustShowWhatTheyMean) {
    const Platform one{.processors = 1};
    for (const char *form :
         {R"(digraph { 1 [Weight="@A"]; 2 [Weight="@B"] })",
          R"(<adag><job id="1" runtime="@A"/><job id="2" runtime="@B"/></adag>)",
          "2\n1 @A 0\n2 @B 0\n", "task\tx\n1\t@A\n2\t@B\n", "task x\n1 @A\n2 @B\n",
          "task;x\n1;@A\n2;@B\n", "task,x\n1,\"@A\"\n2,\"@B\"\n"}) {
        const auto with = [&](const char *first, const char *second) {
            return read(replaced(replaced(form, "@A", first), "@B", second), one);
        };
        EXPECT_THAT(with("1,000", "500"), HasSubstr("the comma in '1,000' is ambiguous")) << form;
        EXPECT_EQ(with("1,250", "2,5"), "1=1.25 2=2.5 |") << form;
        EXPECT_EQ(with("1,250", "0,500"), "1=1.25 2=0.5 |") << form;
        EXPECT_EQ(with("1,250", "2,000.5"), "1=1250 2=2000.5 |") << form;
        EXPECT_EQ(with("1.250", "500"), "1=1.25 2=500 |") << form;
    }
    EXPECT_EQ(read("2\n1 1,250 0\n2 2,000,000 0\n", one), "1=1250 2=2000000 |");
    refused("a,2,500\nb,1,000\n", "f:2", "the comma in '1,000' is ambiguous");
    refused("2 1\n500\n1,000\n", "f:3", "ambiguous");
    refused("2 1\n1.250\n2,5\n", "f:2", "the point in '1.250' is ambiguous");
    refused("digraph { node [Weight=1]\na -> b [size=\"4,096\"] }", "f:2", "ambiguous", two);
    refused(replaced(fixture("small.json"), "20.5", R"("1,000")"), "f:4", "ambiguous");
    EXPECT_EQ(read("task;x;y\na;1,234;5\n"), "a=1.234,5 |");
}

TEST(Matrices, ThatListEdgesAreRefused) {
    for (const char *text :
         {"T,a,b,c\na,0,4,6\nb,0,0,0\nc,0,0,0\n", ";A;B;C\nc;;;\nb;;;1\na;;1;1\n",
          "a b\na 1 2\nb 3 4\n", ",0,1\n0,0,4\n1,0,0\n", "0 1 1\n0 0 1\n0 0 0\n",
          "from,to,weight\na,b,4\nb,c,5\n", "Source,Target,Weight\n0,1,4\n1,2,5\n",
          "task,cpu,gpu,depends on\na,1,2,\nb,3,4,a\n"}) {
        refused(text, "f:1", "it lists edges");
    }
    EXPECT_EQ(read(",0,1\n0,1,2\n1,3,0\n"), "0=1,2 1=3,0 |");
    EXPECT_EQ(read("task,cpu,gpu\ncpu,1,2\nio,3,4\n"), "cpu=1,2 io=3,4 |");
}

/// Each job is its id and its files, as in "a <x >y =z" for input, output and both.
std::string dax(const Names &jobs, const std::string &edges = "") {
    std::string text = "<adag>";
    for (const std::string &job : jobs) {
        text += fmt::format("\n<job id='{}' runtime='1'>", job[0]);
        for (std::size_t at = 2; at < job.size(); at += 3) {
            const char *link = job[at] == '<' ? "input" : job[at] == '>' ? "output" : "inout";
            text += fmt::format("<uses file='{}' link='{}' size='10'/>", job[at + 1], link);
        }
        text += "</job>";
    }
    for (std::size_t at = 0; at < edges.size(); at += 3) {
        text += fmt::format("<child ref='{}'><parent ref='{}'/></child>", edges[at + 1], edges[at]);
    }
    return text + "</adag>";
}

const Platform linked{.processors = 1, .bandwidth = 10};

TEST(Workflows, AFilesReaderComesAfterItsWriter) {
    EXPECT_EQ(read(dax({"r <x <y", "w >x >y"}), linked), "r=1 w=1 | w>r:2");
    EXPECT_EQ(read(dax({"a >x", "b >x", "c <x"}), linked), "a=1 b=1 c=1 | a>c:1 b>c:1");
    EXPECT_EQ(read(dax({"a >x", "b", "c <x"}, "ab bc"), linked), "a=1 b=1 c=1 | a>b:0 b>c:0 a>c:1");
    EXPECT_EQ(read(replaced(replaced(fixture("diamond.wf.json"), "parents", "p"), "children", "c"),
                   linked),
              "a=2 b=3 c=5 d=1 | a>b:10 a>c:40 b>d:20 c>d:30");
    refused(dax({"a <x >y", "b <y >x"}), "f:2", "cycle", linked);
    refused(dax({"a <x", "b >x"}, "ab"), "f:2", "comes after its writer", linked);
}

TEST(Workflows, TheDeclaredEdgesOrderAFilesVersions) {
    EXPECT_EQ(read(dax({"a =x"}), linked), "a=1 |");
    EXPECT_EQ(read(dax({"a <x", "b =x"}, "ab"), linked), "a=1 b=1 | a>b:0");
    EXPECT_EQ(read(dax({"a =x", "b =x", "c =x"}, "ab bc"), linked), "a=1 b=1 c=1 | a>b:1 b>c:1");
    EXPECT_EQ(read(dax({"a >x", "b <x", "c >x", "d <x"}, "ab cd"), linked),
              "a=1 b=1 c=1 d=1 | a>b:1 c>d:1");
}

TEST(Workflows, SizesMayHaveTheOldKeyOrBeNegative) {
    const std::string old = R"({"workflow": {"jobs": [
        {"name": "a", "runtime": 1, "files": [{"name": "x", "link": "output", "size": 60}]},
        {"name": "b", "runtime": 1, "files": [{"name": "x", "link": "input", "size": 60}]}]}})";
    EXPECT_EQ(read(old, linked), "a=1 b=1 | a>b:6");
    for (const std::string &text :
         Names{replaced(old, "60", "-1"), replaced(dax({"a >x", "b <x"}), "10", "-10"),
               "digraph { node [size=1]; a -> b [size=-1] }"}) {
        EXPECT_EQ(read(text, linked), "a=1 b=1 | a>b:0");
    }
    refused("digraph { a [size=-1] }", "f:1", "negative", linked);
}

TEST(Workflows, WithoutTimesEachTaskTakesOne) {
    for (
        const std::string &text : Names{
            "digraph { size=\"7,5\"; node [shape=box]; a [label=\"x\"];\n\u00a0a\u00a0-> b }",
            replaced(dax({"a", "b"}, "ab"), "runtime='1'", ""),
            R"({"workflow": {"specification": {"tasks": [{"id": "a", "children": ["b"]}, {"id": "b"}]}}})",
            R"({"workflow": {"tasks": [{"name": "a"}, {"name": "b", "parents": ["a"]}]}})"}) {
        EXPECT_EQ(read(text, linked), "a=1 b=1 | a>b:0");
        noted(text, "each task is given a time of 1", linked);
    }
    refused("digraph { a [time=5] }", "f", "call it Weight", two);
}

TEST(Readers, AnStgCountMayIncludeTheDummyTasks) {
    const std::string counted = "6" + fixture("diamond.stg").substr(1);
    EXPECT_EQ(read(counted, two), read(fixture("diamond.stg"), two));
    noted(counted, "f:1: this count includes the dummy tasks", two);
    EXPECT_EQ(read("2\n0 3 0\n1 4 1 0\n", linked), "0=3 1=4 | 0>1:0");
    refused("3\n0 0 0\n1 4 1 0\n2 0 1 0\n", "f:1", "promises 3", two); // cut short
}

TEST(Errors, YamlAndCodeFencesAreNamed) {
    for (const char *text :
         {"pegasus: \"5.0\"\njobs:\n  - type: job\n    id: J1\n    runtime: 3\n",
          "# ours\n---\nunits: [cpu, gpu]\ntasks:\n- id: a\n  cost: {cpu: 3, gpu: 4}\n",
          "tasks:\n  a: 3\n  b: 4\n", "- id: a\n  time: 3\n", "name: soup\nkind: flow\n"}) {
        refused(text, "f:1", "this is YAML", two);
    }
    EXPECT_EQ(read("Times:\n  a: 1 2\n  b: 3 4\n"), "a:=1,2 b:=3,4 |");
    EXPECT_EQ(read("Run: monday\nBy: us\n~~~~~~\ntask,x\na,1\n"), "a=1 |");
    for (const char *name :
         {"small.json", "diamond.dot", "diamond.dax", "diamond.stg", "times.csv"}) {
        refused("```text\n" + fixture(name) + "```\n", "f:1", "code fence");
        refused("~~~\n" + fixture(name) + "~~~\n", "f:1", "code fence");
        refused("Here it is:\n\n```\n" + fixture(name) + "```\n", "f:3", "code fence");
    }
}

} // namespace
} // namespace hetsched::plan::test
