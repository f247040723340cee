// SPDX-License-Identifier: MIT
// The examples on a card of the double's, and moving between it, PoCL and the CPU.
#include "cuda/examples.hpp"

#include "examples/factor_scan.hpp"
#include "examples/heat_sweep.hpp"
#include "examples/md5_space.hpp"

namespace hetsched::test {
namespace {

using testing::HasSubstr;

struct OnACard : WithACard {
    void SetUp() override {
        if (const auto why = cuda::missing(); !why.empty()) {
            GTEST_SKIP() << why;
        }
    }
};

TEST_F(OnACard, EveryKernelCompilesWithTheRealNvrtc) {
    EXPECT_EQ(cuda::compile_for_real(examples::md5::cuda_source()), "");
    EXPECT_EQ(cuda::compile_for_real(examples::wheel::cuda_source()), "");
    EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(examples::heat::kernel())), "");
}

TEST_F(OnACard, Md5FindsWordsOfEveryShape) {
    const std::tuple<std::string, int, std::string> searches[] = {
        {"", 0, "ab"},
        {"zzzz", 4, "abcdefghijklmnopqrstuvwxyz"},
        {"0110100110010110", 16, "01"},
        {std::string(43, 'x') + "yxyyyxyxxyxy", 55, "xy"},
        {std::string(42, 'x') + "yyxyyyxyxxyx", 54, "xy"},
        {"жуки", 4, "абвгдежзиклмнопрсту"},
        {"é€a😀b€é", 7, "abé€😀"},
    };
    for (const auto &[word, length, alphabet] : searches) {
        const auto result = run("md5", {md5sum(word), "--length", std::to_string(length),
                                        "--alphabet", alphabet, "--on", "cuda"});
        EXPECT_EQ(result.out, word + '\n') << result.err;
    }
}

TEST_F(OnACard, FactorPrintsWhatCoreutilsDoes) {
    const support::Words numbers{
        "0", "1", "49", "211", "44521", "18446744073709551615", "1000036000099", "999999999999989"};
    support::Words words = numbers;
    words.emplace_back("--on=cuda");
    EXPECT_EQ(run("factor", words).out, coreutils_factor(numbers));
}

struct Pairs : OnACard, testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(CudaAnd, Pairs, testing::Values("cpu", "opencl", "cuda"),
                         [](const auto &run) { return run.param; });

TEST_P(Pairs, Md5IsTheSameWhileMigrating) {
    EXPECT_EQ(migrating("cuda", GetParam(), "md5", {md5sum("word"), "--length", "4"}), "word\n");
}

TEST_P(Pairs, FactorIsTheSameWhileMigrating) {
    const std::string number = std::to_string(13 * 20011LL * 1000003 * 10000019);
    EXPECT_EQ(migrating("cuda", GetParam(), "factor", {number}), coreutils_factor({number}));
}

TEST_P(Pairs, HeatIsTheSameWhileMigrating) {
    expect_same_heat("cuda", GetParam());
}

TEST_F(OnACard, TheSearchesAreTheSameWhileMigratingToAnFpga) {
    const std::string number = std::to_string(13 * 20011LL * 1000003 * 10000019);
    EXPECT_EQ(migrating("cuda", "fpga", "md5", {md5sum("fpga"), "--length", "4"}), "fpga\n");
    EXPECT_EQ(migrating("cuda", "fpga", "factor", {number}), coreutils_factor({number}));
}

TEST_F(OnACard, AFullOrLostCardCostsTimeAndNotTheResult) {
    const auto expected = heat_on("cpu");
    auto words = heat("moved.png");
    words.emplace_back("--on=gpu0,cpu");
    for (const char *fault :
         {"cuMemAlloc:2:2", "cuLaunchKernel:50:719", "cuMemcpyDtoHAsync:1:700"}) {
        options.env["CUDA_DOUBLE_FAULT"] = fault;
        const auto result = run("heat", words);
        EXPECT_EQ(result.out, expected) << fault;
        EXPECT_THAT(result.err, HasSubstr("unit gpu0 failed")) << fault;
    }
}

TEST_F(OnACard, ACardsUnitIsReachedThroughOpenClWhereThereIsNoCuda) {
    host.must({"unit", "add", "both", "--kind", "cuda,opencl"});
    options.env["CUDA_DOUBLE_FAULT"] = "cuLaunchKernel:1+:1";
    EXPECT_THAT(run("factor", {"91", "--on", "both"}).err, HasSubstr("CUDA cannot launch"));
    options.env["CUDA_VISIBLE_DEVICES"] = "";
    EXPECT_EQ(run("factor", {"91", "--on", "both"}).out, "91: 7 13\n");
}

} // namespace
} // namespace hetsched::test
