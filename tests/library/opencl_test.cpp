// SPDX-License-Identifier: MIT
// <hetsched/opencl.hpp>, and when programs are compiled.
#include "support/sample_task.hpp"

namespace hetsched::test {
namespace {

using opencl::Device;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const opencl::Source grid_source(R"(
kernel void grid(global int *out, local int *shared, int add) {
    const size_t here = get_local_id(1) * 2 + get_local_id(0);
    shared[here] = get_global_id(1) * 10 + get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(1) * 4 + get_global_id(0)] = shared[3 - here] * SCALE + add;
})",
                                 "-DSCALE=2");

struct OpenCl : WithHost {
    OpenCl() { add_unit("card", "opencl"); }

    static Task<SampleState> one_step(const opencl::Source &code,
                                      const std::function<void(Device &)> &step) {
        Task<SampleState> task("opencl-test");
        task.on_opencl(
            code, [](Device &, const SampleState &) { return 0; },
            [step](Device &device, SampleState &, int) {
                return step(device), Progress{1, 1};
            },
            [](Device &, SampleState &, int) {});
        return task;
    }

    static void on_device(const std::function<void(Device &)> &step,
                          const opencl::Source &code = grid_source) {
        SampleState state;
        one_step(code, step).run(state);
    }
};

TEST_F(OpenCl, EachRunHasProgramScopeVariablesOfItsOwn) {
    const opencl::Source counter(R"(
#ifdef __opencl_c_program_scope_global_variables
global int number = 7;
kernel void next(global int *out) { *out = number++; }
#else
kernel void next(global int *out) { *out = 0; }
#endif)",
                                 "-cl-std=CL3.0");
    std::vector<int> numbers;
    const auto take_two = [&](Device &device) {
        const auto out = device.allocate<int>(1);
        for (int i = 0; i < 2; ++i) {
            device.launch("next", 1, out);
            numbers.push_back(out.get(0));
        }
    };
    on_device(take_two, counter);
    if (numbers.at(0) == 0) {
        GTEST_SKIP() << "this OpenCL driver has no program-scope variables; PoCL 7 has";
    }
    on_device(take_two, counter);
    EXPECT_THAT(numbers, ElementsAre(7, 8, 7, 8));
}

TEST_F(OpenCl, LaunchesInTwoDimensionsWithLocalMemoryAndOptions) {
    std::vector<int> out(8);
    on_device([&](Device &device) {
        const auto buffer = device.allocate<int>(8);
        const opencl::Range range(std::array<std::size_t, 2>{4, 2}, {2, 2});
        device.launch("grid", range, buffer, opencl::Local{4 * sizeof(int)}, 1);
        buffer.read(out);
    });
    EXPECT_THAT(out, ElementsAre(23, 21, 27, 25, 3, 1, 7, 5));
}

TEST_F(OpenCl, CopiesPartsOfABufferAndNoMore) {
    on_device([](Device &device) {
        auto buffer = device.upload(std::array{1, 2, 3, 4});
        buffer.set(2, 9);
        std::array<int, 2> part{};
        buffer.read(part, 2);
        EXPECT_THAT(part, ElementsAre(9, 4));
        EXPECT_THAT([&] { buffer.read(part, 3); }, fails(Errc::usage, "end of a buffer"));
        EXPECT_THAT([&] { buffer.set(SIZE_MAX / 4 + 1, 0); },
                    fails(Errc::usage, "end of a buffer"));
    });
}

TEST_F(OpenCl, EmptyBuffersAndRangesAreAllowed) {
    on_device([](Device &device) {
        const auto empty = device.upload(std::vector<int>());
        EXPECT_EQ(empty.size(), 0);
        device.launch("grid", empty.size(), empty, opencl::Local{4}, 0);
    });
}

TEST_F(OpenCl, ErrorsNameTheKernelAndTheCause) {
    on_device([](Device &device) {
        const auto out = device.allocate<int>(8);
        const opencl::Local shared{16};
        EXPECT_THAT([&] { device.launch("gird", 1); }, fails(Errc::device, "kernel gird"));
        EXPECT_THAT([&] { device.launch("grid", 1, out); }, fails(Errc::usage, "pass 3"));
        EXPECT_THAT([&] { device.launch("grid", 1, out, shared, 1.0); },
                    fails(Errc::device, "argument 3 of kernel grid"));
        EXPECT_THAT([&] { device.launch("grid", opencl::Range(3, 2), out, shared, 1); },
                    fails(Errc::device, "CL_INVALID_WORK_GROUP_SIZE"));
        for (const std::size_t count : {SIZE_MAX / 8, SIZE_MAX / 4 + 2}) {
            EXPECT_THAT([&] { device.allocate<int>(count); }, fails(Errc::device, "split it"));
        }
    });
}

TEST_F(OpenCl, ASourceThatDoesNotCompileGivesTheLog) {
    EXPECT_THAT([] { on_device([](Device &) {}, "kernel void f() { missing_name = 1; }"); },
                fails(Errc::build, "missing_name"));
}

TEST_F(OpenCl, CompilesOnceInAProcessAndWithNoUnitHeld) {
    std::vector<_cl_program *> programs;
    static int uses = 0; // a source that this process has not seen, even if tests are repeated
    auto task = one_step("kernel void once() {}" + std::string(++uses, ' '),
                         [&](Device &device) { programs.push_back(device.program()); });
    int warm_ups = 0;
    task.warm_up_opencl([&](Device &device) {
        ++warm_ups;
        device.launch("once", 1);
        EXPECT_THAT(host.must({"status", "--json"}), Not(HasSubstr("opencl-test")));
    });
    SampleState state;
    task.run(state);
    task.run(state);
    EXPECT_EQ(warm_ups, 1);
    ASSERT_EQ(programs.size(), 2);
    EXPECT_EQ(programs[0], programs[1]);
}

} // namespace
} // namespace hetsched::test
