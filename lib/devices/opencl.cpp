// SPDX-License-Identifier: MIT
#include "devices/opencl.hpp"

#include "devices/opencl_loader.hpp"

#include <algorithm>
#include <map>

namespace hetsched::detail {
namespace {

// Queries of extensions, which older headers lack.
constexpr cl_device_info khr_uuid = 0x106A;
constexpr cl_device_info khr_pci_bus_info = 0x410F;
constexpr cl_device_info nv_pci_bus = 0x4008;
constexpr cl_device_info nv_pci_slot = 0x4009;
constexpr cl_device_info nv_pci_domain = 0x400A;
constexpr cl_device_info amd_topology = 0x4037;

/// Leaves room in an identity for the prefix and the numbers.
constexpr std::size_t max_platform_name = HETSCHED_IDENTITY_LEN - 32;

struct AmdTopology {
    cl_uint type;
    std::array<cl_uchar, 17> unused;
    cl_uchar bus, device, function;
};
constexpr cl_uint amd_topology_pcie = 1;

bool has(const std::string &extensions, const std::string &name) {
    return (' ' + extensions + ' ').find(' ' + name + ' ') != std::string::npos;
}

std::string pci_address(const OpenCl &cl, cl_device_id device, const std::string &extensions) {
    std::array<cl_uint, 4> at{};
    if (has(extensions, "cl_khr_pci_bus_info") &&
        query_value(cl.clGetDeviceInfo, device, khr_pci_bus_info, at)) {
        return pci_identity(at[0], at[1], at[2], at[3]);
    }
    if (has(extensions, "cl_nv_device_attribute_query") &&
        query_value(cl.clGetDeviceInfo, device, nv_pci_bus, at[1]) &&
        query_value(cl.clGetDeviceInfo, device, nv_pci_slot, at[2])) {
        query_value(cl.clGetDeviceInfo, device, nv_pci_domain, at[0]);
        return pci_identity(at[0], at[1], at[2] >> 3, at[2] & 7);
    }
    AmdTopology amd{};
    if (has(extensions, "cl_amd_device_attribute_query") &&
        query_value(cl.clGetDeviceInfo, device, amd_topology, amd) &&
        amd.type == amd_topology_pcie) {
        return pci_identity(0, amd.bus, amd.device, amd.function);
    }
    return {};
}

Hardware describe(const OpenCl &cl, cl_device_id device, std::string position) {
    Hardware found;
    found.kinds = 1U << HETSCHED_KIND_OPENCL;
    found.opencl = device;
    found.position = std::move(position);
    query_value(cl.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE, found.memory);

    cl_device_type type = 0;
    query_value(cl.clGetDeviceInfo, device, CL_DEVICE_TYPE, type);
    if ((type & CL_DEVICE_TYPE_GPU) != 0) {
        found.type = DeviceType::gpu;
    } else if ((type & CL_DEVICE_TYPE_CPU) != 0) {
        found.type = DeviceType::cpu;
    } else if ((type & CL_DEVICE_TYPE_ACCELERATOR) != 0) {
        found.type = DeviceType::accelerator;
        found.kinds |= 1U << HETSCHED_KIND_FPGA;
    }

    const auto extensions = query_text(cl.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
    std::array<unsigned char, 16> uuid{};
    if (has(extensions, "cl_khr_device_uuid") &&
        query_value(cl.clGetDeviceInfo, device, khr_uuid, uuid)) {
        found.uuid = uuid_identity(uuid);
    }
    found.pci = pci_address(cl, device, extensions);
    return found;
}

/// Undoes what our layer does under `run --on`: it moves one entry of a list to the front.
template <typename T, typename Query>
std::vector<T> in_driver_order(std::vector<T> list, Query get_info) {
    cl_uint index = 0;
    if (list.size() > 1 && query_value(get_info, list.front(), query_driver_index, index) &&
        index < list.size()) {
        std::rotate(list.begin(), list.begin() + 1, list.begin() + index + 1);
    }
    return list;
}

std::string platform_name(const OpenCl &cl, cl_platform_id platform) {
    auto name =
        query_text(cl.clGetPlatformInfo, platform, CL_PLATFORM_NAME).substr(0, max_platform_name);
    std::ranges::replace_if(
        name, [](unsigned char c) { return c <= ' ' || c > '~'; }, '-');
    return name;
}

} // namespace

std::vector<std::vector<Hardware>> discover_opencl(const OpenCl &cl) {
    std::multimap<std::string, cl_platform_id> by_name;
    for (auto *platform :
         in_driver_order(query_list<cl_platform_id>(cl.clGetPlatformIDs), cl.clGetPlatformInfo)) {
        by_name.emplace(platform_name(cl, platform), platform);
    }

    std::vector<std::vector<Hardware>> platforms;
    std::map<std::string, unsigned> next_index; // shared by platforms that have the same name
    for (const auto &[name, platform] : by_name) {
        auto &devices = platforms.emplace_back();
        for (auto *device : in_driver_order(
                 query_list<cl_device_id>(cl.clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL),
                 cl.clGetDeviceInfo)) {
            auto position = "opencl:" + name + ':' + std::to_string(next_index[name]++);
            cl_bool available = CL_FALSE;
            if (query_value(cl.clGetDeviceInfo, device, CL_DEVICE_AVAILABLE, available) &&
                available != CL_FALSE) {
                devices.push_back(describe(cl, device, std::move(position)));
            }
        }
    }
    return platforms;
}

} // namespace hetsched::detail
