// SPDX-License-Identifier: MIT
// A CUDA runtime program that knows nothing of hetsched, built with per-thread default streams.
// Its threads launch kernels, capture a graph and replay it; then it resets the card and goes
// again. With an argument, it prints the microseconds that a launch and wait of that many rounds
// takes.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

constexpr int items = 1 << 18, threads = 4, repeats = 20;

#define MUST(call)                                                                                 \
    if (const cudaError_t error = (call); error != cudaSuccess) {                                  \
        std::fprintf(stderr, "%s: %s\n", #call, cudaGetErrorName(error));                          \
        std::_Exit(1);                                                                             \
    }

__host__ __device__ unsigned stir(unsigned value, unsigned rounds) {
    for (unsigned i = 0; i < rounds; ++i) {
        value = (value ^ value >> 15) * 69069 + 1;
    }
    return value;
}

__global__ void churn(unsigned *values, unsigned rounds) {
    unsigned &value = values[blockIdx.x * blockDim.x + threadIdx.x];
    value = stir(value, rounds);
}

/// Twice `repeats` launches: of the kernel, and of a graph that has it twice.
void work() {
    constexpr unsigned rounds = 1000;
    unsigned *values = nullptr;
    MUST(cudaMalloc(&values, items * sizeof(unsigned)));
    MUST(cudaMemsetAsync(values, 0, items * sizeof(unsigned)));
    for (int i = 0; i < repeats; ++i) {
        churn<<<items / 256, 256>>>(values, rounds);
    }
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    MUST(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
    churn<<<items / 256, 256>>>(values, rounds);
    churn<<<items / 256, 256>>>(values, rounds);
    MUST(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    MUST(cudaGraphInstantiateWithFlags(&ready, graph, 0));
    for (int i = 0; i < repeats; ++i) {
        MUST(cudaGraphLaunch(ready, nullptr));
    }
    unsigned last = 0;
    MUST(cudaMemcpy(&last, values + items - 1, sizeof last, cudaMemcpyDeviceToHost));
    MUST(last == stir(0, 3 * repeats * rounds) ? cudaGetLastError() : cudaErrorAssert);
}

void time_launches(unsigned rounds) {
    using Clock = std::chrono::steady_clock;
    unsigned *values = nullptr;
    MUST(cudaMalloc(&values, 32 * sizeof(unsigned)));
    for (const bool warm : {false, true}) {
        const auto start = Clock::now();
        long launches = 0;
        for (; Clock::now() - start < std::chrono::milliseconds(500); ++launches) {
            churn<<<1, 32>>>(values, rounds);
            MUST(cudaStreamSynchronize(nullptr));
        }
        if (warm) {
            std::printf("%.3f\n",
                        std::chrono::duration<double, std::micro>(Clock::now() - start).count() /
                            launches);
        }
    }
}

} // namespace

int main(int argc, char **argv) {
    if (const cudaError_t error = cudaFree(nullptr); error != cudaSuccess) {
        std::printf("CUDA's runtime does not start: %s\n", cudaGetErrorName(error));
        return 77;
    }
    if (argc > 1) {
        time_launches(std::atoi(argv[1]));
        return 0;
    }
    for (int life = 0; life < 2; ++life) {
        std::vector<std::thread> workers;
        for (int i = 0; i < threads; ++i) {
            workers.emplace_back(work);
        }
        for (auto &worker : workers) {
            worker.join();
        }
        MUST(cudaDeviceReset());
    }
    std::printf("%d launches\n", 2 * threads * 2 * repeats);
}
