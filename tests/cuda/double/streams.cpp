// SPDX-License-Identifier: MIT
// Streams, events and captures.
#include "cuda/double/driver.hpp"
#include "cuda/double/simulated.hpp"

#include <unistd.h>

using namespace cuda_double;

namespace {

CUevent live(CUevent event) {
    require(event != nullptr, CUDA_ERROR_INVALID_HANDLE);
    if (!event->alive) {
        violation("an event was used after it, or its context, was destroyed");
    }
    return event;
}

void refuse_in(CUgraph capture, CUresult code) {
    if (capture != nullptr) {
        capture->invalidated = true;
        require(false, code);
    }
}

CUresult await(Call &call, Mark mark, CUcontext context, bool block) {
    call.check_capture_allows();
    if (block) {
        call.wait(mark);
    }
    require(context->lost == CUDA_SUCCESS, context->lost);
    return Call::poll(mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult await_stream(const char *function, CUstream handle, bool block) {
    return api(function, [&](Call &call) {
        CUstream stream = call.stream(handle);
        refuse_in(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        for (const Mark &mark : call.implicit_waits(stream)) {
            if (stream == stream->context->legacy &&
                await(call, mark, stream->context, block) != CUDA_SUCCESS) {
                return CUDA_ERROR_NOT_READY;
            }
        }
        return await(call, {stream, stream->queued}, stream->context, block);
    });
}

CUresult await_event(const char *function, CUevent event, bool block) {
    return api(function, [&](Call &call) {
        refuse_in(live(event)->capture, CUDA_ERROR_CAPTURED_EVENT);
        return await(call, event->mark, event->context, block);
    });
}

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

// cuda.h gives the first versions' names to the second.
DOUBLE_EXPORT CUresult first_stream_destroy(CUstream stream) asm("cuStreamDestroy");
DOUBLE_EXPORT CUresult first_begin_capture(CUstream stream) asm("cuStreamBeginCapture");
DOUBLE_EXPORT CUresult first_elapsed_time(float *ms, CUevent start,
                                          CUevent end) asm("cuEventElapsedTime");
DOUBLE_EXPORT CUresult second_elapsed_time(float *ms, CUevent start,
                                           CUevent end) asm("cuEventElapsedTime_v2");
// Before CUDA 12.3, the header has neither this function nor the type of its fourth parameter.
DOUBLE_EXPORT CUresult capture_to_graph(CUstream stream, CUgraph graph, const void *, const void *,
                                        std::size_t, CUstreamCaptureMode mode) //
    asm("cuStreamBeginCaptureToGraph");

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    return api(__func__, [&](Call &call) {
        *phStream = make_stream(call.context(), (Flags & CU_STREAM_NON_BLOCKING) == 0);
    });
}

CUresult cuStreamDestroy(CUstream hStream) {
    return api(__func__, [&](Call &call) {
        require(call.stream(hStream) == hStream, CUDA_ERROR_INVALID_HANDLE);
        hStream->alive = false;
        simulated::close(hStream);
    });
}

CUresult first_stream_destroy(CUstream stream) {
    return cuStreamDestroy(stream);
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    if (does_nothing) {
        return cuCtxGetCurrent(pctx);
    }
    return api(__func__, [&](Call &call) { *pctx = call.stream(hStream)->context; });
}

CUresult cuStreamSynchronize(CUstream hStream) {
    return await_stream(__func__, hStream, true);
}

DOUBLE_EXPORT CUresult cuStreamSynchronize_ptsz(CUstream stream) {
    return cuStreamSynchronize(per_thread(stream));
}

CUresult cuStreamQuery(CUstream hStream) {
    return await_stream(__func__, hStream, false);
}

DOUBLE_EXPORT CUresult cuStreamQuery_ptsz(CUstream stream) {
    return cuStreamQuery(per_thread(stream));
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned) {
    return api(__func__, [&](Call &call) {
        CUstream stream = call.stream(hStream);
        if (live(hEvent)->capture == nullptr) {
            refuse_in(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
            call.submit(stream, {}, {hEvent->mark});
        } else {
            stream->capture = hEvent->capture;
        }
    });
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
    return api(__func__, [&](Call &call) {
        require(fn != nullptr);
        call.submit(call.stream(hStream), [=] {
            fn(userData);
            return CUDA_SUCCESS;
        });
    });
}

DOUBLE_EXPORT CUresult cuLaunchHostFunc_ptsz(CUstream stream, CUhostFn function, void *data) {
    return cuLaunchHostFunc(per_thread(stream), function, data);
}

CUresult cuStreamAddCallback(CUstream hStream, CUstreamCallback callback, void *userData,
                             unsigned flags) {
    return api(__func__, [&](Call &call) {
        require(callback != nullptr && flags == 0);
        refuse_in(call.stream(hStream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        call.submit(call.stream(hStream), [=] {
            callback(hStream, CUDA_SUCCESS, userData);
            return CUDA_SUCCESS;
        });
    });
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    return api(__func__, [&](Call &call) {
        *phEvent = &driver().events.emplace_back(
            CUevent_st{call.context(), (Flags & CU_EVENT_DISABLE_TIMING) == 0});
    });
}

CUresult cuEventDestroy(CUevent hEvent) {
    return api(__func__, [&](Call &) { live(hEvent)->alive = false; });
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    return api(__func__, [&](Call &call) {
        CUstream stream = call.stream(hStream);
        require(live(hEvent)->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
        hEvent->capture = stream->capture;
        if (stream->capture == nullptr) {
            hEvent->time = std::make_shared<Clock::time_point>();
            call.submit(stream, hEvent->timed ? Command(Timestamp{hEvent->time}) : Command());
            hEvent->mark = {stream, stream->queued};
        }
    });
}

CUresult cuEventQuery(CUevent hEvent) {
    return await_event(__func__, hEvent, false);
}

CUresult cuEventSynchronize(CUevent hEvent) {
    return await_event(__func__, hEvent, true);
}

CUresult second_elapsed_time(float *ms, CUevent start, CUevent end) {
    return api("cuEventElapsedTime", [&](Call &call) {
        for (CUevent event : {start, end}) {
            refuse_in(live(event)->capture, CUDA_ERROR_CAPTURED_EVENT);
            require(event->timed && event->time && event->context == start->context,
                    CUDA_ERROR_INVALID_HANDLE);
        }
        for (CUevent event : {start, end}) {
            if (await(call, event->mark, event->context, false) != CUDA_SUCCESS) {
                return CUDA_ERROR_NOT_READY;
            }
        }
        *ms = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
        return CUDA_SUCCESS;
    });
}

CUresult first_elapsed_time(float *ms, CUevent start, CUevent end) {
    return second_elapsed_time(ms, start, end);
}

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
        for (const Command &command : reinterpret_cast<CUgraph>(hGraphExec)->commands) {
            call.submit(call.stream(hStream), command);
        }
    });
}

DOUBLE_EXPORT CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream) {
    return cuGraphLaunch(graph, per_thread(stream));
}
