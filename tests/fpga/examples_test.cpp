// SPDX-License-Identifier: MIT
// The example programs on FPGAs, as a user runs them.
#include "fpga/bridge.hpp"
#include "fpga/fixture.hpp"

namespace hetsched::test {
namespace {

using support::Words;

struct Programs : FpgaHost {
    Programs() {
        // PoCL leaks a little whenever it compiles.
        support::write_file(dir.file("leaks"), "leak:libpocl\n");
        options.env["LSAN_OPTIONS"] = "print_suppressions=0:suppressions=" + dir.file("leaks");
    }

    [[nodiscard]] support::Result run(const std::string &program, Words words,
                                      const Words &more = {}) const {
        words.insert(words.begin(), support::program("hetsched-" + program));
        words.insert(words.end(), more.begin(), more.end());
        return support::run(words, options, 8 * support::default_timeout);
    }

    [[nodiscard]] std::string md5sum(const std::string &word) const {
        support::write_file(dir.file("word"), word);
        return support::run({"md5sum", dir.file("word")}).out.substr(0, 32);
    }

    static std::string coreutils_factor(Words numbers) {
        numbers.insert(numbers.begin(), "factor");
        return support::run(numbers).out;
    }

    void expect_words(const Words &more) const {
        std::string many;
        for (int i = 0; i < 300; ++i) {
            many += {static_cast<char>(0xc4 + i / 64), static_cast<char>(0x80 + i % 64)};
        }
        const std::tuple<std::string, int, std::string> searches[] = {
            {"", 0, "ab"},
            {"aaa", 3, "a"},
            {"zzz", 3, "abcdefghijklmnopqrstuvwxyz"},
            {std::string(43, 'x') + "yxyyyxyxxyxy", 55, "xy"},
            {"a€é😀b€", 6, "abé€😀"},
            {many.substr(40, 2) + many.substr(598), 2, many},
        };
        for (const auto &[word, length, alphabet] : searches) {
            const auto result = run(
                "md5", {md5sum(word), "--length", std::to_string(length), "--alphabet", alphabet},
                more);
            EXPECT_EQ(result.out, word + '\n') << result.err;
        }
        const auto absent = run("md5", {md5sum("AB"), "--length", "3"}, more);
        EXPECT_EQ(absent.status, 1);
        EXPECT_TRUE(has(absent.err, "not found"));
    }

    void expect_factors(const Words &more) const {
        const Words numbers{
            "0", "1", "49", "211", "44521", "1000036000099", "18446744073709551615"};
        const auto result = run("factor", numbers, more);
        EXPECT_EQ(result.out, coreutils_factor(numbers)) << result.err;
    }

    support::Options options{
        .env = {{"CUDA_VISIBLE_DEVICES", ""}, {"HETSCHED_FORCE_MIGRATION", std::nullopt}}};
};

TEST_F(Programs, NeedNoHostAndNoConfiguration) {
    options.env["HETSCHED_HOST"] = "embedded";
    options.env["HETSCHED_FPGA_CONFIG"] = std::nullopt;
    const auto word = run("md5", {md5sum("dog"), "--length", "3", "--on", "fpga-sim", "--stats"});
    EXPECT_EQ(word.out, "dog\n");
    EXPECT_TRUE(has(word.err, "unit fpga-sim:"));
    expect_factors({"--on", "fpga-sim"});
}

TEST_F(Programs, GiveTheRightAnswersOnTheSimulatorAlone) {
    add_simulator(host);
    expect_words({"--on", "fpga"});
    expect_factors({"--on", "fpga"});
}

TEST_F(Programs, UseTheSimulatorOnlyWhenAsked) {
    add_simulator(host);
    EXPECT_EQ(run("factor", {"91"}).status, 1);
    host.must({"unit", "add", "cpu", "--kind", "cpu"});
    const auto result = run("factor", {"1000036000099", "--force-migration", "--stats"});
    EXPECT_TRUE(has(result.err, "unit cpu:"));
    EXPECT_FALSE(has(result.err, "test-sim"));
}

TEST_F(Programs, AWrongConfigurationStopsOnlyThoseWhoAskForAnFpga) {
    options.env["HETSCHED_HOST"] = "embedded";
    config.write("[fpga-sim]\nreconfigure = soon\n");
    EXPECT_EQ(run("factor", {"91"}).out, "91: 7 13\n");
    const auto refused = run("factor", {"91", "--on", "fpga"});
    EXPECT_EQ(refused.status, 2);
    EXPECT_TRUE(has(refused.err, config.path + ":2: "));
}

TEST_F(Programs, CarryOnElsewhereWhenABoardDoesNotLoad) {
    const auto board = start_board(dir);
    write_script(dir, "broken", "exit 1");
    config.write(board_section(dir, "broken"));
    host.must({"unit", "add", "test-board", "--kind", "fpga"});
    host.must({"unit", "add", "cpu", "--kind", "cpu"});
    const auto result = run("factor", {"1000036000099", "--force-migration"});
    EXPECT_EQ(result.out, "1000036000099: 1000003 1000033\n");
    EXPECT_TRUE(has(result.err, "ended with status 1"));
}

/// The simulator and one more unit. The other FPGA is a board, reached through UIO.
struct Pairs : Programs, testing::WithParamInterface<std::string> {
    Pairs() {
        config.write(board_section(dir) + simulator_section(dir, "1ms"));
        add_simulator(host);
        host.must({"unit", "add", other, "--kind", GetParam()});
        if (GetParam() == "opencl") {
            options.env["OCL_ICD_VENDORS"] = "pocl.icd";
        }
    }

    void expect_moves(const support::Result &result) const {
        EXPECT_TRUE(has(result.err, "unit test-sim:"));
        EXPECT_TRUE(has(result.err, "unit " + other + ':'));
        EXPECT_FALSE(has(result.err, "failed"));
        const std::string label = "migrations: ";
        ASSERT_TRUE(has(result.err, label));
        EXPECT_GE(std::stol(result.err.substr(result.err.find(label) + label.size())), 4);
    }

    const support::Process board = start_board(dir);
    const std::string other = GetParam() == "fpga" ? "test-board" : "other";
    const Words migrating{"--on", "fpga," + GetParam(), "--force-migration", "--stats"};
};

INSTANTIATE_TEST_SUITE_P(FpgaAnd, Pairs, testing::Values("cpu", "opencl", "fpga"),
                         [](const auto &run) { return run.param; });

TEST_P(Pairs, Md5IsTheSameWhileMigrating) {
    const auto result = run("md5", {md5sum("fpga"), "--length", "4"}, migrating);
    EXPECT_EQ(result.out, "fpga\n");
    expect_moves(result);
    if (GetParam() != "opencl") { // which takes long to start
        expect_words(migrating);
    }
}

TEST_P(Pairs, FactorIsTheSameWhileMigrating) {
    const std::string number = std::to_string(13 * 20011LL * 1000003 * 10000019);
    const auto result = run("factor", {number}, migrating);
    EXPECT_EQ(result.out, coreutils_factor({number}));
    expect_moves(result);
    expect_factors(migrating);
}

} // namespace
} // namespace hetsched::test
