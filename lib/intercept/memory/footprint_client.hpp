// SPDX-License-Identifier: MIT
#pragma once

#include "client/connection.hpp"
#include "intercept/memory/footprint.hpp"

namespace hetsched::intercept {

/// A footprint's task on a shared host. The gate warns of a missing host or unit. Not thread-safe.
class FootprintClient {
  public:
    /// Nothing if there is no host, or it has no footprints or no unit for the device. Likewise
    /// if the host has no room for another, and it then warns once.
    static std::optional<FootprintClient> connect(const Device &device, const JobLimit &limit);

    [[nodiscard]] const detail::Connection &connection() const { return *connection_; }
    [[nodiscard]] const hetsched_unit &unit() const { return unit_; }

    /// 0 or a negative errno.
    int exchange(hetsched_memory &state) { return connection_->call(HETSCHED_MEMORY, &state); }

    /// Reads the unit's settings again.
    void refresh_unit();

    /// The other footprints on the unit, if the host answers.
    std::optional<std::vector<hetsched_footprint>> neighbours();

  private:
    std::unique_ptr<detail::Connection> connection_;
    hetsched_unit unit_{};
    std::uint64_t id_ = 0;
};

} // namespace hetsched::intercept
