// SPDX-License-Identifier: MIT
// Configures a host that is starting, when users, groups and cards may not all be there.
#pragma once

#include "control/host.hpp"
#include "hetsched-ctl/start_up/pending_lines.hpp"
#include "hetsched-ctl/start_up/scanner.hpp"

namespace hetsched::ctl {

/// Applies what it can of a configuration at once, and the rest as soon as it can be. It reports on
/// standard error. Drivers and the name service are only ever called in child processes.
class StartUp {
  public:
    /// `config` was read with Config::Names::later.
    explicit StartUp(const Config &config);

    /// Makes the first attempt, which takes some seconds at most. `access` is called when the
    /// drivers and the name service have had their time. Returns what it has changed.
    Config::Changes begin(const std::function<HostAccess()> &access);

    [[nodiscard]] bool is_complete() const { return problems_.empty(); }

    /// Shows `status` and `doctor` what is pending on the host at `address`.
    void publish(const std::string &address) const;

    /// Makes further attempts until nothing is pending, or `stop` is requested, or `connect`
    /// returns nothing because the host has gone. It keeps no connection between them, so that the
    /// module can be unloaded.
    void complete(const std::string &address, const std::function<std::optional<Host>()> &connect,
                  const std::stop_token &stop = {});

    /// For `access`. It refers to `host`.
    static HostAccess access_to(Host &host);

    /// For `connect`. Throws the problem, if there is no connection.
    static Host host_from(detail::Connected connected);

  private:
    void ask_system(const std::stop_token &stop);
    Config::Changes attempt(const HostAccess &host);
    void attempt_again(Host &host);
    void follow_edits();

    const std::string path_;
    const bool scans_;
    PendingLines lines_;
    Scanner scanner_;
    NameLookup names_;
    std::optional<detail::MachineScan> scan_; ///< the latest
    std::vector<std::string> problems_;
};

} // namespace hetsched::ctl
