// SPDX-License-Identifier: MIT
// hetsched-heat, as far as it needs no CUDA.
#include "cuda/examples.hpp"

#include "examples/heat_sweep.hpp"

#include <numeric>

namespace hetsched::test {
namespace {

using examples::HeatProblem;
using testing::HasSubstr;
using testing::StartsWith;
using Heat = WithACard;

/// As a textbook has it, in doubles: each cell trades heat with the neighbours that it has.
std::vector<double> textbook(const HeatProblem &problem) {
    const long width = problem.width;
    const long height = problem.height;
    std::vector<double> now(width * height, HeatProblem::cold);
    for (std::uint64_t sweep = 0; sweep < problem.sweeps; ++sweep) {
        auto next = now;
        const auto torch = examples::heat::torch_at(problem, sweep);
        for (long at = 0; at < width * height; ++at) {
            const long x = at % width;
            const long y = at / width;
            for (const auto &[u, v] : {std::pair{x - 1, y}, {x + 1, y}, {x, y - 1}, {x, y + 1}}) {
                if (u >= 0 && u < width && v >= 0 && v < height) {
                    next[at] += 0.2 * (now[v * width + u] - now[at]);
                }
            }
            if (std::hypot(x - torch.x, y - torch.y) <= torch.radius) {
                next[at] = HeatProblem::hot;
            }
        }
        now = next;
    }
    return now;
}

TEST(HeatSweep, AgreesWithTheTextbook) {
    for (const HeatProblem &problem :
         {HeatProblem{1, 1, 9}, HeatProblem{2, 1, 9}, HeatProblem{1, 7, 40}, HeatProblem{9, 5, 99},
          HeatProblem{70, 64, 80}}) {
        const auto expected = textbook(problem);
        std::vector<float> cells(expected.size(), HeatProblem::cold);
        std::vector<float> spare;
        for (std::uint64_t sweep = 0; sweep < problem.sweeps; ++sweep) {
            examples::heat::sweep_on_cpu(problem, sweep, cells, spare);
        }
        EXPECT_THAT(std::vector<double>(cells.begin(), cells.end()),
                    testing::Pointwise(testing::DoubleNear(0.01), expected));
    }
}

TEST_F(Heat, IsTheSameWhileMigratingBetweenOpenClAndTheCpu) {
    expect_same_heat("opencl", "cpu");
}

TEST_F(Heat, WritesAPngOfThePlatesSize) {
    EXPECT_THAT(heat_on("cpu"), StartsWith("131x70 after 90 steps: mean "));
    const auto png = support::read_file(host.dir().file("cpu.png"));
    EXPECT_THAT(png, StartsWith("\x89PNG"));
    EXPECT_EQ(png.substr(16, 8), std::string("\0\0\0\x83\0\0\0\x46", 8));
}

TEST_F(Heat, NoStepsLeaveThePlateCold) {
    EXPECT_THAT(run("heat", {"--size=3", "--steps=0", "--output=/dev/null"}).out,
                HasSubstr("mean 20.000"));
}

TEST_F(Heat, APlateThatFitsNowhereIsRefused) {
    host.must({"unit", "set", "opencl0", "--memory", "1M"});
    const auto result = run("heat", {"--size=512", "--output=/dev/null", "--on=opencl0"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("2097152 bytes"));
}

TEST_F(Heat, AStateFileIsForOnePlate) {
    auto words = heat("plate.png");
    words.insert(words.end(), {"--on=cpu", "--state", host.dir().file("state")});
    const auto first = run("heat", words);
    const auto again = run("heat", words);
    EXPECT_EQ(again.out, first.out);
    EXPECT_THAT(again.err, HasSubstr("resumed at 90"));
    words.emplace_back("--size=70x131");
    EXPECT_EQ(run("heat", words).status, 2);
}

TEST_F(Heat, WrongUsageIsExitTwoBeforeAnyWork) {
    const std::pair<std::string, const char *> cases[] = {
        {"--size=0", "1 to 16384"},
        {"--size=16385x1", "1 to 16384"},
        {"--size=4294967297", "1 to 16384"},
        {"--size=3x", "not a whole number"},
        {"--size=3x4x5", "\"4x5\""},
        {"--steps=-1", "\"-1\""},
        {"--steps=18446744073709551616", "too many"},
        {"plate", "no option"},
        {"--output=", "--output"},
        {"--output=" + host.dir().path(), "Is a directory"},
        {"--output=" + host.dir().file("missing/heat.png"), "No such file"},
    };
    for (const auto &[word, cause] : cases) {
        const auto result = run("heat", {"--steps=99999999999", "--output=/dev/null", word});
        EXPECT_EQ(result.status, 2) << word;
        EXPECT_THAT(result.err, HasSubstr(cause));
    }
}

TEST_F(Heat, APictureThatIsLostIsAFailure) {
    const auto result = run("heat", {"--size=3", "--steps=1", "--on=cpu", "--output=/dev/full"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("No space"));
}

} // namespace
} // namespace hetsched::test
