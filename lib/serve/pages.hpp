// SPDX-License-Identifier: MIT
// Memory that the host writes and its clients can only read.
#pragma once

#include "base/fd.hpp"

#include <pthread.h>

#include <cstdint>

namespace hetsched::serve {

/// Replaces the first page of `at` with new shared memory, first mapping a page if `at` is empty.
/// Returns a descriptor through which the page can only be read; empty on failure.
Fd share_page(Mapping &at);

/// A shared page in which clients see, without a system call, that the host has died. It holds the
/// futex word of a robust mutex, which the serving thread keeps locked. BasicLockable.
class LivenessPage {
  public:
    LivenessPage();

    void lock() { pthread_mutex_lock(mutex_); }
    void unlock() { pthread_mutex_unlock(mutex_); }
    [[nodiscard]] int fd() const { return fd_.get(); }

    /// Changes the heartbeat, which is never zero.
    void beat() { __atomic_store_n(pages_.at<std::uint32_t>(), beats_ += 2, __ATOMIC_RELAXED); }

  private:
    Mapping pages_;
    Fd fd_;
    pthread_mutex_t *mutex_ = nullptr;
    std::uint32_t beats_ = 1;
};

} // namespace hetsched::serve
