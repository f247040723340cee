// SPDX-License-Identifier: MIT
// What /proc shows of another process. One that has ended, or is hidden, has nothing.
#pragma once

#include <linux/hetsched.h>
#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>

namespace hetsched::ctl {

/// As in /proc/PID/comm. It is not escaped.
std::string process_name(pid_t pid);

std::optional<std::chrono::milliseconds> process_age(pid_t pid);

/// Whether the path of a file that it has mapped contains one of `parts`. `folder` is its own in
/// /proc.
bool has_mapped(const std::string &folder, std::initializer_list<std::string_view> parts);

/// False for a zombie too.
bool is_alive(pid_t pid);

/// A process counts as its own descendant.
bool descends_from(pid_t pid, pid_t ancestor);

/// Its path in the v2 hierarchy.
std::string process_cgroup(pid_t pid);

/// Whether it is in the Unix group or the cgroup that the rule is for.
bool is_member(pid_t pid, const hetsched_rule &party);

} // namespace hetsched::ctl
