// SPDX-License-Identifier: MIT
#include "reading.hpp"

namespace hetsched::plan::test {
namespace {

TEST(Readers, OurFormat) {
    EXPECT_EQ(read(fixture("small.json")),
              "blur=40,12 train=inf,10 report=20.5,inf | train>report:0.5");
    const Input input = read_workload(fixture("small.json"), "f");
    EXPECT_EQ(input.workload.checkpoints, (std::vector<std::uint32_t>{20, 1, 1}));
    EXPECT_EQ(input.workload.unit_names, (Names{"cpu", "gpu"}));
    EXPECT_EQ(input.notes, Names{});
    noted(replaced(fixture("small.json"), "transfer", "tranfser"),
          "f:5: the key 'tranfser' is not used");
}

TEST(Readers, ThreeFormatsGiveTheSameDiamond) {
    for (const char *name : {"diamond.dot", "diamond.dax", "diamond.wf.json"}) {
        EXPECT_EQ(read(fixture(name), {.speeds{1, 2}, .bandwidth = 100}),
                  "a=2,1 b=3,1.5 c=5,2.5 d=1,0.5 | a>b:1 a>c:4 b>d:2 c>d:3");
        refused(fixture(name), "f", "give --processors");
    }
    noted(fixture("diamond.dax"), "give --bandwidth", two);
}

TEST(Readers, OtherDialects) {
    EXPECT_EQ(read(fixture("sizes.dot"), {.speeds{1e9}, .bandwidth = 1e8}),
              "a=2 b=3 root=0 end=0 | a>b:4 b>end:0 root>a:1");
    EXPECT_EQ(read(fixture("diamond.stg"), {.processors = 1}),
              "0=0 1=2 2=3 3=5 4=1 5=0 | 0>1:0 1>2:0 1>3:0 2>4:0 3>4:0 4>5:0");
    EXPECT_EQ(read("1\n0 0 0\n1 4 1\n 0 7\n2 0 1\n 1 9\n", {.processors = 1}),
              "0=0 1=4 2=0 | 0>1:7 1>2:9");
    EXPECT_EQ(read(R"({"workflow": {"tasks": [
        {"name": "a", "runtimeInSeconds": 1, "files": [{"name": "x", "link": "output", "sizeInBytes": 6}]},
        {"name": "b", "runtime": 2, "parents": ["a"], "files": [{"name": "x", "link": "input", "sizeInBytes": 6}]}]}})",
                   {.processors = 1, .bandwidth = 2}),
              "a=1 b=2 | a>b:3");
    EXPECT_EQ(
        read(R"(<d:adag><d:job id="a"><d:profile key="runtime">4</d:profile></d:job></d:adag>)",
             two),
        "a=4,4 |");
}

TEST(Readers, LineEndsMarksAndBlankRowsChangeNothing) {
    for (const char *name : {"small.json", "classic.txt", "diamond.stg", "diamond.dot",
                             "diamond.dax", "diamond.wf.json", "times.csv"}) {
        const std::string text = fixture(name);
        const Platform platform = std::string_view(name).starts_with("diamond") ? two : Platform{};
        std::string utf16 = "\xff\xfe";
        for (const char c : text) {
            utf16 += {c, '\0'};
        }
        const std::string clean = read(text, platform);
        ASSERT_NE(clean.find('|'), clean.npos) << clean;
        for (const std::string &other :
             {replaced(text, "\n", "\r\n"), replaced(text, "\n", "\r"), "\ufeff" + text, utf16,
              "\n" + replaced(text, "\n", " \n\n"), text.substr(0, text.size() - 1)}) {
            EXPECT_EQ(read(other, platform), clean) << other;
        }
    }
}

TEST(Encodings, BytesThatAreNotUtf8AreSpelledOutAndNamesStayDistinct) {
    const std::string table = "task,x\na,1\ncaf\xe9,2\ncaf\xe8,3\ncafé,4\n";
    EXPECT_EQ(read(table), R"(a=1 caf\xe9=2 caf\xe8=3 café=4 |)");
    noted(table, "f:3: this is not UTF-8");
    EXPECT_EQ(read("digraph { node [Weight=1]; \xe9 -> \xe8 }", two),
              R"(\xe9=1,1 \xe8=1,1 | \xe9>\xe8:0)");
    refused("task,x\n\\xe9,1\n\xe9,2\n", "f:3", "save the file as UTF-8");
    EXPECT_EQ(read_workload("# M\xe4rz\ntask,x\na,1\n", "f").notes, Names{});
}

