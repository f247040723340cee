// SPDX-License-Identifier: MIT
// What a struct hetsched_grant is: a task that stays on one unit, and the ways to wait for it.
#pragma once

#include "base/fork.hpp"
#include "client/ready_fd.hpp"
#include "client/task_client.hpp"

namespace hetsched::detail {

/// A task of the C API, whose header says what each call does. A new one neither holds nor waits.
/// Calls return a negative errno with problem() set. Not thread-safe. The destructor releases.
class GrantHandle {
  public:
    GrantHandle(const char *unit_or_kind, Connector connector);
    GrantHandle(const GrantHandle &) = delete;
    GrantHandle &operator=(const GrantHandle &) = delete;
    ~GrantHandle();

    /// Counts a step. If it returns false, the caller may go on using the unit.
    [[nodiscard]] bool needs_checkpoint() {
        client_.after_step();
        return state_ != State::held || client_.attention() ||
               (!client_.grant().scheduled && inherited());
    }

    int acquire();
    int checkpoint();
    int enqueue();
    int poll(std::chrono::nanoseconds timeout);
    /// Like poll(), but it leaves the queue when the time is up.
    int wait(std::chrono::nanoseconds timeout);
    /// Leaves the queue, and returns -ETIMEDOUT.
    int time_out();
    void cancel();
    int fd();

    [[nodiscard]] bool held() const { return state_ == State::held; }
    /// True in a forked child. Any thread may ask at any time.
    [[nodiscard]] bool inherited() const { return generation_ != fork_generation(); }
    [[nodiscard]] const char *unit_name() const;
    [[nodiscard]] const char *unit_identity() const { return client_.grant().unit.identity; }
    [[nodiscard]] const std::string &problem() const { return problem_; }

  private:
    enum class State {
        idle,    ///< neither holds nor waits
        waiting, ///< has given -EAGAIN
        ready,   ///< holds, and the caller has yet to hear
        held,
    };

    int check_caller(bool blocks);
    int finish(int error);
    void set_state(State state);
    void arm();

    State state_ = State::idle;
    TaskClient client_;
    std::string wanted_;
    const unsigned generation_ = fork_generation();
    pid_t waiting_thread_ = 0; ///< the one that got -EAGAIN
    bool polled_ = false;      ///< the program has used a call with a time limit
    bool host_is_late_ = false;
    std::optional<ReadyFd> ready_;
    std::string problem_;
};

} // namespace hetsched::detail
