// SPDX-License-Identifier: MIT
// The CUDA back end through the public API, against the double.
#include "cuda/fixture.hpp"
#include "support/host.hpp"

#include <hetsched/hetsched.hpp>

#include <dlfcn.h>

#include <numeric>
#include <thread>

namespace hetsched::test {
namespace {

const bool started = [] {
    setenv("HETSCHED_HOST", "embedded", 1);
    setenv("OCL_ICD_VENDORS", "none.icd", 1);
    setenv("CUDA_DOUBLE_LAG_US", "20000", 1); // so that a missing wait shows
    cuda::use_double(2);
    return true;
}();

const Source kernels = R"(
extern "C" __global__ void step(unsigned *values, unsigned round) {
    unsigned &value = values[blockIdx.x * blockDim.x + threadIdx.x];
    value = value * 69069 + round;
}

extern "C" __global__ void count(unsigned *cells, unsigned width, unsigned height) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    atomicAdd(&cells[(z * height + y) * width + x], 1);
}

extern "C" __global__ void reverse(unsigned *values, unsigned first, unsigned second) {
    extern __shared__ __align__(16) unsigned char shared[];
    unsigned *room = (unsigned *)(shared + second);
    room[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = room[blockDim.x - 1 - threadIdx.x] + first + second;
}

__device__ unsigned number = 7;

extern "C" __global__ void next_number(unsigned *out) {
    *out = number++;
}

__global__ void mangled() {}
)";

struct SampleState {
    std::vector<unsigned> values = std::vector<unsigned>(96, 1);
    unsigned round = 0;

    void serialize(auto &archive) { archive(values, round); }
};

constexpr unsigned rounds = 12;

Task<SampleState> sample_task() {
    Task<SampleState> task("walk");
    task.on_cpu([](SampleState &s) {
        for (unsigned &value : s.values) {
            value = value * 69069 + s.round;
        }
        return Progress{++s.round, rounds};
    });
    task.on_cuda(
        kernels, [](auto &device, const SampleState &s) { return device.upload(s.values); },
        [](auto &device, SampleState &s, auto &values) {
            device.launch("step", values.size(), values, s.round);
            return Progress{++s.round, rounds};
        },
        [](auto &, SampleState &s, auto &values) { values.read(s.values); });
    return task;
}

/// Checks the result too.
Report run_sample(const Options &options = {}) {
    SampleState expected;
    sample_task().run(expected, Options().on("cpu").unscheduled());
    SampleState state;
    auto report = sample_task().run(state, options);
    EXPECT_EQ(state.values, expected.values);
    return report;
}

std::string units_of(const Report &report) {
    std::string names;
    for (const auto &unit : report.units()) {
        names += unit.name + ' ';
    }
    return names;
}

/// Runs `body` in a death test's child, for changes that a process cannot undo. The status is 0 if
/// `body` meets its expectations.
template <typename Body> [[noreturn]] void run_and_exit(Body body) {
    body();
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
}

void expect_error(Errc code, const std::string &part, const std::function<void(Device &)> &step,
                  const Source &code_on_card = kernels) {
    const Error error = failure([&] { on_card(code_on_card, step); });
    EXPECT_EQ(error.code(), code) << error.what();
    EXPECT_TRUE(has(error.what(), part));
}

TEST(WithoutCuda, ATaskUsesItsOtherKinds) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto body = [] {
        setenv("CUDA_VISIBLE_DEVICES", "", 1);
        EXPECT_EQ(units_of(run_sample()), "cpu ");
        const Error error = failure([] { run_sample(Options().on("cuda")); });
        EXPECT_EQ(error.code(), Errc::no_unit);
        EXPECT_TRUE(has(error.what(), "install"));
    };
    EXPECT_EXIT(run_and_exit(body), testing::ExitedWithCode(0), "");
}

TEST_F(Cuda, TheTestsKernelsAreRealCuda) {
    EXPECT_EQ(cuda::compile_for_real(kernels), "");
}

TEST_F(Cuda, ATaskPrefersACardAndGivesTheCpusResult) {
    const auto report = run_sample();
    EXPECT_EQ(report.units().at(0).kind, Kind::cuda);
    EXPECT_TRUE(report.scheduled());
}

TEST_F(Cuda, StateMovesBetweenTheCpuAndBothCards) {
    const auto report = run_sample(Options().force_migration());
    EXPECT_EQ(units_of(report), "cpu gpu0 gpu1 ");
    EXPECT_EQ(report.migrations(), rounds - 1);
}

