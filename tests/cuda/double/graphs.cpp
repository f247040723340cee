// SPDX-License-Identifier: MIT
// Captures and graphs.
#include "cuda/double/allocators.hpp"

#include <unistd.h>

using namespace cuda_double;

namespace {

/// Into `graph`, or into a new one if that is null.
CUresult begin_capture(const char *function, CUstream handle, CUgraph graph,
                       CUstreamCaptureMode mode) {
    return api(function, [&](Call &call) {
        CUstream stream = call.stream(handle);
        require(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(stream->capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
        stream->capture = graph != nullptr ? graph : &driver().graphs.emplace_back();
        stream->capture->origin = stream;
        stream->capture->thread = gettid();
        stream->capture->mode = mode;
    });
}

} // namespace

// cuda.h gives the first version's name to the second.
DOUBLE_EXPORT CUresult first_begin_capture(CUstream stream) asm("cuStreamBeginCapture");
// Before CUDA 12.3, the header has neither this function nor the type of its fourth parameter.
DOUBLE_EXPORT CUresult capture_to_graph(CUstream stream, CUgraph graph, const void *, const void *,
                                        std::size_t, CUstreamCaptureMode mode) //
    asm("cuStreamBeginCaptureToGraph");

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return api(__func__, [&](Call &) { std::swap(*mode, capture_mode()); });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    return begin_capture(__func__, hStream, nullptr, mode);
}

DOUBLE_EXPORT CUresult cuStreamBeginCapture_v2_ptsz(CUstream stream, CUstreamCaptureMode mode) {
    return cuStreamBeginCapture(per_thread(stream), mode);
}

CUresult first_begin_capture(CUstream stream) {
    return cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

DOUBLE_EXPORT CUresult cuStreamBeginCapture_ptsz(CUstream stream) {
    return first_begin_capture(per_thread(stream));
}

CUresult capture_to_graph(CUstream stream, CUgraph graph, const void *, const void *, std::size_t,
                          CUstreamCaptureMode mode) {
    return graph == nullptr ? CUDA_ERROR_INVALID_VALUE
                            : begin_capture("cuStreamBeginCaptureToGraph", stream, graph, mode);
}

DOUBLE_EXPORT CUresult cuStreamBeginCaptureToGraph_ptsz(CUstream stream, CUgraph graph,
                                                        const void *nodes, const void *edges,
                                                        std::size_t count,
                                                        CUstreamCaptureMode mode) {
    return capture_to_graph(per_thread(stream), graph, nodes, edges, count, mode);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    return api(__func__, [&](Call &call) {
        CUgraph graph = call.stream(hStream)->capture;
        require(graph != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        require(graph->origin == call.stream(hStream), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        require(graph->thread == gettid() || graph->mode == CU_STREAM_CAPTURE_MODE_RELAXED,
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        graph->origin = nullptr;
        for (auto &stream : driver().streams) {
            stream.capture = stream.capture == graph ? nullptr : stream.capture;
        }
        *phGraph = graph->invalidated ? nullptr : graph;
        require(!graph->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    });
}

DOUBLE_EXPORT CUresult cuStreamEndCapture_ptsz(CUstream stream, CUgraph *graph) {
    return cuStreamEndCapture(per_thread(stream), graph);
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    if (does_nothing) {
        *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    return api(__func__, [&](Call &call) {
        CUstream stream = call.stream(hStream);
        if (stream == stream->context->legacy) {
            for (const auto &other : driver().streams) {
                require(!blocks_legacy(other, stream->context), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
            }
        }
        *captureStatus = stream->capture == nullptr     ? CU_STREAM_CAPTURE_STATUS_NONE
                         : stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    });
}

CUresult cuGraphCreate(CUgraph *phGraph, unsigned) {
    return api(__func__, [&](Call &) { *phGraph = &driver().graphs.emplace_back(); });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long) {
    return api(__func__, [&](Call &) {
        require(hGraph != nullptr);
        CUgraph instance = &driver().graphs.emplace_back();
        instance->memory_nodes = hGraph->memory_nodes;
        // A graph takes little room in the launch queue, so simulated kernels are joined.
        for (card::Kernel *last = nullptr; const Command &command : hGraph->commands) {
            const auto *kernel = std::get_if<card::Kernel>(&command);
            if (last != nullptr && kernel != nullptr && kernel->spin == card::Kernel::Spin::never) {
                last->length += kernel->length;
            } else {
                last = std::get_if<card::Kernel>(&instance->commands.emplace_back(command));
            }
        }
        *phGraphExec = reinterpret_cast<CUgraphExec>(instance);
    });
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    return api(__func__, [&](Call &call) {
        require(hGraphExec != nullptr);
        map_graph_memory(reinterpret_cast<CUgraph>(hGraphExec), call.stream(hStream));
        for (const Command &command : reinterpret_cast<CUgraph>(hGraphExec)->commands) {
            call.submit(call.stream(hStream), command);
        }
    });
}

DOUBLE_EXPORT CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream) {
    return cuGraphLaunch(graph, per_thread(stream));
}
