// SPDX-License-Identifier: MIT
// Samples AMD's and Intel's cards, and others whose drivers describe their clients in
// /proc/PID/fdinfo (Linux's Documentation/gpu/drm-usage-stats.rst).
#pragma once

#include "base/fd.hpp"
#include "control/status/sample.hpp"

namespace hetsched::ctl::outsiders {

/// Searching /proc is slow, so it is done when a device has been opened, and otherwise rarely. The
/// kernel does not say whether a client computes or draws, so only a process that has loaded a
/// driver for OpenCL, HIP or Level Zero counts.
class DrmSource {
  public:
    explicit DrmSource(std::string root = "") : root_(std::move(root)) {}

    /// A device that nobody computes on is left out.
    Samples sample(const std::vector<std::string> &identities, Clock::time_point now);

    /// An engine's use so far, in nanoseconds or else in cycles.
    struct Engine {
        std::uint64_t busy = 0;
        std::uint64_t total_cycles = 0; ///< zero if `busy` is a time
        std::uint64_t capacity = 1;
    };
    using Engines = std::map<std::string, Engine>;

  private:
    /// A process that computes, and its files in fdinfo for DRM devices.
    struct Holder {
        pid_t pid;
        std::vector<std::string> files{};
    };

    bool was_opened();
    void search(Clock::time_point now);

    std::string root_;
    Fd inotify_;
    int watch_ = -1;
    int searches_left_ = 0;
    Clock::time_point may_search_, must_search_, sampled_;
    std::vector<Holder> holders_;                                    ///< the oldest process first
    std::map<std::pair<std::string, std::string>, Engines> clients_; ///< by device and client id
};

} // namespace hetsched::ctl::outsiders
