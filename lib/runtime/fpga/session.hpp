// SPDX-License-Identifier: MIT
// The implementation of fpga::Device.
#pragma once

#include "runtime/fpga/board.hpp"
#include "runtime/task/backend.hpp"

namespace hetsched::detail {

/// One run's connection to an FPGA of either sort: with a register window, or with OpenCL.
class FpgaSession : public Session {
  public:
    FpgaSession(std::string_view unit, bool is_simulated) : name(unit), simulated(is_simulated) {}

    void *device() final { return &device_; }
    [[nodiscard]] bool keeps_state() const final { return false; }

    /// The time spent reconfiguring in the latest grant. It is zero for tasks that share one image,
    /// which therefore keep short slices.
    [[nodiscard]] std::chrono::nanoseconds switch_cost() const final { return latest_cost_; }

    /// Each is null if the FPGA is of the other sort.
    virtual Board *board() { return nullptr; }
    virtual opencl::Device *accelerator() { return nullptr; }

    const std::string name;
    const bool simulated;
    std::uint64_t reconfigurations = 0;
    std::chrono::nanoseconds reconfiguration_time{};

  protected:
    void note_match() { latest_cost_ = {}; }

    void note_reconfiguration(std::chrono::steady_clock::time_point start) {
        latest_cost_ = std::chrono::steady_clock::now() - start;
        reconfiguration_time += latest_cost_;
        ++reconfigurations;
    }

  private:
    fpga::Device device_{this};
    std::chrono::nanoseconds latest_cost_{};
};

/// Each throws Errc::no_unit if the FPGA cannot be used for the image.
std::unique_ptr<Session> open_window_session(std::string_view unit, const BoardConfig &config,
                                             const fpga::Image &image);
std::unique_ptr<Session> open_accelerator_session(std::string_view unit, _cl_device_id *device,
                                                  const fpga::Image &image);

} // namespace hetsched::detail
