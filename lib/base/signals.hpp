// SPDX-License-Identifier: MIT
// Keeps our threads, and drivers' threads, out of the program's signal handling.
#pragma once

#include <csignal>
#include <span>

namespace hetsched::detail {

/// Blocks signals in the calling thread while it lives. A thread that is started meanwhile inherits
/// the mask, and so never takes those signals.
class SignalsBlocked {
  public:
    /// Blocks all of them.
    SignalsBlocked() {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before_);
    }
    explicit SignalsBlocked(std::span<const int> signals) {
        sigset_t some;
        sigemptyset(&some);
        for (const int signal : signals) {
            sigaddset(&some, signal);
        }
        pthread_sigmask(SIG_BLOCK, &some, &before_);
    }
    SignalsBlocked(const SignalsBlocked &) = delete;
    SignalsBlocked &operator=(const SignalsBlocked &) = delete;
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  private:
    sigset_t before_{};
};

} // namespace hetsched::detail
