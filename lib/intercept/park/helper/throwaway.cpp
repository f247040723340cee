// SPDX-License-Identifier: MIT
// The process that a probe parks.
#include "intercept/park/checkpoint_calls.hpp"
#include "intercept/park/helper/cards.hpp"
#include "intercept/park/helper/commands.hpp"
#include "intercept/park/helper_client.hpp"

#include <numeric>
#include <thread>

namespace hetsched::intercept::park {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t throwaway_bytes = std::size_t{1} << 20;
constexpr std::string_view no_room = "the card is nearly full";

Verdict inconclusive(std::string_view why) {
    return {HETSCHED_OBSTACLE_UNPROVEN, why};
}

Verdict failed(std::string_view why) {
    return {HETSCHED_OBSTACLE_PROBE_FAILED, why};
}

/// Enough that our context is never the last memory on the card.
std::uint64_t room_for_probe(const Card &card) {
    return 2 * card.context_room();
}

/// Nothing if it went well.
std::optional<Verdict> park_and_restore(const ProbeSetup &setup, const Parker::Need &need) {
    HelperClient helper(setup.program, setup.driver);
    const hetsched_obstacle obstacle = helper.park(throwaway_bytes, 10s);
    if (obstacle == HETSCHED_OBSTACLE_DRIVER || helper.lost()) {
        return !helper.lost() && helper.error() == CallResult::not_supported
                   ? Verdict{HETSCHED_OBSTACLE_DRIVER, std::string_view(helper.why())}
                   : failed(helper.why());
    }
    if (obstacle != HETSCHED_OBSTACLE_NONE) {
        return inconclusive(helper.why());
    }
    for (int tries = 0; tries < 5; ++tries) {
        const Parker::Restored restored = helper.restore(std::span(&need, 1));
        if (restored == Parker::Restored::done) {
            return std::nullopt;
        }
        // Another process has taken the room, which is no fault of the driver's.
        if (helper.error() == CallResult::out_of_memory) {
            return inconclusive(no_room);
        }
        if (restored == Parker::Restored::lost) {
            return failed(helper.why());
        }
        std::this_thread::sleep_for(20ms);
    }
    return inconclusive(helper.why());
}

Verdict try_on_card(const ProbeSetup &setup, const DriverLibrary &driver, const Card &card) {
    // It is never released, since the driver may block that call after a failure.
    void *context = nullptr;
    std::size_t free = 0;
    std::size_t total = 0;
    CallResult result = driver.call("cuDevicePrimaryCtxRetain", &context, card.device);
    result = result ? driver.call("cuCtxSetCurrent", context) : result;
    result = result ? driver.call("cuMemGetInfo_v2", &free, &total) : result;
    if (result && card.in_nvml == nullptr && free < room_for_probe(card)) {
        return inconclusive(no_room);
    }

    std::vector<std::uint32_t> written(throwaway_bytes / sizeof(std::uint32_t));
    std::iota(written.begin(), written.end(), 1);
    std::uint64_t address = 0;
    result = result ? driver.call("cuMemAlloc_v2", &address, throwaway_bytes) : result;
    result =
        result ? driver.call("cuMemcpyHtoD_v2", address, written.data(), throwaway_bytes) : result;
    if (!result) {
        return result.code == CallResult::out_of_memory ? inconclusive(no_room)
                                                        : inconclusive(driver.describe(result));
    }

    // The restore allows for our claim too.
    const Parker::Need need{{HETSCHED_KIND_CUDA, card.id}, card.context_room()};
    if (const auto verdict = park_and_restore(setup, need)) {
        return *verdict;
    }
    std::vector<std::uint32_t> found(written.size());
    result = driver.call("cuMemcpyDtoH_v2", found.data(), address, throwaway_bytes);
    if (!result) {
        return failed("after the restore, " + driver.describe(result));
    }
    return found == written ? Verdict{HETSCHED_OBSTACLE_NONE}
                            : failed("its data had changed after the restore");
}

} // namespace

Verdict be_throwaway(const ProbeSetup &setup) {
    if (lock_may_crash(setup.driver)) {
        return {HETSCHED_OBSTACLE_DRIVER, std::string_view(crashing_driver_reason)};
    }
    const DriverLibrary driver(setup.driver);
    if (!driver.load_error().empty()) {
        return {HETSCHED_OBSTACLE_HELPER, std::string_view(driver.load_error())};
    }
    if (!has_checkpoint_calls(driver.handle())) {
        return {HETSCHED_OBSTACLE_DRIVER, std::string_view(old_driver_reason)};
    }
    if (const CallResult result = driver.call("cuInit", 0U); !result) {
        return inconclusive(driver.describe(result));
    }
    // It is never destroyed, since NVML blocks if the process is still checkpointed.
    static Cards &cards = *new Cards(driver);
    Card *card = cards.find(setup.card);
    if (card == nullptr) {
        return inconclusive("there is no card " + setup.card);
    }
    if (cards.exclusive(*card)) {
        return inconclusive("the card's compute mode allows no second process");
    }
    // It lasts until the process ends, as the context does.
    static const std::optional<Claim> claim = cards.claim_context(*card);
    if (!claim) {
        return inconclusive("a program is being restored there");
    }
    if (card->in_nvml != nullptr) {
        const std::optional<DeviceMemory> memory = cards.measure(*card);
        if (!memory || memory->free < room_for_probe(*card)) {
            return inconclusive(no_room);
        }
    }
    return try_on_card(setup, driver, *card);
}

} // namespace hetsched::intercept::park
