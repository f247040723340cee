// SPDX-License-Identifier: MIT
// Functions that a program gets straight from its driver, and that would bypass the layer.
#include "intercept/opencl/launch.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace hetsched::intercept::opencl {
namespace {

constexpr const char *create_name = "clCreateCommandBufferKHR";
constexpr const char *enqueue_name = "clEnqueueCommandBufferKHR";

// The extension is provisional, and headers differ in whether they declare it.
using Buffer = void *;
using Create = Buffer (*)(cl_uint, const cl_command_queue *, const cl_properties *, cl_int *);
using Enqueue = cl_int (*)(cl_uint, cl_command_queue *, Buffer, cl_uint, const cl_event *,
                           cl_event *);

/// The driver's functions from the last look-up. They serve calls whose arguments are too invalid
/// to identify a driver, so that one still refuses them.
std::atomic<void *> any_create;
std::atomic<void *> any_enqueue;

struct Recorded {
    cl_command_queue queue = nullptr;
    void *enqueue = nullptr;
    std::uint64_t serial = 0;
};

/// An entry lasts until another buffer has its address.
struct Buffers {
    std::mutex mutex;
    std::unordered_map<Buffer, Recorded> all;
    std::uint64_t made = 0;
};

Buffers &buffers() {
    static auto *const instance = new Buffers;
    return *instance;
}

void *function_for(cl_command_queue queue, const char *name, void *otherwise) {
    cl_device_id device = nullptr;
    cl_platform_id platform = nullptr;
    void *found = nullptr;
    if (queue != nullptr &&
        query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device) &&
        query_value(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform)) {
        found = next.clGetExtensionFunctionAddressForPlatform(platform, name);
    }
    return found != nullptr ? found : otherwise;
}

Buffer create_buffer(cl_uint count, const cl_command_queue *queues, const cl_properties *properties,
                     cl_int *status) {
    cl_command_queue queue = count != 0 && queues != nullptr ? queues[0] : nullptr;
    Buffer buffer = reinterpret_cast<Create>(function_for(queue, create_name, any_create))(
        count, queues, properties, status);
    if (buffer != nullptr) {
        void *enqueue = function_for(queue, enqueue_name, nullptr);
        const std::lock_guard lock(buffers().mutex);
        buffers().all[buffer] = {queue, enqueue, ++buffers().made};
    }
    return buffer;
}

/// A whole buffer is one launch, on its first queue.
cl_int enqueue_buffer(cl_uint queue_count, cl_command_queue *queues, Buffer buffer, cl_uint count,
                      const cl_event *waits, cl_event *event) {
    Recorded recorded;
    {
        const std::lock_guard lock(buffers().mutex);
        if (const auto found = buffers().all.find(buffer); found != buffers().all.end()) {
            recorded = found->second;
        }
    }
    const auto enqueue = reinterpret_cast<Enqueue>(
        recorded.enqueue != nullptr ? recorded.enqueue : any_enqueue.load());
    cl_command_queue queue = queue_count != 0 && queues != nullptr ? queues[0] : recorded.queue;
    return launch(
        {queue, wait_list(count, waits)}, nullptr, {.code = recorded.serial}, event,
        [&](cl_event *made) { return enqueue(queue_count, queues, buffer, count, waits, made); });
}

bool launches(std::string_view name) {
    const auto has = [&](const char *part) { return name.find(part) != std::string_view::npos; };
    return name.starts_with("clEnqueue") &&
           (has("Kernel") || has("Task") || has("CommandBuffer") || has("Recording"));
}

void *substitute(const char *name, void *real) {
    if (real == nullptr || name == nullptr) {
        return real;
    }
    if (name == std::string_view(create_name)) {
        any_create = real;
        return reinterpret_cast<void *>(create_buffer);
    }
    if (name == std::string_view(enqueue_name)) {
        any_enqueue = real;
        return reinterpret_cast<void *>(enqueue_buffer);
    }
    if (launches(name)) {
        warn_unscheduled(std::string("the driver's own ") + name);
    }
    return real;
}

} // namespace

void wrap_extensions(cl_icd_dispatch &table) {
    table.clGetExtensionFunctionAddress = [](const char *name) {
        return substitute(name, next.clGetExtensionFunctionAddress(name));
    };
    table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char *name) {
        return substitute(name, next.clGetExtensionFunctionAddressForPlatform(platform, name));
    };
}

} // namespace hetsched::intercept::opencl
