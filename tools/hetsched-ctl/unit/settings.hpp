// SPDX-License-Identifier: MIT
// The options that `unit add` and `unit set` share.
#pragma once

#include "control/command.hpp"

#include <linux/hetsched.h>

#include <cstdint>

namespace hetsched::ctl {

/// The unit settings that a command line gives. Failures are thrown as UsageError.
class UnitSettings {
  public:
    /// `first`, followed by the options for the settings.
    static std::vector<Option> options(std::vector<Option> first);

    /// Checks all that can be checked without a host.
    explicit UnitSettings(const Arguments &arguments);

    /// Changes only the given settings, in a unit from the host or in a zeroed new one.
    void apply(hetsched_unit &unit, const hetsched_info &limits) const;

    /// These settings, less those that someone has changed from their defaults in a host's unit.
    /// `scanned_memory` is what a scan would give the unit.
    [[nodiscard]] UnitSettings except_changed(const hetsched_unit &unit,
                                              std::uint64_t scanned_memory) const;

  private:
    std::optional<std::uint32_t> slots_;
    std::optional<std::uint64_t> slice_ns_;
    std::optional<std::uint64_t> max_slice_ns_;
    std::optional<std::uint64_t> hold_limit_ns_;
    std::optional<std::uint32_t> overrun_;
    std::optional<std::uint64_t> memory_;
    std::optional<std::uint64_t> park_after_ns_; ///< zero for never
    std::optional<std::uint64_t> memory_wait_ns_;
    std::optional<std::uint32_t> outsiders_;
    std::optional<std::uint32_t> gid_;
    bool no_group_;
};

/// "park after 30s, memory wait 10m". Empty if these are the defaults, on a unit that unmodified
/// programs do not use.
std::string memory_settings_text(const hetsched_unit &unit);

/// "outsiders report". Empty likewise.
std::string outsider_settings_text(const hetsched_unit &unit);

} // namespace hetsched::ctl
