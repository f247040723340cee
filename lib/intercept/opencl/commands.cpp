// SPDX-License-Identifier: MIT
// The calls that launch nothing, but that launches can wait for, or that wait for launches.
#include "intercept/opencl/launch.hpp"

namespace hetsched::intercept::opencl {
namespace {

thread_local unsigned callback_depth = 0;

template <auto entry, Order order>
cl_int enqueue_with_list(cl_command_queue queue, cl_uint count, const cl_event *waits,
                         cl_event *event) {
    return track({queue, wait_list(count, waits), order}, event,
                 [&] { return (next.*entry)(queue, count, waits, event); });
}

cl_int enqueue_marker(cl_command_queue queue, cl_event *event) {
    return track({queue, {}, Order::marker}, event,
                 [&] { return next.clEnqueueMarker(queue, event); });
}

cl_int enqueue_barrier(cl_command_queue queue) {
    return track({queue, {}, Order::barrier}, nullptr,
                 [&] { return next.clEnqueueBarrier(queue); });
}

cl_int enqueue_wait(cl_command_queue queue, cl_uint count, const cl_event *events) {
    return track({queue, wait_list(count, events), Order::barrier}, nullptr,
                 [&] { return next.clEnqueueWaitForEvents(queue, count, events); });
}

cl_int flush(cl_command_queue queue) {
    const InlineRunGuard guard(queue);
    return next.clFlush(queue);
}

cl_int finish(cl_command_queue queue) {
    const InlineRunGuard guard(queue);
    return next.clFinish(queue);
}

cl_int wait_for_events(cl_uint count, const cl_event *events) {
    cl_command_queue queue = nullptr;
    if (any_runs_in_caller()) {
        for (cl_event event : wait_list(count, events)) {
            if (queue == nullptr && event != nullptr) {
                query_value(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, queue);
                // Oclgrind frees a queue that events still name.
                queue = QueueLane::is_alive(queue) ? queue : nullptr;
            }
        }
    }
    const InlineRunGuard guard(queue);
    return next.clWaitForEvents(count, events);
}

template <auto entry, typename Properties>
cl_command_queue create_queue(cl_context context, cl_device_id device, Properties properties,
                              cl_int *status) {
    cl_command_queue queue = (next.*entry)(context, device, properties, status);
    if (queue != nullptr) {
        QueueLane::created(queue);
    }
    return queue;
}

cl_int retain_queue(cl_command_queue queue) {
    const cl_int status = next.clRetainCommandQueue(queue);
    if (status == CL_SUCCESS) {
        QueueLane::retained(queue);
    }
    return status;
}

/// Events that the gates still have would keep the queue and its context alive.
cl_int release_queue(cl_command_queue queue) {
    QueueLane::before_release(queue);
    collect();
    const InlineRunGuard guard(queue);
    return next.clReleaseCommandQueue(queue);
}

cl_int release_context(cl_context context) {
    collect();
    return next.clReleaseContext(context);
}

cl_int set_event_callback(cl_event event, cl_int when, void (*function)(cl_event, cl_int, void *),
                          void *data) {
    if (function == nullptr) {
        return next.clSetEventCallback(event, when, function, data);
    }
    struct Callback {
        decltype(function) call;
        void *data;
    };
    const auto relay = [](cl_event done, cl_int status, void *relayed) {
        const Callback callback = *std::unique_ptr<Callback>(static_cast<Callback *>(relayed));
        const InCallback for_gates;
        ++callback_depth;
        callback.call(done, status, callback.data);
        --callback_depth;
    };
    auto *callback = new Callback{function, data};
    const cl_int status = next.clSetEventCallback(event, when, relay, callback);
    if (status != CL_SUCCESS) {
        delete callback;
    }
    return status;
}

} // namespace

bool in_callback() {
    return callback_depth != 0;
}

void wrap_commands(cl_icd_dispatch &table) {
    using T = cl_icd_dispatch;
    table.clEnqueueMarkerWithWaitList =
        enqueue_with_list<&T::clEnqueueMarkerWithWaitList, Order::marker>;
    table.clEnqueueBarrierWithWaitList =
        enqueue_with_list<&T::clEnqueueBarrierWithWaitList, Order::barrier>;
    table.clEnqueueMarker = enqueue_marker;
    table.clEnqueueBarrier = enqueue_barrier;
    table.clEnqueueWaitForEvents = enqueue_wait;
    table.clFlush = flush;
    table.clFinish = finish;
    table.clWaitForEvents = wait_for_events;
    table.clCreateCommandQueue = create_queue<&T::clCreateCommandQueue>;
    table.clCreateCommandQueueWithProperties = create_queue<&T::clCreateCommandQueueWithProperties>;
    table.clRetainCommandQueue = retain_queue;
    table.clReleaseCommandQueue = release_queue;
    table.clReleaseContext = release_context;
    table.clSetEventCallback = set_event_callback;
}

} // namespace hetsched::intercept::opencl
