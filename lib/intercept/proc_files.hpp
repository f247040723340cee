// SPDX-License-Identifier: MIT
// Reading /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace hetsched::intercept {

/// Empty, with errno set, if the file cannot be read.
std::string read_text(const std::string &path);

/// From /proc/PID/stat. The numbers are those of the namespace that /proc was mounted in.
struct ProcessStat {
    pid_t pid = 0; ///< zero if the text was empty
    char state = 'X';
    pid_t parent = 0; ///< zero if it is outside the namespace
    pid_t group = 0;
    bool only_forked = false; ///< it has executed no program since its fork
    std::uint64_t threads = 0;
    std::uint64_t start_time = 0;

    static ProcessStat parse(const std::string &text);
};

} // namespace hetsched::intercept
