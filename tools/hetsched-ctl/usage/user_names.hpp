// SPDX-License-Identifier: MIT
// Looks up users' names, without ever waiting for the name service.
#pragma once

#include "hetsched-ctl/usage/buckets.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace hetsched::ctl::usage {

struct UserName {
    std::string name;
    WallTime since;
};

using UserNames = std::map<std::uint32_t, UserName>;

/// Asks the name service, and waits for it. Any thread may call it.
std::optional<std::string> account_name(std::uint32_t uid);

/// Each look-up has a thread, which may outlive this object.
class NameFinder {
  public:
    NameFinder();

    /// Starts a look-up, unless the uid has had one lately or too many are unanswered. The name
    /// will count from `since`.
    void ask(std::uint32_t uid, WallTime since);

    /// Moves the answers so far to `names`, after waiting up to `patience` for the rest.
    void collect(UserNames &names, std::chrono::milliseconds patience = {});

  private:
    struct Answers;

    std::shared_ptr<Answers> answers_;
    std::map<std::uint32_t, std::chrono::steady_clock::time_point> asked_;
};

} // namespace hetsched::ctl::usage
