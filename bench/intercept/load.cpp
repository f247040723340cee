// SPDX-License-Identifier: MIT
// An OpenCL program that knows nothing of hetsched. It runs the loads that appear in the
// ControlBlock in the file $CONTROL.
#include "control.hpp"
#include "support/plain_opencl.hpp"

#include <chrono>
#include <deque>

namespace {

using namespace plain;
using hetsched::bench::ControlBlock;
using hetsched::bench::Load;

bool is_done(cl_event event) {
    cl_int status = 0;
    must(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
    return status <= CL_COMPLETE;
}

cl_ulong profiled_time(cl_event event, cl_profiling_info which) {
    cl_ulong ns = 0;
    must(clGetEventProfilingInfo(event, which, sizeof ns, &ns, nullptr));
    return ns;
}

void run_counting(const Queue &queue, const Load &load, ControlBlock &control) {
    std::deque<cl_event> enqueued;
    for (std::uint64_t i = 0; i < load.launches; ++i) {
        enqueued.push_back(queue.launch_with_event(1));
        if (enqueued.size() == load.depth) {
            must(clWaitForEvents(1, &enqueued[(load.depth - 1) / 2]));
        }
        for (; !enqueued.empty() && is_done(enqueued.front()); enqueued.pop_front()) {
            control.device_ns += profiled_time(enqueued.front(), CL_PROFILING_COMMAND_END) -
                                 profiled_time(enqueued.front(), CL_PROFILING_COMMAND_START);
            ++control.finished;
            must(clReleaseEvent(enqueued.front()));
        }
    }
}

void run(const Queue &queue, cl_kernel nothing, const Load &load) {
    const std::size_t one = 1;
    for (std::uint64_t i = 1; i <= load.launches; ++i) {
        if (load.rounds != 0) {
            queue.launch(1);
        } else {
            must(clEnqueueNDRangeKernel(queue.handle, nothing, 1, nullptr, &one, &one, 0, nullptr,
                                        nullptr));
        }
        if (i % load.depth == 0) {
            queue.finish();
        }
    }
}

} // namespace

int main() {
    ControlBlock &control = *static_cast<ControlBlock *>(shared_page("CONTROL"));
    const Context context;
    cl_uint cores = 0;
    must(clGetDeviceInfo(context.devices[0], CL_DEVICE_MAX_COMPUTE_UNITS, sizeof cores, &cores,
                         nullptr));
    const std::size_t width = std::size_t{8} * cores;
    Queue bare(context, 0, 0, width);
    Queue profiled(context, CL_QUEUE_PROFILING_ENABLE, 0, width);
    cl_kernel nothing = clCreateKernel(context.program, "nothing", nullptr);

    while (sem_wait(&control.go) == 0) {
        const Load load = control.load;
        Queue &queue = load.counts ? profiled : bare;
        queue.rounds = load.rounds;
        const auto began = std::chrono::steady_clock::now();
        load.counts ? run_counting(queue, load, control) : run(queue, nothing, load);
        queue.finish();
        control.elapsed_ns = (std::chrono::steady_clock::now() - began).count();
        sem_post(&control.done);
    }
}
