// SPDX-License-Identifier: MIT
// Lists cards through the CUDA driver API, whose few calls used here need no toolkit to declare.
#include "devices/cuda.hpp"

#include <dlfcn.h>

#include <atomic>

namespace hetsched::detail {
namespace {

constexpr char position_prefix[] = "cuda:";

// Values of CUdevice_attribute.
constexpr int attribute_pci_bus = 33;
constexpr int attribute_pci_device = 34;
constexpr int attribute_pci_domain = 50;

/// False if the driver lacks the function, or the call fails.
template <typename... Args> bool call(void *driver, const char *name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(driver, name));
    return function != nullptr && function(args...) == 0;
}

std::atomic<int> first_init_failure{0};

bool start_driver(void *driver) {
    const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
    if (init == nullptr) {
        return false;
    }
    const int status = init(0);
    int none = 0;
    first_init_failure.compare_exchange_strong(none, status);
    return status == 0;
}

} // namespace

int cuda_init_status() {
    return first_init_failure;
}

DeviceIdentity identify_cuda_card(void *driver, int device, int ordinal) {
    DeviceIdentity card;
    card.position = position_prefix + std::to_string(ordinal);

    // Only the _v2 function gives each partition of a card a UUID of its own.
    std::array<unsigned char, 16> uuid{};
    if (call(driver, "cuDeviceGetUuid_v2", static_cast<void *>(uuid.data()), device) ||
        call(driver, "cuDeviceGetUuid", static_cast<void *>(uuid.data()), device)) {
        card.uuid = uuid_identity(uuid);
    }

    int domain = 0;
    int bus = 0;
    int slot = 0;
    if (call(driver, "cuDeviceGetAttribute", &domain, attribute_pci_domain, device) &&
        call(driver, "cuDeviceGetAttribute", &bus, attribute_pci_bus, device) &&
        call(driver, "cuDeviceGetAttribute", &slot, attribute_pci_device, device)) {
        card.pci = pci_identity(domain, bus, slot, 0);
    }
    return card;
}

std::vector<Hardware> discover_cuda() {
    std::vector<Hardware> cards;
    // Never closed: a started driver has threads of its own.
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    int count = 0;
    if (driver == nullptr || !start_driver(driver) || !call(driver, "cuDeviceGetCount", &count)) {
        return cards;
    }
    for (int index = 0; index < count; ++index) {
        int device = 0;
        if (call(driver, "cuDeviceGet", &device, index)) {
            Hardware card{identify_cuda_card(driver, device, index)};
            card.kinds = 1U << HETSCHED_KIND_CUDA;
            card.type = DeviceType::gpu;
            if (std::size_t memory = 0; call(driver, "cuDeviceTotalMem_v2", &memory, device)) {
                card.memory = memory;
            }
            cards.push_back(std::move(card));
        }
    }
    return cards;
}

int cuda_ordinal(const Hardware &card) {
    return std::stoi(card.position.substr(std::size(position_prefix) - 1));
}

} // namespace hetsched::detail
