// SPDX-License-Identifier: MIT
// The interface through which a worker runs pieces on its unit.
#pragma once

#include "portable/chunk_sizer.hpp"

namespace hetsched::portable::detail {

/// The settings that Job's methods choose.
struct Tuning {
    Seconds piece_time{8e-3};
    std::uint64_t piece_groups = 0; ///< 0 to size pieces by time
    unsigned workers = 0;           ///< 0 for one for each core
    bool prefer_user_threads = false;
    bool debug = false;
    std::vector<std::string> together;
};

/// Runs pieces for one thread. Inputs come from the host's buffers. The CPU writes its results
/// there too, and a device writes to its own copies.
class Executor {
  public:
    Executor() = default;
    Executor(const Executor &) = delete;
    Executor &operator=(const Executor &) = delete;
    virtual ~Executor() = default;

    [[nodiscard]] virtual bool is_host() const = 0;

    /// Fewer groups than this leave part of the unit idle.
    [[nodiscard]] virtual std::uint64_t width(const Operation &launch) const = 0;

    /// Does the setup that every piece of `launch` needs, such as copying its inputs. `versions`
    /// has a number for each buffer, which changes after each launch that writes the buffer.
    virtual void prepare(const Operation &launch, std::span<const std::uint64_t> versions) = 0;

    virtual void run(const Piece &piece) = 0;

    // A device's copy of an output.
    virtual void write(std::size_t /*buffer*/, std::span<const std::byte> /*from*/) {}
    virtual void read(std::size_t /*buffer*/, Bytes /*to*/, std::size_t /*offset*/) {}
};

std::unique_ptr<Executor> cpu_executor(const Sequence &sequence, const Tuning &tuning);

} // namespace hetsched::portable::detail
