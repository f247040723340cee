// SPDX-License-Identifier: MIT
// Every way to begin or end a graph capture. The lanes query no stream in between, and the process
// is not parked. A capture that the program abandons never ends here, which is safe: launches just
// go on recording an event each.
#include "intercept/cuda/hooks.hpp"
#include "intercept/cuda/stream_lane.hpp"

namespace hetsched::intercept::cuda {
namespace {

/// The stream is part of a capture, but did not begin it.
constexpr Result capture_unmatched = 903;

template <typename... Args> Result begin_capture(Real &begin, Args... args) {
    const DriverCall in_driver;
    StreamLane::suspend_queries();
    const Result result = begin(args...);
    if (result == success) {
        add_obstacle(HETSCHED_OBSTACLE_CAPTURE);
    } else {
        StreamLane::resume_queries();
    }
    return result;
}

bool is_capturing(Stream stream) {
    int status = 0;
    return real::cuStreamIsCapturing(stream, &status) == success && status != 0;
}

/// Some failures end the capture and others do not, so this asks the stream.
Result end_capture(Real &end, DefaultStream default_stream, Stream stream, void **graph) {
    const DriverCall in_driver;
    Stream named = resolve(stream, default_stream);
    const bool was_capturing = is_capturing(named);
    const Result result = end(stream, graph);
    if (result == success ||
        (was_capturing && result != capture_unmatched && !is_capturing(named))) {
        remove_obstacle(HETSCHED_OBSTACLE_CAPTURE);
        StreamLane::resume_queries();
    }
    return result;
}

} // namespace

Result cuStreamBeginCapture(Stream stream) {
    return begin_capture(HETSCHED_REAL(cuStreamBeginCapture), stream);
}

Result cuStreamBeginCapture_ptsz(Stream stream) {
    return begin_capture(HETSCHED_REAL(cuStreamBeginCapture_ptsz), stream);
}

Result cuStreamBeginCapture_v2(Stream stream, int mode) {
    return begin_capture(HETSCHED_REAL(cuStreamBeginCapture_v2), stream, mode);
}

Result cuStreamBeginCapture_v2_ptsz(Stream stream, int mode) {
    return begin_capture(HETSCHED_REAL(cuStreamBeginCapture_v2_ptsz), stream, mode);
}

Result cuStreamBeginCaptureToGraph(Stream stream, void *graph, const void *nodes, const void *edges,
                                   std::size_t count, int mode) {
    return begin_capture(HETSCHED_REAL(cuStreamBeginCaptureToGraph), stream, graph, nodes, edges,
                         count, mode);
}

Result cuStreamBeginCaptureToGraph_ptsz(Stream stream, void *graph, const void *nodes,
                                        const void *edges, std::size_t count, int mode) {
    return begin_capture(HETSCHED_REAL(cuStreamBeginCaptureToGraph_ptsz), stream, graph, nodes,
                         edges, count, mode);
}

Result cuStreamEndCapture(Stream stream, void **graph) {
    return end_capture(HETSCHED_REAL(cuStreamEndCapture), DefaultStream::legacy, stream, graph);
}

Result cuStreamEndCapture_ptsz(Stream stream, void **graph) {
    return end_capture(HETSCHED_REAL(cuStreamEndCapture_ptsz), DefaultStream::per_thread, stream,
                       graph);
}

} // namespace hetsched::intercept::cuda
