// SPDX-License-Identifier: MIT
#pragma once

#include "base/signals.hpp"

#include <array>
#include <cstdint>
#include <vector>

namespace hetsched::detail {

/// Keeps the program's signals as they are while vendors' drivers start.
///
/// The drivers' threads inherit a mask that blocks the signals. Handlers that the drivers install
/// are removed again: LLVM's, which come with PoCL, ignore SIGUSR1, and on SIGINT or SIGTERM
/// delete the files of a compilation that is under way. Handlers for faults, such as SIGFPE, stay.
class DriverSignalGuard {
  public:
    DriverSignalGuard();
    DriverSignalGuard(const DriverSignalGuard &) = delete;
    DriverSignalGuard &operator=(const DriverSignalGuard &) = delete;
    ~DriverSignalGuard();

  private:
    static constexpr std::array signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGALRM,
                                        SIGUSR1, SIGUSR2, SIGPIPE, SIGXCPU, SIGXFSZ};

    [[nodiscard]] bool is_in_new_library(void *handler) const;

    SignalsBlocked blocked_{signals};
    std::array<struct sigaction, signals.size()> actions_{};
    std::vector<std::uintptr_t> load_addresses_;
};

} // namespace hetsched::detail
