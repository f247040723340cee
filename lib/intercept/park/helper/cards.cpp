// SPDX-License-Identifier: MIT
#include "intercept/park/helper/cards.hpp"

#include "devices/cuda.hpp"

namespace hetsched::intercept::park {
namespace {

constexpr int attribute_compute_mode = 20;

} // namespace

Cards::Cards(const DriverLibrary &driver) : driver_(driver) {
    int count = 0;
    driver.call("cuDeviceGetCount", &count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        Card card;
        if (driver.call("cuDeviceGet", &card.device, ordinal)) {
            card.id = detail::identify_cuda_card(driver.handle(), card.device, ordinal);
            driver.call("cuDeviceTotalMem_v2", &card.total, card.device);
            card.in_nvml = nvml_.find(card.id.identity()).value_or(detail::Nvml::Device{}).handle;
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
    nvmlMemory_t memory{};
    if (card.in_nvml == nullptr ||
        nvml_.nvmlDeviceGetMemoryInfo(card.in_nvml, &memory) != NVML_SUCCESS) {
        return std::nullopt;
    }
    unsigned processes = 0;
    const bool taken =
        exclusive(card) && nvml_.nvmlDeviceGetComputeRunningProcesses_v3(
                               card.in_nvml, &processes, nullptr) == NVML_ERROR_INSUFFICIENT_SIZE;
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
