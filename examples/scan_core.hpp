// SPDX-License-Identifier: MIT
// What the two searches share on an FPGA: the registers of fpga/rtl/scan_control.v.
#pragma once

#include <hetsched/fpga.hpp>

#include <algorithm>

namespace examples {

class ScanCore {
  public:
    enum Register : std::uint32_t {
        id = 0x00,
        start = 0x04,
        stop = 0x08,
        count = 0x0c,
        done = 0x10,
        passed = 0x14,
        hit = 0x18,
    };

    explicit ScanCore(hetsched::fpga::Device &device) : device_(device) {}

    /// Runs over `items` from the position in the core's registers. Returns how many it passed
    /// before a hit, or before it was stopped for taking far longer than a step should.
    std::uint32_t run(std::uint32_t items) {
        using namespace std::chrono_literals;
        const std::uint32_t run_number = device_.read(start) + 1;
        device_.write(count, items);
        device_.write(start, run_number);
        if (!device_.wait(done, run_number, 500ms)) {
            device_.write(stop, run_number);
            if (!device_.wait(done, run_number, 5s)) {
                throw hetsched::Error(hetsched::Errc::device,
                                      "the core on " + device_.name() +
                                          " does not answer; check the board's clock and reset");
            }
        }
        return std::min(device_.read(passed), items);
    }

  private:
    hetsched::fpga::Device &device_;
};

} // namespace examples
