// SPDX-License-Identifier: MIT
// The way into the driver. Every call of the program passes it, so that the shim knows when the
// process is idle, and can hold its calls back while it is parked.
#pragma once

#include <linux/hetsched.h>

namespace hetsched::intercept::cuda {

/// A call of the program, for as long as the object lives. The constructor waits while the process
/// is parked, and has it restored. No park begins until the destructor. It nests.
class DriverCall {
  public:
    DriverCall();
    DriverCall(const DriverCall &) = delete;
    DriverCall &operator=(const DriverCall &) = delete;
    ~DriverCall();
};

/// Calls of the shim's own, which never wait for a restore and do not count as use. It converts to
/// false while the process is parked or about to be, and the driver must then be left alone.
class OwnCall {
  public:
    OwnCall();
    OwnCall(const OwnCall &) = delete;
    OwnCall &operator=(const OwnCall &) = delete;
    ~OwnCall();

    explicit operator bool() const { return entered_; }

  private:
    bool entered_;
};

/// Count up and down what keeps the process from being parked. Count up inside the DriverCall that
/// creates it.
void add_obstacle(hetsched_obstacle obstacle);
void remove_obstacle(hetsched_obstacle obstacle);

} // namespace hetsched::intercept::cuda
