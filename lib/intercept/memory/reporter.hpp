// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/memory/footprint_client.hpp"
#include "intercept/memory/sources.hpp"

namespace hetsched::intercept {

/// What every footprint of the process reports alike.
struct ProcessState {
    std::uint32_t flags = 0; ///< HETSCHED_MEMORY_PARKING or HETSCHED_MEMORY_PARKED
    hetsched_obstacle obstacle = HETSCHED_OBSTACLE_DRIVER;
    Clock::time_point last_use;
    Time swap{};
};

/// The request in an exchange.
struct Want {
    Bytes bytes = 0;
    Bytes free = 0;
    std::uint32_t flags = 0;
    const MemoryRequest *taking = nullptr; ///< the allocation that has the grant
};

/// Keeps the host told of one footprint, and the footprint of the host's answers. It connects, and
/// connects again. For the memory thread only.
class Reporter {
  public:
    Reporter(Footprint &footprint, Sources &sources, const ProcessState &process)
        : footprint_(footprint), sources_(sources), process_(process) {}

    /// Whether a host has the unit and is switched on.
    [[nodiscard]] bool scheduled() const { return scheduled_; }
    [[nodiscard]] Bytes limit() const { return limit_; }

    /// The host's settings, or the last that were seen.
    [[nodiscard]] const hetsched_unit &unit() const { return unit_; }
    void refresh_unit();
    [[nodiscard]] std::string device_name() const;
    std::optional<std::vector<hetsched_footprint>> neighbours();

    /// Looks for a host if there is none: the first time, and then only on a `tick`.
    void connect(bool tick);

    /// Returns enum hetsched_room, or nothing if no host schedules the device any more.
    std::optional<std::uint32_t> exchange(const Want &want = {});

    /// Makes an exchange if one is due, and says when the next may be.
    void report(Round &round, const Want &want = {});

    /// The latest order, once.
    std::uint32_t take_order() { return std::exchange(order_, HETSCHED_ORDER_NONE); }
    void fail_order(hetsched_obstacle failure) { failure_ = failure; }

    /// What to poll, or -1.
    [[nodiscard]] int fd() const;
    void set_readable() { readable_ = true; }

  private:
    void reconnect();
    void wait_for_allocations();
    void go_without_host(bool keep_connection);

    Footprint &footprint_;
    Sources &sources_;
    const ProcessState &process_;

    std::optional<FootprintClient> client_;
    hetsched_unit unit_{};
    bool scheduled_ = false;
    bool readable_ = false;
    Bytes limit_ = unlimited;
    bool has_looked_ = false; ///< for a host
    int reconnects_left_ = 0; ///< before the host counts as gone; each answer renews them
    hetsched_memory sent_{};
    Clock::time_point batch_at_; ///< changes are not reported before this
    std::uint32_t order_ = HETSCHED_ORDER_NONE;
    hetsched_obstacle failure_ = HETSCHED_OBSTACLE_NONE;
};

} // namespace hetsched::intercept