TEST(Encodings, DaxAndDotMayDeclareLatin1UnlessAByteOrderMarkSaysOtherwise) {
    const std::string dax = "<?xml version='1.0' encoding='ISO-8859-1'?>\n"
                            "<adag name='@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@'>\n"
                            "<job id='caf@' runtime='7'/>\n</adag>\n";
    const std::string dot = "digraph { charset=Latin1\n\ncaf@ [Weight=7]\n}\n";
    for (const std::string &text : {dax, dot}) {
        const std::string latin1 = replaced(text, "@", "\xe9");
        EXPECT_EQ(read(latin1, two), "café=7,7 |");
        refused(replaced(latin1, "7", "-7"), "f:3", "'café'", two);
        EXPECT_EQ(read("\ufeff" + replaced(text, "@", "é"), two), "café=7,7 |");
    }
}

TEST(Matrices, AsSpreadsheetsSaveThem) {
    const std::string named = "a=1.5,2,3000 b=4,5.25,6 |";
    for (const char *text : {
             "task,x,y,z\na,1.5,2,3000\nb,4,5.25,6\n",
             "Expected times, in seconds\n\n,x,y,z\na,1.5,2,3000\n,,,\nb,4,5.25,6\n",
             "Times;;;\nExported;2024;;\nAufgabe;x;y;z\na;1,5;2;3.000\nb;4;5,25;6\n",
             "sep=;\nname;x;y;z;\n;s;s;s;\na;1,5;2;3 000,0;\nb;4;5,25;6;\n",
             "\"task\",\"x\",\"y\",\"z\"\n\"a\",\"1,5\",2,3000\n\"b\",4,\"5,25\",6\n",
             "Graph of run 7\nx\ty\tz\na\t1.5\t2\t3,000\nb\t4\t5.25\t6\nTotal\t5.5\t7.25\t3006\n",
             ",,\n,task,x,y,z,Remarks\n,a, 1.5, 2, 3e3,fine\n,b, 4, 5.25, 6,\n",
             "x,y,z,task\n1.5,2,3000,a\n4,5.25,6,b\n",
             "# measured\njob  x    y     z\na    1,5  2     3000\nb    4    5,25  6\n",
         }) {
        EXPECT_EQ(read(text), named) << text;
        EXPECT_EQ(read_workload(text, "f").workload.unit_names, (Names{"x", "y", "z"})) << text;
    }
    EXPECT_EQ(read("a,1.5,2,3000\nb,4,5.25,6"), named);
    for (const char *text :
         {"1.5,2,3000\n4,5.25,6\n", "Run 5\n1,5;2;3000\n4;5,25;6\n", "2 3\n1.5 2 3000\n4 5.25 6\n",
          "2 3\n1.5,2,3000\n4,5.25,6\n", ",0,1,2\n0,1.5,2,3000\n1,4,5.25,6\n",
          "Task;1;2;3\n0;1,5;2;3000\n1;4;5,25;6\n",
          "Matrix of 2 x 3\n2 3 0\n1,5\n2\n3000\n4\n5,25\n6\n",
          "2;3\n1,5;\n2;\n3000;\n4;\n5,25;\n6;\n", "2,3\n1.5,\n2,\n3000,\n4,\n5.25,\n6,\n"}) {
        EXPECT_EQ(read(text), "0=1.5,2,3000 1=4,5.25,6 |") << text;
    }
    EXPECT_EQ(read("2,2\n3,4\n5,6\n"), "0=2,2 1=3,4 2=5,6 |");
    EXPECT_EQ(read("cpu,gpu\n1,5\n2,6\n"), "0=1,5 1=2,6 |");
    EXPECT_EQ(read("3,5\n4,25\n1\n", {.processors = 3}), "0=3.5,4.25,1 |");
    EXPECT_EQ(read("task,x\n\"a, \"\"b\"\"\",0\n"), "a, \"b\"=0 |");
    EXPECT_EQ(read("task,x,y\na,,2\nb,3,n/a\nc,4,5\n"), "a=inf,2 b=3,inf c=4,5 |");
    noted("task,x,y\na,,2\nb,3,4\n", "f:2: a cell without a time");
}

