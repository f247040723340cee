// SPDX-License-Identifier: MIT
// Notices the first access to some of the program's memory.
#pragma once

#include "portable/sequence.hpp"

namespace hetsched::portable::detail {

/// Makes the whole pages within a writable buffer inaccessible until they are touched. While any
/// trap exists, the process has a handler for SIGSEGV, which passes other faults on to the
/// program's. One thread must make, use and destroy a trap; any thread may touch its pages.
class PageTrap {
  public:
    /// Writes the pages' contents to its argument. It runs in the thread that touched them, and
    /// must not throw.
    using Fill = std::function<void(Bytes)>;

    explicit PageTrap(Bytes buffer);
    PageTrap(const PageTrap &) = delete;
    PageTrap &operator=(const PageTrap &) = delete;
    ~PageTrap();

    [[nodiscard]] Bytes pages() const { return pages_; }

    /// Protects the pages, unless they are protected already. Returns false if Linux refuses.
    [[nodiscard]] bool arm(Fill fill);

    /// From now on a touch only lifts the protection.
    void drop_fill();

    void disarm();

  private:
    friend struct TrapHandler;

    void unprotect();
    void fill_and_unprotect();

    Bytes pages_;
    bool was_blocked_ = false; ///< SIGSEGV, in this thread

    // Under the handler's lock.
    bool armed_ = false;
    Fill fill_;
};

} // namespace hetsched::portable::detail
