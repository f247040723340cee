// SPDX-License-Identifier: MIT
#include "intercept/opencl/extensions.hpp"

#include "intercept/opencl/launch.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

namespace hetsched::intercept::opencl {
namespace {

constexpr const char *create_name = "clCreateCommandBufferKHR";
constexpr const char *enqueue_name = "clEnqueueCommandBufferKHR";

// The extension is provisional, and headers differ in whether they declare it.
using Buffer = void *;
using CreateCommandBuffer = Buffer (*)(cl_uint, const cl_command_queue *, const cl_properties *,
                                       cl_int *);
using EnqueueCommandBuffer = cl_int (*)(cl_uint, cl_command_queue *, Buffer, cl_uint,
                                        const cl_event *, cl_event *);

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

Buffer create_command_buffer(cl_uint count, const cl_command_queue *queues,
                             const cl_properties *properties, cl_int *status) {
    cl_command_queue queue = count != 0 && queues != nullptr ? queues[0] : nullptr;
    Buffer buffer = reinterpret_cast<CreateCommandBuffer>(find_extension(queue, create_name))(
        count, queues, properties, status);
    if (buffer != nullptr) {
        void *enqueue = find_extension(queue, enqueue_name);
        const std::lock_guard lock(buffers().mutex);
        buffers().all[buffer] = {queue, enqueue, ++buffers().made};
    }
    return buffer;
}

/// A whole buffer is one launch, on its first queue. The layer does not see which objects it uses,
/// so it is taken to use all that are on no device yet.
cl_int enqueue_command_buffer(cl_uint queue_count, cl_command_queue *queues, Buffer buffer,
                              cl_uint count, const cl_event *waits, cl_event *event) {
    Recorded recorded;
    {
        const std::lock_guard lock(buffers().mutex);
        if (const auto found = buffers().all.find(buffer); found != buffers().all.end()) {
            recorded = found->second;
        }
    }
    const auto enqueue = reinterpret_cast<EnqueueCommandBuffer>(
        recorded.enqueue != nullptr ? recorded.enqueue
                                    : find_extension(cl_command_queue{}, enqueue_name));
    cl_command_queue queue = queue_count != 0 && queues != nullptr ? queues[0] : recorded.queue;
    return launch({queue, wait_list(count, waits)}, nullptr, {.code = recorded.serial},
                  {objects::unplaced(queue, false)}, event, [&](cl_event *made) {
                      return enqueue(queue_count, queues, buffer, count, waits, made);
                  });
}

bool launches(std::string_view name) {
    const auto has = [&](const char *part) { return name.find(part) != std::string_view::npos; };
    return name.starts_with("clEnqueue") &&
           (has("Kernel") || has("Task") || has("CommandBuffer") || has("Recording"));
}

struct Replaced {
    explicit Replaced(const StandIn &one) : stand_in(one) {}

    StandIn stand_in;
    std::atomic<void *> last_found = nullptr; ///< the function of whichever driver
};

/// Null if the layer leaves that function alone.
Replaced *replaced(std::string_view name) {
    static auto *const all = [] {
        auto *made = new std::deque<Replaced>;
        const std::vector<StandIn> own{{create_name, create_command_buffer},
                                       {enqueue_name, enqueue_command_buffer}};
        for (const auto &list :
             {own, mem_object_extensions(), svm_extensions(), transfer_extensions()}) {
            for (const StandIn &one : list) {
                made->emplace_back(one);
            }
        }
        return made;
    }();
    const auto found =
        std::ranges::find_if(*all, [&](const Replaced &one) { return one.stand_in.name == name; });
    return found != all->end() ? &*found : nullptr;
}

void *extension_of(cl_device_id device, const char *name) {
    cl_platform_id platform = nullptr;
    void *found = nullptr;
    if (device != nullptr &&
        query_value(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform)) {
        found = next.clGetExtensionFunctionAddressForPlatform(platform, name);
    }
    return found != nullptr ? found : replaced(name)->last_found.load();
}

void *substitute(const char *name, void *real) {
    if (real == nullptr || name == nullptr) {
        return real;
    }
    if (Replaced *one = replaced(name)) {
        one->last_found = real;
        return one->stand_in.function;
    }
    if (launches(name)) {
        warn_unscheduled(std::string("the driver's own ") + name);
    }
    return real;
}

} // namespace

void *find_extension(cl_command_queue queue, const char *name) {
    cl_device_id device = nullptr;
    if (queue != nullptr) {
        query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device);
    }
    return extension_of(device, name);
}

void *find_extension(cl_context context, const char *name) {
    const std::vector<cl_device_id> devices = devices_of(context);
    return extension_of(devices.empty() ? nullptr : devices[0], name);
}

void wrap_extensions(cl_icd_dispatch &table) {
    table.clGetExtensionFunctionAddress = [](const char *name) {
        return substitute(name, next.clGetExtensionFunctionAddress(name));
    };
    table.clGetExtensionFunctionAddressForPlatform = [](cl_platform_id platform, const char *name) {
        return substitute(name, next.clGetExtensionFunctionAddressForPlatform(platform, name));
    };
}

} // namespace hetsched::intercept::opencl
