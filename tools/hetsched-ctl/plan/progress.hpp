// SPDX-License-Identifier: MIT
// Shows on standard error what a long run is doing.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace hetsched::ctl {

/// Silent at first. A terminal then gets one line, kept up to date and erased at the end; anything
/// else gets a new line every few seconds.
class Ticker {
  public:
    Ticker();
    Ticker(const Ticker &) = delete;
    Ticker &operator=(const Ticker &) = delete;
    ~Ticker();

    void set(std::string activity);

    /// A line that stays.
    void say(const std::string &line);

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
