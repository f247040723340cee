// SPDX-License-Identifier: MIT
// Trial division on fpga/rtl/factor_core.v.
#pragma once

#include "scan_core.hpp"

namespace examples::wheel {

inline hetsched::fpga::Image fpga_image() {
    return {.name = "factor", .signature = {{ScanCore::id, 0x44495631}}}; // "DIV1"
}

/// What a task keeps for the length of a turn.
inline WipeOnExit begin_turn(hetsched::fpga::Device &device) {
    return {device, 0x2c};
}

/// As scan_on_cpu(), but it passes over divisors of 2^32 and above, which no number needs.
inline std::uint32_t scan_on_fpga(hetsched::fpga::Device &device, std::uint64_t number,
                                  std::uint64_t first, std::uint32_t count) {
    enum Register : std::uint32_t { number_low = 0x20, turn = 0x28 };
    device.write64(number_low, number);
    device.write(turn, static_cast<std::uint32_t>(first));
    return ScanCore(device).run(count);
}

} // namespace examples::wheel
