// SPDX-License-Identifier: MIT
// What the tests of the C API's time-outs and of its descriptor share.
#pragma once

#include "faults/fixture.hpp"

#include <hetsched/hetsched.h>
#include <poll.h>

namespace hetsched::faults {

constexpr long long ns(std::chrono::nanoseconds time) {
    return time.count();
}

/// Only a failing test waits for so long.
inline constexpr long long patience_ns = ns(support::default_timeout);

/// Owns a grant, and converts to what the C API takes.
class OwnedGrant {
  public:
    OwnedGrant() = default;
    OwnedGrant(const OwnedGrant &) = delete;
    OwnedGrant &operator=(const OwnedGrant &) = delete;
    ~OwnedGrant() { release(); }

    int acquire(const std::string &unit, long long timeout_ns) {
        release();
        return hetsched_acquire_timeout(unit.c_str(), timeout_ns, &grant_);
    }
    int enqueue(const std::string &unit) {
        release();
        return hetsched_enqueue(unit.c_str(), &grant_);
    }
    void release() { hetsched_release(std::exchange(grant_, nullptr)); }

    // NOLINTNEXTLINE(google-explicit-constructor)
    operator hetsched_grant *() const { return grant_; }

  private:
    hetsched_grant *grant_ = nullptr;
};

inline bool is_readable(int fd, support::Duration limit = support::default_timeout) {
    pollfd ready{fd, POLLIN, 0};
    return poll(&ready, 1, static_cast<int>(limit / 1ms)) == 1 && ready.revents == POLLIN;
}

/// Waits as an event loop does. Gives -EAGAIN if the descriptor stays quiet.
inline int poll_until_done(hetsched_grant *grant) {
    int result = -EAGAIN;
    while (result == -EAGAIN && is_readable(hetsched_fd(grant))) {
        result = hetsched_poll(grant, 0);
    }
    return result;
}

class Waits : public OnHost {
  protected:
    /// An idle connection stays for the next acquire, so this process may still have tasks.
    void TearDown() override {
        grant.release();
        EXPECT_TRUE(HasFailure() || eventually([&] { return !is_active(); }));
    }

    [[nodiscard]] std::string add_unit(hetsched_overrun overrun = HETSCHED_OVERRUN_SHARE) {
        return host.add_unit(overrun, no_hold_limit);
    }

    /// Whether a task of this process holds or waits.
    [[nodiscard]] bool is_active() const { return host.task_of(getpid()).id != 0; }

    OwnedGrant grant;
};

} // namespace hetsched::faults
