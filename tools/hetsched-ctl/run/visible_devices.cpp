// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/visible_devices.hpp"

#include "base/spawn.hpp"
#include "control/errors.hpp"
#include "devices/cuda.hpp"
#include "devices/opencl_loader.hpp"
#include "intercept/environment.hpp"

#include <nlohmann/json.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <sstream>

namespace hetsched::detail {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceIdentity, uuid, pci, position)
} // namespace hetsched::detail

namespace hetsched::ctl {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VisibleDevice, id, device_class, speed, cuda_entry)

namespace {

using detail::Hardware;
using Devices = std::vector<VisibleDevice>;

constexpr const char *visibility_variable = "CUDA_VISIBLE_DEVICES";

// Values of CUdevice_attribute.
constexpr int attribute_clock_rate = 13;
constexpr int attribute_multiprocessors = 16;

/// False if the driver lacks the function, or the call fails.
template <typename... Args> bool call_cuda(const char *name, Args... args) {
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(driver, name));
    return function != nullptr && function(args...) == 0;
}

std::vector<std::string> visibility_entries() {
    const char *value = getenv(visibility_variable);
    std::istringstream list(value != nullptr ? value : "");
    std::vector<std::string> entries;
    for (std::string entry; std::getline(list, entry, ',');) {
        entries.push_back(entry);
    }
    return entries;
}

/// The entry of CUDA_VISIBLE_DEVICES for the card that the driver lists at `ordinal`.
std::string entry_for(const std::vector<Hardware> &cards, std::size_t ordinal, bool is_partition) {
    const std::string &identity = cards[ordinal].uuid;
    const std::string uuid = identity.substr(identity.find(':') + 1);

    // The user's own entry is valid here, whatever numbers the cards have in this cgroup. The
    // driver keeps the entries' order, but may pass over MIG partitions.
    const std::vector<std::string> entries = visibility_entries();
    for (const std::string &entry : entries) {
        if (entry.starts_with("MIG-") && uuid.starts_with(entry.substr(4))) {
            return entry;
        }
    }
    if (ordinal < entries.size()) {
        return entries[ordinal];
    }

    // Many programs understand only indices. But an index changes its meaning if the program sets
    // CUDA_DEVICE_ORDER, unless the cards are in the order of their buses already.
    const bool index_is_safe = !is_partition && std::ranges::is_sorted(cards, {}, &Hardware::pci);
    return index_is_safe || uuid.empty() ? std::to_string(ordinal)
                                         : (is_partition ? "MIG-" : "GPU-") + uuid;
}

Devices cuda_cards() {
    const std::vector<Hardware> cards = detail::discover_cuda();
    Devices found;
    for (const Hardware &card : cards) {
        const int ordinal = detail::cuda_ordinal(card);
        int device = 0;
        int multiprocessors = 1;
        int clock = 1;
        std::array<char, 256> name{};
        call_cuda("cuDeviceGet", &device, ordinal);
        call_cuda("cuDeviceGetAttribute", &multiprocessors, attribute_multiprocessors, device);
        call_cuda("cuDeviceGetAttribute", &clock, attribute_clock_rate, device);
        call_cuda("cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), device);
        const bool is_partition = std::strstr(name.data(), " MIG ") != nullptr;
        found.push_back({card, DeviceClass::cuda_card,
                         static_cast<double>(std::max(multiprocessors, 1)) * std::max(clock, 1),
                         entry_for(cards, found.size(), is_partition)});
    }
    return found;
}

VisibleDevice describe_opencl(const Hardware &device) {
    cl_uint compute_units = 1;
    cl_uint clock = 1;
    cl_bool unified = CL_FALSE;
    detail::device_info(device.opencl, CL_DEVICE_MAX_COMPUTE_UNITS, compute_units);
    detail::device_info(device.opencl, CL_DEVICE_MAX_CLOCK_FREQUENCY, clock);
    detail::device_info(device.opencl, CL_DEVICE_HOST_UNIFIED_MEMORY, unified);
    const DeviceClass gpu =
        unified != CL_FALSE ? DeviceClass::integrated_gpu : DeviceClass::discrete_gpu;
    return {device, device.type == detail::DeviceType::gpu ? gpu : DeviceClass::other,
            static_cast<double>(std::max(compute_units, 1U)) * std::max(clock, 1U), ""};
}

Devices all_devices() {
    Devices found = cuda_cards();
    for (const Hardware &device : detail::local_hardware()) {
        if ((device.kinds >> HETSCHED_KIND_CUDA & 1) == 0) {
            found.push_back(describe_opencl(device));
        }
    }
    return found;
}

/// Drivers start threads and open the cards, and read their environment only once. A driver that
/// crashes shows no devices.
Devices ask_in_child(const std::function<Devices()> &ask) {
    const detail::Captured child = detail::capture([&](int pipe) {
        return detail::fork_child(
            [&] { return dprintf(pipe, "%s", nlohmann::json(ask()).dump().c_str()) > 0 ? 0 : 1; });
    });
    if (child.error != 0) {
        fail("cannot start a process to list the devices: {}; raise `ulimit -u` or `ulimit -n`",
             std::strerror(-child.error));
    }
    const auto answer = nlohmann::json::parse(child.output, nullptr, false);
    return answer.is_array() ? answer.get<Devices>() : Devices();
}

} // namespace

std::vector<VisibleDevice> visible_devices() {
    Devices devices = ask_in_child(all_devices);

    // The driver may show a process only one of the MIG partitions that it is allowed to use.
    for (const std::string &entry : visibility_entries()) {
        if (!entry.starts_with("MIG-")) {
            break;
        }
        if (std::ranges::count(devices, entry, &VisibleDevice::cuda_entry) != 0) {
            continue;
        }
        const Devices alone = ask_in_child([&] {
            setenv(visibility_variable, entry.c_str(), 1);
            return cuda_cards();
        });
        if (alone.empty()) {
            break; // an invalid entry ends the list
        }
        devices.insert(std::ranges::find(devices, "", &VisibleDevice::cuda_entry), alone.front());
    }
    return devices;
}

void select_device(const VisibleDevice &device) {
    if (!device.cuda_entry.empty()) {
        setenv(visibility_variable, device.cuda_entry.c_str(), 1);
    }
    const std::string identities = device.id.uuid + ' ' + device.id.pci + ' ' + device.id.position;
    setenv(intercept::device_variable, identities.c_str(), 1);
}

} // namespace hetsched::ctl
