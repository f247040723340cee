// SPDX-License-Identifier: MIT
// The file through which processes, and users, tell each other which image a board holds.
#pragma once

#include "devices/fpga_file.hpp"

#include <chrono>

namespace hetsched::detail {

/// If the file cannot be used, it warns once and remembers nothing.
class ImageRecord {
  public:
    /// Opens or makes the file, and locks it: a loader that has outlived its task still has the
    /// lock. Throws Errc::device if that lasts longer than `patience`.
    ImageRecord(const std::string &path, std::chrono::nanoseconds patience);

    /// Tells versions of an image apart, too.
    static std::string describe(const std::string &image, const std::string &file);

    [[nodiscard]] bool says(const std::string &description) const;
    [[nodiscard]] bool anyone_can_write() const { return file_.anyone_can_write(); }

    /// Comes before a load, so that one which is cut short leaves no claim.
    void forget();
    void remember(const std::string &description);

    /// Negative if there is no file. Without unlock(), the lock lasts while any copy is open.
    [[nodiscard]] int lock() const { return file_.fd.get(); }
    void unlock() const;

  private:
    File file_;
};

} // namespace hetsched::detail
