// SPDX-License-Identifier: MIT
// What the two searches share on an FPGA: the registers of fpga/rtl/scan_control.v.
#pragma once

#include <hetsched/fpga.hpp>

#include <algorithm>
#include <utility>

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

/// Overwrites a core's inputs and results when a turn ends. The library loads the image anew for
/// another user's task; this also hides them from a program that maps the registers by itself.
class WipeOnExit {
  public:
    /// The inputs are the registers from 0x20 up to `inputs_end`.
    WipeOnExit(hetsched::fpga::Device &device, std::uint32_t inputs_end)
        : device_(&device), inputs_end_(inputs_end) {}
    WipeOnExit(WipeOnExit &&other) noexcept
        : device_(std::exchange(other.device_, nullptr)), inputs_end_(other.inputs_end_) {}

    ~WipeOnExit() {
        try {
            if (device_ != nullptr) {
                wipe();
            }
        } catch (const hetsched::Error &) {
            // A core that does not answer has failed a step already.
        }
    }

  private:
    void wipe() {
        for (std::uint32_t offset = 0x20; offset < inputs_end_; offset += 4) {
            device_->write(offset, 0);
        }
        ScanCore(*device_).run(0); // a run of no items resets the results
    }

    hetsched::fpga::Device *device_;
    std::uint32_t inputs_end_;
};

} // namespace examples
