// SPDX-License-Identifier: MIT
#include "intercept/opencl/launch.hpp"

#include <array>
#include <cerrno>
#include <map>

namespace hetsched::intercept::opencl {
namespace {

cl_int refusal_of(const LaunchGuard &guard) {
    if (guard.refusal() == 0) {
        return CL_SUCCESS;
    }
    return guard.refusal() == -EACCES ? CL_DEVICE_NOT_AVAILABLE : CL_OUT_OF_HOST_MEMORY;
}

/// Identifies a kernel by its name, since some programs make a new kernel object for every launch.
std::uint64_t code_of(cl_kernel kernel) {
    std::array<char, 256> name;
    std::size_t size = 0;
    if (next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), &size) !=
        CL_SUCCESS) {
        return reinterpret_cast<std::uintptr_t>(kernel);
    }
    return std::hash<std::string_view>()({name.data(), std::min(size, name.size())});
}

cl_int enqueue_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                      const std::size_t *offset, const std::size_t *global,
                      const std::size_t *local, cl_uint count, const cl_event *waits,
                      cl_event *event) {
    Launch what;
    for (cl_uint i = 0; global != nullptr && dimensions <= 3 && i < dimensions; ++i) {
        what.size *= global[i];
    }
    const auto enqueue = [&](cl_event *made) {
        return next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count,
                                           waits, made);
    };
    return launch({queue, wait_list(count, waits)}, kernel, what, uses_of(kernel, queue), event,
                  std::cref(enqueue));
}

cl_int enqueue_task(cl_command_queue queue, cl_kernel kernel, cl_uint count, const cl_event *waits,
                    cl_event *event) {
    return launch(
        {queue, wait_list(count, waits)}, kernel, {}, uses_of(kernel, queue), event,
        [&](cl_event *made) { return next.clEnqueueTask(queue, kernel, count, waits, made); });
}

cl_int enqueue_native(cl_command_queue queue, void (*function)(void *), void *arguments,
                      std::size_t size, cl_uint buffer_count, const cl_mem *buffers,
                      const void **places, cl_uint count, const cl_event *waits, cl_event *event) {
    Uses uses;
    uses.add_each(buffers, buffer_count);
    return launch(
        {queue, wait_list(count, waits)}, nullptr,
        {.code = reinterpret_cast<std::uintptr_t>(function)}, uses, event, [&](cl_event *made) {
            return next.clEnqueueNativeKernel(queue, function, arguments, size, buffer_count,
                                              buffers, places, count, waits, made);
        });
}

cl_event create_user_event(cl_context context, cl_int *status) {
    cl_event event = next.clCreateUserEvent(context, status);
    if (event != nullptr) {
        held::add_user_event(event);
    }
    return event;
}

/// Setting the event starts the launches that waited only for it, so they pass the gate here. If
/// it refuses them, the event is set to that error, which ends them.
cl_int set_user_event(cl_event event, cl_int status) {
    if (status > CL_COMPLETE) {
        return next.clSetUserEventStatus(event, status);
    }
    std::map<Gate *, LaunchGuard> guards;
    if (status == CL_COMPLETE) {
        for (Gate *gate : held::gates_behind(event)) {
            if (const cl_int refusal = refusal_of(guards.try_emplace(gate, *gate).first->second)) {
                held::set(event);
                next.clSetUserEventStatus(event, refusal);
                return refusal;
            }
        }
    }
    const std::vector<Enqueued> freed = held::set(event);
    const auto start = std::chrono::steady_clock::now();
    const cl_int result = next.clSetUserEventStatus(event, status);
    if (status == CL_COMPLETE) {
        for (const Enqueued &one : freed) {
            Gate &gate = one.lane->gate();
            submit(guards.try_emplace(&gate, gate).first->second, one, start);
        }
    }
    return result;
}

cl_int launch_in(const std::shared_ptr<QueueLane> &lane, const Command &command, cl_kernel kernel,
                 Launch what, cl_event *event, const std::function<cl_int(cl_event *)> &enqueue) {
    if (lane->runs_in_caller) {
        // The work runs in a later call, under that one's LaunchGuard. The lane gets no event, so
        // it is always idle, and the gate's thread never enters the driver.
        LaunchGuard guard(lane->gate());
        const cl_int status = guard.refusal() != 0 ? refusal_of(guard) : enqueue(event);
        if (status == CL_SUCCESS) {
            guard.launched(*lane, what, nullptr);
        }
        return status;
    }

    std::optional<LaunchGuard> guard;
    if (!held::holds(command)) {
        if (const cl_int refusal = refusal_of(guard.emplace(lane->gate()))) {
            return refusal;
        }
    }
    const auto start = std::chrono::steady_clock::now();
    cl_event own = nullptr;
    cl_event *made = event != nullptr ? event : &own;
    // A program may pass one variable both as the wait list and for the new event.
    const std::vector<cl_event> waits(command.waits.begin(), command.waits.end());
    if (const cl_int status = enqueue(made); status != CL_SUCCESS) {
        return status;
    }

    // The device is at work by now, so these queries delay nothing.
    Enqueued launched{lane, what, nullptr};
    if (kernel != nullptr && (!guard || guard->metered())) {
        launched.what.code = code_of(kernel);
    }
    if (*made != nullptr && (event == nullptr || next.clRetainEvent(*event) == CL_SUCCESS)) {
        launched.event = adopt(*made);
    }
    // Another thread may have set or added a user event meanwhile.
    if (!held::add({command.queue, waits, command.order}, *made, &launched)) {
        submit(guard ? *guard : guard.emplace(lane->gate()), launched, start, waits);
    }
    return CL_SUCCESS;
}

} // namespace

cl_int launch(const Command &command, cl_kernel kernel, Launch what, const Uses &uses,
              cl_event *event, const std::function<cl_int(cl_event *)> &enqueue) {
    const std::shared_ptr<QueueLane> lane = QueueLane::of(command.queue);
    if (!lane) {
        return enqueue(event);
    }
    return with_room(lane->memory, uses,
                     [&] { return launch_in(lane, command, kernel, what, event, enqueue); });
}

InlineRunGuard::InlineRunGuard(cl_command_queue queue) {
    if (any_runs_in_caller()) {
        if (const std::optional<Target> target = target_of(queue);
            target && target->runs_in_caller) {
            guard_.emplace(*target->gate);
        }
    }
}

void wrap_launches(cl_icd_dispatch &table) {
    table.clEnqueueNDRangeKernel = enqueue_kernel;
    table.clEnqueueTask = enqueue_task;
    table.clEnqueueNativeKernel = enqueue_native;
    table.clCreateUserEvent = create_user_event;
    table.clSetUserEventStatus = set_user_event;
}

} // namespace hetsched::intercept::opencl