TEST(Matrices, TheClassicFiles) {
    EXPECT_EQ(read(fixture("classic.txt")), "0=4.5,6 1=2,1.25 2=0,7 |");
    for (const char *number : {"2.5\r\n", "2,5\r\n"}) {
        const std::string braun = repeated(number, 8192);
        EXPECT_EQ(read_workload(braun, "f").workload.units, 16);
        EXPECT_EQ(read_workload(braun, "f").workload.compute, Times(8192, 2.5));
        noted(braun, "512x16");
        EXPECT_EQ(read_workload(braun, "f", {.processors = 32}).workload.tasks, 256);
    }
    refused(repeated("1\n", 6), "f", "give --processors");
    refused(repeated("1\n", 7), "f:7", "short", two);
    refused("3 2\n1\n2\n3\n", "f:1", "short");
    refused(fixture("classic.txt"), "f", "times for 2 units, not 3", {.processors = 3});
    refused(fixture("classic.txt"), "f", "leave out --speeds", {.speeds{1, 2}});
}

TEST(Errors, InAMatrix) {
    refused("task,x,y\na,1,2\n\nb,3\n", "f:4", "short: it has 1 of 2");
    refused("task,x,y\na,1\nb,3,4\n", "f:2", "short");
    refused("task,x,y,z\na,1,2\nb,3,4\n", "f:2", "short");
    refused("1,2\n3,4,5\n6,7,8\n", "f:1", "short");
    refused("1,2,3\n4,5\n", "f:2", "short");
    refused("1.5,2\n4\n", "f:2", "short");
    refused("cpu,gpu\n1,2\n3\n4,5\n", "f:3", "short");
    refused("cpu,gpu\n1,2\n3\n4\n", "f:3", "short");
    refused("cpu,gpu\n1,2\n3,4\n", "f", "2 units, not 1", {.processors = 1});
    refused("2 3\n1 2 3\n4 5\n", "f:3", "short");
    refused("task,x,y\na,1,2\nb,3,4,5\n", "f:3", "long");
    refused("task,x,y\na,1,2\na,3,4\n", "f:3", "duplicate task id 'a', first on line 2");
    refused("task,x,x\na,1,2\n", "f:1", "duplicate unit 'x'");
    refused("task,x,y\na,,\nb,3,4\n", "f:2", "'a' can run nowhere");
    refused("task,x,y\na,1,2\nb,-,-\n", "f:3", "'b' can run nowhere");
    refused("task,x,y\na,oops,2\nb,3,4\n", "f:2", "'a' on unit 'x' (column 2) is 'oops'");
    refused("task,x,y\na,oops,oh\nb,3,4\n", "f:2", "'oops'");
    refused("task,x,y\na,\"1,234\",2\n", "f:2", "decimals or thousands");
    refused("1 2\n1\n-2\n", "f:3", "negative");
    for (const char *bad : {"nan", "inf", "1e999"}) {
        refused(fmt::format("{},2\n3,4\n", bad), "f:1", "not finite");
        refused(fmt::format("1 2\n3\n{}\n", bad), "f:3", "not finite");
    }
}

TEST(Errors, InOurFormat) {
    const auto with = [](const char *from, const char *to) {
        return replaced(fixture("small.json"), from, to);
    };
    refused(with(R"("to": "report")", R"("to": "rapport")"), "f:5", "unknown task 'rapport'");
    refused(with(R"("id": "report")", R"("id": "blur")"), "f:4",
            "duplicate task id 'blur', first on line 2");
    refused(with(R"({"gpu": 10})", "{}"), "f:3", "'train' can run nowhere");
    refused(with(R"({"gpu": 10})", R"({"tpu": 10})"), "f:3", "unknown unit 'tpu'");
    refused(with("20.5", "-1"), "f:4", "negative");
    refused(with("20.5", "1e999"), "f:4", "not finite");
    refused(with("20.5", "1e200"), "f:4", "too large");
    refused(with("20.5", "NaN"), "f:4", "not valid JSON");
    refused(with(": 20,", ": 2.5,"), "f:2", "whole number");
    refused(with("0.5}]", R"(0.5}, {"from": "report", "to": "train"}])"), "f:3",
            "'train' -> 'report' -> 'train'");
    refused(with(R"(["cpu", "gpu"])", "2"), "f:1", "'units' should be a list");
    refused("[1, 2]\n{", "f:1", "no times");
    refused("[{}]", "f:1", "no workload");
    refused(R"({"units": ["a"], "tasks": []})", "f", "no tasks");
}

