// SPDX-License-Identifier: MIT
// Fills some of the program's memory when it is first touched.
#pragma once

#include "portable/fault_handler.hpp"

#include <mutex>
#include <thread>

namespace hetsched::portable::detail {

/// Makes the whole pages within a writable buffer inaccessible until they are touched. Protecting
/// them takes time in proportion to their number, so they can stay so from one arm() to the next.
/// One thread must make, use and destroy a trap; any thread may touch its pages.
class PageTrap {
  public:
    /// Writes the pages' contents to its argument. That is empty if Linux cannot move this kind of
    /// mapping, and the old contents are then read. It runs in the trap's own thread, and must not
    /// throw.
    using Fill = std::function<void(Bytes)>;

    explicit PageTrap(Bytes buffer);
    PageTrap(const PageTrap &) = delete;
    PageTrap &operator=(const PageTrap &) = delete;
    ~PageTrap();

    [[nodiscard]] Bytes pages() const { return pages_; }

    /// Protects the pages, unless they are protected already. If it cannot, it leaves them open and
    /// returns false.
    [[nodiscard]] bool arm(Fill fill);

    /// From now on a touch only lifts the protection.
    void drop_fill();

    void disarm();

  private:
    void serve();
    void unprotect();
    void fill_aside();

    const Bytes pages_;
    Watch *const watch_;
    bool was_blocked_ = false; ///< SIGSEGV, in the owner's thread
    std::mutex mutex_;         ///< for `fill_` and the pages' protection
    Fill fill_;
    std::thread thread_;
};

} // namespace hetsched::portable::detail
