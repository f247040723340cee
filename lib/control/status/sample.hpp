// SPDX-License-Identifier: MIT
// What a driver says about the processes on one device.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hetsched::ctl::outsiders {

using Clock = std::chrono::steady_clock;
using Time = std::chrono::nanoseconds;

struct DeviceUser {
    pid_t pid = 0;
    std::optional<std::uint64_t> bytes{};
    /// The part of the device that it used during the sample's window, if the driver tells.
    std::optional<double> busy{};
    bool is_mps_client = false;
};

struct Sample {
    /// The time that it covers, from where the last one ended. Zero if the driver has nothing new.
    Time window{};
    /// The part of the device that the users with no figure of their own used together.
    std::optional<double> shared_busy{};
    /// Those that compute. A process that only draws is not among them.
    std::vector<DeviceUser> users{};
    /// Whether they are certainly of our pid namespace.
    bool has_our_pids = false;
};

using Samples = std::map<std::string, Sample>; ///< by the device's identity

} // namespace hetsched::ctl::outsiders
