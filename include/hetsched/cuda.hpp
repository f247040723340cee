// SPDX-License-Identifier: MIT
// A CUDA device as a task's code sees it. Needs neither the toolkit nor the driver. It has the
// shape of <hetsched/opencl.hpp>, so that one generic lambda can serve both.
// Every failure is thrown as hetsched::Error.
#pragma once

#include <hetsched/device.hpp>
#include <hetsched/error.hpp>
#include <hetsched/opencl.hpp>

#include <memory>

struct CUctx_st;
struct CUmod_st;
struct CUstream_st;

namespace hetsched::detail {
class CudaSession;
class CudaStream;
} // namespace hetsched::detail

namespace hetsched::cuda {

/// A program in CUDA C++, whose kernels are `extern "C" __global__`. NVRTC compiles it once for
/// each device in a process. It fuses multiplies with adds unless given `--fmad=false`.
struct Source {
    Source(const char *source) : text(source) {}
    Source(std::string source, std::string compiler_options = {})
        : text(std::move(source)), options(std::move(compiler_options)) {}

    /// PTX, or the bytes of a cubin or a fatbin, which need no NVRTC.
    static Source compiled(std::string image) {
        Source source(std::move(image));
        source.is_compiled = true;
        return source;
    }

    std::string text;
    std::string options; ///< NVRTC's, with spaces between them
    bool is_compiled = false;
};

/// The threads of a launch, and those of a block, which must divide them. With no block size, the
/// library chooses a divisor, so round an awkward number up and test the index in the kernel.
using Range = opencl::Range;

/// A kernel argument that reserves space in the block's `extern __shared__` array. The kernel's
/// parameter is an `unsigned`: the space's offset in bytes, a multiple of 16, which is 0 for the
/// first.
using Local = opencl::Local;

/// Owns bytes on a device. Copies wait for earlier launches, and are complete on return.
/// handle() is a CUdeviceptr.
class Memory : public BasicMemory<std::shared_ptr<detail::CudaStream>, unsigned long long> {
  public:
    Memory(Memory &&) noexcept = default;
    Memory &operator=(Memory &&) noexcept = default;
    HETSCHED_EXPORT ~Memory();

    HETSCHED_EXPORT void read_bytes(std::span<std::byte> to, std::size_t offset = 0) const;
    HETSCHED_EXPORT void write_bytes(std::span<const std::byte> from, std::size_t offset = 0);

  private:
    friend class Device;
    Memory() = default;
};

template <typename T> using Buffer = BasicBuffer<Memory, T>;

/// One run's stream in a device's primary context, with the task's module. Not thread-safe, and
/// valid until the run ends. The library waits for the stream after each load, step and save.
/// Calls leave the thread's current context as they found it.
class Device : public BasicDevice<Device, Memory> {
  public:
    /// A kernel's argument; a null `value` stands for shared memory.
    using Argument = opencl::Device::Argument;

    /// As launch(), for arguments that are known only at run time.
    HETSCHED_EXPORT void launch_with(std::string_view kernel, const Range &range,
                                     std::span<const Argument> arguments);

    /// Waits for everything queued.
    HETSCHED_EXPORT void finish();

    [[nodiscard]] HETSCHED_EXPORT const std::string &name() const;
    [[nodiscard]] bool is_cpu() const { return false; }
    [[nodiscard]] HETSCHED_EXPORT unsigned compute_units() const; ///< multiprocessors

    /// For calling CUDA directly, with context() made current. The library keeps ownership.
    [[nodiscard]] HETSCHED_EXPORT int id() const;
    [[nodiscard]] HETSCHED_EXPORT CUctx_st *context() const;
    [[nodiscard]] HETSCHED_EXPORT CUstream_st *stream() const;
    [[nodiscard]] HETSCHED_EXPORT CUmod_st *program() const;

  private:
    friend class BasicDevice<Device, Memory>;
    friend class detail::CudaSession;
    explicit Device(detail::CudaSession *session) : session_(session) {}

    HETSCHED_EXPORT Memory allocate_array(std::size_t count, std::size_t size);

    detail::CudaSession *session_;
};

} // namespace hetsched::cuda
