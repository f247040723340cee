// SPDX-License-Identifier: MIT
// The MD5 search on fpga/rtl/md5_core.v.
#pragma once

#include "md5_space.hpp"
#include "scan_core.hpp"

#include <hetsched/fpga.hpp>

namespace examples::md5 {

hetsched::fpga::Image fpga_image();

/// A search, loaded into the core.
class OnFpga {
  public:
    OnFpga(hetsched::fpga::Device &device, const Space &space);

    /// As scan_on_cpu().
    std::uint32_t scan(std::uint64_t first, std::uint32_t count);

  private:
    std::uint64_t seek(std::uint64_t word, std::uint64_t wanted);

    hetsched::fpga::Device &device_;
    const Space &space_;
    const std::uint32_t length_;
};

/// What a task keeps for the length of a turn.
struct FpgaTurn : OnFpga {
    WipeOnExit wipe;
};

FpgaTurn begin_turn(hetsched::fpga::Device &device, const Space &space);

} // namespace examples::md5
