// SPDX-License-Identifier: MIT
// From a queue or a device to its gate and its memory.
#include "intercept/opencl/global_memory.hpp"

#include "devices/opencl.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

namespace hetsched::intercept::opencl {
namespace {

using detail::Hardware;

struct KnownDevice {
    cl_device_id device;
    Target target;
};

std::atomic<bool> some_run_in_caller;

bool runs_in_caller(cl_device_id device) {
    cl_platform_id platform = nullptr;
    return query_value(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform) &&
           detail::query_text(next.clGetPlatformInfo, platform, CL_PLATFORM_NAME) == "Oclgrind";
}

/// A card with two drivers has one entry, which holds the first one's handle.
const Hardware &merged_entry(const std::vector<Hardware> &merged, const Hardware &seen) {
    auto found = std::ranges::find(merged, seen.opencl, &Hardware::opencl);
    for (const auto field : {&Hardware::uuid, &Hardware::pci}) {
        if (found == merged.end() && !(seen.*field).empty()) {
            found = std::ranges::find(merged, seen.*field, field);
        }
    }
    return found != merged.end() ? *found : seen;
}

/// Gives devices the identities that a scan gives them, but asks through the program's own loader.
void discover(const detail::OpenCl &functions, std::vector<KnownDevice> &known) {
    const bool lists_first = known.empty();
    const auto platforms = detail::discover_opencl(functions);
    const std::vector<Hardware> merged = detail::merge_hardware(platforms);
    for (const auto &platform : platforms) {
        for (const Hardware &seen : platform) {
            const Hardware &entry = merged_entry(merged, seen);
            const Device device{HETSCHED_KIND_OPENCL, entry,
                                lists_first && &entry == merged.data()};
            known.push_back({seen.opencl,
                             {&gate_for(device), new GlobalMemory(device, seen.opencl),
                              runs_in_caller(seen.opencl)}});
            if (known.back().target.runs_in_caller) {
                some_run_in_caller = true;
            }
        }
    }
}

/// Never destroyed: other threads may outlive main().
struct KnownDevices {
    KnownDevices() { discover(functions_below(), list); }

    std::mutex mutex;
    std::vector<KnownDevice> list; ///< the first loader's, in the order of their platforms' names
    std::vector<cl_platform_id> added;
};

KnownDevices &devices() {
    static auto *const known = new KnownDevices;
    return *known;
}

/// A sub-device has its parent's target.
std::optional<Target> find_target(cl_device_id device) {
    KnownDevices &known = devices();
    do {
        const std::lock_guard lock(known.mutex);
        const auto found = std::ranges::find(known.list, device, &KnownDevice::device);
        if (found != known.list.end()) {
            return found->target;
        }
    } while (query_value(next.clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, device) &&
             device != nullptr);
    return std::nullopt;
}

/// A second loader may have drivers that the first has not.
void add_platform_of(cl_device_id device) {
    KnownDevices &known = devices();
    const std::lock_guard lock(known.mutex);
    cl_platform_id platform = nullptr;
    if (!query_value(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform) ||
        std::ranges::count(known.added, platform) != 0) {
        return;
    }
    known.added.push_back(platform);
    detail::OpenCl functions = functions_below();
    functions.clGetPlatformIDs = [](cl_uint, cl_platform_id *platforms, cl_uint *count) {
        if (platforms != nullptr) {
            platforms[0] = devices().added.back();
        }
        if (count != nullptr) {
            *count = 1;
        }
        return CL_SUCCESS;
    };
    discover(functions, known.list);
}

} // namespace

detail::OpenCl functions_below() {
    detail::OpenCl below;
#define HETSCHED_COPY(name) below.name = next.name;
    HETSCHED_OPENCL_FUNCTIONS(HETSCHED_COPY)
#undef HETSCHED_COPY
    return below;
}

std::optional<Target> target_of(cl_device_id device) {
    if (std::optional<Target> target = find_target(device)) {
        return target;
    }
    add_platform_of(device);
    return find_target(device);
}

std::optional<Target> target_of(cl_command_queue queue) {
    cl_device_id device = nullptr;
    if (queue == nullptr ||
        !query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device)) {
        return std::nullopt;
    }
    const std::optional<Target> target = target_of(device);
    if (!target) {
        warn_unscheduled("an OpenCL device that its platform does not list");
    }
    return target;
}

bool any_runs_in_caller() {
    return some_run_in_caller.load(std::memory_order_relaxed);
}

std::size_t rank_of(const Gate *gate) {
    KnownDevices &known = devices();
    const std::lock_guard lock(known.mutex);
    return std::ranges::find(known.list, gate,
                             [](const KnownDevice &one) { return one.target.gate; }) -
           known.list.begin();
}

bool is_in_order(cl_command_queue queue) {
    cl_command_queue_properties properties = 0;
    query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, properties);
    return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

} // namespace hetsched::intercept::opencl
