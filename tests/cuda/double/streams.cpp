// SPDX-License-Identifier: MIT
// Streams and events.
#include "cuda/double/allocators.hpp"
#include "cuda/double/driver.hpp"
#include "cuda/double/simulated.hpp"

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
        shrink_pools();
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

} // namespace

// cuda.h gives the first versions' names to the second.
DOUBLE_EXPORT CUresult first_stream_destroy(CUstream stream) asm("cuStreamDestroy");
DOUBLE_EXPORT CUresult first_elapsed_time(float *ms, CUevent start,
                                          CUevent end) asm("cuEventElapsedTime");
DOUBLE_EXPORT CUresult second_elapsed_time(float *ms, CUevent start,
                                           CUevent end) asm("cuEventElapsedTime_v2");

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
    return api(__func__, [&](Call &call) {
        require(!call.stream(hStream)->hides_context, CUDA_ERROR_NOT_SUPPORTED);
        *pctx = call.stream(hStream)->context;
    });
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
