// SPDX-License-Identifier: MIT
#pragma once

#include <pthread.h>

namespace hetsched::intercept {

/// A launch or an allocation is no cancellation point, but the waits in it would be.
class NotCancelled {
  public:
    NotCancelled() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    NotCancelled(const NotCancelled &) = delete;
    NotCancelled &operator=(const NotCancelled &) = delete;
    ~NotCancelled() { pthread_setcancelstate(before_, nullptr); }

  private:
    int before_ = 0;
};

} // namespace hetsched::intercept
