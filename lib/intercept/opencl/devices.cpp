// SPDX-License-Identifier: MIT
// From a queue to the gate of its device.
#include "intercept/opencl/driver.hpp"

#include "devices/opencl.hpp"

#include <algorithm>
#include <atomic>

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
std::vector<KnownDevice> discover() {
    const auto platforms = detail::discover_opencl(functions_below());
    const std::vector<Hardware> merged = detail::merge_hardware(platforms);
    std::vector<KnownDevice> known;
    for (const auto &platform : platforms) {
        for (const Hardware &seen : platform) {
            const Hardware &entry = merged_entry(merged, seen);
            Gate &gate = gate_for({HETSCHED_KIND_OPENCL, entry, &entry == merged.data()});
            known.push_back({seen.opencl, {&gate, runs_in_caller(seen.opencl)}});
            if (known.back().target.runs_in_caller) {
                some_run_in_caller = true;
            }
        }
    }
    return known;
}

/// In the order of their platforms' names. Never destroyed: other threads may outlive main().
const std::vector<KnownDevice> &devices() {
    static const auto *const known = new std::vector<KnownDevice>(discover());
    return *known;
}

} // namespace

detail::OpenCl functions_below() {
    detail::OpenCl below;
#define HETSCHED_COPY(name) below.name = next.name;
    HETSCHED_OPENCL_FUNCTIONS(HETSCHED_COPY)
#undef HETSCHED_COPY
    return below;
}

std::optional<Target> target_of(cl_command_queue queue) {
    cl_device_id device = nullptr;
    if (queue == nullptr ||
        !query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, device)) {
        return std::nullopt;
    }
    do {
        const auto found = std::ranges::find(devices(), device, &KnownDevice::device);
        if (found != devices().end()) {
            return found->target;
        }
    } while (query_value(next.clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE, device) &&
             device != nullptr);
    warn_unscheduled("an OpenCL device that its platform does not list");
    return std::nullopt;
}

bool any_runs_in_caller() {
    return some_run_in_caller.load(std::memory_order_relaxed);
}

std::size_t rank_of(const Gate *gate) {
    return std::ranges::find(devices(), gate,
                             [](const KnownDevice &one) { return one.target.gate; }) -
           devices().begin();
}

bool is_in_order(cl_command_queue queue) {
    cl_command_queue_properties properties = 0;
    query_value(next.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, properties);
    return (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
}

} // namespace hetsched::intercept::opencl
