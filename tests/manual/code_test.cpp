// SPDX-License-Identifier: MIT
// The manual's blocks of code, with the declarations that they assume. tests/manual/extract makes
// the files that are included.
#include "samples.cl.hpp"
#include "support/cuda_double.hpp"
#include "support/host.hpp"

#include <gtest/gtest.h>
#include <hetsched/fpga.hpp>
#include <hetsched/graph.hpp>

#include <filesystem>

extern "C" {
#include "code.h"
}

namespace {

using namespace std::chrono_literals;
using hetsched::Progress;
using hetsched::support::Host;
using hetsched::support::read_file;

constexpr std::uint64_t total = 100;

struct State {
    std::uint64_t round = 0;
    std::uint64_t position = 0;
    std::vector<float> values = {1, 0.5F};

    void serialize(auto &archive) { archive(round, position, values); }
};

hetsched::Task<State> counter() {
    hetsched::Task<State> task("counter");
    task.on_cpu([](State &state) { return Progress{++state.round, total}; });
    return task;
}

/// A host whose `gpu0` is the first OpenCL device, and a folder for files.
struct Manual : testing::Test {
    Manual() {
        host.must({"unit", "add", "cpu", "--kind", "cpu"});
        host.must({"unit", "add", "gpu0", "--kind", "opencl"});
        std::filesystem::current_path(host.dir().path());
    }
    ~Manual() override { std::filesystem::current_path(before); }

    const std::filesystem::path before = std::filesystem::current_path();
    Host host;
    State state;
};

// It comes first, because the double must be chosen before any task has run.
TEST(ManualOnTheDouble, Cuda) {
    if (const std::string why = hetsched::test::cuda::missing(); !why.empty()) {
        GTEST_SKIP() << why;
    }
    hetsched::test::cuda::use_double();
    hetsched::Task<State> task("twice");
#include "cuda-cpp-1.inc"
    State state;
    task.run(state, hetsched::Options().unscheduled());
    EXPECT_EQ(state.values, (std::vector{0x1p100F, 0x1p99F}));
}

TEST_F(Manual, C) {
    EXPECT_EQ(steps_in_readme(), 5);
    EXPECT_EQ(steps_in_library(), 5);
}

TEST_F(Manual, Library) {
    const char *source = "kernel void nothing() {}";
    const auto load = [](auto &device, const State &from) { return device.upload(from.values); };
    const auto save = [](auto &, State &to, auto &values) { values.read(to.values); };
    // One name stands for the steps of both kinds.
    struct {
        Progress operator()(State &of) const { return {++of.round, total}; }
        Progress operator()(hetsched::opencl::Device &, State &of,
                            hetsched::opencl::Buffer<float> &) const {
            return (*this)(of);
        }
    } step;
#include "library-cpp-1.inc"
    EXPECT_TRUE(report.finished());
    EXPECT_EQ(state.round, total);
}

TEST_F(Manual, State) {
    const std::string hash = "5d41402a";
    auto task = counter();
#include "state-cpp-1.inc"
    EXPECT_NE(read_file("job.state").find("search " + hash), std::string::npos);
}

TEST_F(Manual, Fpga) {
    const std::vector<hetsched::UnitInfo> units = hetsched::units();
    hetsched::UnitInfo board = units.front();
    board.kinds = {hetsched::Kind::fpga};
    hetsched::Task<State> task("counter");
#include "fpga-cpp-1.inc"
    EXPECT_TRUE(task.can_use(board, {}));
}

TEST_F(Manual, Graph) {
    const auto task = counter();
    State left;
    State right;
    const auto merge = [&](const State &a, const State &b) { state.round = a.round + b.round; };
#include "graphs-cpp-1.inc"
    EXPECT_EQ(state.round, 2 * total);
}

constexpr std::size_t width = 64;
constexpr std::size_t height = 32;

TEST_F(Manual, PortableJob) {
    std::vector<float> a(width * height, 1);
    std::vector<float> b(a.size());
    std::vector<float> residual(1);
    namespace solver_cl = samples_cl;
    const auto plot = [](std::uint64_t /*rounds*/, const std::vector<float> & /*cells*/) {};
#include "portable-cpp-1.inc"
    EXPECT_TRUE(outcome.finished());
    EXPECT_EQ(a.back(), 0x1p-20F);
}

TEST_F(Manual, PortableOnSeveralUnits) {
    using namespace hetsched::portable;
    namespace blur_cl = samples_cl;
    std::vector<float> image(width * height);
    image.back() = 8;
    std::vector<float> blurred(image.size());
    Job job;
#include "portable-cpp-2.inc"
    EXPECT_EQ(blurred.back(), 4);
}

} // namespace
