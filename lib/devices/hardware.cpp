// SPDX-License-Identifier: MIT
#include "devices/hardware.hpp"

#include "devices/cuda.hpp"
#include "devices/opencl.hpp"
#include "devices/opencl_loader.hpp"
#include "devices/signal_guard.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <tuple>

namespace hetsched::detail {
namespace {

std::atomic<pid_t> drivers_owner{0};

/// A value that two devices of one platform share identifies neither.
void clear_duplicates(std::vector<Hardware> &platform, std::string Hardware::*field) {
    for (auto &device : platform) {
        const std::string value = device.*field;
        if (std::ranges::count(platform, value, field) > 1) {
            for (auto &other : platform) {
                if (other.*field == value) {
                    (other.*field).clear();
                }
            }
        }
    }
}

/// Partitions of a card share its PCI address, so between CUDA and OpenCL, different UUIDs mean
/// different devices. Between two OpenCL drivers they do not: each invents its own for one card.
bool same_device(const Hardware &a, const Hardware &b) {
    if (!a.uuid.empty() && a.uuid == b.uuid) {
        return true;
    }
    const bool uuids_differ = !a.uuid.empty() && !b.uuid.empty();
    return !a.pci.empty() && a.pci == b.pci && (!uuids_differ || a.kinds == b.kinds);
}

void merge_into(Hardware &known, const Hardware &seen) {
    if (known.uuid.empty()) {
        known.uuid = seen.uuid;
    }
    if (known.pci.empty()) {
        known.pci = seen.pci;
    }
    if (known.opencl == nullptr) {
        known.opencl = seen.opencl;
    }
    known.kinds |= seen.kinds;
    known.memory = std::max(known.memory, seen.memory);
}

std::vector<Hardware> discover() {
    const DriverSignalGuard guard;
    drivers_owner = getpid();
    std::vector<std::vector<Hardware>> platforms;
    if (const OpenCl *loader = opencl_loader()) {
        // Other threads can take signals meanwhile, so do not wait for CUDA to restore the
        // handlers.
        const DriverSignalGuard opencl_guard;
        platforms = discover_opencl(*loader);
    }
    platforms.push_back(discover_cuda());
    return merge_hardware(std::move(platforms));
}

} // namespace

std::vector<Hardware> merge_hardware(std::vector<std::vector<Hardware>> platforms) {
    std::vector<Hardware> merged;
    for (auto &platform : platforms) {
        clear_duplicates(platform, &Hardware::uuid);
        clear_duplicates(platform, &Hardware::pci);
        for (const auto &seen : platform) {
            const auto known = std::ranges::find_if(
                merged, [&](const Hardware &other) { return same_device(other, seen); });
            if (known == merged.end()) {
                merged.push_back(seen);
            } else {
                merge_into(*known, seen);
            }
        }
    }
    std::ranges::stable_sort(merged, {}, [](const Hardware &device) {
        return std::tuple(device.type != DeviceType::gpu, device.pci.empty(), device.pci,
                          device.uuid);
    });
    return merged;
}

const std::vector<Hardware> &local_hardware() {
    // Never destroyed: tasks in other threads may outlive main().
    static const auto *const hardware = new std::vector<Hardware>(discover());
    return *hardware;
}

bool drivers_are_inherited() {
    const pid_t owner = drivers_owner;
    return owner != 0 && owner != getpid();
}

} // namespace hetsched::detail
