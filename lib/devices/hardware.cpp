// SPDX-License-Identifier: MIT
#include "devices/hardware.hpp"

#include "base/signals.hpp"
#include "devices/cuda.hpp"
#include "devices/opencl.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <tuple>

namespace hetsched::detail {
namespace {

std::atomic<pid_t> drivers_owner{0};

/// A value that two devices of one platform share identifies neither.
void forget_repeats(std::vector<Hardware> &platform, std::string Hardware::*field) {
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

/// Partitions of a card share its address, so between CUDA and OpenCL the UUID has the last word.
/// Two OpenCL drivers make up a UUID each for the same card.
bool same_device(const Hardware &a, const Hardware &b) {
    if (!a.uuid.empty() && a.uuid == b.uuid) {
        return true;
    }
    const bool uuids_differ = !a.uuid.empty() && !b.uuid.empty();
    return !a.pci.empty() && a.pci == b.pci && (!uuids_differ || a.kinds == b.kinds);
}

void absorb(Hardware &known, const Hardware &seen) {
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
    // Drivers start threads, which inherit this mask and so leave the program's signals alone.
    const SignalsBlocked blocked{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2};
    drivers_owner = getpid();
    auto platforms = discover_opencl();
    platforms.push_back(discover_cuda());
    return merge_hardware(std::move(platforms));
}

} // namespace

std::string uuid_identity(const std::array<unsigned char, 16> &bytes) {
    if (bytes == std::array<unsigned char, 16>{}) {
        return {};
    }
    constexpr const char *digits = "0123456789abcdef";
    std::string identity = "uuid:";
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (i == 4 || i == 6 || i == 8 || i == 10) {
            identity += '-';
        }
        identity += digits[bytes[i] >> 4];
        identity += digits[bytes[i] & 15];
    }
    return identity;
}

std::string pci_identity(unsigned domain, unsigned bus, unsigned device, unsigned function) {
    std::array<char, 48> identity{};
    std::snprintf(identity.data(), identity.size(), "pci:%04x:%02x:%02x.%x", domain, bus, device,
                  function);
    return identity.data();
}

std::vector<Hardware> merge_hardware(std::vector<std::vector<Hardware>> platforms) {
    std::vector<Hardware> merged;
    for (auto &platform : platforms) {
        forget_repeats(platform, &Hardware::uuid);
        forget_repeats(platform, &Hardware::pci);
        for (const auto &seen : platform) {
            const auto known = std::ranges::find_if(
                merged, [&](const Hardware &other) { return same_device(other, seen); });
            if (known == merged.end()) {
                merged.push_back(seen);
            } else {
                absorb(*known, seen);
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
