// SPDX-License-Identifier: MIT
// What programs do to streams while the gate's thread is watching them.
#ifdef HETSCHED_CUDA
#include "gpu/launcher.hpp"

#include <chrono>
#include <cstdio>
#include <future>
#include <thread>

namespace launcher {
namespace {

using namespace std::chrono_literals;

/// How often the process has called one of the driver's functions. Always 0 on a real card.
long calls(const char *function) {
    const auto count = reinterpret_cast<long (*)(const char *)>(from_library("cuDoubleCalls"));
    return count != nullptr ? count(function) : 0;
}

/// One of the driver's functions, under its exported name and as cuGetProcAddress knows it.
struct Entry {
    const char *exported;
    const char *base;
    int version;

    /// Null if the driver is too old.
    template <typename... Parameters> auto find(bool look_up, bool per_thread = false) const {
        void *function = nullptr;
        if (look_up) {
            reinterpret_cast<CUresult (*)(const char *, void **, int, cuuint64_t)>(
                from_library("cuGetProcAddress"))(base, &function, version, per_thread ? 2 : 0);
        } else {
            function = from_library(std::string(exported) + (per_thread ? "_ptsz" : ""));
        }
        return reinterpret_cast<CUresult (*)(Parameters...)>(function);
    }
};

constexpr Entry begin_first{"cuStreamBeginCapture", "cuStreamBeginCapture", 10000};
constexpr Entry begin_second{"cuStreamBeginCapture_v2", "cuStreamBeginCapture", 10010};
constexpr Entry begin_to_graph{"cuStreamBeginCaptureToGraph", "cuStreamBeginCaptureToGraph", 12030};
constexpr Entry end_capture{"cuStreamEndCapture", "cuStreamEndCapture", 10000};
constexpr Entry destroy_stream{"cuStreamDestroy_v2", "cuStreamDestroy", 4000};

/// Each mode goes with another of the three functions, where the driver has it.
void begin_capture(CUstream stream, CUstreamCaptureMode mode, bool look_up, bool per_thread) {
    const auto first = begin_first.find<CUstream>(look_up, per_thread);
    const auto to_graph =
        begin_to_graph.find<CUstream, CUgraph, void *, void *, std::size_t, CUstreamCaptureMode>(
            look_up, per_thread);
    if (mode == CU_STREAM_CAPTURE_MODE_GLOBAL && first != nullptr) {
        must(first(stream));
    } else if (mode == CU_STREAM_CAPTURE_MODE_RELAXED && to_graph != nullptr) {
        CUgraph graph = nullptr;
        must(cuGraphCreate(&graph, 0));
        must(to_graph(stream, graph, nullptr, nullptr, 0, mode));
    } else {
        must(begin_second.find<CUstream, CUstreamCaptureMode>(look_up, per_thread)(stream, mode));
    }
}

} // namespace

void every_capture(const std::string &method) {
    const bool look_up = method == "lookup";
    open_card();
    Worker slow(12'000'000);
    Worker quick;
    CUstream blocking = make_stream(CU_STREAM_DEFAULT);
    CUstream branch = make_stream();
    CUevent event = make_event();
    long queries = 0;
    for (const bool per_thread : {false, true}) {
        for (const auto mode : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
                                CU_STREAM_CAPTURE_MODE_RELAXED}) {
            CUstream origin = per_thread ? CU_STREAM_PER_THREAD : blocking;
            CUstream argument = per_thread ? nullptr : blocking;
            for (CUstream busy : {CU_STREAM_LEGACY, origin, branch}) {
                slow.launch(busy);
            }
            begin_capture(argument, mode, look_up, per_thread);
            queries -= calls("cuStreamQuery");
            must(cuEventRecord(event, origin));
            must(cuStreamWaitEvent(branch, event, 0));
            quick.launch(branch);
            std::this_thread::sleep_for(12ms);
            must(cuEventRecord(event, branch));
            must(cuStreamWaitEvent(origin, event, 0));
            queries += calls("cuStreamQuery");
            CUgraph graph = nullptr;
            must(end_capture.find<CUstream, CUgraph *>(look_up, per_thread)(argument, &graph));
            must(cuCtxSynchronize());
        }
    }

