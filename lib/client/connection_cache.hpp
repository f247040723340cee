// SPDX-License-Identifier: MIT
// What the process remembers between grants: idle tasks, and outages.
#pragma once

#include "client/connection.hpp"

namespace hetsched::detail {

/// A connection, and what is known about its host.
struct CachedConnection {
    std::unique_ptr<Connection> connection;
    std::vector<hetsched_unit> units;
    /// The unit or kind that its task is set up for, if that is all there is to the task.
    std::string target;
    /// The host and the credentials with which it was opened.
    std::string origin;
};

/// What CachedConnection::origin would be now.
std::string current_origin();

/// An idle task that is set up for `target`, or a link with no connection. Reusing one makes an
/// acquire a single request, and lets the task keep what it is owed.
CachedConnection take_idle(const std::string &target);
void keep_idle(CachedConnection cached);

/// Notes that the host for `target` cannot be used. Warns, unless an outage is under way.
void begin_outage(const std::string &target, const std::string &problem);
void end_outage(const std::string &target);
/// A host that has just come back may not have been given its units yet.
bool in_outage(const std::string &target);

} // namespace hetsched::detail
