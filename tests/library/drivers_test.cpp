// SPDX-License-Identifier: MIT
// What a task does about drivers' signal handlers, failures and contexts. A driver starts once in a
// process, so each run here is in a child, where driver_layer.cpp stands between it and PoCL.
#include "support/sample_task.hpp"

#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <iostream>

namespace hetsched::test {
namespace {

using testing::HasSubstr;
using Variables = std::map<std::string, std::optional<std::string>>;

std::atomic<int> terminations;

void count_termination(int /*signal*/) {
    ++terminations;
}

struct Drivers : testing::Test {
    Drivers() {
        controls.rounds = 4;
        add_cpu_code(task, controls);
        add_opencl_code(task, controls);
        task.affinity(Kind::opencl, 100);
    }

    /// Runs the body in a child, which prints the code and the text of any error.
    static support::Result in_child(Variables variables, const std::function<void()> &body) {
        variables.emplace("HETSCHED_HOST", "embedded");
        variables.emplace("CUDA_VISIBLE_DEVICES", "");
        variables.emplace("OPENCL_LAYERS", support::program("../tests/doubles/driver-layer.so"));
        const auto child = [&] {
            try {
                body();
            } catch (const Error &error) {
                std::cout << "error " << static_cast<int>(error.code()) << ": " << error.what();
            }
            std::cout.flush();
            return 0;
        };
        auto result =
            support::Process::fork(child, {.env = variables}).finish(6 * support::default_timeout);
        EXPECT_EQ(result.status, 0) << result.err;
        return result;
    }

    /// Prints the units used.
    void run(const Options &options) {
        SampleState state;
        const Report report = task.run(state, options);
        for (const auto &name : unit_names(report)) {
            std::cout << ' ' << name;
        }
        std::cout << (state.is_right() ? " right " : " wrong ") << std::flush;
    }

    /// The second step launches a kernel for the first time.
    void use_source(const std::string &source) {
        task.on_opencl(
            source,
            [](opencl::Device &device, const SampleState &) {
                return device.upload(std::array{0});
            },
            [](opencl::Device &device, SampleState &state, auto &buffer) {
                if (state.round == 1) {
                    device.launch("f", 1, buffer);
                }
                return Progress{++state.round, 2};
            },
            [](opencl::Device &, SampleState &, auto &) {});
    }

    Controls controls;
    Task<SampleState> task;
};

TEST_F(Drivers, ASignalThatComesWhileADriverHasItsHandlerReachesTheProgram) {
    use_source("kernel void f(global int *x) { *x = 7 / *x; }"); // PoCL's SIGFPE handler must stay
    for (const char *function :
         {"clCreateContext", "clBuildProgram", "clCreateCommandQueue", "clEnqueueNDRangeKernel"}) {
        const auto result = in_child({{"LAYER_TAKES_SIGNALS", function}}, [&] {
            std::signal(SIGTERM, count_termination);
            SampleState state;
            task.run(state, Options().on("opencl0"));
            std::raise(SIGTERM);
            std::cout << "handled " << terminations;
        });
        EXPECT_THAT(result.out, HasSubstr("handled 2")) << function;
    }
}

TEST_F(Drivers, ADeviceThatCannotBuildIsPassedOver) {
    const std::vector<Variables> troubles{
        {{"LAYER_BUILD_STATUS", "-3"}}, // CL_COMPILER_NOT_AVAILABLE
        {{"LAYER_BUILD_STATUS", "-5"}}, // CL_OUT_OF_RESOURCES
        {{"LAYER_BUILD_STATUS", "-11"}, {"LAYER_BUILD_LOG", "failed to build the program"}},
        {{"LAYER_BUILD_STATUS", "-11"}, {"LAYER_BUILD_LOG", "error: 'opencl-c.h' file not found"}}};
    for (const Variables &trouble : troubles) {
        const auto result = in_child(trouble, [&] {
            run(Options().force_migration());
            run(Options().on("opencl"));
        });
        EXPECT_THAT(result.out, HasSubstr("+-+- cpu right +-+-error 2: cannot use unit opencl1"));
        EXPECT_THAT(result.out, testing::Not(HasSubstr("correct the source")));
        EXPECT_THAT(result.err, HasSubstr("other units; cannot use unit opencl0"));
    }
}

TEST_F(Drivers, ADiskThatWouldFillUpDuringTheBuildLeavesTheCpu) {
    const support::TempDir cache;
    const auto result = in_child({{"POCL_CACHE_DIR", cache.path()}}, [&] {
        if (unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) == 0 &&
            mount("none", cache.path().c_str(), "tmpfs", 0, "size=256k") == 0) {
            run({});
        }
    });
    if (result.out.empty()) {
        GTEST_SKIP() << "cannot mount a small file system";
    }
    EXPECT_THAT(result.out, HasSubstr(" cpu right"));
    EXPECT_THAT(result.err, HasSubstr("No space left"));
}

TEST_F(Drivers, AKernelThatIsTooLargeForOneDeviceIsNoMistake) {
    use_source("kernel void f() { fails; }");
    const Variables log{{"LAYER_BUILD_LOG", "ptxas error: 'f' uses too much shared data"}};
    EXPECT_THAT(in_child(log, [&] { run({}); }).out, HasSubstr(" cpu right"));
}

TEST_F(Drivers, AMistakeIsReportedThoughTheTaskHasOtherCode) {
    use_source("kernel void f() { missing_name = 1; }");
    EXPECT_THAT(in_child({}, [&] { run({}); }).out,
                testing::AllOf(HasSubstr("error 4"), HasSubstr("missing_name")));
}

TEST_F(Drivers, OnlyADeviceThatTheTaskRunsOnKeepsAContext) {
    const auto on = [](std::string_view unit) {
        return Options().steer([=](Progress, std::string_view) { return unit; });
    };
    const auto first_step = [](Progress at) { return at.done == 1 && !(std::cout << "|"); };
    EXPECT_EQ(in_child({}, [&] { run(on("opencl0").stop_when(first_step)); }).out,
              "++-| opencl0 right ");
    EXPECT_EQ(in_child({},
                       [&] {
                           run(on("cpu").stop_when(first_step));
                           run(on("cpu"));
                           run(on("opencl1"));
                       })
                  .out,
              "++--| cpu right  cpu right + opencl1 right ");
}

TEST_F(Drivers, ACardThatWasSetAsideNeedsNoSecondCompilation) {
    const auto later = [](Progress at, std::string_view) { return at.done < 2 ? "cpu" : "gpu1"; };
    EXPECT_EQ(in_child({{"LAYER_GPU", "1"}}, [&] { run(Options().steer(later)); }).out,
              "++--+b cpu gpu1 right ");
}

} // namespace
} // namespace hetsched::test
