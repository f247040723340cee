// SPDX-License-Identifier: MIT
// cuda-launcher SCENARIO [ARGUMENT...]: what unmodified programs do, for a card or the double. A
// scenario prints the same with and without the shim, and ends with "N launches" where it can count
// them.
#ifdef HETSCHED_CUDA
#include "gpu/launcher.hpp"

#include "runtime/cuda/compiler.hpp"

#include <atomic>
#include <barrier>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <future>
#include <thread>
#include <vector>

// The header declares a different version in each release.
extern "C" CUresult create_context(CUcontext *, unsigned, CUdevice) asm("cuCtxCreate_v2");

namespace launcher {
namespace {

using namespace std::chrono_literals;

constexpr const char *source = R"(
extern "C" __global__ void work(unsigned *counter, unsigned long long cycles) {
    const long long end = clock64() + cycles;
    for (long long left = cycles; left > 0; left = end - clock64())
        __nanosleep(left / 4);
    atomicAdd(counter, 1);
})";

std::string compile() {
    CUdevice card = 0;
    int major = 0;
    int minor = 0;
    must(cuCtxGetDevice(&card));
    must(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card));
    must(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card));
    int version = 0;
    must(cuDriverGetVersion(&version));
    return hetsched::detail::compile_cuda(source, {10 * major + minor, version, "the card"});
}

/// Captures a graph while work is in flight, and while this thread and another launch on other
/// streams.
void capture() {
    CUcontext context = open_card();
    Worker slow(150'000'000);
    Worker quick;
    CUstream origin = make_stream(CU_STREAM_DEFAULT);
    CUstream branch = make_stream();
    CUstream beside = make_stream();
    CUevent fork = make_event();
    CUevent join = make_event();

    slow.launch(origin);
    must(cuStreamBeginCapture(origin, CU_STREAM_CAPTURE_MODE_GLOBAL));
    must(cuEventRecord(fork, origin));
    must(cuStreamWaitEvent(branch, fork, 0));
    quick.launch(origin);
    quick.launch(branch);
    must(cuLaunchHostFunc(
        origin, [](void *) { std::puts("host node"); }, nullptr));
    std::this_thread::sleep_for(40ms);
    quick.launch(beside);
    std::async(std::launch::async, [&] {
        must(cuCtxSetCurrent(context));
        quick.launch(beside);
    }).get();
    must(cuEventRecord(join, branch));
    must(cuStreamWaitEvent(origin, join, 0));
    CUgraph graph = nullptr;
    must(cuStreamEndCapture(origin, &graph));

    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    must(cuThreadExchangeStreamCaptureMode(&mode));
    CUgraphExec ready = nullptr;
    must(cuGraphInstantiateWithFlags(&ready, graph, 0));
    must(cuGraphLaunch(ready, origin));
    must(cuGraphLaunch(ready, origin));
    const unsigned kernels = slow.count() + quick.count();
    std::printf("mode %d, %u kernels\n5 launches\n", mode, kernels);
}

/// Eight threads make the process's first driver calls at once.
void threads() {
    constexpr int size = 8;
    std::barrier together(size);
    std::vector<std::future<unsigned>> counts(size);
    for (auto &count : counts) {
        count = std::async(std::launch::async, [&] {
            together.arrive_and_wait();
            open_card();
            Worker worker;
            together.arrive_and_wait();
            for (int i = 0; i < 50; ++i) {
                worker.launch(CU_STREAM_PER_THREAD);
            }
            return worker.count();
        });
    }
    unsigned sum = 0;
    for (auto &count : counts) {
        sum += count.get();
    }
    std::printf("%u launches\n", sum);
}

/// Destroys contexts that have work in flight. The driver may reuse their handles.
void contexts() {
    for (int round = 0; round < 2; ++round) {
        open_card();
        Worker(5'000'000).launch(nullptr);
        must(cuDevicePrimaryCtxRelease(0));
        open_card();
        Worker(5'000'000).launch(make_stream());
        must(cuDevicePrimaryCtxReset(0));
        cuDevicePrimaryCtxRelease(0);
        CUcontext own = nullptr;
        must(create_context(&own, 0, 0));
        Worker(5'000'000).launch(nullptr);
        must(cuCtxDestroy(own));
        std::this_thread::sleep_for(20ms);
    }
    std::puts("6 launches");
}

void errors() {
    const auto launch = [](CUfunction function, unsigned threads, void **arguments) {
        std::printf("%d\n", cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments,
                                           nullptr));
    };
    launch(nullptr, 1, nullptr);
    open_card();
    Worker worker;
    launch(nullptr, 1, nullptr);
    launch(worker.function, 5000, worker.arguments.data());
    std::printf("%d\n", cuGraphLaunch(nullptr, nullptr));
    launch(worker.function, 1, worker.arguments.data());
    must(cuCtxSetCurrent(nullptr));
    launch(worker.function, 1, worker.arguments.data());
    std::puts("1 launch");
}

/// Prints what one launch gives, and whether its kernel ran.
void once() {
    open_card();
    Worker worker;
    const CUresult result = cuLaunchKernel(worker.function, 1, 1, 1, 1, 1, 1, 0, nullptr,
                                           worker.arguments.data(), nullptr);
    std::printf("result %d, %u kernels\n", result, worker.count());
}

