// SPDX-License-Identifier: MIT
// Writes readings to the usage database.
#pragma once

#include "hetsched-ctl/usage/readings.hpp"
#include "hetsched-ctl/usage/state_folder.hpp"
#include "hetsched-ctl/usage/user_names.hpp"

namespace hetsched::ctl::usage {

/// The database is opened for each write, so it may be moved, restored or removed at any time.
struct Store {
    const StateFolder &folder;
    std::string boot; ///< the kernel's boot id, or empty if it is not known
    std::chrono::milliseconds patience = std::chrono::seconds(1); ///< with a lock

    /// Records what the readings have beyond the database's own copy of the totals, and updates
    /// that copy, in one transaction. Makes the database if there is none. Empties the backlog, or
    /// throws and leaves the database as it was.
    void write(Backlog &backlog, const UserNames &names, WallTime now) const;

    /// Gives a damaged database another name, and returns that.
    [[nodiscard]] std::string set_aside() const;
};

} // namespace hetsched::ctl::usage
