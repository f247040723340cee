// SPDX-License-Identifier: MIT
// Memory that the host writes and its clients can only read.
#pragma once

#include "base/fd.hpp"

#include <pthread.h>

namespace hetsched::serve {

/// Makes the first page of `at`, which is mapped if empty, a new shared one. Returns a descriptor
/// through which it can only be read; empty on failure.
Fd share_page(Mapping &at);

/// Lets clients see without a system call that the host has died: a robust mutex, which the
/// serving thread holds, has its futex word in a shared page. BasicLockable.
class LifePage {
  public:
    LifePage();

    void lock() { pthread_mutex_lock(mutex_); }
    void unlock() { pthread_mutex_unlock(mutex_); }
    [[nodiscard]] int fd() const { return fd_.get(); }

  private:
    Mapping pages_;
    Fd fd_;
    pthread_mutex_t *mutex_ = nullptr;
};

} // namespace hetsched::serve