/// A stream waits for a host function, which waits until the program has queued more behind it.
void callbacks() {
    open_card();
    Worker worker;
    CUstream stream = make_stream();
    worker.launch(stream); // a kernel's first launch may wait for the whole context
    std::atomic<bool> queued{false};
    must(cuLaunchHostFunc(
        stream, [](void *flag) { static_cast<std::atomic<bool> *>(flag)->wait(false); }, &queued));
    for (int i = 1; i < 200; ++i) {
        worker.launch(stream);
    }
    must(cuStreamAddCallback(
        stream,
        [](CUstream from, CUresult status, void *expected) {
            std::printf("callback: %d, %d\n", from == expected ? 1 : 0, status);
        },
        stream, 0));
    queued = true;
    queued.notify_all();
    std::printf("%u launches\n", worker.count());
}

/// Each launch waits for one on the other card.
void two_cards(int first) {
    const std::array contexts{open_card(first), open_card(1 - first)};
    std::array<std::unique_ptr<Worker>, 2> workers;
    std::array<CUevent, 2> events{};
    for (int i = 0; i < 2; ++i) {
        must(cuCtxSetCurrent(contexts[i]));
        workers[i] = std::make_unique<Worker>(2'000'000);
        events[i] = make_event();
    }
    for (int turn = 0; turn < 100; ++turn) {
        must(cuCtxSetCurrent(contexts[turn % 2]));
        must(cuStreamWaitEvent(nullptr, events[1 - turn % 2], 0));
        workers[turn % 2]->launch(nullptr);
        must(cuEventRecord(events[turn % 2], nullptr));
    }
    const unsigned last = workers[1]->count();
    must(cuCtxSetCurrent(contexts[0]));
    std::printf("%u launches\n", last + workers[0]->count());
}

std::atomic<int> signals{0};

/// Between two SIGUSR1s, launches `depth` kernels and waits for them, over and over. Prints how
/// many.
void loop(unsigned long long cycles, int depth) {
    open_card();
    Worker worker(cycles);
    CUstream stream = make_stream();
    std::signal(SIGUSR1, [](int) { ++signals; });
    worker.launch(stream);
    std::puts("ready");
    while (signals == 0) {
        std::this_thread::sleep_for(1ms);
    }
    while (signals == 1) {
        for (int i = 0; i < depth && signals == 1; ++i) {
            worker.launch(stream);
        }
        must(cuStreamSynchronize(stream));
    }
    std::printf("%u\n", worker.count() - 1);
}

void run_scenario(const std::string &scenario, const std::vector<std::string> &words) {
    if (scenario == "entries") {
        every_entry_point(words.at(0));
    } else if (scenario == "captures") {
        every_capture(words.at(0));
    } else if (scenario == "unqueried") {
        unqueried_stream(words.at(0));
    } else if (scenario == "green") {
        green_context(!words.empty());
    } else if (scenario == "two-cards") {
        two_cards(std::stoi(words.at(0)));
    } else if (scenario == "loop") {
        loop(std::stoull(words.at(0)), std::stoi(words.at(1)));
    } else {
        for (const auto &[name, body] : {std::pair{"callbacks", &callbacks},
                                         {"capture", capture},
                                         {"contexts", contexts},
                                         {"errors", errors},
                                         {"events", count_events},
                                         {"once", once},
                                         {"symbols", symbols},
                                         {"threads", threads}}) {
            if (scenario == name) {
                return body();
            }
        }
        throw std::runtime_error("there is no scenario \"" + scenario + '"');
    }
}

} // namespace

Worker::Worker(unsigned long long cycles) {
    CUmodule module = nullptr;
    const unsigned zero = 0;
    parameters.cycles = cycles;
    must(cuModuleLoadData(&module, compile().c_str()));
    must(cuModuleGetFunction(&function, module, "work"));
    must(cuMemAlloc(&parameters.counter, sizeof zero));
    must(cuMemcpyHtoD(parameters.counter, &zero, sizeof zero));
    must(cuCtxSynchronize());
}

void Worker::launch(CUstream stream) {
    must(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(), nullptr));
}

unsigned Worker::count() const {
    unsigned value = 0;
    must(cuCtxSynchronize());
    must(cuMemcpyDtoH(&value, parameters.counter, sizeof value));
    return value;
}

CUcontext open_card(int ordinal) {
    CUdevice card = 0;
    CUcontext context = nullptr;
    must(cuInit(0));
    must(cuDeviceGet(&card, ordinal));
    must(cuDevicePrimaryCtxRetain(&context, card));
    must(cuCtxSetCurrent(context));
    return context;
}

CUstream make_stream(unsigned flags) {
    CUstream stream = nullptr;
    must(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent make_event() {
    CUevent event = nullptr;
    must(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

} // namespace launcher

int main(int argc, char **argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    try {
        launcher::run_scenario(argc > 1 ? argv[1] : "", {argv + std::min(argc, 2), argv + argc});
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "cuda-launcher: %s\n", error.what());
        return 1;
    }
}
#endif
