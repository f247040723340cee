// SPDX-License-Identifier: MIT
// Shows on standard error what a long run is doing.
#pragma once

#include "control/plan/request.hpp"

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace hetsched::ctl {

/// A progress indicator that stays silent during short runs. On a terminal it is one line, updated
/// in place and erased at the end; elsewhere it prints a new line every few seconds.
class ProgressLine : public PlanObserver {
  public:
    ProgressLine();
    ProgressLine(const ProgressLine &) = delete;
    ProgressLine &operator=(const ProgressLine &) = delete;
    ~ProgressLine() override;

    void set(std::string activity) override;

    /// Prints a message, which is not erased.
    void note(const std::string &text) override;

  private:
    void run();
    void erase();

    std::mutex lock_;
    std::condition_variable wake_;
    std::string activity_;
    bool shown_ = false;
    bool done_ = false;
    std::thread thread_;
};

} // namespace hetsched::ctl
