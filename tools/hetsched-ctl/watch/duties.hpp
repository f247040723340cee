// SPDX-License-Identifier: MIT
// What the watcher, `hetsched-ctl watch`, does beside either host. It is a process of its own and
// an ordinary client, so that no driver and no disk can delay scheduling.
#pragma once

#include "control/host.hpp"

#include <functional>
#include <optional>
#include <stop_token>
#include <string>

namespace hetsched::ctl {

/// Opens a new connection as an administrator; nothing while there is no host. Any thread may call
/// it. An open connection keeps the module loaded, so keep one only while it is in use.
using Connect = std::function<std::optional<Host>()>;

// Each duty has a thread, reports its problems on standard error, and returns promptly once `stop`
// is requested. If it throws, it is called again later. SIGHUP, SIGINT and SIGTERM are blocked,
// also in a child that it forks. HETSCHED_HOST names the host: for the system's service it is
// "kernel" or the system socket.

/// Keeps usage records in `folder`, and answers users' queries. On `stop` it records once more, and
/// calls `release_host` between reading the host and writing.
void record_usage(const Connect &connect, const std::string &folder,
                  const std::function<void()> &release_host, const std::stop_token &stop);

/// Charges outsiders, and applies each unit's policy to them.
void watch_outsiders(const Connect &connect, const std::stop_token &stop);

/// Keeps what `enable` wrote in step with the driver. Only for the system's service.
void follow_driver(const std::stop_token &stop);

/// Tries parking once for each driver, on behalf of all users. Only for the system's service.
void prove_parking(const Connect &connect, const std::stop_token &stop);

/// Keeps the CDI file in step with the host. Only for the system's service.
void keep_cdi_file(const std::stop_token &stop);

} // namespace hetsched::ctl
