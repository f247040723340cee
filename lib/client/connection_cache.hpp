// SPDX-License-Identifier: MIT
// What the process remembers between grants: idle connections, and which hosts it has lost.
#pragma once

#include "client/connection.hpp"

namespace hetsched::detail {

/// A connection, and what is known about its host.
struct CachedConnection {
    std::unique_ptr<Connection> connection;
    std::vector<hetsched_unit> units;
    /// The unit or kind that its task is set up for. Empty if the task has other settings too, and
    /// so cannot be reused.
    std::string target;
    /// The host and the credentials with which it was opened.
    std::string origin;
    std::uint64_t task = 0; ///< its id, once it is set up
};

/// What CachedConnection::origin would be now.
std::string current_origin();

/// Takes an idle connection whose task is set up for `target`; its `connection` is null if there is
/// none. Reusing one makes an acquire a single request, and lets the task keep the time that it is
/// owed.
CachedConnection take_idle(const std::string &target);
void keep_idle(CachedConnection cached);

/// Notes that the host for `target` cannot be used. Warns, unless an outage is under way or
/// `problem` is empty.
void begin_outage(const std::string &target, const std::string &problem);
void end_outage(const std::string &target);
/// Whether the host for `target` was lost and has not granted since. A missing unit is then no
/// error, since a host that has just restarted may not have been given its units yet.
bool in_outage(const std::string &target);

} // namespace hetsched::detail