TEST_F(Cuda, ManyThreadsLeaveNoStreamOrModule) {
    const auto modules = [] {
        return cuda::calls("cuModuleLoadDataEx") - cuda::calls("cuModuleUnload");
    };
    const long before = modules();
    {
        std::vector<std::jthread> threads(6);
        for (auto &thread : threads) {
            thread = std::jthread([] { run_sample(Options().on("cuda")); });
        }
    }
    EXPECT_EQ(modules(), before);
    EXPECT_EQ(cuda::calls("cuStreamCreate"), cuda::calls("cuStreamDestroy"));
}

TEST_F(Cuda, EachRunHasDeviceVariablesOfItsOwn) {
    const auto next = [](Device &device) {
        auto out = device.allocate<unsigned>(1);
        device.launch("next_number", 1, out);
        return out.get(0);
    };
    for (int run = 0; run < 2; ++run) {
        on_card(kernels, [&](Device &device) {
            EXPECT_EQ(next(device), 7);
            on_card(
                kernels, [&](Device &meanwhile) { EXPECT_EQ(next(meanwhile), 7); },
                Options().on("gpu0").unscheduled());
            EXPECT_EQ(next(device), 8);
        });
    }
}

TEST_F(Cuda, OnlyACardThatATaskRunsOnGetsAContext) {
    const auto body = [] {
        const auto contexts = [] { return cuda::calls("cuDevicePrimaryCtxRetain"); };
        EXPECT_EQ(units_of(run_sample(Options().steer([](auto, auto) { return "cpu"; }))), "cpu ");
        EXPECT_EQ(contexts(), 0);
        EXPECT_EQ(run_sample(Options().on("cuda").trials(false)).units().size(), 1);
        EXPECT_EQ(contexts(), 1);
        run_sample(Options().force_migration());
        EXPECT_EQ(contexts(), 2);
    };
    EXPECT_EXIT(run_and_exit(body), testing::ExitedWithCode(0), "");
}

