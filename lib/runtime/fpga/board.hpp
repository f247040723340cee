// SPDX-License-Identifier: MIT
// The interface to a real or simulated FPGA board.
#pragma once

#include "devices/fpga_config.hpp"

#include <memory>

namespace hetsched::detail {

/// An FPGA board with a register window, and one image for it. Failures are thrown as Errc::device.
/// Not thread-safe.
class Board {
  public:
    Board() = default;
    Board(const Board &) = delete;
    Board &operator=(const Board &) = delete;
    virtual ~Board() = default;

    [[nodiscard]] virtual const std::string &image_file() const = 0;

    /// Loads the image. A loader process inherits the descriptor `lock`, unless that is negative,
    /// and so holds the lock until it ends.
    virtual void reconfigure(int lock) = 0;

    /// The window is open from attach() to detach(); size() is zero while it is not.
    virtual void attach() = 0;
    virtual void detach() noexcept = 0;
    [[nodiscard]] virtual std::uint32_t size() const = 0;

    /// The offset is a multiple of 4, inside the window.
    virtual std::uint32_t read(std::uint32_t offset) = 0;
    virtual void write(std::uint32_t offset, std::uint32_t value) = 0;

    /// Lets the core work between two polls, in a wait that has lasted `waited` so far.
    virtual void pause(std::chrono::nanoseconds waited) = 0;
};

/// Each throws Errc::no_unit if the board is out of reach, or has no such image.
std::unique_ptr<Board> open_uio_board(const BoardConfig &config, const std::string &image);
std::unique_ptr<Board> open_simulator(const BoardConfig &config, const std::string &image);

/// Where a UIO map's registers are, within the pages that mmap() gives.
struct UioExtent {
    std::uint64_t offset;
    std::uint64_t size;
};

/// `folder` is the device's own in sysfs.
UioExtent uio_extent(const std::string &folder, unsigned map);

} // namespace hetsched::detail
