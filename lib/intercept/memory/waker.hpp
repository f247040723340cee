// SPDX-License-Identifier: MIT
#pragma once

#include "base/fork.hpp"
#include "intercept/clock.hpp"

#include <poll.h>

#include <mutex>
#include <vector>

namespace hetsched::intercept {

/// Ends one thread's wait on descriptors from other threads. It is a socket pair, since an eventfd
/// has no inode of its own by which to tell that the program has closed it and reused the number.
class Waker {
  public:
    void wake();

    /// Returns after wake(), even an earlier one, at `until`, or when one of `others` is ready.
    void sleep(std::vector<pollfd> &others, Clock::time_point until);

  private:
    bool open();

    std::atomic<bool> woken_ = false;
    std::mutex mutex_; ///< guards the sender
    detail::PrivateFd sender_;
    detail::PrivateFd receiver_;
};

} // namespace hetsched::intercept
