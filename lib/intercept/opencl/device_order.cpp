// SPDX-License-Identifier: MIT
// The chosen device comes first on its platform, and that platform first among the platforms. The
// others stay visible, in their order. The layer's own discovery asks below this, and that of a
// libhetsched in the program undoes the move with query_driver_index, so no identity changes.
#include "intercept/opencl/device_order.hpp"

#include "devices/opencl.hpp"
#include "intercept/environment.hpp"
#include "intercept/opencl/global_memory.hpp"

#include <algorithm>
#include <cstring>
#include <sstream>

namespace hetsched::intercept::opencl {
namespace {

/// A copy of device_variable, from before the program could change its environment.
std::string &chosen_identities() {
    static auto *const identities = new std::string;
    return *identities;
}

struct Choice {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
};

Choice find_choice() {
    const auto devices = detail::merge_hardware(detail::discover_opencl(functions_below()));
    std::istringstream identities(chosen_identities());
    for (std::string identity; identities >> identity;) {
        for (const detail::Hardware &one : devices) {
            if (identity == one.uuid || identity == one.pci || identity == one.position) {
                Choice found{.device = one.opencl};
                query_value(next.clGetDeviceInfo, one.opencl, CL_DEVICE_PLATFORM, found.platform);
                return found;
            }
        }
    }
    return {};
}

/// Null handles if OpenCL does not show the device.
const Choice &choice() {
    static const Choice found = find_choice();
    return found;
}

/// A null platform stands for the default one, which is now the chosen device's.
cl_platform_id or_default(cl_platform_id platform) {
    return platform != nullptr ? platform : choice().platform;
}

/// Copies as much of the list as fits, with `first` in front if it is in the list.
template <typename T> void copy_with_first(std::vector<T> list, T first, cl_uint room, T *out) {
    std::ranges::stable_partition(list, [&](T one) { return one == first; });
    std::copy_n(list.begin(), std::min<std::size_t>(room, list.size()), out);
}

cl_int get_platform_ids(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    const cl_int error = next.clGetPlatformIDs(room, platforms, count);
    if (error == CL_SUCCESS && platforms != nullptr) {
        // choice() starts every driver's devices, which a program may put off until it has forked.
        if (const auto all = detail::query_list<cl_platform_id>(next.clGetPlatformIDs);
            all.size() > 1) {
            copy_with_first(all, choice().platform, room, platforms);
        }
    }
    return error;
}

cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *devices, cl_uint *count) {
    platform = or_default(platform);
    const cl_int error = next.clGetDeviceIDs(platform, type, room, devices, count);
    if (error != CL_SUCCESS || devices == nullptr || choice().device == nullptr ||
        platform != choice().platform) {
        return error;
    }
    if (type == CL_DEVICE_TYPE_DEFAULT) {
        devices[0] = choice().device;
    } else {
        copy_with_first(detail::query_list<cl_device_id>(next.clGetDeviceIDs, platform, type),
                        choice().device, room, devices);
    }
    return CL_SUCCESS;
}

/// Programs take the first device of such a context, so it is made from the list in our order.
cl_context create_context_from_type(const cl_context_properties *properties, cl_device_type type,
                                    void (*notify)(const char *, const void *, std::size_t, void *),
                                    void *user_data, cl_int *error) {
    const auto devices =
        detail::query_list<cl_device_id>(get_device_ids, platform_in(properties), type);
    if (!devices.empty() && devices.front() == choice().device) {
        // This fails if one of the others is not available, which the driver's own call allows.
        if (cl_context context = next.clCreateContext(properties, devices.size(), devices.data(),
                                                      notify, user_data, error)) {
            return context;
        }
    }
    return next.clCreateContextFromType(properties, type, notify, user_data, error);
}

template <typename T>
cl_int answer_index(const std::vector<T> &list, T item, std::size_t room, void *out) {
    const cl_uint index = std::ranges::find(list, item) - list.begin();
    if (out == nullptr || room != sizeof index || index == list.size()) {
        return CL_INVALID_VALUE;
    }
    std::memcpy(out, &index, sizeof index);
    return CL_SUCCESS;
}

cl_int get_platform_info(cl_platform_id platform, cl_platform_info what, std::size_t room,
                         void *out, std::size_t *size) {
    if (what != detail::query_driver_index) {
        return next.clGetPlatformInfo(or_default(platform), what, room, out, size);
    }
    return answer_index(detail::query_list<cl_platform_id>(next.clGetPlatformIDs), platform, room,
                        out);
}

cl_int get_device_info(cl_device_id device, cl_device_info what, std::size_t room, void *out,
                       std::size_t *size) {
    if (what != detail::query_driver_index) {
        return get_limited_device_info(device, what, room, out, size);
    }
    cl_platform_id platform = nullptr;
    query_value(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform);
    return answer_index(
        detail::query_list<cl_device_id>(next.clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL), device,
        room, out);
}

} // namespace

cl_platform_id platform_in(const cl_context_properties *properties) {
    for (; properties != nullptr && properties[0] != 0; properties += 2) {
        if (properties[0] == CL_CONTEXT_PLATFORM) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): OpenCL passes it as an integer
            return reinterpret_cast<cl_platform_id>(properties[1]);
        }
    }
    return nullptr;
}

cl_platform_id chosen_platform() {
    return chosen_identities().empty() ? nullptr : choice().platform;
}

void wrap_device_order(cl_icd_dispatch &table) {
    const char *identities = secure_getenv(device_variable);
    if (identities == nullptr) {
        return;
    }
    chosen_identities() = identities;
    table.clGetPlatformIDs = get_platform_ids;
    table.clGetPlatformInfo = get_platform_info;
    table.clGetDeviceIDs = get_device_ids;
    table.clGetDeviceInfo = get_device_info;
    table.clCreateContextFromType = create_context_from_type;
}

} // namespace hetsched::intercept::opencl
