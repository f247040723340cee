// SPDX-License-Identifier: MIT
// What the tests of `hetsched-ctl run` share.
#pragma once

#include "support/host.hpp"

#include <hetsched/hetsched.h>

#include <cstdint>

namespace hetsched::test {

using namespace std::chrono_literals;
using support::eventually;
using support::Host;
using support::Options;
using support::Process;
using support::Result;
using support::Words;

/// A file in the build folder, such as "tests/subject".
std::string built(const std::string &path);

/// `hetsched-ctl run FLAGS -- COMMAND`.
Words under_run(const Words &command, const Words &flags = {});

/// The last line of `run --stats`. Throws if there is none.
struct Stats {
    explicit Stats(const std::string &err);

    double held = 0;
    double waited = 0;
    unsigned launches = 0;
    unsigned unscheduled = 0;
    std::string before; ///< the rest of standard error
};

/// As the host counts them.
std::uint64_t busy_ns(const Host &host, const std::string &unit);
std::uint64_t grants(const Host &host, const std::string &unit);
std::string task_field(const Host &host, pid_t pid, const std::string &field);

/// Holds the unit and never yields, until it is killed. It has the unit when this returns.
Process hog(const std::string &unit);

/// Always wants the unit, and yields when asked. It prints "overlap" if the word at `offset` in the
/// file `ticks` changes during one of its turns.
Process yielding_holder(const std::string &unit, const std::string &ticks, std::size_t offset = 0);

} // namespace hetsched::test
