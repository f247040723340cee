// SPDX-License-Identifier: MIT
// What opencl::Device and cuda::Device have in common.
#pragma once

#include <hetsched/buffer.hpp>

#include <array>
#include <cstddef>
#include <ranges>
#include <string_view>
#include <type_traits>

namespace hetsched::opencl {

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

} // namespace hetsched::opencl

namespace hetsched {

/// The typed functions of a Device, built on its allocate_array() and launch_with().
template <typename Device, typename Memory> class BasicDevice {
  public:
    BasicDevice(const BasicDevice &) = delete;
    BasicDevice &operator=(const BasicDevice &) = delete;

    /// An uninitialised buffer of `count` elements.
    template <typename T> BasicBuffer<Memory, T> allocate(std::size_t count) {
        return BasicBuffer<Memory, T>(device().allocate_array(count, sizeof(T)));
    }

    /// A buffer with a copy of a vector, an array or a span.
    template <std::ranges::contiguous_range Values> auto upload(const Values &values) {
        auto buffer = allocate<std::ranges::range_value_t<Values>>(std::ranges::size(values));
        buffer.write(values);
        return buffer;
    }

    /// Queues a kernel. Its arguments are buffers, Local sizes, or plain values.
    template <typename... Args>
    void launch(std::string_view kernel, const opencl::Range &range, const Args &...args) {
        using Arguments = std::array<typename Device::Argument, sizeof...(Args)>;
        device().launch_with(kernel, range, Arguments{argument(args)...});
    }

  protected:
    BasicDevice() = default;
    ~BasicDevice() = default;

  private:
    Device &device() { return static_cast<Device &>(*this); }

    template <typename T> static auto argument(const T &value) {
        using Argument = typename Device::Argument;
        if constexpr (std::is_base_of_v<Memory, T>) {
            return Argument{&value.handle_, sizeof(typename Memory::Handle)};
        } else if constexpr (std::is_same_v<T, opencl::Local>) {
            return Argument{nullptr, value.bytes};
        } else {
            static_assert(std::is_trivially_copyable_v<T>, "upload() this, and pass the buffer");
            return Argument{&value, sizeof(T)};
        }
    }
};

} // namespace hetsched
