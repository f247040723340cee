// SPDX-License-Identifier: MIT
// An OpenCL program that knows nothing of hetsched, and carries out the Order in the file ORDER.
#include "order.hpp"
#include "support/plain_opencl.hpp"

#include <chrono>
#include <deque>

namespace {

using namespace plain;
using hetsched::bench::Load;
using hetsched::bench::Order;

bool is_done(cl_event event) {
    cl_int status = 0;
    must(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
    return status <= CL_COMPLETE;
}

cl_ulong moment(cl_event event, cl_profiling_info which) {
    cl_ulong ns = 0;
    must(clGetEventProfilingInfo(event, which, sizeof ns, &ns, nullptr));
    return ns;
}

void run_counting(const Queue &lane, const Load &load, Order &order) {
    std::deque<cl_event> enqueued;
    for (std::uint64_t i = 0; i < load.launches; ++i) {
        enqueued.push_back(lane.launch_with_event(1));
        if (enqueued.size() == load.depth) {
            must(clWaitForEvents(1, &enqueued[(load.depth - 1) / 2]));
        }
        for (; !enqueued.empty() && is_done(enqueued.front()); enqueued.pop_front()) {
            order.device_ns += moment(enqueued.front(), CL_PROFILING_COMMAND_END) -
                               moment(enqueued.front(), CL_PROFILING_COMMAND_START);
            ++order.finished;
            must(clReleaseEvent(enqueued.front()));
        }
    }
}

void run(const Queue &lane, cl_kernel nothing, const Load &load) {
    const std::size_t one = 1;
    for (std::uint64_t i = 1; i <= load.launches; ++i) {
        if (load.rounds != 0) {
            lane.launch(1);
        } else {
            must(clEnqueueNDRangeKernel(lane.handle, nothing, 1, nullptr, &one, &one, 0, nullptr,
                                        nullptr));
        }
        if (i % load.depth == 0) {
            lane.finish();
        }
    }
}

} // namespace

int main() {
    Order &order = *static_cast<Order *>(shared_page("ORDER"));
    const Context machine;
    cl_uint cores = 0;
    must(clGetDeviceInfo(machine.devices[0], CL_DEVICE_MAX_COMPUTE_UNITS, sizeof cores, &cores,
                         nullptr));
    const std::size_t width = std::size_t{8} * cores;
    Queue bare(machine, 0, 0, width);
    Queue profiled(machine, CL_QUEUE_PROFILING_ENABLE, 0, width);
    cl_kernel nothing = clCreateKernel(machine.program, "nothing", nullptr);

    while (sem_wait(&order.go) == 0) {
        const Load load = order.load;
        Queue &lane = load.counts ? profiled : bare;
        lane.rounds = load.rounds;
        const auto began = std::chrono::steady_clock::now();
        load.counts ? run_counting(lane, load, order) : run(lane, nothing, load);
        lane.finish();
        order.elapsed_ns = (std::chrono::steady_clock::now() - began).count();
        sem_post(&order.done);
    }
}
