// SPDX-License-Identifier: MIT
// Samples NVIDIA's cards through a child process.
#pragma once

#include "base/fd.hpp"
#include "hetsched-ctl/outsiders/nvidia_module.hpp"
#include "hetsched-ctl/watch/back_off.hpp"

#include <stop_token>

namespace hetsched::ctl::outsiders {

/// A child has NVML, so a call that hangs can be ended, and the next child loads the library of a
/// driver that has been upgraded. While no process computes, NVML is not started: it would keep the
/// driver from being unloaded, and a card from being reset or divided.
class NvmlSource {
  public:
    NvmlSource() = default;
    NvmlSource(const NvmlSource &) = delete;
    NvmlSource &operator=(const NvmlSource &) = delete;
    ~NvmlSource() { end_child(); }

    /// A card that NVML does not know, or was not asked about, is left out.
    Samples sample(const std::vector<std::string> &identities, const std::stop_token &stop);

    void end_child();

  private:
    bool start_child();
    bool ask(const std::string &identity, Samples &samples, const std::stop_token &stop);

    NvidiaModule module_;
    Fd socket_;
    pid_t child_ = -1; ///< it may outlive `socket_`, if it is stuck in the driver
    bool has_users_ = false;
    BackOff back_off_;
    Clock::time_point started_, retry_at_;
};

} // namespace hetsched::ctl::outsiders
