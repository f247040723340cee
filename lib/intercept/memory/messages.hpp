// SPDX-License-Identifier: MIT
// What the memory thread tells the program's user.
#pragma once

#include "intercept/clock.hpp"
#include "intercept/memory/bytes.hpp"

#include <optional>
#include <string>
#include <vector>

namespace hetsched::intercept {

/// Prints "hetsched: PROGRAM MESSAGE." It takes no lock of stdio's, which a thread that waits for
/// a restore could hold.
void say(const std::string &message);

std::string bytes_text(Bytes bytes);
std::string time_text(Time time);

/// Names the largest of those that are on the card: "python (pid 7) has 3.0 GiB".
std::string holders_text(std::vector<hetsched_footprint> others);

/// Keeps a message that would come with every turn from filling a log.
class Throttle {
  public:
    bool due(Clock::time_point now) {
        const bool is_due = !said_at_ || now - *said_at_ >= std::chrono::minutes(1);
        said_at_ = is_due ? now : said_at_;
        return is_due;
    }

  private:
    std::optional<Clock::time_point> said_at_;
};

} // namespace hetsched::intercept
