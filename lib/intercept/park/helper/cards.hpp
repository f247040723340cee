// SPDX-License-Identifier: MIT
// Finds cards by their identities, and measures the room on them.
#pragma once

#include "devices/identity.hpp"
#include "devices/nvml.hpp"
#include "intercept/memory/memory.hpp"
#include "intercept/park/helper/claim.hpp"
#include "intercept/park/helper/driver_library.hpp"

#include <vector>

namespace hetsched::intercept::park {

struct Card {
    /// More than a context takes, unless the card is very small.
    [[nodiscard]] std::uint64_t context_room() const {
        return std::min<std::uint64_t>(1 << 30, total / 16);
    }

    int device = 0; ///< CUdevice
    detail::DeviceIdentity id;
    std::size_t total = 0;
    nvmlDevice_t in_nvml = nullptr; ///< null if NVML cannot measure it

    /// The last measurement with a context, and until when it may be used again.
    std::optional<DeviceMemory> last;
    Clock::time_point last_expires;
};

/// The cards that the driver shows. It must have been started.
class Cards {
  public:
    explicit Cards(const DriverLibrary &driver);

    /// Null if there is none.
    Card *find(std::string_view identity);

    /// Whether only one process at a time may have a context on it.
    [[nodiscard]] bool exclusive(const Card &card) const;

    /// Has restores on the card leave room for a context of ours. Nothing while one is under way
    /// there, since it may need all that is free.
    [[nodiscard]] std::optional<Claim> claim_context(const Card &card) const;

    /// What another process could take now. Without NVML this makes a context, and so takes memory
    /// for a moment. The figure then leaves room for a context, as a count without NVML omits one.
    std::optional<DeviceMemory> measure(Card &card);

    /// The same, but with a context for at most a tenth of the time, however often it is asked.
    std::optional<DeviceMemory> measure_sparingly(Card &card);

  private:
    [[nodiscard]] std::optional<DeviceMemory> ask_nvml(const Card &card) const;
    [[nodiscard]] std::optional<DeviceMemory> ask_context(const Card &card) const;

    const DriverLibrary &driver_;
    detail::Nvml nvml_;
    std::vector<Card> cards_;
};

} // namespace hetsched::intercept::park
