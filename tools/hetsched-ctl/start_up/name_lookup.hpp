// SPDX-License-Identifier: MIT
// Looks up users and groups without waiting long for the name service.
#pragma once

#include "hetsched-ctl/config/config.hpp"
#include "hetsched-ctl/start_up/child_job.hpp"

#include <deque>
#include <set>

namespace hetsched::ctl {

/// Looks each name up in a child of its own, so that one that hangs delays no other.
class NameLookup {
  public:
    /// Asks again for those of `names` that have no id yet, and waits for at most `patience`.
    void look_up(const std::set<AccountName> &names, ChildJob::Clock::duration patience,
                 const std::stop_token &stop);

    /// Throws UsageError, with the cause and the remedy, if it is not known.
    [[nodiscard]] std::uint32_t id(const AccountName &name) const;

    [[nodiscard]] bool is_busy() const { return !children_.empty(); }

  private:
    void start_children();
    void collect_answers();

    std::deque<AccountName> queue_;
    std::map<AccountName, ChildJob> children_;
    std::map<AccountName, std::uint32_t> ids_;
    std::map<AccountName, std::string> errors_;
};

} // namespace hetsched::ctl