    // Neither a capture that cannot begin nor one that is invalidated may leave the shim waiting
    // for its end, with an event for each launch.
    CUgraph graph = nullptr;
    const CUresult refused = cuStreamBeginCapture(CU_STREAM_LEGACY, CU_STREAM_CAPTURE_MODE_GLOBAL);
    must(cuStreamBeginCapture(branch, CU_STREAM_CAPTURE_MODE_GLOBAL));
    const CUresult forbidden = cuStreamSynchronize(branch);
    std::printf("%d %d %d\n", refused, forbidden, cuStreamEndCapture(branch, &graph));
    const long before = calls("cuEventRecord");
    for (int i = 0; i < 100; ++i) {
        quick.launch(branch);
    }
    std::printf("%ld queries during captures, %s events after them\n", queries,
                calls("cuEventRecord") - before < 100 ? "few" : "many");
    std::printf("%u launches\n", slow.count() + quick.count());
}

void unqueried_stream(const std::string &reason) {
    CUcontext context = open_card();
    Worker worker(150'000'000);
    CUstream stream = make_stream();
    if (reason == "per-thread") {
        std::async(std::launch::async, [&] {
            must(cuCtxSetCurrent(context));
            worker.launch(CU_STREAM_PER_THREAD);
        }).get();
    } else if (reason.starts_with("destroyed")) {
        worker.launch(stream);
        must(destroy_stream.find<CUstream>(reason == "destroyed-by-lookup")(stream));
    } else {
        CUstream captured = make_stream();
        CUgraph graph = nullptr;
        if (reason == "before-capture") {
            worker.launch(stream);
        }
        must(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
        if (reason == "during-capture") {
            worker.launch(stream);
        }
        std::this_thread::sleep_for(150ms);
        must(cuStreamEndCapture(captured, &graph));
    }
    std::printf("%u launch\n", worker.count());
}

void green_context(bool count_timed) {
    open_card();
#if CUDA_VERSION >= 12050
    // Found at run time, so that the other scenarios run on older drivers.
#define FOUND(name) reinterpret_cast<decltype(&(name))>(from_library(#name))
    if (FOUND(cuGreenCtxStreamCreate) != nullptr) {
        Worker worker(3'000'000);
        CUdevResource all{};
        CUdevResourceDesc description = nullptr;
        CUgreenCtx green = nullptr;
        CUstream stream = nullptr;
        must(FOUND(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM));
        must(FOUND(cuDevResourceGenerateDesc)(&description, &all, 1));
        must(FOUND(cuGreenCtxCreate)(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
        must(FOUND(cuGreenCtxStreamCreate)(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        for (int i = 0; i < 50; ++i) {
            worker.launch(stream);
        }
        must(cuStreamSynchronize(stream));
        must(cuStreamDestroy(stream));
        must(FOUND(cuGreenCtxDestroy)(green));
        std::printf("%u launches\n", worker.count());
        if (count_timed) {
            std::printf("%ld\n", calls("cuEventElapsedTime"));
        }
        return;
    }
#undef FOUND
#endif
    std::puts("no green contexts\n0 launches");
}

void count_events() {
    open_card();
    Worker worker(100'000);
    const std::array streams{CUstream{}, make_stream(), make_stream()};
    for (int round = 0; round < 100; ++round) {
        for (CUstream stream : streams) {
            worker.launch(stream);
        }
        must(cuCtxSynchronize());
    }
    std::printf("%ld %ld %ld\n", calls("cuEventCreate"), calls("cuEventRecord"),
                calls("cuEventElapsedTime"));
}

} // namespace launcher
#endif
