// SPDX-License-Identifier: MIT
// An OpenCL device as a task's code sees it. Needs neither OpenCL's headers nor its library.
// Every failure is thrown as hetsched::Error.
#pragma once

#include <hetsched/device.hpp>
#include <hetsched/error.hpp>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

struct _cl_command_queue;
struct _cl_context;
struct _cl_device_id;
struct _cl_mem;
struct _cl_program;

namespace hetsched::detail {
class OpenClSession;
}

namespace hetsched::opencl {

/// A program in OpenCL C. It is compiled once for each device in a process.
struct Source {
    Source(const char *source) : text(source) {}
    Source(std::string source, std::string compiler_options = {})
        : text(std::move(source)), options(std::move(compiler_options)) {}

    std::string text;
    std::string options;
};

/// Owns bytes on a device. Copies wait for earlier launches, and are complete on return.
/// handle() is a cl_mem.
class Memory : public BasicMemory<_cl_command_queue *, _cl_mem *> {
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

/// One run's in-order queue on a device, with the task's program. Not thread-safe, and valid until
/// the run ends. The library waits for the queue after each load, step and save.
class Device : public BasicDevice<Device, Memory> {
  public:
    /// A kernel's argument; a null `value` stands for local memory.
    struct Argument {
        const void *value;
        std::size_t size;
    };

    /// As launch(), for arguments that are known only at run time.
    HETSCHED_EXPORT void launch_with(std::string_view kernel, const Range &range,
                                     std::span<const Argument> arguments);

    /// Waits for everything queued.
    HETSCHED_EXPORT void finish();

    [[nodiscard]] HETSCHED_EXPORT const std::string &name() const;
    [[nodiscard]] HETSCHED_EXPORT bool is_cpu() const;
    [[nodiscard]] HETSCHED_EXPORT unsigned compute_units() const;

    /// For calling OpenCL directly. The library keeps ownership.
    [[nodiscard]] HETSCHED_EXPORT _cl_device_id *id() const;
    [[nodiscard]] HETSCHED_EXPORT _cl_context *context() const;
    [[nodiscard]] HETSCHED_EXPORT _cl_command_queue *queue() const;
    [[nodiscard]] HETSCHED_EXPORT _cl_program *program() const;

  private:
    friend class BasicDevice<Device, Memory>;
    friend class detail::OpenClSession;
    explicit Device(detail::OpenClSession *session) : session_(session) {}

    HETSCHED_EXPORT Memory allocate_array(std::size_t count, std::size_t size);

    detail::OpenClSession *session_;
};

} // namespace hetsched::opencl
