// SPDX-License-Identifier: MIT
// A job's state: its cursor, and the buffers that its kernels can write.
#pragma once

#include "portable/cpu/pages.hpp"
#include "portable/sequence.hpp"

#include <hetsched/untyped.hpp>

namespace hetsched::portable::detail {

struct State {
    Sequence sequence;
    Cursor cursor;

    untyped::State erased();

    /// A hash of the kernels, the launches and the buffers as they are now.
    [[nodiscard]] std::string fingerprint() const;
};

/// While it lives, the sequence works on copies of its buffers that have guard pages.
class GuardedBuffers {
  public:
    explicit GuardedBuffers(Sequence &sequence);
    GuardedBuffers(const GuardedBuffers &) = delete;
    GuardedBuffers &operator=(const GuardedBuffers &) = delete;
    ~GuardedBuffers();

  private:
    Sequence &sequence_;
    std::vector<Pages> copies_;
};

} // namespace hetsched::portable::detail
