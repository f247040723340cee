// SPDX-License-Identifier: MIT
// Holds SIGTERM and SIGINT back until runs have saved their states.
#pragma once

namespace hetsched::detail {

/// While any of these lives, SIGTERM and SIGINT only make pending() true. An ignored signal stays
/// ignored, and a forked child is not affected.
class StopSignals {
  public:
    StopSignals();
    StopSignals(const StopSignals &) = delete;
    StopSignals &operator=(const StopSignals &) = delete;

    /// Without deliver(), the signal is left to the other runs, if there are any. The exception
    /// that has ended this one is what the program must hear of.
    ~StopSignals();

    [[nodiscard]] static bool pending();

    /// Call once the state is saved. If a signal is pending, waits for the other runs to save, and
    /// gives it to the action that the program had, which by default ends the process.
    void deliver();

  private:
    bool left_ = false;
};

} // namespace hetsched::detail
