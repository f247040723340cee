// SPDX-License-Identifier: MIT
// An FPGA as a task's code sees it. Every failure is thrown as hetsched::Error.
#pragma once

#include <hetsched/error.hpp>
#include <hetsched/opencl.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace hetsched::detail {
class FpgaSession;
}

namespace hetsched::fpga {

/// A register that always has one value, by which an image is recognised.
struct Signature {
    std::uint32_t offset;
    std::uint32_t value;
};

/// The image (bitstream) that a task needs on an FPGA. Give `name`, `binaries`, or both.
struct Image {
    /// For FPGAs with a register window: the name under which the administrator has installed the
    /// image. At most 64 letters, digits and "_-.", beginning with a letter or digit.
    std::string name{};

    /// Checked whenever the task gets such an FPGA.
    std::optional<Signature> signature{};

    /// For OpenCL accelerators: the paths of prebuilt programs. The first that the device accepts
    /// is used.
    std::vector<std::string> binaries{};
};

/// An FPGA that holds the task's image. Use it only within the task's load, step and save, and in
/// the destructor of what load returns. Registers may hold what the same user's last task left.
/// Not thread-safe.
class Device {
  public:
    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;
    ~Device() = default;

    /// The unit's name.
    [[nodiscard]] HETSCHED_EXPORT const std::string &name() const;
    [[nodiscard]] HETSCHED_EXPORT bool is_simulated() const;

    /// How often this run has had to load its image, and how long that took in all. On an OpenCL
    /// accelerator every grant counts as a load, since only the driver knows whether it skipped
    /// one.
    [[nodiscard]] HETSCHED_EXPORT std::uint64_t reconfigurations() const;
    [[nodiscard]] HETSCHED_EXPORT std::chrono::nanoseconds reconfiguration_time() const;

    /// The bytes in the register window; zero for an OpenCL accelerator.
    [[nodiscard]] HETSCHED_EXPORT std::uint32_t window_size() const;

    /// Registers have 32 bits, and offsets count bytes. Accesses happen in order.
    [[nodiscard]] HETSCHED_EXPORT std::uint32_t read(std::uint32_t offset);
    HETSCHED_EXPORT void write(std::uint32_t offset, std::uint32_t value);

    /// Two registers, the low half first.
    [[nodiscard]] std::uint64_t read64(std::uint32_t offset) {
        const std::uint64_t low = read(offset);
        return low | std::uint64_t{read(offset + 4)} << 32;
    }
    void write64(std::uint32_t offset, std::uint64_t value) {
        write(offset, static_cast<std::uint32_t>(value));
        write(offset + 4, static_cast<std::uint32_t>(value >> 32));
    }

    /// Waits until the register's bits in `mask` equal `value`. Returns false after `timeout`,
    /// which does not count time that the process spends stopped. A simulated FPGA's clock runs
    /// only here and during accesses.
    [[nodiscard]] HETSCHED_EXPORT bool wait(std::uint32_t offset, std::uint32_t value,
                                            std::chrono::nanoseconds timeout,
                                            std::uint32_t mask = UINT32_MAX);

    /// An OpenCL accelerator's queue and the image's kernels, until the state is next saved.
    [[nodiscard]] HETSCHED_EXPORT opencl::Device &opencl();

  private:
    friend class detail::FpgaSession;
    explicit Device(detail::FpgaSession *session) : session_(session) {}

    detail::FpgaSession *session_;
};

} // namespace hetsched::fpga
