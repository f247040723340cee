// SPDX-License-Identifier: MIT
// The calls that allocate by pointer: shared virtual memory, Arm's earlier form of it, and Intel's
// unified shared memory. Intel's host allocations take nothing on a device.
#include "base/fork.hpp"
#include "intercept/opencl/allocate.hpp"
#include "intercept/opencl/dispatch.hpp"
#include "intercept/opencl/extensions.hpp"
#include "intercept/opencl/launch.hpp"

#include <algorithm>
#include <set>

namespace hetsched::intercept::opencl {
namespace {

constexpr const char *alloc_arm_name = "clSVMAllocARM";
constexpr const char *free_arm_name = "clSVMFreeARM";
constexpr const char *enqueue_free_arm_name = "clEnqueueSVMFreeARM";
constexpr char device_alloc_name[] = "clDeviceMemAllocINTEL";
constexpr char shared_alloc_name[] = "clSharedMemAllocINTEL";
constexpr char free_intel_name[] = "clMemFreeINTEL";
constexpr char blocking_free_name[] = "clMemBlockingFreeINTEL";

using FreeFunction = void (*)(cl_command_queue, cl_uint, void **, void *);

struct WatchedContexts {
    std::mutex mutex;
    std::set<cl_context> all;
};

/// What a program does not free goes with its context. Only OpenCL 3.0 can tell when that is.
void watch_context(cl_context context) {
    auto &watched = detail::per_process<WatchedContexts>();
    if (const std::lock_guard lock(watched.mutex); !watched.all.insert(context).second) {
        return;
    }
    const auto notify = [](cl_context gone, void * /*data*/) {
        objects::context_destroyed(gone);
        auto &contexts = detail::per_process<WatchedContexts>();
        const std::lock_guard lock(contexts.mutex);
        contexts.all.erase(gone);
    };
    const std::vector<cl_device_id> devices = devices_of(context);
    cl_platform_id platform = nullptr;
    if (!devices.empty() &&
        query_value(next.clGetDeviceInfo, devices[0], CL_DEVICE_PLATFORM, platform) &&
        detail::query_text(next.clGetPlatformInfo, platform, CL_PLATFORM_VERSION) >= "OpenCL 3.0" &&
        driver_has<&cl_icd_dispatch::clSetContextDestructorCallback>(context)) {
        next.clSetContextDestructorCallback(context, notify, nullptr);
    }
}

template <typename Call, typename Free>
void *make_pointer(const Request &request, cl_int *status, const Call &call, const Free &free) {
    void *made = allocate(request, status, std::cref(call), std::cref(free));
    if (made != nullptr) {
        watch_context(request.info.context);
    }
    return made;
}

bool within_largest_object(cl_context context, std::size_t size) {
    return std::ranges::all_of(devices_of(context), [&](cl_device_id device) {
        const std::optional<Target> target = target_of(device);
        return target && size <= target->memory->largest_object;
    });
}

/// These calls give no status. The driver was out of memory if it grants a smaller request.
template <typename Alloc, typename Free>
void *make_svm(Alloc alloc, Free free, Handle handle, cl_context context, cl_svm_mem_flags flags,
               std::size_t size, cl_uint alignment) {
    const auto discard = [&](void *made) { free(context, made); };
    const auto call = [&](bool smallest, cl_int *status) {
        void *made = alloc(context, flags, smallest ? 1 : size, alignment);
        *status = made != nullptr ? CL_SUCCESS : CL_INVALID_VALUE;
        if (made == nullptr && !smallest && size != 0 && context != nullptr &&
            within_largest_object(context, size)) {
            if (void *small = alloc(context, flags, 1, alignment)) {
                discard(small);
                *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
            }
        }
        return made;
    };
    return make_pointer({{context, size, handle}}, nullptr, call, discard);
}

/// Another thread may get the address before the driver's call has returned.
template <typename Call> cl_int free_pointer(cl_context context, void *pointer, Call call) {
    const std::optional<ObjectId> id = objects::find_pointer(context, pointer);
    const cl_int status = call();
    if (id && status == CL_SUCCESS) {
        objects::destroyed(*id);
    }
    return status;
}

/// A program's own function frees through the layer. Without one, the event tells when.
template <typename Enqueue>
cl_int enqueue_free(Enqueue enqueue, cl_command_queue queue, cl_uint count, void **pointers,
                    FreeFunction function, void *data, cl_uint wait_count, const cl_event *waits,
                    cl_event *event) {
    ObjectIds ids;
    if (cl_context context = nullptr;
        function == nullptr && pointers != nullptr && queue != nullptr &&
        query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, context)) {
        for (void *pointer : std::span(pointers, count)) {
            if (const std::optional<ObjectId> id = objects::find_pointer(context, pointer)) {
                ids.push_back(*id);
            }
        }
    }
    cl_event own = nullptr;
    cl_event *made = event != nullptr || ids.empty() ? event : &own;
    const cl_int status = track({queue, wait_list(wait_count, waits)}, made, [&] {
        return enqueue(queue, count, pointers, function, data, wait_count, waits, made);
    });
    if (status == CL_SUCCESS && !ids.empty()) {
        std::ranges::for_each(ids, objects::abandon);
        when_ended(*made, [ids] { std::ranges::for_each(ids, objects::destroyed); });
    }
    if (own != nullptr) {
        next.clReleaseEvent(own);
    }
    return status;
}

void *svm_alloc(cl_context context, cl_svm_mem_flags flags, std::size_t size, cl_uint alignment) {
    return make_svm(next.clSVMAlloc, next.clSVMFree, Handle::pointer, context, flags, size,
                    alignment);
}

void svm_free(cl_context context, void *pointer) {
    free_pointer(context, pointer, [&] {
        next.clSVMFree(context, pointer);
        return CL_SUCCESS;
    });
}

void svm_free_arm(cl_context context, void *pointer) {
    free_pointer(context, pointer, [&] {
        driver_extension(svm_free_arm, context, free_arm_name)(context, pointer);
        return CL_SUCCESS;
    });
}

void *svm_alloc_arm(cl_context context, cl_svm_mem_flags flags, std::size_t size,
                    cl_uint alignment) {
    return make_svm(driver_extension(svm_alloc_arm, context, alloc_arm_name),
                    driver_extension(svm_free_arm, context, free_arm_name), Handle::opaque_pointer,
                    context, flags, size, alignment);
}

cl_int enqueue_svm_free_arm(cl_command_queue queue, cl_uint count, void **pointers,
                            FreeFunction function, void *data, cl_uint wait_count,
                            const cl_event *waits, cl_event *event) {
    return enqueue_free(driver_extension(enqueue_svm_free_arm, queue, enqueue_free_arm_name), queue,
                        count, pointers, function, data, wait_count, waits, event);
}

template <const char *name> cl_int usm_free(cl_context context, void *pointer) {
    return free_pointer(context, pointer, [&] {
        return driver_extension(usm_free<name>, context, name)(context, pointer);
    });
}

template <const char *name>
void *usm_alloc(cl_context context, cl_device_id device, const cl_bitfield *properties,
                std::size_t size, cl_uint alignment, cl_int *status) {
    const auto alloc = driver_extension(usm_alloc<name>, context, name);
    return make_pointer(
        {{context, size, Handle::opaque_pointer}, device}, status,
        [&](bool smallest, cl_int *out) {
            return alloc(context, device, properties, smallest ? 1 : size, alignment, out);
        },
        [&](void *made) { usm_free<free_intel_name>(context, made); });
}

} // namespace

std::vector<StandIn> svm_extensions() {
    return {{alloc_arm_name, svm_alloc_arm},
            {free_arm_name, svm_free_arm},
            {enqueue_free_arm_name, enqueue_svm_free_arm},
            {device_alloc_name, usm_alloc<device_alloc_name>},
            {shared_alloc_name, usm_alloc<shared_alloc_name>},
            {free_intel_name, usm_free<free_intel_name>},
            {blocking_free_name, usm_free<blocking_free_name>}};
}

void wrap_svm(cl_icd_dispatch &table) {
    table.clSVMAlloc = svm_alloc;
    table.clSVMFree = svm_free;
    table.clEnqueueSVMFree = [](auto... args) {
        return enqueue_free(next.clEnqueueSVMFree, args...);
    };
}

} // namespace hetsched::intercept::opencl
