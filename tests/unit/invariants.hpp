// SPDX-License-Identifier: MIT
// What must hold of the class after every event.
#pragma once

#include "support/simulated_host.hpp"

namespace hetsched::sim {

/// Throws std::logic_error, naming the promise that was broken.
void promise(bool kept, const char *what);

/// Works from the tasks and the host's own records, and compares the class's counts with them.
class Auditor {
  public:
    explicit Auditor(Sim &sim) : sim_(sim) {}

    void check(const std::vector<u32> &units);

  private:
    struct Ledger {
        Time at{};
        u32 held = 0;    ///< slots
        u32 working = 0; ///< of those, by holders that are not known to be stopped
        u64 busy = 0;    ///< what the class should have counted up to `at`
    };

    void check_unit(const hs_unit &unit);
    void check_free_slot(hs_unit &unit);

    Sim &sim_;
    std::map<u32, Ledger> ledgers_;
};

} // namespace hetsched::sim
