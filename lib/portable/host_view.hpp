// SPDX-License-Identifier: MIT
// What the program sees of a job's buffers while they are on a device.
#pragma once

#include "portable/page_trap.hpp"

namespace hetsched::portable::detail {

/// Tracks which of the host's buffers are out of date, and hides that from a test. A test may read
/// any buffer, but few read a large one, so those are copied only if it touches them.
class HostView {
  public:
    /// Copies from the device.
    using Read = std::function<void(std::size_t buffer, Bytes to, std::size_t offset)>;
    /// Copies a whole buffer to the device.
    using Write = std::function<void(std::size_t buffer)>;

    HostView(const Sequence &sequence, Read read, Write write);

    void mark_stale(std::size_t buffer) { stale_[buffer] = true; }

    /// Brings all of a buffer up to date.
    void fetch(std::size_t buffer);

    /// Calls `test`, to which every buffer appears up to date. The `named` one really is, so that
    /// system calls can read it; if none is named, all are. Changes to outputs and to small inputs
    /// go to the device.
    void show(std::optional<std::size_t> named, const std::function<void()> &test);

  private:
    /// A part of a buffer as a test found it.
    struct Shown {
        std::size_t buffer;
        Bytes part;
        std::uint64_t hash;
    };

    void note_shown(std::size_t buffer, Bytes contents, std::size_t offset);
    void write_changes();
    bool fetch_on_touch(std::size_t buffer);
    void fill(std::size_t buffer, Bytes pages, std::size_t offset);

    const std::vector<Buffer> &buffers_;
    Read read_;
    Write write_;
    std::deque<bool> stale_; ///< during a test, each trap's thread may write its own
    std::mutex copying_;     ///< likewise, for the device, `shown_` and `failure_`
    std::vector<Shown> shown_;
    std::exception_ptr failure_;            ///< of a copy that a touch began
    std::map<std::size_t, PageTrap> traps_; ///< by buffer
};

} // namespace hetsched::portable::detail
