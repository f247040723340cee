// SPDX-License-Identifier: MIT
// One descriptor for an event loop to poll, whatever a task is waiting for.
#pragma once

#include "base/fork.hpp"
#include "client/task_client.hpp"

namespace hetsched::detail {

/// An epoll instance that holds a timer and, at times, a connection. So its number outlasts any
/// connection. A forked child finds it closed.
class ReadyFd {
  public:
    /// 0 or a negative errno.
    int open();

    [[nodiscard]] int get() const { return epoll_.get(); }

    /// Makes it readable when `wakeup` says. It must be clear.
    void arm(const TaskClient::Wakeup &wakeup);

    /// Makes it unreadable. Call this before the connection can be closed or passed on.
    void clear();

  private:
    void set_timer(std::chrono::nanoseconds delay);

    PrivateFd epoll_;
    PrivateFd timer_;
    int watched_ = -1;
    bool timer_is_set_ = false;
};

} // namespace hetsched::detail
