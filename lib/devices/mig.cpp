// SPDX-License-Identifier: MIT
#include "devices/mig.hpp"

#include "devices/nvml.hpp"

#include <algorithm>
#include <cstdlib>

namespace hetsched::detail {
namespace {

struct NvmlCard {
    Hardware whole;
    bool divided = false;
    std::vector<Hardware> instances{};
};

/// A card or an instance. NVML writes their UUIDs after "GPU-" and "MIG-".
Hardware describe_handle(const Nvml &nvml, nvmlDevice_t handle, const std::string &pci) {
    constexpr std::size_t prefix_length = 4;
    constexpr std::size_t uuid_length = 36;
    Hardware device{{"", pci, ""}, 1U << HETSCHED_KIND_CUDA, DeviceType::gpu};
    std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
    nvml.nvmlDeviceGetUUID(handle, uuid.data(), static_cast<unsigned>(uuid.size() - 1));
    if (const std::string text = uuid.data(); text.size() == prefix_length + uuid_length) {
        device.uuid = "uuid:" + text.substr(prefix_length);
    }
    if (nvmlMemory_t memory{}; nvml.nvmlDeviceGetMemoryInfo(handle, &memory) == NVML_SUCCESS) {
        device.memory = memory.total;
    }
    return device;
}

std::vector<Hardware> instances_of(const Nvml &nvml, nvmlDevice_t card, const std::string &pci) {
    std::vector<Hardware> instances;
    std::vector<unsigned> gpu_instances;
    unsigned most = 0;
    nvml.nvmlDeviceGetMaxMigDeviceCount(card, &most);
    for (unsigned index = 0; index < most; ++index) {
        // Destroying an instance leaves a gap in the indices.
        if (nvmlDevice_t handle = nullptr;
            nvml.nvmlDeviceGetMigDeviceHandleByIndex(card, index, &handle) == NVML_SUCCESS) {
            instances.push_back(describe_handle(nvml, handle, pci));
            nvml.nvmlDeviceGetGpuInstanceId(handle, &gpu_instances.emplace_back(index));
        }
    }
    // The compute instances of one GPU instance each report all of its memory.
    for (std::size_t i = 0; i < instances.size(); ++i) {
        instances[i].memory /= std::ranges::count(gpu_instances, gpu_instances[i]);
    }
    std::erase_if(instances, [](const Hardware &instance) { return instance.uuid.empty(); });
    return instances;
}

std::vector<NvmlCard> nvml_cards() {
    const Nvml nvml;
    unsigned count = 0;
    if (nvml) {
        nvml.nvmlDeviceGetCount_v2(&count);
    }
    std::vector<NvmlCard> cards;
    for (unsigned index = 0; index < count; ++index) {
        nvmlDevice_t handle = nullptr;
        if (nvml.nvmlDeviceGetHandleByIndex_v2(index, &handle) != NVML_SUCCESS) {
            continue; // this process may not open it
        }
        nvmlPciInfo_t address{};
        const std::string pci = nvml.nvmlDeviceGetPciInfo_v3(handle, &address) == NVML_SUCCESS
                                    ? pci_identity(address.domain, address.bus, address.device, 0)
                                    : "";
        NvmlCard card{describe_handle(nvml, handle, pci)};
        unsigned mode = 0;
        unsigned mode_after_reset = 0;
        card.divided =
            nvml.nvmlDeviceGetMigMode(handle, &mode, &mode_after_reset) == NVML_SUCCESS &&
            mode == NVML_DEVICE_MIG_ENABLE;
        if (card.divided) {
            card.instances = instances_of(nvml, handle, pci);
        }
        cards.push_back(std::move(card));
    }
    return cards;
}

bool has_uuid_of(const Hardware &device, const Hardware &other) {
    return !device.uuid.empty() && device.uuid == other.uuid;
}

bool is_instance_of(const Hardware &device, const NvmlCard &card) {
    return std::ranges::any_of(card.instances,
                               [&](const auto &one) { return has_uuid_of(device, one); });
}

bool is_on_card(const Hardware &device, const NvmlCard &card) {
    return has_uuid_of(device, card.whole) || is_instance_of(device, card) ||
           (!device.pci.empty() && device.pci == card.whole.pci);
}

} // namespace

void add_nvml_cards(std::vector<Hardware> &devices, bool cuda_failed,
                    std::vector<std::string> &problems) {
    const std::vector<NvmlCard> cards = nvml_cards();
    if (!cuda_failed && std::ranges::none_of(cards, &NvmlCard::divided)) {
        return;
    }

    // The APIs that reach the one instance that we can see reach the others too.
    std::uint32_t kinds = 1U << HETSCHED_KIND_CUDA;
    for (const Hardware &device : devices) {
        for (const NvmlCard &card : cards) {
            kinds |= is_instance_of(device, card) ? device.kinds : 0;
        }
    }

    const bool cards_are_chosen = std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
    for (const NvmlCard &card : cards) {
        const auto on_card = [&](const Hardware &device) { return is_on_card(device, card); };
        if (card.divided) {
            std::erase_if(devices, on_card);
            for (const Hardware &instance : card.instances) {
                devices.emplace_back(instance).kinds = kinds;
            }
            if (card.instances.empty()) {
                problems.push_back("the card " + card.whole.identity() +
                                   " is in MIG mode, and shows no instance; make some with "
                                   "`nvidia-smi mig`");
            }
        } else if (!cards_are_chosen && std::ranges::none_of(devices, on_card)) {
            devices.emplace_back(card.whole).kinds = cuda_failed ? 0 : kinds;
        }
    }
    // As merge_hardware(), but a card's instances keep the order that `nvidia-smi -L` shows.
    std::ranges::stable_sort(devices, {}, [](const Hardware &device) {
        return std::tuple(device.type != DeviceType::gpu, device.pci.empty(), device.pci);
    });
}

std::vector<std::string> mig_identities() {
    std::vector<std::string> identities;
    for (const NvmlCard &card : nvml_cards()) {
        for (const Hardware &instance : card.instances) {
            identities.push_back(instance.identity());
        }
    }
    return identities;
}

} // namespace hetsched::detail
