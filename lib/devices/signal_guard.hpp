// SPDX-License-Identifier: MIT
#pragma once

#include "base/signals.hpp"

namespace hetsched::detail {

/// Keeps the program's signals as they are while a vendor's driver starts, compiles or launches a
/// kernel for the first time. Guards may nest, and threads may each have one.
///
/// Handlers that a driver installs are removed again: LLVM's, which come with PoCL, are one-shot,
/// ignore SIGUSR1, and on SIGINT or SIGTERM delete the files of a compilation that is under way.
/// Until then the signals stay pending, since this thread and the driver's new threads block them.
/// Handlers for faults stay: PoCL's for SIGFPE lets a kernel divide by zero.
class DriverSignalGuard {
  public:
    enum class Block {
        all,
        /// For calls that may take long: a signal that would end the program still does so at once.
        handled,
        /// For the program's own code, whose threads and children would inherit the mask.
        none,
    };

    explicit DriverSignalGuard(Block which = Block::all);
    DriverSignalGuard(const DriverSignalGuard &) = delete;
    DriverSignalGuard &operator=(const DriverSignalGuard &) = delete;
    ~DriverSignalGuard();

  private:
    SignalsBlocked blocked_;
};

} // namespace hetsched::detail
