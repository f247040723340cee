// SPDX-License-Identifier: MIT
// Calls to the host.
#pragma once

#include "client/connection.hpp"
#include "control/snapshot.hpp"

namespace hetsched::ctl {

/// The socket that HETSCHED_HOST names, else the system's.
std::string default_socket();

/// A connection to the module or to `serve`, which reports failures as exceptions.
class Host {
  public:
    /// Connects, or throws.
    Host();

    explicit Host(std::unique_ptr<detail::Connection> connection)
        : connection_(std::move(connection)) {}

    [[nodiscard]] bool is_kernel() const;
    [[nodiscard]] std::string address() const;

    /// Returns 0 or a negative errno.
    template <typename T> [[nodiscard]] int call(unsigned command, T &arg) {
        return connection_->call(command, &arg);
    }

    /// Throws "cannot ACTION: cause; remedy" unless `error` is zero.
    void check(int error, std::string_view action) const;

    hetsched_info info();
    std::vector<hetsched_unit> units();
    std::vector<hetsched_usage> usage();
    std::vector<hetsched_task> tasks();
    std::vector<hetsched_group> groups();
    std::vector<hetsched_account> accounts();

    /// Not those whose unit has been removed, and none from a host without
    /// HETSCHED_FEATURE_FOOTPRINTS.
    Footprints footprints();

    /// None from a host without HETSCHED_FEATURE_TOTALS.
    std::vector<hetsched_total> totals();

    /// None from a host without HETSCHED_FEATURE_OUTSIDERS.
    std::vector<hetsched_outsider> outsiders();

    /// From a host without HETSCHED_FEATURE_RULES, these are its weights.
    Rules rules();

    /// Returns 0 or a negative errno.
    [[nodiscard]] int set_rule(hetsched_rule rule);

    /// The events that are still in the host's log, from sequence number `first` on.
    std::vector<hetsched_event> events(std::uint64_t first);

    Snapshot snapshot();

    /// Throws UsageError if there is none.
    hetsched_unit unit(const std::string &name);

  private:
    template <typename T>
    std::vector<T> list(unsigned what, std::string_view action, std::uint64_t cursor = 0);

    std::unique_ptr<detail::Connection> connection_;
};

/// Why scheduling is off and what to do about it, if the host has found a bug in itself.
std::optional<std::string> fault_text(const hetsched_info &info, bool is_kernel);

} // namespace hetsched::ctl
