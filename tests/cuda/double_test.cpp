// SPDX-License-Identifier: MIT
// The doubles run CUDA C++ as a card does, and find what a card would hide.
#include "cuda/fixture.hpp"

#include <numeric>

namespace hetsched::test {
namespace {

const Source double_kernels = R"(
typedef unsigned long long u64;

extern "C" __global__ void __launch_bounds__(128) sum(const unsigned *values, u64 *total) {
    __shared__ unsigned warps[4];
    unsigned mine = values[blockIdx.x * blockDim.x + threadIdx.x];
    for (int distance = warpSize / 2; distance > 0; distance /= 2)
        mine += __shfl_down_sync(~0u, mine, distance);
    if (threadIdx.x % warpSize == 0)
        warps[threadIdx.x / warpSize] = mine;
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(total, (u64)warps[0] + warps[1] + warps[2] + warps[3]);
}

extern "C" __global__ void vote(unsigned *out) {
    const unsigned ballot = __ballot_sync(~0u, threadIdx.x % 3 == 0);
    const int count = __syncthreads_count(threadIdx.x < 40);
    if (threadIdx.x == 33) {
        out[0] = ballot;
        out[1] = count;
    }
}

extern "C" __global__ void fill(int *values) { values[threadIdx.x] = 1; }

extern "C" __global__ void spill(unsigned) {
    extern __shared__ int room[];
    room[threadIdx.x] = 1;
}

extern "C" __global__ void give_up() { __trap(); }
)";

TEST_F(Cuda, TheDoublesTestKernelsAreRealCuda) {
    EXPECT_EQ(cuda::compile_for_real(double_kernels), "");
    EXPECT_TRUE(has(cuda::compile_for_real("__global__ void f() { nonsense; }"), "nonsense"));
}

TEST_F(Cuda, TheDoubleRunsBarriersShufflesAndAtomics) {
    on_card(double_kernels, [](Device &device) {
        std::vector<unsigned> values(1024);
        std::iota(values.begin(), values.end(), 1);
        auto total = device.upload(std::array{0ULL});
        device.launch("sum", {values.size(), 128}, device.upload(values), total);
        EXPECT_EQ(total.get(0), 1024 * 1025 / 2);

        auto votes = device.allocate<unsigned>(2);
        device.launch("vote", {64, 64}, votes);
        EXPECT_EQ(votes.get(0), 0x92492492);
        EXPECT_EQ(votes.get(1), 40);
    });
}

/// A fault loses the card, so each needs a process of its own.
void expect_fault(const std::function<void(Device &)> &body, const char *message) {
    EXPECT_EXIT(
        {
            std::cerr << failure([&] { on_card(double_kernels, body); }).what();
            std::_Exit(0);
        },
        testing::ExitedWithCode(0), message);
}

TEST_F(Cuda, TheDoubleFindsAWritePastABuffer) {
    expect_fault([](Device &device) { device.launch("fill", 11, device.allocate<int>(10)); },
                 "ILLEGAL_ADDRESS.*compute-sanitizer");
}

TEST_F(Cuda, TheDoubleFindsAWritePastSharedMemory) {
    expect_fault([](Device &device) { device.launch("spill", 11, Local{40}); }, "LAUNCH_FAILED");
}

TEST_F(Cuda, ATrapIsAnError) {
    expect_fault([](Device &device) { device.launch("give_up", 1); }, "LAUNCH_FAILED");
}

} // namespace
} // namespace hetsched::test
