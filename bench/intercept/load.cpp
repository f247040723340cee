// SPDX-License-Identifier: MIT
// An OpenCL program that knows nothing of hetsched. It runs the loads that appear in the
// ControlBlock in the file $CONTROL.
#include "control.hpp"
#include "support/plain_opencl.hpp"

#include <chrono>
#include <deque>
#include <optional>
#include <thread>

namespace {

using namespace plain;
using hetsched::bench::ControlBlock;
using hetsched::bench::Load;

bool is_done(cl_event event) {
    cl_int status = 0;
    must(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
    return status <= CL_COMPLETE;
}

void run_counting(const Queue &queue, const Load &load, ControlBlock &control) {
    std::deque<cl_event> enqueued;
    for (std::uint64_t i = 0; i < load.launches; ++i) {
        enqueued.push_back(queue.launch_with_event(1));
        if (enqueued.size() == load.depth) {
            must(clWaitForEvents(1, &enqueued[(load.depth - 1) / 2]));
        }
        for (; !enqueued.empty() && is_done(enqueued.front()); enqueued.pop_front()) {
            ++control.finished;
            must(clReleaseEvent(enqueued.front()));
        }
        std::this_thread::sleep_for(load.pause);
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

void allocate(const Context &cl, const Load &load) {
    for (std::uint64_t i = 0; i < load.launches; ++i) {
        must(clReleaseMemObject(clCreateBuffer(cl.context, 0, 4096, nullptr, nullptr)));
    }
}

/// A kernel that spins until the host sets a flag. A driver for the CPU shares that memory.
class Parking {
  public:
    explicit Parking(const Context &cl) {
        const char *text = "kernel void park(volatile global int *flag) { while (!*flag); }";
        cl_program program = clCreateProgramWithSource(cl.context, 1, &text, nullptr, nullptr);
        must(clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr));
        kernel_ = clCreateKernel(program, "park", nullptr);
        cl_mem flag =
            clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, sizeof flag_, &flag_, nullptr);
        must(clSetKernelArg(kernel_, 0, sizeof(cl_mem), &flag));
    }

    /// How long the queueing took. It lets the kernel go after a second, should a launch be held.
    std::chrono::nanoseconds queue_behind(const Queue &queue, const Load &load) {
        constexpr std::chrono::seconds patience(1);
        const std::size_t one = 1;
        flag_ = 0;
        must(clEnqueueNDRangeKernel(queue.handle, kernel_, 1, nullptr, &one, &one, 0, nullptr,
                                    nullptr));
        const auto parked = std::chrono::steady_clock::now();
        for (std::uint64_t i = 0; i < load.launches; ++i) {
            queue.launch(1);
            flag_ = std::chrono::steady_clock::now() - parked > patience ? 1 : 0;
        }
        const auto took = std::chrono::steady_clock::now() - parked;
        flag_ = 1;
        queue.finish();
        return took;
    }

  private:
    alignas(4096) std::atomic<cl_int> flag_ = 0;
    cl_kernel kernel_;
};

} // namespace

int main() {
    ControlBlock &control = *static_cast<ControlBlock *>(shared_page("CONTROL"));
    const Context context;
    cl_uint cores = 0;
    must(clGetDeviceInfo(context.devices[0], CL_DEVICE_MAX_COMPUTE_UNITS, sizeof cores, &cores,
                         nullptr));
    const std::size_t width = std::size_t{8} * cores;
    Queue queue(context, 0, 0, width);
    cl_kernel nothing = clCreateKernel(context.program, "nothing", nullptr);
    std::optional<Parking> parking;

    while (sem_wait(&control.go) == 0) {
        const Load load = control.load;
        queue.rounds = load.rounds;
        if (load.parks) {
            Parking &parked = parking ? *parking : parking.emplace(context);
            control.elapsed_ns = parked.queue_behind(queue, load).count();
        } else {
            const auto began = std::chrono::steady_clock::now();
            if (load.allocates) {
                allocate(context, load);
            } else {
                load.counts ? run_counting(queue, load, control) : run(queue, nothing, load);
            }
            queue.finish();
            control.elapsed_ns = (std::chrono::steady_clock::now() - began).count();
        }
        sem_post(&control.done);
    }
}
