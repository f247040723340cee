// SPDX-License-Identifier: MIT
// The public class of <hetsched/fpga.hpp>.
#include "runtime/fpga/session.hpp"

#include <algorithm>

namespace hetsched::fpga {
namespace {

/// The most that one poll counts towards a timeout. Any more was spent stopped, or waiting for a
/// CPU.
constexpr std::chrono::nanoseconds longest_poll = std::chrono::milliseconds(20);

detail::Board &window(detail::FpgaSession &session, std::uint32_t offset) {
    detail::Board *board = session.board();
    if (board == nullptr) {
        throw Error(Errc::usage, session.name + " is an OpenCL accelerator, with no registers; use "
                                                "opencl() where window_size() is zero");
    }
    if (board->size() == 0) {
        throw Error(Errc::usage, "the task does not hold " + session.name +
                                     "; use its registers only in load, step and save");
    }
    if (offset % 4 != 0 || offset > board->size() - 4) {
        throw Error(Errc::usage, session.name + " has no register at offset " +
                                     std::to_string(offset) + "; give a multiple of 4 below " +
                                     std::to_string(board->size()));
    }
    return *board;
}

} // namespace

const std::string &Device::name() const {
    return session_->name;
}

bool Device::is_simulated() const {
    return session_->simulated;
}

std::uint64_t Device::reconfigurations() const {
    return session_->reconfigurations;
}

std::chrono::nanoseconds Device::reconfiguration_time() const {
    return session_->reconfiguration_time;
}

std::uint32_t Device::window_size() const {
    return session_->board() != nullptr ? session_->board()->size() : 0;
}

std::uint32_t Device::read(std::uint32_t offset) {
    return window(*session_, offset).read(offset);
}

void Device::write(std::uint32_t offset, std::uint32_t value) {
    window(*session_, offset).write(offset, value);
}

bool Device::wait(std::uint32_t offset, std::uint32_t value, std::chrono::nanoseconds timeout,
                  std::uint32_t mask) {
    detail::Board &board = window(*session_, offset);
    auto last = std::chrono::steady_clock::now();
    for (std::chrono::nanoseconds waited{}; (board.read(offset) & mask) != value;) {
        if (waited >= timeout) {
            return false;
        }
        board.pause(waited);
        const auto now = std::chrono::steady_clock::now();
        waited += std::min<std::chrono::nanoseconds>(now - last, longest_poll);
        last = now;
    }
    return true;
}

opencl::Device &Device::opencl() {
    opencl::Device *device = session_->accelerator();
    if (device == nullptr) {
        throw Error(Errc::usage, session_->name + " offers no OpenCL here; call opencl() in load, "
                                                  "step and save, where window_size() is zero");
    }
    return *device;
}

} // namespace hetsched::fpga