TEST_F(Cuda, TheThreadsOwnContextIsLeftAlone) {
    on_card(kernels, [](Device &device) {
        auto values = device.upload(std::array{1U});
        device.launch("step", 1, values, 0U);
        EXPECT_EQ(values.get(0), 69069);
        void *current = &device;
        reinterpret_cast<int (*)(void **)>(
            dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"))(&current);
        EXPECT_EQ(current, nullptr);
    });
}

TEST_F(Cuda, ARangeRunsEachOfItsThreadsOnce) {
    using Sizes = std::array<std::size_t, 3>;
    on_card(kernels, [](Device &device) {
        for (const Sizes &sizes : {Sizes{1, 1, 1}, Sizes{1031, 1, 1}, Sizes{960, 1, 1},
                                   Sizes{30, 77, 1}, Sizes{1, 1, 256}, Sizes{5, 0, 3}}) {
            std::vector<unsigned> cells(sizes[0] * sizes[1] * sizes[2]);
            auto buffer = device.upload(cells);
            device.launch("count", sizes, buffer, static_cast<unsigned>(sizes[0]),
                          static_cast<unsigned>(sizes[1]));
            buffer.read(cells);
            EXPECT_EQ(cells, std::vector(cells.size(), 1U));
        }
    });
}

TEST_F(Cuda, LocalsBecomeOffsetsInSharedMemory) {
    on_card(kernels, [](Device &device) {
        for (const auto &[bytes, offset] : {std::pair{1U, 16U}, {70000U, 70000U}}) {
            auto values = device.upload(std::array{1U, 2U, 3U});
            device.launch("reverse", {3, 3}, values, Local{bytes}, Local{12});
            EXPECT_EQ(values.get(0), 3 + offset);
        }
    });
}

void copy_large(Device &device) {
    std::vector<unsigned> values((21 << 18) + 5);
    std::iota(values.begin(), values.end(), 0);
    auto buffer = device.allocate<unsigned>(values.size() + 1);
    buffer.set(0, 1);
    buffer.write(values, 1);
    device.launch("step", 1, buffer, 1U);
    std::vector<unsigned> back(values.size() + 1);
    buffer.read(back);
    EXPECT_EQ(back[0], 69070);
    EXPECT_TRUE(std::equal(values.begin(), values.end(), back.begin() + 1));
}

TEST_F(Cuda, LargeCopiesGoThroughPinnedMemoryThatIsKept) {
    const long before = cuda::calls("cuMemHostAlloc");
    on_card(kernels, copy_large);
    const long after = cuda::calls("cuMemHostAlloc");
    EXPECT_GT(after, before);
    on_card(kernels, copy_large);
    EXPECT_EQ(cuda::calls("cuMemHostAlloc"), after);

    cuda::inject("cuMemcpyHtoDAsync:4+:1");
    expect_error(Errc::device, "write a buffer", copy_large);
    cuda::inject("cuMemcpyDtoHAsync:3+:1");
    expect_error(Errc::device, "read a buffer", copy_large);
}

TEST_F(Cuda, LargeCopiesWorkWithoutPinnedMemory) {
    cuda::inject("cuMemHostAlloc:2+:2");
    on_card(kernels, copy_large, Options().on("gpu1"));
}

TEST_F(Cuda, MisuseIsNamed) {
    const auto launch = [](const char *kernel, hetsched::cuda::Range range, auto... arguments) {
        return [=](Device &device) { device.launch(kernel, range, arguments...); };
    };
    expect_error(Errc::usage, "no kernel absent", launch("absent", 1));
    expect_error(Errc::usage, "extern \"C\"", launch("mangled", 1));
    expect_error(Errc::usage, "1 arguments; pass 2", launch("step", 1, 0ULL));
    expect_error(Errc::usage, "8 bytes as argument 2", launch("step", 1, 0ULL, 0ULL));
    expect_error(Errc::usage, "divides", launch("step", {10, 4}, 0ULL, 0U));
    expect_error(Errc::usage, "at most", launch("step", {1ULL << 32, 1}, 0ULL, 0U));
    expect_error(Errc::device, "shared memory",
                 launch("reverse", 1, 0ULL, Local{SIZE_MAX}, Local{1}));
    expect_error(Errc::usage, "passes the end",
                 [](Device &device) { device.allocate<int>(2).set(2, 0); });
}

TEST_F(Cuda, WrongCodeIsRefusedWithTheLog) {
    expect_error(Errc::build, "nonsense", {}, "__global__ void f() { nonsense; }");
    expect_error(Errc::build, "--quickly", {}, {kernels.text, "--quickly"});
    expect_error(Errc::build, "not an image", {}, Source::compiled(".version 1.0"));
}

TEST_F(Cuda, ACompilerThatRunsOutOfRoomCostsOnlyTheCard) {
    expect_error(Errc::no_unit, "cannot use unit gpu0", {}, "#error No space left on device");
}

TEST_F(Cuda, RunningOutOfMemoryIsADeviceError) {
    for (const std::size_t count : {std::size_t{1} << 30, SIZE_MAX}) {
        expect_error(Errc::device, "OUT_OF_MEMORY", [=](Device &device) {
            const auto small = device.allocate<int>(1);
            device.allocate<int>(count);
        });
    }
    run_sample(Options().on("gpu0"));
}

TEST_F(Cuda, ACardThatCannotBeOpenedIsPassedOver) {
    const auto body = [] {
        setenv("CUDA_DOUBLE_FAULT", "cuDevicePrimaryCtxRetain:1+:2", 1);
        const Report report = run_sample();
        for (const UnitReport &unit : report.units()) {
            EXPECT_EQ(unit.work, unit.kind == Kind::cpu ? rounds : 0);
        }
        EXPECT_TRUE(has(failure([] { run_sample(Options().on("cuda")); }).what(), "OUT_OF_MEMORY"));
    };
    EXPECT_EXIT(run_and_exit(body), testing::ExitedWithCode(0), "");
}

TEST_F(Cuda, AUnitIsItsCardInWhateverOrderAProcessSeesThem) {
    const auto body = [] {
        const support::Host host(support::Host::Kind::serve);
        host.must({"unit", "scan"});
        setenv("CUDA_VISIBLE_DEVICES", "3,1", 1);
        on_card(
            kernels, [](Device &device) { EXPECT_EQ(device.name(), "Double 1"); },
            Options().on("gpu1"));
        EXPECT_TRUE(has(failure([] { on_card(kernels, {}); }).what(), "CUDA_VISIBLE_DEVICES"));
    };
    EXPECT_EXIT(run_and_exit(body), testing::ExitedWithCode(0), "");
}

} // namespace

void on_card(const Source &kernels, const std::function<void(Device &)> &step,
             const Options &options) {
    Task<int> task;
    task.on_cuda(
        kernels, [](Device &, const int &) { return 0; },
        [&](Device &device, int &, int) {
            step(device);
            return Progress{1, 1};
        },
        [](Device &, int &, int) {});
    int state = 0;
    task.run(state, options);
}

} // namespace hetsched::test
