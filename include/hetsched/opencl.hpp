// SPDX-License-Identifier: MIT
// An OpenCL device as a task's code sees it. Needs neither OpenCL's headers nor its library.
// Every failure is thrown as hetsched::Error.
#pragma once

#include <hetsched/buffer.hpp>
#include <hetsched/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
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

/// The work-items of a launch. With no local size, the driver chooses one.
struct Range {
    Range(std::size_t items, std::size_t group = 0) : global{items, 1, 1}, local{group, 1, 1} {}

    template <std::size_t N>
    requires(N >= 1 && N <= 3)
        Range(const std::array<std::size_t, N> &items, const std::array<std::size_t, N> &group = {})
        : dimensions(N) {
        for (std::size_t i = 0; i < N; ++i) {
            global[i] = items[i];
            local[i] = group[i];
        }
    }

    unsigned dimensions = 1;
    std::array<std::size_t, 3> global{};
    std::array<std::size_t, 3> local{};
};

/// The argument for a kernel's `local` pointer.
struct Local {
    std::size_t bytes;
};

/// Owns bytes on a device. Copies wait for earlier launches, and are complete on return.
class Memory {
  public:
    Memory(Memory &&other) noexcept { swap(other); }
    Memory &operator=(Memory &&other) noexcept {
        swap(other);
        return *this;
    }
    HETSCHED_EXPORT ~Memory();

    HETSCHED_EXPORT void read_bytes(std::span<std::byte> to, std::size_t offset = 0) const;
    HETSCHED_EXPORT void write_bytes(std::span<const std::byte> from, std::size_t offset = 0);

    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] _cl_mem *handle() const { return handle_; }

  private:
    friend class Device;
    Memory() = default;

    void swap(Memory &other) noexcept {
        std::swap(queue_, other.queue_);
        std::swap(handle_, other.handle_);
        std::swap(bytes_, other.bytes_);
    }

    _cl_command_queue *queue_ = nullptr;
    _cl_mem *handle_ = nullptr;
    std::size_t bytes_ = 0;
};

template <typename T> using Buffer = BasicBuffer<Memory, T>;

/// One run's in-order queue on a device, with the task's program. Not thread-safe, and valid until
/// the run ends. The library waits for the queue after each load, step and save.
class Device {
  public:
    /// A kernel's argument; a null `value` stands for local memory.
    struct Argument {
        const void *value;
        std::size_t size;
    };

    Device(const Device &) = delete;
    Device &operator=(const Device &) = delete;
    ~Device() = default;

    /// Room for `count` elements, whose values are not set.
    template <typename T> Buffer<T> allocate(std::size_t count) {
        return Buffer<T>(allocate_array(count, sizeof(T)));
    }

    /// A copy of a vector, an array or a span.
    template <std::ranges::contiguous_range Values> auto upload(const Values &values) {
        auto buffer = allocate<std::ranges::range_value_t<Values>>(std::ranges::size(values));
        buffer.write(values);
        return buffer;
    }

    /// Queues a kernel. Its arguments are buffers, Local sizes, or plain values.
    template <typename... Args>
    void launch(std::string_view kernel, const Range &range, const Args &...args) {
        launch_with(kernel, range, std::array<Argument, sizeof...(Args)>{argument(args)...});
    }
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
    friend class detail::OpenClSession;
    explicit Device(detail::OpenClSession *session) : session_(session) {}

    HETSCHED_EXPORT Memory allocate_array(std::size_t count, std::size_t size);

    template <typename T> static Argument argument(const T &value) {
        if constexpr (std::is_base_of_v<Memory, T>) {
            return {&value.handle_, sizeof(void *)};
        } else if constexpr (std::is_same_v<T, Local>) {
            return {nullptr, value.bytes};
        } else {
            static_assert(std::is_trivially_copyable_v<T>, "upload() this, and pass the buffer");
            return {&value, sizeof(T)};
        }
    }

    detail::OpenClSession *session_;
};

} // namespace hetsched::opencl
