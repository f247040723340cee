// SPDX-License-Identifier: MIT
// Work-items as user-level threads. ring.cpp is the optional part of the library; a build without
// it has no_ring.cpp instead.
#pragma once

#include "portable/cpu/pages.hpp"

#include <hetsched/portable/kernel.hpp>

#include <vector>

namespace hetsched::portable::detail {

/// One worker's stacks. Not thread-safe.
class Ring {
  public:
    explicit Ring(bool guarded) : guarded_(guarded) {}
    Ring(const Ring &) = delete;
    Ring &operator=(const Ring &) = delete;
    ~Ring();

    /// As Code::loops.
    Stop run(const Code &code, const Call &call, const Box &box);

  private:
    void reserve(std::size_t items);
    void start(const Code &code, const Call &call);
    Stop run_group();
    void clean_stacks();

    bool guarded_;
    Pages stacks_;
    std::vector<Thread> threads_; ///< the work-items, then the worker
    unsigned group_[3] = {};
};

} // namespace hetsched::portable::detail
