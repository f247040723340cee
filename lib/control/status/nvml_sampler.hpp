// SPDX-License-Identifier: MIT
// Asks NVML who uses each card, and how much.
#pragma once

#include "control/status/sample.hpp"
#include "devices/nvml.hpp"

#include <map>
#include <string>

namespace hetsched::ctl::outsiders {

/// The processes with a compute context and the MPS clients, with their memory. Nothing if NVML
/// refuses to list them.
std::optional<std::vector<DeviceUser>> list_nvml_users(const detail::Nvml &nvml, nvmlDevice_t card);

/// Keeps NVML started for as long as it exists. Any call may hang.
class NvmlSampler {
  public:
    [[nodiscard]] bool has_started() const { return static_cast<bool>(nvml_); }

    /// Nothing if NVML does not know the identity, or refuses.
    std::optional<Sample> sample(const std::string &identity);

  private:
    /// How far a card's use has been reported.
    struct Cursor {
        Clock::time_point covered;
        unsigned long long timestamp = 0; ///< the same on the driver's clock; zero if not known
        Time wall_clock_offset{};
    };

    bool measure_processes(nvmlDevice_t card, Cursor &cursor, Sample &sample) const;

    detail::Nvml nvml_;
    std::map<std::string, Cursor> cursors_;
};

} // namespace hetsched::ctl::outsiders
