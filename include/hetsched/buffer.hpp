// SPDX-License-Identifier: MIT
// What opencl::Buffer and cuda::Buffer are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

namespace hetsched {

/// An array on a device. `first` counts elements.
template <typename Memory, typename T> class BasicBuffer : public Memory {
    static_assert(std::is_trivially_copyable_v<T>, "a device holds plain data only");

  public:
    explicit BasicBuffer(Memory memory) : Memory(std::move(memory)) {}

    [[nodiscard]] std::size_t size() const { return Memory::bytes() / sizeof(T); }

    void read(std::span<T> to, std::size_t first = 0) const {
        Memory::read_bytes(std::as_writable_bytes(to), offset(first));
    }
    void write(std::span<const T> from, std::size_t first = 0) {
        Memory::write_bytes(std::as_bytes(from), offset(first));
    }

    [[nodiscard]] T get(std::size_t index) const {
        T value{};
        read({&value, 1}, index);
        return value;
    }
    void set(std::size_t index, const T &value) { write({&value, 1}, index); }

  private:
    [[nodiscard]] std::size_t offset(std::size_t first) const {
        return first <= size() ? first * sizeof(T) : SIZE_MAX;
    }
};

} // namespace hetsched
