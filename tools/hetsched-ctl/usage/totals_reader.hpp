// SPDX-License-Identifier: MIT
// Reads the host's totals, at a cost that does not grow with the number of past jobs.
#pragma once

#include "control/host.hpp"

#include <chrono>
#include <map>

namespace hetsched::ctl::usage {

/// A host keeps thousands of totals that will never change again. So a long list is read whole only
/// now and then, and otherwise only for the totals that are new or have been in use lately.
class TotalsReader {
  public:
    using Clock = std::chrono::steady_clock;

    struct List {
        std::vector<hetsched_total> totals;
        bool is_whole = false;
    };

    /// Throws if the host fails.
    List read(Host &host, bool wants_whole, Clock::time_point now = Clock::now());

  private:
    [[nodiscard]] std::vector<hetsched_total> read_active(Host &host) const;

    std::map<std::uint64_t, Clock::time_point> active_; ///< by id: when last seen in use
    std::uint64_t first_new_ = 0;                       ///< beyond every id so far
    Clock::time_point next_whole_;
};

} // namespace hetsched::ctl::usage
