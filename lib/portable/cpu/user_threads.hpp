// SPDX-License-Identifier: MIT
// Work-items as user-level threads. user_threads.cpp is the optional part of the library; a build
// without it has no_user_threads.cpp instead.
#pragma once

#include "portable/cpu/pages.hpp"

#include <hetsched/portable/kernel.hpp>

#include <vector>

namespace hetsched::portable::detail {

/// One worker's user-level threads, each with a stack, for the work-items of one group at a time.
/// Not thread-safe.
class UserThreads {
  public:
    explicit UserThreads(bool guarded) : guarded_(guarded) {}
    UserThreads(const UserThreads &) = delete;
    UserThreads &operator=(const UserThreads &) = delete;
    ~UserThreads();

    /// Runs the groups of `box`. Like Code::loops, it ends early if work-items stop at different
    /// barriers.
    Stop run(const Code &code, const Call &call, const Box &box);

  private:
    void reserve(std::size_t items);
    void start(const Code &code, const Call &call);
    Stop run_group();
    void unpoison_stacks();

    bool guarded_;
    Pages stacks_;
    std::vector<Thread> threads_; ///< the work-items, then the worker
    unsigned group_[3] = {};
};

} // namespace hetsched::portable::detail
