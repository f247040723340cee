// SPDX-License-Identifier: MIT
// Tells, without opening the driver, whether NVML could have anything to say.
#pragma once

#include "control/status/sample.hpp"

#include <string>

namespace hetsched::ctl::outsiders {

/// Starting NVML wakes an idle card, and as root loads the kernel's driver. But a process that
/// computes has the module nvidia_uvm in use, and that shows in /sys. Unlike inotify on /dev, this
/// also sees containers that have device nodes of their own.
class NvidiaModule {
  public:
    explicit NvidiaModule(std::string root = "") : root_(std::move(root)) {}

    enum class Use {
        none,      ///< no process computes, or the driver has been unloaded
        unchanged, ///< since the last call that gave `possible`, which was not long ago
        possible,
    };
    Use check(Clock::time_point now);

    /// The next check does not give `unchanged`.
    void forget() { counts_.clear(); }

  private:
    std::string root_;
    bool was_loaded_ = false;
    std::string counts_;
    Clock::time_point counts_expire_;
};

} // namespace hetsched::ctl::outsiders
