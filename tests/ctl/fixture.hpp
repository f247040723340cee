// SPDX-License-Identifier: MIT
// A host, scripted clients, and assertions on hetsched-ctl's output.
#pragma once

#include "support/host.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

namespace hetsched::ctl::test {

using namespace support;
using nlohmann::json;

/// Users that need no account.
inline constexpr uid_t alice = 61001;
inline constexpr uid_t bob = 61002;

/// A process with one task on a unit of kind "custom". It prints "granted" on its first grant.
struct Client {
    enum Behaviour {
        yields,   ///< checkpoints every millisecond, and waits while scheduling is off
        ignores,  ///< never checkpoints
        leaves,   ///< releases, prints "idle", and keeps its task open
        gives_up, ///< yields until a wait takes 100 ms, prints "idle", and keeps its memory
    };

    std::string name = "job";
    Behaviour behaviour = yields;
    std::uint64_t memory = 0;
    Options options{};
};

/// The status is `status`, standard output is empty, and standard error mentions `cause`.
testing::AssertionResult exits_with(const Result &result, int status, std::string_view cause);

testing::AssertionResult contains(const std::string &text, std::string_view part);

/// Printable ASCII, in lines of at most 80 columns.
testing::AssertionResult fits_a_terminal(const std::string &text);

/// Runs hetsched-ctl where HETSCHED_HOST names a socket that does not exist.
Result without_host(const Words &arguments);

class WithHost : public testing::Test {
  protected:
    /// Adds the unit "dev", of kind "custom".
    void add_dev(const Words &settings = {});

    /// Returns once the client holds a grant, or once it waits for one.
    Process holder(const Client &client = {});
    Process waiter(const Client &client = {});

    Host host;
};

} // namespace hetsched::ctl::test
