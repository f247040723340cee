// SPDX-License-Identifier: MIT
#include "intercept/park/helper/cards.hpp"

#include "devices/cuda.hpp"

namespace hetsched::intercept::park {
namespace {

constexpr int attribute_compute_mode = 20;

/// nvmlMemory_t.
struct NvmlMemory {
    unsigned long long total, free, used;
};

/// A MIG instance is found only by its own UUID, never by its card's address.
void *find_in_nvml(const detail::Nvml &nvml, const detail::DeviceIdentity &id) {
    const std::string value = id.identity().substr(id.identity().find(':') + 1);
    void *card = nullptr;
    const auto find = [&](const char *function, const std::string &key) {
        return nvml.call(function, key.c_str(), &card) == detail::Nvml::success;
    };
    const bool found = !id.uuid.empty()
                           ? find("nvmlDeviceGetHandleByUUID", "GPU-" + value) ||
                                 find("nvmlDeviceGetHandleByUUID", "MIG-" + value)
                           : !id.pci.empty() && find("nvmlDeviceGetHandleByPciBusId_v2", value);
    return found ? card : nullptr;
}

} // namespace

Cards::Cards(const DriverLibrary &driver) : driver_(driver) {
    int count = 0;
    driver.call("cuDeviceGetCount", &count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        Card card;
        if (driver.call("cuDeviceGet", &card.device, ordinal)) {
            card.id = detail::identify_cuda_card(driver.handle(), card.device, ordinal);
            driver.call("cuDeviceTotalMem_v2", &card.total, card.device);
            card.in_nvml = nvml_ ? find_in_nvml(nvml_, card.id) : nullptr;
            card.in_nvml = ask_nvml(card) ? card.in_nvml : nullptr;
            cards_.push_back(std::move(card));
        }
    }
}

Card *Cards::find(std::string_view identity) {
    for (Card &card : cards_) {
        if (identity == card.id.identity()) {
            return &card;
        }
    }
    return nullptr;
}

bool Cards::exclusive(const Card &card) const {
    int mode = 0;
    return driver_.call("cuDeviceGetAttribute", &mode, attribute_compute_mode, card.device) &&
           mode != 0;
}

std::optional<Claim> Cards::claim_context(const Card &card) const {
    Claim claim(driver_.path(), Claim::Kind::context, card.id.identity(), card.context_room());
    return claim.others(Claim::Kind::restore) == 0 ? std::optional(std::move(claim)) : std::nullopt;
}

std::optional<DeviceMemory> Cards::measure(Card &card) {
    if (card.in_nvml != nullptr) {
        return ask_nvml(card);
    }
    const Clock::time_point before = Clock::now();
    card.last = ask_context(card);
    card.last_expires =
        Clock::now() + std::min<Time>(9 * (Clock::now() - before), std::chrono::seconds(5));
    return card.last;
}

std::optional<DeviceMemory> Cards::measure_sparingly(Card &card) {
    return Clock::now() < card.last_expires ? card.last : measure(card);
}

std::optional<DeviceMemory> Cards::ask_nvml(const Card &card) const {
    NvmlMemory memory{};
    if (card.in_nvml == nullptr ||
        nvml_.call("nvmlDeviceGetMemoryInfo", card.in_nvml, &memory) != detail::Nvml::success) {
        return std::nullopt;
    }
    unsigned processes = 0;
    const bool taken =
        exclusive(card) &&
        nvml_.call("nvmlDeviceGetComputeRunningProcesses_v3", card.in_nvml, &processes,
                   static_cast<void *>(nullptr)) == detail::Nvml::insufficient_size;
    return DeviceMemory{taken ? 0 : memory.free, memory.total};
}

std::optional<DeviceMemory> Cards::ask_context(const Card &card) const {
    const std::optional<Claim> claim = claim_context(card);
    if (!claim) {
        return std::nullopt;
    }
    void *context = nullptr;
    if (const CallResult made = driver_.call("cuDevicePrimaryCtxRetain", &context, card.device);
        !made) {
        const bool full =
            made.code == CallResult::out_of_memory || made.code == CallResult::device_unavailable;
        return full ? std::optional(DeviceMemory{0, card.total}) : std::nullopt;
    }
    std::size_t free = 0;
    std::size_t total = 0;
    const bool known =
        driver_.call("cuCtxSetCurrent", context) && driver_.call("cuMemGetInfo_v2", &free, &total);
    driver_.call("cuCtxSetCurrent", static_cast<void *>(nullptr));
    if (driver_.call("cuDevicePrimaryCtxRelease_v2", card.device).code == CallResult::not_found) {
        driver_.call("cuDevicePrimaryCtxRelease", card.device);
    }
    return known ? std::optional(DeviceMemory{free, total}) : std::nullopt;
}

} // namespace hetsched::intercept::park
