// SPDX-License-Identifier: MIT
// The file through which processes, and users, tell each other which image a board holds.
#pragma once

#include "devices/fpga_file.hpp"

#include <chrono>

namespace hetsched::detail {

/// The locked file that says which image a board holds. If the file cannot be used, this warns once
/// and records nothing.
class ImageRecord {
  public:
    /// Opens or makes the file, and locks it. A loader that has outlived its task may still hold
    /// the lock; throws Errc::device if that lasts longer than `timeout`.
    ImageRecord(const std::string &path, std::chrono::nanoseconds timeout);

    /// The record's text for an image. It changes when the image's file does.
    static std::string describe(const std::string &image, const std::string &file);

    [[nodiscard]] bool matches(const std::string &description) const;
    [[nodiscard]] bool anyone_can_write() const { return file_.anyone_can_write(); }

    /// Call before a load, so that an interrupted load leaves the record empty.
    void clear();
    void write(const std::string &description);

    /// Negative if there is no file. Without unlock(), the lock lasts while any copy is open.
    [[nodiscard]] int lock() const { return file_.fd.get(); }
    void unlock() const;

  private:
    File file_;
};

} // namespace hetsched::detail