TEST(Errors, InTheOtherGraphs) {
    const auto with = [](const char *name, const char *from, const char *to) {
        return replaced(fixture(name), from, to);
    };
    refused(with("diamond.dot", "a -> c", "d -> a"), "f:3", "'a' -> 'b' -> 'd' -> 'a'", two);
    refused(with("diamond.dot", "c -> d", "c -> e"), "f:10", "unknown task 'e'", two);
    refused(with("diamond.dot", "Weight=4", "Weight=-4"), "f:8", "negative", two);
    refused(with("diamond.dot", "Weight=5", "Weight=inf"), "f:5", "not finite", two);
    refused(with("diamond.dot", "b -> d", "b -> ;"), "f:9", "not valid DOT", two);
    refused("graph { a -- b }", "f", "digraph", two);
    refused(repeated(fixture("diamond.dot"), 2), "f:12", "give one graph", two);
    refused(with("diamond.stg", "2 2 3", "2 2 9"), "f:6", "unknown task '9'", two);
    refused(with("diamond.stg", "2 2 3", "2 2"), "f:6", "short", two);
    refused(with("diamond.stg", "3 5 1", "2 5 1"), "f:5", "duplicate", two);
    refused(with("diamond.stg", "3 5 1 1", "3 5 1 4"), "f:5", "cycle", two);
    refused(with("diamond.stg", "5 0 1 4", ""), "f:1", "promises 4", two);
    refused(with("diamond.stg", "4 1 2 2 3\n5 0 1 4", ""), "f:1", "promises 4", two);
    refused(with("diamond.dax", R"(<parent ref="c")", R"(<parent ref="x")"), "f:24",
            "unknown task 'x'", two);
    refused(with("diamond.dax", R"(runtime="3")", R"(runtime="-3")"), "f:9", "negative", two);
    refused(with("diamond.dax", R"( runtime="3")", ""), "f:9", "no 'runtime'", two);
    refused(with("diamond.dax", "</adag>", "</dag>"), "f:25", "not valid XML", two);
    refused(with("diamond.wf.json", R"({"id": "d", "runtimeInSeconds": 1}, )", ""), "f:8",
            "no run time", two);
    refused(with("diamond.wf.json", R"("children": [])", R"("children": ["d"])"), "f:8",
            "'d' -> 'd'", two);
}

TEST(Errors, ADotFileLeavesNothingBehindForTheNext) {
    const std::string clean = read(fixture("diamond.dot"), two);
    for (const char *open : {"digraph { a /* ", "digraph { a [label=\"", "digraph { a [label=<<",
                             "digraph { a [Weight=1] } /*", "digraph { a [Weight=1] } \""}) {
        read(open, two);
        EXPECT_EQ(read(fixture("diamond.dot"), two), clean) << open;
    }
}

TEST(Errors, Limits) {
    refused(repeated("{\"a\":", 100'000), "f:1", "nested too deeply");
    refused("digraph " + repeated("{", 100'000), "f:1", "nested too deeply", two);
    refused(repeated("<adag>", 1000) + repeated("</adag>", 1000), "f:1", "nested too deeply", two);
    refused("4000000000 4000000000\n1\n", "f:1", "limits");
    refused("digraph { node [Weight=1]; " +
                [] {
                    std::string nodes;
                    for (int i = 0; i < 3000; ++i) {
                        nodes += std::to_string(i) + ';';
                    }
                    return nodes;
                }() +
                "}",
            "f", "limits", {.processors = limits::units});
    refused(" \n", "f", "empty");
    refused(std::string("PK\3\4\0", 5), "f:1", "not text");
}

} // namespace
} // namespace hetsched::plan::test
