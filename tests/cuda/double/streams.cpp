// SPDX-License-Identifier: MIT
// Streams, events and captures.
#include "cuda/double/driver.hpp"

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

void await(Call &call, Mark mark, CUcontext context, bool block) {
    call.check_capture_allows();
    if (block) {
        call.wait(mark);
    }
    require(context->lost == CUDA_SUCCESS, context->lost);
    require(mark.reached(), CUDA_ERROR_NOT_READY);
}

CUresult await_stream(const char *function, CUstream handle, bool block) {
    return api(function, [&](Call &call) {
        CUstream stream = call.stream(handle);
        refuse_in(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        await(call, {stream, stream->queued}, stream->context, block);
    });
}

CUresult await_event(const char *function, CUevent event, bool block) {
    return api(function, [&](Call &call) {
        refuse_in(live(event)->capture, CUDA_ERROR_CAPTURED_EVENT);
        await(call, event->mark, event->context, block);
    });
}

} // namespace

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    return api(__func__, [&](Call &call) {
        *phStream = make_stream(call.context(), (Flags & CU_STREAM_NON_BLOCKING) == 0);
    });
}

CUresult cuStreamDestroy(CUstream hStream) {
    return api(__func__, [&](Call &call) {
        require(call.stream(hStream) == hStream, CUDA_ERROR_INVALID_HANDLE);
        hStream->alive = false;
    });
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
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

CUresult cuEventCreate(CUevent *phEvent, unsigned) {
    return api(__func__, [&](Call &call) {
        *phEvent = &driver().events.emplace_back(CUevent_st{call.context()});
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
            call.submit(stream, {});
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

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return api(__func__, [&](Call &) { std::swap(*mode, capture_mode()); });
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    return api(__func__, [&](Call &call) {
        CUstream stream = call.stream(hStream);
        require(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(stream->capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
        stream->capture = &driver().graphs.emplace_back(CUgraph_st{{}, stream, gettid(), mode});
    });
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    return api(__func__, [&](Call &call) {
        CUgraph graph = call.stream(hStream)->capture;
        require(graph != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        require(graph->origin == call.stream(hStream), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
        graph->origin = nullptr;
        for (auto &stream : driver().streams) {
            stream.capture = stream.capture == graph ? nullptr : stream.capture;
        }
        *phGraph = graph->invalidated ? nullptr : graph;
        require(!graph->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    });
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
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

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long) {
    return api(__func__, [&](Call &) {
        require(hGraph != nullptr);
        *phGraphExec = reinterpret_cast<CUgraphExec>(hGraph);
    });
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    return api(__func__, [&](Call &call) {
        require(hGraphExec != nullptr);
        for (const Action &action : reinterpret_cast<CUgraph>(hGraphExec)->actions) {
            call.submit(call.stream(hStream), action);
        }
    });
}

DOUBLE_EXPORT CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream) {
    return cuGraphLaunch(graph, per_thread(stream));
}
